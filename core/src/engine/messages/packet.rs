//! The packets of the three protocols.
//!
//! ```text
//! eager        Short >, or EagerStart >  EagerData ... >
//! pipelined    RequestToSend >   < ClearToSend   RendezvousData ... >
//! synchronous  SynchronousShort >   < ClearToSend for 0 bytes if its receive was posted, or else as pipelined
//! pulled       RequestToSend >   < ClearToSend   (the receiver pulls)   < Pulled
//! single copy  RequestToSend >   (the receiver fetches)   < ClearToSend for 0 bytes
//! ```
//!
//! RTS and CTS are short for the request to send and the clear to send of a rendezvous.

use super::one_sided::Label;
use super::ticket::Ticket;
use crate::communicator::Context;
use crate::datatype::{Outline, Signature};
use crate::rank::{Peer, Rank};
use crate::seam::{Arrival, Header, Key};

/// Ranks have this many bits in a header.
pub(crate) const RANK_BITS: u32 = 24;

/// What a message is matched by, apart from the peer that it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Envelope {
    pub context: Context,
    pub tag: u32,
    /// The sender's rank in the communicator, for the status.
    pub source: Rank,
}

/// What a request to send tells the receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rts {
    /// The handle of the send.
    pub sender: u32,
    pub extra: Extra,
    pub ticket: Ticket,
    /// Whether the message would have been eager, had there been credit for it.
    pub lacks_credit: bool,
}

/// What a request to send may have in its last two words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extra {
    None,
    /// The key of an exposed buffer. It is for a fetch, unless the ticket allows a pull.
    Key(Key),
    /// The message's type signature. Its buffer has a layout, so it is never exposed.
    Signature(Signature),
}

impl Rts {
    /// What a `SynchronousShort` packet stands for. No handle is 0, so this names the one such send that the
    /// sender has outstanding to the receiver.
    pub(super) const BLANK: Self =
        Self { sender: 0, extra: Extra::None, ticket: Ticket::NONE, lacks_credit: false };

    #[inline(always)]
    pub(super) fn key(&self) -> Option<Key> {
        if let Extra::Key(key) = self.extra { Some(key) } else { None }
    }

    /// All but the extra.
    fn word(&self) -> u64 {
        u64::from(self.lacks_credit) << 48 | u64::from(self.ticket.0) << 32 | u64::from(self.sender)
    }

    fn from_word(word: u64, extra: Extra) -> Self {
        Self {
            sender: word as u32,
            extra,
            ticket: Ticket((word >> 32) as u16),
            lacks_credit: word >> 48 != 0,
        }
    }
}

/// `sender` and `receiver` are the handles of the two requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Packet {
    /// A whole message, in the payload.
    Short(Envelope),
    /// The same, and also the request to send of a blocking synchronous send: see [`Rts::BLANK`].
    SynchronousShort(Envelope),
    /// A message whose bytes follow at once, before any other from this peer.
    EagerStart {
        envelope: Envelope,
        size: u64,
    },
    /// The next bytes of the `EagerStart` message.
    EagerData,
    /// A message that waits for its receive.
    RequestToSend {
        envelope: Envelope,
        size: u64,
        rts: Rts,
    },
    /// Asks for the first `wanted` bytes of the message, after which the send is complete.
    ClearToSend {
        sender: u32,
        receiver: u32,
        wanted: u64,
    },
    /// The next bytes of a message that is clear to send, and the bit of its ticket.
    RendezvousData {
        receiver: u32,
        ticket: u64,
    },
    /// The receiver has stopped pulling. It has the `whole` message, or wants all its fragments.
    Pulled {
        sender: u32,
        whole: bool,
    },
    /// Asks to take back a request to send. If it has been matched, there is no answer.
    CancelSend {
        envelope: Envelope,
        sender: u32,
    },
    /// The request to send has been taken back.
    SendCancelled {
        sender: u32,
    },
    /// Returns eager credit.
    Credit(u64),
    /// Asks for the credit that was lent and has not been used, which `Repay` gives back.
    Recall,
    Repay(u64),
    /// Adds to a counter. `counter` and `asker` are the handles of the two requests.
    Add {
        counter: u32,
        asker: u32,
        amount: u64,
    },
    /// Gives the value that the counter had.
    Added {
        asker: u32,
        before: u64,
    },
    /// A part of what the ends of a window's operations send each other, in the payload.
    Parcel(Label),
    /// A partitioned receive of `room` bytes has started. `serial` is from the sender's announcement.
    ClearPartitions {
        sender: u32,
        serial: u32,
        receiver: u32,
        room: u64,
    },
    /// The bytes of a partitioned message from `offset` on. If the message is empty, that is a partition.
    PartitionData {
        receiver: u32,
        offset: u64,
    },
    /// The token of a search for a stall, with the traffic of the ranks that it has passed.
    Token {
        origin: Peer,
        total: u64,
    },
    /// The token has found that nothing moves any more.
    Stuck,
}

mod kind {
    pub(super) const SHORT: u64 = 1;
    pub(super) const EAGER_START: u64 = 2;
    pub(super) const EAGER_DATA: u64 = 3;
    pub(super) const RTS: u64 = 4;
    pub(super) const RTS_WITH_KEY: u64 = 5;
    pub(super) const CTS: u64 = 6;
    pub(super) const RENDEZVOUS_DATA: u64 = 7;
    pub(super) const CANCEL_SEND: u64 = 8;
    pub(super) const SEND_CANCELLED: u64 = 9;
    pub(super) const CREDIT: u64 = 10;
    pub(super) const TOKEN: u64 = 11;
    pub(super) const STUCK: u64 = 12;
    pub(super) const PULLED: u64 = 13;
    pub(super) const RECALL: u64 = 14;
    pub(super) const REPAY: u64 = 15;
    pub(super) const ADD: u64 = 16;
    pub(super) const ADDED: u64 = 17;
    pub(super) const PARCEL: u64 = 18;
    pub(super) const CLEAR_PARTITIONS: u64 = 19;
    pub(super) const PARTITION_DATA: u64 = 20;
    pub(super) const RTS_WITH_SIGNATURE: u64 = 21;
    pub(super) const SYNCHRONOUS_SHORT: u64 = 22;
}

const KIND_SHIFT: u32 = u32::BITS + RANK_BITS;

/// Fields that do not fit in the header, which travel as the payload, and how many there are.
pub(crate) type PayloadWords = ([u64; 4], usize);

impl Packet {
    #[inline(always)]
    pub(crate) fn emit(&self) -> (Header, PayloadWords) {
        let plain =
            |kind: u64, wide: u64, narrow: u32| [wide, kind << KIND_SHIFT | u64::from(narrow)];
        let addressed = |kind: u64, Envelope { context, tag, source }| {
            [context.0, kind << KIND_SHIFT | u64::from(source.0) << u32::BITS | u64::from(tag)]
        };
        let none = ([0; 4], 0);
        let one = |word| ([word, 0, 0, 0], 1);
        match *self {
            Self::Short(envelope) => (addressed(kind::SHORT, envelope), none),
            Self::SynchronousShort(envelope) => {
                (addressed(kind::SYNCHRONOUS_SHORT, envelope), none)
            }
            Self::EagerStart { envelope, size } => {
                (addressed(kind::EAGER_START, envelope), one(size))
            }
            Self::EagerData => (plain(kind::EAGER_DATA, 0, 0), none),
            Self::RequestToSend { envelope, size, rts } => match rts.extra {
                Extra::None => (addressed(kind::RTS, envelope), ([size, rts.word(), 0, 0], 2)),
                Extra::Signature(Signature { hash, outline }) => {
                    let words = [size, rts.word(), hash, outline.0];
                    (addressed(kind::RTS_WITH_SIGNATURE, envelope), (words, 4))
                }
                Extra::Key([a, b]) => {
                    (addressed(kind::RTS_WITH_KEY, envelope), ([size, rts.word(), a, b], 4))
                }
            },
            Self::ClearToSend { sender, receiver, wanted } => {
                (plain(kind::CTS, wanted, sender), one(receiver.into()))
            }
            Self::RendezvousData { receiver, ticket } => {
                (plain(kind::RENDEZVOUS_DATA, ticket, receiver), none)
            }
            Self::Pulled { sender, whole } => (plain(kind::PULLED, whole.into(), sender), none),
            Self::CancelSend { envelope, sender } => {
                (addressed(kind::CANCEL_SEND, envelope), one(sender.into()))
            }
            Self::SendCancelled { sender } => (plain(kind::SEND_CANCELLED, 0, sender), none),
            Self::Credit(bytes) => (plain(kind::CREDIT, bytes, 0), none),
            Self::Recall => (plain(kind::RECALL, 0, 0), none),
            Self::Repay(bytes) => (plain(kind::REPAY, bytes, 0), none),
            Self::Add { counter, asker, amount } => {
                (plain(kind::ADD, amount, counter), one(asker.into()))
            }
            Self::Added { asker, before } => (plain(kind::ADDED, before, asker), none),
            Self::Parcel(label) => {
                let (code, wide, narrow) = label.emit();
                let [wide, rest] = plain(kind::PARCEL, wide, narrow);
                ([wide, rest | u64::from(code) << u32::BITS], none)
            }
            Self::ClearPartitions { sender, serial, receiver, room } => {
                let word = u64::from(serial) << u32::BITS | u64::from(receiver);
                (plain(kind::CLEAR_PARTITIONS, room, sender), one(word))
            }
            Self::PartitionData { receiver, offset } => {
                (plain(kind::PARTITION_DATA, offset, receiver), none)
            }
            Self::Token { origin, total } => (plain(kind::TOKEN, total, origin.0), none),
            Self::Stuck => (plain(kind::STUCK, 0, 0), none),
        }
    }

    /// The envelope of a `Short` packet, for the paths that care about no other kind.
    #[inline(always)]
    pub(crate) fn parse_short(header: Header) -> Option<Envelope> {
        (header[1] >> KIND_SHIFT == kind::SHORT).then(|| envelope(header))
    }

    /// The envelope of a packet that has a whole message, and whether its sender waits for an answer.
    #[inline(always)]
    pub(super) fn parse_whole(header: Header) -> Option<(Envelope, bool)> {
        match header[1] >> KIND_SHIFT {
            kind::SHORT => Some((envelope(header), false)),
            kind::SYNCHRONOUS_SHORT => Some((envelope(header), true)),
            _ => None,
        }
    }

    /// # Safety
    /// The arrival has not been released.
    #[inline(always)]
    pub(crate) unsafe fn parse(arrival: &Arrival) -> Option<Self> {
        let (envelope, wide, narrow) =
            (envelope(arrival.header), arrival.header[0], arrival.header[1] as u32);
        // SAFETY: each arm that reads a word has matched a length that covers it.
        let word = |index| unsafe { arrival.payload.cast::<u64>().add(index).read_unaligned() };
        let rts = |extra| Self::RequestToSend {
            envelope,
            size: word(0),
            rts: Rts::from_word(word(1), extra),
        };
        Some(match (arrival.header[1] >> KIND_SHIFT, arrival.len) {
            (kind::SHORT, _) => Self::Short(envelope),
            (kind::SYNCHRONOUS_SHORT, _) => Self::SynchronousShort(envelope),
            (kind::EAGER_START, 8) => Self::EagerStart { envelope, size: word(0) },
            (kind::EAGER_DATA, _) => Self::EagerData,
            (kind::RTS, 16) => rts(Extra::None),
            (kind::RTS_WITH_KEY, 32) => rts(Extra::Key([word(2), word(3)])),
            (kind::RTS_WITH_SIGNATURE, 32) => {
                rts(Extra::Signature(Signature { hash: word(2), outline: Outline(word(3)) }))
            }
            (kind::CTS, 8) => {
                Self::ClearToSend { sender: narrow, receiver: word(0) as u32, wanted: wide }
            }
            (kind::RENDEZVOUS_DATA, _) => Self::RendezvousData { receiver: narrow, ticket: wide },
            (kind::PULLED, 0) => Self::Pulled { sender: narrow, whole: wide != 0 },
            (kind::CANCEL_SEND, 8) => Self::CancelSend { envelope, sender: word(0) as u32 },
            (kind::SEND_CANCELLED, 0) => Self::SendCancelled { sender: narrow },
            (kind::CREDIT, 0) => Self::Credit(wide),
            (kind::RECALL, 0) => Self::Recall,
            (kind::REPAY, 0) => Self::Repay(wide),
            (kind::ADD, 8) => Self::Add { counter: narrow, asker: word(0) as u32, amount: wide },
            (kind::ADDED, 0) => Self::Added { asker: narrow, before: wide },
            (kind::PARCEL, _) => Self::Parcel(Label::parse(envelope.source.0 as u8, wide, narrow)?),
            (kind::CLEAR_PARTITIONS, 8) => {
                let (serial, receiver) = ((word(0) >> u32::BITS) as u32, word(0) as u32);
                Self::ClearPartitions { sender: narrow, serial, receiver, room: wide }
            }
            (kind::PARTITION_DATA, _) => Self::PartitionData { receiver: narrow, offset: wide },
            (kind::TOKEN, 0) => Self::Token { origin: Peer(narrow), total: wide },
            (kind::STUCK, 0) => Self::Stuck,
            _ => return None,
        })
    }
}

#[inline(always)]
fn envelope([context, rest]: Header) -> Envelope {
    Envelope {
        context: Context(context),
        tag: rest as u32,
        source: Rank((rest >> u32::BITS) as u32 % (1 << RANK_BITS)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_packet_reads_back_with_its_widest_fields() {
        let envelope = Envelope {
            context: Context(u64::MAX),
            tag: u32::MAX - 1,
            source: Rank((1 << RANK_BITS) - 1),
        };
        let (sender, receiver, size) = (u32::MAX, u32::MAX - 2, u64::MAX - 3);
        let extra = Extra::Signature(Signature { hash: size, outline: Outline(u64::MAX) });
        for packet in [
            Packet::Short(envelope),
            Packet::SynchronousShort(envelope),
            Packet::EagerStart { envelope, size },
            Packet::EagerData,
            Packet::RequestToSend { envelope, size, rts: Rts { sender, ..Rts::BLANK } },
            Packet::RequestToSend {
                envelope,
                size,
                rts: Rts {
                    sender,
                    extra: Extra::Key([7, u64::MAX]),
                    ticket: Ticket(u16::MAX),
                    lacks_credit: true,
                },
            },
            Packet::RequestToSend { envelope, size, rts: Rts { extra, ..Rts::BLANK } },
            Packet::ClearToSend { sender, receiver, wanted: size },
            Packet::RendezvousData { receiver, ticket: size },
            Packet::Pulled { sender, whole: true },
            Packet::Add { counter: sender, asker: receiver, amount: size },
            Packet::Added { asker: sender, before: size },
            Packet::ClearPartitions { sender, serial: sender - 1, receiver, room: size },
            Packet::PartitionData { receiver, offset: size },
            Packet::Recall,
            Packet::Repay(size),
            Packet::CancelSend { envelope, sender },
            Packet::SendCancelled { sender },
            Packet::Credit(size),
            Packet::Token { origin: Peer(sender), total: size },
            Packet::Stuck,
        ] {
            let (header, (words, count)) = packet.emit();
            let arrival =
                Arrival { peer: 0, header, payload: words.as_ptr().cast(), len: count * 8 };
            // SAFETY: `words` is alive.
            assert_eq!(unsafe { Packet::parse(&arrival) }, Some(packet));
        }
    }
}
