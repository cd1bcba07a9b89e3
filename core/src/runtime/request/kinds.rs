//! The kinds of request that messages and collectives have.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use super::{Completion, RequestKind, Step, Upkeep};
use crate::runtime::{Buffer, Communicator, Operation, Persistent, RequestId, Runtime, SendMode};
use crate::seam::Shell;
use crate::{Error, Status, Tag};

/// Whom a send goes to, or `None` for `MPI_PROC_NULL`.
pub type Destination = Option<(u32, Tag)>;
/// What a receive accepts, or `None` for `MPI_PROC_NULL`.
pub type Origin = Option<(Option<u32>, Option<Tag>)>;

/// `MPI_Send_init`, `MPI_Recv_init` and their like.
pub struct PersistentRequest {
    comm: Communicator,
    transfer: Transfer,
    buffer: Buffer,
}

enum Transfer {
    Send(Destination, SendMode),
    Receive(Origin),
}

impl PersistentRequest {
    /// # Safety
    /// As for [`Runtime::isend`], each time that the request is started.
    pub unsafe fn send(
        comm: &Communicator,
        to: Destination,
        buffer: Buffer,
        mode: SendMode,
    ) -> Self {
        Self { comm: comm.clone(), transfer: Transfer::Send(to, mode), buffer }
    }

    /// # Safety
    /// As for [`Runtime::irecv`], each time that the request is started.
    pub unsafe fn receive(comm: &Communicator, from: Origin, buffer: Buffer) -> Self {
        Self { comm: comm.clone(), transfer: Transfer::Receive(from), buffer }
    }
}

impl<S: Shell> RequestKind<S> for PersistentRequest {
    fn start(&self, runtime: &Runtime<S>) -> Result<Step, Error> {
        let Self { comm, buffer, .. } = self;
        // SAFETY: the constructors' contract.
        Ok(Step::Last(unsafe {
            match self.transfer {
                Transfer::Send(Some((to, tag)), mode) => {
                    runtime.isend(comm, to, tag, buffer, mode)?
                }
                Transfer::Send(None, _) => RequestId::COMPLETE,
                Transfer::Receive(Some((from, tag))) => runtime.irecv(comm, from, tag, buffer)?,
                Transfer::Receive(None) => return Ok(Step::Done(Completion::NoPeer)),
            }
        }))
    }

    fn is_persistent(&self) -> bool {
        true
    }

    fn upkeep(&self) -> Upkeep {
        Upkeep::None
    }
}

/// `MPI_Isendrecv`: a send and a receive as one request, which has the receive's status.
pub struct Exchange<K> {
    comm: Communicator,
    send: (Destination, Buffer),
    receive: (Origin, Buffer),
    /// The bits of the receive's request while the send is awaited, and [`Self::SENT`] after that.
    unawaited: AtomicU32,
    keep: Option<K>,
}

impl<K> Exchange<K> {
    const SENT: u32 = u32::MAX;

    /// `keep` lives until both halves have completed.
    ///
    /// # Safety
    /// As for [`Runtime::isend`] and [`Runtime::irecv`].
    pub unsafe fn new(
        comm: &Communicator,
        send: (Destination, Buffer),
        receive: (Origin, Buffer),
        keep: Option<K>,
    ) -> Self {
        Self { comm: comm.clone(), send, receive, unawaited: Self::SENT.into(), keep }
    }
}

impl<S: Shell, K> RequestKind<S> for Exchange<K> {
    fn start(&self, runtime: &Runtime<S>) -> Result<Step, Error> {
        let Self { comm, send: (to, outgoing), receive: (from, incoming), .. } = self;
        // SAFETY: the constructor's contract.
        let (send, receive) = unsafe {
            const NONE: RequestId = RequestId::COMPLETE;
            match (*to, *from) {
                (Some((to, tag)), Some((from, receive_tag))) => {
                    runtime.isendrecv(comm, (to, tag, outgoing), (from, receive_tag, incoming))?
                }
                (Some((to, tag)), None) => {
                    (runtime.isend(comm, to, tag, outgoing, SendMode::Standard)?, NONE)
                }
                (None, Some((from, tag))) => (NONE, runtime.irecv(comm, from, tag, incoming)?),
                (None, None) => (NONE, NONE),
            }
        };
        self.unawaited.store(receive.to_bits(), Relaxed);
        Ok(Step::Await(send))
    }

    fn resume(&self, _: &Runtime<S>, _: Status) -> Result<Step, Error> {
        Ok(match self.unawaited.swap(Self::SENT, Relaxed) {
            _ if self.receive.0.is_none() => Step::Done(Completion::NoPeer),
            receive => Step::Last(RequestId::from_bits(receive)),
        })
    }

    fn upkeep(&self) -> Upkeep {
        upkeep_of(&self.keep)
    }

    fn unawaited(&self, visit: &mut dyn FnMut(RequestId)) {
        match self.unawaited.load(Relaxed) {
            Self::SENT => {}
            receive => visit(RequestId::from_bits(receive)),
        }
    }
}

/// A persistent collective, or a non-blocking one that has something to keep.
pub struct CollectiveRequest<K> {
    call: Call,
    keep: Option<K>,
}

enum Call {
    Once(Communicator, Operation),
    Persistent(Persistent),
}

impl<K> CollectiveRequest<K> {
    /// `keep` lives until the collective has completed.
    ///
    /// # Safety
    /// As for [`Runtime::icollective`].
    pub unsafe fn once(comm: &Communicator, operation: Operation, keep: K) -> Self {
        Self { call: Call::Once(comm.clone(), operation), keep: Some(keep) }
    }

    /// `keep` lives as long as the request.
    ///
    /// # Safety
    /// As for [`Runtime::icollective`], each time that the request is started.
    pub unsafe fn persistent(collective: Persistent, keep: Option<K>) -> Self {
        Self { call: Call::Persistent(collective), keep }
    }
}

impl<S: Shell, K> RequestKind<S> for CollectiveRequest<K> {
    fn start(&self, runtime: &Runtime<S>) -> Result<Step, Error> {
        // SAFETY: the constructors' contract, and a request is started only while it is inactive.
        Ok(Step::Last(unsafe {
            match &self.call {
                Call::Once(comm, operation) => runtime.icollective(comm, operation)?,
                Call::Persistent(collective) => runtime.start(collective)?,
            }
        }))
    }

    fn is_persistent(&self) -> bool {
        matches!(self.call, Call::Persistent(_))
    }

    fn upkeep(&self) -> Upkeep {
        upkeep_of(&self.keep)
    }
}

fn upkeep_of<K>(keep: &Option<K>) -> Upkeep {
    if keep.is_some() { Upkeep::Memory } else { Upkeep::None }
}
