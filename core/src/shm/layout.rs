//! Where everything lies in the shared region.

use core::ops::Range;
use core::ptr::NonNull;

use super::Bell;
use super::ring::{Cell, Cursor, Ring};
use crate::atomic::{AtomicBool, AtomicU64};
use crate::rank::NodeRank;
use crate::seam::{Claims, Limits, Presence};
use crate::settings::Protocol;

/// A value on a pair of cache lines of its own, because processors fetch lines in pairs.
#[derive(Default)]
#[repr(C, align(128))]
pub(super) struct Padded<T>(pub T);

/// What the peers need to know about a rank. Senders read the first line for every packet, and it
/// changes only around a sleep or when the rank turns to other peers.
#[derive(Default)]
#[repr(C)]
pub(super) struct Control {
    pub bell: Bell,
    pub helper_bell: Bell,
    pub wants_room: AtomicBool,
    pub watched: AtomicU64,
    pub notified: Padded<AtomicU64>,
    pub presence: Padded<Presence>,
}

/// A processor first takes two addresses for the same if they lie a multiple of this apart, whatever
/// the size of its pages.
const ALIASING: usize = 4096;
/// Large buffers begin near such a multiple, and a copy between nearly equal places stalls on false
/// dependencies. So fragments begin halfway between two.
const SKEW: usize = ALIASING / 2;
/// Fewer could not keep both ends of a pipeline busy.
const MIN_CHUNKS: usize = 4;
/// A short ring needs a cell to announce its move, and must tell of room before it is empty.
const MIN_SHORT_CELLS: usize = 4;
/// The cursors of one receiver have one writer, so on a large node several share a cache line.
const CLOSE_CURSORS: usize = 16;
/// The rings lie in tiles of this many senders and receivers. A rank uses one row of tiles and one column, and
/// needs page tables only for those.
const TILE_SENDERS: usize = 16;
const TILE_RECEIVERS: usize = 64;

/// The geometry of a node's shared region: a control block for each rank, then claims, a cursor and a
/// ring for each ordered pair, then each rank's long rings, and then the bulk spaces.
///
/// A node with more ranks than `busy_peers` is *large*. Only there are the rings of the pairs shorter than the
/// long ones, and the cursors of one receiver side by side. Only there do the ranks' chunks alternate: all first chunks, then all second ones. A rank that
/// reads a little from every other then needs few page tables.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub(super) ranks: u32,
    pub(super) chunk_bytes: usize,
    pub(super) chunks: u32,
    /// From one chunk of a rank to its next.
    pub(super) chunk_stride: usize,
    /// The cells of a ring of full size, and of the ring that each pair starts with.
    pub(super) cells: usize,
    pub(super) short_cells: usize,
    pub(super) busy_peers: u32,
    claims_at: usize,
    cursors_at: usize,
    cursor_stride: usize,
    rings_at: usize,
    long_rings_at: usize,
    bulk_at: usize,
}

impl Layout {
    /// The most ranks on one node.
    pub const MAX_RANKS: u32 = 1 << 14;

    /// The layout for a node with this many ranks, or `None` above [`Layout::MAX_RANKS`].
    pub fn new(ranks: u32, settings: &Protocol) -> Option<Self> {
        // With these bounds, no sum or product below comes near 64 bits.
        let bounded = |bytes: u64| bytes.min(1 << 30) as usize;
        let pairs = (ranks <= Self::MAX_RANKS).then(|| (ranks as usize).pow(2))?;
        let chunk_bytes = Limits::new(0, bounded(settings.max_send_size), None).fragment;
        let cells = (bounded(settings.fifo_size) / 64).max(2).next_power_of_two();
        let (busy_peers, count) = (settings.busy_peers.clamp(1, Self::MAX_RANKS), ranks as usize);
        let share = (cells * busy_peers as usize / count.max(1)).max(MIN_SHORT_CELLS);
        let short_cells = cells.min(1 << share.ilog2());
        let claims_at = count * size_of::<Control>();
        let cursors_at = (claims_at + pairs * size_of::<Claims>())
            .next_multiple_of(align_of::<Padded<Cursor>>());
        let is_large = ranks > busy_peers;
        let cursor_stride = if is_large { CLOSE_CURSORS } else { size_of::<Padded<Cursor>>() };
        let rings_at = (cursors_at + pairs * cursor_stride).next_multiple_of(ALIASING);
        let long_rings_at =
            (rings_at + pairs * short_cells * size_of::<Cell>()).next_multiple_of(ALIASING);
        let long_cells = if short_cells < cells { count * busy_peers as usize * cells } else { 0 };
        let bulk_at =
            (long_rings_at + long_cells * size_of::<Cell>()).next_multiple_of(ALIASING) + SKEW;
        Some(Self {
            ranks,
            chunk_bytes,
            chunks: (bounded(settings.bulk_size) / chunk_bytes).max(MIN_CHUNKS) as u32,
            chunk_stride: chunk_bytes * if is_large { count } else { 1 },
            cells,
            short_cells,
            busy_peers,
            claims_at,
            cursors_at,
            cursor_stride,
            rings_at,
            long_rings_at,
            bulk_at,
        })
    }

    /// The size of the region.
    pub fn bytes(&self) -> usize {
        self.bulk_at + self.ranks as usize * self.chunks as usize * self.chunk_bytes
    }

    /// The bytes that `rank` polls, and that are best kept in the memory nearest to it: the cursors and the
    /// rings that lead to it. All else of any size is first written by the rank that it belongs to.
    #[doc(hidden)]
    pub fn incoming(&self, rank: u32) -> impl Iterator<Item = Range<usize>> {
        let (ranks, to) = (self.ranks as usize, rank as usize);
        let rings = (0..ranks).step_by(TILE_SENDERS).map(move |first| {
            let (start, count) = (self.ring_offset(first, to), TILE_SENDERS.min(ranks - first));
            start..start + count * self.short_cells * size_of::<Cell>()
        });
        rings.chain(core::iter::once(self.cursor_offset(0, to)..self.cursor_offset(ranks, to)))
    }

    fn cursor_offset(&self, from: usize, to: usize) -> usize {
        self.cursors_at + (to * self.ranks as usize + from) * self.cursor_stride
    }

    /// Within a tile, the rings that lead to one receiver follow each other.
    fn ring_offset(&self, from: usize, to: usize) -> usize {
        let ranks = self.ranks as usize;
        let [(left, width), (top, height)] =
            [(from, TILE_SENDERS), (to, TILE_RECEIVERS)].map(|(rank, side)| {
                let first = rank - rank % side;
                (first, side.min(ranks - first))
            });
        let index = top * ranks + left * height + (to - top) * width + (from - left);
        self.rings_at + index * self.short_cells * size_of::<Cell>()
    }

    pub(super) fn is_large(&self) -> bool {
        self.ranks > self.busy_peers
    }

    /// How many long rings each rank has.
    pub(super) fn long_rings(&self) -> u32 {
        if self.short_cells < self.cells { self.busy_peers } else { 0 }
    }

    /// The first cell of a rank's long rings, which follow each other.
    pub(super) unsafe fn long_cells(&self, shared: NonNull<u8>, rank: NodeRank) -> NonNull<Cell> {
        let before = rank.0 as usize * self.long_rings() as usize * self.cells;
        // SAFETY: the caller gives a region with this layout, and one of its ranks.
        unsafe { shared.add(self.long_rings_at).cast::<Cell>().add(before) }
    }

    /// The bell of `rank`.
    ///
    /// # Safety
    /// `shared` is a region with this layout that outlives the reference, and has that rank.
    pub unsafe fn bell<'a>(&self, shared: NonNull<u8>, rank: u32) -> &'a Bell {
        // SAFETY: the caller's contract.
        unsafe { &self.control(shared, NodeRank(rank)).as_ref().bell }
    }

    /// The bell of the helper of `rank`.
    ///
    /// # Safety
    /// As for [`Layout::bell`].
    pub unsafe fn helper_bell<'a>(&self, shared: NonNull<u8>, rank: u32) -> &'a Bell {
        // SAFETY: the caller's contract.
        unsafe { &self.control(shared, NodeRank(rank)).as_ref().helper_bell }
    }

    pub(super) unsafe fn control(&self, shared: NonNull<u8>, rank: NodeRank) -> NonNull<Control> {
        // SAFETY: the caller gives a region with this layout, and one of its ranks.
        unsafe { shared.cast::<Control>().add(rank.0 as usize) }
    }

    pub(super) unsafe fn ring(&self, shared: NonNull<u8>, from: NodeRank, to: NodeRank) -> Ring {
        let (from, to) = (from.0 as usize, to.0 as usize);
        // SAFETY: the caller gives a region with this layout, and two of its ranks.
        unsafe {
            Ring {
                cells: shared.add(self.ring_offset(from, to)).cast(),
                cursor: shared.add(self.cursor_offset(from, to)).cast(),
                mask: self.short_cells as u32 - 1,
            }
        }
    }

    pub(super) unsafe fn claims(
        &self,
        shared: NonNull<u8>,
        from: NodeRank,
        to: NodeRank,
    ) -> NonNull<Claims> {
        let pair = to.0 as usize * self.ranks as usize + from.0 as usize;
        // SAFETY: the caller gives a region with this layout, and two of its ranks.
        unsafe { shared.add(self.claims_at).cast::<Claims>().add(pair) }
    }

    pub(super) unsafe fn bulk(&self, shared: NonNull<u8>, rank: NodeRank) -> NonNull<u8> {
        let apart = self.chunk_bytes * if self.is_large() { 1 } else { self.chunks as usize };
        // SAFETY: the caller gives a region with this layout, and one of its ranks.
        unsafe { shared.add(self.bulk_at + rank.0 as usize * apart) }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::vec::Vec;

    use super::*;

    #[test]
    fn each_ring_has_bytes_of_its_own_among_its_receivers() {
        for ranks in [1, 5, 64, 65, 200] {
            let layout = Layout::new(ranks as u32, &Protocol::default()).unwrap();
            let mut starts = Vec::new();
            for (from, to) in (0..ranks * ranks).map(|pair| (pair % ranks, pair / ranks)) {
                starts.push(layout.ring_offset(from, to));
                for start in [layout.ring_offset(from, to), layout.cursor_offset(from, to)] {
                    assert!(layout.incoming(to as u32).any(|bytes| bytes.contains(&start)));
                }
            }
            starts.sort_unstable();
            let side_by_side = (layout.rings_at..).step_by(layout.short_cells * size_of::<Cell>());
            assert!(starts.into_iter().eq(side_by_side.take(ranks * ranks)));
        }
    }
}
