//! The part of a poll that moves packets.

use super::Messages;
use super::packet::Packet;
use crate::Error;
use crate::seam::{Arrival, Shell, Transport};

impl<S: Shell> Messages<S> {
    /// Handles the next packet, and says whether there was one.
    #[inline(always)]
    pub(in crate::engine) fn poll_transport(&mut self) -> bool {
        let Some(arrival) = self.transport.receive() else { return false };
        self.handle(&arrival);
        true
    }

    /// A failed engine touches no buffer again, but must outwait the transfers that still do.
    #[cold]
    pub(in crate::engine) fn wind_down(&mut self, fault: Error) -> Result<bool, Error> {
        if self.direct.fetching == 0 { Err(fault) } else { Ok(self.poll_fetches()) }
    }

    /// Whether a poll has anything to do besides looking for a packet.
    #[inline(always)]
    pub(in crate::engine) fn has_queued_work(&self) -> bool {
        self.backlog.is_some() | !self.ready.is_empty() | (self.direct.fetching != 0)
    }

    /// Gives a turn to the direct transfers and to the packets that wait for room. Says whether
    /// anything happened.
    #[inline(always)]
    pub(in crate::engine) fn poll_queues(&mut self) -> bool {
        (self.direct.fetching != 0 && self.poll_fetches()) | self.send_backlog()
    }

    #[inline(never)]
    pub(super) fn handle(&mut self, arrival: &Arrival) {
        if self.is_probed() {
            self.trace_arrival();
        }
        let handled = match Packet::parse_short(arrival.header) {
            Some(envelope) if self.deliver_short(arrival, &envelope) => Ok(()),
            // Its receive is often posted as soon as the packets of other peers are in.
            Some(_) if self.transport.postpone(arrival) => return,
            Some(envelope) => self.store_short(arrival, &envelope),
            None => self.dispatch(arrival),
        };
        self.transport.release(arrival);
        if let Err(fault) = handled {
            self.fault = Some(fault);
        }
    }

    #[inline(never)]
    fn dispatch(&mut self, arrival: &Arrival) -> Result<(), Error> {
        let peer = arrival.sender();
        // SAFETY: the arrival is released only afterwards.
        match unsafe { Packet::parse(arrival) }.ok_or(Error::BadPacket(peer.0))? {
            Packet::Short(_) => return Err(Error::BadPacket(peer.0)),
            Packet::EagerStart { envelope, size } => self.on_eager_start(peer, &envelope, size)?,
            Packet::EagerData => self.on_eager_data(arrival)?,
            Packet::RequestToSend { envelope, size, rts } => {
                self.on_rts(peer, &envelope, size, rts)?
            }
            Packet::ClearToSend { sender, receiver, wanted } => {
                self.on_cts(peer, sender, receiver, wanted)?
            }
            Packet::RendezvousData { receiver, ticket } => {
                self.on_rendezvous_data(arrival, receiver, ticket)?
            }
            Packet::Pulled { sender, whole } => self.on_pulled(peer, sender, whole)?,
            Packet::CancelSend { envelope, sender } => self.on_cancel_send(peer, &envelope, sender),
            Packet::SendCancelled { sender } => self.on_send_cancelled(peer, sender)?,
            Packet::Credit(bytes) => self.on_credit(peer, bytes)?,
            Packet::Recall => self.on_recall(peer),
            Packet::Repay(bytes) => self.on_repay(peer, bytes)?,
            Packet::Add { counter, asker, amount } => {
                self.on_add((peer, asker), counter, amount)?
            }
            Packet::Added { asker, before } => self.on_added(peer, asker, before)?,
            Packet::Parcel(label) => self.on_parcel(label, arrival)?,
            Packet::ClearPartitions { sender, serial, receiver, room } => {
                self.on_clear_partitions(peer, (sender, serial), (receiver, room))
            }
            Packet::PartitionData { receiver, offset } => {
                self.on_partition_data(arrival, receiver, offset)?
            }
            Packet::Token { origin, total } => {
                self.on_token(origin, total);
                return Ok(());
            }
            Packet::Stuck => self.on_stuck(),
        }
        self.stall.traffic += 1;
        Ok(())
    }

    pub(in crate::engine) fn prepare_sleep(&mut self) {
        (self.sleeps, self.probing) = (self.sleeps.wrapping_add(1), None);
        self.transport.prepare_sleep(self.backlog.is_some() || !self.ready.is_empty());
    }
}
