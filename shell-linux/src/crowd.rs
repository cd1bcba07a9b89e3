//! Whether more of a node's ranks are awake than it has cores, and spreading them if so.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use crate::job::os::cpus::Cpus;

/// The ranks of a node, and its cores.
#[derive(Clone, Copy)]
pub(crate) struct Crowd {
    /// Counts the ranks that have announced a sleep and not been rung.
    sleepers: &'static AtomicU32,
    /// While fewer ranks than this are asleep, there are not enough cores for the others.
    surplus: i32,
}

impl Crowd {
    pub(crate) fn new(sleepers: &'static AtomicU32, ranks: u32, cores: u32) -> Self {
        Self { sleepers, surplus: ranks.saturating_sub(cores) as i32 }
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

    /// The count dips below zero when a rank is rung before it has counted itself.
    #[inline(always)]
    fn asleep(self) -> i32 {
        self.sleepers.load(Ordering::Relaxed) as i32
    }
}

/// The CPU on which a rank of a crowded job starts out, and to which it returns after a sleep.
///
/// Linux puts a rank that wakes wherever there is room at that moment, and takes a tenth of a
/// second or more to even out ranks that yield. Meanwhile all wait for the fullest core. Binding
/// them would cure that too, but would leave cores idle when only some ranks have work.
pub(crate) struct Home {
    /// The rank's number within its node.
    place: usize,
    left: AtomicBool,
}

impl Home {
    pub(crate) fn new(place: u32) -> Self {
        Self { place: place as usize, left: AtomicBool::new(true) }
    }

    pub(crate) fn leave(&self) {
        self.left.store(true, Ordering::Relaxed);
    }

    /// Homes are spread evenly over all ranks, so they are of use only while none is asleep.
    pub(crate) fn return_with(&self, crowd: Crowd) {
        if self.left.load(Ordering::Relaxed) && crowd.lacks_cores() && crowd.asleep() <= 0 {
            self.left.store(false, Ordering::Relaxed);
            // A rank that may not move itself runs where it is.
            let _ = self.go();
        }
    }

    fn go(&self) -> io::Result<()> {
        let allowed = Cpus::allowed()?;
        Cpus::from_iter(allowed.iter().nth(self.place % allowed.count() as usize)).bind()?;
        allowed.bind()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_goes_home_once_all_are_awake_and_keeps_its_cpus() {
        static SLEEPERS: AtomicU32 = AtomicU32::new(0);
        let cpus = || Vec::from_iter(Cpus::allowed().unwrap().iter());
        let (before, home) = (cpus(), Home::new(5));
        let stays_away = |crowd| {
            home.return_with(crowd);
            home.left.load(Ordering::Relaxed)
        };
        let crowd = Crowd::new(&SLEEPERS, 6, 4);
        assert!(stays_away(Crowd::new(&SLEEPERS, 4, 4)));
        crowd.one_sleeps();
        assert!(crowd.lacks_cores() && stays_away(crowd));
        crowd.one_sleeps();
        assert!(!crowd.lacks_cores());
        (0..2).for_each(|_| crowd.one_wakes());
        assert!(!stays_away(crowd));
        assert_eq!(cpus(), before);
    }
}
