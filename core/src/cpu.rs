//! The vector instructions that this processor has and may use, and hints to its caches.

use core::sync::atomic::{AtomicU8, Ordering};

/// A set of vector instructions. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Simd {
    /// What the compilation target guarantees: SSE2 on x86-64.
    Baseline,
    /// AVX2.
    Avx2,
    /// AVX-512 with its F, BW, DQ and VL parts.
    Avx512,
}

impl Simd {
    /// Every set, narrowest first.
    pub const ALL: &[Self] = &[Self::Baseline, Self::Avx2, Self::Avx512];

    /// The widest set that the processor has, and that the setting `instruction_set` of every
    /// runtime in this process allows. Only the first call asks the processor.
    #[inline]
    pub fn best() -> Self {
        let known = Self::ALL.get(usize::from(BEST.load(Ordering::Relaxed)));
        known.copied().unwrap_or_else(|| Self::limit_to(Self::Avx512))
    }

    /// Keeps the whole process from using a wider set than `widest`, and gives the one that is left.
    #[cold]
    pub(crate) fn limit_to(widest: Self) -> Self {
        let best = detect().unwrap_or(Self::Baseline).min(widest) as u8;
        Self::ALL[usize::from(BEST.fetch_min(best, Ordering::Relaxed).min(best))]
    }
}

/// The place of [`Simd::best`] in [`Simd::ALL`], once it is known.
static BEST: AtomicU8 = AtomicU8::new(u8::MAX);

/// Starts to fetch a cache line, so that a later read need not wait.
#[inline(always)]
pub(crate) fn prefetch<T>(_line: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is only a hint.
    unsafe {
        core::arch::asm!("prefetcht0 [{}]", in(reg) _line, options(readonly, nostack, preserves_flags));
    }
}

/// Starts to take a cache line from whichever core has it, so that a later write need not wait.
#[inline(always)]
pub(crate) fn prefetch_for_write<T>(_line: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is only a hint, and an x86-64 processor that does not know it does nothing.
    unsafe {
        core::arch::asm!("prefetchw [{}]", in(reg) _line, options(readonly, nostack, preserves_flags));
    }
}

/// Sends a value's cache line back to memory, and says whether this processor can.
pub(crate) fn evict<T>(_value: &T) -> bool {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has both instructions, and they change no value.
    unsafe {
        core::arch::asm!("clflush [{}]", "mfence", in(reg) _value, options(nostack, preserves_flags));
    }
    cfg!(target_arch = "x86_64")
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[cold]
fn detect() -> Option<Simd> {
    /// The bits of XCR0 for the registers that each set needs.
    const YMM: u64 = 0b110;
    const ZMM: u64 = 0b1110_0110;

    let cpuid = raw_cpuid::CpuId::with_cpuid_reader(raw_cpuid::CpuIdReaderNative);
    cpuid.get_feature_info().filter(|basic| basic.has_oxsave() && basic.has_avx())?;
    let has = cpuid.get_extended_feature_info()?;
    // SAFETY: OSXSAVE says that XGETBV is enabled.
    let saved = unsafe { core::arch::x86_64::_xgetbv(0) };
    let avx512 =
        has.has_avx512f() && has.has_avx512bw() && has.has_avx512dq() && has.has_avx512vl();
    if avx512 && saved & ZMM == ZMM {
        return Some(Simd::Avx512);
    }
    (has.has_avx2() && saved & YMM == YMM).then_some(Simd::Avx2)
}

/// A target without SSE2 passes floats in integer registers, and cannot mix in vector code.
#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
fn detect() -> Option<Simd> {
    None
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_standard_library() {
        assert_eq!(Simd::best() >= Simd::Avx2, is_x86_feature_detected!("avx2"));
        assert_eq!(Simd::best() >= Simd::Avx512, is_x86_feature_detected!("avx512vl"));
    }
}
