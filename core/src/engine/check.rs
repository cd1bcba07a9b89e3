//! Compares each collective call across the ranks, for the setting `check_collectives`.
//!
//! A rank sends a description of its call to the next rank, and compares the one that it gets from
//! the previous rank with its own. Nothing waits for that, so a non-blocking call stays one.

use core::fmt::{self, Write};

use super::Engine;
use super::matching::{ANY, Pattern};
use super::operation::{Operation, Root};
use super::packet::Envelope;
use super::request::{Manner, Owner, Request};
use super::send::Address;
use crate::Error;
use crate::buffer::Buffer;
use crate::communicator::Communicator;
use crate::error::{Description, Mismatch, Word};
use crate::schedule::Collective;
use crate::seam::Shell;
use crate::store::Slot;

/// The tags of descriptions lie above those of the collectives themselves.
const FIRST_TAG: u32 = 1 << 31;

/// How a collective is called. MPI matches none of these with another.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    Blocking,
    NonBlocking,
    /// With its tag.
    Persistent(u32),
}

fn word(text: fmt::Arguments) -> Word {
    let (mut string, mut word) =
        (heapless::String::<{ size_of::<Word>() }>::new(), Word::default());
    let _ = string.write_fmt(text);
    word[..string.len()].copy_from_slice(string.as_bytes());
    word
}

/// The root and the size come only `within` a group: the two of an intercommunicator differ in them.
fn describe(operation: &Operation, form: Form, within: bool) -> Description {
    use Collective::{Allgatherv, Alltoallv, Gatherv, Neighbor, Scatterv};
    let [mut root, mut op, mut primitive, mut size] = [Word::default(); 4];
    let form = match form {
        Form::Blocking => "blocking",
        Form::NonBlocking => "non-blocking",
        Form::Persistent(_) => "persistent",
    };
    if within {
        root = match operation.root {
            Root::Rank(rank) => word(format_args!("{rank}")),
            Root::Here | Root::Beside => word(format_args!("in this group")),
        };
    }
    if operation.root != Root::Beside {
        let varies =
            [Gatherv, Scatterv, Allgatherv, Alltoallv, Neighbor].contains(&operation.collective);
        if within && !varies {
            size = word(format_args!("{}", operation.bytes));
        }
        if let Some(reduction) = &operation.reduction {
            op = word(format_args!("{}", reduction.op_name().unwrap_or("the user's")));
            if let Some(element) = reduction.op_name().and(reduction.datatype().primitive()) {
                primitive = word(format_args!("{element:?}"));
            }
        }
    }
    let kind = word(format_args!("{:?}", operation.collective));
    [kind, word(format_args!("{form}")), root, op, primitive, size]
}

impl<S: Shell> Engine<S> {
    /// Starts to compare a call. A difference stops the engine with [`Error::Mismatch`].
    pub(crate) fn start_check(
        &mut self,
        comm: &Communicator,
        operation: &Operation,
        form: Form,
    ) -> Result<(), Error> {
        operation.check(comm)?;
        // Persistent collectives may start in any order, so each is compared under its own tag.
        let tag = if let Form::Persistent(tag) = form { tag } else { 0 };
        let (rank, size) = (comm.rank(), comm.size());
        let context = comm.context().for_collectives();
        let envelope = Envelope { context, tag: (FIRST_TAG + tag).min(ANY - 1), source: rank };
        let neighbours = [comm.member((rank + size - 1) % size)?, comm.member((rank + 1) % size)?];
        self.exchange(describe(operation, form, true), envelope, neighbours)?;
        if rank == 0 && comm.remote_group().is_some() {
            self.exchange(describe(operation, form, false), envelope, [comm.peer(0)?; 2])?;
        }
        Ok(())
    }

    fn exchange(
        &mut self,
        ours: Description,
        envelope: Envelope,
        [from, to]: [u32; 2],
    ) -> Result<(), Error> {
        let (inbox, outbox) = (self.lodge(ours)?, self.lodge(ours)?);
        self.post(&Pattern::of(from, &envelope), inbox, Owner::Check, None)?;
        self.queue_send(&Address { peer: to, envelope }, outbox, Manner::BySize, Owner::Check)
            .map(drop)
    }

    /// A buffer that holds a description, with another copy after its end to compare it with.
    fn lodge(&mut self, ours: Description) -> Result<Buffer, Error> {
        let bytes = size_of::<[Description; 2]>();
        let block = self.arena.allocate(bytes).ok_or(Error::NoScratch(bytes as u64))?;
        // SAFETY: the block is fresh, and has room for both.
        unsafe { block.cast().write([ours; 2]) };
        Ok(Buffer::contiguous(block.as_ptr(), size_of::<Description>() as u64))
    }

    /// A description has been sent or received.
    #[cold]
    pub(super) fn finish_check(&mut self, slot: Slot<Request>) {
        let (block, peer) = (self.requests[slot].buffer.base, self.requests[slot].pattern.peer);
        self.requests.remove(slot);
        // SAFETY: `lodge` made the block, and its request has ended.
        let [theirs, ours] = unsafe {
            let descriptions = block.cast::<[Description; 2]>().read();
            self.arena.free(core::ptr::NonNull::new_unchecked(block));
            descriptions
        };
        if let Some(mismatch) = Mismatch::between(ours, theirs, peer) {
            self.fault.get_or_insert(Error::Mismatch(mismatch));
        }
    }

    /// Whether all comparisons on a communicator have ended well.
    pub(crate) fn has_checked(&self, comm: &Communicator) -> bool {
        let context = comm.context().for_collectives();
        let open = |request: &Request| {
            matches!(request.owner, Owner::Check) && request.pattern.context == context
        };
        self.fault.is_none() && !self.requests.values().any(open)
    }
}
