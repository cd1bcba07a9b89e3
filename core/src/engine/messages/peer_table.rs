//! The state of each peer, which takes memory only once that peer has been talked to.
//!
//! A rank of a large job talks to few others. So the table holds pointers, and the peers that are as
//! they were at the start point to a *template*, which they share with all that have the same limits.
//! The first change to a peer's state gives it a copy of its own.

use core::ops::{Index, IndexMut};
use core::ptr::NonNull;

use super::peer::PeerState;
use crate::rank::Peer;
use crate::seam::Limits;
use crate::store::{Arena, Lent, Region, bytes_for};

/// A transport has one set of limits for each way to reach a peer. If it has more than this, the
/// remaining peers get their own state at once.
const TEMPLATES: usize = 4;

pub(super) struct PeerTable {
    states: Lent<NonNull<PeerState>, Peer>,
    /// The untouched room for the states of the job's ranks, which has a place for each.
    unused: NonNull<PeerState>,
    /// The last peer to have got its own state. [`PeerState::older`] leads to all others that have.
    newest: Option<Peer>,
    /// How many of the peers belong to other jobs, and the block of the arena that `states` is then in.
    added: usize,
    block: Option<NonNull<u8>>,
}

impl PeerTable {
    pub(super) fn storage_bytes(job_size: u32) -> usize {
        bytes_for::<NonNull<PeerState>>(job_size as usize)
            + bytes_for::<PeerState>(Self::places(job_size))
    }

    fn places(job_size: u32) -> usize {
        job_size as usize + TEMPLATES.min(job_size as usize)
    }

    pub(super) fn new(
        region: &mut Region,
        (job_size, credit): (u32, u64),
        limits: impl Fn(u32) -> Limits,
    ) -> Option<Self> {
        let states = region.take_slice(job_size as usize, |_| NonNull::dangling())?;
        let unused = region.take_array(Self::places(job_size))?;
        let mut table = Self { states, unused, newest: None, added: 0, block: None };
        let mut templates = heapless::Vec::<(Limits, NonNull<PeerState>), TEMPLATES>::new();
        for peer in (0..job_size).map(Peer) {
            let limits = limits(peer.0);
            if let Some(&(_, template)) = templates.iter().find(|it| it.0 == limits) {
                table.states[peer] = template;
                continue;
            }
            let state = table.store(PeerState::new(limits, credit));
            table.states[peer] = state;
            if templates.push((limits, state)).is_err() {
                table.enlist(peer);
            }
        }
        Some(table)
    }

    /// It is called once for each template, and at most once more for each rank of the job.
    fn store(&mut self, state: PeerState) -> NonNull<PeerState> {
        let place = self.unused;
        // SAFETY: there is room for that many states.
        unsafe {
            place.write(state);
            self.unused = place.add(1);
        }
        place
    }

    /// Marks a state that no other peer points to as the peer's own.
    fn enlist(&mut self, peer: Peer) -> &mut PeerState {
        // SAFETY: the state is initialized, and the table is the only way to it.
        let state = unsafe { self.states[peer].as_mut() };
        (state.is_own, state.older) = (true, self.newest.replace(peer));
        state
    }

    #[cold]
    #[inline(never)]
    fn copy_template(&mut self, peer: Peer) -> &mut PeerState {
        let template = &self[peer];
        self.states[peer] = self.store(PeerState::new(template.limits, template.credit.left));
        self.enlist(peer)
    }

    /// Makes the table reach `peer`, of another job. The part for such peers doubles, and they get
    /// their own states at once. If that fails, it gives the bytes that `arena` lacks.
    pub(super) fn extend_to(&mut self, peer: Peer, arena: &mut Arena) -> Result<(), usize> {
        let len = self.states.len();
        let Some(beyond) = (peer.0 as usize).checked_sub(len) else { return Ok(()) };
        let (more, limits) = ((beyond + 1).max(self.added).max(16), self[Peer(0)].limits);
        let bytes = [more * size_of::<PeerState>(), (len + more) * size_of::<NonNull<PeerState>>()];
        let states = arena.allocate(bytes[0]).ok_or(bytes[0])?;
        // SAFETY: both blocks are fresh and large enough, and the pointers leave their old block.
        unsafe {
            let Some(block) = arena.allocate(bytes[1]) else {
                arena.free(states);
                return Err(bytes[1]);
            };
            self.states.extend_into(block.cast(), more, |index| {
                let state = states.cast::<PeerState>().add(index - len);
                state.write(PeerState::new(limits, 0));
                state
            });
            self.block.replace(block).into_iter().for_each(|old| arena.free(old));
        }
        (len..len + more).for_each(|index| _ = self.enlist(Peer(index as u32)));
        self.added += more;
        Ok(())
    }

    /// The peer after `peer` in a round of those that have their own state, or else the first.
    pub(super) fn next_used(&self, peer: Peer) -> Option<Peer> {
        self[peer].older.or(self.newest)
    }

    /// The states that may have changed.
    pub(super) fn used(&self) -> impl Iterator<Item = &PeerState> {
        core::iter::successors(self.newest, |peer| self[*peer].older).map(|peer| &self[peer])
    }
}

impl Index<Peer> for PeerTable {
    type Output = PeerState;

    #[inline(always)]
    fn index(&self, peer: Peer) -> &PeerState {
        // SAFETY: the state is initialized, and the table is the only way to it.
        unsafe { self.states[peer].as_ref() }
    }
}

impl IndexMut<Peer> for PeerTable {
    #[inline(always)]
    fn index_mut(&mut self, peer: Peer) -> &mut PeerState {
        // SAFETY: as above.
        let state = unsafe { self.states[peer].as_mut() };
        if state.is_own { state } else { self.copy_template(peer) }
    }
}
