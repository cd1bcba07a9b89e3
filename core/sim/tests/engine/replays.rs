//! Which collectives are replayed.

use rondo_core::runtime::{Buffer, Operation, SendMode};
use rondo_core::schedule::Collective;
use rondo_core::{Collectives, Comm, Tag};

use crate::setup::start;
use crate::stories::wires;

/// Whether the root of these calls does without a request, which it shows by having none left.
fn is_replayed(ranks: u32, replay_memory: &str) -> bool {
    const REQUESTS: u32 = 4;
    let [mut setup, _] = wires(
        ranks,
        &[
            ("bcast_algorithm", "shmem"),
            ("scatter_algorithm", "flat"),
            ("replay_memory", replay_memory),
            ("bulk_size", "4K"),
            ("max_send_size", "1K"),
        ],
    );
    setup.settings.memory.max_requests = REQUESTS;
    let ran = start(&setup, 1).run(|runtime| {
        let world = Comm::world(runtime);
        let is_root = world.rank() == 0;
        // SAFETY: the buffer is empty.
        let receive = |_| unsafe { runtime.irecv(runtime.world(), Some(0), None, &Buffer::EMPTY) };
        let held: Vec<_> = (0..REQUESTS).filter(|_| is_root).map(receive).collect();
        let blocks: Vec<u32> = (0..ranks).collect();
        let calls = |number: u32| {
            let (mut shared, mut own) = ([if is_root { number } else { 0 }; 20], [0]);
            world.bcast(&mut shared, 0)?;
            world.scatter(&blocks, &mut own, 0)?;
            assert_eq!((shared, own), ([number; 20], [world.rank()]));
            Ok::<(), rondo_core::Error>(())
        };
        let replayed = calls(7).is_ok();
        for request in held {
            let (world, mode) = (runtime.world(), SendMode::Standard);
            // SAFETY: as above.
            unsafe { runtime.send(world, 0, Tag(0), &Buffer::EMPTY, mode) }.unwrap();
            runtime.wait(request.unwrap()).unwrap();
        }
        if !replayed {
            calls(7).unwrap();
        }
        calls(8).unwrap();
        replayed
    });
    ran.unwrap()[0]
}

#[test]
fn a_schedule_of_any_length_is_replayed_if_there_is_room() {
    assert!(is_replayed(33, "auto") && is_replayed(130, "auto"));
    // Either call fits, but not both at once.
    assert!(is_replayed(70, "6K"));
    assert!(!is_replayed(70, "1K"));
}

/// A run would need a request for its receive too.
#[test]
fn a_v_form_takes_only_the_request_that_its_caller_gets() {
    for setup in wires(2, &[("max_requests", "1"), ("stall_polls", "1M")]) {
        let (job, counts) = (start(&setup, 0), [1, 2]);
        let mut gathered = [[0u32; 3]; 2];
        let [first, second] = &mut gathered;
        let [zero, one] = [0, 1].map(|rank| Comm::world(&job.ranks()[rank]));
        let ended = zero.scope(|on_zero| {
            let mut early = on_zero.allgatherv(&[5], first, &counts)?;
            one.scope(|on_one| {
                let mut late = on_one.allgatherv(&[6, 7], second, &counts)?;
                while job.tick() {}
                job.ranks().iter().try_for_each(|runtime| runtime.progress())?;
                Ok::<_, rondo_core::Error>(early.test()?.is_some() && late.test()?.is_some())
            })
        });
        assert_eq!((ended, gathered), (Ok(true), [[5, 6, 7]; 2]));
    }
}

/// The calls differ only in the sizes, the places or the order of their blocks.
#[test]
fn a_replay_of_a_v_form_belongs_to_exactly_its_own_blocks() {
    const RANKS: usize = 3;
    for (seed, setup) in (0..40).flat_map(|seed| wires(RANKS as u32, &[]).map(|it| (seed, it))) {
        let ran = start(&setup, seed).run(|runtime| {
            let (world, heap) = (runtime.world(), runtime.heap());
            let (own, mut shared) = (world.rank() as usize, fastrand::Rng::with_seed(seed));
            let (mut random, mut lens) =
                (fastrand::Rng::with_seed(seed << 8 | own as u64), [[2; RANKS]; RANKS]);
            let mut places = [[0, 8, 16]; 2];
            for call in 0..60u8 {
                if shared.u8(..4) == 0 {
                    lens[shared.usize(..RANKS)][shared.usize(..RANKS)] = shared.usize(..3);
                }
                let side = &mut places[random.usize(..2)];
                match random.u8(..4) {
                    0 => side.swap(0, random.usize(..RANKS)),
                    1 => side[random.usize(..RANKS)] ^= 4,
                    _ => {}
                }
                let byte =
                    |from: usize, to: usize| call.wrapping_mul(16) + (from * RANKS + to) as u8 + 1;
                let (mut input, mut output, mut expected) = ([0u8; 24], [0u8; 24], [0u8; 24]);
                for peer in 0..RANKS {
                    input[places[0][peer]..][..lens[own][peer]].fill(byte(own, peer));
                    expected[places[1][peer]..][..lens[peer][own]].fill(byte(peer, own));
                }
                let blocks = |start: *mut u8, side: usize| {
                    let len = |peer: usize| [lens[own][peer], lens[peer][own]][side] as u64;
                    let block = |peer: usize| {
                        Buffer::contiguous(start.wrapping_add(places[side][peer]), len(peer))
                    };
                    heap.array((0..RANKS).map(block)).ok()
                };
                let mut operation = Operation::new(Collective::Alltoallv, 0);
                operation.set_blocks(
                    heap,
                    blocks(input.as_mut_ptr(), 0),
                    blocks(output.as_mut_ptr(), 1),
                    &[],
                )?;
                // SAFETY: the buffers outlive the call.
                unsafe {
                    match random.bool() {
                        true => runtime.collective(world, &operation)?,
                        false => _ = runtime.wait(runtime.icollective(world, &operation)?)?,
                    }
                }
                assert_eq!(output, expected, "call {call} of seed {seed}");
            }
            Ok::<_, rondo_core::Error>(())
        });
        assert_eq!(ran.unwrap(), [Ok(()); RANKS]);
    }
}
