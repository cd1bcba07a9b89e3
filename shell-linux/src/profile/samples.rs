//! What a thread was doing at instants that all ranks of the job agree on.
//!
//! A rank knows only which peer it waits for, and that peer may itself be waiting. Where all ranks have noted
//! the same instant, a report can follow such a chain to the rank at its end.
//!
//! The instants are the multiples of a period, in the job's time. There is no timer: the end of a call fills in
//! those that have passed. When the list is full, the period doubles and every other sample goes.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::stored::Cause;

const MOST_SAMPLES: u64 = 2048;
/// The first period is 2¹⁴ ns.
const FIRST_SHIFT: u32 = 14;

/// What a rank is doing. The numbers of sites are places in its list of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Doing {
    /// Nothing that was recorded.
    Unknown,
    /// The program's own work, which leads to a call at this site.
    Before(u32),
    /// Working in a call at this site, which has to do with this peer.
    Inside(u32, Option<u32>),
    /// Waiting in it.
    Waiting(u32, Option<u32>, Cause),
}

impl Doing {
    /// Its site, if it has one.
    pub fn site(self) -> Option<u32> {
        match self {
            Self::Unknown => None,
            Self::Before(site) | Self::Inside(site, _) | Self::Waiting(site, ..) => Some(site),
        }
    }

    fn emit(self, first_site: u32) -> [u32; 3] {
        let (kind, peer) = match self {
            Self::Unknown => (0, None),
            Self::Before(_) => (1, None),
            Self::Inside(_, peer) => (2, peer),
            Self::Waiting(_, peer, cause) => (3 + cause as u32, peer),
        };
        [kind, first_site + self.site().unwrap_or(0), peer.unwrap_or(u32::MAX)]
    }

    fn parse([kind, site, peer]: [u32; 3]) -> Option<Self> {
        let peer = (peer != u32::MAX).then_some(peer);
        Some(match kind {
            0 => Self::Unknown,
            1 => Self::Before(site),
            2 => Self::Inside(site, peer),
            _ => Self::Waiting(site, peer, *Cause::ALL.get(kind as usize - 3)?),
        })
    }
}

/// Samples as they are stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Samples {
    /// The period is 2 to this power, in nanoseconds.
    pub shift: u32,
    /// The time of the first sample, in periods.
    pub first: u64,
    /// What the rank has been seen doing, in hexadecimal. Each has three 32-bit numbers: a kind, a site and a peer.
    states: String,
    /// For each instant, the 16-bit number of one of those, in hexadecimal.
    instants: String,
}

impl Samples {
    /// What the rank was doing at each instant, unless the text is damaged.
    pub fn parse(&self) -> Option<Vec<Doing>> {
        let (states, instants) =
            (hex::decode(&self.states).ok()?, hex::decode(&self.instants).ok()?);
        let state = |bytes: &[u8; 12]| Doing::parse(bytemuck::cast(*bytes));
        let states: Vec<_> = states.as_chunks().0.iter().map(state).collect::<Option<_>>()?;
        let instant =
            |bytes: &[u8; 2]| states.get(usize::from(u16::from_le_bytes(*bytes))).copied();
        let fits = self.shift < 62 && self.first < 1 << (62 - self.shift);
        instants.as_chunks().0.iter().map(instant).collect::<Option<_>>().filter(|_| fits)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Sampler {
    doublings: u32,
    /// The time of the first sample, in periods.
    first: u64,
    samples: Vec<Doing>,
}

impl Sampler {
    fn shift(&self) -> u32 {
        FIRST_SHIFT + self.doublings
    }

    /// The first instant that has no sample.
    pub fn due(&self) -> u64 {
        (self.first + self.samples.len() as u64) << self.shift()
    }

    /// The thread has been `doing` this from the last fill `until` this time.
    pub fn fill(&mut self, until: u64, doing: Doing) {
        if self.due() == 0 {
            self.first = until.div_ceil(1 << self.shift());
        }
        loop {
            let count = until.div_ceil(1 << self.shift()).saturating_sub(self.first);
            if count <= MOST_SAMPLES {
                return self.samples.resize(self.samples.len().max(count as usize), doing);
            }
            let kept = self.samples.iter().skip(self.first as usize % 2).step_by(2);
            self.samples = kept.copied().collect();
            (self.first, self.doublings) = (self.first.div_ceil(2), self.doublings + 1);
        }
    }

    /// The thread's sites begin at `first_site` in the rank's list.
    pub fn stored(&self, first_site: u32) -> Samples {
        let (mut numbers, mut states) = (HashMap::new(), Vec::new());
        let mut number = |doing: &Doing| {
            *numbers.entry(*doing).or_insert_with(|| {
                states.push(doing.emit(first_site));
                states.len() as u16 - 1
            })
        };
        let instants: Vec<u16> = self.samples.iter().map(&mut number).collect();
        Samples {
            shift: self.shift(),
            first: self.first,
            states: hex::encode::<&[u8]>(bytemuck::cast_slice(&states)),
            instants: hex::encode::<&[u8]>(bytemuck::cast_slice(&instants)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_what_happened_at_each_multiple_of_its_period() {
        let start = 987_654_321;
        let ends: Vec<u64> = (1..3000).map(|call| start + call * call * 1_237).collect();
        let mut sampler = Sampler::default();
        sampler.fill(start, Doing::Unknown);
        for (site, end) in (0..).zip(&ends) {
            sampler.fill(*end, Doing::Waiting(site, Some(7), Cause::Other));
        }
        let stored = sampler.stored(10);
        let samples = stored.parse().unwrap();
        assert!((1024..=2048).contains(&samples.len()));
        for (instant, doing) in (stored.first..).zip(samples) {
            let site = ends.partition_point(|end| *end <= instant << stored.shift) as u32;
            assert_eq!(doing, Doing::Waiting(10 + site, Some(7), Cause::Other));
        }
    }
}
