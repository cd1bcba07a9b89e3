//! Datatypes (MPI 4.1, chapter 5).

use rondo_abi::*;
use rondo_core::datatype::{Datatype, Primitive};

use crate::frame::*;

pub(crate) struct Type {
    pub(crate) layout: Datatype,
}

object!(Type, DatatypeHandle, |handle| {
    let primitive = match handle {
        BYTE => Primitive::Byte,
        CHAR => Primitive::Char,
        INT => Primitive::I32,
        DOUBLE => Primitive::F64,
        _ => return None,
    };
    Some(Type { layout: Datatype::of(primitive) })
});

impl Type {
    /// The layout, if the type may be used in communication.
    #[inline(always)]
    pub(crate) fn committed(&self) -> Result<&Datatype> {
        Ok(&self.layout)
    }
}
