//! Any text is refused as an event or reads back from its word, and any events on any PMU get
//! counters that exist, suit them and are theirs alone.
#![no_main]

use rondo_core::pmu::*;

#[derive(Debug, arbitrary::Arbitrary)]
enum Pick<'a> {
    Text(&'a str),
    /// A name from the table, with text around it.
    Named(&'a str, u8, &'a str),
    Word(u64),
}

#[derive(Debug, arbitrary::Arbitrary)]
struct Input<'a> {
    model: u8,
    smt: bool,
    /// The general and the fixed counters that a hypervisor hides.
    hidden: (u8, u8),
    picks: Vec<Pick<'a>>,
}

fn nth<T>(items: impl Iterator<Item = T> + Clone, at: u8) -> T {
    items.cycle().nth(at.into()).unwrap()
}

libfuzzer_sys::fuzz_target!(|input: Input| {
    let model = nth(Model::all(), input.model);
    let mut cpu = Cpu::typical(model, input.smt);
    cpu.general -= input.hidden.0 % (cpu.general + 1);
    cpu.fixed -= input.hidden.1 % (cpu.fixed + 1);
    let parse = |text: &str| {
        EventSelect::parse(text, model).inspect_err(|error| drop(error.to_string())).ok()
    };
    let select = |pick: &Pick| match *pick {
        Pick::Text(text) => parse(text),
        Pick::Named(before, at, after) => {
            parse(&[before, nth(model.events(), at).name, after].concat())
        }
        Pick::Word(word) => Some(EventSelect(word)),
    };
    let selects: Vec<_> = input.picks.iter().take(MAX_EVENTS + 1).filter_map(select).collect();
    for &select in &selects {
        assert_eq!(parse(&select.to_string()), Some(select));
        diagnose(&cpu, select, Some(Counter::General(input.hidden.0)))
            .for_each(|found| drop(found.to_string()));
    }
    for pick in &input.picks {
        if let Pick::Text(text) = pick {
            assert!(
                Model::named(text).ok().is_none_or(|named| Model::named(named.name) == Ok(named))
            );
        }
    }
    // Counts that are all zero never contradict each other.
    let zeros: Vec<_> = selects.iter().map(|select| Observed::new(*select, 0, false)).collect();
    assert_eq!(Contradiction::find(model, &zeros, 0), None);
    if let Ok(formula) = Formula::flops(model, Precision::All, &selects) {
        for term in formula.terms() {
            assert_eq!(model.weigh(selects[term.index]).unwrap().flops, term.weight);
        }
    }

    let Ok(plan) = Plan::new(&cpu, &selects) else {
        let fits_alone = |select: &EventSelect| Plan::new(&cpu, &[*select]).is_ok();
        return assert!(selects.len() > MAX_EVENTS || !selects.iter().all(fits_alone));
    };
    assert_eq!(plan.slots().len(), selects.len());
    let mut taken = Vec::new();
    for (slot, select) in plan.slots().iter().zip(&selects) {
        assert_eq!((slot.select.code(), slot.select.umask()), (select.code(), select.umask()));
        for counter in [slot.counter].into_iter().chain(slot.merge) {
            assert!(cpu.has(counter) && !taken.contains(&(slot.round, counter)));
            taken.push((slot.round, counter));
        }
        if let Counter::General(_) = slot.counter {
            assert!(
                !diagnose(&cpu, slot.select, Some(slot.counter)).any(|found| found.reads_zero())
            );
            let start =
                Write { msr: slot.counter.select_msr(model.vendor()), value: slot.select.0 };
            assert!(plan.writes(slot.round).contains(&start));
        }
    }
});
