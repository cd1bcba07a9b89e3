//! Whether more of a node's ranks are awake than it has cores, and spreading them if so.

use std::io;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use crate::job::os::cpus::Cpus;

/// The ranks of a node, and its cores.
#[derive(Clone, Copy)]
pub(crate) struct NodeLoad {
    /// Counts the ranks that have announced a sleep and not been rung.
    sleepers: &'static AtomicU32,
    /// While fewer ranks than this are asleep, there are not enough cores for the others.
    surplus: i32,
    cores: u32,
}

impl NodeLoad {
    pub(crate) fn new(sleepers: &'static AtomicU32, ranks: u32, cores: u32) -> Self {
        Self { sleepers, surplus: ranks.saturating_sub(cores) as i32, cores }
    }

    pub(crate) fn one_sleeps(self) {
        self.sleepers.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn one_wakes(self) {
        self.sleepers.fetch_sub(1, Ordering::Relaxed);
    }

    #[inline(always)]
    pub(crate) fn lacks_cores(self) -> bool {
        self.surplus != 0 && self.asleep() < self.surplus
    }

    /// How many times longer than usual a wait may keep yielding. A yield lasts until the core's other
    /// ranks have had a turn, which with dozens of them takes as long as another program's time slice.
    pub(crate) fn patience(self) -> u32 {
        const RANKS_PER_STEP: u32 = 8;
        let waiting_for_cores = (self.surplus - self.asleep()).max(0) as u32;
        1 + waiting_for_cores / self.cores.max(1) / RANKS_PER_STEP
    }

    /// The count dips below zero when a rank is rung before it has counted itself.
    #[inline(always)]
    fn asleep(self) -> i32 {
        self.sleepers.load(Ordering::Relaxed) as i32
    }
}

/// The CPU to which a rank of a crowded job moves itself, so that the ranks are evenly spread.
///
/// Linux puts a rank that wakes wherever there is room at that moment, and takes a tenth of a
/// second or more to even out ranks that yield. Meanwhile all wait for the fullest core. Binding
/// them would cure that too, but would leave cores idle when only some ranks have work.
pub(crate) struct HomeCpu {
    /// The rank's number within its node.
    place: usize,
    /// When to look next, in nanoseconds.
    due: AtomicU64,
    /// The moves since the last sleep. Each doubles the time to the next look, so Linux has its way
    /// if it has a lasting reason, such as another program.
    moves: AtomicU32,
}

impl HomeCpu {
    const FIRST_WAIT: Duration = Duration::from_millis(1);
    const MOST_DOUBLINGS: u32 = 10;

    /// There is none unless this rank's CPUs are just the `cores` that the node's ranks share. Under
    /// another launcher's binding or a CPU quota, taking them in turn would not spread the load.
    pub(crate) fn new(place: u32, cores: u32) -> Option<Self> {
        let home = Self { place: place as usize, due: AtomicU64::new(0), moves: AtomicU32::new(0) };
        Cpus::allowed().is_ok_and(|cpus| cpus.count() == cores).then_some(home)
    }

    pub(crate) fn note_sleep(&self) {
        self.due.store(0, Ordering::Relaxed);
        self.moves.store(0, Ordering::Relaxed);
    }

    /// Homes are spread evenly over all ranks, so they are of use only while none is asleep.
    pub(crate) fn move_there_if_due(&self, load: NodeLoad, now: Duration) {
        let is_due = now >= Duration::from_nanos(self.due.load(Ordering::Relaxed));
        if is_due && load.lacks_cores() && load.asleep() <= 0 {
            // A rank that may not move itself runs where it is, and tries ever more rarely.
            let moves = self.moves.load(Ordering::Relaxed) + u32::from(self.go().unwrap_or(true));
            let moves = moves.min(Self::MOST_DOUBLINGS);
            self.moves.store(moves, Ordering::Relaxed);
            let due = now + Self::FIRST_WAIT * (1 << moves);
            self.due.store(due.as_nanos() as u64, Ordering::Relaxed);
        }
    }

    /// Says whether the rank was away.
    fn go(&self) -> io::Result<bool> {
        let allowed = Cpus::allowed()?;
        let home = allowed.iter().nth(self.place % allowed.count() as usize);
        // SAFETY: it has no preconditions.
        let away = home != usize::try_from(unsafe { libc::sched_getcpu() }).ok();
        if away {
            Cpus::from_iter(home).bind()?;
            allowed.bind()?;
        }
        Ok(away)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patience_grows_with_the_ranks_that_are_awake_on_a_core() {
        static SLEEPERS: AtomicU32 = AtomicU32::new(0);
        let patience = |ranks| NodeLoad::new(&SLEEPERS, ranks, 2).patience();
        assert_eq!([1, 2, 16, 18, 128].map(patience), [1, 1, 1, 2, 8]);
        SLEEPERS.store(120, Ordering::Relaxed);
        assert_eq!(patience(128), 1);
    }

    #[test]
    fn a_rank_goes_home_only_while_all_are_awake_and_keeps_its_cpus() {
        static SLEEPERS: AtomicU32 = AtomicU32::new(0);
        let cpus = || Vec::from_iter(Cpus::allowed().unwrap().iter());
        let before = cpus();
        let home = HomeCpu::new(5, before.len() as u32).unwrap();
        assert!(HomeCpu::new(5, before.len() as u32 + 1).is_none());
        let looks = |load, microseconds| {
            let due = home.due.load(Ordering::Relaxed);
            home.move_there_if_due(load, Duration::from_micros(microseconds));
            home.due.load(Ordering::Relaxed) != due
        };
        let load = NodeLoad::new(&SLEEPERS, 6, 4);
        assert!(!looks(NodeLoad::new(&SLEEPERS, 4, 4), 0));
        load.one_sleeps();
        assert!(load.lacks_cores() && !looks(load, 0));
        load.one_sleeps();
        assert!(!load.lacks_cores());
        (0..2).for_each(|_| load.one_wakes());
        assert!(looks(load, 0) && !looks(load, 999) && looks(load, 2000));
        home.note_sleep();
        assert!(looks(load, 2001));
        assert_eq!(cpus(), before);
    }
}
