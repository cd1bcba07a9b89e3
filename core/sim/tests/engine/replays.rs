//! Which blocking collectives are replayed.

use rondo_core::runtime::{Buffer, SendMode};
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
