//! How an origin learns that its operations are complete. A flush takes no request: it waits until
//! the peer's answers have reached a [`Mark`].

use super::{Contents, Messages};
use crate::Error;
use crate::buffer::Buffer;
use crate::engine::messages::request::{Owner, RequestId, State};
use crate::rank::Peer;
use crate::seam::Shell;
use crate::window::WindowState;

/// A position in all that one peer has answered.
#[derive(Clone, Copy)]
pub(crate) struct Mark(u64);

impl<S: Shell> Messages<S> {
    /// Begins to complete all operations to `peer` here, and with `is_remote` at the peer too.
    #[inline(always)]
    pub(crate) fn start_flush(&mut self, peer: Peer, is_remote: bool) -> Result<Mark, Error> {
        let Some(index) = self.peers[peer].channel.map(|it| it as usize) else {
            return Ok(Mark(0));
        };
        let channel = &self.one_sided.channels[index];
        if !is_remote && channel.awaiting.is_empty() {
            return Ok(Mark(0));
        } else if is_remote && channel.is_unconfirmed {
            self.ask_for_confirmation(peer, index)?;
        }
        self.send_batch(peer);
        Ok(Mark(self.one_sided.channels[index].asked))
    }

    #[inline(never)]
    fn ask_for_confirmation(&mut self, peer: Peer, index: usize) -> Result<(), Error> {
        self.ask((peer, index), (1, None), |this| {
            match this.one_sided.channels[index].queue.end_batch() {
                true => Ok(()),
                false => this.send_word(peer, Contents::Operations { answer: 1 }),
            }
        })
    }

    #[inline(always)]
    pub(crate) fn has_flushed(&self, peer: Peer, Mark(mark): Mark) -> bool {
        self.channel_of(peer).is_none_or(|it| it.answered >= mark && it.copies == 0)
    }

    /// Sends what has been gathered for `peer`, and says whether all of it has left.
    #[inline(always)]
    pub(crate) fn send_batch(&mut self, peer: Peer) -> bool {
        if let Some(index) = self.peers[peer].channel {
            self.one_sided.channels[index as usize].has_issued = false;
        }
        if self.peers[peer].has_parcels {
            self.flush(peer);
        }
        !self.peers[peer].has_parcels
    }

    /// A local flush as a request.
    pub(crate) fn request_flush(&mut self, peer: Peer) -> Result<RequestId, Error> {
        let channel = self.channel_of(peer);
        if channel.is_none_or(|it| it.awaiting.is_empty() && it.copies == 0) {
            return Ok(RequestId::COMPLETE);
        }
        let index = self.channel_to(peer)?;
        let slot = self.peer_request(State::AwaitingAnswer, Owner::Caller, peer, Buffer::EMPTY)?;
        match &mut self.one_sided.channels[index] {
            it if it.awaiting.is_empty() => it.after_copies.push(&mut self.requests, slot),
            _ => self.await_answer(index, slot, 0),
        }
        self.send_batch(peer);
        Ok(self.id(slot))
    }

    /// The next rank of a window, from the channel at `*from` on, with which anything is incomplete.
    pub(crate) fn next_incomplete(&self, window: &WindowState, from: &mut usize) -> Option<Peer> {
        self.one_sided.channels[*from..].iter().find_map(|it| {
            *from += 1;
            let is_incomplete =
                it.is_unconfirmed || it.has_issued || it.answered < it.asked || it.copies != 0;
            (is_incomplete && window.comm.group().has(it.peer)).then_some(it.peer)
        })
    }

    /// The peer of the channel at `index`, and whether it owes an answer.
    pub(in crate::engine::messages) fn debtor(&self, index: usize) -> Option<(Peer, bool)> {
        self.one_sided.channels.get(index).map(|it| (it.peer, it.answered < it.asked))
    }
}
