//! Marks the parts of a program that `rondo profile` and `rondo flops --regions` report on.
//!
//! Without those commands, these functions do nothing.
//!
//! ```
//! let mut x = 1.0_f64;
//! for _ in 0..10 {
//!     let _region = rondo::profile::region("newton");
//!     x = (x + 2.0 / x) / 2.0;
//! }
//! # assert!((x * x - 2.0).abs() < 1e-15);
//! ```

mod callers;
mod clock;
mod process;
mod profiler;
pub(crate) mod rescue;
#[doc(hidden)]
pub mod samples;
mod shared;
mod sites;
#[doc(hidden)]
pub mod stored;
mod summary;
#[doc(hidden)]
pub mod tally;
mod thread;
mod totals;
#[doc(hidden)]
pub mod trace;
mod waits;

use std::marker::PhantomData;

#[doc(hidden)]
pub use profiler::Profiler;
use thread::ProfileEvent;

/// A region of the calling thread, which ends when this is dropped.
#[derive(Debug)]
#[must_use = "the region ends when this is dropped"]
pub struct Region(Profiler, PhantomData<*const ()>);

/// Starts a region. Its MPI calls are reported apart from the others, and the program's own work
/// in it is counted too. A region within another is reported as `outer/inner`, and must end first.
pub fn region(name: &str) -> Region {
    let profiler = Profiler::current();
    profiler.tell(move || ProfileEvent::Open(name));
    Region(profiler, PhantomData)
}

impl Drop for Region {
    fn drop(&mut self) {
        self.0.tell(move || ProfileEvent::Close);
    }
}

/// Stops or resumes recording, in all threads of this rank. It is on at the start.
pub fn set_recording(on: bool) {
    Profiler::current().tell(move || ProfileEvent::Record(on));
}

/// Starts a region that [`end_region`] ends.
#[doc(hidden)]
pub fn begin_region(name: &str) {
    Profiler::current().tell(move || ProfileEvent::Open(name));
}

/// Ends the calling thread's innermost region of this name, if there is one.
#[doc(hidden)]
pub fn end_region(name: &str) {
    Profiler::current().tell(move || ProfileEvent::CloseNamed(name));
}

/// `MPI_Pcontrol`. Level 0 stops recording, 1 resumes it, and 2 stores the profile so far. Level
/// `n`, other than 2, also starts a region, which `-n` ends.
#[doc(hidden)]
pub fn control(level: i32) {
    Profiler::current().tell(move || ProfileEvent::Control(level));
}
