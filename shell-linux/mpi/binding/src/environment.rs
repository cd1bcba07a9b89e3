//! Starting and ending, and questions about the library (MPI 4.1, 9.1, 9.6 and 11.2).

use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use crate::comm::Comm;
use crate::frame::entry::Model;
use crate::frame::*;
use crate::{p2p, session};

/// A thread level, and the thread that was given it.
type Threads = (Constant, libc::pthread_t);

/// Those of `MPI_Init`. A process calls it once, however many lives its runtime has.
static WORLD: OnceLock<Threads> = OnceLock::new();
/// Those of the process's first start, which may be a session's.
static FIRST: OnceLock<Threads> = OnceLock::new();
/// Stored with `Release`, which pairs with the `Acquire` in `is_finalized`.
static FINALIZED: AtomicBool = AtomicBool::new(false);

pub(crate) fn is_initialized() -> bool {
    WORLD.get().is_some()
}

pub(crate) fn is_finalized() -> bool {
    FINALIZED.load(Acquire)
}

/// Whether the predefined communicators exist.
pub(crate) fn has_world() -> bool {
    is_initialized() && !is_finalized()
}

fn threads() -> &'static Threads {
    WORLD.get().unwrap_or_else(|| FIRST.wait())
}

pub(crate) fn this_thread() -> libc::pthread_t {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::pthread_self() }
}

/// What a process does once, whichever model it begins with.
pub(crate) fn first_start(level: Constant) -> Result {
    FIRST.get_or_init(|| (level, this_thread()));
    process().job().name_communicators_with(crate::comm::name_of);
    crate::topology::cartesian::find_hardware()
}

/// Gives the thread level.
fn start(required: Constant) -> Result<Constant> {
    ensure!(!is_initialized(), ERR_OTHER, "a process can call MPI_Init only once");
    let level = entry::enter(Model::World(required))?;
    let is_first = WORLD.set((level, this_thread())).is_ok();
    ensure!(is_first, ERR_OTHER, "two threads have started MPI at once");
    Ok(level)
}

pub fn init(_argc: *mut i32, _argv: *mut *mut *mut u8) -> Result {
    start(THREAD_SINGLE).map(drop)
}

/// The standard gives the nearest thread level that there is (MPI 4.1, 11.2.1).
pub(crate) fn nearest_level(required: Int) -> Constant {
    required.constant.unwrap_or(if required.number < 0 { THREAD_SINGLE } else { THREAD_MULTIPLE })
}

pub fn init_thread(
    _argc: *mut i32,
    _argv: *mut *mut *mut u8,
    required: Int,
    provided: Out<Int>,
) -> Result {
    let level = nearest_level(required);
    provided.set(start(level)?);
    Ok(())
}

pub fn finalize() -> Result {
    ensure!(is_initialized(), ERR_OTHER, "MPI_Init has not been called");
    ensure!(!is_finalized(), ERR_OTHER, "a process can call MPI_Finalize only once");
    crate::attribute::clear_predefined()?;
    let of_sessions = session::contexts_of_all();
    p2p::buffered::release_all_but(&of_sessions.clone().unwrap_or_default())?;
    process().finish_world(of_sessions.as_ref())?;
    entry::leave()?;
    FINALIZED.store(true, Release);
    names::Comms::ALL.iter().for_each(|&name| Comm::table().retire(name));
    Ok(())
}

pub fn initialized(flag: Out<bool>) -> Result {
    flag.set(is_initialized());
    Ok(())
}

pub fn finalized(flag: Out<bool>) -> Result {
    flag.set(is_finalized());
    Ok(())
}

pub fn query_thread(provided: Out<Int>) -> Result {
    provided.set(threads().0);
    Ok(())
}

pub fn is_thread_main(flag: Out<bool>) -> Result {
    flag.set(threads().1 == this_thread());
    Ok(())
}

pub fn abort(_comm: CommHandle, code: i32) -> Result {
    exit(code)
}

/// Prints a line of Rondo's own.
pub(crate) fn say(what: &str) {
    let rank = entry::has_started().then(|| format!("rank {}: ", process().job().rank()));
    // In one piece, so that the ranks' lines do not mix.
    _ = io::stderr().write_all(format!("rondo: {}{what}\n", rank.unwrap_or_default()).as_bytes());
}

/// Says why, and ends the job with the number of `class` as its status.
pub(crate) fn fail(why: &str, class: Class) -> ! {
    say(why);
    exit((entry::abi().code)(class.into()))
}

fn exit(status: i32) -> ! {
    if is_running() { process().job().abort(status) } else { std::process::exit(status) }
}

/// What `MPI_INFO_ENV` says about the job.
pub(crate) fn description() -> Vec<(&'static str, String)> {
    if !entry::has_started() {
        return Vec::new();
    }
    vec![
        ("maxprocs", process().job().size().to_string()),
        ("thread_level", threads().0.c_name()),
        (session::MEMORY_KINDS, session::memory_kinds(Handle::NULL)),
    ]
}

pub fn get_version(version: Out<i32>, subversion: Out<i32>) -> Result {
    let (major, minor) = entry::abi().mpi_version;
    version.set(major);
    subversion.set(minor);
    Ok(())
}

pub fn get_library_version(text: OutText, length: Out<i32>) -> Result {
    length.set(text.set(concat!("Rondo ", env!("CARGO_PKG_VERSION"))));
    Ok(())
}

pub(crate) fn host_name() -> Vec<u8> {
    let mut name = [0u8; 256];
    // SAFETY: the buffer is longer than the length given, so it stays terminated.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    name.into_iter().take_while(|&byte| byte != 0).collect()
}

pub fn get_processor_name(name: OutText, length: Out<i32>) -> Result {
    length.set(name.set(host_name()));
    Ok(())
}

/// Rondo cannot reach a GPU's memory.
pub fn no_gpu() -> i32 {
    0
}

pub fn gpu_query_support(_kind: i32, supported: Out<bool>) -> Result {
    supported.set(false);
    Ok(())
}

/// Counts from its first call, so that it keeps its precision in a program's `float`.
pub fn wtime() -> f64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_secs_f64()
}

pub fn wtick() -> f64 {
    let mut tick = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `tick` is writable. The clock is the one behind `Instant`.
    unsafe { libc::clock_getres(libc::CLOCK_MONOTONIC, &mut tick) };
    Duration::new(tick.tv_sec as u64, tick.tv_nsec as u32).as_secs_f64()
}
