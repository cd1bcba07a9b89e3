//! The epochs that a rank has open on a window (MPI 4.1, 12.5).
//!
//! These words order no other memory. Threads may lock different targets at once, and the standard
//! has the program keep all other synchronization calls on one window apart.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU32};

use spin::mutex::SpinMutex;

use super::{LockKind, WindowState};
use crate::communicator::Context;
use crate::error::WindowError;
use crate::group::Group;

/// An enum whose value lies in an atomic byte.
macro_rules! in_cell {
    ($(#[$about:meta])* enum $name:ident in $cell:ident { $($(#[$doc:meta])* $variant:ident,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, PartialEq, Eq)]
        #[repr(u8)]
        pub(crate) enum $name {
            $($(#[$doc])* $variant,)*
        }

        /// It starts as the first variant.
        #[derive(Default)]
        pub(crate) struct $cell(AtomicU8);

        impl $cell {
            #[inline(always)]
            pub(crate) fn get(&self) -> $name {
                // SAFETY: the byte is 0, or what `set` has stored.
                unsafe { core::mem::transmute::<u8, $name>(self.0.load(Relaxed)) }
            }

            #[inline(always)]
            pub(crate) fn set(&self, value: $name) {
                self.0.store(value as u8, Relaxed);
            }
        }
    };
}

in_cell! {
    /// The access epoch that a rank has on the window as a whole.
    enum Access in AccessCell {
        None,
        /// A fence has been called. It begins an epoch only if an operation follows.
        Fenced,
        Fence,
        Start,
        LockAll,
        /// Under `MPI_MODE_NOCHECK`, when no lock is taken.
        UncheckedLockAll,
    }
}

in_cell! {
    /// What a rank has of one target.
    enum Hold in HoldCell {
        None,
        AwaitsShared,
        AwaitsExclusive,
        /// From here on, the rank may access the target.
        Started,
        Shared,
        Exclusive,
        /// A lock under `MPI_MODE_NOCHECK`, which is not taken.
        Unchecked,
    }
}

impl Hold {
    #[inline(always)]
    pub(crate) fn gives_access(self) -> bool {
        self as u8 >= Self::Started as u8
    }

    #[inline(always)]
    pub(crate) fn of(kind: LockKind, is_awaited: bool) -> Self {
        match (kind, is_awaited) {
            (LockKind::Shared, true) => Self::AwaitsShared,
            (LockKind::Exclusive, true) => Self::AwaitsExclusive,
            (LockKind::Shared, false) => Self::Shared,
            (LockKind::Exclusive, false) => Self::Exclusive,
        }
    }

    #[inline(always)]
    pub(crate) fn kind(self) -> Option<LockKind> {
        match self {
            Self::Shared | Self::AwaitsShared => Some(LockKind::Shared),
            Self::Exclusive | Self::AwaitsExclusive => Some(LockKind::Exclusive),
            Self::None | Self::Started | Self::Unchecked => None,
        }
    }
}

#[derive(Default)]
pub(crate) struct Epochs {
    pub access: AccessCell,
    /// How many targets have been locked one by one.
    pub locks: AtomicU32,
    /// The targets of a start.
    pub targets: SpinMutex<Option<Group>>,
    /// The origins of a post, and how many of them are known to have completed.
    pub origins: SpinMutex<Option<(Group, u32)>>,
}

impl Epochs {
    /// Whether an operation may be made on a target that the rank holds nothing of.
    #[inline(always)]
    pub(crate) fn admit(&self) -> bool {
        match self.access.get() {
            Access::LockAll | Access::UncheckedLockAll | Access::Fence => true,
            Access::Fenced => {
                self.access.set(Access::Fence);
                true
            }
            Access::None | Access::Start => false,
        }
    }

    #[inline(always)]
    pub(crate) fn has_all_locked(&self) -> bool {
        matches!(self.access.get(), Access::LockAll | Access::UncheckedLockAll)
    }

    #[inline(always)]
    pub(crate) fn is_passive(&self) -> bool {
        self.has_all_locked() || self.locks.load(Relaxed) != 0
    }

    /// Refuses a call during any epoch on the window as a whole.
    #[inline(always)]
    pub(crate) fn check_no_epoch(&self) -> Result<(), WindowError> {
        Err(WindowError::InEpoch(match self.access.get() {
            Access::None | Access::Fenced => return Ok(()),
            Access::Fence => "a fence",
            Access::Start => "a start",
            Access::LockAll | Access::UncheckedLockAll => "a lock of all ranks",
        }))
    }

    /// Refuses a call during any access epoch.
    #[inline(always)]
    pub(crate) fn check_no_access(&self) -> Result<(), WindowError> {
        self.check_no_epoch()?;
        if self.locks.load(Relaxed) == 0 { Ok(()) } else { Err(WindowError::InEpoch("a lock")) }
    }

    pub(crate) fn check_no_exposure(&self) -> Result<(), WindowError> {
        if self.origins.lock().is_none() { Ok(()) } else { Err(WindowError::InEpoch("a post")) }
    }
}

/// What has begun an [`Epoch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EpochKind {
    /// A fence, and an operation after it.
    Fence,
    /// A start.
    Access,
    /// A post.
    Exposure,
    /// A lock of one rank.
    Lock(LockKind),
    /// A shared lock of all ranks.
    LockAll,
}

/// An open epoch, for a report on a hang.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Epoch {
    /// The context of its window.
    pub context: Context,
    /// What has begun it.
    pub kind: EpochKind,
    /// The world rank that is locked.
    pub peer: Option<u32>,
    /// Whether the rank still waits for that lock.
    pub awaited: bool,
}

impl WindowState {
    /// Locks under `MPI_MODE_NOCHECK` keep nobody out, and are not shown.
    pub(crate) fn show_epochs(&self, mut visit: impl FnMut(Epoch)) {
        let (context, access) = (self.comm.context(), self.epochs.access.get());
        let mut show = |kind, peer, awaited| visit(Epoch { context, kind, peer, awaited });
        if self.epochs.check_no_exposure().is_err() {
            show(EpochKind::Exposure, None, false);
        }
        match access {
            Access::Fence => show(EpochKind::Fence, None, false),
            Access::Start => show(EpochKind::Access, None, false),
            Access::LockAll => return show(EpochKind::LockAll, None, false),
            Access::None | Access::Fenced | Access::UncheckedLockAll => {}
        }
        for (part, hold) in self.parts.iter().map(|part| (part, part.hold.get())) {
            if let Some(kind) = hold.kind() {
                show(EpochKind::Lock(kind), Some(part.peer.0), !hold.gives_access());
            }
        }
    }
}
