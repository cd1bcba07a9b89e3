//! Reads and writes (MPI 4.1, 14.4).
//!
//! Each begins with [`File::prepare`], which moves the pointer and gives a [`Transfer`]. A collective
//! call that may wait then offers that to [`File::join`]. What is left is done by [`File::run`], at
//! once or on another thread.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use bytemuck::Zeroable;

use super::alone::{Alone, Tools};
use super::exchange::Exchange;
use super::file::State;
use super::plan::{self, Summary};
use super::view::END;
use super::vote::vote;
use super::{Cause, File, Hints, Lock, Mode, Storage, View};
use crate::Error;
use crate::runtime::{Buffer, Runtime};
use crate::seam::Shell;

/// Which way the bytes go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the file.
    Read,
    /// To the file.
    Write,
}

/// Where an access begins.
#[derive(Clone, Debug)]
pub enum Place {
    /// At this etype of the view.
    At(i64),
    /// At this rank's pointer.
    Individual,
    /// At the shared pointer.
    Shared,
    /// At the shared pointer, in the order of the ranks. All of them must prepare it.
    Ordered,
    /// At the start of another view than the file's.
    Through(View),
}

/// A read or a write whose place has been fixed.
#[derive(Clone)]
pub struct Transfer {
    pub(super) direction: Direction,
    pub(super) view: View,
    pub(super) position: u64,
    pub(super) buffer: Buffer,
    hints: Hints,
    is_atomic: bool,
    has_moved_pointer: bool,
}

impl Transfer {
    pub(super) fn range(&self) -> Range<u64> {
        self.position..self.position + self.buffer.len
    }
}

/// What has come of [`File::join`].
pub enum Joint {
    /// The aggregators have moved so many of this rank's bytes.
    Done(u64),
    /// Each rank is to run its own transfer.
    Alone,
}

impl<F: Storage> File<F> {
    /// Checks an access, and moves its pointer past it. It is collective only for [`Place::Ordered`].
    pub fn prepare<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        (direction, place): (Direction, Place),
        buffer: Result<Buffer, Error>,
    ) -> Result<Transfer, Error> {
        let State { view, hints, is_atomic, .. } = self.state.lock().clone();
        let view = if let Place::Through(other) = &place { other.clone() } else { view };
        let buffer = buffer.and_then(|it| Ok(self.check(direction, &place, &view, it)?));
        let len = buffer.as_ref().map_or(0, |buffer| buffer.len);
        runtime.sized(len);
        let position = match place {
            Place::At(etypes) => view.position_of(etypes)?,
            Place::Individual => self.pointer.fetch_add(len, Relaxed),
            Place::Shared => self.add_shared(runtime, len)?,
            Place::Ordered => self.place_in_order(runtime, len)?,
            Place::Through(_) => 0,
        };
        let (buffer, has_moved_pointer) = (buffer?, matches!(place, Place::Individual));
        let end = position.checked_add(len).filter(|end| *end <= END);
        if !end.is_some_and(|end| len == 0 || view.hull(&(position..end)).is_ok()) {
            self.pointer.fetch_sub(if has_moved_pointer { len } else { 0 }, Relaxed);
            return Err(Cause::Offset.into());
        }
        Ok(Transfer { direction, view, position, buffer, hints, is_atomic, has_moved_pointer })
    }

    fn check(
        &self,
        way: Direction,
        place: &Place,
        view: &View,
        it: Buffer,
    ) -> Result<Buffer, Cause> {
        match way {
            Direction::Read => self.mode.refuse(Mode::WRONLY, Cause::NotReadable)?,
            Direction::Write => self.mode.refuse(Mode::RDONLY, Cause::NotWritable)?,
        }
        if !matches!(place, Place::Shared | Place::Ordered) {
            self.check_random_access()?;
        }
        match way {
            _ if view.whole_etypes(it.len) != it.len => Err(Cause::PartialEtype),
            _ if it.len == 0 || !view.is_empty() => Ok(it),
            Direction::Read => Ok(Buffer::EMPTY),
            Direction::Write => Err(Cause::EmptyView),
        }
    }

    fn place_in_order<S: Shell>(&self, runtime: &Runtime<S>, len: u64) -> Result<u64, Error> {
        let (all, rank) = (runtime.gather_all(&self.comm, len)?, self.comm.rank() as usize);
        let sum = |lens: &[u64]| lens.iter().fold(0u64, |sum, len| sum.saturating_add(*len));
        let start = if rank == 0 { self.add_shared(runtime, sum(&all))? } else { 0 };
        Ok(runtime.share(&self.comm, start)?.saturating_add(sum(&all[..rank])))
    }

    /// After a blocking call, leaves this rank's pointer behind the last etype that was moved.
    pub fn settle(&self, transfer: &Transfer, moved: u64) {
        if transfer.has_moved_pointer && moved < transfer.buffer.len {
            self.pointer
                .fetch_sub(transfer.buffer.len - transfer.view.whole_etypes(moved), Relaxed);
        }
    }

    fn tools<'a>(&'a self, hints: &'a Hints) -> Tools<'a> {
        Tools { storage: &self.storage, heap: self.heap, copier: &self.copier, hints }
    }

    /// Moves the bytes, on any thread, and gives their number. It is less than was asked for only if a
    /// read has met the end of the file.
    ///
    /// # Safety
    /// The transfer's buffer is readable for a write, and writable and otherwise unused for a read.
    pub unsafe fn run(&self, transfer: &Transfer) -> Result<u64, Error> {
        let &Transfer { direction, ref view, position, ref buffer, ref hints, .. } = transfer;
        let (tools, is_write) = (self.tools(hints), direction == Direction::Write);
        if buffer.len == 0 {
            return Ok(0);
        }
        // Nobody writes through a file that is open for reading only.
        let is_atomic = transfer.is_atomic && !self.mode.contains(Mode::RDONLY);
        let lock = |hull| {
            let lock = if is_write { Lock::Exclusive } else { Lock::Shared };
            tools.storage.hold(hull, lock).map_err(|fault| fault.because(Cause::NoLocks))
        };
        let _lock = if is_atomic { Some(lock(view.hull(&transfer.range())?)?) } else { None };
        let marks = !is_atomic && is_write && view.is_dense() && self.storage.is_readable();
        if marks && !self.has_mark.load(Relaxed) && self.storage.mark(true) {
            // Waits for the sieves that have not seen the mark. Where it fails, so do their locks.
            drop(tools.storage.hold(0..END, Lock::Shared));
            self.has_mark.store(true, Relaxed);
        }
        let is_guarded = is_atomic || marks;
        Alone { tools, direction, view, position, buffer, is_guarded, room: None, lock: None }.run()
    }

    /// The collective part of a transfer: goes through aggregators if that pays. A rank with no
    /// transfer takes part all the same. If an aggregator fails, all ranks hear of it.
    ///
    /// # Safety
    /// As for [`File::run`].
    pub unsafe fn join<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        direction: Direction,
        transfer: Option<&Transfer>,
    ) -> Result<Joint, Error> {
        let State { view, hints, is_atomic, piece_size } = self.state.lock().clone();
        if is_atomic || self.comm.size() == 1 || !plan::may_pay(piece_size, direction, &hints) {
            return Ok(Joint::Alone);
        }
        let all =
            runtime.gather_all(&self.comm, transfer.map_or(Summary::zeroed(), Summary::of))?;
        let pays = |total: &Summary| plan::pays(&all, total, direction, &hints);
        let Some(total) = Summary::total(&all).filter(pays) else { return Ok(Joint::Alone) };
        let mut own = transfer.cloned().unwrap_or(Transfer {
            direction,
            view,
            position: 0,
            buffer: Buffer::EMPTY,
            hints,
            is_atomic,
            has_moved_pointer: false,
        });
        let ranks = (runtime, &self.comm);
        // The aggregators must find what this rank has written alone, and the other way round.
        self.flush_cache(runtime);
        let exchange = self
            .cut_at_end(&mut own)
            .and_then(|()| Exchange::new(ranks, self.tools(&hints), &own, (&all, &total)));
        let exchange = vote(ranks, exchange, 0)?;
        self.flush_cache(runtime);
        vote(ranks, exchange.run()?, 0)?;
        self.flush_cache(runtime);
        runtime.sized(own.buffer.len);
        Ok(Joint::Done(own.buffer.len))
    }

    /// Leaves a read with the bytes that the file has.
    fn cut_at_end(&self, transfer: &mut Transfer) -> Result<(), Error> {
        if transfer.direction == Direction::Read {
            let end = transfer.view.seek(self.size()?, transfer.range());
            transfer.buffer = transfer.buffer.slice(0, end - transfer.position);
        }
        Ok(())
    }

    /// A blocking read or write. Gives the bytes that were moved.
    ///
    /// # Safety
    /// As for [`File::run`].
    pub unsafe fn access<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        (direction, place): (Direction, Place),
        buffer: Result<Buffer, Error>,
        is_collective: bool,
    ) -> Result<u64, Error> {
        let transfer = self.prepare(runtime, (direction, place), buffer);
        let joint = match is_collective {
            // SAFETY: the caller's contract.
            true => unsafe { self.join(runtime, direction, transfer.as_ref().ok()) },
            false => Ok(Joint::Alone),
        };
        let transfer = transfer?;
        let moved = joint.and_then(|joint| match joint {
            Joint::Done(moved) => Ok(moved),
            // SAFETY: the caller's contract.
            Joint::Alone => runtime.in_file_phase(|| unsafe { self.run(&transfer) }),
        });
        self.settle(&transfer, moved.unwrap_or(0));
        moved
    }
}
