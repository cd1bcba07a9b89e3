//! The traits through which a shell supplies what the core cannot do for itself.

mod probe;

pub use probe::{NoProbe, Phase, Probe};
