//! Random lists of point-to-point calls on the real engine, checked against the model.

use std::cell::Cell;

use arbitrary::{Arbitrary, Result, Unstructured};
use rondo_core::runtime::{Awaits, Buffer, Communicator, MessageId, RequestId, SendMode};
use rondo_core::{Error, Status, Tag};
use rondo_sim::job::{Runtime, Simulation};

use crate::model::{Action, History, Message, Pattern, Posting, Transfer};
use crate::setup::{self, Guarded, Shape};

/// Few, so that messages compete for receives.
const TAGS: u32 = 3;

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Call {
    Send,
    SendAgain,
    SynchronousSend,
    Receive,
    ReceiveAgain,
    BlockingReceive,
    Probe { matched: bool },
    ReceiveReserved,
    Test,
    Cancel,
    Detach,
    Poll,
    Deliver,
    Settle,
}

/// Runs the list of calls that `input` spells.
pub fn check(input: &mut Unstructured) -> Result<()> {
    // Beyond 64 ranks, several senders share a bit of the word in which they notify a receiver.
    let (ranks, cast): (u32, &[u32]) = match input.int_in_range(0..=40)? {
        40 => (131, &[1, 64, 65, 129]),
        few => (1 + few % 4, &[0, 1, 2, 3][..1 + few as usize % 4]),
    };
    let mut setup = setup::tiny(input, ranks)?;
    let memory = &mut setup.settings.memory;
    memory.max_requests = *input.choose(&[256, 256, 16, 3])?;
    memory.max_envelopes = *input.choose(&[256, 256, 256, 5])?;
    (memory.scratch_memory, memory.object_memory) = (4096, 256 << 10);
    let job = setup::start(&setup, input.arbitrary()?);
    let comms = |runtime: &Runtime| [runtime.world().clone(), runtime.alone().unwrap()];
    let comms = job.ranks().iter().map(comms).collect();
    let mut user = User {
        job: &job,
        cast,
        comms,
        history: History::default(),
        held: Vec::new(),
        busy: Vec::new(),
    };
    let mut calls = 0..200;
    let mut outcome = Ok(());
    while outcome.is_ok() && !input.is_empty() && calls.next().is_some() {
        outcome = user.call(input.arbitrary()?, input)?;
    }
    if let Err(error) = outcome.and_then(|()| user.finish()) {
        let limit = setup.settings.memory.max_envelopes;
        assert_eq!(error, Error::NoEnvelopes(limit));
        let sent_to = |rank| user.history.messages.iter().filter(move |m| m.envelope.rank == rank);
        assert!(cast.iter().any(|rank| sent_to(*rank).count() > limit as usize));
    }
    Ok(())
}

/// The outcome of a call. An error is one that ends the job.
type Done<T = ()> = std::result::Result<T, Error>;

struct User<'a> {
    job: &'a Simulation,
    /// The ranks that take part.
    cast: &'a [u32],
    /// Each rank's world, and a communicator of that rank alone.
    comms: Vec<[Communicator; 2]>,
    history: History,
    /// Reserved messages, each with its posting.
    held: Vec<(MessageId, usize)>,
    /// A rank for each request that an engine may have of its own until the job comes to rest: to
    /// receive into spare memory, or to tell a receiver of a cancel.
    busy: Vec<u32>,
}

impl<'a> User<'a> {
    fn runtime(&self, rank: u32) -> &'a Runtime {
        &self.job.ranks()[rank as usize]
    }

    fn call(&mut self, call: Call, input: &mut Unstructured) -> Result<Done> {
        let (rank, comm) =
            (*input.choose(self.cast)?, usize::from(input.int_in_range(0..=7)? == 7));
        let from = if comm == 0 { *input.choose(self.cast)? } else { 0 };
        let tag = Tag(input.int_in_range(0..=TAGS - 1)?);
        let exact = Pattern { rank, comm, from: Some(from), tag: Some(tag) };
        let [any_source, any_tag]: [bool; 2] = input.arbitrary()?;
        let (from, tag) = (exact.from.filter(|_| !any_source), exact.tag.filter(|_| !any_tag));
        let pattern = Pattern { from, tag, ..exact };
        let (shape, len) = setup::extent(input)?;
        let (buffer, nth) = (Guarded::blank(shape, len), usize::from(input.arbitrary::<u8>()?));
        let transfers = &self.history.transfers;
        let open: Vec<_> = (0..transfers.len()).rev().filter(|n| transfers[*n].is_open()).collect();
        let open = open.get(nth % 8 % open.len().max(1)).copied();
        Ok(match call {
            Call::Send | Call::SendAgain => self.send(exact, (shape, len), SendMode::Standard),
            Call::SynchronousSend => self.send(exact, (shape, len), SendMode::Synchronous),
            Call::Receive | Call::ReceiveAgain => self.receive(pattern, buffer),
            Call::BlockingReceive => self.receive_blocking(pattern, buffer),
            Call::Probe { matched } => self.probe(pattern, matched),
            Call::ReceiveReserved => self.receive_reserved(nth, buffer),
            Call::Test => open.map_or(Ok(()), |index| self.note(index, Runtime::test)),
            Call::Cancel => open.map_or(Ok(()), |index| self.cancel(index)),
            Call::Detach => open.map_or(Ok(()), |index| self.detach(index)),
            Call::Poll => self.runtime(rank).progress(),
            Call::Deliver => Ok((0..nth % 8).for_each(|_| _ = self.job.tick())),
            Call::Settle => self.settle().map(drop),
        })
    }

    /// Notes a request, unless it was refused for want of room, which must then be true.
    fn begin(
        &mut self,
        rank: u32,
        mut buffer: Guarded,
        start: impl FnOnce(&Runtime, &[Communicator; 2], &Buffer) -> Done<RequestId>,
    ) -> Done<Option<usize>> {
        let (runtime, transfers) = (self.runtime(rank), &mut self.history.transfers);
        let id = match start(runtime, &self.comms[rank as usize], &buffer.whole(runtime)) {
            Err(Error::NoRequests(limit)) => {
                let live = transfers.iter().filter(|it| it.rank == rank && it.outcome.is_none());
                let own = self.busy.iter().filter(|busy| **busy == rank);
                assert!(live.count() + own.count() >= limit as usize, "a request has leaked");
                return Ok(None);
            }
            id => id?,
        };
        let (cancel_asked, detached, outcome) = (false, false, None);
        transfers.push(Transfer { rank, id, buffer, cancel_asked, detached, outcome });
        Ok(Some(transfers.len() - 1))
    }

    fn send(&mut self, envelope: Pattern, (shape, len): (Shape, usize), mode: SendMode) -> Done {
        let Pattern { rank, comm, from: Some(from), tag: Some(tag) } = envelope else { panic!() };
        let (sender, to) = if comm == 0 { (from, rank) } else { (rank, 0) };
        let bytes = setup::noise(self.history.messages.len() as u64, len);
        // SAFETY: the history keeps the buffer until the job is no longer used.
        let transfer =
            self.begin(sender, Guarded::holding(shape, &bytes), |runtime, comms, it| unsafe {
                runtime.isend(&comms[comm], to, tag, it, mode)
            })?;
        self.busy.push(rank);
        let strict = self.runtime(sender).settings().protocol.synchronous_sends;
        let (synchronous, epoch) = (strict || mode == SendMode::Synchronous, self.history.epoch);
        let message = |transfer| Message { envelope, bytes, synchronous, transfer, epoch };
        self.history.messages.extend(transfer.map(message));
        Ok(())
    }

    fn post(&mut self, pattern: Pattern, action: Option<Action>) -> Done {
        let epoch = self.history.epoch;
        self.history.postings.extend(action.map(|action| Posting { pattern, action, epoch }));
        Ok(())
    }

    fn receive(&mut self, pattern: Pattern, buffer: Guarded) -> Done {
        // SAFETY: as in `send`.
        let transfer = self.begin(pattern.rank, buffer, |runtime, comms, buffer| unsafe {
            runtime.irecv(&comms[pattern.comm], pattern.from, pattern.tag, buffer)
        })?;
        self.post(pattern, transfer.map(Action::Receive))
    }

    /// Receives while the others poll, if earlier receives cannot have taken every message.
    fn receive_blocking(&mut self, pattern: Pattern, buffer: Guarded) -> Done {
        let History { messages, postings, transfers, .. } = &self.history;
        let sure = |it: &&Message| !transfers[it.transfer].cancel_asked;
        let sure: Vec<_> =
            messages.iter().filter(sure).filter(|it| pattern.takes(&it.envelope)).collect();
        let rivals = postings.iter().filter(|posting| {
            !matches!(posting.action, Action::Probe(_))
                && sure.iter().any(|message| posting.pattern.takes(&message.envelope))
        });
        if rivals.count() >= sure.len() {
            return Ok(());
        }
        let (job, outcome) = (self.job, Cell::new(None));
        let end = |result: Done<Status>| {
            outcome.set(outcome.get().filter(Done::is_err).or(Some(result)));
            job.ranks().iter().for_each(Runtime::rouse);
        };
        let transfer = self.begin(pattern.rank, buffer, |receiver, comms, buffer| {
            let ran = job.run(|runtime| {
                if std::ptr::eq(runtime, receiver) {
                    let comm = &comms[pattern.comm];
                    // SAFETY: the buffer outlives the call.
                    end(unsafe { runtime.recv(comm, pattern.from, pattern.tag, buffer) });
                } else if let Err(error) = runtime.wait_until(|| outcome.get().map(drop)) {
                    end(Err(error));
                }
            });
            // A sender that has failed leaves the receiver waiting.
            outcome.get().unwrap_or_else(|| panic!("{}", ran.unwrap_err()))?;
            Ok(RequestId::COMPLETE)
        })?;
        if let (Some(index), Some(Ok(status))) = (transfer, outcome.get()) {
            self.note(index, |_, _| Ok(Some(status)))?;
        }
        self.post(pattern, transfer.map(Action::Receive))
    }

    fn probe(&mut self, pattern: Pattern, matched: bool) -> Done {
        let Pattern { rank, comm, from, tag } = pattern;
        let (runtime, comm) = (self.runtime(rank), &self.comms[rank as usize][comm]);
        let action = if !matched {
            Action::Probe(runtime.iprobe(comm, from, tag)?)
        } else if let Some((message, status)) = runtime.improbe(comm, from, tag)? {
            self.held.push((message, self.history.postings.len()));
            Action::Reserve(status, None)
        } else {
            Action::Probe(None)
        };
        self.post(pattern, Some(action))
    }

    fn receive_reserved(&mut self, nth: usize, buffer: Guarded) -> Done {
        let Some(nth) = nth.checked_rem(self.held.len()) else { return Ok(()) };
        let (message, posting) = self.held[nth];
        let rank = self.history.postings[posting].pattern.rank;
        // SAFETY: as in `send`.
        let started =
            self.begin(rank, buffer, |runtime, _, it| unsafe { runtime.imrecv(message, it) })?;
        if let (Some(_), Action::Reserve(_, receive)) =
            (started, &mut self.history.postings[posting].action)
        {
            *receive = started;
            self.held.remove(nth);
        }
        Ok(())
    }

    /// Asks whether a request has completed. A send's buffer is then reused at once.
    fn note(
        &mut self,
        index: usize,
        ask: impl FnOnce(&Runtime, RequestId) -> Done<Option<Status>>,
    ) -> Done {
        let runtime = self.runtime(self.history.transfers[index].rank);
        let transfer = &mut self.history.transfers[index];
        let Some(status) = ask(runtime, transfer.id)? else { return Ok(()) };
        transfer.outcome = Some((status, transfer.buffer.read()));
        if let Some(message) = self.history.messages.iter().find(|it| it.transfer == index) {
            assert!(transfer.buffer.read() == message.bytes, "a send's buffer was written");
            transfer.buffer.write(0, &vec![0; message.bytes.len()]);
        }
        Ok(())
    }

    fn cancel(&mut self, index: usize) -> Done {
        let transfer = &mut self.history.transfers[index];
        transfer.cancel_asked = true;
        self.busy.push(transfer.rank);
        self.job.ranks()[transfer.rank as usize].cancel(transfer.id)
    }

    /// With no status, the model could tell neither a cancel's success nor a wildcard's source.
    fn detach(&mut self, index: usize) -> Done {
        let wild = self.history.postings.iter().any(|posting| {
            matches!(posting.action, Action::Receive(it) if it == index)
                && posting.pattern.from.is_none()
        });
        let transfer = &mut self.history.transfers[index];
        if wild || transfer.cancel_asked {
            return Ok(());
        }
        transfer.detached = true;
        self.job.ranks()[transfer.rank as usize].detach(transfer.id)
    }

    /// Lets the job come to rest and checks it. Returns the envelopes of the messages that wait.
    fn settle(&mut self) -> Done<Vec<Pattern>> {
        self.job.settle(|rank| self.cast.contains(&rank))?;
        for index in 0..self.history.transfers.len() {
            if self.history.transfers[index].is_open() {
                self.note(index, Runtime::take)?;
            }
        }
        self.history.epoch += 1;
        self.busy.clear();
        Ok(self.history.check().iter().map(|message| message.envelope).collect())
    }

    /// Receives what is left, as far as there are requests for it, and looks for leaks.
    fn finish(&mut self) -> Done {
        let room = || Guarded::blank(Shape::BYTES, 3000);
        let mut left = self.settle()?;
        for envelope in left.clone() {
            self.receive(envelope, room())?;
        }
        for nth in (0..self.held.len()).rev() {
            self.receive_reserved(nth, room())?;
        }
        left = self.settle()?;
        if left.is_empty() && self.held.is_empty() {
            assert_eq!(self.job.traffic().exposed, 0, "an exposure was never withdrawn");
            for runtime in self.job.ranks() {
                runtime.pending(|work| assert_eq!(work.awaits, Awaits::Message))?;
            }
        }
        Ok(())
    }
}
