//! Polling: every call that waits or tests advances all outstanding work.

use super::Engine;
use super::matching::Pattern;
use super::packet::Packet;
use super::request::Status;
use crate::Error;
use crate::buffer::Buffer;
use crate::seam::{Arrival, Phase, Shell, Transport};

/// The most polls in one test, so that it returns however fast the peers send.
const DRAIN_POLLS: u32 = 4096;

impl<S: Shell> Engine<S> {
    /// Handles at most one packet, so that the caller can stop at the one that it wants, and gives
    /// all other work a turn. Says whether anything happened.
    #[inline(always)]
    pub(crate) fn poll(&mut self) -> Result<bool, Error> {
        if let Some(fault) = self.fault {
            return self.wind_down(fault);
        }
        let mut moved = false;
        if let Some(arrival) = self.transport.receive() {
            self.handle(&arrival);
            moved = true;
        }
        Ok(self.has_chores() && self.do_chores() || moved)
    }

    /// Polls until there is nothing to do, or `enough` says so. Says whether anything happened.
    #[inline(never)]
    pub(crate) fn drain(
        &mut self,
        mut enough: impl FnMut(&mut Self) -> bool,
    ) -> Result<bool, Error> {
        let mut polls = 0;
        while polls < DRAIN_POLLS && !enough(self) {
            self.mover.enter::<true>(Phase::Wait);
            let moved = self.poll();
            self.mover.enter::<true>(Phase::Protocol);
            if !moved? {
                break;
            }
            polls += 1;
        }
        Ok(polls != 0)
    }

    /// A failed engine touches no buffer again, but must outwait the transfers that still do.
    #[cold]
    fn wind_down(&mut self, fault: Error) -> Result<bool, Error> {
        if self.loans.fetching == 0 { Err(fault) } else { Ok(self.poll_fetches()) }
    }

    #[inline(always)]
    pub(super) fn has_chores(&self) -> bool {
        self.backlog.is_some() | !self.ready.is_empty() | (self.loans.fetching != 0)
    }

    #[inline(never)]
    fn do_chores(&mut self) -> bool {
        self.fault.is_some()
            || (self.loans.fetching != 0 && self.poll_fetches())
                | self.pump_backlog()
                | self.resume_ready()
    }

    #[inline(never)]
    pub(super) fn handle(&mut self, arrival: &Arrival) {
        self.mover.enter::<true>(Phase::Protocol);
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
        let peer = arrival.peer;
        // SAFETY: the arrival is released only afterwards.
        match unsafe { Packet::parse(arrival) }.ok_or(Error::BadPacket(peer))? {
            Packet::Short(_) => return Err(Error::BadPacket(peer)),
            Packet::Long { envelope, size } => self.on_long(peer, &envelope, size)?,
            Packet::Body => self.on_body(arrival)?,
            Packet::Offer { envelope, size, offer } => {
                self.on_offer(peer, &envelope, size, offer)?
            }
            Packet::Accept { sender, receiver, wanted } => {
                self.on_accept(peer, sender, receiver, wanted)?
            }
            Packet::Data { receiver } => self.on_data(arrival, receiver)?,
            Packet::Retract { envelope, sender } => self.on_retract(peer, &envelope, sender),
            Packet::Retracted { sender } => self.on_retracted(peer, sender)?,
            Packet::Credit(bytes) => {
                let credit = &mut self.peers[peer].credit;
                *credit = credit
                    .checked_add(bytes)
                    .filter(|sum| *sum <= self.credit_share)
                    .ok_or(Error::BadPacket(peer))?;
            }
            Packet::Roll { caller, total } => {
                self.on_roll(caller, total);
                return Ok(());
            }
            Packet::Stuck => self.on_stuck(),
        }
        self.roll_call.traffic += 1;
        Ok(())
    }

    /// Polls the transport alone, until a packet arrives or `tired` says to give up.
    #[inline(always)]
    pub(super) fn await_packet<const PROBED: bool>(
        &mut self,
        mut tired: impl FnMut() -> bool,
    ) -> Option<Arrival> {
        self.mover.enter::<PROBED>(Phase::Wait);
        let arrival = loop {
            match self.transport.receive() {
                Some(arrival) => break Some(arrival),
                None if tired() => break None,
                None => {}
            }
        };
        self.mover.enter::<PROBED>(Phase::Protocol);
        arrival
    }

    /// Completes a blocking receive from the slot, with no request, if the next packet is its
    /// whole message. Gives up when `tired` says so.
    #[inline(always)]
    pub(crate) fn receive_short<const PROBED: bool>(
        &mut self,
        pattern: &Pattern,
        buffer: &Buffer,
        tired: impl FnMut() -> bool,
    ) -> Option<Status> {
        let is_alone = self.posted.is_empty() & self.unexpected.is_empty();
        if self.has_chores() | self.fault.is_some() || !is_alone && self.needs_matching(*pattern) {
            return None;
        }
        let arrival = self.await_packet::<PROBED>(tired)?;
        let envelope = Packet::parse_short(arrival.header);
        let Some(envelope) =
            envelope.filter(|envelope| pattern.takes(&Pattern::of(arrival.peer, envelope)))
        else {
            self.early = Some(arrival);
            return None;
        };
        let status = Status::new(
            &Pattern::of(arrival.peer, &envelope),
            envelope.source,
            arrival.len as u64,
            buffer.len,
        );
        // SAFETY: the length is within both the buffer and the arrival, which is not yet released.
        unsafe {
            self.mover.scatter::<PROBED>(buffer, 0, arrival.payload, status.bytes as usize, 0)
        };
        self.transport.release(&arrival);
        self.repay(arrival.peer, status.sent);
        Some(status)
    }

    /// Whether a new receive's message has come already, or might go to an earlier receive.
    #[cold]
    #[inline(never)]
    fn needs_matching(&mut self, pattern: Pattern) -> bool {
        self.unexpected.find(&pattern).is_some() || self.posted.competes(&self.requests, &pattern)
    }

    /// Handles the packet that `receive_short` could not use. Its receive has now been posted, so
    /// it does not have to be stored. Says whether there was one.
    pub(crate) fn handle_early(&mut self) -> bool {
        self.early.take().map(|arrival| self.handle(&arrival)).is_some()
    }

    pub(crate) fn prepare_sleep(&mut self) {
        (self.sleeps, self.probing) = (self.sleeps.wrapping_add(1), None);
        self.transport.prepare_sleep(self.backlog.is_some() || !self.ready.is_empty());
    }
}
