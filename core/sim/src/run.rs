//! The short way to try a program on several ranks.

use std::fmt::Display;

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
    run_seeded(ranks, 0, program)
}

/// As [`run`], in the order of events that `seed` decides, and for any type of error. A failure names
/// its seed, with which it happens again.
///
/// ```
/// use rondo_core::{ANY_SOURCE, Tag};
///
/// let arrivals = |seed| {
///     rondo_sim::run_seeded(3, seed, |world| {
///         world.send(&[world.rank()], 0, Tag(0))?;
///         let senders = (0..3).filter(|_| world.rank() == 0).map(|_| world.recv_one(ANY_SOURCE, Tag(0)));
///         senders.map(|it| Ok(it?.0)).collect::<Result<Vec<u32>, rondo_core::Error>>()
///     })
/// };
/// assert_eq!(arrivals(7), arrivals(7));
/// assert!((0..20).any(|seed| arrivals(seed) != arrivals(7)));
/// ```
#[track_caller]
pub fn run_seeded<R, E: Display>(
    ranks: u32,
    seed: u64,
    program: impl Fn(&Comm<Simulated>) -> Result<R, E>,
) -> Vec<R> {
    // SAFETY: the simulation is never dropped, and runs once.
    let job = unsafe { Simulation::new(&Setup::new(ranks), seed) };
    let job = std::mem::ManuallyDrop::new(job.unwrap_or_else(|error| panic!("{error}")));
    let results = job.run(|runtime| {
        let world = Comm::world(runtime);
        let fail =
            |error: &dyn Display| -> ! { panic!("seed {seed}, rank {}: {error}", world.rank()) };
        let result = program(&world).unwrap_or_else(|error| fail(&error));
        runtime.finish().unwrap_or_else(|error| fail(&error));
        result
    });
    results.unwrap_or_else(|deadlock| panic!("seed {seed}: {deadlock}"))
}
