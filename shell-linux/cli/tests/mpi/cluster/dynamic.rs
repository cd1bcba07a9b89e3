//! Spawning and connecting under Hydra, and through the network.

use rondo_abi::Abi;
use tempfile::TempDir;

use super::{EVEN, hydra, on_loopback};
use crate::dynamic::{client, serve};
use crate::harness::{job, output, succeeds};

const FORCED: (&str, &str) = ("RONDO_TRANSPORT", "network");

needs_cluster! {
    fn ranks_spawn_and_connect_under_hydra() {
        for case in ["parents_and_children_talk", "a_spawn_that_fails_leaves_the_job_as_it_was"] {
            succeeds(&mut hydra((&[2], 2), "spawn", case));
        }
        succeeds(&mut hydra(EVEN, "spawn", "strangers_meet_through_those_who_know_both"));
        let placed = succeeds(&mut hydra(EVEN, "spawn", "children_run_on_the_hosts_that_are_named"));
        assert_eq!(placed.matches("is in its place").count(), 3);
        let late = succeeds(hydra((&[1], 1), "spawn", "ending").env("ENDING", "late"));
        assert_eq!(late.matches("late").count(), 2);
        let ended = output(hydra((&[2], 2), "spawn", "ending").env("ENDING", "child aborts"));
        assert_eq!(ended.status.code(), Some(9));
        succeeds(&mut hydra((&[1, 1], 4), "ports", "two_halves_of_a_job_connect"));
    }

    fn other_jobs_are_reached_through_the_network() {
        succeeds(hydra(EVEN, "spawn", "parents_and_children_talk").envs([FORCED]));
        // These jobs of one rank open the network only when they meet.
        for case in ["strangers_meet_through_those_who_know_both", "threads_spawn_at_once", "threads_connect_and_disconnect_at_once"] {
            succeeds(on_loopback(job("spawn", case, 1)).envs([FORCED]));
        }
        let (names, mut server) = (&TempDir::new().unwrap(), on_loopback(job("ports", "server", 2)));
        let (server, port) = serve(server.envs([FORCED, ("RONDO_PORT_ADDRESS", "127.0.0.1")]), names, 2);
        assert!(port.contains("@127.0.0.1:"), "{port}");
        for ranks in [1, 3] {
            succeeds(on_loopback(client(Abi::Mpich, ranks, names)).envs([FORCED]));
        }
        assert!(server.wait_with_output().unwrap().status.success());
    }
}
