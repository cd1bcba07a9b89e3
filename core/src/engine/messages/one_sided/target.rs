//! The target's end: applying the records that arrive.

use core::hint::spin_loop;
use core::mem::MaybeUninit;

use super::{Contents, Entry, Label, Messages};
use crate::Error;
use crate::engine::messages::Mover;
use crate::rank::Peer;
use crate::seam::{Phase, Probe, Shell};
use crate::window::{Applier, Flavor, Record};

/// A longer answer is written straight into its packet.
const SHORT_ANSWER: usize = 256;

/// An access to memory that is not attached: its window, its address and its size. Only the target
/// of a dynamic window knows what is attached, so this is the program's error and not the origin's.
type Refusal = (u32, [u64; 2]);

/// Checks records, and if it is given a place for their answer of `len` bytes, applies them. Gives
/// the first that it refuses, or `None` at one that no origin would have sent.
#[inline(always)]
unsafe fn serve<P: Probe>(
    (mover, windows): (&Mover<P>, &[Entry]),
    mut records: &[u8],
    (answer, len): (Option<*mut u8>, usize),
) -> Option<Option<Refusal>> {
    let (mut left, mut refusal) = (len, None);
    while !records.is_empty() {
        let (record, operand, rest) = Record::parse(records)?;
        let (place, bytes) = (answer.map(|it| it.wrapping_add(len - left)), record.answer_bytes());
        (records, left) = (rest, left.checked_sub(bytes)?);
        let entry = windows.get(record.window as usize)?;
        let (state, span) = (entry.state.as_ref()?, record.span()?);
        let own = state.own();
        if span.end > own.size {
            return None;
        } else if state.flavor == Flavor::Dynamic && !entry.regions.hold(&record, span.clone()) {
            refusal.get_or_insert((record.window, [span.start, span.end - span.start]));
            // SAFETY: the place has room for the record's answer.
            place.inspect(|place| unsafe { place.write_bytes(0, bytes) });
        } else if let Some(place) = place {
            let (gate, copier) = (&own.control()?.gate, &mover.copier);
            let applier = Applier { gate, place: state.place, copier, pause: spin_loop };
            mover.enter::<true>(record.action.update().map_or(Phase::Copy, |_| Phase::Reduce));
            // SAFETY: as above, and the record lies within the part.
            unsafe { record.apply(&applier, own.base, operand.as_ptr(), place) };
            mover.enter::<true>(Phase::Protocol);
        }
    }
    match (left, answer) {
        // SAFETY: this is the answer's last byte, which a flush has asked for.
        (1, Some(answer)) => unsafe { answer.add(len - 1).write(0) },
        (2.., _) => return None,
        _ => {}
    }
    Some(refusal)
}

impl<S: Shell> Messages<S> {
    #[inline(never)]
    pub(super) fn on_operations(
        &mut self,
        peer: Peer,
        records: &[u8],
        answer: u32,
    ) -> Result<(), Error> {
        let (mut short, len) = (MaybeUninit::<[u8; SHORT_ANSWER]>::uninit(), answer as usize);
        // A refusal must precede the answer, so the records of a long one are at first only checked.
        let short = (len <= SHORT_ANSWER).then_some(short.as_mut_ptr().cast::<u8>());
        // SAFETY: the place is at least as long as the answer.
        match unsafe { serve((&self.mover, &self.one_sided.windows), records, (short, len)) } {
            None => return Err(Error::BadPacket(peer.0)),
            Some(Some(refusal)) => self.refuse(peer, refusal)?,
            Some(None) => {}
        }
        let label =
            Label { contents: Contents::Answer { by_helper: self.is_helping() }, len: answer };
        match short {
            _ if len == 0 => Ok(()),
            // SAFETY: both places are as long as the answer, which has been written.
            Some(short) => self.send_parcel(peer, label, |mover: &Mover<_>, _: &_, place| unsafe {
                mover.copier.copy(place, short, len)
            }),
            None => self.answer_at_length(peer, label, records),
        }
    }

    #[inline(never)]
    fn answer_at_length(&mut self, peer: Peer, label: Label, records: &[u8]) -> Result<(), Error> {
        self.send_parcel(peer, label, |mover: &_, windows: &_, place| {
            // SAFETY: the place is as long as the answer.
            unsafe { serve((mover, windows), records, (Some(place), label.len as usize)) };
        })
    }

    #[cold]
    fn refuse(&mut self, peer: Peer, (number, range): Refusal) -> Result<(), Error> {
        let state = self.one_sided.windows[number as usize].state.as_ref();
        let origin = state.and_then(|it| it.parts.get(it.comm.group().find(peer)?.0 as usize));
        let window = origin.ok_or(Error::BadPacket(peer.0))?.number;
        let label =
            Label { contents: Contents::Refusal { window }, len: size_of_val(&range) as u32 };
        // SAFETY: the place is as long as the label says.
        let write =
            |_: &_, _: &_, to: *mut u8| unsafe { to.cast::<[u64; 2]>().write_unaligned(range) };
        self.send_parcel(peer, label, write)
    }

    pub(super) fn answer_byte(&mut self, peer: Peer, byte: u8) -> Result<(), Error> {
        let label = Label { contents: Contents::Answer { by_helper: self.is_helping() }, len: 1 };
        // SAFETY: the place has one byte.
        self.send_parcel(peer, label, |_: &_, _: &_, to: *mut u8| unsafe { to.write(byte) })
    }
}
