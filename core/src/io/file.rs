//! An open file, with its collective calls that move no data (MPI 4.1, 14.2, 14.3 and 14.6).

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};

use bytemuck::{Pod, Zeroable};
use spin::mutex::SpinMutex;

use super::storage::retry;
use super::vote::{Verdict, vote};
use super::{Cause, Fault, Hints, Mode, NodeWords, Storage, View};
use crate::Error;
use crate::copy::Copier;
use crate::op::Op;
use crate::runtime::{Communicator, Counter, Runtime};
use crate::seam::Shell;
use crate::store::Heap;

/// What collective calls change. A transfer works on a copy.
#[derive(Clone)]
pub(super) struct State {
    pub view: View,
    pub hints: Hints,
    pub is_atomic: bool,
    /// The least [`View::piece_size`] among the ranks.
    pub piece_size: u64,
}

/// One rank's part of a file that a communicator has opened.
///
/// A method that takes the runtime is collective unless it says otherwise, and then gives an error on
/// all ranks or on none. An argument that is a `Result` lets a rank take part with an error that its
/// caller has found.
pub struct File<F> {
    pub(super) storage: F,
    pub(super) comm: Communicator,
    pub(super) mode: Mode,
    pub(super) state: SpinMutex<State>,
    /// Both pointers are positions.
    pub(super) pointer: AtomicU64,
    pub(super) shared_pointer: (NodeWords, Counter),
    pub(super) has_mark: AtomicBool,
    /// False if the nodes are known not to see each other's locks.
    shares_locks: bool,
    pub(super) heap: Heap,
    pub(super) copier: Copier,
}

/// What rank 0, which opens the file first, tells the others.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Opening {
    verdict: Verdict,
    counter: Counter,
    pointer: u64,
    hints: Hints,
}

/// Finds out whether locks reach beyond their node. Some mounts grant every lock, and tell no other.
fn all_see_a_mark<S: Shell>(
    (runtime, comm): (&Runtime<S>, &Communicator),
    storage: &dyn Storage,
) -> Result<bool, Error> {
    let has_mark = comm.rank() == 0 && storage.mark(true);
    let is_set = runtime.share(comm, u8::from(has_mark))? != 0;
    let all = runtime.reduce_all(comm, &Op::Min, [(is_set && storage.is_marked()).into()]);
    has_mark.then(|| storage.mark(false));
    Ok(all? == [1])
}

impl<F: Storage> File<F> {
    /// Opens a file on all ranks of `comm`. `open` is given the mode, with `CREATE` and `EXCL` only on
    /// the rank that is to create the file. `words` may be empty.
    pub fn open<S: Shell>(
        (runtime, comm): (&Runtime<S>, &Communicator),
        (mode, hints): (Result<Mode, Error>, &Hints),
        words: NodeWords,
        open: impl Fn(Mode) -> Result<F, Fault>,
    ) -> Result<Self, Error> {
        comm.check_intra()?;
        let comm = runtime.dup(comm)?;
        let bits = mode.map_or(0, |mode| mode.bits().into());
        let mode = vote((runtime, &comm), mode.and_then(|it| Ok(it.check().and(Ok(it))?)), bits)?;
        let open = |mode| runtime.in_file_phase(|| retry(|| open(mode)));
        let mut opening = Opening { hints: *hints, ..Opening::zeroed() };
        let first = (comm.rank() == 0).then(|| {
            let storage = open(mode)?;
            opening.pointer =
                if mode.contains(Mode::APPEND) { retry(|| storage.size())? } else { 0 };
            opening.counter = runtime.new_counter((&comm, words), opening.pointer)?;
            Ok(storage)
        });
        opening.verdict = first.as_ref().map_or(Verdict::zeroed(), Verdict::of);
        let Opening { verdict, counter, pointer, hints } = runtime.share(&comm, opening)?;
        let opened = match first {
            Some(first) => Ok(first?),
            None => verdict.at(0).map(|()| open(mode - Mode::CREATE - Mode::EXCL))?,
        };
        if let Err(error) = vote((runtime, &comm), opened.as_ref().map_err(|it| (*it).into()), 0) {
            if let (Ok(storage), 0) = (&opened, comm.rank()) {
                runtime.free_counter(words, counter)?;
                // The file is new, and would be in the way of the next attempt.
                mode.contains(Mode::CREATE | Mode::EXCL).then(|| storage.delete());
            }
            return Err(error);
        }
        let storage = opened?;
        let shares_locks = comm.node_map().count() == 1
            || mode.contains(Mode::RDONLY)
            || all_see_a_mark((runtime, &comm), &storage)?;
        let hints = if shares_locks { hints } else { hints.without_locks() };
        Ok(Self {
            storage,
            shares_locks,
            comm,
            mode,
            state: SpinMutex::new(State {
                view: View::WHOLE,
                hints,
                is_atomic: false,
                piece_size: 0,
            }),
            pointer: pointer.into(),
            shared_pointer: (words, counter),
            has_mark: false.into(),
            heap: runtime.heap(),
            copier: runtime.copier(),
        })
    }

    /// Closes it, even if that fails. `earlier` is a failure that nobody has heard of yet.
    pub fn close<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        earlier: Result<(), Error>,
    ) -> Result<(), Error> {
        let deletes = self.mode.contains(Mode::DELETE_ON_CLOSE);
        let syncs = runtime.settings().files.file_sync_on_close && !deletes;
        let own = runtime.in_file_phase(|| {
            let synced = if syncs { self.sync_storage() } else { Ok(()) };
            earlier.and(synced).and(self.storage.close().map_err(Error::from))
        });
        let closed = self.agree(runtime, own).and(self.forget(runtime));
        closed.and(if deletes {
            self.on_first_rank(runtime, || self.storage.delete())
        } else {
            Ok(())
        })
    }

    /// What a rank must do if it drops a file without [`File::close`]. It is not collective, and no
    /// rank may use the shared pointer afterwards.
    pub fn forget<S: Shell>(&self, runtime: &Runtime<S>) -> Result<(), Error> {
        let (words, counter) = self.shared_pointer;
        if self.comm.rank() == 0 { runtime.free_counter(words, counter) } else { Ok(()) }
    }

    /// This rank's descriptor.
    pub fn storage(&self) -> &F {
        &self.storage
    }

    /// The file's own duplicate of the communicator.
    pub fn comm(&self) -> &Communicator {
        &self.comm
    }

    /// The mode that it was opened in.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The view.
    pub fn view(&self) -> View {
        self.state.lock().view.clone()
    }

    /// The hints.
    pub fn hints(&self) -> Hints {
        self.state.lock().hints
    }

    /// Whether it is in atomic mode.
    pub fn is_atomic(&self) -> bool {
        self.state.lock().is_atomic
    }

    /// The size of the file.
    pub fn size(&self) -> Result<u64, Error> {
        Ok(retry(|| self.storage.size())?)
    }

    /// Gives all ranks the hints of rank 0.
    pub fn set_hints<S: Shell>(&self, runtime: &Runtime<S>, hints: &Hints) -> Result<(), Error> {
        let hints = runtime.share(&self.comm, *hints)?;
        self.state.lock().hints = if self.shares_locks { hints } else { hints.without_locks() };
        Ok(())
    }

    /// The displacement at which the shared pointer stands, once all ranks have come here.
    pub fn current_displacement<S: Shell>(&self, runtime: &Runtime<S>) -> Result<i64, Error> {
        if !self.mode.contains(Mode::SEQUENTIAL) {
            return Err(Cause::NotSequential.into());
        }
        self.agree(runtime, Ok(()))?;
        self.byte_offset(self.view().etypes_before(self.add_shared(runtime, 0)?))
    }

    /// Sets the view, and puts both pointers at its start. The ranks must agree in `sameness`, which
    /// stands for the representation and the etype's extent.
    pub fn set_view<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        view: Result<View, Error>,
        sameness: u64,
    ) -> Result<(), Error> {
        let view = vote((runtime, &self.comm), view, sameness)?;
        let [smallest] = runtime.reduce_all(&self.comm, &Op::Min, [view.piece_size()])?;
        self.state.lock().piece_size = smallest;
        let old = core::mem::replace(&mut self.state.lock().view, view);
        drop(old);
        self.pointer.store(0, Relaxed);
        self.clear_mark();
        self.move_shared(runtime, |_| Ok(0))
    }

    /// Turns atomic mode on or off.
    pub fn set_atomic<S: Shell>(&self, runtime: &Runtime<S>, is_atomic: bool) -> Result<(), Error> {
        let storage: &dyn Storage = &self.storage;
        let own = match is_atomic && !self.mode.contains(Mode::RDONLY) {
            true if self.shares_locks => runtime.in_file_phase(|| storage.touch_lock()),
            true => Err(Fault::Code(0)),
            false => Ok(()),
        };
        self.clear_mark();
        let own = own.map_err(|fault| fault.because(Cause::NoLocks));
        vote((runtime, &self.comm), own, is_atomic.into())?;
        self.state.lock().is_atomic = is_atomic;
        Ok(())
    }

    fn clear_mark(&self) {
        if self.has_mark.swap(false, Relaxed) {
            self.storage.mark(false);
        }
    }

    /// Waits until all that the ranks have written is on the device. `earlier` is as in `close`.
    pub fn sync<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        earlier: Result<(), Error>,
    ) -> Result<(), Error> {
        let own = earlier.and(runtime.in_file_phase(|| self.sync_storage()));
        self.agree(runtime, own).map(|()| self.flush_cache(runtime))
    }

    /// Gives this rank's own error, or else that of the first rank that has one.
    pub fn agree<S: Shell, T>(
        &self,
        runtime: &Runtime<S>,
        own: Result<T, Error>,
    ) -> Result<T, Error> {
        vote((runtime, &self.comm), own, 0)
    }

    /// Brings this node's cache of the file into step with the file, if other nodes have one too.
    pub(super) fn flush_cache<S: Shell>(&self, runtime: &Runtime<S>) {
        if self.comm.node_map().count() > 1 {
            _ = runtime.in_file_phase(|| <dyn Storage>::touch_lock(&self.storage));
        }
    }

    fn sync_storage(&self) -> Result<(), Error> {
        if self.mode.contains(Mode::RDONLY) { Ok(()) } else { Ok(retry(|| self.storage.sync())?) }
    }

    /// Cuts or extends the file.
    pub fn set_size<S: Shell>(&self, runtime: &Runtime<S>, size: i64) -> Result<(), Error> {
        let size = self.agree_on_size(runtime, size)?;
        self.on_first_rank(runtime, || self.storage.set_size(size))
    }

    /// Reserves room for the first `size` bytes.
    pub fn preallocate<S: Shell>(&self, runtime: &Runtime<S>, size: i64) -> Result<(), Error> {
        match self.agree_on_size(runtime, size)? {
            0 => Ok(()),
            size => self.on_first_rank(runtime, || self.storage.allocate(size)),
        }
    }

    fn agree_on_size<S: Shell>(&self, runtime: &Runtime<S>, size: i64) -> Result<u64, Error> {
        let own =
            self.mode.refuse(Mode::RDONLY, Cause::NotWritable).and(self.check_random_access());
        let own = own.and(u64::try_from(size).or(Err(Cause::Offset)));
        vote((runtime, &self.comm), own.map_err(Error::from), size as u64)
    }

    pub(super) fn check_random_access(&self) -> Result<(), Cause> {
        self.mode.refuse(Mode::SEQUENTIAL, Cause::Sequential)
    }

    fn on_first_rank<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        call: impl Fn() -> Result<(), Fault>,
    ) -> Result<(), Error> {
        let own =
            if self.comm.rank() == 0 { runtime.in_file_phase(|| retry(call)) } else { Ok(()) };
        self.agree(runtime, own.map_err(Error::from))
    }
}
