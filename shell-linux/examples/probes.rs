//! What one leg of an 8-byte ping-pong costs: a receive, and the send that answers it.
//! `benches/probes.sh` runs this with and without the profiler's probes.
//!
//! - `rondo run -n 2 probes count [LIBMPI]` prints the leg's instructions when its message is there.
//! - `probes time [LIBMPI]` prints the nanoseconds of one call, with a rank that talks to itself.
//!
//! Given the path of a `libmpi.so`, it calls that and not the Rust API.

use std::error::Error;
use std::ffi::c_int;
use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{env, ptr, thread};

use rondo::Tag;
use rondo::counters::{Metric, Setup};
use rondo_core::pmu::{Quantity, Source};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    let is_timed = env::args().nth(1).ok_or("usage: probes count|time [LIBMPI]")? == "time";
    let Some(path) = env::args_os().nth(2) else {
        let world = rondo::init()?;
        let send = |word: &u64, to| world.send(std::slice::from_ref(word), to, Tag(0)).unwrap();
        let receive = |word: &mut u64, from| {
            _ = world.recv(std::slice::from_mut(word), from, Tag(0)).unwrap()
        };
        return measure(is_timed, world.rank(), send, receive);
    };

    // The handles are those of MPICH's ABI.
    const WORLD: c_int = 0x4400_0000;
    const BYTE: c_int = 0x4c00_010d;
    const IGNORE_STATUS: usize = 1;
    type Send = extern "C" fn(&u64, c_int, c_int, u32, c_int, c_int) -> c_int;
    type Receive = extern "C" fn(&mut u64, c_int, c_int, u32, c_int, c_int, usize) -> c_int;
    // SAFETY: the library has MPICH's ABI, and these are its prototypes.
    unsafe {
        let library = libloading::Library::new(path)?;
        let (send, receive) =
            (*library.get::<Send>(b"MPI_Send")?, *library.get::<Receive>(b"MPI_Recv")?);
        let mut rank = 0;
        library.get::<extern "C" fn(*mut (), *mut ()) -> c_int>(b"MPI_Init")?(
            ptr::null_mut(),
            ptr::null_mut(),
        );
        library.get::<extern "C" fn(c_int, &mut u32) -> c_int>(b"MPI_Comm_rank")?(WORLD, &mut rank);
        let send = |word: &u64, to| _ = send(word, 8, BYTE, to, 0, WORLD);
        let receive =
            |word: &mut u64, from| _ = receive(word, 8, BYTE, from, 0, WORLD, IGNORE_STATUS);
        measure(is_timed, rank, send, receive)?;
        library.get::<extern "C" fn() -> c_int>(b"MPI_Finalize")?();
        std::mem::forget(library);
    }
    Ok(())
}

fn measure(
    is_timed: bool,
    rank: u32,
    send: impl Fn(&u64, u32),
    receive: impl Fn(&mut u64, u32),
) -> Result {
    let (peer, mut word) = (if is_timed { rank } else { 1 - rank }, 0);
    let mut leg = || {
        receive(black_box(&mut word), peer);
        send(black_box(&word), peer);
    };
    // Each rank has a ball of its own, so one is waiting whenever a leg begins.
    send(&0, peer);
    let least = if is_timed { nanoseconds(&mut leg) } else { instructions(&mut leg)? };
    receive(&mut word, peer);
    if rank == 0 {
        println!("{least}");
    }
    Ok(())
}

fn nanoseconds(leg: &mut impl FnMut()) -> u64 {
    const LEGS: u64 = 500;
    let batch = |_| {
        let start = Instant::now();
        (0..LEGS).for_each(|_| leg());
        start.elapsed().as_nanos() as u64 / (2 * LEGS)
    };
    (0..1000).map(batch).min().unwrap_or_default()
}

/// The least of several legs is one that neither waited nor returned ring space.
fn instructions(leg: &mut dyn FnMut()) -> Result<u64> {
    let setup =
        Setup::new(Some(Source::Step), Source::Step, &[Metric::Portable(Quantity::Instructions)])?;
    let count = |work: &mut dyn FnMut()| {
        Ok::<_, Box<dyn Error>>(setup.count(work)?[0].value().ok_or("no count")?)
    };
    let (empty, mut least) = (count(&mut || {})?, u64::MAX);
    for _ in 0..10 {
        thread::sleep(Duration::from_millis(50));
        least = least.min(count(leg)? - empty);
    }
    Ok(least)
}
