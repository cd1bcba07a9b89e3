//! Sessions, alone and beside the world model, and the resources that a process can ask about.

use crate::harness::{cases, fails, job, succeeds};

cases!(sessions:
    three_rounds_each_work on [1, 3],
    they_come_before_beside_and_after_the_world on [1, 3],
    ranks_have_different_numbers_of_them on [4],
    only_some_ranks_open_one_beside_the_world on [3],
    one_that_outlives_the_world_holds_nobody_up on [2],
    finalizing_completes_freed_requests on [2],
    process_sets_have_names_sizes_and_groups on [3],
    every_chapter_works_without_the_world on [3],
    errors_go_to_the_handler_that_was_given on [1],
    a_finalized_one_is_refused on [1],
    a_send_takes_the_nearest_buffer on [1],
    threads_have_their_own_at_once on [3],
    one_gets_threads_beside_a_world_that_has_none on [2],
    a_level_is_lowered_while_another_thread_may_hold_no_lock on [1],
    jobs_without_a_world_spawn_and_merge on [1, 2],
);

cases!(resources:
    the_hardware_info_agrees_with_splits on [3],
    a_process_set_guides_a_split on [3],
);

#[test]
fn the_set_of_a_node_follows_virtual_nodes() {
    for (file, case) in [
        ("sessions", "process_sets_have_names_sizes_and_groups"),
        ("resources", "a_process_set_guides_a_split"),
    ] {
        succeeds(job(file, case, 4).env("RONDO_VIRTUAL_NODES", "2"));
    }
}

#[test]
fn a_misuse_ends_the_job_and_says_why() {
    for (case, status, words) in [
        ("uses_the_world_without_init", 5, "exist only from MPI_Init to MPI_Finalize"),
        ("finalizes_without_init", 15, "MPI_Finalize: MPI_Init has not been called"),
        ("calls_after_the_last_one", 15, "called after the last MPI_Session_finalize"),
        ("waits_for_a_rank_that_has_left", 125, "rank 1: exited"),
    ] {
        let said = fails(&mut job("sessions", case, 2), status);
        assert!(said.contains(words), "{said}");
    }
}
