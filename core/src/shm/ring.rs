//! A queue of one-line cells from one rank to another.
//!
//! A cell carries its own stamp, so a small message costs one cache line. The consumer's position
//! is on another line, which the producer reads only when it is short of room.
//!
//! While a payload is being written to the bulk space, the stamp may be that of the cell before, with the size so far.
//!
//! A queue can *move* to other cells, of another number. The producer says where in a cell of its own, and
//! positions simply go on counting.

use core::cell::UnsafeCell;
use core::ptr::NonNull;
use core::sync::atomic::AtomicUsize;

use crate::atomic::{AtomicU32, AtomicU64, Ordering};
use crate::cpu::{prefetch, prefetch_for_write};
use crate::seam::Header;

/// The payload that fits in a cell.
pub(super) const INLINE: usize = 40;
/// The producer claims the line this many cells past its next one, which the consumer is not yet
/// polling. In a stream of messages, the fence after each then has no miss to wait for.
const AHEAD: u32 = 3;
const IN_BULK: u64 = 1 << 63;

#[derive(Default)]
#[repr(C, align(64))]
pub(super) struct Cell {
    /// The payload, or its offset in the sender's bulk space.
    payload: UnsafeCell<[u64; INLINE / 8]>,
    header: [AtomicU64; 2],
    /// The cell's position plus one in the low half; the payload's size and [`IN_BULK`] above.
    stamp: AtomicU64,
}

impl Cell {
    /// The first word of the payload, for a cell that points into the bulk space.
    #[inline(always)]
    fn offset(&self) -> &AtomicUsize {
        // SAFETY: it is aligned, and the stamps keep its use as a payload apart from this one.
        unsafe { AtomicUsize::from_ptr(self.payload.get().cast()) }
    }

    #[inline(always)]
    fn header(&self) -> Header {
        [self.header[0].load(Ordering::Relaxed), self.header[1].load(Ordering::Relaxed)]
    }
}

/// What a cell that is ready holds.
pub(super) enum Content {
    Packet(Header, *const u8, usize),
    /// The queue has moved: [`Consumer::follow`].
    Move,
}

/// How many cells the consumer is known to have finished with.
pub(super) type Cursor = AtomicU32;

#[derive(Clone, Copy)]
pub(super) enum Payload {
    Inline,
    Bulk(usize),
}

#[derive(Clone, Copy)]
pub(super) struct Ring {
    pub cells: NonNull<Cell>,
    pub cursor: NonNull<Cursor>,
    /// The number of cells, a power of two, less one.
    pub mask: u32,
}

impl Ring {
    #[inline(always)]
    fn cell(&self, position: u32) -> &Cell {
        // SAFETY: the mask keeps the index in the ring, and every field may change under a reference.
        unsafe { self.cells.add((position & self.mask) as usize).as_ref() }
    }

    #[inline(always)]
    fn cursor(&self) -> &AtomicU32 {
        // SAFETY: the cursor lies in the shared region.
        unsafe { self.cursor.as_ref() }
    }
}

pub(super) struct Producer {
    ring: Ring,
    /// The cells published so far, wrapping.
    pub position: u32,
    /// The cursor when it was last read, and the position at which the room that that left ends.
    consumed: u32,
    end: u32,
    /// The first position after a move that the consumer is not known to have followed.
    moved_at: Option<u32>,
    /// Whether a cell is kept free for announcing a move.
    is_movable: bool,
}

impl Producer {
    /// # Safety
    /// The ring is new, and gets no other producer. If it is movable, it has at least four cells.
    pub(super) unsafe fn new(ring: Ring, is_movable: bool) -> Self {
        let end = ring.mask + u32::from(!is_movable);
        Self { ring, position: 0, consumed: 0, end, moved_at: None, is_movable }
    }

    pub(super) fn cells(&self) -> NonNull<Cell> {
        self.ring.cells
    }

    /// Whether it may move now: the consumer has left the cells that it had before these.
    pub(super) fn can_move(&mut self) -> bool {
        if self.moved_at.is_some() {
            self.unread();
        }
        self.is_movable && self.moved_at.is_none()
    }

    /// Goes on in `mask + 1` other cells, at an offset from the producer's `bulk` space.
    ///
    /// # Safety
    /// [`Producer::can_move`] holds. The cells are in the region of `bulk`, and no other queue uses them.
    pub(super) unsafe fn move_to(&mut self, cells: NonNull<Cell>, mask: u32, bulk: NonNull<u8>) {
        let ring = Ring { cells, mask, ..self.ring };
        // An earlier user's stamps could pass for new ones.
        (0..=mask)
            .for_each(|at| ring.cell(at).stamp.store(self.position.into(), Ordering::Relaxed));
        let offset = cells.addr().get().wrapping_sub(bulk.addr().get());
        // No packet has an empty payload in the bulk space.
        self.publish([mask.into(), 0], Payload::Bulk(offset), 0);
        (self.ring, self.moved_at) = (ring, Some(self.position));
        self.end = self.position.wrapping_add(mask);
    }

    #[inline(always)]
    pub(super) fn has_room(&mut self) -> bool {
        self.position != self.end || {
            self.unread();
            self.position != self.end
        }
    }

    /// How many published cells the consumer may still be using.
    #[inline]
    pub(super) fn unread(&mut self) -> u32 {
        // Pairs with the `Release` in `Consumer::release`.
        self.consumed = self.ring.cursor().load(Ordering::Acquire);
        let unread = self.known_unread();
        self.moved_at = self.moved_at.filter(|&at| unread > self.position.wrapping_sub(at));
        let room = self.ring.mask + u32::from(!self.is_movable);
        self.end = self.moved_at.unwrap_or(self.consumed).wrapping_add(room);
        unread
    }

    /// The same, without a look at the cursor.
    #[inline(always)]
    pub(super) fn known_unread(&self) -> u32 {
        self.position.wrapping_sub(self.consumed)
    }

    /// The payload of the next cell, which may be written if the ring has room.
    #[inline(always)]
    pub(super) fn inline_slot(&self) -> *mut u8 {
        self.ring.cell(self.position).payload.get().cast()
    }

    /// The ring must have room.
    #[inline(always)]
    pub(super) fn publish(&mut self, header: Header, payload_at: Payload, len: usize) {
        let next = self.position.wrapping_add(1);
        self.write(header, payload_at, len, next);
        self.position = next;
        prefetch_for_write(self.ring.cell(next.wrapping_add(AHEAD)));
    }

    /// Shows the consumer the first `len` bytes of the payload that will be published next.
    #[inline(always)]
    pub(super) fn show(&mut self, header: Header, offset: usize, len: usize) {
        self.write(header, Payload::Bulk(offset), len, self.position);
    }

    #[inline(always)]
    fn write(&self, header: Header, payload_at: Payload, len: usize, mark: u32) {
        let cell = self.ring.cell(self.position);
        let mut stamp = (len as u64) << 32 | u64::from(mark);
        if let Payload::Bulk(offset) = payload_at {
            cell.offset().store(offset, Ordering::Relaxed);
            stamp |= IN_BULK;
        }
        cell.header[0].store(header[0], Ordering::Relaxed);
        cell.header[1].store(header[1], Ordering::Relaxed);
        // Pairs with the `Acquire` in `Consumer::is_ready` and `Consumer::unfinished`.
        cell.stamp.store(stamp, Ordering::Release);
    }
}

pub(super) struct Consumer {
    ring: Ring,
    position: u32,
    /// The position of the last cell that was left for later.
    postponed: u32,
}

impl Consumer {
    /// # Safety
    /// The ring is new, and gets no other consumer.
    pub(super) unsafe fn new(ring: Ring) -> Self {
        Self { ring, position: 0, postponed: u32::MAX }
    }

    #[inline(always)]
    pub(super) fn is_ready(&self) -> bool {
        // Pairs with the `Release` in `Producer::write`.
        self.ring.cell(self.position).stamp.load(Ordering::Acquire) as u32
            == self.position.wrapping_add(1)
    }

    /// What is in a cell that is ready, given the sender's bulk space.
    #[inline(always)]
    pub(super) fn read(&self, bulk: NonNull<u8>) -> Content {
        let cell = self.ring.cell(self.position);
        let stamp = cell.stamp.load(Ordering::Relaxed);
        let mut payload = cell.payload.get().cast::<u8>();
        let len = ((stamp & !IN_BULK) >> 32) as usize;
        if stamp & IN_BULK != 0 {
            if len == 0 {
                return Content::Move;
            }
            payload = bulk.as_ptr().wrapping_add(cell.offset().load(Ordering::Relaxed));
            // In a stream, the next cell arrives while this payload is being copied.
            prefetch(self.ring.cell(self.position.wrapping_add(1)));
        }
        Content::Packet(cell.header(), payload, len)
    }

    /// The header of the next packet, and as much of its payload as [has been shown](Producer::show).
    #[inline]
    pub(super) fn unfinished(&self, bulk: NonNull<u8>) -> Option<(Header, *const u8, usize)> {
        let cell = self.ring.cell(self.position);
        // Pairs with the `Release` in `Producer::write`.
        let stamp = cell.stamp.load(Ordering::Acquire);
        (stamp as u32 == self.position && stamp & IN_BULK != 0).then(|| {
            let payload = bulk.as_ptr().wrapping_add(cell.offset().load(Ordering::Relaxed));
            (cell.header(), payload.cast_const(), ((stamp & !IN_BULK) >> 32) as usize)
        })
    }

    /// Moves past a cell that holds [`Content::Move`], to where that says, and tells the producer.
    pub(super) fn follow(&mut self, bulk: NonNull<u8>) {
        let cell = self.ring.cell(self.position);
        let mask = cell.header[0].load(Ordering::Relaxed) as u32;
        // SAFETY: the producer wrote the offset of some cells of the region.
        let cells = unsafe { bulk.offset(cell.payload.get().cast::<isize>().read()).cast() };
        self.ring = Ring { cells, mask, ..self.ring };
        self.release(true);
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, ahead: u32) {
        prefetch(self.ring.cell(self.position.wrapping_add(ahead)));
    }

    /// Whether the cell may be left for later, which it may once.
    #[inline]
    pub(super) fn postpone(&mut self) -> bool {
        core::mem::replace(&mut self.postponed, self.position) != self.position
    }

    /// Moves past the cell, and says whether the producer has been told.
    ///
    /// It is told at once if the cell held bulk space, and otherwise every half ring: a producer
    /// that finds the ring full has that much unread.
    #[inline(always)]
    pub(super) fn release(&mut self, held_bulk: bool) -> bool {
        self.position = self.position.wrapping_add(1);
        let tell = held_bulk || self.position & (self.ring.mask >> 1) == 0;
        if tell {
            // Pairs with the `Acquire` in `Producer::unread`.
            self.ring.cursor().store(self.position, Ordering::Release);
        }
        tell
    }
}
