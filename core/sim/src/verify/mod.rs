//! The schedule verifier.
//!
//! It runs all ranks' schedules on symbolic data, with no buffering, and establishes that
//! - nothing deadlocks;
//! - every byte of every result arrives, from the right place;
//! - each input counts once, and in rank order unless the operation is commutative;
//! - all ranks of an allreduce compute one expression, so that they get the same bits;
//! - no rank leaves a barrier before all have entered;
//! - no span is out of bounds, cuts an element, is read unwritten, or is written while in use.
//!
//! Rounds and the order of matching fix which send meets which receive, so one run stands for
//! every timing, and one symbolic run for all data and all operations.

mod builtin;
mod contract;
mod failure;
pub(crate) mod lockstep;
mod machine;
mod memory;
mod rules;
mod term;

use rondo_core::schedule::{Call, Collective, Schedule};

use crate::case::Case;
pub use builtin::Builtin;
pub(crate) use failure::Finding;
pub use failure::{Failure, Fault};
use machine::Machine;

/// Verifies the schedules that `make` gives the ranks of one case.
///
/// ```
/// use rondo_core::schedule::{Collective, Plan};
/// use rondo_core::settings::Collectives;
/// use rondo_sim::{case::Case, verify::verify};
///
/// let mut case = Case::new(Collective::Allreduce, 7, 1 << 20);
/// case.commutative = false;
/// verify(&case, |call| Plan::select(call, &Collectives::default()))?;
/// # Ok::<(), rondo_sim::verify::Failure>(())
/// ```
pub fn verify<S: Schedule>(case: &Case, make: impl Fn(&Call) -> S) -> Result<(), Failure> {
    let run = || {
        let calls = case.calls()?;
        let mut machine = Machine::new(&calls);
        lockstep::run(&calls, make, &mut machine)?;
        machine.judge()
    };
    run().map_err(|finding| finding.in_case(case))
}

/// Verifies an algorithm in all [`Case::awkward`] cases of 1 to `max_ranks` ranks, and counts
/// them. Small cases come first, so that a counterexample is short.
pub fn verify_up_to<S: Schedule>(
    collective: Collective,
    max_ranks: u32,
    make: impl Fn(&Call) -> S,
) -> Result<u64, Failure> {
    let cases = (1..=max_ranks).flat_map(|size| Case::awkward(collective, size));
    cases.map(|case| verify(&case, &make).map(|()| 1)).sum()
}
