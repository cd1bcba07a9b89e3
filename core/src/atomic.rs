//! The atomics whose orderings loom checks.

#[cfg(not(loom))]
pub(crate) use core::sync::atomic::*;

#[cfg(loom)]
pub(crate) use loom::sync::atomic::*;

/// A rank's half of the fence that it shares with its helper. The helper's
/// [`barrier`](crate::seam::Helper::barrier) makes it a full one, which is how loom sees it.
#[inline(always)]
pub(crate) fn light_fence() {
    #[cfg(not(loom))]
    compiler_fence(Ordering::SeqCst);
    #[cfg(loom)]
    fence(Ordering::SeqCst);
}

/// Stands between a `SeqCst` write and a `SeqCst` read, which loom orders only if a fence does.
#[inline(always)]
pub(crate) fn fence_for_loom() {
    #[cfg(loom)]
    fence(Ordering::SeqCst);
}
