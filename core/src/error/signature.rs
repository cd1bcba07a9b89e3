//! What `check_types` reports when a message and its receive have different type signatures.

use core::fmt;

use crate::datatype::Outline;

/// A message has been received as other types than it was sent with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignatureError {
    /// A status has room only for this number, which `Runtime::explain` turns into the rest.
    Numbered(u64),
    /// All that is known.
    Explained(Clash),
}

/// The two ends of such a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clash {
    /// A world rank, or else a rank of the communicator.
    pub(crate) sender: u32,
    pub(crate) is_of_this_job: bool,
    pub(crate) receiver: u32,
    pub(crate) tag: u32,
    /// The bytes of each end, and what they consist of.
    pub(crate) sent: (u64, Outline),
    pub(crate) room: (u64, Outline),
}

impl fmt::Display for SignatureError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the type signatures of a message and its receive differ")?;
        let Self::Explained(clash) = *self else { return Ok(()) };
        let Clash { sender, receiver, tag, .. } = clash;
        let [sent, room] = [clash.sent, clash.room].map(|(bytes, outline)| outline.of_bytes(bytes));
        match clash.is_of_this_job {
            true => write!(f, ": world rank {sender}")?,
            false => write!(f, ": source {sender}, of another job,")?,
        }
        write!(f, " sent {sent} with tag {tag}, and world rank {receiver} receives {room}")
    }
}
