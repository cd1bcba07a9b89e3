//! Runs a schedule's rounds as sends, receives and local work.
//!
//! Blocking, non-blocking and persistent collectives all come through here. A round's successor is
//! generated while its messages are in flight.

use core::ptr::NonNull;

use super::Engine;
use super::matching::Pattern;
use super::operation::Operation;
use super::packet::Envelope;
use super::request::{Manner, Operand, Owner, Request, RequestId, State};
use super::send::Address;
use crate::Error;
use crate::buffer::Buffer;
use crate::communicator::Communicator;
use crate::schedule::{Call, Collective, Order, Peers, Place, Plan, Round, Schedule, Span, Step};
use crate::seam::{MIN_FRAGMENT, Phase, Shell};
use crate::store::{LINE, List, Slot};

/// A collective in progress. It lies in the arena, and so never moves.
pub(super) struct Run {
    /// With its buffers replaced by packed copies, in a reduction whose type has gaps.
    operation: Operation,
    comm: Communicator,
    envelope: Envelope,
    pub(super) request: Slot<Request>,
    /// Holds the schedule's scratch, the reduction's, and any packed copies.
    memory: Option<NonNull<u8>>,
    scratch: Buffer,
    reduction_scratch: *mut u8,
    /// The caller's output, if `operation` has a packed copy of it.
    unpack_to: Option<Buffer>,
    /// The steps that have not finished, and one more while a round is being started.
    outstanding: u32,
    /// The round to start next, and how much of it has been. It is empty at the end.
    next_step: usize,
    /// How many peers of the next step with many have been sent to already.
    served: usize,
    course: Course,
}

/// A collective that a replay has begun.
#[derive(Default)]
pub(super) struct Handover {
    pub tag: u32,
    /// The round that it stopped in, and a bit for each of its steps that is not done.
    pub round: usize,
    pub steps: u32,
    /// See [`Run::served`] and [`Run::memory`].
    pub served: usize,
    pub memory: Option<NonNull<u8>>,
}

/// The part of a run that its steps never touch.
struct Course {
    /// Borrows from the run's operation and communicator, whose contents lie in the heap.
    call: Call<'static>,
    plan: Plan,
    round: Round,
}

impl Course {
    #[inline(always)]
    fn generate(&mut self) {
        self.round.clear();
        while self.plan.next(&self.call, &mut self.round) && self.round.is_empty() {}
    }

    /// Goes from the first round to the steps that a replay has left.
    #[cold]
    fn catch_up(&mut self, handover: &Handover) {
        (0..handover.round).for_each(|_| self.generate());
        let mut left = (0..).map(|step| handover.steps >> step & 1 == 1);
        self.round.retain(|_| left.next() == Some(true));
    }
}

impl Run {
    pub(super) fn collective(&self) -> Collective {
        self.operation.collective
    }

    /// A span that reaches past its buffer is cut short, so ranks that disagree about sizes get a
    /// truncation error and not a crash.
    #[inline(always)]
    fn resolve(&self, span: &Span) -> Buffer {
        let tables = || self.operation.tables.as_deref();
        let whole = match span.place {
            Place::Input => Some(&self.operation.input),
            Place::Output => Some(&self.operation.output),
            Place::Scratch => Some(&self.scratch),
            Place::InputBlock(block) => tables().and_then(|tables| tables.input.get(block)),
            Place::OutputBlock(block) => tables().and_then(|tables| tables.output.get(block)),
        };
        whole.map_or(Buffer::EMPTY, |whole| whole.slice(span.offset, span.len))
    }

    #[inline(always)]
    fn address(&self, rank: u32) -> Result<Address, Error> {
        Ok(Address { peer: self.comm.member(rank)?, envelope: self.envelope })
    }
}

impl<S: Shell> Engine<S> {
    /// Starts a collective. A persistent one brings its tag, and any other takes the next, unless it
    /// is refused.
    #[inline(always)]
    pub(crate) fn start_collective(
        &mut self,
        comm: &Communicator,
        operation: &Operation,
        tag: Option<u32>,
    ) -> Result<RequestId, Error> {
        self.start_run(comm, operation, tag, None)
    }

    /// Carries on where a replay has stopped. The peers count on it, so a failure is for good.
    #[inline(never)]
    pub(crate) fn take_over(
        &mut self,
        comm: &Communicator,
        operation: &Operation,
    ) -> Result<RequestId, Error> {
        let handover = core::mem::take(&mut self.handover);
        self.start_run(comm, operation, Some(handover.tag), Some(&handover))
            .inspect_err(|fault| self.fault = Some(*fault))
    }

    #[inline(always)]
    fn start_run(
        &mut self,
        comm: &Communicator,
        operation: &Operation,
        tag: Option<u32>,
        handover: Option<&Handover>,
    ) -> Result<RequestId, Error> {
        let take_tag = || tag.unwrap_or_else(|| comm.next_tag(false));
        let Some(call) = operation.call(comm, self.crowded)? else {
            take_tag();
            return Ok(RequestId::COMPLETE);
        };
        // SAFETY: the call borrows only from heap objects, which the run keeps alive.
        let call = unsafe { core::mem::transmute::<Call<'_>, Call<'static>>(call) };
        let plan = Plan::select(&call, &self.collectives);
        let scratch = plan.scratch(&call);
        let envelope =
            Envelope { context: comm.context().for_collectives(), tag: 0, source: comm.rank() };
        let request =
            self.new_request(State::Done, Owner::Caller, Pattern::of(0, &envelope), Buffer::EMPTY)?;
        let Some(run) = self.arena.allocate(size_of::<Run>()).map(NonNull::cast::<Run>) else {
            self.requests.remove(request);
            return Err(Error::NoScratch(size_of::<Run>() as u64));
        };
        // SAFETY: the block is fresh, and fits a run.
        unsafe {
            run.write(Run {
                operation: operation.clone(),
                comm: comm.clone(),
                envelope,
                request,
                memory: handover.and_then(|handover| handover.memory),
                scratch: Buffer::EMPTY,
                reduction_scratch: core::ptr::null_mut(),
                unpack_to: None,
                outstanding: 0,
                next_step: 0,
                served: handover.map_or(0, |handover| handover.served),
                course: Course { call, plan, round: Round::new() },
            });
            if let Err(error) = self.provide_memory(&mut *run.as_ptr(), scratch) {
                self.free_run(run);
                self.requests.remove(request);
                return Err(error);
            }
            (*run.as_ptr()).envelope.tag = take_tag();
            (*run.as_ptr()).course.generate();
            if let Some(handover) = handover {
                (*run.as_ptr()).course.catch_up(handover);
            }
        }
        self.requests[request].state = State::Running(run);
        self.advance(run);
        Ok(self.id(request))
    }

    /// Takes all of a run's temporary memory before it sends anything. A reduction works on packed
    /// bytes, so buffers with gaps are packed here, and unpacked at the end.
    #[inline(always)]
    fn provide_memory(&mut self, run: &mut Run, scratch: u64) -> Result<(), Error> {
        let operation = &mut run.operation;
        let mut sizes = [scratch, 0, 0, 0];
        if let Some(reduction) = &operation.reduction {
            let packed = |buffer: &Buffer| if buffer.layout.is_some() { buffer.len } else { 0 };
            sizes = [
                scratch,
                reduction.scratch() as u64,
                packed(&operation.input),
                packed(&operation.output),
            ];
        }
        if sizes.iter().all(|size| *size == 0) {
            return Ok(());
        }
        let padded =
            sizes.map(|size| size.saturating_add(LINE as u64 - 1) / LINE as u64 * LINE as u64);
        let total = padded.into_iter().fold(0, u64::saturating_add);
        run.memory = run.memory.or_else(|| self.arena.allocate(total as usize));
        let memory = run.memory.ok_or(Error::NoScratch(total))?;
        let part = |index: usize| {
            let offset: u64 = padded[..index].iter().sum();
            Buffer::contiguous(memory.as_ptr().wrapping_add(offset as usize), sizes[index])
        };
        (run.scratch, run.reduction_scratch) = (part(0), part(1).base);
        let pack = |buffer: &mut Buffer, packed: Buffer| {
            (packed.len != 0).then(|| {
                // SAFETY: the caller lends the buffer, and the packed copy is the run's own.
                unsafe { self.mover.transfer(&packed, buffer) };
                core::mem::replace(buffer, packed)
            })
        };
        pack(&mut operation.input, part(2));
        run.unpack_to = pack(&mut operation.output, part(3));
        Ok(())
    }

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
    fn advance(&mut self, run: NonNull<Run>) -> bool {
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

    #[inline(always)]
    unsafe fn finish_run(&mut self, at: NonNull<Run>) {
        // SAFETY: the run is live and has no steps left, and its caller still lends the output.
        unsafe {
            let run = at.as_ref();
            let request = run.request;
            if let Some(output) = &run.unpack_to {
                self.mover.transfer(output, &run.operation.output);
            }
            self.free_run(at);
            self.requests[request].state = State::Done;
            if matches!(self.requests[request].owner, Owner::Nobody) {
                self.requests.remove(request);
            }
        }
    }

    #[inline(always)]
    unsafe fn free_run(&mut self, run: NonNull<Run>) {
        // SAFETY: both blocks are the run's own, and it is not used again.
        unsafe {
            if let Some(memory) = run.as_ref().memory {
                self.arena.free(memory);
            }
            run.drop_in_place();
            self.arena.free(run.cast());
        }
    }
}
