//! A collective in progress: its state, its memory, its start and its end.

use core::ptr::NonNull;

use super::Executor;
use super::execute::advance;
use super::listing::{self, Entry, Listing};
use super::operation::Operation;
use super::replay::Position;
use crate::Error;
use crate::buffer::Buffer;
use crate::communicator::Communicator;
use crate::engine::messages::{
    Address, Envelope, Messages, Parent, ParentData, Reducer, RequestId,
};
use crate::op::Pieces;
use crate::rank::Rank;
use crate::schedule::{Call, Collective, Place, Plan, Round, Schedule, Span};
use crate::seam::Shell;
use crate::store::LINE;

/// A collective in progress. It lies in temporary memory, and so never moves.
pub(super) struct Run {
    operation: Operation,
    comm: Communicator,
    envelope: Envelope,
    pub parent: Parent,
    /// Holds the schedule's scratch, the reduction's, and the pieces.
    memory: Option<NonNull<u8>>,
    scratch: Buffer,
    /// Has the reduction, which is taken out of `operation`.
    pub reducer: Reducer,
    /// The round to start next, and how much of it has been. It is empty at the end.
    pub next_step: usize,
    /// How many peers of the next step with many have been sent to already.
    pub served: usize,
    pub generator: Generator,
}

/// A collective that a replay has begun.
pub(super) struct Handover {
    pub tag: u32,
    pub position: Position,
    /// See [`Run::memory`].
    pub memory: Option<NonNull<u8>>,
    /// Its request, if it has one already.
    pub parent: Option<Parent>,
}

/// Makes a run's rounds, one at a time.
pub(super) struct Generator {
    /// Borrows from the run's operation and communicator, whose contents lie in the heap.
    pub call: Call<'static>,
    source: RoundSource,
    pub round: Round,
}

enum RoundSource {
    BuiltIn(Plan),
    /// What is left of the listing of the run's operation.
    Listed(&'static [Entry]),
}

impl Generator {
    #[inline(always)]
    pub(super) fn generate(&mut self) {
        self.round.clear();
        match &mut self.source {
            RoundSource::BuiltIn(plan) => _ = plan.next(&self.call, &mut self.round),
            RoundSource::Listed(entries) => listing::next_round(entries, &mut self.round),
        }
    }

    /// Goes from the first round to the steps that a replay has left.
    #[cold]
    fn catch_up(&mut self, position: &Position) {
        (0..position.round).for_each(|_| self.generate());
        let mut left = (0..).map(|step| position.steps >> step & 1 == 1);
        self.round.retain(|_| left.next() == Some(true));
    }
}

impl Run {
    /// A span that reaches past its buffer is cut short, so ranks that disagree about sizes get a
    /// truncation error and not a crash.
    #[inline(always)]
    pub(super) fn resolve(&self, span: &Span) -> Buffer {
        let whole = match span.place {
            Place::Scratch => Some(&self.scratch),
            place => self.operation.buffer(place),
        };
        whole.map_or(Buffer::EMPTY, |whole| whole.slice(span.offset, span.len))
    }

    #[inline(always)]
    pub(super) fn address(&self, rank: u32) -> Result<Address, Error> {
        Ok(Address { peer: self.comm.member(Rank(rank))?, envelope: self.envelope })
    }
}

/// Which collective a parent request stands for.
///
/// # Safety
/// The data is that of a request which has not completed.
pub(in crate::engine) unsafe fn collective_of(data: ParentData) -> Collective {
    // SAFETY: every parent's data is a run, which lives as long as that.
    unsafe { data.cast::<Run>().as_ref() }.operation.collective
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

impl Executor {
    /// Carries on where a replay has stopped. The peers count on it, so a failure is for good.
    #[cold]
    #[inline(never)]
    pub(super) fn take_over<S: Shell>(
        &mut self,
        messages: &mut Messages<S>,
        (comm, operation): (&Communicator, &Operation),
        handover: Handover,
    ) -> Result<RequestId, Error> {
        self.start_run(messages, comm, operation, Some(handover.tag), Some(&handover))
            .inspect_err(|fault| messages.fail(*fault))
    }

    /// Starts a collective. A persistent one brings its tag, and any other takes the next, unless it
    /// is refused.
    #[inline(always)]
    pub(in crate::engine) fn start<S: Shell>(
        &mut self,
        messages: &mut Messages<S>,
        comm: &Communicator,
        operation: &Operation,
        tag: Option<u32>,
    ) -> Result<RequestId, Error> {
        match self.start_paused(messages, comm, operation, tag) {
            Some(request) => Ok(request),
            None => self.start_run(messages, comm, operation, tag, None),
        }
    }

    #[inline(never)]
    fn start_run<S: Shell>(
        &mut self,
        messages: &mut Messages<S>,
        comm: &Communicator,
        operation: &Operation,
        tag: Option<u32>,
        handover: Option<&Handover>,
    ) -> Result<RequestId, Error> {
        let listing = operation.listing();
        let take_tag = || tag.unwrap_or_else(|| comm.next_tag(false));
        let Some(call) = operation.call(comm)? else {
            take_tag();
            return Ok(RequestId::COMPLETE);
        };
        // SAFETY: the call borrows only from heap objects, which the run keeps alive.
        let call = unsafe { core::mem::transmute::<Call<'_>, Call<'static>>(call) };
        let (scratch, source) = match listing {
            None => {
                let plan = self.plans.select(&call, &self.settings, comm.serial(&mut self.serials));
                (plan.scratch(&call), RoundSource::BuiltIn(plan))
            }
            Some(Listing { scratch, entries }) => {
                let entries: *const [Entry] = &**entries;
                // SAFETY: the listing is such an object too.
                (*scratch, RoundSource::Listed(unsafe { &*entries }))
            }
        };
        let envelope =
            Envelope { context: comm.context().for_collectives(), tag: 0, source: comm.own_rank() };
        let given = handover.and_then(|handover| handover.parent);
        let parent = given.map_or_else(|| messages.new_parent(envelope.context), Ok)?;
        let discard = |messages: &mut Messages<S>| {
            if given.is_none() {
                messages.discard_parent(parent);
            }
        };
        let block = messages.allocate(size_of::<Run>() as u64);
        let run = block.inspect_err(|_| discard(messages))?.cast::<Run>();
        // SAFETY: the block is fresh, and fits a run.
        unsafe {
            run.write(Run {
                operation: operation.without_reduction(),
                comm: comm.clone(),
                envelope,
                parent,
                memory: handover.and_then(|handover| handover.memory),
                scratch: Buffer::EMPTY,
                reducer: Reducer {
                    reduction: operation.reduction.clone(),
                    element: call.element,
                    scratch: core::ptr::null_mut(),
                    pieces: None,
                },
                next_step: 0,
                served: handover.map_or(0, |handover| handover.position.served),
                generator: Generator { call, source, round: Round::new() },
            });
            if let Err(error) = provide_memory(messages, &mut *run.as_ptr(), scratch) {
                free_run(messages, run);
                discard(messages);
                return Err(error);
            }
            if listing.is_some() && scratch > 0 {
                // A user's schedule may read scratch that it has not written.
                run.as_ref().scratch.base.write_bytes(0, scratch as usize);
            }
            (*run.as_ptr()).envelope.tag = take_tag();
            (*run.as_ptr()).generator.generate();
            if let Some(handover) = handover {
                (*run.as_ptr()).generator.catch_up(&handover.position);
            }
            let request = messages.start_parent(parent, run.cast());
            advance(messages, run);
            Ok(request)
        }
    }
}

/// Takes all of a run's temporary memory before it sends anything.
#[inline(always)]
fn provide_memory<S: Shell>(
    messages: &mut Messages<S>,
    run: &mut Run,
    scratch: u64,
) -> Result<(), Error> {
    let Operation { input, output, .. } = &run.operation;
    let mut sizes = [scratch, 0, 0, 0];
    if let Some(reduction) = &run.reducer.reduction {
        let has_gaps = input.layout.is_some() | output.layout.is_some();
        let piece = if has_gaps { reduction.piece() } else { 0 };
        sizes = [scratch, reduction.scratch() as u64, piece, piece];
    }
    if sizes.iter().all(|size| *size == 0) {
        return Ok(());
    }
    let (offsets, total) = lay_out(sizes);
    let memory = run.memory.map_or_else(|| messages.allocate(total), Ok)?;
    run.memory = Some(memory);
    let [own, reduction, a, b] = offsets.map(|at| memory.as_ptr().wrapping_add(at as usize));
    (run.scratch, run.reducer.scratch) = (Buffer::contiguous(own, scratch), reduction);
    run.reducer.pieces =
        (sizes[2] != 0).then_some(Pieces { places: [a, b], len: sizes[2] as usize });
    Ok(())
}

/// # Safety
/// The run is live, has no steps left, and is not used again.
#[inline(always)]
pub(super) unsafe fn finish_run<S: Shell>(messages: &mut Messages<S>, run: NonNull<Run>) {
    // SAFETY: the caller's contract.
    unsafe {
        let parent = run.as_ref().parent;
        free_run(messages, run);
        messages.finish_parent(parent);
    }
}

#[inline(always)]
unsafe fn free_run<S: Shell>(messages: &mut Messages<S>, run: NonNull<Run>) {
    // SAFETY: both blocks are the run's own, and it is not used again.
    unsafe {
        if let Some(memory) = run.as_ref().memory {
            messages.free(memory);
        }
        run.drop_in_place();
        messages.free(run.cast());
    }
}
