//! Other launchers, inside a job and around it. `env` stands for one, with the variable that it sets.

use rondo_abi::Abi::{self, OpenMpi};

use super::site::{RPATH, RUNPATH, SHOW, Site, assert_rondo, soname};
use crate::harness::{RONDO, command, fails, succeeds};

const LAUNCHERS: [&str; 3] = ["PMI_FD=6", "PMI_PORT=127.0.0.1:9", "PMIX_NAMESPACE=prterun-a-7@1"];

#[test]
fn a_launcher_that_a_rank_starts_keeps_its_own_mpi() {
    for abi in Abi::ALL {
        let site = Site::new(abi);
        site.program("program", SHOW, &[&site.other_mpi(soname(abi), ""), RUNPATH]);
        for launcher in LAUNCHERS {
            assert_eq!(succeeds(&mut site.run(&["env", launcher, "./program"])), "?\n");
            // Unless the user asks for Rondo again.
            for again in ["exec", "run"] {
                assert_rondo(&mut site.run(&["env", launcher, RONDO, again, "./program"]));
            }
        }
        let mut within_slurm = site.run(&["env", "PMI_FD=6", "./program"]);
        assert_eq!(succeeds(within_slurm.env("PMI_FD", "6")), "?\n");
        assert_rondo(&mut site.run(&["env", "-u", "PMI_PORT", "-u", "PMI_SIZE", "./program"]));
    }
}

#[test]
fn a_launcher_around_rondo_changes_nothing() {
    let site = Site::new(OpenMpi);
    site.program("program", SHOW, &[&site.other_mpi("libmpi.so.40", ""), RPATH]);
    for how in ["exec", "run"] {
        let mut outer = command("env");
        assert_rondo(
            outer.args(LAUNCHERS).args([RONDO, how, "sh", "-c"]).arg(site.path("program")),
        );
    }
}

#[test]
fn after_rondo_env_any_launcher_or_none_gives_rondo() {
    for abi in Abi::ALL {
        let site = Site::new(abi);
        site.program("program", SHOW, &[&site.other_mpi(soname(abi), ""), RPATH]);
        for launcher in LAUNCHERS.into_iter().chain([""]) {
            let script = format!(r#"eval "$("$0" env)"; {launcher} "$1""#);
            assert_rondo(command("sh").args(["-c", &script, RONDO]).arg(site.path("program")));
        }
    }
}

#[test]
fn open_mpis_own_commands_keep_their_libraries() {
    let site = Site::new(OpenMpi);
    let lower = site.library("libopen-pal.so.40", "int opal_init(void) { return 3; }", &[]);
    let text = "int opal_init(void); int main() { return opal_init(); }";
    site.program("mpirun", text, &[&lower, RUNPATH]);
    site.program("ompi_info", text, &[&site.other_mpi("libmpi.so.40", ""), &lower, RUNPATH]);
    for tool in ["./mpirun", "./ompi_info"] {
        fails(&mut site.run(&["sh", "-c", tool]), 3);
    }
}

#[test]
fn exec_passes_on_arguments_and_statuses() {
    let exec = |words: &[&str], status| fails(command(RONDO).arg("exec").args(words), status);
    assert_eq!(exec(&["sh", "-c", "echo $0 $1 >&2; exit 7", "--help", "-n"], 7), "--help -n\n");
    assert!(exec(&["./absent"], 127).contains("there is no such file"));
}
