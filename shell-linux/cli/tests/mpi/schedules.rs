//! `rondo schedule`, `simulate` and `verify`, and every algorithm on real processes.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use rondo_core::schedule::Collective;

use crate::harness::{RONDO, SCRATCH, command, fails, job, succeeds};

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs");

fn rondo(arguments: &str) -> Command {
    let mut rondo = command(RONDO);
    rondo.args(arguments.split(' '));
    rondo
}

fn is_current(file: &str, text: &str) {
    let path = Path::new(DOCS).join(file);
    match env::var_os("UPDATE_DOCS") {
        Some(_) => fs::write(path, text).unwrap(),
        None => assert!(fs::read_to_string(path).unwrap() == text, "run this with UPDATE_DOCS=1"),
    }
}

#[test]
fn the_manual_shows_what_the_commands_print() {
    const PROMPT: &str = "```console\n$ rondo ";
    let manual = fs::read_to_string(Path::new(DOCS).join("collectives.md")).unwrap();
    let mut parts: Vec<String> = manual.split(PROMPT).map(String::from).collect();
    assert!(parts.len() > 2);
    for part in &mut parts[1..] {
        let (arguments, rest) = (part.lines().next().unwrap(), part.split_once("```").unwrap().1);
        *part = format!("{arguments}\n{}```{rest}", succeeds(&mut rondo(arguments)));
    }
    is_current("collectives.md", &parts.join(PROMPT));

    let picture = Path::new(SCRATCH).join("bcast.svg");
    succeeds(rondo("schedule bcast --ranks 12 --nodes 3 --bytes 64K --svg").arg(&picture));
    is_current("bcast.svg", &fs::read_to_string(picture).unwrap());
}

#[test]
fn names_and_sizes_are_read_as_people_write_them() {
    let [plain, typed] = [
        "simulate reduce-scatter-block -n 1024 --bytes 32768 --algorithm recursive-halving",
        "simulate MPI_Ireduce_scatter_block -n 1K --bytes 32kb --algorithm Recursive_Halving",
    ]
    .map(|arguments| succeeds(&mut rondo(arguments)));
    assert_eq!(plain, typed);
}

#[test]
fn every_collective_is_listed_shown_simulated_and_verified() {
    let (list, verified) =
        (succeeds(&mut rondo("schedule --list")), succeeds(&mut rondo("verify --max-ranks 3")));
    assert!(verified.ends_with("cases of 1 to 3 ranks\n"), "{verified}");
    for collective in Collective::ALL {
        assert!(succeeds(&mut rondo(&format!("schedule {collective}"))).contains("\nrank 3"));
        let times = succeeds(&mut rondo(&format!("simulate {collective} --all --format csv")));
        assert_eq!(times.lines().count(), 1 + collective.options().algorithms.len(), "{times}");
        assert_eq!(times.matches(",yes,").count(), 1, "{times}");
        for variant in collective.variants() {
            assert!(verified.contains(&format!(" cases  {variant}\n")), "{variant}");
            let names = [collective.name(), variant.algorithm.name()];
            let lists =
                |line: &str| names.iter().all(|name| line.split(' ').any(|word| word == *name));
            assert!(list.lines().any(lists), "{variant}");
        }
    }
}

#[test]
fn the_commands_name_what_is_wrong() {
    for (arguments, code, cause) in [
        ("schedule bcats", 2, "the collectives are barrier, bcast"),
        ("schedule bcast --ranks 0", 2, "from 1 to 4194304"),
        ("schedule bcast --bytes 1.5", 2, "write a size"),
        ("schedule bcast --bytes 1T", 1, "the number of bytes is 1099511627776"),
        ("schedule bcast --nodes 5", 1, "4 ranks cannot fill 5 nodes"),
        ("schedule bcast --root 4", 1, "the root is 4, and must be from 0 to 3"),
        ("schedule bcast --rank 4", 1, "there is no rank 4"),
        ("schedule bcast --algorithm ring", 1, "one of flat, binomial"),
        ("schedule bcast --element 4", 1, "are for reductions"),
        ("schedule bcast --ranks 300 --svg /dev/null", 1, "room for 256 ranks"),
        ("schedule bcast --svg /dev/null/picture", 1, "/dev/null/picture: "),
        ("schedule barrier --root 1", 1, "barrier has no root"),
        ("schedule gatherv --algorithm binomial", 1, "the only algorithm of gatherv is flat"),
        ("schedule reduce --bytes 12 --element 8", 1, "not a whole number of 8-byte elements"),
        ("schedule reduce --element 0", 1, "the size of an element is 0"),
        ("simulate bcast --inter 1,2,3", 2, "write four numbers"),
        ("simulate bcast --inter 1,2,3,nan", 1, "times must be from 0"),
        ("simulate bcast --fence=-1", 1, "times must be from 0"),
        ("simulate bcast --sharing 8,32", 2, "write three numbers"),
        ("simulate bcast --nodes 2 --algorithm shmem", 1, "needs all ranks on one node"),
        ("simulate allgather --ranks 100000 --algorithm ring", 1, "more than 200000000 steps"),
        ("verify --max-ranks 0", 2, "0 is not in 1..=1024"),
        ("verify --min-ranks 9 --max-ranks 8", 1, "--min-ranks is 9"),
    ] {
        let message = fails(&mut rondo(arguments), code);
        assert!(message.contains(cause), "{arguments}: {message}");
    }
}

/// Job number i forces variant number i of each collective.
#[test]
fn every_algorithm_runs_on_real_processes() {
    for turn in 0.. {
        let variants = Collective::ALL.iter().filter_map(|all| all.variants().nth(turn));
        let forced: Vec<_> = variants.flat_map(|variant| variant.settings()).collect();
        if forced.is_empty() {
            return assert!(turn > 10);
        }
        let mut job = job("collectives", "every_collective_at_every_count", 4);
        job.envs(
            forced.iter().map(|(name, value)| (format!("RONDO_{}", name.to_uppercase()), value)),
        );
        if !forced
            .iter()
            .any(|(name, value)| name.ends_with("_algorithm") && ["shmem", "tree"].contains(value))
        {
            job.envs([("RONDO_VIRTUAL_NODES", "2"), ("RONDO_VIRTUAL_PLACEMENT", "uneven")]);
        }
        succeeds(&mut job);
    }
}

#[test]
fn operands_keep_their_order_on_virtual_nodes() {
    for placement in ["blocks", "round-robin"] {
        let mut job = job("reductions", "operands_combine_in_rank_order", 4);
        succeeds(job.envs([("RONDO_VIRTUAL_NODES", "2"), ("RONDO_VIRTUAL_PLACEMENT", placement)]));
    }
}

#[test]
fn trees_and_short_rings_carry_every_collective() {
    let forced = ["BARRIER", "BCAST", "REDUCE", "ALLREDUCE"]
        .map(|it| (format!("RONDO_{it}_ALGORITHM"), "tree"));
    let mut one_node = job("collectives", "every_collective_at_every_count", 8);
    one_node.envs([("RONDO_MACHINE", "tree:1x2x2x2"), ("RONDO_BUSY_PEERS", "1")]);
    succeeds(one_node.envs(forced));

    let mut two_nodes = job("collectives", "every_collective_at_every_count", 8);
    let forced = ["BCAST", "GATHER", "SCATTER", "ALLGATHERV", "ALLTOALL"];
    two_nodes.envs(forced.map(|it| (format!("RONDO_{it}_ALGORITHM"), "two-level")));
    two_nodes.envs([("RONDO_VIRTUAL_NODES", "2"), ("RONDO_VIRTUAL_PLACEMENT", "round-robin")]);
    succeeds(two_nodes.envs([("RONDO_BCAST_INTRA_NODE", "tree"), ("RONDO_MACHINE", "tree:1x2x4")]));
}

#[test]
fn reproducible_sums_are_those_of_one_balanced_tree_on_any_machine() {
    let machines: [&[(&str, &str)]; 3] = [
        &[],
        &[("RONDO_VIRTUAL_NODES", "3"), ("RONDO_VIRTUAL_PLACEMENT", "round-robin")],
        &[("RONDO_ALLREDUCE_ALGORITHM", "ring"), ("RONDO_REDUCE_SEGMENT", "100")],
    ];
    for machine in machines {
        let mut job = job("reductions", "sums_follow_one_balanced_tree", 7);
        succeeds(job.env("RONDO_REPRODUCIBLE", "on").envs(machine.iter().copied()));
    }
    fails(&mut job("reductions", "sums_follow_one_balanced_tree", 7), 99);
}

#[test]
fn unexpected_data_is_an_error_when_empty_blocks_are_sent() {
    let mut job = job("collectives", "data_for_an_empty_block_is_truncated", 2);
    succeeds(job.env("RONDO_SEND_EMPTY_BLOCKS", "on"));
}
