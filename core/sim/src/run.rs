//! The short way to try a program on several ranks.

use rondo_core::{Comm, Error};

use crate::job::{Setup, Simulated, Simulation};

/// Runs `program` on simulated ranks of the calling thread, and gives each rank's result.
///
/// It is meant for tests and examples: the job's memory is never freed.
///
/// ```
/// assert_eq!(rondo_sim::run(3, |world| Ok(world.rank())), [0, 1, 2]);
/// ```
///
/// # Panics
/// If a rank gives an error, or the ranks deadlock.
#[track_caller]
pub fn run<R>(ranks: u32, program: impl Fn(&Comm<Simulated>) -> Result<R, Error>) -> Vec<R> {
    // SAFETY: the simulation is never dropped, and runs once.
    let job = unsafe { Simulation::new(&Setup::new(ranks), 0) };
    let job = std::mem::ManuallyDrop::new(job.unwrap_or_else(|error| panic!("{error}")));
    let results = job.run(|runtime| {
        let world = Comm::world(runtime);
        let result = program(&world).and_then(|result| runtime.finish().and(Ok(result)));
        result.unwrap_or_else(|error| panic!("rank {}: {error}", world.rank()))
    });
    results.unwrap_or_else(|deadlock| panic!("{deadlock}"))
}
