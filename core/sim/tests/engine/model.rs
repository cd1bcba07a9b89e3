//! MPI's matching rules, with plain lists and no notion of a protocol (MPI 4.1, section 3.5).
//!
//! Receives take their messages in the order that they were posted, and each takes the first that
//! is left from its source. Only a wildcard's choice of source is the engine's to make, so that
//! alone is taken from its status.

use rondo_core::runtime::RequestId;
use rondo_core::{Status, Tag};

use crate::setup::{BLANK, Guarded};

/// A request as its user sees it.
pub struct Transfer {
    pub rank: u32,
    pub id: RequestId,
    pub buffer: Guarded,
    pub cancel_asked: bool,
    pub detached: bool,
    /// The status, and the buffer at the moment when it was given.
    pub outcome: Option<(Status, Vec<u8>)>,
}

impl Transfer {
    pub fn is_open(&self) -> bool {
        self.outcome.is_none() && !self.detached
    }

    fn cancelled(&self) -> bool {
        let cancelled = self.outcome.as_ref().is_some_and(|(status, _)| status.cancelled);
        assert!(self.cancel_asked || !cancelled, "a request was cancelled unasked");
        cancelled
    }
}

/// A receiver, one of its communicators, and a source and a tag, of which `None` is any.
#[derive(Clone, Copy, Debug)]
pub struct Pattern {
    pub rank: u32,
    pub comm: usize,
    pub from: Option<u32>,
    pub tag: Option<Tag>,
}

impl Pattern {
    pub fn takes(&self, message: &Self) -> bool {
        (self.rank, self.comm) == (message.rank, message.comm)
            && self.from.is_none_or(|from| Some(from) == message.from)
            && self.tag.is_none_or(|tag| Some(tag) == message.tag)
    }
}

pub struct Message {
    pub envelope: Pattern,
    pub bytes: Vec<u8>,
    pub synchronous: bool,
    pub transfer: usize,
    pub epoch: u32,
}

pub enum Action {
    Receive(usize),
    Probe(Option<Status>),
    /// A matched probe, and the receive of its message once that has started.
    Reserve(Status, Option<usize>),
}

pub struct Posting {
    pub pattern: Pattern,
    pub action: Action,
    pub epoch: u32,
}

/// All that has been done. A new epoch starts whenever the job has come to rest.
#[derive(Default)]
pub struct History {
    pub transfers: Vec<Transfer>,
    pub messages: Vec<Message>,
    pub postings: Vec<Posting>,
    pub epoch: u32,
}

impl History {
    /// Checks a job at rest, whose completed requests have all been noted. Returns the messages
    /// that no receive has taken.
    pub fn check(&self) -> Vec<&Message> {
        let mut left: Vec<&Message> = self.messages.iter().collect();
        let mut reserved = Vec::new();
        for posting in &self.postings {
            match posting.action {
                Action::Probe(found) => self.check_probe(&left, posting, found),
                Action::Reserve(status, receive) => {
                    let message = self.take(&mut left, posting, Some(status.source));
                    let message = message.expect("a matched probe found what nobody sent");
                    assert!(describes(&status, message), "{status:?} from a matched probe");
                    match receive {
                        Some(receive) => self.check_delivery(message, &self.transfers[receive]),
                        None => reserved.push(message),
                    }
                }
                Action::Receive(receive) => {
                    let receive = &self.transfers[receive];
                    let source = receive.outcome.as_ref().map(|(status, _)| status.source);
                    let message = if receive.cancelled() {
                        None
                    } else {
                        self.take(&mut left, posting, source)
                    };
                    match message {
                        Some(message) => self.check_delivery(message, receive),
                        None => check_unmatched(receive),
                    }
                }
            }
        }
        left.retain(|message| !self.transfers[message.transfer].cancelled());
        for message in &left {
            let send = &self.transfers[message.transfer];
            assert!(!send.cancel_asked || send.outcome.is_some(), "a cancelled send hangs");
        }
        for message in left.iter().chain(&reserved).filter(|message| message.synchronous) {
            let send = &self.transfers[message.transfer];
            assert!(send.outcome.is_none(), "a synchronous send completed with no receive");
        }
        left
    }

    /// Whether `posting` could have had a message that was sent in an epoch before `epoch`.
    fn passed_over(&self, left: &[&Message], posting: &Posting, epoch: u32) -> bool {
        left.iter().any(|message| message.epoch < epoch && self.offers(message, posting))
    }

    fn offers(&self, message: &Message, posting: &Posting) -> bool {
        posting.pattern.takes(&message.envelope) && !self.transfers[message.transfer].cancelled()
    }

    fn take<'a>(
        &self,
        left: &mut Vec<&'a Message>,
        posting: &Posting,
        source: Option<u32>,
    ) -> Option<&'a Message> {
        let from = |message: &Message| source.is_none() || message.envelope.from == source;
        let index = left.iter().position(|it| self.offers(it, posting) && from(it))?;
        let message = left.remove(index);
        assert!(
            message.epoch <= posting.epoch || !self.passed_over(left, posting, message.epoch),
            "{:?} waited for a later message while it could have had one",
            posting.pattern
        );
        Some(message)
    }

    fn check_probe(&self, left: &[&Message], probe: &Posting, found: Option<Status>) {
        let Some(status) = found else {
            return assert!(
                !self.passed_over(left, probe, probe.epoch),
                "a probe missed a message"
            );
        };
        let pattern = Pattern { from: Some(status.source), ..probe.pattern };
        // A probe may see a message that is cancelled later.
        let first = left.iter().find(|message| {
            pattern.takes(&message.envelope)
                && (describes(&status, message) || self.offers(message, probe))
        });
        assert!(first.is_some_and(|message| describes(&status, message)), "probed {status:?}");
    }

    fn check_delivery(&self, message: &Message, receive: &Transfer) {
        assert!(!receive.is_open(), "a matched receive hangs: {:?}", message.envelope);
        assert!(!self.transfers[message.transfer].is_open(), "a matched send hangs");
        let got = receive.buffer.read();
        let mut expected = message.bytes.clone();
        expected.resize(got.len(), BLANK);
        assert!(got == expected, "wrong bytes for {:?}", message.envelope);
        if let Some((status, then)) = &receive.outcome {
            assert!(*then == expected, "a receive completed before its bytes had come");
            assert!(describes(status, message) && !status.cancelled, "received {status:?}");
            assert_eq!(status.bytes, got.len().min(message.bytes.len()) as u64);
            assert_eq!(status.check().is_err(), message.bytes.len() > got.len());
        }
    }
}

fn check_unmatched(receive: &Transfer) {
    assert_eq!(receive.outcome.is_some(), receive.cancelled(), "a receive got what nobody sent");
    assert_eq!(receive.cancel_asked, receive.cancelled(), "a cancelled receive hangs");
    assert!(receive.buffer.read().iter().all(|byte| *byte == BLANK));
}

fn describes(status: &Status, message: &Message) -> bool {
    (Some(status.source), Some(status.tag), status.sent)
        == (message.envelope.from, message.envelope.tag, message.bytes.len() as u64)
}
