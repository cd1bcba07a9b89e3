//! The loops behind the predefined operations and closures.

use core::mem::MaybeUninit;
use core::sync::atomic::{Ordering, compiler_fence};

use super::scalar::Combine;
use crate::cpu::Simd;

/// Computes `out = left op right` on `len` packed bytes at any alignment. Any two of the buffers
/// are the same or apart.
pub(crate) type Kernel = unsafe fn(left: *const u8, right: *const u8, out: *mut u8, len: usize);

/// The kernel of `C` for an instruction set. Only a processor that has the set may run it.
pub(super) const fn kernel<C: Combine>(simd: Simd) -> Kernel {
    match simd {
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        Simd::Avx512 if C::VECTOR => wide::avx512::<C>,
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        Simd::Avx2 if C::VECTOR => wide::avx2::<C>,
        _ => baseline::<C>,
    }
}

unsafe fn baseline<C: Combine>(left: *const u8, right: *const u8, out: *mut u8, len: usize) {
    // SAFETY: the contract of a `Kernel`.
    unsafe { combine_all(C::combine, C::VECTOR, left, right, out, len) }
}

/// `.ci/steps/kernels.sh` finds these two by their names, and checks their instructions.
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod wide {
    use super::{Combine, combine_all};
    use crate::op::register::Register;
    use crate::op::x86::{Ymm, Zmm};

    #[target_feature(enable = "avx2")]
    pub(super) unsafe fn avx2<C: Combine>(a: *const u8, b: *const u8, out: *mut u8, len: usize) {
        // SAFETY: the contract of a `Kernel`.
        unsafe { finish::<C>(a, b, out, registers::<C, Ymm>(a, b, out, 0, len), len) }
    }

    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
    pub(super) unsafe fn avx512<C: Combine>(a: *const u8, b: *const u8, out: *mut u8, len: usize) {
        // SAFETY: the contract of a `Kernel`, and AVX-512 includes AVX2.
        unsafe {
            let done = registers::<C, Zmm>(a, b, out, 0, len);
            finish::<C>(a, b, out, registers::<C, Ymm>(a, b, out, done, len), len)
        }
    }

    /// Combines as many whole registers as lie between `done` and `len`, and says where they end.
    ///
    /// A store across two cache lines costs twice, and `malloc` aligns to less than a register. So the loop
    /// begins where `out` is aligned. The first and the last register overlap it, and are computed before it
    /// and stored after it, in case `out` is an operand. The same elements pass through registers at any alignment.
    #[inline(always)]
    unsafe fn registers<C: Combine, R: Register>(
        left: *const u8,
        right: *const u8,
        out: *mut u8,
        done: usize,
        len: usize,
    ) -> usize {
        let width = size_of::<R>();
        let end = len - (len - done) % width;
        if end == done {
            return end;
        }
        let skew = out.addr().wrapping_add(done).wrapping_neg() % width;
        let mut at = done
            + if skew != 0 && skew.is_multiple_of(size_of::<C::Value>()) { skew } else { width };
        // SAFETY: each register lies within `len`, and the caller's processor has it.
        unsafe {
            let (first, last) =
                (lanes::<C, R>(left, right, done), lanes::<C, R>(left, right, end - width));
            while at + width < end {
                out.add(at).cast::<R>().write_unaligned(lanes::<C, R>(left, right, at));
                at += width;
            }
            out.add(done).cast::<R>().write_unaligned(first);
            out.add(end - width).cast::<R>().write_unaligned(last);
        }
        end
    }

    #[inline(always)]
    unsafe fn lanes<C: Combine, R: Register>(left: *const u8, right: *const u8, at: usize) -> R {
        // SAFETY: the caller keeps the register within both operands.
        unsafe {
            C::combine_lanes(
                left.add(at).cast::<R>().read_unaligned(),
                right.add(at).cast::<R>().read_unaligned(),
            )
        }
    }

    /// Combines the elements that fill no register.
    #[inline(always)]
    unsafe fn finish<C: Combine>(
        a: *const u8,
        b: *const u8,
        out: *mut u8,
        done: usize,
        len: usize,
    ) {
        // SAFETY: `done` is a whole number of elements, and at most `len`.
        unsafe {
            combine_all(C::combine, false, a.add(done), b.add(done), out.add(done), len - done)
        }
    }
}

/// The bytes that [`combine_all`] reads before it writes any: two of the widest registers.
const BLOCK: usize = 128;

/// The loop for any processor and any operation.
///
/// With `blocks`, a block of results is computed before any is stored. The compiler can then put
/// the block's neighbouring elements in one register, with no proof that the buffers are apart.
/// The fences, which are no instructions, keep it from vectorizing the loops themselves: that
/// would put elements of different blocks in one register, by gathers and scatters.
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
            compiler_fence(Ordering::SeqCst);
        }
        for i in done..count {
            out.add(i).write_unaligned(result(i));
            compiler_fence(Ordering::SeqCst);
        }
    }
}
