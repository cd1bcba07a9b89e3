//! What a binding needs for the setting `check_types`.
//!
//! A buffer normally forgets a datatype that has no gaps. Under this setting that of a message keeps
//! it, and the engine compares the signatures of the buffers that have one.

use super::guard::Mode;
use super::{Buffer, Runtime};
use crate::Error;
use crate::datatype::{Datatype, Signature};
use crate::error::SignatureError;
use crate::seam::Shell;

#[doc(hidden)]
impl<S: Shell> Runtime<S> {
    /// As [`Buffer::new`], for a send or a receive.
    #[inline(always)]
    pub fn message(
        &self,
        origin: *const u8,
        count: u64,
        datatype: &Datatype,
    ) -> Result<Buffer, Error> {
        let mut buffer = Buffer::new(origin, count, datatype)?;
        if buffer.layout.is_none() && buffer.len != 0 && self.checks_types() {
            core::hint::cold_path();
            (buffer.base, buffer.layout) = (origin.cast_mut(), Some(datatype.clone()));
        }
        Ok(buffer)
    }

    /// The most elements for which [`Runtime::message`] gives only an address and a length. A binding
    /// that remembers this spares its calls the question.
    pub fn untyped_count(&self, datatype: &Datatype) -> u64 {
        let is_untyped = |count: &u64| datatype.dense(*count).is_some() && !self.checks_types();
        [u64::MAX, 1].into_iter().find(is_untyped).unwrap_or(0)
    }

    /// Packs a message at `to`, and gives a buffer that can be sent in its place.
    ///
    /// # Safety
    /// As for [`Runtime::copy`], where `to` has room for the message.
    #[inline]
    pub unsafe fn stand_in_for(&self, message: &Buffer, to: *mut u8) -> Buffer {
        let mut copy = Buffer::contiguous(to, message.len);
        // SAFETY: the caller's contract.
        unsafe { self.copy(&copy, message) };
        if let Some(layout) = message.layout.as_ref().filter(|_| self.checks_types()) {
            // Without memory for the type, the message goes unchecked.
            copy.layout = layout.without_gaps(self.heap).ok();
        }
        copy
    }

    /// Adds the two ends to an error about type signatures. Any other error stays as it is.
    pub fn explain(&self, error: Error) -> Error {
        let Error::Signature(SignatureError::Numbered(number)) = error else { return error };
        let clash = self.inspect(|engine| Ok(engine.messages.clash_numbered(number)));
        clash.ok().flatten().map_or(error, |it| Error::Signature(SignatureError::Explained(it)))
    }
}

impl<S: Shell> Runtime<S> {
    fn checks_types(&self) -> bool {
        self.guard.mode().contains(Mode::TYPED)
    }

    /// What a send of `buffer` tells its receiver.
    pub(super) fn signature_of(&self, buffer: &Buffer) -> Option<Signature> {
        buffer.layout.as_ref().filter(|_| self.checks_types())?.signature(buffer.len)
    }
}
