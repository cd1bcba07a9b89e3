//! Providers whose hardware is not at hand, as `provider.c` mocks them over `tcp`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use super::{on_loopback, refusal};
use crate::harness::{RONDO, SCRATCH, command, fails, program, succeeds};

/// The directory of the mock's `libfabric.so.1`.
static MOCK: LazyLock<PathBuf> = LazyLock::new(|| {
    assert!(env::var_os("REAL_LIBFABRIC").is_some(), "REAL_LIBFABRIC names no library");
    let directory = Path::new(SCRATCH).join("mock-libfabric");
    fs::create_dir_all(&directory).unwrap();
    let mut cc = command("cc");
    cc.args(["-std=gnu11", "-Wall", "-Werror", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-o"]);
    cc.arg(directory.join("libfabric.so.1"));
    succeeds(cc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mpi/cluster/provider.c")));
    directory
});

/// Two ranks that run a case of `c/cluster.c` over the mock of `provider`, inside `wrapper`.
fn mocked(provider: &str, wrapper: &[&str], case: &str) -> Command {
    let mut job = on_loopback(command(RONDO));
    job.args(["run", "-n", "2"]).args(wrapper).arg(program("cluster")).arg(case);
    job.envs([("RONDO_TRANSPORT", "network"), ("RONDO_NETWORK_REPORT", "on"), ("MOCK", provider)]);
    job.envs([("BYTES", "1000000"), ("ROOT", "0")]).env("LD_LIBRARY_PATH", &*MOCK);
    job
}

/// Checks that a job ends well on `provider`, and that the mock has no complaint.
#[track_caller]
fn runs_on(provider: &str, job: &mut Command) -> String {
    let report = fails(job, 0);
    assert!(report.contains(&format!(" provider={provider} ")), "{report}");
    assert!(!report.contains("mock:"), "{report}");
    report
}

/// A field of `network_report`, for each of the two ranks.
fn reported<'a>(report: &'a str, field: &str) -> [&'a str; 2] {
    [" rank=0 ", " rank=1 "].map(|rank| {
        let line = report.lines().find(|line| line.contains(rank)).expect(report);
        line.split(' ').find_map(|word| word.strip_prefix(field)).unwrap()
    })
}

/// A wrapper under which the only device is `rail1`, which works and is on the rank's NUMA node.
const BESIDE_RAIL_1: [&str; 5] = [
    "unshare",
    "--mount",
    "sh",
    "-ec",
    r#"
    mount -t tmpfs private /sys/class
    mount -t tmpfs private /sys/devices/system
    cd /sys/class; mkdir -p infiniband/rail1/device infiniband/rail1/ports/1
    echo 0 >infiniband/rail1/device/numa_node; echo 4: ACTIVE >infiniband/rail1/ports/1/state
    cd /sys/devices/system; mkdir -p node/node0
    echo 0 >node/online; echo 0-8191 >node/node0/cpulist; echo 10 >node/node0/distance
    exec "$0" "$@""#,
];

#[test]
#[ignore = "needs root, libfabric's headers, and the library in $REAL_LIBFABRIC"]
fn each_rank_takes_its_nearest_nic() {
    let report = runs_on("rails", &mut mocked("rails", &BESIDE_RAIL_1, "broadcasts_once"));
    assert_eq!(reported(&report, "nic="), ["rail1", "rail1"]);
}

#[test]
#[ignore = "needs root, libfabric's headers, and the library in $REAL_LIBFABRIC"]
fn tcp_beside_a_faster_device_is_reported_once() {
    for (asked, warnings) in [("nonesuch,tcp", 1), ("tcp", 0)] {
        let mut job = mocked("tcp", &BESIDE_RAIL_1, "broadcasts_once");
        let report = runs_on("tcp", job.env("FI_PROVIDER", asked));
        assert_eq!(report.matches("has the faster device rail1").count(), warnings, "{report}");
    }
}

macro_rules! needs_libfabric {
    ($($test:item)*) => {
        $(#[test] #[ignore = "needs libfabric's headers, and the library in $REAL_LIBFABRIC"] $test)*
    };
}

needs_libfabric! {
    fn a_descriptor_that_stays_silent_is_not_slept_on() {
        for provider in ["psm2", "psm3"] {
            let mut job = mocked(provider, &[], "a_sleeper_hears_every_kind_of_peer");
            assert!(runs_on(provider, &mut job).contains(" wait=poll"));
        }
    }

    fn a_setting_overrides_how_a_rank_waits() {
        let job = |provider, wait| {
            let mut job = mocked(provider, &[], "broadcasts_once");
            job.env("RONDO_NETWORK_WAIT", wait);
            job
        };
        assert!(runs_on("cxi", &mut job("cxi", "auto")).contains(" wait=descriptor"));
        assert!(runs_on("cxi", &mut job("cxi", "poll")).contains(" wait=poll"));
        assert!(fails(&mut job("psm3", "descriptor"), 0).contains("silent descriptor was taken"));
        assert!(refusal(&mut job("efa", "descriptor")).contains("network_wait"));
    }

    fn a_provider_without_a_descriptor_wakes_a_sleeper() {
        let report = fails(&mut mocked("efa", &[], "a_sleeper_hears_every_kind_of_peer"), 0);
        assert!(report.contains(" provider=efa ") && report.contains(" wait=poll"), "{report}");
    }

    fn a_provider_that_reports_only_what_is_asked_for_is_chosen() {
        runs_on("opx", &mut mocked("opx", &[], "broadcasts_once"));
    }

    fn a_provider_without_remote_writes_is_still_chosen() {
        runs_on("reader", &mut mocked("reader", &[], "broadcasts_once"));
    }

    fn efa_reads_with_its_device_where_the_library_allows() {
        let report = fails(&mut mocked("efa", &[], "broadcasts_once"), 0);
        let too_old = report.contains(" libfabric=1.17");
        assert_eq!(report.contains("reads are emulated"), too_old, "{report}");
    }

    fn long_addresses_arrive_whole() {
        runs_on("long", &mut mocked("long", &[], "broadcasts_once"));
    }

    fn ranks_share_out_the_nics_of_one_fabric_or_those_that_are_named() {
        let job = |nics| {
            let mut job = mocked("rails", &[], "broadcasts_once");
            job.env("RONDO_NETWORK_NICS", nics);
            job
        };
        for (nics, taken) in [("auto", ["rail0", "rail1"]), ("Storage, rail1", ["rail1", "storage"])] {
            assert_eq!(reported(&runs_on("rails", &mut job(nics)), "nic="), taken);
        }
        let message = refusal(&mut job("rail2"));
        assert!(message.contains("only these here: lo, rail0, rail1, storage"), "{message}");
    }

    // The sender has two buffers, one after the other.
    fn only_rondos_own_memory_stays_registered() {
        for (memory, kept, registrations) in [("alloc_mem", "64", "2"), ("alloc_mem", "0", "20"), ("malloc", "64", "20")] {
            let mut job = mocked("cxi", &[], "sends_one_buffer_often");
            let report = runs_on("cxi", job.env("MEMORY", memory).env("RONDO_NETWORK_REGISTRATIONS", kept));
            assert_eq!(reported(&report, "registrations=")[0], registrations);
        }
    }

    fn ucx_is_said_to_be_unsupported() {
        let message = refusal(mocked("ucx", &[], "broadcasts_once").env("FI_PROVIDER", "ucx"));
        assert!(message.contains("ucx is not supported"), "{message}");
    }

    fn a_rank_may_fork_on_an_old_kernel() {
        let old = |provider| mocked(provider, &["setarch", "--uname-2.6"], "forks");
        assert_eq!(succeeds(&mut old("efa")), "111");
        assert_eq!(succeeds(old("cxi").env("FI_EFA_FORK_SAFE", "0")), "011");
        assert_eq!(succeeds(old("cxi").env("FI_EFA_USE_HUGE_PAGE", "1")), "-11");
        let unsafe_fork = fails(old("efa").env("RONDO_NETWORK_FORK_SAFE", "off"), 77);
        assert!(unsafe_fork.contains("fork is not safe"), "{unsafe_fork}");
        assert_eq!(succeeds(mocked("efa", &[], "forks").env("RONDO_NETWORK_FORK_SAFE", "on")), "111");
    }
}
