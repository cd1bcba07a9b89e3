//! Why a reduction operation does not suit a type.

use core::fmt;

use crate::datatype::Primitive;

/// An operation cannot be applied to a type.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OpError {
    /// A predefined operation is not defined on the type.
    #[non_exhaustive]
    Undefined {
        /// The operation's name.
        op: &'static str,
        /// What it is defined on.
        takes: &'static str,
        /// What the type consists of, if that is one primitive.
        primitive: Option<Primitive>,
    },
    /// One element spans so many addresses that no scratch could hold two.
    TooWide,
}

impl fmt::Display for OpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Undefined { op, takes, primitive } => {
                match primitive {
                    Some(primitive) => write!(f, "{op} is not defined on {primitive:?}")?,
                    None => write!(f, "{op} is not defined on a mixed or empty type")?,
                }
                write!(f, ": give it {takes}, or create an operation of your own")
            }
            Self::TooWide => f.write_str("the type spans over 2^61 bytes: resize it to its data"),
        }
    }
}

crate::impl_error!(OpError);
