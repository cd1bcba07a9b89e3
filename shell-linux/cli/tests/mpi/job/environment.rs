//! Rondo with no launcher: `rondo env`, task farms, and the programs that a rank runs.

use std::process::Command;

use super::{assert_has, run};
use crate::harness::{RONDO, command, fails, prefix, program, succeeds};

/// Every character that means something to one of the shells.
const AWKWARD: &str = r#"/a b  c/'"$HOME`id`$(id)\\\!!x*?;&|<>(){a,b}[]~#é\"#;

fn survives(shell: &[&str], load: &str) {
    let mut script = command(shell[0]);
    let show = "printenv PKG_CONFIG_PATH; printenv RONDO_EAGER_LIMIT; sh -c 'command -v mpicc'";
    script.args(&shell[1..]).arg(format!("{load}\n{load}\n{show}"));
    let printed = succeeds(script.envs([("R", RONDO), ("PKG_CONFIG_PATH", AWKWARD)]));
    let prefix = prefix().display();
    assert_eq!(printed, format!("{prefix}/lib/pkgconfig:{AWKWARD}\n4K\n{prefix}/bin/mpicc\n"));
}

#[test]
fn any_path_stays_text_and_a_second_time_changes_nothing() {
    survives(&["sh", "-c"], r#"eval "$("$R" env --set eager_limit=4096)""#);
    let mut csh = command(RONDO);
    csh.args(["env", "--shell", "TCSH"]).env("PKG_CONFIG_PATH", "a\nb");
    assert_has(&fails(&mut csh, 1), &["csh cannot read the newline in PKG_CONFIG_PATH"]);
}

#[test]
#[ignore = "needs bash, zsh, tcsh and fish"]
fn the_other_shells_read_the_variables_and_the_completions() {
    survives(&["zsh", "-fc"], r#"eval "$("$R" env --shell zsh --set eager_limit=4K)""#);
    survives(&["tcsh", "-fc"], r#"eval "`$R:q env --shell tcsh --set eager_limit=4K`""#);
    survives(&["fish", "-Nc"], "$R env --shell fish --set eager_limit=4K | source");
    for (shell, script, expected) in [
        (
            "bash",
            r#"source <("$R" completions bash); COMP_WORDS=(rondo run --map) COMP_CWORD=2
               _rondo rondo --map run; echo "${COMPREPLY[@]}""#,
            "--map-by\n",
        ),
        ("fish", "$R completions fish | source; complete -C 'rondo run --map'", "--map-by\t"),
        (
            "zsh",
            r#"autoload compinit; compinit -uD; source <("$R" completions zsh); echo $_comps[rondo]"#,
            "_rondo\n",
        ),
    ] {
        let printed = succeeds(command(shell).args(["-c", script]).env("R", RONDO));
        assert!(printed.starts_with(expected), "{shell}: {printed}");
    }
}

#[test]
fn completions_know_the_options() {
    for shell in ["bash", "zsh", "Fish", "elvish", "powershell"] {
        let script = succeeds(command(RONDO).args(["completions", shell]));
        assert_has(&script, &["map-by", "verify"]);
    }
}

/// A script in which `$0` is the test program, after `rondo env`.
fn in_the_environment(script: &str) -> Command {
    let mut shell = command("sh");
    shell.args(["-ec", &format!(r#"eval "$("$1" env)"; {script}"#)]).arg(program("job")).arg(RONDO);
    shell
}

#[test]
fn several_processes_are_jobs_of_their_own_at_once() {
    // The first is in MPI from when it prints until it is killed.
    let script = r#"{ "$0" notes_signals & echo $!; } | { read -r a; read -r b
                    "$0" works & "$0" works & mpiexec -n 2 "$0" works; wait
                    if [ "$a" = ready ]; then kill -9 "$b"; else kill -9 "$a"; fi; } | sort"#;
    assert_eq!(succeeds(&mut in_the_environment(script)), "1 ranks\n1 ranks\n2 ranks\n");
}

#[test]
fn a_program_that_a_rank_runs_is_a_job_of_its_own() {
    let mut job = run("-n 2 sh -c");
    job.arg(r#""$0" runs_itself; exit"#).arg(program("cluster"));
    assert_eq!(succeeds(&mut job), "0000");
}

#[test]
fn a_task_farm_runs_jobs_of_one_rank() {
    for launcher in ["SLURM_STEP_NUM_TASKS=4", "PMI_FD=900 PMI_RANK=1 PMI_SIZE=4"] {
        let mut task = command("env");
        task.args(launcher.split(' ')).env("RONDO_SINGLETON", "on");
        assert_eq!(succeeds(task.arg(program("job")).arg("works")), "1 ranks\n");
    }
    let mut farm = run("-n 2 --set singleton=on");
    assert_eq!(succeeds(farm.arg(program("job")).arg("works")), "1 ranks\n1 ranks\n");
    succeeds(run("--set singleton=on").arg(program("spawn")).arg("parents_and_children_talk"));
}
