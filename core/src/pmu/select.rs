//! The event-select word, which Intel and AMD lay out alike.

use core::fmt::{self, Formatter};

bitflags::bitflags! {
    /// The one-bit fields of an event-select word.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub struct Flags: u64 {
        /// Count in user mode.
        const USR = 1 << 16;
        /// Count in kernel mode.
        const OS = 1 << 17;
        /// Count the times that the condition becomes true.
        const EDGE = 1 << 18;
        /// Interrupt on overflow.
        const INT = 1 << 20;
        /// Count both hardware threads of the core. Intel only.
        const ANY_THREAD = 1 << 21;
        /// Count at all.
        const EN = 1 << 22;
        /// Count the cycles below the threshold instead of those that reach it.
        const INVERT = 1 << 23;
        /// Count only in a guest. AMD only.
        const GUEST = 1 << 40;
        /// Count only in the host. AMD only.
        const HOST = 1 << 41;
    }
}

impl Flags {
    /// Both privilege levels.
    pub const RINGS: Self = Self::USR.union(Self::OS);
}

const CODE: u64 = 0xf_0000_00ff;
const UMASK: u64 = 0xff00;
const CMASK: u64 = 0xff00_0000;

/// The contents of an event-select register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct EventSelect(pub u64);

impl EventSelect {
    /// What AMD wants in the odd counter of a pair.
    pub const MERGE: Self = Self::new(0xfff, 0).with(Flags::EN);

    /// The word for an event, with no flag set. Only AMD has codes above 0xFF, up to 0xFFF.
    pub const fn new(code: u16, umask: u8) -> Self {
        Self((code as u64 & 0xff) | (code as u64 & 0xf00) << 24 | (umask as u64) << 8)
    }

    /// The event code.
    pub const fn code(self) -> u16 {
        (self.0 & 0xff | self.0 >> 24 & 0xf00) as u16
    }

    /// The unit mask.
    pub const fn umask(self) -> u8 {
        (self.0 >> 8) as u8
    }

    /// The threshold: unless it is 0, the counter counts cycles with at least this many events.
    pub const fn cmask(self) -> u8 {
        (self.0 >> 24) as u8
    }

    /// The flags that are set.
    pub const fn flags(self) -> Flags {
        Flags::from_bits_truncate(self.0)
    }

    /// The same word with `flags` set too.
    #[must_use]
    pub const fn with(self, flags: Flags) -> Self {
        Self(self.0 | flags.bits())
    }

    /// The same word with another threshold.
    #[must_use]
    pub const fn with_cmask(self, cmask: u8) -> Self {
        Self(self.0 & !CMASK | (cmask as u64) << 24)
    }

    /// The same word, counting at the privilege levels `rings` if it names none itself.
    #[must_use]
    pub const fn or_rings(self, rings: Flags) -> Self {
        if self.flags().intersects(Flags::RINGS) { self } else { self.with(rings) }
    }

    /// Only the fields that say what is counted, and none that say when or for whom.
    pub(super) const fn without_control(self) -> Self {
        Self(self.0 & (CODE | UMASK | CMASK | Flags::EDGE.bits() | Flags::INVERT.bits()))
    }

    /// The bits that belong to no field of either vendor.
    pub(super) const fn stray_bits(self) -> u64 {
        self.0 & !(CODE | UMASK | CMASK | Flags::all().bits())
    }

    pub(super) const fn counts_cycles(self) -> bool {
        self.cmask() != 0 || self.flags().intersects(Flags::EDGE.union(Flags::INVERT))
    }
}

impl fmt::Display for EventSelect {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "0x{:X}", self.0)
    }
}
