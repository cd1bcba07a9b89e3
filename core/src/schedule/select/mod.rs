//! Choosing an algorithm: by formulas or by the table, unless a setting forces one that can apply.

mod condition;
mod formula;
mod table;

use core::fmt::{self, Formatter};

use super::{Algorithm, Call, Collective, MAX_STEPS};
use crate::catalog::MAX_FACTOR;
use crate::settings::{Collectives, ShowBytes};
use table::Row;

// A rank of a k-nomial tree serves all its children of one level in a single round.
const _: () = assert!(MAX_FACTOR as usize <= MAX_STEPS);

/// An algorithm with all its parameters.
#[derive(Clone, Copy, Debug)]
pub(super) struct Selection {
    pub algorithm: Algorithm,
    pub inter: Algorithm,
    pub intra: Algorithm,
    pub inter_factor: u8,
    pub intra_factor: u8,
    pub zero_copy_factor: u8,
    /// Whether blocks of length 0 are left out.
    pub skips_empty: bool,
    pub segment_size: u64,
    pub shmem_segment: u64,
    pub reduce_segment: u64,
}

/// Which algorithm of a call a setting forces.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Whole,
    Inter,
    Intra,
}

impl Selection {
    #[inline]
    pub fn new(call: &Call, settings: &Collectives) -> Self {
        let (row, algorithm) = decide(call, settings);
        let level = |level, default| match algorithm {
            Algorithm::TwoLevel => honoured(call, settings, level).unwrap_or(default),
            _ => default,
        };
        // The fields of the settings are public, so they may lie outside what the parser accepts.
        let factor = |factor: u32| factor.clamp(2, MAX_FACTOR) as u8;
        let segment = |bytes: u64| bytes.clamp(1, 1 << 32);
        Self {
            algorithm,
            inter: level(Level::Inter, row.levels[0]),
            intra: level(Level::Intra, row.levels[1]),
            inter_factor: settings.knomial_inter_factor.map_or(row.factors[0], factor),
            intra_factor: settings.knomial_intra_factor.map_or(row.factors[1], factor),
            zero_copy_factor: factor(settings.zero_copy_factor),
            skips_empty: call.collective.has_tables() && !settings.send_empty_blocks,
            segment_size: segment(settings.segment_size),
            shmem_segment: segment(settings.shmem_segment),
            reduce_segment: settings.reduce_segment.map_or(u64::MAX, segment),
        }
    }
}

/// The row that fits a call, and the algorithm once settings have had their say.
#[inline]
fn decide(call: &Call, settings: &Collectives) -> (Row, Algorithm) {
    let forced = match call.remote_size {
        0 => fixed_order(call, settings).or_else(|| honoured(call, settings, Level::Whole)),
        _ => Some(Algorithm::Bridge),
    };
    let two_level = forced == Some(Algorithm::TwoLevel);
    let row = match is_by_formula(call, settings, forced) {
        true => formula::fastest(call, two_level),
        false => *table::row(call, settings, two_level),
    };
    (row, forced.unwrap_or(row.algorithm))
}

/// The formulas give every rank a core. The rows for two ranks and for crowded nodes were measured, and
/// a user who moves a threshold wants the rows that have it.
#[inline]
fn is_by_formula(call: &Call, settings: &Collectives, forced: Option<Algorithm>) -> bool {
    (call.size > 2 || call.nodes.count() > 1)
        && !call.crowded
        && forced.is_none_or(|algorithm| algorithm == Algorithm::TwoLevel)
        && formula::has_choice(call, forced.is_some())
        && !table::is_tuned(call, settings)
}

/// Under `reproducible`, the algorithm of a reduction. All but the scans fold the ranks to a power of two
/// and then combine them in one balanced tree, whatever the size, the root and the machine. Two operands
/// can be combined in only one way.
#[inline]
fn fixed_order(call: &Call, settings: &Collectives) -> Option<Algorithm> {
    if !settings.reproducible || call.size <= 2 || call.remote_size > 0 {
        return None;
    }
    match call.collective {
        Collective::Allreduce if call.bytes <= settings.short_reduction => {
            Some(Algorithm::RecursiveDoubling)
        }
        Collective::Allreduce | Collective::Reduce => Some(Algorithm::Rabenseifner),
        Collective::ReduceScatter | Collective::ReduceScatterBlock => {
            Some(Algorithm::RecursiveHalving)
        }
        Collective::Scan | Collective::Exscan => Some(Algorithm::RecursiveDoubling),
        _ => None,
    }
}

#[inline]
fn forced(call: &Call, settings: &Collectives, level: Level) -> Option<Algorithm> {
    settings.forced(call.collective)[level as usize]
}

#[inline]
fn honoured(call: &Call, settings: &Collectives, level: Level) -> Option<Algorithm> {
    forced(call, settings, level).filter(|&algorithm| obstacle(call, level, algorithm).is_none())
}

/// Why the algorithm that the settings force on a whole call is ignored, if it is.
pub(super) fn unmet(call: &Call, settings: &Collectives) -> Option<&'static str> {
    let wanted = forced(call, settings, Level::Whole)?;
    match fixed_order(call, settings) {
        Some(fixed) => (fixed != wanted).then_some("reproducible to be off"),
        None => obstacle(call, Level::Whole, wanted),
    }
}

fn options(collective: Collective, level: Level) -> Option<super::Options> {
    match level {
        Level::Whole => Some(collective.options()),
        Level::Inter => Some(collective.level_options()?[0]),
        Level::Intra => Some(collective.level_options()?[1]),
    }
}

/// Why an algorithm cannot serve a call, if it cannot.
#[cold]
fn obstacle(call: &Call, level: Level, algorithm: Algorithm) -> Option<&'static str> {
    let members = if level == Level::Inter { call.nodes.count() } else { call.size };
    let listed = options(call.collective, level).is_some_and(|o| o.algorithms.contains(&algorithm));
    Some(match (call.collective, algorithm) {
        _ if call.remote_size > 0 => "an intracommunicator",
        _ if !listed => "another collective",
        (_, Algorithm::Shmem | Algorithm::Tree)
            if level == Level::Whole && call.nodes.count() > 1 =>
        {
            "all ranks on one node"
        }
        (_, Algorithm::TwoLevel) if !nodes_keep_order(call) => {
            "a commutative operation, or consecutive ranks on each node"
        }
        (Collective::Alltoall, Algorithm::TwoLevel) if !call.nodes.is_even() => {
            "the same number of ranks on each node"
        }
        (Collective::Allreduce, Algorithm::Ring) if !call.commutative => "a commutative operation",
        (Collective::Allgather, Algorithm::RecursiveDoubling) if !members.is_power_of_two() => {
            "a power of two of ranks"
        }
        _ => return None,
    })
}

/// Whether combining each node's operands first gives a right result.
#[inline]
fn nodes_keep_order(call: &Call) -> bool {
    call.commutative || !call.collective.is_reduction() || call.nodes.consecutive()
}

/// Writes which algorithm a call gets and why, a fact to a line.
pub(super) fn explain(call: &Call, settings: &Collectives, f: &mut Formatter<'_>) -> fmt::Result {
    let (choice, (row, _)) = (Selection::new(call, settings), decide(call, settings));
    let spread = call.nodes.count() > 1;
    let parts = [
        (Level::Whole, "algorithm", choice.algorithm, spread),
        (Level::Inter, "among leaders", choice.inter, true),
        (Level::Intra, "inside a node", choice.intra, false),
    ];
    let parts = &parts[..if choice.algorithm == Algorithm::TwoLevel { 3 } else { 1 }];
    for &(_, title, algorithm, spread) in parts {
        write!(f, "{title}: {algorithm}")?;
        let factor = if spread { choice.inter_factor } else { choice.intra_factor };
        let segments = ShowBytes(choice.segment_size);
        match algorithm {
            Algorithm::Knomial => writeln!(f, ", factor {factor}"),
            Algorithm::Pipelined => writeln!(f, ", segments of {segments}"),
            Algorithm::ZeroCopy => {
                writeln!(f, ", factor {}, segments of {segments}", choice.zero_copy_factor)
            }
            _ => writeln!(f),
        }?;
    }

    if fixed_order(call, settings).is_some() {
        return writeln!(f, "because: reproducible is on, which overrides any forced algorithm");
    }
    let mut by_table = false;
    for &(level, ..) in parts {
        by_table |= honoured(call, settings, level).is_none();
        let setting = options(call.collective, level).and_then(|options| options.setting);
        let (Some(setting), Some(wanted)) = (setting, forced(call, settings, level)) else {
            continue;
        };
        match obstacle(call, level, wanted) {
            Some(need) => writeln!(f, "ignored: {setting} = {wanted}, which needs {need}"),
            None => writeln!(f, "because: {setting} = {wanted}"),
        }?;
    }
    if call.remote_size > 0 {
        return writeln!(f, "because: the call is on an intercommunicator");
    }
    if !by_table {
        return Ok(());
    }
    if is_by_formula(call, settings, honoured(call, settings, Level::Whole)) {
        return writeln!(f, "because: the formulas give it the least time");
    }
    for condition in row.when {
        writeln!(f, "because: {}", fmt::from_fn(|f| condition.explain(call, settings, f)))?;
    }
    let two_level = honoured(call, settings, Level::Whole) == Some(Algorithm::TwoLevel);
    let mut told = 0u64;
    for condition in table::misses(call, settings, two_level) {
        if told == 0 {
            writeln!(f, "because earlier rows of the table need one of these, and none holds:")?;
        }
        let bit = 1 << condition as u32;
        if told & bit == 0 {
            writeln!(f, "  {}", fmt::from_fn(|f| condition.explain(call, settings, f)))?;
        }
        told |= bit;
    }
    Ok(())
}
