//! The buffers of buffered sends (MPI 4.1, 3.6): of a communicator, a session or the process.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Mutex;

use rondo::raw::request::{Completion, Destination, RequestKind, Step, Upkeep};
use rondo::raw::{Buffer, Communicator, Context, RequestId, Runtime, SendBuffer};
use rondo::{Linux, Tag};
use rondo_core::arguments::ArgumentError;

use crate::comm::Comm;
use crate::frame::*;
use crate::request;
use crate::session::Session;

/// What a message takes besides its bytes. An ABI's `MPI_BSEND_OVERHEAD` must be no less.
pub const OVERHEAD: u64 = SendBuffer::OVERHEAD;

type CoreResult<T = ()> = std::result::Result<T, rondo::Error>;

/// A send takes the first of these that has a buffer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Comm(Context),
    /// The number in its handle.
    Session(u32),
    Process,
}

impl Owner {
    fn of_session(session: SessionHandle) -> Self {
        if let Id::Object(number) = session.id { Self::Session(number) } else { Self::Process }
    }
}

struct Buffers {
    attached: BTreeMap<Owner, Attached>,
    /// How many messages have been sent: the stamp of the next.
    sent: u64,
}

struct Attached {
    /// As the program gave them.
    address: usize,
    size: i64,
    automatic: bool,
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
    ) -> CoreResult<bool> {
        for piece in self.pieces.iter_mut().rev() {
            // SAFETY: the program's promise.
            if unsafe { piece.send(runtime(), comm, message, stamp) }? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn grow(&mut self, bytes: u64) -> CoreResult {
        let last = self.own.last().map_or(0, |piece| piece.capacity() as u64);
        let size = (bytes + OVERHEAD).max(2 * last);
        let piece = self.own.push_mut(super::allocate(size)?);
        let start = NonNull::from(piece.spare_capacity_mut()).cast();
        // SAFETY: the piece is freed only on detaching, after a flush.
        self.pieces.push(unsafe { SendBuffer::new(start, size) });
        Ok(())
    }
}

pub(super) fn send(
    comm: &Communicator,
    session: SessionHandle,
    message: (u32, Tag, &Buffer),
) -> CoreResult {
    let Buffers { attached, sent } = &mut *lock(&BUFFERS);
    let (owners, bytes) =
        ([Owner::Comm(comm.context()), Owner::of_session(session)], message.2.bytes());
    let owner = owners.into_iter().find(|it| attached.contains_key(it)).unwrap_or(Owner::Process);
    let buffer = attached.get_mut(&owner).ok_or(ArgumentError::NoBuffer(bytes))?;
    let stamp = std::mem::replace(sent, *sent + 1);
    if buffer.try_send(comm, message, stamp)? {
        return Ok(());
    }
    runtime().progress()?;
    while !buffer.try_send(comm, message, stamp)? {
        if !buffer.automatic {
            return Err(ArgumentError::BufferFull { size: buffer.size as u64, bytes }.into());
        }
        buffer.grow(bytes)?;
    }
    Ok(())
}

/// `MPI_Bsend_init`
pub(super) struct PersistentSend {
    pub(super) comm: Communicator,
    pub(super) session: SessionHandle,
    pub(super) to: Destination,
    pub(super) buffer: Buffer,
}

impl RequestKind<Linux> for PersistentSend {
    fn start(&self, _: &Runtime) -> CoreResult<Step> {
        self.to.map_or(Ok(()), |(rank, tag)| {
            send(&self.comm, self.session, (rank, tag, &self.buffer))
        })?;
        Ok(Step::Last(RequestId::COMPLETE))
    }

    fn is_persistent(&self) -> bool {
        true
    }

    fn upkeep(&self) -> Upkeep {
        Upkeep::None
    }
}

fn attach(owner: Owner, Choice { address: start, automatic, .. }: Choice, size: i64) -> Result {
    let size = if automatic { 0 } else { size };
    ensure!(size >= 0, ERR_ARG, "size is {size}, and cannot be negative");
    ensure!(size == 0 || !start.is_null(), ERR_BUFFER, "buffer is null, but its size is {size}");
    let attached = &mut lock(&BUFFERS).attached;
    ensure!(!attached.contains_key(&owner), ERR_BUFFER, "a buffer is attached already");
    // SAFETY: the program leaves the memory alone until it detaches it, which flushes.
    let piece = NonNull::new(start.cast()).map(|it| unsafe { SendBuffer::new(it, size as u64) });
    let (address, pieces) = (start.expose_provenance(), piece.into_iter().collect());
    attached.insert(owner, Attached { address, size, automatic, pieces, own: Vec::new() });
    Ok(())
}

/// Waits for the messages that were in a buffer at some moment to leave it.
struct Flush {
    owner: Owner,
    stamp: u64,
}

impl Flush {
    fn now(owner: Owner) -> Self {
        Self { owner, stamp: lock(&BUFFERS).sent }
    }

    fn is_done(&self) -> CoreResult<bool> {
        let mut buffers = lock(&BUFFERS);
        let attached = buffers.attached.get_mut(&self.owner);
        for piece in attached.into_iter().flat_map(|it| &mut it.pieces) {
            if !piece.has_sent(runtime(), self.stamp)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl RequestKind<Linux> for Flush {
    fn start(&self, _: &Runtime) -> CoreResult<Step> {
        Ok(Step::Retry)
    }

    fn resume(&self, _: &Runtime, _: rondo::Status) -> CoreResult<Step> {
        Ok(if self.is_done()? { Step::Done(Completion::Empty) } else { Step::Retry })
    }

    fn upkeep(&self) -> Upkeep {
        Upkeep::None
    }
}

fn flush(owner: Owner) -> Result {
    let flush = Flush::now(owner);
    request::wait_until(|| flush.is_done())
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

/// Detaches the buffer of a session that ends, and those of its communicators, which have `contexts`.
pub(crate) fn release_session(session: SessionHandle, contexts: &BTreeSet<Context>) -> Result {
    release_each(|owner| match owner {
        Owner::Comm(context) => contexts.contains(&context),
        _ => owner == Owner::of_session(session),
    })
}

/// Detaches the buffer of the process, and those of the communicators that have none of `contexts`.
pub(crate) fn release_all_but(contexts: &BTreeSet<Context>) -> Result {
    release_each(|owner| match owner {
        Owner::Comm(context) => !contexts.contains(&context),
        _ => owner == Owner::Process,
    })
}

fn release_each(ends: impl Fn(Owner) -> bool) -> Result {
    let owners: Vec<_> = lock(&BUFFERS).attached.keys().copied().filter(|&it| ends(it)).collect();
    owners.into_iter().try_for_each(|owner| remove(owner).map(drop))
}

fn owner(comm: &Comm) -> Owner {
    Owner::Comm(comm.core.context())
}

pub fn buffer_attach(start: Choice, size: i64) -> Result {
    attach(Owner::Process, start, size)
}

pub fn comm_attach_buffer(comm: &Comm, start: Choice, size: i64) -> Result {
    attach(owner(comm), start, size)
}

pub fn buffer_detach(start: Out<*mut c_void>, size: OutCount) -> Result {
    detach(Owner::Process, start, size)
}

pub fn comm_detach_buffer(comm: &Comm, start: Out<*mut c_void>, size: OutCount) -> Result {
    detach(owner(comm), start, size)
}

pub fn buffer_flush() -> Result {
    flush(Owner::Process)
}

pub fn comm_flush_buffer(comm: &Comm) -> Result {
    flush(owner(comm))
}

pub fn buffer_iflush(handle: Out<RequestHandle>) -> Result {
    handle.set(request::compound(Flush::now(Owner::Process), None)?);
    Ok(())
}

pub fn comm_iflush_buffer(comm: &Comm, handle: Out<RequestHandle>) -> Result {
    handle.set(request::compound(Flush::now(owner(comm)), None)?);
    Ok(())
}

pub fn session_attach_buffer(session: &Named<Session>, start: Choice, size: i64) -> Result {
    attach(Owner::of_session(session.handle()), start, size)
}

pub fn session_detach_buffer(
    session: &Named<Session>,
    start: Out<*mut c_void>,
    size: OutCount,
) -> Result {
    detach(Owner::of_session(session.handle()), start, size)
}

pub fn session_flush_buffer(session: &Named<Session>) -> Result {
    flush(Owner::of_session(session.handle()))
}

pub fn session_iflush_buffer(session: &Named<Session>, handle: Out<RequestHandle>) -> Result {
    handle.set(request::compound(Flush::now(Owner::of_session(session.handle())), None)?);
    Ok(())
}
