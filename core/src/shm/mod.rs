//! The transport between ranks that share memory.
//!
//! Each ordered pair of ranks has a ring of one-line cells. A cell holds a packet's header, and
//! either a small payload or the place of a larger one in the sender's bulk space. A receiver
//! polls only the rings of the peers that it has lately heard from, and other senders set a bit
//! to be looked at. On a node with many ranks the rings are short, and busy pairs move to long ones.
//!
//! The shell supplies a zeroed region that all the ranks map, at any address, and a [`Host`].

mod bell;
mod bulk;
mod distance;
mod host;
mod layout;
mod links;
mod long;
#[cfg(all(test, loom))]
pub(crate) mod model;
mod poll_set;
mod ring;

use core::ops::Range;
use core::ptr::NonNull;

pub use bell::Bell;
#[doc(hidden)]
pub use distance::FarLatency;
pub use host::{Host, OneAddressSpace};
pub use layout::Layout;
#[doc(hidden)]
pub use links::LinkMemory;

use self::bulk::Bulk;
use self::distance::Distance;
use self::layout::Control;
use self::long::LongRings;
use self::poll_set::PollSet;
use self::ring::{Consumer, Content, Payload, Producer};
use crate::Error;
use crate::atomic::{Ordering, fence};
use crate::cpu::prefetch_for_write;
use crate::rank::NodeRank;
use crate::seam::{
    Arrival, Claims, Fetch, Header, Key, LENT, Limits, NodeMemory, Presence, Transport,
};
use crate::settings::Protocol;
use crate::store::{LINE, Lent, Region, bytes_for};

/// About as many lines as a core can have in flight. Its own prefetcher serves longer copies.
const MOST_PREFETCHED: usize = 2048;
/// After so many packets in a row the senders are well ahead, so these later cells of a ring are fetched early.
/// Otherwise that would take lines from a sender that is about to write them.
const STREAK: u32 = 2;
const STREAM_AHEAD: [u32; 2] = [2, 6];

/// This rank's two rings with one peer.
struct Pair {
    to: Producer,
    from: Consumer,
    control: NonNull<Control>,
    bulk: NonNull<u8>,
    /// Those of the messages from the peer, and of those to it.
    claims: [NonNull<Claims>; 2],
    distance: Distance,
    /// The number that the peer has for this rank.
    own_number: NodeRank,
    /// The position at which `to` was last full and got no long ring.
    asked_at: Option<u32>,
}

impl Pair {
    #[inline(always)]
    fn control(&self) -> &Control {
        // SAFETY: it lies in the shared region, and holds only atomics.
        unsafe { self.control.as_ref() }
    }
}

type Pairs = Lent<Pair, NodeRank>;

/// One rank's end of the shared-memory transport.
pub struct SharedMemory<H> {
    rank: NodeRank,
    /// The ranks of the region. Any further pairs are [links](links).
    ranks: u32,
    pairs: Pairs,
    /// The pairs while the transport is lent, when `pairs` is empty. The bounds check that every
    /// packet has anyway then refuses it.
    lent_pairs: Pairs,
    poll_set: PollSet,
    bulk: Bulk,
    long_rings: LongRings,
    inline_limit: usize,
    /// Where the last payload lies in the bulk space, and its size.
    last: Option<(usize, usize)>,
    /// The packets that have come in a row, with no send and no fruitless poll between them.
    streak: u32,
    limits: Limits,
    far_latency: FarLatency,
    /// The size of the bulk space, until it has been populated. On a large node it is touched as it is needed.
    unpopulated: Option<usize>,
    /// Present once there is room for peers of other regions.
    vacancy: Option<NonNull<links::Vacancy>>,
    host: H,
}

impl<H: Host> SharedMemory<H> {
    /// The private storage that [`SharedMemory::new`] takes.
    pub fn storage_bytes(layout: &Layout) -> usize {
        bytes_for::<Pair>(layout.ranks as usize)
            + Bulk::storage_bytes(layout)
            + LongRings::storage_bytes(layout)
    }

    /// Attaches `rank` to the region at `shared`. No rank needs to wait for the others.
    ///
    /// # Safety
    /// `shared` must be aligned to 128 bytes and hold [`Layout::bytes`] bytes, zeroed before any
    /// rank attached. Each rank attaches once, with the same layout, and nothing else writes the
    /// region while any is attached.
    pub unsafe fn new(
        shared: NonNull<u8>,
        layout: &Layout,
        rank: u32,
        settings: &Protocol,
        mut storage: Region,
        host: H,
    ) -> Result<Self, Error> {
        Error::check_rank(rank, layout.ranks)?;
        let rank = NodeRank(rank);
        let short = Error::NoStorage { needed: Self::storage_bytes(layout) as u64 };
        // SAFETY: the layout keeps every part within the region, and each ring gets one producer
        // and one consumer because each rank attaches once.
        let pairs = storage.take_slice(layout.ranks as usize, |peer| unsafe {
            let peer = NodeRank(peer as u32);
            Pair {
                to: Producer::new(layout.ring(shared, rank, peer), layout.long_rings() != 0),
                from: Consumer::new(layout.ring(shared, peer, rank)),
                control: layout.control(shared, peer),
                bulk: layout.bulk(shared, peer),
                claims: [layout.claims(shared, peer, rank), layout.claims(shared, rank, peer)],
                distance: Distance::default(),
                own_number: rank,
                asked_at: None,
            }
        });
        let pairs: Pairs = pairs.ok_or(short)?;
        Ok(Self {
            rank,
            ranks: layout.ranks,
            poll_set: PollSet::new(pairs[rank].control, layout.ranks, settings.watched_peers),
            pairs,
            lent_pairs: Lent::NONE,
            bulk: Bulk::new(layout, &mut storage).ok_or(short)?,
            // SAFETY: the caller's contract.
            long_rings: unsafe { LongRings::new(layout, shared, rank, &mut storage) }
                .ok_or(short)?,
            inline_limit: (settings.inline_limit as usize).min(ring::INLINE),
            last: None,
            streak: 0,
            limits: Limits::new(settings.eager_limit, layout.chunk_bytes, settings.single_copy_min),
            far_latency: FarLatency::new(settings),
            unpopulated: (!layout.is_large()).then(|| layout.chunks as usize * layout.chunk_bytes),
            vacancy: None,
            host,
        })
    }

    /// The shell's part.
    pub fn host(&self) -> &H {
        &self.host
    }

    /// Publishes a cell, for which the ring has room.
    #[inline(always)]
    fn publish(&mut self, peer: NodeRank, header: Header, payload_at: Payload, len: usize) {
        let pair = &mut self.pairs[peer];
        pair.to.publish(header, payload_at, len);
        notify(&self.host, peer, pair);
        self.streak = 0;
    }

    /// Whether the ring to `peer` has room for a cell.
    #[inline(always)]
    fn has_room(&mut self, peer: NodeRank) -> bool {
        self.pairs[peer].to.has_room() || self.long_rings.exist() && self.lengthen(peer)
    }

    /// Tells `peer`, whose cursor has just been written, if it sleeps for want of room.
    #[inline(always)]
    fn offer_room(&self, peer: NodeRank) {
        let control = self.pairs[peer].control();
        // Pairs with the fence in `Bell::announce`: either the sender's last look finds the
        // room, or the loads below see that it is asleep for want of it.
        fence(Ordering::SeqCst);
        self.host.note_fence();
        if control.wants_room.load(Ordering::Relaxed) {
            wake(&self.host, peer, control);
        }
    }

    /// The offset of `len` bytes of bulk space for the next cell to `peer`.
    #[inline(never)]
    fn claim(&mut self, peer: NodeRank, len: usize) -> Option<usize> {
        // The chunks are used in turn, so their page faults would otherwise slow thousands of sends.
        if let Some(len) = self.unpopulated.take() {
            self.host.populate(self.pairs[self.rank].bulk, len);
        }
        let offset = self.bulk.claim(&mut self.pairs, peer, len, || self.host.is_crowded())?;
        self.last = Some((offset, len));
        Some(offset)
    }
}

#[inline(always)]
fn check(pairs: &Pairs, peer: NodeRank) -> &Pair {
    #[cold]
    fn refuse(peer: u32, ranks: usize) -> ! {
        assert!(ranks != 0, "{LENT}");
        panic!("rank {peer} is not among the node's {ranks}")
    }
    pairs.get(peer).unwrap_or_else(|| refuse(peer.0, pairs.len()))
}

/// Makes sure that `peer` notices the cell that has just been published.
#[inline(always)]
fn notify(host: &impl Host, peer: NodeRank, pair: &Pair) {
    let control = pair.control();
    // Pairs with the fences in `Bell::announce` and `PollSet::set`: either the peer's last look
    // finds the cell, or the loads below see that it has stopped looking.
    fence(Ordering::SeqCst);
    host.note_fence();
    poll_set::notify_unless_watched(host, control, pair.own_number);
    wake(host, peer, control);
}

#[inline(always)]
fn wake(host: &impl Host, peer: NodeRank, control: &Control) {
    if control.bell.is_announced() | control.helper_bell.is_announced() {
        wake_sleepers(host, peer, control);
    }
}

#[cold]
#[inline(never)]
fn wake_sleepers(host: &impl Host, peer: NodeRank, control: &Control) {
    if control.bell.ring() {
        host.wake(peer.0, &control.bell);
    }
    if control.helper_bell.ring() {
        host.wake_helper(peer.0, &control.helper_bell);
    }
}

// SAFETY: a slot is a free cell or unclaimed bulk space, and an arrival's bytes are not reused
// until the consumer has released it.
unsafe impl<H: Host> Transport for SharedMemory<H> {
    fn limits(&self, _peer: u32) -> Limits {
        self.limits
    }

    #[inline(always)]
    fn send(&mut self, peer: u32, header: Header, len: usize, fill: impl FnOnce(*mut u8)) -> bool {
        let peer = NodeRank(peer);
        check(&self.pairs, peer);
        if !self.has_room(peer) {
            return false;
        }
        let (slot, payload_at) = if len <= self.inline_limit {
            let slot = self.pairs[peer].to.inline_slot();
            self.last = None;
            (slot, Payload::Inline)
        } else {
            let Some(offset) = self.claim(peer, len) else { return false };
            (self.pairs[self.rank].bulk.as_ptr().wrapping_add(offset), Payload::Bulk(offset))
        };
        fill(slot);
        self.publish(peer, header, payload_at, len);
        true
    }

    #[inline(always)]
    fn send_in_pieces(
        &mut self,
        peer: u32,
        header: Header,
        (len, piece): (usize, usize),
        mut fill: impl FnMut(*mut u8, Range<usize>),
    ) -> bool {
        let peer = NodeRank(peer);
        check(&self.pairs, peer);
        if len <= self.inline_limit {
            return self.send(peer.0, header, len, |slot| fill(slot, 0..len));
        }
        let Some(offset) = self.has_room(peer).then(|| self.claim(peer, len)).flatten() else {
            return false;
        };
        let (slot, mut done) = (self.pairs[self.rank].bulk.as_ptr().wrapping_add(offset), 0);
        loop {
            let end = len.min(piece.max(1).saturating_add(done));
            fill(slot, done..end);
            if end == len {
                break;
            }
            self.pairs[peer].to.show(header, offset, end);
            done = end;
        }
        self.publish(peer, header, Payload::Bulk(offset), len);
        true
    }

    #[inline]
    fn unfinished(&mut self, peer: u32) -> Option<Arrival> {
        let pair = check(&self.pairs, NodeRank(peer));
        pair.from.unfinished(pair.bulk).map(|(header, payload, len)| Arrival {
            peer,
            header,
            payload,
            len,
        })
    }

    #[inline(always)]
    fn receive(&mut self) -> Option<Arrival> {
        loop {
            let pairs = &self.pairs;
            let peer = self.poll_set.next(
                #[inline(always)]
                |peer| &check(pairs, peer).from,
            );
            self.streak = peer.map_or(0, |_| self.streak.saturating_add(1));
            let (peer, pair) = (peer?, &pairs[peer?]);
            if self.streak > STREAK {
                STREAM_AHEAD.into_iter().for_each(|ahead| pair.from.prefetch(ahead));
            }
            match pair.from.read(pair.bulk) {
                Content::Packet(header, payload, len) => {
                    return Some(Arrival { peer: peer.0, header, payload, len });
                }
                Content::Move => self.follow(peer),
            }
        }
    }

    #[inline(always)]
    fn release(&mut self, arrival: &Arrival) {
        let peer = NodeRank(arrival.peer);
        check(&self.pairs, peer);
        if self.pairs[peer].from.release(arrival.len > self.inline_limit) {
            self.offer_room(peer);
        }
    }

    #[inline]
    fn postpone(&mut self, arrival: &Arrival) -> bool {
        self.poll_set.move_on() && self.pairs[NodeRank(arrival.peer)].from.postpone()
    }

    fn repeat(&mut self, peer: u32, header: Header) -> bool {
        let peer = NodeRank(peer);
        let Some((offset, len)) = self.last else { return false };
        let shared = self.has_room(peer) && self.bulk.share(&mut self.pairs, peer);
        if shared {
            self.publish(peer, header, Payload::Bulk(offset), len);
        }
        shared
    }

    #[inline]
    fn anticipate(&mut self, peer: u32, len: usize) {
        if len <= self.inline_limit {
            prefetch_for_write(self.pairs[NodeRank(peer)].to.inline_slot());
        } else if let Some(offset) = self.bulk.next_place(len).filter(|_| len <= MOST_PREFETCHED) {
            let slot = self.pairs[self.rank].bulk.as_ptr().wrapping_add(offset);
            (0..len).step_by(LINE).for_each(|at| prefetch_for_write(slot.wrapping_add(at)));
        }
    }

    #[inline]
    fn is_far(&mut self, peer: u32) -> bool {
        let peer = NodeRank(peer);
        let pairs = if self.pairs.len() == 0 { &mut self.lent_pairs } else { &mut self.pairs };
        let Pair { to, distance, .. } = &mut pairs[peer];
        let far_latency = self.far_latency.get(|| self.host.now()).filter(|_| peer != self.rank);
        far_latency.is_some_and(|far| distance.is_far(to, far.into(), || self.host.now()))
    }

    fn prepare_sleep(&mut self, wants_room: bool) {
        self.pairs[self.rank].control().wants_room.store(wants_room, Ordering::Relaxed);
    }

    #[inline]
    fn is_mapped(&self, peer: u32, start: *const u8, len: usize) -> bool {
        NodeRank(peer) == self.rank || self.host.is_mapped(peer, start, len)
    }

    fn expose(&mut self, peer: u32, start: *const u8, len: usize) -> Option<Key> {
        if NodeRank(peer) == self.rank {
            OneAddressSpace(()).expose(peer, start, len)
        } else {
            self.host.expose(peer, start, len)
        }
    }

    unsafe fn fetch(
        &mut self,
        peer: u32,
        key: Key,
        into: Option<*mut u8>,
        len: usize,
        _token: u32,
    ) -> Fetch {
        // SAFETY: the caller's contract, and a rank shares an address space with itself.
        unsafe {
            if NodeRank(peer) == self.rank {
                OneAddressSpace(()).fetch(peer, key, into, len)
            } else {
                self.host.fetch(peer, key, into, len)
            }
        }
    }

    fn is_starved(&mut self, peer: u32) -> bool {
        self.bulk.is_starved(&mut self.pairs, NodeRank(peer))
    }

    #[inline]
    fn claims(&self, peer: u32, outgoing: bool) -> Option<&Claims> {
        let pair = self.pairs.get(NodeRank(peer))?;
        // SAFETY: they lie in shared memory, and hold only atomics.
        Some(unsafe { pair.claims[usize::from(outgoing)].as_ref() })
    }

    fn presence(&self, peer: u32) -> Option<NonNull<Presence>> {
        Some(NonNull::from(&self.pairs.get(NodeRank(peer))?.control().presence.0))
    }

    unsafe fn pull(&mut self, peer: u32, key: Key, range: Range<usize>, into: *mut u8) -> bool {
        // SAFETY: the caller's contract. A rank's key for itself is not the host's.
        NodeRank(peer) != self.rank && unsafe { self.host.pull(peer, key, range, into) }
    }

    fn summon(&mut self, peer: u32) {
        let bell = &check(&self.pairs, NodeRank(peer)).control().helper_bell;
        bell.force();
        self.host.wake_helper(peer, bell);
    }

    fn node_rank(&self, peer: u32) -> Option<u32> {
        (peer < self.ranks).then_some(peer)
    }

    fn node_memory(&mut self) -> Option<&mut dyn NodeMemory> {
        self.host.node_memory()
    }

    unsafe fn set_lent(&mut self, lent: bool) {
        if lent != (self.pairs.len() == 0) {
            core::mem::swap(&mut self.pairs, &mut self.lent_pairs);
        }
    }
}
