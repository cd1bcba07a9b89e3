//! A rank's connection to a launcher that speaks PMI-1.

use std::net::TcpStream;
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fmt, io, thread};

use rondo_core::pmi::{Message, parse_mapping};

use super::exit_report;
use super::launcher::{Launcher, Placement};
use crate::job::RANK_TAKEN;
use crate::job::error::{Cannot, JobError};
use crate::job::hang::Query;
use crate::job::os::socket::{self, Lines};
use crate::job::os::{self, check, own};

/// The hexadecimal digits in one value. Hydra and Slurm take lines of 1,024 bytes.
const PIECE: usize = 512;
/// Slurm sends the process mapping in one line of any length. At worst that has a block
/// `(node,nodes,ranks),` for each rank, which is shorter than this.
const MAPPING_BYTES_PER_RANK: usize = 40;

/// A PMI-1 client.
pub(super) struct Pmi {
    pub socket: OwnedFd,
    /// Held from a request to its reply. An abort is sent without it.
    replies: Mutex<Inbox>,
    /// The name of the job's key-value space.
    space: String,
    rank: u32,
    size: u32,
    /// Whether the launcher is Rondo's own, which understands more than PMI-1.
    pub native: bool,
    /// The name that Rondo's launcher listens under.
    pub name: String,
    finished: AtomicBool,
}

impl Pmi {
    /// Connects to the launcher that the environment names, if there is one.
    pub fn connect() -> Result<Option<Self>, JobError> {
        let mut pmi = if env::var_os("PMI_FD").is_some() {
            let socket = inherit(variable("PMI_FD")?)
                .cannot("use PMI_FD, which a wrapper of the program may have closed")?;
            Self { rank: variable("PMI_RANK")?, size: variable("PMI_SIZE")?, ..Self::new(socket) }
        } else if let Ok(port) = env::var("PMI_PORT") {
            Self::dial(&port, variable("PMI_ID")?)?
        } else {
            return Ok(None);
        };
        if pmi.rank >= pmi.size {
            let (rank, size) = (pmi.rank, pmi.size);
            return Err(JobError::new(format!("the launcher made this rank {rank} of {size}")));
        }
        // Rondo's launcher has one version and one space, which saves each rank two round trips.
        if !pmi.native {
            pmi.replies().lines.allow_more(pmi.size as usize * MAPPING_BYTES_PER_RANK);
            pmi.call(format_args!("init pmi_version=1 pmi_subversion=1"), "response_to_init")?;
            let reply = pmi.call(format_args!("get_my_kvsname"), "my_kvsname")?;
            pmi.space = field(&reply, "kvsname")?;
        }
        Ok(Some(pmi))
    }

    fn new(socket: OwnedFd) -> Self {
        let (replies, space, name, finished) = Default::default();
        Self { socket, replies, space, name, rank: 0, size: 0, native: false, finished }
    }

    /// `port` is `HOST:PORT`, or `@NAME` for the abstract socket of Rondo's launcher.
    pub fn dial(port: &str, id: u32) -> Result<Self, JobError> {
        let name = port.strip_prefix('@');
        let socket = match name {
            Some(name) => socket::connect(name).map(OwnedFd::from),
            None => TcpStream::connect(port).map(OwnedFd::from),
        };
        let mut pmi = Self::new(socket.cannot(format_args!("reach the launcher at {port}"))?);
        (pmi.rank, pmi.size) = pmi.introduce(id)?;
        Ok(Self { native: name.is_some(), name: name.unwrap_or_default().into(), ..pmi })
    }

    /// Says which of the launcher's processes this is, and learns its rank and the job's size.
    fn introduce(&self, id: u32) -> Result<(u32, u32), JobError> {
        self.call(format_args!("initack pmiid={id}"), "initack")?;
        let next = || self.replies().receive(&self.socket, "set");
        let (size, rank, _debug) = (next()?, next()?, next()?);
        Ok((field(&rank, "rank")?, field(&size, "size")?))
    }

    fn replies(&self) -> MutexGuard<'_, Inbox> {
        self.replies.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends a command that has no reply.
    pub fn send(&self, command: fmt::Arguments) -> Result<(), JobError> {
        socket::send_line(&self.socket, format_args!("cmd={command}"))
            .cannot("write to the launcher")
    }

    /// Sends a command, and returns the line of its reply, which must be called `reply`.
    pub fn call(&self, command: fmt::Arguments, reply: &str) -> Result<String, JobError> {
        let mut replies = self.replies();
        self.send(command)?;
        replies.receive(&self.socket, reply)
    }

    /// As [`Pmi::call`], for a request of many lines.
    pub fn call_with_lines(&self, request: &str, reply: &str) -> Result<(), JobError> {
        let mut replies = self.replies();
        socket::send(&self.socket, request.as_bytes()).cannot("write to the launcher")?;
        replies.receive(&self.socket, reply).map(drop)
    }

    /// The launcher's latest query, if one has come that is not yet answered.
    pub fn take_query(&self) -> Result<Option<Query>, JobError> {
        if self.finished.load(Ordering::Relaxed) {
            // No query will come, so nobody would report that this wait has no end.
            return Err(JobError::new("a call waits for other ranks after MPI has finished"));
        }
        let mut inbox = self.replies();
        match inbox.next(&self.socket, false)? {
            Some(line) => Err(unexpected(&line)),
            None => Ok(inbox.query.take()),
        }
    }

    /// The text that is stored under `key`.
    pub fn text(&self, key: &str) -> Result<String, JobError> {
        let reply =
            self.call(format_args!("get kvsname={} key={key}", self.space), "get_result")?;
        field(&reply, "value")
    }

    /// This rank's placement by the process mapping. A launcher leaves that out when it is too
    /// irregular to fit in a value.
    fn mapped_placement(&self) -> Option<Placement> {
        let mut nodes = vec![0; self.size as usize];
        parse_mapping(&self.text("PMI_process_mapping").ok()?, &mut nodes).ok()?;
        let own = &nodes[self.rank as usize];
        let leader = nodes.iter().position(|node| node == own)? as u32;
        Some(Placement { leader, ranks: nodes.iter().filter(|node| *node == own).count() as u32 })
    }
}

impl Launcher for Pmi {
    fn rank(&self) -> u32 {
        self.rank
    }

    fn size(&self) -> u32 {
        self.size
    }

    fn placement(&self) -> Result<Placement, JobError> {
        if self.native {
            return Ok(Placement { leader: 0, ranks: self.size });
        }
        let by_name = || Placement::by_name(self, os::host_name().as_bytes());
        let placement = self.mapped_placement().map_or_else(by_name, Ok)?;
        self.replies().lines.allow_more(0);
        exit_report::arrange(self.socket.as_fd(), self.size)
            .cannot("start /bin/sh, which ends the job if this rank dies")?;
        Ok(placement)
    }

    /// The bytes become pieces of text, each of which ends in `+` if another follows.
    fn put(&self, key: &str, bytes: &[u8]) -> Result<(), JobError> {
        let (digits, space, rank) = (hex::encode(bytes), &self.space, self.rank);
        let last = digits.len() / PIECE;
        for index in 0..=last {
            let rest = &digits[index * PIECE..];
            let (piece, end) = if index == last { (rest, '.') } else { (&rest[..PIECE], '+') };
            let put = format_args!("kvsname={space} key=rondo-{key}-{rank}-{index} value={piece}");
            self.call(format_args!("put {put}{end}"), "put_result")?;
        }
        Ok(())
    }

    fn barrier(&self) -> Result<(), JobError> {
        self.call(format_args!("barrier_in"), "barrier_out").map(drop)
    }

    fn get(&self, rank: u32, key: &str) -> Result<Vec<u8>, JobError> {
        let mut digits = String::new();
        for index in 0.. {
            digits += &self.text(&format!("rondo-{key}-{rank}-{index}"))?;
            if digits.pop() != Some('+') {
                break;
            }
        }
        hex::decode(digits).map_err(|_| JobError::new(format!("the launcher has garbled {key}")))
    }

    fn appnum(&self) -> Option<u32> {
        field(&self.call(format_args!("get_appnum"), "appnum").ok()?, "appnum").ok()
    }

    fn universe_size(&self) -> Option<u32> {
        field(&self.call(format_args!("get_universe_size"), "universe_size").ok()?, "size").ok()
    }

    fn publish(&self, service: u64, port: Option<&[u8]>) {
        let _ = match port.map(hex::encode) {
            Some(port) => self
                .call(format_args!("publish_name service={service} port={port}"), "publish_result"),
            None => self.call(format_args!("unpublish_name service={service}"), "unpublish_result"),
        };
    }

    fn lookup(&self, service: u64) -> Option<Vec<u8>> {
        let reply =
            self.call(format_args!("lookup_name service={service}"), "lookup_result").ok()?;
        hex::decode(field::<String>(&reply, "port").ok()?).ok()
    }

    fn abort(&self, status: i32) {
        let panic = if self.native && thread::panicking() { " cause=panic" } else { "" };
        let _ = self.send(format_args!("abort exitcode={status}{panic}"));
    }

    /// Rondo's launcher takes `finalize` any number of times. Any other gets it as the process ends.
    fn finish(&self) {
        self.finished.store(true, Ordering::Relaxed);
        if self.native {
            // A launcher that is gone needs no telling.
            let _ = self.call(format_args!("finalize"), "finalize_ack");
        } else {
            exit_report::finished();
        }
    }

    fn rejoin(&self) -> Result<(), JobError> {
        if self.native {
            self.introduce(self.rank)?;
        } else {
            exit_report::running().cannot("start MPI again")?;
        }
        self.finished.store(false, Ordering::Relaxed);
        Ok(())
    }

    fn pmi(&self) -> Option<&Pmi> {
        Some(self)
    }
}

/// The launcher's lines. Its queries come unasked, between the replies, and are set aside.
#[derive(Default)]
struct Inbox {
    lines: Lines,
    query: Option<Query>,
}

impl Inbox {
    fn next(&mut self, socket: &OwnedFd, wait: bool) -> Result<Option<String>, JobError> {
        // A query comes to a rank that waits for a message, so it must cost no allocation.
        let sort = |line: &str| {
            Message::parse(line).ok().and_then(Query::parse).ok_or_else(|| line.to_owned())
        };
        while let Some(next) =
            self.lines.next(socket, wait, sort).cannot("read from the launcher")?
        {
            match next {
                Ok(query) => self.query = Some(query),
                Err(line) => return Ok(Some(line)),
            }
        }
        Ok(None)
    }

    fn receive(&mut self, socket: &OwnedFd, expected: &str) -> Result<String, JobError> {
        let line = self.next(socket, true)?.unwrap_or_default();
        match Message::parse(&line) {
            Ok(reply) if reply.command() == expected && reply.succeeded() => Ok(line),
            _ => Err(unexpected(&line)),
        }
    }
}

pub(super) fn field<T: std::str::FromStr>(line: &str, key: &str) -> Result<T, JobError> {
    Message::parse(line).ok().and_then(|reply| reply.number(key)).ok_or_else(|| unexpected(line))
}

fn unexpected(line: &str) -> JobError {
    JobError::new(match Message::parse(line).ok().and_then(|reply| reply.get("msg")) {
        Some(RANK_TAKEN) => format!(
            "the launcher refused: another process is rank {}; to start a separate job, unset \
             PMI_PORT and PMI_SIZE",
            env::var("PMI_ID").unwrap_or_default()
        ),
        Some(reason) => format!("the launcher refused: {reason}"),
        None => format!("the launcher's reply {:?} is not what PMI-1 calls for", line.trim_end()),
    })
}

fn variable<T: std::str::FromStr>(name: &str) -> Result<T, JobError> {
    let value = env::var(name).unwrap_or_default();
    value.parse().map_err(|_| JobError::new(format!("{name} must be a number, and is {value:?}")))
}

/// A copy of the launcher's socket. The programs that this rank starts get neither.
fn inherit(descriptor: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: any number may be passed to these calls, and the second returns a new descriptor.
    unsafe {
        check(libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC))?;
        own(libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3))
    }
}
