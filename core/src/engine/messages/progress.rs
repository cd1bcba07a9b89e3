//! The part of a poll that moves packets.

use super::Messages;
use super::packet::{Packet, Rts};
use crate::Error;
use crate::seam::{Arrival, Phase, Shell, Transport};

impl<S: Shell> Messages<S> {
    #[inline(always)]
    pub(in crate::engine) fn next_packet(&mut self) -> Option<Arrival> {
        let Some(Arrival { peer, header: [first, second], payload, len }) = self.held else {
            return self.transport.receive();
        };
        core::hint::cold_path();
        self.held = None;
        self.mover.enter::<true>(Phase::Protocol);
        // Field by field, so that a packet from the transport can stay in registers.
        Some(Arrival { peer, header: [first, second], payload, len })
    }

    /// Handles the next packet, and says whether there was one.
    #[inline(always)]
    pub(in crate::engine) fn poll_transport(&mut self) -> bool {
        if self.held.is_some() {
            return self.handle_held();
        }
        self.transport.receive().as_ref().map(|arrival| self.handle(arrival)).is_some()
    }

    #[cold]
    #[inline(never)]
    pub(in crate::engine) fn handle_held(&mut self) -> bool {
        self.held
            .take()
            .filter(|_| self.fault.is_none())
            .map(|arrival| self.handle(&arrival))
            .is_some()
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
        match Packet::parse_short(arrival.header) {
            Some(envelope) if self.deliver_short(arrival, &envelope) => {
                self.transport.release(arrival)
            }
            // Its receive is often posted as soon as the packets of other peers are in.
            Some(_) if self.transport.postpone(arrival) => {}
            _ if self.probing.is_some() && self.holds_for_probe(arrival) => {}
            _ => self.take_in(arrival),
        }
    }

    /// Deals with any packet but a short message that has a receive.
    #[inline(never)]
    pub(super) fn take_in(&mut self, arrival: &Arrival) {
        if let Err(fault) = self.dispatch(arrival) {
            self.fault = Some(fault);
        }
        self.transport.release(arrival);
    }

    #[inline(always)]
    fn dispatch(&mut self, arrival: &Arrival) -> Result<(), Error> {
        let peer = arrival.sender();
        // SAFETY: the arrival is released only afterwards.
        match unsafe { Packet::parse(arrival) }.ok_or(Error::BadPacket(peer.0))? {
            Packet::Short(envelope) => self.store_short(arrival, &envelope)?,
            Packet::EagerStart { envelope, size } => self.on_eager_start(peer, &envelope, size)?,
            Packet::EagerData => self.on_eager_data(arrival)?,
            Packet::RequestToSend { envelope, size, rts } => {
                self.on_rts(peer, &envelope, (size, None), rts)?
            }
            Packet::SynchronousShort(envelope) => self.on_rts(
                peer,
                &envelope,
                (arrival.len as u64, Some(arrival.payload)),
                Rts::BLANK,
            )?,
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
