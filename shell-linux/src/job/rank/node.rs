//! How the ranks of a node talk to each other at start-up, and the memory that they share.
//!
//! The lowest rank of a node is its *leader*, and speaks for the node to the launcher. The ranks
//! *confer* over sockets: each tells the leader something, and once all have, each gets the same reply.
//! A reply may bring an anonymous file, so a table that grows with the job is stored once a node.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::ptr::{self, NonNull};

use super::launcher::{Launcher, Placement};
use crate::job::error::{Cannot, JobError};
use crate::job::os::{self, socket};
use crate::memory::{lengthen, page};

const KEY: &str = "leader";
const CONFER: &str = "meet the other ranks of this node";

/// The last byte of a reply.
const FAILED: u8 = 0;
const PLAIN: u8 = 1;
const WITH_FILE: u8 = 2;

/// A rank's way to the others of its node.
pub(super) struct Node {
    rank: u32,
    role: Role,
}

enum Role {
    Leader {
        listener: UnixListener,
        others: u32,
    },
    /// With the name that the leader listens under.
    Member(String),
}

/// What a leader gives every rank of its node.
pub(super) struct Reply {
    pub bytes: Vec<u8>,
    pub file: Option<File>,
}

impl Node {
    /// Finds the leader. All ranks call it together, and it includes a barrier of the launcher's.
    pub fn find(launcher: &dyn Launcher, placement: Placement) -> Result<Self, JobError> {
        let rank = launcher.rank();
        let role = if placement.leader == rank {
            let (listener, name) = socket::listen().cannot("listen for the ranks of this node")?;
            launcher.put(KEY, name.as_bytes())?;
            launcher.barrier()?;
            Role::Leader { listener, others: placement.ranks - 1 }
        } else {
            launcher.barrier()?;
            Role::Member(String::from_utf8_lossy(&launcher.get(placement.leader, KEY)?).into())
        };
        Ok(Self { rank, role })
    }

    /// Waits for all ranks of the node. The leader calls `answer` with their bytes, in the order of
    /// the ranks, and all get its outcome. If `answer` enters a barrier of the launcher's, the caller
    /// names that launcher, so that the other ranks enter it too.
    pub fn confer(
        &self,
        own: &[u8],
        barrier: Option<&dyn Launcher>,
        answer: impl FnOnce(Vec<Vec<u8>>) -> Result<Reply, JobError>,
    ) -> Result<Reply, JobError> {
        let own = [&self.rank.to_be_bytes(), own].concat();
        match &self.role {
            Role::Leader { listener, others } => {
                let (mut all, waiting) = collect(listener, *others).cannot(CONFER)?;
                all.push(own);
                // Each begins with its rank, most significant byte first.
                all.sort_unstable();
                all.iter_mut().for_each(|bytes| drop(bytes.drain(..size_of::<u32>())));
                let outcome = answer(all);
                let told =
                    (0..*others).try_for_each(|_| tell(&socket::accept(&waiting)?.0, &outcome));
                outcome.and_then(|reply| told.cannot(CONFER).and(Ok(reply)))
            }
            Role::Member(leader) => {
                let waiting = speak(leader, &own).cannot(CONFER)?;
                barrier.map_or(Ok(()), Launcher::barrier)?;
                hear(&waiting).cannot(CONFER)?
            }
        }
    }

    /// The bytes of each rank of the node, which have one length.
    pub fn allgather(&self, own: &[u8]) -> Result<Vec<u8>, JobError> {
        Ok(self.confer(own, None, |all| Ok(Reply { bytes: all.concat(), file: None }))?.bytes)
    }
}

/// The bytes of the other ranks, and the socket at which they wait for the reply. They wait in its
/// backlog, so the leader needs no descriptor for each of them.
fn collect(listener: &UnixListener, others: u32) -> io::Result<(Vec<Vec<u8>>, UnixListener)> {
    let (waiting, name) = socket::listen()?;
    let next = |_| {
        let (member, _) = socket::accept(listener)?;
        let bytes = receive(&member)?;
        send(&member, name.as_bytes()).and(Ok(bytes))
    };
    Ok(((0..others).map(next).collect::<io::Result<_>>()?, waiting))
}

/// Returns the name of the socket at which the reply will be.
fn speak(leader: &str, own: &[u8]) -> io::Result<String> {
    let leader = socket::connect(leader)?;
    send(&leader, own)?;
    String::from_utf8(receive(&leader)?).map_err(io::Error::other)
}

/// A leader's error goes to all ranks, because the launcher may end the others after the first.
fn tell(member: &UnixStream, outcome: &Result<Reply, JobError>) -> io::Result<()> {
    let (kind, bytes, file) = match outcome {
        Ok(Reply { bytes, file: None }) => (PLAIN, bytes, None),
        Ok(Reply { bytes, file }) => (WITH_FILE, bytes, file.as_ref()),
        Err(error) => (FAILED, &error.to_string().into_bytes(), None),
    };
    send(member, &[bytes, &[kind][..]].concat())?;
    file.map_or(Ok(()), |file| socket::send_descriptor(member, file.as_fd()))
}

fn hear(waiting: &str) -> io::Result<Result<Reply, JobError>> {
    let leader = socket::connect(waiting)?;
    let mut bytes = receive(&leader)?;
    Ok(match bytes.pop() {
        Some(PLAIN) => Ok(Reply { bytes, file: None }),
        Some(WITH_FILE) => {
            Ok(Reply { bytes, file: Some(socket::receive_descriptor(&leader)?.into()) })
        }
        _ => Err(JobError::new(String::from_utf8_lossy(&bytes))),
    })
}

fn send(stream: &UnixStream, bytes: &[u8]) -> io::Result<()> {
    socket::send(stream, &[&(bytes.len() as u32).to_le_bytes(), bytes].concat())
}

fn receive(mut stream: &UnixStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
    stream.read_exact(&mut bytes).and(Ok(bytes))
}

/// An anonymous file with the `len` bytes that `write` gives. There is at least one.
pub(super) fn table(
    len: usize,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<File> {
    let file = os::create_memory()?;
    lengthen(&file, len as u64)?;
    let mut writer = BufWriter::new(file);
    write(&mut writer)?;
    Ok(writer.into_inner()?)
}

/// Maps the [`table`] of a reply for good. Only the pages that are read count towards this process.
pub(super) fn map_table(file: Option<File>) -> io::Result<&'static [u8]> {
    let file = file.ok_or(io::ErrorKind::InvalidData)?;
    let (len, access) = (file.metadata()?.len() as usize, libc::PROT_READ);
    // SAFETY: the mapping replaces nothing and is never unmapped, and nobody writes the file again.
    unsafe {
        let start = libc::mmap(ptr::null_mut(), len, access, libc::MAP_SHARED, file.as_raw_fd(), 0);
        os::check(start as isize)?;
        Ok(std::slice::from_raw_parts(start.cast(), len))
    }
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
