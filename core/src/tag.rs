//! The tag of a message.

/// A number that a receive can select messages by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(pub u32);

impl Tag {
    /// The largest tag.
    pub const MAX: Self = Self(i32::MAX as u32);
}
