//! A rank that waits to finish learns when the others are stuck, and can still finish afterwards.

use rondo_core::{Comm, Tag};
use rondo_sim::job::{Setup, Wire};

use crate::setup::start;

#[test]
fn every_rank_that_waits_to_finish_hears_that_the_others_are_stuck() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut setup = Setup::new(random.u32(2..=6));
        setup.settings.protocol.fifo_size = 256;
        if seed % 2 == 0 {
            setup.wire = Wire::SharedMemory;
        }
        // Some ranks leave early, and the rest wait for a message from each of them.
        let early = random.u32(1..(1 << setup.ranks) - 1);
        let ranks =
            |are_early| (0..setup.ranks).filter(move |it| (early >> it & 1 == 1) == are_early);
        let ran = start(&setup, seed).run(|runtime| {
            let world = Comm::world(runtime);
            if early >> world.rank() & 1 == 1 {
                assert_eq!(runtime.await_finish(|| true), Ok(false), "seed {seed}");
                ranks(false).for_each(|to| world.send(&[1u8], to, Tag(0)).unwrap());
            } else {
                ranks(true).for_each(|from| _ = world.recv(&mut [0u8], from, None).unwrap());
            }
            runtime.finish()
        });
        assert_eq!(ran.unwrap(), vec![Ok(()); setup.ranks as usize], "seed {seed}");
    }
}

#[test]
fn ranks_that_come_in_time_call_no_roll() {
    let traffic = |awaits: bool| {
        let job = start(&Setup::new(5), 1);
        let ran = job.run(|runtime| {
            assert!(!awaits || runtime.await_finish(|| false).unwrap());
            runtime.finish().unwrap();
        });
        ran.unwrap();
        job.traffic().sent
    };
    assert_eq!(traffic(true), traffic(false));
}
