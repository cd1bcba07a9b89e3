//! The performance variables and the types of events. The position of each is its index.

use std::sync::LazyLock;

use rondo::profile::tally::{Queue, Sum};
use rondo_core::seam::{Milestone, Phase};

use crate::frame::*;

/// A type of event. Its number and its bytes are also performance variables.
pub(super) struct EventType {
    pub name: &'static str,
    pub milestone: Milestone,
    /// What has happened, as the end of a sentence that begins with "A message was".
    pub clause: &'static str,
}

const fn event(name: &'static str, milestone: Milestone, clause: &'static str) -> EventType {
    EventType { name, milestone, clause }
}

pub(super) const EVENT_TYPES: &[EventType] = &[
    event("short_send", Milestone::SentShort, "sent eagerly, in one packet"),
    event("eager_send", Milestone::SentEager, "sent eagerly, in several fragments"),
    event("rendezvous_send", Milestone::SentRendezvous, "announced by a request to send"),
    event(
        "credit_fallback",
        Milestone::LackedCredit,
        "small enough to be eager, but sent by rendezvous for lack of credit",
    ),
    event("partition_send", Milestone::SentPartitions, "marked ready, as a run of partitions"),
    event("unexpected_message", Milestone::Unexpected, "taken in before a receive was posted"),
    event("single_copy_receive", Milestone::SingleCopy, "read straight from the sender's buffer"),
    event("pulled_receive", Milestone::Pulled, "read from a sender that was away from MPI"),
];

const QUEUES: [(&str, Queue, &str); 2] = [
    ("posted", Queue::Posted, "receives that wait for a message"),
    ("unexpected", Queue::Unexpected, "messages that wait for a receive"),
];

const PHASES: [(&str, Phase, &str); 5] = [
    ("protocol", Phase::Protocol, "matching, packets, schedules and bookkeeping"),
    ("copy", Phase::Copy, "moving payload"),
    ("reduction", Phase::Reduce, "applying reduction operations"),
    ("wait", Phase::Wait, "polling in vain, yielding and sleeping"),
    ("file", Phase::File, "the file system"),
];

/// What a performance variable measures.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Measure {
    Length(Queue),
    Peak(Queue),
    Sum(Sum),
}

impl Measure {
    pub fn class(self) -> Constant {
        match self {
            Self::Length(_) => T_PVAR_CLASS_LEVEL,
            Self::Peak(_) => T_PVAR_CLASS_HIGHWATERMARK,
            Self::Sum(Sum::Messages(_)) => T_PVAR_CLASS_COUNTER,
            Self::Sum(Sum::Bytes(_)) => T_PVAR_CLASS_AGGREGATE,
            Self::Sum(Sum::Nanos(_)) => T_PVAR_CLASS_TIMER,
        }
    }

    /// A length cannot be started, stopped or written.
    pub fn is_length(self) -> bool {
        matches!(self, Self::Length(_))
    }

    /// The program sees a time in seconds, and all else as a whole number.
    pub fn is_time(self) -> bool {
        matches!(self, Self::Sum(Sum::Nanos(_)))
    }
}

pub(super) struct Variable {
    pub name: String,
    pub description: String,
    pub measure: Measure,
}

pub(super) static VARIABLES: LazyLock<Vec<Variable>> = LazyLock::new(|| {
    let mut all = Vec::new();
    let mut add = |name, description, measure| all.push(Variable { name, description, measure });
    for (name, queue, what) in QUEUES {
        add(format!("{name}_queue_length"), format!("The {what}."), Measure::Length(queue));
        add(format!("{name}_queue_peak"), format!("The most {what}."), Measure::Peak(queue));
    }
    for &EventType { name, milestone, clause } in EVENT_TYPES {
        let (messages, bytes) = (Sum::Messages(milestone), Sum::Bytes(milestone));
        add(
            format!("{name}s"),
            format!("The messages that were {clause}."),
            Measure::Sum(messages),
        );
        let description = format!("The bytes of the messages that were {clause}.");
        add(format!("{name}_bytes"), description, Measure::Sum(bytes));
    }
    for (name, phase, what) in PHASES {
        let description = format!("The seconds that MPI calls have spent on {what}.");
        add(format!("{name}_time"), description, Measure::Sum(Sum::Nanos(phase)));
    }
    all
});
