//! The thread that polls the network while its rank does not.
//!
//! A rank sleeps on a futex, which a packet from the network cannot wake. So this thread sleeps on
//! the provider's descriptor, and rings the rank's bell as a neighbour would. Where there is no
//! descriptor that works, it polls the provider at intervals instead.
//!
//! Providers also move data only while they are polled, and may still hold a packet when `MPI_Send`
//! returns. So this thread polls for a rank that has gone off to compute, too, and wakes its helper
//! for what comes. While the rank polls for itself, it only looks at a flag once a [`TICK`].
//!
//! A peer may need a rank's window at any moment, and would notice so long a delay. So while the rank
//! has a window, the thread looks once in `network_poll_interval` instead.

use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixDatagram;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use std::{io, ptr, thread};

use rondo_core::net::{Datagrams, Fault};

use super::endpoint::FabricEndpoint;
use super::lock::{BiasedLock, Guard};
use super::port::Wait;

/// A rank that has not polled for this long is away.
const TICK: Duration = Duration::from_millis(50);
/// A fault is usually the death of another rank. The launcher gets this long to name that cause.
const GRACE: Duration = Duration::from_secs(1);

/// What a rank and its progress thread share. The flags only decide who polls, and guard no data.
pub(super) struct SharedEndpoint {
    /// `None` once the endpoint is closed.
    pub datagrams: BiasedLock<Option<Datagrams<FabricEndpoint>>>,
    /// Whether the rank has polled since the progress thread last looked.
    pub polled: AtomicBool,
    /// Whether a thread of the rank is asleep, and has not been rung by the progress thread since.
    pub asleep: AtomicBool,
    /// Whether the rank has a window that peers reach through the network.
    has_windows: AtomicBool,
    /// Whether the progress thread of such a rank sleeps until the descriptor announces something.
    listening: AtomicBool,
    /// Tells the progress thread to end.
    stopped: AtomicBool,
    /// The progress thread listens to the second socket, so a datagram from the first wakes it.
    wakeup: (UnixDatagram, UnixDatagram),
}

impl SharedEndpoint {
    pub fn new(datagrams: Datagrams<FabricEndpoint>) -> io::Result<Arc<Self>> {
        let wakeup = UnixDatagram::pair()?;
        wakeup.0.set_nonblocking(true)?;
        wakeup.1.set_nonblocking(true)?;
        let (datagrams, (polled, asleep, has_windows, listening, stopped)) =
            (BiasedLock::new(Some(datagrams)), Default::default());
        Ok(Arc::new(Self { datagrams, polled, asleep, has_windows, listening, stopped, wakeup }))
    }

    /// Starts the progress thread. It calls `ring` whenever the rank may have something to do, and
    /// `fail` if the network fails. `poll_interval` is the time between polls when something is
    /// due, and no descriptor will announce it.
    pub fn start(
        self: &Arc<Self>,
        poll_interval: Duration,
        ring: impl Fn() + Send + 'static,
        fail: impl FnOnce(Fault) + Send + 'static,
    ) -> io::Result<JoinHandle<()>> {
        self.polled.store(true, Relaxed);
        self.asleep.store(false, Relaxed);
        self.stopped.store(false, Relaxed);
        let own = Arc::clone(self);
        let run = move || {
            own.datagrams.allow_bias();
            let Some(fault) = own.run(poll_interval, ring) else { return };
            let noticed = Instant::now();
            while !own.stopped.load(Relaxed) {
                match GRACE.checked_sub(noticed.elapsed()) {
                    Some(left) => own.pause(None, left),
                    None => return fail(fault),
                }
            }
        };
        crate::thread::spawn("rondo-network", run)
    }

    /// Ends the thread that [`SharedEndpoint::start`] gave.
    pub fn stop(&self, thread: JoinHandle<()>) {
        self.stopped.store(true, Relaxed);
        self.hand_over();
        // Its panic would have ended the job.
        let _ = thread.join();
    }

    /// For all but the transport, which owns the lock.
    pub fn lock(&self) -> Guard<'_, Option<Datagrams<FabricEndpoint>>> {
        self.datagrams.visit()
    }

    /// Has the progress thread take over at once.
    pub fn hand_over(&self) {
        self.asleep.store(true, Relaxed);
        self.wake();
    }

    pub fn set_has_windows(&self, has_windows: bool) {
        self.has_windows.store(has_windows, Relaxed);
        if has_windows {
            self.wake();
        }
    }

    /// The rank has taken packets from the provider, and may leave MPI before it has handled them
    /// all. The descriptor will not announce them again.
    pub fn note_packets_left(&self) {
        if self.listening.swap(false, Relaxed) {
            self.wake();
        }
    }

    fn wake(&self) {
        // If the socket is full, the progress thread has been woken already.
        let _ = self.wakeup.0.send(&[]);
    }

    /// Runs until it is stopped or the network fails.
    fn run(&self, poll_interval: Duration, ring: impl Fn()) -> Option<Fault> {
        while !self.stopped.load(Relaxed) {
            let (asleep, has_windows) = (self.asleep.load(Relaxed), self.has_windows.load(Relaxed));
            if self.polled.swap(false, Relaxed) && !asleep {
                self.pause(None, if has_windows { poll_interval } else { TICK });
                continue;
            }
            let mut guard = self.lock();
            let datagrams = guard.as_mut()?;
            if datagrams.advance() {
                // The rank sets the flag again only after a poll, which needs the lock.
                self.asleep.store(false, Relaxed);
                drop(guard);
                ring();
                continue;
            }
            if let fault @ Some(_) = datagrams.fault() {
                return fault;
            }
            let has_packets = datagrams.has_packets();
            let is_urgent = datagrams.is_put_off() || has_windows && has_packets;
            let limit = if is_urgent { poll_interval } else { TICK };
            let wait = datagrams.endpoint().port.try_wait();
            // A peer's read of an exposed buffer may need polls here, and completes nothing here.
            let due =
                asleep || has_windows || datagrams.is_busy() || datagrams.endpoint().exposes();
            // Under the lock, so that the rank sees it after any later poll of its own.
            self.listening.store(has_windows && matches!(wait, Wait::On(_)), Relaxed);
            drop(guard);
            if has_packets {
                // The rank has left them behind.
                ring();
            }
            match wait {
                Wait::On(descriptor) => self.pause(Some(descriptor), limit),
                Wait::NotYet => thread::yield_now(),
                Wait::NoDescriptor => self.pause(None, if due { poll_interval } else { limit }),
            }
            self.listening.store(false, Relaxed);
        }
        None
    }

    fn pause(&self, descriptor: Option<RawFd>, limit: Duration) {
        let mut watched = [self.wakeup.1.as_raw_fd(), descriptor.unwrap_or(-1)]
            .map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        let limit =
            libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos() as _ };
        // SAFETY: there are two entries. Whatever the outcome, the caller looks again.
        unsafe { libc::ppoll(watched.as_mut_ptr(), 2, &limit, ptr::null()) };
        while watched[0].revents != 0 && self.wakeup.1.recv(&mut []).is_ok() {}
    }
}
