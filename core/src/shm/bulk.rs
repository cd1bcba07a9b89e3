//! A sender's space for payloads that do not fit in a cell.
//!
//! The space is cut into chunks of one fragment. Payloads for any peer are laid in the open
//! chunk from its two ends in turn: a reader's prefetcher runs on past one payload, and would take
//! the lines of the next if that followed it.
//!
//! A chunk is free again when every peer has read its part. A peer may hold another chunk only
//! while it holds no more than are free, so a few receivers that stay away from MPI leave room
//! for the others. Many can still take it all, and the engine then makes do with cells. All of this is private to the sender.
//!
//! Chunks are used in turn, so that a reader's cache has dropped one before it is written again.
//! Ranks that share a core see to that for each other, and do better with the chunk that the same
//! peer has just read, which keeps the memory that they all work on small. So does a sender that
//! fills its chunks for many peers at once, since each of those needs page tables for every chunk that it reads.

use core::ops::Range;

use super::{Layout, Pairs};
use crate::rank::NodeRank;
use crate::store::{LINE, Lent, Region, bytes_for};

/// A peer's claim on a chunk, which ends when it has read the cells before position `until`.
#[derive(Clone, Copy)]
struct Hold {
    chunk: u32,
    until: u32,
}

/// A peer's holds, oldest first, in a circular row of the table.
#[derive(Clone, Copy, Default)]
struct Holder {
    oldest: u32,
    count: u32,
}

pub(super) struct Bulk {
    chunk_bytes: usize,
    chunk_stride: usize,
    /// A chunk with more holders than this has many.
    few_holders: u32,
    /// The open chunk, which counts as one of its own holders, and its free bytes.
    open: u32,
    room: Range<usize>,
    from_top: bool,
    holders_of: Lent<u32>,
    /// The free chunks, in a circular queue.
    free: Lent<u32>,
    first_free: u32,
    free_count: u32,
    holders: Lent<Holder, NodeRank>,
    /// A row for each peer. Only the entries that its `Holder` counts are initialized.
    holds: core::ptr::NonNull<Hold>,
    /// The length of a row and of the free queue, a power of two, less one.
    mask: u32,
}

impl Bulk {
    pub(super) fn storage_bytes(layout: &Layout) -> usize {
        let (ranks, row) = (layout.ranks as usize, layout.chunks.next_power_of_two() as usize);
        2 * bytes_for::<u32>(row) + bytes_for::<Holder>(ranks) + bytes_for::<Hold>(ranks * row)
    }

    pub(super) fn new(layout: &Layout, storage: &mut Region) -> Option<Self> {
        let (ranks, row) = (layout.ranks as usize, layout.chunks.next_power_of_two());
        Some(Self {
            chunk_bytes: layout.chunk_bytes,
            chunk_stride: layout.chunk_stride,
            few_holders: layout.busy_peers + 1,
            open: 0,
            room: 0..layout.chunk_bytes,
            from_top: false,
            holders_of: storage.take_slice(row as usize, |chunk| u32::from(chunk == 0))?,
            free: storage.take_slice(row as usize, |chunk| chunk as u32)?,
            first_free: 1,
            free_count: layout.chunks - 1,
            holders: storage.take_slice(ranks, |_| Holder::default())?,
            holds: storage.take_array(ranks * row as usize)?,
            mask: row - 1,
        })
    }

    pub(super) fn growth_bytes(&self, peers: u32) -> usize {
        let (peers, row) = (peers as usize, self.mask as usize + 1);
        bytes_for::<Holder>(peers) + bytes_for::<Hold>(peers * row)
    }

    /// Makes room for more peers.
    pub(super) fn grow(&mut self, peers: u32, storage: &mut Region) -> Option<()> {
        let row = self.mask as usize + 1;
        let holds = storage.take_array(peers as usize * row)?;
        let used = self.holders.len() * row;
        self.holders.grow(storage, peers, |_| Holder::default())?;
        // SAFETY: the new table is fresh, and no shorter than the old.
        unsafe { holds.copy_from_nonoverlapping(self.holds, used) };
        self.holds = holds;
        Some(())
    }

    /// Ends the holds of a peer that will read no more.
    pub(super) fn forget(&mut self, peer: NodeRank) {
        for nth in 0..self.holders[peer].count {
            // SAFETY: the holds that are counted are initialized.
            self.let_go(unsafe { (*self.hold(peer, nth)).chunk });
        }
        self.holders[peer] = Holder::default();
    }

    /// The offset of `len` bytes for the next cell to `peer`.
    #[inline]
    pub(super) fn claim(
        &mut self,
        pairs: &mut Pairs,
        peer: NodeRank,
        len: usize,
        crowded: impl FnOnce() -> bool,
    ) -> Option<usize> {
        // Turning to another chunk early keeps the touched part of each one small, while there are plenty.
        if len > self.room.len() || self.has_many_holders() && self.free_count > self.mask / 2 {
            self.open_another(pairs, peer, crowded())?;
        }
        let offset = self.next_place(len)?;
        self.share(pairs, peer).then(|| {
            match self.from_top {
                true => self.room.end -= len.next_multiple_of(LINE),
                false => self.room.start += len.next_multiple_of(LINE),
            }
            self.from_top ^= true;
            offset
        })
    }

    /// The offset that `len` bytes would get, if the open chunk has room for them.
    #[inline]
    pub(super) fn next_place(&self, len: usize) -> Option<usize> {
        let spare = self.room.len().checked_sub(len.next_multiple_of(LINE))?;
        let skipped = if self.from_top { spare } else { 0 };
        Some(self.open as usize * self.chunk_stride + self.room.start + skipped)
    }

    /// Lets the next cell to `peer` point into the open chunk.
    #[inline]
    pub(super) fn share(&mut self, pairs: &mut Pairs, peer: NodeRank) -> bool {
        let hold = Hold { chunk: self.open, until: pairs[peer].to.position.wrapping_add(1) };
        let count = self.holders[peer].count;
        // SAFETY: the peer's newest hold is initialized.
        if count == 0 || unsafe { (*self.hold(peer, count - 1)).chunk } != self.open {
            if !self.make_room(pairs, peer, 0) {
                return false;
            }
            self.holders_of[self.open] += 1;
            self.holders[peer].count += 1;
        }
        // SAFETY: a peer holds each chunk at most once, so its row is long enough.
        unsafe { self.hold(peer, self.holders[peer].count - 1).write(hold) };
        true
    }

    /// Whether no chunk is free, and `peer` holds none that it could free by reading.
    pub(super) fn is_starved(&mut self, pairs: &mut Pairs, peer: NodeRank) -> bool {
        self.reclaim(pairs, peer);
        self.free_count == 0 && self.holders[peer].count == 0
    }

    #[inline]
    fn has_many_holders(&self) -> bool {
        self.holders_of[self.open] > self.few_holders
    }

    fn open_another(&mut self, pairs: &mut Pairs, peer: NodeRank, crowded: bool) -> Option<()> {
        let has_many = self.has_many_holders();
        if has_many {
            self.reclaim_all(pairs);
        } else if crowded {
            self.reclaim(pairs, peer);
        }
        let takes_latest = crowded | has_many;
        self.make_room(pairs, peer, 1).then_some(())?;
        self.free_count -= 1;
        let place = self.first_free.wrapping_add(if takes_latest { self.free_count } else { 0 });
        let chunk = self.free[place & self.mask];
        self.first_free = self.first_free.wrapping_add(u32::from(!takes_latest));
        self.holders_of[chunk] = 1;
        let closed = core::mem::replace(&mut self.open, chunk);
        self.let_go(closed);
        self.room = 0..self.chunk_bytes;
        Some(())
    }

    /// Whether `peer` may hold one more chunk once `taken` are off the free list. The peers'
    /// positions are read only when that is in doubt, and this peer's first.
    fn make_room(&mut self, pairs: &mut Pairs, peer: NodeRank, taken: u32) -> bool {
        let allowed = |bulk: &Self| bulk.holders[peer].count + taken <= bulk.free_count;
        if !allowed(self) {
            self.reclaim(pairs, peer);
        }
        if !allowed(self) {
            self.reclaim_all(pairs);
        }
        allowed(self)
    }

    fn reclaim_all(&mut self, pairs: &mut Pairs) {
        (0..pairs.len() as u32).map(NodeRank).for_each(|peer| self.reclaim(pairs, peer));
    }

    fn reclaim(&mut self, pairs: &mut Pairs, peer: NodeRank) {
        if self.holders[peer].count == 0 {
            return;
        }
        let to = &mut pairs[peer].to;
        let unread = to.unread();
        while self.holders[peer].count != 0 {
            // SAFETY: the peer's oldest hold is initialized.
            let Hold { chunk, until } = unsafe { self.hold(peer, 0).read() };
            if to.position.wrapping_sub(until) < unread {
                break;
            }
            let holder = &mut self.holders[peer];
            *holder = Holder { oldest: holder.oldest.wrapping_add(1), count: holder.count - 1 };
            self.let_go(chunk);
        }
    }

    fn let_go(&mut self, chunk: u32) {
        self.holders_of[chunk] -= 1;
        if self.holders_of[chunk] == 0 {
            self.free[self.first_free.wrapping_add(self.free_count) & self.mask] = chunk;
            self.free_count += 1;
        }
    }

    #[inline(always)]
    fn hold(&self, peer: NodeRank, nth: u32) -> *mut Hold {
        let column = self.holders[peer].oldest.wrapping_add(nth) & self.mask;
        self.holds
            .as_ptr()
            .wrapping_add(peer.0 as usize * (self.mask as usize + 1) + column as usize)
    }
}
