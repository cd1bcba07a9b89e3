//! Access modes (MPI 4.1, 14.2.1).

use bitflags::bitflags;

use super::Cause;

bitflags! {
    /// How a file is opened. The bits are no ABI's.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Mode: u32 {
        /// For reading only.
        const RDONLY = 1;
        /// For writing only.
        const WRONLY = 1 << 1;
        /// For both.
        const RDWR = 1 << 2;
        /// It is created if it does not exist.
        const CREATE = 1 << 3;
        /// With `CREATE`, it must not exist.
        const EXCL = 1 << 4;
        /// It is deleted when it is closed.
        const DELETE_ON_CLOSE = 1 << 5;
        /// Nobody else has it open.
        const UNIQUE_OPEN = 1 << 6;
        /// Only its shared pointer is used.
        const SEQUENTIAL = 1 << 7;
        /// All pointers start at its end.
        const APPEND = 1 << 8;
    }
}

impl Mode {
    pub(super) fn check(self) -> Result<(), Cause> {
        if (self & (Self::RDONLY | Self::WRONLY | Self::RDWR)).bits().count_ones() != 1 {
            Err(Cause::NoDirection)
        } else if self.contains(Self::RDONLY) && self.intersects(Self::CREATE | Self::EXCL) {
            Err(Cause::CreateReadOnly)
        } else if self.contains(Self::RDWR | Self::SEQUENTIAL) {
            Err(Cause::SequentialBothWays)
        } else {
            Ok(())
        }
    }

    /// Fails if the mode has `flag`.
    pub(super) fn refuse(self, flag: Self, cause: Cause) -> Result<(), Cause> {
        if self.contains(flag) { Err(cause) } else { Ok(()) }
    }
}
