//! Communicators that the threads of a rank share, and the calls that async code awaits.

use std::future::{Future, poll_fn};
use std::ops::Deref;
use std::task::{Context, Poll};

use super::{World, start};
use crate::{Comm, Element, Error, Linux, StartError, Status, Tag, Transfer, Vectors};

/// As [`init`](crate::init), for a rank whose threads all may call MPI (`MPI_THREAD_MULTIPLE`). Each call
/// then takes a lock, which it does not hold while it waits.
///
/// ```
/// use rondo::{Tag, Vectors};
///
/// let world = rondo::init_threaded()?;
/// let text = std::thread::scope(|threads| {
///     let listener = threads.spawn(|| world.recv_vec::<u8>(world.rank(), Tag(0)));
///     world.ssend(b"to another thread", world.rank(), Tag(0))?;
///     listener.join().unwrap()
/// })?;
/// assert_eq!(text.0, b"to another thread");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The world of `init` takes no lock, and so stays on its thread:
///
/// ```compile_fail,E0277
/// let world = rondo::init().unwrap();
/// std::thread::scope(|threads| _ = threads.spawn(|| world.rank()));
/// ```
pub fn init_threaded() -> Result<Shared<World>, StartError> {
    start(true).map(Shared)
}

/// The [`World`] of [`init_threaded`], or another of that rank's communicators, in a form that is `Send`
/// and `Sync`. It has all the methods of what it wraps.
///
/// As always in MPI, all ranks must call the collectives of one communicator in one order. So give each
/// thread that calls some a [`dup`](rondo_core::Comm::dup) of its own. A closure that is the operation of
/// a reduction must be marked [`AnyThread`](crate::AnyThread).
#[derive(Clone, Debug)]
pub struct Shared<C>(C);

// SAFETY: there is a `Shared` only once the process's one runtime takes a lock in every call, and refuses
// closures that are not `Sync`. The rest of a communicator is immutable or atomic.
unsafe impl<C: Shareable> Send for Shared<C> {}
// SAFETY: as above.
unsafe impl<C: Shareable> Sync for Shared<C> {}

mod sealed {
    #[expect(unnameable_types, reason = "it seals")]
    pub trait Sealed {
        fn comm(&self) -> &crate::Comm;
    }
}

/// What a [`Shared`] can wrap: a [`World`], [`Comm`], [`Grid`](crate::Grid),
/// [`GraphComm`](crate::GraphComm) or [`InterComm`](crate::InterComm).
pub trait Shareable: sealed::Sealed {}

impl Shareable for World {}

impl sealed::Sealed for World {
    fn comm(&self) -> &Comm {
        self
    }
}

/// The compiler forgets lifetimes when it asks whether a future is `Send`, so `'static` would not do.
macro_rules! shareable {
    ($($kind:ident),+) => {$(
        impl Shareable for rondo_core::$kind<'_, Linux> {}

        impl sealed::Sealed for rondo_core::$kind<'_, Linux> {
            fn comm(&self) -> &Comm {
                // SAFETY: it only lengthens the borrow of the process's runtime, which is never dropped.
                unsafe { std::mem::transmute::<&rondo_core::Comm<'_, Linux>, &Comm>(self) }
            }
        }
    )+};
}

shareable!(Comm, Grid, GraphComm, InterComm);

impl<C> Deref for Shared<C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.0
    }
}

/// A send that a future takes from thread to thread.
struct Sending<T>(Transfer<T>);

// SAFETY: it is made only from a `Shared`, and besides the runtime has only its vector.
unsafe impl<T: Send> Send for Sending<T> {}

impl<T: Element> Sending<T> {
    fn poll(&self, context: &Context<'_>) -> Poll<Result<(), Error>> {
        or_again(context, self.0.is_complete().map(|is_complete| is_complete.then_some(())))
    }
}

/// Nothing advances a message but a call of MPI, so a future that is not ready asks for another poll.
fn or_again<R>(context: &Context<'_>, tested: Result<Option<R>, Error>) -> Poll<Result<R, Error>> {
    let Some(result) = tested.transpose() else {
        context.waker().wake_by_ref();
        return Poll::Pending;
    };
    Poll::Ready(result)
}

impl<C: Shareable> Shared<C> {
    /// Lets threads share another communicator of this rank.
    pub fn share<D: Shareable>(&self, comm: D) -> Shared<D> {
        Shared(comm)
    }

    /// Sends `data`, and hands the vector back. Dropping the future cancels the send, as dropping a
    /// [`Transfer`] does.
    ///
    /// The futures of this type work on any executor. While one is pending it asks to be polled again at
    /// once, so other tasks run, but the executor does not sleep.
    pub async fn send_async<T: Element + Send>(
        &self,
        data: Vec<T>,
        to: u32,
        tag: Tag,
    ) -> Result<Vec<T>, Error> {
        let mut sending = Sending(Transfer::send(self.0.comm(), data, to, tag)?);
        // A shared borrow would keep the future on its thread.
        let lent = &mut sending;
        poll_fn(move |context| lent.poll(context)).await?;
        Ok(sending.0.wait()?.0)
    }

    /// Waits for a message of any length. The poll that finds it also receives it, so no message is lost
    /// if the future is dropped.
    pub fn recv_async<T: Element>(
        &self,
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> impl Future<Output = Result<(Vec<T>, Status), Error>> + Send {
        let (from, tag) = (from.into(), tag.into());
        poll_fn(move |context| {
            let comm = self.0.comm();
            let receive =
                |claimed: Option<_>| claimed.map(|it| comm.recv_claimed_vec(it)).transpose();
            or_again(context, comm.try_claim(from, tag).and_then(receive))
        })
    }
}
