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
                let mut into = run.resolve(into);
                into.len = into.len.min(run.resolve(with).len);
                let element = run.course.call.element;
                let mut operand = Operand { with: *with, order: *order, stage: None };
                if !element.is_power_of_two() || element > MIN_FRAGMENT as u64 {
                    let room = element.min(into.len);
                    operand.stage =
                        Some(self.arena.allocate(room as usize).ok_or(Error::NoScratch(room))?);
                }
                self.receive_step(at, run.address(*from)?, into, Some(operand))?;
            }
            Step::Reduce { left, right, into } => {
                let (left, right, mut into) =
                    (run.resolve(left), run.resolve(right), run.resolve(into));
                into.len = into.len.min(left.len).min(right.len);
                // SAFETY: the caller lends the buffers, and the operands are as long as the result.
                unsafe { self.reduce(run, [&left, &right], &into) };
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

    /// The operands are at least as long as `out`.
    #[inline(always)]
    unsafe fn reduce(&self, run: &Run, operands: [&Buffer; 2], out: &Buffer) {
        let Some(reduction) = &run.operation.reduction else { return };
        let (len, scratch) = (out.len as usize, run.reduction_scratch);
        // SAFETY: the caller lends the buffers, which have gaps only if the run has pieces.
        self.mover.reducing::<true>(&self.loans, || unsafe {
            match &run.pieces {
                None => reduction.apply(operands[0].base, operands[1].base, out.base, len, scratch),
                Some(pieces) => reduction.apply_in_pieces(operands, out, pieces, scratch),
            }
        });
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
        // SAFETY: a run outlives its steps, and the caller gives `len` readable bytes.
        unsafe {
            let (run, arrived) = (run.as_ref(), Buffer::contiguous(from, len as u64));
            match operand.stage {
                None => self.reduce_elements(run, (request, operand), &arrived, request.moved),
                Some(stage) => self.reduce_cut(run, (request, operand), &arrived, stage),
            }
        }
    }

    /// As [`Self::reduce_arrival`], where `arrived` may begin and end inside an element.
    #[inline(never)]
    unsafe fn reduce_cut(
        &self,
        run: &Run,
        receive: (&Request, &Operand),
        arrived: &Buffer,
        stage: NonNull<u8>,
    ) {
        let (element, offset) = (run.course.call.element, receive.0.moved);
        let (stage, held) = (Buffer::contiguous(stage.as_ptr(), element), offset % element);
        let head = arrived.slice(0, (element - held) % element);
        let whole = arrived.slice(head.len, (arrived.len - head.len) / element * element);
        // SAFETY: the stage has room for an element, or for the receive's whole buffer.
        unsafe {
            self.mover.transfer(&stage.slice(held, element), &head);
            if held + head.len == element {
                self.reduce_elements(run, receive, &stage, offset - held);
            }
            self.reduce_elements(run, receive, &whole, offset + head.len);
            self.mover.transfer(&stage, &arrived.slice(head.len + whole.len, element));
        }
    }

    /// Reduces the whole elements that have `arrived`, which belong at `offset` in the receive.
    #[inline(always)]
    unsafe fn reduce_elements(
        &self,
        run: &Run,
        (request, operand): (&Request, &Operand),
        arrived: &Buffer,
        offset: u64,
    ) {
        let with = &run.resolve(&operand.with.part(offset, arrived.len));
        let left = operand.order == Order::ReceivedLeft;
        let operands = if left { [arrived, with] } else { [with, arrived] };
        // SAFETY: the other operand is at least as long as the receive's buffer.
        unsafe { self.reduce(run, operands, &request.buffer.slice(offset, arrived.len)) };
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
