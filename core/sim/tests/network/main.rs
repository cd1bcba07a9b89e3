//! The transport over datagrams, alone and beside shared memory, on a network that is simulated.

mod copies;
mod forged;
mod wire;

use std::ptr::NonNull;
use std::time::Duration;

use rondo_core::net::{Datagrams, Fault, Routed, Sizes};
use rondo_core::seam::{Fetch, Transport};
use rondo_core::settings::{Network, Protocol, Transports};
use rondo_core::shm::{Layout, OneAddressSpace, SharedMemory};
use rondo_sim::conformance;
use wire::{BROKEN, End, connect};

const PATIENCE: Duration = Duration::from_secs(60);
const SIZES: Sizes = Sizes { inject: 64, message: 1000 };
/// After this many polls, the wire has done whatever it can.
const POLLS: usize = 200;

fn with_window(packets: u32) -> Network {
    let mut settings = Network::default();
    (settings.network_window, settings.network_fragment) = (packets, 2048);
    settings
}

/// Sends an empty packet if a few polls make room for it.
fn send(end: &mut Datagrams<End>, peer: u32, number: u64) -> bool {
    (0..POLLS).any(|_| (end.advance(), end.send(peer, [number, 0], 0, |_| {})).1)
}

#[test]
fn datagrams_conform_whatever_the_endpoint_reports() {
    for (window, inject, message) in
        [(128, 64, 1 << 40), (2, 0, 88), (5, 8, 1000), (16384, 999, 999)]
    {
        let (mut ends, _wire) = connect(3, &with_window(window), Sizes { inject, message }, 1);
        conformance::check(&mut ends, PATIENCE).unwrap();
        assert!(ends.iter().all(|end| end.fault().is_none()));
    }
}

#[test]
fn both_transports_conform_as_one_and_each_gets_its_own_peers() {
    let nodes = [0, 1, 0, 1];
    for choice in [Transports::Auto, Transports::Network] {
        let mut settings = with_window(16);
        (settings.transport, settings.network_deferral) = (choice, 2);
        let (network, wire) = connect(4, &settings, SIZES, 2);
        let mut protocol = Protocol::default();
        (protocol.max_send_size, protocol.bulk_size) = (1024, 8192);
        let layout = Layout::new(2, &protocol).unwrap();
        let regions = [(); 2].map(|()| {
            let region = vec![0u8; layout.bytes() + 128].leak();
            let padding = region.as_ptr().align_offset(128);
            NonNull::from(&mut region[padding..]).cast()
        });
        type Local = SharedMemory<OneAddressSpace>;
        let join = |(rank, network): (u32, _)| {
            let lend = |bytes| wire.borrow_mut().lend(bytes);
            let (region, storage) =
                (regions[rank as usize % 2], lend(Local::storage_bytes(&layout)));
            // SAFETY: the region is zeroed and aligned, and there is one address space.
            let local = unsafe {
                Local::new(region, &layout, rank / 2, &protocol, storage, OneAddressSpace::new())
            };
            let storage = lend(Routed::<Local, Datagrams<End>>::storage_bytes(4));
            Routed::new((local.unwrap(), network), rank, &nodes, &settings, storage).unwrap()
        };
        let mut ends: Vec<_> = (0..).zip(network).map(join).collect();
        conformance::check(&mut ends, PATIENCE).unwrap();
        let by_network =
            [0, 1, 2, 3].map(|peer| ends[2].network().unwrap().traffic(peer).packets != 0);
        assert_eq!(by_network, [choice == Transports::Network, true, false, true]);
    }
}

#[test]
fn no_packet_is_lost_with_the_first_datagrams_between_two_ranks() {
    const RANKS: u32 = 12;
    let (mut ends, wire) = wire::connect_with(RANKS, &with_window(4), SIZES, (7, true));
    // Each sends to all higher ranks, and half of the lower ones send back at the same time.
    let pairs = (0..RANKS).flat_map(|from| (0..RANKS).map(move |to| (from, to)));
    let mut unsent =
        Vec::from_iter(pairs.filter(|(from, to)| from < to || from > to && to % 2 == 0));
    let mut awaited = std::collections::HashSet::<_>::from_iter(unsent.clone());
    for _ in 0..1 << 22 {
        unsent.retain(|&(from, to)| !ends[from as usize].send(to, [from.into(), 0], 0, |_| {}));
        for (to, end) in (0..).zip(&mut ends) {
            while let Some(arrival) = end.receive() {
                assert!(awaited.remove(&(arrival.header[0] as u32, to)));
                end.release(&arrival);
            }
        }
        if awaited.is_empty() {
            break;
        }
    }
    assert!(awaited.is_empty() && wire.borrow().lost > Some(20), "{awaited:?}");
    assert!(ends.iter().all(|end| end.fault().is_none()));
}

#[test]
fn the_order_holds_when_the_sequence_numbers_wrap() {
    let (mut ends, _wire) = connect(2, &with_window(16384), SIZES, 3);
    let (mut sent, mut received) = (0, 0);
    for _ in 0..1_000_000 {
        ends[0].advance();
        (0..3).for_each(|_| sent += u64::from(ends[0].send(1, [sent, 0], 0, |_| {})));
        if let Some(arrival) = ends[1].receive() {
            assert_eq!(arrival.header[0], received);
            ends[1].release(&arrival);
            received += 1;
        }
        if received == 140_000 {
            return;
        }
    }
    panic!("only {received} packets came");
}

#[test]
fn a_peer_that_takes_nothing_or_is_not_connected_holds_up_no_other() {
    let (mut ends, wire) = connect(4, &with_window(10), SIZES, 4);
    assert_eq!((0..50).filter(|number| send(&mut ends[0], 1, *number)).count(), 10);
    wire.borrow_mut().stations[2].unready = true;
    assert!(!send(&mut ends[0], 2, 0) && ends[0].is_put_off());
    assert!(send(&mut ends[0], 3, 0));
    wire.borrow_mut().stations[2].unready = false;
    assert!(send(&mut ends[0], 2, 0));
}

#[test]
fn a_failed_send_is_a_fault_and_a_failed_read_is_not() {
    let (mut ends, wire) = connect(2, &with_window(10), SIZES, 5);
    let (source, mut target) = ([7; 3000], [0; 3000]);
    let key = ends[1].expose(0, source.as_ptr(), 3000).unwrap();
    for fails in [true, false] {
        wire.borrow_mut().copies_fail = fails;
        // SAFETY: both buffers outlive the transfer.
        let fetch = unsafe { ends[0].fetch(1, key, Some(target.as_mut_ptr()), 3000, 9) };
        assert!(matches!(fetch, Fetch::Started));
        assert_eq!((0..POLLS).find_map(|_| ends[0].fetched()), Some((9, !fails)));
    }
    assert_eq!((target, ends[0].traffic(1).direct_bytes, ends[0].fault()), (source, 3000, None));

    wire.borrow_mut().stations[1].dead = true;
    assert!(!send(&mut ends[0], 1, 0));
    assert_eq!(ends[0].fault(), Some(Fault::Send(1, BROKEN)));
}

#[test]
fn an_endpoint_with_no_room_for_a_packet_is_refused() {
    let (ends, _wire) = connect(1, &with_window(2), Sizes { inject: 0, message: 87 }, 6);
    assert_eq!(ends[0].fault(), Some(Fault::Small(87)));
}

#[test]
fn a_datagram_that_no_rank_would_send_is_a_fault() {
    let packet = |sender: u32, sequence: u16| {
        [&sender.to_ne_bytes()[..], &sequence.to_ne_bytes(), &[0; 18]].concat()
    };
    for datagrams in [
        vec![vec![0; 7]],
        vec![vec![0; 23]],
        vec![packet(2, 0)],
        vec![packet(1, 10)],
        vec![packet(1, 3), packet(1, 3)],
    ] {
        let (mut ends, wire) = connect(2, &with_window(10), SIZES, 7);
        wire.borrow_mut().stations[0].waiting.extend(datagrams);
        assert!((0..POLLS).all(|_| ends[0].receive().is_none()));
        assert_eq!(ends[0].fault(), Some(Fault::Garbled));
    }
}

#[test]
fn forged_datagrams_do_no_harm() {
    for seed in 0..500 {
        let mut bytes = [0; 200];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        _ = forged::check(&mut arbitrary::Unstructured::new(&bytes));
    }
}
