//! Registering memory with the provider no more often than is certain to be safe.
//!
//! A registration stands for pages, and not for addresses. If the program frees a buffer and gets
//! other pages at its address, the old registration moves the wrong bytes without any error. Rondo
//! does not see the program's `munmap`, so it uses a registration again in only two cases:
//!
//! - **All of its bytes are still in use.** MPI forbids freeing a buffer during a transfer. So the sends
//!   of one buffer to many ranks share a registration. A window is registered once and [`Hold::alone`],
//!   because programs do free the memory of windows that they never free.
//! - **The memory is Rondo's own**, and Rondo has given back no pages since.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Weak};

/// How many registrations that begin before a buffer are looked at. A miss costs only time.
const LOOK_BACK: usize = 8;

/// An open registration, of type `R`. It is closed with the last [`Hold`].
struct Registered<R> {
    region: R,
    bytes: Range<usize>,
    access: u64,
}

/// While one exists, all pages of the registration are still those that were registered.
struct Proof<R>(Arc<Registered<R>>);

/// One use of a registration.
pub(super) struct Hold<R> {
    registered: Arc<Registered<R>>,
    /// A use of only some of the bytes does not keep the program from freeing the others.
    _proof: Option<Arc<Proof<R>>>,
}

impl<R> Hold<R> {
    /// The only use of a registration.
    pub fn alone(region: R, bytes: Range<usize>) -> Self {
        Self { registered: Arc::new(Registered { region, bytes, access: 0 }), _proof: None }
    }

    pub fn region(&self) -> &R {
        &self.registered.region
    }

    /// The address at which the registration begins.
    pub fn start(&self) -> usize {
        self.registered.bytes.start
    }
}

pub(super) struct Registrations<R> {
    /// By their start and their serial number. Those that have lost their proof go in sweeps.
    index: BTreeMap<(usize, u64), Weak<Proof<R>>>,
    sweep_at: usize,
    made: u64,
    /// Those of Rondo's own memory, from the least recently used, and how many there may be.
    kept: VecDeque<Arc<Proof<R>>>,
    most_kept: usize,
    /// The count of discards at which they are valid.
    discards: usize,
}

impl<R> Registrations<R> {
    pub fn new(most_kept: usize) -> Self {
        let (index, kept) = Default::default();
        Self { index, sweep_at: LOOK_BACK, made: 0, kept, most_kept, discards: 0 }
    }

    /// How many registrations [`Registrations::hold`] has made.
    pub fn made(&self) -> u64 {
        self.made
    }

    /// A registration that covers `bytes` with `access`, which `register` makes if there is none. The
    /// bytes must stay in use for as long as the result lasts. `is_own` says that their pages change
    /// only when `discards` does.
    pub fn hold<E>(
        &mut self,
        bytes: Range<usize>,
        access: u64,
        (is_own, discards): (bool, usize),
        mut register: impl FnMut() -> Result<R, E>,
    ) -> Result<Hold<R>, E> {
        if std::mem::replace(&mut self.discards, discards) != discards {
            self.kept.clear();
        }
        let proof = match self.find(&bytes, access) {
            Some(proof) => proof,
            None => {
                // What is kept must not use up the memory that the system lets a process pin.
                let region = register().or_else(|error| match self.kept.drain(..).count() {
                    0 => Err(error),
                    _ => register(),
                })?;
                self.enter(Registered { region, bytes: bytes.clone(), access })
            }
        };
        let is_whole = proof.0.bytes == bytes;
        let place = self.kept.iter().rposition(|kept| Arc::ptr_eq(kept, &proof));
        if place.and_then(|place| self.kept.remove(place)).is_some() || is_own && is_whole {
            self.kept.push_back(Arc::clone(&proof));
            self.kept.drain(..self.kept.len().saturating_sub(self.most_kept));
        }
        Ok(Hold { registered: Arc::clone(&proof.0), _proof: is_whole.then_some(proof) })
    }

    fn find(&self, bytes: &Range<usize>, access: u64) -> Option<Arc<Proof<R>>> {
        let before = self.index.range(..=(bytes.start, u64::MAX)).rev();
        let covers =
            |it: &Arc<Proof<R>>| it.0.bytes.end >= bytes.end && it.0.access & access == access;
        before.filter_map(|(_, proof)| proof.upgrade()).take(LOOK_BACK).find(covers)
    }

    fn enter(&mut self, registered: Registered<R>) -> Arc<Proof<R>> {
        if self.index.len() >= self.sweep_at {
            self.index.retain(|_, proof| proof.strong_count() != 0);
            self.sweep_at = 2 * self.index.len() + LOOK_BACK;
        }
        self.made += 1;
        let (key, proof) =
            ((registered.bytes.start, self.made), Arc::new(Proof(Arc::new(registered))));
        self.index.insert(key, Arc::downgrade(&proof));
        proof
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FOREIGN: (bool, usize) = (false, 0);

    fn hold(all: &mut Registrations<()>, bytes: Range<usize>, pages: (bool, usize)) -> Hold<()> {
        all.hold(bytes, 1, pages, || Ok::<_, ()>(())).unwrap()
    }

    #[test]
    fn the_programs_memory_is_registered_once_while_it_is_in_use() {
        let mut all = Registrations::new(4);
        let holds = [0..100, 0..100, 20..30].map(|bytes| hold(&mut all, bytes, FOREIGN));
        assert_eq!(all.made(), 1);
        drop(holds);
        hold(&mut all, 0..100, FOREIGN);
        assert_eq!(all.made(), 2);
    }

    #[test]
    fn rondos_memory_stays_registered_until_pages_are_given_back() {
        let mut all = Registrations::new(2);
        let mut made =
            |start, discards| (hold(&mut all, start..start + 1, (true, discards)), all.made()).1;
        assert_eq!([0, 1, 0, 2, 0, 1].map(|start| made(start, 0)), [1, 2, 2, 3, 3, 4]);
        assert_eq!([made(1, 1), made(1, 1)], [5, 5]);
    }

    #[test]
    fn what_is_kept_makes_room_when_the_provider_has_none() {
        let (mut all, open) = (Registrations::new(2), Arc::new(()));
        let register =
            || if Arc::strong_count(&open) == 1 { Ok(Arc::clone(&open)) } else { Err(()) };
        all.hold(0..1, 1, (true, 0), register).unwrap();
        let _second = all.hold(1..2, 1, (true, 0), register).unwrap();
        assert!(all.hold(2..3, 1, (true, 0), register).is_err());
    }

    /// A registration notes the pages at its addresses, and any page that is not in use may be
    /// replaced. The first four addresses are Rondo's own.
    #[test]
    fn no_use_ever_gets_a_registration_of_other_pages() {
        let mut seed = 1u64;
        let mut below = |limit: usize| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (seed >> 33) as usize % limit
        };
        let (mut all, mut pages, mut discards) = (Registrations::new(3), [0; 8], 0);
        let mut uses: Vec<(Range<usize>, _)> = Vec::new();
        for step in 0..100_000 {
            let (start, access) = (below(8), 1 + below(3) as u64);
            if below(3) == 0 && !uses.iter().any(|(bytes, _)| bytes.contains(&start)) {
                (pages[start], discards) = (step, discards + usize::from(start < 4));
            } else if below(4) < uses.len() {
                uses.swap_remove(below(uses.len()));
            } else {
                let bytes = start..start + 1 + below(8 - start);
                let register = || Ok::<_, ()>((pages, access));
                let hold =
                    all.hold(bytes.clone(), access, (bytes.end <= 4, discards), register).unwrap();
                let (registered, allowed) = hold.region();
                assert_eq!(registered[bytes.clone()], pages[bytes.clone()], "step {step}");
                assert!(allowed & access == access && hold.start() <= start);
                uses.push((bytes, hold));
            }
            assert!(all.index.len() <= 32);
        }
    }
}
