//! The conformance suite accepts sound transports, and names the flaw of each broken one.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ptr::NonNull;
use std::rc::Rc;
use std::time::Duration;

use rondo_core::seam::{Arrival, Fetch, Header, Key, Limits, Transport};
use rondo_core::settings::Protocol;
use rondo_core::shm::{Layout, OneAddressSpace, SharedMemory};
use rondo_core::store::Region;
use rondo_sim::conformance::{Rule, check};

const RANKS: usize = 3;
/// These transports are never late, so a slow machine cannot make them fail.
const PATIENCE: Duration = Duration::from_millis(200);

fn shared_memory(settings: &Protocol) -> [SharedMemory<OneAddressSpace>; RANKS] {
    let layout = Layout::new(RANKS as u32, settings).unwrap();
    let region = vec![0u8; layout.bytes() + 128].leak();
    let padding = region.as_ptr().align_offset(128);
    let shared = NonNull::from(&mut region[padding..]).cast();
    [0, 1, 2].map(|rank| {
        let bytes = SharedMemory::<OneAddressSpace>::storage_bytes(&layout);
        let storage = Region::new(Box::leak(Box::new_uninit_slice(bytes)));
        // SAFETY: the region is zeroed and aligned, and there is one address space.
        unsafe {
            SharedMemory::new(shared, &layout, rank, settings, storage, OneAddressSpace::new())
        }
        .unwrap()
    })
}

#[test]
fn shared_memory_conforms() {
    let mut tiny = Protocol::default();
    (tiny.fifo_size, tiny.max_send_size, tiny.bulk_size, tiny.watched_peers) = (256, 128, 256, 1);
    for settings in [Protocol::default(), tiny, with_one_long_ring()] {
        check(&mut shared_memory(&settings), PATIENCE).unwrap();
    }
}

/// Each pair starts with 4 cells, and a long ring has 16.
fn with_one_long_ring() -> Protocol {
    let mut settings = Protocol::default();
    (settings.fifo_size, settings.busy_peers) = (1024, 1);
    settings
}

#[test]
fn the_long_ring_goes_to_whichever_peer_is_busy() {
    let mut ends = shared_memory(&with_one_long_ring());
    let mut sent = [0; RANKS];
    // Fills the ring to a peer, which then reads it all. Every other rank polls too.
    let mut burst = |peer: usize| {
        let first = sent[peer];
        while ends[0].send(peer as u32, [sent[peer], 0], 0, |_| {}) {
            sent[peer] += 1;
        }
        let mut expected = first..sent[peer];
        for end in &mut ends {
            while let Some(arrival) = end.receive() {
                assert_eq!(Some(arrival.header[0]), expected.next());
                end.release(&arrival);
            }
        }
        assert!(expected.is_empty());
        sent[peer] - first
    };
    assert_eq!(burst(1), 3 + 15);
    // While both are busy, the ring stays where it is.
    for _ in 0..20 {
        assert!(burst(2) <= 3 && burst(1) >= 8);
    }
    for peer in [2, 1, 2] {
        let bursts = [(); 6].map(|()| burst(peer));
        assert!(bursts[0] <= 3 && bursts[5] >= 8, "{bursts:?}");
    }
}

#[test]
fn a_nodes_memory_is_linear_in_its_ranks() {
    let bytes = |ranks| Layout::new(ranks, &Protocol::default()).unwrap().bytes();
    assert!([32, 64, 128, 256].into_iter().all(|ranks| bytes(2 * ranks) < bytes(ranks) * 9 / 4));
}

#[test]
fn a_postponed_packet_comes_again_after_those_of_other_peers() {
    let mut ends = shared_memory(&Protocol::default());
    for (from, mark) in [(1, 10), (1, 11), (2, 20)] {
        assert!(ends[from].send(0, [mark, 0], 0, |_| {}));
    }
    let mut order = Vec::new();
    while let Some(arrival) = ends[0].receive() {
        order.push(arrival.header[0]);
        if arrival.header[0] != 11 || !ends[0].postpone(&arrival) {
            ends[0].release(&arrival);
        }
    }
    assert_eq!(order, [10, 11, 20, 11]);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    None,
    OddFragment,
    FillsWhenFull,
    Reorders,
    DropsEmptyPackets,
    CutsTheHeader,
    RepeatsNothing,
    PostponesForEver,
    ReusesALentSlot,
    LeaksRoom,
    FavoursLowRanks,
    FetchesTooMuch,
    EndsTransfersEarly,
    LosesTheToken,
}

#[derive(Default)]
struct Channel {
    packets: VecDeque<(Header, Vec<u8>)>,
    used: usize,
    lent: bool,
}

struct Toy {
    rank: usize,
    flaw: Flaw,
    channels: Rc<RefCell<[[Channel; RANKS]; RANKS]>>,
    turn: usize,
    last: Vec<u8>,
    transfer: Option<(*const u8, *mut u8, usize, u32)>,
}

// SAFETY: a payload stays in its channel until its release, and the suite has room for one byte
// too many.
unsafe impl Transport for Toy {
    fn limits(&self, _peer: u32) -> Limits {
        let mut limits = Limits::new(0, 128, None);
        limits.fragment -= usize::from(self.flaw == Flaw::OddFragment);
        limits
    }

    fn send(&mut self, peer: u32, header: Header, len: usize, fill: impl FnOnce(*mut u8)) -> bool {
        let channel = &mut self.channels.borrow_mut()[self.rank][peer as usize];
        let (has_room, mut payload) = (channel.used < 4, vec![0; len]);
        if has_room || self.flaw == Flaw::FillsWhenFull {
            fill(payload.as_mut_ptr());
        }
        if self.flaw == Flaw::ReusesALentSlot && channel.lent {
            channel.packets[0].1.fill(0);
        }
        if !has_room || (len == 0 && self.flaw == Flaw::DropsEmptyPackets) {
            return has_room;
        }
        self.last.clone_from(&payload);
        channel.used += 1;
        let header =
            header.map(|word| word & u64::MAX >> u8::from(self.flaw == Flaw::CutsTheHeader));
        let place = if self.flaw == Flaw::Reorders { 0 } else { channel.packets.len() };
        channel.packets.insert(place, (header, payload));
        true
    }

    fn receive(&mut self) -> Option<Arrival> {
        self.turn += usize::from(self.flaw != Flaw::FavoursLowRanks);
        (0..RANKS).map(|nth| (self.turn + nth) % RANKS).find_map(|peer| {
            let channel = &mut self.channels.borrow_mut()[peer][self.rank];
            let (header, payload) = channel.packets.front()?;
            channel.lent = true;
            Some(Arrival {
                peer: peer as u32,
                header: *header,
                payload: payload.as_ptr(),
                len: payload.len(),
            })
        })
    }

    fn release(&mut self, arrival: &Arrival) {
        let channel = &mut self.channels.borrow_mut()[arrival.peer as usize][self.rank];
        channel.packets.pop_front();
        channel.lent = false;
        channel.used -= usize::from(self.flaw != Flaw::LeaksRoom);
    }

    fn postpone(&mut self, _arrival: &Arrival) -> bool {
        self.flaw == Flaw::PostponesForEver
    }

    fn repeat(&mut self, peer: u32, header: Header) -> bool {
        let last = if self.flaw == Flaw::RepeatsNothing { Vec::new() } else { self.last.clone() };
        // SAFETY: the slot is as long as the payload.
        self.send(peer, header, last.len(), |slot| unsafe {
            slot.copy_from(last.as_ptr(), last.len())
        })
    }

    fn expose(&mut self, _peer: u32, start: *const u8, _len: usize) -> Option<Key> {
        Some([start.expose_provenance() as u64, 0])
    }

    unsafe fn fetch(
        &mut self,
        _: u32,
        key: Key,
        into: Option<*mut u8>,
        len: usize,
        token: u32,
    ) -> Fetch {
        let from = std::ptr::with_exposed_provenance(key[0] as usize);
        self.transfer = into.map(|into| (from, into, len, token));
        if into.is_some() { Fetch::Started } else { Fetch::Failed }
    }

    fn fetched(&mut self) -> Option<(u32, bool)> {
        let (from, into, len, token) = self.transfer.take()?;
        // SAFETY: see above.
        unsafe {
            into.copy_from(from, len - usize::from(self.flaw == Flaw::EndsTransfersEarly));
            into.add(len).write_bytes(1, usize::from(self.flaw == Flaw::FetchesTooMuch));
        }
        Some((if self.flaw == Flaw::LosesTheToken { 0 } else { token }, true))
    }
}

#[test]
fn each_flaw_is_named() {
    for (flaw, rule) in [
        (Flaw::None, None),
        (Flaw::OddFragment, Some(Rule::Limits)),
        (Flaw::FillsWhenFull, Some(Rule::Fill)),
        (Flaw::Reorders, Some(Rule::Delivery)),
        (Flaw::DropsEmptyPackets, Some(Rule::Delivery)),
        (Flaw::CutsTheHeader, Some(Rule::Delivery)),
        (Flaw::RepeatsNothing, Some(Rule::Delivery)),
        (Flaw::PostponesForEver, Some(Rule::Postponement)),
        (Flaw::ReusesALentSlot, Some(Rule::Loan)),
        (Flaw::LeaksRoom, Some(Rule::Room)),
        (Flaw::FavoursLowRanks, Some(Rule::Fairness)),
        (Flaw::FetchesTooMuch, Some(Rule::Direct)),
        (Flaw::EndsTransfersEarly, Some(Rule::Direct)),
        (Flaw::LosesTheToken, Some(Rule::Direct)),
    ] {
        let channels = Rc::default();
        let mut ends = [0, 1, 2].map(|rank| Toy {
            rank,
            flaw,
            channels: Rc::clone(&channels),
            turn: 0,
            last: Vec::new(),
            transfer: None,
        });
        assert_eq!(
            check(&mut ends, PATIENCE).err().map(|violation| violation.rule),
            rule,
            "{flaw:?}"
        );
    }
}
