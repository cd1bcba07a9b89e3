//! The ways in which a shell can take counts.

/// Where counts come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// The PMU, shared out by the operating system.
    Perf,
    /// The PMU, programmed through its model-specific registers.
    Msr,
    /// Single-stepping, and decoding each instruction.
    Step,
    /// The clock and the operating system's own counts.
    Time,
}

impl Source {
    /// The name by which users choose it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Perf => "perf",
            Self::Msr => "msr",
            Self::Step => "step",
            Self::Time => "time",
        }
    }
}
