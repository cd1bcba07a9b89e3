//! Making and freeing a window (MPI 4.1, 12.2).
//!
//! The ranks gather each other's descriptions, map what they can, and then vote. A failure on one
//! rank travels in its description or its vote, so that all ranks fail and none is left waiting.

use core::ptr::{NonNull, null_mut, with_exposed_provenance_mut};

use bytemuck::{Pod, Zeroable};

use super::holdings::Holdings;
use super::passive::SELDOM;
use super::{Origin, Window};
use crate::op::Op;
use crate::rank::Rank;
use crate::runtime::{Communicator, Context, Runtime};
use crate::seam::{Key, Shell};
use crate::store::Array;
use crate::window::{Control, Flavor, PartState, Route, WindowState};
use crate::{Error, WindowError};

/// Where a rank's part of a new window is to lie. An `alignment` is a power of two.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the fields are the standard's")]
pub enum Memory {
    /// In memory of the program's.
    Given { base: *mut u8, size: u64 },
    /// In new memory, whose contents are undefined.
    Allocated { size: u64, alignment: usize },
    /// The same, for loads and stores by all ranks. If any rank says `is_contiguous`, each part
    /// begins where the one before it ends.
    Shared { size: u64, alignment: usize, is_contiguous: bool },
    /// In what is attached later.
    Dynamic,
}

/// The size of each part of a dynamic window, whose offsets are addresses.
const ADDRESS_SPACE: u64 = i64::MAX as u64;

/// What a rank tells the others of its part.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Description {
    /// That of rank 0 becomes the window's.
    context: Context,
    size: u64,
    disp_unit: u64,
    /// The bytes that `key` names, or that could not be allocated.
    bytes: u64,
    key: Key,
    control_key: Key,
    network_key: Key,
    number: u32,
    /// The binding's reason for a refusal.
    code: i32,
    flavor: u16,
    flags: u16,
    _padding: u32,
}

const REFUSED: u16 = 1;
const NO_MEMORY: u16 = 2;
const CONTIGUOUS: u16 = 4;
const HAS_KEYS: u16 = 8;
const REGISTERED: u16 = 16;

impl Description {
    fn has(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    /// Gives the first failure among all ranks.
    fn check_all(all: &[Self]) -> Result<(), WindowError> {
        (0..).zip(all).try_for_each(|(rank, it)| match it {
            _ if it.has(NO_MEMORY) => Err(WindowError::NoMemory { rank, bytes: it.bytes }),
            _ if it.has(REFUSED) || it.flavor != all[0].flavor => {
                Err(WindowError::refusal(rank, it.code))
            }
            _ => Ok(()),
        })
    }
}

/// A window that is being made.
struct Draft<'a, S: Shell> {
    runtime: &'a Runtime<S>,
    /// The communicator that it is made on.
    comm: &'a Communicator,
    holdings: Holdings,
    own: Description,
    /// Where this rank's key points.
    base: *mut u8,
    control: Option<NonNull<Control>>,
}

impl<S: Shell> Draft<'_, S> {
    /// Takes all that a window needs besides memory that is shared.
    fn prepare(&mut self, memory: Memory, disp_unit: u64) -> Result<Flavor, Error> {
        let number = self.runtime.enter(|engine| engine.messages.number_window())?;
        (self.holdings.number, self.own.number) = (Some(number), number);
        let control = self.allocate(size_of::<Control>() as u64, align_of::<Control>())?;
        self.control = NonNull::new(control.cast());
        // SAFETY: the block is fresh, and is aligned for it.
        unsafe { control.cast::<Control>().write(Control::default()) };
        let (flavor, size) = match memory {
            Memory::Given { size, .. } => (Flavor::Create, size),
            Memory::Allocated { size, .. } => (Flavor::Allocate, size),
            Memory::Shared { size, .. } => (Flavor::Shared, size),
            Memory::Dynamic => (Flavor::Dynamic, ADDRESS_SPACE),
        };
        (self.own.flavor, self.own.size, self.own.disp_unit) = (flavor as u16, size, disp_unit);
        match memory {
            _ if size > ADDRESS_SPACE => return Err(Error::TooLarge),
            Memory::Given { base, .. } => self.publish(base, size as usize, true)?,
            Memory::Allocated { alignment, .. } => {
                let base = self.allocate(size, alignment)?;
                self.publish(base, size as usize, true)?;
            }
            Memory::Shared { is_contiguous, .. } => {
                self.own.flags |= if is_contiguous { CONTIGUOUS } else { 0 };
            }
            Memory::Dynamic => self.publish(with_exposed_provenance_mut(0), usize::MAX, false)?,
        }
        Ok(flavor)
    }

    fn allocate(&mut self, bytes: u64, alignment: usize) -> Result<*mut u8, Error> {
        if bytes == 0 {
            return Ok(null_mut());
        }
        let rank = self.comm.rank();
        let start = self.holdings.allocate(self.runtime, bytes, alignment);
        start.ok_or(WindowError::NoMemory { rank, bytes }.into())
    }

    /// Names this rank's memory to the node, and to the network if any rank will need that.
    fn publish(&mut self, base: *mut u8, len: usize, may_register: bool) -> Result<(), Error> {
        (self.base, self.own.bytes) = (base, len as u64);
        let control = self.control.map_or(null_mut(), |control| control.as_ptr().cast());
        self.runtime.enter(|engine| {
            let messages = &mut engine.messages;
            if let Some(node) = messages.node_memory() {
                self.own.key = node.key(base, len);
                self.own.control_key = node.key(control, size_of::<Control>());
                self.own.flags |= HAS_KEYS;
            }
            if may_register
                && len != 0
                && self.comm.others().is_empty()
                && self.comm.group().members().any(|peer| messages.node_rank(peer).is_none())
                && let Some(key) = messages.network_memory().and_then(|it| it.register(base, len))
            {
                (self.holdings.registration, self.own.network_key) = (Some(key), key);
                self.own.flags |= REGISTERED;
            }
            Ok(())
        })
    }

    /// Gives every rank's description, or this rank's own error, or else the first of any other.
    fn exchange<T>(&mut self, own: Result<T, Error>) -> Result<(T, Array<Description>), Error> {
        match own {
            Ok(_) => {}
            Err(Error::Window(WindowError::NoMemory { bytes, .. })) => {
                (self.own.flags, self.own.bytes) = (NO_MEMORY, bytes);
            }
            Err(Error::Window(WindowError::Refused { code, .. })) => {
                (self.own.flags, self.own.code) = (REFUSED, code);
            }
            Err(_) => self.own.flags = REFUSED,
        }
        let all = self.runtime.gather_all(self.comm, self.own)?;
        let own = own?;
        Description::check_all(&all)?;
        Ok((own, all))
    }

    /// Allocates the memory of a shared window, now that all sizes are known. If it is contiguous,
    /// it is all rank 0's.
    fn share(&mut self, all: &[Description], alignment: usize) -> Result<(), Error> {
        let bytes = match all.iter().any(|it| it.has(CONTIGUOUS)) {
            false => self.own.size,
            true if self.comm.rank() != 0 => 0,
            true => all.iter().fold(0, |total, it| it.size.saturating_add(total)),
        };
        let base = self.allocate(bytes, alignment)?;
        self.publish(base, bytes as usize, false)
    }

    /// Maps what can be mapped of one rank's part.
    fn reach(&mut self, rank: u32, it: &Description, flavor: Flavor) -> Result<PartState, Error> {
        let (runtime, peer) = (self.runtime, self.comm.peer(Rank(rank))?);
        let owner = runtime.inspect(|engine| Ok(engine.messages.node_rank(peer)))?;
        let (base, control, route) = match owner {
            _ if rank == self.comm.rank() => (Some(self.base), self.control, Route::None),
            Some(owner) if it.has(HAS_KEYS) => {
                let mut map = |key, len| self.holdings.map(runtime, owner, key, len);
                let control = map(it.control_key, size_of::<Control>()).map(NonNull::cast);
                let base = match it.bytes {
                    _ if flavor == Flavor::Dynamic => None,
                    0 => Some(null_mut()),
                    len => map(it.key, len as usize).map(NonNull::as_ptr),
                };
                (base, control, Route::Node(owner, it.key))
            }
            None if it.has(REGISTERED) => (None, None, Route::Network(it.network_key)),
            _ => (None, None, Route::None),
        };
        Ok(PartState {
            base: base.unwrap_or_default(),
            size: it.size,
            disp_unit: it.disp_unit,
            is_mapped: base.is_some() && control.is_some() && flavor != Flavor::Dynamic,
            hold: Default::default(),
            peer,
            control,
            number: it.number,
            route,
        })
    }

    fn assemble(&mut self, all: &[Description], flavor: Flavor) -> Result<WindowState, Error> {
        let heap = self.runtime.heap();
        let mut parts =
            heap.try_array((0..all.len()).map(|rank| self.reach(rank as u32, &all[rank], flavor)))?;
        if all.iter().any(|it| it.has(CONTIGUOUS)) {
            let (mut next, is_mapped) = (parts[0].base, parts[0].is_mapped);
            for part in parts.iter_mut() {
                (part.base, part.is_mapped) = (next, is_mapped && part.control.is_some());
                next = next.wrapping_add(part.size as usize);
            }
        }
        let own = self.comm.own_rank();
        let neighbours = self.runtime.inspect(|engine| {
            let is_near = |rank: &Rank| {
                *rank == own || engine.messages.node_rank(parts[rank.0 as usize].peer).is_some()
            };
            let ranks = (0..self.comm.size()).map(Rank).filter(is_near);
            Ok(heap.collect(ranks)?)
        })?;
        let (place, comm) = (
            neighbours.partition_point(|rank| *rank < own) as u32,
            self.comm.with_context(heap, all[0].context)?,
        );
        Ok(WindowState { parts, epochs: Default::default(), flavor, neighbours, place, comm })
    }

    fn finish(&mut self, own: Result<(Memory, u64), Error>) -> Result<Window, Error> {
        let (runtime, heap) = (self.runtime, self.runtime.heap());
        let prepared = own.and_then(|(memory, disp_unit)| self.prepare(memory, disp_unit));
        let (flavor, mut all) = self.exchange(prepared)?;
        if let Ok((Memory::Shared { alignment, .. }, _)) = own {
            let shared = self.share(&all, alignment);
            all = self.exchange(shared)?.1;
        }
        let state = self.assemble(&all, flavor).and_then(|state| {
            let state = heap.share(state)?;
            runtime.enter(|engine| {
                engine.messages.open_window(&state);
                Ok(state)
            })
        });
        // The vote is on the highest rank that has failed, and on whether any has to send packets.
        let uses_packets = state.as_ref().is_ok_and(|it| it.parts.iter().any(|it| !it.is_mapped));
        let failed = if state.is_ok() { 0 } else { self.comm.rank() + 1 };
        let [failed, is_served] =
            runtime.reduce_all(self.comm, &Op::Max, [failed.into(), uses_packets.into()])?;
        let (state, is_served) = (state?, is_served != 0);
        if let Some(rank) = (failed as u32).checked_sub(1) {
            return Err(WindowError::NoMemory { rank, bytes: all[rank as usize].size }.into());
        } else if is_served && flavor == Flavor::Shared {
            return Err(WindowError::NotShared.into());
        } else if is_served {
            runtime.enter(|engine| {
                engine.messages.serve_window(&state);
                Ok(())
            })?;
            runtime.leave_work();
        }
        // A poll of the network may cost a system call, and one of the node alone next to nothing.
        let is_eager = is_served && state.neighbours.len() == state.parts.len();
        let (calls, poll_mask) = (0.into(), if is_eager { 0 } else { SELDOM });
        let may_fail_late = flavor == Flavor::Dynamic || all.iter().any(|it| it.has(REGISTERED));
        let holdings = core::mem::take(&mut self.holdings).into();
        Ok(Window {
            state,
            origin: heap.share(Origin { is_served, may_fail_late, calls, poll_mask, holdings })?,
        })
    }
}

impl Window {
    /// Makes a window from each rank's memory and displacement unit. All ranks of `comm` call this,
    /// even one that has an error of its own, and it fails on all or on none.
    ///
    /// # Safety
    /// Memory that is given stays valid until the window has been freed.
    pub unsafe fn new<S: Shell>(
        runtime: &Runtime<S>,
        comm: &Communicator,
        own: Result<(Memory, u64), Error>,
    ) -> Result<Self, Error> {
        comm.check_intra()?;
        let (context, holdings) = (runtime.fresh_context(), Holdings::default());
        let (own_part, base) = (Description { context, ..Description::zeroed() }, null_mut());
        let mut draft = Draft { runtime, comm, holdings, own: own_part, base, control: None };
        // SAFETY: no rank has got the window.
        draft
            .finish(own)
            .or_else(|error| unsafe { draft.holdings.release(runtime) }.and(Err(error)))
    }

    /// Frees the window, together with all its other ranks. It is refused during an epoch.
    ///
    /// # Safety
    /// If it succeeds, nothing may be done with the window or its clones except to drop them.
    pub unsafe fn free<S: Shell>(&self, runtime: &Runtime<S>) -> Result<(), Error> {
        self.state.epochs.check_no_access()?;
        self.state.epochs.check_no_exposure()?;
        self.barrier(runtime)?;
        // SAFETY: every rank has ended its epochs, and the rest is the caller's contract.
        unsafe { self.origin.holdings.lock().release(runtime) }
    }
}
