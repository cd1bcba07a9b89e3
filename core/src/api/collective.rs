//! The typed collectives, written once for their blocking, non-blocking and persistent forms.

use super::peers::Peers;
use super::slices::Counts::Listed;
use super::slices::{Slice, one_each, vectors, with_count};
use super::{Comm, Input, Operator, OutputView, Scheduled};
use crate::arguments::Arguments;
use crate::op::Reduction;
use crate::runtime::{Communicator, Operation, Root};
use crate::schedule::{Call, Collective, Schedule};
use crate::seam::Shell;
use crate::store::Heap;
use crate::{Element, Error};

pub(super) mod sealed {
    use super::{Arguments, Communicator, Error, Heap, Operation};

    /// One way to carry out a collective whose buffers and operator are borrowed for `'b`.
    #[expect(unnameable_types, reason = "it seals")]
    pub trait Form<'b> {
        type Output;

        fn place(&self) -> (&Communicator, Heap);

        /// Whether other threads than the caller's may carry it out.
        fn is_shared(&self) -> bool;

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
}

impl<'b, S: Shell> sealed::Form<'b> for Comm<'_, S> {
    type Output = ();

    #[inline(always)]
    fn place(&self) -> (&Communicator, Heap) {
        (&self.inner, self.runtime.heap())
    }

    fn is_shared(&self) -> bool {
        self.runtime.is_shared()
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

#[inline(always)]
fn reduction<'b, T>(
    form: &(impl sealed::Form<'b> + ?Sized),
    op: &impl Operator<T>,
) -> Result<Reduction, Error> {
    if op.is_local() && form.is_shared() { Err(Error::LocalClosure) } else { op.reduction() }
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
    /// The same collectives, by an algorithm of your own: `make` gives this rank's schedule for a
    /// call. All ranks must use the one algorithm. See [`Scheduled`] for an example.
    ///
    /// The schedule is run to its end and checked before the collective starts, and once only for a
    /// persistent one. A step that breaks a rule gives [`Error::Schedule`]. Scratch starts as zeros.
    fn with_schedule<A: Schedule, M: Fn(&Call) -> A>(&self, make: M) -> Scheduled<'_, Self, M> {
        Scheduled { form: self, make }
    }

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
    fn bcast<T: Element>(&self, data: &'b mut [T], root: u32) -> Result<Self::Output, Error> {
        Peers::specialize(
            self.place().0,
            #[inline(always)]
            move |peers| {
                let mut arguments = self.arguments();
                let operation = arguments.bcast(&Slice::output(data), peers.root(root))?;
                // SAFETY: as in `barrier`.
                unsafe { self.submit(&"bcast", operation) }
            },
        )
    }

    /// Combines the inputs, element by element, into the root's output.
    #[inline]
    fn reduce<T: Element>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        op: impl Operator<T> + 'b,
        root: u32,
    ) -> Result<Self::Output, Error> {
        Peers::specialize(
            self.place().0,
            #[inline(always)]
            move |peers| {
                let (input, root) = (Slice::input(&input, self.place().1), peers.root(root));
                let count = input.len().filter(|_| root != Root::Here).unwrap_or(output.len());
                let (send, receive) = with_count(count, input, output);
                let mut arguments = self.arguments();
                let operation = arguments.reduce(&send, &receive, || reduction(self, &op), root)?;
                // SAFETY: as in `barrier`.
                unsafe { self.submit(&"reduce", operation) }
            },
        )
    }

    /// Combines the inputs, element by element, into every rank's output.
    #[inline]
    fn allreduce<T: Element>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        op: impl Operator<T> + 'b,
    ) -> Result<Self::Output, Error> {
        let (send, receive) = vectors(Slice::input(&input, self.place().1), output);
        let mut arguments = self.arguments();
        let operation =
            arguments.reduce_everywhere(Collective::Allreduce, &send, &receive, || {
                reduction(self, &op)
            })?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"allreduce", operation) }
    }

    /// Combines the inputs of the ranks up to and including this one.
    fn scan<T: Element>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        op: impl Operator<T> + 'b,
    ) -> Result<Self::Output, Error> {
        let (send, receive) = vectors(Slice::input(&input, self.place().1), output);
        let mut arguments = self.arguments();
        let operation = arguments
            .reduce_everywhere(Collective::Scan, &send, &receive, || reduction(self, &op))?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"scan", operation) }
    }

    /// Combines the inputs of the ranks before this one. Rank 0's output is left alone.
    fn exscan<T: Element>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        op: impl Operator<T> + 'b,
    ) -> Result<Self::Output, Error> {
        let (send, receive) = vectors(Slice::input(&input, self.place().1), output);
        let mut arguments = self.arguments();
        let operation = arguments
            .reduce_everywhere(Collective::Exscan, &send, &receive, || reduction(self, &op))?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"exscan", operation) }
    }

    /// Puts the inputs, which have one length, in rank order in the root's output.
    fn gather<T: Element>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        root: u32,
    ) -> Result<Self::Output, Error> {
        Peers::specialize(
            self.place().0,
            #[inline(always)]
            move |peers| {
                let input = Slice::input(&input, self.place().1);
                let (send, receive) = peers.gathered(input, Slice::output(output));
                let mut arguments = self.arguments();
                let operation = arguments.gather(&send, &receive, peers.root(root))?;
                // SAFETY: as in `barrier`.
                unsafe { self.submit(&"gather", operation) }
            },
        )
    }

    /// As [`gather`](Self::gather), with `counts[r]` elements from rank `r`. Only the root needs them.
    fn gatherv<T: Element>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        counts: &[usize],
        root: u32,
    ) -> Result<Self::Output, Error> {
        let receive = Slice::output(output).cut(Listed(counts));
        let mut arguments = self.arguments();
        let operation = arguments.gatherv(
            &Slice::input(&input, self.place().1),
            &receive,
            Peers::of(self.place().0).root(root),
        )?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"gatherv", operation) }
    }

    /// Deals the root's input out in equal blocks. A root with an empty output keeps its own
    /// block where it is.
    fn scatter<T: Element>(
        &self,
        input: &'b [T],
        output: &'b mut [T],
        root: u32,
    ) -> Result<Self::Output, Error> {
        Peers::specialize(
            self.place().0,
            #[inline(always)]
            move |peers| {
                let (send, receive) = peers.scattered(input, Slice::output(output), root);
                let mut arguments = self.arguments();
                let operation = arguments.scatter(&send, &receive, peers.root(root))?;
                // SAFETY: as in `barrier`.
                unsafe { self.submit(&"scatter", operation) }
            },
        )
    }

    /// As [`scatter`](Self::scatter), with `counts[r]` elements for rank `r`. Only the root needs them.
    fn scatterv<T: Element>(
        &self,
        input: &'b [T],
        counts: &[usize],
        output: &'b mut [T],
        root: u32,
    ) -> Result<Self::Output, Error> {
        let send = Slice::of(input).cut(Listed(counts));
        let receive = Slice::output(output).in_place_if_empty();
        let mut arguments = self.arguments();
        let operation =
            arguments.scatterv(&send, &receive, Peers::of(self.place().0).root(root))?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"scatterv", operation) }
    }

    /// Puts the inputs, which have one length, in rank order in every rank's output.
    #[inline]
    fn allgather<T: Element>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
    ) -> Result<Self::Output, Error> {
        Peers::specialize(
            self.place().0,
            #[inline(always)]
            move |peers| {
                let input = Slice::input(&input, self.place().1);
                let (send, receive) = peers.gathered(input, Slice::output(output));
                let mut arguments = self.arguments();
                let operation = arguments.allgather(&send, &receive)?;
                // SAFETY: as in `barrier`.
                unsafe { self.submit(&"allgather", operation) }
            },
        )
    }

    /// As [`allgather`](Self::allgather), with `counts[r]` elements from rank `r`.
    fn allgatherv<T: Element>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        counts: &[usize],
    ) -> Result<Self::Output, Error> {
        let receive = Slice::output(output).cut(Listed(counts));
        let mut arguments = self.arguments();
        let operation = arguments.allgatherv(&Slice::input(&input, self.place().1), &receive)?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"allgatherv", operation) }
    }

    /// Sends block `r` of the input to rank `r`, and receives block `r` of the output from it.
    #[inline]
    fn alltoall<T: Element>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
    ) -> Result<Self::Output, Error> {
        Peers::specialize(
            self.place().0,
            #[inline(always)]
            move |peers| {
                let input = Slice::input(&input, self.place().1);
                let (send, receive) = peers.exchanged(input, Slice::output(output));
                let mut arguments = self.arguments();
                let operation = arguments.alltoall(&send, &receive)?;
                // SAFETY: as in `barrier`.
                unsafe { self.submit(&"alltoall", operation) }
            },
        )
    }

    /// As [`alltoall`](Self::alltoall), with blocks of the given lengths. In place, `input_counts`
    /// is ignored.
    fn alltoallv<T: Element>(
        &self,
        input: impl Input<'b, T>,
        input_counts: &[usize],
        output: &'b mut [T],
        output_counts: &[usize],
    ) -> Result<Self::Output, Error> {
        let send = Slice::input(&input, self.place().1).cut(Listed(input_counts));
        let receive = Slice::output(output).cut(Listed(output_counts));
        let mut arguments = self.arguments();
        let operation = arguments.alltoallv(&send, &receive)?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"alltoallv", operation) }
    }

    /// Combines the inputs, and gives rank `r` the next `counts[r]` elements of the result. In
    /// place, the output holds the whole input, and the result goes to its start.
    fn reduce_scatter<T: Element>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        counts: &[usize],
        op: impl Operator<T> + 'b,
    ) -> Result<Self::Output, Error> {
        let (send, receive) = vectors(Slice::input(&input, self.place().1), output);
        let counts = |n| Ok(one_each(counts, n)?.iter().map(|&count| count as u64));
        let mut arguments = self.arguments();
        let operation =
            arguments.reduce_scatter(&send, &receive, counts, || reduction(self, &op))?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"reduce_scatter", operation) }
    }

    /// As [`reduce_scatter`](Self::reduce_scatter), with equal blocks.
    fn reduce_scatter_block<T: Element>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        op: impl Operator<T> + 'b,
    ) -> Result<Self::Output, Error> {
        let input = Slice::input(&input, self.place().1);
        let count = if input.len().is_some() {
            output.len()
        } else {
            Peers::of(self.place().0).share(output.len())
        };
        let (send, receive) = with_count(count, input, output);
        let mut arguments = self.arguments();
        let operation = arguments.reduce_scatter_block(&send, &receive, || reduction(self, &op))?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"reduce_scatter_block", operation) }
    }

    /// As [`bcast`](Self::bcast), into a view.
    fn bcast_view<T: Element>(
        &self,
        data: impl OutputView<'b, T>,
        root: u32,
    ) -> Result<Self::Output, Error> {
        let (peers, heap) = (Peers::of(self.place().0), self.place().1);
        let mut arguments = self.arguments();
        let operation = arguments.bcast(&Slice::output_view(&data, heap), peers.root(root))?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"bcast", operation) }
    }

    /// As [`gather`](Self::gather), into a view.
    fn gather_view<T: Element>(
        &self,
        input: impl Input<'b, T>,
        output: impl OutputView<'b, T>,
        root: u32,
    ) -> Result<Self::Output, Error> {
        let (peers, heap) = (Peers::of(self.place().0), self.place().1);
        let (send, receive) =
            peers.gathered(Slice::input(&input, heap), Slice::output_view(&output, heap));
        let mut arguments = self.arguments();
        let operation = arguments.gather(&send, &receive, peers.root(root))?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"gather", operation) }
    }

    /// As [`scatter`](Self::scatter), into a view.
    fn scatter_view<T: Element>(
        &self,
        input: &'b [T],
        output: impl OutputView<'b, T>,
        root: u32,
    ) -> Result<Self::Output, Error> {
        let (peers, heap) = (Peers::of(self.place().0), self.place().1);
        let (send, receive) = peers.scattered(input, Slice::output_view(&output, heap), root);
        let mut arguments = self.arguments();
        let operation = arguments.scatter(&send, &receive, peers.root(root))?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"scatter", operation) }
    }

    /// As [`allgather`](Self::allgather), into a view.
    fn allgather_view<T: Element>(
        &self,
        input: impl Input<'b, T>,
        output: impl OutputView<'b, T>,
    ) -> Result<Self::Output, Error> {
        let (peers, heap) = (Peers::of(self.place().0), self.place().1);
        let (send, receive) =
            peers.gathered(Slice::input(&input, heap), Slice::output_view(&output, heap));
        let mut arguments = self.arguments();
        let operation = arguments.allgather(&send, &receive)?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"allgather", operation) }
    }

    /// As [`alltoall`](Self::alltoall), into a view.
    fn alltoall_view<T: Element>(
        &self,
        input: impl Input<'b, T>,
        output: impl OutputView<'b, T>,
    ) -> Result<Self::Output, Error> {
        let (peers, heap) = (Peers::of(self.place().0), self.place().1);
        let (send, receive) =
            peers.exchanged(Slice::input(&input, heap), Slice::output_view(&output, heap));
        let mut arguments = self.arguments();
        let operation = arguments.alltoall(&send, &receive)?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"alltoall", operation) }
    }
}
