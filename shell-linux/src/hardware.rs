//! Which socket and shared cache this process runs in, from sysfs.

use std::fs;
use std::path::Path;

use rondo_core::grid::Location;

const ANYWHERE: u32 = Location::ANYWHERE;

/// The socket and last-level cache that the calling thread is bound to. The node is left 0.
pub(crate) fn locate() -> Location {
    // SAFETY: all zeroes are the empty set, which stays empty if the call fails.
    let allowed = unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        set
    };
    // SAFETY: each number is within the set.
    let is_allowed = |&cpu: &usize| unsafe { libc::CPU_ISSET(cpu, &allowed) };
    let cpus: Vec<_> = (0..libc::CPU_SETSIZE as usize).filter(is_allowed).collect();
    shared_by(Path::new("/sys/devices/system/cpu"), &cpus)
}

fn shared_by(sysfs: &Path, cpus: &[usize]) -> Location {
    let shared = |part: fn(&Path) -> Option<u32>| {
        let mut parts = cpus.iter().map(|cpu| part(&sysfs.join(format!("cpu{cpu}"))));
        let first = parts.next().flatten();
        first.filter(|_| parts.all(|part| part == first)).unwrap_or(ANYWHERE)
    };
    Location { node: 0, socket: shared(socket), cache: shared(last_level_cache) }
}

fn socket(cpu: &Path) -> Option<u32> {
    first_number(&cpu.join("topology/physical_package_id"))
}

/// A cache is named by the lowest CPU that shares it, because not every kernel gives it an id.
fn last_level_cache(cpu: &Path) -> Option<u32> {
    let caches = fs::read_dir(cpu.join("cache")).ok()?.flatten().map(|entry| entry.path());
    let last = caches.max_by_key(|cache| first_number(&cache.join("level")))?;
    first_number(&last.join("shared_cpu_list"))
}

fn first_number(file: &Path) -> Option<u32> {
    fs::read_to_string(file).ok()?.split(['-', ',', '\n']).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_in_the_parts_that_all_its_cpus_share() {
        // Two sockets, each with two caches of two cores, whose second threads are CPUs 8 to 15.
        let sysfs = tempfile::tempdir().unwrap();
        for cpu in 0..16 {
            let low = cpu % 8 / 2 * 2;
            for (file, text) in [
                ("topology/physical_package_id", format!("{}\n", cpu % 8 / 4)),
                ("cache/uevent", String::new()),
                ("cache/index0/level", "1\n".into()),
                ("cache/index0/shared_cpu_list", format!("{},{}\n", cpu % 8, cpu % 8 + 8)),
                ("cache/index3/level", "3\n".into()),
                (
                    "cache/index3/shared_cpu_list",
                    format!("{low}-{},{}-{}\n", low + 1, low + 8, low + 9),
                ),
            ] {
                let path = sysfs.path().join(format!("cpu{cpu}/{file}"));
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, text).unwrap();
            }
        }
        let parts = |cpus: &[usize]| shared_by(sysfs.path(), cpus);
        let at = |socket, cache| Location { node: 0, socket, cache };
        assert_eq!(parts(&[3]), at(0, 2));
        assert_eq!(parts(&[6, 15]), at(1, 6));
        assert_eq!(parts(&[4, 6]), at(1, ANYWHERE));
        assert_eq!(parts(&[0, 4]), at(ANYWHERE, ANYWHERE));
        assert_eq!(parts(&[99]), at(ANYWHERE, ANYWHERE));
    }
}
