//! Heat spreads through a plate whose rim is kept cold. Each rank has one block of the plate, and
//! trades its edges with its neighbours at every step. The result is checked against a serial run.
//!
//! Given the name of a checkpoint, it goes on from there if that exists, on any number of ranks, and
//! writes it at the end.

use std::error::Error;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use rondo::grid::{self, Axis};
use rondo::{Collectives, Comm, File, InPlace, Max, Neighborhood, Sum, World};

const PLATE: [u32; 2] = [90, 250];
const STEPS: u64 = 200;

/// Part of the plate, with a border of one point all round.
struct Block {
    rows: usize,
    columns: usize,
    heat: Vec<Vec<f64>>,
}

impl Block {
    fn new([rows, columns]: &[Range<usize>; 2]) -> Self {
        let mut heat = vec![vec![0.0; columns.len() + 2]; rows.len() + 2];
        for (row, y) in heat[1..].iter_mut().zip(rows.clone()) {
            for (point, x) in row[1..].iter_mut().zip(columns.clone()) {
                *point = ((7 * x + 13 * y) % 101) as f64;
            }
        }
        Self { rows: rows.len(), columns: columns.len(), heat }
    }

    /// The points along the top, bottom, left and right, `depth` in from the outside.
    fn sides(&self, depth: usize) -> impl Iterator<Item = (usize, usize)> + use<> {
        let (rows, columns) = (self.rows, self.columns);
        let across = [depth, rows + 1 - depth].map(|y| (1..=columns).map(move |x| (y, x)));
        let down = [depth, columns + 1 - depth].map(|x| (1..=rows).map(move |y| (y, x)));
        across.into_iter().flatten().chain(down.into_iter().flatten())
    }

    fn inside(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let columns = self.columns;
        (1..=self.rows).flat_map(move |y| (1..=columns).map(move |x| (y, x)))
    }

    fn step(&mut self) {
        let old = self.heat.clone();
        for (y, x) in self.inside() {
            let around = old[y - 1][x] + old[y + 1][x] + old[y][x - 1] + old[y][x + 1];
            self.heat[y][x] = 0.2 * (old[y][x] + around);
        }
    }
}

/// A checkpoint has the number of steps, and then the whole plate, row by row.
fn in_checkpoint(part: &[Range<usize>; 2]) -> rondo::Block {
    rondo::Block::new(&PLATE.map(|len| len as usize), part).at(size_of::<u64>() as u64)
}

/// Gives the steps that had been taken.
fn restart(
    comm: &Comm,
    path: &Path,
    part: &[Range<usize>; 2],
    block: &mut Block,
) -> io::Result<u64> {
    let file = match File::open(comm, path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(0),
        opened => opened?,
    };
    let (mut steps, mut points) = ([0], vec![0.0; block.rows * block.columns]);
    file.read_block(&in_checkpoint(part), &mut points)?;
    file.read_at(0, &mut steps)?;
    block.inside().zip(points).for_each(|((y, x), heat)| block.heat[y][x] = heat);
    file.close().and(Ok(steps[0]))
}

/// The old checkpoint is replaced only once the new one is whole.
fn save(
    comm: &Comm,
    path: &Path,
    part: &[Range<usize>; 2],
    block: &Block,
    steps: u64,
) -> io::Result<()> {
    let draft = path.with_added_extension("new");
    let file = File::create(comm, &draft)?;
    let points: Vec<_> = block.inside().map(|(y, x)| block.heat[y][x]).collect();
    file.write_block(&in_checkpoint(part), &points)?;
    if comm.rank() == 0 {
        file.write_at(0, &[steps])?;
    }
    file.sync().and(file.close())?;
    if comm.rank() == 0 { fs::rename(draft, path) } else { Ok(()) }
}

fn main() -> Result<(), Box<dyn Error>> {
    let checkpoint = env::args_os().nth(1).map(PathBuf::from);
    simulate(&rondo::init()?, checkpoint.as_deref()).map(drop)
}

/// Gives the steps that have been taken in all.
fn simulate(world: &World, checkpoint: Option<&Path>) -> Result<u64, Box<dyn Error>> {
    let mut dims = [0; 2];
    grid::least_halo(world.size(), &PLATE.map(Axis::open), &mut dims)?;
    let grid = world.cartesian(&dims.map(Axis::open), true)?.expect("a cell for every rank");

    let coords: Vec<_> = grid.coords().collect();
    let mine = [0, 1].map(|dim| {
        let start = |part: u32| (part * PLATE[dim] / dims[dim]) as usize;
        start(coords[dim])..start(coords[dim] + 1)
    });
    let mut block = Block::new(&mine);
    let steps = STEPS + checkpoint.map_or(Ok(0), |path| restart(&grid, path, &mine, &mut block))?;
    let counts = [block.columns, block.columns, block.rows, block.rows];
    // Nothing arrives from beyond the rim, so that part of the halo stays cold.
    let mut halo = vec![0.0; counts.iter().sum()];
    for _ in 0..STEPS {
        let edges: Vec<_> = block.sides(1).map(|(y, x)| block.heat[y][x]).collect();
        grid.neighbor_alltoallv(&edges, &counts, &mut halo, &counts)?;
        block.sides(0).zip(&halo).for_each(|((y, x), &heat)| block.heat[y][x] = heat);
        block.step();
    }
    checkpoint.map_or(Ok(()), |path| save(&grid, path, &mine, &block, steps))?;

    // Each point goes through the same arithmetic in a serial run, so it must agree exactly.
    let mut whole = Block::new(&PLATE.map(|len| 0..len as usize));
    (0..steps).for_each(|_| whole.step());
    let (mut wrong, mut hottest) = ([0u32], [0.0f64]);
    for (y, x) in block.inside() {
        wrong[0] += u32::from(block.heat[y][x] != whole.heat[mine[0].start + y][mine[1].start + x]);
        hottest[0] = hottest[0].max(block.heat[y][x]);
    }
    grid.allreduce(InPlace, &mut wrong, Sum)?;
    grid.allreduce(InPlace, &mut hottest, Max)?;
    if wrong != [0] {
        return Err(format!("{} points differ from the serial run", wrong[0]).into());
    }
    if grid.rank() == 0 {
        let [rows, columns] = dims;
        println!(
            "{rows}x{columns} ranks: after {steps} steps the hottest point is {:.6}, as in a serial run",
            hottest[0]
        );
    }
    Ok(steps)
}

#[test]
fn agrees_with_a_serial_run() {
    for ranks in [1, 3] {
        rondo::test::run(ranks, |world| simulate(world, None).map(drop));
    }
    // A grid of 2x4, whose ranks are reordered.
    let job = rondo::test::Test::new(8).set("virtual_nodes", 2);
    job.set("virtual_placement", "round_robin").run(|world| simulate(world, None).map(drop));
}

#[test]
fn restarts_on_another_number_of_ranks() {
    // The ranks run this test again, so its file needs a name that they can work out.
    let path = env::current_exe().unwrap().with_extension("checkpoint");
    for (earlier_runs, ranks) in (0..).zip([4, 3, 1]) {
        rondo::test::run(ranks, |world| {
            if earlier_runs == 0 && world.rank() == 0 {
                _ = fs::remove_file(&path);
            }
            world.barrier()?;
            assert_eq!(simulate(world, Some(&path))?, (earlier_runs + 1) * STEPS);
            Ok(())
        });
    }
    assert_eq!(fs::metadata(&path).unwrap().len(), 8 + 8 * 90 * 250);
    fs::remove_file(path).unwrap();
}
