//! Datatypes: where the bytes of a message lie in memory (MPI 4.1, chapter 5).
//!
//! A type is an immutable tree of repetitions and lists of blocks, with [`Primitive`]s as leaves.
//! The data of a buffer, in type-map order and without gaps, is its *packed stream*. Everything
//! else in the core speaks of offsets in that stream, and [`Datatype::pack`] and
//! [`Datatype::unpack`] turn any range of it into addresses.
//!
//! ```
//! use rondo_core::copy::Copier;
//! use rondo_core::datatype::{Datatype, Primitive};
//! use rondo_core::store::{Heap, Region};
//!
//! let heap = Heap::new(Region::new(Box::leak(Box::new_uninit_slice(4096))))?;
//! let column = Datatype::of(Primitive::U8).vector(heap, 3, 1, 4)?;
//! let (matrix, mut packed) = (*b"abcdefghijkl", [0; 3]);
//! // SAFETY: the column lies within the matrix, and has three bytes.
//! unsafe { column.pack(matrix.as_ptr(), 0, packed.as_mut_ptr(), 3, &Copier::default()) };
//! assert_eq!(&packed, b"aei");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod array;
mod bounds;
mod construct;
mod digest;
pub(crate) mod element;
mod error;
mod external;
mod node;
mod primitive;
mod runs;
mod signature;
mod walk;

use core::fmt;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;

pub use array::{ArrayOrder, Distribution, Share, Window};
pub use construct::Field;
pub(crate) use digest::{Outline, Signature};
#[doc(hidden)]
pub use element::blank;
pub(crate) use element::{read_packed, write_packed};
pub use error::TypeError;
pub use primitive::Primitive;
pub(crate) use runs::Runs;

use crate::store::Shared;
use node::Node;

/// The deepest that repetitions and lists of blocks may nest. The walker recurses, and takes up to
/// about 300 bytes of stack for each level that a type really has.
pub const MAX_DEPTH: u16 = 1024;

/// A predefined type, or a counted reference to a derived one.
pub struct Datatype(NonNull<Node>);

// SAFETY: a node is immutable, and is either static or behind a `Shared`.
unsafe impl Send for Datatype {}
// SAFETY: as above.
unsafe impl Sync for Datatype {}

impl Datatype {
    /// Whether it lies in a heap, as all but the predefined ones do.
    #[inline(always)]
    pub(crate) fn is_counted(&self) -> bool {
        self.node().counted
    }

    /// A predefined type.
    #[inline]
    pub const fn of(primitive: Primitive) -> Self {
        Self(NonNull::from_ref(Node::of(primitive)))
    }

    #[inline(always)]
    fn node(&self) -> &Node {
        // SAFETY: the node is static, or this reference keeps it alive.
        unsafe { self.0.as_ref() }
    }

    /// The packed bytes of one element.
    #[inline]
    pub fn size(&self) -> u64 {
        self.node().size
    }

    /// The distance from one element to the next.
    #[inline]
    pub fn extent(&self) -> i64 {
        self.node().extent
    }

    /// The lower bound.
    #[inline]
    pub fn lb(&self) -> i64 {
        self.node().bounds.lower.at()
    }

    /// The offset of the lowest byte of data.
    #[inline]
    pub fn true_lb(&self) -> i64 {
        self.node().bounds.data_start
    }

    /// The distance from the lowest byte of data to just past the highest.
    #[inline]
    pub fn true_extent(&self) -> i64 {
        self.node().bounds.data_end - self.true_lb()
    }

    /// The strictest alignment among the type's primitives.
    #[inline]
    pub fn alignment(&self) -> usize {
        self.node().alignment.into()
    }

    /// The offset at which `count` elements lie exactly as they would be packed, if they do.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    #[inline(always)]
    pub fn dense(&self, count: u64) -> Option<i64> {
        (count <= self.node().dense_count).then_some(self.true_lb())
    }

    /// The primitive that all of the type's data consists of, if there is just one.
    #[inline]
    pub fn primitive(&self) -> Option<Primitive> {
        self.node().primitive
    }
}

impl Clone for Datatype {
    #[inline]
    fn clone(&self) -> Self {
        if self.is_counted() {
            // SAFETY: this borrows the reference that `self` stands for, and leaks a new one.
            Shared::clone(&ManuallyDrop::new(unsafe { Shared::from_raw(self.0) })).into_raw();
        }
        Self(self.0)
    }
}

impl Drop for Datatype {
    #[inline]
    fn drop(&mut self) {
        if self.is_counted() {
            // SAFETY: this gives up the reference that a constructor or `clone` took.
            drop(unsafe { Shared::from_raw(self.0) });
        }
    }
}

impl fmt::Debug for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Datatype")
            .field("primitive", &self.primitive())
            .field("size", &self.size())
            .field("lb", &self.lb())
            .field("extent", &self.extent())
            .finish_non_exhaustive()
    }
}
