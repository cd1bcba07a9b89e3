//! Schedules with one fault each. The verifier must reject them, and for the right reason.

use rondo_core::schedule::Collective::{self, *};
use rondo_core::schedule::Place::*;
use rondo_core::schedule::{Call, Order, Peers, Round, Schedule, Span, Step};
use rondo_sim::case::{Case, InPlace};
use rondo_sim::verify::{Fault, verify};

use crate::edited::Edited;

const BYTES: u64 = 32;
const INPUT: Span = Span::new(Input, 0, BYTES);
const OUTPUT: Span = Span::new(Output, 0, BYTES);

fn case(collective: Collective, size: u32) -> Case {
    let mut case = Case::new(collective, size, BYTES);
    case.element = 8;
    case
}

/// Checks that an algorithm verifies as it is, and no longer after `edit`, which is given each
/// rank's schedule. Returns the counterexample.
#[track_caller]
fn rejected(case: &Case, algorithm: &str, fault: Fault, edit: impl Fn(u32, &mut Edited)) -> String {
    let setting = case.collective.options().setting.unwrap();
    let settings = crate::settings(&format!("{setting}={algorithm}"));
    verify(case, |call| Edited::of(call, &settings)).unwrap();
    let failure = verify(case, |call| {
        let mut schedule = Edited::of(call, &settings);
        edit(call.rank, &mut schedule);
        schedule
    });
    let failure = failure.expect_err("the verifier accepted it");
    assert_eq!(failure.fault, fault, "{failure}");
    assert!(failure.to_string().lines().count() <= 10, "{failure}");
    failure.to_string()
}

fn set_order(schedule: &mut Edited, new: impl Fn(Order) -> Order) {
    for step in schedule.steps() {
        if let Step::RecvReduce { order, .. } = step {
            *order = new(*order);
        }
    }
}

#[test]
fn swapped_operands() {
    let mut case = case(Reduce, 3);
    case.commutative = false;
    let report = rejected(&case, "binomial", Fault::WrongResult, |_, schedule| {
        set_order(schedule, |_| Order::ReceivedLeft);
    });
    assert!(report.contains("output[0..32] = (x2 op (x1 op x0))"), "{report}");
    assert!(report.contains("should be x0 op ... op x2"), "{report}");
}

#[test]
fn swapped_operands_of_a_local_reduction() {
    let mut case = case(Allreduce, 3);
    case.commutative = false;
    rejected(&case, "flat", Fault::WrongResult, |_, schedule| {
        for step in schedule.steps() {
            if let Step::Reduce { left, right, .. } = step {
                std::mem::swap(left, right);
            }
        }
    });
}

#[test]
fn a_ring_that_ignores_rank_order() {
    let (mut case, settings) = (case(Allreduce, 4), crate::settings("allreduce_algorithm=ring"));
    case.commutative = false;
    let failure = verify(&case, |call| {
        let mut careless = *call;
        careless.commutative = true;
        Edited::of(&careless, &settings)
    });
    assert_eq!(failure.unwrap_err().fault, Fault::WrongResult);
}

#[test]
fn each_rank_puts_its_own_operand_first() {
    rejected(&case(Allreduce, 4), "recursive-doubling", Fault::Diverges, |_, schedule| {
        set_order(schedule, |_| Order::ReceivedRight);
    });
}

#[test]
fn an_input_counts_twice() {
    let report = rejected(&case(Reduce, 2), "flat", Fault::WrongResult, |rank, schedule| {
        let again = Step::Reduce { left: INPUT, right: OUTPUT, into: OUTPUT };
        schedule.rounds.extend((rank == 0).then(|| vec![again]));
    });
    assert!(report.contains("(x0 op (x0 op x1))"), "{report}");
}

#[test]
fn recursive_doubling_stops_a_level_short() {
    rejected(&case(Allreduce, 8), "recursive-doubling", Fault::WrongResult, |_, schedule| {
        schedule.rounds.pop();
    });
}

#[test]
fn every_rank_of_a_ring_sends_before_it_receives() {
    let report = rejected(&case(Allgather, 3), "ring", Fault::Deadlock, |_, schedule| {
        schedule.rounds = schedule.steps().map(|step| vec![*step]).collect();
    });
    assert!(report.ends_with("so 3 ranks wait for each other"), "{report}");
}

#[test]
fn a_leaf_forgets_to_receive() {
    let report = rejected(&case(Bcast, 4), "binomial", Fault::Deadlock, |rank, schedule| {
        schedule.rounds.retain(|_| rank != 3);
    });
    assert!(report.ends_with("but rank 3 has ended"), "{report}");
}

#[test]
fn a_rank_passes_on_what_it_has_not_received() {
    rejected(&case(Bcast, 4), "binomial", Fault::Undefined, |_, schedule| {
        schedule.rounds.reverse();
    });
}

#[test]
fn the_last_byte_never_arrives() {
    let report = rejected(&case(Bcast, 2), "flat", Fault::WrongResult, |_, schedule| {
        for step in schedule.steps() {
            if let Step::Send { from: span, .. } | Step::Recv { into: span, .. } = step {
                span.len -= 1;
            }
        }
    });
    assert!(report.contains("rank 1 ends without having written output[31..32]"), "{report}");
}

#[test]
fn two_blocks_change_places() {
    rejected(&case(Gather, 3), "flat", Fault::WrongResult, |_, schedule| {
        for step in schedule.steps() {
            if let Step::Recv { from, .. } = step {
                *from = 3 - *from;
            }
        }
    });
}

#[test]
fn a_message_is_longer_than_its_receive() {
    rejected(&case(Bcast, 2), "flat", Fault::Mismatch, |rank, schedule| {
        if rank == 1 {
            schedule.rounds = vec![vec![Step::Recv { from: 0, into: OUTPUT.part(0, 8) }]];
        }
    });
}

#[test]
fn a_message_for_many_is_reduced_on_arrival() {
    rejected(&case(Reduce, 2), "flat", Fault::Mismatch, |rank, schedule| {
        if rank == 1 {
            schedule.rounds = vec![vec![Step::SendMany { to: Peers::Others, from: INPUT }]];
        }
    });
}

#[test]
fn a_block_lies_past_the_buffer() {
    rejected(&case(Gather, 3), "flat", Fault::OutOfBounds, |_, schedule| {
        for step in schedule.steps() {
            if let Step::Recv { into, .. } = step {
                into.offset += BYTES;
            }
        }
    });
}

#[test]
fn too_little_scratch_is_asked_for() {
    rejected(&case(Alltoall, 4), "bruck", Fault::OutOfBounds, |_, schedule| schedule.scratch -= 1);
}

#[test]
fn the_input_is_read_although_the_call_is_in_place() {
    let mut case = case(Reduce, 2);
    case.in_place = InPlace::Everywhere;
    rejected(&case, "flat", Fault::OutOfBounds, |_, schedule| {
        for step in schedule.steps() {
            if let Step::RecvReduce { with, .. } = step {
                *with = INPUT;
            }
        }
    });
}

#[test]
fn a_buffer_is_written_while_it_is_being_sent() {
    let mut case = case(Allreduce, 2);
    case.in_place = InPlace::Everywhere;
    rejected(&case, "flat", Fault::Conflict, |rank, schedule| {
        let (peer, order) = (1 - rank, [Order::ReceivedRight, Order::ReceivedLeft][rank as usize]);
        schedule.rounds = vec![vec![
            Step::Send { to: peer, from: OUTPUT, direct: false },
            Step::RecvReduce { from: peer, with: OUTPUT, into: OUTPUT, order },
        ]];
    });
}

#[test]
fn the_send_buffer_serves_as_scratch() {
    rejected(&case(Allreduce, 2), "flat", Fault::ReadOnly, |_, schedule| {
        schedule.rounds.push(vec![Step::Copy { from: OUTPUT, into: INPUT }]);
    });
}

#[test]
fn a_segment_cuts_an_element() {
    rejected(&case(Scan, 1), "chain", Fault::CutElement, |_, schedule| {
        let copy =
            |index| Step::Copy { from: INPUT.piece(index, 20), into: OUTPUT.piece(index, 20) };
        schedule.rounds = vec![vec![copy(0), copy(1)]];
    });
}

#[test]
fn a_peer_is_not_wrapped_around() {
    rejected(&case(Barrier, 4), "dissemination", Fault::BadPeer, |rank, schedule| {
        if let Step::Send { to, .. } = &mut schedule.rounds[0][0] {
            *to = rank + 1;
        }
    });
}

#[test]
fn a_barrier_lets_a_rank_out_early() {
    rejected(&case(Barrier, 5), "dissemination", Fault::LeftEarly, |_, schedule| {
        schedule.rounds.pop();
    });
}

#[test]
fn a_schedule_never_ends() {
    struct Endless;
    impl Schedule for Endless {
        fn scratch(&self, _: &Call) -> u64 {
            0
        }

        fn next(&mut self, _: &Call, _: &mut Round) -> bool {
            true
        }
    }
    assert_eq!(verify(&case(Barrier, 1), |_| Endless).unwrap_err().fault, Fault::BadEnd);
}
