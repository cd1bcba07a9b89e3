//! Intel's events. The floating-point ones count instructions, and an FMA twice.

use super::{Cores, cores, event};
use crate::pmu::Allowed::{Any, FirstFour, Fixed};
use crate::pmu::Event;
use crate::pmu::Precision::{All, Double, Half, Single};
use crate::pmu::Quantity::*;
use crate::pmu::event::Counts::{Flops, Mixed, Portable};

#[rustfmt::skip]
pub(super) static EVENTS: &[Event] = &[
    // An event for the general counters comes before its twin on a fixed one.
    event("INST_RETIRED.ANY_P",           0xc0, 0x00, Any,      Portable(Instructions), cores!(INTEL)),
    event("INST_RETIRED.ANY",             0x00, 0x01, Fixed(0), Portable(Instructions), cores!(INTEL)),
    event("CPU_CLK_UNHALTED.THREAD_P",    0x3c, 0x00, Any,      Portable(Cycles),       cores!(INTEL)),
    event("CPU_CLK_UNHALTED.THREAD",      0x00, 0x02, Fixed(1), Portable(Cycles),       cores!(INTEL)),
    event("CPU_CLK_UNHALTED.REF_TSC",     0x00, 0x03, Fixed(2), Portable(RefCycles),    cores!(INTEL)),
    event("BR_INST_RETIRED.ALL_BRANCHES", 0xc4, 0x00, Any,      Portable(Branches),     cores!(INTEL)),
    event("BR_MISP_RETIRED.ALL_BRANCHES", 0xc5, 0x00, Any,      Portable(BranchMisses), cores!(INTEL)),
    event("LONGEST_LAT_CACHE.MISS",       0x2e, 0x41, Any,      Portable(LlcMisses),    cores!(INTEL)),

    event("LONGEST_LAT_CACHE.REFERENCE",   0x2e, 0x4f, Any,       Portable(LlcReferences), cores!(BEFORE_ICL | ICX | SPR | ADL_P | FROM_LNC | ATOM | OTHER_INTEL)),
    event("L1D.REPLACEMENT",               0x51, 0x01, Any,       Portable(L1dFills),      cores!(BEFORE_ICL)),
    event("L1D.REPLACEMENT",               0x51, 0x01, FirstFour, Portable(L1dFills),      cores!(FROM_ICL)),
    event("L1D.L1_REPLACEMENT",            0x51, 0x04, Any,       Portable(L1dFills),      cores!(FROM_LNC)),
    event("MEM_LOAD_UOPS_RETIRED.L1_MISS", 0xd1, 0x08, FirstFour, Portable(L1dLoadMisses), cores!(IVB | HSW | BDW)),
    event("MEM_LOAD_UOPS_RETIRED.L1_MISS", 0xd1, 0x08, Any,       Portable(L1dLoadMisses), cores!(ADL_E)),
    event("MEM_LOAD_RETIRED.L1_MISS",      0xd1, 0x08, FirstFour, Portable(L1dLoadMisses), cores!(SKL | SKX | FROM_ICL)),

    event("FP_COMP_OPS_EXE.X87",               0x10, 0x01, Any, Mixed,            cores!(SNB | IVB)),
    event("FP_COMP_OPS_EXE.SSE_PACKED_DOUBLE", 0x10, 0x10, Any, Flops(2, Double), cores!(SNB | IVB)),
    event("FP_COMP_OPS_EXE.SSE_SCALAR_SINGLE", 0x10, 0x20, Any, Flops(1, Single), cores!(SNB | IVB)),
    event("FP_COMP_OPS_EXE.SSE_PACKED_SINGLE", 0x10, 0x40, Any, Flops(4, Single), cores!(SNB | IVB)),
    event("FP_COMP_OPS_EXE.SSE_SCALAR_DOUBLE", 0x10, 0x80, Any, Flops(1, Double), cores!(SNB | IVB)),
    event("SIMD_FP_256.PACKED_SINGLE",         0x11, 0x01, Any, Flops(8, Single), cores!(SNB | IVB)),
    event("SIMD_FP_256.PACKED_DOUBLE",         0x11, 0x02, Any, Flops(4, Double), cores!(SNB | IVB)),
    event("AVX_INSTS.ALL",                     0xc6, 0x07, Any, Mixed,            cores!(HSW)),
    event("UOPS_RETIRED.X87",                  0xc2, 0x02, Any, Mixed,            cores!(ADL_E)),
    event("UOPS_RETIRED.FPDIV",                0xc2, 0x08, Any, Mixed,            cores!(ADL_E)),

    // Broadwell has these on its first four counters only, even when it has eight.
    event("FP_ARITH_INST_RETIRED.SCALAR_DOUBLE",      0xc7, 0x01, FirstFour, Flops(1, Double), cores!(BDW)),
    event("FP_ARITH_INST_RETIRED.SCALAR_SINGLE",      0xc7, 0x02, FirstFour, Flops(1, Single), cores!(BDW)),
    event("FP_ARITH_INST_RETIRED.SCALAR",             0xc7, 0x03, FirstFour, Flops(1, All),    cores!(BDW)),
    event("FP_ARITH_INST_RETIRED.128B_PACKED_DOUBLE", 0xc7, 0x04, FirstFour, Flops(2, Double), cores!(BDW)),
    event("FP_ARITH_INST_RETIRED.128B_PACKED_SINGLE", 0xc7, 0x08, FirstFour, Flops(4, Single), cores!(BDW)),
    event("FP_ARITH_INST_RETIRED.256B_PACKED_DOUBLE", 0xc7, 0x10, FirstFour, Flops(4, Double), cores!(BDW)),
    event("FP_ARITH_INST_RETIRED.4_FLOPS",            0xc7, 0x18, FirstFour, Flops(4, All),    cores!(BDW)),
    event("FP_ARITH_INST_RETIRED.256B_PACKED_SINGLE", 0xc7, 0x20, FirstFour, Flops(8, Single), cores!(BDW)),
    event("FP_ARITH_INST_RETIRED.VECTOR",             0xc7, 0xfc, FirstFour, Mixed,            cores!(BDW)),
    event("FP_ARITH_INST_RETIRED.DOUBLE",             0xc7, 0x15, FirstFour, Mixed,            cores!(BDW)),
    event("FP_ARITH_INST_RETIRED.SINGLE",             0xc7, 0x2a, FirstFour, Mixed,            cores!(BDW)),
    event("FP_ARITH_INST_RETIRED.PACKED",             0xc7, 0x3c, FirstFour, Mixed,            cores!(BDW)),

    event("FP_ARITH_INST_RETIRED.SCALAR_DOUBLE",      0xc7, 0x01, Any, Flops(1, Double),  cores!(SKL | SKX | FROM_ICL)),
    event("FP_ARITH_INST_RETIRED.SCALAR_SINGLE",      0xc7, 0x02, Any, Flops(1, Single),  cores!(SKL | SKX | FROM_ICL)),
    event("FP_ARITH_INST_RETIRED.SCALAR",             0xc7, 0x03, Any, Flops(1, All),     cores!(SKL | SKX | FROM_ICL)),
    event("FP_ARITH_INST_RETIRED.128B_PACKED_DOUBLE", 0xc7, 0x04, Any, Flops(2, Double),  cores!(SKL | SKX | FROM_ICL)),
    event("FP_ARITH_INST_RETIRED.128B_PACKED_SINGLE", 0xc7, 0x08, Any, Flops(4, Single),  cores!(SKL | SKX | FROM_ICL)),
    event("FP_ARITH_INST_RETIRED.256B_PACKED_DOUBLE", 0xc7, 0x10, Any, Flops(4, Double),  cores!(SKL | SKX | FROM_ICL)),
    event("FP_ARITH_INST_RETIRED.4_FLOPS",            0xc7, 0x18, Any, Flops(4, All),     cores!(SKL | SKX | FROM_ICL)),
    event("FP_ARITH_INST_RETIRED.256B_PACKED_SINGLE", 0xc7, 0x20, Any, Flops(8, Single),  cores!(SKL | SKX | FROM_ICL)),
    event("FP_ARITH_INST_RETIRED.VECTOR",             0xc7, 0xfc, Any, Mixed,             cores!(SKL | SKX | FROM_ICL)),
    event("FP_ARITH_INST_RETIRED.512B_PACKED_DOUBLE", 0xc7, 0x40, Any, Flops(8, Double),  cores!(SKX | ICL | ICX | SPR)),
    event("FP_ARITH_INST_RETIRED.512B_PACKED_SINGLE", 0xc7, 0x80, Any, Flops(16, Single), cores!(SKX | ICL | ICX | SPR)),
    // Intel's file for Skylake-X gives this one the umask of 4_FLOPS, by mistake.
    event("FP_ARITH_INST_RETIRED.8_FLOPS",            0xc7, 0x60, Any, Flops(8, All),     cores!(SKX | ICL | ICX | SPR)),

    // These weights are the numbers of lanes, inferred from the names.
    event("FP_ARITH_INST_RETIRED2.SCALAR_HALF",         0xcf, 0x01, Any, Flops(1, Half),  cores!(SPR)),
    event("FP_ARITH_INST_RETIRED2.COMPLEX_SCALAR_HALF", 0xcf, 0x02, Any, Mixed,           cores!(SPR)),
    event("FP_ARITH_INST_RETIRED2.SCALAR",              0xcf, 0x03, Any, Mixed,           cores!(SPR)),
    event("FP_ARITH_INST_RETIRED2.128B_PACKED_HALF",    0xcf, 0x04, Any, Flops(8, Half),  cores!(SPR)),
    event("FP_ARITH_INST_RETIRED2.256B_PACKED_HALF",    0xcf, 0x08, Any, Flops(16, Half), cores!(SPR)),
    event("FP_ARITH_INST_RETIRED2.512B_PACKED_HALF",    0xcf, 0x10, Any, Flops(32, Half), cores!(SPR)),
    event("FP_ARITH_INST_RETIRED2.VECTOR",              0xcf, 0x1c, Any, Mixed,           cores!(SPR)),

    // Panther Cove's other unions have umasks of more than 8 bits, to take in half precision.
    event("FP_ARITH_OPS_RETIRED.SCALAR_DOUBLE",      0xc7, 0x01, Any, Flops(1, Double),  cores!(FROM_LNC)),
    event("FP_ARITH_OPS_RETIRED.SCALAR_SINGLE",      0xc7, 0x02, Any, Flops(1, Single),  cores!(FROM_LNC)),
    event("FP_ARITH_OPS_RETIRED.SCALAR",             0xc7, 0x03, Any, Flops(1, All),     cores!(LNC)),
    event("FP_ARITH_OPS_RETIRED.128B_PACKED_DOUBLE", 0xc7, 0x04, Any, Flops(2, Double),  cores!(FROM_LNC)),
    event("FP_ARITH_OPS_RETIRED.128B_PACKED_SINGLE", 0xc7, 0x08, Any, Flops(4, Single),  cores!(FROM_LNC)),
    event("FP_ARITH_OPS_RETIRED.256B_PACKED_DOUBLE", 0xc7, 0x10, Any, Flops(4, Double),  cores!(FROM_LNC)),
    event("FP_ARITH_OPS_RETIRED.4_FLOPS",            0xc7, 0x18, Any, Flops(4, All),     cores!(FROM_LNC)),
    event("FP_ARITH_OPS_RETIRED.256B_PACKED_SINGLE", 0xc7, 0x20, Any, Flops(8, Single),  cores!(FROM_LNC)),
    event("FP_ARITH_OPS_RETIRED.512B_PACKED_DOUBLE", 0xc7, 0x40, Any, Flops(8, Double),  cores!(PNC)),
    event("FP_ARITH_OPS_RETIRED.512B_PACKED_SINGLE", 0xc7, 0x80, Any, Flops(16, Single), cores!(PNC)),
    event("FP_ARITH_OPS_RETIRED.VECTOR",             0xc7, 0x3c, Any, Mixed,             cores!(LNC)),
    event("FP_ARITH_OPS_RETIRED.VECTOR_128B",        0xc7, 0x0c, Any, Mixed,             cores!(LNC)),
    event("FP_ARITH_OPS_RETIRED.VECTOR_256B",        0xc7, 0x30, Any, Mixed,             cores!(LNC)),

    // These count operations already.
    event("FP_FLOPS_RETIRED.FP64", 0xc8, 0x01, Any, Flops(1, Double), cores!(CMT)),
    event("FP_FLOPS_RETIRED.FP32", 0xc8, 0x02, Any, Flops(1, Single), cores!(CMT)),
    event("FP_FLOPS_RETIRED.ALL",  0xc8, 0x03, Any, Flops(1, All),    cores!(CMT)),
];

/// Names that Intel has deprecated and perf still prints: how they began, how they begin now, and
/// where. Panther Cove is left out because it gives `FP_ARITH_INST_RETIRED` to another event.
pub(in crate::pmu) static FORMER_NAMES: &[(&str, &str, Cores)] = &[
    ("FP_ARITH_INST_RETIRED", "FP_ARITH_OPS_RETIRED", Cores::LNC),
    ("FP_FLOPS_RETIRED.DP", "FP_FLOPS_RETIRED.FP64", Cores::CMT),
    ("FP_FLOPS_RETIRED.SP", "FP_FLOPS_RETIRED.FP32", Cores::CMT),
];
