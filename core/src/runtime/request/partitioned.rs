//! `MPI_Psend_init`, `MPI_Precv_init`, and the calls on their partitions (MPI 5.0, chapter 4).

use core::ops::{Range, RangeInclusive};

use super::{Completion, Destination, Request, RequestKind, Step, Upkeep};
use crate::engine::{Address, Direction, End, Engine, Envelope};
use crate::error::PartitionError;
use crate::rank::Rank;
use crate::runtime::{Buffer, Communicator, RequestId, Runtime};
use crate::seam::Shell;
use crate::store::Shared;
use crate::{Error, Status};

/// A partitioned send or receive.
pub struct Partitioned {
    direction: Direction,
    partitions: u32,
    bytes: u64,
    /// The end and its anchor, unless the peer is `MPI_PROC_NULL`.
    end: Option<(Shared<End>, RequestId)>,
    /// Keeps a peer of another job from being forgotten.
    _comm: Communicator,
}

impl Partitioned {
    /// A send of `buffer`, in so many equal `partitions`.
    ///
    /// # Safety
    /// Each partition must stay readable and unchanged from when it is marked ready until the request
    /// completes.
    pub unsafe fn send<S: Shell>(
        runtime: &Runtime<S>,
        comm: &Communicator,
        to: Destination,
        (buffer, partitions): (Buffer, u32),
    ) -> Result<Self, Error> {
        Self::new(runtime, comm, (Direction::Send, to), buffer, partitions)
    }

    /// A receive into `buffer`, in so many equal `partitions`. It takes no wildcards.
    ///
    /// # Safety
    /// Each partition must stay writable and otherwise unused from each start until it has arrived.
    pub unsafe fn receive<S: Shell>(
        runtime: &Runtime<S>,
        comm: &Communicator,
        from: Destination,
        (buffer, partitions): (Buffer, u32),
    ) -> Result<Self, Error> {
        Self::new(runtime, comm, (Direction::Receive, from), buffer, partitions)
    }

    fn new<S: Shell>(
        runtime: &Runtime<S>,
        comm: &Communicator,
        (direction, peer): (Direction, Destination),
        buffer: Buffer,
        partitions: u32,
    ) -> Result<Self, Error> {
        let (heap, bytes) = (runtime.heap(), buffer.len);
        if bytes.checked_rem(partitions.into()) != Some(0) {
            return Err(PartitionError::Partitions(partitions).into());
        }
        let mut request = Self { direction, partitions, bytes, end: None, _comm: comm.clone() };
        if let Some((rank, tag)) = peer {
            let source = if direction == Direction::Send { comm.own_rank() } else { Rank(rank) };
            let envelope = Envelope { context: comm.context(), tag: tag.checked()?, source };
            let address = Address { peer: comm.peer(Rank(rank))?, envelope };
            let signature = runtime.signature_of(&buffer);
            let end = heap.share(End::new(heap, direction, buffer, partitions)?)?;
            let anchor = runtime
                .enter(|engine| engine.messages.open_partitioned((&end, signature), address))?;
            request.end = Some((end, anchor));
        }
        Ok(request)
    }

    fn check(&self, partition: i64) -> Result<u32, PartitionError> {
        let (valid, partitions) = (u32::try_from(partition).ok(), self.partitions);
        valid
            .filter(|it| *it < partitions)
            .ok_or(PartitionError::OutOfRange { partition, partitions })
    }

    pub(super) fn close<S: Shell>(&self, runtime: &Runtime<S>) -> Result<(), Error> {
        let Some((_, anchor)) = self.end else { return Ok(()) };
        runtime.inspect(|engine| engine.messages.close_partitioned(anchor))
    }
}

impl<S: Shell> RequestKind<S> for Partitioned {
    fn start(&self, runtime: &Runtime<S>) -> Result<Step, Error> {
        let Some((_, anchor)) = self.end else { return Ok(Step::Done(Completion::NoPeer)) };
        runtime.sized(self.bytes);
        let transfer = runtime.enter(|engine| engine.messages.start_partitioned(anchor))?;
        runtime.leave_work();
        Ok(Step::Await(transfer))
    }

    fn resume(&self, _: &Runtime<S>, status: Status) -> Result<Step, Error> {
        let failure = self.end.as_ref().and_then(|(end, _)| end.failure());
        failure.map_or(Ok(Step::Done(Completion::Message(status))), Err)
    }

    fn is_persistent(&self) -> bool {
        true
    }

    fn upkeep(&self) -> Upkeep {
        Upkeep::None
    }

    fn as_partitioned(&self) -> Option<&Partitioned> {
        Some(self)
    }
}

/// Any number of threads may make these calls at once, also beside one that waits for the request.
impl<S: Shell> Request<S> {
    fn partitioned(&self, direction: Direction) -> Option<&Partitioned> {
        self.0.kind().as_partitioned().filter(|it| it.direction == direction)
    }

    /// Marks partitions of a send ready: all of them, or none if one cannot be. It waits for no other
    /// thread. They leave at once if the receive has started and there is room.
    pub fn mark_ready(
        &self,
        runtime: &Runtime<S>,
        ranges: impl Iterator<Item = RangeInclusive<i64>> + Clone,
    ) -> Result<(), Error> {
        let send = self.partitioned(Direction::Send).ok_or(PartitionError::NotASend)?;
        for range in ranges.clone() {
            send.check(*range.start()).and(send.check(*range.end()))?;
        }
        // A send to nobody is complete from its start, so a test may have made it inactive already.
        let Some((end, anchor)) = &send.end else { return Ok(()) };
        if !self.is_active() {
            return Err(PartitionError::Inactive.into());
        }
        runtime.guard.refuse_reentry()?;
        let ranges = ranges.map(|it| *it.start() as u32..*it.end() as u32 + 1);
        let anchor = *anchor;
        let runs = end.mark_ready(anchor, ranges.filter(|it| !Range::is_empty(it)))?;
        // A rank that only marks partitions ready never polls, and may have been cleared long ago.
        let poll = |engine: &mut Engine<S>| {
            engine.drain(|engine| !engine.messages.awaits_clear(anchor)).map(drop)
        };
        let result = runtime.guard.hand_over(&runtime.waiter, runs, poll);
        runtime.leave_work();
        result
    }

    /// Whether a partition of a receive is whole. If it is not yet, all work is advanced.
    pub fn has_arrived(&self, runtime: &Runtime<S>, partition: i64) -> Result<bool, Error> {
        let receive = self.partitioned(Direction::Receive).ok_or(PartitionError::NotAReceive)?;
        let partition = receive.check(partition)?;
        let end = receive.end.as_ref().filter(|_| self.is_active());
        let Some((end, _)) = end.filter(|(end, _)| !end.has_arrived(partition)) else {
            return Ok(true);
        };
        let mut failure = None;
        runtime.test_for(|_| {
            failure = end.failure();
            !end.has_arrived(partition)
        })?;
        failure.map_or(Ok(end.has_arrived(partition)), Err)
    }

    /// Refuses a partitioned request that is active, which may be neither cancelled nor freed.
    pub fn check_may_end(&self) -> Result<(), Error> {
        match self.0.kind().as_partitioned() {
            Some(_) if self.is_active() => Err(PartitionError::Active.into()),
            _ => Ok(()),
        }
    }
}
