//! Options that change the count or the place of ranks are honoured or refused. The core tests them on
//! larger machines.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use super::commands::{mpiexec, sorted_lines};
use super::{assert_has, run};
use crate::harness::{command, fails, prefix, program, succeeds};

const CPUS: &str = "$(sed -n 's/^Cpus_allowed_list:.//p' /proc/self/status)";

/// What a file of their topology says of the CPUs in a list such as `0-3,8`.
fn distinct(list: &str, file: &str) -> BTreeSet<String> {
    let cpus = list.trim().split(',').flat_map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        first.parse::<u32>().unwrap()..=last.parse().unwrap()
    });
    let read =
        |cpu| fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/topology/{file}"));
    cpus.map(|cpu| read(cpu).unwrap()).collect()
}

fn allowed() -> String {
    succeeds(&mut mpiexec("--bind-to none SHOW", CPUS))
}

fn cores(list: &str) -> usize {
    distinct(list, "thread_siblings_list").len()
}

#[test]
fn counts_for_each_node_or_socket_are_honoured() {
    let sockets = distinct(&allowed(), "physical_package_id").len();
    for (words, ranks) in [
        ("--map-by ppr:2:node", 2),
        ("--map-by=PPR:3:Node --bind-to none", 3),
        ("--map-by ppr:2:node -n 1", 1),
        ("--mca rmaps_base_mapping_policy ppr:2:node", 2),
        ("-genv I_MPI_PERHOST 3", 3),
        ("-perhost 2 -n 5", 5),
        ("-pernode -host localhost:4", 1),
        ("-host localhost:2 -host localhost", 3),
        ("-host localhost:4 --cpus-per-proc 2 --bind-to none", 2),
        ("--map-by ppr:3:package", 3 * sockets),
        ("-npersocket 2", 2 * sockets),
        ("--ppr 1:core", cores(&allowed())),
    ] {
        let lines = sorted_lines(&mut mpiexec(&format!("{words} SHOW"), "$PMI_SIZE"));
        assert_eq!(lines, vec![ranks.to_string(); ranks], "{words}");
    }
    assert_eq!(succeeds(run("--map-by ppr:2:node").arg(program("job")).arg("works")), "2 ranks\n");
}

#[test]
fn a_rank_gets_the_cores_that_pe_asks_for() {
    let all = cores(&allowed());
    for wanted in [1, 2, all + 1] {
        for words in [
            format!("-n 1 --map-by slot:PE={wanted} --bind-to core SHOW"),
            format!("-n 1 -bind-to core:{wanted} SHOW"),
        ] {
            let mut job = mpiexec(&words, CPUS);
            if wanted <= all {
                assert_eq!(cores(&succeeds(&mut job)), wanted, "{words}");
            } else {
                assert_has(&fails(&mut job, 1), &[&format!("a rank needs {wanted} cores")]);
            }
        }
    }
    let crowded = format!("-n 2 --map-by node:PE={all}");
    assert_has(&fails(&mut run(&format!("{crowded} true")), 1), &["--oversubscribe lets them"]);
    let shared = succeeds(&mut mpiexec(&format!("{crowded} --oversubscribe SHOW"), CPUS));
    assert_eq!(shared, allowed().repeat(2));
    let intel = "-genv OMP_NUM_THREADS 1 -genv I_MPI_PIN_DOMAIN omp SHOW";
    assert!(succeeds(&mut mpiexec(intel, CPUS)).trim().parse::<u32>().is_ok());
}

#[test]
fn the_report_shows_what_each_rank_has() {
    for bind in ["core", "socket", "numa", "none"] {
        let words = format!("-n 3 --report-bindings --bind-to {bind} SHOW");
        let text = fails(&mut mpiexec(&words, &format!("has $PMI_RANK {CPUS} >&2")), 0);
        for rank in 0..3 {
            let after =
                |start: String| text.lines().find_map(|it| it.strip_prefix(&start)).unwrap();
            let how = if bind == "none" { "may use" } else { "is bound to" };
            let expected = format!("{how} CPUs {} (socket ", after(format!("has {rank} ")));
            assert_has(after(format!("rondo: rank {rank} on ")), &[&expected]);
        }
    }
}

#[test]
fn what_cannot_be_honoured_is_refused() {
    for (words, message) in [
        ("--map-by ppr:2:node -n 3", "localhost would get 3 ranks, and has room for 2"),
        ("-N 2 -ppn 3", "a node cannot have both 2 and 3 ranks"),
        ("--map-by ppr:2", "write ppr:COUNT:WHAT"),
        ("--map-by seq", "\"seq\" is none of"),
        ("--map-by socket:2", "\"2\" is none of"),
        ("--map-by slot:PE=0", "a whole number from 1"),
        ("--map-by slot:NOLOCAL", "\"nolocal\" is none of"),
        ("--rank-by moon", "\"moon\" is none of"),
        ("--bind-to socket:2", "only core and hwthread take a count"),
        ("-bind-to user:0,1", "is none of"),
        ("--cpu-set 0", "taskset"),
        ("-nolocal", "there is no such option"),
        ("--oversubscribe=no", "it takes no value"),
        ("--mca rmaps_rank_file_path x", "cannot place ranks in that way"),
        ("-genv I_MPI_PIN_PROCESSOR_LIST 0", "cannot place ranks in that way"),
        ("-env I_MPI_PIN_DOMAIN core true :", "holds for the whole job"),
        ("--bind-to core true : --bind-to none", "hold for the whole job"),
        ("-host localhost:1 --nooversubscribe -n 2", "has room for 1 by its slots"),
        ("-host localhost -f /dev/null", "and not in both"),
        ("-host n[1-4]", "it is no host's name"),
        ("-rmk pbs", "cannot ask pbs for its hosts"),
        ("-launcher slurm", "there is no Slurm allocation"),
    ] {
        let errors = fails(mpiexec(&format!("{words} true"), "").env_remove("SLURM_JOB_ID"), 1);
        assert_has(&errors, &[message]);
    }
    let inherited = fails(mpiexec("true", "").env("I_MPI_PIN_ORDER", "scatter"), 0);
    assert_has(&inherited, &["warning: I_MPI_PIN_ORDER is ignored"]);
}

/// `mpiexec` with these words, beside a file `F`.
fn with_file(text: &str, words: &str, check: impl FnOnce(&mut Command)) {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("F"), text).unwrap();
    check(mpiexec(words, "x").current_dir(&directory));
}

#[test]
fn a_host_file_has_slots_and_limits() {
    with_file("localhost Slots = 2 # one\rlocalhost max-slots=1", "-f F SHOW", |job| {
        assert_eq!(sorted_lines(job), ["x"; 3]);
    });
    for (text, message) in [
        ("localhost slots=1 max_slots=2", "has room for 2 by its max_slots"),
        ("localhost 4", "F: \"localhost 4\": 4 is neither slots=N nor"),
        ("localhost:2 slots=3", "it has two counts"),
        ("# none", "no host is named"),
    ] {
        with_file(text, "-f F -n 3 true", |job| assert_has(&fails(job, 1), &[message]));
    }
}

#[test]
fn a_config_file_has_a_program_on_each_line() {
    let text = "\u{feff}# The job's two programs\r\n-genv G g\r\n\r\n\
                -n 1 sh -c 'echo $PMI_RANK $G $E # a' # the manager\r\n\
                \t-env E \"e  f\" \\\r\n  sh -c 'echo $PMI_RANK $G \"$E\"'";
    for option in ["-configfile", "--app"] {
        with_file(text, &format!("-n 2 {option} F --report-bindings"), |job| {
            assert_eq!(sorted_lines(job), ["0 g", "1 g e  f", "2 g e  f"]);
        });
    }
    let works = format!("-n 2 {0} works\n-n 1 {0} works\n", program("job").display());
    with_file(&works, "-configfile F", |job| assert_eq!(succeeds(job), "3 ranks\n"));
    for (text, words, message) in [
        ("true\n\n-n x true", "", "F: line 3: -n: the number of ranks"),
        ("echo 'a", "", "F: line 1: a quote is not closed"),
        ("true\n-n 2", "", "F: line 2: a program is missing"),
        ("-configfile F", "", "it cannot name another such file"),
        ("# none", "", "F: it names no program"),
        ("true", "true", "the command line can have none"),
    ] {
        let words = format!("-configfile F {words}");
        with_file(text, &words, |job| assert_has(&fails(job, 1), &[message]));
    }
}

/// `mpiexec` with nothing in `PATH` but perhaps a `mpiexec.hydra` that prints its hosts, so that none of
/// them is ever called.
fn with_mock_hydra(is_there: bool, words: &str, check: impl FnOnce(&mut Command)) {
    let directory = tempfile::tempdir().unwrap();
    // A shell writes the file, because a child of this process could still hold it open for writing.
    let script = r#"[ -z "$1" ] || { echo "$1" >mpiexec.hydra; chmod +x mpiexec.hydra; }
                    shift; PATH=$PWD exec "$0" "$@""#;
    let mock = if is_there { "#!/bin/sh\necho $(/bin/cat $2) $3 $4" } else { "" };
    let mut job = command("sh");
    job.args(["-c", script]).arg(prefix().join("bin/mpiexec")).arg(mock).args(words.split(' '));
    check(job.current_dir(&directory).env_remove("SLURM_JOB_ID"));
}

#[test]
fn other_hosts_are_dealt_their_ranks_and_handed_to_hydra() {
    for (words, handed) in [
        ("-host a:2,b x", "a:2 b:1 -n 3"),
        ("-host a:2,b -n 7 x", "a:2 b:1 -n 7"),
        ("-host a:4,b:4 -n 3 x", "a:3 -n 3"),
        ("-hosts a,b,a -ppn 3 x", "a:3 b:3 -n 6"),
        ("-host a:4,b:4 --map-by node x", "a:1 b:1 -n 8"),
        ("-host a:3,b -rr x", "a:1 b:1 a:2 -n 4"),
        ("-host a:4,b:4 --map-by node --rank-by slot -n 3 x", "a:2 b:1 -n 3"),
        ("-host a:4,b:8 --map-by slot:PE=4 x", "a:1 b:2 -n 3"),
        ("-host a:2,b:2 -n 1 x : -n 3 y", "a:2 b:2 -n 4"),
        ("--rank-by slot -host a x : -host b -n 2 y : -host a z", "a:1 b:2 -n 4"),
    ] {
        with_mock_hydra(true, words, |job| assert_eq!(succeeds(job).trim(), handed, "{words}"));
    }
    for (words, message) in [
        ("-host a --stdin 1 -n 2 x", "only to rank 0"),
        ("-host a -outfile-pattern log x", "put %r in their names"),
        ("-host a,b --map-by socket:span x", "SPAN works only on one node"),
    ] {
        with_mock_hydra(true, words, |job| assert_has(&fails(job, 1), &[message]));
    }
}

#[test]
fn without_hydra_the_message_says_how_to_get_it() {
    for host in ["elsewhere", "2001:db8::7"] {
        with_mock_hydra(false, &format!("-host localhost,{host} x"), |job| {
            assert_has(
                &fails(job, 1),
                &[&format!("{host} is not this machine"), "apt install mpich"],
            );
        });
    }
}
