//! One thread's calls by the place that they come from, with its samples and its timeline.

use std::mem;

use rondo_core::seam::Traced;

use super::callers::Frame;
use super::process::ProcessProfile;
use super::samples::{Doing, Sampler};
use super::stored::Cause;
use super::totals::Spent;
use super::trace::{self, Event};
use super::waits::{CallLog, Message};

/// A caller's further communicators count as one, so that making and freeing them takes no memory.
const MOST_COMMUNICATORS: usize = 64;

/// A call that has just ended. Its times are in ticks.
pub(super) struct Ended<'a> {
    pub name: &'static str,
    pub caller: u32,
    pub bytes: Option<u64>,
    pub times: (u64, u64),
    pub log: &'a CallLog,
    /// Whether it has not really ended, and another thread books it for a profile that cannot wait.
    pub is_cut_short: bool,
}

/// The communicator of a site.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Within {
    #[default]
    None,
    Context(u64),
    Others,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PeerTotals {
    pub rank: u32,
    pub messages: u64,
    pub bytes: u64,
    /// The ticks for which the site has waited because this rank was late.
    pub late: u64,
}

/// The calls of one caller on one communicator.
#[derive(Clone, Debug, Default)]
pub(super) struct SiteTotals {
    pub name: &'static str,
    pub caller: u32,
    pub within: Within,
    /// What the program has called the communicator, if anything.
    pub label: String,
    pub calls: u64,
    pub bytes: u64,
    /// All phases, and the waiting alone.
    pub spent: Spent,
    pub waited: Spent,
    pub causes: [u64; Cause::ALL.len()],
    /// The program's own ticks before these calls.
    pub before: u64,
    /// The site that most of those ticks follow, and its lead in Boyer and Moore's majority vote.
    pub follows: Option<u32>,
    lead: u64,
    /// In the order of their ranks.
    pub peers: Vec<PeerTotals>,
    last_peer: usize,
}

impl SiteTotals {
    #[inline(always)]
    fn peer(&mut self, rank: u32) -> &mut PeerTotals {
        if self.peers.get(self.last_peer).is_none_or(|peer| peer.rank != rank) {
            self.find_peer(rank);
        }
        &mut self.peers[self.last_peer]
    }

    #[inline(never)]
    fn find_peer(&mut self, rank: u32) {
        let found = self.peers.binary_search_by_key(&rank, |peer| peer.rank);
        self.last_peer = found.unwrap_or_else(|at| {
            self.peers.insert(at, PeerTotals { rank, ..PeerTotals::default() });
            at
        });
    }
}

#[derive(Clone, Debug)]
pub(super) struct Caller {
    /// That of the first call that it made.
    pub name: &'static str,
    pub frames: Vec<Frame>,
    sites: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Sites {
    pub callers: Vec<Caller>,
    pub sites: Vec<SiteTotals>,
    /// The site of the last call, and the program's own ticks since then.
    pub last: Option<u32>,
    pub gap: u64,
    pub sampler: Sampler,
    /// The tick at which the next sample is due.
    due: u64,
    pub events: Vec<Event>,
}

impl Sites {
    pub fn add_caller(&mut self, name: &'static str, frames: Vec<Frame>) {
        self.callers.push(Caller { name, frames, sites: Vec::new() });
    }

    /// Books all of a call but its phases, and gives its site.
    #[inline(always)]
    pub fn record(&mut self, call: &Ended, process: &ProcessProfile) -> &mut SiteTotals {
        let within = call.log.context.map_or(Within::None, Within::Context);
        let number = self.find(call, within).unwrap_or_else(|| self.add(call, within, process));
        let (site, gap) = (&mut self.sites[number as usize], mem::take(&mut self.gap));
        site.calls += 1;
        site.bytes = site.bytes.saturating_add(call.bytes.unwrap_or(0));
        site.before += gap;
        if site.follows == self.last {
            site.lead += gap;
        } else {
            site.follows = if gap > site.lead { self.last } else { site.follows };
            site.lead = site.lead.abs_diff(gap);
        }
        self.last = Some(number);
        let mut has_started = false;
        for message in &call.log.messages {
            has_started |= matches!(message, Message::Started(_));
            let message = match message {
                // A blocking send has been counted at its start.
                Message::Sent(_) if has_started => continue,
                Message::Started(it) | Message::Sent(it) | Message::Received(it, _) => it,
            };
            let peer = site.peer(message.peer);
            peer.messages += 1;
            peer.bytes = peer.bytes.saturating_add(message.bytes);
        }
        for wait in &call.log.waits {
            site.causes[wait.cause as usize] += wait.ticks;
            if let Some(peer) = wait.peer.filter(|_| wait.cause.is_lateness()) {
                site.peer(peer).late += wait.ticks;
            }
        }
        if call.times.1 >= self.due {
            self.sample(number, gap, call, process);
        }
        if process.is_tracing() {
            let event = Event::Call(number, call.bytes.unwrap_or(0), call.times.into());
            match call.is_cut_short {
                true => self.events.push(event),
                false => self.trace(event, call.times.0, call.log, process),
            }
        }
        &mut self.sites[number as usize]
    }

    #[inline(always)]
    fn find(&self, call: &Ended, within: Within) -> Option<u32> {
        self.callers[call.caller as usize].sites.iter().copied().find(|site| {
            let site = &self.sites[*site as usize];
            site.within == within && std::ptr::eq(site.name, call.name)
        })
    }

    #[cold]
    fn add(&mut self, call: &Ended, mut within: Within, process: &ProcessProfile) -> u32 {
        if self.callers[call.caller as usize].sites.len() >= MOST_COMMUNICATORS {
            within = Within::Others;
        }
        self.find(call, within).unwrap_or_else(|| {
            let (name, caller, number) = (call.name, call.caller, self.sites.len() as u32);
            let label = match within {
                Within::Context(context) if !call.is_cut_short => process.label(context),
                _ => String::new(),
            };
            self.sites.push(SiteTotals { name, caller, within, label, ..SiteTotals::default() });
            self.callers[caller as usize].sites.push(number);
            number
        })
    }

    #[cold]
    fn sample(&mut self, site: u32, gap: u64, call: &Ended, process: &ProcessProfile) {
        let (scale, (begin, end)) = (process.clock.scale(), call.times);
        let mut fill = |until, doing| self.sampler.fill(scale.time(until), doing);
        let inside = Doing::Inside(site, call.log.peer());
        fill(begin.saturating_sub(gap), Doing::Unknown);
        fill(begin, Doing::Before(site));
        for wait in &call.log.waits {
            fill(wait.until.saturating_sub(wait.ticks), inside);
            fill(wait.until, Doing::Waiting(site, wait.peer, wait.cause));
        }
        fill(end, inside);
        self.due = scale.ticks(self.sampler.due());
    }

    /// Adds a `call` that began at the tick `begin` to the timeline, with all its events or not at all.
    #[inline(never)]
    pub fn trace(&mut self, call: Event, begin: u64, log: &CallLog, process: &ProcessProfile) {
        let of = |it: &Traced, order| trace::Message {
            peer: it.peer,
            tag: it.tag,
            context: it.context,
            order,
        };
        let messages = log.messages.iter().filter_map(|message| match message {
            Message::Started(it) => Some(Event::Send(of(it, begin))),
            Message::Received(it, stamp) => Some(Event::Receive(of(it, *stamp))),
            Message::Sent(_) => None,
        });
        // Every receive waits for a moment, and those waits would fill the memory.
        let shortest = if call == Event::Unrecorded { u64::MAX } else { 4096 };
        let waits = log.waits.iter().filter(|it| it.cause.is_lateness() && it.ticks >= shortest);
        let waits = waits.filter_map(|it| {
            Some(Event::Wait(it.cause, it.peer?, [it.until.saturating_sub(it.ticks), it.until]))
        });
        let events = messages.chain(waits).chain([call]);
        if process.take_trace_room(events.clone().count() as u64) {
            self.events.extend(events);
        }
    }
}
