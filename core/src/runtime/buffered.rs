//! Buffered sends (MPI 4.1, 3.6): a message waits in memory that the program has lent.
//!
//! The messages form a list in address order. A new one takes the next gap after the last one
//! placed, so whatever fits the standard's model, a circular queue, fits here too. Unlike in the
//! model, a message that stays long does not hold up the space of later ones.

use core::ptr::NonNull;

use super::{Buffer, Communicator, RequestId, Runtime, SendMode};
use crate::seam::Shell;
use crate::{Error, Tag};

/// What precedes a message. It may lie at any alignment.
#[derive(Clone, Copy)]
struct Entry {
    /// The offset of the next entry, or the size of the buffer.
    next: u64,
    /// The offset just past this message.
    end: u64,
    request: RequestId,
    stamp: u64,
}

/// The offset of an entry, or `None` for the head of the list.
type Link = Option<u64>;

/// Memory for buffered sends.
#[derive(Debug)]
pub struct SendBuffer {
    start: NonNull<u8>,
    len: u64,
    first: u64,
    latest: Link,
}

// SAFETY: the buffer is the only way to its bytes.
unsafe impl Send for SendBuffer {}

impl SendBuffer {
    /// What each message takes besides its bytes.
    pub const OVERHEAD: u64 = size_of::<Entry>() as u64;

    /// Lends `len` bytes at `start`.
    ///
    /// # Safety
    /// The bytes must stay writable, and be used by nothing else, for as long as this buffer is
    /// used and until [`SendBuffer::has_sent`] holds for all of its messages.
    pub unsafe fn new(start: NonNull<u8>, len: u64) -> Self {
        Self { start, len, first: len, latest: None }
    }

    /// Copies a message and starts to send it, or says that there is no room. The `stamp` is for
    /// [`SendBuffer::has_sent`].
    ///
    /// # Safety
    /// `message` must be readable.
    pub unsafe fn send<S: Shell>(
        &mut self,
        runtime: &Runtime<S>,
        comm: &Communicator,
        (to, tag, message): (u32, Tag, &Buffer),
        stamp: u64,
    ) -> Result<bool, Error> {
        // Gives requests back early, in a buffer so large that its space is seldom reused.
        while self.first < self.len && self.release_after(runtime, None)? {}
        let size = Self::OVERHEAD + message.bytes();
        let Some((before, at)) = self.find_gap(runtime, size)? else { return Ok(false) };
        // SAFETY: the gap is this message's until its request has completed.
        let request = unsafe {
            let copy = runtime.stand_in_for(message, self.address(at + Self::OVERHEAD));
            runtime.isend(comm, to, tag, &copy, SendMode::Standard)?
        };
        if request != RequestId::COMPLETE {
            self.write(at, Entry { next: self.after(before), end: at + size, request, stamp });
            self.link(before, at);
            self.latest = Some(at);
        }
        Ok(true)
    }

    /// Whether every message with a stamp below `stamp` has left. It polls nothing.
    pub fn has_sent<S: Shell>(&mut self, runtime: &Runtime<S>, stamp: u64) -> Result<bool, Error> {
        let mut before = None;
        while self.after(before) < self.len {
            let at = self.after(before);
            if !self.release_after(runtime, before)? {
                if self.read(at).stamp < stamp {
                    return Ok(false);
                }
                before = Some(at);
            }
        }
        Ok(true)
    }

    /// The entry before a gap of `size` bytes, and the gap's offset.
    fn find_gap<S: Shell>(
        &mut self,
        runtime: &Runtime<S>,
        size: u64,
    ) -> Result<Option<(Link, u64)>, Error> {
        for mut before in [self.latest, None] {
            loop {
                let (at, next) = (before.map_or(0, |at| self.read(at).end), self.after(before));
                if next - at >= size {
                    return Ok(Some((before, at)));
                } else if next == self.len {
                    break;
                } else if !self.release_after(runtime, before)? {
                    before = Some(next);
                }
            }
        }
        Ok(None)
    }

    /// Unlinks the entry after `before`, if its message has left.
    fn release_after<S: Shell>(
        &mut self,
        runtime: &Runtime<S>,
        before: Link,
    ) -> Result<bool, Error> {
        let at = self.after(before);
        let entry = self.read(at);
        let sent = runtime.take(entry.request)?.is_some();
        if sent {
            self.link(before, entry.next);
            if self.latest == Some(at) {
                self.latest = before;
            }
        }
        Ok(sent)
    }

    fn after(&self, link: Link) -> u64 {
        link.map_or(self.first, |at| self.read(at).next)
    }

    fn link(&mut self, from: Link, next: u64) {
        match from {
            Some(at) => self.write(at, Entry { next, ..self.read(at) }),
            None => self.first = next,
        }
    }

    fn address(&self, offset: u64) -> *mut u8 {
        self.start.as_ptr().wrapping_add(offset as usize)
    }

    fn read(&self, at: u64) -> Entry {
        // SAFETY: the list holds only offsets at which an entry was written.
        unsafe { self.address(at).cast::<Entry>().read_unaligned() }
    }

    fn write(&mut self, at: u64, entry: Entry) {
        // SAFETY: `at` is an entry of the list, or a gap with room for one.
        unsafe { self.address(at).cast::<Entry>().write_unaligned(entry) }
    }
}
