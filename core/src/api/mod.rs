//! The typed, safe API. The same program text runs on every shell.

/// Makes a wrapper of a [`Comm`] usable as one. Its `Debug` shows the rank and one more field.
macro_rules! kind_of_comm {
    ($kind:ident, $field:literal = |$it:ident| $value:expr) => {
        impl<'r, S: Shell> core::ops::Deref for $kind<'r, S> {
            type Target = Comm<'r, S>;

            fn deref(&self) -> &Comm<'r, S> {
                &self.0
            }
        }

        impl<S: Shell> Clone for $kind<'_, S> {
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }
        }

        impl<S: Shell> core::fmt::Debug for $kind<'_, S> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                let ($it, mut shown) = (self, f.debug_struct(stringify!($kind)));
                shown.field("rank", &self.rank()).field($field, &$value).finish()
            }
        }
    };
}

mod collective;
mod construct;
mod epoch;
mod graph;
mod grid;
mod group;
mod indexed;
mod inter;
mod operator;
mod peers;
mod persistent;
mod scheduled;
mod scope;
mod slices;
mod view;
mod window;

use core::fmt;
use core::mem::MaybeUninit;

pub use self::collective::Collectives;
pub use self::epoch::Epoch;
pub use self::graph::GraphComm;
pub use self::grid::{Grid, Neighborhood};
pub use self::group::Group;
pub use self::indexed::Indexed;
pub use self::inter::InterComm;
pub use self::operator::{AnyThread, Commutative, Max, Min, Operator, Prod, Sum};
pub use self::persistent::{Persistent, Recorded, Recorder};
pub use self::scheduled::Scheduled;
pub use self::scope::{Request, Scope};
pub use self::slices::{InPlace, Input, OutputView};
pub use self::view::View;
pub use self::window::Window;
pub use crate::runtime::{GroupError, Hardware, Similarity};

use self::peers::Peers;
use crate::datatype::blank;
use crate::runtime::{Buffer, Communicator, MessageId, Root, Runtime, SendMode};
use crate::seam::Shell;
use crate::{Element, Error, Status, Tag};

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

    /// The typed form of a communicator that a shell has made.
    ///
    /// # Safety
    /// `inner` is one of `runtime`'s.
    #[doc(hidden)]
    pub unsafe fn from_raw(runtime: &'r Runtime<S>, inner: Communicator) -> Self {
        Self { runtime, inner }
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

    /// What the `root` of a collective means on this communicator.
    #[doc(hidden)]
    pub fn root_of(&self, root: u32) -> Root {
        Peers::of(&self.inner).root(root)
    }

    /// Whether this rank is the root of a collective to which it gives `root`.
    #[doc(hidden)]
    pub fn is_root(&self, root: u32) -> bool {
        match self.root_of(root) {
            Root::Rank(root) => self.inner.remote_group().is_none() && root == self.rank(),
            other => other == Root::Here,
        }
    }

    /// Sends `data`. Up to `eager_limit` bytes, it does not wait for the receive.
    #[inline]
    pub fn send<T: Element>(&self, data: &[T], to: u32, tag: Tag) -> Result<(), Error> {
        // SAFETY: the slice is borrowed until the send has completed.
        unsafe { self.runtime.send_as(&"send", (&self.inner, to, tag), &Buffer::source(data)) }
    }

    /// Sends `data`, and returns only once its receive has started.
    pub fn ssend<T: Element>(&self, data: &[T], to: u32, tag: Tag) -> Result<(), Error> {
        // SAFETY: the slice is borrowed until the send has completed.
        self.runtime.as_call(&"ssend", || unsafe {
            self.runtime.send(&self.inner, to, tag, &Buffer::source(data), SendMode::Synchronous)
        })
    }

    /// Receives a message into the start of `data`. A longer one gives [`Error::Truncated`], and one
    /// that is no whole number of elements [`Error::PartialElement`].
    #[inline]
    pub fn recv<T: Element>(
        &self,
        data: &mut [T],
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Status, Error> {
        let (from, tag, room) = (from.into(), tag.into(), size_of_val(data) as u64);
        // SAFETY: the slice is borrowed until the receive has completed.
        let status = unsafe {
            self.runtime.recv_as(&"recv", (&self.inner, from, tag), &Buffer::target(data))
        }?;
        // A message that fills its buffer passes both checks with one comparison.
        if status.sent == room { Ok(status) } else { status.check_elements(size_of::<T>()) }
    }

    /// Receives a message that is exactly one element.
    pub fn recv_one<T: Element>(
        &self,
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<(T, Status), Error> {
        let (mut data, element) = ([blank()], size_of::<T>() as u64);
        match self.recv(&mut data, from, tag)? {
            status if status.bytes == element => Ok((data[0], status)),
            status => Err(Error::PartialElement { bytes: status.bytes, element }),
        }
    }

    /// Sends and receives at once, so that a ring of ranks cannot deadlock.
    pub fn sendrecv<T: Element, U: Element>(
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
            .check_elements(size_of::<U>())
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

    /// As [`Comm::claim`], for a message that has arrived, if one has.
    pub fn try_claim(
        &self,
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Option<Message<'r, S>>, Error> {
        let (runtime, from, tag) = (self.runtime, from.into(), tag.into());
        let found = runtime.as_call(&"try_claim", || runtime.improbe(&self.inner, from, tag))?;
        Ok(found.map(|(id, status)| Message { runtime, id, status }))
    }
}

impl<S: Shell> Message<'_, S> {
    /// Its source, tag and size.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Receives it into the start of `data`.
    pub fn recv<T: Element>(self, data: &mut [T]) -> Result<Status, Error> {
        // SAFETY: a receive writes only valid elements.
        self.recv_uninit(unsafe { &mut *(core::ptr::from_mut(data) as *mut [MaybeUninit<T>]) })
    }

    /// As [`Message::recv`]. The elements that the status counts are then initialized.
    #[doc(hidden)]
    pub fn recv_uninit<T: Element>(self, data: &mut [MaybeUninit<T>]) -> Result<Status, Error> {
        let room = Buffer::elements(data.as_mut_ptr().cast::<T>(), data.len());
        // SAFETY: the slice is borrowed until the receive has completed.
        self.runtime
            .as_call(&"recv", || unsafe { self.runtime.mrecv(self.id, &room) })?
            .check_elements(size_of::<T>())
    }
}

impl Status {
    /// As [`Status::check`], for a receive of elements of `size` bytes.
    #[doc(hidden)]
    #[inline(always)]
    pub fn check_elements(self, size: usize) -> Result<Self, Error> {
        let (bytes, element) = (self.check()?.bytes, size as u64);
        if !bytes.is_multiple_of(element) {
            core::hint::cold_path();
            return Err(Error::PartialElement { bytes, element });
        }
        Ok(self)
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
