//! Gives a process Rondo's library of whichever ABI it asks for.
//!
//! The three ABIs give their functions the same names, so no preloaded library can serve them all.
//! But each has its own file names. The dynamic loader shows a library in `LD_AUDIT` every name before
//! it searches for it, and takes another in its place (rtld-audit(7)). That works behind any wrapper,
//! past an RPATH, and for `dlopen`. There are no hooks on symbols, so calls cost what they did.
//!
//! The build script compiles this crate with `--cfg standalone` into that library, and the crate as
//! Cargo builds it hands the result to the `rondo` command. The library is loaded into every process
//! of a job, down to `sh` and `sed`. So it has no C library, of which the loader would map a second copy.

#![no_std]
// Only the loader calls the hooks, but they are compiled both ways so that Clippy sees them.
#![cfg_attr(not(standalone), allow(dead_code))]

mod elf;
mod hooks;
mod launcher;
mod names;
mod private;
#[cfg(standalone)]
mod runtime;
mod system;
mod tls;

pub use launcher::{ANY_LAUNCHER, LAUNCHER_RECORD, LAUNCHER_VARIABLES};
pub use names::fortran_lacks;

/// The library's place in a prefix.
pub const PATH: &str = "lib/librondo_audit.so";

/// The library, and its hash.
#[cfg(not(standalone))]
pub static LIBRARY: (&[u8], &str) =
    (include_bytes!(concat!(env!("OUT_DIR"), "/audit.so")), env!("LIBRARY_HASH"));
