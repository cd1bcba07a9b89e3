//! Compares each collective call across the ranks, for the setting `check_collectives`.
//!
//! A rank sends a description of its call to the next rank, and compares the one that it gets from
//! the previous rank with its own. Nothing waits for that, so a non-blocking call stays one.

use core::fmt::{self, Write};
use core::ptr::NonNull;

use super::operation::{Operation, Root};
use super::resume_ready;
use crate::Error;
use crate::buffer::Buffer;
use crate::communicator::Communicator;
use crate::engine::messages::{ANY_TAG, Address, Envelope, Messages};
use crate::error::{Description, Mismatch, Word};
use crate::rank::{Peer, Rank};
use crate::schedule::Collective;
use crate::seam::Shell;

/// The tags of descriptions lie above those of the collectives themselves.
const FIRST_TAG: u32 = 1 << 31;

/// How a collective is called. MPI matches none of these with another.
#[derive(Clone, Copy)]
pub(crate) enum CallMode {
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
fn describe(operation: &Operation, mode: CallMode, within: bool) -> Description {
    use Collective::{Allgatherv, Alltoallv, Gatherv, Neighbor, Scatterv};
    let [mut root, mut op, mut primitive, mut size, mut schedule] = [Word::default(); 5];
    let mode = match mode {
        CallMode::Blocking => "blocking",
        CallMode::NonBlocking => "non-blocking",
        CallMode::Persistent(_) => "persistent",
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
        let author = if operation.listing().is_some() { "the user's" } else { "built in" };
        schedule = word(format_args!("{author}"));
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
    [kind, word(format_args!("{mode}")), root, op, primitive, size, schedule]
}

/// Starts to compare a call. A difference stops the engine with [`Error::Mismatch`].
pub(in crate::engine) fn start_check<S: Shell>(
    messages: &mut Messages<S>,
    comm: &Communicator,
    operation: &Operation,
    mode: CallMode,
) -> Result<(), Error> {
    operation.check(comm)?;
    // Persistent collectives may start in any order, so each is compared under its own tag.
    let tag = if let CallMode::Persistent(tag) = mode { tag } else { 0 };
    let (rank, size) = (comm.rank(), comm.size());
    let context = comm.context().for_collectives();
    let envelope =
        Envelope { context, tag: (FIRST_TAG + tag).min(ANY_TAG - 1), source: comm.own_rank() };
    let neighbours =
        [comm.member(Rank((rank + size - 1) % size))?, comm.member(Rank((rank + 1) % size))?];
    exchange(messages, describe(operation, mode, true), envelope, neighbours)?;
    if rank == 0 && comm.remote_group().is_some() {
        exchange(messages, describe(operation, mode, false), envelope, [comm.peer(Rank(0))?; 2])?;
    }
    Ok(())
}

/// A description that has come already is compared at once, so a call that differs starts nothing.
fn exchange<S: Shell>(
    messages: &mut Messages<S>,
    ours: Description,
    envelope: Envelope,
    [from, to]: [Peer; 2],
) -> Result<(), Error> {
    let (inbox, outbox) = (store(messages, ours)?, store(messages, ours)?);
    messages.receive_reported(&Address { peer: from, envelope }, inbox)?;
    resume_ready(messages);
    messages.send_reported(&Address { peer: to, envelope }, outbox)?;
    resume_ready(messages);
    Ok(())
}

/// A buffer that holds a description, with another copy after its end to compare it with.
fn store<S: Shell>(messages: &mut Messages<S>, ours: Description) -> Result<Buffer, Error> {
    let block = messages.allocate(size_of::<[Description; 2]>() as u64)?;
    // SAFETY: the block is fresh, and has room for both.
    unsafe { block.cast().write([ours; 2]) };
    Ok(Buffer::contiguous(block.as_ptr(), size_of::<Description>() as u64))
}

/// A description has been sent to `peer`, or received from it.
///
/// # Safety
/// [`store`] made the block, and its request has ended.
#[cold]
pub(super) unsafe fn finish_check<S: Shell>(
    messages: &mut Messages<S>,
    block: *mut u8,
    peer: Peer,
) {
    // SAFETY: the caller's contract.
    let [theirs, ours] = unsafe {
        let descriptions = block.cast::<[Description; 2]>().read();
        messages.free(NonNull::new_unchecked(block));
        descriptions
    };
    if let Some(mismatch) = Mismatch::between(ours, theirs, peer) {
        messages.fail(Error::Mismatch(mismatch));
    }
}

/// Whether all comparisons on a communicator have ended well.
pub(in crate::engine) fn has_checked<S: Shell>(
    messages: &Messages<S>,
    comm: &Communicator,
) -> bool {
    messages.fault().is_none() && !messages.awaits_report(comm.context().for_collectives())
}
