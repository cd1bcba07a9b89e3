//! Starting more processes (MPI 4.1, 11.8).

use std::io;
use std::process::Command;

use rondo_core::runtime::Communicator;

use super::World;
use crate::connect::{ConnectClass, SocketBridge};
use crate::job::Program;
use crate::{Comm, InterComm};

impl World {
    /// Starts `ranks` processes as a job of their own, and gives an intercommunicator to them once they
    /// have called [`init`](crate::init). All ranks call it, and it fails on all or on none.
    ///
    /// Only rank 0's arguments count. Of `command`, those are the program, its arguments, its directory
    /// and the variables that it sets.
    pub fn spawn(&self, ranks: u32, command: &Command) -> io::Result<InterComm> {
        let (runtime, comm) = self.raw();
        runtime.as_call(&"spawn", || {
            let started = (self.rank() == 0).then(|| self.start(ranks, command)).transpose();
            // A root that has failed still takes part, so that the others fail too.
            let (bridge, started) = started.map_or_else(|it| (None, Err(it)), |it| (it, Ok(())));
            let met = self.process.meet((comm, 0), bridge, ConnectClass::Spawn);
            started?;
            let met = met.map_err(|error| io::Error::other(format!("cannot spawn: {error}")))?;
            Ok(self.typed(met).expect("two jobs meet in an intercommunicator"))
        })
    }

    /// The intercommunicator to the job that has spawned this one, if one has.
    pub fn parent(&self) -> Option<InterComm> {
        self.typed(self.parent.clone()?)
    }

    fn start(&self, ranks: u32, command: &Command) -> io::Result<SocketBridge> {
        let mut program = Program::new(ranks, command.get_program()).args(command.get_args());
        for (name, value) in command.get_envs() {
            let refusal = || format!("cannot spawn without {name:?}: variables can only be set");
            let value =
                value.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, refusal()))?;
            program = program.env(name, value);
        }
        let program = command.get_current_dir().into_iter().fold(program, Program::directory);
        let limit = self.process.runtime.settings().connections.connect_timeout;
        self.process.spawn(&[program], limit).map_err(|error| io::Error::other(error.to_string()))
    }

    fn typed(&self, comm: Communicator) -> Option<InterComm> {
        // SAFETY: the process has one runtime.
        unsafe { Comm::from_raw(&self.process.runtime, comm) }.as_inter()
    }
}
