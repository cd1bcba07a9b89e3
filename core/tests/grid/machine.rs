use proptest::collection::vec;
use proptest::prelude::*;
use rondo_core::grid::{Error, Location, Machine};

use crate::model::{self, HEAP};
use crate::seeded;

fn shape(machine: &str, ranks: u32, dims: &[u32]) -> Result<Vec<u32>, Error> {
    let mut dims = dims.to_vec();
    machine.parse::<Machine>()?.dims(ranks, &mut dims).map(|()| dims)
}

#[test]
fn the_shape_follows_the_machine() {
    let cases: [(&str, &[u32]); 14] = [
        ("2x4x1", &[2, 4, 1]),
        ("1x4x2", &[1, 4, 2]),
        ("tree:4x2x8", &[4, 2, 8]),
        // Folded.
        ("2x1x4", &[2, 4]),
        ("torus:8x2x4", &[8, 8]),
        ("tree:4x2x8", &[8, 8]),
        ("torus:4x4x4", &[64]),
        // Split.
        ("torus:4x16", &[4, 4, 4]),
        ("3x5", &[3, 5, 1]),
        ("tree:1x12", &[3, 2, 2]),
        // Several ranks to a node.
        ("torus:4x4x2/16", &[8, 8, 8]),
        ("2x4x1", &[4, 4, 2]),
        // Part of the machine.
        ("torus:8x4x16", &[2, 4, 16]),
        ("tree:100x2x8", &[3, 2, 8]),
    ];
    for (machine, expected) in cases {
        let (ranks, free) = (expected.iter().product(), vec![0; expected.len()]);
        assert_eq!(shape(machine, ranks, &free).unwrap(), expected, "{machine}");
    }
}

#[test]
fn ranks_that_fill_no_box_get_the_balanced_shape() {
    assert_eq!(shape("2x4x1", 6, &[0; 3]).unwrap(), [3, 2, 1]);
    assert_eq!(shape("2x4x1", 12, &[0; 3]).unwrap(), [3, 2, 2]);
}

#[test]
fn a_fixed_entry_takes_its_share_of_the_machine() {
    assert_eq!(shape("2x4x1", 8, &[0, 4, 0]).unwrap(), [2, 4, 1]);
    assert_eq!(shape("2x3x8", 48, &[8, 0, 0]).unwrap(), [8, 2, 3]);
    assert_eq!(shape("3x16", 48, &[0, 2, 0]).unwrap(), [3, 2, 8]);
}

#[test]
fn a_description_may_be_typed_in_many_ways() {
    let read = |text: &str| text.parse::<Machine>().map(|machine| machine.to_string());
    for text in ["2x4x1", "2X4X1", " 2 x 4 x 1\r\n", "2×4×1", "2,4,1", "2 4 1", "Mesh = 2*4*1"] {
        assert_eq!(read(text).unwrap(), "mesh:2x4x1", "{text}");
    }
    assert_eq!(read("hierarchy 4/2x8").unwrap(), "tree:4x2x8");
    assert_eq!(read("TORUS: 4x4 / 2x8").unwrap(), "torus:4x4/2x8");
    let malformed = ["", "x", "2x", "2xx4", "2x0", "-2", "2.5", "ring:4", "4/", "tree:2x2/2"];
    let too_large = ["65536x32768", "1x1x1x1x1x1x1x1x1", "tree:2x2x2x2x2"];
    for text in malformed.into_iter().chain(too_large) {
        assert_eq!(read(text), Err(Error::Machine), "{text}");
    }
}

#[test]
fn ranks_fill_a_machine_in_order_and_reveal_its_hierarchy() {
    let occupied = |text: &str, ranks| {
        let machine: Machine = text.parse().unwrap();
        let locations: Vec<_> = (0..ranks).map(|rank| machine.locate(rank, ranks)).collect();
        (
            locations[ranks as usize - 1],
            Machine::occupied_by(*HEAP, &locations).unwrap().to_string(),
        )
    };
    let at = |node, socket, cache| Location { node, socket, cache };
    assert_eq!(occupied("tree:3x2x4x8", 192), (at(2, 1, 3), "tree:3x2x4x8".into()));
    assert_eq!(occupied("tree:3x2x8", 16), (at(0, 1, 0), "tree:2x8".into()));
    assert_eq!(occupied("tree:3x2x8", 24), (at(1, 0, 0), "tree:3x8".into()));
    assert_eq!(occupied("tree:3x8", 13), (at(1, 0, 0), "tree:13".into()));
    assert_eq!(occupied("2x2", 12), (at(3, 0, 0), "tree:4x3".into()));
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_machine_gives_a_valid_shape_whenever_there_is_one(
        kind in prop::sample::select(vec!["mesh", "tree"]),
        lengths in vec(1..7u32, 1..=4),
        (times, over) in (1..4u32, 1..4u32),
        dims in vec(prop_oneof![4 => Just(0), 1 => 1..5u32], 0..7),
    ) {
        let ranks = lengths.iter().product::<u32>().div_ceil(over) * times;
        let text = lengths.iter().fold(kind.to_owned(), |text, len| format!("{text} {len}"));
        let result = shape(&text, ranks, &dims);
        prop_assert_eq!(result.is_ok(), model::dims_create(ranks, &dims).is_some());
        if let Ok(result) = result {
            prop_assert_eq!(result.iter().product::<u32>(), ranks);
            prop_assert!(dims.iter().zip(result).all(|(fixed, len)| [0, len].contains(fixed)));
        }
    }
}
