//! Which socket, cache and core this process runs in, from sysfs.

use std::fs;
use std::path::{Path, PathBuf};

use rondo_core::grid::{Hardware, Location};
use rondo_core::schedule::Pieces;

const ANYWHERE: u32 = Location::ANYWHERE;
const SYSFS: &str = "/sys/devices/system/cpu";

/// The socket and last-level cache that the calling thread is bound to. The node is left 0.
pub(crate) fn locate() -> Location {
    location_of(SYSFS.as_ref(), &allowed_cpus())
}

/// The piece of hardware that the calling thread is bound within.
pub(crate) fn piece(kind: Hardware) -> Option<u32> {
    shared_by(SYSFS.as_ref(), &allowed_cpus(), kind)
}

/// The piece of hardware that a CPU is in.
pub(crate) fn around(cpu: usize, kind: Hardware) -> Option<u32> {
    piece_of(SYSFS.as_ref(), cpu, kind)
}

/// The socket, NUMA node and last-level cache that the calling thread is bound within.
pub(crate) fn pieces() -> Pieces {
    pieces_of(SYSFS.as_ref(), &allowed_cpus())
}

fn pieces_of(sysfs: &Path, cpus: &[usize]) -> Pieces {
    [Hardware::Socket, Hardware::NumaNode, Hardware::Cache]
        .map(|kind| shared_by(sysfs, cpus, kind).unwrap_or(ANYWHERE))
}

fn allowed_cpus() -> Vec<usize> {
    // SAFETY: all zeroes are the empty set, which stays empty if the call fails.
    let allowed = unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        set
    };
    // SAFETY: each number is within the set.
    let is_allowed = |&cpu: &usize| unsafe { libc::CPU_ISSET(cpu, &allowed) };
    (0..libc::CPU_SETSIZE as usize).filter(is_allowed).collect()
}

fn location_of(sysfs: &Path, cpus: &[usize]) -> Location {
    let piece = |kind| shared_by(sysfs, cpus, kind).unwrap_or(ANYWHERE);
    Location { node: 0, socket: piece(Hardware::Socket), cache: piece(Hardware::Cache) }
}

/// The piece that all of `cpus` are in.
fn shared_by(sysfs: &Path, cpus: &[usize], kind: Hardware) -> Option<u32> {
    let mut pieces = cpus.iter().map(|&cpu| piece_of(sysfs, cpu, kind));
    pieces.next()?.filter(|&first| pieces.all(|piece| piece == Some(first)))
}

/// A cache or a core is named by the lowest CPU in it, because not every kernel gives it an id.
fn piece_of(sysfs: &Path, number: usize, kind: Hardware) -> Option<u32> {
    let cpu = sysfs.join(format!("cpu{number}"));
    let level = |cache: &PathBuf| first_number(&cache.join("level"));
    let caches = || entries(&cpu.join("cache"));
    let cache = match kind {
        Hardware::Socket => return first_number(&cpu.join("topology/physical_package_id")),
        Hardware::Core => return first_number(&cpu.join("topology/thread_siblings_list")),
        Hardware::Thread => return number.try_into().ok(),
        Hardware::NumaNode => {
            let node =
                |link: PathBuf| link.file_name()?.to_str()?.strip_prefix("node")?.parse().ok();
            // A kernel without NUMA has no such link.
            return Some(entries(&cpu).find_map(node).unwrap_or(0));
        }
        Hardware::Cache => caches().max_by_key(level),
        Hardware::L2Cache => caches().filter(|cache| level(cache) == Some(2)).min(),
        // The data cache has the lower index.
        Hardware::L1Cache => caches().filter(|cache| level(cache) == Some(1)).min(),
        _ => None,
    };
    first_number(&cache?.join("shared_cpu_list"))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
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
                ("topology/thread_siblings_list", format!("{},{}\n", cpu % 8, cpu % 8 + 8)),
                (&format!("node{}/uevent", cpu % 8 / 2), String::new()),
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
        let parts = |cpus: &[usize]| location_of(sysfs.path(), cpus);
        let at = |socket, cache| Location { node: 0, socket, cache };
        assert_eq!(parts(&[3]), at(0, 2));
        assert_eq!(parts(&[6, 15]), at(1, 6));
        assert_eq!(parts(&[4, 6]), at(1, ANYWHERE));
        assert_eq!(parts(&[0, 4]), at(ANYWHERE, ANYWHERE));
        assert_eq!(parts(&[99]), at(ANYWHERE, ANYWHERE));
        assert_eq!(pieces_of(sysfs.path(), &[6, 15]), [1, 3, 6]);
        assert_eq!(pieces_of(sysfs.path(), &[4, 6]), [1, ANYWHERE, ANYWHERE]);

        use Hardware::*;
        let pieces = |cpus: &[usize]| {
            [NumaNode, L2Cache, L1Cache, Core, Thread].map(|it| shared_by(sysfs.path(), cpus, it))
        };
        assert_eq!(pieces(&[13]), [Some(2), None, Some(5), Some(5), Some(13)]);
        assert_eq!(pieces(&[5, 13]), [Some(2), None, Some(5), Some(5), None]);
        assert_eq!(pieces(&[4, 5]), [Some(2), None, None, None, None]);
        assert_eq!(pieces(&[5, 6]), [None; 5]);
    }
}
