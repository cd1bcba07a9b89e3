//! What a shell supplies so that processes of different jobs can become peers.

use crate::Error;

/// How to reach a process. Only the shell knows what the words mean.
pub type Card = [u64; 32];

/// What a process has made ready for one other. Only the shell knows what the words mean.
pub type Offer = [u64; 2];

/// The way between the leaders of two groups that are about to meet.
pub trait Bridge {
    /// Sends `ours`, and fills `theirs` with what the other leader sends.
    fn swap(&mut self, ours: &[u8], theirs: &mut [u8]) -> Result<(), Error>;
}

/// Makes a transport `T` reach processes of other jobs. The methods that take the transport run under
/// the guard. Two threads may be in meetings with the same process at once.
///
/// # Safety
/// No method moves a packet, and the transport keeps its contract for every peer that is linked.
pub unsafe trait Links<T> {
    /// This process's card. It is asked again after the offers, which may have added to it.
    fn card(&mut self) -> Card;

    /// Makes ready for the packets of `peer`, unless that has been done. The offer must hold until
    /// this value is dropped.
    fn offer(&mut self, transport: &mut T, peer: u32, card: &Card) -> Option<Offer>;

    /// Takes up the offer of `peer`, and says whether it could. No packet comes from it, or goes to
    /// it, before both have done so.
    fn link(&mut self, transport: &mut T, peer: u32, card: &Card, offer: Offer) -> bool;

    /// Undoes as much of the two calls above as was done. What `peer` still sends must do no harm.
    fn unlink(&mut self, transport: &mut T, peer: u32);

    /// Whether the process of `peer` is known to be gone.
    fn has_ended(&self, peer: u32) -> bool;

    /// Whether packets to `peer` could be lost if this process ended before they were received.
    fn is_remote(&self, peer: u32) -> bool;
}
