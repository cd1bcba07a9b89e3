//! What `rondo run` and `mpiexec` take, and what they refuse.

use std::process::Command;

use super::{assert_has, run};
use crate::harness::{RONDO, command, fails, output, prefix, program, succeeds};

/// `mpiexec` with these words, of which `SHOW` stands for a program that prints `what`.
pub(super) fn mpiexec(words: &str, what: &str) -> Command {
    let mut mpiexec = command(prefix().join("bin/mpiexec"));
    for word in words.split_whitespace() {
        match word {
            "SHOW" => mpiexec.args(["sh", "-c", &format!("echo {what}")]),
            _ => mpiexec.arg(word),
        };
    }
    mpiexec
}

pub(super) fn sorted_lines(command: &mut Command) -> Vec<String> {
    let mut lines: Vec<_> = succeeds(command).lines().map(String::from).collect();
    lines.sort();
    lines
}

#[test]
fn each_program_has_its_ranks_variables_and_directory() {
    let words = "--oversubscribe --allow-run-as-root -genv G g -gwdir / -x X=x -x HOME \
                 -env E e -n 1 SHOW : -np 2 -wdir /usr -env G=h -- SHOW";
    let lines = sorted_lines(&mut mpiexec(words, "$PMI_RANK/$PMI_SIZE $G $X $E $(pwd)"));
    assert_eq!(lines, ["0/3 g x e /", "1/3 h x /usr", "2/3 h x /usr"]);
}

#[test]
fn programs_between_colons_are_one_job() {
    let mut job = mpiexec("-n 2", "");
    job.arg(program("job")).args(["works", ":", "-n", "3"]).arg(program("job")).arg("works");
    assert_eq!(succeeds(&mut job), "5 ranks\n");
}

#[test]
fn options_become_settings() {
    let what =
        "$RONDO_EAGER_LIMIT $RONDO_MAX_SEND_SIZE $RONDO_FIFO_SIZE $RONDO_BIND $RONDO_TIMEOUT";
    let words = "--mca btl_vader_eager_limit 4096 -mca btl_sm_max_send_size 64k --mca btl self,sm \
                 -genv RONDO_FIFO_SIZE 1M --bind-to=none --timeout 90 --tag-output SHOW";
    assert_eq!(succeeds(&mut mpiexec(words, what)), "[0] 4K 64K 1M none 90s\n");
    assert_eq!(sorted_lines(&mut mpiexec("-host localhost:2,127.0.0.1 SHOW", "x")), ["x"; 3]);
}

#[test]
fn open_mpis_variables_count_as_its_flags_do() {
    let variable = ("OMPI_MCA_btl_vader_eager_limit", "4096");
    let limit = |words: &str| {
        let mut job =
            mpiexec(words, "${RONDO_EAGER_LIMIT-default} $OMPI_MCA_btl_vader_eager_limit");
        succeeds(job.envs([variable]))
    };
    assert_eq!(limit("SHOW"), "4K\n");
    assert_eq!(limit("-x OMPI_MCA_btl_vader_eager_limit=8192 SHOW"), "8K\n");
    assert_eq!(limit("-genv RONDO_EAGER_LIMIT 2K SHOW"), "2K\n");
    assert_eq!(limit("--mca btl_sm_eager_limit 256k SHOW"), "default\n");
    let warning = fails(mpiexec("-n 2 true", "").env("OMPI_MCA_pml", "ob1"), 0);
    assert_eq!(warning, "rondo: warning: OMPI_MCA_pml has no counterpart, and is ignored\n");
}

#[test]
fn hosts_keep_their_names() {
    assert_eq!(sorted_lines(&mut mpiexec("-host ::1,[::1]:2 SHOW", "x")), ["x"; 3]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}localhost slots=2\r\n").unwrap();
    let words = format!("-hostfile {} SHOW", file.path().display());
    assert_eq!(sorted_lines(&mut mpiexec(&words, "x")), ["x"; 2]);
}

#[test]
fn a_second_process_of_a_rank_is_told_which_variables_to_unset() {
    // The first process holds the rank from when it prints until it is killed.
    let script = r#""$0" never_ends | { read -r _; "$0" works; kill 0; }"#;
    let output = output(run("sh -c").arg(script).arg(program("job")));
    let advice = "another process is rank 0; to start a separate job, unset PMI_PORT and PMI_SIZE";
    assert_has(&String::from_utf8_lossy(&output.stderr), &[advice]);
}

#[test]
fn a_library_path_is_added_to() {
    let path = succeeds(&mut mpiexec("-x LD_LIBRARY_PATH=/own SHOW", "$LD_LIBRARY_PATH"));
    assert_eq!(path, format!("{}/lib:/own\n", prefix().display()));
}

#[test]
fn ranks_with_different_settings_are_refused() {
    let mut job = mpiexec("", "");
    job.arg(program("job")).args(["works", ":", "-env", "RONDO_FIFO_SIZE", "1M"]);
    let output = output(job.arg(program("job")).arg("works"));
    assert!(!output.status.success());
    assert_has(&String::from_utf8_lossy(&output.stderr), &["fifo_size is 1M on this rank"]);
}

#[test]
fn mistakes_get_one_clear_line() {
    for (words, status, message) in [
        ("-n 4 no-such-program", 127, "cannot run no-such-program: it is neither in PATH nor"),
        ("-n 4 true : ./absent", 127, "cannot run ./absent: there is no such file"),
        ("-n 4 /etc/passwd", 126, "it is not an executable file"),
        ("-wdir /absent true", 1, "there is no directory /absent"),
        ("-n 0 true", 1, "-n: the number of ranks is a whole number from 1"),
        ("-n 99999999999 true", 1, "-n: the number of ranks"),
        ("-n 4000000000 true : -n 4000000000 true", 1, "cannot have 8000000000 ranks"),
        ("-n", 1, "-n: a value is missing"),
        ("-n 2 true :", 1, "a program is missing"),
        ("--frobnicate true", 1, "--frobnicate: there is no such option"),
        ("--bind-to moon true", 1, "\"moon\" is none of"),
        ("--mca btl_sm_fifo_size 1 true", 1, "fifo_size cannot be \"1\""),
    ] {
        let errors = fails(&mut mpiexec(words, ""), status);
        assert_has(&errors, &[message]);
        assert_eq!(errors.lines().count(), 1, "{errors}");
    }
}

#[test]
fn a_script_needs_no_interpreter_line_but_a_named_one_must_exist() {
    let directory = tempfile::tempdir().unwrap();
    // A shell writes the file, because a child of this process could still hold it open for writing.
    let script = |text: &str| {
        let mut job = command("sh");
        job.args(["-c", r#"echo "$1" >script; chmod +x script; "$0" run ./script $(seq 20000)"#]);
        job.args([RONDO, text]).current_dir(&directory);
        job
    };
    assert_eq!(succeeds(&mut script("echo $# $PMI_RANK")), "20000 0\n");
    assert_has(&fails(&mut script("#!/absent"), 126), &["its interpreter or dynamic loader is"]);
}

#[test]
fn run_takes_np() {
    assert_eq!(succeeds(&mut run("-np 2 echo -np")), "-np\n-np\n");
}

#[test]
fn what_follows_the_program_belongs_to_it() {
    assert_eq!(succeeds(&mut run("-n 1 echo x -n 3 --set : --help")), "x -n 3 --set : --help\n");
}
