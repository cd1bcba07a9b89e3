//! Marks the parts of a program that `rondo profile` reports on.

mod recorder;

#[doc(hidden)]
pub use recorder::{Recorder, control};
