//! From counts of events to a quantity, and above all to FLOPs.
//!
//! A model's floating-point events are unions of a few disjoint kinds of instruction, the leaves.
//! An event gives FLOPs if its leaves all have one weight, and two events may be added if they
//! have no leaf in common.

use core::cmp::Reverse;
use core::fmt::{self, Formatter};

use heapless::Vec;

use super::event::Counts;
use super::tables::Cores;
use super::{Error, Event, EventSelect, Flags, FlopCounting, Model, Quantity};

/// The most leaves of any model, which is also the width of a set of them.
pub(super) const MAX_LEAVES: usize = 32;

/// The format of the numbers in a floating-point operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub enum Precision {
    /// 64 bits.
    Double,
    /// 32 bits.
    Single,
    /// IEEE 16 bits.
    Half,
    /// The upper half of a single.
    Bfloat16,
    /// Several, not told apart.
    All,
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Double => "double",
            Self::Single => "single",
            Self::Half => "half",
            Self::Bfloat16 => "bfloat16",
            Self::All => "any",
        })
    }
}

/// What one count of a floating-point event stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct Weight {
    /// The number of operations.
    pub flops: u8,
    /// Their precision.
    pub precision: Precision,
}

/// A kind of instruction that no umask divides further.
struct Leaf {
    /// The narrowest named event that includes it.
    event: &'static Event,
    /// The umask bit that selects it.
    bit: u8,
}

impl Leaf {
    fn weight(&self) -> Option<Weight> {
        match self.event.counts {
            Counts::Flops(flops, precision) => Some(Weight { flops, precision }),
            Counts::X87 => Some(Weight { flops: 1, precision: Precision::All }),
            _ => None,
        }
    }

    /// Whether a total of FLOPs is incomplete without it.
    fn is_required(&self) -> bool {
        use Precision::{All, Double, Single};
        matches!(self.event.counts, Counts::Flops(_, Double | Single | All))
    }
}

pub(super) struct Leaves {
    list: Vec<Leaf, MAX_LEAVES>,
    /// The umask bits that hold the number of a type rather than a set.
    type_bits: u8,
}

impl Leaves {
    pub(super) fn of(model: &'static Model) -> Result<Self, Error> {
        if model.flop_counting() == FlopCounting::Absent {
            return Err(Error::NoFlopEvents(model));
        }
        let type_bits = if model.is(Cores::ZEN5) { 0xe0 } else { 0 };
        let is_leaf = |event: &&Event| match event.counts {
            Counts::Flops(..) if type_bits != 0 => event.umask & type_bits != 0,
            Counts::Flops(..) | Counts::Mixed => event.umask.is_power_of_two(),
            Counts::X87 => true,
            Counts::Portable(_) | Counts::Merge => false,
        };
        let leaves = model.events().filter(is_leaf).flat_map(|event| {
            let bits =
                (0..8).map(|at| 1 << at).filter(move |bit| event.umask & !type_bits & bit != 0);
            bits.map(move |bit| Leaf { event, bit })
        });
        Ok(Self { list: leaves.collect(), type_bits })
    }

    fn set(&self, includes: impl Fn(&Leaf) -> bool) -> u32 {
        self.list
            .iter()
            .enumerate()
            .fold(0, |set, (at, leaf)| set | u32::from(includes(leaf)) << at)
    }

    fn members(&self, set: u32) -> impl Iterator<Item = &Leaf> {
        self.list.iter().enumerate().filter(move |(at, _)| set >> at & 1 != 0).map(|(_, leaf)| leaf)
    }

    /// The leaves that `select` counts.
    fn counted_by(&self, select: EventSelect) -> u32 {
        let of_type = select.umask() & self.type_bits;
        self.set(|leaf| {
            leaf.event.code == select.code()
                && select.umask() & leaf.bit != 0
                && (of_type == 0 || of_type == leaf.event.umask & self.type_bits)
        })
    }

    /// The leaves that `select` counts in user mode, and above them those in kernel mode. A leaf
    /// in one mode and the same leaf in the other are disjoint too.
    pub(super) fn counted_in_rings(&self, select: EventSelect) -> u64 {
        let (set, rings) = (self.counted_by(select), select.or_rings(Flags::RINGS).flags());
        let in_ring = |ring| if rings.contains(ring) { u64::from(set) } else { 0 };
        in_ring(Flags::USR) | in_ring(Flags::OS) << MAX_LEAVES
    }

    /// The leaves that `select` counts, and their common weight.
    fn weigh(&self, select: EventSelect) -> Result<(u32, Weight), Error> {
        let set = self.counted_by(select);
        let common = self.members(set).map(Leaf::weight).reduce(|a, b| {
            let (a, b) = a.zip(b).filter(|(a, b)| a.flops == b.flops)?;
            Some(if a == b { a } else { Weight { precision: Precision::All, ..a } })
        });
        let weight = common.ok_or(Error::NotFlops)?.ok_or(Error::MixedWidths)?;
        if select.counts_cycles() { Err(Error::CountsCycles) } else { Ok((set, weight)) }
    }
}

impl Model {
    /// What one count of `select` stands for, or why it cannot give FLOPs.
    pub fn weigh(&'static self, select: EventSelect) -> Result<Weight, Error> {
        Ok(Leaves::of(self)?.weigh(select)?.1)
    }
}

/// One event of a [`Formula`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct Term {
    /// Its position among the events that were offered.
    pub index: usize,
    /// The event.
    pub select: EventSelect,
    /// What its count is multiplied by.
    pub weight: u8,
}

/// A weighted sum of events in which nothing is counted twice.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct Formula {
    /// Each covers a leaf of its own, in user or in kernel mode.
    terms: Vec<Term, { 2 * MAX_LEAVES }>,
    missing: Vec<&'static Event, MAX_LEAVES>,
}

impl Formula {
    /// The fewest events with which `model` counts `quantity`.
    pub fn measuring(model: &'static Model, quantity: Quantity) -> Result<Self, Error> {
        let Some(precision) = quantity.precision() else {
            let term = Term { index: 0, select: model.event_for(quantity)?.select(), weight: 1 };
            return Ok(Self { terms: [term].into_iter().collect(), ..Self::default() });
        };
        let leaves = Leaves::of(model)?;
        let required = leaves.set(Leaf::is_required);
        let needed = model
            .events()
            .map(Event::select)
            .filter(move |select| leaves.weigh(*select).is_ok_and(|(set, _)| set & required != 0));
        Self::flops(model, precision, &needed.collect::<Vec<_, MAX_LEAVES>>())
    }

    /// The FLOPs of one precision, or of all, from those of `events` that can give them. Where
    /// events overlap, the one that covers most is used.
    pub fn flops(
        model: &'static Model,
        precision: Precision,
        events: &[EventSelect],
    ) -> Result<Self, Error> {
        let leaves = Leaves::of(model)?;
        let wanted = leaves.set(|leaf| {
            leaf.weight()
                .is_some_and(|weight| [Precision::All, weight.precision].contains(&precision))
        });
        if wanted == 0 {
            return Err(Error::PrecisionsTogether(model));
        }
        let candidate = |(index, &select): (usize, &EventSelect)| {
            let (_, weight) = leaves.weigh(select).ok().filter(|(set, _)| set & !wanted == 0)?;
            Some((leaves.counted_in_rings(select), Term { index, select, weight: weight.flops }))
        };
        let (mut formula, mut covered) = (Self::default(), 0);
        while let Some((set, term)) = (events.iter().enumerate().filter_map(candidate))
            .filter(|(set, _)| set & covered == 0)
            .min_by_key(|(set, _)| Reverse(set.count_ones()))
        {
            covered |= set;
            formula.terms.extend([term]);
        }
        formula.terms.sort_unstable_by_key(|term| term.index);
        for leaf in leaves.members(wanted & !(covered as u32)).filter(|leaf| leaf.is_required()) {
            if !formula.missing.contains(&leaf.event) {
                formula.missing.extend([leaf.event]);
            }
        }
        Ok(formula)
    }

    /// The events that are added.
    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// The events that it lacks in user mode. With any, the sum is only a lower bound.
    pub fn missing(&self) -> &[&'static Event] {
        &self.missing
    }

    /// The sum, given the count for each term.
    pub fn apply(&self, count: impl Fn(&Term) -> u64) -> u128 {
        self.terms.iter().map(|term| u128::from(term.weight) * u128::from(count(term))).sum()
    }
}
