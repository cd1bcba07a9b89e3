//! Jobs under PRRTE, which speaks PMIx 5, with the system's libpmix and with PRRTE's own.

use std::env;
use std::process::Command;

use super::{on_loopback, refusal};
use crate::harness::{command, output, program, succeeds};

/// A launcher that lies beside `prterun`, with these options.
fn launcher(name: &str, options: &str) -> Command {
    let mut job =
        on_loopback(command(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mpi/cluster/nodes.sh")));
    job.arg(std::path::Path::new(&env::var_os("PRTERUN").unwrap()).with_file_name(name));
    job.args(["--allow-run-as-root", "--bind-to", "none"]).args(options.split(' '));
    job
}

/// Runs a case of `c/FILE.c` on `hosts`, which it fills, with libpmix of this major version.
fn prterun(version: u32, hosts: &str, file: &str, case: &str) -> Command {
    let mut job = launcher(
        "prterun",
        &format!("--host {hosts} -x FI_* -x RONDO_* -x HOW -x LD_LIBRARY_PATH"),
    );
    let library = if version == 5 { env::var("PMIX_5").unwrap() } else { "auto".into() };
    job.env("RONDO_PMIX_LIBRARY", library).env("HOW", "").arg(program(file)).arg(case);
    job
}

const ONE_NODE: &str = "localhost:3";
const TWO_NODES: &str = "a:2,b:1";

macro_rules! needs_prrte {
    ($($test:item)*) => {
        $(#[test] #[ignore = "needs root, libfabric, libpmix, prterun in $PRTERUN and its library in $PMIX_5"] $test)*
    };
}

needs_prrte! {
    fn the_nodes_are_the_launchers() {
        assert_eq!(succeeds(&mut prterun(4, TWO_NODES, "cluster", "print_nodes")), "002");
        assert_eq!(succeeds(&mut prterun(5, "a:1,b:2,c:1", "cluster", "print_nodes")), "0113");
    }

    // It is started in a shell from `srun --mpi=pmi2 --pty`.
    fn an_outer_launchers_variables_do_not_mislead() {
        let mut job = prterun(4, ONE_NODE, "job", "works");
        job.envs([("SLURM_STEP_NUM_TASKS", "1"), ("PMI_FD", "900"), ("PMI_RANK", "0"), ("PMI_SIZE", "1")]);
        assert_eq!(succeeds(&mut job), "3 ranks\n");
    }

    fn open_mpis_mpirun_starts_several_programs() {
        let (mut job, program) = (launcher("mpirun", "--host localhost:3 -n 2"), program("cluster"));
        job.arg(&program).args(["print_appnum", ":", "-n", "1"]).arg(&program).arg("print_appnum");
        assert_eq!(succeeds(&mut job), "001");
    }

    fn a_rank_may_finish_and_start_again() {
        succeeds(&mut prterun(4, ONE_NODE, "sessions", "ranks_have_different_numbers_of_them"));
        succeeds(&mut prterun(5, TWO_NODES, "sessions", "they_come_before_beside_and_after_the_world"));
        assert_eq!(succeeds(&mut prterun(5, ONE_NODE, "cluster", "leaves_abruptly_after_finalize")), "+++");
    }

    fn a_lost_rank_ends_the_job_with_its_status() {
        for (version, hosts, how, status) in
            [(4, TWO_NODES, "abort", 42), (5, ONE_NODE, "exit", 3), (4, ONE_NODE, "kill", 137)]
        {
            let output = output(prterun(version, hosts, "cluster", "loses_a_rank").env("HOW", how));
            assert_eq!(output.status.code(), Some(status), "{output:?}");
        }
    }

    fn ranks_spawn_on_their_own_node_and_find_names_on_others() {
        succeeds(&mut prterun(4, "localhost:2", "spawn", "parents_and_children_talk"));
        let mut job = prterun(5, "a:1,b:1", "ports", "two_halves_of_a_job_connect");
        succeeds(job.envs([("RONDO_PORT_ADDRESS", "127.0.0.1"), ("RONDO_NAMES_DIR", "/run/own")]));
    }

    fn a_program_that_a_rank_runs_is_a_job_of_its_own() {
        assert_eq!(succeeds(&mut prterun(4, ONE_NODE, "cluster", "runs_itself")), "0000");
    }

    fn a_refused_setting_ends_the_job() {
        let message = refusal(prterun(4, ONE_NODE, "job", "works").env("RONDO_EAGER_LIMIT", "much"));
        assert!(message.to_lowercase().contains("eager_limit"), "{message}");
    }
}
