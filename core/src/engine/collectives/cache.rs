//! The recordings of recent calls, and how a call finds its own.

use core::ptr::NonNull;

use super::GOLDEN;
use super::operation::{Operation, Root};
use super::recording::{Pools, Recording, Unrecorded};
use crate::settings::{Memory, Settings};
use crate::store::{Region, bytes_for, lendable};

/// Everything but its tables that a call's schedule depends on, and the sizes of its buffers, packed so
/// that it is quick to compare. The default is no call's, since communicators' serial numbers start at 1.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct CallKey {
    comm: u64,
    /// The bytes, and above them the size of an element.
    sizes: u64,
    /// The root, and above it the collective, two flags and a hash of the tables.
    kind: u64,
    input: u64,
    output: u64,
}

/// The places for calls that differ only in their tables.
const VARIANTS: usize = 8;

/// `None` is a call that cannot be replayed.
type CacheEntry = (CallKey, Option<Recording>);

/// A cache with one place for each hash of a call.
pub(super) struct Recordings {
    entries: NonNull<CacheEntry>,
    /// The number of entries, a power of two, less one.
    mask: usize,
    /// Calls of this many bytes or more are not recorded.
    too_large: u64,
    pools: Pools,
}

impl Recordings {
    /// The entries, and the bytes of the pools. By default there is room for a call with each rank
    /// of a large node as its root, and for many calls in which a rank talks to all of that node.
    fn sizes(memory: &Memory, job_size: u32) -> (usize, usize) {
        const BYTES_PER_ENTRY: usize = 1024;
        let entries = (2 * job_size as usize).clamp(64, 512).next_power_of_two();
        (entries, memory.replay_memory.map_or(entries * BYTES_PER_ENTRY, lendable))
    }

    pub(super) fn storage_bytes(memory: &Memory, job_size: u32) -> usize {
        let (entries, bytes) = Self::sizes(memory, job_size);
        bytes_for::<CacheEntry>(entries) + Pools::storage_bytes(bytes)
    }

    pub(super) fn new(region: &mut Region, settings: &Settings, job_size: u32) -> Option<Self> {
        let limit = settings.collectives.replay_limit;
        let too_large = limit.map_or(0, |limit| limit.min(u32::MAX.into()) + 1);
        let (count, bytes) = Self::sizes(&settings.memory, job_size);
        let entries = region.take_array::<CacheEntry>(count)?;
        // SAFETY: there is room for that many.
        (0..count).for_each(|index| unsafe { entries.add(index).write(CacheEntry::default()) });
        let pools = Pools::new(region, bytes)?;
        Some(Self { entries, mask: count - 1, too_large, pools })
    }

    /// The recording of a call on the communicator with the serial number `comm`, which `record` makes if it
    /// is new. It lasts until the next call.
    #[inline(always)]
    pub(super) fn find(
        &mut self,
        comm: u64,
        operation: &Operation,
        record: impl FnMut(&mut Pools) -> Result<Recording, Unrecorded>,
    ) -> Option<Recording> {
        let Operation { bytes, ref input, ref output, .. } = *operation;
        let Root::Rank(root) = operation.root else { return None };
        if bytes >= self.too_large
            || input.layout.is_some() | output.layout.is_some() | operation.remote_bytes.is_some()
        {
            return None;
        }
        let (shape, digest) = match &operation.tables {
            None => (&[][..], 0),
            Some(tables) => tables.shape(self.too_large, self.pools.most_shape_words())?,
        };
        let (element, commutative) = operation
            .reduction
            .as_ref()
            .map_or((1, true), |it| (it.element(), it.is_commutative()));
        let kind = (operation.collective as u64) << 2
            | u64::from(operation.in_place) << 1
            | u64::from(commutative);
        let key = CallKey {
            comm,
            sizes: bytes | element << 32,
            kind: u64::from(root) | kind << 32 | u64::from(digest) << 48,
            input: input.len,
            output: output.len,
        };
        // The roots of one call follow each other, so a rotating root does not evict its own. A call
        // whose counts keep changing evicts only a few others.
        let hash = (key.comm << 40 ^ bytes << 8 ^ kind).wrapping_mul(GOLDEN) >> 55;
        let variant = usize::from(digest) % VARIANTS;
        // SAFETY: the index is within the table, all of which is initialized. An entry is dropped with the pools.
        unsafe {
            let entry = self.entries.add((hash as usize + root as usize + variant) & self.mask);
            let is_other = |it: &Recording| !shape.is_empty() && !it.shape.get().iter().eq(shape);
            if entry.as_ref().0 != key || entry.as_ref().1.as_ref().is_some_and(is_other) {
                entry.write((key, self.record(record)));
            }
            entry.as_ref().1
        }
    }

    /// When the pools are full, all recordings are dropped, and those still in use are made again.
    /// A call that does not fit in empty pools is remembered as such, so it drops them only once.
    #[cold]
    #[inline(never)]
    fn record(
        &mut self,
        mut record: impl FnMut(&mut Pools) -> Result<Recording, Unrecorded>,
    ) -> Option<Recording> {
        match record(&mut self.pools) {
            Err(Unrecorded::NoRoom) => {
                let mut entries = NonNull::slice_from_raw_parts(self.entries, self.mask + 1);
                // SAFETY: the table is initialized, and no reference to an entry is live.
                let recorded = unsafe { entries.as_mut() }.iter_mut().filter(|it| it.1.is_some());
                recorded.for_each(|entry| *entry = CacheEntry::default());
                self.pools.clear();
                record(&mut self.pools).ok()
            }
            outcome => outcome.ok(),
        }
    }
}
