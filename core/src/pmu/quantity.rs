//! What can be asked for by one name on every CPU.

use core::fmt::{self, Formatter};

use super::{Precision, same_letters};

macro_rules! quantities {
    ($($(#[$about:meta])+ $variant:ident $name:literal,)+) => {
        /// Something to count, whatever the events for it are called on a CPU.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Quantity {
            $($(#[$about])+ $variant,)+
        }

        impl Quantity {
            /// All of them.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name by which users ask for it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }
    };
}

quantities! {
    /// Retired instructions.
    Instructions "instructions",
    /// Core clock cycles.
    Cycles "cycles",
    /// Cycles at the nominal frequency.
    RefCycles "ref-cycles",
    /// Retired jumps, calls and returns, taken or not.
    Branches "branches",
    /// Mispredicted branches.
    BranchMisses "branch-misses",
    /// Lines brought into the level 1 data cache.
    L1dFills "l1d-fills",
    /// Loads that missed the level 1 data cache.
    L1dLoadMisses "l1d-load-misses",
    /// Requests that missed the level 2 cache.
    L2Misses "l2-misses",
    /// Requests to the last-level cache.
    LlcReferences "llc-references",
    /// Requests that missed the last-level cache.
    LlcMisses "llc-misses",
    /// Floating-point operations of any precision.
    Flops "flops",
    /// Double-precision operations.
    FlopsDouble "flops-double",
    /// Single-precision operations.
    FlopsSingle "flops-single",
    /// Page faults, which the operating system counts.
    PageFaults "page-faults",
    /// Context switches, which the operating system counts.
    ContextSwitches "context-switches",
}

impl Quantity {
    /// The quantity with this name, whatever its case and punctuation.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|quantity| same_letters(quantity.name(), name))
    }

    /// Which operations it counts, if it is a number of FLOPs.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub const fn precision(self) -> Option<Precision> {
        match self {
            Self::Flops => Some(Precision::All),
            Self::FlopsDouble => Some(Precision::Double),
            Self::FlopsSingle => Some(Precision::Single),
            _ => None,
        }
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Quantities that are read together.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct Group {
    /// The name, such as `FLOPS_DP`.
    pub name: &'static str,
    /// What it counts.
    pub quantities: &'static [Quantity],
}

impl Group {
    /// All of them. The first is the default.
    pub const ALL: &[Self] = {
        use Quantity::*;
        &[
            Self { name: "BRANCH", quantities: &[Instructions, Branches, BranchMisses] },
            Self { name: "CACHE", quantities: &[Instructions, L1dFills, LlcMisses] },
            Self { name: "CPI", quantities: &[Instructions, Cycles] },
            Self { name: "FLOPS_DP", quantities: &[Instructions, FlopsDouble] },
            Self { name: "FLOPS_SP", quantities: &[Instructions, FlopsSingle] },
            Self { name: "FLOPS_ANY", quantities: &[Instructions, Flops] },
            Self { name: "SOFTWARE", quantities: &[PageFaults, ContextSwitches] },
        ]
    };

    /// The group with this name, whatever its case and punctuation.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|group| same_letters(group.name, name))
    }
}
