//! The bindings against libfabric itself. `.ci/steps/clusters.sh` runs those that need it.

use std::fmt::Write;
use std::mem::offset_of;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use rondo_core::net::Datagrams;
use rondo_core::settings::Network;

use super::abi::*;
use super::library::{self, Library};
use super::{endpoint, port};
use crate::memory;

#[test]
fn a_missing_library_is_named_with_what_to_do() {
    let error = Library::load("libfabric-that-is-not-there.so").err().unwrap().to_string();
    assert!(error.contains("not-there") && error.contains("install libfabric"), "{error}");
}

#[test]
#[ignore = "needs libfabric's headers"]
fn the_declarations_agree_with_the_headers() {
    let mut facts = vec![
        ("sizeof(struct fi_context2)".to_owned(), size_of::<Context>() as u64),
        ("sizeof(struct fi_av_attr)".into(), size_of::<AddressesAttr>() as u64),
        ("sizeof(struct fi_cq_attr)".into(), size_of::<CompletionsAttr>() as u64),
        ("sizeof(struct fi_cq_msg_entry)".into(), size_of::<Entry>() as u64),
        (format!("sizeof(struct fi_cq_err_entry) <= {}", size_of::<ErrorEntry>()), 1),
    ];
    macro_rules! values {
        ($($name:ident)*) => { facts.extend([$((format!("FI_{}", stringify!($name)), $name as u64)),*]) };
    }
    macro_rules! offsets {
        ($($ours:ident = $theirs:ident: $($field:ident)+;)*) => { facts.extend([$($((
            format!("offsetof(struct {}, {})", stringify!($theirs), stringify!($field)).replace("r#", ""),
            offset_of!($ours, $field) as u64,
        ),)+)*]) };
    }
    values! {
        MSG RMA READ RECV SEND REMOTE_READ LOCAL_COMM REMOTE_COMM CONTEXT CONTEXT2 ORDER_SAS
        MR_LOCAL MR_VIRT_ADDR MR_ALLOCATED MR_PROV_KEY MR_ENDPOINT EP_RDM THREAD_DOMAIN
        PROGRESS_MANUAL RM_ENABLED CQ_FORMAT_MSG WAIT_NONE WAIT_FD GETWAIT ENABLE EAVAIL
        ETOOSMALL ADDR_UNSPEC
    }
    offsets! {
        Info = fi_info: next caps mode tx_attr rx_attr ep_attr domain_attr fabric_attr;
        QueueAttr = fi_tx_attr: msg_order inject_size;
        QueueAttr = fi_rx_attr: msg_order;
        EndpointAttr = fi_ep_attr: r#type max_msg_size;
        DomainAttr = fi_domain_attr: name threading data_progress resource_mgmt av_type mr_mode mr_key_size;
        FabricAttr = fi_fabric_attr: prov_name;
        AddressesAttr = fi_av_attr: r#type count;
        CompletionsAttr = fi_cq_attr: size format wait_obj;
        Entry = fi_cq_msg_entry: op_context len;
        ErrorEntry = fi_cq_err_entry: op_context err;
        Fid = fid: ops;
        FidOps = fi_ops: close bind control;
        Fabric = fid_fabric: ops;
        FabricOps = fi_ops_fabric: domain trywait;
        Domain = fid_domain: ops mr;
        DomainOps = fi_ops_domain: av_open cq_open endpoint;
        RegionOps = fi_ops_mr: reg;
        Region = fid_mr: mem_desc key;
        Addresses = fid_av: ops;
        AddressesOps = fi_ops_av: insert;
        Completions = fid_cq: ops;
        CompletionsOps = fi_ops_cq: read readerr;
        Endpoint = fid_ep: cm msg rma;
        NameOps = fi_ops_cm: getname;
        MessageOps = fi_ops_msg: recv send inject;
        RemoteOps = fi_ops_rma: read;
    }
    let mut program = "#include <rdma/fi_cm.h>\n#include <rdma/fi_rma.h>\n".to_owned();
    for (fact, value) in facts {
        writeln!(program, "_Static_assert(({fact}) == {value}ull, \"{fact}\");").unwrap();
    }
    let file = tempfile::NamedTempFile::with_suffix(".c").unwrap();
    fs::write(&file, program).unwrap();
    assert!(Command::new("cc").arg("-fsyntax-only").arg(file.path()).status().unwrap().success());
}

/// The tcp provider does not demand that local buffers be registered, so once they are anyway.
#[test]
#[ignore = "needs libfabric, with FI_PROVIDER=tcp and FI_TCP_IFACE=lo"]
fn the_provider_conforms() {
    let variables = ["FI_PROVIDER", "FI_TCP_IFACE"].map(|name| env::var(name).unwrap_or_default());
    assert_eq!(variables, ["tcp", "lo"], "the test stays on loopback");
    let library = Library::load(library::NAME).unwrap();
    let mut cramped = Network::default();
    (cramped.network_fragment, cramped.network_window) = (256, 4);
    for (settings, rules) in [(Network::default(), 0), (cramped, MR_LOCAL)] {
        let ports = [(); 3].map(|()| port::Port::open(&library, 3, settings.network_wait).unwrap());
        let addresses = ports.each_ref().map(|port| port.address.clone());
        let open = |(rank, mut port): (u32, port::Port)| {
            port.rules |= rules;
            let peers = addresses.iter().map(|address| port.learn(address).unwrap()).collect();
            let storage =
                memory::reserve(Datagrams::<endpoint::FabricEndpoint>::storage_bytes(&settings, 3));
            let fabric = endpoint::FabricEndpoint::new(port, peers);
            Datagrams::new(fabric, (rank, 3), &settings, storage.unwrap()).unwrap()
        };
        let mut ends: Vec<_> = (0..).zip(ports).map(open).collect();
        rondo_sim::conformance::check(&mut ends, Duration::from_secs(20)).unwrap();
        for end in ends {
            assert_eq!((end.fault(), end.traffic(1).direct_bytes), (None, 1 + 4097 + 70_000));
        }
    }
}
