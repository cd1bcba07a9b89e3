//! The calls that allocate their result, for a rank that does not know how much will come.

use rondo_core::runtime::Root;
use rondo_core::seam::Shell;
use rondo_core::{Comm, Message};

use crate::{Collectives, Element, Error, Status, Tag};

pub(crate) mod sealed {
    #[expect(unnameable_types, reason = "it seals")]
    pub trait Sealed {}

    impl<S: super::Shell> Sealed for super::Comm<'_, S> {}
}

/// Receives and collectives that give a new vector. They work on the simulator's communicators too.
///
/// The collectives first exchange their counts, so each is two calls of [`Collectives`].
pub trait Vectors<S: Shell>: sealed::Sealed {
    /// Receives a message of any length. It is [claimed](Comm::claim) before its vector is sized, so no
    /// other thread can take it in between.
    ///
    /// ```
    /// use rondo::{ANY_SOURCE, Tag, Vectors};
    ///
    /// let world = rondo::init()?;
    /// world.send(&[2u16, 3, 5], world.rank(), Tag(0))?;
    /// assert_eq!(world.recv_vec::<u16>(ANY_SOURCE, Tag(0))?.0, [2, 3, 5]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn recv_vec<T: Element>(
        &self,
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<(Vec<T>, Status), Error>;

    /// Receives a message that has been claimed.
    fn recv_claimed_vec<T: Element>(
        &self,
        message: Message<'_, S>,
    ) -> Result<(Vec<T>, Status), Error>;

    /// Makes `data` a copy of the root's, whatever its length was.
    fn bcast_vec<T: Element>(&self, data: &mut Vec<T>, root: u32) -> Result<(), Error>;

    /// Gives the root the inputs in rank order, and the length of each. Other ranks get empty vectors.
    fn gather_vec<T: Element>(&self, input: &[T], root: u32)
    -> Result<(Vec<T>, Vec<usize>), Error>;

    /// Gives every rank the inputs in rank order, and the length of each.
    fn allgather_vec<T: Element>(&self, input: &[T]) -> Result<(Vec<T>, Vec<usize>), Error>;

    /// Gives rank `r` the next `counts[r]` elements of the root's input. Only the root needs the two.
    fn scatter_vec<T: Element>(
        &self,
        input: &[T],
        counts: &[usize],
        root: u32,
    ) -> Result<Vec<T>, Error>;

    /// Sends the next `counts[r]` elements of the input to rank `r`. Gives what has come, in rank order,
    /// and how much has from each rank.
    fn alltoall_vec<T: Element>(
        &self,
        input: &[T],
        counts: &[usize],
    ) -> Result<(Vec<T>, Vec<usize>), Error>;
}

impl<S: Shell> Vectors<S> for Comm<'_, S> {
    fn recv_vec<T: Element>(
        &self,
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<(Vec<T>, Status), Error> {
        self.recv_claimed_vec(self.claim(from, tag)?)
    }

    fn recv_claimed_vec<T: Element>(
        &self,
        message: Message<'_, S>,
    ) -> Result<(Vec<T>, Status), Error> {
        let len = (message.status().bytes as usize).div_ceil(size_of::<T>().max(1));
        let mut data = with_capacity::<T>(len);
        // Without memory it is received all the same, so that its sender can go on.
        let room = data.as_mut().map_or(&mut [][..], |it| &mut it.spare_capacity_mut()[..len]);
        let status = message.recv_uninit(room);
        let (mut data, status) = (data?, status?);
        // SAFETY: so many elements have been written, and a receive makes them valid.
        unsafe { data.set_len(status.count::<T>()) };
        Ok((data, status))
    }

    fn bcast_vec<T: Element>(&self, data: &mut Vec<T>, root: u32) -> Result<(), Error> {
        let mut len = [data.len()];
        self.bcast(&mut len, root)?;
        if len != [data.len()] {
            *data = blanks(&len)?;
        }
        self.bcast(data, root)
    }

    fn gather_vec<T: Element>(
        &self,
        input: &[T],
        root: u32,
    ) -> Result<(Vec<T>, Vec<usize>), Error> {
        let mut counts = vec![0; if self.is_root(root) { peers(self) } else { 0 }];
        self.gather(&[input.len()], &mut counts, root)?;
        let mut all = blanks(&counts)?;
        self.gatherv(input, &mut all, &counts, root)?;
        Ok((all, counts))
    }

    fn allgather_vec<T: Element>(&self, input: &[T]) -> Result<(Vec<T>, Vec<usize>), Error> {
        let mut counts = vec![0; peers(self)];
        self.allgather(&[input.len()], &mut counts)?;
        let mut all = blanks(&counts)?;
        self.allgatherv(input, &mut all, &counts)?;
        Ok((all, counts))
    }

    fn scatter_vec<T: Element>(
        &self,
        input: &[T],
        counts: &[usize],
        root: u32,
    ) -> Result<Vec<T>, Error> {
        if self.is_root(root) {
            check_blocks(input, counts, peers(self))?;
        }
        let (mut count, is_leaf) = ([0], matches!(self.root_of(root), Root::Rank(_)));
        self.scatter(counts, &mut count[..usize::from(is_leaf)], root)?;
        let mut own = blanks(&count)?;
        self.scatterv(input, counts, &mut own, root)?;
        Ok(own)
    }

    fn alltoall_vec<T: Element>(
        &self,
        input: &[T],
        counts: &[usize],
    ) -> Result<(Vec<T>, Vec<usize>), Error> {
        check_blocks(input, counts, peers(self))?;
        let mut incoming = vec![0; peers(self)];
        self.alltoall(counts, &mut incoming)?;
        let mut all = blanks(&incoming)?;
        self.alltoallv(input, counts, &mut all, &incoming)?;
        Ok((all, incoming))
    }
}

fn peers<S: Shell>(comm: &Comm<'_, S>) -> usize {
    comm.raw().1.peers().size() as usize
}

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
    data.resize(len, rondo_core::datatype::blank());
    Ok(data)
}

fn total(counts: &[usize]) -> usize {
    counts.iter().copied().fold(0, usize::saturating_add)
}

/// Refuses wrong counts before they are sent, so that a refused call has done nothing.
fn check_blocks<T>(input: &[T], counts: &[usize], peers: usize) -> Result<(), Error> {
    if counts.len() != peers {
        return Err(Error::Counts { given: counts.len() as u64, needed: peers as u64 });
    }
    let (given, needed) = (input.len() as u64, total(counts) as u64);
    if given == needed { Ok(()) } else { Err(Error::Length { given, needed }) }
}
