//! The transport seam: packets, in order between each pair of ranks.

use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::AtomicU64;

use super::{NetworkMemory, NodeMemory, Presence};
use crate::rank::Peer;

/// The payload that every transport must be able to carry in one packet.
pub const MIN_FRAGMENT: usize = 64;

/// A packet with no more payload than this should need only room that is its receiver's own. See
/// [`Transport::is_starved`].
pub const SMALL_PAYLOAD: usize = 32;

/// Words that the two ends of a direction of traffic both update, to agree on something without a
/// packet. They start as zeros.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub struct Claims(pub(crate) [AtomicU64; 2]);

/// The panic of a transport that is asked to move a packet while it is lent.
pub(crate) const LENT: &str =
    "only the engine may move packets, and not the closure of with_transport";

/// The engine's part of a packet. A transport carries it unchanged.
pub type Header = [u64; 2];

/// Names an exposed buffer. Only the transport knows what the words mean.
pub type Key = [u64; 2];

/// The sizes at which the protocol for one peer changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The largest message that is sent without waiting for its receive.
    pub eager: u64,
    /// The most payload in one packet: a multiple of [`MIN_FRAGMENT`].
    pub fragment: usize,
    /// The smallest rendezvous message that is offered for direct transfer.
    pub direct_min: Option<u64>,
}

impl Limits {
    /// Rounds `fragment` down to a multiple of [`MIN_FRAGMENT`], so that a fragment never cuts an
    /// element of a predefined reduction.
    pub fn new(eager: u64, fragment: usize, direct_min: Option<u64>) -> Self {
        Self { eager, fragment: (fragment / MIN_FRAGMENT).max(1) * MIN_FRAGMENT, direct_min }
    }
}

/// A packet that has arrived.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// The world rank that sent it.
    pub peer: u32,
    /// Its header.
    pub header: Header,
    /// Its payload, at any alignment, readable until [`Transport::release`].
    pub payload: *const u8,
    /// The size of the payload.
    pub len: usize,
}

impl Arrival {
    #[inline(always)]
    pub(crate) fn sender(&self) -> Peer {
        Peer(self.peer)
    }
}

/// The answer to [`Transport::fetch`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Fetch {
    /// The bytes have been copied.
    Done,
    /// The peer's buffer can be read at this address. The engine copies or reduces from it.
    Mapped(*const u8),
    /// The transfer is under way, and [`Transport::fetched`] will report its end.
    Started,
    /// Not possible. The engine quietly asks for fragments instead.
    Failed,
}

/// Moves packets between the ranks of a job, a rank and itself included. No method blocks.
///
/// Only the first four methods are required. Without the others, the engine uses more packets.
///
/// # Safety
/// Every pointer that a transport hands to the engine must be valid as its method describes, and
/// a direct transfer must write only the bytes that it was given.
pub unsafe trait Transport {
    /// The limits for `peer`. Asked once.
    fn limits(&self, peer: u32) -> Limits;

    /// Lends `fill` a slot of `len` bytes, at most a fragment, and sends it to `peer`. Returns
    /// false without calling `fill` when there is no room now. Room must come back as the peers
    /// release packets, whatever else they do.
    fn send(&mut self, peer: u32, header: Header, len: usize, fill: impl FnOnce(*mut u8)) -> bool;

    /// As [`Transport::send`], but `fill` may be asked for one range of the slot after another, each of `piece`
    /// bytes but the last. The peer can then see them by [`Transport::unfinished`].
    #[inline(always)]
    fn send_in_pieces(
        &mut self,
        peer: u32,
        header: Header,
        (len, _piece): (usize, usize),
        mut fill: impl FnMut(*mut u8, Range<usize>),
    ) -> bool {
        self.send(peer, header, len, |slot| fill(slot, 0..len))
    }

    /// The pieces so far of the packet that will be received next from `peer`, if it is still being written.
    /// They are readable until the next call. This takes nothing, so there is nothing to release.
    fn unfinished(&mut self, _peer: u32) -> Option<Arrival> {
        None
    }

    /// The next packet from any peer, starving none. The engine releases it before it asks for
    /// another, and may send in between.
    fn receive(&mut self) -> Option<Arrival>;

    /// The engine has finished with the packet that it last received.
    fn release(&mut self, arrival: &Arrival);

    /// In place of a release, takes back the last packet, to hand it over again after those of
    /// other peers. The engine asks this when it would have to store a message that came early.
    /// Returns false if it has not, as it must when it is asked again for the same packet.
    fn postpone(&mut self, _arrival: &Arrival) -> bool {
        false
    }

    /// Sends the payload of the last [`Transport::send`], which succeeded, to `peer` as well,
    /// without writing it again. Returns false if that is not possible now.
    fn repeat(&mut self, _peer: u32, _header: Header) -> bool {
        false
    }

    /// A hint that `len` bytes may soon be sent to `peer`.
    fn anticipate(&mut self, _peer: u32, _len: usize) {}

    /// Whether `peer` would read a large slot sooner from memory than from this core's cache.
    fn is_far(&mut self, _peer: u32) -> bool {
        false
    }

    /// This rank is about to sleep. If `wants_room`, the return of room to send must wake it.
    fn prepare_sleep(&mut self, _wants_room: bool) {}

    /// Whether `peer` could read this buffer where it lies, with no system call.
    fn is_mapped(&self, _peer: u32, _start: *const u8, _len: usize) -> bool {
        false
    }

    /// Lets `peer` read a buffer until [`Transport::withdraw`].
    fn expose(&mut self, _peer: u32, _start: *const u8, _len: usize) -> Option<Key> {
        None
    }

    /// Ends an exposure.
    fn withdraw(&mut self, _peer: u32, _key: Key) {}

    /// Reads the first `len` bytes of the buffer that `peer` exposed. With no `into`, the engine
    /// has no contiguous place for them, and only [`Fetch::Mapped`] is of use.
    ///
    /// # Safety
    /// `key` came from `peer` and is still exposed. `into` stays writable for `len` bytes until
    /// the transfer ends.
    unsafe fn fetch(
        &mut self,
        _peer: u32,
        _key: Key,
        _into: Option<*mut u8>,
        _len: usize,
        _token: u32,
    ) -> Fetch {
        Fetch::Failed
    }

    /// The token of a [`Fetch::Started`] transfer that has ended, and whether it succeeded.
    fn fetched(&mut self) -> Option<(u32, bool)> {
        None
    }

    /// Whether a send to `peer` has failed for want of room that only other peers hold. They may stay
    /// away for long, so the engine then sends packets of at most [`SMALL_PAYLOAD`] bytes.
    fn is_starved(&mut self, _peer: u32) -> bool {
        false
    }

    /// The words for the messages to `peer`, if `outgoing`, or from it. Both ends must get the same
    /// ones, or both nothing. With them, a send is cancelled without its receiver's help.
    fn claims(&self, _peer: u32, _outgoing: bool) -> Option<&Claims> {
        None
    }

    /// The presence of `peer`, which may be this rank, in memory that both can reach. It stays where
    /// it is for as long as the transport lives.
    fn presence(&self, _peer: u32) -> Option<NonNull<Presence>> {
        None
    }

    /// Copies a range of the buffer that `peer` exposed to `into`, and says whether it could. The
    /// engine asks only if there are claims, and the peer's presence says that it is away.
    ///
    /// # Safety
    /// `key` came from `peer` and is still exposed, and the range is within that buffer. `into` is
    /// writable for the length of the range.
    unsafe fn pull(&mut self, _peer: u32, _key: Key, _range: Range<usize>, _into: *mut u8) -> bool {
        false
    }

    /// Wakes the helper of `peer`, whose presence says that it has one.
    fn summon(&mut self, _peer: u32) {}

    /// The number that [`Transport::node_memory`] knows `peer` by, if it is on this node. That
    /// includes this rank, and if one rank has a number for another, the other has one for it.
    fn node_rank(&self, _peer: u32) -> Option<u32> {
        None
    }

    /// How windows reach the memory of this node's ranks.
    fn node_memory(&mut self) -> Option<&mut dyn NodeMemory> {
        None
    }

    /// How windows reach the memory of all other ranks.
    fn network_memory(&mut self) -> Option<&mut dyn NetworkMemory> {
        None
    }

    /// [`Runtime::with_transport`](crate::runtime::Runtime::with_transport) lends the transport to
    /// safe code, or has got it back. A forged packet or a stolen one could corrupt memory, so while
    /// it is lent, a transport should panic rather than send, receive or end a transfer.
    ///
    /// # Safety
    /// Only the engine calls this, or a transport that wraps this one.
    unsafe fn set_lent(&mut self, _lent: bool) {}
}
