//! Where a launcher puts ranks: on which host, and on which of its CPUs.
//!
//! There are three steps, under the names that Open MPI gave them:
//!
//! 1. *Mapping* deals the ranks to pieces of hardware, such as sockets, and gives each rank cores
//!    within its piece.
//! 2. *Ranking* may then number the ranks in another order.
//! 3. *Binding* widens each rank's cores to the piece that it is confined to.

#[cfg(test)]
mod tests;

use core::ops::Range;
use core::{fmt, iter};

use crate::grid::Hardware;
use crate::settings::Bind;

/// From the largest to the smallest. Threads that are sorted by them lie side by side in each piece.
const KINDS: [Hardware; 8] = {
    use Hardware::*;
    [Node, Socket, NumaNode, Cache, L2Cache, L1Cache, Core, Thread]
};

fn depth(kind: Hardware) -> usize {
    KINDS.iter().take_while(|larger| **larger != kind).count()
}

/// A CPU that the launcher may use, with the piece of each kind that it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HardwareThread([u32; KINDS.len()]);

impl HardwareThread {
    /// `piece` is asked only for the socket, the core and the `needed` kinds. Where it does not know,
    /// a thread is a core, the small caches are the core's, and the large one is the socket's.
    pub fn new(number: u32, needed: &[Hardware], piece: impl Fn(Hardware) -> Option<u32>) -> Self {
        let socket = piece(Hardware::Socket).unwrap_or(0);
        let core = piece(Hardware::Core).unwrap_or(number);
        Self(KINDS.map(|kind| match kind {
            Hardware::Node => 0,
            Hardware::Socket => socket,
            Hardware::Core => core,
            Hardware::Thread => number,
            _ if !needed.contains(&kind) => 0,
            Hardware::L2Cache | Hardware::L1Cache => piece(kind).unwrap_or(core),
            _ => piece(kind).unwrap_or(socket),
        }))
    }

    /// The operating system's number for it.
    pub fn number(&self) -> u32 {
        self.0[depth(Hardware::Thread)]
    }
}

/// What `--map-by` and `--rank-by` ask of one node. The default leaves everything to Rondo.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MapPolicy {
    /// The pieces that take ranks in turn.
    pub map_by: Option<Hardware>,
    /// `ppr`: each piece takes this many ranks before the next gets any.
    pub ranks_per_piece: Option<u32>,
    /// `PE`: the cores of each rank.
    pub cpus_per_rank: Option<u32>,
    /// Whether that counts hardware threads instead.
    pub counts_threads: bool,
    /// Whether ranks may share cores. Unless told, they may if there is no `cpus_per_rank`.
    pub oversubscribe: Option<bool>,
    /// The pieces that take the ranks' numbers in turn.
    pub rank_by: Option<Hardware>,
}

impl MapPolicy {
    /// The kinds of hardware that [`assign`] has to know.
    pub fn needs(&self, bind: Bind) -> [Hardware; 3] {
        [self.map_by, self.rank_by, bind.hardware()].map(|kind| kind.unwrap_or(Hardware::Node))
    }

    /// The kind of piece that ranks are dealt to.
    fn domain(&self, bind: Bind) -> Hardware {
        let is_large = |kind: &Hardware| depth(*kind) < depth(Hardware::Core);
        match self.map_by {
            // A rank of several cores fits in no core, so such ranks follow each other.
            Some(kind) if self.cpus_per_rank.is_some() && self.ranks_per_piece.is_none() => {
                Some(kind).filter(is_large)
            }
            Some(kind) => Some(kind),
            None => bind.hardware().filter(is_large),
        }
        .unwrap_or(Hardware::Node)
    }
}

/// The CPUs of one rank.
#[derive(Clone, Debug, Default)]
pub struct Affinity {
    /// Indices of the sorted threads.
    pub threads: Range<usize>,
    /// Its key while the ranks are sorted.
    turn: usize,
}

/// Why the ranks cannot be placed as was asked.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum AffinityError {
    /// `ppr` has room for fewer ranks.
    TooManyRanks { ranks: usize, room: usize },
    /// One rank needs more cores, or threads, than its piece has.
    PieceTooSmall { needed: usize, unit: Hardware, piece: Hardware, has: usize },
    /// The ranks of a piece would have to share them.
    Oversubscribed { needed: usize, unit: Hardware, piece: Hardware, has: usize },
}

impl fmt::Display for AffinityError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |kind| match kind {
            Hardware::Node => "node",
            Hardware::Socket => "socket",
            Hardware::NumaNode => "NUMA node",
            Hardware::Cache | Hardware::L2Cache | Hardware::L1Cache => "cache",
            Hardware::Core => "core",
            Hardware::Thread => "hardware thread",
        };
        match *self {
            Self::TooManyRanks { ranks, room } => {
                write!(f, "ppr has room for {room} of the {ranks} ranks on this node")
            }
            Self::PieceTooSmall { needed, unit, piece, has } => {
                let (unit, piece) = (name(unit), name(piece));
                write!(f, "a rank needs {needed} {unit}s, and its {piece} offers {has}")
            }
            Self::Oversubscribed { needed, unit, piece, has } => write!(
                f,
                "the ranks of a {} need {needed} {}s, and it offers {has}; --oversubscribe lets \
                 them share",
                name(piece),
                name(unit)
            ),
        }
    }
}

/// The taker of each rank, without end, given how many each has room for. They are filled one after
/// another, or take one rank each `in_turn`. When all are full it begins again.
pub fn deal<T: Clone>(
    takers: impl Iterator<Item = (T, u32)> + Clone,
    in_turn: bool,
) -> impl Iterator<Item = T> {
    let laps = if in_turn { takers.clone().map(|(_, room)| room).max().unwrap_or(0) } else { 1 };
    let lap = move |lap| {
        takers.clone().flat_map(move |(taker, room)| {
            iter::repeat_n(taker, if in_turn { usize::from(lap < room) } else { room as usize })
        })
    };
    (0..laps).flat_map(lap).cycle()
}

/// The pieces of a kind within some of the sorted `threads`.
fn pieces(
    threads: &[HardwareThread],
    within: Range<usize>,
    kind: Hardware,
) -> impl Iterator<Item = Range<usize>> + Clone {
    let (depth, end) = (depth(kind), within.end);
    let from = move |start: usize| {
        let rest = threads[start..end].iter();
        let length = rest.take_while(|thread| thread.0[depth] == threads[start].0[depth]).count();
        (length != 0).then_some(start..start + length)
    };
    iter::successors(from(within.start), move |piece| from(piece.end))
}

/// Sorts `threads`, and counts the pieces of a kind among them.
pub fn count(threads: &mut [HardwareThread], kind: Hardware) -> usize {
    threads.sort_unstable();
    pieces(threads, 0..threads.len(), kind).count()
}

/// Sorts `threads`, of which there is at least one, and gives some to each of `ranks`. A CPU quota may
/// leave fewer of them `usable`. It returns whether the ranks are to be bound at all.
pub fn assign(
    threads: &mut [HardwareThread],
    usable: usize,
    bind: Bind,
    policy: &MapPolicy,
    ranks: &mut [Affinity],
) -> Result<bool, AffinityError> {
    let domain = policy.domain(bind);
    let room = count(threads, domain).saturating_mul(policy.ranks_per_piece.unwrap_or(0) as usize);
    if policy.ranks_per_piece.is_some() && ranks.len() > room {
        return Err(AffinityError::TooManyRanks { ranks: ranks.len(), room });
    }
    let (threads, all) = (&*threads, 0..threads.len());
    let counts_threads =
        policy.counts_threads || bind == Bind::Thread || policy.map_by == Some(Hardware::Thread);
    let unit = if counts_threads { Hardware::Thread } else { Hardware::Core };
    let width = policy.cpus_per_rank.unwrap_or(1).max(1) as usize;
    let units = |piece: &Range<usize>| pieces(threads, piece.clone(), unit).count();
    let (needed, has) = (ranks.len().saturating_mul(width), units(&all));
    if policy.oversubscribe == Some(false) && needed > has {
        return Err(AffinityError::Oversubscribed { needed, unit, piece: Hardware::Node, has });
    }
    // Ranks that outnumber the CPUs do better when they move themselves, unless that undoes a mapping.
    let may_roam = policy.cpus_per_rank.is_none()
        && matches!(domain, Hardware::Node | Hardware::Core | Hardware::Thread);
    if bind == Bind::None || bind == Bind::Auto && may_roam && ranks.len() > usable {
        return Ok(false);
    }

    let domains = pieces(threads, all.clone(), domain);
    let largest = domains.clone().map(|piece| units(&piece)).max().unwrap_or(0);
    if largest < width {
        return Err(AffinityError::PieceTooSmall {
            needed: width,
            unit,
            piece: domain,
            has: largest,
        });
    }
    let takers = domains.clone().map(|piece| {
        let room = policy.ranks_per_piece.unwrap_or_else(|| (units(&piece) / width) as u32);
        (piece, room)
    });
    for (rank, piece) in ranks.iter_mut().zip(deal(takers, policy.ranks_per_piece.is_none())) {
        rank.threads = piece;
    }
    for piece in domains {
        divide(threads, (piece, domain), unit, bind, policy, ranks)?;
    }
    if let Some(kind) = policy.rank_by {
        renumber(pieces(threads, all.clone(), kind), ranks);
    }
    // A rank that has had to make do with one thread of a core does not get the other.
    let widens = |kind: &Hardware| *kind != Hardware::Core || domain == Hardware::Thread;
    if let Some(kind) = bind.hardware().filter(widens) {
        for Affinity { threads: own, .. } in ranks {
            let around = |at| pieces(threads, all.clone(), kind).find(|piece| piece.contains(&at));
            let (first, last) = (around(own.start), around(own.end - 1));
            *own = first.map_or(own.start, |it| it.start)..last.map_or(own.end, |it| it.end);
        }
    }
    Ok(true)
}

/// Divides a piece among the ranks that have been dealt to it.
fn divide(
    threads: &[HardwareThread],
    (piece, kind): (Range<usize>, Hardware),
    unit: Hardware,
    bind: Bind,
    policy: &MapPolicy,
    ranks: &mut [Affinity],
) -> Result<(), AffinityError> {
    let sharers = ranks.iter().filter(|rank| rank.threads == piece).count();
    let units = |unit| pieces(threads, piece.clone(), unit);
    let unit = match policy.cpus_per_rank {
        Some(_) => unit,
        None if bind == Bind::Thread || sharers > units(Hardware::Core).count() => Hardware::Thread,
        None => Hardware::Core,
    };
    let (has, width) = (units(unit).count(), policy.cpus_per_rank.unwrap_or(1).max(1) as usize);
    let needed = sharers.saturating_mul(width);
    if sharers != 0 && width > has {
        return Err(AffinityError::PieceTooSmall { needed: width, unit, piece: kind, has });
    }
    if needed > has && !policy.oversubscribe.unwrap_or(policy.cpus_per_rank.is_none()) {
        return Err(AffinityError::Oversubscribed { needed, unit, piece: kind, has });
    }
    let start = |index| units(unit).nth(index).map_or(piece.end, |unit| unit.start);
    for (index, rank) in ranks.iter_mut().filter(|rank| rank.threads == piece).enumerate() {
        let (first, end) = match (bind, policy.cpus_per_rank) {
            (Bind::Auto, None) if sharers > has => (0, has),
            (Bind::Auto, None) => (index * has / sharers, (index + 1) * has / sharers),
            _ => (index % (has / width) * width, (index % (has / width) + 1) * width),
        };
        rank.threads = start(first)..start(end);
    }
    Ok(())
}

/// Orders the ranks so that the pieces take one each in turn.
fn renumber(pieces: impl Iterator<Item = Range<usize>>, ranks: &mut [Affinity]) {
    ranks.sort_unstable_by_key(|rank| rank.threads.start);
    for piece in pieces {
        let within = ranks.iter_mut().filter(|rank| piece.contains(&rank.threads.start));
        within.enumerate().for_each(|(turn, rank)| rank.turn = turn);
    }
    ranks.sort_unstable_by_key(|rank| (rank.turn, rank.threads.start));
}
