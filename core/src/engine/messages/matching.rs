//! MPI's matching rules: receives that wait for a message, and messages that wait for a receive.
//!
//! Both are hashed by (context, peer, tag) into first-in, first-out chains. Wildcard receives keep
//! a list of their own, and search a list of the waiting messages in order of arrival.

use core::ptr::NonNull;

use super::packet::{Envelope, Rts};
use super::request::Request;
use crate::communicator::Context;
use crate::datatype::Signature;
use crate::rank::{Peer, Rank};
use crate::store::{Backing, Link, Linked, List, Region, Slab, Slot, bytes_for};

/// Stands for any tag.
pub(crate) const ANY_TAG: u32 = u32::MAX;

/// Which messages a receive takes, or where a send goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pattern {
    pub context: Context,
    pub peer: Peer,
    pub tag: u32,
}

impl Pattern {
    #[inline(always)]
    pub(in crate::engine) fn of(peer: Peer, envelope: &Envelope) -> Self {
        Self { context: envelope.context, peer, tag: envelope.tag }
    }

    #[inline(always)]
    fn is_wild(&self) -> bool {
        self.peer == Peer::ANY || self.tag == ANY_TAG
    }

    #[inline(always)]
    pub(super) fn takes(&self, message: &Self) -> bool {
        self.context == message.context
            && (self.peer == message.peer || self.peer == Peer::ANY)
            && (self.tag == message.tag || self.tag == ANY_TAG)
    }

    #[inline(always)]
    fn hash(&self) -> usize {
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
        let word =
            self.context.0.rotate_left(23) ^ (u64::from(self.peer.0) << 32 | u64::from(self.tag));
        let product = u128::from(word) * u128::from(GOLDEN);
        (product as u64 >> 32 ^ (product >> 64) as u64) as usize
    }
}

/// A message that arrived before its receive.
pub(super) struct UnexpectedMessage {
    pub pattern: Pattern,
    pub source: Rank,
    pub size: u64,
    pub content: Content,
    /// Taken out of matching by a matched probe.
    pub reserved: bool,
    /// Whether it takes spare memory, and none of its sender's credit.
    pub in_spare: bool,
    pub links: [Link<Self>; 2],
}

#[derive(Clone, Copy)]
pub(super) enum Content {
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

const BY_ARRIVAL: usize = 1;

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

trait Keyed: Linked {
    fn pattern(&self) -> &Pattern;
}

impl Keyed for UnexpectedMessage {
    #[inline(always)]
    fn pattern(&self) -> &Pattern {
        &self.pattern
    }
}

impl Keyed for Request {
    #[inline(always)]
    fn pattern(&self) -> &Pattern {
        &self.pattern
    }
}

/// Chains that double in number, within lent room, whenever the entries outnumber them. A job
/// with few outstanding messages touches a cache line or two.
struct Table<T> {
    chains: NonNull<List<T>>,
    mask: usize,
    len: usize,
    backing: Backing,
}

impl<T: Keyed> Table<T> {
    /// Enough for the entries of a full slab never to outnumber the chains.
    fn room(slab_capacity: u32) -> usize {
        (slab_capacity as usize).next_power_of_two()
    }

    fn new(region: &mut Region, slab: &Slab<T>) -> Option<Self> {
        let (chains, backing) =
            (region.reserve_array(Self::room(slab.capacity()))?, region.backing());
        // SAFETY: there is room for at least one chain.
        unsafe { backing.commit(chains, 1).then(|| chains.write(List::EMPTY)) }?;
        Some(Self { chains, mask: 0, len: 0, backing })
    }

    #[inline(always)]
    fn chain(&mut self, pattern: &Pattern) -> &mut List<T> {
        // SAFETY: the chains up to the mask are initialized.
        unsafe { self.chains.add(pattern.hash() & self.mask).as_mut() }
    }

    #[inline(always)]
    fn insert(&mut self, slab: &mut Slab<T>, slot: Slot<T>) {
        if self.len > self.mask {
            self.grow(slab);
        }
        self.len += 1;
        self.chain(slab[slot].pattern()).push(slab, slot);
    }

    #[inline(always)]
    fn remove(&mut self, slab: &mut Slab<T>, slot: Slot<T>) {
        self.len -= 1;
        self.chain(slab[slot].pattern()).remove(slab, slot);
    }

    #[inline(always)]
    fn find(
        &mut self,
        slab: &Slab<T>,
        pattern: &Pattern,
        wanted: impl Fn(&T) -> bool,
    ) -> Option<Slot<T>> {
        self.chain(pattern).find(slab, |entry| entry.pattern() == pattern && wanted(entry))
    }

    /// Deals each chain, in order, between itself and its new twin. Without memory for the twins,
    /// the chains just get longer.
    #[cold]
    fn grow(&mut self, slab: &mut Slab<T>) {
        let count = self.mask + 1;
        // SAFETY: the slab holds more than `count` entries, so there is room for twice that.
        if !unsafe { self.backing.commit(self.chains.add(count), count) } {
            return;
        }
        self.mask += count;
        for index in 0..count {
            // SAFETY: as above.
            let mut old = unsafe {
                self.chains.add(index + count).write(List::EMPTY);
                self.chains.add(index).replace(List::EMPTY)
            };
            while let Some(slot) = old.pop(slab) {
                self.chain(slab[slot].pattern()).push(slab, slot);
            }
        }
    }
}

/// The receives that wait for a message.
pub(super) struct Posted {
    exact: Table<Request>,
    wild: List<Request>,
    wild_len: usize,
    postings: u64,
}

impl Posted {
    pub(super) fn storage_bytes(requests: u32) -> usize {
        bytes_for::<List<Request>>(Table::<Request>::room(requests))
    }

    pub(super) fn new(region: &mut Region, requests: &Slab<Request>) -> Option<Self> {
        let exact = Table::new(region, requests)?;
        Some(Self { exact, wild: List::EMPTY, wild_len: 0, postings: 0 })
    }

    pub(super) fn len(&self) -> usize {
        self.exact.len + self.wild_len
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.exact.len == 0 && self.wild.is_empty()
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, requests: &mut Slab<Request>, slot: Slot<Request>) {
        self.postings += 1;
        requests[slot].posting = self.postings;
        if requests[slot].pattern.is_wild() {
            self.wild_len += 1;
            self.wild.push(requests, slot)
        } else {
            self.exact.insert(requests, slot)
        }
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, requests: &mut Slab<Request>, slot: Slot<Request>) {
        if requests[slot].pattern.is_wild() {
            self.wild_len -= 1;
            self.wild.remove(requests, slot)
        } else {
            self.exact.remove(requests, slot)
        }
    }

    /// Whether a waiting receive may take a message that `pattern` takes.
    pub(super) fn competes(&mut self, requests: &Slab<Request>, pattern: &Pattern) -> bool {
        if pattern.is_wild() {
            return !self.is_empty();
        }
        self.exact.find(requests, pattern, |_| true).is_some()
            || self.wild.find(requests, |wild| wild.pattern.takes(pattern)).is_some()
    }

    /// Removes the earliest receive that takes `message`.
    #[inline(always)]
    pub(super) fn take(
        &mut self,
        requests: &mut Slab<Request>,
        message: &Pattern,
    ) -> Option<Slot<Request>> {
        let exact = self.exact.find(requests, message, |_| true);
        if !self.wild.is_empty() {
            let before = exact.map_or(u64::MAX, |slot| requests[slot].posting);
            let wild = self
                .wild
                .find(requests, |wild| wild.posting > before || wild.pattern.takes(message));
            if let Some(wild) = wild.filter(|wild| requests[*wild].posting < before) {
                self.wild_len -= 1;
                self.wild.remove(requests, wild);
                return Some(wild);
            }
        }
        self.exact.remove(requests, exact?);
        exact
    }
}

/// The messages that wait for a receive.
pub(super) struct Unexpected {
    pub messages: Slab<UnexpectedMessage>,
    table: Table<UnexpectedMessage>,
    arrivals: List<UnexpectedMessage, BY_ARRIVAL>,
}

impl Unexpected {
    pub(super) fn storage_bytes(envelopes: u32) -> usize {
        Slab::<UnexpectedMessage>::storage_bytes(envelopes)
            + bytes_for::<List<UnexpectedMessage>>(Table::<UnexpectedMessage>::room(envelopes))
    }

    pub(super) fn new(region: &mut Region, envelopes: u32) -> Option<Self> {
        let messages = Slab::new(region, envelopes)?;
        Some(Self { table: Table::new(region, &messages)?, messages, arrivals: List::EMPTY })
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.arrivals.is_empty()
    }

    pub(super) fn len(&self) -> usize {
        self.table.len
    }

    pub(super) fn insert(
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
            links: [Link::NONE; 2],
        })?;
        self.table.insert(&mut self.messages, slot);
        self.arrivals.push(&mut self.messages, slot);
        Some(slot)
    }

    /// The earliest message that `pattern` takes.
    #[inline(always)]
    pub(super) fn find(&mut self, pattern: &Pattern) -> Option<Slot<UnexpectedMessage>> {
        if self.is_empty() {
            None
        } else if pattern.is_wild() {
            self.arrivals.find(&self.messages, |message| pattern.takes(&message.pattern))
        } else {
            self.table.find(&self.messages, pattern, |_| true)
        }
    }

    /// The message whose request to send came from the request `sender`.
    pub(super) fn find_rts(
        &mut self,
        pattern: &Pattern,
        sender: u32,
    ) -> Option<Slot<UnexpectedMessage>> {
        let made = |message: &UnexpectedMessage| matches!(message.content, Content::Rendezvous(rts) if rts.sender == sender);
        self.table.find(&self.messages, pattern, made)
    }

    /// Takes a message out of matching. It keeps its entry.
    #[inline]
    pub(super) fn unlink(&mut self, slot: Slot<UnexpectedMessage>) {
        self.table.remove(&mut self.messages, slot);
        self.arrivals.remove(&mut self.messages, slot);
    }
}
