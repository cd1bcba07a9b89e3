//! The tables and the parser, against the files in `data`.

use rondo_core::pmu::{
    CoreKind, Counter, Cpu, Error, EventSelect, Flags, FlopCounting, Model, Vendor,
};

use crate::{event, model};

fn rows(file: &'static str) -> Vec<Vec<&'static str>> {
    file.lines().skip(1).map(|line| line.split('\t').collect()).collect()
}

fn number(text: &str) -> u64 {
    text.strip_prefix("0x").map_or(text.parse(), |hex| u64::from_str_radix(hex, 16)).unwrap()
}

fn range(text: &str) -> std::ops::RangeInclusive<u64> {
    let (low, high) = text.split_once('-').unwrap_or((text, text));
    number(low)..=number(high)
}

#[test]
fn encodings_agree_with_libpfm() {
    let rows = rows(include_str!("data/libpfm-encodings.tsv"));
    assert_eq!(rows.len(), 933);
    for row in rows {
        let name = match row[1] {
            "(modifier test)" => (row[3].split_once("::").unwrap().1)
                .replace("FP_ARITH:", "FP_ARITH_INST_RETIRED:")
                .replace("RETIRED_INSTRUCTIONS", "ex_ret_instr")
                .replace("RETIRED_FUSED_INSTRUCTIONS", "cpu/event=0x1d0/"),
            name => name.to_owned(),
        };
        let word = event(model(row[0]), &format!("{name}:{}", row[2])).with(Flags::EN);
        assert_eq!(word.0, number(row[4]) & !Flags::INT.bits(), "{row:?}");
    }
}

#[test]
fn every_event_has_its_published_code_counters_and_weight() {
    let rows = rows(include_str!("data/events.tsv"));
    for row in &rows {
        let model = model(row[0]);
        let select = event(model, row[1]);
        assert_eq!(u64::from(select.code()), number(row[2]), "{row:?}");
        assert_eq!(u64::from(select.umask()), number(row[3]), "{row:?}");
        assert_eq!(model.event(select).unwrap().name, row[1]);

        for (smt, published) in [(true, row[5]), (false, row[6])] {
            let expected: Vec<_> = match published.strip_prefix("fixed") {
                Some(index) => vec![Counter::Fixed(number(index) as u8)],
                None => (published.trim_end_matches("+merge").split(',').flat_map(range))
                    .filter(|index| *index < 8) // Plans use no more.
                    .map(|index| Counter::General(index as u8))
                    .collect(),
            };
            let usable: Vec<_> = ((0..16).map(Counter::General).chain((0..8).map(Counter::Fixed)))
                .filter(|counter| Cpu::typical(model, smt).has(*counter))
                .filter(|counter| model.allowed(select).includes(*counter))
                .collect();
            assert_eq!(usable, expected, "{row:?}");
        }

        let weight = model.weigh(select).ok();
        assert_eq!(weight.map(|weight| weight.flops), row[7].parse().ok(), "{row:?}");
        if let Some(weight) = weight {
            let precision = match row[8] {
                "dp" => "double",
                "sp" => "single",
                "hp" => "half",
                "bf16" => "bfloat16",
                other => other,
            };
            assert_eq!(weight.precision.to_string(), precision, "{row:?}");
        }
        if let Some(quantity) = model.event(select).unwrap().quantity() {
            assert_eq!(quantity.name(), row[9].trim_end_matches("-proxy"));
        }
    }
    let listed = Model::all().filter(|model| !model.is_generic()).flat_map(Model::events);
    assert_eq!(listed.count(), rows.len());
}

/// A CPU whose CPUID has the leaves in `leaves`, and rubbish above its highest.
fn identify(vendor: &str, eax: u32, highest: u32, leaves: &[(u32, [u32; 4])]) -> Cpu {
    let word = |at: usize| u32::from_le_bytes(vendor.as_bytes()[at..at + 4].try_into().unwrap());
    Cpu::identify(|leaf| match leaves.iter().find(|(known, _)| *known == leaf) {
        Some((_, registers)) => *registers,
        None if leaf == 0 => [highest, word(0), word(8), word(4)],
        None if leaf == 1 => [eax, 0, 0, 0],
        None if leaf == 0x8000_0000 => [0x8000_0008, 0, 0, 0],
        None if leaf <= highest => [0; 4],
        None => [0x2030_0805; 4],
    })
}

#[test]
fn every_published_signature_is_identified() {
    for row in rows(include_str!("data/models.tsv")) {
        let family = number(row[1]) as u32;
        let core_type = if row[4].ends_with("lake-e") { 0x20 } else { 0x40 };
        for number in range(row[2]).map(|number| number as u32) {
            for stepping in range(&row[3].replace("any", "0-15")) {
                let eax = family.saturating_sub(15) << 20
                    | (number >> 4) << 16
                    | family.min(15) << 8
                    | (number & 15) << 4
                    | stepping as u32;
                let cpu = identify(row[0], eax, 0x20, &[(0x1a, [core_type << 24, 0, 0, 0])]);
                assert_eq!(cpu.model.name, row[4], "{eax:#x}");
            }
        }
        let model = model(row[4]);
        let counters =
            [model.general_counters(true), model.general_counters(false), model.fixed_counters()];
        assert_eq!(counters.map(|count| count.to_string()), row[5..8]);
        let counting = match row[8] {
            "exact" => FlopCounting::Exact,
            "overcounts" => FlopCounting::Overcounts,
            _ => FlopCounting::Absent,
        };
        assert_eq!(model.flop_counting(), counting, "{row:?}");
    }
}

#[test]
fn cpuid_is_trusted_over_the_table_but_not_above_its_highest_leaf() {
    let xeon = |highest, leaves| identify("GenuineIntel", 0x406f1, highest, leaves);
    let smt_off = xeon(0x14, &[(0xa, [0x0730_0803, 0, 0, 0x603])]);
    assert_eq!((smt_off.model.name, smt_off.general, smt_off.fixed), ("broadwell-ep", 8, 3));
    assert!(smt_off.any_thread && !xeon(0x14, &[(0xa, [0x0730_0803, 0, 0, 0x8603])]).any_thread);
    for hidden in [xeon(0x14, &[]), xeon(9, &[])] {
        assert_eq!((hidden.general, hidden.fixed, hidden.global_control), (0, 0, false));
    }

    let epyc = |leaves| identify("AuthenticAMD", 0xa10f11, 0x10, leaves);
    let counters = |cpu: Cpu| (cpu.model.name, cpu.general, cpu.global_control);
    assert_eq!(counters(epyc(&[(0x8000_0001, [0; 4])])), ("zen4", 0, false));
    assert_eq!(counters(epyc(&[(0x8000_0001, [0, 0, 1 << 23, 0])])), ("zen4", 6, false));
    let v2 = [(0x8000_0000, [0x8000_0028, 0, 0, 0]), (0x8000_0022, [1, 5, 0, 0])];
    assert_eq!(counters(epyc(&v2)), ("zen4", 5, true));
    assert_eq!(identify("AuthenticAMD", 0xc00f00, 0x10, &[]).model.name, "amd");
    assert_eq!(identify("GenuineIntel", 0xf06f0, 0x23, &[]).model.name, "intel");
}

#[test]
fn a_hybrid_cpu_is_the_same_from_either_kind_of_core() {
    let kinds = |eax, core_type: u32| {
        let leaves = [(0x1a, [core_type << 24, 0, 0, 0]), (0xa, [0x0730_0805, 0, 0, 0x8603])];
        let cpu = identify("GenuineIntel", eax, 0x23, &leaves);
        let of_kind = CoreKind::ALL.iter().map(|kind| cpu.of_kind(*kind).model.name);
        of_kind.collect::<Vec<_>>()
    };
    for core_type in [0x20, 0x40] {
        assert_eq!(kinds(0xc0652, core_type), ["arrowlake-p", "arrowlake-e", "arrowlake-e"]);
    }
    // Alder Lake-N has only E-cores.
    assert_eq!(kinds(0xb06e0, 0x20), ["alderlake-e"; 3]);
}

#[test]
fn every_spelling_of_an_event_gives_one_word() {
    let xeon = model("Broadwell EP");
    for text in [
        "FP_ARITH_INST_RETIRED.256B_PACKED_DOUBLE:u",
        " fp_arith_inst_retired:256b_packed_double:U ",
        "FP_ARITH_INST_RETIRED_256B_PACKED_DOUBLE:u=1:k=0",
        "r10c7:u",
        "R5310C7:upp",
        "0x110C7",
        "cpu/event=0xc7,umask=16,name=avx/u",
        "cpu_core/fp_arith_inst_retired.256b_packed_double/u",
        "cpu/config=0x10c7/:u",
        "cpu_core/fp_arith_inst_retired.256b_packed_double:u/",
        "cpu_core/r10c7:uH/",
        "cpu_core/event=0xc7,umask=0x10:u/",
    ] {
        assert_eq!(event(xeon, text), EventSelect(0x110c7), "{text}");
    }
    assert_eq!(event(xeon, "cpu/instructions,cmask=2,inv/"), EventSelect(0x0280_00c0));
    assert_eq!(event(xeon, "cpu/instructions:c=2/k"), EventSelect(0x0202_00c0));
    assert_eq!(event(model("lunarlake"), "fp_arith_inst_retired.scalar"), EventSelect(0x3c7));
    assert_eq!(event(model("sierraforest"), "fp_flops_retired.dp"), EventSelect(0x1c8));
    assert!(EventSelect::parse("fp_arith_inst_retired.scalar_double", model("dmr")).is_err());
    let error = |text| EventSelect::parse(text, xeon).unwrap_err();
    assert_eq!(error("cpu/event=0x1c7/"), Error::Field("event code", 0xff));
    assert_eq!(error("branches:c=256"), Error::Field("threshold", 0xff));
    assert_eq!(error("0x10000000000000000"), Error::Field("word", u64::MAX));
    assert_eq!([error(""), error("cpu/event=1"), error("cpu/evnt=1/")], [Error::Syntax; 3]);
    assert_eq!(error("ex_ret_instr"), Error::UnknownEvent(xeon));
    assert_eq!(model("Cascade Lake").name, "cascadelake-x");
    assert_eq!([Model::named("zen"), Model::named("")], [Err(Error::UnknownCpu); 2]);
}

#[test]
fn addresses_name_their_counter() {
    for (msr, vendor, counter) in [
        (0x18a, Vendor::Intel, Counter::General(4)),
        (0xc5, Vendor::Intel, Counter::General(4)),
        (0x4c1, Vendor::Intel, Counter::General(0)),
        (0x30a, Vendor::Intel, Counter::Fixed(1)),
        (0xc001_0204, Vendor::Amd, Counter::General(2)),
        (0xc001_020b, Vendor::Amd, Counter::General(5)),
    ] {
        assert_eq!(Counter::from_msr(msr), Some((vendor, counter)));
    }
    assert_eq!(Counter::from_msr(0x38f), None);
    assert_eq!(Counter::from_rdpmc_selector(0x4000_0002), Some(Counter::Fixed(2)));
    assert_eq!(Counter::from_rdpmc_selector(0x100), None);

    let skylake = model("skylake");
    let config = |text| skylake.perf_config(event(skylake, text)).unwrap();
    let events = ["inst_retired.any", "cpu_clk_unhalted.thread", "ref-cycles", "0x6310c7"];
    assert_eq!(events.map(config), [0xc0, 0x3c, 0x300, 0x10c7]);
    assert_eq!(model("zen2").perf_config(EventSelect::MERGE), Err(Error::Merge));
}
