use std::time::{Duration, Instant};

use rondo::test::Test;
use rondo::{Collectives, Error, InPlace, Max, Op, Sum, Tag, Window, WindowError, World};
use rondo_core::rma;

/// A job whose ranks map each other's windows, and one that [`choose_path`] leaves only packets.
pub fn jobs(ranks: u32) -> [Test; 2] {
    let unmapped = Test::new(ranks).set("node_buffer_memory", 0).set("window_copy_min", "never");
    [Test::new(ranks), unmapped]
}

/// Without node buffers, a window can be mapped only if the node's file may grow.
pub fn choose_path(world: &World) {
    if world.raw().0.settings().windows.window_copy_min.is_none() {
        let limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: it only reads the limit.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) }, 0);
    }
}

fn on_each_path(ranks: u32, body: impl Fn(&World) -> rondo::test::Result) {
    for job in jobs(ranks) {
        job.run(|world| {
            choose_path(world);
            body(world)
        });
    }
}

#[test]
fn the_two_paths_differ() {
    on_each_path(2, |world| {
        let (runtime, comm) = world.raw();
        let memory = rma::Memory::Allocated { size: 1, alignment: 1 };
        // SAFETY: no memory is given.
        let window = unsafe { rma::Window::new(runtime, comm, Ok((memory, 1))) }?;
        let is_mapped = !window.part(1 - world.rank())?.base.is_null();
        assert_eq!(is_mapped, runtime.settings().windows.window_copy_min.is_some());
        Ok(())
    });
}

fn part<T: rondo::Pod>(window: &Window<T>, rank: u32, len: usize) -> Result<Vec<T>, Error> {
    let mut part = vec![T::zeroed(); len];
    window.lock_shared(rank, |epoch| epoch.get(&mut part, rank, 0))?;
    Ok(part)
}

#[test]
fn every_part_has_its_first_value_before_any_rank_has_the_window() {
    on_each_path(3, |world| {
        // Later windows get the memory of earlier ones.
        for round in 0..4u8 {
            let len = |rank: u32| [0, 1, 300_000][rank as usize];
            let window = world.window(len(world.rank()), [round, world.rank() as u8, 7])?;
            for rank in [2, 1, 0] {
                assert_eq!(window.part_len(rank)?, len(rank));
                let (part, value) = (part(&window, rank, len(rank))?, [round, rank as u8, 7]);
                assert!(part.iter().all(|element| *element == value), "rank {rank}");
            }
            window.free()?;
        }
        Ok(())
    });
}

#[test]
fn puts_and_gets_are_complete_when_their_epoch_ends() {
    for (ranks, len) in [(1, 5), (3, 5), (3, 100_000)] {
        on_each_path(ranks, |world| {
            let (rank, window) = (world.rank(), world.window(len + 2, 0u32)?);
            let (left, right) = ((rank + ranks - 1) % ranks, (rank + 1) % ranks);
            let data = |rank: u32, round: u32| Vec::from_iter((rank * 9 + round..).take(len));
            let framed = |rank, round| [&[0][..], &data(rank, round), &[0]].concat();
            let [first, second, third] = [1, 2, 3].map(|round| data(rank, round));

            let mut got = vec![9; len + 2];
            window.fence(|epoch| epoch.put(&first, right, 1))?;
            window.fence(|epoch| epoch.get(&mut got, rank, 0))?;
            assert!(got == framed(left, 1));
            window.expose(&[left], || window.access(&[right], |it| it.put(&second, right, 1)))?;
            assert!(part(&window, rank, len + 2)? == framed(left, 2));
            world.barrier()?;
            window.lock(right, |epoch| {
                epoch.put(&third, right, 1)?;
                epoch.flush()?;
                epoch.read(&mut got, right, 0)
            })?;
            assert!(got == framed(rank, 3));
            Ok(window.free()?)
        });
    }
}

#[test]
fn atomics_lose_nothing() {
    on_each_path(3, |world| {
        let (rank, window) = (i64::from(world.rank()), world.window(5, 0i64)?);
        let (own, mut drawn) = ([rank + 1], [0]);
        window.lock_all(|epoch| {
            for _ in 0..200 {
                drawn[0] += epoch.fetch_and_op(1, 0, 0, Sum)?;
                epoch.accumulate(&[1, -2], 0, 1, Sum)?;
                let mut seen = epoch.load(0, 3)?;
                while let found = epoch.compare_and_swap(seen, seen + 1, 0, 3)?
                    && found != seen
                {
                    seen = found;
                }
            }
            epoch.accumulate(&own, 0, 4, Max)
        })?;
        world.allreduce(InPlace, &mut drawn, Sum)?;
        assert_eq!(
            (drawn[0], part(&window, 0, 5)?),
            ((0..600).sum(), vec![600, 600, -1200, 600, 3])
        );

        // Each value that is swapped in comes out again, or stays.
        let mut out = [window.fence(|epoch| epoch.swap(1 << rank, 1, 0))?];
        world.allreduce(InPlace, &mut out, Sum)?;
        assert_eq!(out[0] + part(&window, 1, 1)?[0], 0b111);
        Ok(window.free()?)
    });
}

#[test]
fn an_exclusive_lock_keeps_the_others_out() {
    on_each_path(3, |world| {
        let window = world.window(1, 0.0f64)?;
        for _ in 0..100 {
            window.lock(1, |epoch| epoch.swap(epoch.load(1, 0)? + 0.5, 1, 0))?;
        }
        assert_eq!(window.fence(|epoch| epoch.load(1, 0))?, 150.0);
        Ok(window.free()?)
    });
}

#[test]
fn a_mistake_is_an_error_that_writes_nothing_and_leaves_the_window_usable() {
    on_each_path(2, |world| {
        let (peer, window) = (1 - world.rank(), world.window(4, 1.0f32)?);
        let past = window.fence(|epoch| epoch.put(&[2.0; 2], peer, 3)).unwrap_err();
        assert!(matches!(past, Error::Window(WindowError::Range { offset: 12, size: 16, .. })));
        window.lock(peer, |epoch| {
            for index in [4, usize::MAX / 4 + 1, usize::MAX] {
                let error = epoch.swap(2.0, peer, index).unwrap_err();
                assert!(matches!(error, Error::Window(WindowError::Range { .. })), "{error}");
            }
            assert!(epoch.put(&[2.0], 2, 0).unwrap_err().to_string().contains("rank 2"));
            assert!(epoch.accumulate(&[2.0], peer, 0, Op::BitOr).is_err());
            assert_eq!(epoch.compare_and_swap(1.0, 2.0, peer, 0), Err(WindowError::Type.into()));
            assert_eq!(window.lock(peer, |_| Ok(())), Err(WindowError::Locked(peer).into()));
            assert!(window.fence(|_| Ok(())).is_err());
            Ok(())
        })?;
        assert!(window.lock(2, |_| Ok(())).is_err() && window.access(&[2], |_| Ok(())).is_err());
        let inside = window.fence(|_| window.lock_all(|_| Ok(())));
        assert_eq!(inside, Err(WindowError::InEpoch("a fence").into()));
        assert!(window.expose(&[peer, peer], || Ok(())).is_err());
        world.barrier()?;
        assert_eq!(part(&window, peer, 4)?, [1.0; 4]);
        Ok(window.free()?)
    });
}

/// The outer epoch would complete the operation only after the inner one's borrows have ended.
#[test]
fn an_inner_epoch_cannot_use_the_lock_of_an_outer_one() {
    on_each_path(2, |world| {
        let window = world.window(1, 0u8)?;
        let refused = window.lock_shared(0, |_| window.lock_shared(1, |it| it.put(&[1], 0, 0)));
        assert!(matches!(refused, Err(Error::Window(WindowError::NoEpoch { rank: 0, .. }))));
        assert_eq!(window.fence(|epoch| epoch.load(0, 0))?, 0);
        Ok(window.free()?)
    });
}

#[test]
fn an_error_ends_its_epoch_and_completes_what_was_started() {
    on_each_path(2, |world| {
        let (peer, window) = (1 - world.rank(), world.window(50_000, 3u64)?);
        let mut got = vec![0; 50_000];
        let failed = window.lock(peer, |epoch| {
            epoch.get(&mut got, peer, 0)?;
            epoch.put(&[1], peer, 50_000)
        });
        assert!(failed.is_err() && got.iter().all(|element| *element == 3));
        assert_eq!(window.lock(world.rank(), |epoch| epoch.load(world.rank(), 0))?, 3);
        Ok(window.free()?)
    });
}

#[test]
fn a_window_that_one_rank_cannot_allocate_fails_on_all() {
    on_each_path(2, |world| {
        for len in [1 << 57, usize::MAX] {
            let error = world.window([1, len][world.rank() as usize], 0u64).unwrap_err();
            assert!(
                matches!(error, Error::Window(WindowError::NoMemory { rank: 1, .. })),
                "{error}"
            );
        }
        Ok(())
    });
}

#[test]
fn a_dropped_window_still_serves_the_other_ranks() {
    on_each_path(2, |world| {
        let window = world.window(1, 5u16)?;
        if world.rank() == 0 {
            drop(window);
            world.send(&[0u8; 0], 1, Tag(0))?;
        } else {
            world.recv(&mut [0u8; 0], 0, Tag(0))?;
            assert_eq!(window.lock(0, |epoch| epoch.swap(6, 0, 0))?, 5);
            assert_eq!(part(&window, 0, 1)?, [6]);
        }
        Ok(())
    });
}

#[test]
fn an_error_on_one_rank_is_reported_while_the_others_wait_for_it() {
    Test::new(3).run_failing(
        |world| {
            let window = world.window(1, 0u8)?;
            window.fence(|epoch| epoch.put(&[1], 0, usize::from(world.rank() == 1)))?;
            Ok(window.free()?)
        },
        |failure| assert!(failure.report.contains("[1] error: 1 bytes at offset 1"), "{failure:?}"),
    );
}

/// Rank 1 leaves MPI until rank 0, which has only its window to go through, makes a file.
#[test]
fn a_target_need_not_call_mpi() {
    on_each_path(2, |world| {
        // SAFETY: it has no preconditions.
        let launcher = unsafe { libc::getppid() };
        let done = format!("{}/api-window-{launcher}", env!("CARGO_TARGET_TMPDIR"));
        let (window, data) = (world.window(1 << 20, 0u64)?, Vec::from_iter(0..1 << 20));
        if world.rank() == 0 {
            std::thread::sleep(Duration::from_millis(20));
            window.lock(1, |epoch| epoch.put(&data, 1, 0))?;
            assert_eq!(window.lock_all(|epoch| epoch.fetch_and_op(0, 1, 9, Sum))?, 9);
            assert!(part(&window, 1, 1 << 20)? == data);
            std::fs::write(done, "")?;
        } else {
            let deadline = Instant::now() + Duration::from_secs(60);
            while std::fs::remove_file(&done).is_err() {
                assert!(Instant::now() < deadline, "rank 0 has not finished");
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        Ok(window.free()?)
    });
}

#[test]
fn a_failed_exposure_does_not_wait_for_origins_that_have_failed_too() {
    on_each_path(2, |world| {
        let (peer, window) = (1 - world.rank(), world.window(1, 0u8)?);
        assert!(window.expose(&[peer], || window.access(&[2], |_| Ok(()))).is_err());
        window.access(&[peer], |epoch| epoch.put(&[4], peer, 0))?;
        assert_eq!(window.fence(|epoch| epoch.load(world.rank(), 0))?, 4);
        Ok(window.free()?)
    });
}
