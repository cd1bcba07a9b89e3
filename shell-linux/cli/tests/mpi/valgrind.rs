//! A correct program is clean under valgrind's memcheck, and ends. The manual's debuggers run.

use crate::harness::{RONDO, command, output, prefix, program, succeeds};

#[test]
#[ignore = "needs valgrind"]
fn memcheck_ends_and_finds_nothing() {
    let strict = ["--leak-check=full", "--error-exitcode=9"];
    for (ranks, options) in [(1, &[][..]), (3, &strict)] {
        let mut job = command(RONDO);
        job.args(["run", "-n", &ranks.to_string(), "valgrind"]).args(options);
        let output = output(job.arg(program("memory")).arg("does_a_little_of_everything"));
        let report = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{report}");
        assert_eq!(report.matches("ERROR SUMMARY: 0 errors").count(), ranks, "{report}");
        // valgrind remarks on any mapping of more than 256 MiB, even one that nothing may touch.
        let mut warnings = report.lines().filter(|line| line.to_lowercase().contains("warning"));
        assert!(warnings.all(|line| line.ends_with("(noaccess)")), "{report}");
    }
}

#[test]
#[ignore = "needs valgrind and gdb"]
fn one_rank_runs_under_gdb_or_valgrind() {
    // The middle one of three ranks has the tool, and the input.
    let job = |tool: &str| {
        let (mut shell, rank) = (command("sh"), r#""$1" does_a_little_of_everything"#);
        let input = "printf 'tbreak main\\nrun\\nbacktrace\\ncontinue\\n'";
        let launch = format!("{input} | \"$0\" --stdin 1 {rank} : {tool} {rank} : {rank} 2>&1");
        shell.args(["-c", &launch]).arg(prefix().join("bin/mpiexec")).arg(program("memory"));
        succeeds(shell.env_remove("DEBUGINFOD_URLS"))
    };
    let session = job("gdb -nx --args");
    assert!(session.contains("in main ()") && session.contains("exited normally"), "{session}");
    assert_eq!(job("valgrind").matches("ERROR SUMMARY: 0 errors").count(), 1);
}
