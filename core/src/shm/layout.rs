//! Where everything lies in the shared region.

use core::ptr::NonNull;

use super::Bell;
use super::ring::{Cell, Cursor, Ring};
use crate::atomic::{AtomicBool, AtomicU64};
use crate::rank::NodeRank;
use crate::seam::{Limits, Presence};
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

/// The geometry of a node's shared region: a control block for each rank, then a cursor and a
/// ring for each ordered pair, grouped by receiver, then each rank's bulk space.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub(super) ranks: u32,
    pub(super) chunk_bytes: usize,
    pub(super) chunks: u32,
    pub(super) cells: usize,
    cursors_at: usize,
    rings_at: usize,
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
        let cursors_at = ranks as usize * size_of::<Control>();
        let rings_at = (cursors_at + pairs * size_of::<Cursor>()).next_multiple_of(ALIASING);
        let bulk_at =
            (rings_at + pairs * cells * size_of::<Cell>()).next_multiple_of(ALIASING) + SKEW;
        let chunks = (bounded(settings.bulk_size) / chunk_bytes).max(MIN_CHUNKS) as u32;
        Some(Self { ranks, chunk_bytes, chunks, cells, cursors_at, rings_at, bulk_at })
    }

    /// The size of the region.
    pub fn bytes(&self) -> usize {
        self.bulk_offset(self.ranks)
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
        let pair = to.0 as usize * self.ranks as usize + from.0 as usize;
        // SAFETY: the caller gives a region with this layout, and two of its ranks.
        unsafe {
            Ring {
                cells: shared.add(self.rings_at).cast::<Cell>().add(pair * self.cells),
                cursor: shared.add(self.cursors_at).cast::<Cursor>().add(pair),
                mask: self.cells as u32 - 1,
            }
        }
    }

    pub(super) unsafe fn bulk(&self, shared: NonNull<u8>, rank: NodeRank) -> NonNull<u8> {
        // SAFETY: the caller gives a region with this layout, and one of its ranks.
        unsafe { shared.add(self.bulk_offset(rank.0)) }
    }

    fn bulk_offset(&self, rank: u32) -> usize {
        self.bulk_at + rank as usize * self.chunks as usize * self.chunk_bytes
    }
}
