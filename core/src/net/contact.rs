//! The first datagrams to a peer.
//!
//! An endpoint puts off sends while it connects. So the first datagram is a *greeting*, which is a
//! receipt that takes that wait. The program's first send then does not count as complete before it can
//! leave. If the endpoint [needs a handshake](Endpoint::needs_handshake), the greeting also asks for an
//! answer, and is repeated until anything has come from the peer.

use super::datagrams::Datagrams;
use super::endpoint::Endpoint;
use super::flows::Flow;
use super::frame::RECEIPT;
use super::outbound::Filled;
use crate::rank::Peer;

/// Greetings are repeated after this many polls, and then whenever their number has doubled.
const FIRST_REPEAT: u64 = 1024;

/// How far this rank has come with a peer.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Contact {
    #[default]
    None,
    /// A greeting awaits its answer.
    Asked,
    Made,
}

pub(super) struct Handshakes {
    pub are_needed: bool,
    /// How many peers are [`Contact::Asked`], and the polls since the last of them was.
    unanswered: u32,
    polls: u64,
}

impl Handshakes {
    pub fn new(are_needed: bool) -> Self {
        Self { are_needed, unanswered: 0, polls: 0 }
    }

    pub fn is_waiting(&self) -> bool {
        self.unanswered != 0
    }

    /// A datagram has come from the peer of `flow`.
    #[inline]
    pub fn on_heard(&mut self, flow: &mut Flow) {
        if self.are_needed {
            self.abandon(flow);
            flow.contact = Contact::Made;
        }
    }

    /// Stops counting `flow`, whose contact the caller then replaces.
    #[inline]
    pub fn abandon(&mut self, flow: &Flow) {
        self.unanswered -= u32::from(flow.contact == Contact::Asked);
    }
}

impl<E: Endpoint> Datagrams<E> {
    /// Greets `peer` if that is still to be done, and says whether anything else may follow.
    pub(super) fn make_contact(&mut self, peer: Peer) -> bool {
        if self.peers[peer].contact == Contact::None
            && let Some(slot) = self.claim(peer)
        {
            let flow = &mut self.peers[peer];
            // Nothing will come from a link that has ended.
            if self.handshakes.are_needed && flow.sender.is_some() {
                flow.contact = Contact::Asked;
                self.handshakes.unanswered += 1;
                self.handshakes.polls = 0;
            } else {
                flow.contact = Contact::Made;
            }
            self.dispatch(Filled { slot, peer, len: RECEIPT });
        }
        self.peers[peer].contact == Contact::Made
    }

    /// Counts a poll.
    pub(super) fn repeat_greetings(&mut self) {
        if !self.handshakes.is_waiting() {
            return;
        }
        self.handshakes.polls += 1;
        if self.handshakes.polls < FIRST_REPEAT || !self.handshakes.polls.is_power_of_two() {
            return;
        }
        for flow in 0..self.peers.made() {
            if let Some(peer) = self.peers.peer_of(flow)
                && (self.peers[peer].contact, self.peers[peer].slots) == (Contact::Asked, 0)
            {
                self.send_receipt(peer);
            }
        }
    }
}
