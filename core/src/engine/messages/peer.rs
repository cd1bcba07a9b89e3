//! What the engine keeps for each peer: eager credit, and packets that wait for room.

use core::sync::atomic::Ordering::Relaxed;

use super::Messages;
use super::credit::{Credit, MESSAGE_OVERHEAD};
use super::matching::{Content, UnexpectedMessage};
use super::packet::Packet;
use super::request::{Request, State};
use super::ticket::Tickets;
use crate::Error;
use crate::rank::Peer;
use crate::seam::{Limits, Shell, Transport};
use crate::store::{List, Slot};

/// Where the `EagerData` packets from a peer go.
#[derive(Clone, Copy)]
pub(super) enum EagerTarget {
    None,
    Request(Slot<Request>),
    Unexpected(Slot<UnexpectedMessage>),
}

/// What a short message needs comes first, in one cache line or two.
#[repr(C)]
pub(super) struct PeerState {
    /// Sends whose envelope or eager bytes have not left, in the order that they were started.
    pub sends: List<Request>,
    /// The largest message that is one eager packet.
    pub short: u64,
    /// Whether it is no [template](super::peer_table).
    pub is_own: bool,
    pub credit: Credit,
    pub limits: Limits,
    pub tickets: Tickets,
    /// The bits of the peer's tickets whose messages have been pulled, and whose fragments are stale.
    pub pulled: u64,
    pub eager_target: EagerTarget,
    /// The send whose `SynchronousShort` has not been answered.
    pub synchronous: Option<Slot<Request>>,
    /// Sends that are clear to send, and have bytes left.
    pub streams: List<Request>,
    /// Requests with a small packet to send. It waits in the request, so it needs no pool entry.
    pub replies: List<Request>,
    /// Requests to send that were taken back, until their sender has been told.
    pub cancelled: List<UnexpectedMessage>,
    /// Whether payloads go to it in small pieces, because other peers hold the room for whole ones.
    pub trickles: bool,
    /// Whether a packet of the search for a stall waits to be passed on to it.
    pub awaits_token: bool,
    /// Whether parcels of windows wait for it, and the place of the channel that has them.
    pub has_parcels: bool,
    pub channel: Option<u32>,
    /// Whether the peer is in the backlog, and who follows it there. The last follows itself.
    backlogged: bool,
    next: Peer,
    /// The peer that got its own state before this one.
    pub older: Option<Peer>,
}

impl PeerState {
    pub(super) fn new(limits: Limits, credit: u64) -> Self {
        let limits = Limits::new(limits.eager, limits.fragment, limits.direct_min);
        Self {
            limits,
            short: limits.eager.min(limits.fragment as u64),
            credit: Credit::new(credit),
            tickets: Tickets::default(),
            pulled: 0,
            trickles: false,
            eager_target: EagerTarget::None,
            sends: List::EMPTY,
            synchronous: None,
            streams: List::EMPTY,
            replies: List::EMPTY,
            cancelled: List::EMPTY,
            awaits_token: false,
            has_parcels: false,
            channel: None,
            backlogged: false,
            next: Peer(0),
            is_own: false,
            older: None,
        }
    }

    /// Whether a message may be one eager packet now, without passing an earlier one.
    #[inline(always)]
    pub(super) fn may_send_short(&self, bytes: u64) -> bool {
        bytes <= self.short && bytes + MESSAGE_OVERHEAD <= self.credit.left && self.sends.is_empty()
    }
}

impl<S: Shell> Messages<S> {
    /// For changing which peers it reaches.
    pub(crate) fn transport_mut(&mut self) -> &mut S::Transport {
        &mut self.transport
    }

    /// Gives a number that is free to a new peer. Work that is under way goes on, because nothing
    /// points into the table.
    pub(crate) fn add_peer(&mut self, peer: Peer, credit: u64) -> Result<(), Error> {
        let extended = self.peers.extend_to(peer, &mut self.arena);
        extended.map_err(|bytes| Error::NoScratch(bytes as u64))?;
        self.reset_peer(peer, PeerState::new(self.transport.limits(peer.0), credit));
        Ok(())
    }

    /// Frees the number of a peer with which no request or message is outstanding.
    pub(crate) fn remove_peer(&mut self, peer: Peer) {
        self.end_loan(peer, self.peers[peer].credit.loan);
        self.reset_peer(peer, PeerState::new(self.peers[peer].limits, 0));
    }

    /// It keeps its place in the backlog until its turn, and its channel, which is idle.
    fn reset_peer(&mut self, peer: Peer, fresh: PeerState) {
        let state = &mut self.peers[peer];
        let PeerState { backlogged, next, channel, is_own, older, .. } = *state;
        *state = PeerState { backlogged, next, channel, is_own, older, ..fresh };
    }

    /// Sends a packet that has no message bytes.
    #[inline(always)]
    pub(super) fn send_control(&mut self, peer: Peer, packet: Packet) -> bool {
        let (header, (words, count)) = packet.emit();
        self.transport.send(peer.0, header, count * 8, |slot| {
            for (index, word) in words.into_iter().enumerate().take(count) {
                // SAFETY: the slot has room for `count` words.
                unsafe { slot.cast::<u64>().add(index).write_unaligned(word) };
            }
        })
    }

    /// Queues the small packet that a request in `state` has to send.
    pub(super) fn reply(&mut self, slot: Slot<Request>, state: State) {
        self.requests[slot].state = state;
        let peer = self.requests[slot].pattern.peer;
        self.peers[peer].replies.push(&mut self.requests, slot);
        self.flush(peer);
    }

    /// Sends what can go to `peer` now, and leaves the rest to later polls.
    #[inline(never)]
    pub(super) fn flush(&mut self, peer: Peer) {
        self.send_queued(peer);
        self.keep_if_unfinished(peer);
    }

    /// As [`Self::flush`], but it goes on for as long as there is room.
    pub(super) fn flush_all(&mut self, peer: Peer) {
        while self.send_queued(peer) {}
        self.keep_if_unfinished(peer);
    }

    /// Gives each peer in the backlog a turn, and says whether any packet left.
    pub(super) fn send_backlog(&mut self) -> bool {
        let (mut next, mut moved) = (self.backlog.take(), false);
        while let Some(peer) = next {
            next = Some(self.peers[peer].next).filter(|next| *next != peer);
            moved |= self.send_queued(peer);
            self.peers[peer].backlogged = false;
            self.keep_if_unfinished(peer);
        }
        self.presence.backlogged.store(self.backlog.is_some(), Relaxed);
        moved
    }

    /// Lets the starved peers in the backlog have small pieces, and says whether any packet left.
    pub(super) fn start_trickles(&mut self) -> bool {
        let (mut next, mut any) = (self.backlog, false);
        while let Some(peer) = next {
            let state = &mut self.peers[peer];
            next = Some(state.next).filter(|next| *next != peer);
            state.trickles = self.transport.is_starved(peer.0);
            any |= state.trickles;
        }
        any && self.send_backlog()
    }

    #[inline(always)]
    pub(super) fn keep_if_unfinished(&mut self, peer: Peer) {
        let state = &mut self.peers[peer];
        let finished = state.sends.is_empty()
            && state.streams.is_empty()
            && state.replies.is_empty()
            && state.cancelled.is_empty()
            && !(state.awaits_token | state.has_parcels)
            && !state.credit.is_due();
        state.trickles &= !finished;
        if !finished && !state.backlogged {
            state.backlogged = true;
            self.presence.backlogged.store(true, Relaxed);
            state.next = self.backlog.replace(peer).unwrap_or(peer);
        }
    }

    /// Sends answers first, then new messages, and then one fragment of a rendezvous: two ranks
    /// that stream to each other take turns at sending and receiving.
    fn send_queued(&mut self, peer: Peer) -> bool {
        let mut moved = false;
        while self.send_answer(peer)
            || self.send_next(peer)
            || self.peers[peer].has_parcels && self.send_queued_parcel(peer)
        {
            moved = true;
        }
        self.stream_next(peer) || moved
    }

    #[inline(always)]
    fn send_answer(&mut self, peer: Peer) -> bool {
        let state = &self.peers[peer];
        if let Some(slot) = state.replies.first() {
            match self.requests[slot].state {
                State::Cancelling => self.send_cancel(peer, slot),
                State::SendingPulled => self.send_pulled(peer, slot),
                State::SendingAdd | State::SendingAdded => self.send_number(peer, slot),
                State::Anchor(_) => self.send_clear_partitions(peer, slot),
                _ => self.send_cts(peer, slot),
            }
        } else if state.credit.is_due() {
            self.send_credit(peer)
        // The token shows that a rank is inside MPI, so the helper does not pass it on.
        } else if state.awaits_token && !self.is_helping() {
            self.send_token(peer)
        } else if let Some(slot) = state.cancelled.first()
            && let Content::Rendezvous(rts) = self.unexpected.messages[slot].content
            && self.send_control(peer, Packet::SendCancelled { sender: rts.sender })
        {
            self.peers[peer].cancelled.remove(&mut self.unexpected.messages, slot);
            self.unexpected.messages.remove(slot);
            true
        } else {
            false
        }
    }
}
