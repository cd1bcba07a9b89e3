//! Views (MPI 4.1, 14.3). The filetype is walked where it is needed, and never flattened.

use core::ops::ControlFlow::{self, Break, Continue};
use core::ops::Range;

use super::Cause;
use crate::buffer::Buffer;
use crate::datatype::{Datatype, Primitive, Runs};

/// No byte of a file lies here or beyond. A [`Storage`](super::Storage) may use the rest for its mark.
pub(super) const END: u64 = i64::MAX as u64 - 1;

/// The bytes of a file that one rank sees: copies of a filetype, from a displacement on.
#[derive(Clone, Debug)]
pub struct View {
    displacement: u64,
    etype_size: u64,
    filetype: Datatype,
    /// Whether the bytes of one copy lie in ascending order.
    is_ascending: bool,
}

impl View {
    /// All bytes, from the start.
    pub const WHOLE: Self = Self::bytes_from(0);

    pub(super) const fn bytes_from(displacement: u64) -> Self {
        let filetype = Datatype::of(Primitive::U8);
        Self { displacement, etype_size: 1, filetype, is_ascending: true }
    }

    /// Both the etype's size and the filetype are as they are in the file.
    pub fn new(displacement: i64, etype_size: u64, filetype: Datatype) -> Result<Self, Cause> {
        if filetype.size().checked_rem(etype_size) != Some(0) || filetype.extent() < 0 {
            return Err(Cause::Filetype);
        }
        let first = displacement.checked_add(filetype.true_lb()).filter(|first| *first >= 0);
        let displacement = first.and(u64::try_from(displacement).ok()).ok_or(Cause::Offset)?;
        Ok(Self { displacement, etype_size, is_ascending: filetype.is_ascending(), filetype })
    }

    /// The offset from which it counts.
    pub fn displacement(&self) -> i64 {
        self.displacement as i64
    }

    /// The position of an etype.
    pub(super) fn position_of(&self, etypes: i64) -> Result<u64, Cause> {
        let position = etypes.checked_mul(self.etype_size as i64);
        position.and_then(|it| it.try_into().ok()).ok_or(Cause::Offset)
    }

    /// The etypes that begin before a position.
    pub(super) fn etypes_before(&self, position: u64) -> i64 {
        position.div_ceil(self.etype_size) as i64
    }

    /// The bytes of the whole etypes among `bytes`.
    pub(super) fn whole_etypes(&self, bytes: u64) -> u64 {
        bytes - bytes % self.etype_size
    }

    pub(super) fn is_empty(&self) -> bool {
        self.filetype.size() == 0
    }

    /// Whether it has no holes.
    pub(super) fn is_dense(&self) -> bool {
        self.filetype.dense(u64::MAX).is_some()
    }

    /// About how long the pieces between its holes are, or 0 if it has no holes.
    pub(super) fn piece_size(&self) -> u64 {
        match self.filetype.size() {
            0 => u64::MAX,
            _ if self.is_dense() || self.hull(&(0..1)).is_err() => 0,
            size => size / self.pieces(0..size).max(1),
        }
    }

    /// Whether offsets rise with positions, all through a range that is not empty.
    pub(super) fn ascends(&self, range: &Range<u64>) -> bool {
        let it = &self.filetype;
        self.is_ascending
            && (it.extent() >= it.true_extent()
                || range.start / it.size() == (range.end - 1) / it.size())
    }

    /// Offsets that enclose a range that is not empty, if a file can have them. The methods below take
    /// only positions that have passed this.
    pub(super) fn hull(&self, range: &Range<u64>) -> Result<Range<u64>, Cause> {
        let it = &self.filetype;
        let copy = |position: u64| {
            let first = self.displacement.wrapping_add_signed(it.true_lb());
            (position / it.size()).checked_mul(it.extent() as u64)?.checked_add(first)
        };
        let end = copy(range.end - 1).and_then(|last| last.checked_add(it.true_extent() as u64));
        let hull = copy(range.start).zip(end.filter(|end| *end <= END)).ok_or(Cause::Offset)?;
        Ok(hull.0..hull.1)
    }

    /// The offsets from the first byte of a range that [ascends](Self::ascends) to its last.
    pub(super) fn span(&self, range: &Range<u64>) -> Range<u64> {
        self.offset_of(range.start)..self.offset_of(range.end - 1) + 1
    }

    /// Visits the pieces of a range, until `visit` breaks.
    pub(super) fn each_run(
        &self,
        range: Range<u64>,
        mut visit: impl FnMut(Runs) -> ControlFlow<()>,
    ) {
        self.filetype.each_run(self.displacement as i64, range, &mut visit);
    }

    /// The first piece of a range that is not empty, and its length.
    pub(super) fn first_piece(&self, range: Range<u64>) -> (u64, u64) {
        let mut first = (0, 0);
        self.each_run(range, |runs| {
            first = (runs.offset as u64, runs.len);
            Break(())
        });
        first
    }

    pub(super) fn offset_of(&self, position: u64) -> u64 {
        self.first_piece(position..position + 1).0
    }

    /// The first position at `offset` or beyond in a range that ascends, or else the range's end.
    pub(super) fn seek(&self, offset: u64, mut range: Range<u64>) -> u64 {
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            let (start, len) = self.first_piece(middle..range.end);
            match offset.checked_sub(start) {
                None => range.end = middle,
                Some(inside) if inside < len && inside != 0 => return middle + inside,
                Some(0) => return middle,
                Some(_) => range.start = middle + len,
            }
        }
        range.start
    }

    /// The position at which a file of `size` bytes ends.
    pub(super) fn end_of(&self, size: u64) -> u64 {
        let it = &self.filetype;
        let beyond = size.saturating_sub(self.displacement.wrapping_add_signed(it.true_lb()));
        let last = beyond.checked_div(it.extent() as u64).unwrap_or(0).saturating_mul(it.size());
        let range = last..last.saturating_add(it.size());
        if self.is_empty() || self.hull(&range).is_err() { last } else { self.seek(size, range) }
    }

    /// About how many pieces a range has, judged by its beginning.
    pub(super) fn pieces(&self, range: Range<u64>) -> u64 {
        const SAMPLE: u32 = 64;
        let (len, mut seen, mut pieces, mut bytes) = (range.end - range.start, 0, 0, 0);
        self.each_run(range, |runs| {
            (seen, pieces, bytes) = (seen + 1, pieces + runs.count, bytes + runs.count * runs.len);
            if seen == SAMPLE { Break(()) } else { Continue(()) }
        });
        (u128::from(len) * u128::from(pieces) / u128::from(bytes.max(1))) as u64
    }

    /// A range of the stream, where `image` holds the file from the offset `from` on.
    pub(super) fn over(&self, image: *mut u8, from: u64, range: Range<u64>) -> Buffer {
        let base = image.wrapping_sub(from as usize).wrapping_add(self.displacement as usize);
        let layout = Some(self.filetype.clone());
        Buffer { base, len: range.end - range.start, layout, start: range.start }
    }
}
