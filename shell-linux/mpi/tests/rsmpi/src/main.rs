//! A program written for rsmpi, whose bindings bindgen makes from Rondo's `mpi.h`.

use mpi::attribute::CommAttribute;
use mpi::collective::{SystemOperation, UserOperation};
use mpi::traits::*;

#[derive(Clone, Debug, PartialEq)]
struct Note(i32);

impl CommAttribute for Note {
    const CLONE_ON_DUP: bool = true;
}

fn main() {
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    let (rank, size) = (world.rank(), world.size());

    let [next, previous] = [1, size - 1].map(|step| world.process_at_rank((rank + step) % size));
    let (got, _): (i32, _) = mpi::point_to_point::send_receive(&rank, &next, &previous);
    assert_eq!(got, previous.rank());

    let mut sum = 0;
    world.all_reduce_into(&rank, &mut sum, SystemOperation::sum());
    assert_eq!(sum, (0..size).sum());

    let multiply = UserOperation::commutative(|left, right| {
        let (left, right): (&[i32], &mut [i32]) =
            (left.downcast().unwrap(), right.downcast().unwrap());
        right.iter_mut().zip(left).for_each(|(right, left)| *right *= left);
    });
    let mut product = 0;
    world.all_reduce_into(&(rank + 1), &mut product, &multiply);
    assert_eq!(product, (1..=size).product());

    let mut own = world.duplicate();
    own.set_attr(Note(rank));
    assert_eq!(own.duplicate().get_attr(), Some(&Note(rank)));

    // The predefined key is one of the constants that bindgen must be able to read.
    assert!(universe.size().is_none_or(|slots| slots >= 1));
    println!("rsmpi ran on {}", mpi::environment::library_version().unwrap());
}
