//! Host lists, which scripts pass even when they run on one machine.

use std::fs;

use crate::{Result, run};

/// The slots that a list such as `localhost:4` or `localhost slots=4` offers. Hosts are separated
/// by commas or lines, and each must be this machine.
pub(super) fn slots(list: &str) -> Result<u32> {
    let list = list.trim_start_matches('\u{feff}');
    let entries = list.lines().flat_map(|line| line.split('#').next().unwrap_or(line).split(','));
    let mut total = 0u32;
    for mut words in entries.map(str::split_whitespace) {
        let Some(first) = words.next() else { continue };
        let (host, count) = split_count(first);
        if !is_local(host) {
            return Err(format!(
                "{host} is not this machine, and Rondo's launcher starts ranks only here: across \
                 nodes, use MPICH's mpiexec or `srun --mpi=pmi2`"
            )
            .into());
        }
        let count = count.or_else(|| words.find_map(|word| word.strip_prefix("slots=")));
        total = total.saturating_add(count.map_or(Ok(1), run::ranks)?);
    }
    Ok(total)
}

/// The host and the count in `HOST:COUNT`. An IPv6 address has a count only if it is in brackets.
fn split_count(word: &str) -> (&str, Option<&str>) {
    match word.rsplit_once(':') {
        Some((host, count)) if !host.contains(':') || host.ends_with(']') => (host, Some(count)),
        _ => (word, None),
    }
}

fn is_local(host: &str) -> bool {
    let own = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let short = |name: &str| name.split('.').next().unwrap_or(name).trim().to_lowercase();
    host.trim_matches(['[', ']'])
        .parse()
        .is_ok_and(|address: std::net::IpAddr| address.is_loopback())
        || ["localhost", &own].into_iter().any(|name| short(name) == short(host))
}
