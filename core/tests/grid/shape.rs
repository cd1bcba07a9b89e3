use std::cmp::Reverse;

use proptest::collection::vec;
use proptest::prelude::*;
use rondo_core::grid::{self, Axis, Error};

use crate::{model, seeded};

fn balanced(ranks: u32, dims: &[u32]) -> Result<Vec<u32>, Error> {
    let mut result = dims.to_vec();
    let outcome = grid::balanced(ranks, &mut result);
    assert!(outcome.is_ok() || result == dims, "a failure changed the dimensions");
    outcome.map(|()| result)
}

fn least_halo(ranks: u32, mesh: &[Axis], dims: &[u32]) -> Result<Vec<u32>, Error> {
    let mut dims = dims.to_vec();
    grid::least_halo(ranks, mesh, &mut dims).map(|()| dims)
}

#[test]
fn an_exhaustive_search_agrees_up_to_10_000_in_2_to_5_dimensions() {
    for dims in (2..=5).map(|count| vec![0; count]) {
        for ranks in 1..=10_000 {
            assert_eq!(balanced(ranks, &dims).ok(), model::dims_create(ranks, &dims), "{ranks}");
        }
    }
}

#[test]
fn cases_that_other_libraries_got_wrong() {
    let cases: [(u32, &[u32]); 10] = [
        (72, &[9, 8]),
        (180, &[15, 12]),
        (240, &[16, 15]),
        (25, &[5, 5]),
        (361, &[19, 19]),
        (1_018_081, &[1009, 1009]),
        (2_147_483_647, &[2_147_483_647, 1]),
        (16, &[4, 2, 2]),
        (5040, &[21, 16, 15]),
        (1, &[]),
    ];
    for (ranks, expected) in cases {
        assert_eq!(balanced(ranks, &vec![0; expected.len()]).unwrap(), expected);
    }
}

#[test]
fn there_may_be_more_dimensions_than_factors() {
    assert_eq!(balanced(1 << 30, &[0; 1000]).unwrap(), [vec![2; 30], vec![1; 970]].concat());
}

#[test]
fn impossible_requests_name_their_cause() {
    assert_eq!(balanced(0, &[0]), Err(Error::Ranks(0)));
    assert_eq!(balanced(1 << 31, &[0]), Err(Error::Ranks(1 << 31)));
    assert_eq!(balanced(7, &[0, 3, 0]), Err(Error::Indivisible { dim: 1, len: 3, left: 7 }));
    assert_eq!(balanced(12, &[2, 3]), Err(Error::Product { product: 6, ranks: 12 }));
    assert_eq!(balanced(2, &[]), Err(Error::Product { product: 1, ranks: 2 }));
    // These multiply to 2^32 + 2^16, which wraps to the number of ranks.
    assert!(balanced(1 << 16, &[1 << 16, (1 << 16) + 1, 0]).is_err());

    let mesh = [Axis::open(4); 2];
    assert_eq!(least_halo(5, &mesh, &[0, 0]), Err(Error::MeshTooSmall(5)));
    assert_eq!(least_halo(4, &mesh, &[0]), Err(Error::Dimensions { given: 2, expected: 1 }));
    assert_eq!(least_halo(1, &[Axis::open(0)], &[0]), Err(Error::EmptyAxis(0)));
    assert_eq!(least_halo(1, &[Axis::open(2); 96], &[0; 96]), Err(Error::MeshTooLarge));
}

#[test]
fn the_weighted_shape_follows_the_mesh() {
    assert_eq!(least_halo(12, &[580, 1800].map(Axis::open), &[0, 0]).unwrap(), [2, 6]);
    assert_eq!(least_halo(4, &[Axis::periodic(90), Axis::open(80)], &[0, 0]).unwrap(), [2, 2]);
    assert_eq!(least_halo(2, &[Axis::periodic(90), Axis::open(80)], &[0, 0]).unwrap(), [1, 2]);
    assert_eq!(least_halo(1 << 30, &[Axis::open(1 << 31); 3], &[0; 3]).unwrap(), [1024; 3]);
}

fn mostly_free() -> impl Strategy<Value = u32> {
    prop_oneof![4 => Just(0), 1 => 1..5u32]
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn fixed_entries_and_large_numbers_agree_with_the_search(
        factors in vec(1..36u32, 0..=6),
        dims in vec(mostly_free(), 0..8),
    ) {
        let ranks = factors.iter().product();
        prop_assert_eq!(balanced(ranks, &dims).ok(), model::dims_create(ranks, &dims));
    }

    #[test]
    fn the_weighted_shape_agrees_with_the_search(
        factors in vec(1..9u32, 0..5),
        axes in vec((1..40u32, any::<bool>(), mostly_free()), 0..5),
    ) {
        let ranks = factors.iter().product();
        let (mesh, dims): (Vec<_>, Vec<_>) =
            axes.iter().map(|&(len, periodic, fixed)| (Axis { len, periodic }, fixed)).unzip();
        let points: u32 = mesh.iter().map(|axis| axis.len).product();
        let surface = |shape: &[u32]| -> u32 {
            let cuts = |axis: &Axis, parts| if axis.periodic && parts > 1 { parts } else { parts - 1 };
            mesh.iter().zip(shape).map(|(axis, &parts)| cuts(axis, parts) * points / axis.len).sum()
        };
        let allowed = |shape: &Vec<u32>| {
            axes.iter().zip(shape).all(|(&(len, _, fixed), &parts)| parts <= len && [0, parts].contains(&fixed))
        };
        let best = model::products(ranks, mesh.len(), 1, |_| 1)
            .into_iter()
            .filter(allowed)
            .min_by_key(|shape| (surface(shape), Reverse(shape.clone())));
        prop_assert_eq!(least_halo(ranks, &mesh, &dims).ok(), best);
    }
}
