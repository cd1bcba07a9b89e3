//! The arguments of a collective call.

use core::ptr::NonNull;

use super::listing::Listing;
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

/// The blocks of one side of a v, w or neighbourhood form.
#[derive(Debug, Default)]
struct BlockTable {
    buffers: Option<Array<Buffer>>,
    sizes: Option<Array<u64>>,
}

impl BlockTable {
    fn new(heap: Heap, buffers: Option<Array<Buffer>>) -> Result<Self, Error> {
        let sizes = buffers.as_ref().map(|buffers| heap.array(buffers.iter().map(Buffer::bytes)));
        Ok(Self { sizes: sizes.transpose()?, buffers })
    }

    /// A copy in which `change` has been applied to each buffer.
    fn copy(&self, heap: Heap, change: impl Fn(&Buffer) -> Buffer) -> Result<Self, Error> {
        let buffers = self.buffers.as_ref().map(|all| heap.array(all.iter().map(change)));
        let sizes = self.sizes.as_ref().map(|all| heap.array(all.iter().copied()));
        Ok(Self { buffers: buffers.transpose()?, sizes: sizes.transpose()? })
    }

    fn get(&self, block: u32) -> Option<&Buffer> {
        self.buffers.as_ref()?.get(block as usize)
    }

    fn sizes(&self) -> &[u64] {
        self.sizes.as_deref().unwrap_or_default()
    }
}

/// The parts of a call that have no fixed size. A call that has any is never replayed.
#[derive(Debug, Default)]
pub(super) struct Tables {
    input: BlockTable,
    output: BlockTable,
    edges: Option<Array<Edge>>,
    listing: Option<Shared<Listing>>,
}

impl Tables {
    /// A copy in which `change` has been applied to each buffer.
    fn copy(&self, heap: Heap, change: impl Fn(&Buffer) -> Buffer) -> Result<Self, Error> {
        let edges = self.edges.as_ref().map(|edges| heap.array(edges.iter().copied()));
        Ok(Self {
            input: self.input.copy(heap, &change)?,
            output: self.output.copy(heap, &change)?,
            edges: edges.transpose()?,
            listing: self.listing.clone(),
        })
    }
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
        let edges = (!edges.is_empty()).then(|| heap.array(edges.iter().copied())).transpose()?;
        let tables = Tables {
            input: BlockTable::new(heap, input)?,
            output: BlockTable::new(heap, output)?,
            edges,
            listing: None,
        };
        self.tables = Some(heap.share(tables)?);
        Ok(())
    }

    /// Sets the size in bytes of each rank's share of a reduce-scatter.
    pub fn set_shares(&mut self, heap: Heap, shares: Array<u64>) -> Result<(), Error> {
        let output = BlockTable { buffers: None, sizes: Some(shares) };
        self.tables = Some(heap.share(Tables { output, ..Tables::default() })?);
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
        let tables = self.tables.as_ref().map(|tables| tables.copy(heap, Buffer::clone));
        let (tables, listing) = (tables.transpose()?.unwrap_or_default(), heap.share(listing)?);
        self.tables = Some(heap.share(Tables { listing: Some(listing), ..tables })?);
        Ok(())
    }

    /// The user's schedule, if the call has one.
    #[inline(always)]
    pub(super) fn listing(&self) -> Option<&Listing> {
        self.tables.as_ref()?.listing.as_deref()
    }

    /// The buffer that a span lies in, unless that is scratch or a block that the call lacks.
    #[inline(always)]
    pub(super) fn buffer(&self, place: Place) -> Option<&Buffer> {
        match place {
            Place::Input => Some(&self.input),
            Place::Output => Some(&self.output),
            Place::Scratch => None,
            Place::InputBlock(block) => self.tables.as_ref()?.input.get(block),
            Place::OutputBlock(block) => self.tables.as_ref()?.output.get(block),
        }
    }

    /// The size that a profile shows. With blocks of their own sizes, that is all that this rank sends, or all
    /// that it receives if that is more.
    pub(crate) fn payload(&self) -> u64 {
        if !self.collective.has_tables() {
            return self.bytes;
        }
        let sum = |side: &BlockTable| side.sizes().iter().fold(0, |sum, it| it.saturating_add(sum));
        let blocks = self.tables.as_deref().map_or(0, |it| sum(&it.input).max(sum(&it.output)));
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
        let has_blocks =
            |it: &Shared<Tables>| it.input.buffers.is_some() | it.output.buffers.is_some();
        if let Some(tables) = self.tables.as_ref().filter(|tables| has_blocks(tables)) {
            self.tables = Some(heap.share(tables.copy(heap, anew)?)?);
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
            (call.input_blocks, call.output_blocks) = (tables.input.sizes(), tables.output.sizes());
            call.edges = tables.edges.as_deref().unwrap_or_default();
        }
        if call.collective.has_tables() {
            call.check_blocks().map_err(Error::Call)?;
        }
        Ok(Some(call))
    }
}
