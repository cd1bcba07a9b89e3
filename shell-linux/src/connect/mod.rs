//! Other jobs: spawning them, connecting to them, and parting from them (MPI 4.1, 11.8 to 11.10).
//!
//! The roots of two groups find each other at a [port], or are given a socket. Over that
//! [bridge] the core lets the groups meet, and has each pair of processes [linked](links). To spawn is
//! to have a launcher start a job that connects to a port of its parent's.

mod bridge;
mod card;
mod links;
mod names;
mod port;
mod spawn;
mod watch;

use std::collections::HashMap;
use std::fmt;
use std::os::fd::{BorrowedFd, RawFd};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rondo_core::runtime::{Bridge, Communicator, GroupError};

pub use self::bridge::SocketBridge;
use self::links::{LinkTable, Linker};
use self::port::Port;
use crate::node::ProcessIdentity;
use crate::process::Process;
use crate::thread::lock;
use crate::{Error, Tag};

/// What a process has to do with other jobs.
pub(crate) struct Connections {
    /// The descriptor of its node's region, and its own identity there.
    region: RawFd,
    pub identity: &'static ProcessIdentity,
    table: Mutex<LinkTable>,
    ports: Mutex<HashMap<String, Arc<Port>>>,
    published: Mutex<names::Published>,
    parent: Mutex<Option<Communicator>>,
}

impl Connections {
    pub(crate) fn new((region, identity): (RawFd, &'static ProcessIdentity)) -> Self {
        let (table, ports, published, parent) = Default::default();
        Self { region, identity, table, ports, published, parent }
    }
}

/// What kind of thing is wrong, after MPI's error classes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum ConnectClass {
    Port,
    Name,
    Service,
    Spawn,
    Other,
}

impl ConnectClass {
    fn because(self, sentence: impl fmt::Display) -> ConnectError {
        ConnectError::Failed(self, sentence.to_string())
    }

    /// For a port or a service of this name.
    fn of(self, name: &[u8], cause: impl fmt::Display) -> ConnectError {
        let what = if self == Self::Port { "port" } else { "service" };
        self.because(format_args!("{what} {:?}: {cause}", String::from_utf8_lossy(name)))
    }
}

/// Why a call that involves another job has failed.
pub enum ConnectError {
    /// With a sentence.
    Failed(ConnectClass, String),
    /// In the core.
    Core(Error),
}

impl fmt::Display for ConnectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(_, sentence) => f.write_str(sentence),
            Self::Core(error) => error.fmt(f),
        }
    }
}

rondo_core::impl_error!(ConnectError);

impl Process {
    /// Opens a port, and gives its name. Other nodes can reach it at `host`, or at the host that the
    /// settings give. `number` is its TCP port there, or 0 for any.
    pub fn open_port(&self, host: Option<&str>, number: u16) -> Result<String, ConnectError> {
        let host = host.map(str::to_owned).or_else(|| self.job().port_address(number != 0));
        let port = Port::open(host.as_deref().map(|host| (host, number))).map_err(|error| {
            let place = host.map(|host| format!(" at {host}:{number}")).unwrap_or_default();
            ConnectClass::Port.because(format_args!("cannot listen{place}: {error}"))
        })?;
        let name = port.name.clone();
        lock(&self.connections.ports).insert(name.clone(), Arc::new(port));
        Ok(name)
    }

    /// Closes a port. Those who wait there get an error.
    pub fn close_port(&self, name: &str) -> Result<(), ConnectError> {
        let port = lock(&self.connections.ports).remove(name);
        port.map(|port| port.close()).ok_or_else(|| not_open(name))
    }

    /// Waits for the next caller at a port of this process.
    pub fn await_caller(&self, name: &str) -> Result<SocketBridge, ConnectError> {
        let port =
            lock(&self.connections.ports).get(name).cloned().ok_or_else(|| not_open(name))?;
        let caller = port.accept(self.job().settings(), None, None);
        let caller = caller.map_err(|error| ConnectClass::Port.of(name.as_bytes(), error))?;
        caller.ok_or_else(|| not_open(name))
    }

    /// Calls at a port, and waits for at most `limit` to be accepted.
    pub fn call_port(
        &self,
        name: &str,
        limit: Option<Duration>,
    ) -> Result<SocketBridge, ConnectError> {
        let stream = port::call(name, self.job().settings(), limit);
        stream.map_err(|cause| ConnectClass::Port.of(name.as_bytes(), cause))
    }

    /// Greets the process at the other end of the program's socket.
    pub fn join_socket(&self, socket: BorrowedFd) -> Result<SocketBridge, ConnectError> {
        let failed = |cause: &dyn fmt::Display| {
            ConnectClass::Other.because(format_args!("cannot use the socket: {cause}"))
        };
        let stream =
            SocketBridge::new(socket.try_clone_to_owned().map_err(|error| failed(&error))?);
        let greeted = stream.greet(self.job().settings(), None).map_err(|error| failed(&error))?;
        greeted.and(Ok(stream)).map_err(|cause| failed(&cause))
    }

    /// An intercommunicator between `comm` and the group at the other end of its root's bridge. If the
    /// root has none, the other ranks get an error of the kind `class`.
    pub fn meet(
        &'static self,
        (comm, root): (&Communicator, u32),
        mut socket: Option<SocketBridge>,
        class: ConnectClass,
    ) -> Result<Communicator, ConnectError> {
        self.runtime.waiter().helper.expect_other_jobs(&self.runtime);
        let (mut linker, bridge) =
            (Linker::new(self), socket.as_mut().map(|it| it as &mut dyn Bridge));
        let met = self.runtime.meet((comm, root), bridge, Some(&mut linker));
        met.map_err(|error| {
            match (linker.failure.take(), socket.and_then(|socket| socket.failure), error) {
                (Some(failure), ..) => class.because(failure),
                (_, Some(cause), _) => class
                    .because(format_args!("the connection to the other root has failed: {cause}")),
                (.., Error::Group(GroupError::NoContact(_))) => {
                    class.because(format_args!("it has failed on the root, rank {root}"))
                }
                (.., Error::Group(GroupError::NoLink)) => class.because(error),
                _ => ConnectError::Core(error),
            }
        })
    }

    /// As [`Runtime::connect`](rondo_core::runtime::Runtime::connect), for groups of any jobs.
    pub fn connect_groups(
        &'static self,
        (local, leader): (&Communicator, u32),
        bridge: Option<(&Communicator, u32, Tag)>,
    ) -> Result<Communicator, ConnectError> {
        let mut linker = Linker::new(self);
        let met = self.runtime.connect_with(local, leader, bridge, Some(&mut linker));
        met.map_err(|error| {
            linker
                .failure
                .take()
                .map_or(ConnectError::Core(error), |it| ConnectClass::Other.because(it))
        })
    }

    /// See [`Runtime::disconnect`](rondo_core::runtime::Runtime::disconnect).
    pub fn disconnect(&'static self, comm: Communicator) -> Result<(), Error> {
        self.runtime.disconnect(comm, &mut Linker::new(self))
    }

    /// Waits for the connected processes on other nodes to finish too.
    pub(crate) fn finish_links(&'static self) -> Result<(), Error> {
        if lock(&self.connections.table).links.is_empty() {
            return Ok(());
        }
        self.runtime.finish_links(&mut Linker::new(self))
    }

    /// Connects a job that has been spawned to its parents. All ranks call it.
    pub(crate) fn meet_parents(&'static self) -> Result<(), ConnectError> {
        let Some(port) = self.job().parent_port() else { return Ok(()) };
        let socket = (self.job().rank() == 0).then(|| self.call_port(port, None)).transpose();
        let (socket, failure) =
            socket.map_or_else(|error| (None, Err(error)), |socket| (socket, Ok(())));
        let parent = self.meet((self.runtime.world(), 0), socket, ConnectClass::Port);
        *lock(&self.connections.parent) = Some(failure.and(parent)?);
        Ok(())
    }

    /// The intercommunicator to the processes that have spawned this job. It is given once.
    pub fn take_parent(&self) -> Option<Communicator> {
        lock(&self.connections.parent).take()
    }
}

fn not_open(name: &str) -> ConnectError {
    ConnectClass::Port.of(name.as_bytes(), "this process has no such port open")
}
