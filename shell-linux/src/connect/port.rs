//! Ports: where a job waits for another to connect (MPI 4.1, 11.9).
//!
//! A port is an abstract socket, which only the same user can reach. One that is for other nodes too
//! also listens on TCP, and there admits only those who know the secret in its name:
//!
//! ```text
//! rondo-5f0c1e9ab2d34c77.MACHINE
//! rondo-5f0c1e9ab2d34c77.MACHINE.SECRET@10.0.0.7:41234
//! ```

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant};

use rondo_core::settings::{Settings, Transports};

use super::bridge::{SocketBridge, wait_for};
use super::card::machine;
use crate::job::os::{random, socket};

/// How long a caller has to say who it is, once it has its turn.
const GREETING: Duration = Duration::from_secs(10);

pub(super) struct Port {
    pub name: String,
    local: UnixListener,
    remote: Option<(TcpListener, String)>,
}

impl Port {
    /// `address` is a host and a TCP port, which may be 0.
    pub fn open(address: Option<(&str, u16)>) -> io::Result<Self> {
        let (local, socket) = socket::listen()?;
        local.set_nonblocking(true)?;
        let mut port = Self { name: format!("{socket}.{:x}", machine()), local, remote: None };
        if let Some(address) = address {
            let listener = TcpListener::bind(address)?;
            listener.set_nonblocking(true)?;
            let secret = format!("{:016x}{:016x}", random()?, random()?);
            port.name += &format!(".{secret}@{}", listener.local_addr()?);
            port.remote = Some((listener, secret));
        }
        Ok(port)
    }

    /// Ends any wait in [`Port::accept`].
    pub fn close(&self) {
        // SAFETY: the call touches no memory.
        unsafe { libc::shutdown(self.local.as_raw_fd(), libc::SHUT_RDWR) };
    }

    /// The next caller that is still there, and has the same settings. It gives `None` once `other`
    /// can be read.
    pub fn accept(
        &self,
        settings: &Settings,
        other: Option<BorrowedFd>,
        deadline: Option<Instant>,
    ) -> io::Result<Option<SocketBridge>> {
        let remote = self.remote.as_ref().map(|(listener, _)| listener.as_fd());
        let sockets = [Some(self.local.as_fd()), remote, other].into_iter().flatten();
        let mut watched: Vec<_> = sockets.map(|socket| (socket, libc::POLLIN)).collect();
        watched.insert(0, (self.local.as_fd(), libc::POLLRDHUP));
        loop {
            let ready = wait_for(&watched, deadline)?;
            let limit = Some(Instant::now() + GREETING);
            let caller = match (ready, &self.remote) {
                (0, _) => return Err(io::Error::other("it has been closed")),
                (1, _) => {
                    socket::accept(&self.local).map(|(stream, _)| Some(SocketBridge::new(stream)))
                }
                (2, Some((listener, secret))) => listener.accept().map(|(stream, _)| {
                    let (is_quick, mut given) = (stream.set_nodelay(true), vec![0; secret.len()]);
                    let stream = SocketBridge::new(stream);
                    is_quick.and(stream.transfer(&[], &mut given, limit)).ok()?;
                    (given == secret.as_bytes()).then_some(stream)
                }),
                _ => return Ok(None),
            };
            match caller {
                Ok(Some(stream)) if matches!(stream.greet(settings, limit), Ok(Ok(()))) => {
                    return Ok(Some(stream));
                }
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                _ => {}
            }
        }
    }
}

/// Reaches the port of this name, and waits until it is this caller's turn.
pub(super) fn call(
    name: &str,
    settings: &Settings,
    limit: Option<Duration>,
) -> Result<SocketBridge, String> {
    let deadline = limit.map(|limit| Instant::now() + limit);
    let (socket, place, remote) = parse(name).ok_or("it is no name that MPI_Open_port gives")?;
    let is_forced = settings.network.transport == Transports::Network;
    let reached = match remote {
        Some((secret, address)) if is_forced || place != machine() => dial(secret, address, limit),
        _ if place == machine() => socket::connect(socket).map(SocketBridge::new),
        _ => {
            return Err(
                "it is on another node, and listens only there: open it with the info key \
                         ip_address, or under the setting port_address"
                    .into(),
            );
        }
    };
    let greeted = reached.and_then(|stream| Ok(stream.greet(settings, deadline)?.and(Ok(stream))));
    greeted.map_err(|error| match error.kind() {
        io::ErrorKind::TimedOut => format!(
            "nobody has accepted within {:?} (the info key timeout, or the setting connect_timeout)",
            limit.unwrap_or_default()
        ),
        io::ErrorKind::ConnectionRefused
        | io::ErrorKind::ConnectionReset
        | io::ErrorKind::BrokenPipe
        | io::ErrorKind::UnexpectedEof => "it is not open, or its process has ended".into(),
        _ => error.to_string(),
    })?
}

fn dial(secret: &str, address: SocketAddr, limit: Option<Duration>) -> io::Result<SocketBridge> {
    let stream =
        TcpStream::connect_timeout(&address, limit.unwrap_or(Duration::MAX).max(GREETING))?;
    stream.set_nodelay(true)?;
    let stream = SocketBridge::new(stream);
    stream.transfer(secret.as_bytes(), &mut [], None).and(Ok(stream))
}

/// The socket, the machine, and the secret with its address.
type Name<'a> = (&'a str, u64, Option<(&'a str, SocketAddr)>);

fn parse(name: &str) -> Option<Name<'_>> {
    let mut parts = name.splitn(3, '.');
    let socket = parts.next().filter(|socket| socket.starts_with("rondo-"))?;
    let place = u64::from_str_radix(parts.next()?, 16).ok()?;
    let Some(remote) = parts.next() else { return Some((socket, place, None)) };
    let (secret, address) = remote.split_once('@')?;
    Some((socket, place, Some((secret, address.parse().ok()?))))
}
