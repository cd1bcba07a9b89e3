//! How the accumulates on one part exclude each other.
//!
//! One element is best updated by an atomic instruction, which no stalled rank can hold up. Many are
//! best updated by vector instructions, under a lock. The two do not exclude each other, so a part
//! is in one of two modes.
//!
//! ```text
//!          an update that needs the lock, once the visitors have left
//!   OPEN  ------------------------------------------------------------>  SHUT <--> HELD
//!         <------------------------------------------------------------
//!                  many updates in a row that did not need it
//! ```

use crate::atomic::Ordering::{Relaxed, Release, SeqCst};
use crate::atomic::{AtomicU32, fence_for_loom};

const OPEN: u32 = 0;
const HELD: u32 = u32::MAX;
/// Each update of one word counts up from here, and the gate opens at `REOPEN`.
const SHUT: u32 = 1;
const REOPEN: u32 = if cfg!(loom) { 2 } else { 64 };

/// The counts of visitors have a line each, so that a node's ranks rarely share one.
const COUNTS: usize = if cfg!(loom) { 2 } else { 16 };

#[derive(Default)]
#[repr(align(64))]
struct Line(AtomicU32);

#[derive(Default)]
#[repr(C)]
pub(crate) struct Gate {
    mode: Line,
    /// How many atomic instructions are under way.
    visitors: [Line; COUNTS],
}

impl Gate {
    /// Runs an atomic instruction unless the gate is shut, and says whether it did.
    #[inline(always)]
    pub(super) fn visit(&self, place: u32, instruction: impl FnOnce()) -> bool {
        if self.mode.0.load(Relaxed) != OPEN {
            return false;
        }
        let visitors = &self.visitors[place as usize % COUNTS].0;
        // Pairs with the update of the mode in `hold`: either that finds the visitor, or this finds it shut.
        visitors.fetch_add(1, SeqCst);
        fence_for_loom();
        let is_open = self.mode.0.load(SeqCst) == OPEN;
        if is_open {
            instruction();
        }
        // Pairs with the load of the counts in `hold`.
        visitors.fetch_sub(1, Release);
        is_open
    }

    /// Runs `work` with all other updates kept out. `is_word` says that a visit would have done.
    /// `pause` passes the time while another rank is inside, which it is only for one piece.
    #[inline(always)]
    pub(super) fn hold(&self, is_word: bool, pause: impl Fn(), work: impl FnOnce()) {
        let take = |mode| (mode != HELD).then_some(HELD);
        let before = loop {
            // Pairs with the `Release` below.
            match self.mode.0.fetch_update(SeqCst, Relaxed, take) {
                Ok(before) => break before,
                Err(_) => pause(),
            }
        };
        if before == OPEN {
            fence_for_loom();
            for visitors in &self.visitors {
                while visitors.0.load(SeqCst) != 0 {
                    pause();
                }
            }
        }
        work();
        let after = if is_word { (before.max(SHUT) + 1) % REOPEN } else { SHUT };
        // Pairs with the update above, and with the second load in `visit`.
        self.mode.0.store(after, Release);
    }
}
