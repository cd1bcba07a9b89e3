//! The thread that runs non-blocking transfers, in the order in which they were started.
//!
//! It starts with the first of them, and ends when it has been idle for a moment.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use rondo_core::io::Transfer;

use super::OpenFile;
use crate::job::os::cpus::Cpus;
use crate::start::Runtime;
use crate::{Error, thread};

const IDLE_TIME: Duration = Duration::from_millis(100);

struct Task {
    runtime: &'static Runtime,
    file: Arc<OpenFile>,
    transfer: Transfer,
    outcome: BackgroundTransfer,
}

// SAFETY: of the runtime, the thread calls only `rouse`. The transfer's buffer is lent to it.
unsafe impl Send for Task {}

struct Queue {
    tasks: VecDeque<Task>,
    /// The thread, while it will look at `tasks` again.
    thread: Option<JoinHandle<()>>,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { tasks: VecDeque::new(), thread: None });
static CHANGED: Condvar = Condvar::new();
/// The tasks that have no outcome yet, of all files.
static UNFINISHED: AtomicUsize = AtomicUsize::new(0);

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A read or a write that runs while the rank does something else.
#[derive(Clone, Default)]
pub struct BackgroundTransfer(Arc<OnceLock<Result<u64, Error>>>);

impl BackgroundTransfer {
    /// Starts it. The runtime is roused when it has ended.
    ///
    /// # Safety
    /// As for [`rondo_core::io::File::run`], until it has an outcome.
    pub unsafe fn start(
        runtime: &'static Runtime,
        file: &Arc<OpenFile>,
        transfer: Transfer,
    ) -> io::Result<Self> {
        let (outcome, mut queue) = (Self::default(), queue());
        if queue.thread.is_none() {
            queue.thread = Some(thread::spawn("rondo-file", serve)?);
        }
        UNFINISHED.fetch_add(1, SeqCst);
        file.unfinished.fetch_add(1, SeqCst);
        let file = file.clone();
        queue.tasks.push_back(Task { runtime, file, transfer, outcome: outcome.clone() });
        drop(queue);
        CHANGED.notify_one();
        Ok(outcome)
    }

    /// One that has ended already.
    pub fn ended(outcome: Result<u64, Error>) -> Self {
        Self(Arc::new(outcome.into()))
    }

    /// The bytes that it has moved, once it has ended.
    pub fn outcome(&self) -> Option<Result<u64, Error>> {
        self.0.get().copied()
    }
}

fn serve() {
    // The rank's own core is busy with what the transfer is meant to overlap.
    _ = Cpus::allowed_to(std::os::unix::process::parent_id()).and_then(|mut cpus| {
        cpus.add(&Cpus::allowed()?);
        cpus.bind()
    });
    while let Some(Task { runtime, file, transfer, outcome }) = next_task() {
        // SAFETY: promised when it was started.
        _ = outcome.0.set(unsafe { file.run(&transfer) });
        file.unfinished.fetch_sub(1, SeqCst);
        UNFINISHED.fetch_sub(1, SeqCst);
        runtime.rouse();
    }
}

fn next_task() -> Option<Task> {
    let is_waiting = |queue: &mut Queue| queue.tasks.is_empty() && queue.thread.is_some();
    let waited = CHANGED.wait_timeout_while(queue(), IDLE_TIME, is_waiting);
    let (mut queue, _) = waited.unwrap_or_else(PoisonError::into_inner);
    queue.tasks.pop_front().or_else(|| queue.thread.take().and(None))
}

/// Whether every transfer has ended.
pub(crate) fn is_idle() -> bool {
    UNFINISHED.load(SeqCst) == 0
}

/// Ends the thread, which is idle.
pub(crate) fn stop() {
    let thread = queue().thread.take();
    if let Some(thread) = thread {
        CHANGED.notify_one();
        // Its panic would have ended the job.
        _ = thread.join();
    }
}
