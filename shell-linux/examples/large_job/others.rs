//! Plays the other ranks of a job, in the process of the one that is measured.
//!
//! That rank's schedule says which ranks it exchanges messages with, and only those are started. Each is a
//! runtime of its own, so credit and rendezvous work as ever. In place of its own part in an allgather, it
//! makes a neighbourhood collective of just the messages to and from the measured rank.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::ptr::{self, NonNull};
use std::rc::Rc;

use rondo_core::Error;
use rondo_core::runtime::{Buffer, Operation, Runtime, Seat};
use rondo_core::schedule::{Call, Collective, Edge, Place, Plan, Round, Schedule, Span, Step};
use rondo_core::seam::{Arrival, Header, Idle, Limits, NoProbe, Shell, Transport, Waiter};
use rondo_core::settings::Settings;
use rondo_core::store::Region;

/// The sender, and its packet.
type Packet = (u32, Header, Vec<u8>);

pub struct Job {
    nodes: Vec<u32>,
    settings: Settings,
    inboxes: RefCell<BTreeMap<u32, VecDeque<Packet>>>,
    /// The ranks that are played, each with the number of collectives that it has started.
    played: RefCell<BTreeMap<u32, (Runtime<End>, u32)>>,
}

/// One rank's transport and waiter.
#[derive(Clone)]
pub struct End {
    job: Rc<Job>,
    rank: u32,
    lent: Vec<u8>,
}

// SAFETY: a slot is as long as was asked, and a payload is kept until the next is asked for.
unsafe impl Transport for End {
    fn limits(&self, peer: u32) -> Limits {
        let Job { nodes, settings, .. } = &*self.job;
        let is_near = nodes[peer as usize] == nodes[self.rank as usize];
        let eager = if is_near { settings.protocol.eager_limit } else { 16 << 10 };
        Limits::new(eager, settings.protocol.max_send_size as usize, None)
    }

    fn send(&mut self, peer: u32, header: Header, len: usize, fill: impl FnOnce(*mut u8)) -> bool {
        let mut payload = vec![0; len];
        fill(payload.as_mut_ptr());
        let mut inboxes = self.job.inboxes.borrow_mut();
        inboxes.entry(peer).or_default().push_back((self.rank, header, payload));
        true
    }

    fn receive(&mut self) -> Option<Arrival> {
        let (peer, header, payload) =
            self.job.inboxes.borrow_mut().get_mut(&self.rank)?.pop_front()?;
        self.lent = payload;
        Some(Arrival { peer, header, payload: self.lent.as_ptr(), len: self.lent.len() })
    }

    fn release(&mut self, _arrival: &Arrival) {}
}

impl Waiter for End {
    fn pause(&self, _idle: &mut Idle) -> bool {
        // The others have their turn while the measured rank waits.
        if let Ok(played) = self.job.played.try_borrow_mut() {
            played.values().for_each(|(runtime, _)| runtime.progress().unwrap());
        }
        false
    }
}

impl Shell for End {
    type Transport = Self;
    type Waiter = Self;
    type Probe = NoProbe;
}

/// A message of the measured rank.
struct Message {
    peer: u32,
    is_received: bool,
    bytes: Vec<u8>,
}

impl Job {
    pub fn new(nodes: Vec<u32>) -> Rc<Self> {
        let (settings, inboxes, played) = Default::default();
        Rc::new(Self { nodes, settings, inboxes, played })
    }

    /// Starts a rank with the default settings, and gives the mapping that all of its pools are in.
    pub fn start(self: &Rc<Self>, rank: u32) -> Result<(Runtime<End>, NonNull<[u8]>), Error> {
        let mut seat = Seat::new(rank, self.nodes.len() as u32);
        seat.nodes = &self.nodes;
        let len = Runtime::<End>::storage_bytes(&self.settings.memory, seat.size);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the mapping is fresh, and is never unmapped.
        let (start, storage) = unsafe {
            let start =
                libc::mmap(ptr::null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
            assert!(start != libc::MAP_FAILED, "no address space for rank {rank}");
            libc::madvise(start, len, libc::MADV_NOHUGEPAGE);
            let start = NonNull::new_unchecked(start.cast());
            (start, Region::from_raw(start, len))
        };
        let end = End { job: self.clone(), rank, lent: Vec::new() };
        let runtime = Runtime::new(&seat, &self.settings, storage, end.clone(), end, NoProbe)?;
        Ok((runtime, NonNull::slice_from_raw_parts(start, len)))
    }

    pub fn played(&self) -> usize {
        self.played.borrow().len()
    }

    /// Runs `work`, whose one collective is `call`: an allgather on the world that has this `result`, and
    /// that `earlier` collectives have come before.
    pub fn with_allgather<R>(
        self: &Rc<Self>,
        (call, earlier): (&Call, u32),
        result: Vec<u8>,
        work: impl FnOnce() -> Result<R, Error>,
    ) -> Result<R, Error> {
        let (mut messages, mut requests) = (self.messages(call, result), Vec::new());
        messages.sort_by_key(|message| message.peer);
        for messages in messages.chunk_by_mut(|a, b| a.peer == b.peer) {
            let (peer, mut played) = (messages[0].peer, self.played.borrow_mut());
            let (runtime, count) =
                played.entry(peer).or_insert_with(|| (self.start(peer).unwrap().0, 0));
            let heap = runtime.heap();
            let exchange = |messages: &mut [Message]| {
                let edge = |(it, block): (&Message, _)| Edge {
                    peer: call.rank,
                    block,
                    outgoing: it.is_received,
                };
                let edges = Vec::from_iter(messages.iter().zip(0..).map(edge));
                let buffer = |it: &mut Message| {
                    Buffer::contiguous(it.bytes.as_mut_ptr(), it.bytes.len() as u64)
                };
                let input = heap.array(messages.iter_mut().map(buffer))?;
                let output = heap.array(input.iter().cloned())?;
                let mut operation = Operation::new(Collective::Neighbor, 0);
                operation.set_blocks(heap, Some(input), Some(output), &edges)?;
                // SAFETY: each buffer is used in one direction, and outlives the request.
                unsafe { runtime.icollective(runtime.world(), &operation) }
            };
            (*count..earlier).try_for_each(|_| runtime.wait(exchange(&mut [])?).map(drop))?;
            requests.push((peer, exchange(messages)?));
            *count = earlier + 1;
        }
        let outcome = work().expect("the measured rank has failed");
        for (peer, request) in requests {
            self.played.borrow_mut()[&peer].0.wait(request)?.check()?;
        }
        Ok(outcome)
    }

    /// What a message holds is found by running the schedule backwards from its result.
    fn messages(&self, call: &Call, result: Vec<u8>) -> Vec<Message> {
        let mut plan = Plan::select(call, &self.settings.collectives);
        let mut places =
            [result, vec![0; plan.scratch(call) as usize], vec![0; call.bytes as usize]];
        let (mut steps, mut round) = (Vec::new(), Round::new());
        while plan.next(call, &mut round) {
            steps.extend(round.drain(..));
        }
        let mut messages = Vec::new();
        for step in steps.into_iter().rev() {
            let mut add = |peer, is_received, span| {
                messages.push(Message { peer, is_received, bytes: bytes(&mut places, span).into() })
            };
            match step {
                Step::Recv { from, into } => add(from, true, into),
                Step::Send { to, from, .. } => add(to, false, from),
                Step::SendMany { to, from } => to.ranks(call).for_each(|to| add(to, false, from)),
                Step::Copy { from, into } => {
                    let copied = bytes(&mut places, into).to_vec();
                    bytes(&mut places, from).copy_from_slice(&copied);
                }
                _ => unreachable!("an allgather has no step such as {step}"),
            }
        }
        messages.reverse();
        messages
    }
}

fn bytes([output, scratch, input]: &mut [Vec<u8>; 3], span: Span) -> &mut [u8] {
    let place = match span.place {
        Place::Output => output,
        Place::Scratch => scratch,
        _ => input,
    };
    &mut place[span.offset as usize..][..span.len as usize]
}
