//! Plans, carried out on the simulated PMU.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rondo_core::pmu::{
    Allowed, Counting, Cpu, Error, EventSelect, Formula, Model, Plan, Quantity, Reading, Registers,
};

use crate::simulated::{Fault, Pmu};
use crate::{event, model};

fn plan(cpu: &Cpu, events: &[&str]) -> Result<Plan, Error> {
    Plan::new(cpu, &events.iter().map(|text| event(cpu.model, text)).collect::<Vec<_>>())
}

fn writes(cpu: &str, events: &[&str]) -> Vec<(u32, u64)> {
    let plan = plan(&Cpu::named(cpu).unwrap(), events).unwrap();
    plan.writes(0).iter().map(|write| (write.msr, write.value)).collect()
}

#[test]
fn the_writes_are_those_of_the_manuals() {
    let halt = [(0x38f, 0), (0x186, 0), (0x38d, 0)];
    let start = [(0xc1, 0), (0x186, 0x4110c7), (0x309, 0), (0x38d, 3), (0x38f, 1 << 32 | 1)];
    assert_eq!(writes("broadwell", &["r10c7", "instructions:uk"]), [&halt[..], &start].concat());

    let halt = [(0xc001_0200, 0), (0xc001_0202, 0)];
    let merge = [(0xc001_0203, 0), (0xc001_0202, 0xf_0040_00ff)];
    let flops = [(0xc001_0201, 0), (0xc001_0200, 0x410f03)];
    assert_eq!(writes("zen2", &["fp_ret_sse_avx_ops.all"]), [halt, merge, flops].concat());
    assert_eq!(writes("zen4", &["fp_ret_sse_avx_ops.all"]).last(), Some(&(0xc000_0301, 3)));
}

#[test]
fn all_flops_need_four_counters_or_five_with_avx512() {
    for (name, smt, events, rounds) in [
        ("broadwell", true, 4, 1),
        ("skylake-x", true, 5, 2),
        ("skylake-x", false, 5, 1),
        ("sapphirerapids", true, 5, 1),
        ("zen4", true, 1, 1),
        ("zen5", true, 1, 1),
    ] {
        let formula = Formula::measuring(model(name), Quantity::Flops).unwrap();
        let selects: Vec<_> = formula.terms().iter().map(|term| term.select).collect();
        let plan = Plan::new(&Cpu::typical(model(name), smt), &selects).unwrap();
        assert_eq!((selects.len(), plan.rounds()), (events, rounds), "{name}");
    }
}

#[test]
fn a_plan_for_absent_counters_faults_and_changes_nothing() {
    let pmu = Pmu::new(Cpu::typical(model("skylake"), true));
    assert_eq!((&pmu).write(0x18a, 0x6310c7), Err(Fault(0x18a)));
    let found = pmu.registers.borrow().clone();
    let five = ["r01c7", "r02c7", "r04c7", "r08c7", "r10c7"];
    let for_eight = plan(&Cpu::typical(model("skylake"), false), &five).unwrap();
    assert_eq!(Counting::start(for_eight, &pmu, 0).err(), Some(Fault(0x18a)));
    assert_eq!(*pmu.registers.borrow(), found);
}

#[test]
fn what_cannot_be_placed_is_refused() {
    let mut zen = Cpu::named("zen3").unwrap();
    assert_eq!(plan(&zen, &["merge"]), Err(Error::Merge));
    assert_eq!(plan(&zen, &["cycles"; 33]), Err(Error::TooManyEvents(33)));
    zen.general = 1;
    assert_eq!(plan(&zen, &["rf03"]), Err(Error::NoCounter(EventSelect(0xf03), Allowed::Paired)));
}

#[test]
fn an_event_that_never_had_a_counter_is_not_zero() {
    assert_eq!(Reading { value: 0, enabled: 9, running: 0 }.scaled(), None);
    assert_eq!(Reading { value: 5, enabled: 9, running: 3 }.scaled(), Some(15));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..Default::default() })]

    /// Each event happens at a steady rate that wraps its counter every few readings.
    #[test]
    fn any_events_are_counted_through_wraps_and_rounds_and_the_pmu_is_restored(
        model in prop::sample::select(Model::all().collect::<Vec<_>>()),
        smt: bool,
        picks in prop::collection::vec(any::<prop::sample::Index>(), 1..20),
    ) {
        let cpu = Cpu::typical(model, smt);
        let table: Vec<_> = model.events().filter(|event| event.allowed != Allowed::Odd).collect();
        let events: Vec<_> = picks.iter().map(|pick| pick.get(&table).select()).collect();
        let plan = Plan::new(&cpu, &events).unwrap();
        let rate = |select| (1 << 46) + model.perf_config(select).unwrap();
        let mut configs: Vec<_> = events.iter().map(|e| model.perf_config(*e).unwrap()).collect();
        configs.sort();
        configs.dedup();

        let pmu = Pmu::new(cpu);
        let found = pmu.registers.borrow().clone();
        let mut counting = Counting::start(plan.clone(), &pmu, 0).unwrap();
        let ticks = 7 * plan.rounds() as u64;
        for now in 1..=ticks {
            for config in &configs {
                pmu.happen(config & 0xff, config >> 8, rate(EventSelect(*config)));
            }
            counting.rotate(now).unwrap();
        }
        for (select, reading) in events.iter().zip(counting.read(ticks).unwrap()) {
            prop_assert_eq!(reading.scaled(), Some(ticks * rate(*select)), "{}", select);
            prop_assert_eq!(reading.is_whole(), plan.rounds() == 1);
        }
        drop(counting);
        prop_assert_eq!(&*pmu.registers.borrow(), &found);
    }
}
