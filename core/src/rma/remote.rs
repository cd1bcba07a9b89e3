//! The paths to a part that is not mapped: records, and copies by the kernel or the network.

use super::Window;
use super::place::Place;
use crate::Error;
use crate::datatype::Runs;
use crate::runtime::{Buffer, Runtime};
use crate::seam::Shell;
use crate::window::{Access, Action, Flavor, PartState, Record, Update};

/// The most bytes that one record can ask about.
const CHECKED: u64 = 1 << 30;

impl Window {
    /// Issues an operation on contiguous bytes if one record is its best path, and says whether it was.
    ///
    /// # Safety
    /// As for [`Window::send`].
    #[inline(never)]
    pub(super) unsafe fn send_short<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        (part, action): (&PartState, &Action),
        (offset, len): (i64, u64),
        (operand, result): (*const u8, *mut u8),
    ) -> Result<bool, Error> {
        let record = Record { window: part.number, action: *action, runs: Runs::one(offset, len) };
        let (operand, result) =
            (Buffer::contiguous(operand, 2 * len), Buffer::contiguous(result, len));
        let (target, settings) = ((part, self.will_flush()), &runtime.settings().windows);
        let is_full = runtime.enter(
            #[inline(always)]
            |engine| {
                let (messages, peer) = (&mut engine.messages, part.peer);
                let is_large = |min: Option<u64>| min.is_some_and(|min| len >= min);
                let may_copy = action.update().is_none()
                    && (is_large(settings.window_copy_min)
                        || is_large(settings.window_network_min)
                        || messages.stays_away(peer));
                if may_copy || len > messages.record_limit(peer) {
                    return Ok(None);
                }
                // SAFETY: the caller's contract.
                unsafe { messages.issue(target, &record, &operand, result) }.map(Some)
            },
        )?;
        match is_full {
            Some(true) => self.await_flush(runtime, part.peer, true)?,
            Some(false) => runtime.leave_work(),
            None => {}
        }
        Ok(is_full.is_some())
    }

    /// Whether the open epoch ends with a remote flush, as all do but that of a start.
    #[inline(always)]
    fn will_flush(&self) -> bool {
        self.state.epochs.access.get() != Access::Start
    }

    /// Does `action` on the first `len` packed bytes of a place.
    ///
    /// # Safety
    /// The operand and the result have the bytes that the action takes and gives, and are valid
    /// until it is complete here.
    #[inline(never)]
    pub(super) unsafe fn send<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        place: &Place,
        action: Action,
        len: u64,
        [operand, result]: [&Buffer; 2],
    ) -> Result<(), Error> {
        if len == 0 {
            return Ok(());
        }
        let (part, is_put) = (place.part, matches!(action, Action::Put));
        let local = match action {
            Action::Put => operand.dense(),
            Action::Get => result.dense(),
            _ => None,
        };
        let is_dynamic = self.flavor() == Flavor::Dynamic;
        let (copy_min, limit) = runtime.inspect(|engine| {
            let messages = &mut engine.messages;
            let copy_min = local.and_then(|_| match place.is_dense && !is_dynamic {
                true if messages.stays_away(part.peer) => Some(0),
                _ => messages.copy_min(part, len, self.state.epochs.is_passive()),
            });
            Ok((copy_min, messages.record_limit(part.peer)))
        })?;
        let element = action.update().map_or(1, Update::element);
        let most = if len <= limit { len } else { limit - limit % element };
        // The target refuses a record as a whole, so one alone needs no question first.
        if is_dynamic && (!place.is_dense || len > limit || copy_min.is_some()) {
            self.check_attached(runtime, place)?;
        }
        let (mut done, operands) = (0, action.traffic().0);
        let mut issue = |runs: Runs, may_copy: bool| {
            let (at, bytes) = (done, runs.bytes());
            done += bytes;
            if let Some(local) = local.filter(|_| may_copy) {
                let (target, local) =
                    ((&*self.state, place.target.rank), local.wrapping_add(at as usize));
                // SAFETY: the caller's contract, and the run lies within the part.
                if runtime.enter(|engine| unsafe {
                    engine.messages.copy_part(
                        target,
                        is_put,
                        runs.offset as u64,
                        (local, bytes as usize),
                    )
                })? {
                    return Ok(());
                }
            }
            let mut at = at;
            runs.cut(most).try_for_each(|runs| {
                let operand = operand.slice(at * operands, runs.bytes() * operands);
                let result = result.slice(at, runs.bytes());
                at += runs.bytes();
                let record = Record { window: part.number, action, runs };
                // SAFETY: the caller's contract, for a slice of each buffer.
                unsafe { self.issue(runtime, part, &record, &operand, result) }
            })
        };
        place.walk((len, action.update()), |runs| match copy_min {
            Some(min) if runs.len >= min => {
                runs.offsets().try_for_each(|offset| issue(Runs::one(offset, runs.len), true))
            }
            _ => issue(runs, false),
        })?;
        runtime.leave_work();
        Ok(())
    }

    /// Asks the target of a dynamic window whether all of a place is attached.
    fn check_attached<S: Shell>(&self, runtime: &Runtime<S>, place: &Place) -> Result<(), Error> {
        let (peer, window) = (place.part.peer, place.part.number);
        place.walk((place.len, None), |runs| {
            runs.cut(CHECKED).try_for_each(|runs| {
                let record = Record { window, action: Action::Check, runs };
                // SAFETY: a check has no operand and no result.
                unsafe { self.issue(runtime, place.part, &record, &Buffer::EMPTY, Buffer::EMPTY) }
            })
        })?;
        self.settle(runtime, peer, true)
    }

    /// Issues a record, and waits for the peer if too much is under way.
    #[inline(never)]
    unsafe fn issue<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        part: &PartState,
        record: &Record,
        operand: &Buffer,
        result: Buffer,
    ) -> Result<(), Error> {
        let target = (part, self.will_flush());
        // SAFETY: the caller vouches for both buffers.
        match runtime.enter(|it| unsafe { it.messages.issue(target, record, operand, result) })? {
            true => self.await_flush(runtime, part.peer, true),
            false => Ok(()),
        }
    }
}
