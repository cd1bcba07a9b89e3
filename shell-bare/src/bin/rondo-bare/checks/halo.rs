//! A stencil on a grid of ranks, which is periodic along one axis and open along the other.

use rondo_core::grid::{self, Axis};
use rondo_core::seam::Shell;
use rondo_core::{Error, Neighborhood};

use super::Checks;

/// The points along each side of a rank's block.
const SIDE: usize = 6;
const STEPS: u32 = 3;

/// A point's next value. The weights differ, so that exchanged sides show.
fn stencil(here: u64, [up, down, left, right]: [u64; 4]) -> u64 {
    here + 2 * up + 3 * down + 5 * left + 7 * right
}

/// The value of a point of the whole mesh after `steps` steps, worked out with no communication.
fn serial(mesh @ [rows, columns]: [usize; 2], steps: u32, y: usize, x: usize) -> u64 {
    let before = |y, x| serial(mesh, steps - 1, y % rows, x);
    match steps {
        _ if x >= columns => 0,
        0 => (1 + y * columns + x) as u64,
        _ => {
            let (left, right) = (before(y, x.wrapping_sub(1)), before(y, x + 1));
            stencil(before(y, x), [before(y + rows - 1, x), before(y + 1, x), left, right])
        }
    }
}

fn block(point: impl Fn(usize, usize) -> u64) -> [[u64; SIDE]; SIDE] {
    core::array::from_fn(|y| core::array::from_fn(|x| point(y, x)))
}

impl<S: Shell> Checks<'_, '_, S> {
    pub(super) fn halo(&mut self) -> Result<(), Error> {
        let mut dims = [0; 2];
        grid::balanced(self.world.size(), &mut dims)?;
        let [rows, columns] = dims;
        let grid = self.world.cartesian(&[Axis::periodic(rows), Axis::open(columns)], true)?;
        let grid = grid.expect("a cell for each rank");
        let [top, left] =
            [grid.rank() / columns, grid.rank() % columns].map(|at| at as usize * SIDE);
        let mesh = dims.map(|ranks| ranks as usize * SIDE);
        let expected = |steps| block(|y, x| serial(mesh, steps, top + y, left + x));

        let (mut now, mut halo) = (expected(0), [[0; SIDE]; 4]);
        for _ in 0..STEPS {
            let edges =
                [now[0], now[SIDE - 1], now.map(|row| row[0]), now.map(|row| row[SIDE - 1])];
            grid.neighbor_alltoall(&edges, &mut halo)?;
            now = block(|y, x| {
                let up = if y == 0 { halo[0] } else { now[y - 1] }[x];
                let down = now.get(y + 1).unwrap_or(&halo[1])[x];
                let left = if x == 0 { halo[2][y] } else { now[y][x - 1] };
                stencil(now[y][x], [up, down, left, *now[y].get(x + 1).unwrap_or(&halo[3][y])])
            });
        }
        self.verdict(
            format_args!("halo exchange on {rows}x{columns} ranks"),
            now == expected(STEPS),
        )
    }
}
