//! The settings that choose collective algorithms.

use super::section;

section! {
    /// The settings that choose collective algorithms.
    pub struct Collectives in collectives {}
}
