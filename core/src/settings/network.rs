//! The settings for messages between nodes.

section! {
    /// The settings for messages between nodes.
    pub struct Network in network {}
}
