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
use super::{addresses, choice, endpoint, port};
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
        ETOOSMALL ADDR_UNSPEC BUS_PCI LINK_DOWN
    }
    offsets! {
        Info = fi_info: next caps mode addr_format tx_attr rx_attr ep_attr domain_attr fabric_attr nic;
        Nic = fid_nic: bus_attr link_attr;
        BusAttr = fi_bus_attr: bus_type attr;
        PciAttr = fi_pci_attr: domain_id bus_id device_id function_id;
        LinkAttr = fi_link_attr: speed state network_type;
        QueueAttr = fi_tx_attr: op_flags msg_order inject_size;
        QueueAttr = fi_rx_attr: msg_order;
        EndpointAttr = fi_ep_attr: r#type max_msg_size;
        DomainAttr = fi_domain_attr: name threading data_progress resource_mgmt av_type mr_mode mr_key_size;
        FabricAttr = fi_fabric_attr: name prov_name;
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
        AddressesOps = fi_ops_av: insert remove;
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

fn open_port() -> port::Port {
    let variables = ["FI_PROVIDER", "FI_TCP_IFACE"].map(|name| env::var(name).unwrap_or_default());
    assert_eq!(variables, ["tcp", "lo"], "the test stays on loopback");
    let library = Library::load(library::NAME).unwrap();
    let chosen = choice::choose(&library, "", |_| Ok(0)).unwrap();
    port::Port::open(&library, chosen, 3, Network::default().network_wait).unwrap()
}

/// The ends of two jobs of three ranks. The tcp provider does not demand that local buffers be
/// registered, so in the second they are anyway.
fn jobs() -> impl Iterator<Item = Vec<End>> {
    let mut cramped = Network::default();
    (cramped.network_fragment, cramped.network_window) = (256, 4);
    [(Network::default(), 0), (cramped, MR_LOCAL)].into_iter().map(move |(settings, rules)| {
        let ports = [(); 3].map(|()| open_port());
        let addresses = ports.each_ref().map(|port| &*port.address.clone().leak());
        let open = |(rank, mut port): (u32, port::Port)| {
            port.rules |= rules;
            let peers =
                addresses::Addresses::new(3, move |rank| addresses.get(rank as usize).copied());
            let storage = memory::reserve(End::storage_bytes(&settings, 3));
            let fabric = endpoint::FabricEndpoint::new(port, peers, settings.network_registrations);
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
    // Gets still work. The first copy also waits for the handshake.
    copy(&mut ends, false, (key, 0), &mut [9]);
    assert_eq!(ends[0].register(&mut byte, 1), None);
    // SAFETY: both bytes outlive the ends.
    assert!(!unsafe { ends[0].start(1, &RemoteCopy::new(true, (key, 0), &mut byte, 1), 0) });
    drop(ends);
}

#[test]
#[ignore = "needs libfabric, with FI_PROVIDER=tcp and FI_TCP_IFACE=lo"]
fn a_part_of_an_exposed_buffer_is_read_through_the_same_registration() {
    let (mut ends, buffer, mut read) = (jobs().next().unwrap(), [0, 1, 2, 3, 4, 5, 6, 7], [0; 2]);
    let [whole, part, front] = [&buffer[..], &buffer[3..7], &buffer[..2]]
        .map(|it| ends[1].expose(0, it.as_ptr(), it.len()).unwrap());
    ends[1].withdraw(0, whole);
    copy(&mut ends, false, (part, 1), &mut read);
    assert_eq!((read, ends[1].endpoint().counts().1), ([4, 5], 1));
    copy(&mut ends, false, (front, 0), &mut read);
    assert_eq!(read, [0, 1]);
    // The last byte has been out of use, so it may be on another page by now.
    ends[1].expose(0, buffer.as_ptr(), 8).unwrap();
    assert_eq!(ends[1].endpoint().counts().1, 2);
}

/// The provider's numbers are places in its table. Nothing is sent to these addresses.
#[test]
#[ignore = "needs libfabric, with FI_PROVIDER=tcp and FI_TCP_IFACE=lo"]
fn the_table_of_addresses_does_not_grow_with_the_links_that_have_ended() {
    let (mut port, mut peers) = (open_port(), addresses::Addresses::new(1, |_| None));
    let mut link = |peer, tcp_port: u16| {
        let mut address = port.address.clone();
        address[2..4].copy_from_slice(&tcp_port.to_be_bytes());
        peers.link(&mut port, peer, &address).unwrap();
        let number = peers.resolve(&mut port, peer).unwrap();
        peers.unlink(&mut port, peer);
        number
    };
    assert_eq!(link(1, 1999), link(2, 1999));
    let numbers = std::collections::HashSet::<u64>::from_iter((2000..3000).map(|it| link(1, it)));
    assert_eq!(numbers.len(), addresses::RETIRED + 1);
}
