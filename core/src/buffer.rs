//! Where a message's bytes lie in the caller's memory.

use crate::datatype::Datatype;
use crate::{Element, Error};

/// A stream of packed bytes in the caller's memory: an address, a length, and a layout where they
/// are not contiguous. It borrows nothing, so the calls that use one are `unsafe`.
#[derive(Clone, Debug)]
pub struct Buffer {
    /// The first byte if there is no layout, and otherwise the layout's origin.
    pub(crate) base: *mut u8,
    pub(crate) len: u64,
    pub(crate) layout: Option<Datatype>,
    /// Where in the layout's packed stream this buffer begins.
    pub(crate) start: u64,
}

impl Buffer {
    /// No bytes.
    pub const EMPTY: Self = Self::contiguous(core::ptr::null(), 0);

    /// `len` bytes at `start`.
    #[inline(always)]
    pub const fn contiguous(start: *const u8, len: u64) -> Self {
        Self { base: start.cast_mut(), len, layout: None, start: 0 }
    }

    /// A slice that is only read.
    #[doc(hidden)]
    #[inline(always)]
    pub fn source<T: Element>(data: &[T]) -> Self {
        Self::elements(data.as_ptr(), data.len())
    }

    /// A slice that may be written. Whatever is written through it leaves valid elements.
    #[doc(hidden)]
    #[inline(always)]
    pub fn target<T: Element>(data: &mut [T]) -> Self {
        Self::elements(data.as_mut_ptr(), data.len())
    }

    /// `count` consecutive elements, which are all in one allocation.
    #[inline(always)]
    pub(crate) fn elements<T: Element>(start: *const T, count: usize) -> Self {
        let len = (count * size_of::<T>()) as u64;
        Self { base: start.cast_mut().cast(), len, layout: Datatype::leaf::<T>(), start: 0 }
    }

    /// `count` elements of `datatype`, whose displacements are taken from `origin`.
    #[inline(always)]
    pub fn new(origin: *const u8, count: u64, datatype: &Datatype) -> Result<Self, Error> {
        let len = count
            .checked_mul(datatype.size())
            .filter(|len| *len <= i64::MAX as u64)
            .ok_or(Error::TooLarge)?;
        Ok(match datatype.dense(count) {
            Some(offset) => Self::contiguous(origin.wrapping_offset(offset as isize), len),
            None => Self { base: origin.cast_mut(), len, layout: Some(datatype.clone()), start: 0 },
        })
    }

    /// The number of packed bytes.
    #[inline(always)]
    pub fn bytes(&self) -> u64 {
        self.len
    }

    /// Whether both are contiguous, and `other` begins `offset` bytes into this one.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    #[inline(always)]
    pub fn aliases(&self, offset: u64, other: &Self) -> bool {
        let at = self.dense().map(|start| start.wrapping_add(offset as usize));
        at == Some(other.base) && other.layout.is_none() && offset < self.len && other.len > 0
    }

    /// The first byte, if the buffer is contiguous.
    #[inline(always)]
    pub(crate) fn dense(&self) -> Option<*mut u8> {
        self.layout.is_none().then_some(self.base)
    }

    /// The part of a range that lies within the buffer.
    #[inline(always)]
    pub(crate) fn slice(&self, offset: u64, len: u64) -> Self {
        let len = len.min(self.len.saturating_sub(offset));
        match &self.layout {
            None => Self::contiguous(self.base.wrapping_add(offset as usize), len),
            layout => {
                Self { base: self.base, len, layout: layout.clone(), start: self.start + offset }
            }
        }
    }
}
