//! Serves PMI-1 to the ranks.

use std::collections::HashMap;
use std::os::unix::net::UnixStream;

use libc::pid_t;
use rondo_core::pmi::Message;

use crate::job::hang::Answer;
use crate::job::os::child::Image;
use crate::job::os::socket::{self, Lines};
use crate::job::{RANK_TAKEN, order};

/// How far a rank has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Membership {
    Absent,
    Joined,
    Finalized,
}

/// What the supervisor needs to hear of a rank.
pub(super) enum Notification {
    /// This process is the rank, whatever wrappers are around it.
    Joined(pid_t),
    /// It has answered the query of this round.
    Answered(u64, Answer),
    /// It has made a connection for an [order](crate::job::order), which the server has let go of.
    Ordered(UnixStream, Vec<(u32, Image)>),
    Aborted {
        status: u8,
        panicked: bool,
    },
    /// It hung up without finalizing.
    Lost,
}

struct Connection {
    stream: UnixStream,
    process: pid_t,
    lines: Lines,
    rank: Option<usize>,
}

struct Member {
    membership: Membership,
    connection: Option<usize>,
    program: usize,
}

pub(super) struct Server {
    connections: Vec<Option<Connection>>,
    members: Vec<Member>,
    values: HashMap<String, String>,
    waiting: Vec<usize>,
}

impl Server {
    /// `programs` has the number of each rank's program.
    pub fn new(programs: &[usize]) -> Self {
        let member =
            |&program| Member { membership: Membership::Absent, connection: None, program };
        let mapping = ("PMI_process_mapping".into(), format!("(vector,(0,1,{}))", programs.len()));
        let members = programs.iter().map(member).collect();
        Self { connections: Vec::new(), members, values: [mapping].into(), waiting: Vec::new() }
    }

    /// Takes a connection from `process`, and returns its number.
    pub fn admit(&mut self, stream: UnixStream, process: pid_t) -> usize {
        let (id, mut lines) = (self.next_connection(), Lines::default());
        lines.allow_more(order::MOST_BYTES);
        self.connections.resize_with(self.connections.len().max(id + 1), || None);
        self.connections[id] = Some(Connection { stream, process, lines, rank: None });
        id
    }

    pub fn next_connection(&self) -> usize {
        self.connections.iter().position(Option::is_none).unwrap_or(self.connections.len())
    }

    pub fn membership(&self, rank: usize) -> Membership {
        self.members[rank].membership
    }

    /// A rank's connection, from when it joins until it finalizes or is lost.
    pub fn connection(&self, rank: usize) -> Option<usize> {
        self.members[rank].connection
    }

    pub fn process(&self, rank: usize) -> Option<pid_t> {
        Some(self.connections[self.connection(rank)?].as_ref()?.process)
    }

    /// The ranks in the barrier of start-up.
    pub fn waiting(&self) -> &[usize] {
        &self.waiting
    }

    /// Sends a line to a rank. If the rank is gone, `serve` will find out.
    pub fn tell(&self, rank: usize, line: &str) {
        if let Some(connection) = self.connection(rank).and_then(|id| self.connections[id].as_ref())
        {
            let _ = socket::send_line(&connection.stream, line);
        }
    }

    /// Answers what has arrived on a connection, up to the first piece of news about its rank.
    pub fn serve(&mut self, id: usize) -> Option<(usize, Notification)> {
        loop {
            let connection = self.connections[id].as_mut()?;
            let rank = connection.rank;
            let line =
                connection.lines.next(&connection.stream, false, str::to_owned).transpose()?;
            let notification = match (line.as_deref().map(Message::parse), rank) {
                (Ok(Ok(request)), None) => self.introduce(id, request),
                (Ok(Ok(request)), Some(rank)) => {
                    self.answer(rank, request).map(|notification| (rank, notification))
                }
                _ => {
                    self.connections[id] = None;
                    self.members[rank?].connection = None;
                    Some((rank?, Notification::Lost))
                }
            };
            if notification.is_some() {
                return notification;
            }
        }
    }

    fn introduce(&mut self, id: usize, request: Message) -> Option<(usize, Notification)> {
        let mut connection = self.connections[id].take()?;
        if request.command() == "spawn" {
            return Some((0, Notification::Ordered(connection.stream, order::parse(request)?)));
        }
        connection.lines.allow_more(0);
        let size = self.members.len();
        let rank = request.number("pmiid").filter(|_| request.command() == "initack");
        let rank: usize = rank.filter(|rank| *rank < size)?;
        if self.members[rank].membership == Membership::Joined {
            let refusal = format!("cmd=initack rc=-1 msg={RANK_TAKEN}");
            let _ = socket::send_line(&connection.stream, refusal);
            return None;
        }
        let process = connection.process;
        connection.rank = Some(rank);
        self.connections[id] = Some(connection);
        (self.members[rank].membership, self.members[rank].connection) =
            (Membership::Joined, Some(id));
        let reply =
            format!("cmd=initack\ncmd=set size={size}\ncmd=set rank={rank}\ncmd=set debug=0");
        self.tell(rank, &reply);
        Some((rank, Notification::Joined(process)))
    }

    fn answer(&mut self, rank: usize, request: Message) -> Option<Notification> {
        let text = |key| request.get(key).unwrap_or_default();
        let reply = match request.command() {
            "init" => "response_to_init pmi_version=1 pmi_subversion=1 rc=0".into(),
            "get_my_kvsname" => "my_kvsname rc=0 kvsname=rondo".into(),
            "get_appnum" => format!("appnum rc=0 appnum={}", self.members[rank].program),
            "put" => {
                self.values.insert(text("key").into(), text("value").into());
                "put_result rc=0".into()
            }
            "get" => match self.values.get(text("key")) {
                Some(value) => format!("get_result rc=0 value={value}"),
                None => format!("get_result rc=-1 msg=key_{}_not_found", text("key")),
            },
            "barrier_in" => {
                self.enter_barrier(rank);
                return None;
            }
            "finalize" => {
                self.tell(rank, "cmd=finalize_ack rc=0");
                self.members[rank].membership = Membership::Finalized;
                // The connection stays open, so that the process can introduce itself again.
                self.connections[self.members[rank].connection.take()?].as_mut()?.rank = None;
                return None;
            }
            "state" => {
                return Answer::parse(request)
                    .map(|(round, state)| Notification::Answered(round, state));
            }
            "abort" => {
                let status = request.number("exitcode").unwrap_or(1);
                return Some(Notification::Aborted { status, panicked: text("cause") == "panic" });
            }
            other => format!("{other}_result rc=-1 msg=unknown_command"),
        };
        self.tell(rank, &format!("cmd={reply}"));
        None
    }

    fn enter_barrier(&mut self, rank: usize) {
        self.waiting.push(rank);
        if self.waiting.len() == self.members.len() {
            for rank in std::mem::take(&mut self.waiting) {
                self.tell(rank, "cmd=barrier_out rc=0");
            }
        }
    }
}
