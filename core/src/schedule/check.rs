//! Whether a [`Call`] describes something that MPI defines.

use core::fmt::{self, Formatter};

use super::{Call, Collective};

/// The most ranks in a group, so that both groups of an intercommunicator fit in 31 bits.
const MAX_RANKS: u32 = 1 << 30;

/// What is wrong with a [`Call`].
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// A number lies outside `0..limit`.
    OutOfRange {
        /// The field.
        what: &'static str,
        /// Its value.
        value: u64,
        /// The first value that is too large.
        limit: u64,
    },
    /// A size of a reduction is not a whole number of elements.
    CutElement {
        /// The size.
        bytes: u64,
        /// The size of an element.
        element: u64,
    },
    /// A field disagrees with the others, or breaks a rule of MPI.
    Inconsistent(&'static str),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfRange { what, value, limit } => {
                write!(f, "{what} is {value}, and must be below {limit}")
            }
            Self::CutElement { bytes, element } => {
                write!(f, "{bytes} bytes are not a whole number of {element}-byte elements")
            }
            Self::Inconsistent(rule) => f.write_str(rule),
        }
    }
}

crate::impl_error!(Error);

fn below(what: &'static str, value: impl Into<u64>, limit: impl Into<u64>) -> Result<(), Error> {
    let (value, limit) = (value.into(), limit.into());
    if value < limit { Ok(()) } else { Err(Error::OutOfRange { what, value, limit }) }
}

fn require(holds: bool, rule: &'static str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Inconsistent(rule)) }
}

impl Call<'_> {
    /// Checks a call that was filled in from untrusted arguments. Schedules assume a call that
    /// passes, so that code which has checked its own arguments pays nothing twice.
    pub fn check(&self) -> Result<(), Error> {
        let Self { collective, size, remote_size, .. } = *self;
        below("the number of ranks", size.max(remote_size), MAX_RANKS + 1)?;
        below("the rank", self.rank, size)?;
        below("the root", self.root, size + remote_size)?;
        let most_bytes = i64::MAX as u64 / 2 / u64::from(size.max(remote_size));
        below("the number of bytes", self.bytes.max(self.remote_bytes), most_bytes)?;
        require(self.nodes.fits(size), "the node layout was built for another number of ranks")?;
        if remote_size > 0 {
            require(collective.spans_groups(), "this collective needs an intracommunicator")?;
            let idle = collective.is_rooted() && self.root < size && self.root != self.rank;
            require(!idle, "in the root's group, only the root runs a schedule")?;
        }
        self.check_blocks()?;
        let shares = if collective == Collective::ReduceScatter { self.output_blocks } else { &[] };
        let element = self.element;
        match shares.iter().chain([&self.bytes]).find(|bytes| !bytes.is_multiple_of(element)) {
            Some(&bytes) => Err(Error::CutElement { bytes, element }),
            None => Ok(()),
        }
    }

    /// The part of [`Call::check`] that keeps a schedule within the tables.
    #[inline(never)]
    pub(crate) fn check_blocks(&self) -> Result<(), Error> {
        if self.in_place {
            require(self.remote_size == 0, "a collective across two groups cannot be in place")?;
            let may = !self.collective.is_rooted() || self.rank == self.root;
            require(may, "only the root's data can be in place")?;
        }
        let peers = if self.remote_size > 0 { self.remote_size } else { self.size } as usize;
        let (inputs, outputs) = (self.input_blocks.len(), self.output_blocks.len());
        let total = self.output_blocks.iter().fold(0, |sum: u64, &len| sum.saturating_add(len));
        below("the sum of the output blocks", total, i64::MAX as u64 / 2)?;
        let complete = match self.collective {
            Collective::Gatherv => self.rank != self.root || outputs == peers,
            Collective::Scatterv => self.rank != self.root || inputs == peers,
            Collective::Allgatherv => outputs == peers,
            Collective::Alltoallv => outputs == peers && (self.in_place || inputs == peers),
            Collective::ReduceScatter => {
                require(total == self.bytes, "the shares must add up to the bytes of the input")?;
                outputs == self.size as usize
            }
            _ => true,
        };
        require(complete, "there must be one block for each rank")?;
        self.edges.iter().try_for_each(|edge| {
            below("a neighbour", edge.peer, self.size)?;
            below(
                "an edge's block",
                edge.block,
                if edge.outgoing { inputs } else { outputs } as u64,
            )
        })
    }
}
