//! x86 performance counters.

mod source;

pub use source::Source;
