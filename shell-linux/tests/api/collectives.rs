//! The typed collectives against serial results.

use rondo::test::run;
use rondo::{Collectives, Commutative, Error, InPlace, Max, Sum, Tag};

/// Composes the maps x -> a·x + b: associative, and not commutative.
fn affine([a, b]: [u64; 2], [c, d]: [u64; 2]) -> [u64; 2] {
    [a.wrapping_mul(c), a.wrapping_mul(d).wrapping_add(b)]
}

/// Element `index` of the input of `rank`.
fn item(rank: usize, index: usize) -> [u64; 2] {
    [2, (rank + 1 + 100 * index) as u64]
}

fn items(rank: usize, range: std::ops::Range<usize>) -> Vec<[u64; 2]> {
    range.map(|index| item(rank, index)).collect()
}

fn reduced(ranks: usize, range: std::ops::Range<usize>) -> Vec<[u64; 2]> {
    range.map(|index| (0..ranks).map(|rank| item(rank, index)).reduce(affine).unwrap()).collect()
}

#[test]
fn reductions_combine_in_rank_order() {
    for ranks in [1, 2, 3, 5] {
        run(ranks, |world| {
            let (rank, size, root) =
                (world.rank() as usize, world.size() as usize, world.size() - 1);
            for (each, in_place) in [(0, false), (1, false), (1, true), (3000, false), (3000, true)]
            {
                let len = each * size;
                let input = items(rank, 0..len);
                macro_rules! result {
                    ($in_place:expr, $len:expr, $call:ident($($argument:expr),*)) => {{
                        let mut output = input.clone();
                        if $in_place {
                            world.$call(InPlace, &mut output, $($argument),*)?;
                        } else {
                            world.$call(&input, &mut output[..$len], $($argument),*)?;
                        }
                        output[..$len].to_vec()
                    }};
                }
                assert_eq!(result!(in_place, len, allreduce(&affine)), reduced(size, 0..len));
                assert_eq!(result!(in_place, len, scan(&affine)), reduced(rank + 1, 0..len));
                let before = if rank == 0 { input.clone() } else { reduced(rank, 0..len) };
                assert_eq!(result!(in_place, len, exscan(&affine)), before);
                let is_root = world.rank() == root;
                let at_root = if is_root { reduced(size, 0..len) } else { input.clone() };
                assert_eq!(result!(in_place && is_root, len, reduce(&affine, root)), at_root);
                let share = reduced(size, rank * each..(rank + 1) * each);
                assert_eq!(result!(in_place, each, reduce_scatter_block(&affine)), share);
                assert_eq!(
                    result!(in_place, each, reduce_scatter(&vec![each; size], &affine)),
                    share
                );
            }
            Ok(())
        });
    }
}

#[test]
fn blocks_reach_their_places() {
    for ranks in [1, 2, 4] {
        run(ranks, |world| {
            let (rank, size, root) =
                (world.rank() as usize, world.size() as usize, world.size() / 2);
            let all = |len: &dyn Fn(usize) -> usize| {
                (0..size).flat_map(|from| items(from, 0..len(from))).collect::<Vec<_>>()
            };
            let (even, uneven, counts) =
                (all(&|_| 3), all(&|from| from), (0..size).collect::<Vec<_>>());
            let blank = |len| vec![[0u64; 2]; len];
            let at_root = |whole: &[[u64; 2]]| {
                if world.rank() == root { whole.to_vec() } else { blank(whole.len()) }
            };

            let mut output = blank(even.len());
            world.gather(&items(rank, 0..3), &mut output, root)?;
            assert_eq!(output, at_root(&even));
            world.scatter(&at_root(&even), &mut output[..3], root)?;
            assert_eq!(output[..3], items(rank, 0..3));
            world.allgather(&items(rank, 0..3), &mut output)?;
            assert_eq!(output, even);
            world.alltoall(InPlace, &mut output)?;
            assert_eq!(output, items(rank, 0..3).repeat(size));

            let mut output = blank(uneven.len());
            world.gatherv(&items(rank, 0..rank), &mut output, &counts, root)?;
            assert_eq!(output, at_root(&uneven));
            world.scatterv(&at_root(&uneven), &counts, &mut output[..rank], root)?;
            assert_eq!(output[..rank], items(rank, 0..rank));
            world.allgatherv(&items(rank, 0..rank), &mut output, &counts)?;
            assert_eq!(output, uneven);
            let mut output = blank(rank * size);
            world.alltoallv(&uneven, &counts, &mut output, &vec![rank; size])?;
            assert_eq!(output, items(rank, 0..rank).repeat(size));
            Ok(())
        });
    }
}

#[test]
fn a_persistent_collective_sees_new_input_on_each_run() {
    run(3, |world| {
        let (mut input, mut output) = ([0u32], [0u32]);
        let add = |a: u32, b: u32| a + b;
        let mut sum = world.persistent(&mut input, &mut output, |on, input, output| {
            on.allreduce(input, output, Commutative(&add))
        })?;
        for round in 0..4 {
            sum.buffers().0[0] = round + world.rank();
            let mut most = [world.rank()];
            if round % 2 == 0 {
                sum.run()?;
                world.allreduce(InPlace, &mut most, Max)?;
            } else {
                world.scope(|scope| {
                    sum.start(&scope).and(scope.allreduce(InPlace, &mut most, Max)).map(drop)
                })?;
            }
            assert_eq!((sum.buffers().1[0], most), (3 * round + 3, [2]));
        }
        Ok(())
    });
}

#[test]
fn a_refused_collective_leaves_the_communicator_usable() {
    run(2, |world| {
        if world.rank() == 1 {
            assert_eq!(
                world.allreduce(&[1, 2], &mut [0], Sum),
                Err(Error::Length { given: 1, needed: 2 })
            );
            assert_eq!(
                world.allgather(&[1], &mut [0; 3]),
                Err(Error::Length { given: 3, needed: 2 })
            );
            assert_eq!(
                world.allgatherv(&[1], &mut [0; 2], &[2]),
                Err(Error::Counts { given: 1, needed: 2 })
            );
            assert_eq!(world.reduce(InPlace, &mut [0], Sum, 0), Err(Error::InPlace));
            assert_eq!(world.bcast(&mut [0], 2), Err(Error::Root { root: 2, size: 2 }));
        }
        let talkative = |a: u32, b: u32| {
            assert_eq!(world.send(&[0u8], 0, Tag(0)), Err(Error::Reentered));
            a + b + world.size()
        };
        let mut total = [1];
        world.allreduce(InPlace, &mut total, &talkative)?;
        assert_eq!(total, [4]);
        Ok(())
    });
}

#[test]
fn the_instruction_set_is_a_setting() {
    use rondo_core::cpu::Simd;
    for (name, widest) in [("SSE2", Simd::Baseline), ("avx2", Simd::Avx2)] {
        let expected = Simd::best().min(widest);
        rondo::test::Test::new(2).set("instruction_set", name).run(|world| {
            let mut total = [0.0; 100];
            world.allreduce(&[1.5f64; 100], &mut total, rondo::Sum)?;
            assert_eq!((Simd::best(), total), (expected, [3.0; 100]));
            Ok(())
        });
    }
}
