//! The processes of one `MPI_COMM_WORLD`: the launcher's first job, or one that a rank has spawned.

use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::ExitStatus;

use libc::pid_t;

use crate::job::launch::server::{Membership, Server};
use crate::job::launch::spawn::{RankProcess, Spawner};

pub(super) struct StartedRank {
    pub process: RankProcess,
    /// How the process ended.
    pub exit: Option<ExitStatus>,
    /// Whether it ended before the launcher sent it a signal to.
    pub unprompted: bool,
    /// The process that last joined as this rank. It joins anew each time that it starts MPI.
    pub joined: Option<pid_t>,
}

pub(super) struct World {
    /// The launcher numbers the ranks of all its worlds in one series.
    pub numbers: Range<usize>,
    /// Counts the spawned worlds from 1.
    pub serial: usize,
    /// The world of the process that runs the launcher has none.
    pub spawner: Option<Spawner>,
    pub listener: UnixListener,
    pub server: Server,
    /// Those that have been started.
    pub ranks: Vec<StartedRank>,
    /// The [order](crate::job::order) that it is started on, until that is confirmed.
    pub order: Option<UnixStream>,
    /// Whether the process that runs the launcher is this world, and has not begun to exit.
    pub is_host: bool,
}

impl World {
    pub fn is_starting(&self) -> bool {
        self.spawner.is_some() && self.ranks.len() < self.numbers.len()
    }

    /// A rank may outlive its wrapper. Once killed it is not waited for, because a daemon that it
    /// has forked may hold its connection open.
    pub fn lives(&self, rank: usize, is_killed: bool) -> bool {
        self.ranks.get(rank).is_some_and(|started| {
            started.exit.is_none() || !is_killed && self.server.connection(rank).is_some()
        })
    }

    pub fn has_life(&self, is_killed: bool) -> bool {
        (0..self.ranks.len()).any(|rank| self.lives(rank, is_killed))
    }

    /// Whether its order has yet to be confirmed, or `None` if that has been given up.
    pub fn is_on_order(&mut self) -> Option<bool> {
        match self.order.as_mut().map(|order| order.read(&mut [0])) {
            Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => Some(true),
            Some(Ok(0) | Err(_)) => None,
            Some(Ok(_)) | None => {
                self.order = None;
                Some(false)
            }
        }
    }

    /// "spawned job 2 (./worker)", for any world but the first.
    pub fn title(&self, rank: usize) -> Option<String> {
        let name = self.spawner.as_ref()?.name(rank);
        (self.serial != 0).then(|| format!("spawned job {} ({name})", self.serial))
    }

    /// What a message calls a rank.
    pub fn name(&self, rank: usize) -> String {
        format!("rank {rank}{}", self.title(rank).map(|it| format!(" of {it}")).unwrap_or_default())
    }

    /// How far a rank came, and how its process ended unless that was still running.
    pub fn end(&self, rank: usize) -> (Membership, Option<ExitStatus>) {
        let started = self.ranks.get(rank).filter(|started| started.unprompted);
        (self.server.membership(rank), started.and_then(|started| started.exit))
    }
}
