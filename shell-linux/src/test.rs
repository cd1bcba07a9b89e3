//! Runs a closure on several ranks under `cargo test`.
//!
//! ```
//! use rondo::{Collectives, Sum};
//!
//! rondo::test::run(4, |world| {
//!     let mut total = [0];
//!     world.allreduce(&[world.rank()], &mut total, Sum)?;
//!     assert_eq!(total, [6]);
//!     Ok(())
//! });
//! ```
//!
//! Each rank is a process that runs the same test from its start, skips the jobs that come before
//! this one, runs the closure and exits. So a test may run many jobs, but must come to them in the
//! same order every time, on its own thread. A job that fails, deadlocks or runs out of time fails
//! the test, with what the ranks printed.

use std::cell::Cell;
use std::error::Error;
use std::time::Duration;
use std::{env, process, thread};

use crate::job::{JobOutcome, Launch, Program};
use crate::settings::{Chosen, SettingSource};
use crate::{Shared, World};

/// Tells a rank which of its test's jobs it belongs to.
const JOB_VARIABLE: &str = "_RONDO_TEST_JOB";

thread_local! {
    /// How many jobs this test has come to.
    static JOBS: Cell<u32> = const { Cell::new(0) };
}

/// What a rank's closure returns. An error fails the job.
pub type Result = std::result::Result<(), Box<dyn Error>>;

/// Runs `body` on `ranks` ranks, and panics unless all succeed within two minutes.
#[track_caller]
pub fn run(ranks: u32, body: impl FnOnce(&World) -> Result) {
    Test::new(ranks).run(body);
}

/// A job with settings or a time-out of its own, or one that is meant to fail.
///
/// ```
/// use rondo::Tag;
/// use rondo::test::Test;
///
/// Test::new(2).set("eager_limit", "0").run_failing(
///     |world| {
///         let peer = 1 - world.rank();
///         world.send(&[1u8], peer, Tag(0))?;
///         world.recv(&mut [0u8], peer, Tag(0))?;
///         Ok(())
///     },
///     |failure| assert!(failure.report.contains("depends on eager buffering")),
/// );
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Test {
    ranks: u32,
    chosen: Chosen,
}

/// How a job failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The status that `rondo run` would exit with.
    pub status: u8,
    /// What the ranks printed, and then what the launcher has to say.
    pub report: String,
}

impl Test {
    /// A job with the settings of the environment, and two minutes unless they give a time-out.
    #[track_caller]
    pub fn new(ranks: u32) -> Self {
        let chosen = succeed(Chosen::load(None));
        let limit = chosen.settings().job.timeout.unwrap_or(Duration::from_secs(120));
        Self { ranks, chosen }.timeout(limit).set("label_output", "on")
    }

    /// Changes a setting. Panics if `rondo run --set` would refuse it.
    #[track_caller]
    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        succeed(self.chosen.set(name, &value.to_string(), SettingSource::CommandLine));
        self
    }

    /// Fails the job, with a report of what each rank is doing, if it runs for longer than this.
    #[track_caller]
    pub fn timeout(self, limit: Duration) -> Self {
        self.set("timeout", format!("{}ms", limit.as_millis()))
    }

    /// Runs `body` on every rank, and panics unless all succeed.
    #[track_caller]
    pub fn run(&self, body: impl FnOnce(&World) -> Result) {
        self.run_bare(|| as_rank(body));
    }

    /// As [`Test::run`], on ranks that begin with [`init_threaded`](crate::init_threaded).
    #[track_caller]
    pub fn run_threaded(&self, body: impl FnOnce(&Shared<World>) -> Result) {
        self.run_bare(|| {
            let world = succeed(crate::init_threaded());
            abort_on_error(&world, body(&world));
        });
    }

    /// Runs `body` on every rank, panics if the job succeeds, and otherwise calls `inspect`.
    #[track_caller]
    pub fn run_failing(&self, body: impl FnOnce(&World) -> Result, inspect: impl FnOnce(Failure)) {
        if let Some(outcome) = self.launch(|| as_rank(body)) {
            let (failed, status) = (outcome.failure.is_some(), outcome.status);
            assert!(failed, "the job was meant to fail, and did not\n{}", report(outcome));
            inspect(Failure { status, report: report(outcome) });
        }
    }

    /// As [`Test::run`], for ranks that join the job themselves.
    #[track_caller]
    pub(crate) fn run_bare(&self, rank: impl FnOnce()) {
        match self.launch(rank) {
            Some(outcome) if outcome.failure.is_some() => panic!("{}", report(outcome)),
            Some(outcome) => print!("{}", report(outcome)),
            None => {}
        }
    }

    /// In the test itself, runs the job. In a rank of this job, runs `rank` and exits. In a rank
    /// of a later job, does nothing.
    #[track_caller]
    pub(crate) fn launch(&self, rank: impl FnOnce()) -> Option<JobOutcome> {
        let job = JOBS.replace(JOBS.get() + 1).to_string();
        if let Ok(own) = env::var(JOB_VARIABLE) {
            if own == job {
                rank();
                process::exit(0);
            }
            return None;
        }
        let program = Program::new(self.ranks, succeed(env::current_exe())).env(JOB_VARIABLE, job);
        // The test harness names a thread after its test. A documentation test has the main one.
        let program = match thread::current().name() {
            Some("main") => program.args(env::args_os().skip(1)),
            Some(test) => program.args([test, "--exact", "--include-ignored", "--nocapture", "-q"]),
            None => panic!("a job must be run from the test's own thread"),
        };
        let launch = Launch::new(self.chosen.settings().clone()).program(program);
        let outcome = succeed(launch.embedded().run());
        assert!(
            outcome.joined || outcome.failure.is_some(),
            "no rank came to this job: run it from the test's own thread, and in every run"
        );
        Some(outcome)
    }
}

#[track_caller]
fn succeed<T>(result: std::result::Result<T, impl Error>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

fn as_rank(body: impl FnOnce(&World) -> Result) {
    let world = succeed(crate::init());
    abort_on_error(&world, body(&world));
}

fn abort_on_error(world: &World, result: Result) {
    if let Err(error) = result {
        eprintln!("error: {error}");
        world.abort(1);
    }
}

/// Leaves out the test harness's own greeting, which every rank prints.
fn report(outcome: JobOutcome) -> String {
    let output = String::from_utf8_lossy(&outcome.output);
    let lines =
        output.lines().filter(|line| !line.ends_with("] ") && !line.ends_with("] running 1 test"));
    lines.chain(outcome.failure.as_deref()).flat_map(|line| [line, "\n"]).collect()
}
