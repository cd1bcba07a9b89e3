//! The microarchitectures and their events.
//!
//! The facts come from Intel's perfmon tables, Linux, libpfm and LIKWID. The files in
//! `core/tests/pmu/data` give the source of each, and the tests hold these tables to them.

mod amd;
mod intel;

use core::ops::RangeInclusive;

pub(super) use intel::FORMER_NAMES;

use super::CoreKind::{Efficiency, Performance};
use super::event::Counts;
use super::{Allowed, CoreKind, Event, Model};

bitflags::bitflags! {
    /// A set of core designs. Models of one design have the same events.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Cores: u32 {
        const SNB = 1 << 0;
        const IVB = 1 << 1;
        const HSW = 1 << 2;
        const BDW = 1 << 3;
        const SKL = 1 << 4;
        const SKX = 1 << 5;
        const ICL = 1 << 6;
        const ICX = 1 << 7;
        const SPR = 1 << 8;
        const ADL_P = 1 << 9;
        const ADL_E = 1 << 10;
        const OTHER_INTEL = 1 << 11;
        const ZEN1 = 1 << 12;
        const ZEN2 = 1 << 13;
        const ZEN3 = 1 << 14;
        const ZEN4 = 1 << 15;
        const ZEN5 = 1 << 16;
        const OTHER_AMD = 1 << 17;
        /// Crestmont, Skymont and Darkmont: the efficiency cores from Meteor Lake on.
        const CMT = 1 << 18;
        /// Lion Cove and Cougar Cove: the performance cores from Lunar Lake on.
        const LNC = 1 << 19;
        /// Panther Cove and Coyote Cove, of Diamond Rapids and Nova Lake.
        const PNC = 1 << 20;
        const NVL_E = 1 << 21;
    }
}

/// The union of the named sets, in a constant.
macro_rules! cores {
    ($($name:ident)|+) => { Cores::empty()$(.union(Cores::$name))+ };
}
use cores;

impl Cores {
    pub(super) const BEFORE_ICL: Self = cores!(SNB | IVB | HSW | BDW | SKL | SKX);
    pub(super) const FROM_ICL: Self = cores!(ICL | ICX | SPR | ADL_P);
    pub(super) const FROM_LNC: Self = cores!(LNC | PNC);
    pub(super) const FP_ARITH: Self = cores!(BDW | SKL | SKX | FROM_ICL | FROM_LNC);
    pub(super) const ATOM: Self = cores!(ADL_E | CMT | NVL_E);
    pub(super) const INTEL: Self = cores!(BEFORE_ICL | FROM_ICL | FROM_LNC | ATOM | OTHER_INTEL);
    pub(super) const ZEN: Self = cores!(ZEN1 | ZEN2 | ZEN3 | ZEN4 | ZEN5);
    pub(super) const AMD: Self = cores!(ZEN | OTHER_AMD);
}

const fn event(
    name: &'static str,
    code: u16,
    umask: u8,
    allowed: Allowed,
    counts: Counts,
    cores: Cores,
) -> Event {
    Event { name, code, umask, allowed, counts, cores }
}

pub(super) fn events() -> impl Iterator<Item = &'static Event> + Clone {
    intel::EVENTS.iter().chain(amd::EVENTS)
}

const fn model(
    name: &'static str,
    title: &'static str,
    cores: Cores,
    family: u16,
    numbers: &'static [RangeInclusive<u8>],
) -> Model {
    Model { name, title, cores, family, numbers, kind: None }
}

/// One kind of core of a hybrid CPU.
const fn hybrid(kind: CoreKind, model: Model) -> Model {
    Model { kind: Some(kind), ..model }
}

macro_rules! each {
    ($($number:literal),+) => { &[$($number..=$number),+] };
}

#[rustfmt::skip]
pub(super) static MODELS: &[Model] = &[
    model("sandybridge",    "Sandy Bridge",      Cores::SNB,   6, each![0x2a]),
    model("sandybridge-ep", "Sandy Bridge-EP",   Cores::SNB,   6, each![0x2d]),
    model("ivybridge",      "Ivy Bridge",        Cores::IVB,   6, each![0x3a]),
    model("ivybridge-ep",   "Ivy Bridge-EP",     Cores::IVB,   6, each![0x3e]),
    model("haswell",        "Haswell",           Cores::HSW,   6, each![0x3c, 0x45, 0x46]),
    model("haswell-ep",     "Haswell-EP",        Cores::HSW,   6, each![0x3f]),
    model("broadwell",      "Broadwell",         Cores::BDW,   6, each![0x3d, 0x47]),
    model("broadwell-ep",   "Broadwell-EP",      Cores::BDW,   6, each![0x4f]),
    model("broadwell-de",   "Broadwell-DE",      Cores::BDW,   6, each![0x56]),
    model("skylake",        "Skylake",           Cores::SKL,   6, each![0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6]),
    model("skylake-x",      "Skylake-X",         Cores::SKX,   6, each![0x55]),
    model("cascadelake-x",  "Cascade Lake-X",    Cores::SKX,   6, each![0x55]),
    model("icelake",        "Ice Lake",          Cores::ICL,   6, each![0x7d, 0x7e]),
    model("icelake-x",      "Ice Lake-X",        Cores::ICX,   6, each![0x6a, 0x6c]),
    model("tigerlake",      "Tiger Lake",        Cores::ICL,   6, each![0x8c, 0x8d]),
    model("rocketlake",     "Rocket Lake",       Cores::ICL,   6, each![0xa7]),
    model("sapphirerapids", "Sapphire Rapids",   Cores::SPR,   6, each![0x8f]),
    model("emeraldrapids",  "Emerald Rapids",    Cores::SPR,   6, each![0xcf]),
    model("graniterapids",  "Granite Rapids",    Cores::SPR,   6, each![0xad, 0xae]),
    hybrid(Performance, model("alderlake-p",   "Alder Lake P-core",   Cores::ADL_P, 6,  each![0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xd7])),
    hybrid(Efficiency,  model("alderlake-e",   "Alder Lake E-core",   Cores::ADL_E, 6,  each![0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xbe])),
    hybrid(Performance, model("meteorlake-p",  "Meteor Lake P-core",  Cores::ADL_P, 6,  each![0xaa, 0xac, 0xb5])),
    hybrid(Efficiency,  model("meteorlake-e",  "Meteor Lake E-core",  Cores::CMT,   6,  each![0xaa, 0xac, 0xb5])),
    hybrid(Performance, model("lunarlake-p",   "Lunar Lake P-core",   Cores::LNC,   6,  each![0xbd])),
    hybrid(Efficiency,  model("lunarlake-e",   "Lunar Lake E-core",   Cores::CMT,   6,  each![0xbd])),
    hybrid(Performance, model("arrowlake-p",   "Arrow Lake P-core",   Cores::LNC,   6,  each![0xc5, 0xc6])),
    hybrid(Efficiency,  model("arrowlake-e",   "Arrow Lake E-core",   Cores::CMT,   6,  each![0xc5, 0xc6])),
    hybrid(Performance, model("pantherlake-p", "Panther Lake P-core", Cores::LNC,   6,  each![0xcc, 0xd5, 0xe5])),
    hybrid(Efficiency,  model("pantherlake-e", "Panther Lake E-core", Cores::CMT,   6,  each![0xcc, 0xd5, 0xe5])),
    hybrid(Performance, model("novalake-p",    "Nova Lake P-core",    Cores::PNC,   18, each![0x01, 0x03])),
    hybrid(Efficiency,  model("novalake-e",    "Nova Lake E-core",    Cores::NVL_E, 18, each![0x01, 0x03])),
    model("sierraforest",     "Sierra Forest",     Cores::CMT, 6,  each![0xaf]),
    model("grandridge",       "Grand Ridge",       Cores::CMT, 6,  each![0xb6]),
    model("clearwaterforest", "Clearwater Forest", Cores::CMT, 6,  each![0xdd]),
    model("diamondrapids",    "Diamond Rapids",    Cores::PNC, 19, each![0x01]),
    model("intel", "an unlisted Intel CPU", Cores::OTHER_INTEL, 0, &[]),
    model("zen1", "Zen 1", Cores::ZEN1, 0x17, &[0x00..=0x2f, 0x50..=0x5f]),
    model("zen2", "Zen 2", Cores::ZEN2, 0x17, &[0x30..=0x4f, 0x60..=0x7f, 0x90..=0x91, 0xa0..=0xaf]),
    model("zen3", "Zen 3", Cores::ZEN3, 0x19, &[0x00..=0x0f, 0x20..=0x5f]),
    model("zen4", "Zen 4", Cores::ZEN4, 0x19, &[0x10..=0x1f, 0x60..=0xaf]),
    model("zen5", "Zen 5", Cores::ZEN5, 0x1a, &[0x00..=0x2f, 0x40..=0x4f, 0x60..=0x7f]),
    model("amd", "an unlisted AMD CPU", Cores::OTHER_AMD, 0, &[]),
];
