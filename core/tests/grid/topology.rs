use std::collections::HashMap;

use proptest::collection::vec;
use proptest::prelude::*;
use rondo_core::grid::{Axis, Cartesian, Error, Graph, Neighbor, Shift, Topology};

use crate::model::{self, HEAP};
use crate::seeded;

/// Runs every rank's transfers one at a time, with synchronous sends: the narrowest window.
/// Returns, for each (receiver, block), the (sender, block) that filled it.
fn exchange(ranks: &[Topology]) -> HashMap<(u32, u32), (u32, u32)> {
    let mut lists: Vec<_> = ranks.iter().map(|rank| rank.transfers().unwrap()).collect();
    let mut received = HashMap::new();
    while let Some((from, send, recv)) = (0..lists.len()).find_map(|from| {
        let send = *lists[from].first().filter(|edge| edge.outgoing)?;
        let recv = *lists[send.peer as usize].get(usize::from(send.peer as usize == from))?;
        (!recv.outgoing && recv.peer as usize == from).then_some((from, send, recv))
    }) {
        lists[from].split_off_first();
        lists[send.peer as usize].split_off_first();
        received.insert((send.peer, recv.block), (from as u32, send.block));
    }
    assert!(lists.iter().all(|list| list.is_empty()), "deadlock: {lists:?}");
    received
}

fn distributed(
    sources: &[u32],
    destinations: &[u32],
    rank: u32,
    size: u32,
) -> Result<Topology, Error> {
    let list = |ranks: &[u32]| {
        HEAP.array(ranks.iter().map(|&rank| Neighbor { rank: Some(rank), weight: 1 })).unwrap()
    };
    Topology::of_neighbors(*HEAP, (list(sources), list(destinations)), false, rank, size)
}

fn axes() -> impl Strategy<Value = Vec<Axis>> {
    vec((1..5u32, any::<bool>()).prop_map(|(len, periodic)| Axis { len, periodic }), 0..4)
}

#[test]
fn queries_outside_the_grid_name_their_cause() {
    let grid = Cartesian::new(const { &[Axis::open(2), Axis::periodic(3)] }).unwrap();
    assert_eq!(grid.rank(&[2, 0]), Err(Error::Coordinate { dim: 0, value: 2, len: 2 }));
    assert_eq!(grid.rank(&[0]), Err(Error::Dimensions { given: 1, expected: 2 }));
    assert_eq!(grid.shift(0, 2, 1), Err(Error::Dimension { dim: 2, dims: 2 }));
    assert_eq!(grid.coords(6).err(), Some(Error::Rank { rank: 6, size: 6 }));
    assert_eq!(Cartesian::new(&[Axis::open(0)]), Err(Error::EmptyAxis(0)));
    assert_eq!(Cartesian::within(&[Axis::open(1 << 16); 2], 4), Err(Error::TooLarge { ranks: 4 }));
}

#[test]
fn a_graph_keeps_repeated_edges_and_loops_in_order() {
    // The shuffle-exchange graph of four nodes: exchange, shuffle and unshuffle.
    let graph =
        || Graph::new(*HEAP, &[3, 6, 9, 12], &[1, 0, 0, 0, 2, 2, 3, 1, 1, 2, 3, 3], 4).unwrap();
    assert_eq!(graph().neighbors(1).unwrap(), [0, 2, 2]);
    let ranks: Vec<_> =
        (0..4).map(|rank| Topology::of_graph(*HEAP, graph(), rank).unwrap()).collect();
    let received = exchange(&ranks);
    assert_eq!([0, 1, 2].map(|block| received[&(0, block)]), [(1, 0), (0, 1), (0, 2)]);
    assert_eq!([0, 1, 2].map(|block| received[&(1, block)]), [(0, 0), (2, 1), (2, 2)]);
}

#[test]
fn bad_graphs_name_their_cause() {
    let error = |index: &[u32], edges: &[u32]| Graph::new(*HEAP, index, edges, 2).unwrap_err();
    assert_eq!(error(&[0, 0, 0], &[]), Error::TooLarge { ranks: 2 });
    assert_eq!(error(&[2, 1], &[0, 0]), Error::Index(1));
    assert_eq!(error(&[3], &[0, 0]), Error::Index(0));
    assert_eq!(error(&[1], &[1]), Error::Rank { rank: 1, size: 1 });
    assert_eq!(distributed(&[2], &[], 0, 2).unwrap_err(), Error::Rank { rank: 2, size: 2 });
}

#[test]
fn an_edge_that_one_end_lacks_stops_collectives_on_every_rank() {
    for rank in 0..3 {
        let graph = Graph::new(*HEAP, &[1, 1, 1], &[1], 3).unwrap();
        assert_eq!(
            Topology::of_graph(*HEAP, graph, rank).unwrap().transfers(),
            Err(Error::Unmatched)
        );
    }
    let (sender, receiver) = (distributed(&[], &[1, 1], 0, 2), distributed(&[0], &[], 1, 2));
    assert_ne!(sender.unwrap().imbalance(0).wrapping_add(receiver.unwrap().imbalance(1)), 0);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_arithmetic_agrees_with_the_model(axes in axes(), steps in prop_oneof![-5..5, Just(i32::MIN)]) {
        let grid = Cartesian::new(&axes).unwrap();
        for rank in 0..grid.size() {
            let coords = model::coords(&axes, rank);
            prop_assert!(grid.coords(rank).unwrap().eq(coords.iter().copied()));
            prop_assert_eq!(grid.rank(&coords), Ok(rank));
            for (dim, &coord) in coords.iter().enumerate() {
                let [source, destination] =
                    [-1, 1].map(|sign| model::neighbor(&axes, rank, dim, sign * i64::from(steps)));
                prop_assert_eq!(grid.shift(rank, dim, steps), Ok(Shift { source, destination }));
                let keep: Vec<_> = (0..axes.len()).map(|other| other == dim).collect();
                let origin = model::neighbor(&axes, rank, dim, -i64::from(coord));
                prop_assert_eq!(grid.slice_origin(rank, &keep).ok(), origin);
            }
        }
    }

    #[test]
    fn on_a_grid_what_is_sent_up_arrives_from_below(axes in axes()) {
        let size = Cartesian::new(&axes).unwrap().size();
        let view = |rank| Topology::of_grid(*HEAP, HEAP.array(axes.iter().copied()).unwrap(), rank);
        let received = exchange(&(0..size).map(|rank| view(rank).unwrap()).collect::<Vec<_>>());
        for (rank, dim) in (0..size).flat_map(|rank| (0..axes.len()).map(move |dim| (rank, dim))) {
            let (below, above) = (2 * dim as u32, 2 * dim as u32 + 1);
            for (block, steps, sent) in [(below, -1, above), (above, 1, below)] {
                let expected = model::neighbor(&axes, rank, dim, steps).map(|peer| (peer, sent));
                prop_assert_eq!(received.get(&(rank, block)).copied(), expected);
            }
        }
    }

    #[test]
    fn repeated_edges_of_a_distributed_graph_match_in_order(edges in vec((0..5u32, 0..5u32), 0..60)) {
        let sources = |edges: &[(u32, u32)], rank| -> Vec<_> {
            edges.iter().filter(|edge| edge.1 == rank).map(|edge| edge.0).collect()
        };
        let reversed: Vec<_> = edges.iter().map(|&(from, to)| (to, from)).collect();
        let view = |rank| distributed(&sources(&edges, rank), &sources(&reversed, rank), rank, 5);
        let ranks: Vec<_> = (0..5).map(|rank| view(rank).unwrap()).collect();
        let marks = ranks.iter().zip(0..).map(|(view, rank)| view.imbalance(rank));
        prop_assert_eq!(marks.fold(0, u64::wrapping_add), 0);
        let received = exchange(&ranks);
        for (index, &(from, to)) in edges.iter().enumerate() {
            let filled = sources(&edges[..index], to).len() as u32;
            let sent = sources(&reversed[..index], from).len() as u32;
            prop_assert_eq!(received[&(to, filled)], (from, sent));
        }
    }
}
