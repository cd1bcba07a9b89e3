//! What the arguments of each collective mean (MPI 4.1, chapters 6 and 8.6): which of them count on
//! which rank, how many blocks a buffer has, what may be in place, and which sizes must agree.
//!
//! Every language calls the methods of [`Arguments`]. It supplies each buffer as a [`Side`] or as
//! [`Blocks`], which only say where the bytes are, and gets an [`Operation`] to run, start or keep.

mod movement;
mod reduction;

use core::mem::ManuallyDrop;

use crate::Error;
use crate::buffer::Buffer;
use crate::catalog::Collective;
use crate::communicator::Communicator;
use crate::engine::{Operation, Root};
pub use crate::error::ArgumentError;
use crate::store::Heap;

/// The send or the receive buffer of a call, with its count and its datatype. Where the standard
/// gives it no meaning it may be anything, so it is checked only when it is asked for.
pub trait Side {
    /// The language's own errors.
    type Error: From<Error>;

    /// Whether it is `MPI_IN_PLACE`.
    fn is_in_place(&self) -> bool;

    /// The count that was given with it.
    fn count(&self) -> Result<u64, Self::Error>;

    /// The buffer as `count` elements, and the packed size of one. A buffer that has a length refuses
    /// any other count.
    fn elements(&self, count: u64) -> Result<(Buffer, u64), Self::Error>;

    /// Whether it is a null pointer.
    #[inline(always)]
    fn is_null(&self) -> bool {
        false
    }

    /// Whether both have one datatype and one address, other than `MPI_BOTTOM`.
    #[inline(always)]
    fn is_same(&self, _other: &Self) -> bool {
        false
    }
}

/// A buffer whose blocks each have a count and a place of their own. Like a [`Side`], it is checked
/// only when it is asked for.
pub trait Blocks {
    /// The language's own errors.
    type Error: From<Error>;

    /// Whether it is `MPI_IN_PLACE`.
    fn is_in_place(&self) -> bool;

    /// Fills in its `blocks`, which are empty. It must have as many.
    fn cut(&self, blocks: &mut [Buffer]) -> Result<(), Self::Error>;

    /// The count of a block, in a language that holds the call's other side to it. C does not.
    fn exact_count(&self, _block: u32) -> Option<u64> {
        None
    }
}

/// Interprets the arguments of one collective. The operation is built in place, because it is large
/// and the calls are short.
pub struct Arguments<'a> {
    comm: &'a Communicator,
    heap: Heap,
    operation: ManuallyDrop<Operation>,
}

impl Drop for Arguments<'_> {
    /// Most calls hold nothing, and finding that out here is cheaper than a call to drop it.
    #[inline(always)]
    fn drop(&mut self) {
        if self.operation.holds_objects() {
            core::hint::cold_path();
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.operation) }
        }
    }
}

/// What this rank is in a collective with a root. The root of an intracommunicator is both.
#[derive(Clone, Copy)]
struct Role {
    is_root: bool,
    /// Whether it has data of its own, to give to the root or to get from it.
    is_leaf: bool,
}

impl Role {
    /// Only a root can have its own data in place. On other ranks, `own` refuses to be a buffer.
    #[inline(always)]
    fn is_in_place(self, own: &impl Side) -> bool {
        self.is_root && self.is_leaf && own.is_in_place()
    }
}

impl<'a> Arguments<'a> {
    /// For a call on `comm`. Lists of blocks are kept in `heap`.
    #[inline(always)]
    pub fn new(comm: &'a Communicator, heap: Heap) -> Self {
        Self { comm, heap, operation: ManuallyDrop::new(Operation::new(Collective::Barrier, 0)) }
    }

    /// Begins a collective with a root, and gives this rank's part in it.
    #[inline(always)]
    fn rooted(&mut self, collective: Collective, root: Root) -> Result<Role, Error> {
        let (size, inter) = (self.peers(), self.is_inter());
        let (is_root, is_leaf) = match root {
            Root::Rank(root) if root >= size => return Err(Error::Root { root, size }),
            Root::Rank(root) => (!inter && root == self.comm.rank(), true),
            _ if !inter => return Err(ArgumentError::RootAcrossGroups.into()),
            Root::Here => (true, false),
            Root::Beside => (false, false),
        };
        (self.operation.collective, self.operation.root) = (collective, root);
        Ok(Role { is_root, is_leaf })
    }

    /// Begins a collective without a root, whose input may be in place.
    #[inline(always)]
    fn unrooted(&mut self, collective: Collective, in_place: bool) -> Result<(), Error> {
        if !collective.spans_groups() && self.is_inter() {
            return Err(ArgumentError::ScanAcrossGroups.into());
        } else if in_place && self.is_inter() {
            return Err(ArgumentError::InPlaceAcrossGroups.into());
        }
        (self.operation.collective, self.operation.in_place) = (collective, in_place);
        Ok(())
    }

    /// How many ranks this one exchanges data with.
    #[inline(always)]
    fn peers(&self) -> u32 {
        self.comm.peers().size()
    }

    #[inline(always)]
    fn is_inter(&self) -> bool {
        self.comm.remote_group().is_some()
    }
}

/// Fills `buffer` with a side that has its count for each of `ranks`, end to end. Gives the packed
/// size of one rank's.
#[inline(always)]
fn for_each<S: Side>(buffer: &mut Buffer, side: &S, ranks: u32) -> Result<u64, S::Error> {
    let count = side.count()?;
    Ok(count * fill_with(buffer, side, count.saturating_mul(ranks.into()))?)
}

/// Fills `buffer` with `count` elements of a side. Gives the packed size of one.
#[inline(always)]
fn fill_with<S: Side>(buffer: &mut Buffer, side: &S, count: u64) -> Result<u64, S::Error> {
    let (elements, size) = side.elements(count)?;
    fill(buffer, elements);
    Ok(size)
}

/// A side that is one block.
#[inline(always)]
fn whole<S: Side>(side: &S) -> Result<Buffer, S::Error> {
    Ok(side.elements(side.count()?)?.0)
}

/// Fills a field that is still empty. The compiler cannot always tell that there is nothing to drop.
#[inline(always)]
fn fill<T>(field: &mut T, value: T) {
    core::mem::forget(core::mem::replace(field, value));
}

#[inline(always)]
fn refuse_overlap(overlap: bool) -> Result<(), Error> {
    if overlap { Err(ArgumentError::Overlap.into()) } else { Ok(()) }
}
