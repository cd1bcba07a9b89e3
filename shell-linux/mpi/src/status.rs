//! The layout of `MPI_Status`, which Fortran sees as five integers.

use std::mem::offset_of;

use rondo_binding::frame::{Access, Codec, Constant, Length, Status, StatusLayout, StatusPointer};

use crate::integer::{Among, Codes, Family, named};

/// `MPI_Status`
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CStatus {
    length: [u32; 2],
    source: i32,
    tag: i32,
    error: i32,
}

/// The low half of the byte count, and then the rest of it above one bit that says whether the
/// request was cancelled.
enum Lengths {}

impl Codec for Lengths {
    type C = [u32; 2];
    type Value = Length;

    #[inline(always)]
    fn decode([low, high]: [u32; 2]) -> Length {
        Length { bytes: u64::from(high >> 1) << 32 | u64::from(low), cancelled: high & 1 == 1 }
    }

    #[inline(always)]
    fn encode(Length { bytes, cancelled }: Length) -> [u32; 2] {
        [bytes as u32, ((bytes >> 32) as u32) << 1 | u32::from(cancelled)]
    }
}

enum Sources {}
enum Tags {}

impl Family for Sources {
    const CONSTANTS: &[Constant] = &[Constant::PROC_NULL, Constant::ANY_SOURCE];
}

impl Family for Tags {
    const CONSTANTS: &[Constant] = &[Constant::ANY_TAG];
}

const LAYOUT: &StatusLayout = &StatusLayout {
    size: size_of::<CStatus>(),
    source: (offset_of!(CStatus, source), Access::of::<Among<Sources>>()),
    tag: (offset_of!(CStatus, tag), Access::of::<Among<Tags>>()),
    error: (offset_of!(CStatus, error), Access::of::<Codes>()),
    length: (offset_of!(CStatus, length), Access::of::<Lengths>()),
};

#[inline(always)]
pub(crate) fn pointer(status: *const CStatus) -> StatusPointer {
    let ignored = status.addr() == rondo_abi::STATUS_IGNORE;
    StatusPointer { address: status.cast_mut().cast(), ignored, layout: LAYOUT }
}

impl CStatus {
    pub(crate) const EMPTY: Self =
        Self { length: [0; 2], source: named("ANY_SOURCE"), tag: named("ANY_TAG"), error: 0 };

    pub(crate) fn decode(self) -> Status {
        Status {
            source: Among::<Sources>::decode(self.source),
            tag: Among::<Tags>::decode(self.tag),
            length: Lengths::decode(self.length),
        }
    }
}
