//! What a rank needs from its launcher, in whichever protocol that speaks.

use std::collections::HashMap;

use super::foreign::{self, Foreign};
use super::pmi::Pmi;
use super::pmix::Pmix;
use crate::job::error::JobError;

/// Which node a rank is on, as far as it has to know in order to meet the others there.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Placement {
    /// The lowest rank of the node.
    pub leader: u32,
    /// How many ranks the node has.
    pub ranks: u32,
}

impl Placement {
    /// For a launcher that does not tell. All ranks call it together, each with a name of its node,
    /// and only rank 0 reads them all.
    pub fn by_name(launcher: &dyn Launcher, node: &[u8]) -> Result<Self, JobError> {
        let key = |rank| format!("placement{rank}");
        launcher.exchange("host", node)?;
        if launcher.rank() == 0 {
            let names = (0..launcher.size()).map(|rank| launcher.get(rank, "host"));
            let (names, mut nodes) = (names.collect::<Result<Vec<_>, _>>()?, HashMap::new());
            for (leader, name) in (0..).zip(&names) {
                nodes.entry(name).or_insert(Self { leader, ranks: 0 }).ranks += 1;
            }
            for (rank, name) in (0..).zip(&names) {
                launcher.put(&key(rank), bytemuck::bytes_of(&nodes[name]))?;
            }
        }
        launcher.barrier()?;
        bytemuck::try_pod_read_unaligned(&launcher.get(0, &key(launcher.rank()))?)
            .map_err(|_| JobError::new("the launcher has garbled placement"))
    }
}

/// A rank's connection to its launcher.
pub(super) trait Launcher: Send + Sync {
    fn rank(&self) -> u32;

    fn size(&self) -> u32;

    /// All ranks call it together, once.
    fn placement(&self) -> Result<Placement, JobError>;

    /// Stores bytes of this rank's. A `key` serves once.
    fn put(&self, key: &str, bytes: &[u8]) -> Result<(), JobError>;

    /// Waits for all ranks. What they have put can then be read.
    fn barrier(&self) -> Result<(), JobError>;

    /// [`Launcher::put`] and [`Launcher::barrier`]. The other ranks are not left waiting if the
    /// first fails.
    fn exchange(&self, key: &str, bytes: &[u8]) -> Result<(), JobError> {
        self.put(key, bytes).and(self.barrier())
    }

    /// The bytes that `rank` has put before the last barrier.
    fn get(&self, rank: u32, key: &str) -> Result<Vec<u8>, JobError>;

    /// Which of the launcher's programs this rank runs.
    fn appnum(&self) -> Option<u32>;

    /// How many processes the launcher has room for.
    fn universe_size(&self) -> Option<u32>;

    /// Keeps the name of a port for the job's other nodes, or forgets it. Not every launcher can.
    fn publish(&self, service: u64, port: Option<&[u8]>);

    fn lookup(&self, service: u64) -> Option<Vec<u8>>;

    /// Asks for the end of the whole job.
    fn abort(&self, status: i32);

    /// From now on, this rank may exit without failing the job.
    fn finish(&self);

    /// Undoes [`Launcher::finish`].
    fn rejoin(&self) -> Result<(), JobError>;

    /// The connection, if it is one of PMI-1.
    fn pmi(&self) -> Option<&Pmi> {
        None
    }
}

/// Connects to the launcher that the environment names, if there is one. `pmix_library` is the
/// value of that setting.
pub(super) fn connect(pmix_library: &str) -> Result<Option<Box<dyn Launcher>>, JobError> {
    if !foreign::hides_pmi()
        && let Some(pmi) = Pmi::connect()?
    {
        return Ok(Some(Box::new(pmi)));
    }
    match foreign::recognize() {
        None => Ok(None),
        Some(other) if Foreign::offers_pmix() => {
            let pmix = Pmix::connect(pmix_library)?;
            if Foreign::has_inherited_pmix(pmix.size()) {
                return Err(other.refusal());
            }
            Ok(Some(Box::new(pmix)))
        }
        Some(other) => Err(other.refusal()),
    }
}
