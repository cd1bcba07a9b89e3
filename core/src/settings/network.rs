//! The settings for messages between nodes.

use super::section;

section! {
    /// The settings for messages between nodes.
    pub struct Network in network {}
}
