//! Runs a shell script that inherits nothing from the program.

use std::ffi::CStr;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::{fs, io, mem, ptr};

use super::{check, retry};

/// Runs `script` in `/bin/sh`, with no variables, and waits for it.
///
/// `std::process::Command` would pass on the descriptors that the program has not marked as
/// close-on-exec. What the script leaves in the background would then hold the program's pipes open.
pub(crate) fn run(script: &CStr, input: BorrowedFd, output: BorrowedFd) -> io::Result<()> {
    // The copies are numbered from 3, so neither is overwritten on the way to its place.
    let (input, output) = (input.try_clone_to_owned()?, output.try_clone_to_owned()?);
    let open = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> = open.filter_map(|fd| fd.file_name().to_str()?.parse().ok()).collect();
    let shell = c"/bin/sh".as_ptr();
    let arguments = [shell, c"-c".as_ptr(), script.as_ptr(), ptr::null()].map(<*const _>::cast_mut);
    let mut process = 0;
    // SAFETY: the actions are initialized before use and destroyed after it. Both lists end in null,
    // and their strings are only read.
    let failure = unsafe {
        let mut actions = mem::zeroed();
        libc::posix_spawn_file_actions_init(&mut actions);
        libc::posix_spawn_file_actions_adddup2(&mut actions, input.as_raw_fd(), 0);
        libc::posix_spawn_file_actions_adddup2(&mut actions, output.as_raw_fd(), 1);
        let null = c"/dev/null".as_ptr();
        libc::posix_spawn_file_actions_addopen(&mut actions, 2, null, libc::O_WRONLY, 0);
        for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
            libc::posix_spawn_file_actions_addclose(&mut actions, descriptor);
        }
        let (arguments, variables) = (arguments.as_ptr(), &ptr::null_mut());
        let failure =
            libc::posix_spawn(&mut process, shell, &actions, ptr::null(), arguments, variables);
        libc::posix_spawn_file_actions_destroy(&mut actions);
        failure
    };
    if failure != 0 {
        return Err(io::Error::from_raw_os_error(failure));
    }
    // Waiting fails if the program ignores SIGCHLD, and there is then nothing to collect.
    // SAFETY: the status may be null.
    let _ = retry(|| check(unsafe { libc::waitpid(process, ptr::null_mut(), 0) }));
    Ok(())
}
