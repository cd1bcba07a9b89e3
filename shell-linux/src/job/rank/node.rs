//! How the ranks of a node find each other, and the memory that they share.
//!
//! The lowest rank of the node is its host. The others connect to it, say which CPUs they may
//! use, and are handed an anonymous file.

use std::collections::HashMap;
use std::fs::{self, File};
use std::hash::Hash;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixListener;
use std::ptr::{self, NonNull};

use bytemuck::Zeroable;
use rondo_core::pmi::parse_mapping;

use super::pmi::Pmi;
use crate::job::error::{Cannot, JobError};
use crate::job::os::cpus::Cpus;
use crate::job::os::{self, socket};
use crate::memory::{lengthen, page};

/// The node of each rank. Nodes are numbered in the order of their lowest ranks.
pub(super) fn layout(pmi: &Pmi) -> Result<Vec<u32>, JobError> {
    let mut nodes = vec![0; pmi.size as usize];
    // A launcher leaves the mapping out when it is too irregular to fit in a value.
    if pmi.text("PMI_process_mapping").is_ok_and(|text| parse_mapping(&text, &mut nodes).is_ok()) {
        return Ok(number(nodes));
    }
    let name = fs::read("/proc/sys/kernel/hostname").cannot("read the name of this node")?;
    Ok(number(pmi.allgather("node", &name)?))
}

fn number<T: Hash + Eq>(nodes: Vec<T>) -> Vec<u32> {
    let mut numbers = HashMap::new();
    let mut number = |node| {
        let next = numbers.len() as u32;
        *numbers.entry(node).or_insert(next)
    };
    nodes.into_iter().map(&mut number).collect()
}

/// Admits the node's other ranks. Returns the memory, and the cores that all can use together.
pub(super) fn serve_memory(listener: &UnixListener, others: usize) -> io::Result<(File, u32)> {
    let (memory, mut cpus) = (os::create_memory()?, Cpus::allowed()?);
    for _ in 0..others {
        let (mut rank, _) = socket::accept(listener)?;
        let mut theirs = Cpus::zeroed();
        rank.read_exact(bytemuck::bytes_of_mut(&mut theirs))?;
        cpus.add(&theirs);
        socket::send_descriptor(&rank, memory.as_fd())?;
    }
    Ok((memory, cpus.usable()?))
}

/// Fetches the memory from the host that listens under `name`.
pub(super) fn fetch_memory(name: &str) -> io::Result<File> {
    let host = socket::connect(name)?;
    socket::send(&host, bytemuck::bytes_of(&Cpus::allowed()?))?;
    socket::receive_descriptor(&host).map(File::from)
}

/// Maps `open` bytes of the memory for good, and then `reserved` that are not accessible. Every
/// rank asks for the same size, so none waits for another. A rank that is further on may have
/// extended the memory for a window, to a size that is not whole pages.
pub(super) fn map(memory: &File, open: usize, reserved: usize) -> io::Result<NonNull<u8>> {
    let bytes = open + reserved;
    match memory.metadata()?.len() {
        0 => lengthen(memory, bytes as u64)?,
        other if other == bytes as u64 || !other.is_multiple_of(page() as u64) => {}
        other => return Err(io::Error::other(format!("another rank asked for {other} bytes"))),
    }
    let (access, file) = (libc::PROT_NONE, memory.as_raw_fd());
    // SAFETY: a mapping at an address of the kernel's choice replaces nothing.
    let start = unsafe { libc::mmap(ptr::null_mut(), bytes, access, libc::MAP_SHARED, file, 0) };
    os::check(start as isize)?;
    // SAFETY: the bytes are the new mapping's own.
    os::check(unsafe { libc::mprotect(start, open, libc::PROT_READ | libc::PROT_WRITE) } as isize)?;
    // A core dump would commit every page, and hold up the end of the job while it did.
    // SAFETY: the advice changes no contents.
    unsafe { libc::madvise(start, bytes, libc::MADV_DONTDUMP) };
    NonNull::new(start.cast()).ok_or_else(|| io::Error::other("the kernel chose address zero"))
}
