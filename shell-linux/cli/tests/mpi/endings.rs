//! What a C program's fatal errors look like.

use crate::harness::{fails, job};

#[track_caller]
fn ends(file: &str, case: &str, status: i32, words: &str) {
    let message = fails(&mut job(file, case, 2), status);
    assert!(message.contains(words), "{message}");
}

#[test]
fn an_error_is_fatal_by_default() {
    ends("errors", "sends_to_rank_9", 6, "MPI_Send: dest is 9, and the ranks are 0 to 1");
}

#[test]
fn an_unsupported_function_gives_its_name() {
    ends("errors", "revokes_the_world", 44, "MPIX_Comm_revoke: Rondo does not support");
}

#[test]
fn an_unsupported_function_whose_error_is_returned_is_named_once() {
    let said = fails(&mut job("errors", "goes_on_after_unsupported_calls", 3), 0);
    for name in ["MPIX_Comm_revoke", "MPIX_Comm_failure_ack"] {
        assert_eq!(said.matches(&format!("{name}: Rondo does not support")).count(), 1, "{said}");
    }
    assert_eq!(said.lines().count(), 2, "{said}");
}

#[test]
fn abort_gives_the_exit_status() {
    ends("environment", "aborts_with_42", 42, "rank 1");
}

#[test]
fn calls_outside_the_running_state_are_refused() {
    ends("environment", "calls_before_init", 15, "MPI_Comm_rank: called before MPI_Init");
    ends("environment", "calls_after_finalize", 15, "MPI_Send: called after MPI_Finalize");
}
