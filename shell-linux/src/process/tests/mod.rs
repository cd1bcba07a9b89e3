//! Several lives of the runtime in one process, under each kind of launcher.

mod ranks;

use std::process::Command;
use std::{env, fs};

use crate::counters::Count;
use crate::job::{Launch, Program};
use crate::profile::stored;
use crate::settings::{Chosen, SettingSource};

const RANK: [&str; 4] = ["process::tests::ranks::rank", "--exact", "--ignored", "--nocapture"];
const SECONDS: &str = "60";

/// A job's exit status, and all that was said.
type Ending = (i32, String);

fn rondo_run(ranks: u32, case: &str, settings: &[(&str, &str)]) -> Ending {
    let mut chosen = Chosen::load(None).unwrap();
    for (name, value) in [("timeout", SECONDS)].iter().chain(settings) {
        chosen.set(name, value, SettingSource::CommandLine).unwrap();
    }
    let program = Program::new(ranks, env::current_exe().unwrap()).args(RANK);
    let launch = Launch::new(chosen.settings().clone()).program(program.env(ranks::CASE, case));
    let outcome = launch.embedded().run().unwrap();
    let said = String::from_utf8_lossy(&outcome.output);
    (outcome.status.into(), format!("{said}{}", outcome.failure.unwrap_or_default()))
}

/// Runs a case behind these words. The eager memory is small, so that credit often travels.
fn under(launcher: &[&str], case: &str) -> Ending {
    let mut job = Command::new("timeout");
    job.args(["--kill-after=5", SECONDS]).args(launcher);
    job.arg(env::current_exe().unwrap()).args(RANK).env(ranks::CASE, case);
    job.envs([("FI_PROVIDER", "tcp"), ("FI_TCP_IFACE", "lo"), ("RONDO_EAGER_MEMORY", "64K")]);
    let output = job.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    (output.status.code().unwrap_or(-1), said)
}

/// Four ranks on one node, and four on two.
const HOSTS: [&str; 2] = ["127.0.0.1:4", "127.0.0.1:2,127.0.0.2:2"];

fn hydra(hosts: &str, case: &str) -> Ending {
    let hydra = env::var("HYDRA").unwrap();
    under(&[&hydra, "-launcher", "fork", "-iface", "lo", "-n", "4", "-hosts", hosts], case)
}

#[track_caller]
fn assert_ends((status, said): Ending, expected: i32, words: &str) {
    assert!(status == expected && said.contains(words), "{status}: {said}");
}

#[test]
fn users_come_before_beside_and_after_the_world() {
    assert_ends(under(&[], "lives"), 0, "");
    assert_ends(rondo_run(1, "lives", &[]), 0, "");
    assert_ends(rondo_run(3, "lives", &[]), 0, "");
    assert_ends(rondo_run(4, "lives", &[("check_collectives", "on")]), 0, "");
}

#[test]
fn nothing_grows_with_the_lives() {
    assert_ends(under(&[], "many"), 0, "");
    assert_ends(rondo_run(2, "many", &[]), 0, "");
}

#[test]
fn only_a_start_that_begins_a_life_gets_threads() {
    assert_ends(rondo_run(2, "threads", &[]), 0, "");
}

#[test]
fn a_later_life_fails_as_the_first_does() {
    for (how, status, words) in [
        ("abort", 42, "rank 0 aborted the job with status 42"),
        ("exit", 3, "rank 0 exited with status 3 without calling MPI_Finalize"),
        ("succeed", 1, "rank 0 exited with status 0 without calling MPI_Finalize"),
        ("kill", 137, "rank 0 was killed by signal 9"),
        ("wait", 125, "deadlock"),
        ("absent", 125, "rank 0: exited"),
    ] {
        assert_ends(rondo_run(3, &format!("second {how}"), &[]), status, words);
    }
    assert_ends(under(&[], "second wait"), 125, "deadlock");
}

#[test]
fn a_rank_that_ends_between_lives_leaves_the_others_alone() {
    for (how, status) in [("_exit", 0), ("exit", 3), ("abort", 42)] {
        assert_ends(rondo_run(2, &format!("between {how}"), &[]), status, "rank 1 went on");
    }
}

#[test]
fn a_profile_covers_every_life_and_nothing_between() {
    for source in ["time", "step"] {
        let directory = tempfile::tempdir().unwrap();
        let settings = [
            ("profile_dir", directory.path().to_str().unwrap()),
            ("profile_source", source),
            ("profile_events", "instructions"),
        ];
        assert_ends(rondo_run(2, "profile", &settings[..2 + usize::from(source == "step")]), 0, "");
        let text = fs::read_to_string(directory.path().join(stored::file_name(1))).unwrap();
        let profile: stored::Rank = toml::from_str(&text).unwrap();
        let entered = profile.regions.iter().filter(|region| region.entries > 0);
        assert!(entered.clone().map(|region| &region.name).eq(["first", "second"]), "{text}");
        for region in entered {
            let [barrier] = &region.calls[..] else { panic!("{text}") };
            let counted = |count: &Count| count.value().is_some_and(|value| value > 0);
            assert_eq!(barrier.calls, 1);
            assert!(
                source == "time" || barrier.phases.protocol.counts.iter().any(counted),
                "{text}"
            );
        }
    }
}

#[test]
#[ignore = "needs libfabric, and MPICH's mpiexec in $HYDRA"]
fn hydra_serves_many_lives() {
    for hosts in HOSTS {
        for case in ["lives", "many", "pipe"] {
            assert_ends(hydra(hosts, case), 0, "");
        }
    }
}

#[test]
#[ignore = "needs libfabric, and MPICH's mpiexec in $HYDRA"]
fn hydra_ends_the_job_only_for_a_rank_that_has_not_finished() {
    // With a network, a rank has not finished before it has parted from the others.
    assert_ends(hydra(HOSTS[1], "second fail"), 3, "");
    for hosts in HOSTS {
        for (how, status) in [("_exit", 0), ("exit", 3), ("abort", 42)] {
            assert_ends(hydra(hosts, &format!("between {how}")), status, "rank 1 went on");
        }
        assert_ends(hydra(hosts, "second abort"), 42, "");
        // Whether Hydra notices an exit can depend on a race, so that is tried several times.
        (0..8).for_each(|_| assert_ends(hydra(hosts, "second exit"), 3, ""));
        let (status, said) = hydra(hosts, "second kill");
        assert!(![0, 124].contains(&status), "{status}: {said}");
    }
}

#[test]
#[ignore = "needs root, libfabric and Debian's Slurm"]
fn slurm_serves_many_lives() {
    let slurm = concat!(env!("CARGO_MANIFEST_DIR"), "/cli/tests/mpi/slurm.sh");
    let srun = |case| under(&[slurm, "srun", "--mpi=pmi2", "--nodes=2", "--ntasks=4"], case);
    assert_ends(srun("lives"), 0, "");
    assert_ends(srun("between _exit"), 0, "rank 1 went on");
    // The script turns any failure into status 1.
    assert_ends(srun("second kill"), 1, "tasks 2-3: Killed");
}
