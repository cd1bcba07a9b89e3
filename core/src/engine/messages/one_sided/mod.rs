//! Operations on windows that travel as packets, and the engine's part as their target.
//!
//! ```text
//!   origin                                   target
//!     |---- Operations: put, put, get ------->| applies them, in order
//!     |<--- Answer: what the get has read ----|
//!     |---- Operations: put, and a flush ---->|
//!     |<--- Answer: one byte -----------------|
//! ```
//!
//! A target applies each [parcel](parcel) as it arrives, and answers in the same order. So an origin
//! needs only a list of the places that wait for an answer's bytes, and an answer confirms all that
//! was sent before it. [`origin`] and [`flush`] are the origin's end, and [`target`] is the other.
//! [`locks`] has both ends of a lock, and [`copies`] the ways past the target's engine.

mod copies;
mod flush;
mod locks;
mod origin;
mod parcel;
mod target;

pub(super) use self::parcel::{Contents, Label};

use self::parcel::Queue;
use super::Messages;
use super::request::Request;
use crate::Error;
use crate::error::WindowError;
use crate::rank::Peer;
use crate::seam::{Arrival, NetworkMemory, NodeMemory, Shell, Transport, count};
use crate::settings::Windows;
use crate::store::{Growing, Heap, List, Shared};
use crate::window::{Epoch, Regions, WindowState};

pub(super) struct OneSided {
    heap: Heap,
    settings: Windows,
    /// One for each peer that has had to do with a window's packets.
    channels: Growing<Channel>,
    /// A window's number is its place here.
    windows: Growing<Entry>,
    /// No place before this one is free.
    first_free: usize,
    /// How many of the windows are served.
    served: i32,
    /// How many batches have been begun since all were last sent.
    batches: u32,
}

impl OneSided {
    pub(super) fn new(heap: Heap, settings: &Windows) -> Self {
        let (settings, (channels, windows)) = (settings.clone(), Default::default());
        Self { heap, settings, channels, windows, first_free: 0, served: 0, batches: 0 }
    }
}

/// What is under way with one peer, for all windows.
#[derive(Default)]
struct Channel {
    peer: Peer,
    queue: Queue,
    /// How many bytes of answers have been asked for, and how many have come.
    asked: u64,
    answered: u64,
    /// The requests that want some of those bytes, in order, and how many there are. Each has the
    /// position of its first byte in `posting`.
    awaiting: List<Request>,
    requests: u32,
    /// How many copies the network has under way, and the requests that wait only for those.
    copies: u32,
    after_copies: List<Request>,
    /// Whether an operation has been issued since the last that will be answered.
    is_unconfirmed: bool,
    /// Whether one has been issued since the last synchronization.
    has_issued: bool,
    /// Whether the last answer came from the peer's helper.
    was_away: bool,
}

#[derive(Default)]
struct Entry {
    is_taken: bool,
    /// Whether other ranks count on this engine, so that it is work for the helper.
    is_served: bool,
    state: Option<Shared<WindowState>>,
    regions: Regions,
    /// The locks that other ranks wait for, in the order of their tickets.
    parked: List<Request>,
    /// The first of this rank's operations to have failed after its call.
    failure: Option<WindowError>,
}

/// A window's life.
impl<S: Shell> Messages<S> {
    /// Gives a number for a new window.
    pub(crate) fn number_window(&mut self) -> Result<u32, Error> {
        let OneSided { heap, windows, first_free, .. } = &mut self.one_sided;
        let free = (*first_free..windows.len()).find(|&number| !windows[number].is_taken);
        let number = free.map_or_else(|| windows.push(*heap, Entry::default()), Ok)?;
        (windows[number].is_taken, *first_free) = (true, number + 1);
        Ok(number as u32)
    }

    /// From now on, the engine applies what arrives for the window.
    pub(crate) fn open_window(&mut self, state: &Shared<WindowState>) {
        self.entry_of(state).state = Some(state.clone());
    }

    /// Makes the window count as work under way, so that the helper answers for an absent rank.
    pub(crate) fn serve_window(&mut self, state: &WindowState) {
        self.entry_of(state).is_served = true;
        self.count_served(1);
    }

    #[inline(always)]
    pub(in crate::engine) fn serves_windows(&self) -> bool {
        self.one_sided.served != 0
    }

    fn count_served(&mut self, change: i32) {
        count(&self.presence.unfinished, change);
        let before = self.one_sided.served;
        self.one_sided.served += change;
        let is_expected = self.one_sided.served != 0;
        if let Some(network) = self.network_memory().filter(|_| is_expected != (before != 0)) {
            network.expect_access(is_expected);
        }
    }

    pub(crate) fn close_window(&mut self, number: u32) {
        let mut entry = core::mem::take(&mut self.one_sided.windows[number as usize]);
        self.count_served(-i32::from(entry.is_served));
        while let Some(slot) = entry.parked.pop(&mut self.requests) {
            self.discard(slot);
        }
        self.one_sided.first_free = self.one_sided.first_free.min(number as usize);
    }

    fn entry_of(&mut self, state: &WindowState) -> &mut Entry {
        &mut self.one_sided.windows[state.own().number as usize]
    }

    pub(crate) fn regions_of(&mut self, state: &WindowState) -> &mut Regions {
        &mut self.entry_of(state).regions
    }

    /// Reports an operation that has failed since its call, once.
    pub(crate) fn take_failure(&mut self, state: &WindowState) -> Result<(), Error> {
        self.entry_of(state).failure.take().map_or(Ok(()), |failure| Err(failure.into()))
    }

    pub(crate) fn show_epochs(&self, mut visit: impl FnMut(Epoch)) {
        self.windows().for_each(|state| state.show_epochs(&mut visit));
    }

    pub(crate) fn windows(&self) -> impl Iterator<Item = &WindowState> {
        self.one_sided.windows.iter().filter_map(|entry| entry.state.as_deref())
    }

    pub(crate) fn node_rank(&self, peer: Peer) -> Option<u32> {
        self.transport.node_rank(peer.0)
    }

    pub(crate) fn node_memory(&mut self) -> Option<&mut dyn NodeMemory> {
        self.transport.node_memory()
    }

    pub(crate) fn network_memory(&mut self) -> Option<&mut dyn NetworkMemory> {
        self.transport.network_memory()
    }
}

impl<S: Shell> Messages<S> {
    /// The place of the peer's channel, which is made if it has none.
    #[inline(always)]
    fn channel_to(&mut self, peer: Peer) -> Result<usize, Error> {
        match self.peers[peer].channel {
            Some(index) => Ok(index as usize),
            None => self.new_channel(peer),
        }
    }

    #[inline(always)]
    fn channel_of(&self, peer: Peer) -> Option<&Channel> {
        self.one_sided.channels.get(self.peers[peer].channel? as usize)
    }

    #[cold]
    fn new_channel(&mut self, peer: Peer) -> Result<usize, Error> {
        let OneSided { heap, channels, .. } = &mut self.one_sided;
        let index = channels.push(*heap, Channel { peer, ..Channel::default() })?;
        self.peers[peer].channel = Some(index as u32);
        Ok(index)
    }

    #[inline(always)]
    pub(super) fn on_parcel(&mut self, label: Label, arrival: &Arrival) -> Result<(), Error> {
        let peer = arrival.sender();
        let bytes = match arrival.len {
            0 => &[],
            // SAFETY: the arrival has not been released.
            len => unsafe { core::slice::from_raw_parts(arrival.payload, len) },
        };
        match label.contents {
            Contents::Operations { answer } if bytes.len() == label.len as usize => {
                self.on_operations(peer, bytes, answer)
            }
            Contents::Operations { answer } => {
                self.reassemble(peer, label, bytes, |this, whole| {
                    this.on_operations(peer, whole, answer)
                })
            }
            Contents::Answer { by_helper } => self.on_answer(peer, bytes, by_helper),
            other => self.on_other_parcel(peer, other, bytes),
        }
    }

    #[inline(never)]
    fn on_other_parcel(
        &mut self,
        peer: Peer,
        contents: Contents,
        bytes: &[u8],
    ) -> Result<(), Error> {
        match contents {
            Contents::Refusal { window } => self.on_refusal(peer, window, bytes),
            Contents::Lock { window, asker, kind } => self.on_lock((peer, asker), window, kind),
            Contents::TryLock { window } => self.on_try_lock(peer, window),
            Contents::Grant { asker } => self.on_grant(peer, asker),
            Contents::Unlock { window, kind } => self.on_unlock(peer, window, kind),
            Contents::Released { window } => self.grant_locks(window),
            Contents::Operations { .. } | Contents::Answer { .. } => Err(Error::BadPacket(peer.0)),
        }
    }
}
