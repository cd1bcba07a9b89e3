//! Schedules that a user wrote, right and wrong. Those of [`crate::collective`] are all right.

use arbitrary::{Result, Unstructured};
use rondo_core::runtime::{Buffer, Operation, Root};
use rondo_core::schedule::Place::{self, *};
use rondo_core::schedule::{Call, Collective, Order, Peers, Round, Schedule, Span, Step};
use rondo_core::{Collectives, Comm, Error, InPlace, Sum, Tag};
use rondo_sim::job::Setup;

use crate::setup;

/// Rounds that are written out.
struct Given {
    scratch: u64,
    rounds: std::vec::IntoIter<Vec<Step>>,
}

fn given(scratch: u64, rounds: impl Into<Vec<Vec<Step>>>) -> Given {
    Given { scratch, rounds: rounds.into().into_iter() }
}

impl Schedule for Given {
    fn scratch(&self, _: &Call) -> u64 {
        self.scratch
    }

    fn next(&mut self, _: &Call, round: &mut Round) -> bool {
        self.rounds.next().map(|steps| round.extend(steps)).is_some()
    }
}

/// An element of 3 bytes, which fragments cut, and an operation in which the order matters.
type Element = [u8; 3];

fn combine(left: Element, right: Element) -> Element {
    std::array::from_fn(|at| left[at].wrapping_mul(3).wrapping_sub(right[at]))
}

const RANKS: u32 = 3;
const BYTES: u64 = 900;

/// What every rank does, as steps of rank 0. Ranks send to the right, and receive from the left.
fn random_round(input: &mut Unstructured) -> Result<Vec<Step>> {
    let len = *input.choose(&[3, 90, 300, 0])?;
    let span = |input: &mut Unstructured, places: &[Place]| -> Result<Span> {
        let span = Span::new(*input.choose(places)?, *input.choose(&[0, 300, 600])?, len);
        Ok(match input.int_in_range(0..=80)? {
            80 => Span { offset: *input.choose(&[1, 3, 150, 897, 900, u64::MAX])?, ..span },
            79 => Span { len: *input.choose(&[1, 6, 603, 903, u64::MAX])?, ..span },
            78 => Span { place: *input.choose(&[Input, InputBlock(0), OutputBlock(9)])?, ..span },
            _ => span,
        })
    };
    let mut steps = Vec::new();
    for _ in 0..*input.choose(&[1, 1, 2, 0])? {
        let readable = &[Input, Output, Scratch];
        let (from, with) = (span(input, readable)?, span(input, readable)?);
        let into = span(input, &readable[1..])?;
        let order = *input.choose(&[Order::ReceivedLeft, Order::ReceivedRight])?;
        // A message of another length is not a flaw of one rank's schedule.
        let send =
            Step::Send { to: 1, from: Span { len: into.len, ..from }, direct: input.arbitrary()? };
        steps.extend(match input.int_in_range(0..=3)? {
            0 => vec![send, Step::Recv { from: RANKS - 1, into }],
            1 => vec![send, Step::RecvReduce { from: RANKS - 1, with, into, order }],
            2 => vec![Step::Reduce { left: from, right: with, into }],
            _ => vec![Step::Copy { from, into }],
        });
    }
    Ok(steps)
}

/// A step of rank 0, for another rank.
fn turned(mut step: Step, rank: u32) -> Step {
    if let Step::Send { to: peer, .. }
    | Step::Recv { from: peer, .. }
    | Step::RecvReduce { from: peer, .. } = &mut step
    {
        *peer = (*peer + rank) % RANKS;
    }
    step
}

/// One rank's input, output and scratch.
type Memory = [Vec<u8>; 3];

fn fresh(rank: u32) -> Memory {
    let noise = |seed: u32| setup::noise(seed.into(), BYTES as usize);
    [noise(rank), noise(RANKS + rank), vec![0; BYTES as usize]]
}

/// The buffer and the bytes of a span, if they exist and are whole elements.
fn locate(span: Span) -> Option<(usize, std::ops::Range<usize>)> {
    let buffer = [Input, Output, Scratch].iter().position(|place| *place == span.place)?;
    let end = span.offset.checked_add(span.len).filter(|end| *end <= BYTES)?;
    (span.offset.is_multiple_of(3) && end.is_multiple_of(3))
        .then_some((buffer, span.offset as usize..end as usize))
}

/// Does a round by plain loops, on copies. Gives `None` if it names bytes that do not exist.
fn model(memories: &[Memory], steps: &[Step]) -> Option<Vec<Memory>> {
    let mut after = memories.to_vec();
    for (rank, own) in memories.iter().enumerate() {
        let read =
            |memory: &Memory, span| locate(span).map(|(at, range)| memory[at][range].to_vec());
        let reduce = |left: Vec<u8>, right: Vec<u8>| {
            let pairs = left.as_chunks().0.iter().zip(right.as_chunks().0);
            pairs.flat_map(|(left, right)| combine(*left, *right)).collect()
        };
        let mut message = Vec::new();
        for step in steps {
            let (into, bytes): (_, Vec<u8>) = match *step {
                Step::Send { from, .. } => {
                    message = read(&memories[(rank + RANKS as usize - 1) % RANKS as usize], from)?;
                    continue;
                }
                Step::Recv { into, .. } => (into, message.clone()),
                Step::RecvReduce { with, into, order: Order::ReceivedLeft, .. } => {
                    (into, reduce(message.clone(), read(own, with)?))
                }
                Step::RecvReduce { with, into, .. } => {
                    (into, reduce(read(own, with)?, message.clone()))
                }
                Step::Reduce { left, right, into } => {
                    (into, reduce(read(own, left)?, read(own, right)?))
                }
                Step::Copy { from, into } => (into, read(own, from)?),
                _ => unreachable!("no other step is made"),
            };
            let (at, range) = locate(into).filter(|(_, range)| range.len() == bytes.len())?;
            after[rank][at][range].copy_from_slice(&bytes);
        }
    }
    Some(after)
}

/// Random steps in all three forms, of which two are outstanding beside a built-in collective.
pub fn check(input: &mut Unstructured) -> Result<()> {
    let (setup, seed) = (setup::tiny(input, RANKS)?, input.arbitrary()?);
    let rounds = (0..input.int_in_range(1..=3)?).map(|_| random_round(input));
    let mut rounds = rounds.collect::<Result<Vec<_>>>()?;
    // The last round shows a part of the scratch.
    let [from, into] = [Scratch, Output].map(|place| Span::new(place, 0, 30));
    rounds.push(vec![Step::Copy { from, into }]);
    let start: Vec<_> = (0..RANKS).map(fresh).collect();
    let expected = rounds.iter().try_fold(start, |memories, steps| model(&memories, steps));

    let ends = setup::start(&setup, seed).run(|runtime| {
        let (world, rank) = (Comm::world(runtime), runtime.world().rank());
        let turn = |steps: &Vec<Step>| steps.iter().map(|step| turned(*step, rank)).collect();
        let make = |_: &Call| given(BYTES, Vec::from_iter(rounds.iter().map(turn)));
        // The buffers lie side by side, so a stray write lands in another.
        let [input, output, _] = fresh(rank);
        let mut all =
            [&input, &output, &input, &output, &input, &output, &input].map(|it| &it[..]).concat();
        let mut buffers = all.as_chunks_mut().0.chunks_mut(BYTES as usize / 3);
        let [first, blocking, _, started, second, persistent] =
            std::array::from_fn(|_| buffers.next().unwrap());
        let mut total = [rank];
        let end = (|| {
            let mut again = world.persistent(second, persistent, |on, input, output| {
                on.with_schedule(make).allreduce(input, output, &combine)
            })?;
            world.scope(|scope| {
                scope.with_schedule(make).allreduce(&*first, started, &combine)?;
                scope.allreduce(InPlace, &mut total, Sum)?;
                again.start(&scope)?;
                world.with_schedule(make).allreduce(&*first, blocking, &combine)
            })
        })();
        let output = match end {
            Ok(()) => {
                assert_eq!(total, [3]);
                &expected.as_ref().expect("a bad span was accepted")[rank as usize][1]
            }
            Err(Error::Schedule(_)) => &output,
            Err(error) => panic!("{error}"),
        };
        let right =
            [&input, output, &input, output, &input, output, &input].map(|it| &it[..]).concat();
        assert!(all == right, "rank {rank} ends with {end:?} and wrong bytes: {rounds:#?}");
        world.barrier().unwrap();
        end.err().map(|error| error.to_string())
    });
    // A refusal that the model does not share is of spans that exist, but do not go together.
    if let (Some(refusal), Some(_)) = (&ends.unwrap()[0], expected) {
        let causes = ["overlaps", "is written while", "left as it is", "differs in length"];
        assert!(causes.iter().any(|cause| refusal.contains(cause)), "{refusal}");
    }
    Ok(())
}

#[test]
fn each_flaw_is_named_and_leaves_the_communicator_as_it_was() {
    let [input, output, scratch] =
        [Input, Output, Scratch].map(|place| move |offset, len| Span::new(place, offset, len));
    let send = |to, from| Step::Send { to, from, direct: false };
    let copy = |from, into| Step::Copy { from, into };
    let flaws = [
        (vec![send(2, input(0, 4))], "step 0, there is no rank 2 among 2"),
        (vec![Step::Recv { from: u32::MAX, into: output(0, 4) }], "no rank 4294967295"),
        (vec![send(0, input(0, 4))], "rank 0 is its own peer"),
        (
            vec![send(1, input(0, 4)), send(1, input(8, 12))],
            "step 1, input[8..20] runs past the 16",
        ),
        (vec![send(1, scratch(4, 8))], "scratch[4..12] runs past the 8 bytes"),
        (vec![send(1, output(u64::MAX - 3, 8))], "runs past the 16 bytes"),
        (vec![send(1, Span::new(OutputBlock(1), 0, 0))], "output#1[0..0] lies in a buffer that"),
        (vec![copy(output(0, 4), input(0, 4))], "input[0..4] must be left as it is"),
        (vec![send(1, input(2, 4))], "input[2..6] cuts an element of 4 bytes"),
        (vec![copy(input(0, 8), output(0, 4))], "output[0..4] differs in length"),
        (vec![copy(output(0, 8), output(4, 8))], "output[4..12] overlaps"),
        (vec![send(1, output(0, 8)), copy(input(0, 4), output(4, 4))], "while step 0 of the round"),
    ];
    rondo_sim::run(2, |world| {
        let (mine, mut sum) = ([world.rank() + 1; 4], [0; 4]);
        for (steps, cause) in flaws.iter().filter(|_| world.rank() == 0) {
            // The first rounds are right, and yet nothing of them may happen.
            let first = vec![send(1, input(0, 16)), copy(input(0, 16), output(0, 16))];
            let own = world.with_schedule(|_| given(8, [first.clone(), vec![], steps.clone()]));
            let said = own.allreduce(&mine, &mut sum, Sum).unwrap_err().to_string();
            assert!(said.contains("in round 2, ") && said.contains(cause), "{said}");
            assert_eq!(sum, [0; 4]);
        }
        let reduces = Step::Reduce { left: output(0, 4), right: output(0, 4), into: output(0, 4) };
        let errors = [
            world.with_schedule(|_| given(0, [vec![reduces]])).bcast(&mut sum, 0),
            world
                .with_schedule(|_| given(0, [vec![copy(input(0, 4), output(0, 4))]]))
                .allreduce(InPlace, &mut sum, Sum),
            world.with_schedule(|_| Stubborn { ends: false }).barrier(),
            world.with_schedule(|_| Stubborn { ends: true }).barrier(),
            world.with_schedule(|_| given(u64::MAX, [])).barrier(),
        ];
        let causes = [
            "nothing to reduce with",
            "does not have",
            "not ended",
            "yet pushes",
            "scratch_memory",
        ];
        for (error, cause) in errors.into_iter().zip(causes) {
            assert!(error.is_err_and(|it| it.to_string().contains(cause)), "{error:?}: {cause}");
        }
        world.allreduce(&mine, &mut sum, Sum)?;
        assert_eq!(sum, [3; 4]);
        Ok(())
    });
}

/// It either never ends, or ends with a step.
struct Stubborn {
    ends: bool,
}

impl Schedule for Stubborn {
    fn scratch(&self, _: &Call) -> u64 {
        0
    }

    fn next(&mut self, _: &Call, round: &mut Round) -> bool {
        let nothing = Span::new(Scratch, 0, 0);
        round.extend(self.ends.then_some(Step::Copy { from: nothing, into: nothing }));
        !self.ends
    }
}

#[test]
fn a_persistent_v_form_keeps_its_schedule_which_is_made_once() {
    rondo_sim::run(2, |world| {
        let (made, peer) = (std::cell::Cell::new(0), 1 - world.rank());
        // No built-in algorithm would put the peer's data in both blocks.
        let crossed = |_: &Call| {
            made.set(made.get() + 1);
            let send = Step::Send { to: peer, from: Span::new(Input, 0, 4), direct: false };
            let receive =
                |block| Step::Recv { from: peer, into: Span::new(OutputBlock(block), 0, 4) };
            given(0, [vec![send, send, receive(0), receive(1)]])
        };
        let (mut input, mut output) = ([0u32], [0; 2]);
        let mut gather = world.persistent(&mut input, &mut output, |on, input, output| {
            on.with_schedule(crossed).allgatherv(input, output, &[1, 1])
        })?;
        for turn in [10, 20] {
            gather.buffers().0[0] = turn + world.rank();
            gather.run()?;
            assert_eq!(gather.buffers().1, [turn + peer; 2]);
        }
        assert_eq!(made.get(), 1);
        Ok(())
    });
}

#[test]
fn check_collectives_finds_a_rank_that_keeps_the_built_in_schedule() {
    let mut setup = Setup::new(2);
    setup.settings.job.check_collectives = true;
    let ends = setup::start(&setup, 0).run(|runtime| {
        let world = Comm::world(runtime);
        let end = match world.rank() {
            0 => world.with_schedule(|_| given(0, [])).barrier(),
            _ => world.barrier(),
        };
        end.unwrap_err().to_string()
    });
    let said = &ends.unwrap()[0];
    assert!(
        said.contains("its schedule is the user's here and built in on world rank 1"),
        "{said}"
    );
}

#[test]
fn across_groups_the_remote_ranks_follow_the_local_ones() {
    rondo_sim::run(3, |world| {
        let ((runtime, all), rank) = (world.raw(), world.rank());
        let half = runtime.split(all, Some(rank.min(1)), 0)?.unwrap();
        let inter = runtime.connect(&half, 0, Some((all, u32::from(rank == 0), Tag(0))))?;
        let mut data = [rank + 7];
        let mut operation = Operation::new(Collective::Bcast, 4);
        operation.output = Buffer::target(&mut data);
        operation.root = if rank == 0 { Root::Here } else { Root::Rank(0) };
        let (heap, whole) = (runtime.heap(), Span::new(Output, 0, 4));
        let tree = vec![Step::SendMany { to: Peers::Children, from: whole }];
        let refusal = operation.set_schedule(heap, &inter, |_| given(0, [tree]));
        assert_eq!(refusal.is_err(), rank != 0, "{refusal:?}");
        operation.set_schedule(heap, &inter, |call| {
            let sends = [1, 2].map(|to| Step::Send { to, from: whole, direct: false });
            let receive = Step::Recv { from: call.root, into: whole };
            given(0, [if rank == 0 { sends.to_vec() } else { vec![receive] }])
        })?;
        // SAFETY: the data outlives the call.
        unsafe { runtime.collective(&inter, &operation) }?;
        assert_eq!(data, [7]);
        Ok(())
    });
}
