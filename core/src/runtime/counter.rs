//! A number that the ranks of a communicator add to, each in its own time.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};

use super::{Communicator, RequestId, Runtime};
use crate::Error;
use crate::rank::Rank;
use crate::seam::Shell;

/// Words that all ranks of a node share, and that were zero at the start. A free word is 0, and one
/// that is a counter holds its value plus one. They order no other memory.
pub type NodeWords = &'static [AtomicU64];

/// Names a counter of rank 0, to any rank of the communicator. On one node it is a shared word, and
/// otherwise it is kept by that rank's engine.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Counter {
    /// The index of the word, or one that is out of range.
    word: u32,
    request: u32,
}

impl<S: Shell> Runtime<S> {
    /// Makes a counter, on rank 0.
    pub(crate) fn new_counter(
        &self,
        (comm, words): (&Communicator, NodeWords),
        value: u64,
    ) -> Result<Counter, Error> {
        let take = |word: &AtomicU64| word.compare_exchange(0, value + 1, Relaxed, Relaxed).is_ok();
        if comm.node_map().count() == 1
            && let Some(word) = words.iter().position(take)
        {
            return Ok(Counter { word: word as u32, request: 0 });
        }
        let request = self.enter(|engine| engine.messages.start_counter(value))?;
        self.leave_work();
        Ok(Counter { word: u32::MAX, request: request.to_bits() })
    }

    /// Adds `amount`, which may wrap, and gives the value before.
    pub(crate) fn add_to_counter(
        &self,
        (comm, words): (&Communicator, NodeWords),
        counter: Counter,
        amount: u64,
    ) -> Result<u64, Error> {
        if let Some(word) = words.get(counter.word as usize) {
            return Ok(word.fetch_add(amount, Relaxed).wrapping_sub(1));
        }
        let name = (comm.peer(Rank(0))?, RequestId::from_bits(counter.request));
        Ok(self.wait(self.enter(|engine| engine.messages.start_add(name, amount))?)?.sent)
    }

    /// Ends a counter, on rank 0, once no rank will add to it again.
    pub(crate) fn free_counter(&self, words: NodeWords, counter: Counter) -> Result<(), Error> {
        if let Some(word) = words.get(counter.word as usize) {
            word.store(0, Relaxed);
            return Ok(());
        }
        let request = RequestId::from_bits(counter.request);
        self.cancel(request).and_then(|()| self.detach(request))
    }
}
