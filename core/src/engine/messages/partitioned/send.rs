//! The sender's half. Its anchor has the receiver's handle in `rts.sender`, and the units of the run that
//! is leaving from `moved` to `wanted`.

use super::{Direction, EndRef, Runs};
use crate::Error;
use crate::engine::messages::Messages;
use crate::engine::messages::mover::Flow;
use crate::engine::messages::packet::Packet;
use crate::engine::messages::request::{Request, RequestId};
use crate::error::PartitionError;
use crate::rank::Peer;
use crate::seam::{Milestone, SMALL_PAYLOAD, Shell};
use crate::store::Slot;

impl<S: Shell> Messages<S> {
    /// Whether a thread may be handing over partitions.
    #[inline(always)]
    pub(crate) fn sends_partitions(&self) -> bool {
        self.partitioned.sending != 0
    }

    /// Whether a send is under way, and has not heard that its receiver has started.
    pub(crate) fn awaits_clear(&self, anchor: RequestId) -> bool {
        let end = self.anchor(anchor.0).map(|anchor| self.end_of(anchor));
        end.is_some_and(|end| end.transfer.get().is_some() && end.clears.get() == 0)
    }

    pub(super) fn start_sending(&mut self, end: EndRef) {
        end.left.set(end.units() * u64::from(end.partitions));
        self.partitioned.sending += 1;
    }

    /// Queues runs that have become ready, and sends as much as is cleared and has room.
    pub(crate) fn send_partitions(&mut self, mut runs: Runs) {
        let mut last = None;
        while let Some(place) = runs.pop().filter(|_| self.fault.is_none()) {
            // SAFETY: its transfer cannot end before it has left.
            let run = unsafe { place.as_ref() };
            let (handle, partitions) = (run.anchor.get(), run.partitions());
            let anchor = self.anchor(handle).expect("an end that has a transfer is not dropped");
            let (end, peer) = (self.end_of(anchor), self.requests[anchor].pattern.peer);
            let each = end.buffer.len / u64::from(end.partitions);
            let bytes = each * partitions.len() as u64;
            self.mover.sent::<true>(peer, bytes);
            self.trace(Milestone::SentPartitions, self.requests[anchor].pattern, bytes);
            let mut ready = end.ready.get();
            // SAFETY: as above, and it has just left the other queue.
            unsafe { ready.push(place, handle, partitions) };
            end.ready.set(ready);
            self.stream_if_clear(anchor);
            if let Some(other) = last.replace(peer).filter(|other| *other != peer) {
                self.flush_all(other);
            }
        }
        last.into_iter().for_each(|peer| self.flush_all(peer));
    }

    fn stream_if_clear(&mut self, anchor: Slot<Request>) {
        let (end, peer) = (self.end_of(anchor), self.requests[anchor].pattern.peer);
        if end.clears.get() != 0 && !end.ready.get().is_empty() && !end.is_streaming.replace(true) {
            self.peers[peer].streams.push(&mut self.requests, anchor);
        }
    }

    pub(in crate::engine::messages) fn on_clear_partitions(
        &mut self,
        peer: Peer,
        (sender, serial): (u32, u32),
        (receiver, room): (u32, u64),
    ) {
        // A send that was freed leaves its receiver waiting, which the report on the deadlock shows.
        let anchor = self.anchor_for(peer, sender, Direction::Send);
        let Some(anchor) = anchor.filter(|it| self.end_of(*it).announcement.get().serial == serial)
        else {
            return;
        };
        let end = self.end_of(anchor);
        if room != end.buffer.len && end.failure.get().is_none() {
            end.failure
                .set(Some(Error::from(PartitionError::Sizes { sent: end.buffer.len, room })));
        }
        self.requests[anchor].rts.sender = receiver;
        end.clears.set(end.clears.get() + 1);
        self.stream_if_clear(anchor);
        self.flush(peer);
    }

    /// Sends one packet of the oldest run, and says whether there was room. If the sizes of the two ends
    /// differ, it drops the run instead.
    #[inline(never)]
    pub(in crate::engine::messages) fn stream_partition(
        &mut self,
        peer: Peer,
        anchor: Slot<Request>,
    ) -> bool {
        let (end, request) = (self.end_of(anchor), &mut self.requests[anchor]);
        if request.moved == request.wanted {
            let mut ready = end.ready.get();
            let run = ready.pop().expect("an anchor streams only while it has a run");
            end.ready.set(ready);
            // SAFETY: it lies in the end.
            let partitions = unsafe { run.as_ref() }.partitions();
            [request.moved, request.wanted] =
                [partitions.start, partitions.end].map(|it| u64::from(it) * end.units());
        }
        let rest = request.wanted - request.moved;
        let dropped = end.failure.get().map(|_| rest);
        let Some(units) = dropped.or_else(|| self.send_piece_or_trickle(peer, anchor)) else {
            return false;
        };
        self.requests[anchor].moved += units;
        end.left.set(end.left.get() - units);
        if units == rest && end.ready.get().is_empty() {
            end.is_streaming.set(false);
            self.peers[peer].streams.remove(&mut self.requests, anchor);
        }
        if end.left.get() == 0 {
            end.clears.set(end.clears.get() - 1);
            self.partitioned.sending -= 1;
            self.finish_transfer(end);
        }
        true
    }

    /// Gives the units that have left.
    fn send_piece_or_trickle(&mut self, peer: Peer, anchor: Slot<Request>) -> Option<u64> {
        let (end, Request { rts, moved, wanted, .. }) =
            (self.end_of(anchor), &self.requests[anchor]);
        let header = Packet::PartitionData { receiver: rts.sender, offset: *moved }.emit().0;
        let (offset, rest) = if end.buffer.len == 0 { (0, 0) } else { (*moved, wanted - moved) };
        let state = &mut self.peers[peer];
        let mut send = |most: usize| {
            let (transport, len) = (&mut self.transport, rest.min(most as u64) as usize);
            // SAFETY: a run is within the buffer, and the program leaves a partition alone once it is ready.
            unsafe {
                self.mover.send::<true>(
                    transport,
                    (peer, header),
                    &end.buffer,
                    (offset, len),
                    Flow::Exchange,
                )
            }
            .then_some(len.max(1) as u64)
        };
        let whole = send(state.limits.fragment);
        state.trickles &= whole.is_none();
        if state.trickles { send(SMALL_PAYLOAD) } else { whole }
    }
}
