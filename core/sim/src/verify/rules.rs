//! The rules that a round must obey, whatever the data. Most are the core's, which holds a user's
//! schedule to them.

use rondo_core::schedule::{Breach, Step};

use super::failure::{Fault, Finding};
use super::memory::Memory;

impl From<Breach> for Finding {
    fn from(breach: Breach) -> Self {
        let fault = match breach {
            Breach::NoPeer { .. } | Breach::OwnRank(_) | Breach::TreeAcrossGroups => Fault::BadPeer,
            Breach::NoBuffer(_) | Breach::PastEnd { .. } => Fault::OutOfBounds,
            Breach::ReadOnly(_) => Fault::ReadOnly,
            Breach::CutElement { .. } => Fault::CutElement,
            Breach::Lengths { .. } | Breach::NoOperation => Fault::Mismatch,
            Breach::Overlap(_) | Breach::InUse { .. } => Fault::Conflict,
            Breach::StepsAtEnd | Breach::Endless => Fault::BadEnd,
        };
        Self(fault, breach.to_string())
    }
}

/// Checks one step's spans against the buffers and against each other.
pub(super) fn check_step(step: &Step, memory: &Memory, element: u64) -> Result<(), Finding> {
    let written = step.written();
    step.spans().try_for_each(|span| memory.admit(span, Some(span) == written))?;
    Ok(step.check_spans(element)?)
}
