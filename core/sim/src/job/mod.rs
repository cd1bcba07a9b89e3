//! A whole job on one thread: production runtimes, in an order of events that a seed decides.
//!
//! ```
//! use rondo_core::Tag;
//! use rondo_core::runtime::{Buffer, SendMode};
//! use rondo_sim::job::{Setup, Simulation};
//!
//! // SAFETY: nothing outlives the simulation, which is not used after its run has failed.
//! let job = unsafe { Simulation::new(&Setup::new(2), 42) }?;
//! // Both ranks send before they receive, and both sends wait for a receive.
//! let outcome = job.run(|runtime| {
//!     let (world, nothing) = (runtime.world(), Buffer::EMPTY);
//!     // SAFETY: the buffer is empty.
//!     unsafe { runtime.send(world, 1 - world.rank(), Tag(0), &nothing, SendMode::Synchronous) }
//! });
//! assert_eq!(outcome.unwrap_err().pending.len(), 4);
//! # Ok::<(), rondo_core::Error>(())
//! ```

mod helper;
mod link;
mod memory;
mod network;
mod turns;

use std::fmt;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::rc::Rc;

use rondo_core::Error;
use rondo_core::runtime::{Pending, Seat};
use rondo_core::seam::{NoProbe, Shell};
use rondo_core::settings::Settings;
use rondo_core::shm::{Layout, SharedMemory};
use rondo_core::store::Region;

use self::helper::Helper;
pub use self::link::{Link, Traffic};
use self::link::{Medium, Neighbours};
pub use self::memory::WindowPaths;
use self::memory::{Memory, Reach};
use self::network::Network;
pub use self::network::{Abilities, Packet};
pub use self::turns::Turn;
use self::turns::Turns;

/// The simulator's choice for each seam.
#[derive(Debug)]
pub enum Simulated {}

impl Shell for Simulated {
    type Transport = Link;
    type Waiter = Turn;
    type Probe = NoProbe;
}

/// One rank of a simulation.
pub type Runtime = rondo_core::runtime::Runtime<Simulated>;

/// What joins the ranks.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Wire {
    /// A network that delays and interleaves packets. It panics if the engine breaks a rule of
    /// the transport seam.
    Network(Abilities),
    /// The core's own shared-memory transport, with the geometry that the settings give.
    SharedMemory,
}

/// The job to simulate.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Setup {
    /// The number of ranks.
    pub ranks: u32,
    /// The settings of every rank.
    pub settings: Settings,
    /// What joins the ranks.
    pub wire: Wire,
    /// Whether the ranks are told that they outnumber the cores.
    pub crowded: bool,
    /// How windows reach memory.
    pub window_paths: WindowPaths,
}

impl Setup {
    /// Ranks with small pools and no helpers, on a network that has every ability.
    pub fn new(ranks: u32) -> Self {
        let mut settings = Settings::default();
        let memory = &mut settings.memory;
        (memory.max_requests, memory.max_envelopes) = (4096, 4096);
        (memory.eager_memory, memory.scratch_memory) = (1 << 20, 8 << 20);
        memory.object_memory = 1 << 20;
        settings.progress.helper = false;
        Self {
            ranks,
            settings,
            wire: Wire::Network(Abilities::default()),
            crowded: false,
            window_paths: WindowPaths::default(),
        }
    }
}

/// Every unfinished rank sleeps, and nothing is left that could wake one.
#[derive(Clone)]
#[non_exhaustive]
pub struct Deadlock {
    /// The unfinished work, with the rank that has it.
    pub pending: Vec<(u32, Pending)>,
}

impl fmt::Display for Deadlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("every unfinished rank sleeps")?;
        self.pending.iter().try_for_each(|(rank, work)| write!(f, "\n  rank {rank}: {work:?}"))
    }
}

rondo_core::impl_error!(Deadlock);

/// All the ranks of a job. The same setup, seed and calls give the same run.
pub struct Simulation {
    runtimes: Vec<Runtime>,
    turns: Rc<Turns>,
    network: Option<Rc<Network>>,
    windows: Rc<Memory>,
    /// Last, so that it is dropped after everything that lies in it.
    _memory: Allocations,
}

impl Simulation {
    /// Starts every rank.
    ///
    /// # Safety
    /// Nothing from a runtime's heap may outlive the simulation. A [`Simulation::run`] that
    /// fails or panics abandons the buffers of its requests, so the simulation may then only be
    /// dropped.
    pub unsafe fn new(setup: &Setup, seed: u64) -> Result<Self, Error> {
        let Setup { ranks, ref settings, wire, crowded, window_paths } = *setup;
        let layout = Layout::new(ranks, &settings.protocol)
            .ok_or(Error::Rank { rank: ranks.saturating_sub(1), size: Layout::MAX_RANKS })?;
        let (mut memory, mut random) = (Allocations::default(), fastrand::Rng::with_seed(seed));
        let shared = memory.zeroed(layout.bytes());
        // SAFETY: the region has this layout, and is dropped last.
        let bells = (0..ranks).map(|rank| unsafe { layout.bell(shared, rank) }).collect();
        // SAFETY: as above.
        let helper = |rank| Helper::new(unsafe { layout.helper_bell(shared, rank) });
        let helpers = (0..ranks).filter(|_| settings.progress.helper).map(helper).collect();
        let turns = Rc::new(Turns::new(bells, helpers, random.fork()));
        let network = match wire {
            Wire::Network(abilities) => {
                Some(Rc::new(Network::new(abilities, &settings.protocol, &turns, random.fork())))
            }
            Wire::SharedMemory => None,
        };
        let windows = Rc::new(Memory::new(window_paths, &turns, fastrand::Rng::with_seed(!seed)));
        let start = |rank| {
            let medium = match &network {
                Some(network) => Medium::Network(network.clone()),
                None => {
                    let storage = memory.lend(SharedMemory::<Neighbours>::storage_bytes(&layout));
                    let (protocol, host) =
                        (&settings.protocol, Neighbours(random.fork().into(), 0.into()));
                    // SAFETY: the region is zeroed and aligned, and each rank attaches once.
                    Medium::Shared(Box::new(unsafe {
                        SharedMemory::new(shared, &layout, rank, protocol, storage, host)?
                    }))
                }
            };
            let mut seat = Seat::new(rank, ranks);
            seat.crowded = crowded;
            let storage = memory.lend(Runtime::storage_bytes(&settings.memory, ranks));
            let reach = Reach { rank, memory: windows.clone() };
            let (link, turn) = (Link::new(medium, reach, &turns), Turn::new(rank, &turns));
            Runtime::new(&seat, settings, storage, link, turn, NoProbe)
        };
        let runtimes = (0..ranks).map(start).collect::<Result<_, _>>()?;
        Ok(Self { runtimes, turns, network, windows, _memory: memory })
    }

    /// The ranks. Outside [`Simulation::run`], a call that has to wait panics.
    pub fn ranks(&self) -> &[Runtime] {
        &self.runtimes
    }

    /// Runs `program` on every rank, and returns the results in rank order. Ranks change places
    /// whenever one waits, and at random inside their calls. Some are starved for long stretches.
    pub fn run<R>(&self, program: impl Fn(&Runtime) -> R) -> Result<Vec<R>, Deadlock> {
        let results = self.turns.run(|rank| program(&self.runtimes[rank]), || self.tick());
        results.ok_or_else(|| {
            let mut pending = Vec::new();
            for (rank, runtime) in (0..).zip(&self.runtimes) {
                // A rank that was stopped inside its engine has nothing to show.
                _ = runtime.pending(|work| pending.push((rank, work)));
            }
            Deadlock { pending }
        })
    }

    /// Lets the network deliver one packet or end one transfer, or gives one helper a turn. Says
    /// whether there was any such thing to do.
    pub fn tick(&self) -> bool {
        let deliver = || self.network.as_ref().is_some_and(|network| network.tick());
        let deliver = || self.windows.tick(false) || deliver() || self.windows.tick(true);
        let helpers = &self.turns.helpers;
        if helpers.is_empty() {
            return deliver();
        }
        let first = self.turns.below(helpers.len());
        let mut ranks = (first..helpers.len()).chain(0..first);
        self.turns.below(2) == 0 && deliver()
            || ranks.any(|rank| helpers[rank].run(&self.runtimes[rank]))
            || deliver()
    }

    /// Runs the network and polls the ranks that are `present`, until nothing moves.
    pub fn settle(&self, present: impl Fn(u32) -> bool) -> Result<(), Error> {
        // A rank does some things only after a stall, and then in the poll after that.
        let stall = self.runtimes.first().map_or(0, |it| it.settings().progress.stall_polls);
        let mut quiet = 0;
        while quiet <= stall.next_power_of_two() {
            let before = self.traffic();
            for runtime in self.runtimes.iter().filter(|runtime| present(runtime.world().rank())) {
                while self.tick() {}
                runtime.progress()?;
            }
            quiet = if self.traffic() == before { quiet + 1 } else { 0 };
        }
        Ok(())
    }

    /// What all the ranks have asked of their transport so far.
    pub fn traffic(&self) -> Traffic {
        self.turns.traffic.get()
    }

    /// How many blocks, mappings and registrations all windows have from the seams.
    pub fn window_resources(&self) -> usize {
        self.windows.held()
    }

    /// The packets that the network has not delivered yet.
    pub fn in_flight(&self) -> Vec<Packet> {
        self.network.as_ref().map_or(Vec::new(), |network| network.in_flight())
    }

    /// Puts a packet on the network that no engine sent, to see what its receiver makes of it.
    ///
    /// # Panics
    /// If the wire is not [`Wire::Network`], or does not join the packet's ranks.
    pub fn forge(&self, packet: Packet) {
        self.network.as_ref().expect("only the network takes forged packets").forge(packet);
    }
}

/// Allocations that are lent out, and freed together.
#[derive(Default)]
struct Allocations(Vec<Vec<u8>>);

impl Allocations {
    fn lend(&mut self, len: usize) -> Region {
        let bytes = self.0.push_mut(Vec::with_capacity(len)).spare_capacity_mut();
        // SAFETY: the bytes never move, and are dropped after everything that was built on them.
        unsafe { Region::from_raw(NonNull::<[MaybeUninit<u8>]>::from(bytes).cast(), len) }
    }

    fn zeroed(&mut self, len: usize) -> NonNull<u8> {
        const ALIGN: usize = 128;
        let bytes = self.0.push_mut(vec![0; len + ALIGN]);
        let padding = bytes.as_ptr().align_offset(ALIGN);
        NonNull::from(&mut bytes[padding..]).cast()
    }
}
