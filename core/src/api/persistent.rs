//! Collectives that are set up once and run many times.

use core::fmt;
use core::marker::PhantomData;
use core::ptr::NonNull;

use super::collective::sealed::Form;
use super::{Collectives, Comm, Request, Scope};
use crate::runtime::{self, Communicator, Operation, Runtime};
use crate::seam::Shell;
use crate::store::Heap;
use crate::{Element, Error};

/// Turns the one collective that is called on it into the definition of a [`Persistent`].
#[derive(Debug)]
pub struct Recorder<'b, 'env: 'b> {
    comm: &'b Communicator,
    heap: Heap,
    is_shared: bool,
    lifetimes: PhantomData<(&'b mut &'b (), &'env mut &'env ())>,
}

/// What a [`Recorder`] returns.
#[derive(Debug)]
pub struct Recorded<'b> {
    name: &'static &'static str,
    operation: Operation,
    lifetime: PhantomData<&'b mut &'b ()>,
}

impl<'b> Form<'b> for Recorder<'b, '_> {
    type Output = Recorded<'b>;

    fn place(&self) -> (&Communicator, Heap) {
        (self.comm, self.heap)
    }

    fn is_shared(&self) -> bool {
        self.is_shared
    }

    unsafe fn submit(
        &self,
        name: &'static &'static str,
        operation: &Operation,
    ) -> Result<Recorded<'b>, Error> {
        Ok(Recorded { name, operation: operation.clone(), lifetime: PhantomData })
    }
}

impl<'b> Collectives<'b> for Recorder<'b, '_> {}

/// A collective with its two buffers, which can be changed and read between runs.
pub struct Persistent<'env, T, S: Shell> {
    runtime: &'env Runtime<S>,
    name: &'static &'static str,
    inner: runtime::Persistent,
    input: NonNull<[T]>,
    output: NonNull<[T]>,
    lifetime: PhantomData<&'env mut [T]>,
}

fn as_bytes<T>(buffer: NonNull<[T]>) -> NonNull<[u8]> {
    NonNull::slice_from_raw_parts(buffer.cast(), buffer.len() * size_of::<T>())
}

impl<S: Shell> Comm<'_, S> {
    /// Sets up a collective on two buffers. `define` is given them back, and names it. A closure
    /// that is its operation must not capture those two references: [`Persistent::buffers`] changes
    /// what they refer to.
    ///
    /// ```
    /// use rondo_core::{Collectives, Sum};
    ///
    /// rondo_sim::run(3, |world| {
    ///     let (mut input, mut output) = ([0u32], [0u32]);
    ///     let mut sum = world.persistent(&mut input, &mut output, |on, input, output| {
    ///         on.allreduce(input, output, Sum)
    ///     })?;
    ///     for step in 0..4 {
    ///         sum.buffers().0[0] = step;
    ///         sum.run()?;
    ///         assert_eq!(sum.buffers().1, [3 * step]);
    ///     }
    ///     Ok(())
    /// });
    /// ```
    pub fn persistent<'env, T: Element>(
        &'env self,
        input: &'env mut [T],
        output: &'env mut [T],
        define: impl for<'b> FnOnce(
            Recorder<'b, 'env>,
            &'b [T],
            &'b mut [T],
        ) -> Result<Recorded<'b>, Error>,
    ) -> Result<Persistent<'env, T, S>, Error> {
        let (input, mut output) = (NonNull::from(input), NonNull::from(output));
        let (heap, is_shared) = (self.runtime.heap(), self.runtime.is_shared());
        let recorder = Recorder { comm: &self.inner, heap, is_shared, lifetimes: PhantomData };
        // SAFETY: both are borrowed for `'env`, and `define` cannot keep the references.
        let Recorded { name, mut operation, .. } =
            unsafe { define(recorder, input.as_ref(), output.as_mut()) }?;
        // `buffers` ends the references that `define` had, and so all that was derived from them.
        operation.rederive(self.runtime.heap(), [input, output].map(as_bytes))?;
        let inner = runtime::Persistent::new(&self.inner, operation)?;
        Ok(Persistent { runtime: self.runtime, name, inner, input, output, lifetime: PhantomData })
    }
}

impl<T, S: Shell> Persistent<'_, T, S> {
    /// The input and the output.
    pub fn buffers(&mut self) -> (&mut [T], &mut [T]) {
        // SAFETY: a run borrows all of `self` until its request, which nothing can detach, has
        // completed or the engine has stopped with no transfer under way.
        unsafe { (self.input.as_mut(), self.output.as_mut()) }
    }

    /// Runs the collective to its end.
    pub fn run(&mut self) -> Result<(), Error> {
        let runtime = self.runtime;
        // SAFETY: the buffers are borrowed with `self` until the request has completed.
        runtime
            .as_call(self.name, || runtime.wait(unsafe { runtime.start(&self.inner) }?))?
            .check()
            .map(drop)
    }

    /// Starts the collective.
    pub fn start<'scope>(
        &'scope mut self,
        scope: &Scope<'scope, '_, S>,
    ) -> Result<Request<'scope, S>, Error> {
        scope.check_runtime(self.runtime)?;
        // SAFETY: the buffers are borrowed with `self` until the scope has completed the request.
        scope.begin(self.name, |runtime| unsafe { runtime.start(&self.inner) })
    }
}

impl<T, S: Shell> fmt::Debug for Persistent<'_, T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Persistent").field("collective", self.name).finish_non_exhaustive()
    }
}
