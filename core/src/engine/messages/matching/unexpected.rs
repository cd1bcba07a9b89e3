//! The messages that wait for a receive.
//!
//! Each is in a table by its own pattern, and in a list in the order of arrival. A receive or a probe
//! with a wildcard searches that list, and puts each message that it passes in an *index* for its kind
//! of wildcard. The next such search looks there first, and goes on from where the last one stopped.
//! So a message is passed at most three times, and a program without wildcards keeps no index.
//!
//! ```text
//!   arrivals:   a  b  c  d  e  f
//!               +-----+  ^
//!          in the index  the next search goes on from here
//! ```

use core::ptr::NonNull;

use super::table::{Keyed, Table};
use super::{Pattern, WILD_BOTH, WILD_PEER, WILD_TAG};
use crate::datatype::Signature;
use crate::engine::messages::packet::{Envelope, Rts};
use crate::engine::messages::request::Request;
use crate::rank::{Peer, Rank};
use crate::store::{Link, Linked, List, Region, Slab, Slot};

/// A message that arrived before its receive.
pub(in crate::engine::messages) struct UnexpectedMessage {
    pub pattern: Pattern,
    pub source: Rank,
    pub size: u64,
    pub content: Content,
    /// Taken out of matching by a matched probe.
    pub reserved: bool,
    /// Whether it takes spare memory, and none of its sender's credit.
    pub in_spare: bool,
    /// A bit for the kind of each index that has it.
    indexed: u8,
    links: [Link<Self>; BY_ARRIVAL + 1],
}

#[derive(Clone, Copy)]
pub(in crate::engine::messages) enum Content {
    /// An eager message in the arena, of which `filled` bytes have arrived.
    Eager {
        bytes: NonNull<u8>,
        filled: u64,
    },
    Rendezvous(Rts),
    /// A whole message in spare memory, whose signature has yet to be compared.
    Typed(NonNull<u8>, Signature),
    /// A rendezvous that this request is receiving into spare memory.
    Arriving(Slot<Request>),
}

/// The link of the list of arrivals, after those of the tables.
const BY_ARRIVAL: usize = WILD_BOTH + 1;

impl<const LINK: usize> Linked<LINK> for UnexpectedMessage {
    #[inline(always)]
    fn link(&self) -> &Link<Self> {
        &self.links[LINK]
    }

    #[inline(always)]
    fn link_mut(&mut self) -> &mut Link<Self> {
        &mut self.links[LINK]
    }
}

impl Keyed for UnexpectedMessage {
    #[inline(always)]
    fn pattern(&self) -> &Pattern {
        &self.pattern
    }
}

type Arrivals = List<UnexpectedMessage, BY_ARRIVAL>;

/// The earliest messages, by the pattern with the wildcards of `KIND` that takes them.
struct Index<const KIND: usize> {
    table: Table<UnexpectedMessage, KIND>,
    /// The last of them to have arrived.
    last: Option<Slot<UnexpectedMessage>>,
}

impl<const KIND: usize> Index<KIND> {
    fn new(region: &mut Region, messages: &Slab<UnexpectedMessage>) -> Option<Self> {
        Some(Self { table: Table::new(region, messages)?, last: None })
    }

    fn find(
        &mut self,
        (messages, arrivals): (&mut Slab<UnexpectedMessage>, &Arrivals),
        pattern: &Pattern,
    ) -> Option<Slot<UnexpectedMessage>> {
        if self.last.is_some()
            && let Some(slot) = self.table.find(messages, pattern, |_| true)
        {
            return Some(slot);
        }
        loop {
            let slot =
                self.last.map_or(arrivals.first(), |last| Arrivals::after(messages, last))?;
            if pattern.takes(&messages[slot].pattern) {
                return Some(slot);
            }
            self.table.insert(messages, slot);
            messages[slot].indexed |= 1 << KIND;
            self.last = Some(slot);
        }
    }

    /// The message is still among the arrivals.
    fn remove(&mut self, messages: &mut Slab<UnexpectedMessage>, slot: Slot<UnexpectedMessage>) {
        if messages[slot].indexed & 1 << KIND != 0 {
            self.table.remove(messages, slot);
            if self.last == Some(slot) {
                self.last = Arrivals::before(messages, slot);
            }
        }
    }
}

pub(in crate::engine::messages) struct Unexpected {
    pub messages: Slab<UnexpectedMessage>,
    table: Table<UnexpectedMessage>,
    arrivals: Arrivals,
    indices: (Index<WILD_PEER>, Index<WILD_TAG>, Index<WILD_BOTH>),
}

impl Unexpected {
    pub(in crate::engine::messages) fn storage_bytes(envelopes: u32) -> usize {
        Slab::<UnexpectedMessage>::storage_bytes(envelopes)
            + BY_ARRIVAL * Table::<UnexpectedMessage>::storage_bytes(envelopes)
    }

    pub(in crate::engine::messages) fn new(region: &mut Region, envelopes: u32) -> Option<Self> {
        let messages = Slab::new(region, envelopes)?;
        let table = Table::new(region, &messages)?;
        let indices = (
            Index::new(region, &messages)?,
            Index::new(region, &messages)?,
            Index::new(region, &messages)?,
        );
        Some(Self { table, messages, arrivals: List::EMPTY, indices })
    }

    #[inline(always)]
    pub(in crate::engine::messages) fn is_empty(&self) -> bool {
        self.arrivals.is_empty()
    }

    pub(in crate::engine::messages) fn len(&self) -> usize {
        self.table.len()
    }

    pub(in crate::engine::messages) fn insert(
        &mut self,
        peer: Peer,
        envelope: &Envelope,
        size: u64,
        content: Content,
    ) -> Option<Slot<UnexpectedMessage>> {
        let (pattern, source) = (Pattern::of(peer, envelope), envelope.source);
        let slot = self.messages.insert(|| UnexpectedMessage {
            pattern,
            source,
            size,
            content,
            reserved: false,
            in_spare: false,
            indexed: 0,
            links: [Link::NONE; _],
        })?;
        self.table.insert(&mut self.messages, slot);
        self.arrivals.push(&mut self.messages, slot);
        Some(slot)
    }

    /// The earliest message that `pattern` takes.
    #[inline(always)]
    pub(in crate::engine::messages) fn find(
        &mut self,
        pattern: &Pattern,
    ) -> Option<Slot<UnexpectedMessage>> {
        let first = self.arrivals.first()?;
        if !pattern.is_wild() {
            self.table.find(&self.messages, pattern, |_| true)
        } else if pattern.takes(&self.messages[first].pattern) {
            Some(first)
        } else {
            self.find_wild(*pattern)
        }
    }

    #[inline(never)]
    fn find_wild(&mut self, pattern: Pattern) -> Option<Slot<UnexpectedMessage>> {
        let waiting = (&mut self.messages, &self.arrivals);
        match pattern.kind() {
            WILD_PEER => self.indices.0.find(waiting, &pattern),
            WILD_TAG => self.indices.1.find(waiting, &pattern),
            _ => self.indices.2.find(waiting, &pattern),
        }
    }

    /// The message whose request to send came from the request `sender`.
    pub(in crate::engine::messages) fn find_rts(
        &mut self,
        pattern: &Pattern,
        sender: u32,
    ) -> Option<Slot<UnexpectedMessage>> {
        let made = |message: &UnexpectedMessage| matches!(message.content, Content::Rendezvous(rts) if rts.sender == sender);
        self.table.find(&self.messages, pattern, made)
    }

    /// Takes a message out of matching. It keeps its entry.
    #[inline]
    pub(in crate::engine::messages) fn unlink(&mut self, slot: Slot<UnexpectedMessage>) {
        if self.messages[slot].indexed != 0 {
            self.remove_from_indices(slot);
        }
        self.table.remove(&mut self.messages, slot);
        self.arrivals.remove(&mut self.messages, slot);
    }

    #[cold]
    fn remove_from_indices(&mut self, slot: Slot<UnexpectedMessage>) {
        self.indices.0.remove(&mut self.messages, slot);
        self.indices.1.remove(&mut self.messages, slot);
        self.indices.2.remove(&mut self.messages, slot);
    }
}
