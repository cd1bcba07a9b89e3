//! Loops in assembly language, whose counts are known exactly.

use std::arch::{is_x86_feature_detected, naked_asm};

use rondo_core::pmu::{Precision, Quantity};

/// `y[i] += a * x[i]` for `bytes` bytes of each, which must be a whole number of vectors, and not 0.
type Axpy = unsafe extern "C" fn(bytes: usize, x: *const u64, y: *mut u64, a: *const u64);

/// The elements in one unit of work: a whole number of the widest vectors.
pub const UNIT: u64 = 16;

/// A daxpy or saxpy in one instruction set.
#[derive(Debug)]
pub struct KnownLoop {
    /// What it is called in results.
    pub name: &'static str,
    precision: Precision,
    pub(super) lanes: u64,
    /// The instructions in one pass of its loop.
    instructions: u64,
    is_supported: fn() -> bool,
    pub(super) code: Axpy,
}

macro_rules! kernel {
    ($name:literal, $precision:ident, $lanes:literal x $size:literal, $feature:tt,
     $before:literal, [$($body:literal),+], $after:literal) => {{
        #[unsafe(naked)]
        unsafe extern "C" fn code(_: usize, _: *const u64, _: *mut u64, _: *const u64) {
            naked_asm!(
                $before, "xor eax, eax",
                "2:", $($body,)+ "add rax, {}", "cmp rax, rdi", "jb 2b",
                $after, "ret",
                const $lanes * $size,
            )
        }
        KnownLoop {
            name: $name,
            precision: Precision::$precision,
            lanes: $lanes,
            instructions: [$($body),+].len() as u64 + 3,
            is_supported: || is_x86_feature_detected!($feature),
            code,
        }
    }};
}

/// Every kernel, whether or not this CPU can run it.
#[rustfmt::skip]
pub const KERNELS: &[KnownLoop] = &[
    kernel!("daxpy scalar", Double, 1 x 8, "sse2", "movsd xmm0, [rcx]",
        ["movsd xmm1, [rsi+rax]", "mulsd xmm1, xmm0", "addsd xmm1, [rdx+rax]",
         "movsd [rdx+rax], xmm1"], ""),
    kernel!("daxpy SSE", Double, 2 x 8, "sse3", "movddup xmm0, [rcx]",
        ["movupd xmm1, [rsi+rax]", "movupd xmm2, [rdx+rax]", "mulpd xmm1, xmm0",
         "addpd xmm1, xmm2", "movupd [rdx+rax], xmm1"], ""),
    kernel!("daxpy AVX2", Double, 4 x 8, "fma", "vbroadcastsd ymm0, [rcx]",
        ["vmovupd ymm1, [rdx+rax]", "vfmadd231pd ymm1, ymm0, [rsi+rax]",
         "vmovupd [rdx+rax], ymm1"], "vzeroupper"),
    kernel!("daxpy AVX-512", Double, 8 x 8, "avx512f", "vbroadcastsd zmm0, [rcx]",
        ["vmovupd zmm1, [rdx+rax]", "vfmadd231pd zmm1, zmm0, [rsi+rax]",
         "vmovupd [rdx+rax], zmm1"], "vzeroupper"),
    kernel!("saxpy AVX", Single, 8 x 4, "avx", "vbroadcastss ymm0, [rcx]",
        ["vmulps ymm1, ymm0, [rsi+rax]", "vaddps ymm1, ymm1, [rdx+rax]",
         "vmovups [rdx+rax], ymm1"], "vzeroupper"),
];

impl KnownLoop {
    /// A closure that runs it over `units` of [`UNIT`] elements, `times` times, if this CPU can.
    pub fn work(&self, units: u64, times: u64) -> Option<impl FnMut() + use<>> {
        let size = if self.precision == Precision::Double { 8 } else { 4 };
        let (code, bytes) = (self.code, (units * UNIT) as usize * size);
        let (x, mut y) = (vec![0; bytes / 8], vec![0; bytes / 8]);
        ((self.is_supported)() && units > 0).then_some(move || {
            for _ in 0..times {
                // SAFETY: the CPU has the instructions, and each vector has `bytes` bytes.
                unsafe { code(bytes, x.as_ptr(), y.as_mut_ptr(), &0) };
            }
        })
    }

    /// What one more unit of elements adds to `quantity`, if that is known.
    pub fn per_unit(&self, quantity: Quantity) -> Option<u64> {
        match quantity {
            Quantity::Instructions => Some(UNIT / self.lanes * self.instructions),
            Quantity::Branches => Some(UNIT / self.lanes),
            _ if [Precision::All, self.precision].contains(&quantity.precision()?) => {
                Some(2 * UNIT)
            }
            _ => Some(0),
        }
    }
}
