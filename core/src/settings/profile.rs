//! The settings for profiling.

use super::section;

section! {
    /// The settings for profiling.
    pub struct Profile in profile {}
}
