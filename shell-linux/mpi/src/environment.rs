//! Starting and ending, and questions about the library (MPI 4.1, 9.1, 9.6 and 11.2).

use std::io::{self, Write};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use rondo::raw::Process;
use rondo_abi::*;

use crate::frame::*;
use crate::info::Info;
use crate::{p2p, request};

const LEVELS: [&str; 4] = ["SINGLE", "FUNNELED", "SERIALIZED", "MULTIPLE"];

/// The kinds of memory that buffers may be in (MPI 4.1, 11.4.3).
pub(crate) const MEMORY_KINDS: &str = "mpi,system";

/// The thread level, and the thread that started MPI.
static THREADS: OnceLock<(i32, libc::pthread_t)> = OnceLock::new();

/// Run by the loader, so that no call can unwind into C: a panic ends the job where it happens.
#[used]
#[unsafe(link_section = ".init_array")]
static SET_PANIC_HOOK: extern "C" fn() = {
    extern "C" fn set() {
        std::panic::set_hook(Box::new(|panic| fail(&format!("the library {panic}"), ERR_INTERN)));
    }
    set
};

fn this_thread() -> libc::pthread_t {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::pthread_self() }
}

fn start(level: i32) -> Result {
    ensure!(!entry::has_started(), ERR_OTHER, "a process can start MPI only once");
    // The launcher cannot see into a script or a Python module, so look for Open MPI here too.
    // SAFETY: the name is terminated.
    let foreign = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"ompi_mpi_comm_world".as_ptr()) };
    ensure!(
        foreign.is_null(),
        ERR_OTHER,
        "this program was built against Open MPI, and Rondo has MPICH's ABI: rebuild it with \
         \"$(rondo prefix)/bin/mpicc\", or install its build for MPICH"
    );
    let threads = level == THREAD_MULTIPLE;
    let process = Process::start(threads).map_err(|error| Error::new(ERR_OTHER, || error))?;
    THREADS.get_or_init(|| (level, this_thread()));
    process.job().name_communicators_with(crate::comm::name_of);
    entry::start(process, threads);
    crate::conversions::tell_fortran();
    crate::topology::cartesian::find_hardware()
}

pub(crate) fn init(_argc: *mut i32, _argv: *mut *mut *mut u8) -> Result {
    start(THREAD_SINGLE)
}

pub(crate) fn init_thread(
    _argc: *mut i32,
    _argv: *mut *mut *mut u8,
    required: i32,
    provided: Out<i32>,
) -> Result {
    // The standard gives the nearest level that there is (MPI 4.1, 11.2.1).
    let level = required.clamp(THREAD_SINGLE, THREAD_MULTIPLE);
    provided.set(level);
    start(level)
}

pub(crate) fn finalize() -> Result {
    crate::attribute::clear_predefined()?;
    p2p::buffered::flush_all()?;
    request::detach_orphans()?;
    process().finish()?;
    entry::finish();
    Ok(())
}

pub(crate) fn initialized(flag: Out<i32>) -> Result {
    flag.set(entry::has_started());
    Ok(())
}

pub(crate) fn finalized(flag: Out<i32>) -> Result {
    flag.set(entry::has_started() && !is_running());
    Ok(())
}

pub(crate) fn query_thread(provided: Out<i32>) -> Result {
    provided.set(THREADS.wait().0);
    Ok(())
}

pub(crate) fn is_thread_main(flag: Out<i32>) -> Result {
    flag.set(THREADS.wait().1 == this_thread());
    Ok(())
}

pub(crate) fn abort(_comm: CommHandle, code: i32) -> Result {
    exit(code)
}

/// Prints a line of Rondo's own.
pub(crate) fn say(what: &str) {
    let rank = entry::has_started().then(|| format!("rank {}: ", process().job().rank()));
    // In one piece, so that the ranks' lines do not mix.
    _ = io::stderr().write_all(format!("rondo: {}{what}\n", rank.unwrap_or_default()).as_bytes());
}

/// Says why, and ends the job.
pub(crate) fn fail(why: &str, status: i32) -> ! {
    say(why);
    exit(status)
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
        ("thread_level", format!("MPI_THREAD_{}", LEVELS[THREADS.wait().0 as usize])),
        ("mpi_memory_alloc_kinds", MEMORY_KINDS.to_owned()),
    ]
}

pub(crate) fn get_version(version: Out<i32>, subversion: Out<i32>) -> Result {
    version.set(VERSION);
    subversion.set(SUBVERSION);
    Ok(())
}

pub(crate) fn get_library_version(text: OutText, length: Out<i32>) -> Result {
    length.set(text.set(concat!("Rondo ", env!("CARGO_PKG_VERSION")), MAX_LIBRARY_VERSION_STRING));
    Ok(())
}

/// This library does not have the standard ABI of MPI 5.
pub(crate) fn abi_get_version(major: Out<i32>, minor: Out<i32>) -> Result {
    major.set(-1);
    minor.set(-1);
    Ok(())
}

pub(crate) fn host_name() -> Vec<u8> {
    let mut name = [0u8; 256];
    // SAFETY: the buffer is longer than the length given, so it stays terminated.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    name.into_iter().take_while(|&byte| byte != 0).collect()
}

pub(crate) fn get_processor_name(name: OutText, length: Out<i32>) -> Result {
    length.set(name.set(host_name(), MAX_PROCESSOR_NAME));
    Ok(())
}

/// The standard lets a library name no kinds of hardware (MPI 4.1, 9.1.2).
pub(crate) fn get_hw_resource_info(info: Out<InfoHandle>) -> Result {
    info.set(Info::default().register()?);
    Ok(())
}

/// Rondo cannot reach a GPU's memory.
pub(crate) fn no_gpu() -> i32 {
    0
}

pub(crate) fn gpu_query_support(_kind: i32, supported: Out<i32>) -> Result {
    supported.set(no_gpu());
    Ok(())
}

/// Counts from its first call, so that it keeps its precision in a program's `float`.
pub(crate) fn wtime() -> f64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_secs_f64()
}

pub(crate) fn wtick() -> f64 {
    let mut tick = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `tick` is writable. The clock is the one behind `Instant`.
    unsafe { libc::clock_getres(libc::CLOCK_MONOTONIC, &mut tick) };
    Duration::new(tick.tv_sec as u64, tick.tv_nsec as u32).as_secs_f64()
}
