//! The one way for payload to move, inside the probe seam.
//!
//! `PROBED` is false only on the small-message paths of a runtime whose probe is inactive.

use core::mem::MaybeUninit;
use core::ptr;

use super::direct::DirectTransfers;
use crate::buffer::Buffer;
use crate::copy::Copier;
use crate::rank::Peer;
use crate::seam::{Header, MIN_FRAGMENT, Phase, Probe, Transport};
use crate::settings::Protocol;

/// The bytes at a time that pass between two buffers of which neither is contiguous.
const BOUNCE: usize = 2048;
/// The bytes at a time that are packed for streaming: enough to outweigh the fence after each.
const STREAMED_PIECE: usize = 8192;
/// A payload that goes one way is written in this many pieces, as far as `piece_size` allows.
const PIECES: usize = 4;

/// What the receiver of a payload is likely to be doing while it is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    /// Waiting for it. So it is written in pieces, and the receiver can copy right behind the sender.
    OneWay,
    /// Writing a payload of its own.
    Exchange,
}

#[derive(Clone, Copy)]
pub(crate) struct Mover<P> {
    pub(crate) copier: Copier,
    /// A longer payload is sent by a call, which keeps the inlined path short.
    inline_limit: usize,
    pub(super) piece_size: usize,
    probe: P,
    active: bool,
    /// Whether the helper is polling, and not the rank.
    pub(super) helping: bool,
    /// The probe does not hear of shorter copies.
    least_probed: usize,
}

impl<P: Probe> Mover<P> {
    pub(crate) fn new(settings: &Protocol, probe: P) -> Self {
        let (copier, inline_limit) = (Copier::new(settings), settings.inline_limit as usize);
        let least_probed = if probe.wants_inline_copies() { 0 } else { inline_limit + 1 };
        Self {
            copier,
            inline_limit,
            piece_size: settings
                .piece_size
                .map_or(usize::MAX, |size| (size as usize).next_multiple_of(MIN_FRAGMENT)),
            least_probed,
            active: probe.is_active(),
            helping: false,
            probe,
        }
    }

    /// The same mover, whose probe is heard or not.
    pub(crate) fn with_active(self, active: bool) -> Self {
        Self { active, ..self }
    }

    /// The probe, whether it is active or not.
    #[inline(always)]
    pub(crate) fn any_probe(&self) -> &P {
        &self.probe
    }

    /// The probe, if it wants to hear anything.
    #[inline(always)]
    pub(crate) fn probe(&self) -> Option<&P> {
        self.active.then_some(&self.probe)
    }

    #[inline(always)]
    pub(crate) fn enter<const PROBED: bool>(&self, phase: Phase) {
        if PROBED && self.active {
            core::hint::cold_path();
            if !self.helping {
                self.probe.enter(phase);
            }
        }
    }

    #[inline(always)]
    pub(super) fn sent<const PROBED: bool>(&self, peer: Peer, bytes: u64) {
        if PROBED && self.active {
            core::hint::cold_path();
            match self.helping {
                true => self.probe.sent_by_helper(peer.0, bytes),
                false => self.probe.sent(peer.0, bytes),
            }
        }
    }

    /// Enters a phase whose work is one pass over the bytes that `pass` gives, if it gives any.
    #[inline(always)]
    fn enter_pass<const PROBED: bool>(
        &self,
        phase: Phase,
        pass: impl FnOnce() -> (*const u8, usize),
    ) {
        if PROBED && self.active {
            core::hint::cold_path();
            if !self.helping {
                let (start, len) = pass();
                self.probe.enter_pass(phase, ptr::slice_from_raw_parts(start, len));
            }
        }
    }

    /// Runs a copy whose contiguous side is the `len` bytes at `start`.
    #[inline(always)]
    fn moving(&self, start: *const u8, len: usize, work: impl FnOnce()) {
        self.enter_pass::<true>(Phase::Copy, || (start, len));
        work();
        self.enter::<true>(Phase::Protocol);
    }

    /// As [`Self::moving`], for a copy that may be too short for the probe to hear of.
    #[inline(always)]
    fn copying<const PROBED: bool>(&self, start: *const u8, len: usize, work: impl FnOnce()) {
        let probed = PROBED && self.active && len >= self.least_probed;
        if probed {
            self.enter_pass::<true>(Phase::Copy, || (start, len));
        }
        work();
        if probed {
            self.enter::<true>(Phase::Protocol);
        }
    }

    /// # Safety
    /// As for [`Copier::copy`].
    #[inline(always)]
    pub(in crate::engine) unsafe fn copy<const PROBED: bool>(
        &self,
        to: *mut u8,
        from: *const u8,
        len: usize,
    ) {
        // SAFETY: the caller's contract.
        self.copying::<PROBED>(
            from,
            len,
            #[inline(always)]
            || unsafe { self.copier.copy(to, from, len) },
        );
    }

    /// Sends `len` bytes of a buffer, from `offset`, as one packet if there is room.
    ///
    /// # Safety
    /// The range is within the buffer, which is readable.
    #[inline(always)]
    pub(super) unsafe fn send<const PROBED: bool>(
        &self,
        transport: &mut impl Transport,
        (peer, header): (Peer, Header),
        from: &Buffer,
        (offset, len): (u64, usize),
        flow: Flow,
    ) -> bool {
        // SAFETY: the caller's contract, and the slot has `len` bytes.
        unsafe {
            match from.dense() {
                Some(start) if len <= self.inline_limit => transport.send(
                    peer.0,
                    header,
                    len,
                    #[inline(always)]
                    |slot| self.copy::<PROBED>(slot, start.wrapping_add(offset as usize), len),
                ),
                _ => self.send_long(transport, (peer, header), from, (offset, len), flow),
            }
        }
    }

    #[inline(never)]
    unsafe fn send_long(
        &self,
        transport: &mut impl Transport,
        (peer, header): (Peer, Header),
        from: &Buffer,
        (offset, len): (u64, usize),
        flow: Flow,
    ) -> bool {
        // No phase is entered before there is room, because a try that fails is part of a wait.
        let streamed = self.copier.suits_far(len) && transport.is_far(peer.0);
        let piece = match flow {
            Flow::OneWay => (len / PIECES).next_multiple_of(MIN_FRAGMENT).max(self.piece_size),
            Flow::Exchange => len,
        };
        // SAFETY: as for `send`, and a range that is streamed suits.
        let fill = |to: *mut u8, offset: u64, len: usize| unsafe {
            match (streamed && self.copier.suits_far(len), from.dense()) {
                (false, _) => self.pack(to, from, offset, len),
                (true, Some(start)) => self.copier.stream(to, start.add(offset as usize), len),
                (true, None) => self.stream_packed(to, from, offset, len),
            }
        };
        let sent = transport.send_in_pieces(peer.0, header, (len, piece), |slot, range| {
            let to = slot.wrapping_add(range.start);
            self.moving(to, range.len(), || fill(to, offset + range.start as u64, range.len()));
        });
        if sent {
            self.enter::<true>(Phase::Copy);
            if !streamed && len > self.inline_limit {
                transport.anticipate(peer.0, len);
            }
            self.enter::<true>(Phase::Protocol);
        }
        sent
    }

    /// Packs a fragment that suits streaming. Only whole lines can be streamed, so it is packed in
    /// the cache first.
    #[inline(never)]
    unsafe fn stream_packed(&self, slot: *mut u8, from: &Buffer, offset: u64, len: usize) {
        let mut piece = MaybeUninit::<[u8; STREAMED_PIECE]>::uninit();
        for done in (0..len).step_by(STREAMED_PIECE) {
            let len = (len - done).min(STREAMED_PIECE);
            // SAFETY: as for `send`, and the piece is written before it is read.
            unsafe {
                let (to, at) = (slot.add(done), offset + done as u64);
                if self.copier.suits_far(len) {
                    self.pack(piece.as_mut_ptr().cast(), from, at, len);
                    self.copier.stream(to, piece.as_ptr().cast(), len);
                } else {
                    self.pack(to, from, at, len);
                }
            }
        }
    }

    /// Copies a fragment that suits streaming, for a reader that is far.
    ///
    /// # Safety
    /// As for [`Copier::copy`].
    pub(super) unsafe fn stream(&self, to: *mut u8, from: *const u8, len: usize) {
        // SAFETY: the caller's contract.
        self.moving(from, len, || unsafe { self.copier.stream(to, from, len) });
    }

    /// Packs `len` bytes of a buffer, from `offset`.
    ///
    /// # Safety
    /// The range is within the buffer, which is readable, and `to` is writable for `len` bytes.
    #[inline(always)]
    pub(super) unsafe fn gather(&self, to: *mut u8, from: &Buffer, offset: u64, len: usize) {
        // SAFETY: the caller's contract.
        self.moving(
            to,
            len,
            #[inline(always)]
            || unsafe { self.pack(to, from, offset, len) },
        );
    }

    #[inline(always)]
    unsafe fn pack(&self, to: *mut u8, from: &Buffer, offset: u64, len: usize) {
        // SAFETY: as for `gather`.
        unsafe {
            match &from.layout {
                None => self.copier.copy(to, from.base.wrapping_add(offset as usize), len),
                Some(layout) => layout.pack(from.base, from.start + offset, to, len, &self.copier),
            }
        }
    }

    /// Unpacks `len` bytes into a buffer, from `offset`, as part of a message of `total` bytes.
    ///
    /// # Safety
    /// The range is within the buffer, which is writable, and `from` is readable for `len` bytes.
    #[inline(always)]
    pub(super) unsafe fn scatter<const PROBED: bool>(
        &self,
        to: &Buffer,
        offset: u64,
        from: *const u8,
        len: usize,
        total: u64,
    ) {
        // SAFETY: the caller's contract.
        self.copying::<PROBED>(
            from,
            len,
            #[inline(always)]
            || unsafe {
                match &to.layout {
                    None => {
                        self.copier.deliver(to.base.wrapping_add(offset as usize), from, len, total)
                    }
                    Some(layout) => {
                        layout.unpack(to.base, to.start + offset, from, len, &self.copier)
                    }
                }
            },
        );
    }

    /// Copies as much of one buffer as fits in another.
    ///
    /// # Safety
    /// `from` is readable and `to` writable, and they are the same bytes or apart.
    #[inline(always)]
    pub(crate) unsafe fn transfer(&self, to: &Buffer, from: &Buffer) {
        let len = to.len.min(from.len);
        // SAFETY: the caller's contract, for a length that both buffers have.
        unsafe {
            match (to.dense(), from.dense()) {
                (Some(to), Some(from)) if to == from => {}
                (_, Some(from)) => self.scatter::<true>(to, 0, from, len as usize, len),
                (Some(to), None) => self.gather(to, from, 0, len as usize),
                (None, None) => self.bounce(to, from, len),
            }
        }
    }

    #[inline(never)]
    unsafe fn bounce(&self, to: &Buffer, from: &Buffer, total: u64) {
        let mut piece = MaybeUninit::<[u8; BOUNCE]>::uninit();
        for offset in (0..total).step_by(BOUNCE) {
            let len = (total - offset).min(BOUNCE as u64) as usize;
            // SAFETY: both buffers have `total` bytes, and the piece is written before it is read.
            unsafe {
                self.gather(piece.as_mut_ptr().cast(), from, offset, len);
                self.scatter::<true>(to, offset, piece.as_ptr().cast(), len, 0);
            }
        }
    }

    /// Runs a reduction, which may be the program's own code. `pass` is as for [`Self::enter_pass`].
    #[inline(always)]
    pub(super) fn reducing<const PROBED: bool>(
        &self,
        direct: &DirectTransfers,
        pass: impl FnOnce() -> (*const u8, usize),
        work: impl FnOnce(),
    ) {
        self.enter_pass::<PROBED>(Phase::Reduce, pass);
        direct.protect(work);
        self.enter::<PROBED>(Phase::Protocol);
    }
}
