//! Datatypes (MPI 4.1, chapter 5). The core has the layouts; names and recipes are kept here.

pub mod construct;
pub mod contents;
pub mod pack;
pub mod predefined;
pub mod query;
mod recipe;
pub(crate) mod stored;

use std::ffi::CStr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rondo::raw::Buffer;
use rondo_core::datatype::{Datatype, TypeError};
use rondo_core::store::Heap;

use crate::attribute::Attributes;
use crate::frame::*;
use contents::Contents;

/// Null is also `MPI_BOTTOM`, from which displacements are addresses. None is in the first page.
pub(crate) const FIRST_ADDRESS: i64 = 4096;

pub struct Type {
    pub(crate) layout: Datatype,
    /// A message of up to so many elements is only an address and a length.
    untyped_count: u64,
    /// Whether one element is all that a call takes from an array section.
    pub(crate) is_section: bool,
    committed: AtomicBool,
    /// Whether a predefined operation may be tried on it (MPI 4.1, 6.9.2).
    pub(crate) is_operand: bool,
    name: Label,
    contents: Contents,
    pub(crate) attributes: Attributes,
}

object!(Type, Datatypes, predefined::named);

pub(crate) fn heap() -> Heap {
    runtime().heap()
}

impl Type {
    /// A type that is neither named nor committed.
    #[inline(always)]
    fn new(layout: Datatype, contents: Contents) -> Self {
        Self {
            untyped_count: if entry::has_started() { runtime().untyped_count(&layout) } else { 0 },
            is_section: false,
            layout,
            committed: false.into(),
            is_operand: false,
            name: Label::default(),
            contents,
            attributes: Attributes::default(),
        }
    }

    /// A committed type with `layout`, which is some number of `old`.
    pub(crate) fn standing_for(layout: Datatype, old: &Named<Self>) -> Result<DatatypeHandle> {
        let count = layout.size() / old.layout.size();
        let contents =
            Contents::new(COMBINER_CONTIGUOUS, true).counts([count as i64]).types([old]).take();
        Self { committed: true.into(), is_section: true, ..Self::new(layout, contents) }.register()
    }

    /// The layout, if the type may be used in communication.
    #[inline(always)]
    pub(crate) fn committed(&self) -> Result<&Datatype> {
        ensure!(self.committed.load(Relaxed), ERR_TYPE, "the datatype needs MPI_Type_commit first");
        Ok(&self.layout)
    }

    /// The packed size of `count` elements at the argument `name`, if they can be there.
    #[inline(always)]
    pub(crate) fn check_buffer(&self, base: Choice, count: u64, name: &'static str) -> Result<u64> {
        let layout = self.committed()?;
        let bytes = total(count, layout.size())?;
        if base.address.is_null() || base.in_place {
            ensure!(!base.in_place || bytes == 0, ERR_BUFFER, "{name} cannot be MPI_IN_PLACE here");
            let absolute = bytes == 0 || layout.true_lb() >= FIRST_ADDRESS;
            ensure!(absolute, ERR_BUFFER, "{name} is null, but its count is {count}");
        }
        Ok(bytes)
    }

    /// `count` elements at the argument `name`.
    #[inline(always)]
    pub(crate) fn buffer(&self, base: Choice, count: u64, name: &'static str) -> Result<Buffer> {
        self.check_buffer(base, count, name)?;
        Ok(Buffer::new(base.address.cast(), count, &self.layout)?)
    }

    /// The same for a send or a receive, which keeps its type under `check_types`.
    #[inline(always)]
    pub(crate) fn message(&self, base: Choice, count: u64, name: &'static str) -> Result<Buffer> {
        let (bytes, origin) = (self.check_buffer(base, count, name)?, base.address.cast::<u8>());
        if count <= self.untyped_count {
            let start = origin.wrapping_offset(self.layout.true_lb() as isize);
            return Ok(Buffer::contiguous(start, bytes));
        }
        Ok(runtime().message(origin, count, &self.layout)?)
    }
}

/// `count * size`, if that is a possible size.
#[inline(always)]
pub(crate) fn total(count: u64, size: u64) -> Result<u64> {
    let total = count.checked_mul(size).filter(|&total| total <= i64::MAX as u64);
    total.ok_or_else(|| error!(ERR_COUNT, "{count} times {size} is more than MPI_Count holds"))
}

impl From<TypeError> for Error {
    fn from(error: TypeError) -> Self {
        let class = match error {
            TypeError::Memory(_) => ERR_NO_MEM,
            TypeError::TooDeep => ERR_TYPE,
            TypeError::Rank { .. } => ERR_RANK,
            _ => ERR_ARG,
        };
        Self::new(class, || error)
    }
}

#[inline(always)]
pub fn type_commit(handle: Out<DatatypeHandle>) -> Result {
    Type::get(handle.get(), handle.name())?.committed.store(true, Relaxed);
    Ok(())
}

pub fn type_dup(old: &Named<Type>, new: Out<DatatypeHandle>) -> Result {
    let copy = Type {
        committed: old.committed.load(Relaxed).into(),
        is_operand: old.is_operand,
        ..Type::new(old.layout.clone(), Contents::new(COMBINER_DUP, false).types([old]).take())
    };
    Attributes::duplicate(old, copy, new)
}

#[inline(always)]
pub fn type_free(handle: Out<DatatypeHandle>) -> Result {
    let datatype = Type::get(handle.get(), handle.name())?;
    let combiner = datatype.contents.combiner;
    let is_kind =
        matches!(combiner, COMBINER_F90_INTEGER | COMBINER_F90_REAL | COMBINER_F90_COMPLEX);
    ensure!(!is_kind, ERR_TYPE, "datatype is a Fortran kind, which is predefined");
    let held =
        (datatype.has_last_handle() && datatype.attributes.has_had_any()).then(|| datatype.hold());
    held.iter().try_for_each(Attributes::clear)?;
    Type::free(handle)
}

pub fn type_set_name(datatype: &Type, name: &CStr) -> Result {
    datatype.name.set(name)
}

pub fn type_get_name(datatype: Option<&Type>, name: OutText, length: Out<i32>) -> Result {
    Label::get::<names::Datatypes>(datatype.map(|it| &it.name), name, length)
}
