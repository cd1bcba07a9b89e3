//! The buffer arguments of collectives. They arrive unchecked, because on many ranks some of them
//! mean nothing, and may be anything.

use std::ffi::c_void;
use std::iter::zip;

use rondo::raw::Buffer;
use rondo_abi::*;
use rondo_core::store::Array;

use crate::datatype::{FIRST_ADDRESS, Type, heap, total};
use crate::frame::*;

/// The send or the receive buffer of a call.
#[derive(Clone, Copy)]
pub(crate) struct Side {
    base: *const c_void,
    /// The names of the buffer, its count and its type.
    names: &'static [&'static str; 3],
}

impl Side {
    #[inline(always)]
    pub(crate) fn send(base: *const c_void) -> Self {
        Self { base, names: &["sendbuf", "sendcount", "sendtype"] }
    }

    #[inline(always)]
    pub(crate) fn receive(base: *mut c_void) -> Self {
        Self { base, names: &["recvbuf", "recvcount", "recvtype"] }
    }

    #[inline(always)]
    pub(super) fn only(base: *mut c_void) -> Self {
        Self { base, names: &["buffer", "count", "datatype"] }
    }

    #[inline(always)]
    pub(super) fn is_in_place(self) -> bool {
        self.base.addr() == IN_PLACE
    }

    /// `count` elements for each of `ranks`, end to end, and the packed size of one rank's.
    #[inline(always)]
    pub(super) fn each(
        self,
        ranks: u32,
        count: i64,
        datatype: DatatypeHandle,
    ) -> Result<(Buffer, u64)> {
        let (count, datatype) = (self.count(count)?, self.datatype(datatype)?);
        let whole = self.elements(total(count, ranks.into())?, datatype)?;
        Ok((whole, count * datatype.layout.size()))
    }

    #[inline(always)]
    pub(crate) fn whole(self, count: i64, datatype: DatatypeHandle) -> Result<Buffer> {
        self.elements(self.count(count)?, self.datatype(datatype)?)
    }

    #[inline(always)]
    pub(super) fn elements(self, count: u64, datatype: &Type) -> Result<Buffer> {
        datatype.check_buffer(self.base, count, self.names[0])?;
        Ok(Buffer::new(self.base.cast(), count, &datatype.layout)?)
    }

    /// `n` blocks of `count` elements, end to end.
    pub(crate) fn blocks(
        self,
        n: usize,
        count: i64,
        datatype: DatatypeHandle,
    ) -> Result<Array<Buffer>> {
        self.spaced((0..n).map(|i| (count, (i as i64).wrapping_mul(count))), datatype)
    }

    /// The `n` blocks of a v form, whose places count in extents.
    pub(crate) fn blocks_v(
        self,
        n: usize,
        counts: Counts,
        places: Counts,
        datatype: DatatypeHandle,
    ) -> Result<Array<Buffer>> {
        self.spaced(zip(counts.read(n)?, places.read(n)?), datatype)
    }

    /// The `n` blocks of a w form, whose places count in bytes. An empty block needs no type.
    pub(crate) fn blocks_w(
        self,
        n: usize,
        counts: Counts,
        places: Counts,
        types: List<DatatypeHandle>,
    ) -> Result<Array<Buffer>> {
        let blocks = zip(counts.read(n)?, places.read(n)?).zip(types.read(n)?);
        collect(blocks.map(|((count, offset), &datatype)| match count {
            0 => Ok(Buffer::EMPTY),
            _ => self.block(offset, count, self.datatype(datatype)?),
        }))
    }

    fn spaced(
        self,
        blocks: impl ExactSizeIterator<Item = (i64, i64)>,
        datatype: DatatypeHandle,
    ) -> Result<Array<Buffer>> {
        let datatype = self.datatype(datatype)?;
        let extent = datatype.layout.extent();
        collect(
            blocks.map(|(count, place)| self.block(place.wrapping_mul(extent), count, datatype)),
        )
    }

    fn block(self, offset: i64, count: i64, datatype: &Type) -> Result<Buffer> {
        // An offset from `MPI_BOTTOM` is an address. A small one is a mistake, like `MPI_IN_PLACE`.
        let mistaken = self.is_in_place() || self.base.is_null() && offset < FIRST_ADDRESS;
        let base = self.base.wrapping_byte_offset(offset as isize);
        let count = self.count(count)?;
        datatype.check_buffer(if mistaken { self.base } else { base }, count, self.names[0])?;
        Ok(Buffer::new(base.cast(), count, &datatype.layout)?)
    }

    #[inline(always)]
    pub(super) fn count(self, count: i64) -> Result<u64> {
        // SAFETY: an integer is no pointer.
        unsafe { u64::accept(count, self.names[1]) }
    }

    #[inline(always)]
    fn datatype<'call>(self, handle: DatatypeHandle) -> Result<&'call Type> {
        Ok(Type::get(handle, self.names[2])?)
    }

    /// Refuses a buffer that is given for both sides, unless it is `MPI_BOTTOM` or unused.
    #[inline(always)]
    pub(super) fn check_apart(self, other: Self, bytes: u64) -> Result {
        refuse_alias(self.base == other.base && !self.base.is_null() && bytes > 0)
    }
}

#[inline(always)]
pub(super) fn refuse_alias(aliased: bool) -> Result {
    ensure!(!aliased, ERR_BUFFER, "sendbuf and recvbuf overlap: use MPI_IN_PLACE");
    Ok(())
}

fn collect(blocks: impl ExactSizeIterator<Item = Result<Buffer>>) -> Result<Array<Buffer>> {
    let mut array = heap().filled(Buffer::EMPTY, blocks.len())?;
    for (slot, block) in zip(&mut *array, blocks) {
        *slot = block?;
    }
    Ok(array)
}
