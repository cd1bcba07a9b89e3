//! Programs with the README's `main`, on ranks that start and end as a real program's do.

use std::error::Error;
use std::process::{self, ExitCode, Termination};
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::test::Test;
use crate::{ANY_SOURCE, Collectives, Tag, World};

type Main = Result<(), Box<dyn Error>>;

/// Runs `body` after `init` as Rust runs `main`, and gives the job's status and all that it said.
fn run_main(test: Test, body: impl FnOnce(&World) -> Main) -> Option<(u8, String)> {
    let main = || -> Main {
        let world = crate::init()?;
        body(&world)
    };
    let outcome = test.launch(|| process::exit((main().report() != ExitCode::SUCCESS).into()))?;
    let said = String::from_utf8_lossy(&outcome.output);
    Some((outcome.status, format!("{said}{}", outcome.failure.unwrap_or_default())))
}

#[test]
fn an_error_on_one_rank_is_printed_and_ends_the_job() {
    let others: [fn(&World) -> Main; 3] = [
        |world| Ok(world.barrier()?),
        |world| Ok(world.recv(&mut [0u8], ANY_SOURCE, None).map(drop)?),
        |world| loop {
            world.try_probe(1, None)?;
        },
    ];
    for (other, detection) in others.into_iter().zip(["on", "off", "on"]) {
        let ended =
            run_main(Test::new(3).set("deadlock_detection", detection), |world| {
                match world.rank() {
                    1 => Ok(world.send(&[0u8], 7, Tag(0))?),
                    _ => other(world),
                }
            });
        if let Some((status, said)) = ended {
            assert!(said.contains("[1] Error: rank 7 is not in a communicator of 3"), "{said}");
            assert!(status == 1 && !said.contains("deadlock"), "{status}: {said}");
        }
    }
}

#[test]
fn a_rank_that_skips_a_collective_and_succeeds_is_still_a_deadlock() {
    let skips = |world: &World| match world.rank() {
        0 => Ok(world.barrier()?),
        _ => Ok(()),
    };
    if let Some((status, said)) = run_main(Test::new(2), skips) {
        assert!(status == 125 && said.contains("the drop of World"), "{status}: {said}");
    }
}

#[test]
fn the_drop_waits_for_ranks_that_compute_or_communicate() {
    Test::new(3).run_bare(|| {
        let world = crate::init().unwrap();
        // SAFETY: it has no preconditions.
        let mark = std::env::temp_dir().join(format!("rondo-drop-{}", unsafe { libc::getppid() }));
        let (rank, began) = (world.rank(), Instant::now());
        let (mut going, mut theirs) = ([1u8], [1u8]);
        while rank != 0 && going[0] & theirs[0] == 1 {
            going[0] = (began.elapsed() < Duration::from_millis(1600)).into();
            world.sendrecv(&going, 3 - rank, &mut theirs, 3 - rank, Tag(0)).unwrap();
            thread::sleep(Duration::from_millis(5));
        }
        if rank == 1 {
            thread::sleep(Duration::from_millis(1600));
            fs::write(&mark, "").unwrap();
        }
        drop(world);
        assert!(rank != 0 || fs::remove_file(mark).is_ok(), "the drop returned too soon");
    });
}
