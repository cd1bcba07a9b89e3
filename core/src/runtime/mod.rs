//! One rank's engine behind its guard, with the calls that wait.
//!
//! This is the layer for language bindings: it takes raw buffers and hands out request handles.
//! Rust programs use [`Comm`](crate::Comm).

mod buffered;
mod collective;
mod construct;
mod counter;
mod finish;
mod guard;
mod help;
mod jobs;
#[cfg(all(test, loom))]
mod model;
mod point;
mod probing;
#[doc(hidden)]
pub mod request;
mod sparse;
mod topology;
mod typed;
mod wait;

use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering};

pub use self::buffered::SendBuffer;
pub use self::collective::PersistentCollective;
/// The old name of [`PersistentCollective`].
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub use self::collective::PersistentCollective as Persistent;
pub(crate) use self::counter::Counter;
#[doc(hidden)]
pub use self::counter::NodeWords;
use self::guard::{Guard, Mode};
#[doc(hidden)]
pub use self::jobs::{Bridge, Card, Links, Offer};
use self::jobs::{Jobs, NodeMap};
pub use self::point::SendMode;
use self::request::Tasks;
pub use crate::buffer::Buffer;
pub use crate::communicator::{Communicator, Context};
pub use crate::engine::{Awaits, MessageId, Operation, Pending, RequestId, Root, Route};
pub use crate::error::Mismatch;
pub use crate::grid::Hardware;
pub use crate::group::{Group, GroupError, RankRange, Similarity};

use crate::Error;
use crate::copy::Copier;
use crate::cpu::Simd;
use crate::engine::{Engine, Mover, RANK_BITS};
use crate::locality;
use crate::rank::Peer;
use crate::schedule::{Pieces, virtual_node};
use crate::seam::{Phase, Presence, Probe, Shell};
use crate::settings::{Memory, Settings};
use crate::store::{Array, Heap, LINE, Region, lendable};

/// A rank's place in its job.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Seat<'a> {
    /// This rank.
    pub rank: u32,
    /// The number of ranks, at most 2²⁴.
    pub size: u32,
    /// The node of each rank, or nothing if they are all on one.
    pub nodes: &'a [u32],
    /// Whether any node has more ranks than cores. It must be the same on all ranks.
    pub crowded: bool,
    /// The same on all ranks. Jobs that are to meet need random ones.
    #[doc(hidden)]
    pub job: u64,
    /// The world rank and the pieces of hardware of each rank on this rank's node, in the order of the ranks, or
    /// nothing. It must be the same on all of them.
    #[doc(hidden)]
    pub pieces: &'a [(u32, Pieces)],
}

impl Seat<'_> {
    /// A rank of a job on one node that has a core for each.
    pub fn new(rank: u32, size: u32) -> Self {
        Self { rank, size, nodes: &[], crowded: false, job: 0, pieces: &[] }
    }
}

/// Everything that one rank needs in order to communicate.
pub struct Runtime<S: Shell> {
    guard: Guard<S>,
    waiter: S::Waiter,
    /// It tells the probe nothing: the engine has a mover of its own.
    mover: Mover<S::Probe>,
    /// Whether the probe was active when it was last asked.
    probed: AtomicBool,
    /// See [`Runtime::note_shared`].
    is_shared: AtomicBool,
    /// The call in progress, as a `&'static &'static str`.
    call: AtomicPtr<&'static str>,
    heap: Heap,
    tasks: Tasks<S>,
    presence: &'static Presence,
    /// [`Presence::polls`] when the helper last looked.
    polls_seen: AtomicU32,
    world: Communicator,
    jobs: Jobs,
    pieces: Array<(u32, Pieces)>,
    contexts: AtomicU64,
    /// The bits of the last barrier's request while that is outstanding, and otherwise 0.
    last_barrier: AtomicU32,
    settings: Settings,
}

impl<S: Shell> Runtime<S> {
    /// The storage that [`Runtime::new`] takes in a job of `size` ranks. Only the part that is used
    /// is ever touched.
    pub fn storage_bytes(memory: &Memory, size: u32) -> usize {
        Engine::<S>::storage_bytes(memory, size) + lendable(memory.object_memory) + LINE
    }

    /// Starts a rank. It sends nothing, so the other ranks may start later.
    pub fn new(
        seat: &Seat,
        settings: &Settings,
        mut storage: Region,
        transport: S::Transport,
        waiter: S::Waiter,
        probe: S::Probe,
    ) -> Result<Self, Error> {
        let Seat { rank, size, crowded, .. } = *seat;
        Error::check_rank(rank, size)?;
        Error::check_rank(size - 1, 1 << RANK_BITS)?;
        if ![0, size as usize].contains(&seat.nodes.len()) {
            return Err(Error::NodeList(seat.nodes.len()));
        }
        let short = Error::NoStorage { needed: Self::storage_bytes(&settings.memory, size) as u64 };
        let heap = Heap::new(storage.take(lendable(settings.memory.object_memory)).ok_or(short)?)?;
        if let Some(widest) = settings.protocol.instruction_set {
            Simd::limit_to(widest);
        }
        let mover = Mover::new(&settings.protocol, probe);
        let engine =
            Engine::new(transport, mover, (&mut storage, heap), settings, (Peer(rank), size))
                .ok_or(short)?;

        let real = |rank: u32| seat.nodes.get(rank as usize).copied().unwrap_or(0);
        let node =
            |rank| virtual_node(&settings.collectives, rank, size).unwrap_or_else(|| real(rank));
        let nodes = NodeMap::new(heap, size, node)?;
        let pieces = locality::node_pieces(heap, (rank, size), node, seat.pieces, settings)?;
        let world = Communicator::new(
            heap,
            Context::WORLD,
            Peer(rank),
            (Group::first(heap, size)?, None),
            ((nodes.count() > 1).then_some(|peer: Peer| nodes.node(peer.0)), &pieces),
            (None, crowded),
        )?;

        let mut mode = Mode::empty();
        mode.set(Mode::PROBED, mover.probe().is_some());
        mode.set(Mode::STRICT, settings.protocol.synchronous_sends);
        mode.set(Mode::CHECKED, settings.job.check_collectives);
        mode.set(Mode::TYPED, settings.job.check_types);
        let (call, contexts) = (AtomicPtr::default(), AtomicU64::new(1));
        let presence = engine.messages.presence();
        let runtime = Self {
            guard: Guard::new(engine, mode),
            waiter,
            probed: AtomicBool::new(mover.probe().is_some()),
            mover: mover.with_active(false),
            is_shared: AtomicBool::new(false),
            call,
            heap,
            tasks: Tasks::new(),
            presence,
            polls_seen: AtomicU32::new(0),
            world,
            jobs: Jobs::new(seat.job, size, nodes),
            pieces,
            contexts,
            last_barrier: AtomicU32::new(0),
            settings: settings.clone(),
        };
        runtime.forget_helper();
        Ok(runtime)
    }

    /// Makes every call take a lock, so that a shell may share the runtime between threads.
    ///
    /// The type stays `!Sync`. Sharing it is sound after this call if the transport can move
    /// between threads, the waiter and the probe can be shared, and [`Waiter::thread`] tells the
    /// threads apart.
    ///
    /// [`Waiter::thread`]: crate::seam::Waiter::thread
    pub fn allow_threads(&mut self) {
        self.allow_threads_between_calls();
    }

    /// As [`Runtime::allow_threads`], for a runtime that is borrowed. Inside a call it does not last.
    #[doc(hidden)]
    pub fn allow_threads_between_calls(&self) {
        self.guard.set_mode(self.guard.mode() | Mode::THREADED);
    }

    /// Says that safe code is about to share the runtime between threads. A reduction runs on whichever
    /// thread polls, so from now on the typed API takes only closures that are known to be `Sync`.
    #[doc(hidden)]
    pub fn note_shared(&self) {
        self.is_shared.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.is_shared.load(Ordering::Relaxed)
    }

    /// The communicator of all ranks.
    #[inline(always)]
    pub fn world(&self) -> &Communicator {
        &self.world
    }

    /// Where datatypes, groups and communicators are kept.
    pub fn heap(&self) -> Heap {
        self.heap
    }

    /// The rank's copy routine. A new one would ask the processor again, which a hypervisor makes slow.
    pub(crate) fn copier(&self) -> Copier {
        self.mover.copier
    }

    #[inline(always)]
    pub(crate) fn mover(&self) -> &Mover<S::Probe> {
        &self.mover
    }

    /// The settings that the rank was started with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The shell's waiter.
    pub fn waiter(&self) -> &S::Waiter {
        &self.waiter
    }

    /// The shell's probe, if it is active.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    #[inline(always)]
    pub fn active_probe(&self) -> Option<&S::Probe> {
        self.probed.load(Ordering::Relaxed).then_some(self.mover.any_probe())
    }

    /// The node of a world rank, virtual nodes counted.
    pub fn node_of(&self, world_rank: u32) -> u32 {
        self.jobs.node(Peer(world_rank))
    }

    /// Names the call that the program is in, for a report on a hang.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    #[inline(always)]
    pub fn name_call(&self, name: &'static &'static str) {
        self.call.store(core::ptr::from_ref(name).cast_mut(), Ordering::Relaxed);
    }

    /// Runs `work` as the call `name`, for the profile and for reports on hangs.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    #[inline(always)]
    pub fn as_call<R>(&self, name: &'static &'static str, work: impl FnOnce() -> R) -> R {
        self.name_call(name);
        let probe = self.active_probe();
        if let Some(probe) = probe {
            core::hint::cold_path();
            probe.begin(name);
        }
        let result = work();
        if let Some(probe) = probe {
            core::hint::cold_path();
            probe.end();
        }
        result
    }

    /// The name last given to [`Runtime::name_call`].
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn call_name(&self) -> Option<&'static str> {
        // SAFETY: the pointer is null, or came from a `'static` reference.
        unsafe { self.call.load(Ordering::Relaxed).as_ref().copied() }
    }

    /// This process, as a peer of its own.
    fn own_peer(&self) -> Peer {
        Peer(self.world.rank())
    }

    /// A context that no rank has made before, or will again.
    pub(crate) fn fresh_context(&self) -> Context {
        self.jobs.context(self.own_peer(), self.contexts.fetch_add(1, Ordering::Relaxed))
    }

    /// A communicator whose members have agreed on `context`. This rank is in `local`.
    pub(crate) fn communicator(
        &self,
        context: Context,
        local: Group,
        remote: Option<Group>,
    ) -> Result<Communicator, Error> {
        let others = self.jobs.others_in(self.heap, [Some(&local), remote.as_ref()])?;
        let several = others.is_some() || self.jobs.node_count() > 1;
        let node_of = several.then_some(|peer| self.jobs.node(peer));
        let places = (node_of, &*self.pieces);
        let jobs = (others, self.world().is_crowded());
        Communicator::new(self.heap, context, self.own_peer(), (local, remote), places, jobs)
    }

    /// A new communicator of this rank alone.
    pub fn alone(&self) -> Result<Communicator, Error> {
        self.communicator(
            self.fresh_context(),
            Group::new(self.heap, core::iter::once(self.own_peer()))?,
            None,
        )
    }

    /// Shows `visit` every unfinished send and receive, and every unclaimed message.
    pub fn pending(&self, visit: impl FnMut(Pending)) -> Result<(), Error> {
        self.inspect(|engine| {
            engine.pending().for_each(visit);
            Ok(())
        })
    }

    /// Lends the transport to its shell, between calls. Only the engine may move packets: see
    /// [`Transport::set_lent`](crate::seam::Transport::set_lent).
    pub fn with_transport<R>(&self, work: impl FnOnce(&mut S::Transport) -> R) -> Result<R, Error> {
        self.enter(|engine| Ok(engine.messages.lend_transport(work)))
    }

    /// Runs work that may end or change what other threads wait for.
    #[inline(always)]
    pub(crate) fn enter<R>(
        &self,
        work: impl FnOnce(&mut Engine<S>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.guard.enter(&self.waiter, |_| true, work)
    }

    /// Runs work that gives no other thread anything to do.
    #[inline(always)]
    pub(crate) fn inspect<R>(
        &self,
        work: impl FnOnce(&mut Engine<S>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.guard.enter(&self.waiter, |_| false, work)
    }

    /// Runs calls to the file system.
    #[doc(hidden)]
    #[inline(always)]
    pub fn in_file_phase<R>(&self, work: impl FnOnce() -> R) -> R {
        self.enter_phase(Phase::File);
        let result = work();
        self.enter_phase(Phase::Protocol);
        result
    }

    #[inline(always)]
    pub(crate) fn sized(&self, bytes: u64) {
        if let Some(probe) = self.active_probe() {
            core::hint::cold_path();
            probe.sized(bytes);
        }
    }

    /// The call's payload goes to `peer`, by a way that is no message.
    #[inline(always)]
    pub(crate) fn note_sent(&self, peer: Peer, bytes: u64) {
        if let Some(probe) = self.active_probe() {
            core::hint::cold_path();
            probe.sized(bytes);
            probe.sent(peer.0, bytes);
        }
    }
}
