//! The operations on a typed window.

use core::fmt;
use core::marker::PhantomData;

use bytemuck::Pod;

use crate::datatype::{Datatype, Primitive};
use crate::op::{Op, Reducible};
use crate::rma::{self, Completion, Target, Update};
use crate::runtime::{Buffer, Runtime};
use crate::seam::Shell;
use crate::{Error, WindowError};

/// Access to a [`Window`](super::Window), for as long as the closure runs that it was lent to.
///
/// An operation names its target by a rank, and the index of an element in that rank's part. One
/// that reaches outside the part, or a rank outside the epoch, is an error and writes nothing.
///
/// | | Complete at the end of the epoch | Gives its result at once |
/// |---|---|---|
/// | not atomic | [`put`](Self::put), [`get`](Self::get) | [`read`](Self::read) |
/// | atomic | [`accumulate`](Self::accumulate) | [`load`](Self::load), [`swap`](Self::swap), [`fetch_and_op`](Self::fetch_and_op), [`compare_and_swap`](Self::compare_and_swap) |
///
/// One rank's atomic operations on an element happen in the order of its calls. Other operations have
/// no order until they are complete. If one of those overlaps a write, the bytes may come out mixed,
/// which still makes a `T`.
///
/// The buffers of the first column are borrowed until the epoch ends. So one cannot end sooner:
///
/// ```compile_fail,E0597
/// rondo_sim::run(1, |world| {
///     world.window(1, 0u8)?.fence(|epoch| {
///         let brief = [world.rank() as u8];
///         epoch.put(&brief, 0, 0)
///     })
/// });
/// ```
///
/// Nor can it be looked at while a get may still be filling it:
///
/// ```compile_fail,E0503
/// rondo_sim::run(1, |world| {
///     let mut got = [0u8];
///     world.window(1, 0u8)?.fence(|epoch| {
///         epoch.get(&mut got, 0, 0)?;
///         Ok(got[0])
///     })
/// });
/// ```
///
/// And the epoch cannot leave its closure:
///
/// ```compile_fail,E0521
/// rondo_sim::run(1, |world| {
///     let (window, mut kept) = (world.window(1, 0u8)?, None);
///     window.fence(|epoch| Ok(kept = Some(epoch)))
/// });
/// ```
pub struct Epoch<'env, T, S: Shell> {
    runtime: &'env Runtime<S>,
    window: &'env rma::Window,
    /// The rank of a lock. The layer below would also admit the ranks of any locks around this one,
    /// and complete those operations too late for `'env`.
    locked: Option<u32>,
    /// `'env` may not shrink, and the pointer keeps the epoch on its thread.
    borrows: PhantomData<*mut &'env T>,
}

impl<'env, T: Pod, S: Shell> Epoch<'env, T, S> {
    /// # Safety
    /// After its last use, and before `'env` ends, the epoch's operations are completed here.
    pub(super) unsafe fn new(
        runtime: &'env Runtime<S>,
        window: &'env rma::Window,
        locked: Option<u32>,
    ) -> Self {
        Self { runtime, window, locked, borrows: PhantomData }
    }

    /// Starts to copy `data` to the part of `rank`, from `index` on.
    pub fn put(&self, data: &'env [T], rank: u32, index: usize) -> Result<(), Error> {
        self.issue(&"Epoch::put", (rank, index, data.len()), Primitive::U8, |target| {
            // SAFETY: the slice is borrowed until the epoch has completed the operation.
            unsafe { self.window.put(self.runtime, &Buffer::source(data), target) }
        })
    }

    /// Starts to fill `data` from the part of `rank`, from `index` on.
    pub fn get(&self, data: &'env mut [T], rank: u32, index: usize) -> Result<(), Error> {
        self.issue(&"Epoch::get", (rank, index, data.len()), Primitive::U8, |target| {
            // SAFETY: as in `put`, and any bytes are a `T`.
            unsafe { self.window.get(self.runtime, &Buffer::target(data), target) }
        })
    }

    /// As [`Epoch::get`], but it waits for the elements.
    pub fn read(&self, data: &mut [T], rank: u32, index: usize) -> Result<(), Error> {
        self.issue(&"Epoch::read", (rank, index, data.len()), Primitive::U8, |target| {
            // SAFETY: the slice is borrowed until `finish` returns, and any bytes are a `T`.
            self.finish(rank, unsafe {
                self.window.get(self.runtime, &Buffer::target(data), target)
            })
        })
    }

    /// Completes this rank's operations so far, at their targets too. Only the epoch of a lock can.
    ///
    /// ```
    /// rondo_sim::run(2, |world| {
    ///     // Two elements of data, and a flag that says that they are there.
    ///     let window = world.window(3, 0u32)?;
    ///     window.lock_all(|epoch| {
    ///         if world.rank() == 0 {
    ///             epoch.put(&[5, 6], 1, 0)?;
    ///             epoch.flush()?;
    ///             return epoch.swap(1, 1, 2).map(drop);
    ///         }
    ///         while epoch.load(1, 2)? == 0 {}
    ///         let mut data = [0; 2];
    ///         epoch.read(&mut data, 1, 0)?;
    ///         Ok(assert_eq!(data, [5, 6]))
    ///     })?;
    ///     window.free()
    /// });
    /// ```
    pub fn flush(&self) -> Result<(), Error> {
        let flush = || self.window.flush(self.runtime, self.locked, Completion::Remote);
        self.runtime.as_call(&"Epoch::flush", flush)
    }

    /// Makes an operation on `len` elements, which the layer below is to see as `primitive`s.
    #[inline(always)]
    fn issue<R>(
        &self,
        call: &'static &'static str,
        (rank, index, len): (u32, usize, usize),
        primitive: Primitive,
        operation: impl FnOnce(&Target) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let (datatype, bytes) = (&Datatype::of(primitive), (len * size_of::<T>()) as u64);
        let displacement = i64::try_from(index).unwrap_or(i64::MAX);
        if self.locked.is_some_and(|locked| locked != rank) {
            Error::check_rank(rank, self.window.comm().size())?;
            let window = self.window.comm().context().window_id();
            let offset = displacement.saturating_mul(size_of::<T>() as i64);
            return Err(WindowError::NoEpoch { window, rank, offset, bytes }.into());
        }
        let target = Target { rank, displacement, count: bytes / datatype.size(), datatype };
        self.runtime.as_call(call, || operation(&target))
    }

    /// Lets go of an operation's buffers, even if it was `issued` only in part. A program may spin
    /// on what it reads, so this polls now and then.
    #[inline(always)]
    fn finish(&self, rank: u32, issued: Result<(), Error>) -> Result<(), Error> {
        let completed = issued.and_then(|()| self.window.complete_here(self.runtime, rank));
        completed.inspect_err(|_| self.window.await_buffers(self.runtime))?;
        self.window.sync(self.runtime)
    }
}

/// The operations that are atomic for each element.
impl<'env, T: Reducible, S: Shell> Epoch<'env, T, S> {
    /// Starts to combine `data` into the part of `rank`, from `index` on, by a predefined operation.
    pub fn accumulate(
        &self,
        data: &'env [T],
        rank: u32,
        index: usize,
        op: Op,
    ) -> Result<(), Error> {
        self.issue(&"Epoch::accumulate", (rank, index, data.len()), T::PRIMITIVE, |target| {
            let (update, data) = (Update::reduce(&op, target.datatype)?, Buffer::source(data));
            // SAFETY: as in `put`. The update was made for `T`.
            unsafe { self.window.accumulate(self.runtime, &update, &data, None, target) }
        })
    }

    /// Combines `value` into an element by a predefined operation, and gives what it held before.
    pub fn fetch_and_op(&self, value: T, rank: u32, index: usize, op: Op) -> Result<T, Error> {
        self.fetch(&"Epoch::fetch_and_op", value, (rank, index), |it| Update::reduce(&op, it))
    }

    /// Gives an element.
    pub fn load(&self, rank: u32, index: usize) -> Result<T, Error> {
        self.fetch(&"Epoch::load", T::zeroed(), (rank, index), Update::no_op)
    }

    /// Replaces an element by `value`, and gives what it held before.
    pub fn swap(&self, value: T, rank: u32, index: usize) -> Result<T, Error> {
        self.fetch(&"Epoch::swap", value, (rank, index), Update::replace)
    }

    /// Replaces an element by `new` if it equals `expected`. Either way, it gives what the element
    /// held before. `T` must be an integer.
    pub fn compare_and_swap(
        &self,
        expected: T,
        new: T,
        rank: u32,
        index: usize,
    ) -> Result<T, Error> {
        self.issue(&"Epoch::compare_and_swap", (rank, index, 1), T::PRIMITIVE, |target| {
            let mut held = T::zeroed();
            let (operands, result) = ([&raw const new, &raw const expected], &raw mut held);
            let operands = operands.map(<*const T>::cast);
            // SAFETY: all three are elements, and last until `finish` returns.
            self.finish(rank, unsafe {
                self.window.compare_and_swap(self.runtime, operands, result.cast(), target)
            })?;
            Ok(held)
        })
    }

    #[inline(always)]
    fn fetch(
        &self,
        call: &'static &'static str,
        value: T,
        (rank, index): (u32, usize),
        update: impl FnOnce(&Datatype) -> Result<Update, Error>,
    ) -> Result<T, Error> {
        self.issue(call, (rank, index, 1), T::PRIMITIVE, |target| {
            let (update, value, mut held) = (update(target.datatype)?, [value], [T::zeroed()]);
            let (operand, result) = (Buffer::source(&value), Buffer::target(&mut held));
            // SAFETY: the update was made for `T`, and both buffers last until `finish` returns.
            self.finish(rank, unsafe {
                self.window.accumulate(self.runtime, &update, &operand, Some(&result), target)
            })?;
            Ok(held[0])
        })
    }
}

impl<T, S: Shell> fmt::Debug for Epoch<'_, T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Epoch").field("locked", &self.locked).finish_non_exhaustive()
    }
}
