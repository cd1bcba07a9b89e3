//! A sender's few long rings, on a node so large that the rings of its pairs are short.
//!
//! A pair whose short ring is full moves to a long one. When all are taken, a hand goes round them, one step
//! each time that a short ring fills. A peer that has been sent nothing for a whole turn moves back to its short
//! ring, and once it has followed, its long one is free. Only the sender decides, so no word is contended.

use core::ptr::NonNull;

use super::ring::Cell;
use super::{Host, Layout, SharedMemory, notify};
use crate::rank::NodeRank;
use crate::store::{Lent, Region, bytes_for};

/// The peer that was last given a long ring.
#[derive(Clone, Copy)]
struct User {
    peer: NodeRank,
    /// The cells that it had before.
    short: NonNull<Cell>,
    /// Its position when the hand last passed.
    position: u32,
}

pub(super) struct LongRings {
    cells: NonNull<Cell>,
    /// The cells of a long ring and of a short one, each less one.
    masks: [u32; 2],
    users: Lent<Option<User>>,
    hand: u32,
}

impl LongRings {
    pub(super) fn storage_bytes(layout: &Layout) -> usize {
        bytes_for::<Option<User>>(layout.long_rings() as usize)
    }

    /// # Safety
    /// `shared` is a region with this layout, of which `rank` is a rank.
    pub(super) unsafe fn new(
        layout: &Layout,
        shared: NonNull<u8>,
        rank: NodeRank,
        storage: &mut Region,
    ) -> Option<Self> {
        Some(Self {
            // SAFETY: the caller's contract.
            cells: unsafe { layout.long_cells(shared, rank) },
            masks: [layout.cells, layout.short_cells].map(|cells| cells as u32 - 1),
            users: storage.take_slice(layout.long_rings() as usize, |_| None)?,
            hand: 0,
        })
    }

    #[inline(always)]
    pub(super) fn exist(&self) -> bool {
        self.users.len() != 0
    }

    fn ring(&self, index: u32) -> NonNull<Cell> {
        // SAFETY: the layout has room for as many rings as there are users.
        unsafe { self.cells.add(index as usize * (self.masks[0] as usize + 1)) }
    }

    fn contain(&self, cells: NonNull<Cell>) -> bool {
        (self.cells..self.ring(self.users.len() as u32)).contains(&cells)
    }
}

impl<H: Host> SharedMemory<H> {
    /// The ring to `peer` is full. Moves it to a long one if that is possible now, and says whether it was.
    #[cold]
    #[inline(never)]
    pub(super) fn lengthen(&mut self, peer: NodeRank) -> bool {
        let pair = &mut self.pairs[peer];
        let (short, position) = (pair.to.cells(), pair.to.position);
        // A sender that keeps trying must not make the other peers look idle.
        if self.long_rings.contain(short)
            || !pair.to.can_move()
            || pair.asked_at.replace(position) == Some(position)
        {
            return false;
        }
        let index = self.long_rings.hand;
        self.long_rings.hand = (index + 1) % self.long_rings.users.len() as u32;
        let is_free = self.reclaim_long_ring(index);
        if is_free {
            self.long_rings.users[index] = Some(User { peer, short, position });
            self.move_ring(peer, self.long_rings.ring(index), self.long_rings.masks[0]);
        }
        is_free
    }

    /// Whether a long ring is free. If its user is idle, that is sent back to its short one.
    fn reclaim_long_ring(&mut self, index: u32) -> bool {
        let ring = self.long_rings.ring(index);
        let Some(user) = &mut self.long_rings.users[index] else { return true };
        let User { peer, short, position } = *user;
        let to = &mut self.pairs[peer].to;
        user.position = to.position;
        let (is_settled, has_left) = (to.can_move(), to.cells() != ring);
        if is_settled && !has_left && to.position == position {
            self.move_ring(peer, short, self.long_rings.masks[1]);
        }
        is_settled && has_left
    }

    fn move_ring(&mut self, peer: NodeRank, cells: NonNull<Cell>, mask: u32) {
        let bulk = self.pairs[self.rank].bulk;
        // SAFETY: both callers have asked `can_move`, and give cells of this region that are out of use.
        unsafe { self.pairs[peer].to.move_to(cells, mask, bulk) };
        notify(&self.host, peer, &self.pairs[peer]);
    }

    /// The ring from `peer` has moved.
    #[cold]
    #[inline(never)]
    pub(super) fn follow(&mut self, peer: NodeRank) {
        let pair = &mut self.pairs[peer];
        pair.from.follow(pair.bulk);
        self.offer_room(peer);
    }
}
