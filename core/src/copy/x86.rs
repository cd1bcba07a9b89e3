//! The copy routine's instructions on x86-64, and the sizes from which they pay.
//!
//! Every function takes two ranges of `len` bytes that do not overlap. Data moves as `MaybeUninit`,
//! because a message may hold padding.

use core::arch::asm;
use core::arch::x86_64::{__m128i, __m256i, _mm_sfence, _mm_stream_si128, _mm256_stream_si256};
use core::mem::MaybeUninit;

use raw_cpuid::{CpuId, CpuIdReaderNative};

use crate::cpu::{Simd, prefetch, prefetch_for_write};

const LINE: usize = 64;
/// The vector loops start and end with a whole line.
pub(super) const VECTOR_MIN: usize = LINE;

/// Where the string instruction is fast, it overwrites whole lines without first fetching them from
/// the core that last read them. AMD's before Zen 5 is five times slower than a loop when the
/// destination lies a few bytes further into its page than the source, as `malloc`'s blocks do.
pub(super) fn string_min() -> Option<u64> {
    const ZEN_5: u8 = 0x1a;
    let cpuid = CpuId::with_cpuid_reader(CpuIdReaderNative);
    let suits = cpuid.get_vendor_info()?.as_str() == "GenuineIntel"
        || cpuid.get_feature_info()?.family_id() >= ZEN_5;
    (suits && cpuid.get_extended_feature_info()?.has_rep_movsb_stosb()).then_some(2048)
}

/// A message and its copy fill the last-level cache at half its size.
pub(super) fn stream_min() -> Option<u64> {
    let caches = CpuId::with_cpuid_reader(CpuIdReaderNative).get_cache_parameters()?;
    let size = caches
        .map(|cache| {
            cache.associativity()
                * cache.physical_line_partitions()
                * cache.coherency_line_size()
                * cache.sets()
        })
        .max()?;
    Some(size as u64 / 2)
}

#[inline(always)]
unsafe fn one<T>(to: *mut u8, from: *const u8, at: usize) {
    // SAFETY: the caller keeps a `T` at `at` within both ranges.
    unsafe {
        to.add(at)
            .cast::<MaybeUninit<T>>()
            .write_unaligned(from.add(at).cast::<MaybeUninit<T>>().read_unaligned())
    }
}

/// Keeps the compiler from turning a loop into a call of `memcpy`, or unrolling it.
#[inline(always)]
fn keep_loop() {
    // SAFETY: it is no instruction.
    unsafe { asm!("", options(nostack, preserves_flags)) }
}

/// A tail is copied by a last move that overlaps the one before.
#[inline(always)]
pub(super) unsafe fn words(to: *mut u8, from: *const u8, len: usize) {
    // SAFETY: each move ends at or before `len`.
    unsafe {
        if (8..=16).contains(&len) {
            one::<u64>(to, from, 0);
            one::<u64>(to, from, len - 8);
        } else if len > 16 {
            let mut at = 0;
            while at < len - 16 {
                one::<__m128i>(to, from, at);
                at += 16;
                keep_loop();
            }
            one::<__m128i>(to, from, len - 16);
        } else if len >= 4 {
            one::<u32>(to, from, 0);
            one::<u32>(to, from, len - 4);
        } else if len != 0 {
            one::<u8>(to, from, 0);
            one::<u8>(to, from, len / 2);
            one::<u8>(to, from, len - 1);
        }
    }
}

#[inline(always)]
pub(super) unsafe fn string(to: *mut u8, from: *const u8, len: usize) {
    // SAFETY: it copies `len` bytes upwards, because Rust keeps the direction flag clear.
    unsafe {
        asm!("rep movsb", inout("rdi") to => _, inout("rsi") from => _, inout("rcx") len => _, options(nostack, preserves_flags))
    }
}

/// `len` is at least [`VECTOR_MIN`]. AVX-512 is left out: a copy between cores is bound by the
/// caches, not by the width of the moves.
#[inline(always)]
pub(super) unsafe fn vectors<const STREAM: bool>(
    to: *mut u8,
    from: *const u8,
    len: usize,
    ahead: usize,
) {
    #[target_feature(enable = "avx2")]
    unsafe fn wide<const STREAM: bool>(to: *mut u8, from: *const u8, len: usize, ahead: usize) {
        // SAFETY: the caller's contract; `lines` streams only to aligned places.
        unsafe {
            lines::<__m256i, STREAM>(to, from, len, ahead, |to, vector| {
                _mm256_stream_si256(to, vector)
            })
        }
    }
    // SAFETY: as above, and the processor has been asked.
    unsafe {
        if Simd::best() >= Simd::Avx2 {
            wide::<STREAM>(to, from, len, ahead);
        } else {
            lines::<__m128i, STREAM>(to, from, len, ahead, |to, vector| {
                _mm_stream_si128(to, vector)
            });
        }
    }
}

/// Copies the destination's whole lines, and an overlapping line at each end where one is needed. Lines
/// are asked for `ahead` bytes early, but none beyond the ranges, which another core may be using.
#[inline(always)]
unsafe fn lines<V, const STREAM: bool>(
    to: *mut u8,
    from: *const u8,
    len: usize,
    ahead: usize,
    stream: impl Fn(*mut V, V),
) {
    let parts = || (0..LINE / size_of::<V>()).map(|part| part * size_of::<V>());
    // SAFETY: every line that is copied lies within `len`.
    unsafe {
        let line = |at: usize| parts().for_each(|part| one::<V>(to, from, at + part));
        let mut at = to.addr().wrapping_neg() % LINE;
        if at != 0 {
            line(0);
        }
        let fetched = if ahead == 0 { 0 } else { len.saturating_sub(ahead) };
        while at + LINE <= fetched {
            prefetch(from.add(at + ahead));
            if !STREAM {
                prefetch_for_write(to.add(at + ahead));
            }
            aligned_line::<V, STREAM>(to, from, at, &stream);
            at += LINE;
        }
        while at + LINE <= len {
            aligned_line::<V, STREAM>(to, from, at, &stream);
            at += LINE;
        }
        if STREAM {
            _mm_sfence();
        }
        if at != len {
            line(len - LINE);
        }
    }
}

/// One turn of the loop of [`lines`].
#[inline(always)]
unsafe fn aligned_line<V, const STREAM: bool>(
    to: *mut u8,
    from: *const u8,
    at: usize,
    stream: impl Fn(*mut V, V),
) {
    // SAFETY: the caller keeps the line within both ranges, and it is a whole one of the destination.
    (0..LINE / size_of::<V>()).map(|part| at + part * size_of::<V>()).for_each(|at| unsafe {
        match STREAM {
            true => stream(to.add(at).cast(), from.add(at).cast::<V>().read_unaligned()),
            false => one::<V>(to, from, at),
        }
    });
    keep_loop();
}
