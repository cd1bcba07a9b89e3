//! One rank's transfer, which needs no other rank and may run on any thread.
//!
//! It goes through the file a window at a time. Where the pieces lie close, a window is *sieved*: one
//! call reads all of it, holes and all, and for a write a second call puts it back with the new pieces.
//!
//! Such a write would undo whatever others write to its holes meanwhile, so it holds an exclusive lock,
//! and other writers hold a shared one. But a lock would double the cost of a small write. A rank whose
//! view has no holes therefore sets a *mark* on the file once, and takes no locks after that. Nobody
//! sieves a write while another has the mark.

use core::mem::MaybeUninit;
use core::ops::ControlFlow::{Break, Continue};
use core::ops::Range;

use super::storage::Held;
use super::{Direction, Hints, Lock, Storage, View};
use crate::Error;
use crate::buffer::Buffer;
use crate::copy::Copier;
use crate::datatype::{Datatype, Primitive};
use crate::store::{Array, Heap};

/// What every transfer of a file works with.
#[derive(Clone, Copy)]
pub(super) struct Tools<'a> {
    pub storage: &'a dyn Storage,
    pub heap: Heap,
    pub copier: &'a Copier,
    pub hints: &'a Hints,
}

/// A transfer between `buffer` and the view's stream from `position` on, which the view has accepted.
/// Whoever makes one vouches for the buffer.
pub(super) struct Alone<'a> {
    pub tools: Tools<'a>,
    pub direction: Direction,
    pub view: &'a View,
    pub position: u64,
    pub buffer: &'a Buffer,
    /// Whether the caller has seen to the lock or the mark.
    pub is_guarded: bool,
    pub room: Option<Array<MaybeUninit<u8>>>,
    /// A shared lock on the rest of a write, which lasts until a window is to be sieved.
    pub lock: Option<Held<'a>>,
}

impl<'a> Alone<'a> {
    /// Gives the bytes that were moved, which are fewer only if a read has met the end of the file.
    pub(super) fn run(mut self) -> Result<u64, Error> {
        let all = self.position..self.position + self.buffer.len;
        if self.view.is_dense() || !self.view.ascends(&all) {
            let hull = self.view.hull(&all)?;
            self.keep_sieves_out(|_| hull);
            return self.pieces(all);
        }
        let (size, mut rest) = (self.tools.hints.sieve_size(self.direction), all);
        while !rest.is_empty() {
            let (offset, len) = self.view.first_piece(rest.clone());
            let end = match len >= size {
                true => rest.start + len,
                false => self.view.seek(offset + size, rest.start..rest.end.min(rest.start + size)),
            };
            rest.start += self.window(rest.start..end)?;
            if rest.start < end {
                break;
            }
        }
        Ok(rest.start - self.position)
    }

    fn window(&mut self, range: Range<u64>) -> Result<u64, Error> {
        let Tools { storage, hints, .. } = self.tools;
        let (span, len) = (self.view.span(&range), range.end - range.start);
        let reach = span.end - span.start;
        if reach == len {
            self.keep_sieves_out(|it| it.span_from(range.start));
            return self.piece(span.start, range);
        }
        let pays = reach / self.view.pieces(range.clone()).max(1) < hints.call_size;
        let sieves = hints.sieves(self.direction).decide(pays);
        if sieves && self.direction == Direction::Read {
            return self.sieve_read(span, range);
        } else if sieves && storage.is_readable() && !storage.is_marked() {
            self.lock = None;
            let lock = (!self.is_guarded).then(|| storage.hold(span.clone(), Lock::Exclusive));
            // A mark that is set after this look waits for the lock.
            if lock.as_ref().is_none_or(Result::is_ok) && !storage.is_marked() {
                return self.sieve_write(span, range).and(Ok(len));
            }
        }
        self.keep_sieves_out(|it| it.span_from(range.start));
        self.pieces(range)
    }

    /// Where there are no locks, no write is sieved.
    fn keep_sieves_out(&mut self, offsets: impl FnOnce(&Self) -> Range<u64>) {
        if self.direction == Direction::Write && !self.is_guarded && self.lock.is_none() {
            self.lock = self.tools.storage.hold(offsets(self), Lock::Shared).ok();
        }
    }

    fn span_from(&self, position: u64) -> Range<u64> {
        self.view.span(&(position..self.position + self.buffer.len))
    }

    fn sieve_read(&mut self, span: Range<u64>, mut range: Range<u64>) -> Result<u64, Error> {
        let reach = span.end - span.start;
        let image = self.room(reach)?;
        // SAFETY: the room has `reach` bytes, and the copy takes only pieces that were read.
        unsafe {
            let read = self.tools.storage.read_all(span.start, image, reach)?;
            if read < reach {
                range.end = self.view.seek(span.start + read, range.clone());
            }
            self.copy(&self.part(&range), &self.view.over(image, span.start, range.clone()));
        }
        Ok(range.end - range.start)
    }

    fn sieve_write(&mut self, span: Range<u64>, range: Range<u64>) -> Result<(), Error> {
        let (storage, reach) = (self.tools.storage, span.end - span.start);
        let image = self.room(reach)?;
        // SAFETY: the room has `reach` bytes, among which the range lies.
        unsafe {
            storage.read_padded(span.start, image, reach)?;
            self.copy(&self.view.over(image, span.start, range.clone()), &self.part(&range));
            storage.write_all(span.start, image, reach)
        }
    }

    /// Moves a range with a call for each piece.
    fn pieces(&mut self, range: Range<u64>) -> Result<u64, Error> {
        let (mut next, mut result) = (range.start, Ok(()));
        self.view.each_run(range.clone(), |runs| {
            runs.offsets().try_for_each(|offset| {
                let moved = self.piece(offset as u64, next..next + runs.len);
                (next, result) = (next + moved.unwrap_or(0), moved.map(drop));
                if moved == Ok(runs.len) { Continue(()) } else { Break(()) }
            })
        });
        result.and(Ok(next - range.start))
    }

    /// Moves one piece. If its bytes are scattered in memory, they pass through the room.
    fn piece(&mut self, offset: u64, range: Range<u64>) -> Result<u64, Error> {
        let (part, mut done) = (self.part(&range), 0);
        if let Some(start) = part.dense() {
            return self.call(offset, start, part.len);
        }
        let size = self.tools.hints.sieve_size(self.direction).min(part.len);
        let room = self.room(size)?;
        while done < part.len {
            let chunk = part.slice(done, size);
            if self.direction == Direction::Write {
                // SAFETY: the room is as large as the chunk.
                unsafe { self.copy(&Buffer::contiguous(room, chunk.len), &chunk) };
            }
            let moved = self.call(offset + done, room, chunk.len)?;
            if self.direction == Direction::Read {
                // SAFETY: so many bytes have been read into the room.
                unsafe { self.copy(&chunk, &Buffer::contiguous(room, moved)) };
            }
            done += moved;
            if moved < chunk.len {
                break;
            }
        }
        Ok(done)
    }

    fn call(&self, offset: u64, bytes: *mut u8, len: u64) -> Result<u64, Error> {
        // SAFETY: the bytes are the buffer's or the room's.
        unsafe {
            match self.direction {
                Direction::Read => self.tools.storage.read_all(offset, bytes, len),
                Direction::Write => self.tools.storage.write_all(offset, bytes, len).and(Ok(len)),
            }
        }
    }

    /// The part of the buffer that goes with a range of the stream.
    fn part(&self, range: &Range<u64>) -> Buffer {
        self.buffer.slice(range.start - self.position, range.end - range.start)
    }

    fn room(&mut self, len: u64) -> Result<*mut u8, Error> {
        self.room.take_if(|room| (room.len() as u64) < len);
        let room = match &mut self.room {
            Some(room) => room,
            empty => empty.insert(self.tools.heap.uninit(len as usize)?),
        };
        Ok(room.as_mut_ptr().cast())
    }

    /// Copies all of `from`. The runtime's own copy would tell its probe, which another thread may not.
    unsafe fn copy(&self, to: &Buffer, from: &Buffer) {
        let byte = Datatype::of(Primitive::U8);
        let len = from.len as usize;
        let to = (to.layout.as_ref().unwrap_or(&byte), to.base, to.start);
        let from = (from.layout.as_ref().unwrap_or(&byte), from.base.cast_const(), from.start);
        // SAFETY: the caller's contract, which is that of this call.
        unsafe { Datatype::copy(to, from, len, self.tools.copier) }
    }
}
