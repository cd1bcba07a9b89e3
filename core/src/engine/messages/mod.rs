//! Messages between peers: requests, matching, and the eager and rendezvous protocols.
//!
//! This folder runs no schedule, and its fields are private to it. The collectives, and any other
//! work that is built on messages, have these calls:
//!
//! | For | Calls |
//! |---|---|
//! | a request that is made of sends and receives | [`parent`] |
//! | short messages that take no request | [`short`] |
//! | applying a reduction, also to what arrives | [`reduce`] |
//! | a number that any rank adds to | [`counter`] |
//! | operations on windows | [`one_sided`] |
//! | partitioned sends and receives | [`partitioned`] |
//! | temporary memory, copies, and stopping for good | this file |
//!
//! The rest is the protocol itself. Read [`packet`], [`request`], [`send`] and [`receive`] in that
//! order. [`credit`] bounds what is sent eagerly, and [`relief`] is for peers that are away from MPI.
//! [`typed`] compares type signatures.

mod counter;
mod credit;
mod direct;
mod follow;
mod matching;
mod mover;
mod one_sided;
mod packet;
mod parent;
mod partitioned;
mod peer;
mod peer_table;
mod pending;
mod probe;
mod progress;
mod pull;
mod receive;
mod reduce;
mod relief;
mod request;
mod route;
mod send;
mod short;
mod stall;
mod ticket;
mod trace;
mod typed;

use core::ptr::NonNull;

pub(crate) use self::matching::{ANY_TAG, Pattern};
pub(crate) use self::mover::{Flow, Mover};
pub(crate) use self::packet::{Envelope, RANK_BITS};
pub(super) use self::parent::{Parent, ParentData, Ready};
pub(crate) use self::partitioned::{Direction, End, Handover, Runs};
pub use self::pending::{Awaits, Pending};
pub(super) use self::reduce::Reducer;
pub(crate) use self::request::SendKind;
pub use self::request::{MessageId, RequestId, Status};
pub use self::route::Route;
pub(crate) use self::send::Address;

use self::credit::Spare;
use self::direct::DirectTransfers;
use self::matching::{Posted, Unexpected};
use self::one_sided::OneSided;
use self::partitioned::Partitioned;
use self::peer_table::PeerTable;
use self::request::Request;
use self::stall::StallDetector;
use self::typed::Clashes;
use crate::Error;
use crate::rank::Peer;
use crate::seam::{Arrival, Presence, Shell, Transport};
use crate::settings::{Memory, Progress, Settings};
use crate::store::{Arena, Heap, LINE, List, Region, Slab, bytes_for, lendable};

pub(crate) struct Messages<S: Shell> {
    transport: S::Transport,
    mover: Mover<S::Probe>,
    peers: PeerTable,
    requests: Slab<Request>,
    posted: Posted,
    unexpected: Unexpected,
    /// Holds unexpected eager messages, and the temporary memory of the layer above.
    arena: Arena,
    /// The first of the peers that have packets waiting for room.
    backlog: Option<Peer>,
    /// The requests that the layer above has to look at.
    ready: List<Request>,
    direct: DirectTransfers,
    spare: Spare,
    /// The receives that could read their bytes from the sender's buffer.
    pullable: List<Request>,
    /// The polls in a row that have found nothing, and `stall_polls` less one.
    idle_polls: u32,
    stall_mask: u32,
    /// Whether a parent that is short of room is to queue its sends, and not to retry.
    hurried: bool,
    presence: &'static Presence,
    settings: Progress,
    /// A packet that has been received but not handled, because its receive is likely to be posted next.
    /// It comes before any other.
    held: Option<Arrival>,
    /// Counts the announcements of a sleep, and a probe that has failed since the last one.
    sleeps: u32,
    probing: Option<Pattern>,
    /// Set once a message has been lost.
    fault: Option<Error>,
    mapped_far_min: u64,
    stall: StallDetector,
    one_sided: OneSided,
    partitioned: Partitioned,
    clashes: Clashes,
}

impl<S: Shell> Messages<S> {
    pub(super) fn storage_bytes(memory: &Memory, job_size: u32) -> usize {
        PeerTable::storage_bytes(job_size)
            + Slab::<Request>::storage_bytes(memory.max_requests)
            + Posted::storage_bytes(memory.max_requests)
            + Unexpected::storage_bytes(memory.max_envelopes)
            + Self::arena_bytes(memory)
            + LINE
            + bytes_for::<Presence>(1)
    }

    /// Eager messages get twice their credit, against fragmentation.
    fn arena_bytes(memory: &Memory) -> usize {
        2 * lendable(memory.eager_memory) + lendable(memory.scratch_memory) + LINE
    }

    pub(super) fn new(
        transport: S::Transport,
        mover: Mover<S::Probe>,
        (region, heap): (&mut Region, Heap),
        settings: &Settings,
        (own, job_size): (Peer, u32),
    ) -> Option<Self> {
        let memory = &settings.memory;
        let credit = memory.eager_share(job_size);
        let requests = Slab::new(region, memory.max_requests)?;
        let own_presence = region.take_array::<Presence>(1)?;
        // SAFETY: the place is fresh. Like all that the region and the transport lend, a presence
        // outlives the engine.
        let presence = unsafe {
            own_presence.write(Presence::default());
            transport.presence(own.0).unwrap_or(own_presence).as_ref()
        };
        Some(Self {
            peers: PeerTable::new(region, (job_size, credit), |peer| transport.limits(peer))?,
            posted: Posted::new(region, &requests)?,
            unexpected: Unexpected::new(region, memory.max_envelopes)?,
            arena: Arena::new(region.take(Self::arena_bytes(memory))?),
            transport,
            mover,
            requests,
            backlog: None,
            ready: List::EMPTY,
            direct: DirectTransfers::default(),
            spare: Spare::new(memory.eager_memory / 2),
            pullable: List::EMPTY,
            idle_polls: 0,
            stall_mask: settings.progress.stall_polls.clamp(1, 1 << 20).next_power_of_two() - 1,
            hurried: false,
            presence,
            settings: settings.progress.clone(),
            held: None,
            sleeps: 1,
            probing: None,
            fault: None,
            mapped_far_min: settings.protocol.mapped_far_min,
            stall: StallDetector::new(own, job_size),
            one_sided: OneSided::new(heap, &settings.windows),
            partitioned: Partitioned::default(),
            clashes: Clashes::default(),
        })
    }

    /// Runs `work` on the transport, which meanwhile refuses to move packets.
    pub(crate) fn lend_transport<R>(&mut self, work: impl FnOnce(&mut S::Transport) -> R) -> R {
        // SAFETY: this is the engine.
        unsafe { self.transport.set_lent(true) };
        let result = self.direct.protect(|| work(&mut self.transport));
        // SAFETY: as above.
        unsafe { self.transport.set_lent(false) };
        result
    }

    pub(crate) fn presence(&self) -> &'static Presence {
        self.presence
    }

    /// What copies payload, and tells the probe.
    #[inline(always)]
    pub(super) fn mover(&self) -> &Mover<S::Probe> {
        &self.mover
    }

    /// Temporary memory, aligned to a cache line.
    #[inline(always)]
    pub(super) fn allocate(&mut self, bytes: u64) -> Result<NonNull<u8>, Error> {
        self.arena.allocate(bytes as usize).ok_or(Error::NoScratch(bytes))
    }

    /// # Safety
    /// The block came from [`Messages::allocate`], and is not used again.
    #[inline(always)]
    pub(super) unsafe fn free(&mut self, block: NonNull<u8>) {
        // SAFETY: the caller's contract.
        unsafe { self.arena.free(block) }
    }

    /// Why the engine has stopped for good, if it has.
    #[inline(always)]
    pub(super) fn fault(&self) -> Option<&Error> {
        self.fault.as_ref()
    }

    /// Stops the engine for good, because its peers count on something that it cannot do.
    #[cold]
    pub(super) fn fail(&mut self, fault: Error) {
        self.fault.get_or_insert(fault);
    }
}
