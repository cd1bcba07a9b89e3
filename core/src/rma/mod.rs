//! One-sided communication on raw buffers (MPI 4.1, chapter 12).
//!
//! This is the origin's side: making a [`Window`], its epochs, and the choice of a path for each
//! operation.
//!
//! | The target's part is | Puts and gets | Accumulates | Locks |
//! |---|---|---|---|
//! | mapped | loads and stores | applied by the origin | the words themselves |
//! | elsewhere on the node | packets, or the kernel's copy | packets | the words themselves |
//! | on another node | packets, or the network's copy | packets | packets |
//!
//! A window has a communicator of its own. A fence is its barrier, and a post and a complete are
//! empty messages on it.

mod access;
mod accumulate;
mod active;
mod completion;
mod create;
mod holdings;
mod passive;
mod place;
mod remote;

use core::sync::atomic::AtomicU32;

use spin::mutex::SpinMutex;

pub use self::active::{COMPLETE_TAG, POST_TAG};
pub use self::create::Memory;
use self::holdings::Holdings;
pub use self::passive::Completion;
pub use self::place::Target;
pub use crate::window::{Epoch, EpochKind, Flavor, LockKind, Update};

use crate::runtime::{Communicator, Context, Runtime};
use crate::seam::Shell;
use crate::store::Shared;
use crate::window::{PartState, WindowState};
use crate::{Error, WindowError};

/// Memory of each rank of a communicator that all of them can access. Cloning one copies a counted
/// reference. Its methods take the runtime that it was made with.
///
/// One that is dropped without [`Window::free`] is leaked, and other ranks can still access it.
#[derive(Clone)]
pub struct Window {
    state: Shared<WindowState>,
    origin: Shared<Origin>,
}

/// What the engine need not know of a window.
struct Origin {
    /// Whether any rank reaches any part through an engine.
    is_served: bool,
    /// Whether an operation can fail after its call, in a dynamic window or on the network.
    may_fail_late: bool,
    /// Counts the calls that could poll but need not. Those for which it has none of `poll_mask` do.
    calls: AtomicU32,
    poll_mask: u32,
    holdings: SpinMutex<Holdings>,
}

// SAFETY: the state changes only through atomics and locks, and its addresses are the process's.
unsafe impl Send for Window {}
// SAFETY: as above.
unsafe impl Sync for Window {}

/// One rank's part of a window.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// Where it lies in this process, or null if this rank cannot load and store it.
    pub base: *mut u8,
    /// Its size in bytes.
    pub size: u64,
    /// The bytes in one unit of a displacement.
    pub disp_unit: u64,
}

impl Window {
    /// The window's ranks, in a context of its own.
    #[inline(always)]
    pub fn comm(&self) -> &Communicator {
        &self.state.comm
    }

    /// The number of its ranks.
    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.state.parts.len() as u32
    }

    /// How it came by its memory.
    pub fn flavor(&self) -> Flavor {
        self.state.flavor
    }

    #[inline(always)]
    fn part_state(&self, rank: u32) -> Result<&PartState, Error> {
        let parts = &self.state.parts;
        parts.get(rank as usize).ok_or(Error::Rank { rank, size: parts.len() as u32 })
    }

    /// The part of `rank`. In a dynamic window it is empty.
    pub fn part(&self, rank: u32) -> Result<Part, Error> {
        self.part_state(rank).map(|part| self.describe(part))
    }

    /// The first part that has any bytes, or else that of rank 0.
    pub fn first_part(&self) -> Part {
        let parts = &self.state.parts;
        self.describe(parts.iter().find(|part| part.size != 0).unwrap_or(&parts[0]))
    }

    fn describe(&self, &PartState { base, size, disp_unit, .. }: &PartState) -> Part {
        Part { base, size: if self.flavor() == Flavor::Dynamic { 0 } else { size }, disp_unit }
    }

    /// Lets the other ranks access `size` bytes at `base`, by their addresses.
    ///
    /// # Safety
    /// The bytes stay valid until they are detached, or the window is freed.
    pub unsafe fn attach<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        base: *mut u8,
        size: u64,
    ) -> Result<(), Error> {
        self.check_dynamic()?;
        let start = base.expose_provenance() as u64;
        let region = start..start.checked_add(size).ok_or(Error::TooLarge)?;
        runtime
            .enter(|engine| engine.messages.regions_of(&self.state).attach(runtime.heap(), region))
    }

    /// Ends the attachment at `base`.
    pub fn detach<S: Shell>(&self, runtime: &Runtime<S>, base: *const u8) -> Result<(), Error> {
        self.check_dynamic()?;
        runtime.enter(|engine| engine.messages.regions_of(&self.state).detach(base.addr() as u64))
    }

    fn check_dynamic(&self) -> Result<(), WindowError> {
        if self.flavor() == Flavor::Dynamic { Ok(()) } else { Err(WindowError::NotDynamic) }
    }
}

/// Shows `visit` the epochs that this rank has open, on all windows.
pub fn epochs<S: Shell>(runtime: &Runtime<S>, visit: impl FnMut(Epoch)) -> Result<(), Error> {
    runtime.inspect(|engine| {
        engine.messages.show_epochs(visit);
        Ok(())
    })
}

/// Shows `visit` the context of each of this rank's windows.
pub fn contexts<S: Shell>(runtime: &Runtime<S>, visit: impl FnMut(Context)) -> Result<(), Error> {
    runtime.inspect(|engine| {
        engine.messages.windows().map(|state| state.comm.context()).for_each(visit);
        Ok(())
    })
}
