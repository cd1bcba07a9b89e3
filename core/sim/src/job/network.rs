//! A network that keeps the order between each pair of ranks, and nothing else.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use fastrand::Rng;
use rondo_core::seam::{Arrival, Fetch, Header, Key, Limits};
use rondo_core::settings::Protocol;

use super::turns::Turns;

/// What is written where the engine has no right to expect anything.
const JUNK: u8 = 0xdb;

/// Which parts of the transport seam the network offers. By default it offers them all, and
/// chooses among the ways to fetch at random.
#[derive(Clone, Copy, Debug, arbitrary::Arbitrary)]
#[non_exhaustive]
pub struct Abilities {
    /// How many packets from one rank to another may be unreleased. 0 counts as 1.
    pub window: u8,
    /// Gives each ordered pair of ranks limits of its own, at or below the settings'.
    pub uneven: bool,
    /// Sends a payload again without its being written again.
    pub repeat: bool,
    /// Takes back a packet that came early, to hand it over later.
    pub postpone: bool,
    /// Says that buffers can be read where they lie.
    pub is_mapped: bool,
    /// Exposes buffers.
    pub expose: bool,
    /// Fetches with [`Fetch::Done`].
    pub done: bool,
    /// Fetches with [`Fetch::Mapped`].
    pub mapped: bool,
    /// Fetches with [`Fetch::Started`].
    pub started: bool,
    /// Fails some repeats, postponements, exposures and fetches, the last even once started.
    pub failures: bool,
}

impl Default for Abilities {
    fn default() -> Self {
        Self {
            window: 4,
            uneven: true,
            repeat: true,
            postpone: true,
            is_mapped: true,
            expose: true,
            done: true,
            mapped: true,
            started: true,
            failures: true,
        }
    }
}

/// A packet on the network.
#[derive(Clone, Debug)]
pub struct Packet {
    /// The sender.
    pub from: u32,
    /// The receiver.
    pub to: u32,
    /// The engine's header.
    pub header: Header,
    /// The payload.
    pub payload: Vec<u8>,
}

struct Channel {
    limits: Limits,
    in_flight: VecDeque<Packet>,
    unreleased: u32,
    /// Whether its first packet has been taken back already.
    postponed: bool,
}

#[derive(Default)]
struct Station {
    arrived: VecDeque<Packet>,
    /// The payload that the engine is reading, behind a few bytes that misalign it.
    lent: Option<Vec<u8>>,
    last_sent: Option<Vec<u8>>,
    ended: VecDeque<(u32, bool)>,
    wants_room: bool,
}

struct Exposure {
    /// The owner and the reader.
    ranks: (u32, u32),
    start: *const u8,
    len: usize,
}

struct Transfer {
    reader: u32,
    key: Key,
    into: *mut u8,
    len: usize,
    token: u32,
}

enum Event {
    Deliver(usize),
    End(Transfer),
}

struct State {
    random: Rng,
    channels: Vec<Channel>,
    stations: Vec<Station>,
    events: Vec<Event>,
    exposures: BTreeMap<Key, Exposure>,
    /// Once a packet has been forged, an engine may be misled about what is exposed.
    forged: bool,
}

impl State {
    fn channel(&self, from: u32, to: u32) -> usize {
        from as usize * self.stations.len() + to as usize
    }

    fn post(&mut self, packet: Packet) {
        let index = self.channel(packet.from, packet.to);
        self.channels[index].unreleased += 1;
        self.channels[index].in_flight.push_back(packet);
        self.events.push(Event::Deliver(index));
    }
}

/// The methods are those of the transport seam, with the calling rank first.
pub(super) struct Network {
    abilities: Abilities,
    turns: Rc<Turns>,
    state: RefCell<State>,
}

impl Network {
    pub(super) fn new(
        abilities: Abilities,
        settings: &Protocol,
        turns: &Rc<Turns>,
        mut random: Rng,
    ) -> Self {
        let ranks = turns.bells.len();
        let mut vary = |most: u64| most >> if abilities.uneven { random.u32(..3) } else { 0 };
        let channels = (0..ranks * ranks).map(|_| {
            let (eager, fragment) = (vary(settings.eager_limit), vary(settings.max_send_size));
            let direct_min = settings.single_copy_min.map(&mut vary);
            let limits = Limits::new(eager, fragment as usize, direct_min);
            Channel { limits, in_flight: VecDeque::new(), unreleased: 0, postponed: false }
        });
        let state = State {
            channels: channels.collect(),
            stations: (0..ranks).map(|_| Station::default()).collect(),
            random,
            events: Vec::new(),
            exposures: BTreeMap::new(),
            forged: false,
        };
        Self { abilities, turns: turns.clone(), state: state.into() }
    }

    fn fails(&self, state: &mut State) -> bool {
        self.abilities.failures && state.random.u8(..5) == 0
    }

    fn wake(&self, rank: u32) {
        self.turns.bells[rank as usize].ring();
        self.set_alarm(rank, true);
    }

    fn set_alarm(&self, rank: u32, alarmed: bool) {
        self.turns.helpers.get(rank as usize).inspect(|helper| helper.alarmed.set(alarmed));
    }

    pub(super) fn tick(&self) -> bool {
        let state = &mut *self.state.borrow_mut();
        let Some(index) = state.random.choice(0..state.events.len()) else { return false };
        match state.events.swap_remove(index) {
            Event::Deliver(channel) => {
                let packet = state.channels[channel].in_flight.pop_front();
                let packet = packet.expect("there is an event for each packet");
                self.wake(packet.to);
                state.stations[packet.to as usize].arrived.push_back(packet);
            }
            Event::End(Transfer { reader, key, into, len, token }) => {
                let from = state.exposures.get(&key).map(|exposure| exposure.start);
                assert!(from.is_some() || state.forged, "a buffer was withdrawn in mid-transfer");
                let from = from.filter(|_| !self.fails(state));
                // SAFETY: the reader lends `into` until it is told, and `from` is still exposed.
                unsafe {
                    match from {
                        Some(from) => into.copy_from(from, len),
                        None => into.write_bytes(JUNK, len),
                    }
                }
                state.stations[reader as usize].ended.push_back((token, from.is_some()));
                self.wake(reader);
            }
        }
        true
    }

    pub(super) fn in_flight(&self) -> Vec<Packet> {
        self.state.borrow().channels.iter().flat_map(|channel| channel.in_flight.clone()).collect()
    }

    pub(super) fn forge(&self, packet: Packet) {
        let mut state = self.state.borrow_mut();
        assert!((packet.from.max(packet.to) as usize) < state.stations.len(), "no such rank");
        state.forged = true;
        state.post(packet);
    }

    pub(super) fn limits(&self, from: u32, to: u32) -> Limits {
        let state = self.state.borrow();
        state.channels[state.channel(from, to)].limits
    }

    pub(super) fn send(
        &self,
        from: u32,
        to: u32,
        header: Header,
        len: usize,
        fill: impl FnOnce(*mut u8),
    ) -> bool {
        let state = &mut *self.state.borrow_mut();
        let channel = &state.channels[state.channel(from, to)];
        assert!(len <= channel.limits.fragment, "a payload of {len} bytes exceeds the fragment");
        if channel.unreleased >= self.abilities.window.max(1).into() {
            return false;
        }
        let mut payload = vec![JUNK; len + 8];
        fill(payload.as_mut_ptr());
        assert!(payload.drain(len..).all(|byte| byte == JUNK), "a slot was overfilled");
        state.stations[from as usize].last_sent = Some(payload.clone());
        state.post(Packet { from, to, header, payload });
        true
    }

    pub(super) fn repeat(&self, from: u32, to: u32, header: Header) -> bool {
        let mut state = self.state.borrow_mut();
        let last = state.stations[from as usize].last_sent.clone().expect("nothing to repeat");
        let possible = self.abilities.repeat && !self.fails(&mut state);
        drop(state);
        // SAFETY: the slot is as long as the payload.
        let fill = |slot: *mut u8| unsafe { slot.copy_from(last.as_ptr(), last.len()) };
        possible && self.send(from, to, header, last.len(), fill)
    }

    pub(super) fn receive(&self, rank: u32) -> Option<Arrival> {
        let state = &mut *self.state.borrow_mut();
        let station = &mut state.stations[rank as usize];
        assert!(station.lent.is_none(), "the last packet has not been released");
        if station.arrived.is_empty() && station.ended.is_empty() {
            self.set_alarm(rank, false);
        }
        let Packet { from: peer, header, payload, .. } = station.arrived.pop_front()?;
        let skew = state.random.usize(..16);
        let lent = station.lent.insert([&[JUNK; 16][..skew], &payload].concat());
        Some(Arrival { peer, header, payload: lent[skew..].as_ptr(), len: payload.len() })
    }

    pub(super) fn release(&self, rank: u32, arrival: &Arrival) {
        let state = &mut *self.state.borrow_mut();
        let mut lent = state.stations[rank as usize].lent.take().expect("nothing to release");
        lent.fill(JUNK);
        std::hint::black_box(lent);
        let channel = state.channel(arrival.peer, rank);
        state.channels[channel].unreleased -= 1;
        state.channels[channel].postponed = false;
        if state.stations[arrival.peer as usize].wants_room {
            self.wake(arrival.peer);
        }
    }

    pub(super) fn postpone(&self, rank: u32, arrival: &Arrival) -> bool {
        let (state, from) = (&mut *self.state.borrow_mut(), arrival.peer);
        let channel = state.channel(from, rank);
        if !self.abilities.postpone || self.fails(state) || state.channels[channel].postponed {
            return false;
        }
        state.channels[channel].postponed = true;
        let Station { arrived, lent, .. } = &mut state.stations[rank as usize];
        let mut lent = lent.take().expect("nothing to postpone");
        let payload = lent.split_off(lent.len() - arrival.len);
        let place = arrived.iter().position(|next| next.from == from).unwrap_or(arrived.len());
        arrived.insert(place, Packet { from, to: rank, header: arrival.header, payload });
        true
    }

    pub(super) fn prepare_sleep(&self, rank: u32, wants_room: bool) {
        self.state.borrow_mut().stations[rank as usize].wants_room = wants_room;
    }

    pub(super) fn is_mapped(&self, _owner: u32, _reader: u32, _start: *const u8, _: usize) -> bool {
        self.abilities.is_mapped && self.state.borrow_mut().random.bool()
    }

    pub(super) fn expose(
        &self,
        owner: u32,
        reader: u32,
        start: *const u8,
        len: usize,
    ) -> Option<Key> {
        let state = &mut *self.state.borrow_mut();
        (self.abilities.expose && !self.fails(state)).then(|| {
            let key = [state.random.u64(..), state.random.u64(..)];
            state.exposures.insert(key, Exposure { ranks: (owner, reader), start, len });
            key
        })
    }

    pub(super) fn withdraw(&self, owner: u32, reader: u32, key: Key) {
        let exposure = self.state.borrow_mut().exposures.remove(&key);
        assert!(exposure.is_some_and(|it| it.ranks == (owner, reader)), "no such exposure");
    }

    pub(super) unsafe fn fetch(
        &self,
        reader: u32,
        owner: u32,
        key: Key,
        into: Option<*mut u8>,
        len: usize,
        token: u32,
    ) -> Fetch {
        let state = &mut *self.state.borrow_mut();
        let exposure = state.exposures.get(&key);
        let exposure = exposure.filter(|it| it.ranks == (owner, reader) && len <= it.len);
        assert!(exposure.is_some() || state.forged, "bytes were fetched that are not exposed");
        let from = exposure.map(|exposure| exposure.start);
        let Some(from) = from.filter(|_| !self.fails(state)) else { return Fetch::Failed };
        let Abilities { done, mapped, started, .. } = self.abilities;
        let ways = [
            (mapped, Fetch::Mapped(from)),
            (done && into.is_some(), Fetch::Done),
            (started && into.is_some(), Fetch::Started),
        ];
        let ways: Vec<_> = ways.into_iter().filter_map(|(able, way)| able.then_some(way)).collect();
        let way = state.random.choice(ways).unwrap_or(Fetch::Failed);
        match (way, into) {
            // SAFETY: the caller lends `into`, and the owner has exposed `from`.
            (Fetch::Done, Some(into)) => unsafe { into.copy_from(from, len) },
            (Fetch::Started, Some(into)) => {
                state.events.push(Event::End(Transfer { reader, key, into, len, token }));
            }
            _ => {}
        }
        way
    }

    pub(super) fn fetched(&self, rank: u32) -> Option<(u32, bool)> {
        self.state.borrow_mut().stations[rank as usize].ended.pop_front()
    }
}
