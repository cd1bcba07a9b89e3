//! No way of leaving an epoch of the typed window leaves an operation on its buffers behind.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use rondo_core::{Comm, Epoch, Error, Window, WindowError};
use rondo_sim::job::{Setup, Simulated, Simulation};

/// Runs `body` on two ranks that reach each other's windows only through a network: by packets,
/// or for odd seeds by its copies.
fn on_a_network(max_requests: u32, body: impl Fn(u32, &Window<u8, Simulated>)) {
    for seed in 0..10 {
        let mut setup = Setup::new(2);
        setup.window_paths.node_size = 1;
        setup.settings.windows.window_network_min = (seed % 2 == 1).then_some(0);
        setup.settings.memory.max_requests = max_requests;
        // SAFETY: nothing of the job is kept, and it runs once.
        let job = unsafe { Simulation::new(&setup, seed) }.unwrap();
        let ended = job.run(|runtime| {
            let world = Comm::world(runtime);
            let window = world.window(100, 7).unwrap();
            body(1 - world.rank(), &window);
            window.free().unwrap();
        });
        ended.unwrap();
    }
}

#[test]
fn a_panic_completes_the_gets_and_ends_the_epoch() {
    fn get_and_panic<'env>(
        epoch: &Epoch<'env, u8, Simulated>,
        into: &'env mut [u8],
        peer: u32,
    ) -> Result<(), Error> {
        epoch.get(into, peer, 0)?;
        resume_unwind(Box::new("on purpose"))
    }
    on_a_network(64, |peer, window| {
        for kind in ["lock", "lock_all", "fence", "access"] {
            let mut got = [0; 100];
            let panic = catch_unwind(AssertUnwindSafe(|| match kind {
                "lock" => window.lock(peer, |it| get_and_panic(it, &mut got, peer)),
                "lock_all" => window.lock_all(|it| get_and_panic(it, &mut got, peer)),
                "fence" => window.fence(|it| get_and_panic(it, &mut got, peer)),
                _ => window.expose(&[peer], || {
                    window.access(&[peer], |it| get_and_panic(it, &mut got, peer))
                }),
            }));
            assert!(panic.is_err() && got == [7; 100], "{kind}");
        }
    });
}

/// The end of the epoch then finds no request to wait with.
#[test]
fn gets_that_use_up_the_requests_are_complete_after_the_error() {
    on_a_network(16, |peer, window| {
        window.fence(|_| Ok(())).unwrap();
        if peer == 1 {
            let (mut got, mut started) = ([0; 100], 0);
            let result = window.lock(peer, |epoch| {
                got.chunks_mut(1).try_for_each(|it| epoch.get(it, peer, 0).map(|()| started += 1))
            });
            assert!(result.is_err() && started > 0, "{result:?} after {started}");
            assert_eq!(got.iter().filter(|byte| **byte == 7).count(), started);
        }
    });
}

#[test]
fn a_read_that_the_network_fails_is_an_error() {
    let mut setup = Setup::new(2);
    (setup.window_paths.node_size, setup.window_paths.broken_network) = (1, true);
    setup.settings.windows.window_network_min = Some(0);
    // SAFETY: nothing of the job is kept, and it runs once.
    let job = unsafe { Simulation::new(&setup, 0) }.unwrap();
    let ended = job.run(|runtime| {
        let world = Comm::world(runtime);
        let (peer, window) = (1 - world.rank(), world.window(1, 7u8).unwrap());
        let read = window.fence(|epoch| Ok(epoch.read(&mut [0], peer, 0)));
        assert_eq!(read, Ok(Err(WindowError::Network(peer).into())));
        window.free().unwrap();
    });
    ended.unwrap();
}
