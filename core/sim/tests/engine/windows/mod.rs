//! Random epochs on a window of any flavour, over any mix of paths, against arrays of bytes.
//!
//! A part has a lane for each origin, whose owner changes from round to round, and some words that
//! all ranks race for: a counter of tickets, sums, and two that only a lock keeps equal.

mod operation;

use std::cell::Cell;

use arbitrary::{Arbitrary, Result, Unstructured};
use rondo_core::datatype::{Datatype, Primitive};
use rondo_core::op::Op;
use rondo_core::rma::{Completion, Flavor, LockKind, Memory, Target, Update, Window};
use rondo_core::runtime::Buffer;
use rondo_core::seam::{Idle, Waiter};
use rondo_core::store::Heap;
use rondo_core::{Collectives, Comm, Error, WindowError};
use rondo_sim::job::{Runtime, WindowPaths};

use self::operation::{Issued, Kind, LANE, Operation};
use crate::setup::{self, BLANK};
use crate::typemap::with_heap;

/// The offsets of the words, and of the first lane.
const TICKETS: usize = 0;
const SUMS: usize = 8;
const PAIR: usize = 40;
const LANES: usize = 64;
const GUARD: usize = 64;

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
enum Sync {
    Fence,
    PostStart,
    Lock,
    LockAll,
    /// Each origin takes one of the two.
    EitherLock,
}

/// What one origin does to one target in a round.
#[derive(Debug)]
struct Visit {
    target: u32,
    is_exclusive: bool,
    /// The operations of a step do not conflict. A flush stands between two steps.
    steps: Vec<Vec<Operation>>,
    /// How each step is completed at the origin, and whether an access past the end follows it.
    by_request: bool,
    strays: bool,
}

#[derive(Debug)]
struct Round {
    sync: Sync,
    /// A rank that stays away from MPI until the others are done.
    absent: Option<u32>,
    visits: Vec<Vec<Visit>>,
    /// Every part, afterwards.
    model: Vec<Vec<u8>>,
}

fn add(part: &mut [u8], at: usize, amount: u64) {
    let word: &mut [u8; 8] = part[at..].first_chunk_mut().unwrap();
    *word = (u64::from_ne_bytes(*word) + amount).to_ne_bytes();
}

fn lane_of(origin: u32, round: usize, ranks: u32) -> usize {
    LANES + (origin as usize + round) % ranks as usize * LANE
}

fn choose_step(input: &mut Unstructured, heap: Heap) -> Result<Vec<Operation>> {
    use Kind::*;
    match input.int_in_range(0..=4)? {
        0 => Ok(vec![Operation::choose(input, heap, Put)?]),
        1 => (0..input.int_in_range(1..=2)?).map(|_| Operation::choose(input, heap, Get)).collect(),
        2 => {
            let (count, seed) = (input.int_in_range(1..=LANE / 8)?, input.arbitrary::<u32>()?);
            Ok((0..count)
                .map(|index| Operation::word(index, u64::from(seed) + index as u64))
                .collect())
        }
        _ => (0..input.int_in_range(1..=4)?)
            .map(|_| {
                let kind = *input.choose(&[Sum, MaxLoc, Replace, NoOp, CompareAndSwap])?;
                Operation::choose(input, heap, kind)
            })
            .collect(),
    }
}

impl Round {
    fn choose(
        input: &mut Unstructured,
        heap: Heap,
        index: usize,
        mut model: Vec<Vec<u8>>,
        has_helpers: bool,
    ) -> Result<Self> {
        let (ranks, sync) = (model.len() as u32, input.arbitrary()?);
        let is_passive = !matches!(sync, Sync::Fence | Sync::PostStart);
        let absent = Some(input.int_in_range(0..=2 * ranks)?)
            .filter(|rank| has_helpers && is_passive && *rank < ranks);
        let mut visits: Vec<Vec<_>> = (0..ranks).map(|_| Vec::new()).collect();
        for (origin, turn) in
            (0..ranks).flat_map(|origin| (0..ranks).map(move |turn| (origin, turn)))
        {
            if absent == Some(origin) || input.ratio(1, 3)? {
                continue;
            }
            let (target, count) =
                ((origin + turn) % ranks, if is_passive { input.int_in_range(1..=3)? } else { 1 });
            let mut steps =
                (0..count).map(|_| choose_step(input, heap)).collect::<Result<Vec<_>>>()?;
            let (part, lane) = (&mut model[target as usize], lane_of(origin, index, ranks));
            steps.iter_mut().flatten().for_each(|it| it.apply(&mut part[lane..lane + LANE]));
            let is_exclusive = is_passive && !takes_all(sync, origin) && input.arbitrary()?;
            add(part, TICKETS, 1);
            [2, 1, 1, 1]
                .iter()
                .zip((SUMS..).step_by(8))
                .for_each(|(amount, at)| add(part, at, *amount));
            [PAIR, PAIR + 8].iter().for_each(|at| add(part, *at, is_exclusive.into()));
            let (by_request, strays) = (input.arbitrary()?, is_passive && input.ratio(1, 6)?);
            visits[origin as usize].push(Visit { target, is_exclusive, steps, by_request, strays });
        }
        Ok(Self { sync, absent, visits, model })
    }
}

fn takes_all(sync: Sync, origin: u32) -> bool {
    sync == Sync::LockAll || sync == Sync::EitherLock && origin.is_multiple_of(2)
}

/// One rank's window.
struct Rank<'a> {
    runtime: &'a Runtime,
    window: Window,
    own: *mut u8,
    size: usize,
    /// The displacement of each part's first byte.
    bases: Vec<i64>,
    /// The tickets that it has drawn, each with its target.
    tickets: Vec<(u32, Box<u64>)>,
}

impl Rank<'_> {
    fn words<'a>(&self, rank: u32, at: usize, count: u64, datatype: &'a Datatype) -> Target<'a> {
        Target { rank, displacement: self.bases[rank as usize] + at as i64, count, datatype }
    }

    fn flush(&self, rank: u32, completion: Completion) -> std::result::Result<(), Error> {
        self.window.flush(self.runtime, Some(rank), completion)
    }

    /// Draws a ticket, and adds to the sums both as a vector and as a word.
    fn race(&mut self, rank: u32) {
        static ONES: [u64; 4] = [1; 4];
        let (word, mut ticket) = (&Datatype::of(Primitive::U64), Box::new(0));
        let (sum, result) = (
            &Update::reduce(&Op::Sum, word).unwrap(),
            Buffer::target(std::slice::from_mut(&mut *ticket)),
        );
        for (at, count, result) in [(TICKETS, 1, Some(&result)), (SUMS, 4, None), (SUMS, 1, None)] {
            let (ones, target) =
                (Buffer::source(&ONES[..count]), self.words(rank, at, count as u64, word));
            // SAFETY: the ticket is kept until the end.
            unsafe { self.window.accumulate(self.runtime, sum, &ones, result, &target) }.unwrap();
        }
        self.tickets.push((rank, ticket));
    }

    /// Finds the pair equal, and under an exclusive lock raises one after the other.
    fn use_pair(&self, rank: u32, raises: bool) {
        let (word, mut pair) = (&Datatype::of(Primitive::U64), [0u64; 2]);
        for index in 0..2 {
            let target = self.words(rank, PAIR + 8 * index, 1, word);
            // SAFETY: the flush completes it.
            unsafe {
                self.window.get(self.runtime, &Buffer::target(&mut pair[index..=index]), &target)
            }
            .unwrap();
            self.flush(rank, Completion::Local).unwrap();
            self.runtime.waiter().pause(&mut Idle::default());
            if raises {
                let raised = [pair[index] + 1];
                // SAFETY: as above.
                unsafe { self.window.put(self.runtime, &Buffer::source(&raised), &target) }
                    .unwrap();
                self.flush(rank, Completion::Local).unwrap();
            }
        }
        assert_eq!(pair[0], pair[1], "a lock has let another rank in");
    }

    /// The put is refused, at the latest by the flush. The model shows that it wrote nothing.
    fn stray(&self, rank: u32, len: usize) {
        let (byte, bytes) = (&Datatype::of(Primitive::U8), vec![0x77u8; len]);
        let target = self.words(rank, self.size + 1 - len, len as u64, byte);
        // SAFETY: the flush completes it.
        let put = unsafe { self.window.put(self.runtime, &Buffer::source(&bytes), &target) };
        match (self.window.flavor(), put.and(self.flush(rank, Completion::Remote))) {
            (Flavor::Dynamic, Err(Error::Window(WindowError::Unattached { bytes, .. }))) => {
                assert_eq!(bytes, len as u64)
            }
            (_, Err(Error::Window(WindowError::Range { offset, bytes, size, .. }))) => {
                assert_eq!([offset as u64 + bytes, size], [self.size as u64 + 1, self.size as u64])
            }
            (_, other) => panic!("a put past the end gave {other:?}"),
        }
    }

    /// Gives the operations that the end of the epoch has to complete.
    fn visit<'v>(&mut self, visit: &'v Visit, lane: usize) -> Vec<Issued<'v>> {
        let (rank, mut issued) = (visit.target, Vec::<Issued>::new());
        self.race(rank);
        for step in &visit.steps {
            if !issued.is_empty() {
                self.flush(rank, Completion::Remote).unwrap();
                issued.drain(..).for_each(|mut it| it.check());
            }
            if visit.strays {
                self.stray(rank, step.len().pow(3).min(self.size));
            }
            let lane = self.bases[rank as usize] + lane as i64;
            issued.extend(step.iter().map(|it| it.issue((self.runtime, &self.window), rank, lane)));
            if visit.by_request {
                self.runtime.wait(self.window.request(self.runtime, rank).unwrap()).unwrap();
                issued.iter_mut().for_each(Issued::check);
            }
        }
        issued
    }

    fn run(
        &mut self,
        index: usize,
        round: &Round,
        done: &Cell<u32>,
    ) -> std::result::Result<(), Error> {
        let (runtime, window, world) =
            (self.runtime, self.window.clone(), Comm::world(self.runtime));
        let (me, ranks) = (world.rank(), world.size());
        let (visits, lane) = (&round.visits[me as usize], lane_of(me, index, ranks));
        let group =
            |ranks: Vec<u32>| runtime.world().group().include(runtime.heap(), ranks.into_iter());
        let mut issued = Vec::new();
        match round.sync {
            Sync::Fence => {
                window.fence(runtime, false)?;
                visits.iter().for_each(|visit| issued.extend(self.visit(visit, lane)));
                window.fence(runtime, index.is_multiple_of(2))?;
            }
            Sync::PostStart => {
                let comes =
                    |rank: &u32| round.visits[*rank as usize].iter().any(|it| it.target == me);
                window.post(runtime, &group((0..ranks).rev().filter(comes).collect())?, false)?;
                window.start(
                    runtime,
                    &group(visits.iter().map(|it| it.target).collect())?,
                    false,
                )?;
                visits.iter().for_each(|visit| issued.extend(self.visit(visit, lane)));
                window.complete(runtime)?;
                issued.drain(..).for_each(|mut it| it.check());
                if !window.test(runtime)? {
                    window.wait(runtime)?;
                }
            }
            _ if round.absent == Some(me) => {
                let is_over =
                    |_| (runtime.waiter().pause(&mut Idle::default()), done.get()).1 == ranks - 1;
                assert!((0..1_000_000).any(is_over), "the others wait for a rank that is away");
            }
            sync if takes_all(sync, me) => {
                window.lock_all(runtime, sync == Sync::LockAll && index.is_multiple_of(2))?;
                for visit in visits {
                    self.use_pair(visit.target, false);
                    issued.extend(self.visit(visit, lane));
                }
                window.unlock_all(runtime)?;
            }
            _ => {
                for visit in visits {
                    let kind =
                        if visit.is_exclusive { LockKind::Exclusive } else { LockKind::Shared };
                    window.lock(runtime, visit.target, kind, false)?;
                    self.use_pair(visit.target, visit.is_exclusive);
                    let issued = self.visit(visit, lane);
                    window.unlock(runtime, visit.target)?;
                    issued.into_iter().for_each(|mut it| it.check());
                }
            }
        }
        issued.iter_mut().for_each(Issued::check);
        done.set(done.get() + 1);
        if !matches!(round.sync, Sync::Fence | Sync::PostStart) {
            world.barrier()?;
        }
        // SAFETY: the part has that size, and no epoch is open.
        let part = unsafe { std::slice::from_raw_parts(self.own, self.size) };
        let wrong = part.iter().zip(&round.model[me as usize]).position(|(a, b)| a != b);
        assert_eq!(wrong, None, "rank {me} after round {index}, {:?}", round.sync);
        world.barrier()
    }
}

/// Gives the tickets that the rank has drawn, unless the ranks cannot share a window.
fn program(
    runtime: &Runtime,
    flavor: Flavor,
    initial: &[u8],
    rounds: &[(Round, Cell<u32>)],
) -> Option<Vec<(u32, u64)>> {
    let (world, size, alignment) = (Comm::world(runtime), initial.len(), 256);
    let mut given = vec![u64::from_ne_bytes([BLANK; 8]); (GUARD + size + GUARD) / 8];
    let mut own = given.as_mut_ptr().cast::<u8>().wrapping_add(GUARD);
    let memory = match (flavor, size as u64) {
        (Flavor::Create, size) => Memory::Given { base: own, size },
        (Flavor::Allocate, size) => Memory::Allocated { size, alignment },
        (Flavor::Shared, size) => {
            Memory::Shared { size, alignment, is_contiguous: rounds.len() > 2 }
        }
        (Flavor::Dynamic, _) => Memory::Dynamic,
    };
    // SAFETY: the memory outlives the window.
    let window = match unsafe { Window::new(runtime, runtime.world(), Ok((memory, 1))) } {
        Err(Error::Window(WindowError::NotShared)) if flavor == Flavor::Shared => return None,
        window => window.unwrap(),
    };
    let mut bases = vec![0; world.size() as usize];
    if flavor == Flavor::Dynamic {
        for (at, len) in [(500, size - 500), (0, 300), (300, 200)] {
            // SAFETY: as above.
            unsafe { window.attach(runtime, own.add(at), len as u64) }.unwrap();
        }
        world.allgather(&[own.addr() as i64], &mut bases).unwrap();
    } else {
        own = window.part(world.rank()).unwrap().base;
    }
    // SAFETY: the part has that size.
    unsafe { own.copy_from(initial.as_ptr(), size) };
    world.barrier().unwrap();
    let mut rank = Rank { runtime, window, own, size, bases, tickets: Vec::new() };
    for (index, (round, done)) in rounds.iter().enumerate() {
        rank.run(index, round, done).unwrap();
    }
    // SAFETY: it is not used again.
    unsafe { rank.window.free(runtime) }.and(runtime.finish()).unwrap();
    let given: &[u8] = bytemuck::cast_slice(&given);
    assert!(given[..GUARD].iter().chain(&given[GUARD + size..]).all(|byte| *byte == BLANK));
    Some(rank.tickets.into_iter().map(|(target, ticket)| (target, *ticket)).collect())
}

/// Runs the job and the rounds that `input` spells.
pub fn check(input: &mut Unstructured) -> Result<()> {
    let ranks = *input.choose(&[2, 3, 1, 4, 3])?;
    let (mut setup, mut paths) = (setup::tiny(input, ranks)?, WindowPaths::arbitrary(input)?);
    (paths.node_size, paths.broken_network) = (*input.choose(&[4, 2, 0, 1, 2])?, false);
    setup.window_paths = paths;
    let settings = &mut setup.settings.windows;
    settings.window_batch = *input.choose(&[128, 300, 4096])?;
    settings.window_backlog = *input.choose(&[0, 2000, 1 << 16])?;
    settings.window_copy_min = *input.choose(&[Some(64), Some(0), None])?;
    settings.window_network_min = *input.choose(&[Some(64), Some(0), None])?;
    let flavor =
        *input.choose(&[Flavor::Create, Flavor::Allocate, Flavor::Dynamic, Flavor::Shared])?;
    let initial = [vec![0; LANES], setup::noise(0, ranks as usize * LANE)].concat();
    let seed = input.arbitrary()?;
    // The choices of a round take more bytes than a short input has.
    let more = [input.bytes(input.len())?, &setup::noise(seed, 4000)].concat();
    let input = &mut Unstructured::new(&more);
    with_heap(|heap| {
        let mut rounds: Vec<(Round, Cell<u32>)> = Vec::new();
        for index in 0..input.int_in_range(1..=4)? {
            let model = rounds
                .last()
                .map_or_else(|| vec![initial.clone(); ranks as usize], |it| it.0.model.clone());
            rounds.push((
                Round::choose(input, heap, index, model, setup.settings.progress.helper)?,
                Cell::new(0),
            ));
        }
        let job = setup::start(&setup, seed);
        let drawn = job.run(|runtime| program(runtime, flavor, &initial, &rounds)).unwrap();
        assert_eq!(job.window_resources(), 0, "a window has left something behind");
        let is_sure = paths.maps && !paths.refusals && u32::from(paths.node_size) >= ranks;
        assert!(drawn.iter().all(Option::is_some) || drawn.iter().all(Option::is_none) && !is_sure);
        let mut drawn: Vec<_> = drawn.into_iter().flatten().flatten().collect();
        drawn.sort_unstable();
        for tickets in drawn.chunk_by(|a, b| a.0 == b.0) {
            assert!(tickets.iter().map(|it| it.1).eq(0..tickets.len() as u64), "{tickets:?}");
        }
        Ok(())
    })
}
