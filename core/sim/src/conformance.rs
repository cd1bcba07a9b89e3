//! Checks that a [`Transport`] keeps the promises on which the engine relies.
//!
//! One thread drives all the ends in turn, so races inside a transport are not looked for.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rondo_core::seam::{Fetch, Header, MIN_FRAGMENT, Transport};

/// A promise of the transport seam.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// A fragment is a positive multiple of [`MIN_FRAGMENT`].
    Limits,
    /// `send` calls `fill` if it returns true, and not otherwise.
    Fill,
    /// Each packet arrives once, unchanged, and in order between each pair of ranks.
    Delivery,
    /// A payload stays as it is until it is released.
    Loan,
    /// Room to send comes back as the peers release packets.
    Room,
    /// A busy peer does not starve another.
    Fairness,
    /// A packet is postponed at most once.
    Postponement,
    /// A direct transfer yields the bytes that were asked for, and writes no others.
    Direct,
}

/// A broken promise.
#[derive(Clone)]
#[non_exhaustive]
pub struct Violation {
    /// Which one.
    pub rule: Rule,
    /// What was seen.
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the transport breaks the rule {:?}: {}", self.rule, self.detail)
    }
}

rondo_core::impl_error!(Violation);

type Outcome<T = ()> = Result<T, Violation>;

macro_rules! require {
    ($holds:expr, $rule:ident, $($detail:tt)+) => {
        match $holds {
            true => {}
            false => return Err(Violation { rule: Rule::$rule, detail: format!($($detail)+) }),
        }
    };
}

/// How many packets stand for "any number".
const MANY: usize = 2000;
/// The most that is tried in one packet, or in one burst.
const MOST_BYTES: usize = 16 << 20;

/// Runs the suite on the fresh ends of one job, in rank order. Three are enough for every check.
///
/// What is due and has not happened after `patience` counts as lost. The optional parts are
/// checked as far as the transport offers them. Ends that have failed should only be dropped.
///
/// ```
/// # use rondo_core::seam::Transport;
/// fn conforms(mut ends: [impl Transport; 3]) {
///     rondo_sim::conformance::check(&mut ends, std::time::Duration::from_secs(10)).unwrap();
/// }
/// ```
pub fn check<T: Transport>(ends: &mut [T], patience: Duration) -> Result<(), Violation> {
    let ranks = ends.len() as u32;
    require!(ranks > 0, Delivery, "there are no ends to check");
    let due = (0..ranks * ranks).map(|_| VecDeque::new()).collect();
    let postponed = vec![false; ends.len().pow(2)];
    let mut suite = Suite { ends, ranks, patience, due, postponed, random: Rng::with_seed(0) };
    for (from, to) in (0..ranks).flat_map(|from| (0..ranks).map(move |to| (from, to))) {
        suite.every_size(from, to)?;
        suite.back_pressure(from, to)?;
        suite.direct(from, to)?;
    }
    if ranks > 1 {
        suite.fairness(0, 1)?;
        suite.fairness(1, 0)?;
        suite.mixed_traffic()?;
    }
    Ok(())
}

struct Suite<'a, T> {
    ends: &'a mut [T],
    ranks: u32,
    patience: Duration,
    /// For each ordered pair, the packets that have been sent and have not arrived.
    due: Vec<VecDeque<(Header, Vec<u8>)>>,
    /// For each ordered pair, whether the first of those has been postponed.
    postponed: Vec<bool>,
    random: Rng,
}

impl<T: Transport> Suite<'_, T> {
    fn due(&mut self, from: u32, to: u32) -> &mut VecDeque<(Header, Vec<u8>)> {
        &mut self.due[(from * self.ranks + to) as usize]
    }

    fn fragment(&self, from: u32, to: u32) -> usize {
        self.ends[from as usize].limits(to).fragment.min(MOST_BYTES)
    }

    fn noise(&mut self, len: usize) -> (Header, Vec<u8>) {
        let mut bytes = vec![0; len];
        self.random.fill(&mut bytes);
        ([self.random.u64(..), self.random.u64(..)], bytes)
    }

    fn send(&mut self, from: u32, to: u32, len: usize) -> Outcome<bool> {
        let ((header, payload), mut filled) = (self.noise(len), false);
        let mut fill = |slot: *mut u8, range: Range<usize>| {
            filled = true;
            if !range.is_empty() {
                // SAFETY: the transport lends `len` bytes, and the range is within the payload.
                unsafe {
                    slot.add(range.start).copy_from(payload[range.clone()].as_ptr(), range.len())
                };
            }
        };
        let end = &mut self.ends[from as usize];
        let sent = match header[0] % 2 {
            0 => end.send(to, header, len, |slot| fill(slot, 0..len)),
            _ => end.send_in_pieces(to, header, (len, MIN_FRAGMENT), fill),
        };
        require!(sent == filled, Fill, "send returned {sent} for {len} bytes");
        self.due(from, to).extend(sent.then_some((header, payload)));
        Ok(sent)
    }

    /// Receives one packet if there is one, and says whose it was. While it is on loan, `busy`
    /// has its sender and its receiver send more. Some packets are postponed, and stay due.
    fn receive(&mut self, to: u32, busy: bool) -> Outcome<Option<u32>> {
        let Some(arrival) = self.ends[to as usize].receive() else { return Ok(None) };
        let (from, len) = (arrival.peer, arrival.len);
        let due = if from < self.ranks { self.due(from, to).pop_front() } else { None };
        require!(due.is_some(), Delivery, "rank {to} got a packet that rank {from} did not send");
        let (header, payload) = due.unwrap_or_default();
        // SAFETY: the arrival has not been released.
        let intact =
            || len == 0 || unsafe { std::slice::from_raw_parts(arrival.payload, len) } == payload;
        require!(
            (arrival.header, len) == (header, payload.len()) && intact(),
            Delivery,
            "rank {to} got something else than the {} bytes due from rank {from}",
            payload.len()
        );
        if busy {
            self.send(from, to, len)?;
            self.send(to, from, len.min(MIN_FRAGMENT))?;
            require!(intact(), Loan, "a later send changed a payload of {len} bytes");
        }
        let pair = (from * self.ranks + to) as usize;
        let again = std::mem::take(&mut self.postponed[pair]);
        if (again || self.random.u8(..4) == 0) && self.ends[to as usize].postpone(&arrival) {
            require!(!again, Postponement, "rank {to} took a packet of rank {from} back twice");
            self.postponed[pair] = true;
            self.due(from, to).push_front((header, payload));
        } else {
            self.ends[to as usize].release(&arrival);
        }
        Ok(Some(from))
    }

    /// Lets every rank receive until `done` says so, and says whether it did in time.
    fn until(&mut self, mut done: impl FnMut(&mut Self) -> Outcome<bool>) -> Outcome<bool> {
        let mut since = Instant::now();
        while !done(self)? {
            let late = since.elapsed() > self.patience;
            let mut idle = true;
            for rank in 0..self.ranks {
                idle &= self.receive(rank, false)?.is_none();
            }
            match idle {
                false => since = Instant::now(),
                true if late => return done(self),
                true => std::thread::yield_now(),
            }
        }
        Ok(true)
    }

    fn send_patiently(&mut self, from: u32, to: u32, len: usize) -> Outcome {
        let sent = self.until(|suite| suite.send(from, to, len))?;
        require!(sent, Room, "rank {from} gets no room for {len} bytes to rank {to}");
        Ok(())
    }

    fn drain(&mut self) -> Outcome {
        let drained = self.until(|suite| Ok(suite.due.iter().all(VecDeque::is_empty)))?;
        require!(drained, Delivery, "a packet never arrived");
        (0..self.ranks).try_for_each(|rank| self.receive(rank, false).map(drop))
    }

    fn every_size(&mut self, from: u32, to: u32) -> Outcome {
        let fragment = self.fragment(from, to);
        let whole = fragment != 0 && fragment.is_multiple_of(MIN_FRAGMENT);
        require!(whole, Limits, "a fragment has {fragment} bytes");
        for len in (0..fragment.min(300)).chain([fragment - 1, fragment]) {
            self.send_patiently(from, to, len)?;
            self.drain()?;
        }
        Ok(())
    }

    fn back_pressure(&mut self, from: u32, to: u32) -> Outcome {
        for len in [8, self.fragment(from, to)] {
            for _ in 0..MANY.min(MOST_BYTES / len) {
                if !self.send(from, to, len)? {
                    break;
                }
            }
            self.receive(to, true)?;
            self.drain()?;
            self.send_patiently(from, to, len)?;
        }
        self.drain()
    }

    /// The last rank hears from `busy` without a pause, and must get to a packet from `quiet`.
    fn fairness(&mut self, busy: u32, quiet: u32) -> Outcome {
        let (to, start, mut others) = (self.ranks - 1, Instant::now(), 0);
        self.send_patiently(busy, to, 8)?;
        self.send_patiently(quiet, to, 8)?;
        while !self.due(quiet, to).is_empty() {
            self.send(busy, to, 8)?;
            let heard = self.receive(to, false)?.is_some();
            others += usize::from(heard);
            let late = start.elapsed() > self.patience;
            require!(!late || others < MANY, Fairness, "rank {busy} keeps rank {quiet} out");
            if late && !heard {
                break;
            }
        }
        self.drain()
    }

    fn mixed_traffic(&mut self) -> Outcome {
        for _ in 0..5 * MANY {
            let [from, to, also] = [(); 3].map(|()| self.random.u32(..self.ranks));
            let most = self.fragment(from, to).min(self.fragment(from, also));
            let len = self.random.usize(..=most) >> self.random.u32(..8);
            if self.random.bool() {
                let busy = self.random.u8(..4) == 0;
                self.receive(to, busy)?;
            } else if self.send(from, to, len)? {
                let header = self.noise(0).0;
                let last = self.due(from, to).back().map(|(_, payload)| (header, payload.clone()));
                if self.ends[from as usize].repeat(also, header) {
                    self.due(from, also).extend(last);
                }
            }
        }
        self.drain()
    }

    fn direct(&mut self, owner: u32, reader: u32) -> Outcome {
        const GUARD: usize = 64;
        let cases = [(1, 1, true), (5000, 4097, true), (70_000, 70_000, true), (100, 100, false)];
        for (token, (size, len, has_place)) in (0xffff_fff0..).zip(cases) {
            let (source, mut target) = (self.noise(size).1, vec![0; GUARD + size + GUARD]);
            let Some(key) = self.ends[owner as usize].expose(reader, source.as_ptr(), size) else {
                continue;
            };
            let into = target.as_mut_ptr().wrapping_add(GUARD);
            // SAFETY: the key is exposed. The target is leaked if the transfer does not end.
            let fetch = unsafe {
                self.ends[reader as usize].fetch(owner, key, has_place.then_some(into), len, token)
            };
            let succeeded = match fetch {
                Fetch::Done => true,
                Fetch::Mapped(from) => {
                    // SAFETY: the transport has mapped `len` bytes there.
                    unsafe { into.copy_from(from, len) };
                    true
                }
                Fetch::Started => match self.await_end(reader, token) {
                    Ok(succeeded) => succeeded,
                    Err(violation) => {
                        std::mem::forget((source, target));
                        return Err(violation);
                    }
                },
                _ => false,
            };
            self.ends[owner as usize].withdraw(reader, key);
            let (before, rest) = target.split_at(GUARD);
            let (got, after) = rest.split_at(len);
            require!(
                !succeeded || got == &source[..len],
                Direct,
                "{fetch:?} did not yield {len} bytes"
            );
            let spared = before.iter().chain(after).all(|byte| *byte == 0);
            require!(spared, Direct, "{fetch:?} wrote outside its {len} bytes");
        }
        Ok(())
    }

    fn await_end(&mut self, reader: u32, token: u32) -> Outcome<bool> {
        let mut end = None;
        self.until(|suite| {
            end = suite.ends[reader as usize].fetched();
            Ok(end.is_some())
        })?;
        require!(
            end.is_some_and(|end| end.0 == token),
            Direct,
            "transfer {token} ended as {end:?}"
        );
        Ok(end == Some((token, true)))
    }
}
