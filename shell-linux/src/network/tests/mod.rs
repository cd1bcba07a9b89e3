//! The bindings against libfabric itself. `.ci/steps/clusters.sh` runs those that need it.

mod windows;

use std::fmt::Write;
use std::mem::offset_of;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use rondo_core::net::Datagrams;
use rondo_core::seam::{Key, NetworkMemory, RemoteCopy, Transport};
use rondo_core::settings::Network;

use super::abi::*;
use super::library::{self, Library};
use super::{endpoint, port};
use crate::memory;

const PATIENCE: Duration = Duration::from_secs(20);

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
        ("sizeof(struct fi_msg_rma)".into(), size_of::<RemoteMessage>() as u64),
        ("sizeof(struct fi_rma_iov)".into(), size_of::<RemoteRange>() as u64),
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
        WRITE REMOTE_WRITE COMPLETION DELIVERY_COMPLETE
        MR_LOCAL MR_VIRT_ADDR MR_ALLOCATED MR_PROV_KEY MR_ENDPOINT EP_RDM THREAD_DOMAIN
        PROGRESS_MANUAL RM_ENABLED CQ_FORMAT_MSG WAIT_NONE WAIT_FD GETWAIT ENABLE EAVAIL
        ETOOSMALL ADDR_UNSPEC
    }
    offsets! {
        Info = fi_info: next caps mode tx_attr rx_attr ep_attr domain_attr fabric_attr;
        QueueAttr = fi_tx_attr: op_flags msg_order inject_size;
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
        RemoteOps = fi_ops_rma: read writemsg;
        RemoteMessage = fi_msg_rma: msg_iov desc iov_count addr rma_iov rma_iov_count context data;
        RemoteRange = fi_rma_iov: addr len key;
    }
    let mut program = "#include <rdma/fi_cm.h>\n#include <rdma/fi_rma.h>\n".to_owned();
    for (fact, value) in facts {
        writeln!(program, "_Static_assert(({fact}) == {value}ull, \"{fact}\");").unwrap();
    }
    let file = tempfile::NamedTempFile::with_suffix(".c").unwrap();
    fs::write(&file, program).unwrap();
    assert!(Command::new("cc").arg("-fsyntax-only").arg(file.path()).status().unwrap().success());
}

type End = Datagrams<endpoint::FabricEndpoint>;

/// The ends of two jobs of three ranks. The tcp provider does not demand that local buffers be
/// registered, so in the second they are anyway.
fn jobs() -> impl Iterator<Item = Vec<End>> {
    let variables = ["FI_PROVIDER", "FI_TCP_IFACE"].map(|name| env::var(name).unwrap_or_default());
    assert_eq!(variables, ["tcp", "lo"], "the test stays on loopback");
    let library = Library::load(library::NAME).unwrap();
    let mut cramped = Network::default();
    (cramped.network_fragment, cramped.network_window) = (256, 4);
    [(Network::default(), 0), (cramped, MR_LOCAL)].into_iter().map(move |(settings, rules)| {
        let ports = [(); 3].map(|()| port::Port::open(&library, 3, settings.network_wait).unwrap());
        let addresses = ports.each_ref().map(|port| port.address.clone());
        let open = |(rank, mut port): (u32, port::Port)| {
            port.rules |= rules;
            let peers = addresses.iter().map(|address| port.learn(address).unwrap()).collect();
            let storage = memory::reserve(End::storage_bytes(&settings, 3));
            let fabric = endpoint::FabricEndpoint::new(port, peers);
            Datagrams::new(fabric, (rank, 3), &settings, storage.unwrap()).unwrap()
        };
        (0..).zip(ports).map(open).collect()
    })
}

#[test]
#[ignore = "needs libfabric, with FI_PROVIDER=tcp and FI_TCP_IFACE=lo"]
fn the_provider_conforms() {
    for mut ends in jobs() {
        rondo_sim::conformance::check(&mut ends, PATIENCE).unwrap();
        for end in ends {
            assert_eq!((end.fault(), end.traffic(1).direct_bytes), (None, 1 + 4097 + 70_000));
        }
    }
}

/// Copies between rank 0 and a window of rank 1. The target is polled only while the origin has
/// nothing to report, so a put that was reported early would not have arrived.
fn copy(ends: &mut [End], is_put: bool, place: (Key, u64), local: &mut [u8]) {
    let copy = RemoteCopy::new(is_put, place, local.as_mut_ptr(), local.len());
    // SAFETY: the bytes are borrowed, and the caller's window lives, until the copy has ended.
    assert!(unsafe { ends[0].start(1, &copy, 5) });
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(end) = (0..20).find_map(|_| ends[0].fetched()) {
            return assert_eq!(end, (5, true));
        }
        ends[1].advance();
        assert!(Instant::now() < deadline, "the copy has not ended");
    }
}

#[test]
#[ignore = "needs libfabric, with FI_PROVIDER=tcp and FI_TCP_IFACE=lo"]
fn a_put_is_in_the_window_when_it_is_reported() {
    const LARGE: usize = 3 << 20;
    for mut ends in jobs() {
        let mut window = vec![0u8; LARGE + 20];
        let (start, len) = (window.as_mut_ptr(), window.len());
        // Two windows may have the same bytes, and one outlives the other.
        let [freed, key] = [(); 2].map(|()| ends[1].register(start, len).unwrap());
        ends[1].unregister(freed);
        for (len, byte) in [(1, 1), (8, 2), (5000, 3), (LARGE, 4)] {
            copy(&mut ends, true, (key, 10), &mut vec![byte; len]);
            let expected = [&[0][..], &vec![byte; len], &[0]].concat();
            assert!(window[9..len + 11] == expected, "a put of {len} bytes");
            let mut read = vec![9; len + 2];
            copy(&mut ends, false, (key, 9), &mut read);
            assert!(read == expected, "a get of {len} bytes");
        }
        ends[1].unregister(key);
        assert_eq!(ends[0].traffic(1).written_bytes, 5009 + LARGE as u64);
        assert!(!ends[1].endpoint().exposes());
    }
}

#[test]
#[ignore = "needs libfabric, with FI_PROVIDER=tcp and FI_TCP_IFACE=lo"]
fn without_writes_no_window_is_registered_and_no_put_begins() {
    let (mut ends, mut window, mut byte) = (jobs().next().unwrap(), [0], 1);
    let key = ends[1].register(window.as_mut_ptr(), 1).unwrap();
    ends[0].endpoint().port.writes = false;
    assert_eq!(ends[0].register(&mut byte, 1), None);
    // SAFETY: both bytes outlive the ends.
    assert!(!unsafe { ends[0].start(1, &RemoteCopy::new(true, (key, 0), &mut byte, 1), 0) });
    drop(ends);
}
