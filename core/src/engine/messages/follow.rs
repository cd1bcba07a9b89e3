//! Copying a short message out while its sender is still copying it in.
//!
//! A blocking call that waits for one peer has nothing else to do. So between its polls it takes the pieces that
//! the peer has written so far. That commits it to nothing: the packet still arrives as a whole, and if
//! anything else comes first, the pieces are simply taken again.

use core::ops::Range;

use super::Messages;
use super::matching::Pattern;
use super::packet::Packet;
use crate::rank::Peer;
use crate::seam::{Phase, Shell, Transport};

impl<S: Shell> Messages<S> {
    /// Whether a message of `bytes` bytes may be written in pieces.
    #[inline(always)]
    pub(in crate::engine) fn may_follow(&self, bytes: u64) -> bool {
        bytes > self.mover.piece_size as u64
    }

    /// Waits for a packet, and holds it. Meanwhile `take` is given the pieces of the first `most` bytes of the
    /// message that `pattern` will take, each as its address and its range. Returns how many bytes of the held packet
    /// those were.
    ///
    /// No unexpected message may compete for the receive.
    #[inline(never)]
    pub(in crate::engine) fn follow(
        &mut self,
        pattern: &Pattern,
        most: usize,
        mut give_up: impl FnMut() -> bool,
        mut take: impl FnMut(&Self, *const u8, Range<usize>),
    ) -> usize {
        // Another peer's shorter message could still win a wildcard, and must leave the rest of the buffer alone.
        if pattern.peer == Peer::ANY || self.serves_windows() {
            return 0;
        }
        let mut taken = 0;
        self.mover.enter::<true>(Phase::Wait);
        loop {
            self.held = self.next_packet();
            if let Some(arrival) = &self.held {
                return if arrival.sender() == pattern.peer { taken } else { 0 };
            }
            let part =
                self.transport.unfinished(pattern.peer.0).filter(|it| it.len.min(most) > taken);
            match part.zip(part.and_then(|it| Packet::parse_whole(it.header))) {
                Some((part, (envelope, _)))
                    if pattern.takes(&Pattern::of(pattern.peer, &envelope))
                        && !self.is_awaited(Pattern::of(pattern.peer, &envelope)) =>
                {
                    let range = taken..part.len.min(most);
                    taken = range.end;
                    take(self, part.payload.wrapping_add(range.start), range);
                    self.mover.enter::<true>(Phase::Wait);
                }
                _ if give_up() => return 0,
                _ => {}
            }
        }
    }
}
