//! The node's network cards: which can stand in for each other, and how far each is from this rank.

use std::path::{Path, PathBuf};
use std::{env, fs};

use rondo_core::net::nic::{nearest, share_out};

use super::abi::{self, Info, PciAttr};
use super::library::text;
use super::{NetworkError, choice};
use crate::job::Job;
use crate::job::os::cpus::Cpus;

const SYSFS: &str = "/sys";
/// The providers that go through the kernel's sockets.
const SLOW_PROVIDERS: [&str; 4] = ["tcp", "net", "sockets", "udp"];

/// What a provider says of the NIC in one of its offers.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Nic {
    name: String,
    pci: Option<PciAttr>,
    is_down: bool,
    address_format: u32,
    /// The fabric or subnet, the kind of link, and its speed.
    network: (String, String, usize),
}

impl Nic {
    pub fn of(offer: &Info) -> Self {
        // SAFETY: only libfabric makes descriptions, in which each of these is null or valid.
        unsafe {
            let bus = offer.nic.as_ref().and_then(|nic| nic.bus_attr.as_ref());
            let link = offer.nic.as_ref().and_then(|nic| nic.link_attr.as_ref());
            let (kind, speed) =
                link.map(|it| (text(it.network_type), it.speed)).unwrap_or_default();
            Self {
                name: choice::nic(offer),
                pci: bus.filter(|bus| bus.bus_type == abi::BUS_PCI).map(|bus| bus.attr),
                is_down: link.is_some_and(|link| link.state == abi::LINK_DOWN),
                address_format: offer.addr_format,
                network: (text((*offer.fabric_attr).name), kind, speed),
            }
        }
    }

    fn numa_node(&self, sysfs: &Path) -> Option<u32> {
        let by_bus = self.pci.map(|PciAttr { domain_id, bus_id, device_id, function_id }| {
            format!("bus/pci/devices/{domain_id:04x}:{bus_id:02x}:{device_id:02x}.{function_id:x}")
        });
        let by_name =
            ["infiniband", "cxi", "net"].map(|it| format!("class/{it}/{}/device", self.name));
        // The kernel writes -1 if it does not know.
        let node = |device| read(sysfs.join(device).join("numa_node")).parse().ok();
        by_bus.into_iter().chain(by_name).find_map(node)
    }
}

/// Which of one provider's offers a rank may take, one for each NIC. There is at least one. With
/// `only_alike` they are those on the network of the first, because others may not reach its peers.
pub(super) fn usable(offers: &[Nic], only_alike: bool) -> Vec<usize> {
    let first = offers.iter().position(|nic| !nic.is_down).unwrap_or(0);
    let (best, mut usable) = (&offers[first], vec![first]);
    for (index, nic) in offers.iter().enumerate().filter(|(_, nic)| !nic.is_down) {
        let is_same = |other: &usize| {
            offers[*other].name == nic.name || nic.pci.is_some() && offers[*other].pci == nic.pci
        };
        let is_alike = !only_alike || nic.network == best.network;
        if is_alike && nic.address_format == best.address_format && !usable.iter().any(is_same) {
            usable.push(index);
        }
    }
    usable
}

/// Which of `nics` this rank takes. If the job needs the network, all its ranks call this together.
pub(super) fn pick(job: &Job, nics: &[Nic]) -> Result<usize, NetworkError> {
    let own = match (nics, Cpus::allowed()) {
        ([_, _, ..], Ok(cpus)) => nearest(&distances(SYSFS.as_ref(), &cpus, nics)),
        _ => 1,
    };
    let (place, ranks) = job.place_on_node();
    let all = match job.needs_network() {
        true => job.allgather_on_node(own).map_err(|error| NetworkError(error.to_string()))?,
        false => vec![own; ranks as usize],
    };
    Ok(share_out(&all, place as usize).unwrap_or(0))
}

/// The kernel's distance to each NIC from the nearest NUMA node that has one of `cpus`.
fn distances(sysfs: &Path, cpus: &Cpus, nics: &[Nic]) -> Vec<u32> {
    let folder = sysfs.join("devices/system/node");
    let online = numbers(&read(folder.join("online")));
    let file = |node, name| read(folder.join(format!("node{node}/{name}")));
    let is_own = |node: &&u32| {
        let theirs = numbers(&file(**node, "cpulist"));
        cpus.iter().any(|cpu| theirs.binary_search(&(cpu as u32)).is_ok())
    };
    // A row has a column for each node that is online.
    let rows = Vec::from_iter(online.iter().filter(is_own).map(|node| file(*node, "distance")));
    let distance = |nic: &Nic| {
        let column = online.binary_search(&nic.numa_node(sysfs)?).ok()?;
        rows.iter().filter_map(|row| row.split(' ').nth(column)?.parse().ok()).min()
    };
    nics.iter().map(|nic| distance(nic).unwrap_or(u32::MAX)).collect()
}

/// What to tell the user if `provider` is a slow one that nobody has asked for, beside a faster device.
pub(super) fn slow_fallback(provider: &str) -> Option<String> {
    fallback_in(SYSFS.as_ref(), provider, &env::var("FI_PROVIDER").unwrap_or_default())
}

fn fallback_in(sysfs: &Path, provider: &str, asked: &str) -> Option<String> {
    let core = provider.split(';').next().filter(|core| SLOW_PROVIDERS.contains(core))?;
    // A list that begins with `^` names those to leave out. One with several allows a fallback.
    if !asked.contains(',') && asked.split(';').any(|name| name.eq_ignore_ascii_case(core)) {
        return None;
    }
    let is_active = |device: &PathBuf| {
        entries(&device.join("ports")).any(|port| read(port.join("state")).ends_with(": ACTIVE"))
    };
    let rdma = entries(&sysfs.join("class/infiniband")).filter(is_active);
    let device = rdma.chain(entries(&sysfs.join("class/cxi"))).min()?;
    Some(format!(
        "messages between nodes go through libfabric's provider {provider}, although the node of \
         rank 0 has the faster device {}. This libfabric may lack the provider for it: \
         FI_LOG_LEVEL=info says why that was passed over, and FI_PROVIDER={core} silences this",
        device.file_name()?.display()
    ))
}

fn read(file: PathBuf) -> String {
    fs::read_to_string(file).unwrap_or_default().trim().into()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The numbers of a list such as `0-3,8`.
fn numbers(list: &str) -> Vec<u32> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.parse::<u32>().ok()?..=last.parse().ok()?)
    };
    list.split(',').filter_map(range).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(files: &[(&str, &str)]) -> tempfile::TempDir {
        let sysfs = tempfile::tempdir().unwrap();
        for (file, text) in files {
            let path = sysfs.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        sysfs
    }

    fn nic(name: &str, bus_id: Option<u8>, fabric: &str) -> Nic {
        let pci =
            bus_id.map(|bus_id| PciAttr { domain_id: 0, bus_id, device_id: 0, function_id: 1 });
        Nic { name: name.into(), pci, network: (fabric.into(), "".into(), 0), ..Nic::default() }
    }

    #[test]
    fn distances_are_the_kernels_from_the_nearest_of_a_ranks_numa_nodes() {
        let sysfs = machine(&[
            ("devices/system/node/online", "0-1,8"),
            ("devices/system/node/node0/cpulist", "0-1,6"),
            ("devices/system/node/node0/distance", "10 12 32"),
            ("devices/system/node/node1/cpulist", "2-3"),
            ("devices/system/node/node1/distance", "12 10 32"),
            ("devices/system/node/node8/cpulist", "4-5"),
            ("devices/system/node/node8/distance", "32 32 10"),
            ("bus/pci/devices/0000:c1:00.1/numa_node", "8"),
            ("class/infiniband/mlx5_1/device/numa_node", "1"),
            ("class/net/eth0/device/numa_node", "-1"),
        ]);
        let nics = [nic("a", Some(0xc1), ""), nic("mlx5_1", None, ""), nic("eth0", None, "")];
        let from = |cpus: &[usize]| distances(sysfs.path(), &cpus.iter().copied().collect(), &nics);
        assert_eq!(from(&[6]), [32, 12, u32::MAX]);
        assert_eq!(from(&[4, 5]), [10, 32, u32::MAX]);
        assert_eq!(from(&[3, 4]), [10, 10, u32::MAX]);
        assert_eq!(from(&[9]), [u32::MAX; 3]);
    }

    #[test]
    fn only_nics_on_one_network_stand_in_for_each_other() {
        let offers = [
            Nic { is_down: true, ..nic("mlx5_0", Some(1), "compute") },
            nic("mlx5_1", Some(2), "compute"),
            nic("mlx5_1-xrc", Some(2), "compute"),
            nic("mlx5_2", Some(3), "storage"),
            Nic { address_format: 9, ..nic("mlx5_3", Some(4), "compute") },
            nic("mlx5_3", Some(4), "compute"),
            nic("mlx5_3", None, "compute"),
        ];
        assert_eq!(usable(&offers, true), [1, 5]);
        assert_eq!(usable(&offers, false), [1, 3, 5]);
        assert_eq!(usable(&offers[..1], true), [0]);
    }

    #[test]
    fn sockets_beside_a_working_device_are_reported_unless_they_were_asked_for() {
        let down = ("class/infiniband/mlx5_0/ports/1/state", "1: DOWN");
        let up = machine(&[down, ("class/infiniband/mlx5_1/ports/1/state", "4: ACTIVE")]);
        for (provider, asked, is_reported) in [
            ("tcp;ofi_rxm", "", true),
            ("tcp", "^verbs", true),
            ("tcp", "verbs,tcp", true),
            ("tcp;ofi_rxm", "TCP", false),
            ("verbs;ofi_rxm", "", false),
        ] {
            let warning = fallback_in(up.path(), provider, asked);
            assert_eq!(warning.is_some_and(|it| it.contains("device mlx5_1")), is_reported);
        }
        assert_eq!(fallback_in(machine(&[down]).path(), "tcp", ""), None);
        assert!(fallback_in(machine(&[("class/cxi/cxi0/uevent", "")]).path(), "tcp", "").is_some());
    }
}
