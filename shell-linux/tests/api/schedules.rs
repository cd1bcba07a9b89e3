//! A schedule that the user wrote, on real processes.

use rondo::schedule::{Call, Place, Round, Schedule, Span, Step};
use rondo::{Collectives, InPlace, Max, Sum};

/// An allreduce in which each rank's input is passed round the ring, through two halves of scratch.
/// It needs an operation that commutes.
#[derive(Default)]
pub struct Pass {
    rounds: u32,
}

impl Schedule for Pass {
    fn scratch(&self, call: &Call) -> u64 {
        2 * call.bytes
    }

    fn next(&mut self, call: &Call, round: &mut Round) -> bool {
        let (hop, size) = (self.rounds, call.size);
        let (to, from) = ((call.rank + 1) % size, (call.rank + size - 1) % size);
        let whole = |place| Span::new(place, 0, call.bytes);
        let half = |hop| Span::new(Place::Scratch, u64::from(hop % 2) * call.bytes, call.bytes);
        let (held, output) =
            (if hop == 0 { whole(Place::Input) } else { half(hop) }, whole(Place::Output));
        self.rounds += 1;
        if hop + 1 < size {
            round.extend([
                Step::Send { to, from: held, direct: hop % 2 == 1 },
                Step::Recv { from, into: half(hop + 1) },
            ]);
        }
        round.extend(match hop {
            0 => Some(Step::Copy { from: held, into: output }),
            _ => (hop < size).then_some(Step::Reduce { left: output, right: held, into: output }),
        });
        hop < size
    }
}

#[test]
fn all_three_forms_give_the_serial_sum_beside_built_in_collectives() {
    const RANKS: u32 = 3;
    rondo::test::run(RANKS, |world| {
        let (rank, pass) = (world.rank(), |_: &Call| Pass::default());
        for len in [0, 1, 5000, 100_000] {
            let data = |rank: u32, turn: u32| (0..len).map(move |at| (at + turn) * (rank + 2));
            let serial = |turn| {
                let mut sum = vec![0; len as usize];
                for rank in 0..RANKS {
                    sum.iter_mut().zip(data(rank, turn)).for_each(|(sum, value)| *sum += value);
                }
                sum
            };
            let (mut kept, mut kept_sum) = (vec![0; len as usize], vec![0; len as usize]);
            let mut persistent =
                world.persistent(&mut kept, &mut kept_sum, |on, input, output| {
                    on.with_schedule(pass).allreduce(input, output, Sum)
                })?;
            for turn in [0, 10] {
                let inputs = [0, 1, 2, 3].map(|call| Vec::from_iter(data(rank, turn + call)));
                let (mut sums, mut highest) = ([(); 3].map(|()| vec![0; len as usize]), [rank]);
                let [first, second, blocking] = &mut sums;
                persistent.buffers().0.copy_from_slice(&inputs[3]);
                let again = &mut persistent;
                world.scope(|scope| {
                    scope.with_schedule(pass).allreduce(&inputs[0], first, Sum)?;
                    scope.allreduce(InPlace, &mut highest, Max)?;
                    again.start(&scope)?;
                    scope.with_schedule(pass).allreduce(&inputs[1], second, Sum)?;
                    world.with_schedule(pass).allreduce(&inputs[2], blocking, Sum)
                })?;
                assert!(sums == [0, 1, 2].map(|call| serial(turn + call)), "{len} elements");
                assert!(persistent.buffers().1 == serial(turn + 3), "{len} elements");
                assert_eq!(highest, [RANKS - 1]);
            }
        }
        // A `bool` is not plain data, so it is packed and unpacked.
        let (mut odd, xor) = ([false; 2], |a: bool, b: bool| a ^ b);
        world.with_schedule(pass).allreduce(&[rank != 1, true], &mut odd, &xor)?;
        assert_eq!(odd, [false, true]);
        let refusal = world.with_schedule(pass).allreduce(InPlace, &mut [rank], Sum).unwrap_err();
        assert!(refusal.to_string().contains("input[0..4] lies in a buffer that"), "{refusal}");
        Ok(())
    });
}
