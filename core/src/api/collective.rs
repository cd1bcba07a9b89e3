//! The typed collectives, written once for their blocking, non-blocking and persistent forms.

use bytemuck::Pod;

use super::slices::Counts::Listed;
use super::slices::{Slice, one_each};
use super::{Comm, Operator};
use crate::Error;
use crate::arguments::Arguments;
use crate::runtime::{Communicator, Operation, Root};
use crate::schedule::Collective;
use crate::seam::Shell;
use crate::store::Heap;

pub(super) mod sealed {
    use super::{Arguments, Communicator, Error, Heap, Operation};

    /// One way to carry out a collective whose buffers and operator are borrowed for `'b`.
    pub trait Form<'b> {
        type Output;

        fn place(&self) -> (&Communicator, Heap);

        #[inline(always)]
        fn arguments(&self) -> Arguments<'_> {
            let (comm, heap) = self.place();
            Arguments::new(comm, heap)
        }

        /// # Safety
        /// All that the operation points to is borrowed for `'b`.
        unsafe fn submit(
            &self,
            name: &'static &'static str,
            operation: &Operation,
        ) -> Result<Self::Output, Error>;
    }

    pub trait Input<'b, T> {
        fn slice(self) -> Option<&'b [T]>;
    }
}

/// The input of a collective: a reference to a slice, array or vector, or [`InPlace`].
pub trait Input<'b, T>: sealed::Input<'b, T> {}

impl<'b, T, I: sealed::Input<'b, T>> Input<'b, T> for I {}

/// Says that this rank's input lies in its output already, where the result for it will be.
#[derive(Clone, Copy, Debug)]
pub struct InPlace;

impl<'b, T> sealed::Input<'b, T> for InPlace {
    #[inline(always)]
    fn slice(self) -> Option<&'b [T]> {
        None
    }
}

impl<'b, T, A: AsRef<[T]> + ?Sized> sealed::Input<'b, T> for &'b A {
    #[inline(always)]
    fn slice(self) -> Option<&'b [T]> {
        Some(self.as_ref())
    }
}

impl<'b, S: Shell> sealed::Form<'b> for Comm<'_, S> {
    type Output = ();

    #[inline(always)]
    fn place(&self) -> (&Communicator, Heap) {
        (&self.inner, self.runtime.heap())
    }

    #[inline(always)]
    unsafe fn submit(
        &self,
        name: &'static &'static str,
        operation: &Operation,
    ) -> Result<(), Error> {
        // SAFETY: the collective ends before this returns.
        self.runtime.as_call(name, || unsafe { self.runtime.collective(&self.inner, operation) })
    }
}

impl<'b, S: Shell> Collectives<'b> for Comm<'_, S> {}

/// An input and an output that have one count.
#[inline(always)]
fn with_count<T>(count: usize, input: Option<&[T]>, output: &mut [T]) -> (Slice<T>, Slice<T>) {
    (Slice::input(input).with_count(count), Slice::output(output).with_count(count))
}

/// The sides of a reduction, whose count is the length of the operands.
#[inline(always)]
fn vectors<T>(input: Option<&[T]>, output: &mut [T]) -> (Slice<T>, Slice<T>) {
    with_count(input.unwrap_or(output).len(), input, output)
}

/// The sides of a gather, whose count is the length of one rank's input.
#[inline(always)]
fn gathered<T>(comm: &Communicator, input: Option<&[T]>, output: &mut [T]) -> (Slice<T>, Slice<T>) {
    with_count(input.map_or_else(|| share(comm, output), <[T]>::len), input, output)
}

/// The length of a block in a slice that has one for each rank.
#[inline(always)]
fn share<T>(comm: &Communicator, all: &[T]) -> usize {
    all.len().div_ceil(comm.size() as usize)
}

/// The collectives. All ranks of a communicator call them in one order, with matching lengths.
///
/// On a [`Comm`] they block. On a [`Scope`](super::Scope) they return a request, and on a
/// [`Recorder`](super::Recorder) they define a persistent collective. A buffer that only the root
/// uses is ignored on the other ranks, which can pass an empty one.
///
/// ```
/// use rondo_core::{Collectives, InPlace, Max};
///
/// rondo_sim::run(3, |world| {
///     let rank = world.rank();
///     let mut highest = [rank];
///     world.allreduce(InPlace, &mut highest, Max)?;
///     assert_eq!(highest, [2]);
///
///     // Rank r gives r elements.
///     let mut all = [0; 3];
///     world.allgatherv(&[rank; 2][..rank as usize], &mut all, &[0, 1, 2])?;
///     assert_eq!(all, [1, 2, 2]);
///     Ok(())
/// });
/// ```
pub trait Collectives<'b>: sealed::Form<'b> {
    /// Completes on no rank until all have entered it.
    #[inline]
    fn barrier(&self) -> Result<Self::Output, Error> {
        let mut arguments = self.arguments();
        let operation = arguments.barrier();
        // SAFETY: here and below, the signature borrows every buffer and operator for `'b`.
        unsafe { self.submit(&"barrier", operation) }
    }

    /// Copies the root's `data` to all ranks.
    #[inline]
    fn bcast<T: Pod>(&self, data: &'b mut [T], root: u32) -> Result<Self::Output, Error> {
        let mut arguments = self.arguments();
        let operation = arguments.bcast(&Slice::output(data), Root::Rank(root))?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"bcast", operation) }
    }

    /// Combines the inputs, element by element, into the root's output.
    #[inline]
    fn reduce<T: Pod>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        op: impl Operator<T> + 'b,
        root: u32,
    ) -> Result<Self::Output, Error> {
        let (send, receive) = vectors(input.slice(), output);
        let mut arguments = self.arguments();
        let operation = arguments.reduce(&send, &receive, || op.reduction(), Root::Rank(root))?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"reduce", operation) }
    }

    /// Combines the inputs, element by element, into every rank's output.
    #[inline]
    fn allreduce<T: Pod>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        op: impl Operator<T> + 'b,
    ) -> Result<Self::Output, Error> {
        let (send, receive) = vectors(input.slice(), output);
        let mut arguments = self.arguments();
        let operation =
            arguments
                .reduce_everywhere(Collective::Allreduce, &send, &receive, || op.reduction())?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"allreduce", operation) }
    }

    /// Combines the inputs of the ranks up to and including this one.
    fn scan<T: Pod>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        op: impl Operator<T> + 'b,
    ) -> Result<Self::Output, Error> {
        let (send, receive) = vectors(input.slice(), output);
        let mut arguments = self.arguments();
        let operation =
            arguments.reduce_everywhere(Collective::Scan, &send, &receive, || op.reduction())?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"scan", operation) }
    }

    /// Combines the inputs of the ranks before this one. Rank 0's output is left alone.
    fn exscan<T: Pod>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        op: impl Operator<T> + 'b,
    ) -> Result<Self::Output, Error> {
        let (send, receive) = vectors(input.slice(), output);
        let mut arguments = self.arguments();
        let operation =
            arguments.reduce_everywhere(Collective::Exscan, &send, &receive, || op.reduction())?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"exscan", operation) }
    }

    /// Puts the inputs, which have one length, in rank order in the root's output.
    fn gather<T: Pod>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        root: u32,
    ) -> Result<Self::Output, Error> {
        let (send, receive) = gathered(self.place().0, input.slice(), output);
        let mut arguments = self.arguments();
        let operation = arguments.gather(&send, &receive, Root::Rank(root))?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"gather", operation) }
    }

    /// As [`gather`](Self::gather), with `counts[r]` elements from rank `r`. Only the root needs them.
    fn gatherv<T: Pod>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        counts: &[usize],
        root: u32,
    ) -> Result<Self::Output, Error> {
        let receive = Slice::output(output).cut(Listed(counts));
        let mut arguments = self.arguments();
        let operation =
            arguments.gatherv(&Slice::input(input.slice()), &receive, Root::Rank(root))?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"gatherv", operation) }
    }

    /// Deals the root's input out in equal blocks. A root with an empty output keeps its own
    /// block where it is.
    fn scatter<T: Pod>(
        &self,
        input: &'b [T],
        output: &'b mut [T],
        root: u32,
    ) -> Result<Self::Output, Error> {
        let count = if output.is_empty() { share(self.place().0, input) } else { output.len() };
        let send = Slice::input(Some(input)).with_count(count);
        let receive = Slice::output(output).in_place_if_empty();
        let mut arguments = self.arguments();
        let operation = arguments.scatter(&send, &receive, Root::Rank(root))?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"scatter", operation) }
    }

    /// As [`scatter`](Self::scatter), with `counts[r]` elements for rank `r`. Only the root needs them.
    fn scatterv<T: Pod>(
        &self,
        input: &'b [T],
        counts: &[usize],
        output: &'b mut [T],
        root: u32,
    ) -> Result<Self::Output, Error> {
        let send = Slice::input(Some(input)).cut(Listed(counts));
        let receive = Slice::output(output).in_place_if_empty();
        let mut arguments = self.arguments();
        let operation = arguments.scatterv(&send, &receive, Root::Rank(root))?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"scatterv", operation) }
    }

    /// Puts the inputs, which have one length, in rank order in every rank's output.
    #[inline]
    fn allgather<T: Pod>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
    ) -> Result<Self::Output, Error> {
        let (send, receive) = gathered(self.place().0, input.slice(), output);
        let mut arguments = self.arguments();
        let operation = arguments.allgather(&send, &receive)?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"allgather", operation) }
    }

    /// As [`allgather`](Self::allgather), with `counts[r]` elements from rank `r`.
    fn allgatherv<T: Pod>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        counts: &[usize],
    ) -> Result<Self::Output, Error> {
        let receive = Slice::output(output).cut(Listed(counts));
        let mut arguments = self.arguments();
        let operation = arguments.allgatherv(&Slice::input(input.slice()), &receive)?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"allgatherv", operation) }
    }

    /// Sends block `r` of the input to rank `r`, and receives block `r` of the output from it.
    #[inline]
    fn alltoall<T: Pod>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
    ) -> Result<Self::Output, Error> {
        let input = input.slice();
        let count = share(self.place().0, input.unwrap_or(output));
        let (send, receive) = with_count(count, input, output);
        let mut arguments = self.arguments();
        let operation = arguments.alltoall(&send, &receive)?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"alltoall", operation) }
    }

    /// As [`alltoall`](Self::alltoall), with blocks of the given lengths. In place, `input_counts`
    /// is ignored.
    fn alltoallv<T: Pod>(
        &self,
        input: impl Input<'b, T>,
        input_counts: &[usize],
        output: &'b mut [T],
        output_counts: &[usize],
    ) -> Result<Self::Output, Error> {
        let send = Slice::input(input.slice()).cut(Listed(input_counts));
        let receive = Slice::output(output).cut(Listed(output_counts));
        let mut arguments = self.arguments();
        let operation = arguments.alltoallv(&send, &receive)?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"alltoallv", operation) }
    }

    /// Combines the inputs, and gives rank `r` the next `counts[r]` elements of the result. In
    /// place, the output holds the whole input, and the result goes to its start.
    fn reduce_scatter<T: Pod>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        counts: &[usize],
        op: impl Operator<T> + 'b,
    ) -> Result<Self::Output, Error> {
        let (send, receive) = vectors(input.slice(), output);
        let counts = |n| Ok(one_each(counts, n)?.iter().map(|&count| count as u64));
        let mut arguments = self.arguments();
        let operation = arguments.reduce_scatter(&send, &receive, counts, || op.reduction())?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"reduce_scatter", operation) }
    }

    /// As [`reduce_scatter`](Self::reduce_scatter), with equal blocks.
    fn reduce_scatter_block<T: Pod>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        op: impl Operator<T> + 'b,
    ) -> Result<Self::Output, Error> {
        let input = input.slice();
        let count = if input.is_some() { output.len() } else { share(self.place().0, output) };
        let (send, receive) = with_count(count, input, output);
        let mut arguments = self.arguments();
        let operation = arguments.reduce_scatter_block(&send, &receive, || op.reduction())?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"reduce_scatter_block", operation) }
    }
}
