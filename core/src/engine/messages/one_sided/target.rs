//! The target's end: applying the records that arrive.

use core::hint::spin_loop;

use super::{Contents, Entry, Label, Messages};
use crate::Error;
use crate::engine::messages::Mover;
use crate::rank::Peer;
use crate::seam::{Phase, Probe, Shell};
use crate::window::{Applier, Flavor, Record, Records, WindowState};

/// What the target makes of a record.
enum Verdict<'a> {
    Valid(&'a WindowState),
    /// Only the target of a dynamic window knows what is attached, so this is the program's error.
    Unattached(&'a WindowState, [u64; 2]),
}

/// `None` for a record that no origin would have sent.
#[inline(always)]
fn judge<'a>(windows: &'a [Entry], record: &Record) -> Option<Verdict<'a>> {
    let entry = windows.get(record.window as usize)?;
    let (state, span) = (&**entry.state.as_ref()?, record.span()?);
    match state.flavor {
        Flavor::Dynamic if entry.regions.hold(record, span.clone()) => Some(Verdict::Valid(state)),
        Flavor::Dynamic => Some(Verdict::Unattached(state, [span.start, span.end - span.start])),
        _ => (span.end <= state.own().size).then_some(Verdict::Valid(state)),
    }
}

/// Applies records that have been judged, and writes all `len` bytes of their answer.
unsafe fn apply_all<P: Probe>(
    (mover, windows): (&Mover<P>, &[Entry]),
    records: &[u8],
    (answer, len): (*mut u8, usize),
) {
    let mut done = 0;
    for (record, operand) in Records(records).flatten() {
        let (place, bytes) = (answer.wrapping_add(done), record.answer_bytes());
        done += bytes;
        let Some(Verdict::Valid(state)) = judge(windows, &record) else {
            // SAFETY: the caller gives room for all answers.
            unsafe { place.write_bytes(0, bytes) };
            continue;
        };
        let Some(control) = state.own().control() else { continue };
        let (gate, copier) = (&control.gate, &mover.copier);
        let applier = Applier { gate, place: state.place, copier, pause: spin_loop };
        let base = match state.flavor {
            Flavor::Dynamic => core::ptr::with_exposed_provenance_mut(0),
            _ => state.own().base,
        };
        let phase = if record.action.update().is_some() { Phase::Reduce } else { Phase::Copy };
        mover.enter::<true>(phase);
        // SAFETY: the record lies within the part, and the caller gives room for all answers.
        unsafe { record.apply(&applier, base, operand.as_ptr(), place) };
    }
    mover.enter::<true>(Phase::Protocol);
    if done < len {
        // SAFETY: this is the byte of a flush.
        unsafe { answer.add(done).write(0) };
    }
}

impl<S: Shell> Messages<S> {
    /// All records are judged before any is applied, because they may be applied straight into the
    /// answer's packet, which a refusal must precede.
    #[inline(always)]
    pub(super) fn on_operations(
        &mut self,
        peer: Peer,
        records: &[u8],
        answer: u32,
    ) -> Result<(), Error> {
        let (bad, mut wanted, mut refusal) = (Error::BadPacket(peer.0), 0, None);
        for item in Records(records) {
            let (record, _) = item.ok_or(bad)?;
            wanted += record.answer_bytes() as u64;
            if let Verdict::Unattached(state, range) =
                judge(&self.one_sided.windows, &record).ok_or(bad)?
            {
                let origin = state.comm.group().find(peer).ok_or(bad)?;
                refusal.get_or_insert((state.parts[origin.0 as usize].number, range));
            }
        }
        if !matches!(u64::from(answer).checked_sub(wanted), Some(0 | 1)) {
            return Err(bad);
        }
        if let Some((window, range)) = refusal {
            self.refuse(peer, window, range)?;
        }
        // SAFETY: the records have been judged, and the place is as long as their answer.
        let apply = |mover: &_, windows: &_, place| unsafe {
            apply_all((mover, windows), records, (place, answer as usize))
        };
        if answer == 0 {
            apply(&self.mover, &self.one_sided.windows, core::ptr::dangling_mut());
            return Ok(());
        }
        let contents = Contents::Answer { by_helper: self.is_helping() };
        self.send_parcel(peer, Label { contents, len: answer }, apply)
    }

    #[cold]
    fn refuse(&mut self, peer: Peer, window: u32, range: [u64; 2]) -> Result<(), Error> {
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
