//! Tells a rank from a process that a rank has started.
//!
//! Such a process inherits the launcher's variables, but cannot be that rank, so it is a job of its
//! own. A wrapper's child inherits them too, and is the rank. The difference is that a rank holds a
//! *mark*, an empty file in memory that shows in `/proc`. The environment could not carry it: changing
//! that is unsafe among threads, and Python starts programs with a copy from before MPI began.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::parent_id;
use std::{env, fs};

use super::foreign;
use crate::job::LAUNCHER_ID;

/// Together they name one rank of one job, under any launcher.
const IDENTITY: [&str; 6] =
    ["PMI_FD", "PMI_RANK", "PMI_PORT", "PMI_ID", "PMIX_NAMESPACE", "PMIX_RANK"];

/// Marks this process as a rank, for as long as it lives.
pub(super) fn mark() {
    // SAFETY: the name ends in a zero. Without the file, a subprocess gets the launcher's refusal.
    unsafe { libc::memfd_create(c"rondo-rank".as_ptr(), libc::MFD_CLOEXEC) };
}

fn is_marked(process: u32) -> bool {
    let files = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
    let mut names = files.filter_map(|file| fs::read_link(file.path()).ok());
    names.any(|name| name.as_os_str().as_bytes().starts_with(b"/memfd:rondo-rank "))
}

/// Whether an ancestor of this process is the rank that the environment names.
pub(super) fn descends_from_rank() -> bool {
    // Most ranks are children of Rondo's launcher, and need not look into `/proc`.
    if env::var(LAUNCHER_ID).is_ok_and(|launcher| launcher.parse() == Ok(parent_id())) {
        return false;
    }
    let own = IDENTITY.map(env::var_os);
    // A rank keeps its launcher's socket from its children. If it is here, it is from an inner launcher.
    if own.iter().all(Option::is_none) || foreign::has_inherited_pmi_socket() {
        return false;
    }
    let has_same_identity = |process: &u32| {
        let variables = fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
        IDENTITY.iter().zip(&own).all(|(name, own)| {
            let mut entries = variables.split(|byte| *byte == 0);
            let theirs =
                entries.find_map(|it| it.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
            theirs == own.as_ref().map(|own| own.as_bytes())
        })
    };
    let parent = |process: u32| {
        let status = fs::read(format!("/proc/{process}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
    };
    let mut ancestor = Some(parent_id());
    while let Some(process) = ancestor.filter(has_same_identity) {
        if is_marked(process) {
            return true;
        }
        ancestor = parent(process);
    }
    false
}
