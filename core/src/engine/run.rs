//! A collective in progress: its state, its memory, its start and its end.

use core::ptr::NonNull;

use super::Engine;
use super::matching::Pattern;
use super::operation::Operation;
use super::packet::Envelope;
use super::request::{Owner, Request, RequestId, State};
use super::send::Address;
use crate::Error;
use crate::buffer::Buffer;
use crate::communicator::Communicator;
use crate::op::Pieces;
use crate::schedule::{Call, Collective, Place, Plan, Round, Schedule, Span};
use crate::seam::Shell;
use crate::store::{LINE, Slot};

/// A collective in progress. It lies in the arena, and so never moves.
pub(super) struct Run {
    pub operation: Operation,
    comm: Communicator,
    envelope: Envelope,
    pub request: Slot<Request>,
    /// Holds the schedule's scratch, the reduction's, and the pieces.
    memory: Option<NonNull<u8>>,
    scratch: Buffer,
    pub reduction_scratch: *mut u8,
    /// Where operands are packed, a piece at a time, if the buffers of a reduction have gaps.
    pub pieces: Option<Pieces>,
    /// The steps that have not finished, and one more while a round is being started.
    pub outstanding: u32,
    /// The round to start next, and how much of it has been. It is empty at the end.
    pub next_step: usize,
    /// How many peers of the next step with many have been sent to already.
    pub served: usize,
    pub course: Course,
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
pub(super) struct Course {
    /// Borrows from the run's operation and communicator, whose contents lie in the heap.
    pub call: Call<'static>,
    plan: Plan,
    pub round: Round,
}

impl Course {
    #[inline(always)]
    pub(super) fn generate(&mut self) {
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
    pub(super) fn resolve(&self, span: &Span) -> Buffer {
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
    pub(super) fn address(&self, rank: u32) -> Result<Address, Error> {
        Ok(Address { peer: self.comm.member(rank)?, envelope: self.envelope })
    }
}

/// The offset of each part of [`Run::memory`], and the size of the whole.
#[inline(always)]
pub(super) fn lay_out<const PARTS: usize>(sizes: [u64; PARTS]) -> ([u64; PARTS], u64) {
    let (mut offsets, mut end) = ([0; PARTS], 0u64);
    for (offset, size) in offsets.iter_mut().zip(sizes) {
        *offset = end;
        end = end.saturating_add(size.saturating_add(LINE as u64 - 1) / LINE as u64 * LINE as u64);
    }
    (offsets, end)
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
                pieces: None,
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

    /// Takes all of a run's temporary memory before it sends anything.
    #[inline(always)]
    fn provide_memory(&mut self, run: &mut Run, scratch: u64) -> Result<(), Error> {
        let Operation { reduction, input, output, .. } = &run.operation;
        let mut sizes = [scratch, 0, 0, 0];
        if let Some(reduction) = reduction {
            let has_gaps = input.layout.is_some() | output.layout.is_some();
            let piece = if has_gaps { reduction.piece() } else { 0 };
            sizes = [scratch, reduction.scratch() as u64, piece, piece];
        }
        if sizes.iter().all(|size| *size == 0) {
            return Ok(());
        }
        let (offsets, total) = lay_out(sizes);
        run.memory = run.memory.or_else(|| self.arena.allocate(total as usize));
        let memory = run.memory.ok_or(Error::NoScratch(total))?;
        let [own, reduction, a, b] = offsets.map(|at| memory.as_ptr().wrapping_add(at as usize));
        (run.scratch, run.reduction_scratch) = (Buffer::contiguous(own, scratch), reduction);
        run.pieces = (sizes[2] != 0).then_some(Pieces { places: [a, b], len: sizes[2] as usize });
        Ok(())
    }

    #[inline(always)]
    pub(super) unsafe fn finish_run(&mut self, at: NonNull<Run>) {
        // SAFETY: the run is live and has no steps left.
        unsafe {
            let request = at.as_ref().request;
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
