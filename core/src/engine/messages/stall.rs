//! How a rank that waits to finish finds out that the others never will: termination detection by
//! a counting token.
//!
//! It sends a token round the ring of its job's ranks. Each adds the number of packets that it has
//! ever received, and passes the token on, which it can do only from inside MPI. If two rounds,
//! some time apart, give the same total, then every rank waits and nothing has moved in between.
//! The token's origin then sends that news round the ring.
//!
//! Several ranks may start tokens. Only that of the highest is passed on, so a round costs one
//! packet a rank, and a job in which nobody waits long to finish sends none.

use super::Messages;
use super::packet::Packet;
use crate::rank::Peer;
use crate::seam::Shell;

pub(super) struct StallDetector {
    /// This rank, and the one that follows it in the ring.
    pub(super) own: Peer,
    next: Peer,
    /// The size of the job.
    pub(super) ranks: u32,
    /// Grows with every packet that arrives, except those that are still counted in a peer's `owed`.
    pub traffic: u64,
    /// The highest rank that is known to start tokens.
    origin: Peer,
    /// Whether this rank's own token is on its way, and the total that it last came back with.
    under_way: bool,
    total: Option<u64>,
    /// What the next rank has yet to be sent.
    unsent: Option<Packet>,
    stuck: bool,
}

impl StallDetector {
    pub(super) fn new(own: Peer, job_size: u32) -> Self {
        let (next, origin) = (Peer((own.0 + 1) % job_size), Peer(0));
        Self {
            own,
            ranks: job_size,
            next,
            traffic: 0,
            origin,
            under_way: false,
            total: None,
            unsent: None,
            stuck: false,
        }
    }
}

impl<S: Shell> Messages<S> {
    /// Whether a token has found that nothing moves any more.
    pub(crate) fn is_stuck(&self) -> bool {
        self.stall.stuck
    }

    /// Whether this rank's token is at home, and no higher rank is known to start tokens.
    pub(crate) fn may_start_token(&self) -> bool {
        !self.stall.under_way && self.stall.origin <= self.stall.own
    }

    pub(crate) fn start_token(&mut self) {
        (self.stall.origin, self.stall.under_way) = (self.stall.own, true);
        self.pass_token(self.stall.own, 0);
    }

    #[cold]
    pub(super) fn on_token(&mut self, origin: Peer, total: u64) {
        if origin < self.stall.origin {
            return;
        }
        self.stall.origin = origin;
        if origin != self.stall.own {
            return self.pass_token(origin, total);
        }
        self.stall.under_way = false;
        if self.stall.total.replace(total) == Some(total) {
            self.on_stuck();
        }
    }

    #[cold]
    pub(super) fn on_stuck(&mut self) {
        if !self.stall.stuck {
            self.pass_on(Packet::Stuck);
            self.stall.stuck = true;
        }
    }

    fn pass_token(&mut self, origin: Peer, total: u64) {
        // A direct transfer moves no packets, however long it takes.
        self.stall.traffic += u64::from(self.direct.fetching);
        let owed = self.peers.used().map(|peer| peer.credit.owed);
        let total = owed.chain([self.stall.traffic]).fold(total, u64::wrapping_add);
        self.pass_on(Packet::Token { origin, total });
    }

    fn pass_on(&mut self, packet: Packet) {
        if !self.stall.stuck {
            let next = self.stall.next;
            (self.stall.unsent, self.peers[next].awaits_token) = (Some(packet), true);
            self.flush(next);
        }
    }

    /// Sends what the next rank is owed, and says whether there was room.
    #[cold]
    pub(super) fn send_token(&mut self, next: Peer) -> bool {
        let sent = self.stall.unsent.is_none_or(|packet| self.send_control(next, packet));
        self.peers[next].awaits_token = !sent;
        sent
    }
}
