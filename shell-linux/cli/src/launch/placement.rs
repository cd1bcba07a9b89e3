//! The values of `--map-by`, `--rank-by` and `--bind-to`. The other spellings are read as these.

use rondo::job::count_pieces;
use rondo_core::affinity::MapPolicy;
use rondo_core::grid::Hardware;
use serde::{Deserialize, Serialize};

use crate::{Result, run};

/// Each kind of hardware with its names. The first is the one in the setting `bind`.
const KINDS: [(Hardware, &[&str]); 8] = [
    (Hardware::Node, &["none", "machine", "board"]),
    (Hardware::Socket, &["socket", "package"]),
    (Hardware::NumaNode, &["numa"]),
    (Hardware::Cache, &["l3cache", "l3dcache", "l3ucache"]),
    (Hardware::L2Cache, &["l2cache", "l2dcache", "l2ucache"]),
    (Hardware::L1Cache, &["l1cache", "l1dcache", "l1ucache"]),
    (Hardware::Core, &["core"]),
    (Hardware::Thread, &["hwthread"]),
];
const NAMES: &str = "core, hwthread, socket, numa, l1cache, l2cache, l3cache";

fn find(name: &str) -> Option<(Hardware, &'static str)> {
    KINDS.iter().find(|(_, names)| names.contains(&name)).map(|(kind, names)| (*kind, names[0]))
}

/// What the options say of where ranks run. Names are in lower case.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct PlacementOptions {
    map_by: Option<String>,
    ranks_per_piece: Option<u32>,
    rank_by: Option<String>,
    /// The value for the setting.
    pub bind: Option<String>,
    pub cpus_per_rank: Option<u32>,
    /// With whether that is a limit. Otherwise more ranks go round the nodes again.
    per_node: Option<(u32, bool)>,
    counts_threads: bool,
    /// Whether the pieces of all nodes are to take their turns together.
    pub spans_nodes: bool,
    pub oversubscribe: Option<bool>,
    pub reports_bindings: bool,
}

impl PlacementOptions {
    /// Reads `socket`, `ppr:2:numa:PE=4` or, to change only the modifiers, `:OVERSUBSCRIBE`.
    pub fn map_by(&mut self, text: &str) -> Result<()> {
        let text = text.trim().to_lowercase();
        let mut words = text.split([':', ',']);
        let mut name = words.next().unwrap_or_default();
        let mut count = None;
        if name == "ppr" {
            let (Some(number), Some(piece)) = (words.next(), words.next()) else {
                return Err("write ppr:COUNT:WHAT, as in ppr:2:socket".into());
            };
            (count, name) = (Some(run::ranks(number)?), piece);
        }
        let is_node = name == "node" || find(name).is_some_and(|it| it.0 == Hardware::Node);
        match (name, count) {
            ("", None) => {}
            (_, Some(count)) if is_node => self.set_count_per_node(count, true)?,
            _ if is_node || find(name).is_some() || (name, count) == ("slot", None) => {
                (self.map_by, self.ranks_per_piece) = (Some(name.into()), count);
            }
            _ => return Err(format!("{name:?} is none of slot, node, {NAMES} and ppr").into()),
        }
        for modifier in words {
            match modifier {
                "oversubscribe" => self.oversubscribe = Some(true),
                "nooversubscribe" => self.oversubscribe = Some(false),
                "hwtcpus" => self.counts_threads = true,
                "corecpus" => self.counts_threads = false,
                "span" => self.spans_nodes = true,
                "display" => self.reports_bindings = true,
                // Hydra's count of pieces, and what holds anyway: spawned ranks are not bound.
                "1" | "noinherit" => {}
                _ if modifier.starts_with("pe=") => self.set_cpus_per_rank(&modifier[3..])?,
                _ => {
                    return Err(format!(
                        "{modifier:?} is none of PE=N, HWTCPUS, CORECPUS, OVERSUBSCRIBE, \
                         NOOVERSUBSCRIBE and SPAN"
                    )
                    .into());
                }
            }
        }
        Ok(())
    }

    pub fn rank_by(&mut self, text: &str) -> Result<()> {
        let text = text.trim().to_lowercase();
        let name = text.strip_suffix(":span").unwrap_or(&text);
        if !["slot", "node", "fill", "span"].contains(&name) && find(name).is_none() {
            return Err(format!("{text:?} is none of slot, node, fill, span, {NAMES}").into());
        }
        self.spans_nodes |= text.ends_with("span");
        self.rank_by = Some(name.into());
        Ok(())
    }

    /// Reads `socket`, Open MPI's `core:overload-allowed`, or Hydra's `core:4`.
    pub fn bind_to(&mut self, text: &str) -> Result<()> {
        let text = text.trim().to_lowercase();
        let mut words = text.split([':', ',']);
        let (kind, name) = words
            .next()
            .and_then(find)
            .ok_or_else(|| format!("{text:?} is none of {NAMES} and none"))?;
        for modifier in words {
            match modifier {
                "overload-allowed" | "overload" => self.oversubscribe = Some(true),
                "no-overload" => self.oversubscribe = Some(false),
                "report" => self.reports_bindings = true,
                "1" | "if-supported" => {}
                _ if kind >= Hardware::Core && modifier.parse::<u32>().is_ok() => {
                    self.set_cpus_per_rank(modifier)?;
                    // Hydra begins again with the first core.
                    self.oversubscribe.get_or_insert(true);
                }
                _ => {
                    return Err(format!(
                        "{name} cannot have {modifier:?}: it takes overload-allowed, no-overload \
                         and if-supported, and only core and hwthread take a count"
                    )
                    .into());
                }
            }
        }
        self.bind = Some(name.into());
        Ok(())
    }

    fn set_cpus_per_rank(&mut self, text: &str) -> Result<()> {
        let count = text.parse().ok().filter(|count| *count > 0);
        self.cpus_per_rank = Some(count.ok_or("the CPUs of a rank are a whole number from 1")?);
        Ok(())
    }

    /// Hydra's `-ppn`, which is no limit.
    pub fn set_per_node(&mut self, text: &str) -> Result<()> {
        self.set_count_per_node(run::ranks(text)?, false)
    }

    fn set_count_per_node(&mut self, ranks: u32, is_limit: bool) -> Result<()> {
        match self.per_node.replace((ranks, is_limit)) {
            Some((other, _)) if other != ranks => {
                Err(format!("a node cannot have both {other} and {ranks} ranks").into())
            }
            _ => Ok(()),
        }
    }

    /// These options, with `other` for what they leave open.
    pub fn or(self, other: Self) -> Self {
        let mapping = if self.map_by.is_some() { &self } else { &other };
        Self {
            ranks_per_piece: mapping.ranks_per_piece,
            map_by: self.map_by.or(other.map_by),
            rank_by: self.rank_by.or(other.rank_by),
            bind: self.bind.or(other.bind),
            cpus_per_rank: self.cpus_per_rank.or(other.cpus_per_rank),
            per_node: self.per_node.or(other.per_node),
            counts_threads: self.counts_threads || other.counts_threads,
            spans_nodes: self.spans_nodes || other.spans_nodes,
            oversubscribe: self.oversubscribe.or(other.oversubscribe),
            reports_bindings: self.reports_bindings || other.reports_bindings,
        }
    }

    /// Whether both would put the ranks in the same places, if they fit.
    pub fn places_like(&self, other: &Self) -> bool {
        let Self { oversubscribe, reports_bindings, .. } = *self;
        *self == Self { oversubscribe, reports_bindings, ..other.clone() }
    }

    /// The ranks of a node that is like this one, if the options say.
    pub(super) fn ranks_per_node(&self) -> Result<Option<u32>> {
        Ok(match (self.per_node, self.ranks_per_piece.zip(self.policy().map_by)) {
            (Some((ranks, _)), _) => Some(ranks),
            (None, Some((ranks, kind))) => Some(ranks.saturating_mul(count_pieces(kind)?)),
            (None, None) => None,
        })
    }

    pub(super) fn limits_each_node(&self) -> bool {
        self.per_node.is_none_or(|(_, is_limit)| is_limit)
    }

    /// Whether the hosts take one rank each in turn.
    pub(super) fn maps_by_node(&self) -> bool {
        self.map_by.as_deref() == Some("node")
    }

    /// The same for the ranks' numbers, if they are not to follow the mapping.
    pub(super) fn ranks_by_node(&self) -> Option<bool> {
        self.rank_by.as_deref().map(|name| name == "node")
    }

    /// What they ask of each node.
    pub(super) fn policy(&self) -> MapPolicy {
        let kind = |name: &str| find(name).map_or(Hardware::Node, |(kind, _)| kind);
        let map_by = self.map_by.as_deref().map(kind);
        MapPolicy {
            map_by,
            ranks_per_piece: self.ranks_per_piece,
            cpus_per_rank: self.cpus_per_rank,
            counts_threads: self.counts_threads,
            oversubscribe: self.oversubscribe,
            rank_by: match self.rank_by.as_deref() {
                None | Some("slot" | "node") => None,
                Some("span") => map_by,
                Some(name) => Some(kind(name)),
            },
        }
    }
}
