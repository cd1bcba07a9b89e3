//! Every collective in its blocking, non-blocking and persistent form, with results worked out by
//! hand, and with every way to get its lengths wrong.

use rondo::grid::Axis;
use rondo::test::run;
use rondo::{Collectives, Error, InPlace, Neighborhood, Sum};

/// The outputs of one call in each form, or its errors. An output starts as `$output`.
macro_rules! forms {
    ($comm:expr, $input:expr, $output:expr, |$on:ident, $from:pat, $into:pat_param| $call:expr) => {{
        let (mut input, mut outputs) = ($input.to_vec(), [(); 3].map(|()| $output.to_vec()));
        let [blocking, started, persistent] = &mut outputs;
        let ends = [
            {
                let ($on, $from, $into) = (&$comm, &input[..], &mut blocking[..]);
                $call
            },
            $comm.scope(|$on| {
                let ($from, $into) = (&input[..], &mut started[..]);
                $call?.wait().map(drop)
            }),
            $comm
                .persistent(&mut input, persistent, |$on, $from, $into| $call)
                .and_then(|mut defined| defined.run()),
        ];
        let [a, b, c] = outputs;
        [ends[0].and(Ok(a)), ends[1].and(Ok(b)), ends[2].and(Ok(c))]
    }};
}

/// Joins decimal digits, which does not commute.
fn join(left: u32, right: u32) -> u32 {
    left * 10u32.pow(right.ilog10() + 1) + right
}

#[test]
fn each_form_gives_the_same_result() {
    run(3, |world| {
        let rank = world.rank() as usize;
        let ring = world.cartesian(&[Axis::periodic(3)], false)?.unwrap();
        // The first `$len` of the rank's row go in, and an output of zeros becomes its `$expected`.
        let row = [[1, 2, 3], [4, 5, 6], [7, 8, 9]][rank];
        macro_rules! check {
            ($len:expr, $expected:expr, $($call:tt)+) => {
                let expected: [&[u32]; 3] = $expected;
                for result in forms!(ring, row[..$len], vec![0; expected[rank].len()], $($call)+) {
                    assert_eq!(result?, expected[rank], "{}", stringify!($($call)+));
                }
            };
        }
        check!(0, [&[]; 3], |on, _, _| on.barrier());
        check!(2, [&[], &[147, 258], &[]], |on, from, into| on.reduce(from, into, &join, 1));
        check!(2, [&[147, 258]; 3], |on, from, into| on.allreduce(from, into, &join));
        check!(1, [&[1], &[14], &[147]], |on, from, into| on.scan(from, into, &join));
        check!(1, [&[0], &[1], &[14]], |on, from, into| on.exscan(from, into, &join));
        check!(1, [&[], &[], &[1, 4, 7]], |on, from, into| on.gather(from, into, 2));
        check!(rank, [&[4, 7, 8], &[], &[]], |on, from, into| on.gatherv(
            from,
            into,
            &[0, 1, 2],
            0
        ));
        check!(3, [&[4], &[5], &[6]], |on, from, into| on.scatter(from, into, 1));
        check!(3, [&[], &[7], &[8, 9]], |on, from, into| on.scatterv(from, &[0, 1, 2], into, 2));
        check!(1, [&[1, 4, 7]; 3], |on, from, into| on.allgather(from, into));
        check!(rank, [&[4, 7, 8]; 3], |on, from, into| on.allgatherv(from, into, &[0, 1, 2]));
        check!(3, [&[1, 4, 7], &[2, 5, 8], &[3, 6, 9]], |on, from, into| on.alltoall(from, into));
        check!(3, [&[], &[1, 4, 7], &[2, 3, 5, 6, 8, 9]], |on, from, into| {
            on.alltoallv(from, &[0, 1, 2], into, &[rank; 3])
        });
        check!(3, [&[], &[147], &[258, 369]], |on, from, into| {
            on.reduce_scatter(from, into, &[0, 1, 2], &join)
        });
        check!(3, [&[147], &[258], &[369]], |on, from, into| on
            .reduce_scatter_block(from, into, &join));
        check!(1, [&[7, 4], &[1, 7], &[4, 1]], |on, from, into| on.neighbor_allgather(from, into));
        check!(rank, [&[7, 8, 4], &[7, 8], &[4]], |on, from, into| {
            on.neighbor_allgatherv(from, into, &[(rank + 2) % 3, (rank + 1) % 3])
        });
        check!(2, [&[8, 4], &[2, 7], &[5, 1]], |on, from, into| on.neighbor_alltoall(from, into));
        check!(3, [&[8, 9, 4], &[2, 3, 7], &[5, 6, 1]], |on, from, into| {
            on.neighbor_alltoallv(from, &[1, 2], into, &[2, 1])
        });

        for result in forms!(ring, row[..0], row, |on, _, into| on.bcast(into, 1)) {
            assert_eq!(result?, [4, 5, 6]);
        }
        for result in forms!(ring, row[..0], row, |on, _, into| on.allreduce(InPlace, into, Sum)) {
            assert_eq!(result?, [12, 15, 18]);
        }
        Ok(())
    });
}

/// A job of one rank is root and member at once, and waits for nobody if a call gets through.
fn lengths_are_checked<T: rondo::Pod>(world: &rondo::Comm, value: T) {
    let lists: [&[usize]; 6] = [&[], &[0], &[1], &[2], &[usize::MAX], &[1, 1]];
    let cases = (0..9).flat_map(|nth| lists.map(|counts| (nth / 3, nth % 3, counts)));
    let first = |left: T, _: T| left;
    for (inputs, outputs, counts) in cases {
        macro_rules! check {
            ($valid:expr, $($call:tt)+) => {
                for result in forms!(world, vec![value; inputs], vec![value; outputs], $($call)+) {
                    let refused = matches!(result, Err(Error::Length { .. } | Error::Counts { .. }));
                    let call = stringify!($($call)+);
                    assert!(if $valid { result.is_ok() } else { refused }, "{call} {inputs} {outputs} {counts:?}");
                }
            };
        }
        let (equal, listed) = (inputs == outputs, counts == [inputs]);
        check!(equal, |on, from, into| on.reduce(from, into, &first, 0));
        check!(equal, |on, from, into| on.allreduce(from, into, &first));
        check!(equal, |on, from, into| on.scan(from, into, &first));
        check!(equal, |on, from, into| on.exscan(from, into, &first));
        check!(equal, |on, from, into| on.gather(from, into, 0));
        check!(equal, |on, from, into| on.allgather(from, into));
        check!(equal, |on, from, into| on.alltoall(from, into));
        check!(equal, |on, from, into| on.reduce_scatter_block(from, into, &first));
        check!(equal || outputs == 0, |on, from, into| on.scatter(from, into, 0));
        check!(listed && (equal || outputs == 0), |on, from, into| on
            .scatterv(from, counts, into, 0));
        check!(listed && equal, |on, from, into| on.gatherv(from, into, counts, 0));
        check!(listed && equal, |on, from, into| on.allgatherv(from, into, counts));
        check!(listed && equal, |on, from, into| on.alltoallv(from, counts, into, counts));
        check!(listed && equal, |on, from, into| on.reduce_scatter(from, into, counts, &first));
    }
}

#[test]
fn wrong_lengths_and_counts_are_errors_in_each_form() {
    run(1, |world| {
        lengths_are_checked(world, 7u16);
        lengths_are_checked(world, ());
        Ok(())
    });
}
