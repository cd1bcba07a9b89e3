//! The typed, safe API. The same program text runs on every shell.

mod collective;
mod construct;
mod epoch;
mod grid;
mod operator;
mod persistent;
mod scope;
mod slices;
mod window;

use core::fmt;

use bytemuck::Pod;

pub use self::collective::{Collectives, InPlace, Input};
pub use self::epoch::Epoch;
pub use self::grid::{Grid, Neighborhood};
pub use self::operator::{Commutative, Max, Min, Operator, Prod, Sum};
pub use self::persistent::{Persistent, Recorded, Recorder};
pub use self::scope::{Request, Scope};
pub use self::window::Window;
pub use crate::runtime::{GroupError, Hardware};

use crate::runtime::{Buffer, Communicator, MessageId, Runtime, SendMode};
use crate::seam::Shell;
use crate::{Error, Status, Tag};

/// Receives from any rank.
pub const ANY_SOURCE: Option<u32> = None;
/// Receives a message with any tag.
pub const ANY_TAG: Option<Tag> = None;

/// A communicator: a group of ranks, and a space of their own for messages.
///
/// The blocking collectives are in [`Collectives`], and non-blocking calls in [`Scope`].
///
/// ```
/// use rondo_core::{ANY_SOURCE, Tag};
///
/// rondo_sim::run(2, |world| {
///     if world.rank() == 0 {
///         world.send(&[1.5f64, 2.5], 1, Tag(7))?;
///     } else {
///         let mut data = [0f64; 4];
///         let status = world.recv(&mut data, ANY_SOURCE, Tag(7))?;
///         assert_eq!((status.source, &data[..status.count::<f64>()]), (0, &[1.5, 2.5][..]));
///     }
///     Ok(())
/// });
/// ```
pub struct Comm<'r, S: Shell> {
    runtime: &'r Runtime<S>,
    inner: Communicator,
}

/// A message that [`Comm::claim`] has taken out of matching.
#[must_use = "no other receive can take the message"]
pub struct Message<'r, S: Shell> {
    runtime: &'r Runtime<S>,
    id: MessageId,
    status: Status,
}

impl<'r, S: Shell> Comm<'r, S> {
    /// The communicator of all the ranks of `runtime`'s job.
    pub fn world(runtime: &'r Runtime<S>) -> Self {
        Self { runtime, inner: runtime.world().clone() }
    }

    /// This rank.
    #[inline]
    pub fn rank(&self) -> u32 {
        self.inner.rank()
    }

    /// The number of ranks.
    #[inline]
    pub fn size(&self) -> u32 {
        self.inner.size()
    }

    /// The layer below, for datatypes and other things that have no safe form.
    pub fn raw(&self) -> (&'r Runtime<S>, &Communicator) {
        (self.runtime, &self.inner)
    }

    /// Sends `data`. Up to `eager_limit` bytes, it does not wait for the receive.
    #[inline]
    pub fn send<T: Pod>(&self, data: &[T], to: u32, tag: Tag) -> Result<(), Error> {
        // SAFETY: the slice is borrowed until the send has completed.
        unsafe { self.runtime.send_as(&"send", (&self.inner, to, tag), &Buffer::source(data)) }
    }

    /// Sends `data`, and returns only once its receive has started.
    pub fn ssend<T: Pod>(&self, data: &[T], to: u32, tag: Tag) -> Result<(), Error> {
        // SAFETY: the slice is borrowed until the send has completed.
        self.runtime.as_call(&"ssend", || unsafe {
            self.runtime.send(&self.inner, to, tag, &Buffer::source(data), SendMode::Synchronous)
        })
    }

    /// Receives a message into the start of `data`. A longer one gives [`Error::Truncated`].
    #[inline]
    pub fn recv<T: Pod>(
        &self,
        data: &mut [T],
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Status, Error> {
        let (from, tag) = (from.into(), tag.into());
        // SAFETY: the slice is borrowed until the receive has completed, and any bytes are a `T`.
        unsafe { self.runtime.recv_as(&"recv", (&self.inner, from, tag), &Buffer::target(data)) }?
            .check()
    }

    /// Sends and receives at once, so that a ring of ranks cannot deadlock.
    pub fn sendrecv<T: Pod, U: Pod>(
        &self,
        outgoing: &[T],
        to: u32,
        incoming: &mut [U],
        from: impl Into<Option<u32>>,
        tag: Tag,
    ) -> Result<Status, Error> {
        let (send, receive) = (
            (to, tag, &Buffer::source(outgoing)),
            (from.into(), Some(tag), &Buffer::target(incoming)),
        );
        // SAFETY: both slices are borrowed until both halves have completed.
        self.runtime
            .as_call(&"sendrecv", || unsafe { self.runtime.sendrecv(&self.inner, send, receive) })?
            .check()
    }

    /// Waits for a message, and describes it without receiving it.
    pub fn probe(
        &self,
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Status, Error> {
        let (from, tag) = (from.into(), tag.into());
        self.runtime.as_call(&"probe", || self.runtime.probe(&self.inner, from, tag))
    }

    /// Describes a message that has arrived, if one has.
    pub fn try_probe(
        &self,
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Option<Status>, Error> {
        let (from, tag) = (from.into(), tag.into());
        self.runtime.as_call(&"try_probe", || self.runtime.iprobe(&self.inner, from, tag))
    }

    /// Waits for a message and reserves it, so that a buffer can be sized for it: a matched probe.
    ///
    /// ```
    /// use rondo_core::{ANY_SOURCE, ANY_TAG, Tag};
    ///
    /// rondo_sim::run(1, |world| {
    ///     world.send(b"of any length", 0, Tag(0))?;
    ///     let message = world.claim(ANY_SOURCE, ANY_TAG)?;
    ///     let mut text = vec![0u8; message.status().count::<u8>()];
    ///     message.recv(&mut text)?;
    ///     assert_eq!(text, b"of any length");
    ///     Ok(())
    /// });
    /// ```
    pub fn claim(
        &self,
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Message<'r, S>, Error> {
        let (from, tag) = (from.into(), tag.into());
        let (id, status) =
            self.runtime.as_call(&"claim", || self.runtime.mprobe(&self.inner, from, tag))?;
        Ok(Message { runtime: self.runtime, id, status })
    }
}

impl<S: Shell> Message<'_, S> {
    /// Its source, tag and size.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Receives it into the start of `data`.
    pub fn recv<T: Pod>(self, data: &mut [T]) -> Result<Status, Error> {
        self.runtime
            .as_call(&"recv", || {
                // SAFETY: the slice is borrowed until the receive has completed.
                unsafe { self.runtime.mrecv(self.id, &Buffer::target(data)) }
            })?
            .check()
    }
}

impl<S: Shell> Clone for Comm<'_, S> {
    /// Another handle on the same communicator, with the same space of messages.
    fn clone(&self) -> Self {
        Self { runtime: self.runtime, inner: self.inner.clone() }
    }
}

impl<S: Shell> fmt::Debug for Comm<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Comm").field("rank", &self.rank()).field("size", &self.size()).finish()
    }
}

impl<S: Shell> fmt::Debug for Message<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message").field("status", &self.status).finish_non_exhaustive()
    }
}
