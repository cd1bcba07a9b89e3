//! Every way to run a collective, and the settings that force each.

use core::fmt::{self, Formatter};

use super::{Algorithm, Collective};
use crate::settings::Settings;

/// One way to run a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variant {
    /// The collective.
    pub collective: Collective,
    /// The algorithm.
    pub algorithm: Algorithm,
    /// For a two-level form, the algorithm among the leaders and the one inside a node.
    pub levels: Option<[Algorithm; 2]>,
}

impl Variant {
    /// The name and value of each setting that it takes to force this variant.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn settings(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let levels = self.collective.level_options().zip(self.levels);
        [(self.collective.options(), self.algorithm)]
            .into_iter()
            .chain(levels.into_iter().flat_map(|(options, chosen)| options.into_iter().zip(chosen)))
            .filter_map(|(options, algorithm)| Some((options.setting?, algorithm.name())))
    }

    /// Its name without the collective's.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn method(self) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            write!(f, "{}", self.algorithm)?;
            self.levels.map_or(Ok(()), |[inter, intra]| write!(f, " ({inter} over {intra})"))
        })
    }

    /// Forces this variant wherever it can apply.
    pub fn force(self, settings: &mut Settings) {
        for (name, value) in self.settings() {
            let known = Settings::find(name).is_some_and(|row| row.set(settings, value));
            debug_assert!(known, "{name} cannot be {value}");
        }
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.collective, self.method())
    }
}

impl Collective {
    /// Every algorithm of this collective. A two-level form comes as often as it takes to show
    /// each algorithm of each level.
    ///
    /// ```
    /// use rondo_core::schedule::{Call, Collective, Plan};
    /// use rondo_core::settings::Settings;
    ///
    /// for variant in Collective::Allreduce.variants() {
    ///     let mut settings = Settings::default();
    ///     variant.force(&mut settings);
    ///     let plan = Plan::select(&Call::new(variant.collective, 0, 4), &settings.collectives);
    ///     assert_eq!(plan.algorithm(), variant.algorithm);
    /// }
    /// ```
    pub fn variants(self) -> impl Iterator<Item = Variant> {
        self.options().algorithms.iter().flat_map(move |&algorithm| {
            let levels = self.level_options().filter(|_| algorithm == Algorithm::TwoLevel);
            let lists = levels.map(|levels| levels.map(|level| level.algorithms));
            let count = lists.map_or(1, |[inter, intra]| inter.len().max(intra.len()));
            (0..count).map(move |index| Variant {
                collective: self,
                algorithm,
                levels: lists.map(|lists| lists.map(|list| list[index % list.len()])),
            })
        })
    }
}
