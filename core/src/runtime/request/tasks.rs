//! The requests that every poll advances, whoever polls and whatever for.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use spin::mutex::SpinMutex;

use super::{Progress, State, Step, Upkeep};
use crate::Error;
use crate::runtime::Runtime;
use crate::runtime::guard::Mode;
use crate::seam::Shell;
use crate::store::Shared;

/// A request's steps call the runtime, and its drop may run a program's callbacks. So a poll takes
/// all tasks out of the list, advances them with no lock held, and puts the unfinished ones back.
pub(in crate::runtime) struct Tasks<S: Shell> {
    /// Those in the list, and those that a poll has taken out.
    count: AtomicUsize,
    list: SpinMutex<Option<Shared<State<S>>>>,
}

impl<S: Shell> Tasks<S> {
    pub(in crate::runtime) fn new() -> Self {
        Self { count: AtomicUsize::new(0), list: SpinMutex::new(None) }
    }

    #[inline(always)]
    pub(in crate::runtime) fn is_empty(&self) -> bool {
        self.count.load(Relaxed) == 0
    }

    fn push(&self, task: Shared<State<S>>) {
        let mut list = self.list.lock();
        task.next.set(list.take());
        *list = Some(task);
    }

    fn take_all(&self) -> impl Iterator<Item = Shared<State<S>>> + use<S> {
        core::iter::successors(self.list.lock().take(), |task| task.next.take())
    }
}

impl<S: Shell> Drop for Tasks<S> {
    /// One by one, because a long list would overflow the stack.
    fn drop(&mut self) {
        self.take_all().for_each(drop);
    }
}

impl<S: Shell> Runtime<S> {
    pub(super) fn add_task(&self, task: Shared<State<S>>) {
        self.tasks.count.fetch_add(1, Relaxed);
        self.tasks.push(task);
        self.note_tasks();
        self.rouse();
    }

    /// The fast paths watch only the transport, so they are off while there are tasks. With threads
    /// the mode never changes, and they ask [`Tasks::is_empty`].
    fn note_tasks(&self) {
        let mut mode = self.guard.mode();
        if !mode.contains(Mode::THREADED) {
            mode.set(Mode::TASKS, self.tasks.count.load(Relaxed) != 0);
            self.guard.set_mode(mode);
        }
    }

    /// Gives each task a turn, and says whether anything may have happened.
    #[inline(always)]
    pub(in crate::runtime) fn advance_tasks(&self) -> bool {
        !self.tasks.is_empty() && self.advance_each_task()
    }

    #[cold]
    #[inline(never)]
    fn advance_each_task(&self) -> bool {
        // What ends is dropped last, once the others are back where a callback's wait finds them.
        let (ended, mut unfinished, mut moved) = (Tasks::new(), 0, false);
        for task in self.tasks.take_all() {
            let progress =
                task.advance(self).unwrap_or_else(|error| task.record(Step::failed(error)));
            moved |= progress != Progress::Stalled;
            if progress != Progress::Ended {
                unfinished += 1;
                self.tasks.push(task);
                continue;
            }
            self.tasks.count.fetch_sub(1, Relaxed);
            if Shared::is_only(&task) {
                ended.push(task);
            }
        }
        if moved {
            self.note_tasks();
            self.rouse();
        }
        // Another thread has some, and may have looked at them before this one's last poll.
        moved || unfinished < self.tasks.count.load(Relaxed)
    }

    /// At the end of the job: runs the tasks that have steps to take, and leaves the others to the
    /// engine. What those own is never freed.
    pub(in crate::runtime) fn finish_tasks(&self) -> Result<(), Error> {
        for task in self.tasks.take_all() {
            if task.upkeep == Upkeep::Polls {
                self.tasks.push(task);
            } else {
                self.tasks.count.fetch_sub(1, Relaxed);
                task.each_part(|request| self.detach(request))?;
            }
        }
        self.note_tasks();
        self.wait_until(|| self.tasks.is_empty().then_some(()))
    }
}
