//! The atomic operations (MPI 4.1, 12.3.4), as their origin makes them.

use core::mem::MaybeUninit;
use core::ptr::null_mut;

use super::place::{Place, check_room};
use super::{Target, Window};
use crate::Error;
use crate::runtime::{Buffer, Runtime};
use crate::seam::{Phase, Shell};
use crate::window::{Action, Applier, LARGEST_ELEMENT, Update};

/// An accumulate lets other ranks at its target after this many bytes. Like [`STAGED`], it is a
/// multiple of every predefined type's size.
pub(super) const HELD: u64 = 16 * STAGED as u64;
/// The bytes at a time of an operand or a result that has gaps.
const STAGED: usize = 3840;

impl Window {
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
        runtime.enter_phase(Phase::Reduce);
        let applied = if self.needs_guard(place.target.rank) {
            runtime.inspect(|_| apply())
        } else {
            apply()
        };
        runtime.enter_phase(Phase::Protocol);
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
