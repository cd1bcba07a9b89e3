//! Which bytes of an aggregator's window have been written to, with a bit for each.

use core::ops::Range;

use crate::datatype::Runs;
use crate::store::{Array, Heap, OutOfMemory};

const BITS: u64 = u64::BITS as u64;

pub(super) struct Coverage {
    words: Array<u64>,
    /// No bit is set outside these words.
    used: Range<usize>,
}

impl Coverage {
    pub(super) fn new(heap: Heap, bytes: u64) -> Result<Self, OutOfMemory> {
        let words = heap.filled(0, bytes.div_ceil(BITS) as usize)?;
        Ok(Self { used: words.len()..0, words })
    }

    /// Adds runs that ascend.
    pub(super) fn add(&mut self, runs: Runs) {
        let mut last = 0;
        for start in runs.offsets().map(i64::cast_unsigned) {
            let (first, end) = ((start / BITS) as usize, start + runs.len - 1);
            let (head, tail) = (u64::MAX << (start % BITS), u64::MAX >> (BITS - 1 - end % BITS));
            last = (end / BITS) as usize;
            match &mut self.words[first..=last] {
                [only] => *only |= head & tail,
                [first, between @ .., last] => {
                    (*first, *last) = (*first | head, *last | tail);
                    between.fill(u64::MAX);
                }
                [] => {}
            }
        }
        let first = (runs.offset as u64 / BITS) as usize;
        self.used = self.used.start.min(first)..self.used.end.max(last + 1);
    }

    /// Takes out the first stretch of covered bytes.
    pub(super) fn take(&mut self) -> Option<Runs> {
        let Some(mut at) = self.used.clone().find(|at| self.words[*at] != 0) else {
            self.used = self.words.len()..0;
            return None;
        };
        let mut bit = self.words[at].trailing_zeros();
        let (start, mut len) = (at as u64 * BITS + u64::from(bit), 0);
        while let Some(word) = self.words.get_mut(at) {
            let ones = (*word >> bit).trailing_ones();
            len += u64::from(ones);
            *word &= u64::MAX.unbounded_shl(bit + ones);
            if bit + ones < u64::BITS {
                break;
            }
            (at, bit) = (at + 1, 0);
        }
        self.used.start = at;
        Some(Runs::one(start as i64, len))
    }
}
