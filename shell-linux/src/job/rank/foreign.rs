//! Recognizes launchers that offer no PMI-1. Each process that they start would otherwise run as a
//! job of one rank.
//!
//! Launchers nest, and the variables of the outer ones stay in the environment: a shell from
//! `srun --pty` is a step of one task, whatever is started from it. So a size of 1 counts only if
//! it comes from the launcher that gave this process its rank.

use std::env;

use crate::job::error::JobError;

/// Open MPI's `mpirun` starts no other launcher, so where it has been, it came last.
const OPEN_MPI_SIZE: &str = "OMPI_COMM_WORLD_SIZE";
const PMI_SIZE: &str = "PMI_SIZE";
const SLURM_SIZE: &str = "SLURM_STEP_NUM_TASKS";
/// The variables that give a job's size, innermost launcher first.
const SIZES: [&str; 3] = [OPEN_MPI_SIZE, PMI_SIZE, SLURM_SIZE];

const PMIX_RANK: &str = "PMIX_RANK";
const PALS_RANK: &str = "PALS_RANKID";
/// The variables that give a rank, and no size.
const RANKS: [&str; 3] = [PMIX_RANK, PALS_RANK, "ALPS_APP_PE"];

/// Fails unless this process has no launcher, or is known to be its launcher's only one.
pub(super) fn refuse() -> Result<(), JobError> {
    let set = |name: &'static str| Some((name, env::var(name).ok()?));
    let size = SIZES.into_iter().find_map(set);
    let evidence = match size {
        Some((_, ref ranks)) if ranks != "1" => size,
        Some((OPEN_MPI_SIZE, _)) => set(PMIX_RANK).filter(|(_, rank)| rank != "0"),
        Some((size, _)) => RANKS
            .into_iter()
            .filter_map(set)
            .find(|(name, rank)| rank != "0" || !same_launcher(size, name)),
        None => RANKS.into_iter().find_map(set),
    };
    evidence.map_or(Ok(()), |(name, value)| {
        Err(JobError::new(format!(
            "this program was started by a launcher that does not offer PMI-1 ({name}={value}); \
             use `rondo run`, MPICH's `mpiexec` or `srun --mpi=pmi2`"
        )))
    })
}

/// Whether one launcher may have set both of these variables.
fn same_launcher(size: &str, rank: &str) -> bool {
    let text = |name| env::var(name).unwrap_or_default();
    match (size, rank) {
        (SLURM_SIZE, PMIX_RANK) => text("PMIX_NAMESPACE").starts_with("slurm.pmix."),
        (SLURM_SIZE, PALS_RANK) => text("PALS_SPOOL_DIR").contains("mpi_cray_shasta"),
        // PRRTE begins a namespace with the name of its command, and never sets PMI_SIZE.
        (PMI_SIZE, PMIX_RANK) => !text("PMIX_NAMESPACE").starts_with("prte"),
        _ => true,
    }
}
