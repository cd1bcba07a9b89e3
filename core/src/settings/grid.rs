//! The settings that shape and place process grids.

use super::section;

section! {
    /// The settings that shape and place process grids.
    pub struct Grid in grid {}
}
