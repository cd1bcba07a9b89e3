//! How a rank that waits to finish finds out that the others never will.
//!
//! It sends a token round the ring of all ranks. Each adds the number of packets that it has ever
//! received, and passes the token on, which it can do only from inside MPI. If two calls, some time
//! apart, give the same total, then every rank waits and nothing has moved in between. The caller
//! then sends that news round the ring.
//!
//! Several ranks may call the roll. Only the token of the highest is passed on, so a round costs one
//! packet a rank, and a job in which nobody waits long to finish sends none.

use super::Engine;
use super::packet::Packet;
use crate::seam::Shell;

#[derive(Default)]
pub(super) struct RollCall {
    /// Grows with every packet that arrives, except those that are still counted in a peer's `owed`.
    pub traffic: u64,
    /// The highest rank that is known to call the roll.
    caller: u32,
    /// Whether this rank's own token is on its way, and the total that it last came back with.
    under_way: bool,
    total: Option<u64>,
    /// What the next rank has yet to be sent.
    unsent: Option<Packet>,
    stuck: bool,
}

impl<S: Shell> Engine<S> {
    /// Whether a roll call has found that nothing moves any more.
    pub(crate) fn is_stuck(&self) -> bool {
        self.roll_call.stuck
    }

    /// Whether this rank's token is at home, and no higher rank is known to call the roll.
    pub(crate) fn may_call_roll(&self) -> bool {
        !self.roll_call.under_way && self.roll_call.caller <= self.rank
    }

    pub(crate) fn call_roll(&mut self) {
        (self.roll_call.caller, self.roll_call.under_way) = (self.rank, true);
        self.pass_token(self.rank, 0);
    }

    #[cold]
    pub(super) fn on_roll(&mut self, caller: u32, total: u64) {
        if caller < self.roll_call.caller {
            return;
        }
        self.roll_call.caller = caller;
        if caller != self.rank {
            return self.pass_token(caller, total);
        }
        self.roll_call.under_way = false;
        if self.roll_call.total.replace(total) == Some(total) {
            self.on_stuck();
        }
    }

    #[cold]
    pub(super) fn on_stuck(&mut self) {
        if !self.roll_call.stuck {
            self.pass_on(Packet::Stuck);
            self.roll_call.stuck = true;
        }
    }

    fn pass_token(&mut self, caller: u32, total: u64) {
        // A direct transfer moves no packets, however long it takes.
        self.roll_call.traffic += u64::from(self.loans.fetching);
        let owed = (0..self.peers.len() as u32).map(|peer| self.peers[peer].owed);
        let total = owed.chain([self.roll_call.traffic]).fold(total, u64::wrapping_add);
        self.pass_on(Packet::Roll { caller, total });
    }

    fn pass_on(&mut self, packet: Packet) {
        if !self.roll_call.stuck {
            let next = (self.rank + 1) % self.peers.len() as u32;
            (self.roll_call.unsent, self.peers[next].awaits_roll) = (Some(packet), true);
            self.flush(next);
        }
    }

    /// Sends what the next rank is owed, and says whether there was room.
    #[cold]
    pub(super) fn send_roll(&mut self, next: u32) -> bool {
        let sent = self.roll_call.unsent.is_none_or(|packet| self.put(next, packet));
        self.peers[next].awaits_roll = !sent;
        sent
    }
}
