//! Four sources of counts behind one interface.
//!
//! A [`Setup`] chooses the source and works out how it gives each [`Metric`], or why it cannot.
//! It then counts a closure, a whole program, or, through a `Meter`, what the profiler asks for.

mod count;
mod decode;
pub mod kernels;
mod meter;
mod metric;
mod msr;
mod perf;
mod perf_event;
mod pmu;
mod program;
mod setup;
#[cfg(test)]
mod simulated;
pub(crate) mod step;
mod trace;

pub use count::Count;
pub use meter::Usage;
pub(crate) use meter::{Meter, Steps};
pub use metric::Metric;
pub use program::Measured;
pub use setup::{Column, Setup};

/// Reads the time-stamp counter.
#[inline(always)]
pub(crate) fn ticks() -> u64 {
    // SAFETY: every x86-64 has RDTSC.
    unsafe { std::arch::x86_64::_rdtsc() }
}
