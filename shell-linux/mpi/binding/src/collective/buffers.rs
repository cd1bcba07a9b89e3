//! The buffer arguments of collectives. They arrive unchecked, because on many ranks some of them
//! mean nothing, and may be anything.

use std::iter::zip;

use rondo::raw::Buffer;
use rondo_core::arguments;

use crate::datatype::{FIRST_ADDRESS, Type};
use crate::frame::*;

/// The names of a buffer and of its count.
pub(super) type Names = &'static [&'static str; 2];

pub(super) const SEND: Names = &["sendbuf", "sendcount"];
pub(super) const RECEIVE: Names = &["recvbuf", "recvcount"];

/// A buffer with one count and one datatype.
#[derive(Clone, Copy)]
pub(super) struct Side<'call> {
    names: Names,
    base: Choice,
    count: i64,
    datatype: Lookup<'call, Type>,
}

#[inline(always)]
pub(super) fn side(names: Names, base: Choice, count: i64, datatype: Lookup<Type>) -> Side {
    Side { names, base, count, datatype }
}

impl arguments::Side for Side<'_> {
    type Error = Error;

    #[inline(always)]
    fn is_in_place(&self) -> bool {
        self.base.in_place
    }

    #[inline(always)]
    fn count(&self) -> Result<u64> {
        count(self.count, self.names[1])
    }

    #[inline(always)]
    fn elements(&self, count: u64) -> Result<(Buffer, u64)> {
        let datatype = self.datatype.get()?;
        Ok((datatype.buffer(self.base, count, self.names[0])?, datatype.layout.size()))
    }

    #[inline(always)]
    fn is_null(&self) -> bool {
        self.base.address.is_null()
    }

    #[inline(always)]
    fn is_same(&self, other: &Self) -> bool {
        self.base.address == other.base.address
            && !self.is_null()
            && self.datatype.is_same(&other.datatype)
    }
}

/// A buffer that is cut into blocks.
pub(super) struct Blocks<'call> {
    pub(super) names: Names,
    pub(super) base: Choice,
    pub(super) places: Places<'call>,
}

pub(super) enum Places<'call> {
    /// Blocks of one count, end to end.
    Even(i64, Lookup<'call, Type>),
    /// The counts of a v form, and places that count in extents.
    V(Counts, Counts, Lookup<'call, Type>),
    /// The counts of a w form, and places that count in bytes. An empty block needs no type.
    W(Counts, Counts, Slots<DatatypeHandle>),
}

pub(super) fn blocks(names: Names, base: Choice, places: Places) -> Blocks {
    Blocks { names, base, places }
}

impl arguments::Blocks for Blocks<'_> {
    type Error = Error;

    fn is_in_place(&self) -> bool {
        self.base.in_place
    }

    fn cut(&self, array: &mut [Buffer]) -> Result {
        let n = array.len();
        match self.places {
            _ if n == 0 => {}
            Places::Even(count, datatype) => {
                let places = (0..n).map(|i| (count, (i as i64).wrapping_mul(count)));
                self.spaced(array, places, datatype.get()?)?;
            }
            Places::V(counts, places, datatype) => {
                self.spaced(array, zip(counts.read(n)?, places.read(n)?), datatype.get()?)?;
            }
            Places::W(counts, places, types) => {
                let blocks = zip(counts.read(n)?, places.read(n)?).zip(types.read(n)?);
                for (slot, ((count, offset), datatype)) in zip(array, blocks) {
                    if count != 0 {
                        *slot = self.block(offset, count, Type::get(datatype, types.name())?)?;
                    }
                }
            }
        }
        Ok(())
    }
}

impl Blocks<'_> {
    fn spaced(
        &self,
        array: &mut [Buffer],
        blocks: impl Iterator<Item = (i64, i64)>,
        datatype: &Type,
    ) -> Result {
        // The type must be valid even if all blocks are empty.
        self.block(0, 0, datatype)?;
        for (slot, (count, place)) in zip(array, blocks).filter(|(_, (count, _))| *count != 0) {
            *slot = self.block(place.wrapping_mul(datatype.layout.extent()), count, datatype)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn block(&self, offset: i64, length: i64, datatype: &Type) -> Result<Buffer> {
        // An offset from `MPI_BOTTOM` is an address. A small one is a mistake, like `MPI_IN_PLACE`.
        let mistaken = self.base.address.is_null() && offset < FIRST_ADDRESS;
        let address = self.base.address.wrapping_byte_offset(offset as isize);
        let checked = if mistaken { self.base } else { Choice { address, ..self.base } };
        let length = count(length, self.names[1])?;
        datatype.check_buffer(checked, length, self.names[0])?;
        Ok(Buffer::new(address.cast(), length, &datatype.layout)?)
    }
}
