//! Remote reads and writes, a piece at a time: the direct transfers of messages, and a window's
//! gets and puts.

use core::ptr;

use heapless::{Deque, Vec};

use super::datagrams::{COPIES, Datagrams, SLOTS};
use super::endpoint::{Code, Endpoint};
use crate::rank::Peer;
use crate::seam::{Key, LENT, NetworkMemory, RemoteCopy};
use crate::store::{Lent, Region, bytes_for};

/// The most in one operation, whatever the endpoint says: it pins its memory, and a system call
/// beneath it moves less than 2 GiB.
const PIECE: usize = 1 << 30;

#[derive(Clone, Copy)]
struct Transfer {
    peer: Peer,
    token: u32,
    /// The part that has not been copied yet.
    rest: RemoteCopy,
    failed: bool,
}

/// A copy is free, waits for the endpoint to take its next piece, is under way, or has ended.
pub(super) struct Copies {
    table: Lent<Transfer>,
    piece: usize,
    free: Vec<u16, COPIES>,
    waiting: Deque<u16, COPIES>,
    ended: Deque<u16, COPIES>,
}

impl Copies {
    pub fn storage_bytes() -> usize {
        bytes_for::<Transfer>(COPIES)
    }

    pub fn new(storage: &mut Region, largest: usize) -> Option<Self> {
        let rest = RemoteCopy::new(false, Default::default(), ptr::null_mut(), 0);
        let unused = Transfer { peer: Peer(0), token: 0, rest, failed: false };
        Some(Self {
            table: storage.take_slice(COPIES, |_| unused)?,
            piece: largest.min(PIECE),
            free: (0..COPIES as u16).collect(),
            waiting: Deque::new(),
            ended: Deque::new(),
        })
    }

    pub fn is_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn is_busy(&self) -> bool {
        self.free.len() + self.ended.len() < COPIES
    }

    pub fn take_ended(&mut self) -> Option<(u32, bool)> {
        let index = self.ended.pop_front()?;
        self.free.extend([index]);
        let transfer = &self.table[index.into()];
        Some((transfer.token, !transfer.failed))
    }

    fn fail(&mut self, index: u16) {
        self.table[index.into()].failed = true;
        self.ended.extend([index]);
    }
}

impl<E: Endpoint> Datagrams<E> {
    /// Says whether the copy has begun. If not, it has touched nothing, and no end is reported.
    ///
    /// # Safety
    /// The local bytes stay valid until its end has been reported.
    pub(super) unsafe fn start_copy(&mut self, peer: Peer, copy: RemoteCopy, token: u32) -> bool {
        let Some(index) = self.copies.free.pop() else { return false };
        self.copies.table[index.into()] = Transfer { peer, token, rest: copy, failed: false };
        let offered = self.offer_piece(index);
        if offered.is_err() {
            self.copies.free.extend([index]);
        }
        offered.is_ok()
    }

    /// Starts the pieces that wait, until one is put off. Says whether a copy has ended, by failing.
    pub(super) fn resume_copies(&mut self) -> bool {
        let mut failed = false;
        while let Some(index) = self.copies.waiting.pop_front() {
            match self.offer_piece(index) {
                Ok(true) => {}
                Ok(false) => break,
                Err(_) => {
                    self.copies.fail(index);
                    failed = true;
                }
            }
        }
        failed
    }

    /// Says whether the endpoint has taken a copy's next piece. One that is put off goes to the back
    /// of the queue, so that a peer which is not ready holds up no other.
    fn offer_piece(&mut self, index: u16) -> Result<bool, Code> {
        let Transfer { peer, rest, .. } = self.copies.table[index.into()];
        let local = ptr::slice_from_raw_parts_mut(rest.local, rest.len.min(self.copies.piece));
        let (operation, remote) =
            (SLOTS as u32 + u32::from(index), (rest.key, rest.offset as usize));
        // SAFETY: the piece is within the local bytes, which stay valid until the copy has ended.
        let taken = unsafe {
            if self.handshakes.are_needed && !self.make_contact(peer) {
                Ok(false)
            } else if rest.is_put {
                self.endpoint.write(operation, peer.0, remote, local)
            } else {
                self.endpoint.read(operation, peer.0, remote, local)
            }
        }?;
        if !taken {
            self.copies.waiting.extend([index]);
        }
        Ok(taken)
    }

    /// A copy that fails is no fault: the engine then asks for a message in packets, or gives the
    /// window an error.
    pub(super) fn on_piece(&mut self, operation: u32, succeeded: bool) {
        let (copies, index) = (&mut self.copies, operation - SLOTS as u32);
        if !succeeded {
            return copies.fail(index as u16);
        }
        let Transfer { peer, rest, .. } = &mut copies.table[index];
        let len = rest.len.min(copies.piece);
        rest.local = rest.local.wrapping_add(len);
        rest.offset += len as u64;
        rest.len -= len;
        let traffic = &mut self.peers[*peer].traffic;
        *if rest.is_put { &mut traffic.written_bytes } else { &mut traffic.direct_bytes } +=
            len as u64;
        if rest.len > 0 { &mut copies.waiting } else { &mut copies.ended }.extend([index as u16]);
    }
}

// SAFETY: the pieces lie within the copy, and its end is reported after the completion of the last.
unsafe impl<E: Endpoint> NetworkMemory for Datagrams<E> {
    fn register(&mut self, start: *mut u8, len: usize) -> Option<Key> {
        assert!(!self.on_loan, "{LENT}");
        self.endpoint.expose_writable(ptr::slice_from_raw_parts_mut(start, len))
    }

    fn unregister(&mut self, key: Key) {
        assert!(!self.on_loan, "{LENT}");
        self.endpoint.withdraw(key);
    }

    unsafe fn start(&mut self, peer: u32, copy: &RemoteCopy, token: u32) -> bool {
        // SAFETY: the caller's contract.
        unsafe { self.start_copy(Peer(peer), *copy, token) }
    }
}
