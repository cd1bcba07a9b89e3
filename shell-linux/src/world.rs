//! The start and end of a Rust program's part in a job.

use std::ops::Deref;

use crate::start::Process;
use crate::{Comm, StartError};

/// The exit status of a job in which a rank panics, as of any Rust program.
const PANICKED: i32 = 101;

/// The communicator of all ranks. Dropping it ends this rank's part in the job, which waits for
/// the other ranks to do the same.
pub struct World {
    comm: Comm,
    process: &'static Process,
}

/// Joins the job that this process was started in, or makes it a job of one rank.
///
/// From then on, a panic in any thread ends the whole job.
pub fn init() -> Result<World, StartError> {
    let process = Process::start(false)?;
    let (job, report) = (process.job(), std::panic::take_hook());
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        job.abort(PANICKED)
    }));
    Ok(World { comm: Comm::world(&process.runtime), process })
}

impl World {
    /// Ends every rank at once. The job's exit status is `code`.
    pub fn abort(&self, code: i32) -> ! {
        self.process.job().abort(code)
    }
}

impl Deref for World {
    type Target = Comm;

    fn deref(&self) -> &Comm {
        &self.comm
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.abort(PANICKED);
        }
        self.process.runtime.name_call(&"the drop of World");
        if let Err(error) = self.process.finish() {
            eprintln!("rondo: rank {}: {error}", self.rank());
            self.abort(1);
        }
    }
}
