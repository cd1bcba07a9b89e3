//! Where the ranks' input comes from and their output goes, and output that cannot be written.

use std::fs;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

use super::{assert_has, run};
use crate::harness::{RONDO, command, fails, prefix, succeeds};

/// A shell's command line, in which `rondo` and `mpiexec` are Rondo's.
fn shell(line: &str) -> Command {
    let mut shell = command("sh");
    let names = r#"rondo() { "$0" "$@"; }; mpiexec() { "$MPIEXEC" "$@"; }"#;
    shell.args(["-c", &format!("{names}; {line}"), RONDO]);
    shell.env("MPIEXEC", prefix().join("bin/mpiexec"));
    shell
}

#[test]
fn each_rank_may_have_its_own_files() {
    let directory = tempfile::tempdir().unwrap();
    let line = r#"set -e; both='echo out $PMI_RANK; echo err $PMI_RANK >&2'
        echo stale >all
        rondo run -n 2 --stdout logs/%2r.%% --stderr all sh -c "$both"
        mpiexec -n 2 -outfile-pattern both.%r -errfile-pattern both.%r sh -c "$both"
        mpiexec -n 10 --output-filename 5% sh -c "$both"
        rondo run -n 1 -l --stderr /dev/null sh -c "$both"; sort all"#;
    assert_eq!(succeeds(shell(line).current_dir(&directory)), "[0] out 0\nerr 0\nerr 1\n");
    for (file, text) in [
        ("logs/00.%", "out 0\n"),
        ("logs/01.%", "out 1\n"),
        ("both.1", "out 1\nerr 1\n"),
        ("5%/1/rank.09/stderr", "err 9\n"),
    ] {
        assert_eq!(fs::read_to_string(directory.path().join(file)).unwrap(), text);
    }
    assert_has(&fails(&mut run("--stdout %t true"), 1), &["it may have %r for the rank"]);
    assert_has(&fails(&mut run("--stdout /dev/null/%r true"), 1), &["rank 0 to /dev/null/0"]);
}

#[test]
fn any_rank_or_none_may_get_the_input() {
    let lines = |launch| {
        succeeds(&mut shell(&format!(
            "echo in | {launch} -n 3 sh -c 'echo $PMI_RANK$(cat)' | sort"
        )))
    };
    assert_eq!(lines("rondo run --stdin 2"), "0\n1\n2in\n");
    assert_eq!(lines("mpiexec -s 1"), "0\n1in\n2\n");
    assert_eq!(lines("mpiexec --stdin none"), "0\n1\n2\n");
    assert_has(&fails(&mut run("-n 2 --stdin 2 true"), 1), &["the last rank is 1"]);
    assert_has(&fails(&mut shell("mpiexec --stdin all true"), 1), &["to one rank, or to none"]);
}

#[test]
fn every_command_says_that_its_output_is_lost() {
    for line in [
        "rondo run -l -n 2 yes",
        "rondo run -l echo once",
        "rondo run -l printf unfinished",
        "mpiexec -l -n 2 yes",
        "mpiexec --help",
        "rondo --help",
        "rondo --version",
        "rondo dims 8 3",
        "rondo info",
        "rondo info --format csv",
        "rondo info --format json",
        "rondo prefix",
        "rondo env",
        "rondo completions bash",
        "rondo schedule bcast",
        "rondo simulate bcast",
        "rondo verify barrier --max-ranks 2",
        "rondo bench barrier",
        "rondo event list --cpu haswell",
        "rondo event list --cpu haswell --json",
        "rondo event decode --cpu haswell 0x6310C7",
    ] {
        let message = fails(&mut shell(&format!("{line} >/dev/full")), 1);
        assert_has(&message, &["rondo: cannot write", "standard output: No space left on device"]);
    }
}

#[test]
fn lost_output_does_not_hide_a_ranks_own_failure() {
    let message = fails(&mut shell("rondo run -l sh -c 'echo x; exit 3' >/dev/full"), 3);
    assert_has(&message, &["rank 0 exited with status 3", "No space left on device"]);
}

#[test]
fn the_status_is_right_when_no_message_can_be_written() {
    fails(&mut shell("rondo run ./absent 2>/dev/full"), 127);
    fails(&mut shell("rondo run -l sh -c 'echo x >&2' 2>/dev/full"), 1);
    fails(&mut shell("mpiexec --mca pml ob1 true 2>/dev/full"), 0);
}

#[test]
fn sigpipe_is_reported_unless_the_reader_has_gone() {
    let message = fails(run("sh -c").arg("kill -PIPE $$"), 141);
    assert_has(&message, &["rank 0 was killed by signal 13"]);
    assert_eq!(fails(&mut shell("rondo run -n 2 yes | head -1"), 0), "");
}

#[test]
fn a_slow_reader_of_a_nonblocking_stream_gets_everything() {
    let (mut reader, writer) = UnixStream::pair().unwrap();
    writer.set_nonblocking(true).unwrap();
    let mut job = run("-l seq 200000").stdout(OwnedFd::from(writer)).spawn().unwrap();
    // Reading in small pieces lets the stream fill up.
    let (mut lines, mut piece) = (0, [0; 16]);
    while let count @ 1.. = reader.read(&mut piece).unwrap() {
        lines += piece[..count].iter().filter(|byte| **byte == b'\n').count();
    }
    assert_eq!((lines, job.wait().unwrap().code()), (200_000, Some(0)));
}
