//! Looking for a message without receiving it (MPI 4.1, 3.8).
//!
//! A program that has probed usually receives next. So an eager message that a probe has been looking
//! for is held in its packet, from which the receive copies it. Any other poll stores it as usual.

use super::Messages;
use super::matching::Pattern;
use super::packet::Packet;
use super::request::{MessageId, Status};
use super::trace::traced;
use crate::seam::{Arrival, Observation, Shell};

impl<S: Shell> Messages<S> {
    /// The earliest waiting message that `pattern` takes.
    pub(crate) fn probe(&mut self, pattern: &Pattern) -> Option<Status> {
        let status = self.find_stored(pattern, false).map(|(_, status)| status);
        let status = status.or_else(|| self.status_of(&self.held?, pattern));
        self.probing = status.is_none().then_some(*pattern);
        status
    }

    /// The same, but nothing else can then match the message.
    pub(crate) fn reserve(&mut self, pattern: &Pattern) -> Option<(MessageId, Status)> {
        if let Some(arrival) = self.held.filter(|held| self.status_of(held, pattern).is_some()) {
            self.held = None;
            self.take_in(&arrival);
        }
        let found = self.find_stored(pattern, true);
        self.probing = found.is_none().then_some(*pattern);
        found
    }

    fn find_stored(&mut self, pattern: &Pattern, reserve: bool) -> Option<(MessageId, Status)> {
        let slot = self.find_unexpected(pattern, reserve)?;
        if reserve {
            self.unexpected.unlink(slot);
            self.unexpected.messages[slot].reserved = true;
        }
        let message = &self.unexpected.messages[slot];
        let status = Status::new(&message.pattern, message.source, message.size, message.size);
        if self.is_probed() {
            self.observe(Observation::Found(traced(message.pattern, message.size)));
        }
        Some((MessageId(self.unexpected.messages.handle(slot)), status))
    }

    /// Holds a packet if it begins the message that the last probe has missed, and says whether it did.
    #[inline(never)]
    pub(super) fn holds_for_probe(&mut self, arrival: &Arrival) -> bool {
        // A tool counts the message as unexpected.
        let sought = self.probing.filter(|_| !self.is_probed());
        let holds = sought.is_some_and(|pattern| self.status_of(arrival, &pattern).is_some());
        if holds {
            (self.held, self.probing) = (Some(*arrival), None);
        }
        holds
    }

    /// That of the eager message which a packet begins, if `pattern` takes it and no receive does.
    fn status_of(&mut self, arrival: &Arrival, pattern: &Pattern) -> Option<Status> {
        // SAFETY: both callers have a packet that has not been released.
        let (envelope, size) = match unsafe { Packet::parse(arrival) }? {
            Packet::Short(envelope) => (envelope, arrival.len as u64),
            Packet::EagerStart { envelope, size } => (envelope, size),
            _ => return None,
        };
        let message = Pattern::of(arrival.sender(), &envelope);
        let is_free =
            pattern.takes(&message) && self.posted.find(&self.requests, &message).is_none();
        is_free.then(|| Status::new(&message, envelope.source, size, size))
    }
}
