//! One-sided communication. `cluster/windows.rs` runs these cases across nodes.

use crate::harness::{cases, fails, job, succeeds};

cases!(window_data:
    every_operation_takes_derived_types_at_both_ends on [1, 2, 3],
    each_kind_of_element_is_combined on [1, 3],
    mixed_atomics_on_one_element_lose_nothing on [3],
    compare_and_swap_gives_each_value_to_one_rank on [1, 3],
    nobody_and_nothing_are_targets_too on [1, 2],
);
cases!(window_epochs:
    fences_keep_rounds_apart on [1, 2, 5],
    a_put_waits_for_its_targets_post on [1, 4],
    an_exclusive_lock_excludes_all_others on [2, 4],
    a_flush_completes_within_an_epoch on [1, 3],
    a_target_that_only_polls_its_memory_holds_nobody_up on [2, 3],
    threads_share_a_window on [1, 3],
);
cases!(window_objects:
    predefined_attributes_describe_the_own_part on [3],
    attributes_are_deleted_with_their_window on [1],
    a_window_has_a_name_and_outlives_its_communicator on [3],
    the_hints_in_force_are_reported on [1, 3],
    a_shared_window_with_empty_parts_is_contiguous on [4],
    any_flavor_says_which_parts_are_mapped on [3],
    memory_comes_and_goes_in_a_dynamic_window on [1, 2],
    hundreds_of_windows_keep_their_memory_apart on [2],
);
cases!(window_errors:
    an_access_past_the_end_writes_nothing on [1, 3],
    calls_outside_their_epoch_are_refused on [2],
    bad_arguments_of_windows_have_their_classes on [2],
    a_window_that_one_rank_cannot_make_fails_on_all on [1, 3],
    a_window_has_a_handler_of_its_own on [1],
);

#[test]
fn origins_on_several_nodes_exclude_each_other() {
    for (file, case) in [
        ("window_data", "mixed_atomics_on_one_element_lose_nothing"),
        ("window_epochs", "an_exclusive_lock_excludes_all_others"),
    ] {
        succeeds(job(file, case, 4).env("RONDO_VIRTUAL_NODES", "2"));
    }
}

#[test]
fn a_fatal_error_names_the_window_the_offset_and_the_size() {
    let said = fails(&mut job("window_errors", "puts_past_the_end", 1), 55);
    let expected = "MPI_Put on the window \"halo\": 4 bytes at offset 40 are outside rank 0's part";
    assert!(said.contains(expected) && said.contains("which has 40 bytes"), "{said}");
}

#[test]
fn a_deadlock_report_names_the_locks_and_their_holders() {
    // The flavors are a created, an allocated and a dynamic window.
    for flavor in ["0", "2", "3"] {
        let mut job = job("window_epochs", "locks_in_opposite_orders", 2);
        let report = fails(job.env("FLAVOR", flavor), 125);
        for (own, other) in [(0, 1), (1, 0)] {
            let window = "the window \"accounts\" (window 0.2)";
            let expected = format!(
                "rank {own}: in MPI_Win_lock\n    waits for an exclusive lock on rank {other} of \
                 {window}, which is held by rank {other}\n    holds an exclusive lock on rank {own}"
            );
            assert!(report.contains(&expected), "{report}");
        }
    }
}
