//! What a window is made of, and what happens at a target (MPI 4.1, chapter 12).
//!
//! An operation is applied by its origin if that has mapped the target's memory, and otherwise by
//! the target's engine. Both run the code in this folder, which therefore knows neither. The calls
//! that a program makes are in [`rma`](crate::rma).

mod epochs;
mod gate;
mod lock;
#[cfg(all(test, loom))]
mod model;
mod record;
mod regions;
mod update;

use core::ptr::NonNull;

pub(crate) use self::epochs::{Access, Epochs, Hold, HoldCell};
pub use self::epochs::{Epoch, EpochKind};
use self::gate::Gate;
pub use self::lock::LockKind;
pub(crate) use self::lock::{Lock, Ticket};
pub(crate) use self::record::{Action, Record};
pub(crate) use self::regions::Regions;
pub use self::update::Update;
pub(crate) use self::update::{Applier, LARGEST_ELEMENT};
use crate::communicator::Communicator;
use crate::error::WindowId;
use crate::rank::{Peer, Rank};
use crate::seam::Key;
use crate::store::Array;

/// How a window came by its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// The program gave it.
    Create,
    /// It was allocated for the window.
    Allocate,
    /// The same, and all ranks can load and store all of it.
    Shared,
    /// The program attaches it later.
    Dynamic,
}

/// The words by which the ranks of a node take turns at one rank's part. They lie in memory that
/// those ranks have mapped, even where the part does not.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Control {
    pub lock: Lock,
    pub gate: Gate,
}

/// One rank's part of a window, as this rank sees it.
pub(crate) struct PartState {
    /// Where the part lies here, or null.
    pub base: *mut u8,
    pub size: u64,
    pub disp_unit: u64,
    /// Whether this rank applies its own operations to the part. It then has `control` too.
    pub is_mapped: bool,
    pub hold: HoldCell,
    pub peer: Peer,
    pub control: Option<NonNull<Control>>,
    /// The window's number in the engine of the part's owner.
    pub number: u32,
    pub route: Route,
}

impl PartState {
    #[inline(always)]
    pub(crate) fn control(&self) -> Option<&Control> {
        // SAFETY: it stays mapped until the window is freed, and holds only atomics.
        self.control.map(|control| unsafe { control.as_ref() })
    }
}

/// How contiguous bytes can be copied to and from a part without its owner.
#[derive(Clone, Copy)]
pub(crate) enum Route {
    None,
    /// By the node's memory, which knows the owner by this number.
    Node(u32, Key),
    Network(Key),
}

/// What a rank's calls and its engine both know of a window.
pub(crate) struct WindowState {
    pub parts: Array<PartState>,
    pub epochs: Epochs,
    pub flavor: Flavor,
    /// The window's ranks on this node, in order, and this rank's place among them.
    pub neighbours: Array<Rank>,
    pub place: u32,
    pub comm: Communicator,
}

impl WindowState {
    pub(crate) fn id(&self) -> WindowId {
        self.comm.context().window_id()
    }

    #[inline(always)]
    pub(crate) fn own(&self) -> &PartState {
        &self.parts[self.comm.rank() as usize]
    }

    /// The ranks that [`Lock::release`] has said must be woken, and some that share their bits.
    pub(crate) fn sleepers(&self, bits: u64) -> impl Iterator<Item = &PartState> {
        let asleep = (0..).zip(&*self.neighbours).filter(move |(at, _)| bits & Lock::bit(*at) != 0);
        asleep.map(|(_, rank)| &self.parts[rank.0 as usize])
    }
}
