//! Spawning and connecting. `cluster/dynamic.rs` has those that need Hydra or the network.

use std::io::{BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rondo_abi::Abi;
use tempfile::TempDir;

use crate::harness::{RONDO, cases, command, fails, job, job_for, output, program, succeeds};

cases!(spawn:
    parents_and_children_talk on [1, 2],
    strangers_meet_through_those_who_know_both on [1, 3],
    children_spawn_too on [2],
    each_command_has_its_arguments_and_keys on [2],
    a_spawn_that_fails_leaves_the_job_as_it_was on [2],
    threads_spawn_at_once on [2],
    a_rank_that_computes_serves_its_children on [1],
    threads_connect_and_disconnect_at_once on [2],
    a_freed_send_is_complete_after_disconnect on [2],
);
cases!(ports:
    two_halves_of_a_job_connect on [2, 5],
    a_bad_port_is_refused on [2],
    names_are_published_once on [2],
);

/// A case with no launcher.
fn alone(file: &str, case: &str) -> Command {
    let mut alone = command(program(file));
    alone.arg(case);
    alone
}

fn both_ways(case: &str) -> [Command; 2] {
    [job("spawn", case, 1), alone("spawn", case)]
}

#[test]
fn a_program_with_no_launcher_spawns() {
    for case in [
        "parents_and_children_talk",
        "strangers_meet_through_those_who_know_both",
        "children_spawn_too",
        "each_command_has_its_arguments_and_keys",
        "a_spawn_that_fails_leaves_the_job_as_it_was",
        "threads_spawn_at_once",
    ] {
        succeeds(&mut alone("spawn", case));
    }
}

#[test]
fn a_thousand_spawns_leave_descriptors_and_memory_flat() {
    for (mut run, rounds) in
        both_ways("disconnecting_leaves_nothing").into_iter().zip(["1000", "200"])
    {
        succeeds(run.env("ROUNDS", rounds));
    }
    succeeds(
        job("spawn", "freeing_leaves_nothing_once_the_children_have_ended", 2).env("ROUNDS", "120"),
    );
}

/// How the case `ending` ends, after which no child may be left.
fn ending(mut run: Command, how: &str) -> (Option<i32>, String, String) {
    let ended = output(run.env("ENDING", how));
    let [printed, said] = [ended.stdout, ended.stderr].map(|text| String::from_utf8(text).unwrap());
    let children: Vec<u32> = printed.lines().filter_map(|line| line.parse().ok()).collect();
    assert_eq!(children.len(), 2, "{printed}{said}");
    let lives = |child| {
        fs::read_to_string(format!("/proc/{child}/stat")).is_ok_and(|it| !it.contains(") Z"))
    };
    let began = Instant::now();
    while children.iter().any(lives) {
        assert!(began.elapsed() < Duration::from_secs(30), "{how} leaves an orphan");
        thread::sleep(Duration::from_millis(10));
    }
    (ended.status.code(), printed, said)
}

#[test]
fn a_failure_on_either_side_ends_both_with_its_cause() {
    for (how, status, cause) in [
        ("child dies", 137, "was killed by signal 9"),
        ("child aborts", 9, "aborted the job with status 9"),
    ] {
        for (code, _, said) in both_ways("ending").map(|run| ending(run, how)) {
            assert_eq!(code, Some(status), "{said}");
            assert!(
                said.starts_with("rondo: rank 1 of spawned job 1 (") && said.contains(cause),
                "{said}"
            );
        }
    }
    for (code, ..) in both_ways("ending").map(|run| ending(run, "parent dies")) {
        assert!(matches!(code, None | Some(137)), "{code:?}");
    }
}

#[test]
fn children_that_outlast_their_parents_are_waited_for() {
    for (code, printed, _) in both_ways("ending").map(|run| ending(run, "late")) {
        assert_eq!((code, printed.matches("late").count()), (Some(0), 2));
    }
}

#[test]
fn spawned_ranks_are_in_reports_on_hangs() {
    for (code, _, said) in both_ways("ending").map(|run| ending(run, "deadlock")) {
        assert_eq!(code, Some(125), "{said}");
        assert!(said.contains("mpi-spawn) is ranks 1-2."), "{said}");
        assert!(
            said.contains("ranks 1-2: in MPI_Recv\n    waits for a message from rank 0"),
            "{said}"
        );
        assert!(said.contains("rank 0 -> rank 2 -> rank 0"), "{said}");
    }
    let mut slow = job("spawn", "ending", 1);
    slow.env("RONDO_TIMEOUT", "3");
    let (code, _, said) = ending(slow, "child sleeps");
    assert!(
        code == Some(124) && said.contains("ranks 1-2: running, and not waiting in MPI"),
        "{said}"
    );
}

#[test]
fn the_universe_can_be_set_and_output_is_labelled() {
    let mut run = command(crate::harness::prefix().join("bin/mpiexec"));
    run.args(["-l", "-usize", "9"]).arg(program("spawn")).arg("ending").env("ENDING", "late");
    assert!(succeeds(&mut run).contains("[1.1] late\n"));
    let mut run = command(crate::harness::prefix().join("bin/mpiexec"));
    assert!(fails(run.args(["-usize", "0", "true"]), 1).contains("universe_size"));
}

#[test]
fn messages_between_jobs_are_checked_like_any_others() {
    let mut run = command(RONDO);
    succeeds(
        run.args(["run", "--check", "-n", "2"])
            .arg(program("spawn"))
            .arg("parents_and_children_talk"),
    );
}

#[test]
fn a_spawned_job_has_a_profile_of_its_own() {
    let directory = TempDir::new().unwrap();
    succeeds(
        job("spawn", "parents_and_children_talk", 2).env("RONDO_PROFILE_DIR", directory.path()),
    );
    let entries = fs::read_dir(&directory).unwrap().map(|entry| entry.unwrap().path());
    let spawned: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    for (profile, ranks) in [(directory.path(), "Ranks: 2"), (&*spawned[0], "Ranks: 3")] {
        assert!(
            succeeds(
                command(RONDO).current_dir(&directory).args(["profile", "--from"]).arg(profile)
            )
            .contains(ranks)
        );
    }
}

/// Starts the case `server`, and gives it with its port once that is published.
pub fn serve(server: &mut Command, names: &TempDir, clients: u32) -> (Child, String) {
    server.env("RONDO_NAMES_DIR", names.path().join("names")).env("CLIENTS", clients.to_string());
    let (mut server, mut port) =
        (server.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap(), String::new());
    BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut port).unwrap();
    (server, port)
}

pub fn client(abi: Abi, ranks: u32, names: &TempDir) -> Command {
    let mut client = job_for(abi, "ports", "client", ranks);
    client.env("RONDO_NAMES_DIR", names.path().join("names"));
    client
}

#[test]
fn jobs_that_were_started_apart_connect_by_a_name() {
    let names = &TempDir::new().unwrap();
    let (server, _) = serve(&mut job("ports", "server", 2), names, 4);
    let said = output(client(Abi::Mpich, 1, names).env("RONDO_EAGER_LIMIT", "1K")).stderr;
    assert!(
        String::from_utf8(said)
            .unwrap()
            .contains("this one has eager_limit=1K, and the other the defaults")
    );
    succeeds(client(Abi::Mpich, 1, names).env("IS_SLOW", "1").env("RONDO_TIMEOUT", "100"));
    thread::scope(|scope| {
        for (abi, ranks) in [(Abi::Mpich, 3), (Abi::Standard, 2), (Abi::OpenMpi, 1)] {
            scope.spawn(move || succeeds(&mut client(abi, ranks, names)));
        }
    });
    assert!(server.wait_with_output().unwrap().status.success());
    let said = output(&mut client(Abi::Mpich, 1, names)).stderr;
    assert!(String::from_utf8(said).unwrap().contains("no running job has published it"));
}

#[test]
fn a_connected_process_that_dies_ends_the_other_job() {
    let names = &TempDir::new().unwrap();
    let (server, _) = serve(&mut alone("ports", "server"), names, 1);
    fails(client(Abi::Mpich, 1, names).env("DIES", "1"), 137);
    let ended = server.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(1));
    assert!(String::from_utf8(ended.stderr).unwrap().contains("of a connected job has ended"));
}

#[test]
fn two_programs_join_over_a_socket() {
    let ends = <[_; 2]>::from(UnixStream::pair().unwrap());
    let programs =
        ends.map(|end| alone("ports", "join").stdin(OwnedFd::from(end)).spawn().unwrap());
    assert!(programs.map(|mut program| program.wait().unwrap().success()) == [true; 2]);
}
