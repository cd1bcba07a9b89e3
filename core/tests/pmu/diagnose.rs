//! Why a word reads zero.

use rondo_core::pmu::{Allowed, Counter, Cpu, Error, EventSelect, Finding, Vendor, diagnose};

use crate::model;

fn findings(cpu: &str, smt: bool, word: u64, counter: u8) -> Vec<Finding> {
    let cpu = Cpu::typical(model(cpu), smt);
    diagnose(&cpu, EventSelect(word), Some(Counter::General(counter))).collect()
}

#[test]
fn counter_4_of_a_broadwell_never_counts_flops() {
    let (xeon, counter) = (model("broadwell-ep"), Counter::General(4));
    let expected = [
        Finding::AbsentWithSmt(counter, xeon),
        Finding::WrongCounter(Allowed::FirstFour, xeon),
        Finding::AnyThread(true),
        Finding::GlobalEnable(Vendor::Intel, Some(counter)),
    ];
    assert_eq!(findings("broadwell-ep", true, 0x6310c7, 4), expected);
    assert_eq!(findings("broadwell-ep", false, 0x6310c7, 4), expected[1..]);
    assert_eq!(findings("skylake", false, 0x6310c7, 4), expected[2..]);
    assert!(!findings("broadwell-ep", true, 0x6310c7, 3).iter().any(Finding::reads_zero));
}

#[test]
fn other_mistakes_are_found() {
    let haswell = model("haswell");
    let first = |cpu, word, counter| findings(cpu, true, word, counter)[0];
    assert_eq!(first("haswell", 0x4110c7, 0), Finding::NoFlops(Error::NoFlopEvents(haswell)));
    assert_eq!(first("haswell", 0x410100, 0), Finding::Pseudo(0));
    assert_eq!(first("haswell", 0x4100c4, 9), Finding::Absent(Counter::General(9), haswell));
    assert_eq!(first("haswell", 0x1_0041_00c4, 0), Finding::Reserved(1 << 32));
    assert_eq!(first("broadwell", 0x413cc7, 0), Finding::NoFlops(Error::MixedWidths));
    assert_eq!(first("icelake", 0x6110c7, 7), Finding::AnyThread(false));
    assert_eq!(findings("zen2", true, 0xc0, 0), [Finding::Disabled, Finding::NoRing]);
    let odd = Finding::WrongCounter(Allowed::Paired, model("zen2"));
    assert_eq!(findings("zen2", true, 0x410f03, 1), [odd, Finding::NeedsMerge]);
    assert_eq!(findings("zen2", true, EventSelect::MERGE.0, 1), []);
}
