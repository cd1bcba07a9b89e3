//! The settings for launching and watching a job.

use core::time::Duration;

use super::kind::{Choice, Count, Or, Switch, Time};
use crate::grid::Hardware;

/// How the launcher confines ranks to CPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bind {
    /// Each rank gets an equal share of the cores if the ranks fit. Otherwise they spread
    /// themselves evenly, and may use them all.
    Auto,
    /// Each rank gets one core, in turn.
    Core,
    /// Every rank may use all of the launcher's CPUs.
    None,
    /// Each rank gets one hardware thread, in turn.
    Thread,
    /// Each rank gets the cores that share a data cache of the first level.
    L1Cache,
    /// Each rank gets the cores that share a cache of the second level.
    L2Cache,
    /// Each rank gets the cores that share a last-level cache.
    Cache,
    /// Each rank gets the cores of a NUMA node.
    NumaNode,
    /// Each rank gets the cores of a socket.
    Socket,
}

impl Bind {
    /// The kind of hardware that each rank gets a piece of.
    #[doc(hidden)]
    pub fn hardware(self) -> Option<Hardware> {
        Some(match self {
            Self::Auto | Self::None => return None,
            Self::Thread => Hardware::Thread,
            Self::Core => Hardware::Core,
            Self::L1Cache => Hardware::L1Cache,
            Self::L2Cache => Hardware::L2Cache,
            Self::Cache => Hardware::Cache,
            Self::NumaNode => Hardware::NumaNode,
            Self::Socket => Hardware::Socket,
        })
    }
}

const BINDINGS: Choice<Bind> = Choice(&[
    ("auto", Bind::Auto),
    ("core", Bind::Core),
    ("none", Bind::None),
    ("hwthread", Bind::Thread),
    ("l1cache", Bind::L1Cache),
    ("l2cache", Bind::L2Cache),
    ("l3cache", Bind::Cache),
    ("numa", Bind::NumaNode),
    ("socket", Bind::Socket),
]);

section! {
    /// The settings for launching and watching a job.
    pub struct Job in job {
        /// Gives each rank an equal share of the cores if the ranks fit and otherwise spreads them
        /// unbound (auto), gives them one core, socket or the like each in turn, or leaves them alone (none).
        bind: Bind = Bind::Auto => BINDINGS, for launcher;
        /// Makes each process a job of one rank, whichever launcher has started it, as for a task farm.
        singleton: bool = false => Switch;
        /// The most ranks that the launcher starts.
        max_ranks: u32 = 4096 => Count(1, 1 << 20), for launcher;
        /// Puts the rank in front of each line of output.
        label_output: bool = false => Switch, for launcher;
        /// Ends a job whose ranks all wait for each other, with a report.
        deadlock_detection: bool = true => Switch, for launcher;
        /// Compares the kind, root, operation and size of each collective call across the ranks.
        check_collectives: bool = false => Switch;
        /// Compares the type signature of each message with that of its receive.
        check_types: bool = false => Switch;
        /// How long a job may run before the launcher prints its state and ends it.
        timeout: Option<Duration> = None => Or("never", Time), for launcher;
        /// How long ranks have to act on a signal before they are killed, after a failure or Ctrl-C.
        kill_delay: Duration = Duration::from_millis(500) => Time, for launcher;
        /// How long they have when the launcher gets SIGTERM or SIGHUP, unless kill_delay is longer.
        grace_period: Duration = Duration::from_secs(30) => Time, for launcher;
    }
}
