//! The launcher: its command lines, how jobs end, what it says of hangs, and where it runs.

mod commands;
mod endings;
mod environment;
mod hangs;
mod output;
mod placement;
mod places;
mod settings;

use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};
use std::{fs, process, thread};

use crate::harness::{RONDO, SCRATCH, command, program};

/// `rondo run OPTIONS...`, with the options split at spaces.
fn run(options: &str) -> Command {
    let mut run = command(RONDO);
    run.arg("run").args(options.split_whitespace());
    run
}

/// Runs a case of `c/job.c`.
fn case(options: &str, name: &str) -> Command {
    let mut run = run(options);
    run.arg(program("job")).arg(name);
    run
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Reads until what has come ends in `end`.
#[track_caller]
fn read_until(source: &mut impl Read, end: &str) -> String {
    let (mut text, mut byte) = (Vec::new(), [0]);
    while !text.ends_with(end.as_bytes()) {
        let read = source.read_exact(&mut byte);
        assert!(read.is_ok(), "{end:?} never came: {}", String::from_utf8_lossy(&text));
        text.push(byte[0]);
    }
    String::from_utf8(text).unwrap()
}

fn signal(process: u32, signal: i32) {
    // SAFETY: the call touches no memory.
    unsafe { libc::kill(process as i32, signal) };
}

/// A launcher that the test has started itself, so that it can signal it. Every process of its job
/// is known by a mark in its environment, and has one empty directory to leave files in.
struct Running {
    launcher: Child,
    mark: String,
    directory: tempfile::TempDir,
}

impl Running {
    /// Runs a case of `c/job.c`, as `"$@"` in the shell script `wrapper` if that is not empty.
    fn start(options: &str, wrapper: &str, name: &str, adjust: impl FnOnce(&mut Command)) -> Self {
        static JOBS: AtomicU32 = AtomicU32::new(0);
        let mark = format!("{}-{}.", process::id(), JOBS.fetch_add(1, Ordering::Relaxed));
        let directory = tempfile::tempdir().unwrap();
        let mut run = Command::new(RONDO);
        run.arg("run").args(options.split_whitespace());
        if !wrapper.is_empty() {
            run.args(["sh", "-c", wrapper, "sh"]);
        }
        run.arg(program("job")).arg(name).current_dir(&directory);
        run.envs([("MARK", &*mark), ("XDG_CACHE_HOME", SCRATCH), ("RONDO_TIMEOUT", "120")]);
        run.env("TMPDIR", directory.path());
        adjust(run.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()));
        Self { launcher: run.spawn().unwrap(), mark, directory }
    }

    fn expect(&mut self, end: &str) -> String {
        read_until(self.launcher.stdout.as_mut().unwrap(), end)
    }

    /// The job's live processes, the launcher among them. A dead one has no environment.
    fn processes(&self) -> Vec<u32> {
        let mark = format!("MARK={}", self.mark);
        let marked = |process: &u32| {
            let environment = fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
            environment.split(|byte| *byte == 0).any(|variable| variable == mark.as_bytes())
        };
        let names = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
        names.filter_map(|name| name.to_str()?.parse().ok()).filter(marked).collect()
    }

    /// Waits for the end, checks that nothing is left, and gives the exit status and standard error.
    #[track_caller]
    fn end(mut self) -> (Option<i32>, String) {
        let status = self.launcher.wait().unwrap();
        let deadline = Instant::now() + Duration::from_secs(20);
        while !self.processes().is_empty() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(10));
        }
        let orphans = self.processes();
        orphans.iter().for_each(|orphan| signal(*orphan, libc::SIGKILL));
        assert_eq!(orphans, [0; 0], "processes outlived the launcher");
        assert_eq!(fs::read_dir(&self.directory).unwrap().count(), 0, "files were left");
        let errors = self.launcher.stderr.take().map(std::io::read_to_string);
        (status.code(), errors.transpose().unwrap().unwrap_or_default())
    }
}
