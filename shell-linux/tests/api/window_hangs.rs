//! Deadlock reports name epochs and locks.

use rondo::{Collectives, Error, Tag, Window, World};

use crate::windows::{choose_path, jobs};

/// Checks that `body` deadlocks on each path, with a report that has all of `phrases` and no
/// message or communicator of the window's own.
fn deadlocks(ranks: u32, phrases: &[&str], body: impl Fn(&World, Window<u8>) -> Result<(), Error>) {
    for job in jobs(ranks) {
        job.run_failing(
            |world| {
                choose_path(world);
                Ok(body(world, world.window(1, 0)?)?)
            },
            |failure| {
                let report = &failure.report;
                assert_eq!(failure.status, 125, "{report}");
                phrases.iter().for_each(|it| assert!(report.contains(it), "{it:?} in\n{report}"));
                assert!(!report.contains("communicator") && !report.contains("Near"), "{report}");
            },
        );
    }
}

#[test]
fn two_locks_are_taken_in_opposite_orders() {
    let report = "\
rank 0: in Window::lock
    waits for an exclusive lock on rank 1 of window 0.1, which is held by rank 1
    holds an exclusive lock on rank 0 of window 0.1
rank 1: in Window::lock
    waits for an exclusive lock on rank 0 of window 0.1, which is held by rank 0
    holds an exclusive lock on rank 1 of window 0.1

Cycle, in which each waits for the next: rank 0 -> rank 1 -> rank 0";
    deadlocks(2, &[report], |world, window| {
        window.lock(world.rank(), |_| {
            world.barrier()?;
            window.lock(1 - world.rank(), |_| Ok(()))
        })
    });
}

#[test]
fn the_holder_of_all_locks_waits_for_a_message() {
    let phrases = [
        "holds a shared lock on every rank of window 0.1",
        "waits for an exclusive lock on rank 2 of window 0.1, which is held by rank 0",
        "rank 0 -> rank 1 -> rank 0",
    ];
    deadlocks(3, &phrases, |world, window| match world.rank() {
        0 => window.lock_all(|epoch| {
            epoch.load(2, 0)?;
            world.barrier()?;
            world.recv(&mut [0u8], 1, Tag(0)).map(drop)
        }),
        1 => world.barrier().and_then(|()| window.lock(2, |epoch| epoch.load(2, 0).map(drop))),
        _ => world.barrier().and_then(|()| window.free()),
    });
}

#[test]
fn a_start_has_no_post() {
    let phrases = [
        "waits for rank 1 to post on window 0.1",
        "waits for rank 0 to complete its access to window 0.1",
        "is in the exposure epoch of a post on window 0.1",
        "has made no start for the post of rank 2 on window 0.1",
        "rank 0 -> rank 1 -> rank 0",
    ];
    deadlocks(3, &phrases, |world, window| match world.rank() {
        0 => window.access(&[1, 2], |epoch| epoch.put(&[1], 1, 0)),
        1 => world.recv(&mut [0u8], 0, Tag(0)).map(drop),
        _ => window.expose(&[0], || Ok(())),
    });
}

#[test]
fn one_rank_skips_a_fence() {
    let phrases = [
        "ranks 0-1: in Window::fence\n    waits for all ranks to fence or free window 0.1",
        "rank 2: in the drop of World",
    ];
    deadlocks(
        3,
        &phrases,
        |world, window| {
            if world.rank() == 2 { Ok(()) } else { window.fence(|_| Ok(())) }
        },
    );
}

#[test]
fn a_shared_lock_waits_in_line_behind_an_exclusive_one() {
    let phrases = [
        "holds a shared lock on rank 0 of window 0.1",
        "a shared lock on rank 0 of window 0.1, which is held by rank 0, in line behind rank 1",
        "rank 0 -> rank 2 -> rank 0",
    ];
    deadlocks(3, &phrases, |world, window| match world.rank() {
        0 => window.lock_shared(0, |_| {
            world.barrier()?;
            world.recv(&mut [0u8], 2, Tag(0)).map(drop)
        }),
        1 => world.barrier().and_then(|()| window.lock(0, |_| Ok(()))),
        // It gets the lock for as long as rank 1 has not asked.
        _ => world.barrier().and_then(|()| {
            loop {
                window.lock_shared(0, |_| Ok(()))?
            }
        }),
    });
}
