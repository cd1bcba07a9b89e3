//! What one instruction adds to the counts.

use std::arch::x86_64::__cpuid_count;
use std::sync::LazyLock;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, Register};
use rondo_core::pmu::{Precision, Quantity, Reading};

use crate::memory;

/// The length of the longest instruction.
const LONGEST: usize = 15;

/// The arithmetic of a mnemonic.
#[derive(Clone, Copy)]
struct Arithmetic {
    per_element: u64,
    precision: Precision,
    /// The bytes in an element, if it works on a whole vector.
    packed: Option<usize>,
}

/// Indexed by mnemonic.
static ARITHMETIC: LazyLock<Vec<Option<Arithmetic>>> = LazyLock::new(|| {
    Mnemonic::values().map(|mnemonic| arithmetic(&format!("{mnemonic:?}").to_lowercase())).collect()
});

/// Counts what Intel's FP_ARITH events count, and x87 arithmetic. Moves, comparisons, conversions
/// and logic are not operations.
fn arithmetic(name: &str) -> Option<Arithmetic> {
    let x87 = name.strip_prefix("fi").or(name.strip_prefix('f'));
    if let Some("add" | "sub" | "mul" | "div" | "sqrt") =
        x87.map(|op| op.trim_end_matches(['r', 'p']))
    {
        return Some(Arithmetic { per_element: 1, precision: Precision::All, packed: None });
    }
    let name = name.strip_prefix('v').unwrap_or(name);
    let (operation, suffix) = name.split_at_checked(name.len().checked_sub(2)?)?;
    let per_element = match operation.trim_end_matches(|letter: char| letter.is_ascii_digit()) {
        "add" | "sub" | "mul" | "div" | "sqrt" | "min" | "max" | "rcp" | "rsqrt" => 1,
        "hadd" | "hsub" | "addsub" => 1,
        "fmadd" | "fmsub" | "fnmadd" | "fnmsub" | "fmaddsub" | "fmsubadd" | "dp" => 2,
        _ => return None,
    };
    let (precision, bytes) = match suffix {
        "sd" | "pd" => (Precision::Double, 8),
        "ss" | "ps" => (Precision::Single, 4),
        "sh" | "ph" => (Precision::Half, 2),
        _ => return None,
    };
    Some(Arithmetic { per_element, precision, packed: suffix.starts_with('p').then_some(bytes) })
}

/// Builds the tables, so that nothing in this module allocates afterwards.
pub(super) fn prepare() {
    LazyLock::force(&ARITHMETIC);
    instruction_at(0, |_, bytes| bytes.fill(0));
}

/// Decodes the instruction at `address`, whose bytes `fetch` copies. It fetches from the next
/// page, which may not be mapped, only if the instruction reaches into it.
pub(super) fn instruction_at(address: u64, mut fetch: impl FnMut(u64, &mut [u8])) -> Instruction {
    let mut bytes = [0; LONGEST];
    let mut decode = |length: usize| {
        fetch(address, &mut bytes[..length]);
        Decoder::with_ip(64, &bytes[..length], address, DecoderOptions::NONE).decode()
    };
    let page = memory::page();
    let in_page = LONGEST.min(page - address as usize % page);
    let instruction = decode(in_page);
    if instruction.is_invalid() && in_page < LONGEST { decode(LONGEST) } else { instruction }
}

/// Whether the trap flag stops `instruction` after each repetition.
pub(super) fn repeats(instruction: &Instruction) -> bool {
    instruction.is_string_instruction()
        && (instruction.has_rep_prefix() || instruction.has_repne_prefix())
}

/// The value of AVX-512's mask register `k`, where `word` reads an XSAVE area at a byte offset.
pub(super) fn mask_in_xsave(k: usize, word: impl Fn(usize) -> u64) -> u64 {
    const SAVED_COMPONENTS: usize = 512;
    const MASKS: u32 = 5;
    // CPUID is slow in a virtual machine, and its answer does not change.
    static OFFSET: LazyLock<usize> = LazyLock::new(|| __cpuid_count(0xd, MASKS).ebx as usize);
    if word(SAVED_COMPONENTS) >> MASKS & 1 == 0 { 0 } else { word(*OFFSET + 8 * k) }
}

/// The counts of a stretch of stepped instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct StepCounts {
    pub instructions: u64,
    pub branches: u64,
    pub flops: u64,
    pub double: u64,
    pub single: u64,
    /// How often an unknown number of instructions ran without being stepped.
    pub gaps: u64,
    /// The weight of all stretches between probes, and of what was stepped of them.
    pub stretches: u64,
    pub stepped: u64,
}

impl StepCounts {
    pub const ZERO: Self = Self {
        instructions: 0,
        branches: 0,
        flops: 0,
        double: 0,
        single: 0,
        gaps: 0,
        stretches: 0,
        stepped: 0,
    };

    /// What [`readings`](Self::readings) gives, before the number of gaps.
    pub const QUANTITIES: [Quantity; 5] = {
        use Quantity::*;
        [Instructions, Branches, Flops, FlopsDouble, FlopsSingle]
    };

    /// Their unit of time is the weight of a stretch.
    pub fn readings(self) -> [Reading; Self::QUANTITIES.len() + 1] {
        [self.instructions, self.branches, self.flops, self.double, self.single, self.gaps]
            .map(|value| Reading { value, enabled: self.stretches, running: self.stepped })
    }

    /// Counts `instruction`. `mask` gives the value of a mask register before it runs, because the
    /// lanes that are masked off do no work.
    pub fn add(&mut self, instruction: &Instruction, mask: impl FnOnce(usize) -> u64) {
        use FlowControl::{Exception, Next, XbeginXabortXend};
        self.instructions += 1;
        self.branches +=
            u64::from(!matches!(instruction.flow_control(), Next | Exception | XbeginXabortXend));
        let Some(arithmetic) = ARITHMETIC[instruction.mnemonic() as usize] else { return };
        let lanes = arithmetic.packed.map_or(1, |bytes| instruction.op0_register().size() / bytes);
        let active = match instruction.op_mask() {
            Register::None => u64::MAX,
            register => mask(register.number()),
        };
        let flops = arithmetic.per_element * u64::from((active & ((1 << lanes) - 1)).count_ones());
        self.flops += flops;
        match arithmetic.precision {
            Precision::Double => self.double += flops,
            Precision::Single => self.single += flops,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::kernels::KERNELS;
    use super::*;

    #[test]
    fn instructions_count_their_active_lanes() {
        // The bytes are the GNU assembler's. Mask register k has the k lowest bits set.
        for (text, bytes, flops, double, single) in [
            ("vfmadd231pd zmm1, zmm0, [rsi]", &b"\x62\xf2\xfd\x48\xb8\x0e"[..], 16, 16, 0),
            ("vfmadd231pd zmm1{k3}, zmm0, [rsi]", b"\x62\xf2\xfd\x4b\xb8\x0e", 6, 6, 0),
            ("vaddps zmm0, zmm1, [rax]{1to16}", b"\x62\xf1\x74\x58\x58\x00", 16, 0, 16),
            ("vmulpd xmm0{k7}{z}, xmm1, xmm2", b"\x62\xf1\xf5\x8f\x59\xc2", 2, 2, 0),
            ("vaddph zmm0, zmm1, zmm2", b"\x62\xf5\x74\x48\x58\xc2", 32, 0, 0),
            ("vrsqrt14ps ymm0, ymm1", b"\x62\xf2\x7d\x28\x4e\xc1", 8, 0, 8),
            ("vfnmsub132ss xmm0, xmm1, xmm2", b"\xc4\xe2\x71\x9f\xc2", 2, 0, 2),
            ("haddpd xmm0, xmm1", b"\x66\x0f\x7c\xc1", 2, 2, 0),
            ("sqrtsd xmm0, xmm1", b"\xf2\x0f\x51\xc1", 1, 1, 0),
            ("fdivrp", b"\xde\xf1", 1, 0, 0),
            ("fsqrt", b"\xd9\xfa", 1, 0, 0),
            ("fimul dword ptr [rax]", b"\xda\x08", 1, 0, 0),
            ("pmaxsd xmm0, xmm1", b"\x66\x0f\x38\x3d\xc1", 0, 0, 0),
            ("ucomisd xmm0, xmm1", b"\x66\x0f\x2e\xc1", 0, 0, 0),
            ("vxorps ymm0, ymm0, ymm0", b"\xc5\xfc\x57\xc0", 0, 0, 0),
            ("movsd xmm0, [rax]", b"\xf2\x0f\x10\x00", 0, 0, 0),
        ] {
            let instruction = Decoder::new(64, bytes, DecoderOptions::NONE).decode();
            assert_eq!(instruction.len(), bytes.len(), "{text}");
            let mut tally = StepCounts::ZERO;
            tally.add(&instruction, |k| (1 << k) - 1);
            assert_eq!(
                tally,
                StepCounts { instructions: 1, flops, double, single, ..StepCounts::ZERO },
                "{text}"
            );
        }
    }

    /// This covers the kernels that the CPU cannot run.
    #[test]
    fn one_pass_of_each_kernel_decodes_to_two_flops_an_element() {
        for kernel in KERNELS {
            let (mut tally, mut address) = (StepCounts::ZERO, kernel.code as usize as u64);
            loop {
                // SAFETY: the bytes are code of this program, which is readable.
                let instruction = instruction_at(address, |at, bytes| unsafe {
                    bytes.as_mut_ptr().copy_from(at as *const u8, bytes.len());
                });
                tally.add(&instruction, |_| 0);
                address = instruction.next_ip();
                if instruction.mnemonic() == Mnemonic::Ret {
                    break;
                }
            }
            assert_eq!((tally.flops, tally.branches), (2 * kernel.lanes, 2), "{}", kernel.name);
        }
    }

    #[test]
    fn the_next_page_is_fetched_only_when_needed() {
        let page = memory::page() as u64;
        let furthest = |code: [u8; 2]| {
            let mut furthest = 0;
            instruction_at(page - 1, |at, bytes| {
                bytes.iter_mut().zip(code).for_each(|(byte, code)| *byte = code);
                furthest = at + bytes.len() as u64;
            });
            furthest
        };
        assert_eq!(furthest([0xc3, 0]), page);
        assert!(furthest([0x0f, 0x05]) > page);
    }
}
