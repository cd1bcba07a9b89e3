//! Deadlock reports, the state of a running job, and `--check`.

use super::{Running, assert_has, case, read_until, signal};
use crate::harness::{command, fails, job, output, program, succeeds};

const DEADLOCKED: i32 = 125;

#[test]
fn two_large_sends_are_a_cycle_that_depends_on_buffering() {
    let expected = "\
rondo: deadlock: every rank waits in MPI, and no message is in flight

rank 0: in MPI_Send
    waits for a send of 1048576 bytes to rank 1 with tag 7 on MPI_COMM_WORLD
    has not received 1048576 bytes from rank 1 with tag 7 on MPI_COMM_WORLD
rank 1: in MPI_Send
    waits for a send of 1048576 bytes to rank 0 with tag 7 on MPI_COMM_WORLD
    has not received 1048576 bytes from rank 0 with tag 7 on MPI_COMM_WORLD

Cycle, in which each waits for the next: rank 0 -> rank 1 -> rank 0

The program depends on eager buffering";
    assert_has(&fails(&mut case("-n 2", "sends_much_first"), DEADLOCKED), &[expected]);
    assert!(include_str!("../../../../../docs/running.md").contains(expected));
}

#[test]
fn buffering_is_not_blamed_for_synchronous_sends() {
    let report = fails(&mut case("-n 2", "sends_synchronously_first"), DEADLOCKED);
    assert!(report.contains("rank 0 -> rank 1 -> rank 0") && !report.contains("eager"), "{report}");
}

#[test]
fn a_message_that_nearly_matched_is_shown() {
    assert_has(
        &fails(&mut case("-n 5", "mistakes_the_tag"), DEADLOCKED),
        &[
            "ranks 0, 2-4: in MPI_Finalize\n",
            "rank 1: in MPI_Recv\n    waits for a message from rank 0 with tag 7 on MPI_COMM_WORLD\n",
            "has also started a message from rank 2 with tag 99",
            "next: rank 1 -> rank 0 -> ",
            "only the tag differs: rank 1 waits for a message from rank 0 with tag 7",
            "rank 1 has 4 bytes from rank 0 with tag 8",
        ],
    );
    assert_has(
        &fails(&mut case("-n 2", "probes_another_communicator"), DEADLOCKED),
        &[
            "rank 1: in MPI_Probe\n    waits for a message from any rank with tag 7 on the twin (comm",
            "only the communicator differs",
        ],
    );
}

#[test]
fn a_partition_that_is_never_ready_or_never_matched_is_named() {
    let expected = "\
rank 0: in MPI_Wait
    waits for MPI_Pready for partition 3 of a send to rank 1 with tag 7 on MPI_COMM_WORLD
rank 1: in MPI_Wait
    waits for partition 1 of a receive from rank 0 with tag 7 on MPI_COMM_WORLD
";
    let report = fails(&mut job("partitioned", "forgets_a_partition", 2), DEADLOCKED);
    assert!(report.ends_with(expected), "{report}");
    assert_has(
        &fails(&mut job("partitioned", "receives_partitions_as_a_message", 2), DEADLOCKED),
        &[
            "waits for a partitioned send of 16 bytes to rank 1 with tag 7",
            "has made no MPI_Precv_init for a partitioned send from rank 0 with tag 7",
            "rank 0 -> rank 1 -> rank 0",
        ],
    );
}

#[test]
fn finalizing_does_not_stand_in_for_a_skipped_collective() {
    for (options, call) in [
        ("-n 4", "MPI_Barrier"),
        ("-n 4", "MPI_Allreduce"),
        ("-n 4", "MPI_Wait"),
        ("-n 4 --check", "MPI_Barrier"),
    ] {
        let report = fails(case(options, "skips_a_collective").env("HOW", call), DEADLOCKED);
        assert_has(&report, &[&format!("ranks 0-1, 3: in {call}\n"), "rank 2: in MPI_Finalize\n"]);
    }
}

#[test]
fn a_program_without_a_launcher_reports_its_own_deadlock() {
    let report = fails(command(program("job")).arg("sends_much_first"), DEADLOCKED);
    assert_has(&report, &["rank 0 -> rank 0", "depends on eager buffering"]);
}

#[test]
fn a_slow_rank_is_no_deadlock_and_waiting_for_it_is_cheap() {
    succeeds(&mut case("-n 2", "waiting_is_cheap"));
}

#[test]
fn a_stopped_rank_is_no_deadlock() {
    succeeds(&mut case("-n 2", "a_rank_is_stopped"));
}

#[test]
fn a_slow_thread_is_no_deadlock() {
    succeeds(&mut case("-n 2", "another_thread_is_slow"));
}

#[test]
fn without_detection_the_timeout_reports_the_cycle() {
    let report =
        fails(&mut case("-n 3 --set deadlock_detection=off --timeout 3", "sends_much_first"), 124);
    assert_has(&report, &["timeout of 3s", "rank 0 -> rank 1 -> rank 2 -> rank 0"]);
}

#[test]
fn sigquit_shows_a_running_job_and_leaves_it_running() {
    let mut job = Running::start("-n 3", "", "is_busy_in_three_ways", |_| {});
    job.expect("ready\n");
    signal(job.launcher.id(), libc::SIGQUIT);
    let expected = "\
rondo: the job is running

rank 0: running, and not waiting in MPI
rank 1: in MPI_Recv
    waits for a message from rank 0 with tag 5 on MPI_COMM_WORLD
rank 2: polling for completion
    waits for a message from rank 1 with tag 6 on MPI_COMM_WORLD
";
    assert_eq!(
        read_until(job.launcher.stderr.as_mut().unwrap(), "tag 6 on MPI_COMM_WORLD\n"),
        expected
    );
    signal(job.launcher.id(), libc::SIGTERM);
    assert_eq!(job.end().0, Some(143));
}

#[test]
fn check_exposes_a_send_that_relies_on_buffering() {
    succeeds(&mut case("-n 2", "sends_little_first"));
    let report = fails(&mut case("-n 2 --check", "sends_little_first"), DEADLOCKED);
    assert_has(&report, &["depends on eager buffering", "as under --check"]);
}

#[test]
fn check_compares_collectives() {
    for (aspect, odd, usual) in [
        ("kind", "Barrier", "Bcast"),
        ("root", "1", "0"),
        ("size", "8", "4"),
        ("type", "F", "I"),
        ("operation", "MAX", "SUM"),
    ] {
        let output = output(case("-n 3 --check", "disagrees_as_told").env("HOW", aspect));
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success());
        assert_has(&errors, &[&format!("disagree on a collective call: its {aspect}"), odd, usual]);
    }
}

#[test]
fn check_passes_correct_programs() {
    assert_eq!(succeeds(&mut case("-n 3 --check", "works")), "3 ranks\n");
    succeeds(&mut case("-n 2 --check", "a_nonblocking_collective_does_not_block"));
}
