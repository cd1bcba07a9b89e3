//! Runs a schedule's rounds as sends, receives and local work.
//!
//! A round's successor is generated while its messages are in flight.

use core::ptr::NonNull;

use super::Engine;
use super::matching::Pattern;
use super::request::{Manner, Operand, Owner, Request, State};
use super::run::Run;
use super::send::Address;
use crate::Error;
use crate::buffer::Buffer;
use crate::schedule::{Order, Peers, Round, Step};
use crate::seam::{MIN_FRAGMENT, Phase, Shell};
use crate::store::{List, Slot};

impl<S: Shell> Engine<S> {
    /// Advances the runs whose rounds have ended, or that were short of room. Says whether any moved.
    #[inline(always)]
    pub(super) fn resume_ready(&mut self) -> bool {
        let (mut ready, mut moved) = (core::mem::replace(&mut self.ready, List::EMPTY), false);
        while let Some(request) = ready.pop(&mut self.requests) {
            if let (State::Running(run), None) = (self.requests[request].state, self.fault) {
                self.mover.enter::<true>(Phase::Protocol);
                moved |= self.advance(run);
            }
        }
        moved
    }

    /// Starts rounds until one has to wait. Returns false if nothing at all could be started.
    #[inline(never)]
    pub(super) fn advance(&mut self, run: NonNull<Run>) -> bool {
        let (at, mut moved) = (run.as_ptr(), false);
        // SAFETY: the run lives until `finish_run`. Steps that end meanwhile write only to
        // `outstanding`, and no reference to the whole run is held across the start of one.
        unsafe {
            loop {
                let round: &Round = &(*at).course.round;
                if round.is_empty() {
                    self.finish_run(run);
                    return true;
                }
                (*at).outstanding += u32::from((*at).next_step == 0 && (*at).outstanding == 0);
                while let Some(step) = round.get((*at).next_step) {
                    match self.start_step(run, step) {
                        Ok(true) => ((*at).next_step, moved) = ((*at).next_step + 1, true),
                        Ok(false) => {
                            self.ready.push(&mut self.requests, (*at).request);
                            return moved;
                        }
                        Err(fault) => {
                            self.fault = Some(fault);
                            return true;
                        }
                    }
                }
                (*at).course.generate();
                (*at).next_step = 0;
                (*at).outstanding -= 1;
                if (*at).outstanding != 0 {
                    return true;
                }
            }
        }
    }

    /// Returns false if the step must be tried again when the transport has room.
    #[inline(always)]
    unsafe fn start_step(&mut self, at: NonNull<Run>, step: &Step) -> Result<bool, Error> {
        // SAFETY: the run is live, and `run` is not used once a request has been started.
        let run = unsafe { at.as_ref() };
        match step {
            Step::Send { to, from, direct } => {
                let (to, from) = (run.address(*to)?, run.resolve(from));
                if *direct || !self.send_short::<true>(&to, &from) {
                    self.send_step(
                        at,
                        &to,
                        from,
                        if *direct { Manner::Direct } else { Manner::BySize },
                    )?;
                }
            }
            Step::SendMany { to, from } => return self.send_many(at, *to, &run.resolve(from)),
            Step::Recv { from, into } => {
                self.receive_step(at, run.address(*from)?, run.resolve(into), None)?
            }
            Step::RecvReduce { from, with, into, order } => {
                let (with, mut into) = (run.resolve(with), run.resolve(into));
                into.len = into.len.min(with.len);
                let element = run.course.call.element;
                let mut operand = Operand { with: with.base, order: *order, stage: None };
                if !element.is_power_of_two() || element > MIN_FRAGMENT as u64 {
                    operand.stage = Some(
                        self.arena.allocate(into.len as usize).ok_or(Error::NoScratch(into.len))?,
                    );
                }
                self.receive_step(at, run.address(*from)?, into, Some(operand))?;
            }
            Step::Reduce { left, right, into } => {
                let (left, right, into) =
                    (run.resolve(left), run.resolve(right), run.resolve(into));
                // SAFETY: the buffers of a reduction are packed, and all three have this length.
                unsafe {
                    self.reduce(
                        run,
                        [left.base, right.base],
                        into.base,
                        into.len.min(left.len).min(right.len),
                    )
                };
            }
            Step::Copy { from, into } => {
                let (from, into) = (run.resolve(from), run.resolve(into));
                // SAFETY: the caller lends the buffers, and the schedule keeps the spans apart.
                unsafe { self.mover.transfer(&into, &from) };
                self.note_truncation(run.request, from.len, into.len);
            }
        }
        Ok(true)
    }

    fn send_step(
        &mut self,
        run: NonNull<Run>,
        to: &Address,
        from: Buffer,
        manner: Manner,
    ) -> Result<(), Error> {
        // SAFETY: the run is live.
        unsafe { (*run.as_ptr()).outstanding += 1 };
        self.queue_send(to, from, manner, Owner::Run(run)).map(drop)
    }

    #[inline(always)]
    fn receive_step(
        &mut self,
        run: NonNull<Run>,
        from: Address,
        into: Buffer,
        operand: Option<Operand>,
    ) -> Result<(), Error> {
        // SAFETY: the run is live.
        unsafe { (*run.as_ptr()).outstanding += 1 };
        self.post(&Pattern::of(from.peer, &from.envelope), into, Owner::Run(run), operand).map(drop)
    }

    /// Writes the bytes once for all the peers that can share a slot. While there is no room for
    /// that first slot it starts nothing, because queueing would write them once for each.
    #[inline(never)]
    fn send_many(&mut self, run: NonNull<Run>, to: Peers, from: &Buffer) -> Result<bool, Error> {
        // SAFETY: the run is live.
        let (call, served) =
            unsafe { (run.as_ref().course.call, core::mem::take(&mut (*run.as_ptr()).served)) };
        let mut written = false;
        for (index, rank) in to.ranks(&call).enumerate().skip(served) {
            // SAFETY: as above.
            let to = unsafe { run.as_ref() }.address(rank)?;
            if written && self.repeat_short(&to, from.len) {
                continue;
            }
            written = self.send_short::<true>(&to, from);
            if !written {
                if index == 0 && self.may_send_short(to.peer, from.len) {
                    return Ok(false);
                }
                self.send_step(run, &to, from.clone(), Manner::BySize)?;
            }
        }
        Ok(true)
    }

    #[inline(always)]
    unsafe fn reduce(&self, run: &Run, operands: [*const u8; 2], out: *mut u8, len: u64) {
        if let Some(reduction) = &run.operation.reduction {
            // SAFETY: the caller gives `len` packed bytes of each, and the run has the scratch.
            unsafe {
                self.mover.reduce::<true>(
                    reduction,
                    operands,
                    out,
                    len as usize,
                    run.reduction_scratch,
                )
            };
        }
    }

    /// Takes the next `len` bytes of a receive-and-reduce, all of which its buffer has room for.
    #[inline(always)]
    pub(super) unsafe fn reduce_arrival(
        &self,
        request: &Request,
        operand: &Operand,
        from: *const u8,
        len: usize,
    ) {
        let Owner::Run(run) = request.owner else { return };
        let (mut from, mut offset, mut len) = (from, request.moved, len as u64);
        // SAFETY: a run outlives its steps. The stage and the other operand are as long as the
        // buffer, and the caller gives `len` readable bytes.
        unsafe {
            if let Some(stage) = operand.stage {
                self.mover.copy::<true>(
                    stage.as_ptr().wrapping_add(offset as usize),
                    from,
                    len as usize,
                );
                if len == 0 || offset + len < request.size.min(request.buffer.len) {
                    return;
                }
                (from, len, offset) = (stage.as_ptr(), offset + len, 0);
            }
            let with = operand.with.wrapping_add(offset as usize);
            let operands =
                if operand.order == Order::ReceivedLeft { [from, with] } else { [with, from] };
            self.reduce(
                run.as_ref(),
                operands,
                request.buffer.base.wrapping_add(offset as usize),
                len,
            );
        }
    }

    #[inline(always)]
    pub(super) fn finish_step(&mut self, run: NonNull<Run>, slot: Slot<Request>) {
        let step = &self.requests[slot];
        let (sent, room, stage) =
            (step.size, step.buffer.len, step.operand.and_then(|operand| operand.stage));
        self.requests.remove(slot);
        // SAFETY: the stage was the step's own, and a run outlives its steps.
        let (request, outstanding) = unsafe {
            if let Some(stage) = stage {
                self.arena.free(stage);
            }
            (*run.as_ptr()).outstanding -= 1;
            ((*run.as_ptr()).request, (*run.as_ptr()).outstanding)
        };
        self.note_truncation(request, sent, room);
        if outstanding == 0 {
            self.ready.push(&mut self.requests, request);
        }
    }

    /// Gives a collective the status of a step that was truncated.
    #[inline(always)]
    fn note_truncation(&mut self, collective: Slot<Request>, sent: u64, room: u64) {
        if sent > room {
            core::hint::cold_path();
            let request = &mut self.requests[collective];
            (request.size, request.buffer.len) = (sent, room);
        }
    }
}
