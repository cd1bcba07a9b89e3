//! Counting a whole program, which need know nothing of Rondo.

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Instant;

use rondo_core::pmu::{Reading, Source};

use super::meter::Counters;
use super::msr::{Msr, TURN};
use super::perf::Perf;
use super::{Count, Setup, Usage, trace};

/// How a program ended, and what it did.
#[derive(Debug)]
pub struct Measured {
    /// Its exit status.
    pub status: ExitStatus,
    /// The time from its start to its end, unless it was stepped.
    pub seconds: Option<f64>,
    /// The count for each column.
    pub counts: Vec<Count>,
}

impl Setup {
    /// Runs `command` and counts it with all its threads and children. When stepping, whatever
    /// follows the first `step_limit` instructions runs uncounted.
    pub fn measure(&self, mut command: Command, step_limit: u64) -> io::Result<Measured> {
        let mut readings = vec![Reading::default(); self.readings()];
        let (software, rest) = readings.split_at_mut(self.software);
        let (used, started) = (Usage::of(libc::RUSAGE_CHILDREN), Instant::now());
        let status = match self.source {
            Source::Perf => {
                let mut perf = Perf::for_children(self)?;
                let status = command.status()?;
                perf.read(rest)?;
                status
            }
            Source::Msr => {
                let mut msr = Msr::for_children(self)?;
                let status = wait_in_turns(command, &mut msr)?;
                msr.read(rest)?;
                msr.stop()?;
                status
            }
            Source::Step => {
                let (status, tally) = trace::run(command, step_limit)?;
                rest.copy_from_slice(&tally.readings());
                status
            }
            _ => command.status()?,
        };
        let seconds = (self.source != Source::Step).then(|| started.elapsed().as_secs_f64());
        let usage = Usage::of(libc::RUSAGE_CHILDREN).readings().into_iter().zip(used.readings());
        software.iter_mut().zip(usage).for_each(|(reading, (now, then))| *reading = now - then);
        Ok(Measured { status, seconds, counts: self.counts(&readings) })
    }
}

/// Rotates the events until the program ends. Signals that would end the caller go to the program
/// instead, so that the registers are restored.
fn wait_in_turns(mut command: Command, counters: &mut impl Counters) -> io::Result<ExitStatus> {
    static RECEIVED: AtomicI32 = AtomicI32::new(0);
    extern "C" fn note(signal: libc::c_int) {
        RECEIVED.store(signal, Ordering::Relaxed);
    }
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::signal(signal, note as *const () as usize) };
    }
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // SAFETY: the child has not been reaped, so the id is still its own. Signal 0 does nothing.
        unsafe { libc::kill(child.id() as libc::pid_t, RECEIVED.swap(0, Ordering::Relaxed)) };
        std::thread::sleep(TURN);
        counters.rotate()?;
    }
}
