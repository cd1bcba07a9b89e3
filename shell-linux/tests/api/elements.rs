//! Derived elements, and reductions of more than numbers. The simulator's tests look at their bytes.

use std::fmt::Debug;
use std::marker::PhantomData;

use num_complex::{Complex32, Complex64};
use rondo::test::{Test, run};
use rondo::{Collectives, Comm, Commutative, Element, Error, InPlace, Max, Op, Sum, Tag};
use rondo::{Transfer, Vectors};

#[derive(Clone, Copy, Debug, PartialEq, Element)]
enum Kind {
    Ion,
    Electron,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Particle {
    is_alive: bool,
    mass: usize,
    kind: Kind,
}

fn particle(mass: usize) -> Particle {
    Particle { is_alive: mass % 3 == 1, mass, kind: [Kind::Ion, Kind::Electron][mass % 2] }
}

#[test]
fn every_shape_of_type_comes_back_as_it_was() {
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    struct Unit;
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    enum Only {
        One,
    }
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    struct Dense(u32, [f32; 3]);
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    #[repr(C, packed)]
    struct Packed(bool, u64, Only);
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    #[repr(align(128))]
    #[element(crate = rondo::rondo_core)]
    struct Aligned(u8);
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    struct Generic<T, const N: usize>
    where
        T: Debug,
    {
        rows: [[T; N]; 2],
        pair: (u8, (T, [(bool, u32); 2])),
        marker: PhantomData<T>,
    }
    fn generic<T: Copy + Debug, const N: usize>(a: T, b: T) -> Generic<T, N> {
        let pair = (1, (b, [(true, 2), (false, 3)]));
        Generic { rows: [[a; N], [b; N]], pair, marker: PhantomData }
    }
    fn check<T: Element + Debug + PartialEq>(world: &Comm, value: T) {
        world.send(&[value], 0, Tag(0)).unwrap();
        assert_eq!(world.recv_one::<T>(0, None).unwrap().0, value);
    }
    run(1, |world| {
        check(world, Unit);
        check(world, Only::One);
        check(world, true);
        check(world, Kind::Electron);
        check(world, Dense(1, [2.0, 3.0, 4.0]));
        check(world, Packed(true, u64::MAX - 1, Only::One));
        check(world, Aligned(5));
        check(world, generic::<_, 0>(true, false));
        check(world, generic::<_, 3>(1.5f32, 2.5));
        check(world, generic::<_, 5>(particle(3), particle(4)));
        Ok(())
    });
    // Only these are copied as they are, by every protocol.
    let as_they_are = [Dense::IS_POD, Unit::IS_POD, Packed::IS_POD, Aligned::IS_POD, Kind::IS_POD];
    assert_eq!(as_they_are, [true, true, false, false, false]);
}

#[test]
fn derived_elements_take_every_path_between_processes() {
    let heavier = |a: Particle, b: Particle| if a.mass < b.mass { b } else { a };
    for (setting, value) in [("single_copy_min", "0"), ("check_types", "on")] {
        Test::new(3).set(setting, value).run(|world| {
            let (rank, size) = (world.rank() as usize, 3);
            let (right, left) = ((world.rank() + 1) % 3, (world.rank() + 2) % 3);
            for len in [1, 20_000] {
                let of = |rank: usize| Vec::from_iter((rank * len..).take(len).map(particle));
                let (mut own, mut room) = (of(rank), of(9));
                let status = world.sendrecv(&own, right, &mut room, left, Tag(0))?;
                assert!(status.count::<Particle>() == len && room == of(left as usize));

                let receive = Transfer::recv(world, of(9), right, Tag(1))?;
                Transfer::send(world, of(rank), left, Tag(1))?.wait()?;
                assert!(receive.wait()?.0 == of(right as usize));

                assert!(world.allgather_vec(&own)?.0 == (0..size).flat_map(of).collect::<Vec<_>>());
                world.scan(&own, &mut room, &heavier)?;
                assert!(room == own);
                let mut heaviest = world.persistent(&mut own, &mut room, |on, from, into| {
                    on.allreduce(from, into, Commutative(&heavier))
                })?;
                heaviest.run()?;
                assert!(heaviest.buffers().1 == of(2));
            }
            Ok(())
        });
    }
}

#[test]
fn predefined_operations_take_arrays_and_bools() {
    run(3, |world| {
        let rank = world.rank();
        let mut forces = vec![[f64::from(rank), 1.0, -2.0]; 5000];
        world.allreduce(InPlace, &mut forces, Sum)?;
        assert!(forces.iter().all(|force| *force == [3.0, 3.0, -6.0]));

        let mut own = [[[0; 2]; 2]];
        let blocks = [0, 10, 20].map(|base| [[base + rank, 1], [2, 5 - rank]]);
        world.reduce_scatter_block(&blocks, &mut own, Max)?;
        assert_eq!(own, [[[10 * rank + 2, 1], [2, 5]]]);

        let votes = [true, rank == 1, rank != 1, false];
        for (op, expected) in [
            (Op::LogicalAnd, [true, false, false, false]),
            (Op::LogicalOr, [true, true, true, false]),
            (Op::LogicalXor, [true, true, false, false]),
        ] {
            let mut result = [true; 4];
            world.allreduce(&votes, &mut result, op)?;
            assert_eq!(result, expected);
        }
        assert!(matches!(world.allreduce(&votes, &mut [true; 4], Sum), Err(Error::Op(_))));
        Ok(())
    });
}

#[test]
fn complex_numbers_have_a_sum_and_a_product_but_no_order() {
    run(3, |world| {
        let of = |rank: u32| Complex64::new(f64::from(rank), 2.0);
        let mut product = [Complex64::ZERO; 5];
        world.allreduce(&[of(world.rank()); 5], &mut product, Op::Prod)?;
        assert_eq!(product, [of(0) * of(1) * of(2); 5]);

        let mut sums = [[Complex32::new(1.0, world.rank() as f32); 2]; 3];
        world.allreduce(InPlace, &mut sums, Sum)?;
        assert_eq!(sums, [[Complex32::new(3.0, 3.0); 2]; 3]);
        let refused = world.allreduce(InPlace, &mut product, Max).unwrap_err().to_string();
        assert!(refused.contains("MAX"), "{refused}");
        Ok(())
    });
}
