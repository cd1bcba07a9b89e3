//! The table that chooses an algorithm where the formulas do not: the first row whose conditions all
//! hold.

use super::condition::Condition;
use crate::schedule::Algorithm::{self, *};
use crate::schedule::{Call, Collective};
use crate::settings::Collectives;

/// What a row picks, and when.
#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    pub when: &'static [Condition],
    pub algorithm: Algorithm,
    /// The algorithms among the leaders and inside a node, for a two-level form.
    pub levels: [Algorithm; 2],
    /// The k-nomial factors of those two levels.
    pub factors: [u8; 2],
}

pub(super) const PLAIN: Row =
    Row { when: &[], algorithm: Flat, levels: [Flat; 2], factors: [4; 2] };

/// Turns the rows into straight-line tests, as this runs in every call. A collective's last row
/// has no condition, and is two-level if it has such a form, so that forcing one finds its levels.
macro_rules! table {
    ($($($collective:ident)|+ {
        $([$($when:ident),*] => $algorithm:ident $(($inter:ident, $intra:ident))? $(factors $factors:expr)?;)+
    })*) => {
        /// The first row that fits a call, among the two-level ones alone if `two_level` is set.
        #[inline(always)]
        #[allow(clippy::needless_update, reason = "a row may give every field")]
        pub(super) fn row(call: &Call, settings: &Collectives, two_level: bool) -> &'static Row {
            match call.collective {
                $($(Collective::$collective)|+ => {$(
                    if (!two_level || $algorithm == TwoLevel)
                        $(&& Condition::$when.holds(call, settings))*
                    {
                        return &Row {
                            when: &[$(Condition::$when),*],
                            algorithm: $algorithm,
                            $(levels: [$inter, $intra],)?
                            $(factors: $factors,)?
                            ..PLAIN
                        };
                    }
                )+})*
            }
            &PLAIN
        }

        /// The conditions and the algorithm of each of a collective's rows.
        fn rows(collective: Collective) -> &'static [(&'static [Condition], Algorithm)] {
            match collective {
                $($(Collective::$collective)|+ => &[$((&[$(Condition::$when),*], $algorithm)),+],)*
            }
        }
    };
}

/// Whether a setting has moved a threshold in the rows of a call's collective, or asks for a preset that
/// has rows there.
pub(super) fn is_tuned(call: &Call, settings: &Collectives) -> bool {
    rows(call.collective).iter().flat_map(|row| row.0).any(|when| when.is_tuned(settings))
}

/// For each row before the one that [`row`] finds, the first condition that does not hold.
pub(super) fn misses(
    call: &Call,
    settings: &Collectives,
    two_level: bool,
) -> impl Iterator<Item = Condition> {
    let rows = rows(call.collective).iter().filter(move |row| !two_level || row.1 == TwoLevel);
    rows.map_while(|(when, _)| when.iter().copied().find(|when| !when.holds(call, settings)))
}

table! {
    Barrier {
        [Pair] => Flat;
        [OneNode, Handful] => Flat;
        [OneNode, Few] => Central;
        [OneNode] => Tree;
        [OneLevel] => Dissemination;
        [] => TwoLevel(Dissemination, Tree);
    }
    Bcast {
        [Mvapich2, SmallSystem, ShortMsg] => Binomial;
        [Mvapich2, SmallSystem, LargeMsg, ScatterRing] => ScatterRingAllgather;
        [Mvapich2, SmallSystem, LargeMsg] => ScatterDoublingAllgather;
        [Mvapich2, ShortMsg, ShmemMsg] => TwoLevel(Binomial, Shmem);
        [Mvapich2, ShortMsg] => TwoLevel(Binomial, Knomial);
        [Mvapich2, ScatterRing, ShmemMsg] => TwoLevel(ScatterRingAllgather, Shmem);
        [Mvapich2, ScatterRing] => TwoLevel(ScatterRingAllgather, Knomial);
        [Mvapich2, ShmemMsg] => TwoLevel(ScatterDoublingAllgather, Shmem);
        [Mvapich2] => TwoLevel(ScatterDoublingAllgather, Knomial);

        [Pair] => Flat;
        [OneNode, Few] => Shmem;
        [OneNode] => Tree;
        [OneLevel, Short] => Knomial;
        [OneLevel] => ScatterDoublingAllgather;
        [Tiny] => TwoLevel(Knomial, Tree) factors [8, 4];
        [Short] => TwoLevel(Knomial, Tree);
        [] => TwoLevel(ScatterDoublingAllgather, Shmem);
    }
    Reduce {
        [Pair] => Flat;
        [OneNode, Few, Crowded] => Flat;
        [OneNode, Few, ShortVector] => Flat;
        [OneNode, ShortVector] => Tree;
        [OneLevel, ShortVector] => Binomial;
        [OneLevel, Crowded] => Binomial;
        [OneLevel, Few] => Pairwise;
        [OneLevel] => Rabenseifner;
        [ShortVector] => TwoLevel(Binomial, Tree);
        [] => TwoLevel(Rabenseifner, Rabenseifner);
    }
    Allreduce {
        [Pair, ShortPair] => Flat;
        [Pair] => Pairwise;
        [OneNode, Handful, Tiny] => Flat;
        [OneNode, Few, Crowded, ShortShare] => Central;
        [OneNode, Crowded, ShortShare] => Tree;
        [OneNode, Crowded] => FlatSplit;
        [OneLevel, ShortVector] => RecursiveDoubling;
        [OneNode, Few] => Pairwise;
        [OneLevel, PowerOfTwo] => Rabenseifner;
        [OneLevel, ShortShare] => Rabenseifner;
        [OneLevel, Commutative] => Ring;
        [OneLevel] => Pairwise;
        [ShortVector] => TwoLevel(RecursiveDoubling, Tree);
        [ShortShare] => TwoLevel(Rabenseifner, Rabenseifner);
        [Consecutive, Commutative] => Ring;
        [] => TwoLevel(Rabenseifner, Rabenseifner);
    }
    Scan | Exscan {
        [Pair] => Chain;
        [Few, Crowded] => Chain;
        [ShortShare] => RecursiveDoubling;
        [] => Chain;
    }
    Gather {
        [Few] => Flat;
        [OneLevel, Short] => Binomial;
        [OneLevel] => Flat;
        [Bundled] => TwoLevel(Binomial, Binomial);
        [] => TwoLevel(Flat, Binomial);
    }
    Scatter {
        [Few] => Flat;
        [OneLevel, Bundled] => Binomial;
        [OneNode] => Flat;
        [OneLevel, Tiny] => Binomial;
        [OneLevel] => Flat;
        [Bundled] => TwoLevel(Binomial, Flat);
        [] => TwoLevel(Flat, Flat);
    }
    Allgather {
        [Pair] => Flat;
        [OneNode, Few] => Flat;
        [OneLevel, Tiny, PowerOfTwo] => RecursiveDoubling;
        [OneLevel, Tiny] => Bruck;
        [OneNode] => Flat;
        [OneLevel, Short, PowerOfTwo] => RecursiveDoubling;
        [OneLevel, Short] => Bruck;
        [OneLevel] => Ring;
        [Tiny] => TwoLevel(Bruck, Binomial);
        [Short] => TwoLevel(Bruck, Flat);
        [] => TwoLevel(Ring, Flat);
    }
    Allgatherv {
        [Few] => Flat;
        [OneLevel, Bundled] => Bruck;
        [OneNode] => Flat;
        [OneLevel, Short] => Bruck;
        [OneLevel] => Ring;
        [Short] => TwoLevel(Bruck, Flat);
        [] => TwoLevel(Ring, Flat);
    }
    Alltoall {
        [Few] => Flat;
        [OneLevel, Bundled] => Bruck;
        [EvenNodes, Bundled] => TwoLevel(Flat, Bruck);
        [Bundled] => Bruck;
        [Short] => Flat;
        [Crowded] => Flat;
        [] => Pairwise;
        [] => TwoLevel(Flat, Flat);
    }
    ReduceScatter | ReduceScatterBlock {
        [Pair] => Pairwise;
        [Few, Crowded] => Flat;
        [Few, ShortShare] => Flat;
        [ShortShare] => RecursiveHalving;
        [OneLevel] => Pairwise;
        [] => RecursiveHalving;
    }
    Gatherv | Scatterv | Alltoallv | Neighbor {
        [] => Flat;
    }
}
