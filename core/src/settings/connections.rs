//! The settings for spawning processes, and for connecting to other jobs.

use core::time::Duration;

use super::kind::{Count, Or, Time};
use super::profile::{Text, TextOr};

section! {
    /// The settings for spawning processes, and for connecting to other jobs.
    pub struct Connections in connections {
        /// MPI_UNIVERSE_SIZE. Left to itself it is what the launcher says, or else the job's cores, and
        /// at least one more than its ranks.
        universe_size: Option<u32> = None => Or("auto", Count(1, 1 << 24));
        /// How long a connect waits for its accept, and a spawn for the new ranks to start MPI.
        connect_timeout: Option<Duration> = Some(Duration::from_secs(180)) => Or("never", Time);
        /// A name or address of this node, at which ports also listen for other nodes. Left to
        /// itself, only a job that spans nodes has such ports.
        port_address: Text = Text::default() => TextOr("auto");
        /// The directory that holds published names. Left to itself it is one for each user and node.
        names_dir: Text = Text::default() => TextOr("auto");
        /// The file of libpmix, through which a rank connects to a launcher that speaks PMIx. Left to
        /// itself it is the libpmix.so.2 that the dynamic loader finds.
        pmix_library: Text = Text::default() => TextOr("auto");
    }
}
