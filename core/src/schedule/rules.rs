//! The rules that one rank's rounds must obey, whatever the data and whatever the other ranks do.
//! The engine holds a user's schedule to them, and the verifier holds every schedule to them.

use core::fmt::{self, Formatter};

use super::{Span, Step};

/// A schedule with more rounds than this is taken not to end.
#[doc(hidden)]
pub const MAX_ROUNDS: u32 = 1 << 20;

/// Why the engine has refused a schedule. Its text names the round, the step and the cause.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Flaw {
    pub(crate) round: u32,
    pub(crate) step: Option<u8>,
    pub(crate) breach: Breach,
}

/// A rule that is broken.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    NoPeer { rank: u32, ranks: u32 },
    OwnRank(u32),
    TreeAcrossGroups,
    NoBuffer(Span),
    PastEnd { span: Span, room: u64 },
    ReadOnly(Span),
    CutElement { span: Span, element: u64 },
    Lengths { span: Span, other: u64 },
    Overlap(Span),
    InUse { span: Span, step: u8 },
    NoOperation,
    StepsAtEnd,
    Endless,
}

impl Span {
    fn end(self) -> u64 {
        self.offset.saturating_add(self.len)
    }

    fn overlaps(self, other: Self) -> bool {
        self.place == other.place && self.offset.max(other.offset) < self.end().min(other.end())
    }
}

#[doc(hidden)]
impl Step {
    /// The spans that it reads, and the one that it writes.
    fn uses(&self) -> [Option<Span>; 3] {
        match *self {
            Self::Send { from, .. } | Self::SendMany { from, .. } => [Some(from), None, None],
            Self::Recv { into, .. } => [None, None, Some(into)],
            Self::RecvReduce { with, into, .. } => [Some(with), None, Some(into)],
            Self::Reduce { left, right, into } => [Some(left), Some(right), Some(into)],
            Self::Copy { from, into } => [Some(from), None, Some(into)],
        }
    }

    /// Every span that it reads or writes.
    pub fn spans(&self) -> impl Iterator<Item = Span> + Clone + use<> {
        self.uses().into_iter().flatten()
    }

    /// The span that it writes.
    pub fn written(&self) -> Option<Span> {
        self.uses()[2]
    }

    /// Checks its spans against each other, and against the size of an element.
    pub fn check_spans(&self, element: u64) -> Result<(), Breach> {
        let may_alias = !matches!(self, Self::Copy { .. });
        for (index, span) in self.spans().enumerate() {
            if !span.offset.is_multiple_of(element) || !span.len.is_multiple_of(element) {
                return Err(Breach::CutElement { span, element });
            }
            for other in self.spans().take(index) {
                if span.len != other.len {
                    return Err(Breach::Lengths { span, other: other.len });
                } else if span.overlaps(other) && !(may_alias && span == other) {
                    return Err(Breach::Overlap(span));
                }
            }
        }
        Ok(())
    }

    /// Checks that no other step of a round touches what the step at `index` writes.
    pub fn check_apart(round: &[Self], index: usize) -> Result<(), Breach> {
        let Some(span) = round[index].written() else { return Ok(()) };
        let touches = |at: &usize| *at != index && round[*at].spans().any(|it| it.overlaps(span));
        let user = (0..round.len()).find(touches);
        user.map_or(Ok(()), |at| Err(Breach::InUse { span, step: at as u8 }))
    }
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NoPeer { rank, ranks } => write!(f, "there is no rank {rank} among {ranks}"),
            Self::OwnRank(rank) => write!(f, "rank {rank} is its own peer: use a copy"),
            Self::TreeAcrossGroups => {
                f.write_str("a node has no tree if the root is in the other group")
            }
            Self::NoBuffer(span) => {
                write!(f, "{span} lies in a buffer that this rank does not have")
            }
            Self::PastEnd { span, room } => {
                write!(f, "{span} runs past the {room} bytes of its buffer")
            }
            Self::ReadOnly(span) => write!(f, "{span} must be left as it is"),
            Self::CutElement { span, element } => {
                write!(f, "{span} cuts an element of {element} bytes")
            }
            Self::Lengths { span, other } => {
                write!(f, "{span} differs in length from another span, of {other} bytes")
            }
            Self::Overlap(span) => write!(f, "{span} overlaps another span of the step"),
            Self::InUse { span, step } => {
                write!(f, "{span} is written while step {step} of the round uses it")
            }
            Self::NoOperation => f.write_str("it reduces, but the call has nothing to reduce with"),
            Self::StepsAtEnd => f.write_str("it ends, and yet pushes steps"),
            Self::Endless => f.write_str("it has not ended after so many rounds"),
        }
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "the schedule cannot run: in round {}", self.round)?;
        self.step.map_or(Ok(()), |step| write!(f, ", step {step}"))?;
        write!(f, ", {}", self.breach)
    }
}

crate::impl_error!(Flaw);
