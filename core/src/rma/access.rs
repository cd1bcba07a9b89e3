//! Puts and gets (MPI 4.1, 12.3), and the short way that accumulates share with them.

use core::ptr::{null, null_mut};

use super::accumulate::HELD;
use super::place::check_room;
use super::{Target, Window};
use crate::Error;
use crate::datatype::Runs;
use crate::runtime::{Buffer, Runtime};
use crate::seam::{Shell, Waiter};
use crate::window::{Action, Applier, Control, Record};

impl Window {
    /// Does an operation whose target is `len` contiguous bytes, as its buffers are, and says whether
    /// it has. This is the short way for most. It leaves errors and profiles to the general one.
    #[inline(always)]
    pub(super) unsafe fn try_contiguous<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        (action, target, len): (Action, &Target, u64),
        (operand, result): (*const u8, *mut u8),
    ) -> Result<bool, Error> {
        let Target { rank, displacement, count, datatype } = *target;
        let (state, is_short) = (&*self.state, (1..=HELD).contains(&len));
        let (Some(part), Some(start)) = (state.parts.get(rank as usize), datatype.dense(count))
        else {
            return Ok(false);
        };
        let origin = displacement.checked_mul(part.disp_unit as i64);
        let Some(offset @ 0..) = origin.and_then(|it| it.checked_add(start)) else {
            return Ok(false);
        };
        if !is_short
            || count.checked_mul(datatype.size()) != Some(len)
            || offset as u64 + len > part.size
            || runtime.active_probe().is_some()
            || !(part.hold.get().gives_access() || state.epochs.admit())
        {
            return Ok(false);
        }
        // SAFETY: the caller vouches for its buffers, and the bytes lie within the part.
        unsafe {
            let Some(control) = part.control().filter(|_| part.is_mapped) else {
                return self.send_short(
                    runtime,
                    (part, &{ action }),
                    (offset, len),
                    (operand, result),
                );
            };
            if action.update().is_some() && self.needs_guard(rank) {
                return Ok(false);
            }
            let record = Record { window: part.number, action, runs: Runs::one(offset, len) };
            record.apply(&self.applier(runtime, control), part.base, operand, result);
        }
        Ok(true)
    }

    #[inline(always)]
    pub(super) fn applier<'a, S: Shell>(
        &self,
        runtime: &'a Runtime<S>,
        control: &'a Control,
    ) -> Applier<'a, impl Fn() + use<'a, S>> {
        let (gate, copier) = (&control.gate, &runtime.mover().copier);
        Applier {
            gate,
            place: self.state.place,
            copier,
            pause: move || runtime.waiter().yield_now(),
        }
    }

    /// Whether an update must keep this rank's helper out. One that is an interrupt would wait for
    /// ever at a gate that the rank holds.
    #[inline(always)]
    pub(super) fn needs_guard(&self, rank: u32) -> bool {
        self.origin.is_served && rank == self.comm().rank()
    }

    /// Copies `origin` to the start of the target.
    ///
    /// # Safety
    /// The buffer must stay readable and unchanged until the operation is complete here.
    #[inline(always)]
    pub unsafe fn put<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        origin: &Buffer,
        target: &Target,
    ) -> Result<(), Error> {
        // SAFETY: the caller's contract.
        unsafe {
            if let Some(from) = origin.dense()
                && self.try_contiguous(
                    runtime,
                    (Action::Put, target, origin.len),
                    (from, null_mut()),
                )?
            {
                return Ok(());
            }
            self.put_any(runtime, &origin.clone(), &{ *target })
        }
    }

    /// Its arguments are copies, so that those of the short way can stay in registers.
    #[inline(never)]
    unsafe fn put_any<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        origin: &Buffer,
        target: &Target,
    ) -> Result<(), Error> {
        let place = self.locate(target)?;
        check_room(origin.len, place.len)?;
        runtime.note_sent(place.part.peer, origin.len);
        // SAFETY: the caller's contract, and the place lies within the part.
        unsafe {
            if !place.part.is_mapped {
                return self.send(
                    runtime,
                    &place,
                    Action::Put,
                    origin.len,
                    [origin, &Buffer::EMPTY],
                );
            }
            runtime.copy(&place.buffer(), origin);
        }
        Ok(())
    }

    /// Copies the target to the start of `origin`.
    ///
    /// # Safety
    /// The buffer must stay writable and otherwise unused until the operation is complete here.
    #[inline(always)]
    pub unsafe fn get<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        origin: &Buffer,
        target: &Target,
    ) -> Result<(), Error> {
        // SAFETY: the caller's contract.
        unsafe {
            if let Some(to) = origin.dense()
                && self.try_contiguous(runtime, (Action::Get, target, origin.len), (null(), to))?
            {
                return Ok(());
            }
            self.get_any(runtime, &origin.clone(), &{ *target })
        }
    }

    #[inline(never)]
    unsafe fn get_any<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        origin: &Buffer,
        target: &Target,
    ) -> Result<(), Error> {
        let place = self.locate(target)?;
        check_room(place.len, origin.len)?;
        runtime.sized(place.len);
        // SAFETY: the caller's contract, and the place lies within the part.
        unsafe {
            if !place.part.is_mapped {
                return self.send(
                    runtime,
                    &place,
                    Action::Get,
                    place.len,
                    [&Buffer::EMPTY, origin],
                );
            }
            runtime.copy(origin, &place.buffer());
        }
        Ok(())
    }
}
