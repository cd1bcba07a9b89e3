//! Where an operation's target lies, and whether the origin may access it.

use core::ops::ControlFlow::{Break, Continue};

use super::Window;
use crate::datatype::{Datatype, Runs};
use crate::runtime::Buffer;
use crate::window::{PartState, Update};
use crate::{Error, WindowError};

/// Elements in one rank's part of a window.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// The rank.
    pub rank: u32,
    /// Where the elements begin, in that rank's units.
    pub displacement: i64,
    /// How many there are.
    pub count: u64,
    /// Their type.
    pub datatype: &'a Datatype,
}

/// A target that has been checked.
pub(super) struct Place<'a> {
    pub target: &'a Target<'a>,
    pub part: &'a PartState,
    /// The offset from which the type's displacements count.
    pub origin: i64,
    /// The offset of the lowest byte.
    pub start: i64,
    /// The packed bytes.
    pub len: u64,
    pub is_dense: bool,
}

impl Place<'_> {
    /// The elements, in a part that is mapped.
    #[inline(always)]
    pub(super) fn buffer(&self) -> Buffer {
        let (offset, layout) = match self.is_dense {
            true => (self.start, None),
            false => (self.origin, Some(self.target.datatype.clone())),
        };
        let base = self.part.base.wrapping_offset(offset as isize);
        Buffer { base, len: self.len, layout, start: 0 }
    }

    /// Shows `visit` where the first `len` packed bytes lie, in order.
    #[inline(always)]
    pub(super) fn walk(
        &self,
        (len, update): (u64, Option<&Update>),
        mut visit: impl FnMut(Runs) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.is_dense {
            return visit(Runs::one(self.start, len));
        }
        let (datatype, mut result) = (self.target.datatype, Ok(()));
        let mut visit = |runs| {
            result = result.and_then(|()| visit(runs));
            if result.is_ok() { Continue(()) } else { Break(()) }
        };
        match update.and_then(Update::gapped).map(|element| element.size()) {
            None => datatype.each_run(self.origin, 0..len, &mut visit),
            // Each element is named by its first byte.
            Some(size) => (0..len).step_by(size as usize).for_each(|at| {
                let mut element = |first: Runs| visit(Runs::one(first.offset, size));
                datatype.each_run(self.origin, at..at + 1, &mut element)
            }),
        }
        result
    }
}

#[inline(always)]
pub(super) fn check_room(bytes: u64, room: u64) -> Result<(), Error> {
    if bytes <= room { Ok(()) } else { Err(WindowError::Size { bytes, room }.into()) }
}

impl Window {
    /// Checks that an epoch allows the access, and that it lies within the part.
    pub(super) fn locate<'a>(&'a self, target: &'a Target) -> Result<Place<'a>, Error> {
        let (part, Target { count, datatype, .. }) = (self.part_state(target.rank)?, *target);
        let len = count.checked_mul(datatype.size()).filter(|len| *len <= i64::MAX as u64);
        let (len, is_dense) = (len.ok_or(Error::TooLarge)?, datatype.dense(count).is_some());
        let origin = target.displacement.saturating_mul(part.disp_unit as i64);
        let (mut start, mut span) = (origin.saturating_add(datatype.true_lb()), len);
        if !is_dense {
            let last = datatype.extent().saturating_mul(count as i64 - 1);
            start = start.saturating_add(last.min(0));
            span = last.unsigned_abs() + datatype.true_extent() as u64;
        }
        let is_inside = start >= 0 && span <= part.size && start as u64 <= part.size - span;
        if (is_inside || len == 0) && (part.hold.get().gives_access() || self.state.epochs.admit())
        {
            return Ok(Place { target, part, origin, start, len, is_dense });
        }
        Err(self.refusal(target.rank, (start, span), is_inside || len == 0))
    }

    #[cold]
    fn refusal(&self, rank: u32, (offset, bytes): (i64, u64), is_inside: bool) -> Error {
        let (window, size) = (self.state.id(), self.state.parts[rank as usize].size);
        Error::Window(match is_inside {
            true => WindowError::NoEpoch { window, rank, offset, bytes },
            false => WindowError::Range { window, rank, offset, bytes, size },
        })
    }
}
