//! Sockets between the processes of one user. Their names are abstract, so they leave no file.

use std::fmt;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use super::{check, own, retry};

/// Listens under a name that nobody can foresee, and returns the name too.
pub(crate) fn listen() -> io::Result<(UnixListener, String)> {
    let name = format!("rondo-{:016x}", super::random()?);
    Ok((UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?, name))
}

/// The next connection from this user, and the process that made it. Others are hung up on.
pub(crate) fn accept(listener: &UnixListener) -> io::Result<(UnixStream, libc::pid_t)> {
    loop {
        let (stream, _) = listener.accept()?;
        if let Some(process) = trusted_peer(&stream)? {
            return Ok((stream, process));
        }
    }
}

/// Connects to a listener of this user.
pub(crate) fn connect(name: &str) -> io::Result<UnixStream> {
    let address = SocketAddr::from_abstract_name(name)?;
    let stream = retry(|| UnixStream::connect_addr(&address))?;
    match trusted_peer(&stream)? {
        Some(_) => Ok(stream),
        None => Err(io::Error::other("the job belongs to another user")),
    }
}

fn trusted_peer(stream: &UnixStream) -> io::Result<Option<libc::pid_t>> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut length = size_of_val(&peer) as libc::socklen_t;
    let (socket, into) = (stream.as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: the kernel writes at most `length` bytes, and `geteuid` cannot fail.
    unsafe {
        check(libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, into, &mut length))?;
        Ok((peer.uid == libc::geteuid()).then_some(peer.pid))
    }
}

/// Sends all of `bytes`. Unlike `write`, it raises no SIGPIPE if the peer is gone.
pub(crate) fn send(socket: impl AsFd, mut bytes: &[u8]) -> io::Result<()> {
    let socket = socket.as_fd().as_raw_fd();
    while !bytes.is_empty() {
        // SAFETY: the kernel reads at most the given length.
        let sent = retry(|| unsafe {
            check(libc::send(socket, bytes.as_ptr().cast(), bytes.len(), libc::MSG_NOSIGNAL))
        })?;
        bytes = &bytes[sent as usize..];
    }
    Ok(())
}

/// More than any line of ours, and any of PMI-1 but the process mapping.
const MAX_LINE: usize = 12 << 10;

/// Sends a line in one piece, and allocates nothing.
pub(crate) fn send_line(socket: impl AsFd, line: impl fmt::Display) -> io::Result<()> {
    let mut text = io::Cursor::new([0; MAX_LINE]);
    writeln!(text, "{line}")?;
    send(socket, &text.get_ref()[..text.position() as usize])
}

/// A socket's incoming bytes, cut into lines. Short lines cost no allocation.
pub(crate) struct Lines {
    bytes: Vec<u8>,
    /// How many of the bytes are known to hold no line ending.
    searched: usize,
    limit: usize,
}

impl Default for Lines {
    fn default() -> Self {
        Self { bytes: Vec::with_capacity(1024), searched: 0, limit: MAX_LINE }
    }
}

impl Lines {
    /// Takes lines that are longer than usual by this many bytes, and keeps no room for others.
    pub fn allow_more(&mut self, bytes: usize) {
        self.limit = MAX_LINE + bytes;
        self.bytes.shrink_to(self.limit);
    }

    /// What `read` makes of the next whole line, or `None` if that has not arrived and `wait` is
    /// false.
    pub fn next<T>(
        &mut self,
        socket: impl AsFd,
        wait: bool,
        read: impl FnOnce(&str) -> T,
    ) -> io::Result<Option<T>> {
        let socket = socket.as_fd().as_raw_fd();
        let flags = if wait { 0 } else { libc::MSG_DONTWAIT };
        let mut chunk = [0u8; 4096];
        loop {
            if let Some(at) = self.bytes[self.searched..].iter().position(|byte| *byte == b'\n') {
                let end = std::mem::take(&mut self.searched) + at;
                let line = str::from_utf8(&self.bytes[..=end]).map(read);
                self.bytes.drain(..=end);
                return line.map(Some).map_err(io::Error::other);
            }
            self.searched = self.bytes.len();
            if self.searched > self.limit {
                return Err(io::Error::other(format!(
                    "a line is longer than {} bytes",
                    self.limit
                )));
            }
            // SAFETY: the kernel writes at most the given length.
            match retry(|| unsafe {
                check(libc::recv(socket, chunk.as_mut_ptr().cast(), chunk.len(), flags))
            }) {
                Ok(0) => return Err(io::Error::other("the connection was closed")),
                Ok(count) => self.bytes.extend(&chunk[..count as usize]),
                Err(error) if !wait && error.kind() == io::ErrorKind::WouldBlock => {
                    return Ok(None);
                }
                Err(error) => return Err(error),
            }
        }
    }
}

/// The control message that carries one descriptor.
#[repr(C)]
struct Rights {
    header: libc::cmsghdr,
    descriptor: RawFd,
}

/// Calls `sendmsg` or `recvmsg` on one byte and a descriptor, and returns the descriptor.
fn pass(descriptor: RawFd, call: impl Fn(&mut libc::msghdr) -> isize) -> io::Result<RawFd> {
    // SAFETY: zero is a valid value of both C structures.
    let (mut rights, mut message): (Rights, libc::msghdr) = unsafe { std::mem::zeroed() };
    rights.header.cmsg_len = (size_of::<libc::cmsghdr>() + size_of::<RawFd>()) as _;
    rights.header.cmsg_level = libc::SOL_SOCKET;
    rights.header.cmsg_type = libc::SCM_RIGHTS;
    rights.descriptor = descriptor;
    let mut byte = 0u8;
    let mut data = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
    (message.msg_iov, message.msg_iovlen) = (&raw mut data, 1);
    (message.msg_control, message.msg_controllen) =
        ((&raw mut rights).cast(), size_of::<Rights>() as _);
    retry(|| check(call(&mut message)))?;
    if rights.descriptor < 0 {
        Err(io::ErrorKind::UnexpectedEof.into())
    } else {
        Ok(rights.descriptor)
    }
}

pub(crate) fn send_descriptor(stream: &UnixStream, descriptor: BorrowedFd) -> io::Result<()> {
    // SAFETY: `pass` makes a message whose buffers outlive the call.
    pass(descriptor.as_raw_fd(), |message| unsafe {
        libc::sendmsg(stream.as_raw_fd(), message, libc::MSG_NOSIGNAL)
    })
    .map(drop)
}

pub(crate) fn receive_descriptor(stream: &UnixStream) -> io::Result<OwnedFd> {
    // SAFETY: `pass` makes a message whose buffers outlive the call. The -1 is replaced only by
    // a descriptor that the kernel has just opened.
    unsafe {
        own(pass(-1, |message| libc::recvmsg(stream.as_raw_fd(), message, libc::MSG_CMSG_CLOEXEC))?)
    }
}
