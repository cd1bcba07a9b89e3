//! An operation as it travels: a header, a stride if there are several runs, and the operand.
//!
//! The origin walks the target's datatype, and sends a record for each set of evenly spaced runs.
//! So a target needs no datatype, and keeps nothing from one record to the next.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::{Applier, Update};
use crate::datatype::Runs;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    Put,
    Get,
    /// Only asks whether the runs lie in attached memory.
    Check,
    Accumulate(Update),
    GetAccumulate(Update),
}

impl Action {
    #[inline(always)]
    pub(crate) fn update(&self) -> Option<&Update> {
        match self {
            Self::Accumulate(update) | Self::GetAccumulate(update) => Some(update),
            Self::Put | Self::Get | Self::Check => None,
        }
    }

    /// How many bytes travel to the target for each of its own, and how many come back.
    #[inline(always)]
    pub(crate) fn traffic(&self) -> (u64, u64) {
        match self {
            Self::Put => (1, 0),
            Self::Get => (0, 1),
            Self::Check => (0, 0),
            Self::Accumulate(update) => (update.operands(), 0),
            Self::GetAccumulate(update) => (update.operands(), 1),
        }
    }
}

/// It is small enough for a compare-and-swap of a word to fit in one cell of a ring.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RecordHeader {
    offset: i64,
    window: u32,
    len: u32,
    count: u32,
    action: u16,
    update: [u8; 2],
}

const HEADER: usize = size_of::<RecordHeader>();
const STRIDE: usize = size_of::<i64>();

#[derive(Clone, Copy)]
pub(crate) struct Record {
    /// The window's number in the target's engine.
    pub window: u32,
    pub action: Action,
    /// They are not empty, and have fewer than 2³¹ bytes in all.
    pub runs: Runs,
}

impl Record {
    /// The most bytes that come before the operand.
    pub(crate) const PREFIX: u64 = (HEADER + STRIDE) as u64;

    #[inline(always)]
    pub(crate) fn prefix_bytes(&self) -> usize {
        HEADER + if self.runs.count == 1 { 0 } else { STRIDE }
    }

    #[inline(always)]
    pub(crate) fn operand_bytes(&self) -> usize {
        (self.runs.bytes() * self.action.traffic().0) as usize
    }

    #[inline(always)]
    pub(crate) fn answer_bytes(&self) -> usize {
        (self.runs.bytes() * self.action.traffic().1) as usize
    }

    /// Writes what comes before the operand.
    ///
    /// # Safety
    /// `to` is writable for [`Record::prefix_bytes`].
    #[inline(always)]
    pub(crate) unsafe fn emit(&self, to: *mut u8) {
        let Runs { offset, len, stride, count } = self.runs;
        let (action, update) = match &self.action {
            Action::Put => (0, [0; 2]),
            Action::Get => (1, [0; 2]),
            Action::Check => (2, [0; 2]),
            Action::Accumulate(update) => (3, update.emit()),
            Action::GetAccumulate(update) => (4, update.emit()),
        };
        let (window, len, count) = (self.window, len as u32, count as u32);
        let header = RecordHeader { offset, window, len, count, action, update };
        // SAFETY: the caller's contract.
        unsafe {
            to.cast::<RecordHeader>().write_unaligned(header);
            if count != 1 {
                to.add(HEADER).cast::<i64>().write_unaligned(stride);
            }
        }
    }

    /// The record that `bytes` begin with, its operand, and the rest.
    #[inline(always)]
    pub(crate) fn parse(bytes: &[u8]) -> Option<(Self, &[u8], &[u8])> {
        let (header, mut rest) = bytes.split_at_checked(HEADER)?;
        let RecordHeader { offset, window, len, count, action, update } =
            bytemuck::pod_read_unaligned(header);
        let mut runs = Runs { offset, len: len.into(), stride: 0, count: count.into() };
        if count != 1 {
            let stride;
            (stride, rest) = rest.split_first_chunk()?;
            runs.stride = i64::from_ne_bytes(*stride);
        }
        let update = || Update::parse(update).filter(|update| update.takes(runs.len));
        let action = match action {
            _ if !(1..1 << 31).contains(&runs.bytes()) => return None,
            0 => Action::Put,
            1 => Action::Get,
            2 => Action::Check,
            3 => Action::Accumulate(update()?),
            4 => Action::GetAccumulate(update()?),
            _ => return None,
        };
        let record = Self { window, action, runs };
        let (operand, rest) = rest.split_at_checked(record.operand_bytes())?;
        Some((record, operand, rest))
    }

    /// How far each run reaches from its offset.
    #[inline(always)]
    pub(crate) fn reach(&self) -> u64 {
        let gapped = self.action.update().and_then(Update::gapped);
        gapped.map_or(self.runs.len, |layout| layout.true_extent() as u64)
    }

    /// From the lowest byte of the runs to just past the highest, unless that is no range of offsets.
    #[inline(always)]
    pub(crate) fn span(&self) -> Option<Range<u64>> {
        let Runs { offset, stride, count, .. } = self.runs;
        let last = stride.checked_mul(count as i64 - 1)?.checked_add(offset)?;
        let start = u64::try_from(offset.min(last)).ok()?;
        Some(start..offset.max(last) as u64 + self.reach())
    }

    /// Does the operation on the part at `base`.
    ///
    /// # Safety
    /// The span lies within the part. The operand is readable, and `answer` writable, for as many
    /// bytes as the record says.
    #[inline(always)]
    pub(crate) unsafe fn apply(
        &self,
        applier: &Applier<impl Fn()>,
        base: *mut u8,
        operand: *const u8,
        answer: *mut u8,
    ) {
        let at = (base, self.runs);
        // SAFETY: the caller's contract.
        unsafe {
            match &self.action {
                Action::Put => self.runs.unpack(base, operand, applier.copier),
                Action::Get => self.runs.pack(base, answer, applier.copier),
                Action::Check => {}
                Action::Accumulate(update) => applier.apply(update, at, operand, None),
                Action::GetAccumulate(update) => applier.apply(update, at, operand, Some(answer)),
            }
        }
    }
}
