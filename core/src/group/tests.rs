//! Groups against plain lists.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::store::Region;

fn new_heap() -> Heap {
    Heap::new(Region::new(Box::leak(Box::new_uninit_slice(1 << 16)))).unwrap()
}

/// Makes the group of `peers` by inclusion, and compares all that it says with the list.
fn checked(world: u32, peers: &[u32]) -> Group {
    let heap = new_heap();
    let group = Group::first(heap, world).unwrap().include(heap, peers.iter().copied()).unwrap();
    assert!(group.world_ranks().eq(peers.iter().copied()));
    for number in 0..world + 2 {
        assert_eq!(group.world_rank(number), peers.get(number as usize).copied());
        let place = peers.iter().position(|peer| *peer == number);
        assert_eq!(group.rank_of(number), place.map(|place| place as u32), "{peers:?}");
    }
    group
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    /// Each axis has a length, a start and a step within it, a direction, and a place in the order.
    #[test]
    fn boxes_of_a_grid_take_no_list(
        axes in prop::collection::vec((1..6u32, 0..6u32, 1..3usize, any::<bool>(), any::<u8>()), 0..5),
    ) {
        let mut world = 1;
        let mut lines = Vec::from_iter(axes.iter().map(|&(len, start, step, is_reversed, order)| {
            let mut line = Vec::from_iter((start % len..len).step_by(step).map(|at| at * world));
            is_reversed.then(|| line.reverse());
            world *= len;
            (order, line)
        }));
        lines.sort();
        let peers = lines.iter().fold(vec![0], |peers, (_, line)| {
            peers.iter().flat_map(|peer| line.iter().map(move |offset| peer + offset)).collect()
        });
        prop_assert!(checked(world, &peers).0.listed.is_empty());
        checked(world, &peers[..peers.len() * 2 / 3]);
    }

    #[test]
    fn any_list_gives_its_group_or_its_first_fault(
        peers in prop::collection::vec(0..9u32, 0..7),
        other in prop::collection::btree_set(0..4u32, 0..4),
    ) {
        let fault = peers.iter().enumerate().find_map(|(at, &rank)| match rank {
            8.. => Some(GroupError::Rank { rank, size: 8 }),
            _ => peers[..at].contains(&rank).then_some(GroupError::Repeated(rank)),
        });
        if let Some(fault) = fault {
            let heap = new_heap();
            let made = Group::first(heap, 8).unwrap().include(heap, peers.iter().copied());
            prop_assert_eq!(made.err(), Some(fault.into()));
        } else {
            let other = Vec::from_iter(other);
            prop_assert_eq!(checked(8, &peers) == checked(8, &other), peers == other);
        }
    }
}

#[test]
fn a_plane_of_the_largest_job_fits_a_small_heap() {
    let (heap, side) = (new_heap(), 256);
    let plane = (0..side * side).map(|rank| rank / side * side * side + 7 * side + rank % side);
    let group = Group::first(heap, 1 << 24).unwrap().include(heap, plane.clone()).unwrap();
    assert!(group.world_ranks().eq(plane.clone()));
    assert!(plane.map(|peer| group.rank_of(peer)).eq((0..side * side).map(Some)));
}
