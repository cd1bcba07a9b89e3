//! Verifying Rondo's own algorithms.

use std::fmt::{self, Formatter};

use rondo_core::schedule::{Algorithm::*, Collective, MAX_STEPS, Plan, Variant};
use rondo_core::settings::{Collectives, Preset, Settings};

use super::{Failure, verify};
use crate::case::{Case, InPlace};

/// One of the things that `rondo verify` checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Builtin {
    /// An algorithm that the settings force, with several segments and factors.
    Forced(Variant),
    /// Whatever the table chooses, at sizes from one element to megabytes.
    Selected(Collective),
    /// The form for an intercommunicator.
    Across(Collective),
}

impl Builtin {
    /// Everything there is to check about a collective.
    pub fn all(collective: Collective) -> impl Iterator<Item = Self> {
        let has_choice = collective.options().setting.is_some();
        (collective.variants().map(Self::Forced))
            .chain(has_choice.then_some(Self::Selected(collective)))
            .chain(collective.spans_groups().then_some(Self::Across(collective)))
    }

    /// Verifies it for `size` ranks, and counts the cases.
    pub fn verify(self, size: u32) -> Result<u64, Failure> {
        let mut runs: Box<dyn Iterator<Item = (Case, Collectives)>> = match self {
            Self::Forced(variant) => Box::new(forced(variant, size)),
            Self::Selected(collective) => Box::new(selected(collective, size)),
            Self::Across(collective) => Box::new(across(collective, size)),
        };
        runs.try_fold(0, |count, (case, settings)| {
            verify(&case, |call| Plan::select(call, &settings)).map(|()| count + 1)
        })
    }
}

impl fmt::Display for Builtin {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forced(variant) => variant.fmt(f),
            Self::Selected(collective) => write!(f, "{collective}, as the table chooses"),
            Self::Across(collective) => write!(f, "{collective} {Bridge}"),
        }
    }
}

fn forced(variant: Variant, size: u32) -> impl Iterator<Item = (Case, Collectives)> {
    let mut settings = Settings::default();
    variant.force(&mut settings);
    let reads_nodes = matches!(variant.algorithm, TwoLevel | ScatterRingAllgatherShm | Pipelined);
    let divides = matches!(
        variant.levels.map_or(variant.algorithm, |[inter, _]| inter),
        Pairwise | Rabenseifner | Ring | FlatSplit
    ) || matches!(
        variant.collective,
        Collective::ReduceScatter | Collective::ReduceScatterBlock
    );
    let cases = Case::awkward(variant.collective, size).into_iter();
    let cases = cases.filter(move |case| reads_nodes || case.nodes.is_empty());
    // A tree on one node meets every kind of domains. With several nodes, the kinds take turns.
    let reads_domains = variant.levels.map_or(variant.algorithm, |[_, intra]| intra) == Tree;
    let cases = (0..).zip(cases).flat_map(move |(turn, case)| {
        let kinds = match variant.algorithm {
            Tree => 0..Case::KINDS_OF_DOMAINS,
            _ if reads_domains => turn..turn + 1,
            _ => 0..1,
        };
        kinds.map(move |kind| case.clone().with_domains(kind))
    });
    (0..).zip(cases).map(move |(turn, case)| {
        const FACTORS: [u32; 5] = [4, 2, 3, 7, MAX_STEPS as u32];
        let mut settings = settings.collectives.clone();
        let factor = |offset: usize| FACTORS[(turn + offset) % FACTORS.len()];
        settings.knomial_inter_factor = Some(factor(0));
        settings.knomial_intra_factor = Some(factor(1));
        settings.zero_copy_factor = factor(2);
        // The largest counts take about three segments, the last of them short.
        let whole_vector = case.bytes > 7 * case.element;
        let segment = case.element * if whole_vector { u64::from(size) + 1 } else { 3 };
        (settings.segment_size, settings.shmem_segment) = (segment, segment);
        settings.reduce_segment = Some(if divides { 2 * case.element } else { segment });
        if variant.algorithm == ScatterRingAllgatherShm {
            settings.shmem_segment = 5;
        }
        (case, settings)
    })
}

fn selected(collective: Collective, size: u32) -> impl Iterator<Item = (Case, Collectives)> {
    let root = if collective.is_rooted() { size / 2 } else { 0 };
    let is_sample = move |case: &Case| {
        case.bytes <= case.element && case.root == root && case.in_place != InPlace::OddRanks
    };
    let samples = Case::awkward(collective, size).into_iter().filter(is_sample);
    samples.flat_map(move |sample| {
        let counts: &[u64] = if sample.bytes == 0 { &[0] } else { &[1, 1000, 20_000, 150_000] };
        let presets = [(Preset::Rondo, false), (Preset::Rondo, true), (Preset::Mvapich2, false)];
        let presets = presets.into_iter().take(if collective == Collective::Bcast { 3 } else { 2 });
        presets.flat_map(move |(preset, crowded)| {
            let mut settings = Collectives::default();
            settings.collective_preset = preset;
            // Few segments, as the forced algorithms have had many.
            (settings.shmem_segment, settings.reduce_segment) = (1 << 20, Some(1 << 20));
            settings.segment_size = 1 << 20;
            let sample = Case { crowded, ..sample.clone() };
            let scaled = move |count| Case { bytes: count * sample.element, ..sample.clone() };
            counts.iter().map(move |&count| (scaled(count), settings.clone()))
        })
    })
}

/// The other group is smaller, as large, or larger.
fn across(collective: Collective, size: u32) -> impl Iterator<Item = (Case, Collectives)> {
    let groups = [(size, 1), (1, size), (size, size), (size, size / 2 + 1), (size / 2 + 1, size)];
    let cases = groups.into_iter().flat_map(move |(size, remote)| {
        let cases = Case::awkward_across(collective, size, remote).into_iter();
        // The root is alone in its group, so its rank changes only who is addressed.
        cases.filter(move |case| case.root < 2 || case.root + 1 == size)
    });
    cases.map(move |case| {
        let mut settings = Collectives::default();
        // The larger reductions take about three segments, which end inside the ranks' shares.
        let whole = if collective == Collective::ReduceScatterBlock { case.size.into() } else { 1 };
        settings.reduce_segment = Some(case.bytes * whole * 3 / 8 + 2 * case.element);
        (case, settings)
    })
}
