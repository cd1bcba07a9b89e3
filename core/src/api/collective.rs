//! The typed collectives, written once for their blocking, non-blocking and persistent forms.

use bytemuck::Pod;

use super::{Comm, Operator, source, target};
use crate::Error;
use crate::runtime::{Buffer, Communicator, Operation, Root};
use crate::schedule::Collective;
use crate::seam::Shell;
use crate::store::{Array, Heap};

pub(super) mod sealed {
    use super::{Communicator, Error, Heap, Operation};

    /// One way to carry out a collective whose buffers and operator are borrowed for `'b`.
    pub trait Form<'b> {
        type Output;

        fn place(&self) -> (&Communicator, Heap);

        /// # Safety
        /// All that the operation points to is borrowed for `'b`.
        unsafe fn submit(
            &self,
            name: &'static &'static str,
            operation: Operation,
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
        operation: Operation,
    ) -> Result<(), Error> {
        // SAFETY: the collective ends before this returns.
        self.runtime.as_call(name, || unsafe { self.runtime.collective(&self.inner, &operation) })
    }
}

impl<'b, S: Shell> Collectives<'b> for Comm<'_, S> {}

#[inline(always)]
pub(super) fn expect(given: usize, needed: usize) -> Result<(), Error> {
    if given == needed {
        Ok(())
    } else {
        Err(Error::Length { given: given as u64, needed: needed as u64 })
    }
}

pub(super) fn one_each(counts: &[usize], peers: usize) -> Result<(), Error> {
    let wrong = Error::Counts { given: counts.len() as u64, needed: peers as u64 };
    if counts.len() == peers { Ok(()) } else { Err(wrong) }
}

/// An operation in which [`Operation::bytes`] stands for `count` elements.
#[inline(always)]
fn describe<T: Pod>(
    collective: Collective,
    count: usize,
    input: Option<&[T]>,
    output: &mut [T],
) -> Operation {
    let mut operation = Operation::new(collective, (count * size_of::<T>()) as u64);
    (operation.in_place, operation.input) = (input.is_none(), input.map_or(Buffer::EMPTY, source));
    operation.output = target(output);
    operation
}

/// A reduction whose input and output have one length.
#[inline(always)]
fn elementwise<T: Pod>(
    collective: Collective,
    input: Option<&[T]>,
    output: &mut [T],
    op: impl Operator<T>,
) -> Result<Operation, Error> {
    expect(output.len(), input.map_or(output.len(), <[T]>::len))?;
    let mut operation = describe(collective, output.len(), input, output);
    operation.reduction = Some(op.reduction()?);
    Ok(operation)
}

/// The length of each rank's block in a buffer of `len` that has one for each.
#[inline(always)]
fn block(len: usize, comm: &Communicator, known: Option<usize>) -> Result<usize, Error> {
    let block = known.unwrap_or_else(|| len.div_ceil(comm.size() as usize));
    expect(len, block.saturating_mul(comm.size() as usize)).map(|()| block)
}

/// Checks that there is a count for each rank, and that together they cover `len`.
fn cover(len: usize, counts: &[usize], comm: &Communicator) -> Result<(), Error> {
    one_each(counts, comm.size() as usize)?;
    expect(len, counts.iter().fold(0, |sum, count| count.saturating_add(sum)))
}

/// Cuts a buffer of `len` elements into a block for each rank.
fn blocks<T>(
    (len, whole): (usize, Buffer),
    counts: &[usize],
    (comm, heap): (&Communicator, Heap),
) -> Result<Option<Array<Buffer>>, Error> {
    cover(len, counts, comm)?;
    whole.blocks::<T>(heap, counts.iter().copied()).map(Some)
}

/// This rank's input to a rooted collective. Only the root's can be in place.
fn rooted<T>(input: Option<&[T]>, is_root: bool) -> Result<Option<&[T]>, Error> {
    if input.is_none() && !is_root { Err(Error::InPlace) } else { Ok(input) }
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
        // SAFETY: here and below, the signature borrows every buffer and operator for `'b`.
        unsafe { self.submit(&"barrier", Operation::new(Collective::Barrier, 0)) }
    }

    /// Copies the root's `data` to all ranks.
    #[inline]
    fn bcast<T: Pod>(&self, data: &'b mut [T], root: u32) -> Result<Self::Output, Error> {
        let mut operation = describe(Collective::Bcast, data.len(), Some(&[]), data);
        operation.root = Root::Rank(root);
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
        let is_root = self.place().0.rank() == root;
        let mut operation = match rooted(input.slice(), is_root)? {
            Some(input) if !is_root => {
                let mut operation = describe(Collective::Reduce, input.len(), Some(input), &mut []);
                operation.reduction = Some(op.reduction()?);
                operation
            }
            input => elementwise(Collective::Reduce, input, output, op)?,
        };
        operation.root = Root::Rank(root);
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
        // SAFETY: as in `barrier`.
        unsafe {
            self.submit(
                &"allreduce",
                elementwise(Collective::Allreduce, input.slice(), output, op)?,
            )
        }
    }

    /// Combines the inputs of the ranks up to and including this one.
    fn scan<T: Pod>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        op: impl Operator<T> + 'b,
    ) -> Result<Self::Output, Error> {
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"scan", elementwise(Collective::Scan, input.slice(), output, op)?) }
    }

    /// Combines the inputs of the ranks before this one. Rank 0's output is left alone.
    fn exscan<T: Pod>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        op: impl Operator<T> + 'b,
    ) -> Result<Self::Output, Error> {
        // SAFETY: as in `barrier`.
        unsafe {
            self.submit(&"exscan", elementwise(Collective::Exscan, input.slice(), output, op)?)
        }
    }

    /// Puts the inputs, which have one length, in rank order in the root's output.
    fn gather<T: Pod>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        root: u32,
    ) -> Result<Self::Output, Error> {
        let comm = self.place().0;
        let mut operation = match rooted(input.slice(), comm.rank() == root)? {
            Some(input) if comm.rank() != root => {
                describe(Collective::Gather, input.len(), Some(input), &mut [])
            }
            input => describe(
                Collective::Gather,
                block(output.len(), comm, input.map(<[T]>::len))?,
                input,
                output,
            ),
        };
        operation.root = Root::Rank(root);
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
        let (comm, heap) = self.place();
        let input = rooted(input.slice(), comm.rank() == root)?;
        let mut operation =
            describe(Collective::Gatherv, input.map_or(0, <[T]>::len), input, &mut []);
        operation.root = Root::Rank(root);
        if comm.rank() == root {
            let blocks = blocks::<T>((output.len(), target(output)), counts, self.place())?;
            input.map_or(Ok(()), |input| expect(input.len(), counts[root as usize]))?;
            operation.set_blocks(heap, None, blocks, &[])?;
        }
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
        let comm = self.place().0;
        let in_place = comm.rank() == root && output.is_empty();
        let mut operation = match comm.rank() == root {
            true => describe(
                Collective::Scatter,
                block(input.len(), comm, (!in_place).then_some(output.len()))?,
                Some(input),
                output,
            ),
            false => describe(Collective::Scatter, output.len(), Some(&[]), output),
        };
        (operation.root, operation.in_place) = (Root::Rank(root), in_place);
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
        let (comm, heap) = self.place();
        let mut operation = describe(Collective::Scatterv, output.len(), Some(&[]), output);
        operation.root = Root::Rank(root);
        if comm.rank() == root {
            let blocks = blocks::<T>((input.len(), source(input)), counts, self.place())?;
            operation.in_place = output.is_empty();
            if !operation.in_place {
                expect(output.len(), counts[root as usize])?;
            }
            operation.set_blocks(heap, blocks, None, &[])?;
        }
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
        let input = input.slice();
        let count = block(output.len(), self.place().0, input.map(<[T]>::len))?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"allgather", describe(Collective::Allgather, count, input, output)) }
    }

    /// As [`allgather`](Self::allgather), with `counts[r]` elements from rank `r`.
    fn allgatherv<T: Pod>(
        &self,
        input: impl Input<'b, T>,
        output: &'b mut [T],
        counts: &[usize],
    ) -> Result<Self::Output, Error> {
        let ((comm, heap), input) = (self.place(), input.slice());
        cover(output.len(), counts, comm)?;
        let count = counts[comm.rank() as usize];
        expect(input.map_or(count, <[T]>::len), count)?;
        let mut operation = describe(Collective::Allgatherv, count, input, &mut []);
        operation.set_blocks(
            heap,
            None,
            blocks::<T>((output.len(), target(output)), counts, self.place())?,
            &[],
        )?;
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
        expect(output.len(), input.map_or(output.len(), <[T]>::len))?;
        let count = block(output.len(), self.place().0, None)?;
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"alltoall", describe(Collective::Alltoall, count, input, output)) }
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
        let (place, input) = (self.place(), input.slice());
        let mut operation = Operation::new(Collective::Alltoallv, 0);
        operation.in_place = input.is_none();
        let input = input.map_or(Ok(None), |input| {
            blocks::<T>((input.len(), source(input)), input_counts, place)
        })?;
        operation.set_blocks(
            place.1,
            input,
            blocks::<T>((output.len(), target(output)), output_counts, place)?,
            &[],
        )?;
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
        let ((comm, heap), input) = (self.place(), input.slice());
        let whole = input.map_or(output.len(), <[T]>::len);
        cover(whole, counts, comm)?;
        expect(output.len(), input.map_or(whole, |_| counts[comm.rank() as usize]))?;
        let mut operation = describe(Collective::ReduceScatter, whole, input, output);
        operation.reduction = Some(op.reduction()?);
        operation.set_shares(
            heap,
            heap.array(counts.iter().map(|count| (count * size_of::<T>()) as u64))?,
        )?;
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
        let count = block(
            input.map_or(output.len(), <[T]>::len),
            self.place().0,
            input.map(|_| output.len()),
        )?;
        let mut operation = describe(Collective::ReduceScatterBlock, count, input, output);
        operation.reduction = Some(op.reduction()?);
        // SAFETY: as in `barrier`.
        unsafe { self.submit(&"reduce_scatter_block", operation) }
    }
}
