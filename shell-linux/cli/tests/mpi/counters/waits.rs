//! A profile names the rank and the line behind each planted delay, also in a job that does not end.

use std::fs;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use super::{json, line, list, only, planted, rondo, says};
use crate::harness::{output, succeeds};

/// A delay that the lack of a core explains is no finding, so a run that other tests have held up is repeated.
fn profile_in(place: &TempDir, ranks: u32, case: &str) -> Value {
    let run =
        || json(planted(place, &format!("--json -n {ranks}"), case).env("RONDO_PROFILE_DIR", "."));
    let had_cores = |profile: &Value| {
        list(&profile["ranks"]).iter().all(|rank| rank["seconds_without_core"].as_f64() < Some(0.1))
    };
    (0..8).map(|_| run()).find(had_cores).unwrap_or_else(run)
}

fn profile(ranks: u32, case: &str) -> Value {
    profile_in(&tempdir().unwrap(), ranks, case)
}

/// The finding of this kind at the line with this mark.
#[track_caller]
fn finding<'a>(profile: &'a Value, kind: &str, mark: &str) -> &'a Value {
    let is_it = |it: &&Value| it["kind"] == kind && it["location"]["line"] == line(mark);
    let found = list(&profile["findings"]).iter().find(is_it);
    found.unwrap_or_else(|| panic!("no {kind} at `{mark}` in {:#}", profile["findings"]))
}

#[test]
fn a_late_rank_is_named_though_most_wait_for_it_through_others() {
    let profile = profile(8, "a_late_rank");
    let late = finding(&profile, "late_arrival", "late arrival");
    assert_eq!(late["ranks"], json!([5]));
    let [before, at] = ["before the late rank's work", "late arrival"].map(line);
    let stretch = format!(
        "between MPI_Barrier in a_late_rank (planted.c:{before}) and MPI_Allreduce in a_late_rank (planted.c:{at})"
    );
    says(&late["text"], &["Ranks 0-4, 6-7 waited for rank 5", &stretch]);
    assert_eq!(profile["overview"]["least_mpi_share"]["rank"], 5);
}

#[test]
fn a_late_sender_is_named_and_not_the_rank_that_passes_its_message_on() {
    let profile = profile(4, "a_late_sender");
    let late = finding(&profile, "late_sender", "waits for a sender");
    assert_eq!(
        [&late["ranks"], &late["late_location"]["line"]],
        [&json!([1]), &json!(line("late send"))]
    );
    let wait = only(&profile["sites"], "call", "MPI_Waitall");
    let peers =
        json!({ "2": { "messages": 4, "bytes": 4000 }, "3": { "messages": 4, "bytes": 32 } });
    assert_eq!([&wait["bytes"], &wait["peers"]], [&json!(4032), &peers]);
}

#[test]
fn a_late_receiver_is_named_in_the_summary_and_in_the_report() {
    let place = tempdir().unwrap();
    profile_in(&place, 2, "a_late_receiver");
    let summary = succeeds(rondo("profile --from .").current_dir(&place));
    let page = fs::read_to_string(place.path().join("rondo-profile.html")).unwrap();
    let [send, receive] = ["waits for a receiver", "late receive"].map(line);
    let sentences = format!(
        "Rank 0 waited for rank 1 at MPI_Send in a_late_receiver (planted.c:{send}). \
         Meanwhile rank 1 was outside MPI, before MPI_Recv in a_late_receiver (planted.c:{receive})."
    );
    for text in [summary, page] {
        let order =
            ["Wall time", "Load balance", "Late receiver", &sentences, "1 MiB", "unavailable"];
        let places = order.map(|phrase| text.find(phrase));
        assert!(places.is_sorted() && places[0].is_some(), "{places:?} in\n{text}");
        assert_eq!(text.matches("unavailable").count(), 1, "{text}");
    }
}

#[test]
fn an_imbalance_is_named_with_the_work_that_differs() {
    let profile = profile(4, "an_imbalance");
    assert_eq!(finding(&profile, "imbalance", "after the uneven work")["ranks"], json!([2]));
    assert!(profile["overview"]["load_balance"].as_f64().unwrap() < 0.8);
}

#[test]
fn nobody_is_blamed_in_a_balanced_program() {
    for case in ["a_balance", "turns"] {
        let profile = profile(4, case);
        let findings = &profile["findings"];
        assert!(list(findings).iter().all(|it| it["kind"] == "shared_cores"), "{findings:#}");
        assert_eq!(only(&profile["sites"], "call", "MPI_Barrier")["calls"], 16);
    }
}

/// The profile of a job that must fail with `status`, and what it wrote to standard error.
fn cut_short(options: &str, case: &str, signal: Option<i32>, status: i32) -> (Value, String) {
    let place = tempdir().unwrap();
    let mut rondo = planted(&place, &format!("--json {options}"), case);
    let output = output(rondo.envs(signal.map(|signal| ("SIGNAL", signal.to_string()))));
    let errors = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(status), "{errors}");
    assert!(place.path().join("rondo-profile.html").exists(), "{errors}");
    (serde_json::from_slice(&output.stdout).unwrap(), errors)
}

#[test]
fn a_deadlocked_job_has_a_profile_with_the_calls_that_never_ended() {
    for case in ["a_deadlock", "a_deadlock_with_threads"] {
        let (profile, _) = cut_short("-n 3", case, None, 125);
        assert_eq!(finding(&profile, "early_end", "never ends")["ranks"], json!([0, 1, 2]));
        let receive = only(&profile["sites"], "call", "MPI_Recv");
        assert!(receive["calls"] == 3 && receive["communicator"] == "MPI_COMM_WORLD", "{receive}");
    }
}

#[test]
fn a_job_that_times_out_or_is_interrupted_has_a_profile() {
    let ways =
        [("--timeout 4", None, 124), ("", Some(libc::SIGINT), 130), ("", Some(libc::SIGTERM), 143)];
    for (options, signal, status) in ways {
        let (profile, _) = cut_short(&format!("-n 2 {options}"), "a_hang", signal, status);
        let since = format!("since MPI_Iprobe in a_hang (planted.c:{})", line("the last probe"));
        let phrases = ["Rank 0 had been at MPI_Ssend", "Rank 1 had been outside MPI", &since];
        says(&finding(&profile, "early_end", "hangs")["text"], &phrases);
    }
}

#[test]
fn a_rank_that_ends_itself_has_a_profile() {
    let ways =
        [("an_exit", 3, "exit"), ("an_abort", 4, "abort"), ("a_handler_of_its_own", 1, "signal")];
    for (case, status, how) in ways {
        let (profile, errors) = cut_short("", case, None, status);
        assert_eq!(profile["ranks"][0]["ending"]["how"], how);
        assert_eq!(only(&profile["sites"], "call", "MPI_Barrier")["calls"], 1);
        assert_eq!(errors.contains("goodbye"), how == "signal");
    }
}
