//! The lock and the gate under loom. Run with `.ci/steps/loom.sh`.

use loom::cell::UnsafeCell;
use loom::sync::atomic::Ordering::Relaxed;
use loom::sync::atomic::{AtomicU32, AtomicU64};
use loom::sync::{Arc, Notify};
use loom::thread;

use super::gate::Gate;
use super::lock::{Lock, LockKind};
use crate::shm::model::model;

/// Runs `rank` at each of `places` places at once, and then `check`.
fn ranks<T: Default + Send + Sync + 'static>(places: u32, rank: fn(&T, u32), check: fn(&T)) {
    model(2, move || {
        let shared = Arc::new(T::default());
        let spawn = |place| {
            let shared = shared.clone();
            thread::spawn(move || rank(&shared, place))
        };
        let others: Vec<_> = (1..places).map(spawn).collect();
        rank(&shared, 0);
        others.into_iter().for_each(|other| other.join().unwrap());
        check(&shared);
    });
}

/// loom fails if two accesses to the memory are not ordered, or if a rank sleeps for ever.
#[derive(Default)]
struct Locked {
    lock: Lock,
    memory: UnsafeCell<u32>,
    /// Each stands for the packet that wakes a rank.
    bells: [Notify; 3],
    /// The tickets of the exclusive locks, as the last holder left them.
    last: AtomicU64,
}

// SAFETY: this is what the tests check.
unsafe impl Sync for Locked {}

impl Locked {
    fn epoch(&self, place: u32, kind: LockKind) {
        let ticket = self.lock.ask(kind);
        while !self.lock.is_granted(kind, ticket) {
            self.lock.watch(place);
            if !self.lock.is_granted(kind, ticket) {
                self.bells[place as usize].wait();
            }
        }
        if kind == LockKind::Exclusive {
            assert!(self.last.swap(ticket.0, Relaxed) <= ticket.0, "a lock has jumped the queue");
        }
        self.access_and_release(kind);
    }

    fn access_and_release(&self, kind: LockKind) {
        match kind {
            LockKind::Shared => self.memory.with(|_| ()),
            // SAFETY: loom checks that nothing else has the memory.
            LockKind::Exclusive => self.memory.with_mut(|value| unsafe { *value += 1 }),
        }
        let sleepers = self.lock.release(kind);
        let asleep = (0..).zip(&self.bells).filter(|(place, _)| sleepers & Lock::bit(*place) != 0);
        asleep.for_each(|(_, bell)| bell.notify());
    }

    fn value(&self) -> u32 {
        // SAFETY: all ranks have ended.
        self.memory.with(|value| unsafe { *value })
    }
}

#[test]
fn a_lock_excludes_and_wakes_its_sleepers() {
    let kind = |it: &Locked, place| {
        it.epoch(place, if place == 1 { LockKind::Shared } else { LockKind::Exclusive })
    };
    ranks(3, kind, |it| assert_eq!(it.value(), 2));
}

#[test]
fn a_lock_that_is_only_tried_excludes_too() {
    let either = |it: &Locked, place| match place {
        0 if it.lock.try_shared() => it.access_and_release(LockKind::Shared),
        0 => {}
        _ => (0..2).for_each(|_| it.epoch(place, LockKind::Exclusive)),
    };
    ranks(2, either, |it| assert_eq!(it.value(), 2));
}

#[derive(Default)]
struct Gated {
    gate: Gate,
    element: AtomicU32,
}

impl Gated {
    /// Under the gate, the load and the store are apart, as those of a vector are.
    fn add(&self, place: u32, is_word: bool) {
        if !(is_word && self.gate.visit(place, || _ = self.element.fetch_add(1, Relaxed))) {
            let add = || self.element.store(self.element.load(Relaxed) + 1, Relaxed);
            self.gate.hold(is_word, thread::yield_now, add);
        }
    }
}

/// Under loom, one update of a word opens the gate again.
#[test]
fn atomic_instructions_and_held_updates_lose_nothing() {
    let add = |it: &Gated, place| {
        it.add(place, place == 0);
        it.add(place, true);
    };
    ranks(2, add, |it| assert_eq!(it.element.load(Relaxed), 4));
}
