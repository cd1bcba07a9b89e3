use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use super::{exact, json, list, only, rondo, says};
use crate::harness::{fails, job, output, program, succeeds};

/// Profiles a case of `c/profiled.c`, with `place` as the working directory.
fn profile(place: &TempDir, options: &str, case: &str) -> Command {
    let mut rondo = rondo(&format!("profile {options}"));
    rondo.current_dir(place).arg(program("profiled")).arg(case);
    rondo
}

fn call<'a>(rank: &'a Value, region: &str, name: &str) -> &'a Value {
    only(&only(&rank["regions"], "name", region)["calls"], "name", name)
}

#[test]
fn calls_are_booked_by_size_and_traffic_by_peer() {
    let place = tempdir().unwrap();
    let answer = json(&mut profile(&place, "-n 3 --json --source time", "a_ring"));
    for (rank, (sent, received)) in
        list(&answer["ranks"]).iter().zip([(1024, 4096), (2048, 1024), (4096, 2048)])
    {
        let me = rank["rank"].as_u64().unwrap();
        assert_eq!(
            rank["sent"],
            json!([{ "to": (me + 1) % 3, "messages": 3, "bytes": 3000 * (me + 1) }])
        );
        // The barrier came after MPI_Pcontrol(0).
        assert_eq!(list(&rank["regions"][0]["calls"]).len(), 2);
        for (name, class) in [("MPI_Send", sent), ("MPI_Recv", received)] {
            let call = call(rank, "", name);
            assert_eq!([&call["calls"], &call["size_class"]], [3, class]);
            assert_eq!(call["phases"]["reduction"]["nanos"], 0);
            assert_eq!(call["phases"]["copy"]["counts"], json!(["unavailable"; 3].to_vec()));
        }
        says(&rank["columns"][1]["unavailable"], &["--source step"]);
    }
    let page = fs::read_to_string(place.path().join("rondo-profile.html")).unwrap();
    says(&page, &["2 to 0: 9,000 bytes in 3 messages", "MPI_Send: time per call", "unavailable"]);
    assert!(["<script", "<link", "src=", "href="].iter().all(|outside| !page.contains(outside)));
}

#[test]
fn time_in_the_file_system_is_a_phase_of_its_own() {
    let place = tempdir().unwrap();
    let mut rondo = rondo("profile -n 2 --json --source time");
    rondo.current_dir(&place).arg(program("files")).arg("every_form_moves_a_block_of_an_array");
    let root = &json(&mut rondo)["ranks"][0];
    let write = call(root, "", "MPI_File_write_all");
    assert!(
        write["bytes"] == 480 && write["phases"]["file"]["nanos"].as_u64() > Some(0),
        "{write}"
    );
    assert_eq!(call(root, "", "MPI_Barrier")["phases"]["file"], Value::Null);
    says(fs::read_to_string(place.path().join("rondo-profile.html")).unwrap(), &["<th>file"]);
}

#[test]
fn calls_on_windows_are_booked() {
    let place = tempdir().unwrap();
    let root = &json(&mut profile(&place, "-n 2 --json --source time", "a_window"))["ranks"][0];
    for (name, calls, bytes) in [
        ("MPI_Win_create", 1, 0),
        ("MPI_Win_lock", 1, 0),
        ("MPI_Put", 3, 2400),
        ("MPI_Get", 1, 80),
        ("MPI_Fetch_and_op", 1, 8),
        ("MPI_Win_unlock", 1, 0),
    ] {
        let call = call(root, "", name);
        assert!(call["calls"] == calls && (bytes == 0 || call["bytes"] == bytes), "{call}");
    }
}

#[test]
fn arithmetic_falls_in_the_reduction_and_the_program() {
    let place = tempdir().unwrap();
    let options = "-n 2 --json --source step -e flops,BRANCH";
    let answer = json(&mut profile(&place, options, "marked_regions"));
    let root = &answer["ranks"][0];
    assert_eq!(exact(&only(&root["regions"], "name", "pcontrol 1")["program"]["counts"][0]), 200);
    let phases = &call(root, "pcontrol 1/pcontrol 7", "MPI_Reduce")["phases"];
    let flops = ["protocol", "copy", "reduction"].map(|phase| exact(&phases[phase]["counts"][0]));
    assert_eq!(flops, [0, 0, 64]);
    let counts = &phases["protocol"]["counts"];
    assert!(exact(&counts[1]) > exact(&counts[2]) && exact(&counts[2]) > 0);
    assert_eq!([&counts[3], &phases["protocol"]["nanos"]], [&json!("unavailable"), &Value::Null]);
}

#[test]
fn every_thread_is_recorded() {
    let place = tempdir().unwrap();
    let answer = json(&mut profile(&place, "--json -e SOFTWARE", "two_threads"));
    assert_eq!(call(&answer["ranks"][0], "", "MPI_Sendrecv_replace")["calls"], 100);
}

#[test]
fn timing_alone_takes_an_inline_copy_for_protocol() {
    let place = tempdir().unwrap();
    let answer = json(&mut profile(&place, "--json --source time", "two_threads"));
    let phases = &call(&answer["ranks"][0], "", "MPI_Sendrecv_replace")["phases"];
    assert!(phases["copy"]["nanos"] == 0 && phases["protocol"]["nanos"] != 0, "{phases}");
}

#[test]
fn a_job_from_another_launcher_is_reported_on_later() {
    let place = tempdir().unwrap();
    succeeds(job("profiled", "a_ring", 2).env("RONDO_PROFILE_DIR", place.path()));
    let report = || {
        let mut report = rondo("profile --from .");
        report.current_dir(&place);
        report
    };
    says(succeeds(&mut report()), &["Ranks: 2", "MPI_Send", "protocol"]);
    let second = place.path().join("rank-1.toml");
    let stored = fs::read_to_string(&second).unwrap();
    for (from, to, phrase) in [
        ("format = 1", "format = 2", "has format 2"),
        ("size = 2", "size = 3", "jobs of different sizes"),
        ("to = 0", "to = 9", "do not fit"),
        ("calls = 3", "calls = -3", "rank-1.toml"),
    ] {
        fs::write(&second, stored.replace(from, to)).unwrap();
        says(fails(&mut report(), 1), &[phrase]);
    }
    fs::remove_file(second).unwrap();
    says(succeeds(&mut report()), &["only 1 of the 2 ranks"]);
}

#[test]
fn a_failed_job_keeps_its_status_and_what_it_flushed() {
    let place = tempdir().unwrap();
    let output = output(&mut profile(&place, "", "a_failure_after_a_flush"));
    assert_eq!(output.status.code(), Some(5));
    says(String::from_utf8_lossy(&output.stdout), &["MPI_Barrier"]);
}

#[test]
fn mistakes_are_named_and_leave_no_report() {
    let place = tempdir().unwrap();
    for (words, status, phrase) in [
        ("true", 1, "did not start MPI"),
        ("-e branchez true", 1, "`branchez`"),
        ("-o absent/report.html true", 1, "cannot write absent/report.html"),
        ("./absent", 127, "no such file"),
        ("--from .", 1, "holds no profile"),
        ("--sweep --sizes 0", 2, "from 1 to 1G"),
        ("--sweep true", 2, "cannot be used with"),
    ] {
        says(fails(rondo(&format!("profile {words}")).current_dir(&place), status), &[phrase]);
    }
    assert_eq!(fs::read_dir(&place).unwrap().count(), 0);
}
