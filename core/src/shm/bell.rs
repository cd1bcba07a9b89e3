//! The word on which a rank sleeps.

use super::atomic::{AtomicU32, Ordering, fence};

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
        // Pairs with the fences in the transport's `publish` and `release`.
        fence(Ordering::SeqCst);
        (before | ASLEEP, before & ASLEEP == 0)
    }

    /// Voids the tickets, if there are any. The one caller that gets true must wake the rank.
    #[inline(always)]
    pub fn ring(&self) -> bool {
        let word = self.0.load(Ordering::Relaxed);
        word & ASLEEP != 0 && self.void(word)
    }

    #[cold]
    fn void(&self, word: u32) -> bool {
        // A failure means that another ring came first, and any later announcement has its own poll.
        self.0
            .compare_exchange(word, word.wrapping_add(1), Ordering::Relaxed, Ordering::Relaxed)
            .is_ok()
    }

    /// The word itself, for a futex or a watchdog.
    pub fn word(&self) -> &AtomicU32 {
        &self.0
    }
}
