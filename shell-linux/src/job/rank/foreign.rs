//! Recognizes launchers that offer no PMI-1. They offer PMIx, or are refused: each process that they
//! start would otherwise run as a job of one rank.
//!
//! Launchers nest, and the variables of the outer ones stay in the environment: a shell from
//! `srun --pty` is a step of one task, whatever is started from it. So a size of 1 counts only if
//! it comes from the launcher that gave this process its rank.

use std::os::unix::fs::FileTypeExt;
use std::{env, fs};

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

/// The variable that gives such a launcher away, and its value.
pub(super) struct Foreign(&'static str, String);

/// `None` if this process has no launcher, or is known to be its launcher's only one.
pub(super) fn recognize() -> Option<Foreign> {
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
    evidence.map(|(name, value)| Foreign(name, value))
}

impl Foreign {
    /// Whether the environment leads to a PMIx server. Each version names it in a variable of its own.
    pub fn offers_pmix() -> bool {
        let is_server = |name: &[u8]| name.starts_with(b"PMIX_SERVER_URI");
        env::var_os(PMIX_RANK).is_some()
            && env::vars_os().any(|(name, _)| is_server(name.as_encoded_bytes()))
    }

    /// Whether a PMIx job of `size` ranks is an outer step of Slurm's, and not this process's own.
    pub fn has_inherited_pmix(size: u32) -> bool {
        same_launcher(SLURM_SIZE, PMIX_RANK)
            && text(SLURM_SIZE).parse().is_ok_and(|tasks: u32| tasks > size)
    }

    pub fn refusal(&self) -> JobError {
        let Self(name, value) = self;
        JobError::new(format!(
            "this program was started by a launcher that offers neither PMI-1 nor PMIx \
             ({name}={value}); use `rondo run`, `mpiexec`, `srun --mpi=pmix` or `srun --mpi=pmi2`, \
             or set RONDO_SINGLETON=on to make each process a job of its own"
        ))
    }
}

/// Whether `PMI_FD` is left over from an outer launcher, because Open MPI's has come since and has
/// closed the socket.
pub(super) fn hides_pmi() -> bool {
    env::var("PMI_FD").is_ok_and(|descriptor| {
        (is_prrte() || env::var_os(OPEN_MPI_SIZE).is_some()) && !is_socket(&descriptor)
    })
}

/// Whether `PMI_FD` is a socket that has come to this process through `exec`.
pub(super) fn has_inherited_pmi_socket() -> bool {
    // SAFETY: any number may be passed to this call.
    let survives_exec = |descriptor| unsafe { libc::fcntl(descriptor, libc::F_GETFD) } == 0;
    let descriptor = text("PMI_FD");
    descriptor.parse().is_ok_and(survives_exec) && is_socket(&descriptor)
}

fn is_socket(descriptor: &str) -> bool {
    fs::metadata(format!("/proc/self/fd/{descriptor}")).is_ok_and(|it| it.file_type().is_socket())
}

fn text(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// PRRTE begins a namespace with the name of its command.
fn is_prrte() -> bool {
    text("PMIX_NAMESPACE").starts_with("prte")
}

/// Whether one launcher may have set both of these variables.
fn same_launcher(size: &str, rank: &str) -> bool {
    match (size, rank) {
        (SLURM_SIZE, PMIX_RANK) => text("PMIX_NAMESPACE").starts_with("slurm.pmix."),
        (SLURM_SIZE, PALS_RANK) => text("PALS_SPOOL_DIR").contains("mpi_cray_shasta"),
        // PRRTE never sets PMI_SIZE.
        (PMI_SIZE, PMIX_RANK) => !is_prrte(),
        _ => true,
    }
}
