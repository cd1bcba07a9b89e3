//! Point-to-point calls on raw buffers.
//!
//! A source or tag of `None` stands for any.

use super::guard::Mode;
use super::{Buffer, Communicator, MessageId, RequestId, Runtime};
use crate::engine::{ANY_TAG, Address, Engine, Envelope, Flow, Pattern, SendKind};
use crate::rank::{Peer, Rank};
use crate::seam::{Idle, Observation, Shell, Waiter};
use crate::{Error, Status, Tag};

/// When a send may complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SendMode {
    /// As soon as its buffer is free.
    Standard,
    /// Not before its receive has started.
    Synchronous,
}

impl From<SendMode> for SendKind {
    #[inline(always)]
    fn from(mode: SendMode) -> Self {
        match mode {
            SendMode::Standard => Self::Standard,
            SendMode::Synchronous => Self::Synchronous,
        }
    }
}

#[inline(always)]
fn address(comm: &Communicator, to: u32, tag: Tag) -> Result<Address, Error> {
    let envelope =
        Envelope { context: comm.context(), tag: tag.checked()?, source: comm.own_rank() };
    Ok(Address { peer: comm.peer(Rank(to))?, envelope })
}

#[inline(always)]
fn pattern(comm: &Communicator, from: Option<u32>, tag: Option<Tag>) -> Result<Pattern, Error> {
    let peer = if let Some(from) = from { comm.peer(Rank(from))? } else { Peer::ANY };
    Ok(Pattern { context: comm.context(), peer, tag: tag.map_or(Ok(ANY_TAG), Tag::checked)? })
}

impl<S: Shell> Runtime<S> {
    /// Starts a send. A small one usually completes at once, and takes no request.
    ///
    /// # Safety
    /// The buffer must stay readable and unchanged until the request completes.
    #[inline(always)]
    pub unsafe fn isend(
        &self,
        comm: &Communicator,
        to: u32,
        tag: Tag,
        buffer: &Buffer,
        mode: SendMode,
    ) -> Result<RequestId, Error> {
        self.begin_send(address(comm, to, tag)?, buffer, mode.into(), true)
    }

    /// Unless the send is `nonblocking`, the caller waits for it before it leaves MPI.
    #[inline(always)]
    fn begin_send(
        &self,
        to: Address,
        buffer: &Buffer,
        kind: SendKind,
        nonblocking: bool,
    ) -> Result<RequestId, Error> {
        if kind.is_standard() && self.send_short(&to, buffer, kind.flow()) {
            return Ok(RequestId::COMPLETE);
        }
        self.start_send(to, buffer, kind, nonblocking)
    }

    #[inline(always)]
    fn send_short(&self, to: &Address, buffer: &Buffer, flow: Flow) -> bool {
        let sent = self.guard.enter_plain(
            #[inline(always)]
            |engine| engine.messages.send_short::<false>(to, buffer, flow),
        );
        sent == Some(true)
    }

    #[inline(never)]
    fn start_send(
        &self,
        to: Address,
        buffer: &Buffer,
        kind: SendKind,
        nonblocking: bool,
    ) -> Result<RequestId, Error> {
        self.note_start(buffer.len, || Observation::Sending(to.traced(buffer.len)));
        let request = match self.guard.mode().intersects(Mode::STRICT | Mode::TYPED) {
            false => self.enter(|engine| engine.start_send(&to, buffer, (kind, nonblocking)))?,
            true => self.start_checked_send(&to, buffer, (kind, nonblocking))?,
        };
        if nonblocking {
            self.leave_work();
        }
        Ok(request)
    }

    #[cold]
    fn start_checked_send(
        &self,
        to: &Address,
        buffer: &Buffer,
        (mut kind, nonblocking): (SendKind, bool),
    ) -> Result<RequestId, Error> {
        if kind.is_standard() && self.guard.mode().contains(Mode::STRICT) {
            kind = SendKind::Unbuffered;
        }
        let (how, signature) = ((kind, nonblocking), self.signature_of(buffer));
        self.enter(|engine| match signature {
            Some(signature) => engine.messages.start_typed_send(to, (buffer, signature), how),
            None => engine.start_send(to, buffer, how),
        })
    }

    /// Sends, and waits until the buffer is free.
    ///
    /// # Safety
    /// The buffer must be readable.
    #[inline(always)]
    pub unsafe fn send(
        &self,
        comm: &Communicator,
        to: u32,
        tag: Tag,
        buffer: &Buffer,
        mode: SendMode,
    ) -> Result<(), Error> {
        let kind = if mode == SendMode::Standard { SendKind::OneWay } else { mode.into() };
        self.wait(self.begin_send(address(comm, to, tag)?, buffer, kind, false)?).map(drop)
    }

    /// A standard [`Runtime::send`], as the call `name`. Its fast path neither waits nor runs
    /// under a probe, so only the rest has to be a call.
    #[inline(always)]
    pub(crate) unsafe fn send_as(
        &self,
        name: &'static &'static str,
        (comm, to, tag): (&Communicator, u32, Tag),
        buffer: &Buffer,
    ) -> Result<(), Error> {
        let to = address(comm, to, tag)?;
        if self.send_short(&to, buffer, Flow::OneWay) {
            return Ok(());
        }
        self.as_call(name, || {
            self.wait(self.start_send(to, buffer, SendKind::OneWay, false)?).map(drop)
        })
    }

    /// Starts a receive.
    ///
    /// # Safety
    /// The buffer must stay writable and otherwise unused until the request completes.
    #[inline(always)]
    pub unsafe fn irecv(
        &self,
        comm: &Communicator,
        from: Option<u32>,
        tag: Option<Tag>,
        buffer: &Buffer,
    ) -> Result<RequestId, Error> {
        let pattern = pattern(comm, from, tag)?;
        self.note_start(buffer.len, || Observation::Receiving(pattern.context.0));
        self.enter(|engine| engine.messages.start_receive(&pattern, buffer))
            .inspect(|_| self.leave_work())
    }

    /// Receives. See [`Status::check`] for truncation.
    ///
    /// # Safety
    /// The buffer must be writable and otherwise unused.
    #[inline(always)]
    pub unsafe fn recv(
        &self,
        comm: &Communicator,
        from: Option<u32>,
        tag: Option<Tag>,
        buffer: &Buffer,
    ) -> Result<Status, Error> {
        let (pattern, mut idle) = (pattern(comm, from, tag)?, Idle::default());
        match self.receive_short(&pattern, buffer, &mut idle) {
            Some(status) => Ok(status),
            None => self.receive_any(pattern, buffer, idle),
        }
    }

    /// [`Runtime::recv`] as the call `name`, in the way of [`Runtime::send_as`].
    #[inline(always)]
    pub(crate) unsafe fn recv_as(
        &self,
        name: &'static &'static str,
        (comm, from, tag): (&Communicator, Option<u32>, Option<Tag>),
        buffer: &Buffer,
    ) -> Result<Status, Error> {
        let (pattern, mut idle) = (pattern(comm, from, tag)?, Idle::default());
        match self.receive_short(&pattern, buffer, &mut idle) {
            Some(status) => Ok(status),
            None => self.as_call(name, || self.receive_any(pattern, buffer, idle)),
        }
    }

    #[inline(always)]
    fn receive_short(&self, pattern: &Pattern, buffer: &Buffer, idle: &mut Idle) -> Option<Status> {
        self.guard.enter_plain(
            #[inline(always)]
            |engine| engine.receive_short::<false>(pattern, buffer, || self.waiter.pause(idle)),
        )?
    }

    #[inline(never)]
    fn receive_any(
        &self,
        pattern: Pattern,
        buffer: &Buffer,
        mut idle: Idle,
    ) -> Result<Status, Error> {
        let (is_plain, may_spin) = (self.guard.mode().is_empty(), self.may_spin_inside());
        let mut received = None;
        let request = self.enter(|engine| {
            if may_spin && (!is_plain || engine.messages.needs_full_receive(buffer.len)) {
                received =
                    engine.receive_short::<true>(&pattern, buffer, || self.pause_inside(&mut idle));
            }
            if received.is_some() {
                return Ok(RequestId::COMPLETE);
            }
            self.note_receiving(pattern.context);
            engine.messages.start_receive(&pattern, buffer)
        })?;
        if let Some(status) = received {
            return Ok(status);
        }
        let status = self.wait_from(request, idle)?;
        self.sized(status.bytes);
        Ok(status)
    }

    /// Sends and receives at once, so that a ring of ranks cannot deadlock.
    ///
    /// # Safety
    /// `outgoing` must be readable, and `incoming` writable and otherwise unused.
    #[inline(always)]
    pub unsafe fn sendrecv(
        &self,
        comm: &Communicator,
        (to, send_tag, outgoing): (u32, Tag, &Buffer),
        (from, receive_tag, incoming): (Option<u32>, Option<Tag>, &Buffer),
    ) -> Result<Status, Error> {
        let to = (to, send_tag, outgoing);
        // SAFETY: both complete before this returns, or the engine has stopped for good.
        let (send, received) = unsafe {
            self.send_beside(comm, (to, false), (from, receive_tag), || {
                self.recv(comm, from, receive_tag, incoming)
            })
        }?;
        self.wait(send).and(Ok(received))
    }

    /// Starts a [`Runtime::sendrecv`], and gives the requests of its send and of its receive.
    ///
    /// # Safety
    /// As for [`Runtime::isend`] and [`Runtime::irecv`].
    pub(super) unsafe fn isendrecv(
        &self,
        comm: &Communicator,
        to: (u32, Tag, &Buffer),
        (from, tag, incoming): (Option<u32>, Option<Tag>, &Buffer),
    ) -> Result<(RequestId, RequestId), Error> {
        // SAFETY: the caller's contract.
        unsafe {
            self.send_beside(comm, (to, true), (from, tag), || {
                self.irecv(comm, from, tag, incoming)
            })
        }
    }

    /// Starts a send, and then runs `receive`. If that fails, the send is cancelled, because the
    /// peer's receive may have failed too, and nothing of the call is left outstanding.
    #[inline(always)]
    unsafe fn send_beside<R>(
        &self,
        comm: &Communicator,
        ((to, tag, outgoing), nonblocking): ((u32, Tag, &Buffer), bool),
        (from, receive_tag): (Option<u32>, Option<Tag>),
        receive: impl FnOnce() -> Result<R, Error>,
    ) -> Result<(RequestId, R), Error> {
        pattern(comm, from, receive_tag)?;
        let send =
            self.begin_send(address(comm, to, tag)?, outgoing, SendKind::Standard, nonblocking)?;
        receive().map(|received| (send, received)).or_else(|error| {
            self.cancel(send)?;
            self.wait(send).and(Err(error))
        })
    }

    /// Waits for a message, and leaves it to be received.
    pub fn probe(
        &self,
        comm: &Communicator,
        from: Option<u32>,
        tag: Option<Tag>,
    ) -> Result<Status, Error> {
        self.await_message(pattern(comm, from, tag)?, |engine, it| engine.messages.probe(it))
    }

    /// Looks for a message without waiting, and leaves it to be received.
    pub fn iprobe(
        &self,
        comm: &Communicator,
        from: Option<u32>,
        tag: Option<Tag>,
    ) -> Result<Option<Status>, Error> {
        self.seek_message(pattern(comm, from, tag)?, |engine, it| engine.messages.probe(it))
    }

    /// Waits for a message, and reserves it for [`Runtime::imrecv`].
    pub fn mprobe(
        &self,
        comm: &Communicator,
        from: Option<u32>,
        tag: Option<Tag>,
    ) -> Result<(MessageId, Status), Error> {
        self.await_message(pattern(comm, from, tag)?, |engine, it| engine.messages.reserve(it))
    }

    /// Looks for a message without waiting, and reserves it for [`Runtime::imrecv`].
    pub fn improbe(
        &self,
        comm: &Communicator,
        from: Option<u32>,
        tag: Option<Tag>,
    ) -> Result<Option<(MessageId, Status)>, Error> {
        self.seek_message(pattern(comm, from, tag)?, |engine, it| engine.messages.reserve(it))
    }

    fn await_message<R>(
        &self,
        pattern: Pattern,
        look: impl Fn(&mut Engine<S>, &Pattern) -> Option<R>,
    ) -> Result<R, Error> {
        self.note_receiving(pattern.context);
        self.wait_for(Idle::default(), |engine| Ok(look(engine, &pattern)))
    }

    fn seek_message<R>(
        &self,
        pattern: Pattern,
        look: impl Fn(&mut Engine<S>, &Pattern) -> Option<R>,
    ) -> Result<Option<R>, Error> {
        self.note_receiving(pattern.context);
        let mut found = None;
        self.test_for(|engine| {
            found = look(engine, &pattern);
            found.is_none()
        })?;
        Ok(found)
    }

    /// Starts to receive a reserved message.
    ///
    /// # Safety
    /// As for [`Runtime::irecv`].
    pub unsafe fn imrecv(&self, message: MessageId, buffer: &Buffer) -> Result<RequestId, Error> {
        self.begin_reserved(message, buffer).inspect(|_| self.leave_work())
    }

    /// Receives a reserved message.
    ///
    /// # Safety
    /// As for [`Runtime::recv`].
    #[doc(hidden)]
    pub unsafe fn mrecv(&self, message: MessageId, buffer: &Buffer) -> Result<Status, Error> {
        self.wait(self.begin_reserved(message, buffer)?)
    }

    fn begin_reserved(&self, message: MessageId, buffer: &Buffer) -> Result<RequestId, Error> {
        self.sized(buffer.len);
        self.enter(|engine| engine.messages.start_reserved(message, buffer))
    }

    /// Copies as much of one buffer as fits in another, through the copy routine and the probe.
    ///
    /// # Safety
    /// `from` must be readable and `to` writable, and they must not overlap.
    #[inline(always)]
    pub unsafe fn copy(&self, to: &Buffer, from: &Buffer) {
        // SAFETY: the caller's contract.
        unsafe {
            match self.active_probe() {
                None => self.mover.transfer(to, from),
                Some(_) => self.copy_probed(to, from),
            }
        }
    }
}
