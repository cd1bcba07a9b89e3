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

mod ledger;
mod recorder;
mod session;
#[doc(hidden)]
pub mod stored;
mod thread;

use std::marker::PhantomData;

#[doc(hidden)]
pub use recorder::Recorder;
use thread::Event;

/// A region of the calling thread, which ends when this is dropped.
#[derive(Debug)]
#[must_use = "the region ends when this is dropped"]
pub struct Region(Recorder, PhantomData<*const ()>);

/// Starts a region. Its MPI calls are reported apart from the others, and the program's own work
/// in it is counted too. A region within another is reported as `outer/inner`, and must end first.
pub fn region(name: &str) -> Region {
    let recorder = Recorder::current();
    recorder.tell(move || Event::Open(name));
    Region(recorder, PhantomData)
}

impl Drop for Region {
    fn drop(&mut self) {
        self.0.tell(move || Event::Close);
    }
}

/// Stops or resumes recording, in all threads of this rank. It is on at the start.
pub fn set_recording(on: bool) {
    Recorder::current().tell(move || Event::Record(on));
}

/// `MPI_Pcontrol`. Level 0 stops recording, 1 resumes it, and 2 stores the profile so far. Level
/// `n`, other than 2, also starts a region, which `-n` ends.
#[doc(hidden)]
pub fn control(level: i32) {
    Recorder::current().tell(move || Event::Control(level));
}
