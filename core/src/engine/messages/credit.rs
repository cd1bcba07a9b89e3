//! Credit, which bounds the memory that a receiver needs for messages that come before their receive.
//!
//! Half of `eager_memory` is shared evenly, so that each sender can start without asking. The other
//! half is *spare*, and goes to the senders that run out. Such a sender falls back on a rendezvous
//! and says why, and the receiver does two things.
//!
//! - If no receive is posted, it receives the message into spare memory. So the send completes as an
//!   eager one would.
//! - It lends the sender more credit, so that its next messages are eager again. Loans take at most
//!   half of the spare memory. When that is gone, they are recalled from peers that have gone quiet.

use core::ptr::NonNull;

use super::Messages;
use super::matching::{Content, UnexpectedMessage};
use super::packet::{Extra, Packet, Rts};
use super::request::{Owner, Request, State};
use super::ticket::Question;
use crate::Error;
use crate::buffer::Buffer;
use crate::rank::Peer;
use crate::seam::Shell;
use crate::store::Slot;

/// The credit that an eager message takes beyond its bytes: its envelope and its block's header.
pub(super) const MESSAGE_OVERHEAD: u64 = 192;
/// Credit for this many of the largest eager messages keeps a stream going, and no loan goes beyond.
const ENOUGH: u64 = 4;
/// The most peers that one recall looks at.
const RECALL_SCAN: usize = 256;

/// The credit between this rank and one peer.
pub(super) struct Credit {
    /// How much more may be sent eagerly to the peer.
    pub left: u64,
    /// How much is to be returned to the peer, which is done once it is more than `due_above`.
    pub owed: u64,
    due_above: u64,
    /// What each side starts with, and what this rank has lent the peer besides.
    share: u64,
    pub loan: u64,
    /// Whether credit has gone to the peer since a recall last passed it.
    is_active: bool,
}

impl Credit {
    pub(super) fn new(share: u64) -> Self {
        Self { left: share, owed: 0, due_above: share / 4, share, loan: 0, is_active: false }
    }

    #[inline(always)]
    pub(super) fn is_due(&self) -> bool {
        self.owed > self.due_above
    }

    /// The most that the peer can have.
    pub(super) fn granted(&self) -> u64 {
        self.share + self.loan
    }
}

/// The half of `eager_memory` that is no sender's share.
pub(super) struct Spare {
    free: u64,
    /// How much more may be lent.
    lendable: u64,
    /// The peer that the last recall stopped at.
    hand: Peer,
}

impl Spare {
    pub(super) fn new(bytes: u64) -> Self {
        Self { free: bytes, lendable: bytes / 2, hand: Peer(0) }
    }
}

impl<S: Shell> Messages<S> {
    /// An eager message of `size` bytes from `peer` has met its receive.
    #[inline(always)]
    pub(super) fn return_credit(&mut self, peer: Peer, size: u64) {
        let credit = &mut self.peers[peer].credit;
        credit.owed += size + MESSAGE_OVERHEAD;
        if credit.is_due() {
            core::hint::cold_path();
            self.flush(peer);
        }
    }

    /// Frees the bytes of a message that has waited for its receive, and gives back what it took.
    ///
    /// # Safety
    /// The block is the message's own, and is not used again.
    #[inline(always)]
    pub(super) unsafe fn free_message(
        &mut self,
        block: NonNull<u8>,
        (peer, size): (Peer, u64),
        in_spare: bool,
    ) {
        // SAFETY: the caller's contract.
        unsafe { self.free(block) };
        if in_spare {
            self.spare.free += size + MESSAGE_OVERHEAD;
        } else {
            self.return_credit(peer, size);
        }
    }

    pub(super) fn send_credit(&mut self, peer: Peer) -> bool {
        let sent = self.send_control(peer, Packet::Credit(self.peers[peer].credit.owed));
        if sent {
            let credit = &mut self.peers[peer].credit;
            self.stall.traffic += core::mem::take(&mut credit.owed);
            (credit.due_above, credit.is_active) = (credit.granted() / 4, true);
        }
        sent
    }

    pub(super) fn on_credit(&mut self, peer: Peer, bytes: u64) -> Result<(), Error> {
        let left = &mut self.peers[peer].credit.left;
        *left = left.checked_add(bytes).ok_or(Error::BadPacket(peer.0))?;
        Ok(())
    }

    /// `peer` had no credit for a message of `size` bytes. Lends it enough for two such.
    #[cold]
    pub(super) fn lend(&mut self, peer: Peer, size: u64) {
        let (state, amount) =
            (&mut self.peers[peer], size.saturating_add(MESSAGE_OVERHEAD).saturating_mul(2));
        if state.credit.granted() >= ENOUGH * (state.limits.eager + MESSAGE_OVERHEAD) {
        } else if amount > self.spare.lendable.min(self.spare.free) {
            self.recall(peer);
        } else {
            (self.spare.lendable, self.spare.free) =
                (self.spare.lendable - amount, self.spare.free - amount);
            let credit = &mut state.credit;
            (credit.loan, credit.owed, credit.due_above) =
                (credit.loan + amount, credit.owed + amount, 0);
            self.flush(peer);
        }
    }

    /// Asks the next peer that has a loan, and has been quiet for one round of this search, to give
    /// back what it has left. Either packet is dropped if it has no room, and the next round asks again.
    fn recall(&mut self, wanting: Peer) {
        for _ in 0..RECALL_SCAN {
            let Some(peer) = self.peers.next_used(self.spare.hand) else { return };
            self.spare.hand = peer;
            let credit = &mut self.peers[peer].credit;
            if credit.loan == 0 || peer == wanting {
                continue;
            } else if !core::mem::take(&mut credit.is_active) {
                let withheld = credit.owed.min(credit.loan);
                credit.owed -= withheld;
                self.stall.traffic += withheld;
                self.end_loan(peer, withheld);
                self.send_control(peer, Packet::Recall);
            }
            return;
        }
    }

    pub(super) fn end_loan(&mut self, peer: Peer, bytes: u64) {
        let credit = &mut self.peers[peer].credit;
        credit.loan -= bytes;
        credit.due_above = credit.due_above.min(credit.granted() / 4);
        (self.spare.lendable, self.spare.free) =
            (self.spare.lendable + bytes, self.spare.free + bytes);
    }

    pub(super) fn on_recall(&mut self, peer: Peer) {
        let credit = &self.peers[peer].credit;
        let unused = credit.left.saturating_sub(credit.share);
        if unused != 0 && self.send_control(peer, Packet::Repay(unused)) {
            self.peers[peer].credit.left -= unused;
        }
    }

    pub(super) fn on_repay(&mut self, peer: Peer, bytes: u64) -> Result<(), Error> {
        if bytes > self.peers[peer].credit.loan {
            return Err(Error::BadPacket(peer.0));
        }
        self.end_loan(peer, bytes);
        Ok(())
    }

    /// Receives a waiting message into spare memory, if there is room and a request to do it with.
    /// Otherwise it stays a rendezvous.
    #[cold]
    pub(super) fn receive_into_spare(&mut self, message: Slot<UnexpectedMessage>, rts: Rts) {
        let UnexpectedMessage { pattern, source, size, .. } = self.unexpected.messages[message];
        let Some(free) = self.spare.free.checked_sub(size.saturating_add(MESSAGE_OVERHEAD)) else {
            return;
        };
        let Ok(block) = self.allocate(size) else { return };
        let buffer = Buffer::contiguous(block.as_ptr(), size);
        let request = self.new_request(State::Posted, Owner::Spare(message), pattern, buffer);
        match request {
            Ok(slot) if self.claim((pattern.peer, false), rts.ticket, Question::Match) => {
                self.spare.free = free;
                let waiting = &mut self.unexpected.messages[message];
                (waiting.content, waiting.in_spare) = (Content::Arriving(slot), true);
                self.bind(slot, &pattern, source, size);
                return self.answer_rts(slot, rts);
            }
            Ok(slot) => self.discard(slot),
            Err(_) => {}
        }
        // SAFETY: the block is fresh, and nothing refers to it.
        unsafe { self.free(block) };
    }

    /// A message is whole in spare memory. It waits there like an eager one, or goes to the receive
    /// that has matched it meanwhile.
    #[cold]
    pub(super) fn finish_spare(&mut self, slot: Slot<Request>) {
        let Request { owner, size, pattern, rts, ref buffer, .. } = self.requests[slot];
        let bytes = NonNull::new(buffer.base).expect("it is a block of the arena");
        self.requests.remove(slot);
        match owner {
            Owner::Spare(message) => {
                self.unexpected.messages[message].content = match rts.extra {
                    Extra::Signature(signature) => Content::Typed(bytes, signature),
                    _ => Content::Eager { bytes, filled: size },
                };
            }
            // SAFETY: the block is the message's own, and has all of its bytes.
            Owner::Relay(receive) => unsafe {
                self.absorb(receive, bytes.as_ptr(), size as usize);
                self.free_message(bytes, (pattern.peer, size), true);
            },
            _ => unreachable!("only those two own a request for spare memory"),
        }
    }
}
