//! The supervisor's part in a spawn: worlds that come and go.

use std::io;
use std::os::unix::net::{UnixListener, UnixStream};

use super::world::World;
use super::{JobStage, LauncherEvent, Supervisor};
use crate::job::error::{Cannot, JobError};
use crate::job::launch::failure::JobFailure;
use crate::job::launch::server::Server;
use crate::job::launch::spawn::Spawner;
use crate::job::os::child::Image;
use crate::job::os::socket;

impl Supervisor {
    /// Adds a world whose ranks have yet to be started, and gives the number of its rank 0.
    pub(super) fn add_world(
        &mut self,
        listener: UnixListener,
        spawner: Option<Spawner>,
    ) -> io::Result<usize> {
        let programs = spawner.as_ref().map_or(&[0][..], Spawner::programs);
        let numbers = self.next_number..self.next_number + programs.len();
        listener.set_nonblocking(true)?;
        self.poller.add(&listener, LauncherEvent::Caller(numbers.start))?;
        let world = World {
            numbers: numbers.clone(),
            serial: self.spawned,
            server: Server::new(programs),
            is_host: spawner.is_none(),
            spawner,
            listener,
            ranks: Vec::new(),
            order: None,
        };
        self.worlds.insert(numbers.start, world);
        (self.next_number, self.spawned) = (numbers.end, self.spawned + 1);
        numbers.clone().for_each(|number| self.rounds.forget(number));
        Ok(numbers.start)
    }

    pub(super) fn take_order(&mut self, order: UnixStream, programs: Vec<(u32, Image)>) {
        match self.begin_spawn(programs) {
            Ok(first) => {
                self.poller.rename(&order, LauncherEvent::Order(first));
                self.worlds.entry(first).and_modify(|world| world.order = Some(order));
            }
            Err(error) => _ = socket::send(&order, error.to_string().as_bytes()),
        }
    }

    fn begin_spawn(&mut self, programs: Vec<(u32, Image)>) -> Result<usize, JobError> {
        if self.stage != JobStage::Running {
            return Err(JobError::new("the launcher is ending the job"));
        }
        let size: u64 = programs.iter().map(|(ranks, _)| u64::from(*ranks)).sum();
        let running: usize = self.worlds.values().map(|world| world.numbers.len()).sum();
        self.launch.make_room(size, running as u64)?;
        let (listener, port) = socket::listen().cannot("listen for the ranks")?;
        let spawner = Spawner::new(programs, &port, self.next_number);
        self.add_world(listener, Some(spawner)).cannot("listen for the ranks")
    }

    /// Ends a world whose spawn has not been confirmed, and says whether it was one.
    pub(super) fn refuse_order(
        &mut self,
        first: usize,
        why: impl FnOnce(&World) -> String,
    ) -> bool {
        let Some(world) = self.worlds.get_mut(&first) else { return true };
        if world.is_on_order() == Some(false) {
            return false;
        }
        let (sentence, order) = (why(world), world.order.take());
        // The rank hears of it only when the processes are gone.
        self.remove_world(first);
        order.inspect(|order| _ = socket::send(order, sentence.as_bytes()));
        true
    }

    /// The rank that has placed the order has confirmed it, or hung up.
    pub(super) fn hear_order(&mut self, first: usize) {
        if self.worlds.get_mut(&first).is_some_and(|world| world.is_on_order().is_none()) {
            self.remove_world(first);
        }
    }

    /// Forgets the spawned worlds that have ended well, so that nothing grows with their number.
    pub(super) fn remove_ended_worlds(&mut self) {
        let blamed = self.failure.as_ref().and_then(JobFailure::culprit);
        let has_ended = |world: &&World| {
            world.serial != 0
                && !(world.is_starting() || world.has_life(false))
                && blamed.is_none_or(|number| !world.numbers.contains(&number))
        };
        let ended = self.worlds.values().filter(has_ended).map(|world| world.numbers.start);
        ended.collect::<Vec<_>>().into_iter().for_each(|first| self.remove_world(first));
    }

    fn remove_world(&mut self, first: usize) {
        let numbers = self.worlds.remove(&first).map(|world| world.numbers);
        numbers.into_iter().flatten().for_each(|number| self.rounds.note_exit(number));
    }
}
