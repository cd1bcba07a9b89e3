//! An exchange in which a rank knows whom it sends to, but not whom it will hear from.
//!
//! Each rank sends synchronously, and receives whatever comes. Once its own sends have completed, it
//! enters a non-blocking barrier. When that ends, every message has been received. So the cost
//! follows the messages, and only the barrier's grows with the ranks, by their logarithm.

use bytemuck::Pod;

use super::{Buffer, Communicator, Context, Operation, RequestId, Runtime, SendMode};
use crate::engine::Pattern;
use crate::rank::Peer;
use crate::schedule::{Collective, MAX_STEPS};
use crate::seam::{Idle, Shell};
use crate::store::{Array, Growing};
use crate::{Error, Tag};

/// The sends under way, oldest first. There are as many as in a round of a collective.
type Sends = heapless::Deque<RequestId, MAX_STEPS>;

/// A sender, and what it has sent.
type Received<T> = Growing<Option<(u32, Array<T>)>>;

impl<S: Shell> Runtime<S> {
    /// Sends each item to its rank, and returns those that arrive, in the order of their senders. The
    /// ranks must exist, and nothing else may use `context`.
    pub(super) fn deliver<T: Pod>(
        &self,
        (comm, context): (&Communicator, Context),
        items: impl Iterator<Item = (u32, T)> + Clone,
    ) -> Result<Array<T>, Error> {
        let mut order = self.heap.collect(items.enumerate())?;
        // Each rank begins with its successors, so that they do not all send to rank 0 at once.
        order.sort_unstable_by_key(|&(index, (to, _))| (to.wrapping_sub(comm.rank()), index));
        let sorted = self.heap.array(order.iter().map(|&(_, (_, item))| item))?;
        let mut end = 0;
        let messages = order.chunk_by(|a, b| a.1.0 == b.1.0).map(|chunk| {
            end += chunk.len();
            (chunk[0].1.0, Buffer::source(&sorted[end - chunk.len()..end]))
        });
        let (channel, mut sends) = (comm.with_context(self.heap, context)?, Sends::new());
        // SAFETY: `sorted` outlives the sends, which all end below.
        let received = unsafe { self.exchange((comm, &channel), messages, &mut sends) };
        sends.iter().try_for_each(|&send| self.cancel(send).and(self.wait(send)).map(drop))?;
        let mut received: Received<T> = received?;
        received.sort_unstable_by_key(|message| message.as_ref().map(|(source, _)| *source));
        let items = received.iter().flatten().flat_map(|(_, items)| items.iter().copied());
        Ok(self.heap.collect(items)?)
    }

    /// # Safety
    /// The buffers stay readable until the requests that a failure leaves in `sends` have completed.
    unsafe fn exchange<T: Pod>(
        &self,
        (comm, channel): (&Communicator, &Communicator),
        mut messages: impl Iterator<Item = (u32, Buffer)>,
        sends: &mut Sends,
    ) -> Result<Received<T>, Error> {
        let pattern = Pattern { context: channel.context(), peer: Peer::ANY, tag: 0 };
        let (mut received, mut barrier) = (Received::default(), None);
        loop {
            while !sends.is_full()
                && let Some((to, buffer)) = messages.next()
            {
                // SAFETY: the caller's contract.
                let send =
                    unsafe { self.isend(channel, to, Tag(0), &buffer, SendMode::Synchronous) };
                _ = sends.push_back(send?);
            }
            let awaited = match sends.front().or(barrier.as_ref()) {
                Some(&request) => request,
                // SAFETY: a barrier has no buffers.
                None => *barrier.insert(unsafe {
                    self.icollective(comm, &Operation::new(Collective::Barrier, 0))
                }?),
            };
            let message = self.wait_for(Idle::default(), |engine| {
                let message = engine.messages.reserve(&pattern);
                Ok((message.is_some() || engine.outcome(awaited, true)?.is_some())
                    .then_some(message))
            })?;
            if let Some((message, status)) = message {
                let mut items = self.heap.filled(T::zeroed(), status.count::<T>())?;
                // SAFETY: the buffer outlives the call, and any bytes are a `T`.
                unsafe { self.mrecv(message, &Buffer::target(&mut items)) }?;
                received.push(self.heap, Some((status.source, items)))?;
            } else if sends.pop_front().is_none() {
                return Ok(received);
            }
        }
    }
}
