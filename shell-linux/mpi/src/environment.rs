//! Starting and ending, and questions about the library (MPI 4.1, 9.1, 9.6 and 11.2).

use std::io::Write;

pub(crate) fn host_name() -> Vec<u8> {
    let mut name = [0u8; 256];
    // SAFETY: the buffer is longer than the length given, so it stays terminated.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    name.into_iter().take_while(|&byte| byte != 0).collect()
}

/// What `MPI_INFO_ENV` says about the job.
pub(crate) fn description() -> Vec<(&'static str, String)> {
    Vec::new()
}

/// Ends the job.
pub(crate) fn fail(why: &str, status: i32) -> ! {
    _ = writeln!(std::io::stderr(), "rondo: {why}");
    std::process::exit(status)
}
