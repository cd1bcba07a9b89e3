//! The root's part in a spawn (MPI 4.1, 11.8.2).

use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use super::port::Port;
use super::{ConnectClass, ConnectError, SocketBridge};
use crate::job::{Order, Program};
use crate::process::Process;

impl Process {
    /// Has `programs` started as one job, and waits for at most `limit` until that has started MPI.
    /// If this fails, none of its processes is left, unless Hydra has them.
    pub fn spawn(
        &'static self,
        programs: &[Program],
        limit: Option<Duration>,
    ) -> Result<SocketBridge, ConnectError> {
        let failed = |error: io::Error| {
            ConnectClass::Spawn.because(match error.kind() {
            io::ErrorKind::TimedOut => format!(
                "the new ranks have not called MPI_Init within {:?} (the info key timeout, or the \
                 setting connect_timeout)",
                limit.unwrap_or_default()
            ),
            _ => format!("cannot wait for the new ranks: {error}"),
        })
        };
        let deadline = limit.map(|limit| Instant::now() + limit);
        let (job, refused) = (self.job(), |error| ConnectClass::Spawn.because(error));
        let by_hydra = job.spawns_by_hydra(programs).map_err(refused)?;
        let host = job.port_address(true).filter(|_| by_hydra);
        let port = Port::open(host.as_deref().map(|host| (host, 0))).map_err(failed)?;
        let order = match by_hydra {
            true => job.order_from_hydra(programs, &port.name).map(|()| None),
            false => job.order(programs, &port.name).map(Some),
        };
        let order = order.map_err(refused)?;
        match port
            .accept(job.settings(), order.as_ref().map(AsFd::as_fd), deadline)
            .map_err(failed)?
        {
            Some(stream) => {
                order.into_iter().for_each(Order::confirm);
                Ok(stream)
            }
            None => Err(ConnectClass::Spawn.because(order.map(Order::failure).unwrap_or_default())),
        }
    }
}
