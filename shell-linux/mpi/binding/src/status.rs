//! The fields of a status (MPI 4.1, 3.2.5 and 13.3). Its counts are with the datatypes.

use crate::frame::*;

pub type Field<T> = fn(StatusFields) -> Out<T>;

pub const SOURCE: Field<Int> = StatusFields::source;
pub const TAG: Field<Int> = StatusFields::tag;
pub const ERROR: Field<Code> = StatusFields::error;

pub fn get<T>(field: Field<T>, status: StatusFields, value: Out<T>) -> Result {
    value.set(field(status).get());
    Ok(())
}

pub fn set<T>(field: Field<T>, status: StatusFields, value: T) -> Result {
    field(status).set(value);
    Ok(())
}

pub fn test_cancelled(status: StatusFields, flag: Out<bool>) -> Result {
    flag.set(status.length().get().cancelled);
    Ok(())
}

pub fn status_set_cancelled(status: StatusFields, cancelled: bool) -> Result {
    status.length().set(Length { cancelled, ..status.length().get() });
    Ok(())
}
