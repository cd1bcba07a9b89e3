//! The addresses of a counter.

use core::fmt::{self, Formatter};

use super::Vendor;

const INTEL_SELECT: u32 = 0x186;
const INTEL_COUNT: u32 = 0xc1;
const INTEL_WIDE_COUNT: u32 = 0x4c1;
const INTEL_FIXED_COUNT: u32 = 0x309;
/// Counters past the eighth have only these addresses: a count, a select and two more for each.
const INTEL_FURTHER_COUNT: u32 = 0x1900;
/// A nibble for each fixed counter: OS, USR, AnyThread, interrupt.
pub(super) const INTEL_FIXED_CONTROL: u32 = 0x38d;
/// Select and count registers alternate from here.
const AMD_SELECT: u32 = 0xc001_0200;

/// The most general counters that a plan uses.
pub(super) const fn most_general(vendor: Vendor) -> u8 {
    match vendor {
        Vendor::Intel => 8,
        Vendor::Amd => 6,
    }
}
pub(super) const MOST_FIXED: u8 = 4;

impl Vendor {
    /// The MSR that has an enable bit for every counter, on the CPUs that have one.
    pub const fn global_control(self) -> u32 {
        match self {
            Self::Intel => 0x38f,
            Self::Amd => 0xc000_0301,
        }
    }
}

/// One counter of a hardware thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub enum Counter {
    /// A counter with a select register of its own.
    General(u8),
    /// One of Intel's counters that always count the same event.
    Fixed(u8),
}

impl Counter {
    /// The counter that `msr` selects for or reads, and the vendor that has it there.
    pub fn from_msr(msr: u32) -> Option<(Vendor, Self)> {
        let general = |vendor| (0..most_general(vendor)).map(move |x| (vendor, Self::General(x)));
        let of_general = |&(vendor, counter): &(Vendor, Self)| {
            [counter.select_msr(vendor), counter.count_msr(vendor), counter.wide_msr(vendor)]
                .contains(&msr)
        };
        let mut fixed = (0..MOST_FIXED).map(|index| (Vendor::Intel, Self::Fixed(index)));
        (general(Vendor::Intel).chain(general(Vendor::Amd)).find(of_general))
            .or_else(|| fixed.find(|(vendor, counter)| counter.count_msr(*vendor) == msr))
    }

    /// The MSR that says what it counts. The fixed counters share one.
    pub const fn select_msr(self, vendor: Vendor) -> u32 {
        match (self, vendor) {
            (Self::General(8..), Vendor::Intel) => self.count_msr(vendor) + 1,
            (Self::General(index), Vendor::Intel) => INTEL_SELECT + index as u32,
            (Self::General(index), Vendor::Amd) => AMD_SELECT + 2 * index as u32,
            (Self::Fixed(_), _) => INTEL_FIXED_CONTROL,
        }
    }

    /// The MSR that holds its count.
    pub const fn count_msr(self, vendor: Vendor) -> u32 {
        match (self, vendor) {
            (Self::General(index @ 8..), Vendor::Intel) => INTEL_FURTHER_COUNT + 4 * index as u32,
            (Self::General(index), Vendor::Intel) => INTEL_COUNT + index as u32,
            (Self::General(_), Vendor::Amd) => self.select_msr(vendor) + 1,
            (Self::Fixed(index), _) => INTEL_FIXED_COUNT + index as u32,
        }
    }

    /// The MSR that writes all of its bits. Intel's usual one takes only the low 32.
    pub(super) const fn wide_msr(self, vendor: Vendor) -> u32 {
        match (self, vendor) {
            (Self::General(index), Vendor::Intel) => INTEL_WIDE_COUNT + index as u32,
            _ => self.count_msr(vendor),
        }
    }

    /// The value of ECX with which RDPMC reads it.
    pub const fn rdpmc_selector(self) -> u32 {
        match self {
            Self::General(index) => index as u32,
            Self::Fixed(index) => 1 << 30 | index as u32,
        }
    }

    /// The counter that RDPMC reads with `selector` in ECX.
    pub fn from_rdpmc_selector(selector: u32) -> Option<Self> {
        let index = selector as u8;
        let both = [Self::General(index), Self::Fixed(index)];
        both.into_iter().find(|counter| counter.rdpmc_selector() == selector)
    }

    /// The number of its bit in the global control register.
    pub const fn enable_bit(self) -> u32 {
        match self {
            Self::General(index) => index as u32,
            Self::Fixed(index) => 32 + index as u32,
        }
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::General(index) => write!(f, "counter {index}"),
            Self::Fixed(index) => write!(f, "fixed counter {index}"),
        }
    }
}
