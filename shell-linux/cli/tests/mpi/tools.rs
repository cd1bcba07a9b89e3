//! The tool information interface.

use std::fs;

use rondo_abi::Abi;
use rondo_core::settings::Settings;

use crate::harness::{RONDO, cases, command, job, job_for, output, succeeds};

cases!(tool_controls:
    the_interface_counts_its_own_starts on [2],
    strings_follow_the_convention on [1],
    every_variable_and_event_is_in_one_category on [1],
    a_write_takes_effect_until_mpi_starts on [2],
    a_time_is_in_seconds on [1],
    spawned_ranks_inherit_a_write on [1],
    a_bad_environment_is_named on [1],
);
cases!(tool_variables:
    each_protocol_is_counted on [2],
    a_send_without_credit_is_counted on [1],
    #[ignore = "needs a kernel that lets the ranks read each other's memory"] a_pull_is_counted on [2],
    the_sessions_model_is_counted on [1],
    partitions_are_counted on [1],
    a_checked_send_lacks_no_credit on [1],
    replayed_collectives_are_counted on [2, 3],
    queues_have_their_lengths_and_peaks on [1],
    sessions_do_not_disturb_each_other on [1],
    every_variable_is_what_it_says on [1],
    each_phase_is_timed on [2],
    another_thread_may_sample_a_rank_that_has_no_lock on [1],
    threads_start_and_stop_at_once on [1],
);
cases!(tool_events:
    types_and_the_source_describe_themselves on [1],
    each_event_has_its_message_and_its_time on [2],
    the_lowest_level_that_is_safe_is_called on [2],
    a_full_backlog_drops_events_and_says_so on [1],
    a_callback_may_call_mpi_and_free_its_registration on [1],
    the_helper_counts_but_calls_nothing on [2],
    callbacks_run_one_at_a_time_and_in_order on [1],
);

#[test]
fn the_control_variables_are_the_table_of_settings() {
    let changes = [
        ("RONDO_EAGER_LIMIT", "3K"),
        ("RONDO_PULL_MIN", "never"),
        ("RONDO_SINGLE_COPY_MIN", "8G"),
        ("RONDO_SLEEP_AFTER", "4000000000"),
        ("RONDO_BCAST_ALGORITHM", "binomial"),
        ("RONDO_INSTRUCTION_SET", "avx-512"),
        ("RONDO_NETWORK_FORK_SAFE", "yes"),
        ("RONDO_KILL_DELAY", "1.25"),
        ("RONDO_PROFILE_EVENTS", "FLOPS_DP,BRANCH"),
    ];
    let mut expected = Settings::default();
    for (variable, value) in changes {
        assert!(Settings::find(&variable["RONDO_".len()..]).unwrap().set(&mut expected, value));
    }
    for abi in Abi::ALL {
        let listed = succeeds(job_for(abi, "tool_controls", "lists_the_controls", 1).envs(changes));
        let rows =
            Settings::TABLE.iter().flat_map(|(title, rows)| rows.iter().map(move |it| (title, it)));
        assert_eq!(listed.lines().count(), Settings::rows().count());
        let mut read = Settings::default();
        for (line, (title, row)) in listed.lines().zip(rows) {
            let [category, name, value, text] = line.split('\t').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            assert_eq!((category, name), (*title, row.name()));
            assert!(text.starts_with(row.meaning()), "{line}");
            let word = text.split_once("-1 means ").map(|(_, word)| word.trim_end_matches('.'));
            assert!(row.set(&mut read, word.filter(|_| value == "-1").unwrap_or(value)), "{line}");
        }
        assert_eq!(read, expected);
    }
}

#[test]
fn a_profile_and_a_tool_share_the_probe() {
    for (case, ranks) in
        [("each_phase_is_timed", 2), ("another_thread_may_sample_a_rank_that_has_no_lock", 1)]
    {
        let place = tempfile::tempdir().unwrap();
        let mut job = job("tool_variables", case, ranks);
        succeeds(job.env("RONDO_PROFILE_DIR", place.path()).env("RONDO_PROFILE_SOURCE", "time"));
        let profile = succeeds(command(RONDO).current_dir(&place).args(["profile", "--from", "."]));
        assert!(profile.contains("MPI_Recv"), "{profile}");
    }
}

#[test]
fn ranks_that_write_different_values_do_not_start() {
    let ended = output(&mut job("tool_controls", "only_rank_1_writes", 2));
    let said = String::from_utf8_lossy(&ended.stderr);
    assert!(!ended.status.success());
    assert!(said.contains("max_send_size is 1K on this rank and 32K on rank 0"), "{said}");
}

#[test]
fn the_manual_names_every_variable_and_event() {
    let page =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/tools.md")).unwrap();
    let names = succeeds(&mut job("tool_variables", "every_variable_is_what_it_says", 1))
        + &succeeds(&mut job("tool_events", "types_and_the_source_describe_themselves", 1));
    for name in names.lines() {
        assert!(page.contains(&format!("`{name}`")), "docs/tools.md lacks {name}");
    }
}
