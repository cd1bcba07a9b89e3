//! What windows refuse, and what they promise besides their contents.

use std::cell::{Cell, RefCell};

use arbitrary::Unstructured;
use rondo_core::datatype::{Datatype, Primitive};
use rondo_core::op::Op;
use rondo_core::rma::{self, Completion, EpochKind, LockKind, Memory, Target, Update, Window};
use rondo_core::runtime::Buffer;
use rondo_core::seam::{Idle, Waiter};
use rondo_core::{Collectives, Comm, Error, WindowError};
use rondo_sim::job::{Packet, Runtime, Setup};

use crate::setup::{self, BLANK};

/// Ranks on nodes of `node_size`. With 0, only packets join them.
fn job(ranks: u32, node_size: u8) -> Setup {
    let mut setup = Setup::new(ranks);
    setup.window_paths.node_size = node_size;
    setup.window_paths.network = node_size != 0;
    setup
}

fn open(runtime: &Runtime, memory: Memory) -> Result<Window, Error> {
    // SAFETY: memory that a test gives outlives its job.
    unsafe { Window::new(runtime, runtime.world(), Ok((memory, 8))) }
}

fn allocated(runtime: &Runtime, size: u64) -> Window {
    open(runtime, Memory::Allocated { size, alignment: 8 }).unwrap()
}

fn put(
    runtime: &Runtime,
    window: &Window,
    rank: u32,
    at: i64,
    words: &'static [u64],
) -> Result<(), Error> {
    let datatype = &Datatype::of(Primitive::U64);
    let target = Target { rank, displacement: at, count: words.len() as u64, datatype };
    // SAFETY: the words are static.
    unsafe { window.put(runtime, &Buffer::source(words), &target) }
}

#[track_caller]
fn says<T>(result: Result<T, Error>, words: &str) {
    let sentence = result.err().expect("an error").to_string();
    assert!(sentence.contains(words), "{sentence}");
}

#[test]
fn calls_out_of_their_epochs_are_refused_and_change_nothing() {
    let program = |runtime: &Runtime| {
        let (window, all) = (allocated(runtime, 32), runtime.world().group());
        let other = 1 - runtime.world().rank();
        let outside = format!(
            "8 bytes at offset 16 of rank {other}'s part of window 0.1 are accessed outside an epoch"
        );
        says(put(runtime, &window, other, 2, &[1]), &outside);
        says(window.unlock(runtime, other), "has not locked");
        says(window.unlock_all(runtime), "no epoch that a lock of all ranks");
        says(window.flush(runtime, None, Completion::Local), "no epoch that a lock");
        says(window.complete(runtime), "no epoch that a start");
        says(window.wait(runtime), "no epoch that a post");
        says(window.lock(runtime, 2, LockKind::Shared, false), "rank 2 is not in");
        window.lock(runtime, other, LockKind::Exclusive, false)?;
        says(put(runtime, &window, 1 - other, 0, &[1]), "outside an epoch");
        says(put(runtime, &window, other, 3, &[1, 2]), "16 bytes at offset 24 are outside");
        says(put(runtime, &window, other, -1, &[1]), "at offset -8 are outside");
        says(put(runtime, &window, other, i64::MAX / 4, &[1]), "which has 32 bytes");
        says(window.lock(runtime, other, LockKind::Shared, false), "already");
        says(window.fence(runtime, false), "that a lock has begun");
        says(window.start(runtime, all, false), "that a lock has begun");
        says(window.lock_all(runtime, false), "that a lock has begun");
        // SAFETY: it fails.
        says(unsafe { window.free(runtime) }, "that a lock has begun");
        window.unlock(runtime, other)?;
        window.fence(runtime, false)?;
        put(runtime, &window, other, 3, &[7])?;
        says(window.lock(runtime, other, LockKind::Shared, false), "that a fence has begun");
        window.fence(runtime, true)?;
        says(put(runtime, &window, other, 2, &[1]), &outside);
        // SAFETY: the part has four words, and the window is not used after it is freed.
        unsafe {
            assert_eq!(window.part(1 - other)?.base.cast::<u64>().add(3).read(), 7);
            window.free(runtime)
        }
    };
    for node_size in [0, 2] {
        assert_eq!(setup::start(&job(2, node_size), 0).run(program).unwrap(), [Ok(()); 2]);
    }
}

#[test]
fn a_window_that_fails_on_one_rank_fails_on_all_and_leaves_nothing() {
    let job = setup::start(&job(3, 3), 0);
    let program = |runtime: &Runtime| {
        let is_odd = runtime.world().rank() == 1;
        let (size, alignment) = (if is_odd { 1 << 50 } else { 8 }, 8);
        says(open(runtime, Memory::Allocated { size, alignment }), "rank 1 has no memory");
        says(
            open(runtime, Memory::Shared { size, alignment, is_contiguous: true }),
            "rank 0 has no memory",
        );
        let own =
            if is_odd { Err(WindowError::refusal(1, 5).into()) } else { Ok((Memory::Dynamic, 1)) };
        // SAFETY: no memory is given.
        says(unsafe { Window::new(runtime, runtime.world(), own) }, "of rank 1 were refused");
    };
    job.run(program).unwrap();
    assert_eq!(job.window_resources(), 0);
}

#[test]
fn memory_is_attached_once_and_refused_once_it_is_detached() {
    let program = |runtime: &Runtime| {
        let (window, mut words) = (open(runtime, Memory::Dynamic)?, [0u64; 4]);
        let start = words.as_mut_ptr().cast::<u8>();
        let at = start.addr() as i64 / 8;
        // SAFETY: the words outlive the window.
        unsafe {
            window.attach(runtime, start, 16)?;
            window.attach(runtime, start.add(24), 8)?;
            says(window.attach(runtime, start.add(8), 16), "overlaps");
            says(allocated(runtime, 8).attach(runtime, start, 8), "only a dynamic window");
        }
        says(window.detach(runtime, start.wrapping_add(8)), "no memory is attached at");
        window.lock_all(runtime, false)?;
        put(runtime, &window, 0, at, &[1, 2])?;
        put(runtime, &window, 0, at + 1, &[5, 5, 5])?;
        says(window.flush(runtime, None, Completion::Remote), "24 bytes at address");
        window.detach(runtime, start)?;
        put(runtime, &window, 0, at, &[6])?;
        put(runtime, &window, 0, at + 3, &[4])?;
        says(window.unlock_all(runtime), "outside the memory that rank 0 has attached");
        // SAFETY: the window is not used again.
        unsafe { window.free(runtime).map(|()| start.cast::<[u64; 4]>().read()) }
    };
    assert_eq!(setup::start(&job(1, 1), 0).run(program).unwrap(), [Ok([1, 2, 0, 4])]);
}

/// Readers that always overlap would keep a writer out for ever, if the lock let them.
#[test]
fn readers_do_not_starve_a_writer() {
    for (seed, node_size) in (0..60).zip([0, 2, 4].into_iter().cycle()) {
        let (has_written, reads) = (Cell::new(false), Cell::new(0));
        let program = |runtime: &Runtime| {
            let window = allocated(runtime, 8);
            let is_writer = runtime.world().rank() == 1 + seed as u32 % 3;
            while !has_written.get() {
                let kind = if is_writer && reads.get() > 6 {
                    LockKind::Exclusive
                } else {
                    LockKind::Shared
                };
                window.lock(runtime, 0, kind, false)?;
                has_written.set(has_written.get() || kind == LockKind::Exclusive);
                reads.set(reads.get() + 1);
                assert!(reads.get() < 300, "seed {seed}");
                (0..100).try_for_each(|_| runtime.progress())?;
                window.unlock(runtime, 0)?;
            }
            // SAFETY: it is not used again.
            unsafe { window.free(runtime) }
        };
        assert_eq!(setup::start(&job(4, node_size), seed).run(program).unwrap(), [Ok(()); 4]);
    }
}

#[test]
fn a_deadlock_of_locks_shows_who_holds_them() {
    for node_size in [0, 2] {
        let job = setup::start(&job(2, node_size), 0);
        let program = |runtime: &Runtime| {
            let (window, rank) = (allocated(runtime, 8), runtime.world().rank());
            window.lock(runtime, rank, LockKind::Exclusive, false)?;
            Comm::world(runtime).barrier()?;
            window.lock(runtime, 1 - rank, LockKind::Shared, false)
        };
        job.run(program).unwrap_err();
        let mut seen = Vec::new();
        rma::epochs(&job.ranks()[0], |it| seen.push((it.kind, it.peer, it.awaited))).unwrap();
        let [held, awaited] = [LockKind::Exclusive, LockKind::Shared].map(EpochKind::Lock);
        assert_eq!(seen, [(held, Some(0), false), (awaited, Some(1), true)]);
    }
}

/// The pools would hold a small part of these operations.
#[test]
fn a_long_epoch_takes_little_memory_and_few_packets() {
    const PUTS: i64 = 200_000;
    let mut setup = job(2, 0);
    (setup.settings.memory.scratch_memory, setup.settings.memory.eager_memory) = (1 << 20, 4096);
    let job = setup::start(&setup, 0);
    let program = |runtime: &Runtime| {
        let (window, rank) = (allocated(runtime, 64), runtime.world().rank());
        window.fence(runtime, false)?;
        match rank {
            0 => (0..PUTS).try_for_each(|index| put(runtime, &window, 1, index % 8, &[3]))?,
            _ => (0..10_000).for_each(|_| _ = runtime.waiter().pause(&mut Idle::default())),
        }
        window.fence(runtime, true)
    };
    assert_eq!(job.run(program).unwrap(), [Ok(()); 2]);
    assert!(job.traffic().sent < PUTS as u64 / 50, "{:?}", job.traffic());
}

#[test]
fn a_copy_that_the_network_loses_is_an_error() {
    let mut setup = job(2, 1);
    (setup.window_paths.broken_network, setup.settings.windows.window_network_min) =
        (true, Some(16));
    let program = |runtime: &Runtime| {
        let (window, other) = (allocated(runtime, 16), 1 - runtime.world().rank());
        window.fence(runtime, false)?;
        put(runtime, &window, other, 0, &[1, 2])?;
        assert_eq!(window.fence(runtime, false), Err(WindowError::Network(other).into()));
        window.fence(runtime, true)
    };
    assert_eq!(setup::start(&setup, 0).run(program).unwrap(), [Ok(()); 2]);
}

/// The flag travels as a packet, and the data by a copy that packets overtake.
#[test]
fn the_next_holder_of_a_lock_sees_what_the_network_has_copied() {
    let mut setup = job(2, 1);
    setup.settings.windows.window_network_min = Some(16);
    let program = |runtime: &Runtime| {
        let window = allocated(runtime, 24);
        let own = window.part(runtime.world().rank())?.base.cast::<[u64; 3]>();
        // SAFETY: the part has three words, and no epoch is open.
        unsafe { own.write([0; 3]) };
        Comm::world(runtime).barrier()?;
        let mut seen = [0; 3];
        while seen[0] == 0 {
            window.lock(runtime, 0, LockKind::Exclusive, false)?;
            if runtime.world().rank() == 1 {
                put(runtime, &window, 0, 1, &[2, 3]).and(put(runtime, &window, 0, 0, &[1]))?;
                seen = [1, 2, 3];
            } else {
                runtime.progress()?;
                // SAFETY: as above, under the lock.
                seen = unsafe { own.read() };
            }
            window.unlock(runtime, 0)?;
        }
        Comm::world(runtime).barrier().and(Ok(seen))
    };
    for seed in 0..200 {
        assert_eq!(setup::start(&setup, seed).run(program).unwrap(), [Ok([1, 2, 3]); 2], "{seed}");
    }
}

/// Sends a window's own packets again with some bytes changed. An engine may be misled or may stop,
/// but must not panic or write outside the window and the result.
pub fn forge(input: &mut Unstructured) -> arbitrary::Result<()> {
    let job = setup::start(&job(2, 0), input.arbitrary()?);
    let mut memory = [[BLANK; 192]; 3];
    let parts = memory.each_mut().map(|it| it[64..].as_mut_ptr());
    let (seen, word) = (RefCell::new(Vec::new()), Datatype::of(Primitive::U64));
    let program = |runtime: &Runtime| {
        let rank = runtime.world().rank();
        let window = open(runtime, Memory::Given { base: parts[rank as usize], size: 64 })?;
        let (datatype, sum) =
            (&word.vector(runtime.heap(), 2, 1, 3).unwrap(), Update::reduce(&Op::Sum, &word)?);
        let target = Target { rank: 1 - rank, displacement: 1, count: 1, datatype };
        window.lock(runtime, 1 - rank, LockKind::Exclusive, false)?;
        put(runtime, &window, 1 - rank, 7, &[1])?;
        let result = Buffer::contiguous(parts[2], 64);
        // SAFETY: the result outlives the job.
        unsafe {
            window.accumulate(runtime, &sum, &Buffer::source(&[1u64, 2]), Some(&result), &target)
        }?;
        seen.borrow_mut().extend(job.in_flight());
        Ok::<_, Error>(())
    };
    job.run(program).unwrap();
    let mut seen = seen.into_inner();
    seen.push(Packet { from: 0, to: 1, header: [0; 2], payload: Vec::new() });
    for _ in 0..input.int_in_range(1..=6)? {
        seen.extend(job.in_flight());
        let mut packet = input.choose(&seen)?.clone();
        let bytes = match packet.payload.is_empty() || input.arbitrary()? {
            true => bytemuck::cast_slice_mut(&mut packet.header),
            false => &mut packet.payload[..],
        };
        let any = input.arbitrary()?;
        bytes[input.choose_index(bytes.len())?] =
            *input.choose(&[0, 1, 2, 3, 4, 7, 8, 9, 57, 255, any])?;
        job.forge(packet);
        job.tick();
        _ = job.ranks()[input.choose_index(2)?].progress();
    }
    (0..2).for_each(|rank| _ = job.settle(|other| other == rank));
    assert!(memory.iter().all(|it| it[..64].iter().chain(&it[128..]).all(|byte| *byte == BLANK)));
    Ok(())
}
