//! The conditions in the rows of the table. Each has the same value on all ranks.

use core::fmt::{self, Formatter};

use crate::schedule::{Call, Collective};
use crate::settings::{Collectives, Preset, ShowBytes};

/// Defines the conditions. Each is its test, followed by the words that explain it.
macro_rules! conditions {
    (|$call:ident, $settings:ident| $($name:ident: $test:expr => ($($words:tt)+);)*) => {
        #[derive(Clone, Copy, Debug)]
        pub(super) enum Condition {
            $($name,)*
        }

        impl Condition {
            #[inline(always)]
            pub fn holds(self, $call: &Call, $settings: &Collectives) -> bool {
                match self { $(Self::$name => $test,)* }
            }

            pub fn explain(
                self,
                $call: &Call,
                $settings: &Collectives,
                f: &mut Formatter<'_>,
            ) -> fmt::Result {
                match self { $(Self::$name => write!(f, $($words)+),)* }
            }
        }
    };
}

conditions! { |call, settings|
    Pair: call.size <= 2 => ("there are at most two ranks");
    Few: call.size <= flat_ranks(call, settings).1
        => ("there are at most {} ranks ({})", flat_ranks(call, settings).1, flat_ranks(call, settings).0);
    Handful: call.size <= settings.flat_ranks
        => ("there are at most {} ranks (flat_ranks)", settings.flat_ranks);
    PowerOfTwo: call.size.is_power_of_two() => ("the number of ranks is a power of two");
    Crowded: call.crowded => ("there are more ranks than cores");
    OneNode: call.nodes.count() == 1 => ("all ranks are on one node");
    OneLevel: one_level(call).is_some() => ("{}", one_level(call).unwrap_or("two levels would gain nothing"));
    Consecutive: call.nodes.consecutive() => ("the ranks of each node are consecutive");
    EvenNodes: call.nodes.is_even() => ("all nodes have the same number of ranks");
    Commutative: call.commutative => ("the operation is commutative");

    ShortPair: call.bytes <= settings.pair_reduction
        => ("the vector has at most {} bytes (pair_reduction)", ShowBytes(settings.pair_reduction));
    ShortVector: vector(call) <= settings.short_reduction
        => ("the vector has at most {} bytes (short_reduction)", ShowBytes(settings.short_reduction));
    ShortShare: vector(call) <= settings.short_reduction.saturating_mul(call.size.into())
        => ("a rank's share has at most {} bytes (short_reduction)", ShowBytes(settings.short_reduction));
    Bundled: block(call) <= settings.bruck_block
        => ("a block has at most {} bytes (bruck_block)", ShowBytes(settings.bruck_block));
    Tiny: block(call) <= settings.tiny_block
        => ("a block has at most {} bytes (tiny_block)", ShowBytes(settings.tiny_block));
    Short: block(call) <= settings.short_block
        => ("a block has at most {} bytes (short_block)", ShowBytes(settings.short_block));

    Mvapich2: settings.collective_preset == Preset::Mvapich2 => ("the preset is mvapich2");
    SmallSystem: call.size <= settings.two_level_system_size
        => ("there are at most {} ranks (two_level_system_size)", settings.two_level_system_size);
    ShortMsg: call.bytes <= settings.short_msg
        => ("the message has at most {} bytes (short_msg)", ShowBytes(settings.short_msg));
    LargeMsg: call.bytes >= settings.large_msg
        => ("the message has at least {} bytes (large_msg)", ShowBytes(settings.large_msg));
    ShmemMsg: call.bytes <= settings.knomial_intra_node_threshold => (
        "the message has at most {} bytes (knomial_intra_node_threshold)",
        ShowBytes(settings.knomial_intra_node_threshold)
    );
    ScatterRing: settings.scatter_rd_inter_leader => ("scatter_rd_inter_leader is on");
}

impl Condition {
    /// Whether the settings ask for something else than the defaults do, of a job that is not crowded.
    pub fn is_tuned(self, settings: &Collectives) -> bool {
        let default = Collectives::default();
        match self {
            Self::Few | Self::Handful => settings.flat_ranks != default.flat_ranks,
            Self::ShortVector | Self::ShortShare => {
                settings.short_reduction != default.short_reduction
            }
            Self::Bundled => settings.bruck_block != default.bruck_block,
            Self::Tiny => settings.tiny_block != default.tiny_block,
            Self::Short => settings.short_block != default.short_block,
            Self::Mvapich2 => settings.collective_preset == Preset::Mvapich2,
            _ => false,
        }
    }
}

/// The name and value of the setting that says how many ranks are few.
#[inline]
fn flat_ranks(call: &Call, settings: &Collectives) -> (&'static str, u32) {
    match call.crowded {
        true => ("crowded_flat_ranks", settings.crowded_flat_ranks),
        false => ("flat_ranks", settings.flat_ranks),
    }
}

/// The bytes of a message or block. Every rank of an allgatherv knows the sizes of all blocks.
#[inline]
pub(super) fn block(call: &Call) -> u64 {
    match call.collective {
        Collective::Allgatherv => call.output_blocks.iter().sum::<u64>() / u64::from(call.size),
        Collective::ReduceScatter => call.bytes / u64::from(call.size),
        _ => call.bytes,
    }
}

/// The bytes of a rank's operand.
#[inline]
fn vector(call: &Call) -> u64 {
    match call.collective {
        Collective::ReduceScatterBlock => call.bytes.saturating_mul(call.size.into()),
        _ => call.bytes,
    }
}

/// Why a two-level form is of no use, if it is not.
#[inline]
fn one_level(call: &Call) -> Option<&'static str> {
    match call.nodes.count() {
        1 => Some("all ranks are on one node"),
        nodes if nodes == call.size => Some("each rank has a node to itself"),
        _ if !super::nodes_keep_order(call) => Some("reducing by nodes would break rank order"),
        _ => None,
    }
}
