//! The transport under loom, which tries the interleavings and stale reads that the memory model
//! allows. Run with `.ci/steps/loom.sh`.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::rc::Rc;

use loom::cell::UnsafeCell;
use loom::sync::atomic::Ordering;
use loom::sync::{Condvar, Mutex};
use loom::thread;

use super::layout::Padded;
use super::{Bell, Host, Layout, SharedMemory};
use crate::rank::NodeRank;
use crate::seam::Transport;
use crate::settings::Protocol;
use crate::store::{LINE, Region};

const INLINE: usize = 8;
/// A whole chunk, of which a rank has four.
const BULK: usize = 64;

/// What the ranks share. All of loom's threads run on one real thread, so an `Rc` will do.
pub(crate) struct Node {
    _region: Box<[MaybeUninit<Padded<u8>>]>,
    /// Loom cannot see plain accesses to a payload, so each line has a cell that stands for it.
    lines: HashMap<usize, UnsafeCell<()>>,
    futexes: Vec<(Mutex<()>, Condvar)>,
}

// SAFETY: it offers no direct transfer.
unsafe impl Host for Rc<Node> {
    fn wake(&self, peer: u32, _bell: &Bell) {
        let (lock, sleepers) = &self.futexes[peer as usize];
        let _held = lock.lock();
        sleepers.notify_all();
    }
}

pub(crate) struct Rank {
    pub end: SharedMemory<Rc<Node>>,
    pub _storage: Box<[MaybeUninit<u8>]>,
}

pub(crate) fn node<const RANKS: usize>(cells: u64, watched_peers: u32) -> [Rank; RANKS] {
    node_with(cells, watched_peers, RANKS as u32)
}

fn node_with<const RANKS: usize>(cells: u64, watched_peers: u32, busy_peers: u32) -> [Rank; RANKS] {
    let (fifo_size, max_send_size) = (cells * LINE as u64, BULK as u64);
    let sizes = Protocol { fifo_size, max_send_size, bulk_size: 0, ..Protocol::default() };
    let settings = Protocol { watched_peers, busy_peers, ..sizes };
    let layout = Layout::new(RANKS as u32, &settings).unwrap();
    let mut region = Box::new_uninit_slice(layout.bytes().div_ceil(size_of::<Padded<u8>>()));
    let (shared, mut lines) = (NonNull::from(&mut *region).cast(), Vec::new());
    for to in (0..RANKS as u32).map(NodeRank) {
        // SAFETY: the region has this layout. Loom's atomics are not valid as zeros.
        unsafe {
            layout.control(shared, to).write(Default::default());
            let bulk = layout.bulk(shared, to).addr().get();
            lines.extend((bulk..).step_by(layout.chunk_stride).take(layout.chunks as usize));
            for index in 0..layout.long_rings() as usize * layout.cells {
                let cell = layout.long_cells(shared, to).add(index);
                cell.write(Default::default());
                lines.push(cell.addr().get());
            }
            for from in (0..RANKS as u32).map(NodeRank) {
                let ring = layout.ring(shared, from, to);
                layout.claims(shared, from, to).write(Default::default());
                ring.cursor.write(Default::default());
                for cell in (0..=ring.mask as usize).map(|index| ring.cells.add(index)) {
                    cell.write(Default::default());
                    lines.push(cell.addr().get());
                }
            }
        }
    }
    let node = Rc::new(Node {
        _region: region,
        lines: lines.into_iter().map(|line| (line, UnsafeCell::new(()))).collect(),
        futexes: (0..RANKS).map(|_| Default::default()).collect(),
    });
    std::array::from_fn(|rank| {
        let mut storage = Box::new_uninit_slice(SharedMemory::<Rc<Node>>::storage_bytes(&layout));
        // SAFETY: the rank owns its storage and keeps the region alive.
        let end = unsafe {
            let lent = Region::from_raw(NonNull::from(&mut *storage).cast(), storage.len());
            SharedMemory::new(shared, &layout, rank as u32, &settings, lent, node.clone())
        };
        Rank { end: end.unwrap(), _storage: storage }
    })
}

impl Rank {
    /// Sends `len` bytes of `number`.
    fn send(&mut self, peer: u32, number: u8, len: usize) -> Option<()> {
        let node = self.end.host.clone();
        // SAFETY: the slot has `len` bytes.
        let fill = |slot: *mut u8| unsafe {
            node.lines[&slot.addr()].with_mut(|_| slot.write_bytes(number, len));
        };
        self.end.send(peer, [number.into(), len as u64], len, fill).then_some(())
    }

    /// The number in the next packet, which must be whole.
    fn receive(&mut self) -> Option<u8> {
        let arrival = self.end.receive()?;
        let [number, len] = arrival.header;
        self.end.host.lines[&arrival.payload.addr()].with(|_| {
            // SAFETY: the arrival has not been released.
            let payload = unsafe { std::slice::from_raw_parts(arrival.payload, arrival.len) };
            assert_eq!(payload, vec![number as u8; len as usize]);
        });
        self.end.release(&arrival);
        Some(number as u8)
    }

    fn spin<R>(&mut self, poll: impl Fn(&mut Self) -> Option<R>) -> R {
        loop {
            match poll(self) {
                Some(value) => return value,
                None => thread::yield_now(),
            }
        }
    }

    /// Waits as the runtime does. Loom reports a lost wake-up as a deadlock.
    fn sleep<R>(&mut self, wants_room: bool, poll: impl Fn(&mut Self) -> Option<R>) -> R {
        let (rank, node) = (self.end.rank, self.end.host.clone());
        // SAFETY: the node keeps the region alive.
        let bell = unsafe { &self.end.pairs[rank].control.as_ref().bell };
        loop {
            self.end.prepare_sleep(wants_room);
            let (ticket, _) = bell.announce();
            if let Some(value) = poll(self) {
                bell.ring();
                return value;
            }
            let (lock, sleepers) = &node.futexes[rank.0 as usize];
            let held = lock.lock().unwrap();
            if bell.word().load(Ordering::Relaxed) == ticket {
                drop(sleepers.wait(held));
            }
        }
    }
}

pub(crate) fn model(preemptions: usize, test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(test);
}

/// Rank 1 sends to rank 0, whose ring and bulk space it has already filled with `before` packets.
fn stream(cells: u64, len: usize, before: u8, total: u8) {
    model(2, move || {
        let [mut receiver, mut sender] = node(cells, 1);
        (0..before).for_each(|number| sender.send(0, number, len).unwrap());
        let sender = thread::spawn(move || {
            (before..total).for_each(|number| sender.spin(|rank| rank.send(0, number, len)));
        });
        (0..total).for_each(|number| assert_eq!(receiver.spin(Rank::receive), number));
        sender.join().unwrap();
    });
}

/// A cell stands for each piece, and loom fails if one is read before its write.
#[test]
fn a_piece_is_written_before_it_is_shown() {
    const PIECE: usize = BULK / 4;
    model(2, || {
        let [mut receiver, mut sender] = node(2, 1);
        let pieces = Rc::new([(); BULK / PIECE].map(UnsafeCell::new));
        let written = pieces.clone();
        let sender = thread::spawn(move || {
            let fill =
                |_, range: core::ops::Range<usize>| written[range.start / PIECE].with_mut(|_| ());
            assert!(sender.end.send_in_pieces(0, [7, 8], (BULK, PIECE), fill));
        });
        for _ in 0..2 {
            if let Some(part) = receiver.end.unfinished(1) {
                assert!(part.header == [7, 8] && part.len < BULK);
                pieces[..part.len / PIECE].iter().for_each(|piece| piece.with(|_| ()));
            }
        }
        sender.join().unwrap();
        assert!(receiver.end.unfinished(1).is_none());
        assert_eq!(receiver.end.receive().map(|it| it.len), Some(BULK));
    });
}

#[test]
fn a_ring_wraps_around() {
    stream(2, INLINE, 1, 4);
}

#[test]
fn a_receiver_follows_its_ring_and_is_woken_in_the_new_one() {
    model(2, || {
        let [mut receiver, mut sender] = node_with(8, 1, 1);
        (0..3).for_each(|number| sender.send(0, number, INLINE).unwrap());
        let sender = thread::spawn(move || {
            (3..5).for_each(|number| sender.sleep(true, |rank| rank.send(0, number, INLINE)));
        });
        (0..5).for_each(|number| assert_eq!(receiver.sleep(false, Rank::receive), number));
        sender.join().unwrap();
    });
}

#[test]
fn bulk_space_is_reused_only_once_it_has_been_read() {
    stream(8, BULK, 2, 5);
}

#[test]
fn a_knock_is_never_lost() {
    for watched_peers in [0, 1] {
        model(3, move || {
            let [mut receiver, mut sender] = node(2, watched_peers);
            let sender =
                thread::spawn(move || (0..2).for_each(|n| sender.send(0, n, INLINE).unwrap()));
            let mut numbers: Vec<_> = (0..2).filter_map(|_| receiver.receive()).collect();
            sender.join().unwrap();
            numbers.extend(std::iter::from_fn(|| receiver.receive()));
            assert_eq!(numbers, [0, 1]);
        });
    }
}

#[test]
fn a_peer_may_send_while_it_is_being_forgotten() {
    model(3, || {
        let [mut receiver, mut sender] = node(2, 2);
        sender.send(0, 0, INLINE).unwrap();
        assert_eq!(receiver.receive(), Some(0));
        // Other traffic, up to the last sweep of a period in which the sender was silent. Every
        // second packet is the last sender's, and takes no sweep.
        for _ in 0..5 {
            receiver.send(0, 0, INLINE).unwrap();
            assert_eq!(receiver.receive(), Some(0));
        }
        let watched =
            |rank: &Rank| rank.end.pairs[NodeRank(0)].control().watched.load(Ordering::Relaxed);
        assert_eq!(watched(&receiver), 0b11);
        let sender = thread::spawn(move || sender.send(0, 1, INLINE).unwrap());
        let early = receiver.receive();
        sender.join().unwrap();
        assert!(early.is_some() || watched(&receiver) == 0b01);
        assert_eq!(early.or_else(|| receiver.receive()), Some(1));
    });
}

#[test]
fn a_packet_wakes_its_receiver() {
    for watched_peers in [0, 1] {
        model(3, move || {
            let [mut receiver, mut sender] = node(2, watched_peers);
            sender.send(0, 0, INLINE).unwrap();
            assert_eq!((receiver.receive(), receiver.receive()), (Some(0), None));
            let sender =
                thread::spawn(move || (1..3).for_each(|n| sender.send(0, n, INLINE).unwrap()));
            (1..3).for_each(|number| assert_eq!(receiver.sleep(false, Rank::receive), number));
            sender.join().unwrap();
        });
    }
}

#[test]
fn room_wakes_its_sender() {
    for (cells, len) in [(2, INLINE), (4, INLINE), (8, BULK)] {
        model(3, move || {
            let [mut receiver, mut sender] = node(cells, 1);
            let sent = (0..).take_while(|number| sender.send(0, *number, len).is_some()).count();
            let receiver = thread::spawn(move || {
                (0..sent).for_each(|number| assert_eq!(receiver.receive(), Some(number as u8)));
            });
            sender.sleep(true, |rank| rank.send(0, sent as u8, len));
            receiver.join().unwrap();
        });
    }
}
