//! The transport over reliable datagrams.
//!
//! It adds what an endpoint does not promise. Sequence numbers put each peer's packets back in
//! order. A window bounds what a slow receiver's endpoint has to keep. Whatever the endpoint
//! cannot take at once is offered again at each poll.

use core::ptr::{self, NonNull};

use heapless::{Deque, Vec};

use super::contact::Handshakes;
use super::copies::Copies;
use super::endpoint::{Code, Completion, Endpoint};
use super::flows::Flows;
use super::frame::{PAYLOAD_AT, RECEIPT};
use super::inbound::Received;
use super::outbound::Filled;
use crate::Error;
use crate::rank::Peer;
use crate::seam::{
    Arrival, Fetch, Header, Key, LENT, Limits, MIN_FRAGMENT, NetworkMemory, RemoteCopy, Transport,
};
use crate::settings::Network;
use crate::store::{LINE, Region};

/// Operations are numbered in this order. The first two kinds each have a slot of that number.
pub(super) const RECEIVES: usize = 32;
pub(super) const SENDS: usize = 32;
pub(super) const COPIES: usize = 1024;
pub(super) const SLOTS: usize = RECEIVES + SENDS;

/// The most operations that an [`Endpoint`] has under way.
pub const OPERATIONS: usize = SLOTS + COPIES;

/// The most completions that one poll asks for.
const BATCH: usize = 16;

/// Why the network can no longer be relied on. Packets may have been lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// A packet could not be sent to this rank.
    Send(u32, Code),
    /// The endpoint failed, and did not say with whom.
    Endpoint(Code),
    /// The endpoint's datagrams, of this many bytes, are too small for a packet.
    Small(usize),
    /// A datagram came that no rank of the job would have sent.
    Garbled,
}

/// What has come from a peer, and what has been written to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The engine's packets.
    pub packets: u64,
    /// The bytes of their payloads.
    pub packet_bytes: u64,
    /// The bytes that were read straight from its buffers and windows.
    pub direct_bytes: u64,
    /// The bytes that were written straight into its windows. The peer itself cannot count them.
    pub written_bytes: u64,
}

/// One rank's end of the network.
pub struct Datagrams<E> {
    pub(super) endpoint: E,
    pub(super) peers: Flows,
    pub(super) handshakes: Handshakes,
    pub(super) window: u16,
    pub(super) inject: usize,
    limits: Limits,
    slots: NonNull<u8>,
    stride: usize,

    /// Receive slots that are to be posted, and those that hold a packet, oldest first.
    pub(super) empty: Deque<u32, RECEIVES>,
    pub(super) received: Vec<Received, RECEIVES>,
    /// The slot that the engine is reading.
    pub(super) lent: Option<u32>,

    /// Send slots that are free, those that the endpoint has yet to accept, and whom each is for.
    pub(super) free: Vec<u32, SENDS>,
    pub(super) held: Deque<Filled, SENDS>,
    pub(super) addressees: [Peer; SENDS],
    /// Whether some peer is owed a receipt for which there was no slot.
    pub(super) owing: bool,

    pub(super) copies: Copies,
    /// Whether the endpoint has been polled since the engine last asked for a finished copy.
    polled: bool,
    pub(super) fault: Option<Fault>,
    /// See [`Transport::set_lent`].
    pub(super) on_loan: bool,
}

// SAFETY: the slots and tables are lent to this value alone, and the buffers of its copies
// are left alone by their owners until it has reported the end.
unsafe impl<E: Send> Send for Datagrams<E> {}

/// A slot begins this far into a cache line, so that its payload begins a line.
const SKEW: usize = LINE - PAYLOAD_AT;

impl<E: Endpoint> Datagrams<E> {
    /// The storage that [`Datagrams::new`] takes in a job of `size` ranks.
    pub fn storage_bytes(settings: &Network, size: u32) -> usize {
        let slots = SLOTS * (LINE + Self::fragment(settings, usize::MAX)) + LINE;
        slots + Flows::storage_bytes(size) + Copies::storage_bytes()
    }

    fn fragment(settings: &Network, message: usize) -> usize {
        let wanted = settings.network_fragment.min(1 << 30) as usize;
        Limits::new(0, wanted.min(message.saturating_sub(PAYLOAD_AT)), None).fragment
    }

    /// The end of `rank`. All ranks must have the same settings, and endpoints of the same sizes.
    /// See [`Datagrams::fault`] for an endpoint that turns out to be of no use.
    pub fn new(
        mut endpoint: E,
        (rank, size): (u32, u32),
        settings: &Network,
        mut storage: Region,
    ) -> Result<Self, Error> {
        Error::check_rank(rank, size)?;
        let short = Error::NoStorage { needed: Self::storage_bytes(settings, size) as u64 };
        let sizes = endpoint.sizes();
        let fragment = Self::fragment(settings, sizes.message);
        let stride = LINE + fragment;
        let slots = storage.take_array::<u8>(SLOTS * stride).ok_or(short)?;
        let fault = if sizes.message < PAYLOAD_AT + MIN_FRAGMENT {
            Some(Fault::Small(sizes.message))
        } else {
            endpoint.pin(slots.as_ptr(), SLOTS * stride).err().map(Fault::Endpoint)
        };
        let mut empty = Deque::new();
        empty.extend(0..RECEIVES as u32);
        Ok(Self {
            handshakes: Handshakes::new(endpoint.needs_handshake()),
            endpoint,
            peers: Flows::new(&mut storage, rank, size).ok_or(short)?,
            window: settings.network_window.clamp(2, 1 << 14) as u16,
            inject: sizes.inject,
            limits: Limits::new(
                settings.network_eager_limit,
                fragment,
                settings.network_direct_min,
            ),
            slots,
            stride,
            empty,
            received: Vec::new(),
            lent: None,
            free: (RECEIVES as u32..SLOTS as u32).collect(),
            held: Deque::new(),
            addressees: [Peer(0); SENDS],
            owing: false,
            copies: Copies::new(&mut storage, sizes.message).ok_or(short)?,
            polled: false,
            fault,
            on_loan: false,
        })
    }

    /// The shell's part.
    pub fn endpoint(&mut self) -> &mut E {
        &mut self.endpoint
    }

    /// The first thing that went wrong. From then on nothing moves, and the job must be ended.
    pub fn fault(&self) -> Option<Fault> {
        self.fault
    }

    /// What has come from `peer` so far.
    pub fn traffic(&self, peer: u32) -> Traffic {
        self.peers[Peer(peer)].traffic
    }

    /// Whether the endpoint has put something off. No event announces that it would now take it.
    pub fn is_put_off(&self) -> bool {
        !self.held.is_empty() || self.copies.is_waiting() || self.handshakes.is_waiting()
    }

    /// Whether the endpoint has sends, reads or writes under way.
    pub fn is_busy(&self) -> bool {
        !self.free.is_full() || self.copies.is_busy()
    }

    /// Whether packets have come that the engine has not taken.
    #[doc(hidden)]
    pub fn has_packets(&self) -> bool {
        !self.received.is_empty()
    }

    /// Polls the endpoint once, without handing anything to the engine. A shell may do this at any
    /// time between the engine's calls. Says whether the engine may now have something to do.
    pub fn advance(&mut self) -> bool {
        if self.fault.is_some() {
            return false;
        }
        self.polled = true;
        self.post_receives();
        let mut batch = [Completion { operation: None, result: Ok(0) }; BATCH];
        let count = self.endpoint.poll(&mut batch);
        for Completion { operation, result } in batch.into_iter().take(count) {
            match (operation, result) {
                (Some(copy), _) if copy as usize >= SLOTS => self.on_piece(copy, result.is_ok()),
                (Some(slot), _) if slot as usize >= RECEIVES => self.on_sent(slot, result.err()),
                (Some(slot), Ok(len)) => self.on_datagram(slot, len),
                (_, Err(code)) => self.fail(Fault::Endpoint(code)),
                (None, Ok(_)) => {}
            }
        }
        self.repeat_greetings();
        (count != 0) | self.resume_sends() | self.resume_copies()
    }

    pub(super) fn fail(&mut self, fault: Fault) {
        self.fault.get_or_insert(fault);
    }

    /// The first `len` bytes of a slot.
    pub(super) fn slot(&self, slot: u32, len: usize) -> *mut [u8] {
        let start = self.slots.as_ptr().wrapping_add(slot as usize * self.stride + SKEW);
        ptr::slice_from_raw_parts_mut(start, len)
    }

    pub(super) fn largest_datagram(&self) -> usize {
        PAYLOAD_AT + self.limits.fragment
    }
}

// SAFETY: a slot is lent to the engine only while the endpoint has no operation on it, and a copy
// touches only the bytes that it was given.
unsafe impl<E: Endpoint> Transport for Datagrams<E> {
    fn limits(&self, _peer: u32) -> Limits {
        self.limits
    }

    #[inline(always)]
    fn send(&mut self, peer: u32, header: Header, len: usize, fill: impl FnOnce(*mut u8)) -> bool {
        assert!(!self.on_loan, "{LENT}");
        assert!(len <= self.limits.fragment);
        let peer = Peer(peer);
        let Some(slot) = self.claim_for_packet(peer) else { return false };
        let start = self.slot(slot, 0).cast::<u8>();
        // SAFETY: the slot is free, and has room for a prefix, a header and a fragment.
        unsafe {
            start.add(RECEIPT).cast::<Header>().write(header);
            fill(start.add(PAYLOAD_AT));
        }
        self.dispatch(Filled { slot, peer, len: PAYLOAD_AT + len });
        true
    }

    fn receive(&mut self) -> Option<Arrival> {
        assert!(!self.on_loan, "{LENT}");
        loop {
            if let arrival @ Some(_) = self.lend_next() {
                return arrival;
            }
            if !self.advance() {
                return None;
            }
        }
    }

    fn release(&mut self, arrival: &Arrival) {
        assert!(!self.on_loan, "{LENT}");
        self.take_back(arrival.sender());
    }

    fn expose(&mut self, _peer: u32, start: *const u8, len: usize) -> Option<Key> {
        assert!(!self.on_loan, "{LENT}");
        self.endpoint.expose(ptr::slice_from_raw_parts(start, len))
    }

    fn withdraw(&mut self, _peer: u32, key: Key) {
        assert!(!self.on_loan, "{LENT}");
        self.endpoint.withdraw(key);
    }

    unsafe fn fetch(
        &mut self,
        peer: u32,
        key: Key,
        into: Option<*mut u8>,
        len: usize,
        token: u32,
    ) -> Fetch {
        let read = into.map(|into| RemoteCopy::new(false, (key, 0), into, len));
        // SAFETY: the caller's contract.
        let started = read.is_some_and(|read| unsafe { self.start_copy(Peer(peer), read, token) });
        if started { Fetch::Started } else { Fetch::Failed }
    }

    fn fetched(&mut self) -> Option<(u32, bool)> {
        assert!(!self.on_loan, "{LENT}");
        // The engine has usually just looked for a packet, and a poll may cost a system call.
        if !self.polled {
            self.advance();
        }
        self.polled = false;
        self.copies.take_ended()
    }

    fn network_memory(&mut self) -> Option<&mut dyn NetworkMemory> {
        Some(self)
    }

    unsafe fn set_lent(&mut self, lent: bool) {
        self.on_loan = lent;
    }
}
