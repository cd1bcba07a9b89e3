//! Tickets, by which one end of a rendezvous settles a question while the other is away from MPI.
//!
//! There are two questions. Is the message matched, or is the send cancelled? And does the sender
//! send the last bytes, or does the receiver [pull](super::pull) them? Each is one bit of the pair's
//! [`Claims`], and whoever flips the bit first has its way. A ticket names the bit, and says how it
//! stood when the request to send left. So nothing is ever reset, and in the usual case only one end
//! touches a word's cache line.

use core::sync::atomic::Ordering::Relaxed;

use super::Messages;
use super::matching::{Content, Pattern, UnexpectedMessage};
use super::request::{Request, State};
use crate::rank::Peer;
use crate::seam::{Claims, Shell, Transport};
use crate::store::Slot;

/// The position of a ticket's bits, and flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket(pub(super) u16);

/// The word of [`Claims`] that decides each question.
#[derive(Clone, Copy)]
pub(super) enum Question {
    Match = 0,
    LastBytes = 1,
}

impl Ticket {
    pub(super) const NONE: Self = Self(0);
    /// Whether the question is open, and above that, how its bit stood. The second question's flags
    /// follow the first's.
    const OPEN: u16 = 1 << 6;
    const WAS_SET: u16 = 1 << 7;
    /// The receiver has won the second question.
    const PULLED: u16 = 1 << 10;

    const fn flag(flag: u16, question: Question) -> u16 {
        flag << (2 * question as u32)
    }

    fn asking(self, question: Question, word: u64) -> Self {
        let was_set = if word & self.bit() != 0 { Self::WAS_SET } else { 0 };
        Self(self.0 | Self::flag(Self::OPEN | was_set, question))
    }

    /// Its bit in each word, or 0 if it is no ticket.
    #[inline(always)]
    pub(super) fn bit(self) -> u64 {
        u64::from(self != Self::NONE) << (self.0 % 64)
    }

    #[inline(always)]
    pub(super) fn asks(self, question: Question) -> bool {
        self.0 & Self::flag(Self::OPEN, question) != 0
    }

    pub(super) fn is_pulled(self) -> bool {
        self.0 & Self::PULLED != 0
    }

    pub(super) fn pulled(self) -> Self {
        Self(self.0 | Self::PULLED)
    }

    /// The same ticket, once the sender has won the second question.
    pub(super) fn kept(self) -> Self {
        Self(self.0 & !Self::flag(Self::OPEN, Question::LastBytes))
    }

    /// How the question's bit stood.
    fn before(self, question: Question) -> u64 {
        if self.0 & Self::flag(Self::WAS_SET, question) != 0 { self.bit() } else { 0 }
    }

    /// Flips the question's bit, unless the other end has. The bit guards no data: bytes and buffers
    /// change hands by packets.
    fn claim(self, question: Question, claims: &Claims) -> bool {
        let (word, bit, before) = (&claims.0[question as usize], self.bit(), self.before(question));
        let old =
            if before == 0 { word.fetch_or(bit, Relaxed) } else { word.fetch_and(!bit, Relaxed) };
        old & bit == before
    }
}

/// A sender's tickets for one peer.
#[derive(Default)]
pub(super) struct Tickets {
    in_use: u64,
    /// How the bits of the first question stand, for those that are free. It is always answered.
    matches: u64,
}

impl<S: Shell> Messages<S> {
    /// A ticket for the next request to send, or none if the transport has no claims or all 64 are in
    /// use. It is still free until [`Self::use_ticket`].
    #[inline]
    pub(super) fn next_ticket(&self, peer: Peer, may_be_pulled: bool) -> Ticket {
        let Tickets { in_use, matches } = self.peers[peer].tickets;
        let claims = self.transport.claims(peer.0, true).filter(|_| in_use != u64::MAX);
        let Some(claims) = claims else { return Ticket::NONE };
        let ticket = Ticket(in_use.trailing_ones() as u16 | Ticket::OPEN);
        let ticket = ticket.asking(Question::Match, matches);
        match may_be_pulled {
            true => ticket.asking(Question::LastBytes, claims.0[1].load(Relaxed)),
            false => ticket,
        }
    }

    #[inline]
    pub(super) fn use_ticket(&mut self, peer: Peer, ticket: Ticket) {
        let tickets = &mut self.peers[peer].tickets;
        tickets.in_use |= ticket.bit();
        tickets.matches ^= ticket.bit();
    }

    /// The receiver will not use a send's ticket or read its buffer again.
    #[inline]
    pub(super) fn close_ticket(&mut self, slot: Slot<Request>) {
        let request = &mut self.requests[slot];
        let ticket = core::mem::replace(&mut request.rts.ticket, Ticket::NONE);
        self.peers[request.pattern.peer].tickets.in_use &= !ticket.bit();
        self.withdraw(slot);
    }

    /// Whether this end has its way. It does if the ticket does not ask the question.
    #[inline]
    pub(super) fn claim(
        &self,
        (peer, as_sender): (Peer, bool),
        ticket: Ticket,
        question: Question,
    ) -> bool {
        !ticket.asks(question)
            || self.transport.claims(peer.0, as_sender).is_none_or(|it| ticket.claim(question, it))
    }

    /// Cancels a send that waits for its clear to send. With a ticket the outcome is known at once,
    /// and the packets that follow only free the receiver's envelope.
    pub(super) fn cancel_rendezvous(&mut self, slot: Slot<Request>) {
        let request = &self.requests[slot];
        let ticket = request.rts.ticket;
        if self.claim((request.pattern.peer, true), ticket, Question::Match) {
            if ticket != Ticket::NONE {
                self.requests[slot].revoked = true;
                self.withdraw(slot);
            }
            self.reply(slot, State::Cancelling);
        }
    }

    /// The earliest waiting message that `pattern` takes, and whose send has not been cancelled. With
    /// `matching`, it no longer can be.
    #[inline(always)]
    pub(super) fn find_unexpected(
        &mut self,
        pattern: &Pattern,
        matching: bool,
    ) -> Option<Slot<UnexpectedMessage>> {
        loop {
            let slot = self.unexpected.find(pattern)?;
            let Content::Rendezvous(rts) = self.unexpected.messages[slot].content else {
                return Some(slot);
            };
            if self.is_still_sent(slot, rts.ticket, matching) {
                return Some(slot);
            }
        }
    }

    /// Drops the message if it is not.
    #[inline(never)]
    fn is_still_sent(
        &mut self,
        slot: Slot<UnexpectedMessage>,
        ticket: Ticket,
        matching: bool,
    ) -> bool {
        let peer = self.unexpected.messages[slot].pattern.peer;
        let stands =
            |it: &Claims| it.0[0].load(Relaxed) & ticket.bit() == ticket.before(Question::Match);
        let is_sent = match matching {
            true => self.claim((peer, false), ticket, Question::Match),
            false => self.transport.claims(peer.0, false).is_none_or(stands),
        };
        if !is_sent {
            self.drop_cancelled(slot);
        }
        is_sent
    }
}
