//! The fields of a status (MPI 4.1, 3.2.5 and 13.3). Its counts are with the datatypes.

use rondo_abi::Status;

use crate::frame::*;

pub(crate) type Field = fn(&mut Status) -> &mut i32;

pub(crate) const SOURCE: Field = |status| &mut status.source;
pub(crate) const TAG: Field = |status| &mut status.tag;
pub(crate) const ERROR: Field = |status| &mut status.error;

#[inline(always)]
pub(crate) fn translate(status: &rondo::Status) -> Status {
    Status::new(status.source as i32, status.tag.0 as i32, status.bytes, status.cancelled)
}

pub(crate) fn get(field: Field, status: &Status, value: Out<i32>) -> Result {
    value.set(*field(&mut { *status }));
    Ok(())
}

pub(crate) fn set(field: Field, status: &mut Status, value: i32) -> Result {
    *field(status) = value;
    Ok(())
}

pub(crate) fn test_cancelled(status: &Status, flag: Out<i32>) -> Result {
    flag.set(status.cancelled());
    Ok(())
}

pub(crate) fn status_set_cancelled(status: &mut Status, flag: i32) -> Result {
    status.set_hidden(status.bytes(), flag != 0);
    Ok(())
}
