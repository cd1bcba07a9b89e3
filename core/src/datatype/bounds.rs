//! Lower and upper bounds, and how they combine (MPI 4.1, sections 5.1.6 to 5.1.8).

/// One bound of a type map.
#[derive(Clone, Copy, Debug)]
pub(super) enum Bound {
    /// The type map is empty.
    Absent,
    /// Set by the data.
    Natural(i64),
    /// Set by resizing. It overrides natural bounds in every type that is built on this one.
    Marked(i64),
}

impl Bound {
    #[inline]
    pub(super) const fn at(self) -> i64 {
        match self {
            Self::Absent => 0,
            Self::Natural(at) | Self::Marked(at) => at,
        }
    }

    fn shifted(self, by: i64) -> Option<Self> {
        Some(match self {
            Self::Absent => self,
            Self::Natural(at) => Self::Natural(at.checked_add(by)?),
            Self::Marked(at) => Self::Marked(at.checked_add(by)?),
        })
    }

    fn join(self, other: Self, outer: fn(i64, i64) -> i64) -> Self {
        match (self, other) {
            (Self::Natural(a), Self::Natural(b)) => Self::Natural(outer(a, b)),
            (Self::Marked(a), Self::Marked(b)) => Self::Marked(outer(a, b)),
            (_, Self::Absent) | (Self::Marked(_), _) => self,
            (Self::Absent, _) | (_, Self::Marked(_)) => other,
        }
    }
}

/// The bounds of a type map and those of its data. What returns `None` has overflowed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub lower: Bound,
    pub upper: Bound,
    /// The lowest byte of data. With no data, this and `data_end` are 0.
    pub data_start: i64,
    pub data_end: i64,
}

impl Bounds {
    pub(super) const EMPTY: Self =
        Self { lower: Bound::Absent, upper: Bound::Absent, data_start: 0, data_end: 0 };

    fn has_data(self) -> bool {
        self.data_start != self.data_end
    }

    /// The extent, provided that the true extent can be represented too.
    pub(super) fn extent(self) -> Option<i64> {
        self.data_end.checked_sub(self.data_start)?;
        self.upper.at().checked_sub(self.lower.at())
    }

    /// The bounds of `count` copies, `stride` apart from `offset` on.
    pub(super) fn repeated(self, offset: i64, count: u64, stride: i64) -> Option<Self> {
        if count == 0 {
            return Some(Self::EMPTY);
        }
        let last = i64::try_from(count - 1).ok()?.checked_mul(stride)?.checked_add(offset)?;
        let (down, up) = (offset.min(last), offset.max(last));
        let data = |at: i64, by| if self.has_data() { at.checked_add(by) } else { Some(0) };
        Some(Self {
            lower: self.lower.shifted(down)?,
            upper: self.upper.shifted(up)?,
            data_start: data(self.data_start, down)?,
            data_end: data(self.data_end, up)?,
        })
    }

    pub(super) fn join(self, other: Self) -> Self {
        let (data_start, data_end) = match (self.has_data(), other.has_data()) {
            (_, false) => (self.data_start, self.data_end),
            (false, _) => (other.data_start, other.data_end),
            _ => (self.data_start.min(other.data_start), self.data_end.max(other.data_end)),
        };
        let lower = self.lower.join(other.lower, i64::min);
        Self { lower, upper: self.upper.join(other.upper, i64::max), data_start, data_end }
    }

    /// Rounds a natural extent up to a multiple of `alignment`, as a compiler pads a struct.
    pub(super) fn padded(self, alignment: u8) -> Option<Self> {
        let Bound::Natural(_) = self.upper else { return Some(self) };
        let padding = self.extent()?.checked_neg()?.rem_euclid(alignment.into());
        Some(Self { upper: self.upper.shifted(padding)?, ..self })
    }
}
