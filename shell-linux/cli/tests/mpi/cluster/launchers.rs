//! Other launchers: those that offer no PMI-1, and a mock of one that does.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::{env, thread};

use super::refusal;
use crate::harness::{command, output, program, succeeds};

/// The test program with these variables, which are `NAME=VALUE` between spaces.
fn started_with(variables: &str) -> Command {
    let mut rank = command("env");
    rank.args(variables.split(' ')).arg(program("job")).arg("works");
    rank
}

#[test]
fn a_launcher_without_pmi_is_refused() {
    for variables in [
        "OMPI_COMM_WORLD_SIZE=4",
        "SLURM_STEP_NUM_TASKS=4",
        "PMIX_RANK=0",
        "PMIX_RANK=0 PMIX_NAMESPACE=prterun-a-7@1 SLURM_STEP_NUM_TASKS=1",
        "PMIX_RANK=0 PMIX_NAMESPACE=prterun-a-7@1 PMI_SIZE=1",
        "PMIX_RANK=1 OMPI_COMM_WORLD_SIZE=1",
        "PALS_RANKID=0 SLURM_STEP_NUM_TASKS=1",
        "ALPS_APP_PE=1 SLURM_STEP_NUM_TASKS=1",
    ] {
        let (message, cause) = (refusal(&mut started_with(variables)), variables.split(' ').next());
        assert!(message.contains(cause.unwrap()) && message.contains("--mpi=pmi2"), "{message}");
    }
}

#[test]
fn any_launcher_may_start_one_rank() {
    for variables in [
        "SLURM_STEP_NUM_TASKS=1",
        "SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.7.0",
        "SLURM_STEP_NUM_TASKS=1 PALS_RANKID=0 PALS_SPOOL_DIR=/var/spool/mpi_cray_shasta/7.0",
        "PMI_SIZE=1 PALS_RANKID=0 PMIX_RANK=0",
        "OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0 SLURM_STEP_NUM_TASKS=4 PALS_RANKID=3",
    ] {
        assert_eq!(succeeds(&mut started_with(variables)), "1 ranks\n", "{variables}");
    }
}

#[test]
#[ignore = "needs root, and PRRTE's prterun in $PRTERUN"]
fn prterun_is_refused_in_a_slurm_step_of_one_task() {
    // PRRTE uses loopback only where there is no other interface.
    let mut prterun = command("unshare");
    prterun.args(["--net", "sh", "-ec", r#"ip link set lo up; exec "$0" "$@""#]);
    prterun.arg(env::var("PRTERUN").unwrap());
    prterun.args(["--allow-run-as-root", "--host", "127.0.0.1:2", "--bind-to", "none", "-n", "2"]);
    let output = output(prterun.env("SLURM_STEP_NUM_TASKS", "1").arg(program("job")).arg("works"));
    assert!(!output.status.success() && output.stdout.is_empty(), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("does not offer PMI-1"), "{output:?}");
}

/// What rank 0 of `size` says as it fails under a mock launcher, which plays all the other ranks.
/// The launcher has this process mapping, and gives this result for whatever is put.
fn under_mock_launcher(size: u32, mapping: String, put_result: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap();
    thread::spawn(move || {
        let (mut rank, _) = listener.accept().unwrap();
        for request in BufReader::new(rank.try_clone().unwrap()).lines().map_while(Result::ok) {
            let reply = match request.split(' ').next().unwrap() {
                "cmd=initack" => {
                    format!("initack\ncmd=set size={size}\ncmd=set rank=0\ncmd=set debug=0")
                }
                "cmd=init" => "response_to_init rc=0".into(),
                "cmd=get_my_kvsname" => "my_kvsname rc=0 kvsname=7.0".into(),
                "cmd=put" => format!("put_result {put_result}"),
                "cmd=barrier_in" => "barrier_out rc=0".into(),
                "cmd=get" if request.ends_with("_mapping") => format!("get_result value={mapping}"),
                // The number of cores of another node.
                "cmd=get" => "get_result value=40000000.".into(),
                _ => return,
            };
            if rank.write_all(format!("cmd={reply}\n").as_bytes()).is_err() {
                return;
            }
        }
    });
    refusal(&mut started_with(&format!("PMI_PORT={port} PMI_ID=0 RONDO_TRANSPORT=shared-memory")))
}

/// The refusal of `transport=shared-memory` shows that the mapping was read to its end.
#[test]
fn a_process_mapping_may_name_each_rank() {
    let node = |rank: u32| if rank == 19_999 { 101 } else { (1 + rank * 7 % 100) * rank.min(1) };
    let blocks: Vec<_> = (0..20_000).map(|rank| format!("({},1,1)", node(rank))).collect();
    let message = under_mock_launcher(20_000, format!("(vector,{})", blocks.join(",")), "rc=0");
    assert!(message.contains("the job spans 102 nodes"), "{message}");
}

#[test]
fn a_line_that_no_job_of_that_size_needs_is_refused() {
    let message = under_mock_launcher(2, "(".repeat(1 << 20), "rc=0");
    assert!(message.contains("cannot read from the launcher: a line is longer than"), "{message}");
}

#[test]
fn a_launchers_reason_is_quoted_as_it_is() {
    let message = under_mock_launcher(2, "(vector,(0,2,1))".into(), "rc=-1 msg=PMI_KVS_Put_failed");
    assert!(message.contains("the launcher refused: PMI_KVS_Put_failed"), "{message}");
}
