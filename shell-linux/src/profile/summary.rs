//! Turns the threads' totals into the profile that is stored.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use rondo_core::pmu::Source;
use rondo_core::runtime::Context;

use super::process::ProcessProfile;
use super::sites::{SiteTotals, Sites, Within};
use super::stored::{self, Cost};
use super::totals::{Activity, CallTotals, PHASES, RegionTotals, Spent, Totals, class_limit};
use crate::counters::{Count, Usage};

/// A site keeps its latest peers, and among the others those with the most bytes.
const MOST_PEERS: usize = 32;

pub(super) struct Summary<'a> {
    pub process: &'a ProcessProfile,
    pub nanos_per_tick: f64,
    pub threads: &'a [Totals],
}

impl Summary<'_> {
    pub fn rank(&self) -> stored::Rank {
        let process = self.process;
        let mut columns = process.setup.columns.clone();
        for column in &mut columns {
            column.unavailable = column.unavailable.take().or(process.failure().cloned());
        }
        let (mut objects, mut sites, firsts) = (Vec::new(), Vec::new(), first_sites(self.threads));
        for (Totals { sites: thread, .. }, &first) in self.threads.iter().zip(&firsts) {
            sites
                .extend(thread.sites.iter().map(|it| self.site(it, (thread, first), &mut objects)));
        }
        let main = main_thread(self.threads).filter(|_| self.is_timed());
        stored::Rank {
            format: stored::FORMAT,
            rank: process.rank,
            size: process.size,
            cpu: process.setup.cpu.model.cpu_title().to_owned(),
            source: process.setup.source.name().to_owned(),
            columns,
            seconds: process.clock.seconds(),
            usage: Usage::of(libc::RUSAGE_SELF),
            regions: self.regions(),
            sent: self.sent(),
            crowded: process.is_crowded(),
            seconds_without_core: process.seconds_without_core(),
            main_thread: main.map(|main| self.span(&self.threads[main])),
            objects: objects.into_iter().map(stored::Object::at).collect(),
            sites,
            samples: main.map(|main| self.threads[main].sites.sampler.stored(firsts[main])),
            ending: None,
            dropped_events: None,
        }
    }

    fn is_timed(&self) -> bool {
        self.process.setup.source != Source::Step
    }

    fn nanos(&self, ticks: u64) -> u64 {
        if self.is_timed() { (ticks as f64 * self.nanos_per_tick) as u64 } else { 0 }
    }

    fn cost(&self, spent: &Spent) -> Cost {
        let net = self.process.without_overhead(spent);
        let mut counts = self.process.setup.counts(&net.readings);
        if self.process.failure().is_some() {
            counts.fill(Count::Unavailable);
        }
        Cost { nanos: self.is_timed().then(|| self.nanos(net.ticks)), counts }
    }

    fn span(&self, thread: &Totals) -> stored::Span {
        let program = thread.regions.iter().map(|region| region.program.ticks).sum();
        stored::Span { program: self.nanos(program), mpi: self.nanos(ticks_in_mpi(thread)) }
    }

    fn site<'t>(
        &self,
        site: &SiteTotals,
        (thread, first_site): (&'t Sites, u32),
        objects: &mut Vec<&'t Path>,
    ) -> stored::Site {
        let frames = thread.callers[site.caller as usize].frames.iter().map(|frame| {
            let at = objects.iter().position(|known| *known == frame.object).unwrap_or_else(|| {
                objects.push(&frame.object);
                objects.len() - 1
            });
            (at as u32, frame.address)
        });
        // Each cause bears its share of the probes' own time.
        let net = self.process.without_overhead(&site.waited).ticks as f64;
        let waited =
            |ticks| self.nanos((ticks as f64 * net / site.waited.ticks.max(1) as f64) as u64);
        let mut peers = site.peers.clone();
        peers.sort_by_key(|peer| Reverse((peer.late, peer.bytes)));
        let peers = peers.iter().take(MOST_PEERS).map(|peer| stored::Peer {
            rank: peer.rank,
            messages: peer.messages,
            bytes: peer.bytes,
            late: waited(peer.late),
        });
        stored::Site {
            name: site.name.to_owned(),
            frames: frames.collect(),
            location: None,
            communicator: match site.within {
                Within::None => None,
                Within::Context(bits) => Some(bytemuck::cast::<_, Context>(bits).to_string()),
                Within::Others => Some("other communicators".to_owned()),
            },
            communicator_name: Some(site.label.clone()).filter(|label| !label.is_empty()),
            calls: site.calls,
            bytes: site.bytes,
            cost: self.cost(&site.spent),
            waiting: site.causes.map(waited),
            before: self.nanos(site.before),
            follows: site.follows.map(|site| first_site + site),
            peers: peers.filter(|peer| peer.rank < self.process.size).collect(),
        }
    }

    fn regions(&self) -> Vec<stored::Region> {
        let mut regions = BTreeMap::<_, Merged>::new();
        for totals in self.threads {
            for (path, at) in &totals.paths {
                regions.entry(path.clone()).or_default().add(&totals.regions[*at]);
            }
        }
        let phases = |spent: &[Spent; PHASES]| {
            let [protocol, copy, reduction, wait, file] = spent.each_ref().map(|it| self.cost(it));
            let file = (spent[Activity::File as usize].stretches != 0).then_some(file);
            stored::Phases { protocol, copy, reduction, wait, file }
        };
        let call = |((name, class), account): ((&str, usize), CallTotals)| stored::Call {
            name: name.to_owned(),
            size_class: class_limit(class),
            calls: account.calls,
            bytes: account.bytes,
            phases: phases(&account.phases),
        };
        let region = |(name, merged): (String, Merged)| stored::Region {
            name,
            entries: merged.entries,
            program: self.cost(&merged.program),
            calls: merged.calls.into_iter().map(call).collect(),
        };
        regions.into_iter().map(region).collect()
    }

    fn sent(&self) -> Vec<stored::Traffic> {
        let mut sent = BTreeMap::new();
        for totals in self.threads {
            let peers = (0..self.process.size).zip(&totals.sent);
            for (to, (messages, bytes)) in peers.filter(|(_, (messages, _))| *messages > 0) {
                let traffic =
                    sent.entry(to).or_insert(stored::Traffic { to, messages: 0, bytes: 0 });
                traffic.messages += messages;
                traffic.bytes += bytes;
            }
        }
        sent.into_values().collect()
    }
}

/// Where each thread's sites begin in the rank's list.
pub(super) fn first_sites(threads: &[Totals]) -> Vec<u32> {
    let counts = threads.iter().map(|thread| thread.sites.sites.len() as u32);
    counts.scan(0, |next, count| Some(std::mem::replace(next, *next + count))).collect()
}

fn ticks_in_mpi(thread: &Totals) -> u64 {
    thread.sites.sites.iter().map(|site| site.spent.ticks).sum()
}

/// The thread that has been longest in MPI, which stands for its rank. Among equals it is the first.
pub(super) fn main_thread(threads: &[Totals]) -> Option<usize> {
    (0..threads.len()).min_by_key(|at| Reverse(ticks_in_mpi(&threads[*at])))
}

/// A region of all threads, with its totals by call and size class.
#[derive(Default)]
struct Merged {
    entries: u64,
    program: Spent,
    calls: BTreeMap<(&'static str, usize), CallTotals>,
}

impl Merged {
    fn add(&mut self, region: &RegionTotals) {
        self.entries += region.entries;
        self.program.add(&region.program);
        for (name, accounts) in &region.calls {
            for (class, account) in accounts.iter().enumerate().filter(|(_, a)| a.calls > 0) {
                let sum = self.calls.entry((name, class)).or_default();
                sum.calls += account.calls;
                sum.bytes += account.bytes;
                sum.phases.iter_mut().zip(&account.phases).for_each(|(sum, more)| sum.add(more));
            }
        }
    }
}
