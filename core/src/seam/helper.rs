//! The helper seam: a thread or an interrupt that moves a rank's messages while the rank computes.

use super::Idle;
use crate::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering::Relaxed};

/// What [`Runtime::help`](crate::runtime::Runtime::help) asks of the thread or interrupt that calls
/// it. The defaults suit a timer interrupt on the rank's own core.
///
/// # Safety
/// [`Helper::barrier`] must do what it says.
pub unsafe trait Helper {
    /// Acts as a full memory fence on every core that runs one of the rank's threads, as Linux's
    /// `membarrier` does. That spares the rank a fence in each of its calls. An interrupt of the
    /// rank's only thread need do nothing. Returns false if it cannot, and the helper then stays out.
    fn barrier(&self) -> bool {
        true
    }

    /// A poll has found nothing. Waits a moment, or returns true when it is time to rest instead.
    fn pause(&self, _idle: &mut Idle) -> bool {
        true
    }

    /// The helper is about to rest with work outstanding. A packet or room that comes from now on
    /// should end the rest. Says whether it will.
    fn announce(&self) -> bool {
        false
    }
}

/// When to call [`Runtime::help`](crate::runtime::Runtime::help) again. It may always be sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rest {
    /// After some milliseconds, or when the helper is woken.
    Briefly,
    /// Only when it is woken: by [`Waiter::wake_helper`](super::Waiter::wake_helper), by a peer's
    /// [`Transport::summon`](super::Transport::summon), or by what it has announced that it awaits.
    UntilWoken,
}

/// What a rank shows its helper and its peers: whether it is inside MPI, and what it has under way.
/// It is valid as zeros. To peers it is only a hint.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub struct Presence {
    /// How many threads wait in MPI, below a count of all waits and tests.
    pub(crate) polls: AtomicU32,
    /// The requests that have not completed, and how many of them are collectives.
    pub(crate) unfinished: AtomicU32,
    pub(crate) collectives: AtomicU32,
    /// Whether packets wait for room.
    pub(crate) backlogged: AtomicBool,
    /// Whether someone has asked for the helper since it last looked.
    pub(crate) summoned: AtomicBool,
    /// One of [`state`].
    pub(crate) helper: AtomicU8,
}

/// The states of a rank's helper.
pub(crate) mod state {
    /// It rests until the rank leaves new work behind, or has not been started.
    pub(crate) const PARKED: u8 = 0;
    /// As `PARKED`, but the end of the rank's wait must wake it too.
    pub(crate) const DOZING: u8 = 1;
    /// The rank has woken it.
    pub(crate) const WOKEN: u8 = 2;
    /// It looks at the rank every few milliseconds.
    pub(crate) const WATCHING: u8 = 3;
    /// The rank has none.
    pub(crate) const ABSENT: u8 = 4;
}

impl Presence {
    /// What a wait or a test adds to `polls` for good, and what a wait adds while it lasts.
    pub(crate) const POLL: u32 = 1 << 16;
    pub(crate) const WAITER: u32 = 1;

    /// Whether a thread of the rank waits in MPI, and so polls.
    #[inline]
    pub(crate) fn is_waiting(&self) -> bool {
        !self.polls.load(Relaxed).is_multiple_of(Self::POLL)
    }

    #[inline]
    pub(crate) fn has_work(&self) -> bool {
        self.unfinished.load(Relaxed) != 0
    }

    /// Whether the rank may have a message to send that nobody has asked it for.
    pub(crate) fn has_messages_due(&self) -> bool {
        self.backlogged.load(Relaxed) || self.collectives.load(Relaxed) != 0
    }

    /// Asks for the helper of a rank that is away from MPI with work under way. Says whether the
    /// helper has to be woken for that: a parked one either has no work, or wakes at any packet.
    pub(crate) fn summon(&self) -> bool {
        matches!(self.helper.load(Relaxed), state::WOKEN | state::WATCHING)
            && self.has_work()
            && !self.is_waiting()
            && !self.summoned.swap(true, Relaxed)
    }
}

/// Adds to a counter that has one writer at a time.
#[inline(always)]
pub(crate) fn count(counter: &AtomicU32, change: i32) {
    counter.store(counter.load(Relaxed).wrapping_add_signed(change), Relaxed);
}
