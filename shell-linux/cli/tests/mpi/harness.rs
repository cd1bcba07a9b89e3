//! Builds the programs in `c/` and runs their cases. `c/check.h` shows how a case is written.
//!
//! With `PEER_MPI=/some/prefix` the cases run on that MPI instead, for a second opinion. Some fail
//! there, because they expect more than the standard demands of a library.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{LazyLock, Mutex, mpsc};
use std::time::Duration;
use std::{fs, thread};

use rondo_abi::Abi;

pub const RONDO: &str = env!("CARGO_BIN_EXE_rondo");
pub const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mpi/c");
/// The time-out of every command.
const SECONDS: u64 = 120;

/// `cases!(file: name on [1, 3], ...)` makes a test of each `CASE(name)` in `c/file.c`. It runs at every
/// size with MPICH's ABI, and at the last with each of the others.
macro_rules! cases {
    ($file:ident: $($(#[$attribute:meta])* $name:ident on $sizes:expr),+ $(,)?) => {
        mod $file {
            $(#[test] $(#[$attribute])* fn $name() {
                $crate::harness::passes(stringify!($file), stringify!($name), &$sizes);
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
    // Hydra may exit with 0 after a spawned rank has died, and then only says so.
    let succeeded = status.success() && !stdout.contains("BAD TERMINATION");
    assert!(succeeded, "{command:?}: {status}\n{stdout}{stderr}");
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

/// A C compiler for `abi`. A prefix has no header for Open MPI's, which only its programs use.
fn compiler(abi: Abi) -> Command {
    let wrapper = if abi == Abi::Standard { "bin/mpicc_abi" } else { "bin/mpicc" };
    let mut compiler =
        command(if abi == Abi::OpenMpi { "cc".into() } else { prefix().join(wrapper) });
    if abi == Abi::OpenMpi {
        let include = Path::new(SCRATCH).join("open_mpi");
        fs::create_dir_all(&include).unwrap();
        fs::write(include.join("mpi.h"), rondo_abi::header(abi)).unwrap();
        compiler.arg("-I").arg(include).arg("-Wl,--no-as-needed");
        compiler.arg(prefix().join("lib/openmpi/libmpi.so.40"));
    }
    compiler.env("MPICH_CC", "cc");
    compiler
}

/// `c/FILE.c`, built once for each ABI.
pub fn program_for(abi: Abi, file: &str) -> PathBuf {
    static BUILT: LazyLock<Mutex<HashSet<PathBuf>>> = LazyLock::new(Mutex::default);
    let suffix = if abi == Abi::Mpich { String::new() } else { format!("-{abi:?}") };
    let program = Path::new(SCRATCH).join(format!("mpi-{file}{suffix}"));
    let mut built = BUILT.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    if !built.contains(&program) {
        let mut cc = compiler(abi);
        cc.args(["-std=gnu11", "-O1", "-Wall", "-Werror", "-pthread", "-o"]).arg(&program);
        // A profile's tests need lines in this one, and the other programs' symbols.
        cc.args((file == "planted").then_some("-g"));
        succeeds(cc.arg(format!("{SOURCES}/{file}.c")).arg("-lm"));
        built.insert(program.clone());
    }
    program
}

pub fn program(file: &str) -> PathBuf {
    program_for(Abi::Mpich, file)
}

/// The command that runs a case of `c/FILE.c`. Give it settings as `RONDO_*` variables.
pub fn job_for(abi: Abi, file: &str, case: &str, ranks: u32) -> Command {
    let mut job = command(prefix().join("bin/mpiexec"));
    job.args(["-n", &ranks.to_string()]).arg(program_for(abi, file)).arg(case);
    job
}

pub fn job(file: &str, case: &str, ranks: u32) -> Command {
    job_for(Abi::Mpich, file, case, ranks)
}

/// What [`cases`] runs.
pub fn passes(file: &str, case: &str, sizes: &[u32]) {
    let others = [Abi::Standard, Abi::OpenMpi].map(|abi| (abi, sizes[sizes.len() - 1]));
    let others = others.into_iter().filter(|_| std::env::var_os("PEER_MPI").is_none());
    for (abi, ranks) in sizes.iter().map(|&ranks| (Abi::Mpich, ranks)).chain(others) {
        let mut job = job_for(abi, file, case, ranks);
        // The cases' middle sizes are then eager in some jobs, and not in others.
        succeeds(job.envs((ranks % 2 == 1).then_some(("RONDO_EAGER_LIMIT", "64K"))));
    }
}
