//! Statuses. Each ABI lays one out in its own way.
//!
//! A body reads and writes the fields one by one, because the program need not have set the others.

use super::Constant::{ANY_SOURCE, ANY_TAG, PROC_NULL};
use super::*;

/// What a status says, apart from its error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub source: Int,
    pub tag: Int,
    pub length: Length,
}

/// The part of a status that has no public field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Length {
    pub bytes: u64,
    pub cancelled: bool,
}

impl Status {
    /// The status of a null or inactive request (MPI 4.1, 3.7.3).
    pub const EMPTY: Self = Self::without_message(ANY_SOURCE);
    /// The status of a receive from `MPI_PROC_NULL` (MPI 4.1, 3.10).
    pub(crate) const PROC_NULL: Self = Self::without_message(PROC_NULL);

    const fn without_message(source: Constant) -> Self {
        Self {
            source: Int { number: 0, constant: Some(source) },
            tag: Int { number: 0, constant: Some(ANY_TAG) },
            length: Length { bytes: 0, cancelled: false },
        }
    }
}

impl From<&rondo::Status> for Status {
    #[inline(always)]
    fn from(&rondo::Status { source, tag, bytes, cancelled, .. }: &rondo::Status) -> Self {
        let (source, tag) = (source.cast_signed().into(), tag.0.cast_signed().into());
        Self { source, tag, length: Length { bytes, cancelled } }
    }
}

/// The size of an ABI's status, and the offset and codec of each field.
pub struct StatusLayout {
    pub size: usize,
    pub source: (usize, Access<Int>),
    pub tag: (usize, Access<Int>),
    pub error: (usize, Access<Code>),
    pub length: (usize, Access<Length>),
}

/// The address of a status or an array of them, which has not been checked yet.
#[derive(Clone, Copy)]
pub struct StatusPointer {
    pub address: *mut u8,
    /// Whether it is `MPI_STATUS_IGNORE` or `MPI_STATUSES_IGNORE`.
    pub ignored: bool,
    pub layout: &'static StatusLayout,
}

impl StatusPointer {
    #[inline(always)]
    fn field<T>(self, (offset, access): &'static (usize, Access<T>)) -> Out<T> {
        Out::unchecked(Pointer { address: self.address.wrapping_add(*offset), access }, "status")
    }
}

arguments! {
    StatusPointer => StatusFields = |status, name| {
        let is_real = !status.ignored && !status.address.is_null();
        ensure!(is_real, ERR_ARG, "{name} is null or MPI_STATUS_IGNORE");
        Ok(StatusFields(status))
    };
    StatusPointer => OutStatus = |status, name| OutStatuses(status, name).checked(1);
    StatusPointer => Result<OutStatus> = |status, name| Ok(OutStatuses(status, name).checked(1));
    StatusPointer => OutStatuses = |status, name| Ok(OutStatuses(status, name));
}

/// A status that the program has passed for its fields to be read or set.
#[derive(Clone, Copy)]
pub struct StatusFields(StatusPointer);

impl StatusFields {
    #[inline(always)]
    pub(crate) fn source(self) -> Out<Int> {
        self.0.field(&self.0.layout.source)
    }

    #[inline(always)]
    pub(crate) fn tag(self) -> Out<Int> {
        self.0.field(&self.0.layout.tag)
    }

    #[inline(always)]
    pub(crate) fn error(self) -> Out<Code> {
        self.0.field(&self.0.layout.error)
    }

    #[inline(always)]
    pub(crate) fn length(self) -> Out<Length> {
        self.0.field(&self.0.layout.length)
    }
}

/// A status that the call fills, unless the program ignores it.
#[derive(Clone, Copy)]
pub struct OutStatus(StatusPointer);

impl OutStatus {
    /// Leaves the error field alone, as a call must that returns its error (MPI 4.1, 3.2.5).
    #[inline(always)]
    pub(crate) fn set(self, status: impl Into<Status>) {
        if !self.0.ignored {
            let (fields, status) = (StatusFields(self.0), status.into());
            fields.source().set(status.source);
            fields.tag().set(status.tag);
            fields.length().set(status.length);
        }
    }

    #[inline(always)]
    pub(crate) fn set_with_error(self, status: Status, error: Code) {
        if !self.0.ignored {
            self.set(status);
            StatusFields(self.0).error().set(error);
        }
    }

    /// One of an array.
    #[inline(always)]
    pub(crate) fn at(self, index: usize) -> Self {
        let address = self.0.address.wrapping_add(index * self.0.layout.size);
        Self(StatusPointer { address, ..self.0 })
    }
}

/// An array of statuses, which the program may ignore.
pub struct OutStatuses(StatusPointer, &'static str);

impl OutStatuses {
    #[inline(always)]
    pub(crate) fn checked(self, length: u64) -> Result<OutStatus> {
        if !self.0.ignored {
            check_array(self.0.address, length as usize, self.0.layout.size, self.1)?;
        }
        Ok(OutStatus(self.0))
    }
}
