//! Which rings a receiver polls, so that an idle poll costs O(active peers).
//!
//! Senders fall in 64 classes, by their numbers modulo 64. The receiver publishes the classes that it
//! watches. A sender of any other class notifies it, by setting its bit in a second word.

use core::ptr::NonNull;

use super::Host;
use super::layout::Control;
use super::ring::Consumer;
use crate::atomic::{Ordering, fence};
use crate::rank::NodeRank;

const CLASSES: u32 = u64::BITS;
/// A class that has been silent for this many busy sweeps is no longer watched.
const FORGET_AFTER: u32 = if cfg!(loom) { 2 } else { 1024 };

/// The peer that a sweep last found gets the first look, for this many packets.
const PRIORITY: u32 = if cfg!(loom) { 1 } else { 16 };

/// The sender's side, after its fence.
#[inline(always)]
pub(super) fn notify_unless_watched(host: &impl Host, receiver: &Control, sender: NodeRank) {
    let class = 1 << (sender.0 % CLASSES);
    if receiver.watched.load(Ordering::Relaxed) & class == 0 {
        core::hint::cold_path();
        // Pairs with the `Acquire` in `PollSet::take_notices`.
        receiver.notified.0.fetch_or(class, Ordering::Release);
        // Pairs with the fence in `Bell::announce`, for the look at the bell that follows.
        fence(Ordering::SeqCst);
        host.note_fence();
    }
}

pub(super) struct PollSet {
    control: NonNull<Control>,
    ranks: u32,
    most: u32,
    watched: u64,
    /// The classes of the sweep in progress, its row of 64 ranks, and what is left of that row.
    sweep: u64,
    row: u32,
    left: u64,
    /// Classes that had a packet in this sweep, and so may have more.
    found: u64,
    /// Classes that have had one in the last `busy_sweeps`.
    heard: u64,
    busy_sweeps: u32,
    last_sender: NodeRank,
    priority: u32,
}

impl PollSet {
    pub(super) fn new(control: NonNull<Control>, ranks: u32, most: u32) -> Self {
        Self {
            control,
            ranks,
            most,
            watched: 0,
            sweep: 0,
            row: 0,
            left: 0,
            found: 0,
            heard: 0,
            busy_sweeps: 0,
            last_sender: NodeRank(0),
            priority: 0,
        }
    }

    /// There are now more rings.
    pub(super) fn set_ranks(&mut self, ranks: u32) {
        self.ranks = ranks;
    }

    /// The next peer whose `ring` is ready, taking turns. `None` follows a whole fresh sweep.
    #[inline(always)]
    pub(super) fn next<'a>(&mut self, ring: impl Fn(NodeRank) -> &'a Consumer) -> Option<NodeRank> {
        if self.priority != 0 && ring(self.last_sender).is_ready() {
            self.priority -= 1;
            return Some(self.last_sender);
        }
        let mut fresh = false;
        loop {
            while self.left != 0 {
                let class = self.left.trailing_zeros();
                self.left &= self.left - 1;
                let peer = NodeRank(self.row + class);
                if peer.0 < self.ranks && ring(peer).is_ready() {
                    if self.found == 0 && self.left != 0 {
                        self.prefetch_row(&ring);
                    }
                    self.found |= 1 << class;
                    (self.last_sender, self.priority) = (peer, PRIORITY);
                    return Some(peer);
                }
            }
            if self.row + CLASSES < self.ranks {
                self.row += CLASSES;
            } else if fresh {
                return None;
            } else {
                self.begin_sweep();
                fresh = true;
            }
            self.left = self.sweep;
        }
    }

    /// Packets of several peers often come together, and their cache misses can then overlap.
    #[inline(always)]
    fn prefetch_row<'a>(&self, ring: impl Fn(NodeRank) -> &'a Consumer) {
        let mut left = self.left;
        while left != 0 && self.row + left.trailing_zeros() < self.ranks {
            ring(NodeRank(self.row + left.trailing_zeros())).prefetch(0);
            left &= left - 1;
        }
    }

    /// Ends the priority of the last sender if there are others to turn to, and says whether it did.
    #[inline]
    pub(super) fn move_on(&mut self) -> bool {
        let others = self.sweep & self.sweep.wrapping_sub(1) != 0;
        if others {
            self.priority = 0;
        }
        others
    }

    #[inline(always)]
    fn begin_sweep(&mut self) {
        (self.sweep, self.row) = (self.watched | self.found, 0);
        if self.found != 0 {
            self.heard |= core::mem::take(&mut self.found);
            self.busy_sweeps += 1;
            if self.busy_sweeps == FORGET_AFTER {
                self.forget();
            }
        }
        if self.control().notified.0.load(Ordering::Relaxed) != 0 {
            self.take_notices();
        }
    }

    #[cold]
    fn forget(&mut self) {
        self.set(self.watched & self.heard);
        (self.heard, self.busy_sweeps) = (0, 0);
    }

    #[cold]
    fn take_notices(&mut self) {
        // Pairs with the `Release` in `notify_unless_watched`.
        let notified = self.control().notified.0.swap(0, Ordering::Acquire);
        self.sweep |= notified;
        if (self.watched | notified).count_ones() <= self.most {
            self.set(self.watched | notified);
        }
    }

    /// Classes that are dropped are still in the sweep that is beginning, which is their last look.
    fn set(&mut self, watched: u64) {
        if watched != self.watched {
            self.watched = watched;
            self.control().watched.store(watched, Ordering::Relaxed);
            // Pairs with the fence in the transport's `notify`.
            fence(Ordering::SeqCst);
        }
    }

    #[inline(always)]
    fn control(&self) -> &Control {
        // SAFETY: it lies in the shared region, and holds only atomics.
        unsafe { self.control.as_ref() }
    }
}
