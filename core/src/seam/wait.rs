//! The waiting seam: what a rank does when a poll finds nothing.

/// One unbroken run of polls that found nothing. It starts as zeros, and is the waiter's to use.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Idle {
    /// For counting the polls.
    pub polls: u32,
    /// For the time at which they began.
    pub since: u64,
}

/// Passes the time between polls. The defaults spin for ever, on one thread.
///
/// To sleep, the runtime calls [`announce`](Self::announce), polls once more, and only then calls
/// [`block`](Self::block). A packet that is sent after the announcement must end the block.
pub trait Waiter {
    /// Waits a moment. Returns true when it is time to sleep instead.
    #[inline]
    fn pause(&self, _idle: &mut Idle) -> bool {
        core::hint::spin_loop();
        false
    }

    /// A test or a non-blocking probe has found nothing, and returns to its caller after this.
    #[inline]
    fn tested(&self) {
        self.pause(&mut Idle::default());
    }

    /// Tells the peers that this rank needs waking, and returns a ticket for `block`.
    fn announce(&self) -> u32 {
        0
    }

    /// Sleeps, unless the rank has been woken since the ticket was issued. It may return early.
    fn block(&self, _ticket: u32) {}

    /// Withdraws any announcement, and wakes this rank's sleeping threads.
    fn rouse(&self) {}

    /// The rank leaves MPI with work under way, and its helper rests or has never run. Has it call
    /// [`Runtime::help`](crate::runtime::Runtime::help) soon. Returns false if there is no helper,
    /// and is then not asked again.
    fn wake_helper(&self) -> bool {
        false
    }

    /// Lets another thread run, because it holds the runtime's lock.
    fn yield_now(&self) {
        core::hint::spin_loop();
    }

    /// This thread waits while others keep calling, and so advance its work too. If it has waited for long, it may
    /// sleep for a moment with no announcement, so that it is not in their way. Says whether it has.
    fn nap(&self, _wait: &mut Idle) -> bool {
        false
    }

    /// Whether all calls of [`thread`](Self::thread) so far have come from one thread. Such a thread keeps the
    /// runtime's lock while it spins, and has the paths that a rank without threads has.
    #[inline]
    fn has_one_thread(&self) -> bool {
        false
    }

    /// A number that no other live thread of this rank has, and that is not 0.
    fn thread(&self) -> usize {
        1
    }
}

/// The waiter that never sleeps.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spin;

impl Waiter for Spin {}
