//! Making communicators with a topology, which costs no message to a rank that is no neighbour.

use arbitrary::{Result, Unstructured};
use rondo_core::grid::{self, Axis, Cartesian, Link, Neighbor};
use rondo_core::{Error, Tag};

use crate::setup::{start, tiny};
use crate::stories::wires;

pub fn check_graph(input: &mut Unstructured) -> Result<()> {
    let ranks = *input.choose(&[3, 1, 2, 7, 40])?;
    let mut setup = tiny(input, ranks)?;
    setup.settings.job.check_collectives = input.arbitrary()?;
    let mut random = fastrand::Rng::with_seed(input.arbitrary()?);
    let mut given = vec![Vec::new(); ranks as usize];
    for weight in 0..input.int_in_range(0..=200)? {
        // Rank 0 gives half of the edges, to more ranks than it may be sending to at once.
        let giver = if random.bool() { 0 } else { random.usize(..given.len()) };
        given[giver].push(Link { from: random.u32(..ranks), to: random.u32(..ranks), weight });
    }
    let job = start(&setup, random.u64(..));
    let run = job.run(|runtime| {
        let (world, rank) = (runtime.world(), runtime.world().rank());
        let ends = |ends: fn(&Link) -> [u32; 2]| {
            let own = given.iter().flatten().filter(|link| ends(link)[0] == rank);
            Vec::from_iter(own.map(|it| Neighbor { rank: Some(ends(it)[1]), weight: it.weight }))
        };
        // A rank that is early with the second call must not disturb the first.
        for _ in 0..2 {
            let made = runtime.graph_of_links(world, &given[rank as usize], true).unwrap();
            let graph = made.topology().unwrap();
            assert_eq!(graph.sources(), ends(|link| [link.to, link.from]));
            assert_eq!(graph.destinations(), ends(|link| [link.from, link.to]));
            assert_eq!(runtime.iprobe(&made, None, None::<Tag>), Ok(None));
        }
    });
    run.unwrap();
    Ok(())
}

pub fn check_slice(input: &mut Unstructured) -> Result<()> {
    let (mut axes, mut keep) = (Vec::new(), Vec::<bool>::new());
    for _ in 0..input.int_in_range(0..=3)? {
        axes.push(Axis::open(input.int_in_range(1..=3)?));
        keep.push(input.arbitrary()?);
    }
    let grid = Cartesian::new(&axes).unwrap();
    let ranks = grid.size() + input.int_in_range(0..=2)?;
    let mut setup = tiny(input, ranks)?;
    setup.settings.job.check_collectives = input.arbitrary()?;
    let job = start(&setup, input.arbitrary()?);
    let run = job.run(|runtime| {
        let rank = runtime.world().rank();
        let reversed = runtime.split(runtime.world(), Some(0), -(rank as i32)).unwrap().unwrap();
        let made = runtime.cartesian(&reversed, &axes, false).unwrap();
        assert_eq!(made.is_some(), reversed.rank() < grid.size());
        let Some(made) = made else { return };
        let dropped = grid.coords(made.rank()).unwrap().zip(&keep).filter(|(_, keep)| !**keep);
        let color = dropped.fold(0, |color, (coordinate, _)| 3 * color + coordinate);
        let slice = runtime.slice_grid(&made, &keep).unwrap();
        assert_eq!(slice.group(), runtime.split(&made, Some(color), 0).unwrap().unwrap().group());
        assert_eq!(
            runtime.dup(&slice).unwrap().topology().unwrap().grid().unwrap().size(),
            slice.size()
        );
    });
    run.unwrap();
    Ok(())
}

#[test]
fn ranks_that_describe_different_grids_all_get_an_error() {
    let job = start(&wires(4, &[])[0], 1);
    let errors = job.run(|runtime| {
        let (world, is_odd) = (runtime.world(), runtime.world().rank() == 3);
        let grid = runtime.cartesian(world, &[Axis::open(2); 2], false).unwrap().unwrap();
        let line = runtime.cartesian(world, &[Axis::open(3 + u32::from(is_odd))], false);
        [line.err(), runtime.slice_grid(&grid, &[is_odd, true]).err()]
    });
    assert_eq!(errors.unwrap(), [[Some(Error::from(grid::Error::Disagreement)); 2]; 4]);
}

/// A send to each end of two edges is three packets. The allreduce and the barrier have one a round.
#[test]
fn the_packets_for_a_ring_grow_with_the_logarithm_of_the_ranks() {
    for ranks in [32, 128, 512] {
        let job = start(&wires(ranks, &[("eager_memory", "8M")])[1], 1);
        let ring = job.run(|runtime| {
            let from = runtime.world().rank();
            let links =
                [1, ranks - 1].map(|step| Link { from, to: (from + step) % ranks, weight: 1 });
            let made = runtime.graph_of_links(runtime.world(), &links, false).unwrap();
            made.topology().unwrap().sources().len()
        });
        assert_eq!(ring.unwrap(), vec![2; ranks as usize]);
        let each = job.traffic().sent as f64 / f64::from(ranks);
        println!("{ranks} ranks: {each:.1} packets a rank");
        assert!(each <= f64::from(9 + 2 * ranks.ilog2()));
    }
}
