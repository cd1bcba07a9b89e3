//! The figures that a report begins with.

use rondo::profile::stored::Rank;
use serde::Serialize;

use super::ranks::{self, JobProfile, Measure};
use super::sites::seconds;
use super::words::{percent, time};

/// From this share of the run without a core, a rank has shared its core with something.
const SHARED: f64 = 0.1;

/// One rank's recorded time, in seconds.
#[derive(Clone, Copy)]
pub(super) struct RankTime {
    pub rank: u32,
    pub program: f64,
    pub mpi: f64,
    pub without_core: f64,
    pub cpu: f64,
}

impl RankTime {
    fn of(rank: &Rank) -> Option<Self> {
        let (program, mpi) = match rank.main_thread {
            Some(span) => (span.program, span.mpi),
            None => {
                let (split, program) = ranks::parts([rank], Measure::Time);
                (program.value()?, split.into_iter().sum::<rondo::counters::Count>().value()?)
            }
        };
        Some(Self {
            rank: rank.rank,
            program: seconds(program),
            mpi: seconds(mpi),
            without_core: rank.seconds_without_core.unwrap_or(0.0),
            cpu: rank.usage.cpu_seconds,
        })
    }

    fn total(&self) -> f64 {
        (self.program + self.mpi).max(1e-9)
    }
}

/// The share of one rank's time that was in MPI.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Share {
    rank: u32,
    share: f64,
}

#[derive(Serialize)]
pub(super) struct Overview {
    /// From the start of MPI to its end.
    pub wall_seconds: f64,
    /// The part of that in which recording was on. The shares are of this.
    pub recorded_seconds: f64,
    mpi_share: f64,
    least_mpi_share: Share,
    most_mpi_share: Share,
    /// The mean of the ranks' own work over the most, and the most over the time. These are POP's metrics.
    pub load_balance: f64,
    communication_efficiency: f64,
    /// Whether a node had more ranks than cores. Older profiles do not say.
    pub crowded: Option<bool>,
    /// The mean time for which a rank was ready to run and had no core.
    pub seconds_without_core: Option<f64>,
    #[serde(skip)]
    pub ranks: Vec<RankTime>,
}

impl Overview {
    /// There is none without times.
    pub fn of(profile: &JobProfile) -> Option<Self> {
        let ranks: Vec<_> = profile.ranks.iter().map(RankTime::of).collect::<Option<_>>()?;
        let most = |of: fn(&RankTime) -> f64| ranks.iter().map(of).fold(1e-9, f64::max);
        let mean =
            |of: fn(&RankTime) -> f64| ranks.iter().map(of).sum::<f64>() / ranks.len() as f64;
        let shares = ranks.iter().map(|it| Share { rank: it.rank, share: it.mpi / it.total() });
        let by_share = |a: &Share, b: &Share| a.share.total_cmp(&b.share);
        let first = &profile.ranks[0];
        Some(Self {
            wall_seconds: profile.ranks.iter().map(|rank| rank.seconds).fold(1e-9, f64::max),
            recorded_seconds: most(RankTime::total),
            mpi_share: mean(|it| it.mpi / it.total()),
            least_mpi_share: shares.clone().min_by(by_share)?,
            most_mpi_share: shares.max_by(by_share)?,
            load_balance: mean(|it| it.program.max(1e-9)) / most(|it| it.program),
            communication_efficiency: most(|it| it.program) / most(RankTime::total),
            crowded: first.main_thread.map(|_| first.crowded),
            seconds_without_core: first.seconds_without_core.map(|_| mean(|it| it.without_core)),
            ranks,
        })
    }

    pub fn rank(&self, rank: u32) -> Option<&RankTime> {
        Some(&self.ranks[self.ranks.binary_search_by_key(&rank, |it| it.rank).ok()?])
    }

    /// The mean share of the run for which the ranks lacked a core, if that matters.
    pub fn lack_of_cores(&self) -> Option<f64> {
        self.seconds_without_core.map(|it| it / self.wall_seconds).filter(|it| *it >= SHARED)
    }

    /// A name, a figure and a remark for each.
    pub fn figures(&self) -> Vec<[String; 3]> {
        let share = |it: Share| format!("{} on rank {}", percent(it.share), it.rank);
        let is_whole = self.recorded_seconds > 0.9 * self.wall_seconds - 1e-3;
        let recorded = format!("{} of it recorded", time(self.recorded_seconds));
        let (least, most) = (share(self.least_mpi_share), share(self.most_mpi_share));
        let (shared, why) = match (self.crowded, self.lack_of_cores()) {
            (None, _) => ("unknown", "the profile is from an older Rondo"),
            (Some(true), _) => ("yes", "more ranks than cores"),
            (_, Some(_)) => ("yes", "with other threads or programs"),
            (Some(false), None) => ("no", "each rank had a core"),
        };
        let wall = if is_whole { "from the start of MPI to its end" } else { &recorded };
        [
            ["Wall time", &time(self.wall_seconds), wall],
            ["In MPI", &percent(self.mpi_share), &format!("least {least}, most {most}")],
            [
                "Load balance",
                &percent(self.load_balance),
                "the mean work outside MPI, over the most",
            ],
            [
                "Communication efficiency",
                &percent(self.communication_efficiency),
                "the most work outside MPI, over the time",
            ],
            ["Shared cores", shared, why],
        ]
        .map(|figure| figure.map(str::to_owned))
        .into()
    }
}
