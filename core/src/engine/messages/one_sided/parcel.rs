//! Parcels: what the two ends of a window's operations send each other, in order.
//!
//! A parcel is usually one packet. If it cannot leave at once, it waits in the peer's queue, and
//! leaves in as many packets as the room allows. The last in a queue may be a *batch*, which stays
//! there to gather more operations until the next poll.

use core::ptr::NonNull;

use super::{Entry, Messages};
use crate::Error;
use crate::engine::messages::Mover;
use crate::engine::messages::packet::Packet;
use crate::rank::Peer;
use crate::seam::{SMALL_PAYLOAD, Shell, Transport, count};
use crate::store::LINE;
use crate::window::LockKind;

/// All batches are sent once this many have been begun, so that their memory does not grow with the
/// number of targets.
const MOST_BATCHES: u32 = 64;
/// No setting makes a parcel larger.
const LARGEST: u32 = 32 << 20;

/// What a parcel is. `window` is the window's number in the receiver's engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contents {
    /// Records, which want so many bytes back. A flush wants one more than they account for.
    Operations {
        answer: u32,
    },
    /// The next bytes that were wanted.
    Answer {
        by_helper: bool,
    },
    /// The address and the size of an access to memory that is not attached.
    Refusal {
        window: u32,
    },
    /// Asks for a lock. `asker` is the handle of the request that the grant completes.
    Lock {
        window: u32,
        asker: u32,
        kind: LockKind,
    },
    /// Takes a shared lock if it is to be had at once. The answer is a byte that says so.
    TryLock {
        window: u32,
    },
    Grant {
        asker: u32,
    },
    /// It is answered with one byte.
    Unlock {
        window: u32,
        kind: LockKind,
    },
    /// A lock that the receiver watches has been released.
    Released {
        window: u32,
    },
}

/// What each packet of a parcel says of the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label {
    pub contents: Contents,
    pub len: u32,
}

impl Label {
    /// A code of one byte, a word and half a word.
    #[inline(always)]
    pub(crate) fn emit(self) -> (u8, u64, u32) {
        let flag = |kind| u8::from(kind == LockKind::Exclusive);
        let (code, high, narrow) = match self.contents {
            Contents::Operations { answer } => (0, answer, 0),
            Contents::Answer { by_helper } => (1, 0, by_helper.into()),
            Contents::Refusal { window } => (2, 0, window),
            Contents::TryLock { window } => (3, 0, window),
            Contents::Grant { asker } => (4, asker, 0),
            Contents::Released { window } => (5, 0, window),
            Contents::Lock { window, asker, kind } => (6 + flag(kind), asker, window),
            Contents::Unlock { window, kind } => (8 + flag(kind), 0, window),
        };
        (code, u64::from(high) << u32::BITS | u64::from(self.len), narrow)
    }

    #[inline(always)]
    pub(crate) fn parse(code: u8, wide: u64, window: u32) -> Option<Self> {
        let (high, len) = ((wide >> u32::BITS) as u32, wide as u32);
        let kind = if code.is_multiple_of(2) { LockKind::Shared } else { LockKind::Exclusive };
        let contents = match code {
            0 if high.max(len) <= LARGEST => Contents::Operations { answer: high },
            1 => Contents::Answer { by_helper: window != 0 },
            2 => Contents::Refusal { window },
            3 => Contents::TryLock { window },
            4 => Contents::Grant { asker: high },
            5 => Contents::Released { window },
            6 | 7 => Contents::Lock { window, asker: high, kind },
            8 | 9 => Contents::Unlock { window, kind },
            _ => return None,
        };
        Some(Self { contents, len })
    }
}

/// The first line of a block of the arena. The bytes follow it.
struct Parcel {
    next: Option<NonNull<Parcel>>,
    label: Label,
    /// The bytes that have left, or that have come.
    moved: u32,
    /// How many more bytes, of records and their answers, a batch can take.
    room: u32,
    /// What it adds to [`Queue::bytes`].
    size: u32,
}

fn bytes_of(parcel: NonNull<Parcel>, offset: u32) -> *mut u8 {
    parcel.as_ptr().cast::<u8>().wrapping_add(LINE + offset as usize)
}

/// The parcels that wait to leave for one peer, and one from it that has come in part.
#[derive(Default)]
pub(super) struct Queue {
    first: Option<NonNull<Parcel>>,
    last: Option<NonNull<Parcel>>,
    arriving: Option<NonNull<Parcel>>,
    pub bytes: u64,
}

impl Queue {
    /// Adds to the batch, if there is one with room, and gives the place for `len` bytes.
    #[inline(always)]
    fn extend(&mut self, len: u32, more: u32) -> Option<*mut u8> {
        let last = self.last?;
        // SAFETY: the queue owns its parcels.
        let Parcel { label, room, .. } = unsafe { &mut *last.as_ptr() };
        let Contents::Operations { answer } = &mut label.contents else { return None };
        *room = room.checked_sub(len + more)?;
        *answer += more;
        label.len += len;
        Some(bytes_of(last, label.len - len))
    }

    /// Has the batch ask for a flush's byte, and says whether there was one to do so.
    pub(super) fn end_batch(&mut self) -> bool {
        let is_ended = self.extend(0, 1).is_some();
        if let Some(last) = self.last {
            // SAFETY: as above.
            unsafe { (*last.as_ptr()).room = 0 };
        }
        is_ended
    }
}

/// Writes a parcel's bytes. It is given what it cannot borrow from the engine.
pub(super) trait Fill<P>: Fn(&Mover<P>, &[Entry], *mut u8) {}

impl<P, F: Fn(&Mover<P>, &[Entry], *mut u8)> Fill<P> for F {}

impl<S: Shell> Messages<S> {
    /// Adds records to the peer's batch.
    #[inline(always)]
    pub(super) fn gather(
        &mut self,
        (peer, channel): (Peer, usize),
        (len, answer): (u32, u32),
        fill: impl Fill<S::Probe>,
    ) -> Result<(), Error> {
        if let Some(place) = self.one_sided.channels[channel].queue.extend(len, answer) {
            fill(&self.mover, &[], place);
            return Ok(());
        }
        let label = Label { contents: Contents::Operations { answer }, len };
        self.one_sided.batches += 1;
        if self.one_sided.batches > MOST_BATCHES {
            self.one_sided.batches = 0;
            self.send_backlog();
        } else if self.peers[peer].has_parcels {
            self.flush(peer);
        }
        let room = (self.one_sided.settings.window_batch as u32).saturating_sub(len + answer);
        self.queue_parcel(peer, label, room, fill)
    }

    /// Sends a parcel now if there is room, and otherwise as soon as there is.
    #[inline(always)]
    pub(super) fn send_parcel(
        &mut self,
        peer: Peer,
        label: Label,
        fill: impl Fill<S::Probe>,
    ) -> Result<(), Error> {
        if self.peers[peer].has_parcels {
            core::hint::cold_path();
            self.flush(peer);
        }
        let (state, len) = (&self.peers[peer], label.len as usize);
        if !state.has_parcels
            && len <= state.limits.fragment
            && self.transport.send(
                peer.0,
                Packet::Parcel(label).emit().0,
                len,
                #[inline(always)]
                |slot| fill(&self.mover, &self.one_sided.windows, slot),
            )
        {
            return Ok(());
        }
        self.queue_parcel(peer, label, 0, fill)?;
        self.flush(peer);
        Ok(())
    }

    /// Sends a parcel that has no bytes.
    #[inline(never)]
    pub(super) fn send_word(&mut self, peer: Peer, contents: Contents) -> Result<(), Error> {
        self.send_parcel(peer, Label { contents, len: 0 }, |_: &_, _: &_, _| {})
    }

    fn new_parcel(&mut self, label: Label, room: u32) -> Result<NonNull<Parcel>, Error> {
        const { assert!(size_of::<Parcel>() <= LINE) };
        let size = LINE as u32 + label.len + room;
        let parcel = self.allocate(size.into())?.cast::<Parcel>();
        // SAFETY: the block is fresh, and aligned.
        unsafe { parcel.write(Parcel { next: None, label, moved: 0, room, size }) };
        Ok(parcel)
    }

    #[inline(never)]
    fn queue_parcel(
        &mut self,
        peer: Peer,
        label: Label,
        room: u32,
        fill: impl Fill<S::Probe>,
    ) -> Result<(), Error> {
        let channel = self.channel_to(peer)?;
        let parcel = self.new_parcel(label, room)?;
        fill(&self.mover, &self.one_sided.windows, bytes_of(parcel, 0));
        let queue = &mut self.one_sided.channels[channel].queue;
        queue.bytes += u64::from(LINE as u32 + label.len + room);
        match queue.last.replace(parcel) {
            // SAFETY: the queue owns its parcels.
            Some(last) => unsafe { (*last.as_ptr()).next = Some(parcel) },
            None => {
                queue.first = Some(parcel);
                self.peers[peer].has_parcels = true;
                count(&self.presence.unfinished, 1);
                self.keep_if_unfinished(peer);
            }
        }
        Ok(())
    }

    /// Sends one packet of the first parcel in the peer's queue, if there is room.
    #[inline(never)]
    pub(in crate::engine::messages) fn send_queued_parcel(&mut self, peer: Peer) -> bool {
        let state = &mut self.peers[peer];
        let Some(channel) = state.channel else { return false };
        let queue = &mut self.one_sided.channels[channel as usize].queue;
        let Some(first) = queue.first else { return false };
        // SAFETY: the queue owns its parcels.
        let parcel = unsafe { &mut *first.as_ptr() };
        let (header, from) = (Packet::Parcel(parcel.label).emit().0, bytes_of(first, parcel.moved));
        let mut send = |most: usize| {
            let len = most.min((parcel.label.len - parcel.moved) as usize);
            // SAFETY: the parcel has those bytes, and the slot has room for them.
            let copy = |slot| unsafe { self.mover.copy::<true>(slot, from, len) };
            self.transport.send(peer.0, header, len, copy).then_some(len as u32)
        };
        let whole = send(state.limits.fragment);
        let Some(len) = whole.or_else(|| state.trickles.then(|| send(SMALL_PAYLOAD))?) else {
            return false;
        };
        (parcel.moved, parcel.room) = (parcel.moved + len, 0);
        if parcel.moved == parcel.label.len {
            (queue.first, queue.bytes) = (parcel.next, queue.bytes - u64::from(parcel.size));
            if queue.first.is_none() {
                (queue.last, state.has_parcels) = (None, false);
                count(&self.presence.unfinished, -1);
            }
            // SAFETY: it has left the queue.
            unsafe { self.free(first.cast()) };
        }
        true
    }

    /// Keeps a part of a parcel, and gives the whole to `take` when the last part has come.
    #[cold]
    pub(super) fn reassemble(
        &mut self,
        peer: Peer,
        label: Label,
        part: &[u8],
        take: impl FnOnce(&mut Self, &[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let channel = self.channel_to(peer)?;
        let arriving = self.one_sided.channels[channel].queue.arriving.take();
        let arriving = arriving.map_or_else(|| self.new_parcel(label, 0), Ok)?;
        // SAFETY: the queue has handed the parcel over. It has room for all that its label says, and
        // is read only once that has been written.
        unsafe {
            let parcel = &mut *arriving.as_ptr();
            if parcel.label != label || part.len() > (label.len - parcel.moved) as usize {
                return Err(Error::BadPacket(peer.0));
            }
            self.mover.copy::<true>(bytes_of(arriving, parcel.moved), part.as_ptr(), part.len());
            parcel.moved += part.len() as u32;
            if parcel.moved < label.len {
                self.one_sided.channels[channel].queue.arriving = Some(arriving);
                return Ok(());
            }
            let whole = core::slice::from_raw_parts(bytes_of(arriving, 0), label.len as usize);
            let taken = take(self, whole);
            self.free(arriving.cast());
            taken
        }
    }
}
