//! The word on which a rank or its helper sleeps.

use crate::atomic::{AtomicU32, Ordering, fence};

/// An event count. The lowest bit means that the rank has announced a sleep and has not been rung
/// since, and the bits above it count the rings.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Bell(AtomicU32);

const ASLEEP: u32 = 1;

impl Bell {
    /// Announces a sleep. The rank must poll once more, and may then block while the word equals
    /// the ticket. Returns the ticket, and whether the rank counted as awake until now.
    pub fn announce(&self) -> (u32, bool) {
        let before = self.0.fetch_or(ASLEEP, Ordering::Relaxed);
        // Pairs with the fences in the transport's `notify` and `offer_room`.
        fence(Ordering::SeqCst);
        (before | ASLEEP, before & ASLEEP == 0)
    }

    /// Voids the tickets, if there are any. The one caller that gets true must wake the rank.
    #[inline(always)]
    pub fn ring(&self) -> bool {
        self.is_announced() && self.void()
    }

    #[inline(always)]
    pub(super) fn is_announced(&self) -> bool {
        self.0.load(Ordering::Relaxed) & ASLEEP != 0
    }

    #[cold]
    fn void(&self) -> bool {
        // Only one of several rings finds the bit set. Any later announcement has its own poll.
        let ring = |word: u32| (word & ASLEEP != 0).then(|| word.wrapping_add(1));
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, ring).is_ok()
    }

    /// Voids every ticket, whether or not a sleep was announced. The caller must wake the sleeper.
    pub fn force(&self) {
        // Pairs with the `Acquire` in `ticket`.
        self.0.fetch_add(ASLEEP << 1, Ordering::Release);
    }

    /// Withdraws any announcement, and gives a ticket for a sleep that only [`Bell::force`] ends.
    pub fn ticket(&self) -> u32 {
        // Pairs with the `Release` in `force`.
        self.0.fetch_and(!ASLEEP, Ordering::Acquire) & !ASLEEP
    }

    /// The word itself, for a futex or a watchdog.
    pub fn word(&self) -> &AtomicU32 {
        &self.0
    }
}
