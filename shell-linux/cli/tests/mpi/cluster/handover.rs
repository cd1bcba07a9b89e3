//! `rondo run` and `mpiexec` hand jobs to the real Hydra and the real `srun`.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use super::on_loopback;
use crate::harness::{RONDO, command, output, prefix, program, succeeds};

/// A script in which `rondo`, `mpiexec` and `mpiexec.hydra` are commands, and `$0` is `c/cluster.c`.
fn script(mut shell: Command, text: &str) -> Command {
    let hydra = env::var("HYDRA").unwrap();
    let folders = [prefix().join("bin"), Path::new(&hydra).with_file_name("")];
    let path = env::var_os("PATH").unwrap();
    shell.env("PATH", env::join_paths(folders.into_iter().chain(env::split_paths(&path))).unwrap());
    shell.envs([("LC_ALL", "C"), ("HYDRA_LAUNCHER", "fork"), ("HYDRA_IFACE", "lo")]);
    shell.args(["-c", text]).arg(program("cluster"));
    on_loopback(shell)
}

needs_cluster! {
    fn hydra_runs_what_it_is_handed() {
        let directory = tempfile::tempdir().unwrap();
        let text = r#"set -e; hosts='--hydra --hosts 127.0.0.1:2,127.0.0.2'
            rondo run $hosts "$0" print_nodes; echo
            rondo run $hosts --map-by node -n 5 "$0" print_nodes; echo
            rondo run $hosts "$0" runs_itself; echo
            mpiexec $hosts -n 1 "$0" print_appnum : -n 2 "$0" print_appnum; echo
            echo in | rondo run $hosts -l --set eager_limit=4096 sh -c \
                '[ $PMI_RANK != 0 ] || echo $(cat) $RONDO_EAGER_LIMIT "$@"' sh : 'a  "b'
            mpiexec $hosts -outfile-pattern out.%r -genv G g -n 2 printenv G : -n 1 -wdir /usr pwd
            rondo run $hosts --timeout 1 --set grace_period=2 sleep 30 >log 2>&1 || grep -c 'signal TERM' log"#;
        let printed = succeeds(script(command("sh"), text).current_dir(&directory));
        assert_eq!(printed, "002\n01001\n0000\n011\n[0] in 4K : a  \"b\n1\n");
        let file = |rank| fs::read_to_string(directory.path().join(format!("out.{rank}"))).unwrap();
        assert_eq!([0, 1, 2].map(file), ["g\n", "g\n", "/usr\n"]);
    }

    fn a_rank_that_cannot_start_ends_the_job() {
        let text = r#"mpiexec --hydra -host 127.0.0.1 "$0" print_nodes : -host 127.0.0.2 ./absent"#;
        let output = output(&mut script(command("sh"), text));
        assert!(output.status.code() != Some(124), "the first rank waits in vain: {output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("cannot run ./absent"), "{output:?}");
    }
}

#[test]
#[ignore = "needs root, libfabric, libpmix, Debian's Slurm, and MPICH's mpiexec in $HYDRA"]
fn srun_runs_what_it_is_handed_and_task_farms() {
    let batch = r#"
        rondo run --slurm "$0" print_nodes; echo
        SLURM_MPI_TYPE=pmix rondo run --hosts b,a:3 "$0" print_nodes; echo
        mpiexec -ppn 1 --bind-to hwthread sh -c 'echo $SLURM_PROCID $SLURMD_NODENAME $(nproc)' | sort
        echo in | rondo run --slurm --map-by node -n 5 --stdin 3 sh -c \
            'echo $SLURM_PROCID $SLURMD_NODENAME $(cat)' | sort
        RONDO_SINGLETON=on srun --mpi=none "$0" print_nodes; echo
        eval "$(rondo env)"
        srun --mpi=pmi2 "$0" runs_itself"#;
    let mut slurm = command(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mpi/slurm.sh"));
    slurm.args(["salloc", "--quiet", "--nodes=2", "--ntasks-per-node=2", "sh", "-e"]);
    assert_eq!(
        succeeds(&mut script(slurm, batch)),
        "0022\n0111\n0 a 1\n1 b 1\n0 a\n1 b\n2 a\n3 b in\n4 a\n0000\n0000"
    );
}

/// In this mount namespace, CPUs 0 and 1 are each a socket and a NUMA node.
#[test]
#[ignore = "needs root, and CPUs 0 and 1"]
fn sockets_and_numa_nodes_are_read_from_the_machine() {
    let text = r#"mount -t tmpfs private /sys/devices/system/cpu; cd /sys/devices/system/cpu
        for cpu in 0 1; do
            mkdir -p cpu$cpu/topology cpu$cpu/node$cpu; echo $cpu >cpu$cpu/topology/physical_package_id
        done
        for options in '--map-by ppr:2:socket' '-n 3 --bind-to numa'; do
            taskset -c 0,1 "$0" run $options -l grep Cpus_allowed_list /proc/self/status | sort | cut -f2
        done"#;
    let printed = succeeds(command("unshare").args(["--mount", "sh", "-ec", text, RONDO]));
    assert_eq!(printed.replace('\n', ""), "0011010");
}
