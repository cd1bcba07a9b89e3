//! FLOPs from counts.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rondo_core::pmu::{
    Contradiction, Error, EventSelect, FlopCounting, Formula, Model, Observed, Precision, Quantity,
};

use crate::{event, model};

/// The sum, and the number of events that it lacks.
fn flops(cpu: &str, precision: Precision, counts: &[(&str, u64)]) -> (u128, usize) {
    let events: Vec<_> = counts.iter().map(|(text, _)| event(model(cpu), text)).collect();
    let formula = Formula::flops(model(cpu), precision, &events).unwrap();
    (formula.apply(|term| counts[term.index].1), formula.missing().len())
}

#[test]
fn overlapping_events_are_added_once() {
    let counts = [("r01c7", 1), ("r03c7", 11), ("r10c7", 100), ("r3cc7", 7777), ("r10c7", 100)];
    assert_eq!(flops("broadwell", Precision::All, &counts), (411, 3));
    assert_eq!(flops("broadwell", Precision::Double, &counts), (401, 1));
    let rings = [("r10c7:u", 100), ("r10c7:k", 1)];
    assert_eq!(flops("broadwell", Precision::Double, &rings), (404, 2));
    let zen5 = [("r8f03", 1), ("raf03", 20), ("r0f03", 321), ("r0803", 300)];
    assert_eq!(flops("zen5", Precision::All, &zen5), (321, 0));
    assert_eq!(flops("zen5", Precision::Double, &zen5), (21, 0));
    assert_eq!(flops("zen2", Precision::All, &[("rff03", 9), ("r0103", 4)]), (9, 0));
}

#[test]
fn what_cannot_give_flops_says_why() {
    let xeon = model("broadwell-ep");
    for name in ["PACKED", "SINGLE", "DOUBLE", "VECTOR"] {
        let select = event(xeon, &format!("FP_ARITH_INST_RETIRED.{name}"));
        assert_eq!(xeon.weigh(select), Err(Error::MixedWidths));
    }
    assert_eq!(xeon.weigh(event(xeon, "r10c7:c=1")), Err(Error::CountsCycles));
    assert_eq!(xeon.weigh(event(xeon, "branches")), Err(Error::NotFlops));
    let refusal = |cpu, quantity| Formula::measuring(model(cpu), quantity).unwrap_err().to_string();
    assert!(refusal("haswell-ep", Quantity::Flops).starts_with("Haswell-EP has no events"));
    assert!(refusal("zen3", Quantity::FlopsDouble).starts_with("Zen 3 counts single and double"));
    assert!(model("ivybridge").caveat(Quantity::FlopsDouble).unwrap().contains("tenfold"));
}

#[test]
fn a_formula_for_measuring_lacks_nothing() {
    for model in Model::all() {
        let formula = Formula::measuring(model, Quantity::Flops);
        assert_eq!(formula.is_err(), model.flop_counting() == FlopCounting::Absent);
        for quantity in Quantity::ALL {
            let formula = Formula::measuring(model, *quantity);
            assert!(formula.ok().is_none_or(|formula| formula.missing().is_empty()));
        }
    }
}

#[test]
fn a_union_must_count_as_much_as_its_parts() {
    let parts = |cpu, is_estimate, counts: &[(&str, u64)]| {
        let observe = |&(text, millions): &(&str, u64)| {
            Observed::new(event(model(cpu), text), millions * 1_000_000, is_estimate)
        };
        let counts: Vec<_> = counts.iter().map(observe).collect();
        Contradiction::find(model(cpu), &counts, 0).map(|found| found.parts().to_vec())
    };
    let xeon = |counts| parts("broadwell", false, counts);
    assert_eq!(xeon(&[("r03c7", 1300), ("r01c7", 0), ("r02c7", 0)]), Some(vec![1, 2]));
    assert_eq!(xeon(&[("r03c7", 1300), ("r01c7", 1000), ("r02c7", 301)]), None);
    // A part that is absent may hold the rest, but none is more than the whole.
    assert_eq!(xeon(&[("r03c7", 1300), ("r01c7", 0)]), None);
    assert_eq!(xeon(&[("r3cc7", 5), ("r10c7", 9)]), Some(vec![1]));
    assert_eq!(xeon(&[("r3cc7", 5), ("r10c7", 1), ("r18c7", 9)]), Some(vec![2]));
    assert_eq!(xeon(&[("r10c7", 9), ("r10c7:u", 5), ("r10c7:k", 0)]), Some(vec![1, 2]));
    assert_eq!(xeon(&[("r03c7:u", 5), ("r01c7", 9), ("r02c7:c=1:u", 9)]), None);
    let near = [("r0f03", 100), ("r0703", 50), ("r0803", 60)];
    assert_eq!([parts("zen3", false, &near), parts("zen3", true, &near)], [Some(vec![1, 2]), None]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..Default::default() })]

    #[test]
    fn no_choice_of_umasks_overcounts(
        retired: [u32; 8],
        umasks in prop::collection::vec(
            prop_oneof![any::<u8>(), prop::sample::select(&[1, 2, 3, 4, 8, 16, 24, 32, 64, 96, 128][..])],
            0..40,
        ),
    ) {
        let sum = |umask: u8, weights: [u64; 8]| -> u64 {
            (0..8).filter(|bit| umask >> bit & 1 == 1).map(|bit| weights[bit] * u64::from(retired[bit])).sum()
        };
        let truth = u128::from(sum(0xff, [1, 1, 2, 4, 4, 8, 8, 16]));
        let events: Vec<_> = umasks.iter().map(|umask| EventSelect::new(0xc7, *umask)).collect();
        let formula = Formula::flops(model("skylake-x"), Precision::All, &events).unwrap();
        let found = formula.apply(|term| sum(term.select.umask(), [1; 8]));
        prop_assert!(found == truth || (found < truth && !formula.missing().is_empty()));
    }
}
