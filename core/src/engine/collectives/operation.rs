//! The arguments of a collective call.

use core::iter::zip;
use core::ptr::NonNull;

use super::listing::Listing;
use super::tables::{INPUT, Lengths, OUTPUT, Tables};
use crate::Error;
use crate::buffer::Buffer;
use crate::communicator::Communicator;
use crate::op::Reduction;
use crate::schedule::{Call, Collective, Edge, Place, Schedule};
use crate::store::{Array, Heap, Shared};

/// The root of a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Root {
    /// A rank of the communicator, or of the remote group of an intercommunicator.
    Rank(u32),
    /// This rank, on an intercommunicator (`MPI_ROOT`).
    Here,
    /// Another rank of this group, on an intercommunicator (`MPI_PROC_NULL`).
    Beside,
}

/// One rank's arguments to a collective. [`Collective`] says what each buffer holds. A buffer that
/// has no meaning on this rank stays empty.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Operation {
    /// Which collective.
    pub collective: Collective,
    /// The root, where the collective has one.
    pub root: Root,
    /// [`Call::bytes`].
    pub bytes: u64,
    /// [`Call::remote_bytes`], where it differs from `bytes`.
    pub remote_bytes: Option<u64>,
    /// [`Call::in_place`].
    pub in_place: bool,
    /// The whole send buffer.
    pub input: Buffer,
    /// The whole receive buffer.
    pub output: Buffer,
    /// The operation of a reduction.
    pub reduction: Option<Reduction>,
    pub(super) tables: Option<Shared<Tables>>,
}

impl Operation {
    /// Whether dropping it would give up a reference to anything.
    #[inline(always)]
    pub(crate) fn holds_objects(&self) -> bool {
        self.input.layout.is_some() | self.output.layout.is_some() | self.tables.is_some()
            || self.reduction.as_ref().is_some_and(Reduction::has_derived_type)
    }

    /// A collective of `bytes` bytes with root 0 and no buffers.
    #[inline(always)]
    pub fn new(collective: Collective, bytes: u64) -> Self {
        Self {
            collective,
            root: Root::Rank(0),
            bytes,
            remote_bytes: None,
            in_place: false,
            input: Buffer::EMPTY,
            output: Buffer::EMPTY,
            reduction: None,
            tables: None,
        }
    }

    /// Sets the input and output blocks of a v, w or neighbourhood form, and the latter's edges.
    pub fn set_blocks(
        &mut self,
        heap: Heap,
        input: Option<Array<Buffer>>,
        output: Option<Array<Buffer>>,
        edges: &[Edge],
    ) -> Result<(), Error> {
        let sides = [&input, &output].map(|side| side.as_deref().unwrap_or_default());
        self.cut_blocks(heap, sides.map(<[_]>::len), edges, |input, output| {
            input.clone_from_slice(sides[INPUT]);
            output.clone_from_slice(sides[OUTPUT]);
            Ok(())
        })
    }

    /// As [`Operation::set_blocks`], for so many blocks of the input and of the output, which `cut` fills in.
    #[inline(always)]
    pub(crate) fn cut_blocks<E: From<Error>>(
        &mut self,
        heap: Heap,
        [inputs, outputs]: [usize; 2],
        edges: &[Edge],
        cut: impl FnOnce(&mut [Buffer], &mut [Buffer]) -> Result<(), E>,
    ) -> Result<(), E> {
        let lengths = Lengths { inputs, outputs, has_buffers: true };
        self.tables = Some(Tables::new(heap, lengths, (edges, None), |buffers, _| {
            let (input, output) = buffers.split_at_mut(inputs);
            cut(input, output)
        })?);
        Ok(())
    }

    /// Sets the size in bytes of each rank's share of a reduce-scatter.
    pub fn set_shares(&mut self, heap: Heap, shares: Array<u64>) -> Result<(), Error> {
        self.list_shares(heap, shares.len(), shares.iter().copied())
    }

    /// As [`Operation::set_shares`], for the first `outputs` of `shares`.
    pub(crate) fn list_shares(
        &mut self,
        heap: Heap,
        outputs: usize,
        shares: impl Iterator<Item = u64>,
    ) -> Result<(), Error> {
        let lengths = Lengths { inputs: 0, outputs, has_buffers: false };
        self.tables = Some(Tables::new(heap, lengths, (&[], None), |_, sizes| {
            zip(sizes, shares).for_each(|(size, share)| *size = share);
            Ok::<_, Error>(())
        })?);
        Ok(())
    }

    /// Has the call follow the schedule that `make` gives, in place of a built-in one. This is
    /// [`with_schedule`](crate::Collectives::with_schedule) for raw buffers.
    ///
    /// The steps are checked against `comm` and against the buffers as they are now. So set all else
    /// first, and run the operation only on `comm`.
    pub fn set_schedule<A: Schedule>(
        &mut self,
        heap: Heap,
        comm: &Communicator,
        make: impl FnOnce(&Call) -> A,
    ) -> Result<(), Error> {
        let Some(call) = self.call(comm)? else { return Ok(()) };
        let listing = Listing::new(heap, self, &call, &mut make(&call))?;
        self.set_listing(heap, listing)
    }

    fn set_listing(&mut self, heap: Heap, listing: Listing) -> Result<(), Error> {
        let listing = Some(heap.share(listing)?);
        let none = Lengths { inputs: 0, outputs: 0, has_buffers: false };
        self.tables = Some(match &self.tables {
            Some(tables) => tables.copy(heap, listing, Buffer::clone)?,
            None => Tables::new(heap, none, (&[], listing), |_, _| Ok::<_, Error>(()))?,
        });
        Ok(())
    }

    /// The user's schedule, if the call has one.
    #[inline(always)]
    pub(super) fn listing(&self) -> Option<&Listing> {
        self.tables.as_ref()?.listing()
    }

    /// The buffer that a span lies in, unless that is scratch or a block that the call lacks.
    #[inline(always)]
    pub(super) fn buffer(&self, place: Place) -> Option<&Buffer> {
        match place {
            Place::Input => Some(&self.input),
            Place::Output => Some(&self.output),
            Place::Scratch => None,
            Place::InputBlock(block) => self.tables.as_ref()?.block(INPUT, block),
            Place::OutputBlock(block) => self.tables.as_ref()?.block(OUTPUT, block),
        }
    }

    /// Where a recording counts the places of the input and of the output from: the start of the buffer, or
    /// of its lowest block.
    #[inline(always)]
    pub(super) fn origins(&self) -> [*mut u8; 2] {
        let origin = |side| self.tables.as_ref().and_then(|tables| tables.origin(side));
        [origin(INPUT).unwrap_or(self.input.base), origin(OUTPUT).unwrap_or(self.output.base)]
    }

    /// The size that a profile shows. With blocks of their own sizes, that is all that this rank sends, or all
    /// that it receives if that is more.
    pub(crate) fn payload(&self) -> u64 {
        if !self.collective.has_tables() {
            return self.bytes;
        }
        let sum = |side: &[u64]| side.iter().fold(0, |sum, it| it.saturating_add(sum));
        let blocks =
            self.tables.as_deref().map(Tables::sizes).map_or(0, |it| sum(it.0).max(sum(it.1)));
        blocks.max(self.bytes).max(self.input.len).max(self.output.len)
    }

    /// Derives the pointer of every buffer that lies in one of `wholes` from that one anew.
    pub(crate) fn rederive(&mut self, heap: Heap, wholes: [NonNull<[u8]>; 2]) -> Result<(), Error> {
        let anew = |buffer: &Buffer| {
            let at = buffer.base.addr();
            let whole = wholes.iter().find(|it| at.wrapping_sub(it.addr().get()) < it.len());
            let base = whole.map_or(buffer.base, |it| it.cast::<u8>().as_ptr().with_addr(at));
            Buffer { base, ..buffer.clone() }
        };
        (self.input, self.output) = (anew(&self.input), anew(&self.output));
        if let Some(tables) = self.tables.as_ref().filter(|tables| tables.has_buffers()) {
            self.tables = Some(tables.copy(heap, None, anew)?);
        }
        Ok(())
    }

    /// A copy of all but the reduction.
    #[inline(always)]
    pub(super) fn without_reduction(&self) -> Self {
        let (input, output) = (self.input.clone(), self.output.clone());
        Self { input, output, reduction: None, tables: self.tables.clone(), ..*self }
    }

    pub(crate) fn check(&self, comm: &Communicator) -> Result<(), Error> {
        self.call(comm).map(drop)
    }

    /// What the schedule is told, or `None` on a rank that takes no part.
    #[inline(always)]
    pub(super) fn call<'a>(&'a self, comm: &'a Communicator) -> Result<Option<Call<'a>>, Error> {
        let mut call = Call::new(self.collective, comm.rank(), comm.size());
        let remote = comm.remote_group();
        call.remote_size = remote.map_or(0, |group| group.size());
        call.root = match (self.root, remote) {
            (Root::Rank(root), _) if root >= comm.peers().size() => {
                return Err(Error::Root { root, size: comm.peers().size() });
            }
            (Root::Rank(root), None) => root,
            (_, None) => return Err(Error::WrongCommunicator),
            _ if matches!(self.collective, Collective::Scan | Collective::Exscan) => {
                return Err(Error::WrongCommunicator);
            }
            (Root::Rank(root), _) => call.size + root,
            (Root::Here, _) => call.rank,
            (Root::Beside, _) => return Ok(None),
        };
        (call.bytes, call.remote_bytes) = (self.bytes, self.remote_bytes.unwrap_or(self.bytes));
        (call.in_place, call.crowded) = (self.in_place, comm.is_crowded());
        call.nodes = comm.node_map();
        call.domains = comm.domains();
        if let Some(reduction) = &self.reduction {
            (call.element, call.commutative) =
                (reduction.element().max(1), reduction.is_commutative());
        }
        if let Some(tables) = &self.tables {
            (call.input_blocks, call.output_blocks) = tables.sizes();
            call.edges = tables.edges();
        }
        if call.collective.has_tables() {
            call.check_blocks().map_err(Error::Call)?;
        }
        Ok(Some(call))
    }
}
