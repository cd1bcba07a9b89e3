//! Which CPUs each rank is confined to. The core decides, and this tells it what the machine has.

use std::io::{self, Write};

use rondo_core::affinity::{self, Affinity, HardwareThread, MapPolicy};
use rondo_core::grid::Hardware;
use rondo_core::settings::Bind;

use crate::hardware;
use crate::job::error::{Cannot, JobError};
use crate::job::os::{self, cpus::Cpus};

const LIST: &str = "list the CPUs";

fn describe(cpus: &Cpus, needed: &[Hardware]) -> Vec<HardwareThread> {
    let thread = |cpu| HardwareThread::new(cpu as u32, needed, |kind| hardware::around(cpu, kind));
    cpus.iter().map(thread).collect()
}

/// How many pieces of a kind this process may run in.
pub fn count_pieces(kind: Hardware) -> Result<u32, JobError> {
    Ok(affinity::count(&mut describe(&Cpus::allowed().cannot(LIST)?, &[kind]), kind) as u32)
}

/// The CPUs of each rank, or nothing if the ranks keep all of the launcher's.
pub(super) fn plan(bind: Bind, policy: &MapPolicy, ranks: usize) -> Result<Vec<Cpus>, JobError> {
    if bind == Bind::None && *policy == MapPolicy::default() {
        return Ok(Vec::new());
    }
    let allowed = Cpus::allowed().cannot(LIST)?;
    let usable = allowed.usable().cannot(LIST)? as usize;
    let (mut threads, mut ranks) =
        (describe(&allowed, &policy.needs(bind)), vec![Affinity::default(); ranks]);
    let binds = affinity::assign(&mut threads, usable, bind, policy, &mut ranks)
        .map_err(|error| JobError::new(format!("cannot place the ranks: {error}")))?;
    let cpus = |rank: Affinity| threads[rank.threads].iter().map(|it| it.number() as _).collect();
    Ok(ranks.into_iter().filter(|_| binds).map(cpus).collect())
}

/// Prints the line of `--report-bindings`.
pub(super) fn report(rank: usize, bound: Option<&Cpus>) {
    let Some(cpus) = bound.copied().or_else(|| Cpus::allowed().ok()) else { return };
    let pieces = |kind| ranges(cpus.iter().filter_map(|cpu| hardware::around(cpu, kind)));
    let line = format!(
        "rondo: rank {rank} on {} {} CPUs {} (socket {}, NUMA node {})\n",
        os::host_name(),
        if bound.is_some() { "is bound to" } else { "is not bound by Rondo, and may use" },
        pieces(Hardware::Thread),
        pieces(Hardware::Socket),
        pieces(Hardware::NumaNode),
    );
    let _ = io::stderr().write_all(line.as_bytes());
}

/// As Linux writes a list of CPUs: `0-3,8`.
fn ranges(numbers: impl Iterator<Item = u32>) -> String {
    let numbers = Vec::from_iter(std::collections::BTreeSet::from_iter(numbers));
    let run = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    Vec::from_iter(numbers.chunk_by(|one, next| one + 1 == *next).map(run)).join(",")
}

#[cfg(test)]
mod tests {
    #[test]
    fn neighbouring_numbers_become_ranges() {
        assert_eq!(super::ranges([8, 0, 1, 1, 2, 4, 5].into_iter()), "0-2,4-5,8");
    }
}
