//! The receives that wait for a message.

use super::table::{Keyed, Table};
use super::{Pattern, WILD_BOTH, WILD_PEER, WILD_TAG};
use crate::engine::messages::request::Request;
use crate::store::{Region, Slab, Slot};

impl Keyed for Request {
    #[inline(always)]
    fn pattern(&self) -> &Pattern {
        &self.pattern
    }
}

pub(in crate::engine::messages) struct Posted {
    /// A wildcard is hashed like any other peer or tag.
    table: Table<Request>,
    /// How many of the receives have a wildcard, and how many have each kind of them.
    wild: u32,
    of_kind: [u32; WILD_BOTH + 1],
    postings: u64,
}

impl Posted {
    pub(in crate::engine::messages) fn storage_bytes(requests: u32) -> usize {
        Table::<Request>::storage_bytes(requests)
    }

    pub(in crate::engine::messages) fn new(
        region: &mut Region,
        requests: &Slab<Request>,
    ) -> Option<Self> {
        Some(Self { table: Table::new(region, requests)?, wild: 0, of_kind: [0; _], postings: 0 })
    }

    pub(in crate::engine::messages) fn len(&self) -> usize {
        self.table.len()
    }

    #[inline(always)]
    pub(in crate::engine::messages) fn is_empty(&self) -> bool {
        self.table.len() == 0
    }

    #[inline(always)]
    pub(in crate::engine::messages) fn insert(
        &mut self,
        requests: &mut Slab<Request>,
        slot: Slot<Request>,
    ) {
        self.postings += 1;
        requests[slot].posting = self.postings;
        if requests[slot].pattern.is_wild() {
            self.wild += 1;
            self.of_kind[requests[slot].pattern.kind()] += 1;
        }
        self.table.insert(requests, slot)
    }

    pub(in crate::engine::messages) fn remove(
        &mut self,
        requests: &mut Slab<Request>,
        slot: Slot<Request>,
    ) {
        if requests[slot].pattern.is_wild() {
            self.wild -= 1;
            self.of_kind[requests[slot].pattern.kind()] -= 1;
        }
        self.table.remove(requests, slot)
    }

    /// The earliest receive that takes `message`.
    #[inline(always)]
    pub(in crate::engine::messages) fn find(
        &mut self,
        requests: &Slab<Request>,
        message: &Pattern,
    ) -> Option<Slot<Request>> {
        let mut earliest = self.table.find(requests, message, |_| true);
        for kind in [WILD_PEER, WILD_TAG, WILD_BOTH] {
            if self.of_kind[kind] != 0
                && let Some(wild) = self.table.find(requests, &message.widened(kind), |_| true)
                && earliest.is_none_or(|other| requests[wild].posting < requests[other].posting)
            {
                earliest = Some(wild);
            }
        }
        earliest
    }

    /// Removes the earliest receive that takes `message`.
    #[inline(always)]
    pub(in crate::engine::messages) fn take(
        &mut self,
        requests: &mut Slab<Request>,
        message: &Pattern,
    ) -> Option<Slot<Request>> {
        if self.wild != 0 {
            return self.take_among_wildcards(requests, *message);
        }
        let slot = self.table.find(requests, message, |_| true)?;
        self.table.remove(requests, slot);
        Some(slot)
    }

    #[inline(never)]
    fn take_among_wildcards(
        &mut self,
        requests: &mut Slab<Request>,
        message: Pattern,
    ) -> Option<Slot<Request>> {
        self.find(requests, &message).inspect(|slot| self.remove(requests, *slot))
    }
}
