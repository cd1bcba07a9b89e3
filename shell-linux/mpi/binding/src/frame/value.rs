//! Arguments whose spelling depends on the ABI, as a front end hands them over.

use std::ffi::c_void;
use std::fmt;

use super::entry::abi;
use super::{Class, Constant, Name};

/// An integer that may stand for a constant. A rank or a tag is itself in every ABI, and the
/// constants beside it are negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Int {
    /// As the program wrote it. It means nothing if the library has set `constant`.
    pub number: i32,
    pub constant: Option<Constant>,
}

impl Int {
    #[inline(always)]
    pub(crate) fn is(self, constant: Constant) -> bool {
        self.constant == Some(constant)
    }

    /// A rank or a position if there is one, and otherwise `none`.
    #[inline(always)]
    pub(crate) fn or(number: Option<u32>, none: Constant) -> Self {
        number.map_or(none.into(), |number| number.cast_signed().into())
    }
}

impl From<i32> for Int {
    #[inline(always)]
    fn from(number: i32) -> Self {
        Self { number, constant: None }
    }
}

impl From<Constant> for Int {
    #[inline(always)]
    fn from(constant: Constant) -> Self {
        Self { number: 0, constant: Some(constant) }
    }
}

impl fmt::Display for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(f)
    }
}

/// A sum of constants, each of which is a bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    /// A bit for each constant, at its position among all.
    named: u128,
    /// The bits that the program has set, and that stand for no constant of the parameter's.
    pub unknown: i32,
}

impl Flags {
    #[inline(always)]
    pub fn new(constants: impl IntoIterator<Item = Constant>, unknown: i32) -> Self {
        const { assert!(Constant::ALL.len() <= u128::BITS as usize) };
        Self { named: constants.into_iter().map(|it| 1 << it.index()).sum(), unknown }
    }

    #[inline(always)]
    pub fn has(self, constant: Constant) -> bool {
        self.named >> constant.index() & 1 == 1
    }
}

/// An error code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    /// A predefined class, with the serial number of a failure's sentence, or 0 for the class itself.
    Predefined { class: Class, serial: u32 },
    /// `MPI_ERR_LASTCODE`, plus this number for a code or a class that the program has added.
    Last(u32),
    /// A number that is no error code.
    Unknown(i32),
}

impl Code {
    pub const SUCCESS: Self = Self::Predefined { class: Class::SUCCESS, serial: 0 };
}

impl From<Class> for Code {
    #[inline(always)]
    fn from(class: Class) -> Self {
        Self::Predefined { class, serial: 0 }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (abi().code)(*self).fmt(f)
    }
}

/// A buffer of any type, which the standard calls a choice argument. `MPI_BOTTOM` is null.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub address: *mut c_void,
    /// Whether it is `MPI_IN_PLACE`.
    pub in_place: bool,
    /// Whether it is `MPI_BUFFER_AUTOMATIC`.
    pub automatic: bool,
}

/// How an attribute is read or written (MPI 4.1, 19.3.7).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// As a pointer.
    C,
    /// As an integer of the kind `MPI_ADDRESS_KIND`.
    FortranAddress,
    /// As a default integer, which has been widened.
    FortranInteger,
}
