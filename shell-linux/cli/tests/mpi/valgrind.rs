//! A correct program is clean under valgrind's memcheck, and ends.

use crate::harness::{RONDO, command, output, program};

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
