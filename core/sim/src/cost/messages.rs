//! A message's way through the timeline, by the engine's protocols.
//!
//! ```text
//!   eager        write the bytes ................................................ read them
//!   pipelined    request to send .. clear to send .. write the bytes ............ read them
//!   single copy  request to send .. fetch the bytes .. clear to send
//! ```
//!
//! Fragments are not events. A message has the times at which its first and its last can be read.
//! The packets of a handshake pass the ports without queueing. Those of different messages interleave
//! on a real network, so a message that waits at one port does not keep the other idle: it queues at
//! both at once.

use rondo_core::runtime::Route;

use super::rounds::Timeline;
use super::transfer::Transfer;

/// The payloads of an `EagerStart`, a `RequestToSend` without and with a key, and a `ClearToSend`.
const START_BYTES: u64 = 8;
const REQUEST_BYTES: [u64; 2] = [16, 32];
const CLEAR_BYTES: u64 = 8;

#[derive(Clone, Copy)]
pub(super) enum Event {
    /// Its sender sets a bit for a receiver that does not poll its ring.
    Notify,
    /// Its bytes are ready to cross the network.
    Leave,
    /// Its receive takes what has come.
    Take,
    /// Its sender takes the clear to send.
    Clear,
}

/// What a message has on its way.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Request,
    Fragments,
    Fetch,
}

#[derive(Clone, Copy)]
pub(super) struct Message<'a> {
    from: u32,
    to: u32,
    transfer: Transfer<'a>,
    stage: Stage,
    is_matched: bool,
    has_arrived: bool,
    first: f64,
    last: f64,
}

impl<'a> Timeline<'a> {
    /// Starts a send. With `is_written`, its cell points at the payload of the send before.
    pub fn send(&mut self, (from, to): (u32, u32), transfer: Transfer<'a>, is_written: bool) {
        if !transfer.is_short() {
            self.rank(from).clock += transfer.model.request;
        }
        let (stage, first, last) = (Stage::Request, 0.0, 0.0);
        let (is_matched, has_arrived) = (false, false);
        let id =
            self.add(Message { from, to, transfer, stage, is_matched, has_arrived, first, last });
        if transfer.is_rendezvous() {
            let bytes = REQUEST_BYTES[usize::from(transfer.route == Route::SingleCopy)];
            self.rank(from).pending += 1;
            let arrival = self.signal((from, to), &transfer, bytes);
            return self.arrive(id, [arrival; 2]);
        }
        if transfer.route == Route::EagerFragments {
            self.signal((from, to), &transfer, START_BYTES);
        }
        self.write(id, is_written);
    }

    /// Starts a receive.
    pub fn post(&mut self, (from, to): (u32, u32), reduces: bool) {
        let state = self.rank(to);
        state.pending += 1;
        let earliest = state.inbox.extract_if((from, 0)..=(from, u64::MAX), |_, _| true).next();
        match earliest {
            Some((_, id)) => self.join(id, reduces),
            None => state.posted.push((from, reduces)),
        }
    }

    pub fn handle(&mut self, now: f64, event: Event, id: u32) {
        let Message { from, to, transfer, stage, last, .. } = self.messages[id as usize];
        let (latency, per_byte) = (transfer.link.latency, transfer.link.per_byte);
        match event {
            Event::Notify => {
                let word = &mut self.rank(to).word;
                *word = word.max(now) + latency;
                let first = *word + latency;
                self.arrive(id, [first, first.max(last + latency)]);
            }
            Event::Leave => {
                let leaves = self.occupy((from, 0), now, &transfer);
                let start = self.occupy((to, 1), now, &transfer).max(leaves) + latency;
                let first = if stage == Stage::Fetch { transfer.len } else { transfer.ends()[0] };
                let [first, all] = [first, transfer.len].map(|len| start + len as f64 * per_byte);
                self.arrive(id, [first, all.max(last + latency)]);
            }
            Event::Take => self.take(now, id),
            Event::Clear => {
                let clock = self.work(from, now, transfer.link.overhead);
                if stage == Stage::Request && transfer.len != 0 {
                    return self.write(id, false);
                }
                self.end_step(from, clock);
                self.vacant.push(id);
            }
        }
    }

    /// Files a new message, and matches it if its receive is posted.
    fn add(&mut self, message: Message<'a>) -> u32 {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.messages.push(message);
            self.messages.len() as u32 - 1
        });
        self.messages[id as usize] = message;
        let serial = self.steps;
        let receiver = self.rank(message.to);
        match receiver.posted.iter().position(|&(from, _)| from == message.from) {
            Some(index) => {
                let (_, reduces) = receiver.posted.remove(index);
                self.join(id, reduces);
            }
            None => _ = receiver.inbox.insert((message.from, serial), id),
        }
        id
    }

    /// A message and its receive have met.
    fn join(&mut self, id: u32, reduces: bool) {
        let message = &mut self.messages[id as usize];
        (message.is_matched, message.transfer.reduces) = (true, reduces);
        let Message { to, has_arrived, first, .. } = *message;
        if has_arrived {
            let time = first.max(self.rank(to).clock);
            self.agenda.push(time, (Event::Take, id));
        }
    }

    /// What a message has on its way can be read from `first` on, and all of it at `last`.
    fn arrive(&mut self, id: u32, [first, last]: [f64; 2]) {
        let message = &mut self.messages[id as usize];
        (message.has_arrived, message.first, message.last) = (true, first, last);
        if message.is_matched {
            self.agenda.push(first, (Event::Take, id));
        }
    }

    /// Has a rank work for `time` from `start` on, or once its core is free. Says when that ends.
    fn work(&mut self, rank: u32, start: f64, time: f64) -> f64 {
        let clock = &mut self.rank(rank).clock;
        *clock = clock.max(start) + time;
        *clock
    }

    /// Passes a message through a port of a rank's node, and says when it starts.
    fn occupy(&mut self, (rank, port): (u32, usize), now: f64, transfer: &Transfer) -> f64 {
        let port = &mut self.ports[self.job.node(rank) as usize][port];
        let start = port.max(now);
        *port = start + transfer.port();
        start
    }

    /// Counts some packets. Gives what each costs its sender more if it has to notify the receiver.
    fn count(&mut self, (from, to): (u32, u32), transfer: &Transfer, packets: u64) -> Option<f64> {
        let notice = transfer.notice(&mut self.rank(to).watched, from);
        let counts = &mut self.rank(from).counts;
        counts.packets += packets;
        counts.fences += packets * (u64::from(transfer.is_shared) + u64::from(notice.is_some()));
        notice
    }

    /// Sends a packet of a handshake, and says when it arrives.
    fn signal(&mut self, (from, to): (u32, u32), transfer: &Transfer, bytes: u64) -> f64 {
        let notice = self.count((from, to), transfer, 1).unwrap_or(0.0);
        self.rank(from).counts.written += bytes;
        self.work(from, 0.0, transfer.write_packet(0) + notice) + transfer.link.latency
    }

    /// Sends the fragments.
    fn write(&mut self, id: u32, is_written: bool) {
        let Message { from, to, transfer, .. } = self.messages[id as usize];
        let notice = self.count((from, to), &transfer, transfer.fragments());
        let packet = |it: &Transfer, len| it.write_packet(if is_written { 0 } else { len });
        let state = self.rank(from);
        let first = state.clock + packet(&transfer, transfer.ends()[0]);
        state.clock += transfer.over_fragments(|it, len| packet(it, len) + notice.unwrap_or(0.0));
        state.counts.written =
            state.counts.written.saturating_add(if is_written { 0 } else { transfer.len });
        let last = state.clock;
        let message = &mut self.messages[id as usize];
        (message.stage, message.last) = (Stage::Fragments, last);
        match notice {
            _ if !transfer.is_shared => self.agenda.push(first, (Event::Leave, id)),
            Some(_) => self.agenda.push(first, (Event::Notify, id)),
            None => self.arrive(id, [first, last].map(|time| time + transfer.link.latency)),
        }
    }

    fn take(&mut self, now: f64, id: u32) {
        let Message { from, to, transfer, stage, last, .. } = self.messages[id as usize];
        let state = self.rank(to);
        let start = state.clock.max(now).max(state.next_cell);
        if transfer.is_shared {
            state.next_cell = start + transfer.link.gap;
        }
        if stage == Stage::Fragments {
            let [first_len, last_len] = transfer.ends();
            let in_bulk = |len| u64::from(transfer.is_in_bulk(len));
            state.counts.fences +=
                (transfer.fragments() - 1) * in_bulk(first_len) + in_bulk(last_len);
            let all = start + transfer.over_fragments(Transfer::read_packet);
            let end = self.work(to, all.max(last + transfer.read_packet(last_len)), 0.0);
            self.end_step(to, end);
            if transfer.is_rendezvous() {
                self.end_step(from, end - transfer.lead());
            }
            return self.vacant.push(id);
        }
        self.work(to, start, transfer.link.overhead);
        if stage == Stage::Request && transfer.is_fetched() {
            let asked = self.work(to, 0.0, transfer.fetch());
            self.messages[id as usize].stage = Stage::Fetch;
            if !transfer.is_shared {
                return self.agenda.push(asked + transfer.link.latency, (Event::Leave, id));
            }
        }
        let cleared = self.signal((to, from), &transfer, CLEAR_BYTES);
        self.agenda.push(cleared, (Event::Clear, id));
        if transfer.is_fetched() || transfer.len == 0 {
            self.end_step(to, 0.0);
        }
    }
}
