//! `rondo dims`.

use std::io::Write;
use std::process::ExitCode;

use rondo_core::grid::{self, Axis, Cartesian, Location, Machine, Placement};
use rondo_core::schedule::virtual_node;
use rondo_core::settings::Settings;
use rondo_core::store::{Heap, Region};

use crate::Result;
use crate::args::SettingsArgs;
use crate::output::Stdout;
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
    /// [default: the setting machine, if hardware_dims is on]
    #[arg(long, value_name = "MACHINE")]
    hardware: Option<Machine>,
    /// Takes the shape that cuts a mesh of these extents the least, such as 600x1800
    #[arg(long, value_name = "EXTENTS", value_parser = lengths, conflicts_with = "hardware")]
    mesh: Option<Lengths>,
    /// Which dimensions wrap around, such as 1,0,0 [default: none, or all if given no value]
    #[arg(long, value_name = "FLAGS", value_parser = lengths)]
    periodic: Option<Option<Lengths>>,
    /// Shows the placement on a machine [default: that of --hardware, or of the settings]
    #[arg(long, value_name = "MACHINE")]
    place: Option<Option<Machine>>,
    /// Starts with the ranks dealt to the nodes in turn, not in blocks
    #[arg(long, requires = "place")]
    round_robin: bool,
    #[command(flatten)]
    settings: SettingsArgs,
}

#[derive(Clone)]
struct Lengths(Vec<u32>);

fn lengths(text: &str) -> std::result::Result<Lengths, grid::Error> {
    grid::parse_lengths(text).collect::<std::result::Result<_, _>>().map(Lengths)
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let chosen = args.settings.load()?;
    let (settings, ranks) = (chosen.settings(), args.ranks);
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
        (Some(machine), _) => machine.dims(ranks, &mut dims)?,
        (None, None) if settings.grid.hardware_dims => {
            machine_of_job(settings, ranks)?.dims(ranks, &mut dims)?;
        }
        (None, None) => grid::balanced(ranks, &mut dims)?,
        (None, mesh) => grid::least_halo(ranks, &axes(&each("--mesh", mesh, 1)?), &mut dims)?,
    }
    let Some(named) = args.place else {
        println!("{}", join(dims.iter()));
        return Ok(ExitCode::SUCCESS);
    };
    let machine = named.or(args.hardware).or(settings.grid.machine.clone());
    if machine.is_none() && settings.collectives.virtual_nodes.is_none() {
        return Err(
            "--place needs a machine, such as --place tree:4x16, or the setting machine".into()
        );
    }
    let mut locations = locate(settings, machine.as_ref(), ranks, "--place")?;
    if args.round_robin {
        locations = deal_in_turn(locations);
    }
    println!("{}", join(dims.iter()));
    show_placement(Cartesian::new(&axes(&dims))?, machine.as_ref(), &locations, &mut Stdout)?;
    Ok(ExitCode::SUCCESS)
}

/// The machine whose shape `MPI_Dims_create` returns in a job with these settings.
fn machine_of_job(settings: &Settings, ranks: u32) -> Result<Machine> {
    if let Some(machine) = &settings.grid.machine {
        return Ok(machine.clone());
    }
    let locations = locate(settings, None, ranks, "hardware_dims without a machine")?;
    eprintln!(
        "rondo: warning: with machine=auto, a job's shape also depends on its real nodes and on \
         where its ranks are bound, which this leaves out: set machine, or give --hardware"
    );
    Ok(Machine::occupied_by(heap_for(&locations)?, &locations)?)
}

/// Where the ranks of a job would be. `purpose` is what a job that is too large is refused for.
fn locate(
    settings: &Settings,
    machine: Option<&Machine>,
    ranks: u32,
    purpose: &str,
) -> Result<Vec<Location>> {
    if ranks > MOST_PLACED {
        return Err(format!("{purpose} takes at most {MOST_PLACED} ranks, not {ranks}").into());
    }
    let node = |rank| virtual_node(&settings.collectives, rank, ranks).unwrap_or(0);
    let nodes = (0..ranks).map(node).max().map_or(1, |last| last + 1);
    let location = |rank| match machine {
        Some(machine) if !machine.only_wires(nodes) => machine.locate(rank, ranks),
        _ => Location { node: node(rank), socket: 0, cache: 0 },
    };
    Ok((0..ranks).map(location).collect())
}

/// The same places, with the ranks dealt to the nodes in turn.
fn deal_in_turn(mut locations: Vec<Location>) -> Vec<Location> {
    locations.sort_by_key(|location| location.node);
    let nodes = locations.chunk_by(|a, b| a.node == b.node);
    let mut turns: Vec<_> = nodes.flat_map(|node| node.iter().copied().enumerate()).collect();
    turns.sort_unstable();
    turns.into_iter().map(|(_, location)| location).collect()
}

/// A placement needs less than 64 bytes a rank, and the heap rounds sizes up.
fn heap_for(locations: &[Location]) -> Result<Heap> {
    let memory = Box::new_uninit_slice((1 << 20) + 256 * locations.len());
    Ok(Heap::new(Region::new(Box::leak(memory)))?)
}

fn join(items: impl Iterator<Item = impl ToString>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(" ")
}

fn show_placement(
    grid: Cartesian<'_>,
    machine: Option<&Machine>,
    locations: &[Location],
    out: &mut impl Write,
) -> Result<()> {
    let placement = Placement::new(heap_for(locations)?, grid, locations, machine)?;
    if grid.size() <= MOST_DRAWN {
        draw(grid, locations, placement.old_ranks(), out)?;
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
