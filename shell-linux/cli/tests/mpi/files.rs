//! MPI-IO. `cluster.rs` runs some of these cases across nodes.

use crate::harness::{cases, fails, job, succeeds};

cases!(files:
    a_read_stops_at_the_end_of_the_file on [1, 3],
    empty_blocks_and_idle_ranks_leave_the_holes_alone on [1, 3],
    independent_writers_undo_nothing on [3],
    every_form_moves_a_block_of_an_array on [1, 2, 5],
    pointers_count_etypes_of_the_view on [1, 3],
    the_shared_pointer_gives_each_record_a_place on [1, 3],
    hundreds_of_open_files_keep_their_pointers_apart on [2],
    a_sequential_file_has_only_its_shared_pointer on [1, 3],
    atomic_accesses_are_never_seen_in_part on [3],
    a_nonblocking_write_needs_no_further_call on [1],
    waiting_for_a_slow_file_is_no_deadlock on [1],
    threads_share_a_file on [2],
    hints_are_taken_as_people_write_them on [2],
);
cases!(datareps:
    external32_has_its_own_sizes_and_order on [1],
    a_registered_representation_converts_item_by_item on [1],
);
cases!(file_errors:
    a_failed_open_has_its_class_and_its_path_on_all_ranks on [1, 3],
    a_full_disk_fails_every_rank_whose_data_is_missing on [1, 3],
    a_limit_on_the_size_of_files_is_an_error_and_no_signal on [3],
    what_the_system_reports_is_never_lost on [1, 3],
    a_rank_with_bad_arguments_leaves_nobody_waiting on [3],
    a_file_inherits_the_handler_of_the_null_file on [1],
);

#[test]
fn the_engine_keeps_the_shared_pointer_of_several_nodes() {
    let mut job = job("files", "the_shared_pointer_gives_each_record_a_place", 4);
    succeeds(job.env("RONDO_VIRTUAL_NODES", "2"));
}

#[test]
fn a_close_syncs_if_it_is_set_to() {
    let close = |setting| {
        let mut job = job("file_errors", "prints_whether_a_close_syncs", 1);
        succeeds(job.env("RONDO_FILE_SYNC_ON_CLOSE", setting))
    };
    assert_eq!(["off", "on"].map(close), ["0", "1"]);
}

#[test]
fn a_fatal_error_names_the_file() {
    let said = fails(&mut job("file_errors", "opens_a_missing_file", 1), 37);
    assert!(said.contains("MPI_File_open: \"/nowhere/data\": No such file or directory"), "{said}");
}

#[test]
fn a_deadlock_report_names_the_call_and_the_file() {
    let report = fails(&mut job("files", "skips_a_collective_write", 2), 125);
    let expected =
        "rank 0: in MPI_File_write_all\n    waits for a collective on the file \"/dev/null\"";
    assert!(report.contains(expected), "{report}");
}
