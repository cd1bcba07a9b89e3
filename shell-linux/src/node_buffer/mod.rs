//! Buffers that every rank of the node has mapped.
//!
//! A receiver copies or reduces a rendezvous message straight from such a buffer, with no system
//! call and no work for the sender.

mod arena;

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use bytemuck::Pod;
use rondo_core::store::Array;

pub(crate) use self::arena::adopt;
use crate::memory;

/// Uninitialized bytes in this rank's part of the node's region, aligned to a cache line.
pub struct NodeBytes(ManuallyDrop<Array<MaybeUninit<u8>>>);

impl NodeBytes {
    /// `None` before start-up, and once `node_buffer_memory` is used up.
    pub fn new(len: usize) -> Option<Self> {
        arena::lock().as_ref()?.heap.uninit(len).ok().map(|bytes| Self(ManuallyDrop::new(bytes)))
    }

    /// The first byte.
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

impl Drop for NodeBytes {
    /// Gives the whole pages back to the system, unless they are so few that the call, and their
    /// faults on reuse, would cost more than they are worth.
    fn drop(&mut self) {
        const KEPT: usize = 128 << 10;
        let _no_fork = arena::lock();
        // SAFETY: the block is this value's own, and is not used again.
        unsafe {
            if self.0.len() > KEPT {
                memory::discard(
                    NonNull::from(&mut **self.0).cast(),
                    self.0.len(),
                    libc::MADV_REMOVE,
                );
            }
            ManuallyDrop::drop(&mut self.0);
        }
    }
}

enum Elements<T> {
    Shared(NodeBytes),
    Private(Vec<T>),
}

/// A slice that the node's other ranks can read directly, which saves a copy of each large message
/// that is sent from it. It is the counterpart of `MPI_Alloc_mem`.
///
/// Before [`init`](crate::init), and past `node_buffer_memory`, it is an ordinary vector. As with
/// any other memory, the child of a `fork` has a copy of its own.
///
/// ```
/// use rondo::{Collectives, NodeBuffer, Sum};
///
/// let world = rondo::init()?;
/// let input = NodeBuffer::filled(1.0f64, 1 << 20);
/// let mut output = NodeBuffer::filled(0.0, input.len());
/// world.allreduce(&input[..], &mut output, Sum)?;
/// assert_eq!(output[77], f64::from(world.size()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct NodeBuffer<T>(Elements<T>);

impl<T: Pod> NodeBuffer<T> {
    /// `len` copies of `value`.
    pub fn filled(value: T, len: usize) -> Self {
        let bytes =
            len.checked_mul(size_of::<T>()).filter(|bytes| *bytes != 0 && align_of::<T>() <= 64);
        let Some(mut bytes) = bytes.and_then(NodeBytes::new) else {
            return Self(Elements::Private(vec![value; len]));
        };
        // SAFETY: the block is aligned, and has room for `len` values.
        unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), len) }
            .fill(MaybeUninit::new(value));
        Self(Elements::Shared(bytes))
    }
}

impl<T: Pod> Deref for NodeBuffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.0 {
            // SAFETY: `filled` wrote the values. Other ranks only read them, and only during a send.
            Elements::Shared(bytes) => bytemuck::cast_slice(unsafe { bytes.0.assume_init_ref() }),
            Elements::Private(vector) => vector,
        }
    }
}

impl<T: Pod> DerefMut for NodeBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.0 {
            Elements::Shared(bytes) => {
                // SAFETY: as in `deref`.
                bytemuck::cast_slice_mut(unsafe { bytes.0.assume_init_mut() })
            }
            Elements::Private(vector) => vector,
        }
    }
}
