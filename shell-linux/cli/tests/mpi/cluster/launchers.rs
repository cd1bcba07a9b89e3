//! Other launchers: those that offer neither PMI-1 nor PMIx, and a mock of one that offers PMI-1.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc;
use std::thread;

use super::{on_loopback, refusal};
use crate::harness::{command, fails, program, succeeds};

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
fn a_missing_libpmix_is_named_with_what_to_do() {
    let variables =
        "PMIX_RANK=0 PMIX_SERVER_URI4=none RONDO_PMIX_LIBRARY=libpmix-that-is-not-there.so";
    let message = refusal(&mut started_with(variables));
    assert!(
        message.contains("not-there.so cannot be loaded") && message.contains("install libpmix"),
        "{message}"
    );
}

/// A launcher of one rank, which has a node to itself. It plays all the other ranks.
struct Mock {
    /// The host of each rank.
    hosts: Vec<u32>,
    rank: usize,
    mapping: String,
    put_result: &'static str,
}

impl Mock {
    fn new(hosts: Vec<u32>, rank: usize) -> Self {
        let runs = hosts.chunk_by(PartialEq::eq).map(|run| format!("({},1,{})", run[0], run.len()));
        let mapping = format!("(vector,{})", Vec::from_iter(runs).join(","));
        Self { hosts, rank, mapping, put_result: "rc=0" }
    }

    /// What is stored under a key, given what the rank has `put`. The others have its address.
    fn value(&self, key: &str, put: &HashMap<String, String>) -> String {
        if let Some(own) = put.get(key) {
            return own.clone();
        }
        let [_, name, rank, piece] = key.split('-').collect::<Vec<_>>()[..] else {
            return self.mapping.clone();
        };
        let (rank, piece): (usize, usize) = (rank.parse().unwrap(), piece.parse().unwrap());
        let text = match name {
            "settings" => "7\ntransport=shared-memory".into(),
            "node" => {
                let host = self.hosts[rank];
                let rest = self.hosts[rank..].chunk_by(PartialEq::eq);
                let (mut first, mut record) = (rank, "256".to_owned());
                for run in rest {
                    record.extend((run[0] == host).then(|| format!(" {first}:{}:1", run.len())));
                    first += run.len();
                }
                record
            }
            "host" => format!("host {}", self.hosts[rank]),
            _ => return put[&format!("rondo-{name}-{}-{piece}", self.rank)].clone(),
        };
        let bytes = text.bytes().skip(256 * piece).take(256);
        let end = if text.len() > 256 * (piece + 1) { "+" } else { "." };
        bytes.map(|byte| format!("{byte:02x}")).chain([end.into()]).collect()
    }

    /// The command that runs a case as the rank, and the requests that it makes.
    fn start(self, file: &str, case: &str) -> (Command, mpsc::Receiver<String>) {
        let (listener, (log, requests)) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let mut rank = command(program(file));
        rank.arg(case)
            .env("PMI_PORT", listener.local_addr().unwrap().to_string())
            .env("PMI_ID", "0");
        thread::spawn(move || {
            let ((mut stream, _), mut put) = (listener.accept().unwrap(), HashMap::new());
            for request in BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok)
            {
                let last = request.rsplit('=').next().unwrap();
                let reply = match request.split(' ').next().unwrap() {
                    "cmd=initack" => {
                        let (size, rank) = (self.hosts.len(), self.rank);
                        format!(
                            "initack\ncmd=set size={size}\ncmd=set rank={rank}\ncmd=set debug=0"
                        )
                    }
                    "cmd=init" => "response_to_init rc=0".into(),
                    "cmd=get_my_kvsname" => "my_kvsname rc=0 kvsname=7.0".into(),
                    "cmd=put" => {
                        let key = request.split(' ').find_map(|it| it.strip_prefix("key="));
                        put.insert(key.unwrap().to_owned(), last.to_owned());
                        format!("put_result {}", self.put_result)
                    }
                    "cmd=barrier_in" => "barrier_out rc=0".into(),
                    "cmd=get" => format!("get_result value={}", self.value(last, &put)),
                    _ => return,
                };
                let _ = log.send(request);
                if stream.write_all(format!("cmd={reply}\n").as_bytes()).is_err() {
                    return;
                }
            }
        });
        (rank, requests)
    }

    /// What the rank says as it fails. If nothing else stops it, `transport=shared-memory` does.
    fn refusal(self) -> String {
        refusal(self.start("job", "works").0.env("RONDO_TRANSPORT", "shared-memory"))
    }
}

#[test]
fn a_process_mapping_may_name_each_rank() {
    let hosts = (0..20_000).map(|rank| if rank == 19_999 { 100 } else { rank * 7 % 100 });
    let message = Mock::new(hosts.collect(), 19_999).refusal();
    assert!(message.contains("the job spans 101 nodes"), "{message}");
}

#[test]
fn without_a_process_mapping_the_nodes_are_told_by_their_names() {
    let mock = Mock { mapping: "unknown".into(), ..Mock::new(vec![0, 1, 2, 1], 0) };
    let message = mock.refusal();
    assert!(message.contains("the job spans 3 nodes"), "{message}");
}

#[test]
fn a_line_that_no_job_of_that_size_needs_is_refused() {
    let message = Mock { mapping: "(".repeat(1 << 20), ..Mock::new(vec![0, 1], 0) }.refusal();
    assert!(message.contains("cannot read from the launcher: a line is longer than"), "{message}");
}

#[test]
fn a_launchers_reason_is_quoted_as_it_is() {
    let message =
        Mock { put_result: "rc=-1 msg=PMI_KVS_Put_failed", ..Mock::new(vec![0, 1], 0) }.refusal();
    assert!(message.contains("the launcher refused: PMI_KVS_Put_failed"), "{message}");
}

/// The rank is a leader, which has the most to do. The other nodes have 256 ranks each.
#[test]
#[ignore = "needs libfabric"]
fn a_rank_of_100_000_starts_with_two_requests_a_node_and_little_memory() {
    let start = |size: u32| {
        let hosts = (0..size).map(|rank| rank.div_ceil(256)).collect();
        let (rank, requests) = Mock::new(hosts, 0).start("cluster", "print_memory_after_start");
        let report = fails(&mut on_loopback(rank), 0);
        let gets = requests.try_iter().filter(|request| request.starts_with("cmd=get ")).count();
        let kib = Vec::from_iter(report.split_whitespace().filter_map(|it| it.parse::<i64>().ok()));
        println!("{size} ranks: {gets} gets, {} KiB private, {} KiB shared", kib[0], kib[1]);
        (gets, kib[0])
    };
    let (small, large) = (start(2), start(100_000));
    assert_eq!([small.0, large.0], [1 + 2, 1 + 2 * 391]);
    assert!(large.1 - small.1 < 4 << 10);
}
