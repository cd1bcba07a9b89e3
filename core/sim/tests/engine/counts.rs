//! The cost model's counts against those of the real engine, rank by rank, for every algorithm.

use rondo_core::datatype::{Datatype, Primitive};
use rondo_core::op::{Op, Reduction};
use rondo_core::runtime::{Buffer, Operation, Root};
use rondo_core::schedule::Collective::{self, *};
use rondo_core::schedule::{Algorithm, Call, Plan, Variant, virtual_node};
use rondo_core::settings::Transports;
use rondo_sim::case::Case;
use rondo_sim::cost::Model;
use rondo_sim::job::{Runtime, Setup, Wire};

use crate::setup::start;
use crate::stories::wires;

/// Limits that small messages cross. The rings and the credit are so large that no receiver has to
/// return either, which it does only once in many messages, and which the model leaves out.
const SETTINGS: [(&str, &str); 13] = [
    ("max_send_size", "256"),
    ("network_fragment", "256"),
    ("eager_limit", "600"),
    ("network_eager_limit", "600"),
    ("network_direct_min", "1500"),
    ("shmem_segment", "256"),
    ("segment_size", "200"),
    ("reduce_segment", "1000"),
    ("replay_limit", "100"),
    ("fifo_size", "128K"),
    ("bulk_size", "128K"),
    ("eager_memory", "32M"),
    ("pull_min", "never"),
];

/// In a cell, in the bulk space, in eager fragments, and by either rendezvous.
const SIZES: [u64; 5] = [8, 96, 520, 1200, 4000];

/// Makes a call on buffers of zeros.
fn make(runtime: &Runtime, call: &Call) {
    let (collective, heap) = (call.collective, runtime.heap());
    let sides = [call.input_blocks, call.output_blocks];
    let room = call.bytes * u64::from(call.size) + sides.concat().iter().sum::<u64>();
    let mut memory = [(); 2].map(|()| vec![0u8; room as usize]);
    let [input, output] = memory.each_mut().map(|it| it.as_mut_ptr());
    let mut operation = Operation::new(collective, call.bytes);
    operation.root = Root::Rank(call.root);
    [operation.input, operation.output] = [input, output].map(|it| Buffer::contiguous(it, room));
    let blocks = |mut base: *mut u8, sizes: &[u64]| {
        let next = |&len: &u64| {
            let after = base.wrapping_add(len as usize);
            Buffer::contiguous(std::mem::replace(&mut base, after).cast_const(), len)
        };
        heap.array(sizes.iter().map(next)).ok().filter(|_| !sizes.is_empty())
    };
    if collective == ReduceScatter {
        operation.set_shares(heap, heap.array(sides[1].iter().copied()).unwrap()).unwrap();
    } else if matches!(collective, Gatherv | Scatterv | Allgatherv | Alltoallv | Neighbor) {
        let [input, output] = [blocks(input, sides[0]), blocks(output, sides[1])];
        operation.set_blocks(heap, input, output, call.edges).unwrap();
    }
    if collective.is_reduction() {
        operation.reduction = Reduction::new(&Op::Sum, &Datatype::of(Primitive::U64)).ok();
    }
    // SAFETY: the buffers have room for any collective, and outlive the call.
    unsafe { runtime.collective(runtime.world(), &operation) }.unwrap();
}

/// Says how many packets were compared.
fn compare(mut setup: Setup, variant: Variant) -> u64 {
    let ranks = setup.ranks;
    variant.force(&mut setup.settings);
    let (job, settings) = (start(&setup, ranks.into()), &setup.settings.collectives);
    let model = Model::default().with_settings(&setup.settings);
    let counts = || {
        let own = |runtime: &Runtime| runtime.with_transport(|link| link.traffic()).unwrap();
        job.ranks().iter().map(own).map(|it| [it.sent, it.fences, it.written]).collect::<Vec<_>>()
    };
    let mut packets = 0;
    for bytes in SIZES {
        let mut case = Case::new(variant.collective, ranks, bytes);
        (case.element, case.uneven) = (8, Some(bytes));
        case.root = if variant.collective.is_rooted() { 2 } else { 0 };
        case.nodes = (0..ranks).map_while(|rank| virtual_node(settings, rank, ranks)).collect();
        case.edges =
            (0..ranks).flat_map(|rank| [1, 3].map(|by| (rank, (rank + by) % ranks))).collect();
        let calls = case.calls().unwrap();
        let run = || job.run(|it| make(it, &calls.call(it.world().rank()).unwrap())).unwrap();
        // The first call teaches the ranks whom to poll.
        run();
        let before = counts();
        run();
        let (_, expected) = model.predict_each(&case, |call| Plan::select(call, settings)).unwrap();
        for (rank, ((before, after), expected)) in
            before.iter().zip(counts()).zip(expected).enumerate()
        {
            assert_eq!(
                [0, 1, 2].map(|kind| after[kind] - before[kind]),
                [expected.packets, expected.fences, expected.written],
                "the packets, fences and bytes of rank {rank} in {variant}: {case}"
            );
            packets += expected.packets;
        }
    }
    packets
}

fn for_every_variant(compare: impl Fn([Setup; 2], Variant) -> u64) {
    for variant in Collective::ALL.iter().flat_map(|collective| collective.variants()) {
        for (ranks, nodes) in [(8, "off"), (6, "3"), (7, "2")] {
            let mut setups = wires(ranks, &[&SETTINGS[..], &[("virtual_nodes", nodes)]].concat());
            // Either every ring is polled or none is. Between those, it depends on who sends first.
            setups[0].settings.protocol.watched_peers = if ranks == 7 { 0 } else { 64 };
            assert!(compare(setups, variant) > 0, "{variant}");
        }
    }
}

#[test]
fn the_model_counts_the_cells_fences_and_bytes_of_shared_memory() {
    for_every_variant(|[mut setup, _], mut variant| {
        // The simulator's kernel refuses single copies at random. The network's test has them.
        let others = |it| if it == Algorithm::ZeroCopy { Algorithm::Flat } else { it };
        (variant.algorithm, variant.levels) =
            (others(variant.algorithm), variant.levels.map(|it| it.map(others)));
        setup.settings.network.transport = Transports::SharedMemory;
        compare(setup, variant)
    });
}

#[test]
fn the_model_counts_the_packets_and_bytes_of_the_network() {
    for_every_variant(|[_, mut setup], variant| {
        let Wire::Network(abilities) = &mut setup.wire else { unreachable!() };
        (abilities.repeat, abilities.mapped) = (false, false);
        let settings = &mut setup.settings;
        settings.network.transport = Transports::Network;
        settings.protocol.single_copy_min = settings.network.network_direct_min;
        compare(setup, variant)
    });
}
