//! The protocol state machines: matching, sending, receiving, and running schedules.
//!
//! The engine never waits. Its caller starts work, and polls until that has completed. Every
//! buffer that it is given stays valid until its request completes: that is the promise which the
//! runtime's `unsafe` calls take from their callers.

mod check;
mod execute;
mod loans;
mod matching;
mod mover;
mod operation;
mod packet;
mod peer;
mod pending;
mod progress;
mod receive;
mod recording;
mod replay;
mod request;
mod roll_call;
mod route;
mod run;
mod send;

pub(crate) use check::Form;
pub(crate) use matching::{ANY, Pattern};
pub(crate) use mover::Mover;
pub use operation::{Operation, Root};
pub(crate) use packet::{Envelope, RANK_BITS};
pub use pending::{Awaits, Pending};
pub(crate) use replay::Replayed;
pub(crate) use request::Manner;
pub use request::{MessageId, RequestId, Status};
pub use route::Route;
pub(crate) use send::Address;

use self::loans::Loans;
use self::matching::{Posted, Unexpected};
use self::peer::Peer;
use self::recording::Recordings;
use self::request::Request;
use self::roll_call::RollCall;
use self::run::Handover;
use crate::Error;
use crate::seam::{Arrival, Shell, Transport};
use crate::settings::{Collectives, Memory, Settings};
use crate::store::{Arena, LINE, Lent, List, Region, Slab, bytes_for, lendable};

pub(crate) struct Engine<S: Shell> {
    transport: S::Transport,
    mover: Mover<S::Probe>,
    peers: Lent<Peer>,
    requests: Slab<Request>,
    posted: Posted,
    unexpected: Unexpected,
    /// Holds unexpected eager messages, and collectives with their scratch.
    arena: Arena,
    recordings: Recordings,
    /// The first of the peers that have packets waiting for room.
    backlog: Option<u32>,
    /// Collectives that can start a round.
    ready: List<Request>,
    loans: Loans,
    /// A packet that has been received and is about to be handled, within one call.
    early: Option<Arrival>,
    /// Where a replay has stopped, until a run takes over within the same call.
    handover: Handover,
    /// Counts the announcements of a sleep, and a probe that has failed since the last one.
    sleeps: u32,
    probing: Option<Pattern>,
    /// Set once a message has been lost.
    fault: Option<Error>,
    /// Each sender's eager credit, and how much of it a receiver keeps before returning it.
    credit_share: u64,
    repay_above: u64,
    mapped_far_min: u64,
    collectives: Collectives,
    crowded: bool,
    rank: u32,
    roll_call: RollCall,
}

impl<S: Shell> Engine<S> {
    pub(crate) fn storage_bytes(memory: &Memory, ranks: u32) -> usize {
        bytes_for::<Peer>(ranks as usize)
            + Slab::<Request>::storage_bytes(memory.max_requests)
            + Posted::storage_bytes(memory.max_requests)
            + Unexpected::storage_bytes(memory.max_envelopes)
            + Recordings::storage_bytes()
            + Self::arena_bytes(memory)
            + LINE
    }

    /// Eager messages get twice their credit, against fragmentation.
    fn arena_bytes(memory: &Memory) -> usize {
        2 * lendable(memory.eager_memory) + lendable(memory.scratch_memory) + LINE
    }

    pub(crate) fn new(
        transport: S::Transport,
        mover: Mover<S::Probe>,
        region: &mut Region,
        settings: &Settings,
        (rank, ranks, crowded): (u32, u32, bool),
    ) -> Option<Self> {
        let memory = &settings.memory;
        let credit_share = memory.eager_share(ranks);
        let requests = Slab::new(region, memory.max_requests)?;
        Some(Self {
            peers: region.take_slice(ranks as usize, |peer| {
                Peer::new(transport.limits(peer as u32), credit_share)
            })?,
            posted: Posted::new(region, &requests)?,
            unexpected: Unexpected::new(region, memory.max_envelopes)?,
            recordings: Recordings::new(region, &settings.collectives)?,
            arena: Arena::new(region.take(Self::arena_bytes(memory))?),
            transport,
            mover,
            requests,
            backlog: None,
            ready: List::EMPTY,
            loans: Loans::default(),
            early: None,
            handover: Handover::default(),
            sleeps: 1,
            probing: None,
            fault: None,
            credit_share,
            repay_above: credit_share / 4,
            mapped_far_min: settings.protocol.mapped_far_min,
            collectives: settings.collectives.clone(),
            crowded,
            rank,
            roll_call: RollCall::default(),
        })
    }

    /// Runs `work` on the transport, which meanwhile refuses to move packets.
    pub(crate) fn lend_transport<R>(&mut self, work: impl FnOnce(&mut S::Transport) -> R) -> R {
        // SAFETY: this is the engine.
        unsafe { self.transport.set_lent(true) };
        let result = self.loans.protect(|| work(&mut self.transport));
        // SAFETY: as above.
        unsafe { self.transport.set_lent(false) };
        result
    }
}
