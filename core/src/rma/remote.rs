//! The paths to a part that is not mapped: records, and copies by the kernel or the network.

use super::Window;
use super::access::Place;
use crate::Error;
use crate::datatype::Runs;
use crate::rank::Peer;
use crate::runtime::{Buffer, RequestId, Runtime};
use crate::seam::Shell;
use crate::window::{Action, Flavor, Record, Update};

/// The most bytes that one record can ask about.
const CHECKED: u64 = 1 << 30;

impl Window {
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
        let (mut copy_min, limit) = runtime.inspect(|engine| {
            let copy_min = local.and_then(|_| engine.messages.copy_min(part, place.is_dense));
            Ok((copy_min, engine.messages.record_limit(part.peer)))
        })?;
        let element = action.update().map_or(1, Update::element);
        let most = if len <= limit { len } else { limit - limit % element };
        if self.flavor() == Flavor::Dynamic {
            // The target refuses a record as a whole, so one alone needs no question first.
            if place.is_dense && len <= limit && copy_min.is_none_or(|min| min == 0 || len < min) {
                copy_min = None;
            } else {
                self.check_attached(runtime, place)?;
            }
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
                unsafe { issue(runtime, part.peer, &record, &operand, result) }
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
                unsafe { issue(runtime, peer, &record, &Buffer::EMPTY, Buffer::EMPTY) }
            })
        })?;
        self.settle(runtime, peer, true)
    }

    /// Gives a request that completes when all earlier operations to `rank` are complete here.
    #[inline]
    pub fn request<S: Shell>(&self, runtime: &Runtime<S>, rank: u32) -> Result<RequestId, Error> {
        match self.part_state(rank)? {
            part if part.is_mapped => Ok(RequestId::COMPLETE),
            part => runtime.enter(|engine| engine.messages.start_flush(part.peer, false)),
        }
    }

    /// Waits until all operations to `peer` are complete here, and with `is_remote` there too.
    #[inline(never)]
    pub(super) fn settle<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        peer: Peer,
        is_remote: bool,
    ) -> Result<(), Error> {
        runtime.wait(runtime.enter(|engine| engine.messages.start_flush(peer, is_remote))?)?;
        self.take_failure(runtime)
    }

    /// The same for all ranks. All are asked before any is waited for.
    #[inline(never)]
    pub(super) fn settle_all<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        is_remote: bool,
    ) -> Result<(), Error> {
        let each = |with: fn(&Runtime<S>, RequestId) -> Result<(), Error>| {
            let mut from = 0;
            while let Some(request) = runtime.enter(|engine| {
                let peer = engine.messages.next_incomplete(&self.state, &mut from);
                peer.map(|peer| engine.messages.start_flush(peer, is_remote)).transpose()
            })? {
                with(runtime, request)?;
            }
            Ok::<_, Error>(())
        };
        each(Runtime::detach)?;
        each(|runtime, request| runtime.wait(request).map(drop))?;
        self.take_failure(runtime)
    }

    pub(super) fn take_failure<S: Shell>(&self, runtime: &Runtime<S>) -> Result<(), Error> {
        runtime.inspect(|engine| engine.messages.take_failure(&self.state))
    }
}

/// Issues a record, and waits for the peer if too much is under way.
#[inline(always)]
unsafe fn issue<S: Shell>(
    runtime: &Runtime<S>,
    peer: Peer,
    record: &Record,
    operand: &Buffer,
    result: Buffer,
) -> Result<(), Error> {
    let flush = runtime.enter(|engine| {
        // SAFETY: the caller vouches for both buffers.
        match unsafe { engine.messages.issue(peer, record, operand, result) }? {
            true => engine.messages.start_flush(peer, true),
            false => Ok(RequestId::COMPLETE),
        }
    })?;
    runtime.wait(flush).map(drop)
}
