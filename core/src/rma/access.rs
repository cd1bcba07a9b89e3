//! Puts, gets and accumulates (MPI 4.1, 12.3): their checks, and the path to a mapped part.

use core::mem::MaybeUninit;
use core::ops::ControlFlow::{Break, Continue};
use core::ptr::{null, null_mut};

use super::Window;
use crate::datatype::{Datatype, Runs};
use crate::runtime::{Buffer, Runtime};
use crate::seam::{Phase, Shell, Waiter};
use crate::window::{Action, Applier, Control, LARGEST_ELEMENT, PartState, Record, Update};
use crate::{Error, WindowError};

/// An accumulate lets other ranks at its target after this many bytes. Like [`STAGED`], it is a
/// multiple of every predefined type's size.
const HELD: u64 = 16 * STAGED as u64;
/// The bytes at a time of an operand or a result that has gaps.
const STAGED: usize = 3840;

/// Elements in one rank's part of a window.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// The rank.
    pub rank: u32,
    /// Where the elements begin, in that rank's units.
    pub displacement: i64,
    /// How many there are.
    pub count: u64,
    /// Their type.
    pub datatype: &'a Datatype,
}

/// A target that has been checked.
pub(super) struct Place<'a> {
    pub target: &'a Target<'a>,
    pub part: &'a PartState,
    /// The offset from which the type's displacements count.
    pub origin: i64,
    /// The offset of the lowest byte.
    pub start: i64,
    /// The packed bytes.
    pub len: u64,
    pub is_dense: bool,
}

impl Place<'_> {
    /// The elements, in a part that is mapped.
    #[inline(always)]
    fn buffer(&self) -> Buffer {
        let (offset, layout) = match self.is_dense {
            true => (self.start, None),
            false => (self.origin, Some(self.target.datatype.clone())),
        };
        let base = self.part.base.wrapping_offset(offset as isize);
        Buffer { base, len: self.len, layout, start: 0 }
    }

    /// Shows `visit` where the first `len` packed bytes lie, in order.
    #[inline(always)]
    pub(super) fn walk(
        &self,
        (len, update): (u64, Option<&Update>),
        mut visit: impl FnMut(Runs) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.is_dense {
            return visit(Runs::one(self.start, len));
        }
        let (datatype, mut result) = (self.target.datatype, Ok(()));
        let mut visit = |runs| {
            result = result.and_then(|()| visit(runs));
            if result.is_ok() { Continue(()) } else { Break(()) }
        };
        match update.and_then(Update::gapped).map(|element| element.size()) {
            None => datatype.each_run(self.origin, 0..len, &mut visit),
            // Each element is named by its first byte.
            Some(size) => (0..len).step_by(size as usize).for_each(|at| {
                let mut element = |first: Runs| visit(Runs::one(first.offset, size));
                datatype.each_run(self.origin, at..at + 1, &mut element)
            }),
        }
        result
    }
}

#[inline(always)]
fn check_room(bytes: u64, room: u64) -> Result<(), Error> {
    if bytes <= room { Ok(()) } else { Err(WindowError::Size { bytes, room }.into()) }
}

impl Window {
    /// Checks that an epoch allows the access, and that it lies within the part.
    fn locate<'a>(&'a self, target: &'a Target) -> Result<Place<'a>, Error> {
        let (part, Target { count, datatype, .. }) = (self.part_state(target.rank)?, *target);
        let len = count.checked_mul(datatype.size()).filter(|len| *len <= i64::MAX as u64);
        let (len, is_dense) = (len.ok_or(Error::TooLarge)?, datatype.dense(count).is_some());
        let origin = target.displacement.saturating_mul(part.disp_unit as i64);
        let (mut start, mut span) = (origin.saturating_add(datatype.true_lb()), len);
        if !is_dense {
            let last = datatype.extent().saturating_mul(count as i64 - 1);
            start = start.saturating_add(last.min(0));
            span = last.unsigned_abs() + datatype.true_extent() as u64;
        }
        let is_inside = start >= 0 && span <= part.size && start as u64 <= part.size - span;
        if (is_inside || len == 0) && (part.hold.get().gives_access() || self.state.epochs.admit())
        {
            return Ok(Place { target, part, origin, start, len, is_dense });
        }
        Err(self.refusal(target.rank, (start, span), is_inside || len == 0))
    }

    #[cold]
    fn refusal(&self, rank: u32, (offset, bytes): (i64, u64), is_inside: bool) -> Error {
        let (window, size) = (self.state.id(), self.state.parts[rank as usize].size);
        Error::Window(match is_inside {
            true => WindowError::NoEpoch { window, rank, offset, bytes },
            false => WindowError::Range { window, rank, offset, bytes, size },
        })
    }

    /// Does an operation whose target is `len` contiguous bytes, as its buffers are, and says whether
    /// it has. This is the short way for most. It leaves errors and profiles to the general one.
    #[inline(always)]
    unsafe fn try_contiguous<S: Shell>(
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
    fn applier<'a, S: Shell>(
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
    fn needs_guard(&self, rank: u32) -> bool {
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

    /// Updates each element of the target atomically, and puts what it held in `result`. An update
    /// that takes no operand ignores `origin`. Those of one rank happen in the order of its calls.
    ///
    /// # Safety
    /// As for [`Window::put`] and [`Window::get`]. The update was made for the target's type, and has
    /// [checked](Update::check) those of the buffers.
    #[inline(always)]
    pub unsafe fn accumulate<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        update: &Update,
        origin: &Buffer,
        result: Option<&Buffer>,
        target: &Target,
    ) -> Result<(), Error> {
        let (action, into, len) = match result {
            Some(result) => (Action::GetAccumulate(*update), result.dense(), result.len),
            None => (Action::Accumulate(*update), Some(null_mut()), origin.len),
        };
        let from = origin.dense().filter(|_| origin.len == len.wrapping_mul(update.operands()));
        // SAFETY: the caller's contract.
        unsafe {
            if let (Some(from), Some(into)) = (from, into)
                && self.try_contiguous(runtime, (action, target, len), (from, into))?
            {
                return Ok(());
            }
            let (origin, result) = (origin.clone(), result.cloned());
            self.accumulate_any(runtime, &{ *update }, &origin, result.as_ref(), &{ *target })
        }
    }

    #[inline(never)]
    unsafe fn accumulate_any<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        update: &Update,
        origin: &Buffer,
        result: Option<&Buffer>,
        target: &Target,
    ) -> Result<(), Error> {
        let place = self.locate(target)?;
        let len = if update.operands() == 1 { origin.len } else { place.len };
        check_room(len, place.len)?;
        result.map_or(Ok(()), |result| check_room(place.len, result.len))?;
        runtime.note_sent(place.part.peer, len);
        // SAFETY: the caller's contract.
        unsafe {
            match result {
                Some(result) if len < place.len => {
                    self.update_some(runtime, update, (&place, len), origin, result)
                }
                _ => self.update(runtime, update, (&place, len), origin, result),
            }
        }
    }

    /// A get-accumulate whose operand is shorter than its target still fetches all of that.
    #[cold]
    unsafe fn update_some<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        update: &Update,
        (place, len): (&Place, u64),
        origin: &Buffer,
        result: &Buffer,
    ) -> Result<(), Error> {
        let fetch = Update::no_op(place.target.datatype)?;
        // SAFETY: as for `accumulate`. The second result replaces the start of the first.
        unsafe {
            self.update(runtime, &fetch, (place, place.len), origin, Some(result))?;
            self.update(runtime, update, (place, len), origin, Some(result))
        }
    }

    /// Replaces one element by the first operand if it equals the second, and gives what it held.
    ///
    /// # Safety
    /// Each address is that of an element. The result is as the buffer of a [`Window::get`].
    #[inline]
    pub unsafe fn compare_and_swap<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        [new, expected]: [*const u8; 2],
        result: *mut u8,
        target: &Target,
    ) -> Result<(), Error> {
        let (update, target) =
            (Update::compare_and_swap(target.datatype)?, &Target { count: 1, ..*target });
        let (mut both, len) = ([0; 2 * LARGEST_ELEMENT], update.element());
        let (start, copier) = (both.as_mut_ptr(), runtime.copier());
        // SAFETY: the caller's contract. An operand is copied or used before its call returns.
        unsafe {
            copier.copy(start, new, len as usize);
            copier.copy(start.add(len as usize), expected, len as usize);
            let (both, result) =
                (Buffer::contiguous(start, 2 * len), Buffer::contiguous(result, len));
            self.accumulate(runtime, &update, &both, Some(&result), target)
        }
    }

    unsafe fn update<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        update: &Update,
        (place, len): (&Place, u64),
        origin: &Buffer,
        result: Option<&Buffer>,
    ) -> Result<(), Error> {
        let Some(control) = place.part.control().filter(|_| place.part.is_mapped) else {
            let (action, result) = match result {
                Some(result) => (Action::GetAccumulate(*update), result),
                None => (Action::Accumulate(*update), &Buffer::EMPTY),
            };
            // SAFETY: as for `accumulate`.
            return unsafe { self.send(runtime, place, action, len, [origin, result]) };
        };
        let applier = self.applier(runtime, control);
        // SAFETY: as for `accumulate`, and the place lies within the part.
        let apply = || unsafe { apply_in_pieces(&applier, update, (place, len), origin, result) };
        runtime.mover().enter::<true>(Phase::Reduce);
        let applied = if self.needs_guard(place.target.rank) {
            runtime.inspect(|_| apply())
        } else {
            apply()
        };
        runtime.mover().enter::<true>(Phase::Protocol);
        applied
    }
}

/// Updates a mapped place. It may be long, and any of the three buffers may have gaps.
#[inline(never)]
unsafe fn apply_in_pieces(
    applier: &Applier<impl Fn()>,
    update: &Update,
    (place, len): (&Place, u64),
    origin: &Buffer,
    result: Option<&Buffer>,
) -> Result<(), Error> {
    let mut stages = [MaybeUninit::<[u8; STAGED]>::uninit(); 2];
    let [operands, results] = stages.each_mut().map(|stage| stage.as_mut_ptr().cast::<u8>());
    let origin = if update.operands() == 0 { &Buffer::EMPTY } else { origin };
    let is_staged = origin.layout.is_some() || result.is_some_and(|it| it.layout.is_some());
    let (most, mut done) = (if is_staged { STAGED as u64 } else { HELD }, 0);
    place.walk((len, Some(update)), |runs| {
        for piece in runs.cut(most) {
            let bytes = piece.bytes() as usize;
            let start =
                |it: &Buffer, stage| it.dense().map_or(stage, |it| it.wrapping_add(done as usize));
            // SAFETY: the buffers have the piece's bytes, and those that are staged fit the stages.
            unsafe {
                if let Some(layout) = &origin.layout {
                    layout.pack(origin.base, origin.start + done, operands, bytes, applier.copier);
                }
                let into = result.map(|result| start(result, results));
                applier.apply(update, (place.part.base, piece), start(origin, operands), into);
                if let Some(Buffer { base, layout: Some(layout), start, .. }) = result {
                    layout.unpack(*base, start + done, results, bytes, applier.copier);
                }
            }
            done += piece.bytes();
        }
        Ok(())
    })
}
