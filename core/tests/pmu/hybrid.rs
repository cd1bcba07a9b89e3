//! CPUs with several kinds of core.

use rondo_core::pmu::{CoreKind, Counter, Cpu, Error, EventSelect, Finding, Reading, diagnose};

use crate::model;

#[test]
fn an_event_goes_to_the_kinds_of_core_on_which_it_means_the_same() {
    let on_both = |text| {
        [CoreKind::Performance, CoreKind::Efficiency].map(|kind| {
            let select = EventSelect::parse_for_kind(text, model("meteorlake-e"), kind);
            select.map(|select| select.map(|select| select.0))
        })
    };
    let [big, small] = ["meteorlake-p", "meteorlake-e"].map(model);
    assert_eq!(on_both("rc4"), [Ok(Some(0xc4)); 2]);
    assert_eq!(on_both("r10c7"), [Ok(Some(0x10c7)), Err(Error::CodeOfAnotherKind(small))]);
    assert_eq!(on_both("r1234"), [Ok(Some(0x1234)), Err(Error::CodeOfAnotherKind(small))]);
    assert_eq!(on_both("r3c8"), [Err(Error::CodeOfAnotherKind(big)), Ok(Some(0x3c8))]);
    assert_eq!(on_both("fp_flops_retired.all"), [Err(Error::UnknownEvent(big)), Ok(Some(0x3c8))]);
    assert_eq!(on_both("CPU_ATOM/r10c7/"), [Ok(None), Ok(Some(0x10c7))]);
}

#[test]
fn only_time_lost_on_its_own_kind_of_core_is_scaled_up() {
    let reading = |value, enabled, running| Reading { value, enabled, running };
    // The thread spent 40 of its 100 on this kind of core.
    let presence = reading(0, 100, 40);
    let count = |event: Reading| event.without_time_elsewhere(presence).scaled();
    assert_eq!(count(reading(7, 100, 40)), Some(7));
    assert_eq!(count(reading(7, 100, 20)), Some(14));
    assert_eq!(count(reading(0, 100, 0)), None);
    // Read a little earlier or later, on this kind of core or on another.
    assert_eq!([reading(7, 97, 37), reading(7, 103, 40)].map(count), [Some(7); 2]);
    assert_eq!(reading(0, 100, 0).without_time_elsewhere(reading(0, 99, 0)), Reading::default());
}

#[test]
fn lion_cove_has_ten_counters() {
    let cpu = Cpu::named("lunarlake").unwrap();
    let is_absent = |index| {
        let mut findings = diagnose(&cpu, EventSelect(0x4110c7), Some(Counter::General(index)));
        findings.any(|finding| matches!(finding, Finding::Absent(..)))
    };
    assert_eq!([7, 9, 10].map(is_absent), [false, false, true]);
}
