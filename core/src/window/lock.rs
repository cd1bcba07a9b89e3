//! The lock of passive-target epochs: a ticket lock for readers and writers (Mellor-Crummey and Scott).
//!
//! Locks are granted in the order of their tickets, so nobody starves. A rank that has the words
//! mapped takes its own ticket. For any other rank, the target's engine takes one.

use crate::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use crate::atomic::{AtomicU64, fence_for_loom};

/// Whom a lock keeps out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    /// Exclusive locks.
    Shared,
    /// All other locks.
    Exclusive,
}

impl LockKind {
    /// A word counts exclusive locks in its low half, and shared ones above them. A carry between
    /// the halves is harmless, because both words get it at the same place in the order.
    #[inline(always)]
    fn unit(self) -> u64 {
        match self {
            Self::Shared => 1 << 32,
            Self::Exclusive => 1,
        }
    }
}

/// The count of the locks that were asked for earlier.
#[derive(Clone, Copy)]
pub(crate) struct Ticket(pub u64);

#[derive(Default)]
#[repr(C, align(128))]
pub(crate) struct Lock {
    asked: AtomicU64,
    released: AtomicU64,
    /// The [bits](Lock::bit) of those who must be told of the next release.
    sleepers: AtomicU64,
}

impl Lock {
    #[inline(always)]
    pub(crate) fn ask(&self, kind: LockKind) -> Ticket {
        Ticket(self.asked.fetch_add(kind.unit(), Relaxed))
    }

    /// Takes a shared lock if that needs no waiting.
    pub(crate) fn try_shared(&self) -> bool {
        let is_free = |asked| self.is_granted(LockKind::Shared, Ticket(asked));
        let join = |asked: u64| is_free(asked).then(|| asked.wrapping_add(LockKind::Shared.unit()));
        self.asked.fetch_update(Relaxed, Relaxed, join).is_ok()
    }

    #[inline(always)]
    pub(crate) fn is_granted(&self, kind: LockKind, Ticket(earlier): Ticket) -> bool {
        // Pairs with the addition in `release`.
        let released = self.released.load(Acquire);
        match kind {
            LockKind::Shared => released as u32 == earlier as u32,
            LockKind::Exclusive => released == earlier,
        }
    }

    /// The bit of the rank at `place` among the window's ranks on the node.
    pub(crate) fn bit(place: u32) -> u64 {
        1 << (place % u64::BITS)
    }

    /// Asks to be told of the next release. The caller must look once more before it sleeps.
    pub(crate) fn watch(&self, place: u32) {
        self.sleepers.fetch_or(Self::bit(place), Relaxed);
        // Pairs with `release`: either it finds the bit, or the caller's look finds the release.
        crate::atomic::fence(SeqCst);
    }

    /// Gives the bits of those whom the caller must wake.
    #[inline(always)]
    pub(crate) fn release(&self, kind: LockKind) -> u64 {
        self.released.fetch_add(kind.unit(), SeqCst);
        fence_for_loom();
        if self.sleepers.load(SeqCst) == 0 { 0 } else { self.sleepers.swap(0, Relaxed) }
    }
}
