//! Compares a message's type signature with its receive's, for the setting `check_types`.
//!
//! Such a message is always a rendezvous, and its request to send carries the signature. So the paths of
//! eager messages know nothing of this. One that would have been eager is taken into spare memory.
//!
//! A receive that differs gets the bytes all the same, and completes as a truncated one does: with a
//! status that [`Status::check`] refuses. Its size is then a number, under which the clash is kept here.

use core::ptr::NonNull;

use super::Messages;
use super::request::{Request, Status};
use crate::Error;
use crate::buffer::Buffer;
use crate::datatype::Signature;
use crate::error::{Clash, SignatureError};
use crate::seam::Shell;
use crate::store::Slot;

/// So many of the latest clashes can be explained.
const KEPT: u64 = 1024;

#[derive(Default)]
pub(super) struct Clashes {
    /// Room for [`KEPT`] of them, from the first on.
    ring: Option<NonNull<Clash>>,
    count: u64,
}

impl<S: Shell> Messages<S> {
    /// How a message differs from the first `size` bytes of a buffer, if it does. The request says where
    /// it has come from. A message that is too long is left to be an error of its own.
    pub(super) fn clash(
        &self,
        slot: Slot<Request>,
        (size, theirs): (u64, Signature),
        into: &Buffer,
    ) -> Option<Clash> {
        let ours = into.layout.as_ref().filter(|_| size <= into.len)?.signature(size)?;
        let Request { pattern, source, .. } = self.requests[slot];
        let is_of_this_job = pattern.peer.0 < self.stall.ranks;
        (ours.hash != theirs.hash).then_some(Clash {
            sender: if is_of_this_job { pattern.peer.0 } else { source.0 },
            is_of_this_job,
            receiver: self.stall.own.0,
            tag: pattern.tag,
            sent: (size, theirs.outline),
            room: (into.len, ours.outline),
        })
    }

    /// A receive has been bound to a message that has a signature.
    #[cold]
    pub(super) fn compare_types(&mut self, slot: Slot<Request>, theirs: Signature) {
        let Request { size, ref buffer, .. } = self.requests[slot];
        let Some(clash) = self.clash(slot, (size, theirs), buffer) else { return };
        let Clashes { ring, count } = self.clashes;
        let allocate = || self.allocate(KEPT * size_of::<Clash>() as u64).ok().map(NonNull::cast);
        let Some(ring) = ring.or_else(allocate) else {
            return self.fail(Error::Signature(SignatureError::Explained(clash)));
        };
        // SAFETY: the place is within the ring.
        unsafe { ring.add((count % KEPT) as usize).write(clash) };
        self.clashes = Clashes { ring: Some(ring), count: count + 1 };
        let request = &mut self.requests[slot];
        (request.buffer.len, request.size) = (size, Status::CLASH + count);
    }

    /// Gives a message that has waited in spare memory to the receive that has been bound to it.
    #[cold]
    pub(super) fn receive_typed(
        &mut self,
        slot: Slot<Request>,
        (block, size): (NonNull<u8>, u64),
        signature: Signature,
    ) {
        let peer = self.requests[slot].pattern.peer;
        self.compare_types(slot, signature);
        // SAFETY: the block is the message's own, and has all of its bytes.
        unsafe {
            self.absorb(slot, block.as_ptr(), size as usize);
            self.free_message(block, (peer, size), true);
        }
    }

    /// The clash with this number, unless it has been overwritten.
    pub(crate) fn clash_numbered(&self, number: u64) -> Option<Clash> {
        let Clashes { ring, count } = self.clashes;
        let ring = ring.filter(|_| number < count && count - number <= KEPT)?;
        // SAFETY: the place is within the ring, and has been written.
        Some(unsafe { ring.add((number % KEPT) as usize).read() })
    }
}
