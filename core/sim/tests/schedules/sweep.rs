//! The choice of algorithms against the cost model: a quick part of the sweep in docs/scale.md.

use rondo_core::schedule::Collective::{self, *};
use rondo_core::schedule::{Call, Nodes, Plan};
use rondo_sim::case::Case;
use rondo_sim::cost::sweep::{Method, Outcome, Sweep, Threshold};
use rondo_sim::cost::{Model, SHARING};

use crate::settings;

fn sweep(ranks: &[u32], nodes: &[u32], bytes: &[u64]) -> Sweep {
    let (ranks, nodes, bytes) = (ranks.into(), nodes.into(), bytes.into());
    Sweep { ranks, nodes, bytes, steps: 10_000, ..Sweep::default() }
}

fn check(outcomes: &[Outcome], collective: Collective) {
    assert!(!outcomes.is_empty());
    for outcome in outcomes {
        assert!(outcome.ratio() <= 1.25, "{collective}: {outcome:#?}");
    }
    for threshold in Threshold::among(outcomes) {
        assert!(threshold.jump() <= 1.25 * threshold.least_jump(), "{collective}: {threshold:#?}");
    }
}

#[test]
fn the_choice_is_within_a_quarter_of_the_best_and_changes_without_a_cliff() {
    for collective in Sweep::collectives() {
        check(&sweep(&[1, 4, 24], &[1, 8], &[8, 2 << 10, 128 << 10]).run(collective), collective);
    }
}

#[test]
fn so_it_is_for_small_calls_on_the_largest_machine() {
    for collective in [Barrier, Bcast, Reduce, Allreduce, Scan, Gather, Scatter] {
        check(&sweep(&[256], &[1, 1024], &[8]).run(collective), collective);
    }
}

#[test]
fn what_stands_in_for_a_simulation_is_close_to_one() {
    let mut compared = 0;
    for collective in [Barrier, Allreduce, Scan, Gather, Alltoall, ReduceScatterBlock] {
        let sweep = Sweep { steps: 200_000, ..sweep(&[4], &[32], &[512]) };
        for timed in sweep.run(collective).iter().flat_map(|outcome| &outcome.rivals) {
            assert_eq!(timed.method, Method::AllRanks, "{collective}: {timed:?}");
            let error = timed.estimate / timed.nanoseconds;
            assert!((0.8..1.25).contains(&error), "{collective}: {timed:?}");
            compared += 1;
        }
    }
    assert!(compared > 10);
}

#[test]
fn a_gather_takes_about_as_long_with_eight_bytes_more() {
    for (ranks, nodes) in [(256, 1), (1024, 1024), (1024, 16)] {
        let [before, after] = [512, 520].map(|bytes| {
            let mut case = Case::new(Gather, ranks, bytes);
            case.nodes = (0..ranks).map(|rank| rank * nodes / ranks).collect();
            case.share(SHARING);
            let prediction =
                Model::default().predict(&case, |call| Plan::select(call, &settings("")));
            prediction.unwrap().nanoseconds
        });
        assert!((before..1.1 * before).contains(&after), "{ranks} on {nodes}: {before}, {after}");
    }
}

#[test]
fn the_rows_choose_for_pairs_for_crowded_jobs_and_once_a_threshold_is_moved() {
    let is_by_formula = |collective, ranks, crowded, changes| {
        let mut call = Call::new(collective, 0, ranks);
        (call.bytes, call.crowded) = (64, crowded);
        Plan::explain(&call, &settings(changes)).to_string().contains("formulas")
    };
    assert!(is_by_formula(Allreduce, 3, false, "") && !is_by_formula(Allreduce, 2, false, ""));
    assert!(!is_by_formula(Allreduce, 64, true, ""));
    assert!(!is_by_formula(Alltoall, 64, false, "bruck_block=32"));
    assert!(is_by_formula(Allreduce, 64, false, "bruck_block=32"));
    assert!(!is_by_formula(Bcast, 64, false, "collective_preset=mvapich2"));
}

/// In a build with overflow checks, that shows that no formula overflows.
#[test]
fn a_call_of_any_size_gets_an_algorithm_of_its_collective() {
    let mut words = vec![0; Nodes::words(1 << 16)];
    for (ranks, each) in
        [(3, 1), (3, 2), (5, 4), (1 << 16, 1), (1 << 16, 5000), (65_535, 3), (u32::MAX >> 1, 0)]
    {
        let nodes = match each {
            0 => Nodes::ONE,
            _ => Nodes::build(&mut words, ranks, |rank| rank / each),
        };
        for &collective in Collective::ALL {
            for bytes in [0, 1, 1 << 20, 1 << 31, u64::MAX >> 1] {
                let mut call = Call::new(collective, 0, ranks);
                (call.bytes, call.nodes) = (bytes, nodes);
                let algorithm = Plan::select(&call, &settings("")).algorithm();
                assert!(collective.options().algorithms.contains(&algorithm), "{call:?}");
            }
        }
    }
}
