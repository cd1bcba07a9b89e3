//! What the ranks of the tests do. [`rank`] is their `main`.

use std::time::Duration;
use std::{env, fs, process, thread};

use crate::process::Process;
use crate::{Collectives, Comm, StartError, Sum, Tag};

/// Names the case that a rank runs.
pub(super) const CASE: &str = "_RONDO_TEST_CASE";

#[test]
#[ignore = "the other tests run it as a rank"]
fn rank() {
    let Ok(case) = env::var(CASE) else { return };
    match case.split_once(' ').unwrap_or((&case, "")) {
        ("lives", _) => lives(),
        ("many", _) => many(),
        ("threads", _) => threads(),
        ("profile", _) => profile(),
        ("between", how) => ends_between_lives(how),
        ("second", how) => ends_in_the_second_life(how),
        ("pipe", _) => closes_a_pipe_after_finishing(),
        _ => panic!("there is no case {case}"),
    }
    process::exit(0);
}

/// A small and a large message round the ring, and a reduction, whose values depend on `life`.
fn communicate(world: &Comm, life: u32) {
    let (rank, size) = (world.rank(), world.size());
    let (left, right) = ((rank + size - 1) % size, (rank + 1) % size);
    for len in [1, 100_000] {
        let (sent, mut received) = (vec![life + rank; len], vec![0; len]);
        world.sendrecv(&sent, right, &mut received, left, Tag(0)).unwrap();
        assert!(received.iter().all(|value| *value == life + left));
    }
    let mut total = [0];
    world.allreduce(&[life], &mut total, Sum).unwrap();
    assert_eq!(total, [life * size]);
}

fn start() -> (&'static Process, Comm) {
    let process = Process::start(false).unwrap();
    (process, Comm::world(&process.runtime))
}

fn live(life: u32) {
    let (process, world) = start();
    communicate(&world, life);
    process.leave().unwrap();
}

/// A user before, beside and after the world model.
fn lives() {
    live(1);
    let (process, comm) = start();
    let world = crate::init().unwrap();
    // Leaving waits for no other rank, so their counts may differ.
    for _ in 0..world.rank() {
        assert!(std::ptr::eq(start().0, process));
        process.leave().unwrap();
    }
    communicate(&world, 2);
    drop(world);
    communicate(&comm, 3);
    process.leave().unwrap();
    process.leave().unwrap();
    assert!(matches!(crate::init(), Err(StartError::Again)));
    live(4);
    for _ in 0..comm.rank() {
        start().0.leave().unwrap();
    }
}

/// The process's threads, descriptors, mappings, and bytes from `malloc`.
fn holdings() -> [usize; 4] {
    let entries = |path| fs::read_dir(path).unwrap().count();
    let mappings = fs::read_to_string("/proc/self/maps").unwrap().lines().count();
    // A thread that has been joined leaves the list a moment later.
    thread::sleep(Duration::from_millis(100));
    // SAFETY: it has no preconditions.
    let allocated = unsafe { libc::mallinfo() }.uordblks as usize;
    [entries("/proc/self/task"), entries("/proc/self/fd"), mappings, allocated]
}

fn many() {
    // The C library keeps the stack of a thread that has ended, so the first lives need a helper too.
    let live = |life| {
        let (process, _) = start();
        process.runtime.waiter().helper.wake();
        live(life);
        process.leave().unwrap();
    };
    (0..20).for_each(live);
    let before = holdings();
    (20..220).for_each(live);
    let after = holdings();
    // No rank goes on to new peers, and so to new connections, before all have counted.
    live(220);
    assert_eq!(before[..2], after[..2]);
    // A pool's first use, which may come in any life, splits its reserved addresses in three.
    assert!(
        after[2] < before[2] + 20 && after[3] < before[3] + 200 * 16,
        "{before:?} grew to {after:?}"
    );
    // A send still completes before its receive is posted, so no eager credit has been lost.
    let (process, world) = start();
    let peer = (world.rank() + world.size() / 2) % world.size();
    world.send(&[1u8], peer, Tag(0)).unwrap();
    world.recv(&mut [0u8], None, Tag(0)).unwrap();
    process.leave().unwrap();
}

fn threads() {
    let (process, _) = start();
    assert!(!Process::start(true).unwrap().allows_threads());
    (0..2).for_each(|_| process.leave().unwrap());

    assert!(Process::start(true).unwrap().allows_threads());
    let exchange = |tag| {
        let (process, world) = start();
        for round in 0..500 {
            let (peer, mut theirs) = (1 - world.rank(), [0]);
            world.sendrecv(&[round], peer, &mut theirs, peer, Tag(tag)).unwrap();
            assert_eq!(theirs, [round]);
        }
        process.leave().unwrap();
    };
    thread::scope(|scope| (0..3).for_each(|tag| _ = scope.spawn(move || exchange(tag))));
    process.leave().unwrap();
    thread::spawn(|| live(3)).join().unwrap();
    assert!(process.allows_threads());
}

fn profile() {
    for name in ["first", "second"] {
        let (process, world) = start();
        let region = crate::profile::region(name);
        world.barrier().unwrap();
        drop(region);
        process.leave().unwrap();
        drop(crate::profile::region("between"));
    }
}

fn end(how: &str, process: &Process) -> ! {
    // SAFETY: each call ends the process.
    unsafe {
        match how {
            "abort" => process.job().abort(42),
            "exit" => process::exit(3),
            "succeed" => process::exit(0),
            "_exit" => libc::_exit(0),
            _ => libc::_exit(libc::raise(libc::SIGKILL)),
        }
    }
}

/// Rank 0 ends once it has finished for the second time, and the others work on for a while.
fn ends_between_lives(how: &str) {
    live(1);
    let (process, world) = start();
    process.finish().unwrap();
    if world.rank() == 0 {
        end(how, process);
    }
    thread::sleep(Duration::from_millis(700));
    println!("rank {} went on", world.rank());
}

/// Rank 0 ends while the others wait for it, or waits too, or never begins the second life.
fn ends_in_the_second_life(how: &str) {
    let (process, world) = start();
    process.leave().unwrap();
    if world.rank() == 0 && how == "absent" {
        return;
    } else if world.rank() == 0 && how == "fail" {
        end("exit", process);
    }
    live(2);
    start();
    if world.rank() == 0 && how != "wait" {
        end(how, process);
    }
    world.recv(&mut [0u8], 0, Tag(7)).unwrap();
}

/// Nothing that finishing leaves in the background may hold the program's descriptors.
fn closes_a_pipe_after_finishing() {
    let mut ends = [0; 2];
    // SAFETY: there is room for two descriptors, and for the one byte that is asked for.
    unsafe {
        assert_eq!(libc::pipe(ends.as_mut_ptr()), 0);
        live(1);
        libc::close(ends[1]);
        assert_eq!(libc::read(ends[0], [0u8].as_mut_ptr().cast(), 1), 0);
    }
}
