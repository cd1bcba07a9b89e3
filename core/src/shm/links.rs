//! Peers that belong to another node's region, as the processes of another job on this machine do.
//!
//! Such a peer is a pair like any other, so its packets cost the same. Its control block and its bulk
//! space are those of its own region, which the shell maps here too. The two rings are in memory that
//! is only theirs.

use core::ptr::NonNull;

use super::distance::Distance;
use super::layout::Control;
use super::ring::{Cell, Consumer, Cursor, Producer, Ring};
use super::{Host, Layout, Pair, SharedMemory};
use crate::Error;
use crate::rank::NodeRank;
use crate::seam::Claims;
use crate::store::{Region, bytes_for};

/// Where the parts of a link are.
#[derive(Clone, Copy, Debug)]
pub struct LinkMemory<'a> {
    /// The ring to the peer, of [`Layout::link_bytes`] that began as zeros.
    pub to: NonNull<u8>,
    /// The ring from it.
    pub from: NonNull<u8>,
    /// The peer's region.
    pub region: NonNull<u8>,
    /// That region's layout, which was made from the same settings as this rank's.
    pub layout: &'a Layout,
    /// The peer's rank in that region.
    pub rank: u32,
    /// The number that the peer has for this rank.
    pub own_number: u32,
}

/// What comes before the cells of a link's ring.
#[derive(Default)]
#[repr(C, align(128))]
struct LinkHeader {
    cursor: Cursor,
    claims: Claims,
}

impl Layout {
    /// The size of one ring of a [`LinkMemory`].
    #[doc(hidden)]
    pub fn link_bytes(&self) -> usize {
        size_of::<LinkHeader>() + self.cells * size_of::<Cell>()
    }

    unsafe fn link_ring(&self, start: NonNull<u8>) -> Ring {
        // SAFETY: the caller gives `link_bytes`.
        let cells = unsafe { start.add(size_of::<LinkHeader>()).cast() };
        Ring { cells, cursor: start.cast(), mask: self.cells as u32 - 1 }
    }
}

/// What a pair with no peer points to. Its ring never has a packet, and nothing is sent on it.
#[derive(Default)]
pub(super) struct Vacancy {
    header: LinkHeader,
    cell: Cell,
    control: Control,
}

impl Vacancy {
    fn pair(this: NonNull<Self>) -> Pair {
        // SAFETY: it lasts as long as the transport, and only its atomics are ever read.
        unsafe {
            let Self { header: LinkHeader { cursor, claims }, cell, control } = this.as_ref();
            let ring = Ring { cells: cell.into(), cursor: cursor.into(), mask: 0 };
            Pair {
                to: Producer::new(ring, false),
                from: Consumer::new(ring),
                control: control.into(),
                bulk: NonNull::dangling(),
                claims: [claims.into(); 2],
                distance: Distance::default(),
                own_number: NodeRank(0),
                asked_at: None,
            }
        }
    }
}

#[doc(hidden)]
impl<H: Host> SharedMemory<H> {
    /// The shell's part.
    pub fn host_mut(&mut self) -> &mut H {
        &mut self.host
    }

    /// The storage that [`SharedMemory::grow`] takes.
    pub fn growth_bytes(&self, capacity: u32) -> usize {
        let vacancy = bytes_for::<u8>(size_of::<Vacancy>() + align_of::<Vacancy>());
        vacancy + bytes_for::<Pair>(capacity as usize) + self.bulk.growth_bytes(capacity)
    }

    /// Makes room for more peers.
    pub fn grow(&mut self, capacity: u32, mut storage: Region) -> Result<(), Error> {
        let short = Error::NoStorage { needed: self.growth_bytes(capacity) as u64 };
        let room = storage.take_array::<u8>(size_of::<Vacancy>() + align_of::<Vacancy>());
        let room = room.ok_or(short)?;
        // SAFETY: the room is fresh, and large enough at any alignment.
        let vacancy = unsafe {
            let vacancy = room.add(room.align_offset(align_of::<Vacancy>())).cast();
            vacancy.write(Vacancy::default());
            vacancy
        };
        self.bulk.grow(capacity, &mut storage).ok_or(short)?;
        self.pairs.grow(&mut storage, capacity, |_| Vacancy::pair(vacancy)).ok_or(short)?;
        self.vacancy = Some(vacancy);
        self.poll_set.set_ranks(capacity);
        Ok(())
    }

    /// Gives the number `peer`, for which there is room, to a process of another region.
    ///
    /// # Safety
    /// The link's memory is as it says, and stays mapped until [`SharedMemory::unlink`]. The peer has
    /// the same two rings the other way round.
    pub unsafe fn link(&mut self, peer: u32, link: &LinkMemory) {
        let LinkMemory { to, from, region, layout, rank, own_number } = *link;
        // SAFETY: the caller's contract.
        self.pairs[NodeRank(peer)] = unsafe {
            Pair {
                to: Producer::new(layout.link_ring(to), false),
                from: Consumer::new(layout.link_ring(from)),
                control: layout.control(region, NodeRank(rank)),
                bulk: layout.bulk(region, NodeRank(rank)),
                claims: [from, to]
                    .map(|ring| NonNull::from(&ring.cast::<LinkHeader>().as_ref().claims)),
                distance: Distance::default(),
                own_number: NodeRank(own_number),
                asked_at: None,
            }
        };
    }

    /// Undoes [`SharedMemory::link`]. The peer must need no payload that it has yet to read.
    pub fn unlink(&mut self, peer: u32) {
        if let Some(vacancy) = self.vacancy {
            self.bulk.forget(NodeRank(peer));
            self.pairs[NodeRank(peer)] = Vacancy::pair(vacancy);
        }
    }
}
