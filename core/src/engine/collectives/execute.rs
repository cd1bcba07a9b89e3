//! Runs a schedule's rounds as sends, receives and local work.
//!
//! A round's successor is generated while its messages are in flight.

use core::ptr::NonNull;

use super::check::finish_check;
use super::run::{Run, finish_run};
use crate::Error;
use crate::buffer::Buffer;
use crate::engine::messages::{Flow, Messages, Ready, SendKind};
use crate::schedule::{Peers, Round, Step};
use crate::seam::{Phase, Shell};

/// Advances the runs whose rounds have ended, or that were short of room, and ends the comparisons
/// whose messages have moved. Says whether anything happened.
#[inline(always)]
pub(in crate::engine) fn resume_ready<S: Shell>(messages: &mut Messages<S>) -> bool {
    let (mut list, mut moved) = (messages.take_ready(), false);
    while let Some(ready) = messages.next_ready(&mut list) {
        if messages.fault().is_none() {
            messages.mover().enter::<true>(Phase::Protocol);
            // SAFETY: every parent is a run's, and every report is of a description.
            unsafe {
                match ready {
                    Ready::Parent(run) if waits_for_rank(messages, run.cast()) => {}
                    Ready::Parent(run) => moved |= advance(messages, run.cast()),
                    Ready::Child => moved |= !messages.is_helping(),
                    Ready::Report { base, peer } => {
                        finish_check(messages, base, peer);
                        moved = true;
                    }
                }
            }
        }
    }
    moved
}

/// Whether this is the helper, and the run has a user's operation. It then stays ready.
///
/// # Safety
/// The run is live, and has just been taken from the ready ones.
#[inline(always)]
unsafe fn waits_for_rank<S: Shell>(messages: &mut Messages<S>, run: NonNull<Run>) -> bool {
    // SAFETY: the caller's contract.
    let run = unsafe { run.as_ref() };
    let waits = messages.is_helping() && run.reducer.is_users();
    if waits {
        messages.retry_parent(run.parent);
    }
    waits
}

/// Starts rounds until one has to wait. Returns false if nothing at all could be started.
///
/// # Safety
/// The run is live, and none of the steps of its earlier rounds is outstanding.
#[inline(never)]
pub(super) unsafe fn advance<S: Shell>(messages: &mut Messages<S>, run: NonNull<Run>) -> bool {
    let (at, mut moved) = (run.as_ptr(), false);
    // SAFETY: the run lives until `finish_run`. Its receives read only `reducer`, and no mutable
    // reference to the whole run is made.
    unsafe {
        let parent = (*at).parent;
        loop {
            let round: &Round = &(*at).generator.round;
            if round.is_empty() {
                finish_run(messages, run);
                return true;
            }
            if (*at).next_step == 0 {
                messages.hold_parent(parent);
            }
            while let Some(step) = round.get((*at).next_step) {
                match start_step(messages, run, step) {
                    Ok(true) => ((*at).next_step, moved) = ((*at).next_step + 1, true),
                    Ok(false) => {
                        messages.retry_parent(parent);
                        return moved;
                    }
                    Err(fault) => {
                        messages.fail(fault);
                        return true;
                    }
                }
            }
            (*at).generator.generate();
            (*at).next_step = 0;
            if !messages.release_parent(parent) {
                return true;
            }
        }
    }
}

/// Returns false if the step has started nothing, and must be tried again when the transport has
/// room.
#[inline(always)]
unsafe fn start_step<S: Shell>(
    messages: &mut Messages<S>,
    at: NonNull<Run>,
    step: &Step,
) -> Result<bool, Error> {
    // SAFETY: the run is live, and `run` is not used once `send_many` has written to it.
    let run = unsafe { at.as_ref() };
    match step {
        Step::Send { to, from, direct } => {
            let (to, from) = (run.address(*to)?, run.resolve(from));
            if *direct || !messages.send_short::<true>(&to, &from, Flow::Exchange) {
                let kind = if *direct { SendKind::SingleCopy } else { SendKind::Standard };
                messages.send_child(run.parent, &to, from, kind)?;
            }
        }
        Step::SendMany { to, from } => return send_many(messages, at, *to, &run.resolve(from)),
        Step::Recv { from, into } => {
            messages.receive_child(run.parent, &run.address(*from)?, run.resolve(into), None)?
        }
        Step::RecvReduce { from, with, into, order } => {
            let (with, mut into) = (run.resolve(with), run.resolve(into));
            into.len = into.len.min(with.len);
            // SAFETY: the caller lends the buffers, and a run outlives its steps.
            let operand =
                unsafe { messages.operand((&run.reducer).into(), (with, *order), into.len) }?;
            messages.receive_child(run.parent, &run.address(*from)?, into, Some(operand))?;
        }
        Step::Reduce { left, right, into } => {
            let (left, right, mut into) =
                (run.resolve(left), run.resolve(right), run.resolve(into));
            into.len = into.len.min(left.len).min(right.len);
            // SAFETY: the caller lends the buffers, and the operands are as long as the result.
            unsafe { messages.reduce(&run.reducer, [&left, &right], &into) };
        }
        Step::Copy { from, into } => {
            let (from, into) = (run.resolve(from), run.resolve(into));
            // SAFETY: the caller lends the buffers, and the schedule keeps the spans apart.
            unsafe { messages.mover().transfer(&into, &from) };
            messages.note_truncation(run.parent, from.len, into.len);
        }
    }
    Ok(true)
}

/// Writes the bytes once for all the peers that can share a slot. While there is no room for
/// that first slot it starts nothing, because queueing would write them once for each.
#[inline(never)]
fn send_many<S: Shell>(
    messages: &mut Messages<S>,
    run: NonNull<Run>,
    to: Peers,
    from: &Buffer,
) -> Result<bool, Error> {
    // SAFETY: the run is live.
    let (served, run) = unsafe { (core::mem::take(&mut (*run.as_ptr()).served), run.as_ref()) };
    let mut written = false;
    for (index, rank) in to.ranks(&run.generator.call).enumerate().skip(served) {
        let to = run.address(rank)?;
        if written && messages.repeat_short(&to, from.len) {
            continue;
        }
        written = messages.send_short::<true>(&to, from, Flow::Exchange);
        if !written {
            if index == 0 && messages.may_send_short(to.peer, from.len) && !messages.take_hurry() {
                return Ok(false);
            }
            messages.send_child(run.parent, &to, from.clone(), SendKind::Standard)?;
        }
    }
    Ok(true)
}
