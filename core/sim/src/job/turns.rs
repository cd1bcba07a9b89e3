//! Whose turn it is. Each rank is a coroutine, and sleeps on the core's own bell, so a lost
//! wake-up shows as a deadlock.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::atomic::Ordering;

use corosensei::{Coroutine, Yielder};
use fastrand::Rng;
use rondo_core::seam::{Idle, Waiter};
use rondo_core::shm::Bell;

use super::Traffic;
use super::helper::Helper;

/// A rank that gives up its turn passes the ticket on which it sleeps, if it does.
type Ticket = Option<u32>;

pub(super) struct Turns {
    pub bells: Vec<&'static Bell>,
    /// One for each rank, or none at all.
    pub helpers: Vec<Helper>,
    pub traffic: Cell<Traffic>,
    random: RefCell<Rng>,
    /// The way out of the coroutine that is running.
    running: Cell<Option<NonNull<Yielder<(), Ticket>>>>,
}

impl Turns {
    pub(super) fn new(bells: Vec<&'static Bell>, helpers: Vec<Helper>, random: Rng) -> Self {
        Self {
            bells,
            helpers,
            traffic: Cell::default(),
            random: random.into(),
            running: Cell::new(None),
        }
    }

    pub(super) fn below(&self, bound: usize) -> usize {
        self.random.borrow_mut().usize(..bound)
    }

    /// Lets others run. Returns false if the caller is not in a run.
    fn give_up(&self, ticket: Ticket) -> bool {
        let Some(yielder) = self.running.take() else { return false };
        // SAFETY: the yielder belongs to the running coroutine, and lives as long as that does.
        unsafe { yielder.as_ref() }.suspend(ticket);
        self.running.set(Some(yielder));
        true
    }

    /// Sometimes takes the core away from a rank, as an operating system may.
    pub(super) fn preempt(&self) {
        if self.running.get().is_some() && self.below(4) == 0 {
            self.give_up(None);
        }
    }

    /// Interleaves `program` on every rank with the network's `tick`. `None` is a deadlock.
    pub(super) fn run<R>(
        &self,
        program: impl Fn(usize) -> R,
        tick: impl Fn() -> bool,
    ) -> Option<Vec<R>> {
        let ranks = self.bells.len();
        let results: Vec<Cell<Option<R>>> = (0..ranks).map(|_| Cell::new(None)).collect();
        let spawn = |rank| {
            let (program, result): (_, &Cell<_>) = (&program, &results[rank]);
            let body = move |yielder: &Yielder<(), Ticket>, ()| {
                self.running.set(Some(yielder.into()));
                result.set(Some(program(rank)));
                self.running.set(None);
            };
            // SAFETY: the coroutine is dropped before this function returns.
            (rank, None, unsafe { Coroutine::with_stack_unchecked(Default::default(), body) })
        };
        let mut live: Vec<(usize, Ticket, Coroutine<_, _, ()>)> = (0..ranks).map(spawn).collect();
        let (mut starved, mut ticks) = (ranks, 1);
        while !live.is_empty() {
            if self.below(64) == 0 {
                (starved, ticks) = (self.below(2 * ranks), 1 + self.below(8));
            }
            for _ in 0..self.below(ticks + 1) {
                tick();
            }
            let awake = |index: &usize| {
                let (rank, ticket, _) = live[*index];
                ticket != Some(self.bells[rank].word().load(Ordering::Relaxed))
            };
            let first = self.below(live.len());
            let mut ready = (first..live.len()).chain(0..first).filter(awake);
            let fed = ready.clone().find(|index| live[*index].0 != starved);
            match fed.or_else(|| ready.next()) {
                Some(index) => match live[index].2.resume(()).as_yield() {
                    Some(ticket) => live[index].1 = ticket,
                    None => drop(live.swap_remove(index)),
                },
                None if tick() => {}
                None => return None,
            }
        }
        results.iter().map(Cell::take).collect()
    }
}

/// The waiter of a simulated rank.
pub struct Turn {
    rank: usize,
    bell: &'static Bell,
    turns: Rc<Turns>,
}

impl Turn {
    pub(super) fn new(rank: u32, turns: &Rc<Turns>) -> Self {
        Self { rank: rank as usize, bell: turns.bells[rank as usize], turns: turns.clone() }
    }
}

impl Waiter for Turn {
    fn pause(&self, _idle: &mut Idle) -> bool {
        !self.turns.give_up(None) || self.turns.below(3) == 0
    }

    fn announce(&self) -> u32 {
        self.bell.announce().0
    }

    fn block(&self, ticket: u32) {
        assert!(self.turns.give_up(Some(ticket)), "only a rank in Simulation::run can wait");
    }

    fn rouse(&self) {
        self.bell.ring();
    }

    fn wake_helper(&self) -> bool {
        self.turns.helpers.get(self.rank).inspect(|helper| helper.bell.force()).is_some()
    }
}
