//! The state of the packets to and from each peer, which takes memory only once the peer is used.

use core::ops::{Index, IndexMut};
use core::ptr::NonNull;

use super::contact::Contact;
use super::datagrams::Traffic;
use crate::engine::RANK_BITS;
use crate::rank::Peer;
use crate::store::{Lent, Region, bytes_for};

/// The flows of this many consecutive ranks are made together. So an unused rank costs one byte.
const BLOCK: usize = 8;

/// The packets between this rank and one peer. The counts wrap, and are never further apart than
/// the window.
#[derive(Default)]
pub(super) struct Flow {
    /// The packets sent to it, and how many of them it is known to have released.
    pub sent: u16,
    pub settled: u16,
    /// The packets from it that have been released, and how many of them it has been told of.
    pub released: u16,
    pub told: u16,
    /// The send slots that it occupies, and how many of them the endpoint has yet to accept.
    pub slots: u8,
    pub held: u8,
    pub contact: Contact,
    /// Whether it has asked for a receipt that has not been sent yet.
    pub has_asked: bool,
    /// What its datagrams have as their sender, and what this rank's to it have. A peer of another job
    /// has a number that is used again, so the bits above that count the uses.
    pub sender: Option<u32>,
    pub own_sender: u32,
    pub traffic: Traffic,
}

impl Flow {
    pub(super) fn new(sender: u32, own_sender: u32) -> Self {
        Self { sender: Some(sender), own_sender, ..Self::default() }
    }
}

type Block = [Flow; BLOCK];

/// The flows of the job's ranks, and then those of [links](super::links).
pub(super) struct Flows {
    rank: u32,
    ranks: u32,
    blocks: Lent<Option<NonNull<Block>>>,
    /// Room for all blocks, which is filled from its start, and how many have been made there.
    room: NonNull<Block>,
    made: usize,
    /// What a rank without a block reads as.
    unused: Flow,
    links: Lent<Flow>,
}

impl Flows {
    pub fn storage_bytes(ranks: u32) -> usize {
        let blocks = (ranks as usize).div_ceil(BLOCK);
        bytes_for::<Option<NonNull<Block>>>(blocks) + bytes_for::<Block>(blocks)
    }

    pub fn new(storage: &mut Region, rank: u32, ranks: u32) -> Option<Self> {
        let count = (ranks as usize).div_ceil(BLOCK);
        let (blocks, room) = (storage.take_slice(count, |_| None)?, storage.take_array(count)?);
        Some(Self {
            rank,
            ranks,
            blocks,
            room,
            made: 0,
            unused: Flow::default(),
            links: Lent::NONE,
        })
    }

    /// Makes room for so many peers, the job's own ranks included.
    pub fn grow(&mut self, storage: &mut Region, capacity: u32) -> Option<()> {
        self.links.grow(storage, capacity.checked_sub(self.ranks)?, |_| Flow::default())
    }

    /// Whether `peer` belongs to another job.
    pub fn is_link(&self, peer: Peer) -> bool {
        peer.0 >= self.ranks
    }

    pub fn get_mut(&mut self, peer: Peer) -> Option<&mut Flow> {
        ((peer.0 as usize) < self.ranks as usize + self.links.len()).then(|| &mut self[peer])
    }

    /// How many flows have been made.
    pub fn made(&self) -> usize {
        self.made * BLOCK + self.links.len()
    }

    /// The peer of a flow below [`Flows::made`], if it has one.
    pub fn peer_of(&self, index: usize) -> Option<Peer> {
        let flow = match index.checked_sub(self.made * BLOCK) {
            Some(link) => &self.links[link as u32],
            // SAFETY: the block has been made.
            None => unsafe { &self.room.add(index / BLOCK).as_ref()[index % BLOCK] },
        };
        flow.sender.map(|sender| Peer(sender % (1 << RANK_BITS)))
    }

    #[cold]
    fn make(&mut self, number: u32) -> NonNull<Block> {
        let flow = |offset| match number * BLOCK as u32 + offset as u32 {
            peer if peer < self.ranks => Flow::new(peer, self.rank),
            _ => Flow::default(),
        };
        // SAFETY: each block is made once, and there is room for all.
        let place = unsafe {
            let place = self.room.add(self.made);
            place.write(core::array::from_fn(flow));
            place
        };
        self.made += 1;
        *self.blocks[number].insert(place)
    }
}

impl Index<Peer> for Flows {
    type Output = Flow;

    #[inline]
    fn index(&self, Peer(peer): Peer) -> &Flow {
        if let Some(link) = peer.checked_sub(self.ranks) {
            return &self.links[link];
        }
        // SAFETY: a block is initialized, and this table is the only way to it.
        let flow = |block: NonNull<Block>| unsafe { &block.as_ref()[peer as usize % BLOCK] };
        self.blocks[peer / BLOCK as u32].map_or(&self.unused, flow)
    }
}

impl IndexMut<Peer> for Flows {
    #[inline]
    fn index_mut(&mut self, Peer(peer): Peer) -> &mut Flow {
        if let Some(link) = peer.checked_sub(self.ranks) {
            return &mut self.links[link];
        }
        let number = peer / BLOCK as u32;
        let mut block = self.blocks[number].unwrap_or_else(|| self.make(number));
        // SAFETY: as above.
        unsafe { &mut block.as_mut()[peer as usize % BLOCK] }
    }
}
