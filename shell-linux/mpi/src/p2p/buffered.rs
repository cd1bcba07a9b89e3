//! The buffers of buffered sends (MPI 4.1, 3.6): one for the process, and one a communicator.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Mutex;

use rondo::Tag;
use rondo::raw::{Buffer, Communicator, Context, SendBuffer};
use rondo_abi::*;

use crate::comm::Comm;
use crate::frame::*;
use crate::request;

const _: () = assert!(SendBuffer::OVERHEAD <= BSEND_OVERHEAD as u64);

/// A communicator's context, or `None` for the process.
type Owner = Option<Context>;

struct Buffers {
    attached: BTreeMap<Owner, Attached>,
    /// How many messages have been sent: the stamp of the next.
    sent: u64,
}

struct Attached {
    /// As the program gave them.
    address: usize,
    size: i64,
    /// The program's memory, or under `MPI_BUFFER_AUTOMATIC` ever larger pieces of `own`.
    pieces: Vec<SendBuffer>,
    own: Vec<Vec<u8>>,
}

static BUFFERS: Mutex<Buffers> = Mutex::new(Buffers { attached: BTreeMap::new(), sent: 0 });

impl Attached {
    fn try_send(
        &mut self,
        comm: &Communicator,
        message: (u32, Tag, &Buffer),
        stamp: u64,
    ) -> Result<bool> {
        for piece in self.pieces.iter_mut().rev() {
            // SAFETY: the program's promise.
            if unsafe { piece.send(runtime(), comm, message, stamp) }? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn grow(&mut self, bytes: u64) -> Result {
        let last = self.own.last().map_or(0, |piece| piece.capacity() as u64);
        let size = (bytes + SendBuffer::OVERHEAD).max(2 * last);
        let piece = self.own.push_mut(super::allocate(size)?);
        let start = NonNull::from(piece.spare_capacity_mut()).cast();
        // SAFETY: the piece is freed only on detaching, after a flush.
        self.pieces.push(unsafe { SendBuffer::new(start, size) });
        Ok(())
    }
}

pub(super) fn send(comm: &Communicator, message: (u32, Tag, &Buffer)) -> Result {
    let Buffers { attached, sent } = &mut *lock(&BUFFERS);
    let (owner, bytes) =
        (Some(comm.context()).filter(|&it| attached.contains_key(&Some(it))), message.2.bytes());
    let buffer = attached.get_mut(&owner).ok_or_else(|| {
        error!(ERR_BUFFER, "no buffer for {bytes} bytes is attached: call MPI_Buffer_attach first")
    })?;
    let stamp = std::mem::replace(sent, *sent + 1);
    if buffer.try_send(comm, message, stamp)? {
        return Ok(());
    }
    runtime().progress()?;
    while !buffer.try_send(comm, message, stamp)? {
        let size = buffer.size;
        ensure!(
            buffer.address == BUFFER_AUTOMATIC,
            ERR_BUFFER,
            "the attached buffer of {size} bytes has no room for {bytes} more and their \
             MPI_BSEND_OVERHEAD: attach a larger one, or MPI_BUFFER_AUTOMATIC"
        );
        buffer.grow(bytes)?;
    }
    Ok(())
}

fn attach(owner: Owner, start: *mut c_void, size: i64) -> Result {
    let automatic = start.addr() == BUFFER_AUTOMATIC;
    let size = if automatic { 0 } else { size };
    ensure!(size >= 0, ERR_ARG, "size is {size}, and cannot be negative");
    ensure!(size == 0 || !start.is_null(), ERR_BUFFER, "buffer is null, but its size is {size}");
    let attached = &mut lock(&BUFFERS).attached;
    ensure!(!attached.contains_key(&owner), ERR_BUFFER, "a buffer is attached already");
    // SAFETY: the program leaves the memory alone until it detaches it, which flushes.
    let piece = NonNull::new(start.cast()).map(|it| unsafe { SendBuffer::new(it, size as u64) });
    let (address, pieces) = (start.expose_provenance(), piece.into_iter().collect());
    attached.insert(owner, Attached { address, size, pieces, own: Vec::new() });
    Ok(())
}

/// Says whether the messages that are in the buffer now have left it.
fn watch(owner: Owner) -> impl Fn() -> Result<bool> + Send + Sync {
    let stamp = lock(&BUFFERS).sent;
    move || {
        let mut buffers = lock(&BUFFERS);
        for piece in buffers.attached.get_mut(&owner).into_iter().flat_map(|it| &mut it.pieces) {
            if !piece.has_sent(runtime(), stamp)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn flush(owner: Owner) -> Result {
    request::wait_until(watch(owner))
}

fn remove(owner: Owner) -> Result<Option<Attached>> {
    loop {
        flush(owner)?;
        // Another thread may have sent meanwhile.
        let mut buffers = lock(&BUFFERS);
        let mut pieces = buffers.attached.get_mut(&owner).into_iter().flat_map(|it| &mut it.pieces);
        if pieces.all(|piece| piece.has_sent(runtime(), u64::MAX) == Ok(true)) {
            return Ok(buffers.attached.remove(&owner));
        }
    }
}

fn detach(owner: Owner, start: Out<*mut c_void>, size: OutCount) -> Result {
    let (address, bytes) = remove(owner)?.map_or((0, 0), |buffer| (buffer.address, buffer.size));
    start.set(ptr::with_exposed_provenance_mut::<c_void>(address));
    size.set(bytes);
    Ok(())
}

/// Detaches the buffer of a communicator that is being freed, if it has one.
pub(crate) fn release(comm: &Comm) -> Result {
    remove(owner(comm)).map(drop)
}

pub(crate) fn flush_all() -> Result {
    let owners: Vec<_> = lock(&BUFFERS).attached.keys().copied().collect();
    owners.into_iter().try_for_each(|owner| remove(owner).map(drop))
}

fn owner(comm: &Comm) -> Owner {
    Some(comm.core.context())
}

pub(crate) fn buffer_attach(start: *mut c_void, size: i64) -> Result {
    attach(None, start, size)
}

pub(crate) fn comm_attach_buffer(comm: &Comm, start: *mut c_void, size: i64) -> Result {
    attach(owner(comm), start, size)
}

pub(crate) fn buffer_detach(start: Out<*mut c_void>, size: OutCount) -> Result {
    detach(None, start, size)
}

pub(crate) fn comm_detach_buffer(comm: &Comm, start: Out<*mut c_void>, size: OutCount) -> Result {
    detach(owner(comm), start, size)
}

pub(crate) fn buffer_flush() -> Result {
    flush(None)
}

pub(crate) fn comm_flush_buffer(comm: &Comm) -> Result {
    flush(owner(comm))
}

pub(crate) fn buffer_iflush(handle: Out<RequestHandle>) -> Result {
    handle.set(request::until(watch(None))?);
    Ok(())
}

pub(crate) fn comm_iflush_buffer(comm: &Comm, handle: Out<RequestHandle>) -> Result {
    handle.set(request::until(watch(owner(comm)))?);
    Ok(())
}
