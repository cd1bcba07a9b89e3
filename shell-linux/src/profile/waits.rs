//! Why one call has waited, and for whom.
//!
//! A wait is explained by what ends it, so no rank needs another's clock.
//!
//! ```text
//!   a receive or a send:  |--- late sender, or late receiver ---|--- transfer ---|
//!                       begins              the last of its peers is ready      ends
//!
//!   a collective:         |--- for rank 3 ---|- for rank 1 -|--- transfer ---|
//!                       begins          hears from 3    hears from 1        ends
//! ```

use rondo_core::seam::{Observation, Role, Traced};

use super::stored::Cause;

/// A part of a call's waiting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Wait {
    pub cause: Cause,
    pub peer: Option<u32>,
    pub ticks: u64,
    /// When it was over.
    pub until: u64,
}

/// A message of the program's that a call has started or completed.
#[derive(Clone, Copy)]
pub(super) enum Message {
    Started(Traced),
    Sent(Traced),
    /// With the stamp of its match.
    Received(Traced, u64),
}

/// What the engine has observed in one call.
#[derive(Default)]
pub(super) struct CallLog {
    /// That of its communicator.
    pub context: Option<u64>,
    /// The size of all that it has completed.
    pub completed: Option<u64>,
    pub messages: Vec<Message>,
    /// Until [`CallLog::explain`], only the waits in collectives.
    pub waits: Vec<Wait>,
    explained: u64,
    is_collective: bool,
    /// The peer that was the last to be ready, among those of its sends and receives, and when.
    latest: Option<(Cause, u32, u64)>,
}

impl CallLog {
    #[inline]
    pub fn clear(&mut self) {
        (self.context, self.completed, self.latest) = (None, None, None);
        (self.explained, self.is_collective) = (0, false);
        self.messages.clear();
        self.waits.clear();
    }

    /// The call has `waited` for so many ticks by `now`.
    #[inline(always)]
    pub fn observe(&mut self, observation: Observation, waited: u64, now: u64) {
        match observation {
            Observation::Sending(message) => {
                self.context.get_or_insert(message.context);
                self.messages.push(Message::Started(message));
            }
            Observation::Receiving(context) => _ = self.context.get_or_insert(context),
            Observation::Collective(context) => {
                self.context.get_or_insert(context);
                self.is_collective = true;
            }
            Observation::Heard(peer) if waited > self.explained => {
                let ticks = waited - std::mem::replace(&mut self.explained, waited);
                match self.waits.last_mut().filter(|last| last.peer == Some(peer)) {
                    Some(last) => (last.ticks, last.until) = (last.ticks + ticks, now),
                    None => self.waits.push(Wait {
                        cause: Cause::LateArrival,
                        peer: Some(peer),
                        ticks,
                        until: now,
                    }),
                }
            }
            Observation::Heard(_) => {}
            Observation::Found(message) => self.note_ready(Cause::LateSender, &message, now),
            Observation::Received(message) => {
                self.note_ready(Cause::LateSender, &message, now);
                self.messages.push(Message::Received(message, now));
            }
            Observation::Completed(role, message, stamp) => {
                self.completed = Some(self.completed.unwrap_or(0).saturating_add(message.bytes));
                match role {
                    Role::Send => {
                        self.note_ready(Cause::LateReceiver, &message, stamp);
                        self.messages.push(Message::Sent(message));
                    }
                    Role::Receive => {
                        self.note_ready(Cause::LateSender, &message, stamp);
                        self.messages.push(Message::Received(message, stamp));
                    }
                    Role::Collective => {
                        self.context.get_or_insert(message.context);
                        self.is_collective = true;
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn note_ready(&mut self, cause: Cause, message: &Traced, stamp: u64) {
        self.context.get_or_insert(message.context);
        if self.latest.is_none_or(|(.., latest)| stamp > latest) {
            self.latest = Some((cause, message.peer, stamp));
        }
    }

    /// The rank that the call had most to do with.
    #[inline]
    pub fn peer(&self) -> Option<u32> {
        match (self.latest, self.messages.first()) {
            (Some((_, peer, _)), _) => Some(peer),
            (None, Some(Message::Started(message))) => Some(message.peer),
            _ => None,
        }
    }

    /// Makes `waits` add up to the ticks that the call has `waited` between `begin` and `end`.
    #[inline(always)]
    pub fn explain(&mut self, waited: u64, (begin, end): (u64, u64)) {
        if waited == 0 {
            return;
        }
        // A collective that has moved in the background is not what a send or a receive has waited for.
        if !self.is_collective && self.latest.is_some() {
            self.waits.clear();
            self.explained = 0;
        }
        let mut left = waited.saturating_sub(self.explained);
        if let Some((cause, peer, until)) = self.latest {
            let from = self.waits.last().map_or(begin, |wait| wait.until);
            let ticks = left.min(until.saturating_sub(from));
            self.waits.extend((ticks > 0).then_some(Wait {
                cause,
                peer: Some(peer),
                ticks,
                until,
            }));
            left -= ticks;
        }
        if left > 0 {
            let has_peers = self.is_collective || self.latest.is_some();
            let cause = if has_peers { Cause::Transfer } else { Cause::Other };
            self.waits.push(Wait { cause, peer: self.peer(), ticks: left, until: end });
        }
    }
}

#[cfg(test)]
mod tests {
    use Cause::*;
    use Observation::*;

    use super::*;

    fn from(peer: u32) -> Traced {
        Traced { peer, tag: 0, context: 0, in_collective: false, bytes: 8 }
    }

    /// A call that waits all the time, from 100 to 200.
    fn explained(observations: &[(u64, Observation)]) -> Vec<(Cause, Option<u32>, u64)> {
        let mut log = CallLog::default();
        observations.iter().for_each(|(now, it)| log.observe(*it, now - 100, *now));
        log.explain(100, (100, 200));
        log.waits.iter().map(|wait| (wait.cause, wait.peer, wait.ticks)).collect()
    }

    #[test]
    fn the_last_peer_to_be_ready_is_the_late_one() {
        let all = [(Role::Receive, 1, 130), (Role::Send, 2, 170), (Role::Receive, 3, 40)];
        let all = all.map(|(role, peer, stamp)| (200, Completed(role, from(peer), stamp)));
        assert_eq!(explained(&all), [(LateReceiver, Some(2), 70), (Transfer, Some(2), 30)]);
        assert_eq!(explained(&all[2..]), [(Transfer, Some(3), 100)]);
    }

    #[test]
    fn a_collective_waits_for_each_peer_in_turn() {
        let heard = [(100, Collective(0)), (150, Heard(3)), (160, Heard(3)), (190, Heard(1))];
        let parts = [(LateArrival, Some(3), 60), (LateArrival, Some(1), 30), (Transfer, None, 10)];
        assert_eq!(explained(&heard), parts);
    }

    #[test]
    fn a_collective_in_the_background_is_not_blamed() {
        let heard = [(150, Heard(3)), (200, Completed(Role::Receive, from(1), 200))];
        assert_eq!(explained(&heard), [(LateSender, Some(1), 100)]);
        assert_eq!(explained(&[]), [(Other, None, 100)]);
    }
}
