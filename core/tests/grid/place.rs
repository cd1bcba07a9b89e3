use proptest::collection::vec;
use proptest::prelude::*;
use rondo_core::grid::{Axis, Cartesian, Error, Location, Machine, Placement};

use crate::model::{HEAP, place};
use crate::seeded;

fn on_nodes(ranks: u32, node: impl Fn(u32) -> u32) -> Vec<Location> {
    (0..ranks).map(|rank| Location { node: node(rank), ..Location::default() }).collect()
}

fn on_machine(axes: &[Axis], machine: &str) -> Placement {
    let machine: Machine = machine.parse().unwrap();
    let ranks = axes.iter().map(|axis| axis.len).product();
    let locations: Vec<_> = (0..ranks).map(|rank| machine.locate(rank, ranks)).collect();
    place(axes, &locations, Some(&machine))
}

#[test]
fn ranks_dealt_round_robin_get_square_tiles() {
    let placement = place(&[Axis::open(4); 2], &on_nodes(16, |rank| rank % 4), None);
    assert_eq!((placement.before().across_nodes, placement.after().across_nodes), (12, 8));
    let nodes: Vec<_> = placement.old_ranks().iter().map(|rank| rank % 4).collect();
    assert_eq!(nodes, [0, 0, 1, 1, 0, 0, 1, 1, 2, 2, 3, 3, 2, 2, 3, 3]);
}

#[test]
fn each_of_64_nodes_gets_a_cube_of_4_096_ranks() {
    for (axis, planes) in [(Axis::open(16), 3), (Axis::periodic(16), 4)] {
        for node in [|rank| rank / 64, |rank| rank % 64] {
            let placement = place(&[axis; 3], &on_nodes(4096, node), None);
            assert_eq!(placement.after().across_nodes, 3 * planes * 16 * 16);
        }
    }
}

#[test]
fn sockets_and_caches_get_blocks_within_their_node() {
    // Nodes of 8x8, sockets of 4x8 and caches of 4x4.
    let after = on_machine(&[Axis::open(16); 2], "tree:4x2x2x16").after();
    assert_eq!((after.across_nodes, after.across_sockets, after.across_caches), (32, 4 * 8, 8 * 4));
}

#[test]
fn nodes_that_cannot_have_equal_blocks_still_get_compact_ones() {
    // Strips are the only exact tiling, and cut 42 edges.
    assert!(on_machine(&[Axis::open(7); 2], "tree:7x7").after().across_nodes <= 30);
    // Squares of 100 cells would cut about 2 * 31 * (31 / 10 - 1) = 130 edges.
    let placement = on_machine(&[Axis::open(31); 2], "tree:10x100");
    assert!(placement.after().across_nodes <= 160, "{:?}", placement.after());
}

#[test]
fn neighbours_are_one_link_apart_where_the_grid_fits_the_network() {
    let cases: [(&[Axis], &str); 6] = [
        (&[8, 2, 4].map(Axis::periodic), "torus:2x4x8"),
        (&[16, 16, 16].map(Axis::periodic), "torus:4x4x4/64"),
        (&[16, 4].map(Axis::periodic), "torus:4x4x4"),
        (&[6, 35].map(Axis::open), "mesh:5x2x7x3"),
        (&[Axis::periodic(64)], "torus:8x8"),
        (&[8, 8].map(Axis::open), "mesh:2x2x2x2x2x2"),
    ];
    for (axes, machine) in cases {
        let placement = on_machine(axes, machine);
        assert_eq!(placement.after().hops, placement.after().across_nodes, "{machine}");
        assert!(placement.after().hops < placement.before().hops, "{machine}");
    }
}

#[test]
fn a_grid_that_does_not_fit_the_network_still_comes_closer() {
    for (axes, machine) in [([30, 30], "torus:6x6/26"), ([17, 19], "mesh:8x8x8")] {
        let placement = on_machine(&axes.map(Axis::open), machine);
        assert!(placement.after().hops * 4 < placement.before().hops * 3, "{machine}");
    }
}

#[test]
fn ranks_keep_their_numbers_when_nothing_is_gained() {
    for placement in [
        on_machine(&[Axis::open(4); 3], "tree:1x64"),
        on_machine(&[2, 4, 1].map(Axis::periodic), "torus:2x4x1"),
        on_machine(&[8, 2].map(Axis::open), "tree:4x4"),
    ] {
        assert!(placement.old_ranks().is_sorted());
    }
}

#[test]
fn the_last_ranks_are_left_out_of_a_small_grid() {
    let placement = place(&[Axis::open(4)], &on_nodes(6, |rank| rank % 2), None);
    let ranks: Vec<_> = (0..6).map(|rank| placement.new_rank(rank)).collect();
    assert_eq!(ranks, [Some(0), Some(2), Some(1), Some(3), None, None]);
}

#[test]
fn too_few_ranks_or_nodes_are_refused() {
    let grid = Cartesian::new(const { &[Axis::open(3)] }).unwrap();
    let error = |ranks, machine| {
        Placement::new(*HEAP, grid, &on_nodes(ranks, |rank| rank), machine).unwrap_err()
    };
    assert_eq!(error(2, None), Error::TooLarge { ranks: 2 });
    let machine = "2".parse().unwrap();
    assert_eq!(error(3, Some(&machine)), Error::Node { node: 2, nodes: 2 });
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn any_placement_is_a_permutation_and_no_worse_than_the_identity(
        axes in vec((1..6u32, any::<bool>()), 0..=3),
        places in vec((0..6u32, 0..2u32, 0..2u32), 1..40),
        run in 1..9usize,
        machine in prop::sample::select(vec!["tree:6", "torus:2x3", "mesh:6", "mesh:2x2x2"]),
    ) {
        let axes: Vec<_> = axes.iter().map(|&(len, periodic)| Axis { len, periodic }).collect();
        let locations: Vec<_> = (0..125)
            .map(|rank| places[rank / run % places.len()])
            .map(|(node, socket, cache)| Location { node, socket, cache })
            .collect();
        place(&axes, &locations, Some(&machine.parse().unwrap()));
    }
}
