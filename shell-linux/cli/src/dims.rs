//! `rondo dims`.

use std::io::{self, Write};
use std::process::ExitCode;

use rondo_core::grid::{self, Axis, Cartesian, Location, Machine, Placement};
use rondo_core::store::{Heap, Region};

use crate::Result;
use crate::table::{Format, Table};

/// Placing more ranks than this would take longer than a few seconds.
const MOST_PLACED: u32 = 1 << 20;
/// A picture of more ranks than this is of no use on a terminal.
const MOST_DRAWN: u32 = 4096;

/// Chooses the dimensions of a process grid, and shows where its ranks would go
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Args {
    /// The number of ranks
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(grid::MAX_RANKS)))]
    ranks: u32,
    /// The number of dimensions
    dimensions: u16,
    /// Keeps the entries that are not 0, such as 0x3x0
    #[arg(long, value_name = "LENGTHS", value_parser = lengths)]
    fixed: Option<Lengths>,
    /// Takes the shape of a machine: 2x4x1, torus:4x4x4/16, or tree:4x2x8 for nodes x sockets x cores
    #[arg(long, value_name = "MACHINE")]
    hardware: Option<Machine>,
    /// Takes the shape that cuts a mesh of these extents the least, such as 600x1800
    #[arg(long, value_name = "EXTENTS", value_parser = lengths, conflicts_with = "hardware")]
    mesh: Option<Lengths>,
    /// Which dimensions wrap around, such as 1,0,0 [default: none, or all if given no value]
    #[arg(long, value_name = "FLAGS", value_parser = lengths)]
    periodic: Option<Option<Lengths>>,
    /// Shows the placement on a machine [default: that of --hardware]
    #[arg(long, value_name = "MACHINE")]
    place: Option<Option<Machine>>,
    /// Starts with the ranks dealt to the nodes in turn, not in blocks
    #[arg(long, requires = "place")]
    round_robin: bool,
}

#[derive(Clone)]
struct Lengths(Vec<u32>);

fn lengths(text: &str) -> std::result::Result<Lengths, grid::Error> {
    grid::parse_lengths(text).collect::<std::result::Result<_, _>>().map(Lengths)
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let count = usize::from(args.dimensions);
    let each = |option: &str, given: Option<Lengths>, default| match given {
        None => Ok(vec![default; count]),
        Some(Lengths(list)) if list.len() == count => Ok(list),
        Some(Lengths(list)) => Err(format!(
            "{option}: {}",
            grid::Error::Dimensions { given: list.len(), expected: count }
        )),
    };
    let mut dims = each("--fixed", args.fixed, 0)?;
    let all_periodic = u32::from(args.periodic.is_some());
    let periodic = each("--periodic", args.periodic.flatten(), all_periodic)?;
    if periodic.iter().any(|&flag| flag > 1) {
        return Err("--periodic: give 0 or 1 for each dimension".into());
    }
    let axes = |lengths: &[u32]| -> Vec<_> {
        lengths
            .iter()
            .zip(&periodic)
            .map(|(&len, &flag)| Axis { len, periodic: flag == 1 })
            .collect()
    };
    match (&args.hardware, args.mesh) {
        (Some(machine), _) => machine.dims(args.ranks, &mut dims)?,
        (None, None) => grid::balanced(args.ranks, &mut dims)?,
        (None, mesh) => grid::least_halo(args.ranks, &axes(&each("--mesh", mesh, 1)?), &mut dims)?,
    }
    let machine = args.place.map(|machine| {
        machine.or(args.hardware).ok_or("--place needs a machine, such as --place tree:4x16")
    });
    let machine = machine.transpose()?;
    if machine.is_some() && args.ranks > MOST_PLACED {
        return Err(format!("--place takes at most {MOST_PLACED} ranks, not {}", args.ranks).into());
    }

    let out = &mut io::stdout().lock();
    writeln!(out, "{}", join(dims.iter()))?;
    if let Some(machine) = machine {
        show_placement(Cartesian::new(&axes(&dims))?, &machine, args.round_robin, out)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn join(items: impl Iterator<Item = impl ToString>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(" ")
}

fn show_placement(
    grid: Cartesian<'_>,
    machine: &Machine,
    round_robin: bool,
    out: &mut impl Write,
) -> Result<()> {
    let ranks = grid.size();
    let mut locations: Vec<_> = (0..ranks).map(|rank| machine.locate(rank, ranks)).collect();
    if round_robin {
        let nodes = locations.chunk_by(|a, b| a.node == b.node);
        let mut turns: Vec<_> = nodes.flat_map(|node| node.iter().copied().enumerate()).collect();
        turns.sort_unstable();
        locations = turns.into_iter().map(|(_, location)| location).collect();
    }
    // The placement needs less than 64 bytes a rank, and the heap rounds sizes up.
    let memory = Box::new_uninit_slice((1 << 20) + 256 * locations.len());
    let heap = Heap::new(Region::new(Box::leak(memory)))?;
    let placement = Placement::new(heap, grid, &locations, Some(machine))?;
    if ranks <= MOST_DRAWN {
        draw(grid, &locations, placement.old_ranks(), out)?;
    }

    let (before, after) = (placement.before(), placement.after());
    let mut table = Table::new([&format!("of {} edges", before.edges), "before", "after"]);
    let mut row = |name: &str, before: u64, after: u64, shown: bool| {
        if shown {
            table.push([serde_json::Value::from(name), before.into(), after.into()]);
        }
    };
    let any = |has: fn(&Location) -> bool| locations.iter().any(has);
    row("across nodes", before.across_nodes, after.across_nodes, true);
    row("across sockets", before.across_sockets, after.across_sockets, any(|at| at.socket > 0));
    row("across caches", before.across_caches, after.across_caches, any(|at| at.cache > 0));
    row("network hops", before.hops, after.hops, before.hops > before.across_nodes);
    writeln!(out)?;
    table.write(Format::Table, out)
}

/// Draws each plane of the last two dimensions that are longer than 1, before and after.
fn draw(
    grid: Cartesian<'_>,
    locations: &[Location],
    old: &[u32],
    out: &mut impl Write,
) -> Result<()> {
    let varies = |part: fn(&Location) -> u32| locations.iter().any(|at| part(at) > 0);
    let depth = if varies(|at| at.cache) { 3 } else { 1 + usize::from(varies(|at| at.socket)) };
    let label =
        |at: &Location| [at.node, at.socket, at.cache].map(|id| id.to_string())[..depth].join(".");
    let labels: Vec<_> = locations.iter().map(label).collect();
    let width = labels.iter().map(String::len).max().unwrap_or(1);
    let cell = |rank: u32| format!("{:>width$}", labels[rank as usize]);

    let mut long = grid.axes().iter().rev().map(|axis| axis.len).filter(|&len| len > 1);
    let (columns, rows) = (long.next().unwrap_or(1), long.next().unwrap_or(1));
    let half = (columns as usize * (width + 1) - 1).max("before".len());
    writeln!(out, "\nThe {} of each cell:", ["node", "socket", "cache"][..depth].join("."))?;
    writeln!(out, "{:half$}    after", "before")?;
    for first in (0..grid.size()).step_by(columns as usize) {
        if grid.size() > rows * columns && first.is_multiple_of(rows * columns) {
            writeln!(out, "from ({})", join(grid.coords(first)?))?;
        }
        let row = first..first + columns;
        let after = join(row.clone().map(|rank| cell(old[rank as usize])));
        writeln!(out, "{:half$}    {after}", join(row.map(cell)))?;
    }
    Ok(())
}
