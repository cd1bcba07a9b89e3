//! Cartesian communicators.

use rondo::grid::{self, Axis, Shift};
use rondo::test::{Test, run};
use rondo::{Collectives, Error, Neighborhood, Tag};

#[test]
fn after_a_reorder_everything_uses_the_new_ranks() {
    let job = Test::new(8).set("virtual_nodes", 2).set("virtual_placement", "round_robin");
    job.set("bind", "none").run(|world| {
        assert_eq!(world.machine()?.to_string(), "tree:2x4");
        let grid = world.cartesian(&[Axis::open(2), Axis::open(4)], true)?.unwrap();
        let (me, mut old) = (grid.rank(), [0; 8]);
        grid.allgather(&[world.rank()], &mut old)?;
        assert_eq!(old, [0, 2, 1, 3, 4, 6, 5, 7]);
        assert!(grid.coords().eq([me / 4, me % 4]));

        let Shift { source, destination } = grid.shift(0, 1)?;
        let (other, mut heard) = (source.or(destination).unwrap(), [0]);
        grid.sendrecv(&[world.rank()], other, &mut heard, other, Tag(0))?;
        assert_eq!(heard, [old[me as usize ^ 4]]);

        let (row, mut members) = (grid.slice(&[false, true])?, [0; 4]);
        assert_eq!((row.layout().axes(), row.rank()), (&[Axis::open(4)][..], me % 4));
        row.allgather(&[world.rank()], &mut members)?;
        assert_eq!(members, old[me as usize & 4..][..4]);
        Ok(())
    });
}

#[test]
fn neighbours_exchange_in_all_three_forms() {
    run(3, |world| {
        let Some(grid) = world.cartesian(&[Axis::periodic(2), Axis::open(1)], false)? else {
            assert_eq!(world.rank(), 2);
            return Ok(());
        };
        let (me, other) = (10 * grid.rank(), 10 - 10 * grid.rank());
        let (mut input, mut output) = ([me, me + 1, me + 2, me + 3], [99; 4]);
        grid.neighbor_alltoall(&input, &mut output)?;
        assert_eq!(output, [other + 1, other, 99, 99]);

        grid.scope(|scope| scope.neighbor_allgather(&input[3..], &mut output).map(drop))?;
        assert_eq!(output, [other + 3, other + 3, 99, 99]);

        let mut exchange = grid.persistent(&mut input, &mut output, |on, input, output| {
            on.neighbor_alltoallv(input, &[1, 3, 0, 0], output, &[3, 1, 0, 0])
        })?;
        for round in 0..2 {
            exchange.buffers().0[0] = round;
            exchange.run()?;
            assert_eq!(exchange.buffers().1, [other + 1, other + 2, other + 3, round]);
        }
        Ok(())
    });
}

#[test]
fn misuse_is_an_error() {
    run(1, |world| {
        let too_large = world.cartesian(&[Axis::open(2)], true).unwrap_err();
        assert_eq!(too_large, grid::Error::TooLarge { ranks: 1 }.into());
        assert!(world.as_grid().is_none());
        assert_eq!(world.neighbor_allgather(&[0], &mut [0]), Err(grid::Error::NoTopology.into()));

        let ring = world.cartesian(&[Axis::periodic(1)], true)?.unwrap().as_grid().unwrap();
        let length = |given, needed| Err(Error::Length { given, needed });
        assert_eq!(ring.neighbor_allgather(&[0], &mut [0; 3]), length(3, 2));
        assert_eq!(ring.neighbor_alltoall(&[0; 3], &mut [0; 3]), length(3, 4));
        assert_eq!(
            ring.neighbor_alltoallv(&[0], &[1], &mut [0], &[0, 1]),
            Err(Error::Counts { given: 1, needed: 2 })
        );
        Ok(())
    });
}
