//! Direct transfers: reading a peer's buffer into the program's, a piece at a time.

use core::ptr;

use heapless::{Deque, Vec};

use super::datagrams::{Datagrams, READS, SLOTS};
use super::endpoint::Endpoint;
use crate::rank::Peer;
use crate::seam::Key;
use crate::store::{Lent, Region, bytes_for};

/// The most in one read, whatever the endpoint says: a read pins its memory, and a system call
/// beneath it moves less than 2 GiB.
const PIECE: usize = 1 << 30;

#[derive(Clone, Copy, Default)]
struct Read {
    peer: Peer,
    token: u32,
    key: Key,
    into: *mut u8,
    len: usize,
    done: usize,
}

/// A read is free, waits for the endpoint to take its next piece, is under way, or has ended.
pub(super) struct Reads {
    table: Lent<Read>,
    piece: usize,
    free: Vec<u16, READS>,
    waiting: Deque<u16, READS>,
    ended: Deque<u16, READS>,
}

impl Reads {
    pub fn storage_bytes() -> usize {
        bytes_for::<Read>(READS)
    }

    pub fn new(storage: &mut Region, largest: usize) -> Option<Self> {
        Some(Self {
            table: storage.take_slice(READS, |_| Read::default())?,
            piece: largest.min(PIECE),
            free: (0..READS as u16).collect(),
            waiting: Deque::new(),
            ended: Deque::new(),
        })
    }

    pub fn is_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn is_busy(&self) -> bool {
        self.free.len() + self.ended.len() < READS
    }

    pub fn take_ended(&mut self) -> Option<(u32, bool)> {
        let index = self.ended.pop_front()?;
        self.free.extend([index]);
        let read = &self.table[index.into()];
        Some((read.token, read.done == read.len))
    }

    fn next_piece(&self, read: &Read) -> usize {
        (read.len - read.done).min(self.piece)
    }
}

impl<E: Endpoint> Datagrams<E> {
    /// Says whether there was room for another read.
    pub(super) fn start_read(
        &mut self,
        peer: Peer,
        key: Key,
        into: *mut u8,
        len: usize,
        token: u32,
    ) -> bool {
        let Some(index) = self.reads.free.pop() else { return false };
        self.reads.table[index.into()] = Read { peer, token, key, into, len, done: 0 };
        self.reads.waiting.extend([index]);
        self.resume_reads();
        true
    }

    /// Starts the pieces that wait, until one is put off. That one goes to the back, so that a peer
    /// which is not ready holds up no other. Says whether a read has ended, by failing.
    pub(super) fn resume_reads(&mut self) -> bool {
        let mut failed = false;
        while let Some(index) = self.reads.waiting.pop_front() {
            let read = self.reads.table[index.into()];
            let len = self.reads.next_piece(&read);
            let into = ptr::slice_from_raw_parts_mut(read.into.wrapping_add(read.done), len);
            let operation = SLOTS as u32 + u32::from(index);
            // SAFETY: the piece is within the buffer, which stays writable until the read has ended.
            match unsafe { self.endpoint.read(operation, read.peer.0, (read.key, read.done), into) }
            {
                Ok(true) => {}
                Ok(false) => {
                    self.reads.waiting.extend([index]);
                    break;
                }
                Err(_) => {
                    self.reads.ended.extend([index]);
                    failed = true;
                }
            }
        }
        failed
    }

    /// A read that fails loses nothing, because the engine then asks for packets.
    pub(super) fn on_read(&mut self, operation: u32, succeeded: bool) {
        let (reads, index) = (&mut self.reads, operation - SLOTS as u32);
        let len = if succeeded { reads.next_piece(&reads.table[index]) } else { 0 };
        let read = &mut reads.table[index];
        read.done += len;
        self.peers[read.peer].traffic.direct_bytes += len as u64;
        let more = succeeded && read.done < read.len;
        if more { &mut reads.waiting } else { &mut reads.ended }.extend([index as u16]);
    }
}
