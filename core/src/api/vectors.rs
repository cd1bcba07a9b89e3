//! The calls that allocate their result, for a rank that does not know how much will come. They exist
//! only with the feature `alloc`, and are the only part of the core that uses the global allocator.

use alloc::vec;
use alloc::vec::Vec;

use super::peers::Peers;
use super::slices::one_each;
use super::{Collectives, Comm, Message};
use crate::datatype::blank;
use crate::runtime::{Buffer, Root};
use crate::seam::Shell;
use crate::{Element, Error, Status, Tag};

/// A length comes from another rank, so too large a one is an error and not the end of the process.
fn with_capacity<T>(len: usize) -> Result<Vec<T>, Error> {
    let mut data = Vec::new();
    data.try_reserve_exact(len).map_err(|_| Error::NoVector(len as u64))?;
    Ok(data)
}

/// A collective leaves part of its output unwritten if the ranks disagree, so that must be initialized.
fn blanks<T: Element>(counts: &[usize]) -> Result<Vec<T>, Error> {
    let len = total(counts);
    let mut data = with_capacity(len)?;
    data.resize(len, blank());
    Ok(data)
}

fn total(counts: &[usize]) -> usize {
    counts.iter().copied().fold(0, usize::saturating_add)
}

impl<S: Shell> Message<'_, S> {
    /// Receives it into a new vector.
    pub fn recv_vec<T: Element>(self) -> Result<(Vec<T>, Status), Error> {
        let len = (self.status.bytes as usize).div_ceil(size_of::<T>().max(1));
        let mut data = with_capacity::<T>(len);
        // Without memory it is received all the same, so that its sender can go on.
        let room = data.as_mut().map_or(Buffer::EMPTY, |it| Buffer::elements(it.as_mut_ptr(), len));
        // SAFETY: the vector's capacity is not otherwise used until the receive has completed.
        let status =
            self.runtime.as_call(&"recv", || unsafe { self.runtime.mrecv(self.id, &room) });
        let (mut data, status) = (data?, status?.check_elements(size_of::<T>())?);
        // SAFETY: so many elements have been written, and a receive makes them valid.
        unsafe { data.set_len(status.count::<T>()) };
        Ok((data, status))
    }
}

impl<S: Shell> Comm<'_, S> {
    /// Receives a message of any length. It is [claimed](Comm::claim) before its vector is sized, so no
    /// other thread can take it in between.
    ///
    /// ```
    /// use rondo_core::{ANY_SOURCE, Tag};
    ///
    /// rondo_sim::run(1, |world| {
    ///     world.send(&[2u16, 3, 5], 0, Tag(0))?;
    ///     let (primes, status) = world.recv_vec::<u16>(ANY_SOURCE, Tag(0))?;
    ///     assert_eq!((primes, status.source), (vec![2, 3, 5], 0));
    ///     Ok(())
    /// });
    /// ```
    pub fn recv_vec<T: Element>(
        &self,
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<(Vec<T>, Status), Error> {
        self.claim(from, tag)?.recv_vec()
    }
}

/// Collectives that first exchange their counts. Each is therefore two calls of [`Collectives`].
impl<S: Shell> Comm<'_, S> {
    /// Makes `data` a copy of the root's, whatever its length was.
    pub fn bcast_vec<T: Element>(&self, data: &mut Vec<T>, root: u32) -> Result<(), Error> {
        let mut len = [data.len()];
        self.bcast(&mut len, root)?;
        if len != [data.len()] {
            *data = blanks(&len)?;
        }
        self.bcast(data, root)
    }

    /// Gives the root the inputs in rank order, and the length of each. Other ranks get empty vectors.
    pub fn gather_vec<T: Element>(
        &self,
        input: &[T],
        root: u32,
    ) -> Result<(Vec<T>, Vec<usize>), Error> {
        let mut counts = vec![0; if self.is_root(root) { self.peers() } else { 0 }];
        self.gather(&[input.len()], &mut counts, root)?;
        let mut all = blanks(&counts)?;
        self.gatherv(input, &mut all, &counts, root)?;
        Ok((all, counts))
    }

    /// Gives every rank the inputs in rank order, and the length of each.
    ///
    /// ```
    /// rondo_sim::run(3, |world| {
    ///     let mine = vec![world.rank(); world.rank() as usize];
    ///     assert_eq!(world.allgather_vec(&mine)?, (vec![1, 2, 2], vec![0, 1, 2]));
    ///     Ok(())
    /// });
    /// ```
    pub fn allgather_vec<T: Element>(&self, input: &[T]) -> Result<(Vec<T>, Vec<usize>), Error> {
        let mut counts = vec![0; self.peers()];
        self.allgather(&[input.len()], &mut counts)?;
        let mut all = blanks(&counts)?;
        self.allgatherv(input, &mut all, &counts)?;
        Ok((all, counts))
    }

    /// Gives rank `r` the next `counts[r]` elements of the root's input. Only the root needs the two.
    pub fn scatter_vec<T: Element>(
        &self,
        input: &[T],
        counts: &[usize],
        root: u32,
    ) -> Result<Vec<T>, Error> {
        if self.is_root(root) {
            self.check_blocks(input, counts)?;
        }
        let mut count = [0];
        let is_leaf = matches!(Peers::of(&self.inner).root(root), Root::Rank(_));
        self.scatter(counts, &mut count[..usize::from(is_leaf)], root)?;
        let mut own = blanks(&count)?;
        self.scatterv(input, counts, &mut own, root)?;
        Ok(own)
    }

    /// Sends the next `counts[r]` elements of the input to rank `r`. Gives what has come, in rank order,
    /// and how much has from each rank.
    pub fn alltoall_vec<T: Element>(
        &self,
        input: &[T],
        counts: &[usize],
    ) -> Result<(Vec<T>, Vec<usize>), Error> {
        self.check_blocks(input, counts)?;
        let mut incoming = vec![0; self.peers()];
        self.alltoall(counts, &mut incoming)?;
        let mut all = blanks(&incoming)?;
        self.alltoallv(input, counts, &mut all, &incoming)?;
        Ok((all, incoming))
    }

    fn peers(&self) -> usize {
        self.inner.peers().size() as usize
    }

    /// Whether this rank is the root of a collective to which it gives `root`.
    #[doc(hidden)]
    pub fn is_root(&self, root: u32) -> bool {
        match Peers::of(&self.inner).root(root) {
            Root::Rank(root) => self.inner.remote_group().is_none() && root == self.rank(),
            other => other == Root::Here,
        }
    }

    /// Refuses wrong counts before they are sent, so that a refused call has done nothing.
    fn check_blocks<T>(&self, input: &[T], counts: &[usize]) -> Result<(), Error> {
        let (given, needed) = (input.len() as u64, total(one_each(counts, self.peers())?) as u64);
        if given == needed { Ok(()) } else { Err(Error::Length { given, needed }) }
    }
}
