//! Jobs of several nodes, all on loopback. `.ci/steps/clusters.sh` runs them on each libfabric.

mod launchers;
mod pmix;
mod providers;

use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::harness::{command, fails, job, output, program, succeeds};

/// Ranks on each host, and in all. Hydra goes round the hosts until all ranks have a place.
type Placement = (&'static [u32], u32);

const PAIR: Placement = (&[1, 1], 2);
const EVEN: Placement = (&[2, 2], 4);
const UNEVEN: Placement = (&[3, 1, 2], 6);
const ROUND_ROBIN: Placement = (&[1, 1, 1], 7);

const DEFAULT: &[(&str, &str)] = &[];
const CRAMPED: &[(&str, &str)] = &[
    ("RONDO_NETWORK_EAGER_LIMIT", "4K"),
    ("RONDO_NETWORK_FRAGMENT", "2K"),
    ("RONDO_NETWORK_WINDOW", "4"),
    ("RONDO_NETWORK_DIRECT_MIN", "never"),
    ("RONDO_SLEEP_AFTER", "0"),
];
const DIRECT: &[(&str, &str)] =
    &[("RONDO_NETWORK_EAGER_LIMIT", "0"), ("RONDO_NETWORK_DIRECT_MIN", "0")];

fn on_loopback(mut job: Command) -> Command {
    job.envs([("FI_PROVIDER", "tcp"), ("FI_TCP_IFACE", "lo")]);
    job
}

/// Runs a case of `c/FILE.c` under Hydra.
fn hydra((hosts, ranks): Placement, file: &str, case: &str) -> Command {
    let hosts = (1..).zip(hosts).map(|(host, ranks)| format!("127.0.0.{host}:{ranks}"));
    let mut hydra = on_loopback(command(env::var("HYDRA").unwrap()));
    hydra.args(["-launcher", "fork", "-iface", "lo", "-n", &ranks.to_string(), "-hosts"]);
    hydra.arg(hosts.collect::<Vec<_>>().join(",")).arg(program(file)).arg(case);
    hydra
}

/// The bytes that crossed the network to each node, in packets and directly, by `network_report`.
fn crossings(job: &mut Command) -> [[u64; 2]; 3] {
    let mut nodes = [[0; 2]; 3];
    let report = fails(job.env("RONDO_NETWORK_REPORT", "on"), 0);
    for line in report.lines().filter(|line| line.starts_with("rondo: network:")) {
        let field = |name| line.split(' ').find_map(|field| field.strip_prefix(name)).unwrap();
        let [node, packets, direct] = ["node=", "packet_bytes=", "direct_bytes="]
            .map(|name| field(name).parse::<u64>().unwrap());
        nodes[node as usize][0] += packets;
        nodes[node as usize][1] += direct;
        assert_eq!(field("nic="), "lo");
        assert!(
            env::var("LIBFABRIC")
                .ok()
                .is_none_or(|version| field("libfabric=").starts_with(&version))
        );
    }
    nodes
}

macro_rules! needs_cluster {
    ($($test:item)*) => {
        $(#[test] #[ignore = "needs libfabric, strace, and MPICH's mpiexec in $HYDRA"] $test)*
    };
}

/// Cases that also run on one node.
macro_rules! across {
    ($($file:ident: $name:ident on $placements:expr, with $settings:expr;)*) => {
        needs_cluster! {$(fn $name() {
            for (placement, settings) in $placements.into_iter().zip($settings.into_iter().cycle()) {
                succeeds(hydra(placement, stringify!($file), stringify!($name)).envs(settings.iter().copied()));
            }
        })*}
    };
}

// It uses the macros above.
mod dynamic;
mod handover;
mod profiles;
mod start;
mod windows;

across! {
    sessions: they_come_before_beside_and_after_the_world on [PAIR], with [DEFAULT];
    sessions: ranks_have_different_numbers_of_them on [EVEN], with [DEFAULT];
    sessions: one_that_outlives_the_world_holds_nobody_up on [PAIR], with [DEFAULT];
    sessions: finalizing_completes_freed_requests on [PAIR], with [DEFAULT];
    protocols: sizes_around_every_threshold_arrive on [PAIR; 3], with [DEFAULT, CRAMPED, DIRECT];
    protocols: sizes_around_every_threshold_arrive_from_alloc_mem on [(&[1, 1][..], 3), PAIR], with [DEFAULT];
    protocols: truncation_spares_the_guards_and_frees_the_sender on [PAIR; 3], with [DEFAULT, CRAMPED, DIRECT];
    protocols: the_last_of_many_tags_is_received_first on [PAIR], with [DEFAULT];
    protocols: more_bytes_than_an_int_counts_arrive on [PAIR], with [DEFAULT];
    protocols: null_buffers_carry_empty_messages on [PAIR], with [DIRECT];
    protocols: a_freed_receive_completes_in_finalize on [PAIR; 2], with [DEFAULT, CRAMPED];
    sends: every_mode_in_every_form on [EVEN, ROUND_ROBIN], with [DEFAULT, DIRECT];
    sends: a_synchronous_send_waits_for_its_receive on [EVEN], with [DEFAULT];
    sends: a_matched_message_is_hidden_from_others on [UNEVEN], with [DEFAULT];
    sends: exchanges_shift_round_a_ring on [UNEVEN], with [CRAMPED];
    partitioned: the_two_ends_may_cut_a_message_differently on [PAIR; 3], with [DEFAULT, CRAMPED, DIRECT];
    partitioned: threads_share_the_partitions on [PAIR], with [DEFAULT];
    requests: persistent_ones_restart_and_cancel on [EVEN], with [DEFAULT];
    datatypes: records_travel_from_bottom on [PAIR], with [DIRECT];
    environment: threads_communicate_at_once on [PAIR; 2], with [DEFAULT, CRAMPED];
    collectives: every_collective_in_every_form on [EVEN, UNEVEN, ROUND_ROBIN], with [DEFAULT];
    collectives: every_collective_between_two_groups on [EVEN], with [CRAMPED];
    collectives: a_barrier_advances_an_earlier_receive on [PAIR], with [DEFAULT];
    reductions: operands_combine_in_rank_order on [(&[1, 1][..], 4), (&[1, 2], 3)], with [DEFAULT];
    reductions: sums_have_the_same_bits_everywhere on [EVEN], with [DEFAULT];
    files: every_form_moves_a_block_of_an_array on [EVEN, UNEVEN], with [DEFAULT, CRAMPED];
    files: the_shared_pointer_gives_each_record_a_place on [EVEN], with [DEFAULT];
    file_errors: a_full_disk_fails_every_rank_whose_data_is_missing on [EVEN], with [DEFAULT];
    cluster: a_sleeper_hears_every_kind_of_peer on [(&[2, 1][..], 3)], with [DEFAULT];
    cluster: an_exit_handler_may_finalize on [PAIR], with [DEFAULT];
    cluster: signals_stay_the_programs on [PAIR], with [DEFAULT];
}

#[test]
fn one_node_does_not_load_libfabric() {
    assert_eq!(succeeds(&mut job("cluster", "print_whether_libfabric_is_loaded", 2)), "00");
}

needs_cluster! {
    fn the_nodes_are_the_launchers() {
        for (placement, nodes) in [(EVEN, "0022"), (UNEVEN, "000344"), (ROUND_ROBIN, "0120120")] {
            assert_eq!(succeeds(&mut hydra(placement, "cluster", "print_nodes")), nodes);
        }
    }

    fn a_message_of_64k_is_eager_over_tcp() {
        const SENT: u64 = 2 * 100 * (64 << 10);
        let flood = |limit| {
            let mut job = hydra((&[1, 1, 1], 3), "cluster", "floods_an_absent_rank");
            crossings(job.env("RONDO_HELPER", "off").env("RONDO_TCP_EAGER_LIMIT", limit))[0]
        };
        assert_eq!([flood("64K"), flood("off")].map(|it| it.map(|bytes| bytes / SENT)), [[1, 0], [0, 1]]);
    }

    fn a_reordered_grid_gives_each_node_a_tile() {
        let old = succeeds(&mut hydra((&[1; 4], 16), "topologies", "print_reordered"));
        let nodes = old.split_whitespace().map(|rank| rank.parse::<u32>().unwrap() % 4);
        assert_eq!(nodes.collect::<Vec<_>>(), [0, 0, 1, 1, 0, 0, 1, 1, 2, 2, 3, 3, 2, 2, 3, 3]);
    }

    // What is left over by the division is the engine's own packets.
    fn a_two_level_broadcast_crosses_to_each_other_node_once() {
        let copies = |placement, root: u32, bytes: u64, algorithm| {
            let mut job = hydra(placement, "cluster", "broadcasts_once");
            job.env("BYTES", bytes.to_string()).env("ROOT", root.to_string());
            crossings(job.env("RONDO_BCAST_ALGORITHM", algorithm)).map(|[packets, direct]| {
                assert!((packets + direct) % bytes < 512, "{packets} + {direct} of {bytes}");
                (packets + direct) / bytes
            })
        };
        for bytes in [10_000, 3 << 20] {
            assert_eq!(copies(EVEN, 1, bytes, "two-level"), [0, 1, 0]);
            assert_eq!(copies(UNEVEN, 5, bytes, "two-level"), [1, 1, 0]);
            assert_eq!(copies(ROUND_ROBIN, 4, bytes, "two-level"), [1, 0, 1]);
        }
        assert_eq!(copies(ROUND_ROBIN, 0, 10_000, "flat"), [0, 2, 2]);
    }

    fn a_large_message_is_read_in_place_while_its_sender_computes() {
        let directory = tempfile::tempdir().unwrap();
        let mut job = hydra(PAIR, "cluster", "a_message_arrives_while_its_sender_computes");
        let [packets, direct] = crossings(job.env("ARRIVED", directory.path().join("file")))[1];
        assert!(direct == 32 << 20 && packets < 512, "{packets} and {direct}");
    }

    fn everything_moves_while_a_rank_is_away() {
        for (case, settings) in crate::progress::AWAY.into_iter().flat_map(|it| [(it, DEFAULT), (it, CRAMPED)]) {
            let (place, placement) = (tempfile::tempdir().unwrap(), (&[1, 2][..], 3));
            succeeds(hydra(placement, "progress", case).env("PLACE", place.path()).envs(settings.iter().copied()));
        }
    }

    fn a_setting_forces_or_excludes_the_network() {
        let mut one_node = on_loopback(job("cluster", "broadcasts_once", 3));
        one_node.envs([("BYTES", "1000000"), ("ROOT", "0"), ("RONDO_TRANSPORT", "network")]);
        assert_eq!(crossings(&mut one_node)[0].iter().sum::<u64>() / 1_000_000, 2);
        let mut two_nodes = hydra(PAIR, "cluster", "print_nodes");
        let message = refusal(two_nodes.env("RONDO_TRANSPORT", "Shared_Memory"));
        assert!(message.contains("spans 2 nodes, and transport=shared-memory"), "{message}");
    }

    fn a_missing_provider_is_named() {
        let message = refusal(hydra(PAIR, "cluster", "print_nodes").env("FI_PROVIDER", "nonesuch"));
        assert!(message.contains("no provider") && message.contains("=nonesuch"), "{message}");
    }

    fn a_lost_rank_ends_the_job_on_every_node() {
        for (how, told) in [("abort", Some(42)), ("exit", Some(3)), ("kill", None)] {
            let output = output(hydra(EVEN, "cluster", "loses_a_rank").env("HOW", how));
            let status = output.status.code().unwrap();
            assert!(![0, 124].contains(&status) && told.is_none_or(|told| status == told), "{output:?}");
            let text = String::from_utf8(output.stdout).unwrap();
            let ranks: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("process ")).collect();
            assert!(!ranks.is_empty(), "{text}");
            // A dead process has no command line.
            let lives = |id| fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|line| !line.is_empty());
            let deadline = Instant::now() + Duration::from_secs(20);
            while ranks.iter().any(lives) {
                assert!(Instant::now() < deadline, "some of {ranks:?} outlived the job");
                thread::sleep(Duration::from_millis(10));
            }
        }
    }
}

#[test]
#[ignore = "needs root, libfabric, Debian's Slurm and libpmix-dev, and libpmix 5 in $PMIX_5"]
fn slurm_starts_and_ends_jobs() {
    let script = r#"
        run() { timeout 60 srun --nodes 2 --ntasks 4 "$@"; echo " $?"; }
        run --mpi=pmix "$0" print_nodes
        RONDO_PMIX_LIBRARY=$PMIX_5 run --mpi=pmix --distribution cyclic "$0" print_nodes
        run --mpi=pmix "$1" they_come_before_beside_and_after_the_world
        HOW=kill run --mpi=pmix --output /dev/null "$0" loses_a_rank
        run --mpi=pmi2 "$0" print_nodes
        run --mpi=pmi2 --distribution cyclic "$0" print_nodes
        HOW=kill run --mpi=pmi2 --output /dev/null "$0" loses_a_rank
        run --mpi=none "$0" print_nodes 2>&1 | grep -o 'srun --mpi=pmi2' | uniq
        timeout 60 srun --mpi=none --ntasks 1 "$0" print_nodes"#;
    let mut slurm =
        on_loopback(command(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mpi/slurm.sh")));
    let output =
        succeeds(slurm.args(["sh", "-c", script]).args(["cluster", "sessions"].map(program)));
    assert_eq!(output, "0022 0\n0101 0\n 0\n 137\n0022 0\n0101 0\n 137\nsrun --mpi=pmi2\n0");
}

/// The standard error of a job that must fail. Its status is that of whichever rank Hydra saw end.
fn refusal(job: &mut Command) -> String {
    let output = output(job);
    assert!(![Some(0), Some(124)].contains(&output.status.code()), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}
