//! The receiver's half.

use super::{Announcement, Direction};
use crate::Error;
use crate::engine::messages::Messages;
use crate::engine::messages::packet::Packet;
use crate::engine::messages::request::Request;
use crate::error::{PartitionError, SignatureError};
use crate::rank::Peer;
use crate::seam::{Arrival, Shell};
use crate::store::Slot;

impl<S: Shell> Messages<S> {
    pub(super) fn accept_announcement(&mut self, anchor: Slot<Request>) {
        let end = self.end_of(anchor);
        let Announcement { bytes: sent, is_typed, signature, .. } = end.announcement.get();
        let room = end.buffer.len;
        if sent != room {
            end.failure.set(Some(PartitionError::Sizes { sent, room }.into()));
        } else if is_typed != 0 {
            let clash = self.clash(anchor, (sent, signature), &end.buffer);
            end.failure.set(clash.map(|clash| Error::Signature(SignatureError::Explained(clash))));
        }
        self.queue_clear(anchor);
    }

    /// The later of a start and the announcement clears the sender. This sends nothing, because the
    /// announcement may have ended while the peer's queues were being emptied.
    pub(super) fn queue_clear(&mut self, anchor: Slot<Request>) {
        let (end, peer) = (self.end_of(anchor), self.requests[anchor].pattern.peer);
        if end.is_announced.get() && end.transfer.get().is_some() {
            self.peers[peer].replies.push(&mut self.requests, anchor);
            self.keep_if_unfinished(peer);
        }
    }

    pub(in crate::engine::messages) fn send_clear_partitions(
        &mut self,
        peer: Peer,
        anchor: Slot<Request>,
    ) -> bool {
        let (end, receiver) = (self.end_of(anchor), self.requests.handle(anchor));
        let (theirs, room) = (end.announcement.get(), end.buffer.len);
        let (sender, serial) = (theirs.anchor, theirs.serial);
        let sent =
            self.send_control(peer, Packet::ClearPartitions { sender, serial, receiver, room });
        if sent {
            self.peers[peer].replies.remove(&mut self.requests, anchor);
            if theirs.bytes == room {
                end.left.set(if room == 0 { theirs.partitions.into() } else { room });
            } else {
                self.finish_transfer(end);
            }
        }
        sent
    }

    pub(in crate::engine::messages) fn on_partition_data(
        &mut self,
        arrival: &Arrival,
        receiver: u32,
        offset: u64,
    ) -> Result<(), Error> {
        let bad = Error::BadPacket(arrival.peer);
        let anchor = self.anchor_for(arrival.sender(), receiver, Direction::Receive).ok_or(bad)?;
        let (end, len) = (self.end_of(anchor), arrival.len as u64);
        let (bytes, theirs) = (end.buffer.len, u64::from(end.announcement.get().partitions));
        let (units, total) = if bytes == 0 { (1, theirs) } else { (len, bytes) };
        // Nothing is left of a transfer that has not been cleared.
        let left = end.left.get().checked_sub(units).ok_or(bad)?;
        if (len == 0) != (bytes == 0) || offset.saturating_add(units) > total {
            return Err(bad);
        }
        if bytes == 0 {
            // As if the message had a byte for each pair of a sender's and a receiver's partition.
            let ours = u64::from(end.partitions);
            end.count_arrival(offset * ours..(offset + 1) * ours, theirs);
        } else {
            // SAFETY: the range is within the buffer, which is writable during a transfer, and the
            // arrival has not been released.
            unsafe {
                self.mover.scatter::<true>(&end.buffer, offset, arrival.payload, arrival.len, bytes)
            };
            end.count_arrival(offset..offset + len, end.units());
        }
        end.left.set(left);
        if left == 0 {
            self.finish_transfer(end);
        }
        Ok(())
    }
}
