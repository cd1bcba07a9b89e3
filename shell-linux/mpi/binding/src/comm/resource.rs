//! The resources that a process uses, and splitting by them (MPI 5.0, 7.4.2 and 9.1.2).

use rondo::raw::Hardware;

use super::{Comm, NewComm, hand_out};
use crate::frame::*;
use crate::info::Info;
use crate::session::sets::ProcessSet;

/// The keys that guide a split. A communicator's info has the first if it was split by hardware.
const HARDWARE: &str = "mpi_hw_resource_type";
const PROCESS_SET: &str = "mpi_pset_name";

/// The names are hwloc's, as the standard recommends. They take no hwloc to find out.
const PROVIDER: &str = "hwloc://";
/// What the standard itself calls a node.
const SHARED_MEMORY: &str = "mpi_shared_memory";

/// What programs call each kind of hardware. The first name is the one that Rondo gives.
const NAMES: [(Hardware, &[&str]); 8] = [
    (Hardware::Node, &["Machine", "node", SHARED_MEMORY]),
    (Hardware::Socket, &["Package", "socket"]),
    (Hardware::NumaNode, &["NUMANode", "numa"]),
    (Hardware::Cache, &["L3Cache", "l3ucache"]),
    (Hardware::L2Cache, &["L2Cache", "l2ucache", "l2dcache"]),
    (Hardware::L1Cache, &["L1Cache", "l1dcache"]),
    (Hardware::Core, &["Core"]),
    (Hardware::Thread, &["PU", "hwthread"]),
];

fn hardware_named(name: &str) -> Option<Hardware> {
    let name = name.to_ascii_lowercase();
    let bare = name.strip_prefix(PROVIDER).unwrap_or(&name);
    let known = NAMES.iter().find(|kind| kind.1.iter().any(|it| it.eq_ignore_ascii_case(bare)));
    known.map(|kind| kind.0)
}

fn name_of(hardware: Hardware) -> String {
    match NAMES.iter().find(|kind| kind.0 == hardware) {
        Some((Hardware::Node, _)) | None => SHARED_MEMORY.into(),
        Some((_, names)) => format!("{PROVIDER}{}", names[0]),
    }
}

/// A kind is true if a split by it would give this process a communicator.
pub fn get_hw_resource_info(handle: Out<InfoHandle>) -> Result {
    let info = Info::default();
    for (hardware, names) in NAMES {
        let is_within_one = runtime().piece(hardware).is_some();
        info.set(format!("{PROVIDER}{}", names[0]), is_within_one.to_string());
    }
    handle.set(info.register()?);
    Ok(())
}

pub fn comm_split_type(
    comm: &Comm,
    kind: Int,
    key: i32,
    info: Option<&Info>,
    new: NewComm,
) -> Result {
    let [hardware, set] = [HARDWARE, PROCESS_SET].map(|it| info.and_then(|info| info.text(it)));
    let split_by = |hardware: Option<Hardware>| {
        let part = runtime().split_by(&comm.core, hardware, key)?;
        Ok(part.map(|core| (core, hardware)))
    };
    let part: std::result::Result<_, rondo::Error> = match (kind.constant, set) {
        (Some(UNDEFINED), _) => split_by(None),
        (Some(COMM_TYPE_SHARED), _) => split_by(Some(Hardware::Node)),
        (Some(COMM_TYPE_RESOURCE_GUIDED), Some(name)) => {
            ensure!(hardware.is_none(), ERR_INFO, "info has both {HARDWARE} and {PROCESS_SET}");
            let set = ProcessSet::named(&name);
            let members = set.map(ProcessSet::members).transpose()?;
            let set = members.as_ref().zip(set.map(|set| set as u8));
            runtime().split_into(&comm.core, set, key).map(|part| part.zip(Some(None)))
        }
        (Some(COMM_TYPE_HW_GUIDED | COMM_TYPE_RESOURCE_GUIDED), _) => {
            split_by(hardware.as_deref().and_then(hardware_named))
        }
        (Some(COMM_TYPE_HW_UNGUIDED), _) => {
            let part = runtime().split_further(&comm.core, key)?;
            if let (Some((_, hardware)), Some(info)) = (&part, info) {
                info.set(HARDWARE, name_of(*hardware));
            }
            Ok(part.map(|(core, hardware)| (core, Some(hardware))))
        }
        _ => return Err(error!(ERR_ARG, "split_type is {kind}, which is no MPI_COMM_TYPE_")),
    };
    let child = part?.map(|(core, hardware)| {
        let child = comm.heir(core);
        child.adopt(info);
        if let Some(hardware) = hardware {
            child.hints.set(HARDWARE, name_of(hardware));
        }
        child
    });
    hand_out(child, new)
}
