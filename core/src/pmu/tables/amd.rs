//! AMD's events. The floating-point ones count operations.

use super::{Cores, cores, event};
use crate::pmu::Allowed::{Any, Odd, Paired};
use crate::pmu::Event;
use crate::pmu::Precision::{All, Bfloat16, Double, Single};
use crate::pmu::Quantity::*;
use crate::pmu::event::Counts::{Flops, Merge, Portable, X87};

#[rustfmt::skip]
pub(super) static EVENTS: &[Event] = &[
    event("ex_ret_instr",                       0xc0, 0x00, Any, Portable(Instructions), cores!(AMD)),
    event("ls_not_halted_cyc",                  0x76, 0x00, Any, Portable(Cycles),       cores!(AMD)),
    event("ex_ret_brn",                         0xc2, 0x00, Any, Portable(Branches),     cores!(AMD)),
    event("ex_ret_brn_misp",                    0xc3, 0x00, Any, Portable(BranchMisses), cores!(AMD)),
    event("l2_cache_accesses_from_dc_misses",   0x60, 0xc8, Any, Portable(L1dFills),     cores!(ZEN1 | ZEN2)),
    event("l2_cache_accesses_from_dc_misses",   0x60, 0xe8, Any, Portable(L1dFills),     cores!(ZEN3 | ZEN4)),
    event("l2_cache_accesses_from_dc_misses",   0x60, 0xe0, Any, Portable(L1dFills),     cores!(ZEN5)),
    event("l2_cache_req_stat.ic_dc_miss_in_l2", 0x64, 0x09, Any, Portable(L2Misses),     cores!(ZEN)),
    event("demand_fills_from_dram",             0x43, 0x48, Any, Portable(LlcMisses),    cores!(ZEN2 | ZEN3 | ZEN4 | ZEN5)),

    event("merge",                 0xfff, 0x00, Odd, Merge, cores!(ZEN)),
    event("fp_ret_x87_fp_ops.all", 0x02,  0x07, Any, X87,   cores!(ZEN1 | ZEN4 | ZEN5)),

    event("fp_ret_sse_avx_ops.sp_add_sub_flops",  0x03, 0x01, Paired, Flops(1, Single), cores!(ZEN1)),
    event("fp_ret_sse_avx_ops.sp_mult_flops",     0x03, 0x02, Paired, Flops(1, Single), cores!(ZEN1)),
    event("fp_ret_sse_avx_ops.sp_div_flops",      0x03, 0x04, Paired, Flops(1, Single), cores!(ZEN1)),
    event("fp_ret_sse_avx_ops.sp_mult_add_flops", 0x03, 0x08, Paired, Flops(1, Single), cores!(ZEN1)),
    event("fp_ret_sse_avx_ops.sp_all",            0x03, 0x0f, Paired, Flops(1, Single), cores!(ZEN1)),
    event("fp_ret_sse_avx_ops.dp_add_sub_flops",  0x03, 0x10, Paired, Flops(1, Double), cores!(ZEN1)),
    event("fp_ret_sse_avx_ops.dp_mult_flops",     0x03, 0x20, Paired, Flops(1, Double), cores!(ZEN1)),
    event("fp_ret_sse_avx_ops.dp_div_flops",      0x03, 0x40, Paired, Flops(1, Double), cores!(ZEN1)),
    event("fp_ret_sse_avx_ops.dp_mult_add_flops", 0x03, 0x80, Paired, Flops(1, Double), cores!(ZEN1)),
    event("fp_ret_sse_avx_ops.dp_all",            0x03, 0xf0, Paired, Flops(1, Double), cores!(ZEN1)),
    event("fp_ret_sse_avx_ops.all",               0x03, 0xff, Paired, Flops(1, All),    cores!(ZEN1)),

    event("fp_ret_sse_avx_ops.add_sub_flops",    0x03, 0x01, Paired, Flops(1, All),      cores!(ZEN2 | ZEN3 | ZEN4 | ZEN5)),
    event("fp_ret_sse_avx_ops.mult_flops",       0x03, 0x02, Paired, Flops(1, All),      cores!(ZEN2 | ZEN3 | ZEN4 | ZEN5)),
    event("fp_ret_sse_avx_ops.div_flops",        0x03, 0x04, Paired, Flops(1, All),      cores!(ZEN2 | ZEN3 | ZEN4 | ZEN5)),
    event("fp_ret_sse_avx_ops.mac_flops",        0x03, 0x08, Paired, Flops(1, All),      cores!(ZEN2 | ZEN3 | ZEN4 | ZEN5)),
    event("fp_ret_sse_avx_ops.all",              0x03, 0x0f, Paired, Flops(1, All),      cores!(ZEN2 | ZEN3 | ZEN5)),
    event("fp_ret_sse_avx_ops.bfloat_mac_flops", 0x03, 0x10, Paired, Flops(1, Bfloat16), cores!(ZEN4)),
    event("fp_ret_sse_avx_ops.all",              0x03, 0x1f, Paired, Flops(1, All),      cores!(ZEN4)),

    // On Zen 5, bits 7:5 of the umask are a number that chooses one type, or all with 0.
    event("fp_ret_sse_avx_ops.bfloat16_flops",      0x03, 0x2f, Paired, Flops(1, Bfloat16), cores!(ZEN5)),
    event("fp_ret_sse_avx_ops.scalar_single_flops", 0x03, 0x4f, Paired, Flops(1, Single),   cores!(ZEN5)),
    event("fp_ret_sse_avx_ops.packed_single_flops", 0x03, 0x6f, Paired, Flops(1, Single),   cores!(ZEN5)),
    event("fp_ret_sse_avx_ops.scalar_double_flops", 0x03, 0x8f, Paired, Flops(1, Double),   cores!(ZEN5)),
    event("fp_ret_sse_avx_ops.packed_double_flops", 0x03, 0xaf, Paired, Flops(1, Double),   cores!(ZEN5)),
];
