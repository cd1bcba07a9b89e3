//! Particular things that the engine promises, on both wires.

use rondo_core::runtime::{Buffer, SendMode};
use rondo_core::schedule::Collective::{self, *};
use rondo_core::settings::Settings;
use rondo_core::{Collectives, Comm, Error, Sum, Tag};
use rondo_sim::job::{Abilities, Setup, Wire};

use crate::collective::{self, CallMode};
use crate::serial::{Case, Rule};
use crate::setup::{Guarded, Shape, noise, start};

/// A job on shared memory, and one on a network that never fails and treats all pairs alike.
pub fn wires(ranks: u32, settings: &[(&str, &str)]) -> [Setup; 2] {
    let mut steady = Abilities::default();
    (steady.failures, steady.uneven, steady.is_mapped, steady.window) = (false, false, false, 255);
    [Wire::SharedMemory, Wire::Network(steady)].map(|wire| {
        let mut setup = Setup::new(ranks);
        setup.wire = wire;
        for (name, value) in settings {
            assert!(Settings::find(name).unwrap().set(&mut setup.settings, value), "{name}");
        }
        setup
    })
}

fn case(collective: Collective, count: usize) -> Case {
    let (rule, shape) = (Rule::Affine, Shape { size: 16, gap: 0 });
    Case { collective, rule, shape, count, root: 2, in_place: false, seed: 1 }
}

#[test]
fn every_forced_algorithm_gives_the_serial_result() {
    let forcing = ["_algorithm", "_inter_node", "_intra_node"];
    let mut tried = 0;
    for (row, values) in collective::choices() {
        let Some(name) = forcing.iter().find_map(|end| row.name().strip_suffix(end)) else {
            continue;
        };
        let spelled = |collective| format!("{collective:?}").to_lowercase();
        let forced = Collective::ALL
            .iter()
            .copied()
            .filter(|it| spelled(*it).contains(&name.replace('_', "")));
        let mut calls = Vec::new();
        for collective in forced {
            let sum = Case {
                rule: Rule::Sum,
                shape: Shape { size: 4, gap: 4 },
                in_place: true,
                ..case(collective, 77)
            };
            calls.extend([case(collective, 23), sum].map(|case| (case, CallMode::NonBlocking, 0)));
        }
        assert!(!calls.is_empty(), "{name}");
        let whole = format!("{name}_algorithm");
        for value in &values {
            let level = if row.name() == whole { value } else { "two-level" };
            for (ranks, nodes) in [(7, "3"), (4, "off")] {
                let sizes =
                    [("max_send_size", "128"), ("eager_limit", "200"), ("segment_size", "100")];
                let forced = [(&*whole, level), (row.name(), value), ("virtual_nodes", nodes)];
                tried += 1;
                collective::run(
                    &wires(ranks, &[sizes, forced].concat())[tried / 2 % 2],
                    tried as u64,
                    &calls,
                );
            }
        }
    }
    assert!(tried > 100, "only {tried} choices");
}

/// Each rank's vector has 240 KB or more, and its pool has room for a quarter of that.
#[test]
fn the_scratch_of_a_reduction_does_not_grow_with_its_vector() {
    let pools = [("scratch_memory", "60K"), ("eager_memory", "0"), ("reduce_segment", "1K")];
    let (mut tried, shape) = (0, Shape { size: 12, gap: 4 });
    for collective in Collective::ALL.iter().copied().filter(|it| it.is_reduction()) {
        for variant in collective.variants() {
            let ranks = [2, 4, 5][tried % 3];
            let mut setup = wires(ranks, &pools)[tried % 2].clone();
            variant.force(&mut setup.settings);
            setup.settings.collectives.virtual_nodes = variant.levels.map(|_| 2);
            let call = |in_place| Case {
                rule: Rule::UserAffine,
                shape,
                in_place,
                ..case(collective, 20_000)
            };
            collective::run(&setup, 0, &[false, true].map(|it| (call(it), CallMode::Blocking, 0)));
            tried += 1;
        }
    }
    assert!(tried > 20, "only {tried} algorithms");
}

#[test]
fn a_shmem_broadcast_is_written_once() {
    for setup in wires(6, &[("bcast_algorithm", "shmem")]) {
        for count in [10, 1024, 5000] {
            let traffic =
                collective::run(&setup, 0, &[(case(Bcast, count), CallMode::Blocking, 0)]);
            assert_eq!((traffic.written, traffic.fetched), (16 * count as u64, 0));
        }
    }
}

#[test]
fn a_zero_copy_broadcast_stages_nothing() {
    // The host of the simulator's shared memory refuses some transfers, so this needs the network.
    let [_, setup] = wires(6, &[("bcast_algorithm", "zero-copy")]);
    for count in [100, 5000] {
        let traffic = collective::run(&setup, 0, &[(case(Bcast, count), CallMode::Blocking, 0)]);
        assert_eq!(traffic.fetched, 5 * 16 * count as u64);
        assert!(traffic.written <= 32 * traffic.sent, "more than control packets: {traffic:?}");
    }
}

#[test]
fn a_seed_replays_its_run() {
    let calls = Vec::from_iter(
        Collective::ALL.iter().map(|it| (case(*it, 9000), CallMode::NonBlocking, 0)),
    );
    let run = |seed| collective::run(&Setup::new(3), seed, &calls[..3]);
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}

#[test]
fn absent_receivers_do_not_block_traffic_to_others() {
    for setup in wires(5, &[("max_send_size", "256"), ("bulk_size", "16K")]) {
        let job = start(&setup, 0);
        let [sender, receiver, ..] = job.ranks() else { unreachable!() };
        let (bytes, mut target) = (noise(0, 50_000), Guarded::blank(Shape::BYTES, 50_000));
        let source = Buffer::contiguous(bytes.as_ptr(), 50_000);
        // SAFETY: both buffers outlive the last call.
        let receive = unsafe {
            for to in [2, 2, 3, 3, 4, 4, 1] {
                sender.isend(sender.world(), to, Tag(0), &source, SendMode::Standard).unwrap();
            }
            receiver.irecv(receiver.world(), None, None, &target.whole(receiver)).unwrap()
        };
        job.settle(|rank| rank < 2).unwrap();
        assert!(receiver.take(receive).unwrap().is_some() && target.read() == bytes);
    }
}

#[test]
fn credit_holds_back_a_fast_sender_and_comes_back() {
    let small = [("eager_memory", "4K"), ("max_envelopes", "16"), ("scratch_memory", "0")];
    for setup in wires(2, &small) {
        let job = start(&setup, 0);
        let ran = job.run(|runtime| {
            let (world, mut got) = (Comm::world(runtime), [0]);
            for number in 0..3000 {
                if world.rank() == 0 {
                    world.send(&[number], 1, Tag(0)).unwrap();
                } else {
                    (0..5).for_each(|_| runtime.progress().unwrap());
                    world.recv(&mut got, 0, Tag(0)).unwrap();
                    assert_eq!(got, [number]);
                }
            }
        });
        ran.unwrap();
        assert!(job.traffic().sent < 3 * 3000, "every message was a rendezvous");
    }
}

#[test]
fn a_detached_receive_ends_before_its_rank_does() {
    for (seed, setup) in (0..40).zip(wires(2, &[("eager_limit", "100")]).iter().cycle()) {
        let bytes = noise(seed, [50, 100_000][seed as usize / 2 % 2]);
        let ran = start(setup, seed).run(|runtime| {
            let (world, mut target) = (runtime.world(), Guarded::blank(Shape::BYTES, bytes.len()));
            if world.rank() == 0 {
                Comm::world(runtime).send(&bytes, 1, Tag(0)).unwrap();
            } else {
                // SAFETY: the buffer outlives `finish`.
                let receive = unsafe { runtime.irecv(world, None, None, &target.whole(runtime)) };
                runtime.detach(receive.unwrap()).unwrap();
            }
            runtime.finish().unwrap();
            target.read()
        });
        assert!(ran.unwrap()[1] == bytes);
    }
}

#[test]
fn a_collective_that_is_refused_for_want_of_scratch_can_be_followed_by_others() {
    let unsegmented = [("reduce_segment", "off"), ("allreduce_algorithm", "flat")];
    let pools = [("scratch_memory", "64K"), ("eager_memory", "3K")];
    for setup in wires(3, &[unsegmented, pools].concat()) {
        let ran = start(&setup, 0).run(|runtime| {
            let gaps = Case { shape: Shape { size: 16, gap: 4 }, ..case(Allreduce, 10_000) };
            let large = collective::Prepared::new(runtime, runtime.world(), gaps);
            // SAFETY: the buffers outlive the call.
            let refused = unsafe { runtime.collective(runtime.world(), &large.operation) };
            assert!(matches!(refused, Err(Error::NoScratch(_))), "{refused:?}");
            let mut sum = [0];
            Comm::world(runtime).allreduce(&[7], &mut sum, Sum).map(|()| sum)
        });
        assert_eq!(ran.unwrap(), [Ok([21]); 3]);
    }
}

#[test]
fn a_rank_that_has_run_out_of_envelopes_leaves_its_buffers_alone() {
    let small = [
        ("max_envelopes", "2"),
        ("eager_limit", "1M"),
        ("eager_memory", "4M"),
        ("max_send_size", "64"),
    ];
    for setup in wires(2, &small) {
        let (job, bytes) = (start(&setup, 0), noise(0, 100_000));
        let [failing, other] = job.ranks() else { unreachable!() };
        let (large, empty) = (Buffer::contiguous(bytes.as_ptr(), 100_000), Buffer::EMPTY);
        // SAFETY: the buffer outlives the last call.
        let send = |from: &rondo_sim::job::Runtime, buffer| unsafe {
            from.isend(from.world(), 1 - from.world().rank(), Tag(0), buffer, SendMode::Standard)
        };
        let stuck = send(failing, &large).unwrap();
        (0..3).for_each(|_| _ = send(other, &empty).unwrap());
        assert_eq!(job.settle(|rank| rank == 0), Err(Error::NoEnvelopes(2)));
        // This error gives the buffer back, although most of it has not been sent.
        assert_eq!(failing.wait(stuck), Err(Error::NoEnvelopes(2)));
        job.settle(|rank| rank == 1).unwrap();
        let before = job.traffic().written;
        assert_eq!(send(failing, &empty), Err(Error::NoEnvelopes(2)));
        assert_eq!(job.traffic().written, before);
    }
}
