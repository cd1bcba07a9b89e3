//! Requests of several steps, and the kinds of them that messages have.

use std::cell::Cell;
use std::rc::Rc;

use rondo_core::arguments::ArgumentError;
use rondo_core::runtime::request::*;
use rondo_core::runtime::{Buffer, Runtime, SendMode};
use rondo_core::seam::Shell;
use rondo_core::{Collectives, Comm, Error, Status, Sum, Tag};
use rondo_sim::job::{Setup, Simulation, Wire};

use crate::setup::start;

const QUESTION: Tag = Tag(1);
const ANSWER: Tag = Tag(2);

fn jobs() -> impl Iterator<Item = Simulation> {
    (0..40).map(|seed| {
        let mut setup = Setup::new(2);
        if seed % 2 == 0 {
            setup.wire = Wire::SharedMemory;
        }
        start(&setup, seed)
    })
}

fn buffer(word: &Cell<u64>) -> Buffer {
    Buffer::contiguous(word.as_ptr().cast(), 8)
}

/// A kind such as a new chapter would add: it answers so many numbers with their squares.
struct Server {
    /// Two for each question.
    steps: Cell<u32>,
    word: Cell<u64>,
    _witness: Rc<()>,
}

impl Server {
    fn new(questions: u32, witness: &Rc<()>) -> Self {
        Self { steps: Cell::new(2 * questions), word: Cell::new(0), _witness: witness.clone() }
    }
}

impl<S: Shell> RequestKind<S> for Server {
    fn start(&self, runtime: &Runtime<S>) -> Result<Step, Error> {
        // SAFETY: a kind stays where it is until its request has completed.
        unsafe { runtime.irecv(runtime.world(), None, Some(QUESTION), &buffer(&self.word)) }
            .map(Step::Await)
    }

    fn resume(&self, runtime: &Runtime<S>, status: Status) -> Result<Step, Error> {
        let status = status.check()?;
        self.steps.update(|steps| steps - 1);
        match self.steps.get() {
            0 => Ok(Step::Done(Completion::Empty)),
            steps if steps % 2 == 0 => self.start(runtime),
            _ => {
                self.word.update(|word| word * word);
                let (world, word) = (runtime.world(), buffer(&self.word));
                // SAFETY: as in `start`.
                unsafe { runtime.isend(world, status.source, ANSWER, &word, SendMode::Synchronous) }
                    .map(Step::Await)
            }
        }
    }
}

fn ask<S: Shell>(world: &Comm<S>, number: u64) {
    let mut square = [0u64];
    world.send(&[number], 0, QUESTION).unwrap();
    world.recv(&mut square, 0, ANSWER).unwrap();
    assert_eq!(square, [number * number]);
}

#[test]
fn a_new_kind_is_advanced_by_every_call_that_polls() {
    for job in jobs() {
        let ran = job.run(|runtime| {
            let (world, witness) = (Comm::world(runtime), Rc::new(()));
            let serves = world.rank() == 0;
            let server = serves.then(|| Request::new(runtime, Server::new(5, &witness)).unwrap());
            // Each call of rank 0 ends only after its server has answered. The second allreduce
            // would be a replay.
            for number in [3, 4] {
                if !serves {
                    ask(&world, number);
                }
                world.allreduce(&[1u8], &mut [0], Sum).unwrap();
            }
            if let Some(server) = server {
                world.recv(&mut [0u8], 1, Tag(0)).unwrap();
                while world.try_probe(1, Tag(0)).unwrap().is_none() {}
                assert_eq!(server.wait(runtime), Ok(Some(Completion::Empty)));
                assert_eq!(server.wait(runtime), Ok(None));
            } else {
                for number in [5, 6, 7] {
                    ask(&world, number);
                    world.send(&[0u8], 0, Tag(0)).unwrap();
                }
            }
            Rc::strong_count(&witness)
        });
        assert_eq!(ran.unwrap(), [1, 1]);
    }
}

#[test]
fn a_detached_request_runs_to_its_end_before_the_job_does() {
    for job in jobs() {
        let ran = job.run(|runtime| {
            let (world, witness) = (Comm::world(runtime), Rc::new(()));
            if world.rank() == 0 {
                let server = Request::new(runtime, Server::new(2, &witness)).unwrap();
                // SAFETY: it is dropped at once.
                unsafe { server.detach(runtime) }.unwrap();
                drop(server);
                assert_eq!(Rc::strong_count(&witness), 2);
            } else {
                [8, 9].into_iter().for_each(|number| ask(&world, number));
            }
            runtime.finish().unwrap();
            Rc::strong_count(&witness)
        });
        assert_eq!(ran.unwrap(), [1, 1]);
    }
}

#[test]
fn the_error_of_a_step_is_the_requests_and_not_the_pollers() {
    rondo_sim::run(1, |world| {
        let runtime = world.raw().0;
        let server = Request::new(runtime, Server::new(1, &Rc::new(())))?;
        world.send(&[0u64; 2], 0, QUESTION)?;
        while !server.is_complete(runtime)? {
            runtime.progress()?;
        }
        let failure = Some(Completion::Failed(Error::Truncated { sent: 16, room: 8 }));
        assert_eq!([server.peek(), server.take(), server.take()], [failure, failure, None]);
        Ok(())
    });
}

#[test]
fn a_detached_exchange_keeps_its_memory_until_both_halves_are_done() {
    rondo_sim::run(1, |world| {
        let ((runtime, comm), words) = (world.raw(), Rc::new([Cell::new(7), Cell::new(0)]));
        let (to, from) = (Some((0, QUESTION)), Some((Some(0), Some(ANSWER))));
        let (send, receive) = ((to, buffer(&words[0])), (from, buffer(&words[1])));
        // SAFETY: the request keeps the words, and is dropped once it is detached.
        unsafe {
            let exchange = Exchange::new(comm, send, receive, Some(words.clone()));
            Request::new(runtime, exchange)?.detach(runtime)?;
        }
        world.recv(&mut [0u64], 0, QUESTION)?;
        assert_eq!(Rc::strong_count(&words), 2);
        world.ssend(&[9u64], 0, ANSWER)?;
        runtime.progress()?;
        assert_eq!((Rc::strong_count(&words), words[1].get()), (1, 9));
        Ok(())
    });
}

#[test]
fn a_persistent_request_starts_only_while_it_is_inactive() {
    rondo_sim::run(1, |world| {
        let ((runtime, comm), word) = (world.raw(), Cell::new(0));
        // SAFETY: the word outlives the requests.
        let [receive, from_nobody] = [Some((None, None)), None].map(|from| unsafe {
            Request::new(runtime, PersistentRequest::receive(comm, from, buffer(&word))).unwrap()
        });
        for number in 1..4u64 {
            assert!(!receive.is_active());
            receive.start(runtime)?;
            assert_eq!(receive.start(runtime), Err(ArgumentError::Active.into()));
            world.send(&[number], 0, Tag(number as u32))?;
            let Some(Completion::Message(status)) = receive.wait(runtime)? else { panic!() };
            assert_eq!((status.tag, word.get()), (Tag(number as u32), number));
        }
        receive.start(runtime)?;
        receive.cancel(runtime)?;
        assert!(matches!(receive.wait(runtime)?, Some(Completion::Message(it)) if it.cancelled));
        from_nobody.start(runtime)?;
        assert_eq!(from_nobody.take(), Some(Completion::NoPeer));
        Ok(())
    });
}
