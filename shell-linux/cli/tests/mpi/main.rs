//! The C library, tested as its users see it: C programs, built with `mpicc` and run with `mpiexec`.

mod choosing;
mod cluster;
mod counters;
mod dynamic;
mod endings;
mod files;
mod grids;
mod harness;
mod huge;
mod job;
mod measuring;
mod prefix;
mod progress;
mod protocols;
mod release;
mod schedules;
mod sessions;
mod signatures;
mod tools;
mod valgrind;
mod windows;

use harness::cases;

cases!(environment:
    the_state_is_known_at_all_times on [1],
    the_clock_runs_in_seconds on [1],
    memory_is_aligned_as_asked on [1],
    threads_communicate_at_once on [1, 2],
    a_thread_that_waits_lets_a_busy_one_in_and_still_hears on [1, 2],
);
cases!(abi:
    every_handle_has_an_integer on [1],
    statuses_survive_conversion on [1],
    the_library_describes_its_abi on [1],
    a_code_is_its_class_unless_the_abi_is_mpichs on [1],
);
cases!(memory:
    a_child_has_its_own_copy_of_alloc_mem on [1, 2],
    little_of_the_reserved_address_space_is_accessible on [4],
    does_a_little_of_everything on [2],
    a_large_maxloc_fits_under_a_limit_on_address_space on [4],
    large_scratch_goes_back_to_the_system on [2],
    a_long_chain_of_datatypes_is_freed on [1],
);
cases!(pages: may_be_larger_than_4_kib on [2]);
cases!(errors:
    bad_arguments_have_their_classes on [1],
    random_handles_are_refused on [1],
    a_sentence_names_the_call_and_the_value on [1],
    a_handler_outlives_its_handle on [1],
    a_requests_error_goes_to_its_communicator on [1],
    errors_with_no_communicator_reach_the_world on [1],
    a_program_adds_its_own_codes on [1],
);
cases!(info:
    pairs_keep_their_order on [1],
    strings_are_cut_to_fit on [1],
    bad_keys_and_values_are_refused on [1],
    the_environment_describes_the_job on [3],
    stale_handles_are_caught on [1],
);
cases!(groups:
    each_constructor_keeps_the_standards_order on [5],
    groups_compare_and_translate on [3],
    bad_ranks_and_ranges_are_refused on [2],
);
cases!(communicators:
    a_split_orders_by_key_and_then_by_rank on [5],
    groups_become_communicators on [5],
    idup_waits_for_nobody on [1, 4],
    a_message_on_a_freed_communicator_is_never_seen on [1, 3],
    requests_outlive_their_communicator on [3],
    there_may_be_100_000_at_once on [2],
    intercommunicators_split_and_merge on [5],
    only_the_error_handler_is_inherited on [1],
    bad_constructors_leave_null on [3],
    threads_construct_at_once on [3],
);
cases!(attributes:
    a_duplicate_gets_what_the_callbacks_give on [2],
    a_failing_callback_fails_the_call on [1],
    callbacks_may_communicate_and_free on [2],
    finalize_deletes_those_of_self_first_and_backwards on [2],
    datatypes_have_keys_of_their_own on [1],
    the_predefined_ones_describe_the_job on [2],
);
cases!(requests:
    null_and_inactive_ones_are_passed_over on [1],
    the_families_take_only_what_is_complete on [1],
    a_failure_is_in_its_status on [1],
    persistent_ones_restart_and_cancel on [1, 3],
    freed_ones_still_complete on [2],
    generalized_ones_call_back_in_order on [1],
    another_thread_ends_a_wait on [1],
);
cases!(sends:
    every_mode_in_every_form on [1, 3],
    a_synchronous_send_waits_for_its_receive on [1, 3],
    nobody_is_a_peer_of_every_call on [1],
    a_matched_message_is_hidden_from_others on [1, 3],
    exchanges_shift_round_a_ring on [1, 3],
    an_exchange_whose_receive_fails_takes_back_its_send on [2],
    a_buffer_holds_what_the_standard_promises on [1, 3],
    a_waiting_message_blocks_no_space on [1, 3],
    a_communicators_buffer_grows_and_flushes on [1, 3],
);
cases!(partitioned:
    the_two_ends_may_cut_a_message_differently on [1, 2],
    pready_returns_before_the_receiver_has_started on [1, 2],
    ranges_and_lists_go_through_many_rounds on [3, 1],
    derived_types_transpose_a_matrix on [2],
    requests_match_in_the_order_that_they_were_made on [1, 3],
    an_intercommunicator_names_the_remote_group on [3],
    a_spawned_process_is_a_peer_too on [1],
    null_peers_and_inactive_requests_have_arrived on [1],
    bad_calls_are_refused_and_change_nothing on [1],
    sizes_that_differ_fail_at_both_ends on [2],
    threads_share_the_partitions on [1, 2],
    pready_does_not_wait_for_a_thread_that_holds_the_lock on [2],
);
cases!(topologies:
    dims_are_balanced_around_fixed_entries on [1],
    a_grid_answers_queries on [7],
    a_grid_is_sliced_along_any_dimensions on [8],
    a_grid_of_no_dimensions_has_one_rank on [2],
    impossible_topologies_are_refused on [2],
    a_graph_answers_queries on [4],
    adjacent_edges_keep_their_order_and_weights on [1, 3],
    any_rank_may_supply_any_edge on [1, 4],
    an_edge_with_one_end_is_an_error_on_every_rank on [3],
);
cases!(neighbors:
    on_grids_with_short_axes on [1, 2, 6],
    on_a_graph_with_repeated_edges on [1, 3],
    on_a_directed_graph on [1, 4],
    a_halo_stays_within_one_array on [1, 2, 3],
);
cases!(datatypes:
    each_constructor_picks_its_elements on [1],
    bounds_follow_padding_and_markers on [1],
    contents_give_back_the_call on [1],
    records_travel_from_bottom on [1, 2],
    external32_is_big_endian_with_fixed_sizes on [1],
    bad_datatype_arguments_are_refused on [1],
);

cases!(reductions:
    operands_combine_in_rank_order on [1, 3, 4],
    a_freed_op_and_type_last_until_wait on [3],
    elements_of_any_size_reduce on [2, 3],
    an_in_place_ireduce_keeps_the_roots_share on [4],
    integers_wrap_and_know_their_sign on [2],
    sized_integers_and_logicals_use_all_their_bytes on [3],
    floats_reduce_at_any_offset_and_count on [2],
    a_nan_wins_and_minus_zero_is_least on [2],
    sums_have_the_same_bits_everywhere on [3, 4],
    ties_go_to_the_lower_index on [3],
    software_floats_match_the_compiler on [1],
    undefined_reductions_are_refused on [1],
);

cases!(collectives:
    every_collective_in_every_form on [1, 2, 3, 4, 7],
    every_collective_between_two_groups on [2, 5],
    the_two_groups_may_send_different_amounts on [3],
    persistent_collectives_start_again on [1, 3],
    a_barrier_advances_an_earlier_receive on [2],
    only_significant_arguments_are_checked on [2],
    a_ranks_own_block_cannot_be_on_both_sides on [2],
);
