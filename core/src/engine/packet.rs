//! The packets of the three protocols.
//!
//! ```text
//! eager        Short, or Long and then Body ...
//! pipelined    Offer  >   < Accept   Data ... >
//! single copy  Offer  >   (the receiver fetches)   < Accept of 0 bytes
//! ```

use crate::communicator::Context;
use crate::seam::{Arrival, Header, Key};

/// Ranks have this many bits in a header.
pub(crate) const RANK_BITS: u32 = 24;

/// What a message is matched by, apart from the peer that it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Envelope {
    pub context: Context,
    pub tag: u32,
    /// The sender's rank in the communicator, for the status.
    pub source: u32,
}

/// The sender's half of a rendezvous.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Offer {
    pub sender: u32,
    pub key: Option<Key>,
}

/// `sender` and `receiver` are the handles of the two requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Packet {
    /// A whole message, in the payload.
    Short(Envelope),
    /// A message whose bytes follow at once, before any other from this peer.
    Long { envelope: Envelope, size: u64 },
    /// The next bytes of the `Long` message.
    Body,
    /// A message that waits for its receive.
    Offer { envelope: Envelope, size: u64, offer: Offer },
    /// Asks for the first `wanted` bytes of an offer, after which the send is complete.
    Accept { sender: u32, receiver: u32, wanted: u64 },
    /// The next bytes of an accepted offer.
    Data { receiver: u32 },
    /// Asks to take back an offer. If it has been matched, there is no answer.
    Retract { envelope: Envelope, sender: u32 },
    /// The offer has been taken back.
    Retracted { sender: u32 },
    /// Returns eager credit.
    Credit(u64),
    /// The token of a roll call, with the traffic of the ranks that it has passed.
    Roll { caller: u32, total: u64 },
    /// A roll call has found that nothing moves any more.
    Stuck,
}

mod kind {
    pub(super) const SHORT: u64 = 1;
    pub(super) const LONG: u64 = 2;
    pub(super) const BODY: u64 = 3;
    pub(super) const OFFER: u64 = 4;
    pub(super) const OFFER_DIRECT: u64 = 5;
    pub(super) const ACCEPT: u64 = 6;
    pub(super) const DATA: u64 = 7;
    pub(super) const RETRACT: u64 = 8;
    pub(super) const RETRACTED: u64 = 9;
    pub(super) const CREDIT: u64 = 10;
    pub(super) const ROLL: u64 = 11;
    pub(super) const STUCK: u64 = 12;
}

const KIND_SHIFT: u32 = u32::BITS + RANK_BITS;

/// Fields that do not fit in the header, which travel as the payload, and how many there are.
pub(crate) type Words = ([u64; 4], usize);

impl Packet {
    #[inline(always)]
    pub(crate) fn emit(&self) -> (Header, Words) {
        let plain =
            |kind: u64, wide: u64, narrow: u32| [wide, kind << KIND_SHIFT | u64::from(narrow)];
        let addressed = |kind: u64, Envelope { context, tag, source }| {
            [context.0, kind << KIND_SHIFT | u64::from(source) << u32::BITS | u64::from(tag)]
        };
        let none = ([0; 4], 0);
        let one = |word| ([word, 0, 0, 0], 1);
        match *self {
            Self::Short(envelope) => (addressed(kind::SHORT, envelope), none),
            Self::Long { envelope, size } => (addressed(kind::LONG, envelope), one(size)),
            Self::Body => (plain(kind::BODY, 0, 0), none),
            Self::Offer { envelope, size, offer: Offer { sender, key } } => match key {
                None => (addressed(kind::OFFER, envelope), ([size, sender.into(), 0, 0], 2)),
                Some([a, b]) => {
                    (addressed(kind::OFFER_DIRECT, envelope), ([size, sender.into(), a, b], 4))
                }
            },
            Self::Accept { sender, receiver, wanted } => {
                (plain(kind::ACCEPT, wanted, sender), one(receiver.into()))
            }
            Self::Data { receiver } => (plain(kind::DATA, 0, receiver), none),
            Self::Retract { envelope, sender } => {
                (addressed(kind::RETRACT, envelope), one(sender.into()))
            }
            Self::Retracted { sender } => (plain(kind::RETRACTED, 0, sender), none),
            Self::Credit(bytes) => (plain(kind::CREDIT, bytes, 0), none),
            Self::Roll { caller, total } => (plain(kind::ROLL, total, caller), none),
            Self::Stuck => (plain(kind::STUCK, 0, 0), none),
        }
    }

    /// The envelope of a `Short` packet, for the paths that care about no other kind.
    #[inline(always)]
    pub(crate) fn parse_short(header: Header) -> Option<Envelope> {
        (header[1] >> KIND_SHIFT == kind::SHORT).then(|| envelope(header))
    }

    /// # Safety
    /// The arrival has not been released.
    #[inline(always)]
    pub(crate) unsafe fn parse(arrival: &Arrival) -> Option<Self> {
        let (envelope, wide, narrow) =
            (envelope(arrival.header), arrival.header[0], arrival.header[1] as u32);
        // SAFETY: each arm that reads a word has matched a length that covers it.
        let word = |index| unsafe { arrival.payload.cast::<u64>().add(index).read_unaligned() };
        let offer = |key| Self::Offer {
            envelope,
            size: word(0),
            offer: Offer { sender: word(1) as u32, key },
        };
        Some(match (arrival.header[1] >> KIND_SHIFT, arrival.len) {
            (kind::SHORT, _) => Self::Short(envelope),
            (kind::LONG, 8) => Self::Long { envelope, size: word(0) },
            (kind::BODY, _) => Self::Body,
            (kind::OFFER, 16) => offer(None),
            (kind::OFFER_DIRECT, 32) => offer(Some([word(2), word(3)])),
            (kind::ACCEPT, 8) => {
                Self::Accept { sender: narrow, receiver: word(0) as u32, wanted: wide }
            }
            (kind::DATA, _) => Self::Data { receiver: narrow },
            (kind::RETRACT, 8) => Self::Retract { envelope, sender: word(0) as u32 },
            (kind::RETRACTED, 0) => Self::Retracted { sender: narrow },
            (kind::CREDIT, 0) => Self::Credit(wide),
            (kind::ROLL, 0) => Self::Roll { caller: narrow, total: wide },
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
        source: (rest >> u32::BITS) as u32 % (1 << RANK_BITS),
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
            source: (1 << RANK_BITS) - 1,
        };
        let (sender, receiver, size) = (u32::MAX, u32::MAX - 2, u64::MAX - 3);
        for packet in [
            Packet::Short(envelope),
            Packet::Long { envelope, size },
            Packet::Body,
            Packet::Offer { envelope, size, offer: Offer { sender, key: None } },
            Packet::Offer { envelope, size, offer: Offer { sender, key: Some([7, u64::MAX]) } },
            Packet::Accept { sender, receiver, wanted: size },
            Packet::Data { receiver },
            Packet::Retract { envelope, sender },
            Packet::Retracted { sender },
            Packet::Credit(size),
            Packet::Roll { caller: sender, total: size },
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
