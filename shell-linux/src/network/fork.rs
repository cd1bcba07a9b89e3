//! Lets a rank fork while a network card has its memory pinned.
//!
//! From Linux 5.13, a child gets its own copy of every pinned page. On an older kernel the parent
//! may be the one to get the copy, while the card goes on using the original. The providers efa
//! and cxi prevent that if a variable tells them to, and efa aborts a fork otherwise.

use std::ffi::CStr;
use std::{env, mem};

use super::variables::add_variables;

/// The first version of Linux that needs no help.
const SAFE_KERNEL: (u32, u32) = (5, 13);

/// Each assignment, and the variables by which a user has decided the matter already. efa refuses
/// to combine fork safety with huge pages.
const ASSIGNMENTS: [(&CStr, &[&str]); 3] = [
    (c"FI_EFA_FORK_SAFE=1", &["FI_EFA_FORK_SAFE", "FI_EFA_USE_HUGE_PAGE", "RDMAV_HUGEPAGES_SAFE"]),
    (c"CXI_FORK_SAFE=1", &["CXI_FORK_SAFE"]),
    (c"CXI_FORK_SAFE_HP=1", &["CXI_FORK_SAFE_HP"]),
];

/// Acts on the setting `network_fork_safe`. Providers read their variables once, so this comes
/// before libfabric is loaded.
pub(super) fn prepare(setting: Option<bool>) {
    if setting.unwrap_or_else(|| is_old(&kernel_release())) {
        let open = |names: &[&str]| names.iter().all(|name| env::var_os(name).is_none());
        add_variables(ASSIGNMENTS.iter().filter(|(_, names)| open(names)).map(|(text, _)| *text));
    }
}

fn kernel_release() -> String {
    // SAFETY: zeros are empty strings, which the kernel replaces with terminated ones.
    unsafe {
        let mut system: libc::utsname = mem::zeroed();
        libc::uname(&mut system);
        CStr::from_ptr(system.release.as_ptr()).to_string_lossy().into_owned()
    }
}

fn is_old(release: &str) -> bool {
    let mut numbers = release.split(['.', '-']).map(|number| number.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) < SAFE_KERNEL
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_are_compared_by_number() {
        let releases = ["4.18.0-553.el8", "5.4.0", "5.12.19", "5.13-rc1", "5.14.21-cray", "6.1.0"];
        assert_eq!(releases.map(super::is_old), [true, true, true, false, false, false]);
    }
}
