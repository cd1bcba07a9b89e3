//! Non-blocking calls that own their buffer, and so need no scope.

use rondo_core::runtime::{Buffer, RequestId, SendMode};

use crate::start::Runtime;
use crate::{Comm, Element, Error, Status, Tag};

/// A send or receive that owns its vector, and hands it back when it has completed.
///
/// Dropping one cancels it, and waits until the vector is no longer in use.
///
/// ```
/// use rondo::{Tag, Transfer};
///
/// let world = rondo::init()?;
/// let receive = Transfer::recv(&world, vec![0u8; 16], world.rank(), Tag(1))?;
/// Transfer::send(&world, b"to myself".to_vec(), world.rank(), Tag(1))?.wait()?;
/// let (text, status) = receive.wait()?;
/// assert_eq!(&text[..status.count::<u8>()], b"to myself");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping a transfer cancels it"]
pub struct Transfer<T> {
    runtime: &'static Runtime,
    request: RequestId,
    data: Vec<T>,
}

impl<T: Element> Transfer<T> {
    /// Starts to send `data`.
    pub fn send(comm: &Comm, data: Vec<T>, to: u32, tag: Tag) -> Result<Self, Error> {
        let (runtime, comm) = comm.raw();
        // SAFETY: the vector's elements stay where they are, untouched, until the request completes.
        let request = runtime.as_call(&"isend", || unsafe {
            runtime.isend(comm, to, tag, &Buffer::source(&data), SendMode::Standard)
        })?;
        Ok(Self { runtime, request, data })
    }

    /// Starts to receive into the elements of `data`.
    pub fn recv(
        comm: &Comm,
        mut data: Vec<T>,
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Self, Error> {
        let ((runtime, comm), from, tag) = (comm.raw(), from.into(), tag.into());
        // SAFETY: the vector's elements stay where they are, untouched, until the request completes.
        let request = runtime.as_call(&"irecv", || unsafe {
            runtime.irecv(comm, from, tag, &Buffer::target(&mut data))
        })?;
        Ok(Self { runtime, request, data })
    }

    /// Advances all calls without waiting, and says whether [`Transfer::wait`] would return at once.
    pub fn is_complete(&self) -> Result<bool, Error> {
        self.runtime.as_call(&"test", || self.runtime.progress())?;
        Ok(self.runtime.peek(self.request)?.is_some())
    }

    /// Waits for the transfer, and hands the vector back.
    pub fn wait(mut self) -> Result<(Vec<T>, Status), Error> {
        let status = self.runtime.as_call(&"wait", || self.runtime.wait(self.request))?;
        self.request = RequestId::COMPLETE;
        Ok((std::mem::take(&mut self.data), status.check_elements(size_of::<T>())?))
    }

    /// Waits until one of `transfers` has completed, and gives its index, or `None` if there are none.
    pub fn wait_any(transfers: &[Self]) -> Result<Option<usize>, Error> {
        let Some(&Self { runtime, .. }) = transfers.first() else { return Ok(None) };
        let complete =
            || transfers.iter().position(|transfer| runtime.peek(transfer.request) != Ok(None));
        runtime.as_call(&"wait_any", || runtime.wait_until(complete)).map(Some)
    }
}

impl<T> Drop for Transfer<T> {
    fn drop(&mut self) {
        if self.runtime.cancel(self.request).and_then(|()| self.runtime.wait(self.request)).is_err()
        {
            // The engine may not have let go of the elements.
            std::mem::forget(std::mem::take(&mut self.data));
        }
    }
}
