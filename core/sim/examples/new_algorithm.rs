//! A new allreduce, written as a schedule: a relay up the ranks, and the last rank tells the rest.
//! The verifier finds the mistake in the first attempt, the cost model says what the second is
//! worth, and the engine runs it.

use std::error::Error;

use rondo_core::schedule::{
    Call, Collective, Order, Peers, Place, Plan, Round, Schedule, Span, Step,
};
use rondo_core::settings::Collectives;
use rondo_core::{Collectives as _, Sum};
use rondo_sim::case::Case;
use rondo_sim::cost::Model;
use rondo_sim::verify::verify_up_to;

#[derive(Clone, Copy)]
struct Relay {
    /// On which side of this rank's operand the lower ranks' result goes.
    order: Order,
    round: u32,
}

impl Schedule for Relay {
    fn scratch(&self, _: &Call) -> u64 {
        0
    }

    fn next(&mut self, call: &Call, round: &mut Round) -> bool {
        let (rank, last) = (call.rank, call.size - 1);
        let output = Span::new(Place::Output, 0, call.bytes);
        let input = if call.in_place { output } else { Span::new(Place::Input, 0, call.bytes) };
        self.round += 1;
        round.extend(match self.round {
            1 if rank == 0 => (!call.in_place).then_some(Step::Copy { from: input, into: output }),
            1 => Some(Step::RecvReduce {
                from: rank - 1,
                with: input,
                into: output,
                order: self.order,
            }),
            2 if rank == last => Some(Step::SendMany { to: Peers::Others, from: output }),
            2 => Some(Step::Send { to: rank + 1, from: output, direct: false }),
            3 if rank != last => Some(Step::Recv { from: last, into: output }),
            _ => return false,
        });
        true
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let hasty = Relay { order: Order::ReceivedRight, round: 0 };
    let failure = verify_up_to(Collective::Allreduce, 16, |_| hasty).expect_err("it is wrong");
    println!("The first attempt fails in {failure}\n");

    let relay = Relay { order: Order::ReceivedLeft, round: 0 };
    let cases = verify_up_to(Collective::Allreduce, 16, |_| relay)?;
    println!("The second is right in all {cases} cases of up to 16 ranks.");

    let (model, settings) = (Model::default(), Collectives::default());
    for ranks in [4, 64] {
        let case = Case::new(Collective::Allreduce, ranks, 64);
        let ours = model.predict(&case, |_| relay)?.nanoseconds;
        let builtin = model.predict(&case, |call| Plan::select(call, &settings))?.nanoseconds;
        println!("On {ranks} ranks it would take {ours:.0} ns, and Rondo's choice {builtin:.0}.");
    }

    let sums = rondo_sim::run(4, |world| {
        let (mut input, mut sums) = ([world.rank() + 1], [[0]; 3]);
        let [blocking, started, persistent] = &mut sums;
        world.with_schedule(|_| relay).allreduce(&input, blocking, Sum)?;
        world.scope(|scope| {
            scope.with_schedule(|_| relay).allreduce(&input, started, Sum)?.wait()
        })?;
        let mut again = world.persistent(&mut input, persistent, |on, input, output| {
            on.with_schedule(|_| relay).allreduce(input, output, Sum)
        })?;
        again.run()?;
        drop(again);
        Ok(sums.map(|[sum]| sum))
    });
    assert_eq!(sums, [[10; 3]; 4]);
    println!(
        "Run on 4 ranks, blocking, non-blocking and persistent, it sums 1 to 4 to {:?}.",
        sums[0]
    );
    Ok(())
}

#[test]
fn the_first_attempt_fails_and_the_second_verifies_and_runs() {
    main().unwrap();
}
