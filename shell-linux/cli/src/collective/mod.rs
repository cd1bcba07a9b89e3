//! The subcommands that work on schedules and start no job, and how they are told of a call.

pub(crate) mod schedule;
pub(crate) mod simulate;
pub(crate) mod verify;

use rondo::settings::{Chosen, SettingSource};
use rondo_core::schedule::{Collective, virtual_node};
use rondo_core::settings::{Collectives, parse_bytes};
use rondo_sim::case::{Case, InPlace, MAX_RANKS};

use crate::Result;
use crate::args::{self, SettingsArgs};

/// Everything about a call but its collective and its size, for `#[command(flatten)]`.
#[derive(clap::Args)]
struct CallArgs {
    /// The number of ranks
    #[arg(short = 'n', long, value_name = "N", default_value_t = 4, value_parser = count)]
    ranks: u32,
    /// The nodes that the ranks are spread over [default: the setting virtual_nodes, or 1]
    #[arg(long, value_name = "N", value_parser = count)]
    nodes: Option<u32>,
    /// How ranks are dealt to nodes: blocks, round-robin or uneven [default: blocks]
    #[arg(long, value_name = "NAME")]
    placement: Option<String>,
    /// How many ranks of a node share a cache, a NUMA node and a socket [default: all, but 8,32,128 for
    /// simulate without --intra]
    #[arg(long, value_name = "CACHE,NUMA,SOCKET", value_parser = sharing)]
    sharing: Option<[u32; 3]>,
    /// The root of a collective that has one [default: 0]
    #[arg(long, value_name = "RANK")]
    root: Option<u32>,
    /// The size of an element of a reduction [default: 8, or the largest part of 8 that fits]
    #[arg(long, value_name = "SIZE", value_parser = args::size)]
    element: Option<u64>,
    /// Keeps the operands of a reduction in rank order
    #[arg(long)]
    non_commutative: bool,
    /// Passes MPI_IN_PLACE wherever it is allowed
    #[arg(long)]
    in_place: bool,
    /// Chooses as for a job with more ranks than cores
    #[arg(long)]
    crowded: bool,
    #[command(flatten)]
    settings: SettingsArgs,
}

impl CallArgs {
    fn chosen(&self) -> Result<Chosen> {
        let mut chosen = self.settings.load()?;
        if let Some(nodes) = self.nodes {
            if nodes > self.ranks {
                return Err(format!("{} ranks cannot fill {nodes} nodes", self.ranks).into());
            }
            chosen.set("virtual_nodes", &nodes.to_string(), SettingSource::CommandLine)?;
        }
        if let Some(placement) = &self.placement {
            chosen.set("virtual_placement", placement, SettingSource::CommandLine)?;
        }
        Ok(chosen)
    }

    /// In a neighbourhood collective, the ranks form a ring.
    fn case(&self, collective: Collective, bytes: u64, settings: &Collectives) -> Result<Case> {
        if self.root.is_some() && !collective.is_rooted() {
            return Err(format!("--root: {collective} has no root").into());
        }
        if (self.element.is_some() || self.non_commutative) && !collective.is_reduction() {
            let options = "--element and --non-commutative";
            return Err(format!("{options} are for reductions, and {collective} is none").into());
        }
        let ranks = self.ranks;
        let mut case = Case::new(collective, ranks, bytes);
        case.root = self.root.unwrap_or(0);
        case.element = self.element.unwrap_or(1 << bytes.trailing_zeros().min(3));
        case.commutative = !self.non_commutative;
        case.in_place = if self.in_place { InPlace::Everywhere } else { InPlace::Nowhere };
        case.crowded = self.crowded;
        case.nodes = (0..ranks).map_while(|rank| virtual_node(settings, rank, ranks)).collect();
        if let Some(sharing) = self.sharing {
            case.share(sharing);
        }
        if collective == Collective::Neighbor {
            let edges = |rank| [(rank, (rank + 1) % ranks), ((rank + 1) % ranks, rank)];
            case.edges = (0..ranks).flat_map(edges).collect();
        }
        Ok(case)
    }
}

/// `chosen`, with the collective's algorithm forced by name.
fn forcing(chosen: &Chosen, collective: Collective, name: &str) -> Result<Collectives> {
    let (mut chosen, options) = (chosen.clone(), collective.options());
    let only = options.algorithms[0].name();
    match options.setting {
        Some(setting) => chosen.set(setting, name, SettingSource::CommandLine)?,
        None if name.eq_ignore_ascii_case(only) || name.eq_ignore_ascii_case("auto") => {}
        None => return Err(format!("the only algorithm of {collective} is {only}").into()),
    }
    Ok(chosen.settings().collectives.clone())
}

/// Reads a collective's name, also as MPI spells it: `MPI_Ireduce_scatter`, `Alltoallw_init`.
fn collective(text: &str) -> std::result::Result<Collective, String> {
    let name = text.trim().to_ascii_lowercase().replace('_', "-");
    let name = name.strip_prefix("mpi-").unwrap_or(&name);
    let name = name.strip_prefix('i').or(name.strip_suffix("-init")).unwrap_or(name);
    let name = match name {
        "broadcast" => "bcast",
        "alltoallw" => "alltoallv",
        _ if name.starts_with("neighbor-") => "neighbor",
        _ => name,
    };
    Collective::ALL.iter().copied().find(|known| known.name() == name).ok_or_else(|| {
        let names: Vec<_> = Collective::ALL.iter().map(|known| known.name()).collect();
        format!("the collectives are {}", names.join(", "))
    })
}

/// Reads `CACHE,NUMA,SOCKET`.
fn sharing(text: &str) -> std::result::Result<[u32; 3], String> {
    match text.split(',').map(count).collect::<std::result::Result<Vec<_>, _>>()?[..] {
        [cache, numa, socket] => Ok([cache, numa, socket]),
        _ => Err("write three numbers of ranks, such as 8,32,128".into()),
    }
}

/// Reads a number of ranks or nodes, such as `12` or `64K`.
fn count(text: &str) -> std::result::Result<u32, String> {
    let count = parse_bytes(text).and_then(|count| u32::try_from(count).ok());
    let advice = || format!("write a whole number from 1 to {MAX_RANKS}");
    count.filter(|count| (1..=MAX_RANKS).contains(count)).ok_or_else(advice)
}
