//! The one loop behind every predefined operation and closure, compiled for each instruction set.

use core::mem::MaybeUninit;

use super::scalar::Combine;
use crate::cpu::Simd;

/// Computes `out = left op right` on `len` packed bytes at any alignment. Any two of the buffers
/// are the same or apart.
pub(super) type Kernel = unsafe fn(left: *const u8, right: *const u8, out: *mut u8, len: usize);

/// The bytes that are read before any is written: two of the widest registers.
const BLOCK: usize = 128;

/// The kernel of `C` for an instruction set. Only a processor that has the set may run it.
pub(super) const fn kernel<C: Combine>(simd: Simd) -> Kernel {
    match simd {
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        Simd::Avx512 if C::VECTOR => avx512::<C>,
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        Simd::Avx2 if C::VECTOR => avx2::<C>,
        _ => baseline::<C>,
    }
}

macro_rules! variant {
    ($name:ident $(, $features:literal)?) => {
        $(
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            #[target_feature(enable = $features)]
        )?
        unsafe fn $name<C: Combine>(left: *const u8, right: *const u8, out: *mut u8, len: usize) {
            // SAFETY: the contract of a `Kernel`.
            unsafe { combine_all(C::combine, C::VECTOR, left, right, out, len) }
        }
    };
}

variant!(baseline);
variant!(avx2, "avx2");
variant!(avx512, "avx512f,avx512bw,avx512dq,avx512vl");

/// A compiler vectorizes a plain loop only for buffers that are apart. With `blocks`, a block of
/// results is computed before any is stored, which needs no such proof, and ends up in registers.
///
/// # Safety
/// As for a [`Kernel`]. The bytes must be valid values of `T`, whose size is not 0.
#[inline(always)]
pub(super) unsafe fn combine_all<T: Copy>(
    combine: impl Fn(T, T) -> T,
    blocks: bool,
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    len: usize,
) {
    let (left, right, out) = (left.cast::<T>(), right.cast::<T>(), out.cast::<T>());
    let (count, lanes) = (len / size_of::<T>(), BLOCK / size_of::<T>());
    // SAFETY: every index is below `count`, and `lanes` values fit in a block.
    unsafe {
        let result = |i| combine(left.add(i).read_unaligned(), right.add(i).read_unaligned());
        let mut done = 0;
        while blocks && lanes > 1 && count - done >= lanes {
            let mut block = MaybeUninit::<[u8; BLOCK]>::uninit();
            let block = block.as_mut_ptr().cast::<T>();
            for lane in 0..lanes {
                block.add(lane).write_unaligned(result(done + lane));
            }
            for lane in 0..lanes {
                out.add(done + lane).write_unaligned(block.add(lane).read_unaligned());
            }
            done += lanes;
        }
        for i in done..count {
            out.add(i).write_unaligned(result(i));
        }
    }
}
