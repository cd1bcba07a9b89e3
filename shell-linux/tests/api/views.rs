//! Views of arrays, against loops over their indices.

use rondo::test::run;
use rondo::{Collectives, Element, Error, InPlace, Indexed, Sum, Tag, Vectors, View, ViewError};

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Cell(u32, bool);

fn every_box_moves_its_own_elements<T: Element + PartialEq + std::fmt::Debug>(make: fn(u32) -> T) {
    const SHAPE: [usize; 3] = [2, 3, 5];
    let ranges =
        |len: usize| (0..=len).flat_map(move |start| (start..=len).map(move |end| start..end));
    let (all, blank) = (Vec::from_iter((0..30).map(make)), make(99));
    run(1, |world| {
        for (a, b) in ranges(2).flat_map(|a| ranges(3).map(move |b| (a.clone(), b))) {
            for (c, steps) in
                ranges(5).zip([[1; 3], [1, 2, 3], [2, 1, 2], [1, usize::MAX, 1]].iter().cycle())
            {
                let part = [a.clone(), b.clone(), c];
                let has = |at: usize| {
                    let each = [at / 15, at / 5 % 3, at % 5].into_iter().zip(&part).zip(steps);
                    each.into_iter()
                        .all(|((at, range), step)| range.clone().step_by(*step).any(|it| it == at))
                };
                world.send_view(
                    View::new(&all, SHAPE)?.part(part.clone())?.step_by(*steps)?,
                    0,
                    Tag(0),
                )?;
                let (sent, _) = world.recv_vec::<T>(0, None)?;
                assert_eq!(sent, Vec::from_iter((0..30).filter(|at| has(*at)).map(|at| all[at])));

                let mut room = [blank; 30];
                world.send(&sent, 0, Tag(0))?;
                let view = View::new_mut(&mut room, SHAPE)?.part(part.clone())?.step_by(*steps)?;
                assert_eq!(world.recv_view(view, 0, None)?.count::<T>(), sent.len());
                assert_eq!(room, std::array::from_fn(|at| if has(at) { all[at] } else { blank }));
            }
        }
        Ok(())
    });
}

#[test]
fn a_view_moves_exactly_its_elements() {
    every_box_moves_its_own_elements(|at| at as u16);
    every_box_moves_its_own_elements(|at| Cell(at, at % 3 == 0));
}

#[test]
fn ghost_columns_arrive_while_the_others_are_sent_and_changed() {
    run(3, |world| {
        const ROWS: usize = 20_000;
        let (right, left) = ((world.rank() + 1) % 3, (world.rank() + 2) % 3);
        let cell = |rank: u32, at: usize| Cell(rank * 100_000 + at as u32, at.is_multiple_of(7));
        let mut field = Vec::from_iter((0..3 * ROWS).map(|at| cell(world.rank(), at)));
        let (ghost, rest) = View::new_mut(&mut field, [ROWS, 3])?.split_at(1, 1)?;
        let (mut inner, edge) = rest.split_at(1, 1)?;
        world.scope(|scope| {
            scope.recv_view(ghost, left, Tag(0))?;
            scope.send_view(edge.as_ref(), right, Tag(0))?;
            (0..ROWS).for_each(|row| inner[[row, 0]] = edge[[row, 0]]);
            Ok(())
        })?;
        for (row, cells) in field.chunks(3).enumerate() {
            let edge = |rank| cell(rank, 3 * row + 2);
            assert_eq!(cells, [edge(left), edge(world.rank()), edge(world.rank())]);
        }
        Ok(())
    });
}

#[test]
fn a_view_is_an_input_of_collectives() {
    run(3, |world| {
        let matrix = Vec::from_iter((0..9).map(|at| 10 * world.rank() + at));
        let column = View::new(&matrix, [3, 3])?.part([0..3, 1..2])?;
        let (mut three, mut all) = ([0; 3], [0; 9]);
        world.allreduce(column, &mut three, Sum)?;
        assert_eq!(three, [33, 42, 51]);
        world.scope(|scope| scope.allgather(column, &mut all).map(drop))?;
        assert_eq!(all, [1, 4, 7, 11, 14, 17, 21, 24, 27]);
        world.alltoallv(column, &[1; 3], &mut three, &[1; 3])?;
        assert_eq!(three, [1, 11, 21].map(|it| it + 3 * world.rank()));
        assert_eq!(
            world.allreduce(column, &mut all, Sum),
            Err(Error::Length { given: 9, needed: 3 })
        );
        Ok(())
    });
}

#[test]
fn a_view_that_would_reach_outside_its_slice_is_refused() {
    let data = [0u8; 6];
    let view = View::new(&data, [2, 3]).unwrap();
    let range = |axis, start, end, len| ViewError::Range { axis, start, end, len };
    for (refused, error) in [
        (View::new(&data, [2, 4]), ViewError::Shape { len: 6 }),
        (View::new(&data, [(1 << 63) + 3, 2]), ViewError::Shape { len: 6 }),
        (view.part([0..2, 1..4]), range(1, 1, 4, 3)),
        (view.part([std::ops::Range { start: 2, end: 1 }, 0..3]), range(0, 2, 1, 2)),
        (view.step_by([1, 0]), ViewError::Step(1)),
        (view.split_at(0, 3).map(|it| it.0), range(0, 0, 3, 2)),
        (view.split_at(2, 0).map(|it| it.0), ViewError::Axis(2)),
    ] {
        assert_eq!(refused.unwrap_err(), error.into());
    }
    assert!(std::panic::catch_unwind(|| view[[0, 3]]).is_err());
}

#[test]
fn indexed_elements_travel_in_the_order_of_their_list() {
    run(2, |world| {
        // Enough for several fragments. 7 and 11 are prime to the length, so no index repeats.
        const LEN: usize = 30_000;
        let list = |step: usize| Vec::from_iter((0..LEN / 2).map(|at| at * step % LEN));
        let cell = |rank: u32, at: usize| Cell(rank * 100_000 + at as u32, at.is_multiple_of(3));
        let (peer, from, to) = (1 - world.rank(), list(7), list(11));
        let own = Vec::from_iter((0..LEN).map(|at| cell(world.rank(), at)));
        let (mut room, mut expected) = (own.clone(), own.clone());
        world.scope(|scope| {
            scope.recv_view(Indexed::new_mut(&mut room, &to)?, peer, Tag(0))?;
            scope.send_view(Indexed::new(&own, &from)?, peer, Tag(0)).map(drop)
        })?;
        from.iter().zip(&to).for_each(|(from, to)| expected[*to] = cell(peer, *from));
        assert!(room == expected);

        let mut sums = [0; 3];
        world.allreduce(Indexed::new(&[1, 2, 3, world.rank()], &[3, 1, 1])?, &mut sums, Sum)?;
        assert_eq!(sums, [1, 4, 4]);
        Ok(())
    });
}

#[test]
fn bad_indices_are_refused_and_no_view_takes_an_invalid_value() {
    run(1, |world| {
        let mut flags = [false; 4];
        let outside = ViewError::Index { index: 4, len: 4 }.into();
        assert_eq!(Indexed::new(&flags, &[0, 4]).unwrap_err(), outside);
        world.send(&[7u8, 9], 0, Tag(0))?;
        for twice in [&[2, 0, 2][..], &[2, 2]] {
            let refused = world.recv_view(Indexed::new_mut(&mut flags, twice)?, 0, None);
            assert_eq!(refused, Err(ViewError::Repeated(2).into()));
        }
        // In both views the elements are consecutive, so that they might be taken for plain bytes.
        world.recv_view(Indexed::new_mut(&mut flags, &[0, 1])?, 0, None)?;
        world.send(&[200u8, 2], 0, Tag(0))?;
        world.recv_view(View::new_mut(&mut flags[2..], [1, 2])?, 0, None)?;
        // SAFETY: each of the four bytes is initialized.
        assert_eq!(unsafe { (&raw const flags).cast::<[u8; 4]>().read_volatile() }, [1; 4]);

        world.send_view(Indexed::new(&flags, &[])?, 0, Tag(0))?;
        assert_eq!(world.recv_vec::<bool>(0, None)?.0, [false; 0]);
        assert_eq!(world.send_view::<u8>(InPlace, 0, Tag(0)), Err(Error::InPlace));
        assert_eq!(
            View::new(&flags, [2, 2])?.swap_axes(2, 0).unwrap_err(),
            ViewError::Axis(2).into()
        );
        Ok(())
    });
}

#[test]
fn a_view_is_an_output_of_collectives() {
    fn columns(matrix: &mut [u32]) -> Result<View<&mut [u32], 2>, Error> {
        View::new_mut(matrix, [2, 3])?.swap_axes(0, 1)
    }
    run(3, |world| {
        let rank = world.rank();
        let (own, joined) = ([rank, 10 + rank], [0, 1, 2, 10, 11, 12]);
        let mut matrix = [9; 6];
        world.gather_view(&own, columns(&mut matrix)?, 1)?;
        assert_eq!(matrix, if rank == 1 { joined } else { [9; 6] });
        world.bcast_view(Indexed::new_mut(&mut matrix, &[5, 0])?, 1)?;
        assert_eq!(matrix, if rank == 1 { joined } else { [0, 9, 9, 9, 9, 12] });
        world.scope(|scope| scope.allgather_view(&own, columns(&mut matrix)?).map(drop))?;
        assert_eq!(matrix, joined);

        world.alltoall_view(&[0, 1, 2, 3, 4, 5].map(|at| 10 * rank + at), columns(&mut matrix)?)?;
        assert_eq!(matrix, [0, 10, 20, 1, 11, 21].map(|it| it + 2 * rank));
        world.alltoall_view(InPlace, columns(&mut matrix)?)?;
        assert_eq!(matrix, [0, 2, 4, 1, 3, 5].map(|it| it + 10 * rank));

        let mut three = [9; 3];
        world.scatter_view(&joined, Indexed::new_mut(&mut three, &[2, 0])?, 2)?;
        assert_eq!(three, [[1, 9, 0], [10, 9, 2], [12, 9, 11]][rank as usize]);
        let refused = world.allgather_view(&own, View::new_mut(&mut three, [3])?);
        assert_eq!(refused, Err(Error::Length { given: 3, needed: 6 }));

        let (mut input, mut output) = ([0; 2], [0; 6]);
        let mut again = world.persistent(&mut input, &mut output, |on, input, output| {
            on.allgather_view(input, columns(output)?)
        })?;
        for step in 0..2 {
            again.buffers().0.copy_from_slice(&own.map(|it| it + step));
            again.run()?;
            assert_eq!(again.buffers().1, joined.map(|it| it + step));
        }
        Ok(())
    });
}
