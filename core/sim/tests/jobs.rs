//! Jobs that start apart, and then become each other's peers.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use rondo_core::op::{Op, Reduction};
use rondo_core::runtime::{
    Bridge, Buffer, Card, Communicator, Context, GroupError, Hardware, Links, Offer, Operation,
    Runtime, Seat, SendMode,
};
use rondo_core::schedule::Collective;
use rondo_core::seam::{Arrival, Header, Idle, Limits, NoProbe, Shell, Transport, Waiter};
use rondo_core::settings::Settings;
use rondo_core::store::Region;
use rondo_core::{Error, Tag, datatype};

/// The processes of three jobs.
const JOBS: [Range<u32>; 3] = [0..2, 100..103, 2..4];
const NOBODY: u32 = u32::MAX;

/// The sender's process, and its packet.
type Packet = (u32, Header, Vec<u8>);
type Inboxes = Mutex<BTreeMap<u32, VecDeque<Packet>>>;
/// What the first process of one job has sent to that of another, outside MPI.
type Pipes = Mutex<BTreeMap<(usize, usize), VecDeque<Vec<u8>>>>;

struct Queues {
    process: u32,
    /// The process of each peer.
    peers: Vec<u32>,
    inboxes: &'static Inboxes,
    lent: Vec<u8>,
}

// SAFETY: a slot is as long as was asked, and a payload is kept until the next is asked for.
unsafe impl Transport for Queues {
    fn limits(&self, peer: u32) -> Limits {
        assert!((peer as usize) < self.peers.len());
        Limits::new(256, 64, None)
    }

    fn send(&mut self, peer: u32, header: Header, len: usize, fill: impl FnOnce(*mut u8)) -> bool {
        let mut payload = vec![0; len];
        fill(payload.as_mut_ptr());
        let mut inboxes = self.inboxes.lock().unwrap();
        let inbox = inboxes.entry(self.peers[peer as usize]).or_default();
        inbox.push_back((self.process, header, payload));
        true
    }

    /// Packets from a process that is no peer wait.
    fn receive(&mut self) -> Option<Arrival> {
        let mut inboxes = self.inboxes.lock().unwrap();
        let inbox = inboxes.entry(self.process).or_default();
        let (from, header, payload) =
            inbox.remove(inbox.iter().position(|(from, ..)| self.peers.contains(from))?)?;
        let peer = self.peers.iter().position(|peer| *peer == from)? as u32;
        self.lent = payload;
        Some(Arrival { peer, header, payload: self.lent.as_ptr(), len: self.lent.len() })
    }

    fn release(&mut self, _arrival: &Arrival) {}
}

struct Threads(Instant);

impl Waiter for Threads {
    fn pause(&self, _idle: &mut Idle) -> bool {
        assert!(self.0.elapsed() < Duration::from_secs(60), "the jobs hang");
        thread::sleep(Duration::from_micros(50));
        false
    }
}

impl Shell for Threads {
    type Transport = Queues;
    type Waiter = Self;
    type Probe = NoProbe;
}

struct Rank {
    runtime: Runtime<Threads>,
    job: usize,
    process: u32,
    pipes: &'static Pipes,
}

/// The links of a process, which cannot reach the one in the second field.
struct Directory(u32, u32);

// SAFETY: it only changes where packets go.
unsafe impl Links<Queues> for Directory {
    fn card(&mut self) -> Card {
        [self.0.into(); _]
    }

    fn offer(&mut self, _: &mut Queues, _: u32, card: &Card) -> Option<Offer> {
        Some([self.0.into(), card[0]])
    }

    fn link(&mut self, queues: &mut Queues, peer: u32, card: &Card, offer: Offer) -> bool {
        assert_eq!(offer, [card[0], self.0.into()]);
        queues.peers.resize(queues.peers.len().max(peer as usize + 1), NOBODY);
        assert_eq!(std::mem::replace(&mut queues.peers[peer as usize], card[0] as u32), NOBODY);
        card[0] != self.1.into()
    }

    fn unlink(&mut self, queues: &mut Queues, peer: u32) {
        queues.peers.get_mut(peer as usize).into_iter().for_each(|process| *process = NOBODY);
    }

    fn has_ended(&self, _: u32) -> bool {
        false
    }

    fn is_remote(&self, _: u32) -> bool {
        true
    }
}

struct Pipe<'a>(&'a Rank, usize);

impl Bridge for Pipe<'_> {
    fn swap(&mut self, ours: &[u8], theirs: &mut [u8]) -> Result<(), Error> {
        let (Rank { runtime, job, pipes, .. }, other) = (self.0, self.1);
        pipes.lock().unwrap().entry((*job, other)).or_default().push_back(ours.into());
        let next = || pipes.lock().unwrap().get_mut(&(other, *job))?.pop_front();
        runtime.wait_until(next).map(|bytes| theirs.copy_from_slice(&bytes))
    }
}

impl Rank {
    fn start(
        job: usize,
        process: u32,
        (inboxes, pipes): (&'static Inboxes, &'static Pipes),
    ) -> Self {
        let mut settings = Settings::default();
        let pools = &mut settings.memory;
        (pools.max_requests, pools.max_envelopes) = (64, 256);
        (pools.eager_memory, pools.scratch_memory, pools.object_memory) =
            (8 << 10, 64 << 10, 1 << 20);
        let mut seat = Seat::new(process - JOBS[job].start, JOBS[job].len() as u32);
        (seat.job, seat.crowded) = (fastrand::Rng::with_seed(job as u64).u64(..), job == 1);
        let bytes = Runtime::<Threads>::storage_bytes(&settings.memory, seat.size);
        let storage = Region::new(Box::leak(Box::new_uninit_slice(bytes)));
        let queues =
            Queues { process, peers: JOBS[job].clone().collect(), inboxes, lent: Vec::new() };
        let runtime =
            Runtime::new(&seat, &settings, storage, queues, Threads(Instant::now()), NoProbe);
        Self { runtime: runtime.unwrap(), job, process, pipes }
    }

    fn links(&self) -> Directory {
        Directory(self.process, NOBODY)
    }

    /// Meets another job, with `local`, whose rank 0 is that of this job.
    fn meet(&self, local: &Communicator, job: usize) -> Result<Communicator, Error> {
        self.runtime.meet((local, 0), Some(&mut Pipe(self, job)), Some(&mut self.links()))
    }

    /// All processes, in the order of [`JOBS`]. The last two jobs never meet by a pipe.
    fn everyone(&self) -> Result<Communicator, Error> {
        let (runtime, world) = (&self.runtime, self.runtime.world());
        let merged = |other| runtime.merge(&self.meet(world, other)?, self.job != 0);
        let (local, bridge) = match self.job {
            0 => (merged(1)?, merged(2)?),
            1 => (merged(0)?, world.clone()),
            _ => (world.clone(), merged(0)?),
        };
        let bridge = Some((&bridge, if self.job == 2 { 0 } else { 2 }, Tag(3)));
        let inter = runtime.connect_with(&local, 0, bridge, Some(&mut self.links()))?;
        runtime.merge(&inter, self.job == 2)
    }

    /// The processes of the ranks that `comm` sends to.
    fn processes(&self, comm: &Communicator) -> Result<Vec<u32>, Error> {
        let (mut own, mut all) = ([self.process], vec![0; comm.peers().size() as usize]);
        let mut operation = Operation::new(Collective::Allgather, 4);
        (operation.input, operation.output) = (buffer(&mut own), buffer(&mut all));
        // SAFETY: both buffers outlive the call.
        unsafe { self.runtime.collective(comm, &operation) }.and(Ok(all))
    }

    /// The processes of other jobs that the transport reaches.
    fn linked(&self) -> Result<Vec<u32>, Error> {
        let mut peers = self.runtime.with_transport(|queues| queues.peers.clone())?;
        peers.retain(|peer| *peer != NOBODY && !JOBS[self.job].contains(peer));
        Ok(peers)
    }
}

/// Runs `work` on every rank of the first so many jobs.
fn run<R: Send>(jobs: usize, work: impl Fn(&Rank) -> Result<R, Error> + Sync) -> Vec<R> {
    let (shared, work) = ((&*Box::leak(Box::default()), &*Box::leak(Box::default())), &work);
    thread::scope(|scope| {
        let ranks = (0..jobs).flat_map(|job| JOBS[job].clone().map(move |it| (job, it)));
        let spawn = |(job, process): (usize, u32)| {
            scope.spawn(move || {
                let rank = Rank::start(job, process, shared);
                let result = work(&rank).unwrap();
                rank.runtime.finish().and(rank.runtime.finish_links(&mut rank.links())).unwrap();
                result
            })
        };
        let threads = Vec::from_iter(ranks.map(spawn));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn buffer(values: &mut [u32]) -> Buffer {
    Buffer::contiguous(values.as_mut_ptr().cast(), size_of_val(values) as u64)
}

#[test]
fn work_goes_on_while_the_peers_grow_and_then_reaches_the_new_ones() {
    run(3, |rank| {
        let (runtime, world) = (&rank.runtime, rank.runtime.world());
        let next = (world.rank() + 1) % world.size();
        let (mut sent, mut received) = ([rank.process; 500], [0; 500]);
        // SAFETY: the buffers outlive the requests.
        let (send, all, status) = unsafe {
            let send =
                runtime.isend(world, next, Tag(0), &buffer(&mut sent), SendMode::Standard)?;
            (send, rank.everyone()?, runtime.recv(world, None, None, &buffer(&mut received))?)
        };
        runtime.wait(send)?;
        assert_eq!(received, [JOBS[rank.job].start + status.source; 500]);

        assert_eq!(rank.processes(&all)?, [0, 1, 100, 101, 102, 2, 3]);
        assert_eq!((all.nodes().count(), all.nodes().ranks(1)), (3, Some(&[2, 3, 4][..])));
        let node = runtime.split_by(&all, Some(Hardware::Node), 0)?.unwrap();
        assert_eq!(node.group(), world.group());
        // One packet, several, and a rendezvous, often enough that credit has to come back.
        for len in [1, 50, 500].repeat(8) {
            let (mut input, mut output) = (vec![rank.process; len], vec![0; len]);
            let mut sum = Operation::new(Collective::Allreduce, 4 * len as u64);
            let of_u32 = datatype::Datatype::of(datatype::Primitive::U32);
            sum.reduction = Some(Reduction::new(&Op::Sum, &of_u32)?);
            (sum.input, sum.output) = (buffer(&mut input), buffer(&mut output));
            // SAFETY: both buffers outlive the call.
            unsafe { runtime.collective(&all, &sum) }?;
            assert_eq!(output, vec![309; len]);
        }
        Ok(())
    });
}

#[test]
fn no_rank_has_two_communicators_in_one_context() {
    let made: Vec<(Vec<Context>, Context)> = run(3, |rank| {
        // Every job makes the same contexts while it is alone.
        let (runtime, mut comms) = (&rank.runtime, vec![rank.runtime.world().clone()]);
        for _ in 0..20 {
            comms.extend([runtime.dup(runtime.world())?, runtime.alone()?]);
        }
        let (first, all) = (comms[1].context(), rank.everyone()?);
        // Each process in turn is rank 0, and so makes the context of the duplicate.
        for turn in 0..all.size() {
            let key = (all.rank() + turn) % all.size();
            let turned = runtime.split(&all, Some(0), key as i32)?.unwrap();
            comms.extend([runtime.dup(&turned)?, runtime.dup(runtime.world())?, turned]);
        }
        Ok((comms.iter().chain([&all]).map(Communicator::context).collect(), first))
    });
    for (mut contexts, first) in made.clone() {
        assert_eq!((first, first.to_string()), (made[0].1, "communicator 0.1".into()));
        contexts.sort();
        assert!(contexts.windows(2).all(|pair| pair[0] != pair[1]), "{contexts:?}");
    }
}

#[test]
fn a_link_goes_only_when_neither_end_has_a_use_for_it() {
    run(2, |rank| {
        let (runtime, other) = (&rank.runtime, 1 - rank.job);
        let meet = || rank.meet(runtime.world(), other);
        // More rounds than the pools would bear if anything were kept.
        for _ in 0..40 {
            let (first, second) = (meet()?, meet()?);
            assert_eq!(first.remote_group(), second.remote_group());
            runtime.disconnect(first, &mut rank.links())?;
            assert!(rank.processes(&second)?.into_iter().eq(JOBS[other].clone()));
            // Only one process keeps a communicator.
            let kept = Some(runtime.dup(&second)?).filter(|_| rank.process == 101);
            runtime.disconnect(second, &mut rank.links())?;
            let expected: &[u32] =
                if rank.job == 0 { &[101] } else { &[0, 1][..2 * kept.iter().len()] };
            assert_eq!(rank.linked()?, expected);
            drop(kept);
            let third = meet()?;
            let group = third.peers().clone();
            runtime.disconnect(third, &mut rank.links())?;
            assert_eq!(rank.linked()?, []);
            let stale = runtime.assemble(runtime.world().group(), Some(&group), b"");
            assert_eq!(stale.err(), Some(GroupError::Parted.into()));
        }
        Ok(())
    });
}

#[test]
fn a_meeting_that_fails_on_one_rank_fails_on_all_and_leaves_nothing() {
    run(2, |rank| {
        let (runtime, other) = (&rank.runtime, 1 - rank.job);
        let links = &mut Directory(rank.process, if rank.process == 1 { 102 } else { NOBODY });
        let failed = runtime.meet((runtime.world(), 0), Some(&mut Pipe(rank, other)), Some(links));
        assert_eq!((failed.err(), rank.linked()?), (Some(GroupError::NoLink.into()), vec![]));
        let inter = rank.meet(runtime.world(), other)?;
        assert!(rank.processes(&inter)?.into_iter().eq(JOBS[other].clone()));
        Ok(())
    });
}
