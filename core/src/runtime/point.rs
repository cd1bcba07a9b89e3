//! Point-to-point calls on raw buffers.
//!
//! A source or tag of `None` stands for any.

use super::guard::Mode;
use super::{Buffer, Communicator, MessageId, RequestId, Runtime};
use crate::engine::{ANY_TAG, Address, Envelope, Pattern, SendKind};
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
        self.begin_send(address(comm, to, tag)?, buffer, mode, true)
    }

    /// Unless the send is `nonblocking`, the caller waits for it before it leaves MPI.
    #[inline(always)]
    fn begin_send(
        &self,
        to: Address,
        buffer: &Buffer,
        mode: SendMode,
        nonblocking: bool,
    ) -> Result<RequestId, Error> {
        if mode == SendMode::Standard && self.send_short(&to, buffer) {
            return Ok(RequestId::COMPLETE);
        }
        self.start_send(to, buffer, mode, nonblocking)
    }

    #[inline(always)]
    fn send_short(&self, to: &Address, buffer: &Buffer) -> bool {
        let sent = self.guard.enter_if(
            Mode::empty(),
            #[inline(always)]
            |engine| engine.messages.send_short::<false>(to, buffer),
        );
        sent == Some(true)
    }

    #[inline(never)]
    fn start_send(
        &self,
        to: Address,
        buffer: &Buffer,
        mode: SendMode,
        nonblocking: bool,
    ) -> Result<RequestId, Error> {
        let kind = match mode {
            SendMode::Standard => SendKind::Standard,
            SendMode::Synchronous => SendKind::Synchronous,
        };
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
        if kind == SendKind::Standard && self.guard.mode().contains(Mode::STRICT) {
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
        self.wait(self.begin_send(address(comm, to, tag)?, buffer, mode, false)?).map(drop)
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
        if self.send_short(&to, buffer) {
            return Ok(());
        }
        self.as_call(name, || {
            self.wait(self.start_send(to, buffer, SendMode::Standard, false)?).map(drop)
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
        match self.receive_short::<false>(Mode::empty(), &pattern, buffer, &mut idle) {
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
        match self.receive_short::<false>(Mode::empty(), &pattern, buffer, &mut idle) {
            Some(status) => Ok(status),
            None => self.as_call(name, || self.receive_any(pattern, buffer, idle)),
        }
    }

    #[inline(always)]
    fn receive_short<const PROBED: bool>(
        &self,
        mode: Mode,
        pattern: &Pattern,
        buffer: &Buffer,
        idle: &mut Idle,
    ) -> Option<Status> {
        self.guard.enter_if(
            mode,
            #[inline(always)]
            |engine| {
                engine.messages.receive_short::<PROBED>(pattern, buffer, || self.waiter.pause(idle))
            },
        )?
    }

    #[inline(never)]
    fn receive_any(
        &self,
        pattern: Pattern,
        buffer: &Buffer,
        mut idle: Idle,
    ) -> Result<Status, Error> {
        // A profile has to show the path that the program takes without one.
        if let Some(status) = self.receive_short::<true>(Mode::PROBED, &pattern, buffer, &mut idle)
        {
            return Ok(status);
        }
        self.note_receiving(pattern.context);
        let request = self.enter(|engine| {
            let request = engine.messages.start_receive(&pattern, buffer);
            if engine.messages.handle_held() {
                idle = Idle::default();
            }
            request
        })?;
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
            self.begin_send(address(comm, to, tag)?, outgoing, SendMode::Standard, nonblocking)?;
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
        Ok(self.await_message(pattern(comm, from, tag)?, false)?.1)
    }

    /// Looks for a message without waiting, and leaves it to be received.
    pub fn iprobe(
        &self,
        comm: &Communicator,
        from: Option<u32>,
        tag: Option<Tag>,
    ) -> Result<Option<Status>, Error> {
        Ok(self.seek_message(pattern(comm, from, tag)?, false)?.map(|(_, status)| status))
    }

    /// Waits for a message, and reserves it for [`Runtime::imrecv`].
    pub fn mprobe(
        &self,
        comm: &Communicator,
        from: Option<u32>,
        tag: Option<Tag>,
    ) -> Result<(MessageId, Status), Error> {
        self.await_message(pattern(comm, from, tag)?, true)
    }

    /// Looks for a message without waiting, and reserves it for [`Runtime::imrecv`].
    pub fn improbe(
        &self,
        comm: &Communicator,
        from: Option<u32>,
        tag: Option<Tag>,
    ) -> Result<Option<(MessageId, Status)>, Error> {
        self.seek_message(pattern(comm, from, tag)?, true)
    }

    fn await_message(&self, pattern: Pattern, reserve: bool) -> Result<(MessageId, Status), Error> {
        self.note_receiving(pattern.context);
        self.wait_for(Idle::default(), |engine| Ok(engine.messages.probe(&pattern, reserve)))
    }

    fn seek_message(
        &self,
        pattern: Pattern,
        reserve: bool,
    ) -> Result<Option<(MessageId, Status)>, Error> {
        self.note_receiving(pattern.context);
        self.test_for(|engine| engine.messages.probe(&pattern, false).is_none())?;
        self.inspect(|engine| Ok(engine.messages.probe(&pattern, reserve)))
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
