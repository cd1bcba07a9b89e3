//! The memory that is attached to a dynamic window (MPI 4.1, 12.2.4).

use core::ops::Range;

use super::Record;
use crate::Error;
use crate::error::WindowError;
use crate::store::{Growing, Heap};

/// Ranges of addresses that do not overlap, in order.
#[derive(Default)]
pub(crate) struct Regions(Growing<Range<u64>>);

impl Regions {
    pub(crate) fn attach(&mut self, heap: Heap, new: Range<u64>) -> Result<(), Error> {
        let index = self.0.partition_point(|it| (it.start, it.end) < (new.start, new.end));
        let has_bytes = |it: &&Range<u64>| !it.is_empty();
        let (before, after) = self.0.split_at(index);
        let nearest =
            before.iter().rfind(has_bytes).into_iter().chain(after.iter().find(has_bytes));
        for other in nearest {
            if other.start.max(new.start) < other.end.min(new.end) {
                return Err(WindowError::Overlap(other.start).into());
            }
        }
        Ok(self.0.insert(heap, index, new)?)
    }

    pub(crate) fn detach(&mut self, start: u64) -> Result<(), Error> {
        let index = self.0.binary_search_by_key(&start, |it| it.start);
        self.0.remove(index.map_err(|_| WindowError::NotAttached(start))?);
        Ok(())
    }

    /// Regions that touch count as one.
    fn covers(&self, range: Range<u64>) -> bool {
        let (before, after) = self.0.split_at(self.0.partition_point(|it| it.start <= range.start));
        let mut end = before.iter().rfind(|it| !it.is_empty()).map_or(0, |it| it.end);
        let mut after = after.iter();
        while end < range.end {
            match after.next() {
                Some(next) if next.start <= end => end = end.max(next.end),
                _ => return false,
            }
        }
        true
    }

    /// Whether every run of a record is attached. The gaps between them need not be.
    #[inline(never)]
    pub(crate) fn hold(&self, record: &Record, span: Range<u64>) -> bool {
        let is_attached = |offset| self.covers(offset as u64..offset as u64 + record.reach());
        self.covers(span) || record.runs.offsets().all(is_attached)
    }
}
