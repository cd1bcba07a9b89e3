//! Large jobs, and what their start asks of the launcher.

use std::fs;

use super::{Placement, hydra, on_loopback};
use crate::harness::{command, fails, succeeds};

needs_cluster! {
    // strace writes a file for each thread, with what that has sent to any socket.
    fn sixty_four_ranks_on_4_nodes_get_at_most_8_values_each() {
        let (job, logs) = (hydra((&[16; 4], 64), "cluster", "print_nodes"), tempfile::tempdir().unwrap());
        let mut traced = on_loopback(command("strace"));
        traced.args(["-ff", "--seccomp-bpf", "-e", "trace=sendto", "-o"]).arg(logs.path().join("log"));
        let nodes = succeeds(traced.arg(job.get_program()).args(job.get_args()));
        assert_eq!(nodes, ["0", "16", "32", "48"].map(|leader| leader.repeat(16)).concat());
        let logs = fs::read_dir(&logs).unwrap().map(|log| fs::read_to_string(log.unwrap().path()).unwrap());
        let mut gets = Vec::from_iter(logs.map(|log| log.matches("cmd=get ").count()).filter(|gets| *gets != 0));
        gets.sort_unstable();
        println!("gets of each rank: {gets:?}");
        assert_eq!(gets, [&[3; 60][..], &[7, 8, 8, 8]].concat());
    }

    fn a_rank_resolves_only_the_addresses_that_it_uses() {
        let mut job = hydra((&[4, 4], 8), "cluster", "broadcasts_once");
        let report = fails(job.envs([("BYTES", "1"), ("ROOT", "0"), ("RONDO_NETWORK_REPORT", "on")]), 0);
        let counts = Vec::from_iter(report.split(' ').filter_map(|word| word.strip_prefix("addresses=")));
        assert!(!counts.is_empty() && counts.iter().all(|count| ["1", "2", "3"].contains(count)), "{report}");
    }

    fn a_job_of_24_ranks_on_6_nodes_runs_the_collectives() {
        runs_the_collectives((&[4; 6], 24));
    }

    fn a_job_of_256_ranks_on_16_nodes_runs_the_collectives() {
        runs_the_collectives((&[16; 16], 256));
    }
}

/// A rank reports its traffic only once it has passed the case.
fn runs_the_collectives(placement: Placement) {
    let mut job = hydra(placement, "collectives", "every_collective_at_every_count");
    let report = fails(job.env("RONDO_NETWORK_REPORT", "on"), 0);
    let is_missing = |rank: &u32| !report.contains(&format!(" rank={rank} node="));
    assert_eq!((0..placement.1).find(is_missing), None, "{report}");
}
