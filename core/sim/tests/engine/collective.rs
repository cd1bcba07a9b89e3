//! Random collectives on the real engine, many at once, checked against the serial result.

use std::cell::RefCell;
use std::collections::HashSet;

use arbitrary::{Result, Unstructured};
use rondo_core::datatype::{Datatype, Primitive};
use rondo_core::op::{Op, Reduction, UserOp};
use rondo_core::runtime::{Communicator, Operation, PersistentCollective, RequestId, Root};
use rondo_core::schedule::Collective::{self, *};
use rondo_core::schedule::Plan;
use rondo_core::settings::{Setting, Settings};
use rondo_sim::job::{Runtime, Setup, Traffic};

use crate::serial::{Case, Part, Rule, affine};
use crate::setup::{self, BLANK, Guarded};

/// The settings that choose and shape algorithms, each with the names and small numbers it takes.
pub fn choices() -> impl Iterator<Item = (&'static Setting, Vec<String>)> {
    let rows = Settings::TABLE.iter().find(|(section, _)| *section == "collectives").unwrap().1;
    rows.iter().map(|row| {
        let words = format!("{} 0 1 2 3 5 64 200", row.expected());
        let small = |word: &&str| word.len() < 3 || !word.starts_with(char::is_numeric);
        let words = words.split([' ', ',']).filter(small).chain(["200"]);
        let valid = words.filter(|word| row.set(&mut Settings::default(), word));
        (row, valid.map(String::from).collect())
    })
}

/// A job with random nodes, thresholds and forced algorithms.
pub fn job(input: &mut Unstructured) -> Result<Setup> {
    static CHOICES: std::sync::OnceLock<Vec<(&Setting, Vec<String>)>> = std::sync::OnceLock::new();
    let ranks = match input.int_in_range(0..=100)? {
        100 => 67,
        99 => 35,
        few => 1 + few % 9,
    };
    let mut setup = setup::tiny(input, ranks)?;
    setup.crowded = input.arbitrary()?;
    let mut random = fastrand::Rng::with_seed(input.arbitrary::<u32>()?.into());
    let (nodes, share) = (input.int_in_range(1..=4)?, input.int_in_range(0..=3)?);
    for (row, values) in CHOICES.get_or_init(|| choices().collect()) {
        if let Some(value) = random.choice(values).filter(|_| random.u8(..4) < share) {
            assert!(row.set(&mut setup.settings, value));
        }
    }
    setup.settings.collectives.virtual_nodes = Some(nodes);
    setup.settings.memory.replay_memory = [None, None, Some(400), Some(2000)][random.usize(..4)];
    Ok(setup)
}

/// How a case is called.
#[derive(arbitrary::Arbitrary, Clone, Copy, Debug, PartialEq)]
pub enum CallMode {
    Blocking,
    NonBlocking,
    /// Started twice, on different data.
    Persistent,
}

/// Runs the job and the collectives that `input` spells.
pub fn check(input: &mut Unstructured) -> Result<()> {
    let (mut setup, seed) = (job(input)?, input.arbitrary()?);
    // A schedule of tiny segments has thousands of steps.
    setup.settings.memory.object_memory = 16 << 20;
    let mut calls = Vec::new();
    while !input.is_empty() && calls.len() < (80 / setup.ranks as usize).min(12) {
        let collective = *input.choose(Collective::ALL)?;
        calls.push((Case::choose(input, collective)?, input.arbitrary()?, input.choose_index(3)?));
    }
    // In half of the jobs, some calls give a built-in algorithm to the engine as a user's.
    let as_users = if seed % 2 == 0 { 0 } else { fastrand::Rng::with_seed(seed).u64(..) };
    run_mixed(&setup, seed, &calls, |index| as_users >> index & 1 == 1);
    Ok(())
}

/// Blocking calls that are nearly alike, which a replay must not mistake for each other.
pub fn check_twins(input: &mut Unstructured) -> Result<()> {
    let (mut setup, seed) = (job(input)?, input.arbitrary()?);
    setup.settings.collectives.replay_limit = Some(1 << 20);
    let collective = *input.choose(Collective::ALL)?;
    let (mut case, mut comm) = (Case::choose(input, collective)?, 0);
    (case.shape.gap, case.count) = (0, case.count % 7);
    let mut calls = Vec::new();
    while !input.is_empty() && calls.len() < 160 / setup.ranks as usize {
        match input.int_in_range(0..=7)? {
            0 => case.root ^= 1,
            1 => case.in_place ^= true,
            2 => case.count ^= 1,
            3 => comm = input.choose_index(3)?,
            4 => case.collective = *input.choose(Collective::ALL)?,
            5 => {
                (case.rule, case.shape.size) = *input.choose(&[
                    (Rule::Sum, 4),
                    (Rule::UserAffine, 4),
                    (Rule::UserAffine, 8),
                ])?
            }
            _ => {}
        }
        case.seed += 1;
        calls.push((case, CallMode::Blocking, comm));
    }
    run(&setup, seed, &calls);
    Ok(())
}

/// Makes each call on the world (0), a duplicate (1) or the shuffled halves of a split (2).
pub fn run(setup: &Setup, seed: u64, calls: &[(Case, CallMode, usize)]) -> Traffic {
    run_mixed(setup, seed, calls, |_| false)
}

/// As [`run`], where the calls whose index `is_users` follow a user's schedule.
fn run_mixed(
    setup: &Setup,
    seed: u64,
    calls: &[(Case, CallMode, usize)],
    is_users: impl Fn(usize) -> bool,
) -> Traffic {
    let job = setup::start(setup, seed);
    let entered = RefCell::new(HashSet::new());
    let ran = job.run(|runtime| {
        let world = runtime.world();
        let mut random = fastrand::Rng::with_seed(seed ^ u64::from(world.rank()));
        let mut comms = vec![world.clone()];
        if calls.iter().any(|(.., comm)| *comm != 0) {
            comms.push(runtime.dup(world).unwrap());
            comms.extend(runtime.split(world, Some(random.u32(..2)), random.i32(..)).unwrap());
        }
        let finish = |(index, turn, call, request): (usize, u64, &Prepared, RequestId)| {
            runtime.wait(request).unwrap().check().unwrap();
            call.verify(turn);
            let inside = |rank| entered.borrow().contains(&(index, turn, rank));
            let early = !call.comm.group().world_ranks().all(inside);
            assert!(call.case.collective != Barrier || !early, "a barrier ended too soon");
        };
        let prepare =
            |(case, _, comm): &(Case, _, usize)| Prepared::new(runtime, &comms[*comm], *case);
        let mut prepared: Vec<_> = calls.iter().map(prepare).collect();
        for (_, call) in prepared.iter_mut().enumerate().filter(|(index, _)| is_users(*index)) {
            let settings = &setup.settings.collectives;
            call.operation
                .set_schedule(runtime.heap(), call.comm, |call| Plan::select(call, settings))
                .unwrap_or_else(|error| panic!("{error}: {:?}", call.case));
        }
        let mut persistents = Vec::new();
        for turn in 0..2 {
            prepared.iter_mut().for_each(|call| call.fill(turn));
            let mut open = Vec::new();
            for (index, (call, (_, form, _))) in prepared.iter().zip(calls).enumerate() {
                entered.borrow_mut().insert((index, turn, world.rank()));
                let (comm, operation) = (call.comm, call.operation.clone());
                let request = match form {
                    _ if turn != 0 => continue,
                    // SAFETY: the buffers are left alone until the request has completed.
                    CallMode::Blocking => unsafe { runtime.collective(comm, &operation) }
                        .map(|()| RequestId::COMPLETE),
                    // SAFETY: as above.
                    CallMode::NonBlocking => unsafe { runtime.icollective(comm, &operation) },
                    CallMode::Persistent => {
                        persistents
                            .push((index, PersistentCollective::new(comm, operation).unwrap()));
                        continue;
                    }
                };
                match (index, turn, call, request.unwrap()) {
                    started if *form == CallMode::Blocking => finish(started),
                    started => open.push(started),
                }
            }
            // Each rank starts its persistent calls, and waits, in an order of its own.
            random.shuffle(&mut persistents);
            for (index, persistent) in &persistents {
                // SAFETY: as above.
                let request = unsafe { runtime.start(persistent) }.unwrap();
                open.push((*index, turn, &prepared[*index], request));
            }
            random.shuffle(&mut open);
            open.into_iter().for_each(finish);
        }
    });
    ran.unwrap_or_else(|deadlock| panic!("{deadlock}\n{calls:#?}"));
    job.settle(|_| true).unwrap();
    for runtime in job.ranks() {
        runtime.pending(|work| panic!("{work:?} was left behind")).unwrap();
    }
    assert_eq!(job.traffic().exposed, 0, "an exposure was never withdrawn");
    job.traffic()
}

/// One rank's buffers and arguments for a case.
pub struct Prepared<'a> {
    case: Case,
    comm: &'a Communicator,
    input: Guarded,
    output: Guarded,
    pub operation: Operation,
}

impl<'a> Prepared<'a> {
    pub fn new(runtime: &Runtime, comm: &'a Communicator, case: Case) -> Self {
        let (collective, rank, heap) = (case.collective, comm.rank(), runtime.heap());
        let (root, part) = (case.root % comm.size(), case.part(rank, comm.size(), 0));
        let in_place = case.in_place
            && match collective {
                Barrier | Bcast | Neighbor => false,
                Reduce | Gather | Gatherv | Scatter | Scatterv => rank == root,
                _ => true,
            };
        let (given, taken) = (part.input.concat().len(), part.output.concat().len());
        let (input_len, output_len) = match collective {
            Bcast => (0, taken),
            Scatter | Scatterv if in_place => (given, 0),
            _ if in_place => (0, given.max(taken)),
            Exscan => (given, given),
            _ => (given, taken),
        };
        let bytes = match collective {
            Barrier | Alltoallv | Neighbor => 0,
            Gatherv | Allgatherv | ReduceScatter => given,
            Scatterv => taken,
            _ => case.count * case.shape.size,
        };
        let mut input = Guarded::blank(case.shape, input_len);
        let mut output = Guarded::blank(case.shape, output_len);
        let mut operation = Operation::new(collective, bytes as u64);
        (operation.root, operation.in_place) = (Root::Rank(root), in_place);
        (operation.input, operation.output) = (input.whole(runtime), output.whole(runtime));
        let blocks = |buffer: &mut Guarded, blocks: &[Vec<u8>], wanted: bool| {
            let mut end = 0;
            let next = |block: &Vec<u8>| {
                end += block.len();
                buffer.part(runtime, end - block.len(), block.len())
            };
            wanted.then(|| heap.array(blocks.iter().map(next)).unwrap())
        };
        if matches!(collective, Gatherv | Scatterv | Allgatherv | Alltoallv | Neighbor) {
            let sends =
                collective == Scatterv || matches!(collective, Alltoallv | Neighbor) && !in_place;
            let input = blocks(&mut input, &part.input, sends);
            let output = blocks(&mut output, &part.output, collective != Scatterv);
            operation.set_blocks(heap, input, output, &part.edges).unwrap();
        } else if collective == ReduceScatter {
            let shares = heap.array(part.input.iter().map(|block| block.len() as u64));
            operation.set_shares(heap, shares.unwrap()).unwrap();
        }
        if matches!(
            collective,
            Reduce | Allreduce | Scan | Exscan | ReduceScatter | ReduceScatterBlock
        ) {
            operation.reduction = Some(reduction(runtime, &case));
        }
        Self { case, comm, input, output, operation }
    }

    fn part(&self, turn: u64) -> Part {
        self.case.part(self.comm.rank(), self.comm.size(), turn)
    }

    pub fn fill(&mut self, turn: u64) {
        let part = self.part(turn);
        let offset = match self.case.collective {
            Gather | Gatherv | Allgather | Allgatherv if self.operation.in_place => {
                part.output[..self.comm.rank() as usize].concat().len()
            }
            _ => 0,
        };
        let given = part.input.concat();
        self.input.write(0, &given);
        self.output.write(0, &vec![BLANK; self.output.read().len()]);
        if self.operation.in_place || self.case.collective == Bcast {
            self.output.write(offset, &given);
        }
    }

    pub fn check_guards(&self) {
        drop((self.input.read(), self.output.read()));
    }

    pub fn verify(&self, turn: u64) {
        let (part, input, mut output) = (self.part(turn), self.input.read(), self.output.read());
        let (case, rank, in_place) = (self.case, self.comm.rank(), self.operation.in_place);
        assert!(part.input.concat().starts_with(&input), "an input was written: {case:?}");
        let expected = match case.collective {
            Exscan if rank == 0 && in_place => part.input.concat(),
            Exscan if rank == 0 => vec![BLANK; input.len()],
            Scatter | Scatterv if in_place => Vec::new(),
            _ => part.output.concat(),
        };
        // The rest of the buffer of a reduce-scatter in place is undefined.
        output.truncate(expected.len());
        assert!(
            output == expected,
            "wrong result on rank {rank} of {}: {case:?}",
            self.comm.size()
        );
    }
}

fn reduction(runtime: &Runtime, case: &Case) -> Reduction {
    unsafe fn user([size, gap]: [usize; 2], left: *const u8, right: *mut u8, count: u64) {
        for at in (0..count as usize).map(|index| index * (size + gap)) {
            use std::slice::{from_raw_parts, from_raw_parts_mut};
            // SAFETY: the engine gives `count` unpacked elements, in buffers that are apart.
            unsafe {
                Rule::UserAffine.apply(
                    from_raw_parts(left.add(at), size),
                    from_raw_parts_mut(right.add(at), size),
                );
            }
        }
    }
    match case.rule {
        Rule::Sum => Reduction::new(&Op::Sum, &Datatype::of(Primitive::U32)).unwrap(),
        // SAFETY: a function lives for ever.
        Rule::Affine => unsafe { Reduction::from_closure(&affine, false) },
        Rule::UserAffine => {
            // SAFETY: the state describes the type that the operation is used with.
            let op =
                Op::User(unsafe { UserOp::new(user, [case.shape.size, case.shape.gap], false) });
            Reduction::new(&op, &case.shape.datatype(runtime)).unwrap()
        }
    }
}
