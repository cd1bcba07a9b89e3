//! Lists of partitioned calls, against a model that only counts starts and remembers what is ready.
//!
//! At any moment, nothing may have arrived or completed that the model does not allow. Once nothing
//! moves any more, all that it allows must have.

use std::ops::RangeInclusive;

use arbitrary::{Arbitrary, Result, Unstructured};
use rondo_core::runtime::request::{Completion, PartitionError, Partitioned, Request};
use rondo_core::runtime::{Awaits, Buffer, Communicator, SendMode};
use rondo_core::{Error, Tag};
use rondo_sim::job::{Runtime, Simulated, Simulation};

use crate::setup::{self, BLANK, Guarded, Shape};

const SEND: usize = 0;
const RECEIVE: usize = 1;

#[derive(Arbitrary, Clone, Copy)]
enum Call {
    /// Makes an end, starts it, or completes it, whichever is next.
    Advance,
    AdvanceBoth,
    Ready,
    ReadyAll,
    Arrived,
    Free,
    Poll,
    Settle,
    /// An ordinary message with the same envelope.
    Message,
}

struct End {
    rank: usize,
    partitions: usize,
    bytes: usize,
    memory: Guarded,
    request: Option<Request<Simulated>>,
    is_made: bool,
    is_active: bool,
    starts: u64,
}

/// A send and the receive that must match it, which it does because their ends are made in list order.
struct Pair {
    comm: usize,
    tag: Tag,
    ends: [End; 2],
    ready: Vec<bool>,
    seed: u64,
}

impl Pair {
    fn choose(input: &mut Unstructured, ranks: usize, seed: u64) -> Result<Self> {
        const COUNTS: [usize; 8] = [1, 2, 3, 4, 5, 8, 8, 70];
        let counts = [*input.choose(&COUNTS)?, *input.choose(&COUNTS[..6])?];
        let unit = 3 * counts[0] * counts[1];
        let bytes = unit * setup::extent(input)?.1.div_ceil(unit) * input.int_in_range(0..=3)?;
        let (flip, odd) = (input.int_in_range(0..=1)?, input.int_in_range(0..=19)?);
        let mut end = |side: usize| {
            let shape = *input.choose(&[Shape::BYTES, Shape { size: 3, gap: 2 }])?;
            let bytes = if odd == 19 - side { bytes + unit } else { bytes };
            Ok(End {
                rank: input.choose_index(ranks)?,
                partitions: counts[side ^ flip],
                bytes,
                memory: Guarded::blank(shape, bytes),
                request: None,
                is_made: false,
                is_active: false,
                starts: 0,
            })
        };
        let ends = [end(SEND)?, end(RECEIVE)?];
        let (comm, tag) = (input.choose_index(2)?, [Tag(0), Tag::MAX][input.choose_index(2)?]);
        Ok(Self { comm, tag, ready: vec![false; ends[SEND].partitions], ends, seed })
    }

    fn envelope(&self) -> impl PartialEq + use<> {
        (self.comm, self.tag, self.ends[SEND].rank, self.ends[RECEIVE].rank)
    }

    fn message(&self, side: usize) -> Vec<u8> {
        setup::noise(self.seed << 32 | self.ends[side].starts, self.ends[SEND].bytes)
    }

    fn failure(&self) -> Option<Error> {
        let [sent, room] = self.ends.each_ref().map(|end| end.bytes as u64);
        (sent != room).then_some(PartitionError::Sizes { sent, room }.into())
    }

    /// Whether all the sender's partitions that overlap one of the receiver's have been made ready.
    fn may_arrive(&self, partition: usize) -> bool {
        let [send, receive] = &self.ends;
        let overlaps = |it: &usize| {
            it * receive.partitions < (partition + 1) * send.partitions
                && partition * send.partitions < (it + 1) * receive.partitions
        };
        let is_ready = (0..send.partitions).filter(overlaps).all(|it| self.ready[it]);
        send.starts > receive.starts || send.starts == receive.starts && is_ready
    }

    fn may_complete(&self, side: usize) -> bool {
        let [send, receive] = &self.ends;
        match side {
            SEND => !self.ready.contains(&false) && receive.starts >= send.starts,
            _ if self.failure().is_some() => send.is_made,
            _ => (0..receive.partitions).all(|partition| self.may_arrive(partition)),
        }
    }

    fn make(&mut self, side: usize, runtime: &Runtime, comm: &Communicator) {
        let peer = Some((self.ends[1 - side].rank as u32, self.tag));
        let end = &mut self.ends[side];
        let buffer = (end.memory.whole(runtime), end.partitions as u32);
        let make = [Partitioned::send, Partitioned::receive][side];
        // SAFETY: the memory is kept until the job is no longer used.
        let kind = unsafe { make(runtime, comm, peer, buffer) }.unwrap();
        (end.request, end.is_made) = (Some(Request::new(runtime, kind).unwrap()), true);
    }

    /// A send's bytes are written only just before their partition is ready.
    fn start(&mut self, side: usize, runtime: &Runtime) {
        let end = &mut self.ends[side];
        let Some(request) = end.request.as_ref().filter(|_| !end.is_active) else { return };
        end.memory.write(0, &vec![BLANK; end.bytes]);
        request.start(runtime).unwrap();
        (end.starts, end.is_active) = (end.starts + 1, true);
        if side == SEND {
            self.ready.fill(false);
        }
    }

    fn mark_ready(&mut self, runtime: &Runtime, ranges: &[RangeInclusive<i64>]) {
        let (message, mut ready) = (self.message(SEND), self.ready.clone());
        let End { request: Some(request), memory, is_active, .. } = &mut self.ends[SEND] else {
            return;
        };
        let (mut named, each) = (ranges.iter().cloned().flatten(), message.len() / ready.len());
        let is_valid = *is_active
            && named.clone().all(|it| {
                ready.get_mut(it as usize).is_some_and(|it| !std::mem::replace(it, true))
            });
        if is_valid {
            while let Some(offset) = named.next().map(|it| it as usize * each) {
                memory.write(offset, &message[offset..][..each]);
            }
            self.ready = ready;
        }
        assert_eq!(request.mark_ready(runtime, ranges.iter().cloned()).is_ok(), is_valid);
    }

    fn mark_rest_ready(&mut self, runtime: &Runtime) {
        let rest = (0..).zip(&self.ready).filter(|(_, ready)| !**ready).map(|(it, _)| it..=it);
        self.mark_ready(runtime, &rest.collect::<Vec<_>>());
    }

    fn check_arrival(&self, runtime: &Runtime, partitions: &[usize], is_settled: bool) {
        let End { request: Some(request), memory, is_active, .. } = &self.ends[RECEIVE] else {
            return;
        };
        let ask = |&it: &usize| (it, request.has_arrived(runtime, it as i64));
        let answers: Vec<_> = partitions.iter().map(ask).collect();
        let (found, message) = (memory.read(), self.message(RECEIVE));
        for (partition, answer) in answers {
            match (answer, self.failure()) {
                _ if !is_active => assert_eq!(answer, Ok(true)),
                (Ok(true), None) => {
                    let each = found.len() / self.ends[RECEIVE].partitions;
                    let range = partition * each..(partition + 1) * each;
                    assert!(self.may_arrive(partition) && found[range.clone()] == message[range]);
                }
                (Ok(false), None) => assert!(!is_settled || !self.may_arrive(partition)),
                (Ok(false), Some(_)) => assert!(!is_settled || !self.ends[SEND].is_made),
                (answer, failure) => assert_eq!(Some(answer), failure.map(Err)),
            }
        }
    }

    fn check_completion(&self, side: usize, completion: Completion) {
        assert!(self.may_complete(side));
        let found = self.ends[RECEIVE].memory.read();
        match (completion, self.failure()) {
            (Completion::Message(_), None) if side == SEND => {}
            (Completion::Message(status), None) => {
                let (source, bytes) = (self.ends[SEND].rank as u32, found.len() as u64);
                assert_eq!((status.source, status.tag, status.bytes), (source, self.tag, bytes));
                assert!(status.check().is_ok() && found == self.message(RECEIVE));
            }
            (completion, failure) => {
                assert_eq!(Some(completion), failure.map(Completion::Failed));
                assert!(found.iter().all(|byte| *byte == BLANK));
            }
        }
    }

    /// It polls nothing.
    fn take(&mut self, side: usize, runtime: &Runtime) {
        let request = self.ends[side].request.as_ref().unwrap();
        if request.is_complete(runtime).unwrap() {
            self.check_completion(side, request.take().unwrap());
            self.ends[side].is_active = false;
        }
    }

    fn free(&mut self, side: usize, runtime: &Runtime) {
        let end = &mut self.ends[side];
        // SAFETY: if it succeeds, the request is dropped.
        let freed = end.request.take_if(|request| unsafe { request.detach(runtime) }.is_ok());
        assert!(freed.is_none() || !end.is_active);
        assert!(end.request.is_none() || end.is_active);
    }
}

struct Run<'a> {
    job: &'a Simulation,
    comms: Vec<[Communicator; 2]>,
    pairs: Vec<Pair>,
}

impl Run<'_> {
    fn advance(&mut self, index: usize, side: usize) {
        let (envelope, rank) = (self.pairs[index].envelope(), self.pairs[index].ends[side].rank);
        let (runtime, End { is_made, is_active, .. }) =
            (&self.job.ranks()[rank], &self.pairs[index].ends[side]);
        match (is_made, is_active) {
            (false, _) => {
                let is_next = |it: &&mut Pair| it.envelope() == envelope && !it.ends[side].is_made;
                let pair = self.pairs.iter_mut().find(is_next).unwrap();
                pair.make(side, runtime, &self.comms[rank][pair.comm]);
            }
            (true, false) => self.pairs[index].start(side, runtime),
            (true, true) => self.pairs[index].take(side, runtime),
        }
    }

    /// Helpers must do it all alone, unless a rank that has started nothing owes its announcement.
    fn settle(&self) {
        let ranks = self.job.ranks();
        let has_started = |it: &Pair| !it.ends[SEND].is_made || it.ends[SEND].starts != 0;
        if ranks[0].settings().progress.helper && self.pairs.iter().all(has_started) {
            while self.job.tick() {}
        } else {
            self.job.settle(|_| true).unwrap();
        }
        for pair in &self.pairs {
            for (side, end) in pair.ends.iter().enumerate().filter(|(_, end)| end.is_active) {
                let is_complete = end.request.as_ref().unwrap().is_complete(&ranks[end.rank]);
                assert_eq!(is_complete, Ok(pair.may_complete(side)));
            }
        }
        for pair @ Pair { ends: [_, receive], .. } in &self.pairs {
            pair.check_arrival(&ranks[receive.rank], &Vec::from_iter(0..receive.partitions), true);
        }
    }

    fn send_ordinary(&self, pair: &Pair) {
        let ([from, to], mut word) = (pair.ends.each_ref().map(|end| end.rank), [0u64]);
        let (ranks, comm) = (self.job.ranks(), |rank: usize| &self.comms[rank][pair.comm]);
        let (sent, mode) = ([pair.seed], SendMode::Standard);
        // SAFETY: both complete before the words are gone.
        let (receive, send) = unsafe {
            let receive = ranks[to].irecv(comm(to), None, None, &Buffer::target(&mut word));
            (
                receive,
                ranks[from].isend(comm(from), to as u32, pair.tag, &Buffer::source(&sent), mode),
            )
        };
        self.job.settle(|_| true).unwrap();
        assert!(ranks[from].take(send.unwrap()).unwrap().is_some());
        let status = ranks[to].take(receive.unwrap()).unwrap().unwrap();
        assert_eq!((status.sent, word), (8, sent));
    }

    /// Makes all that is missing, and ends with ranks that wait, so that a lost wake-up shows.
    fn finish(mut self) {
        let ranks = self.job.ranks();
        for (index, side) in (0..self.pairs.len()).flat_map(|it| [(it, SEND), (it, RECEIVE)]) {
            if !self.pairs[index].ends[side].is_made {
                self.advance(index, side);
            }
            let pair = &mut self.pairs[index];
            pair.start(side, &ranks[pair.ends[side].rank]);
            pair.mark_rest_ready(&ranks[pair.ends[SEND].rank]);
        }
        let ran = self.job.run(|runtime| {
            for (pair, side) in self.pairs.iter().flat_map(|it| [(it, SEND), (it, RECEIVE)]) {
                let End { rank, request, is_active, .. } = &pair.ends[side];
                if *rank as u32 == runtime.world().rank() && *is_active && pair.may_complete(side) {
                    let completion = request.as_ref().unwrap().wait(runtime).unwrap();
                    pair.check_completion(side, completion.unwrap());
                }
            }
            runtime.finish().unwrap();
        });
        ran.unwrap_or_else(|deadlock| panic!("{deadlock}"));
        self.job.settle(|_| true).unwrap();
        let ends = self.pairs.iter().flat_map(|pair| &pair.ends);
        let mut unmatched = ends.filter_map(|end| end.request.as_ref()).filter(|it| it.is_active());
        for runtime in ranks {
            let shown = runtime.pending(|work| {
                let awaits_peer = matches!(work.awaits, Awaits::Message | Awaits::Receive);
                assert!(work.partitioned && awaits_peer && unmatched.next().is_some(), "{work:?}");
            });
            shown.unwrap();
        }
        assert!(unmatched.next().is_none());
    }
}

/// Runs the job and the calls that `input` spells.
pub fn check(input: &mut Unstructured) -> Result<()> {
    let size = input.int_in_range(1..=3)?;
    let job = setup::start(&setup::tiny(input, size)?, input.arbitrary()?);
    let pairs =
        (0..input.int_in_range(1..=6)?).map(|seed| Pair::choose(input, size as usize, seed));
    let pairs = pairs.collect::<Result<_>>()?;
    let both = |runtime: &Runtime| {
        [runtime.world().clone(), runtime.split(runtime.world(), Some(0), 0).unwrap().unwrap()]
    };
    let (mut run, ranks) = (Run { comms: job.run(both).unwrap(), job: &job, pairs }, job.ranks());
    for _ in 0..200.min(input.len() / 8) {
        let (index, side) = (input.choose_index(run.pairs.len())?, input.choose_index(2)?);
        let pair = &mut run.pairs[index];
        let runtimes = pair.ends.each_ref().map(|end| &ranks[end.rank]);
        match input.arbitrary()? {
            Call::Advance => run.advance(index, side),
            Call::AdvanceBoth => [side, 1 - side].into_iter().for_each(|it| run.advance(index, it)),
            Call::Ready => {
                let (count, last) = (input.int_in_range(0..=3)?, pair.ready.len() as i64);
                let range = |_| {
                    let first = input.int_in_range(-1..=4 * last)?.div_euclid(4);
                    Ok(first..=first + input.choose(&[0, 0, 1, last / 2])?)
                };
                let ranges: Vec<_> = (0..count).map(range).collect::<Result<_>>()?;
                pair.mark_ready(runtimes[SEND], &ranges);
            }
            Call::ReadyAll => pair.mark_rest_ready(runtimes[SEND]),
            Call::Arrived => {
                let partition = input.choose_index(pair.ends[RECEIVE].partitions)?;
                pair.check_arrival(runtimes[RECEIVE], &[partition], false);
            }
            Call::Free if input.ratio(1, 4)? => pair.free(side, runtimes[side]),
            Call::Poll | Call::Free => {
                job.tick();
                runtimes[side].progress().unwrap();
            }
            Call::Settle => run.settle(),
            Call::Message => run.send_ordinary(&run.pairs[index]),
        }
    }
    run.finish();
    Ok(())
}
