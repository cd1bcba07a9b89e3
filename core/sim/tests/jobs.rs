//! Jobs that start apart, and then become each other's peers.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use rondo_core::op::{Op, Reduction};
use rondo_core::runtime::{
    Buffer, Communicator, Context, Group, GroupError, Operation, OtherJob, Runtime, Seat, SendMode,
};
use rondo_core::schedule::Collective;
use rondo_core::seam::{Arrival, Header, Idle, Limits, NoProbe, Shell, Transport, Waiter};
use rondo_core::settings::Settings;
use rondo_core::store::Region;
use rondo_core::{Error, Tag, datatype};

/// The process numbers of three jobs. Each is on a node of its own.
const JOBS: [Range<u32>; 3] = [0..2, 100..103, 2..4];

/// The sender's process number, and its packet.
type Packet = (u32, Header, Vec<u8>);
type Inboxes = Mutex<BTreeMap<u32, VecDeque<Packet>>>;

struct Queues {
    process: u32,
    /// The process number of each peer.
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

    /// Packets from a process that is not yet a peer wait.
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

type Rank = Runtime<Threads>;

fn start(job: Range<u32>, process: u32, inboxes: &'static Inboxes) -> Result<Rank, Error> {
    let mut settings = Settings::default();
    let pools = &mut settings.memory;
    (pools.max_requests, pools.max_envelopes) = (64, 256);
    (pools.eager_memory, pools.scratch_memory, pools.object_memory) = (8 << 10, 64 << 10, 1 << 20);
    let mut seat = Seat::new(process - job.start, job.len() as u32);
    seat.first_process = job.start;
    let bytes = Rank::storage_bytes(&settings.memory, seat.size);
    let storage = Region::new(Box::leak(Box::new_uninit_slice(bytes)));
    let queues = Queues { process, peers: job.collect(), inboxes, lent: Vec::new() };
    Runtime::new(&seat, &settings, storage, queues, Threads(Instant::now()), NoProbe)
}

/// Runs `work`, with the index of the job, on every rank of all three.
fn run<R: Send>(work: impl Fn(&Rank, usize) -> Result<R, Error> + Sync) -> Vec<R> {
    let (inboxes, work): (&Inboxes, _) = (Box::leak(Box::default()), &work);
    thread::scope(|scope| {
        let ranks = (0..JOBS.len()).flat_map(|job| JOBS[job].clone().map(move |it| (job, it)));
        let spawn = |(job, process): (usize, u32)| {
            scope.spawn(move || {
                let rank = start(JOBS[job].clone(), process, inboxes)?;
                work(&rank, job).and_then(|result| rank.finish().and(Ok(result)))
            })
        };
        let threads = Vec::from_iter(ranks.map(spawn));
        threads.into_iter().map(|thread| thread.join().unwrap().unwrap()).collect()
    })
}

fn add(rank: &Rank, job: Range<u32>, node: u32, eager_credit: u64) -> Result<Group, Error> {
    let known = rank.with_transport(|queues| {
        queues.peers.extend(job.clone());
        queues.peers.len() - job.len()
    })?;
    let nodes = &vec![node; job.len()];
    let added = rank.add_job(&OtherJob { first_process: job.start, nodes, eager_credit });
    if added.is_err() {
        rank.with_transport(|queues| queues.peers.truncate(known))?;
    }
    added
}

/// Adds the other jobs, in an order that differs between ranks. Gives the group of each job.
fn meet_all(rank: &Rank, job: usize, eager_credit: u64) -> Result<[Group; 3], Error> {
    let mut groups = [(); 3].map(|()| rank.world().group().clone());
    for step in if rank.world().rank() == 0 { [1, 2] } else { [2, 1] } {
        let other = (job + step) % 3;
        groups[other] = add(rank, JOBS[other].clone(), step as u32, eager_credit)?;
    }
    Ok(groups)
}

fn everyone(rank: &Rank, [a, b, c]: &[Group; 3]) -> Result<Communicator, Error> {
    rank.assemble(&a.union(rank.heap(), b)?.union(rank.heap(), c)?, None, b"everyone")
}

fn buffer(values: &mut [u32]) -> Buffer {
    Buffer::contiguous(values.as_mut_ptr().cast(), size_of_val(values) as u64)
}

fn own_process(rank: &Rank, job: usize) -> u32 {
    JOBS[job].start + rank.world().rank()
}

/// The process numbers of the ranks that `comm` sends to.
fn processes(rank: &Rank, job: usize, comm: &Communicator) -> Result<Vec<u32>, Error> {
    let (mut own, mut all) = ([own_process(rank, job)], vec![0; comm.peers().size() as usize]);
    let mut operation = Operation::new(Collective::Allgather, 4);
    (operation.input, operation.output) = (buffer(&mut own), buffer(&mut all));
    // SAFETY: both buffers outlive the call.
    unsafe { rank.collective(comm, &operation) }.and(Ok(all))
}

#[test]
fn work_goes_on_while_the_peers_grow_and_then_reaches_the_new_ones() {
    for eager_credit in [0, 1024] {
        run(|rank, job| {
            let (world, own) = (rank.world(), own_process(rank, job));
            let next = (world.rank() + 1) % world.size();
            let (mut sent, mut received) = ([own; 500], [0; 500]);
            // SAFETY: the buffers outlive the requests.
            let (send, groups, status) = unsafe {
                let send =
                    rank.isend(world, next, Tag(0), &buffer(&mut sent), SendMode::Standard)?;
                let groups = meet_all(rank, job, eager_credit)?;
                (send, groups, rank.recv(world, None, None, &buffer(&mut received))?)
            };
            rank.wait(send)?;
            assert_eq!(received, [JOBS[job].start + status.source; 500]);

            let all = everyone(rank, &groups)?;
            assert_eq!(processes(rank, job, &all)?, [0, 1, 100, 101, 102, 2, 3]);
            assert_eq!((all.nodes().count(), all.nodes().ranks(1)), (3, Some(&[2, 3, 4][..])));
            assert_eq!(rank.node_of(groups[(job + 2) % 3].world_rank(0).unwrap()), 2);
            // One packet, several, and a rendezvous, often enough that credit has to come back.
            for len in [1, 50, 500].repeat(8) {
                let (mut input, mut output) = (vec![own; len], vec![0; len]);
                let mut sum = Operation::new(Collective::Allreduce, 4 * len as u64);
                let of_u32 = datatype::Datatype::of(datatype::Primitive::U32);
                sum.reduction = Some(Reduction::new(&Op::Sum, &of_u32)?);
                (sum.input, sum.output) = (buffer(&mut input), buffer(&mut output));
                // SAFETY: both buffers outlive the call.
                unsafe { rank.collective(&all, &sum) }?;
                assert_eq!(output, vec![309; len]);
            }
            Ok(())
        });
    }
}

#[test]
fn no_rank_has_two_communicators_in_one_context() {
    let made: Vec<(Vec<Context>, Context)> = run(|rank, job| {
        // Every job makes the same contexts while it is alone.
        let mut comms = vec![rank.world().clone()];
        for _ in 0..20 {
            comms.extend([rank.dup(rank.world())?, rank.alone()?]);
        }
        let first = comms[1].context();
        let all = everyone(rank, &meet_all(rank, job, 1024)?)?;
        // Each process in turn is rank 0, and so makes the context of the duplicate.
        for turn in 0..all.size() {
            let key = (all.rank() + turn) % all.size();
            let turned = rank.split(&all, Some(0), key as i32)?.unwrap();
            comms.extend([rank.dup(&turned)?, rank.dup(rank.world())?, rank.alone()?, turned]);
        }
        Ok((comms.iter().chain([&all]).map(Communicator::context).collect(), first))
    });
    for (mut contexts, first) in made.clone() {
        assert_eq!((first, first.to_string()), (made[0].1, "communicator 0.1".into()));
        contexts.sort();
        assert!(contexts.windows(2).all(|pair| pair[0] != pair[1]), "{contexts:?}");
    }
}

/// The serial numbers of the three jobs' first ranks are equal, and so are their world ranks.
#[test]
fn the_first_ranks_of_different_jobs_make_different_contexts() {
    let mut made = run(|rank, job| {
        let before = rank.alone()?.context();
        meet_all(rank, job, 0)?;
        Ok((rank.alone()?.context(), before))
    });
    assert_eq!(made[0].1, made[2].1);
    assert_eq!(made[2].0.to_string(), "communicator 2 of process 100");
    made.sort();
    assert!(made.windows(2).all(|pair| pair[0].0 != pair[1].0), "{made:?}");
}

#[test]
fn communicators_are_made_alike_on_ranks_that_number_their_peers_differently() {
    run(|rank, job| {
        let groups = meet_all(rank, job, 1024)?;
        let all = everyone(rank, &groups)?;
        let side =
            if job == 1 { groups[1].clone() } else { groups[2].union(rank.heap(), &groups[0])? };
        let local = rank.create(&all, &side)?.unwrap();
        let inter = rank.connect(&local, 0, Some((&all, if job == 1 { 5 } else { 2 }, Tag(3))))?;
        let remote: &[u32] = if job == 1 { &[2, 3, 0, 1] } else { &[100, 101, 102] };
        assert_eq!(processes(rank, job, &inter)?, remote);
        assert_eq!(processes(rank, job, &rank.merge(&inter, false)?)?, [2, 3, 0, 1, 100, 101, 102]);
        Ok(())
    });
}

#[test]
fn a_job_that_cannot_be_added_changes_nothing() -> Result<(), Error> {
    const END: u32 = 1 << 24;
    let inboxes = Box::leak(Box::default());
    let refused = |first| Some(Error::Group(GroupError::JobNumbers(first)));
    assert_eq!(start(END - 1..END + 1, END, inboxes).err(), refused(END - 1));

    let rank = start(10..12, 10, inboxes)?;
    assert_eq!(add(&rank, 20..25, 1, 0)?.world_rank(0), Some(2));
    for job in [9..11, 11..13, 0..30, 24..26, 21..22, END - 1..END + 1] {
        assert_eq!(add(&rank, job.clone(), 7, 0).err(), refused(job.start));
    }
    assert!(matches!(add(&rank, 1000..3000, 7, 0), Err(Error::NoScratch(_))));
    // Each table gives its room back, or these would not fit.
    for process in 1000..1100 {
        assert_eq!(add(&rank, process..process + 1, 2, 0)?.world_rank(0), Some(process - 993));
    }
    assert_eq!([1, 2, 6, 7].map(|peer| rank.node_of(peer)), [0, 1, 1, 2]);
    Ok(())
}
