//! Starting more processes, and parting from them (MPI 4.1, 11.8 and 11.10.4).

use std::io;
use std::process::Command;

use rondo_core::runtime::Communicator;

use super::World;
use crate::connect::{ConnectClass, SocketBridge};
use crate::job::Program;
use crate::thread::lock;
use crate::{Comm, Error, InterComm};

impl World {
    /// Starts `ranks` processes as a job of their own, and gives an intercommunicator to them once they
    /// have called [`init`](crate::init). All ranks call it, and it fails on all or on none.
    ///
    /// Only rank 0's arguments count. Of `command`, those are the program, its arguments, its directory
    /// and the variables that it sets.
    pub fn spawn(&self, ranks: u32, command: &Command) -> io::Result<InterComm> {
        self.spawn_multiple(&[(ranks, command)])
    }

    /// As [`World::spawn`], for one job of several programs, each with its number of ranks. They get their
    /// ranks in this order.
    pub fn spawn_multiple(&self, commands: &[(u32, &Command)]) -> io::Result<InterComm> {
        let (runtime, comm) = self.raw();
        runtime.as_call(&"spawn", || {
            let started = (self.rank() == 0).then(|| self.start(commands)).transpose();
            // A root that has failed still takes part, so that the others fail too.
            let (bridge, started) = started.map_or_else(|it| (None, Err(it)), |it| (it, Ok(())));
            let met = self.process.meet((comm, 0), bridge, ConnectClass::Spawn);
            started?;
            let met = met.map_err(|error| io::Error::other(format!("cannot spawn: {error}")))?;
            Ok(self.typed(met).expect("two jobs meet in an intercommunicator"))
        })
    }

    /// The intercommunicator to the job that has spawned this one, if one has and it is still connected.
    pub fn parent(&self) -> Option<InterComm> {
        self.typed(lock(&self.parent).clone()?)
    }

    /// Frees `comm`, and drops the links to those of its processes that this one shares no other
    /// communicator or handle with. All ranks of both groups call it. A [`Group`](crate::Group) does not
    /// keep a link, and its members from another job mean nothing once theirs are gone.
    pub fn disconnect(&self, comm: InterComm) -> Result<(), Error> {
        let inner = comm.raw().1.clone();
        drop(comm);
        lock(&self.parent).take_if(|parent| parent.context() == inner.context());
        self.process.runtime.as_call(&"disconnect", || self.process.disconnect(inner))
    }

    fn start(&self, commands: &[(u32, &Command)]) -> io::Result<SocketBridge> {
        if commands.is_empty() {
            return Err(refusal("cannot spawn: the list of programs is empty".into()));
        }
        let programs = commands.iter().map(|&(ranks, command)| program(ranks, command));
        let programs = programs.collect::<io::Result<Vec<_>>>()?;
        let limit = self.process.runtime.settings().connections.connect_timeout;
        self.process.spawn(&programs, limit).map_err(|error| io::Error::other(error.to_string()))
    }

    fn typed(&self, comm: Communicator) -> Option<InterComm> {
        // SAFETY: the process has one runtime.
        unsafe { Comm::from_raw(&self.process.runtime, comm) }.as_inter()
    }
}

fn program(ranks: u32, command: &Command) -> io::Result<Program> {
    let name = command.get_program();
    if ranks == 0 {
        return Err(refusal(format!("cannot spawn 0 ranks of {name:?}: it needs at least 1")));
    }
    let mut program = Program::new(ranks, name).args(command.get_args());
    for (name, value) in command.get_envs() {
        let unset = || refusal(format!("cannot spawn without {name:?}: variables can only be set"));
        program = program.env(name, value.ok_or_else(unset)?);
    }
    Ok(command.get_current_dir().into_iter().fold(program, Program::directory))
}

fn refusal(why: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, why)
}
