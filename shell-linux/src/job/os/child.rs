//! Starts and reaps a process.
//!
//! `std` must `fork` in order to run code before `exec`, and copying the launcher is a large part
//! of the time that a rank takes to start. Here the child borrows the launcher's memory instead.

use std::ffi::{CString, c_int, c_void};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{io, ptr};

use libc::pid_t;

use super::{check, retry};

/// The child's stack, apart from the copy of the arguments that a script without `#!` needs.
const STACK_BYTES: usize = 64 << 10;

/// What a process is to run.
#[derive(Clone)]
pub(crate) struct Image {
    pub file: CString,
    /// Its name comes first.
    pub arguments: Vec<CString>,
    /// Each is `NAME=VALUE`.
    pub environment: Vec<CString>,
    pub directory: Option<CString>,
}

/// A process that is killed and reaped when this is dropped.
pub(crate) struct Child {
    id: pid_t,
    exit: Option<ExitStatus>,
}

impl Child {
    /// Runs `image` with some more `variables`, and with those of the standard `streams` that are
    /// given in place of the caller's.
    ///
    /// # Safety
    /// `prepare` runs in the child, on the caller's memory, and may only make system calls.
    pub unsafe fn start(
        image: &Image,
        variables: &[CString],
        streams: [Option<OwnedFd>; 3],
        prepare: impl Fn() -> io::Result<()>,
    ) -> io::Result<Self> {
        let list = |parts: &[&[CString]]| -> Vec<_> {
            parts.iter().copied().flatten().map(|it| it.as_ptr()).chain([ptr::null()]).collect()
        };
        let arguments = list(&[&image.arguments]);
        let environment = list(&[&image.environment, variables]);
        // SAFETY: the strings and lists are terminated, and outlive the calls.
        let become_image = || unsafe {
            for (stream, number) in streams.iter().zip(0..) {
                check(stream.as_ref().map_or(0, |stream| libc::dup2(stream.as_raw_fd(), number)))?;
            }
            check(image.directory.as_ref().map_or(0, |path| libc::chdir(path.as_ptr())))?;
            prepare()?;
            check(libc::execvpe(image.file.as_ptr(), arguments.as_ptr(), environment.as_ptr()))
        };
        let mut failure = None;
        let mut work: &mut dyn FnMut() = &mut || failure = become_image().err();
        extern "C" fn enter(work: *mut c_void) -> c_int {
            // SAFETY: it is the `work` above, whose owner is suspended.
            unsafe { (*work.cast::<&mut dyn FnMut()>())() };
            1
        }
        let words = (STACK_BYTES + size_of_val(&*arguments)).div_ceil(size_of::<u128>());
        let mut stack = Box::<[u128]>::new_uninit_slice(words);
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        // SAFETY: the stack is aligned, and this thread sleeps until the child has left its memory.
        let id = check(unsafe {
            libc::clone(enter, stack.as_mut_ptr_range().end.cast(), flags, (&raw mut work).cast())
        })?;
        let child = Self { id, exit: None };
        failure.map_or(Ok(child), Err)
    }

    pub fn id(&self) -> pid_t {
        self.id
    }

    /// How it ended, if it has.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.wait(libc::WNOHANG)
    }

    fn wait(&mut self, options: c_int) -> io::Result<Option<ExitStatus>> {
        let mut status = 0;
        // SAFETY: `status` is valid for writing.
        let reap = || check(unsafe { libc::waitpid(self.id, &mut status, options) });
        if self.exit.is_none() {
            // A program that has spawned this process may collect its children itself.
            let is_taken = |error: &io::Error| error.raw_os_error() == Some(libc::ECHILD);
            let ended =
                retry(reap).or_else(|it| if is_taken(&it) { Ok(self.id) } else { Err(it) })?;
            self.exit = (ended == self.id).then(|| ExitStatus::from_raw(status));
        }
        Ok(self.exit)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.exit.is_none() {
            // SAFETY: the call touches no memory, and the id is ours until it is reaped.
            unsafe { libc::kill(self.id, libc::SIGKILL) };
            let _ = self.wait(0);
        }
    }
}
