//! Typed windows, and the beginnings and ends of their epochs.
//!
//! A guard that only borrowed its buffers could be forgotten while the engine still used them. So an
//! epoch is the call of a closure, and has completed its operations before that call returns.

use core::cell::Cell;
use core::fmt;
use core::marker::PhantomData;

use bytemuck::Pod;

use super::{Comm, Epoch};
use crate::rma::{self, LockKind, Memory};
use crate::runtime::{Group, Runtime};
use crate::seam::Shell;
use crate::{Error, WindowError};

/// An array on each rank of a communicator, its *part*, which all of the ranks can access.
///
/// Another rank may write a part at any time, so there is never a reference to one. Even a rank's own
/// part is reached through an [`Epoch`], which one of these methods lends to a closure:
///
/// | Epoch | Reaches | Its targets |
/// |---|---|---|
/// | [`fence`](Self::fence) | all ranks | call it too |
/// | [`access`](Self::access) | some ranks | call [`expose`](Self::expose) |
/// | [`lock`](Self::lock), [`lock_shared`](Self::lock_shared) | one rank | take no part |
/// | [`lock_all`](Self::lock_all) | all ranks | take no part |
///
/// The epoch ends when the closure does, also by an error or a panic. Locks of different ranks may be
/// nested. To begin any other epoch inside one is an error.
///
/// ```
/// use rondo_core::Sum;
///
/// let mut tickets = rondo_sim::run(3, |world| {
///     let counter = world.window(1, 100u64)?;
///     let ticket = counter.lock_shared(0, |epoch| epoch.fetch_and_op(1, 0, 0, Sum))?;
///     counter.free()?;
///     Ok(ticket)
/// });
/// tickets.sort();
/// assert_eq!(tickets, [100, 101, 102]);
/// ```
///
/// Dropping a window waits for no other rank, so that one rank can leave with an error. The others may
/// still access its part, which is therefore kept until the job ends. Use [`free`](Self::free).
#[must_use = "only `free` gives a window's memory back"]
pub struct Window<'r, T, S: Shell> {
    runtime: &'r Runtime<S>,
    inner: rma::Window,
    /// A cell also keeps the window to one thread at a time, so that its epochs nest.
    active: Cell<Active>,
    element: PhantomData<T>,
}

/// What the layer below does not know of the epochs in which the target takes part.
#[derive(Clone, Copy, PartialEq)]
enum Active {
    Nothing,
    /// The closure of a fence is running, although it may have made no operation yet.
    Fence,
    /// The closure of an exposure has failed, and its origins have yet to be waited for.
    FailedExposure,
}

/// Runs a closure if its scope is left early, by an error or a panic. Otherwise it is forgotten.
struct OnEarlyExit<F: Fn()>(F);

impl<F: Fn()> Drop for OnEarlyExit<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

impl<'r, S: Shell> Comm<'r, S> {
    /// Allocates a window in which this rank's part has `len` copies of `value`. All ranks call it
    /// with the same `T`, and it fails on all or on none. When it returns, every part has been filled.
    pub fn window<T: Pod>(&self, len: usize, value: T) -> Result<Window<'r, T, S>, Error> {
        let (runtime, unit) = (self.runtime, size_of::<T>() as u64);
        let own = match (len as u64).saturating_mul(unit) {
            size if size <= isize::MAX as u64 => {
                Ok((Memory::Allocated { size, alignment: align_of::<T>() }, unit))
            }
            bytes => Err(WindowError::NoMemory { rank: self.rank(), bytes }.into()),
        };
        runtime.as_call(&"window", || {
            // SAFETY: no memory is given.
            let inner = unsafe { rma::Window::new(runtime, &self.inner, own) }?;
            let part = inner.part(self.rank())?;
            for index in 0..part.size.checked_div(unit).unwrap_or(0) {
                // SAFETY: the part is aligned for `T`, and no rank accesses it before the fence.
                unsafe { part.base.cast::<T>().add(index as usize).write(value) };
            }
            inner.fence(runtime, true)?;
            Ok(Window { runtime, inner, active: Cell::new(Active::Nothing), element: PhantomData })
        })
    }
}

impl<T: Pod, S: Shell> Window<'_, T, S> {
    /// The number of elements in the part of `rank`.
    pub fn part_len(&self, rank: u32) -> Result<usize, Error> {
        let bytes = self.inner.part(rank)?.size as usize;
        Ok(bytes.checked_div(size_of::<T>()).unwrap_or(0))
    }

    /// Runs `work` between two fences. All ranks call it, and when it returns, the operations of all
    /// of them are complete. A rank whose `work` fails still takes part in the second fence.
    ///
    /// ```
    /// rondo_sim::run(4, |world| {
    ///     let (window, mine) = (world.window(4, 0)?, [10 * world.rank()]);
    ///     let mut all = [0; 4];
    ///     window.fence(|epoch| epoch.put(&mine, 0, world.rank() as usize))?;
    ///     window.fence(|epoch| epoch.get(&mut all, 0, 0))?;
    ///     assert_eq!(all, [0, 10, 20, 30]);
    ///     window.free()
    /// });
    /// ```
    pub fn fence<'env, R>(
        &'env self,
        work: impl FnOnce(&Epoch<'env, T, S>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.begin(&"Window::fence", || {
            self.end_failed_exposure()?;
            self.inner.fence(self.runtime, false)
        })?;
        self.active.set(Active::Fence);
        self.run(None, work, &"Window::fence", || {
            self.active.set(Active::Nothing);
            self.inner.fence(self.runtime, true)
        })
    }

    /// Runs `work` on the part of `rank`, while no other rank has any lock of it. When it returns,
    /// the operations are complete. Locks are granted in the order in which they are asked for.
    ///
    /// ```
    /// use rondo_core::Collectives;
    ///
    /// rondo_sim::run(3, |world| {
    ///     let window = world.window(1, 1.0)?;
    ///     window.lock(2, |epoch| epoch.swap(2.0 * epoch.load(2, 0)? + 1.0, 2, 0))?;
    ///     world.barrier()?;
    ///     assert_eq!(window.lock_shared(2, |epoch| epoch.load(2, 0))?, 15.0);
    ///     window.free()
    /// });
    /// ```
    pub fn lock<'env, R>(
        &'env self,
        rank: u32,
        work: impl FnOnce(&Epoch<'env, T, S>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let (runtime, inner) = (self.runtime, &self.inner);
        self.begin(&"Window::lock", || inner.lock(runtime, rank, LockKind::Exclusive, false))?;
        self.run(Some(rank), work, &"Window::unlock", || inner.unlock(runtime, rank))
    }

    /// As [`Window::lock`], but other ranks may have a shared lock of the part at the same time.
    pub fn lock_shared<'env, R>(
        &'env self,
        rank: u32,
        work: impl FnOnce(&Epoch<'env, T, S>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let (runtime, inner) = (self.runtime, &self.inner);
        self.begin(&"Window::lock_shared", || inner.lock(runtime, rank, LockKind::Shared, false))?;
        self.run(Some(rank), work, &"Window::unlock", || inner.unlock(runtime, rank))
    }

    /// As [`Window::lock_shared`], for all parts at once. The other ranks need not call it.
    pub fn lock_all<'env, R>(
        &'env self,
        work: impl FnOnce(&Epoch<'env, T, S>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.begin(&"Window::lock_all", || self.inner.lock_all(self.runtime, false))?;
        self.run(None, work, &"Window::unlock_all", || self.inner.unlock_all(self.runtime))
    }

    /// Runs `work` on the parts of `targets`, once each of them has [exposed](Self::expose) its part
    /// to this rank: MPI's start and complete. When it returns, the operations are complete here.
    pub fn access<'env, R>(
        &'env self,
        targets: &[u32],
        work: impl FnOnce(&Epoch<'env, T, S>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let (runtime, inner) = (self.runtime, &self.inner);
        self.begin(&"Window::access", || inner.start(runtime, &self.group(targets)?, false))?;
        self.run(None, work, &"Window::complete", || inner.complete(runtime))
    }

    /// Lets each of `origins` [access](Self::access) this rank's part once, runs `work`, and waits
    /// until their operations are complete: MPI's post and wait.
    ///
    /// If `work` fails, the origins may never come. The wait is then left to the next `expose`,
    /// `fence` or `free`.
    ///
    /// ```
    /// rondo_sim::run(3, |world| {
    ///     let (window, mine) = (world.window(1, 9)?, [world.rank()]);
    ///     let (left, right) = ((world.rank() + 2) % 3, (world.rank() + 1) % 3);
    ///     window.expose(&[left], || window.access(&[right], |epoch| epoch.put(&mine, right, 0)))?;
    ///     assert_eq!(window.lock_all(|epoch| epoch.load(world.rank(), 0))?, left);
    ///     window.free()
    /// });
    /// ```
    pub fn expose<R>(
        &self,
        origins: &[u32],
        work: impl FnOnce() -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.begin(&"Window::expose", || {
            let origins = self.group(origins)?;
            self.end_failed_exposure()?;
            self.inner.post(self.runtime, &origins, false)
        })?;
        let failure = OnEarlyExit(|| self.active.set(Active::FailedExposure));
        let value = work()?;
        self.runtime.as_call(&"Window::wait", || self.inner.wait(self.runtime))?;
        core::mem::forget(failure);
        Ok(value)
    }

    /// Gives the window's memory back. All ranks call it, and each waits for the others.
    pub fn free(self) -> Result<(), Error> {
        self.begin(&"Window::free", || {
            self.end_failed_exposure()?;
            // SAFETY: the window has no clones, and is consumed.
            unsafe { self.inner.free(self.runtime) }
        })
    }

    fn group(&self, ranks: &[u32]) -> Result<Group, Error> {
        self.inner.comm().group().include(self.runtime.heap(), ranks.iter().copied())
    }

    fn end_failed_exposure(&self) -> Result<(), Error> {
        if self.active.get() == Active::FailedExposure {
            self.inner.wait(self.runtime)?;
            self.active.set(Active::Nothing);
        }
        Ok(())
    }

    fn begin(
        &self,
        call: &'static &'static str,
        begin: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.active.get() == Active::Fence {
            return Err(WindowError::InEpoch("a fence").into());
        }
        self.runtime.as_call(call, begin)
    }

    /// Lends `work` the epoch that has just begun, and ends that whatever becomes of `work`.
    fn run<'env, R>(
        &'env self,
        locked: Option<u32>,
        work: impl FnOnce(&Epoch<'env, T, S>) -> Result<R, Error>,
        call: &'static &'static str,
        end: impl Fn() -> Result<(), Error>,
    ) -> Result<R, Error> {
        let (runtime, inner) = (self.runtime, &self.inner);
        let end = || runtime.as_call(call, || end().inspect_err(|_| inner.await_buffers(runtime)));
        let unwinding = OnEarlyExit(|| _ = end());
        // SAFETY: the epoch is only lent, and `end` runs before `'env` can end.
        let result = work(&unsafe { Epoch::new(runtime, inner, locked) });
        core::mem::forget(unwinding);
        let ended = end();
        result.and_then(|value| ended.map(|()| value))
    }
}

impl<T, S: Shell> fmt::Debug for Window<'_, T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = self.inner.comm().context().window_id();
        f.debug_struct("Window").field("id", &id).finish_non_exhaustive()
    }
}
