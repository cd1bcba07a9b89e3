//! Shapes with fixed entries agree with an exhaustive search, and a placement is always a
//! permutation that is no worse than the identity.
#![no_main]

#[path = "../../core/tests/grid/model.rs"]
mod model;

use arbitrary::Arbitrary;
use libfuzzer_sys::fuzz_target;
use rondo_core::grid::{self, Axis, Error, Location, Machine};

#[derive(Arbitrary, Debug)]
enum Case<'a> {
    Shape { factors: [u8; 4], dims: Vec<(Option<u8>, u32, bool)>, machine: &'a str },
    Place { axes: Vec<(u8, bool)>, places: Vec<[u8; 3]>, machine: &'a str },
}

fuzz_target!(|case: Case<'_>| match case {
    Case::Shape { factors, dims, machine } => {
        let (dims, mesh): (Vec<_>, Vec<_>) = (dims.into_iter().take(6))
            .map(|(fixed, len, periodic)| (fixed.map_or(0, u32::from), Axis { len, periodic }))
            .unzip();
        shape(factors.map(u32::from).iter().product(), &dims, &mesh, parse(machine));
    }
    Case::Place { axes, places, machine } => {
        let axis = |&(len, periodic): &(u8, bool)| Axis { len: u32::from(len % 8) + 1, periodic };
        place(&axes.iter().take(4).map(axis).collect::<Vec<_>>(), &places, parse(machine));
    }
});

fn parse(text: &str) -> Option<Machine> {
    let machine: Machine = text.parse().ok()?;
    assert_eq!(machine.to_string().parse().as_ref(), Ok(&machine));
    Some(machine)
}

fn shape(ranks: u32, dims: &[u32], mesh: &[Axis], machine: Option<Machine>) {
    let run = |choose: &dyn Fn(&mut [u32]) -> Result<(), Error>| {
        let mut result = dims.to_vec();
        if choose(&mut result).is_err() {
            assert_eq!(result, dims);
            return None;
        }
        assert_eq!(result.iter().product::<u32>(), ranks);
        assert!(dims.iter().zip(&result).all(|(fixed, &len)| [0, len].contains(fixed)));
        Some(result)
    };
    let expected = model::dims_create(ranks, dims);
    assert_eq!(run(&|dims| grid::balanced(ranks, dims)), expected);
    if let Some(result) = run(&|dims| grid::least_halo(ranks, mesh, dims)) {
        assert!(result.iter().zip(mesh).all(|(&len, axis)| len <= axis.len));
    }
    if let Some(machine) = machine {
        assert_eq!(run(&|dims| machine.dims(ranks, dims)).is_some(), expected.is_some());
    }
}

/// The ranks go round `places`, or fill the machine in order if there are none.
fn place(axes: &[Axis], places: &[[u8; 3]], machine: Option<Machine>) {
    let ranks = axes.iter().map(|axis| axis.len).product();
    let nodes = machine.as_ref().map_or(u32::MAX, Machine::nodes);
    let locate = |rank: u32| match (places, &machine) {
        ([], None) => Location::default(),
        ([], Some(machine)) => machine.locate(rank, ranks),
        _ => {
            let [node, socket, cache] = places[rank as usize % places.len()].map(u32::from);
            Location { node: node % nodes, socket, cache }
        }
    };
    model::place(axes, &(0..ranks).map(locate).collect::<Vec<_>>(), machine.as_ref());
}
