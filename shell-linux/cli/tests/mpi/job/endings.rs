//! However a job ends, its status and output are right and nothing is left.

use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{env, ptr, thread};

use super::{Running, assert_has, case, read_until, run, signal};
use crate::harness::{fails, output, program, succeeds};

/// No wrapper, one that lives on, one that starts others, and two that leave the process group.
const WRAPPERS: [&str; 5] = [
    "",
    r#""$@"; sleep 100"#,
    r#"sleep 100 & "$@""#,
    r#"timeout 100 "$@"; exit"#,
    r#"setsid "$@"; exit"#,
];

#[test]
fn the_first_failure_gives_the_status_and_earlier_output_is_kept() {
    let endings = [
        ("abort", "", 42, "rank 1 aborted the job with status 42"),
        ("abort256", "", 1, "rank 1 aborted"),
        ("crash", "ulimit -c 0; exec \"$@\"", 139, "rank 1 was killed by signal 11 (SIGSEGV"),
        ("kill", "", 137, "rank 1 was killed by signal 9 (SIGKILL"),
        ("3", "", 3, "rank 1 exited with status 3 without calling MPI_Finalize"),
        ("0", "", 1, "rank 1 exited with status 0 without calling MPI_Finalize"),
        ("kill", WRAPPERS[1], 1, "rank 1 ended without calling MPI_Finalize"),
    ];
    for (how, wrapper, status, cause) in endings {
        let options = "-n 3 --set kill_delay=50ms";
        let mut job =
            Running::start(options, wrapper, "ends_as_told", |run| _ = run.env("HOW", how));
        let output = job.launcher.stdout.take().unwrap();
        let (code, errors) = job.end();
        assert_eq!(code, Some(status), "{errors}");
        assert_has(&errors, &[cause]);
        let words = if how == "abort" { "last words" } else { "" };
        let output = std::io::read_to_string(output).unwrap();
        assert_has(
            &output,
            &["rank 0 was here\n", "rank 1 was here\n", "rank 2 was here\n", words],
        );
    }
}

#[test]
fn a_failure_after_finalize_lets_the_others_finish() {
    let output = output(&mut case("-n 2", "fails_after_finalize"));
    assert_eq!(
        (output.status.code(), &*output.stdout),
        (Some(7), &b"the results are written\n"[..])
    );
}

#[test]
fn a_rank_that_never_joins_is_not_waited_for() {
    let script = r#"[ "$PMI_RANK" = 1 ] || "$0" works"#;
    let errors = fails(run("-n 3 sh -c").arg(script).arg(program("job")), 1);
    assert_has(&errors, &["rank 1 exited with status 0 without calling MPI_Init"]);
}

#[test]
fn a_wrapper_may_run_one_program_after_another() {
    let output = succeeds(run("-n 3 sh -c").arg(r#""$0" works && "$0" works"#).arg(program("job")));
    assert_eq!(output, "3 ranks\n3 ranks\n");
}

#[test]
fn nothing_outlives_the_launcher() {
    for wrapper in WRAPPERS {
        for (sent, status) in [(libc::SIGKILL, None), (libc::SIGINT, Some(130))] {
            let mut job =
                Running::start("-n 3 --set kill_delay=50ms", wrapper, "never_ends", |_| {});
            job.expect("ready\n");
            signal(job.launcher.id(), sent);
            assert_eq!(job.end().0, status, "{wrapper}");
        }
    }
}

/// `_RONDO_KILLS` asks for more jobs than the usual few dozen.
#[test]
fn a_kill_at_any_moment_leaves_nothing() {
    for seed in 0..env::var("_RONDO_KILLS").map_or(24, |jobs| jobs.parse().unwrap()) {
        let draw = |what: &str, choices: usize| {
            BuildHasherDefault::<DefaultHasher>::default().hash_one((seed, what)) as usize % choices
        };
        let options = format!("-n {}", 1 + draw("ranks", 6));
        // A wrapper that ignores the death of a rank that has not joined hides it from anyone.
        let wrapper = ["", "", r#""$@"; exit"#, WRAPPERS[3], WRAPPERS[4]][draw("wrapper", 5)];
        let job = Running::start(&options, wrapper, "never_ends", |_| {});
        // Half of the moments fall within start-up.
        thread::sleep(Duration::from_micros(1 << draw("delay", 8)) * 300);
        let processes = job.processes();
        let victim = processes.get(draw("victim", processes.len().max(1))).copied();
        let victim = victim.unwrap_or(job.launcher.id());
        signal(victim, [libc::SIGKILL, libc::SIGTERM][draw("signal", 2)]);
        let (status, errors) = job.end();
        assert!(![Some(0), Some(124), Some(125)].contains(&status), "seed {seed}: {errors}");
    }
}

#[test]
fn signals_are_forwarded_and_a_rank_that_will_not_end_is_killed() {
    let mut job = Running::start("-n 2 --set grace_period=1", "", "notes_signals", |_| {});
    job.expect("ready\n");
    signal(job.launcher.id(), libc::SIGUSR1);
    job.expect("SIGUSR1\nSIGUSR1\n");
    signal(job.launcher.id(), libc::SIGTERM);
    job.expect("SIGTERM\nSIGTERM\n");
    let (status, errors) = job.end();
    assert_eq!(
        (status, &*errors),
        (Some(143), "rondo: the job was ended by signal 15 (SIGTERM, Terminated)\n")
    );
}

#[test]
fn after_sigterm_the_ranks_have_time_for_a_checkpoint() {
    // The wrapper dies at once, and so does the rank that has no handler.
    let mut job = Running::start("-n 3", r#""$@"; exit"#, "writes_a_checkpoint", |_| {});
    job.expect("ready\n");
    signal(job.launcher.id(), libc::SIGTERM);
    job.expect("written\nwritten\n");
    assert_eq!(job.end().0, Some(143));
}

#[test]
fn ctrl_c_cuts_the_grace_period_short() {
    let mut job = Running::start("-n 2 --set grace_period=1h", "", "notes_signals", |_| {});
    job.expect("ready\n");
    signal(job.launcher.id(), libc::SIGTERM);
    job.expect("SIGTERM\nSIGTERM\n");
    signal(job.launcher.id(), libc::SIGINT);
    assert_eq!(job.end().0, Some(143));
}

#[test]
fn a_prompt_shows_in_a_pipe() {
    for (options, prompt, answer) in
        [("-n 2", "number? ", "has 5\n"), ("-n 2 -l", "[0] number? ", "\n[1] rank 1 has 5\n")]
    {
        let mut job = Running::start(options, "", "prompts", |_| {});
        assert_eq!(job.expect("? "), prompt);
        job.launcher.stdin.take().unwrap().write_all(b"5\n").unwrap();
        job.expect(answer);
        assert_eq!(job.end().0, Some(0));
    }
}

/// Starts a job in the foreground of a new terminal, and returns the user's side of that.
fn in_a_terminal(name: &str) -> (Running, File) {
    let (mut user, mut terminal) = (0, 0);
    // SAFETY: `openpty` returns two new descriptors, and the closure only makes system calls.
    unsafe {
        assert_eq!(
            libc::openpty(&mut user, &mut terminal, ptr::null_mut(), ptr::null(), ptr::null()),
            0
        );
        let (user, terminal) = (File::from_raw_fd(user), File::from_raw_fd(terminal));
        let attach = |run: &mut Command| {
            run.stdin(terminal.try_clone().unwrap()).stdout(terminal).pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY, 0);
                Ok(())
            });
        };
        (Running::start("-n 2", "", name, attach), user)
    }
}

#[test]
fn a_terminal_prompts_and_interrupts() {
    let (job, mut user) = in_a_terminal("prompts");
    read_until(&mut user, "number? ");
    user.write_all(b"5\n").unwrap();
    read_until(&mut user, "rank 1 has 5\r\n");
    assert_eq!(job.end().0, Some(0));

    let (job, mut user) = in_a_terminal("never_ends");
    read_until(&mut user, "ready");
    user.write_all(b"\x03").unwrap();
    assert_eq!(job.end().0, Some(130));
}

#[test]
fn labelled_lines_stay_whole() {
    let output = succeeds(&mut run("-n 4 -l seq 20000"));
    for rank in 0..4 {
        let label = format!("[{rank}] ");
        let numbers = output.lines().filter_map(|line| line.strip_prefix(&label));
        // A line that a loaded machine holds up half written is continued under a new label.
        assert_eq!(
            numbers.collect::<String>(),
            (1..=20000).map(|n| n.to_string()).collect::<String>()
        );
    }
    assert!(output.lines().all(|line| line.starts_with('[')));
}

#[test]
fn a_closed_pipe_ends_the_job_quietly() {
    for options in ["-n 2", "-n 2 -l"] {
        let mut job = Running::start(options, "exec yes", "", |_| {});
        job.expect("y\n");
        job.launcher.stdout = None;
        assert_eq!(job.end(), (Some(141), String::new()));
    }
}
