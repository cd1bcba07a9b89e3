//! Builds the programs in `c/` and runs their cases. `c/check.h` shows how a case is written.
//!
//! With `PEER_MPI=/some/prefix` the cases run on that MPI instead, for a second opinion. Some fail
//! there, because they expect more than the standard demands of a library.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{LazyLock, Mutex, mpsc};
use std::thread;
use std::time::Duration;

pub const RONDO: &str = env!("CARGO_BIN_EXE_rondo");
pub const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mpi/c");
/// The time-out of every command.
const SECONDS: u64 = 120;

/// `cases!(file: name on [1, 3], ...)` makes a test of each `CASE(name)` in `c/file.c`.
macro_rules! cases {
    ($file:ident: $($(#[$attribute:meta])* $name:ident on $sizes:expr),+ $(,)?) => {
        mod $file {
            $(#[test] $(#[$attribute])* fn $name() {
                for ranks in $sizes {
                    let mut job = $crate::harness::job(stringify!($file), stringify!($name), ranks);
                    // The cases' middle sizes are then eager in some jobs, and not in others.
                    job.envs((ranks % 2 == 1).then_some(("RONDO_EAGER_LIMIT", "64K")));
                    $crate::harness::succeeds(&mut job);
                }
            })+
        }
    };
}
pub(crate) use cases;

/// A command that leaves the user's cache alone, and is ended if it hangs.
pub fn command(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--kill-after=5", &SECONDS.to_string()]).arg(program.as_ref());
    command.env("XDG_CACHE_HOME", SCRATCH).env_remove("RONDO_LIBMPI");
    command
}

/// Runs a [`command`] to its end. Use it in place of `Command::output`, which waits for as long as
/// any process that has escaped the time-out keeps the pipes open.
#[track_caller]
pub fn output(command: &mut Command) -> Output {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (child, (sender, ended)) = (command.spawn().unwrap(), mpsc::channel());
    thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
    match ended.recv_timeout(Duration::from_secs(SECONDS + 10)) {
        Ok(output) => output,
        Err(_) => panic!("{command:?} left a process that holds its output open"),
    }
}

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub fn succeeds(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = output(command);
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(status.success(), "{command:?}: {status}\n{stdout}{stderr}");
    stdout
}

/// Runs a command that must end with `code`, and returns its standard error.
#[track_caller]
pub fn fails(command: &mut Command, code: i32) -> String {
    let output = output(command);
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(code), "{command:?}\n{stderr}");
    stderr
}

/// What `rondo prefix` prints.
pub fn prefix() -> &'static Path {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| match std::env::var_os("PEER_MPI") {
        Some(peer) => peer.into(),
        None => succeeds(command(RONDO).arg("prefix")).trim_end().into(),
    });
    &PREFIX
}

/// `c/FILE.c`, built once.
pub fn program(file: &str) -> PathBuf {
    static BUILT: LazyLock<Mutex<HashMap<String, PathBuf>>> = LazyLock::new(Mutex::default);
    let build = || {
        let program = Path::new(SCRATCH).join(format!("mpi-{file}"));
        let mut mpicc = command(prefix().join("bin/mpicc"));
        mpicc.env("MPICH_CC", "cc");
        mpicc.args(["-std=gnu11", "-O1", "-Wall", "-Werror", "-pthread", "-o"]).arg(&program);
        succeeds(mpicc.arg(format!("{SOURCES}/{file}.c")).arg("-lm"));
        program
    };
    let mut built = BUILT.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    built.entry(file.to_owned()).or_insert_with(build).clone()
}

/// The command that runs a case of `c/FILE.c`. Give it settings as `RONDO_*` variables.
pub fn job(file: &str, case: &str, ranks: u32) -> Command {
    let mut job = command(prefix().join("bin/mpiexec"));
    job.args(["-n", &ranks.to_string()]).arg(program(file)).arg(case);
    job
}
