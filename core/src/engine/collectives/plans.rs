//! The plans of recent calls. Beyond two ranks, choosing one takes longer than starting a small call.

use super::GOLDEN;
use crate::schedule::{Call, Collective, Plan};
use crate::settings::Collectives;

/// All that the choice depends on: the communicator's serial number, the collective, its bytes, and
/// whether the operation is commutative.
type PlanKey = (u64, Collective, u64, bool);

const INDEX_BITS: u32 = 5;

/// A cache with one place for each hash of a call.
#[derive(Default)]
pub(super) struct Plans {
    entries: [Option<(PlanKey, Plan)>; 1 << INDEX_BITS],
}

impl Plans {
    /// What [`Plan::select`] gives, on the communicator with the serial number `comm`.
    #[inline(always)]
    pub(super) fn select(&mut self, call: &Call, settings: &Collectives, comm: u64) -> Plan {
        match call.size <= 2 && call.nodes.count() == 1 {
            true => Plan::select(call, settings),
            false => self.find(call, settings, comm),
        }
    }

    #[inline(never)]
    fn find(&mut self, call: &Call, settings: &Collectives, comm: u64) -> Plan {
        let bytes = match call.collective {
            Collective::Allgatherv => call.output_blocks.iter().sum(),
            _ => call.bytes,
        };
        let key = (comm, call.collective, bytes, call.commutative);
        let hash = (comm << 40 ^ bytes << 8 ^ call.collective as u64).wrapping_mul(GOLDEN);
        let entry = &mut self.entries[(hash >> (u64::BITS - INDEX_BITS)) as usize];
        entry.take_if(|entry| entry.0 != key);
        entry.get_or_insert_with(|| (key, Plan::select(call, settings))).1
    }
}
