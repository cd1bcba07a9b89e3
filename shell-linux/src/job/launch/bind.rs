//! Which CPUs each rank is confined to.

use std::collections::BTreeMap;
use std::{fs, io};

use rondo_core::settings::Bind;

use crate::job::os::cpus::Cpus;

/// The CPUs of each rank, or nothing if the ranks keep all of the launcher's.
pub(super) fn plan(bind: Bind, ranks: usize) -> io::Result<Vec<Cpus>> {
    let allowed = Cpus::allowed()?;
    if bind == Bind::None || bind == Bind::Auto && ranks > allowed.usable()? as usize {
        return Ok(Vec::new());
    }
    Ok(assign_cpus(bind, cores(&allowed), ranks).into_iter().map(Cpus::from_iter).collect())
}

/// The hardware threads of each core, with the cores of a socket side by side.
fn cores(allowed: &Cpus) -> Vec<Vec<usize>> {
    let mut cores = BTreeMap::<_, Vec<usize>>::new();
    for cpu in allowed.iter() {
        let first = |list: &str| {
            let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/{list}_siblings_list");
            let text = fs::read_to_string(path).unwrap_or_default();
            text.split([',', '-', '\n']).next().and_then(|first| first.parse().ok()).unwrap_or(cpu)
        };
        cores.entry((first("core"), first("thread"))).or_default().push(cpu);
    }
    cores.into_values().collect()
}

/// Ranks get whole cores if there are enough, and otherwise hardware threads.
fn assign_cpus(bind: Bind, mut units: Vec<Vec<usize>>, ranks: usize) -> Vec<Vec<usize>> {
    if ranks > units.len() {
        units = units.into_iter().flatten().map(|thread| vec![thread]).collect();
    }
    let share = |rank| units[rank * units.len() / ranks..(rank + 1) * units.len() / ranks].concat();
    let one = |rank: usize| units[rank % units.len()].clone();
    (0..ranks).map(|rank| if bind == Bind::Auto { share(rank) } else { one(rank) }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_share_a_core_only_when_they_must() {
        let cores = || vec![vec![0, 4], vec![1, 5], vec![2, 6], vec![3, 7]];
        assert_eq!(assign_cpus(Bind::Auto, cores(), 2), [[0, 4, 1, 5], [2, 6, 3, 7]]);
        assert_eq!(assign_cpus(Bind::Core, cores(), 2), [[0, 4], [1, 5]]);
        assert_eq!(assign_cpus(Bind::Auto, cores(), 8).concat(), [0, 4, 1, 5, 2, 6, 3, 7]);
        assert_eq!(assign_cpus(Bind::Core, cores(), 10).concat(), [0, 4, 1, 5, 2, 6, 3, 7, 0, 4]);
    }
}
