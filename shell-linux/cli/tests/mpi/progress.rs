//! The cases of `c/progress.c`: what moves while ranks are away from MPI.

use serde_json::Value;
use tempfile::tempdir;

use crate::harness::{RONDO, command, fails, job, program, succeeds};

/// The cases in which one rank is away, and all that the others wait for completes.
pub const AWAY: [&str; 6] = [
    "large_sends_arrive_while_their_sender_is_away",
    "queued_sends_arrive_while_their_sender_is_away",
    "sends_return_while_their_receiver_is_away",
    "partitions_move_while_either_end_is_away",
    "collectives_finish_while_a_rank_is_away",
    "a_send_is_cancelled_while_its_receiver_is_away",
];

const NO_HELPER: (&str, &str) = ("RONDO_HELPER", "off");
const NO_PULLS: (&str, &str) = ("DENY", "process_vm_readv");

#[track_caller]
fn run(case: &str, ranks: u32, variables: &[(&str, &str)]) -> String {
    let place = tempdir().unwrap();
    succeeds(
        job("progress", case, ranks).env("PLACE", place.path()).envs(variables.iter().copied()),
    )
}

#[test]
fn everything_moves_while_a_rank_is_away() {
    for case in AWAY {
        run(case, 2, &[]);
        run(case, 3, &[NO_PULLS]);
    }
    run("collectives_finish_while_a_rank_is_away", 5, &[]);
    run("the_helper_shares_the_lock_of_threads", 2, &[]);
}

#[test]
fn room_and_cancels_need_no_helper() {
    for variables in [&[][..], &[NO_HELPER, NO_PULLS]] {
        run("busy_workers_do_not_hold_up_a_waiting_one", 8, variables);
        run("busy_workers_do_not_hold_up_a_waiting_one", 40, variables);
        run("a_send_is_cancelled_while_its_receiver_is_away", 2, variables);
    }
}

#[test]
#[ignore = "needs a kernel that lets the ranks read each other's memory"]
fn a_receiver_pulls_from_a_sender_with_no_helper() {
    run("large_sends_arrive_while_their_sender_is_away", 2, &[NO_HELPER]);
}

#[test]
fn credit_goes_to_the_ranks_that_use_it() {
    run("two_ranks_among_many_buffer_400_kb", 256, &[]);
}

#[test]
fn a_job_is_correct_without_what_the_helper_needs() {
    for denied in [NO_HELPER, ("DENY", "membarrier"), ("DENY", "clone")] {
        assert_eq!(run("transfers_end_in_their_waits", 3, &[denied]), "111", "{denied:?}");
    }
    assert_eq!(run("transfers_end_in_their_waits", 3, &[NO_PULLS]), "222");
    assert_eq!(run("transfers_end_in_their_waits", 1, &[]), "1");
}

#[test]
fn the_program_does_not_notice_the_helper() {
    run("blocking_calls_start_no_thread", 2, &[]);
    run("a_users_operation_waits_for_its_rank", 3, &[]);
    run("the_helper_takes_no_signal_and_outlives_no_fork_or_finalize", 2, &[]);
}

#[test]
fn a_helper_hides_no_deadlock() {
    for case in ["deadlocks_with_a_helper", "deadlocks_with_threads_and_a_helper"] {
        let place = tempdir().unwrap();
        let report = fails(job("progress", case, 2).env("PLACE", place.path()), 125);
        assert!(report.contains("rank 0 -> rank 1 -> rank 0"), "{report}");
    }
}

#[test]
fn a_profile_has_the_messages_that_a_helper_sent() {
    for source in ["time", "step"] {
        let (place, mut profile) = (tempdir().unwrap(), command(RONDO));
        profile.current_dir(&place).env("PLACE", place.path());
        profile.args(["profile", "-n", "3", "--json", "--source", source]);
        profile.env("RONDO_SCAN_ALGORITHM", "chain");
        let answer = succeeds(profile.arg(program("progress")).arg("scans_while_a_rank_is_away"));
        let answer: Value = serde_json::from_str(&answer).unwrap();
        let sent = answer["ranks"][1]["sent"].as_array().unwrap();
        assert!(sent.iter().any(|it| it["to"] == 2 && it["bytes"] == 4), "{sent:?}");
    }
}
