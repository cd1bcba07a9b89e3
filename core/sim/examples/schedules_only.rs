//! Rondo's collective algorithms over one's own send and receive, with no engine: an allreduce of
//! threads that are joined by channels.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use rondo_core::schedule::{Call, Collective, Order, Place, Plan, Round, Schedule, Span, Step};
use rondo_core::settings::Collectives;

const ELEMENT: u64 = size_of::<u64>() as u64;

/// A channel to and from each rank.
#[derive(Default)]
struct Mail {
    to: Vec<Sender<Vec<u64>>>,
    from: Vec<Receiver<Vec<u64>>>,
}

/// The places that spans refer to.
struct Memory {
    input: Vec<u64>,
    output: Vec<u64>,
    scratch: Vec<u64>,
}

impl Memory {
    fn at(&mut self, span: Span) -> &mut [u64] {
        let whole = match span.place {
            Place::Input => &mut self.input,
            Place::Output => &mut self.output,
            Place::Scratch => &mut self.scratch,
            block => unreachable!("an allreduce has no {block:?}"),
        };
        &mut whole[(span.offset / ELEMENT) as usize..][..(span.len / ELEMENT) as usize]
    }
}

/// Combines the ranks' inputs in rank order, with an `op` that need not commute.
fn allreduce(mail: &Mail, rank: u32, input: Vec<u64>, op: fn(u64, u64) -> u64) -> Vec<u64> {
    let mut call = Call::new(Collective::Allreduce, rank, mail.to.len() as u32);
    (call.bytes, call.element, call.commutative) = (input.len() as u64 * ELEMENT, ELEMENT, false);
    call.remote_bytes = call.bytes;
    call.check().expect("a schedule trusts its call");
    let mut plan = Plan::select(&call, &Collectives::default());
    let scratch = vec![0; plan.scratch(&call).div_ceil(ELEMENT) as usize];
    let mut memory = Memory { output: vec![0; input.len()], input, scratch };

    let send = |to: u32, data: &[u64]| mail.to[to as usize].send(data.to_vec()).unwrap();
    let receive = |from: u32| mail.from[from as usize].recv().unwrap();
    let reduce =
        |left: &[u64], right: &[u64]| left.iter().zip(right).map(|(a, b)| op(*a, *b)).collect();
    let mut round = Round::new();
    while plan.next(&call, &mut round) {
        // The steps of a round run at the same time. These sends never wait, so they go first.
        for step in &round {
            match *step {
                Step::Send { to, from, .. } => send(to, memory.at(from)),
                Step::SendMany { to, from } => {
                    to.ranks(&call).for_each(|to| send(to, memory.at(from)))
                }
                _ => {}
            }
        }
        for step in round.drain(..) {
            let (into, data): (Span, Vec<u64>) = match step {
                Step::Send { .. } | Step::SendMany { .. } => continue,
                Step::Recv { from, into } => (into, receive(from)),
                Step::RecvReduce { from, with, into, order } => match order {
                    Order::ReceivedLeft => (into, reduce(&receive(from), memory.at(with))),
                    Order::ReceivedRight => (into, reduce(memory.at(with), &receive(from))),
                },
                Step::Reduce { left, right, into } => {
                    let left = memory.at(left).to_vec();
                    (into, reduce(&left, memory.at(right)))
                }
                Step::Copy { from, into } => (into, memory.at(from).to_vec()),
                step => unreachable!("{step:?} is newer than this example"),
            };
            memory.at(into).copy_from_slice(&data);
        }
    }
    memory.output
}

fn main() {
    const RANKS: usize = 5;
    let mut mails: [Mail; RANKS] = Default::default();
    for (from, to) in (0..RANKS).flat_map(|from| (0..RANKS).map(move |to| (from, to))) {
        let (sender, receiver) = channel();
        mails[from].to.push(sender);
        mails[to].from.push(receiver);
    }
    let join_digits = |left: u64, right: u64| left * 10u64.pow(right.ilog10() + 1) + right;
    thread::scope(|scope| {
        for (rank, mail) in (0..).zip(mails) {
            scope.spawn(move || {
                for count in [1, 100_000] {
                    let result =
                        allreduce(&mail, rank, vec![u64::from(rank) + 1; count], join_digits);
                    assert_eq!(result, vec![12345; count]);
                    println!("rank {rank} has {count} times {}", result[0]);
                }
            });
        }
    });
}

#[test]
fn every_rank_gets_the_digits_in_order() {
    main();
}
