//! Jobs run with no flags wherever they are put.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rondo_abi::Abi;

use super::{Running, assert_has, case, signal};
use crate::dynamic::{client, serve};
use crate::harness::{RONDO, command, fails, output, prefix, program, succeeds};

const NOBODY: u32 = 65534;

/// A shell script in which `$0` is the `rondo` command and `$1` is the test program.
fn script(shell: &[&str], text: &str) -> Command {
    let mut script = command(shell[0]);
    script.args(&shell[1..]).args(["-ec", text, RONDO]).arg(program("job"));
    script
}

#[test]
fn single_copy_may_be_denied() {
    for name in ["single_copy_is_denied_at_once", "single_copy_is_denied_later"] {
        let output = output(&mut case("-n 3 --set single_copy_min=0", name));
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn five_ranks_on_two_cores_lose_no_time_slices() {
    succeeds(&mut case("-n 5", "a_crowd_does_not_spin"));
}

#[test]
fn hundreds_of_ranks_run_on_any_machine() {
    let output = succeeds(&mut script(&["sh"], r#"ulimit -Sn 1024; "$0" run -n 256 "$1" works"#));
    assert_eq!(output, "256 ranks\n");
}

#[test]
fn limits_are_lived_within_or_named() {
    let limited = |limit| script(&["sh"], &format!(r#"ulimit {limit}; "$0" run -n 8 "$1" works"#));
    assert_eq!(succeeds(&mut limited("-v 500000")), "8 ranks\n");
    for (limit, advice) in
        [("-n 20", "ulimit -n"), ("-f 100", "ulimit -f"), ("-v 40000", "ulimit -v")]
    {
        let output = output(&mut limited(limit));
        assert!(!output.status.success());
        assert_has(&String::from_utf8_lossy(&output.stderr), &[advice]);
    }
}

#[test]
fn jobs_run_side_by_side_and_one_inside_another() {
    let text = r#"for n in 2 3; do "$0" run -n $n "$1" works & done; wait"#;
    assert_has(&succeeds(&mut script(&["sh"], text)), &["2 ranks", "3 ranks"]);
    let text = r#""$0" run -n 2 "$0" run -n 3 "$1" works"#;
    assert_eq!(succeeds(&mut script(&["sh"], text)), "3 ranks\n3 ranks\n");
}

#[test]
#[ignore = "needs MPICH's mpiexec in $HYDRA"]
fn hydra_starts_and_ends_a_job() {
    let hydra = |options: &[&str], name| {
        let mut hydra = command(std::env::var("HYDRA").unwrap());
        hydra.args(["-launcher", "fork", "-iface", "lo", "-hosts", "127.0.0.1", "-n", "3"]);
        hydra.args(options).arg(program("job")).arg(name);
        hydra
    };
    assert_eq!(succeeds(&mut hydra(&[], "works")), "3 ranks\n");
    assert_eq!(succeeds(&mut hydra(&["-pmi-port"], "works")), "3 ranks\n");
    fails(hydra(&[], "ends_as_told").env("HOW", "abort"), 42);
}

#[test]
#[ignore = "needs root"]
fn dev_shm_may_be_tiny_or_absent() {
    let absent = "none /dev; mknod -m 666 /dev/null c 1 3";
    for mount in ["-o size=64m none /dev/shm", "-o ro none /dev/shm", absent] {
        let text = format!(r#"mount -t tmpfs {mount}; "$0" run -n 32 "$1" works"#);
        assert_eq!(succeeds(&mut script(&["unshare", "--mount", "sh"], &text)), "32 ranks\n");
    }
}

/// The quota is a mock: files in the places of both kinds of cgroup, seen by this job alone.
#[test]
#[ignore = "needs root"]
fn ranks_are_not_bound_when_the_quota_is_below_their_number() {
    let text = r#"
        mount -t tmpfs none /sys/fs/cgroup
        for group in $(cut -d: -f3 /proc/self/cgroup); do
            mkdir -p "/sys/fs/cgroup$group" "/sys/fs/cgroup/cpu$group"
            touch "/sys/fs/cgroup$group/cgroup.controllers"
            echo 100000 100000 >"/sys/fs/cgroup$group/cpu.max"
            echo 100000 | tee "/sys/fs/cgroup/cpu$group/cpu.cfs_quota_us" >"/sys/fs/cgroup/cpu$group/cpu.cfs_period_us"
        done
        grep Cpus_allowed_list /proc/self/status
        "$0" run -n 2 grep Cpus_allowed_list /proc/self/status"#;
    let output = succeeds(&mut script(&["unshare", "--mount", "sh"], text));
    let lines: Vec<_> = output.lines().collect();
    assert_eq!(lines, [lines[0]; 3]);
}

/// Copies of the command, the program and the library, in a place that every user can read.
fn publish() -> tempfile::TempDir {
    let public = tempfile::tempdir_in("/tmp").unwrap();
    fs::set_permissions(&public, fs::Permissions::from_mode(0o755)).unwrap();
    let library = prefix().join("lib/libmpi.so.12");
    for file in [Path::new(RONDO), &program("job"), &program("ports"), &library] {
        fs::copy(file, public.path().join(file.file_name().unwrap())).unwrap();
    }
    public
}

fn as_nobody(public: &Path, file: &str) -> Command {
    let mut command = command(public.join(file));
    command.uid(NOBODY).gid(NOBODY).current_dir(public).env("LD_LIBRARY_PATH", public);
    command.env("HOME", "/").env_remove("XDG_CACHE_HOME");
    command
}

#[test]
#[ignore = "needs root"]
fn an_ordinary_user_needs_no_home() {
    let (public, temporary) = (publish(), tempfile::tempdir_in("/tmp").unwrap());
    std::os::unix::fs::chown(&temporary, Some(NOBODY), None).unwrap();
    let mut run = as_nobody(public.path(), "rondo");
    run.args(["run", "-n", "3", "mpi-job", "works"]).env("TMPDIR", temporary.path());
    assert_eq!(succeeds(&mut run), "3 ranks\n");
}

#[test]
#[ignore = "needs root"]
fn another_user_cannot_connect() {
    let (public, names) = (publish(), &tempfile::tempdir().unwrap());
    let (server, port) = serve(&mut crate::harness::job("ports", "server", 1), names, 1);
    let refused = output(as_nobody(public.path(), "mpi-ports").arg("client").env("PORT", port));
    assert_has(&String::from_utf8_lossy(&refused.stderr), &["another user", "MPI_ERR_PORT"]);
    succeeds(&mut client(Abi::Mpich, 1, names));
    assert!(server.wait_with_output().unwrap().status.success());
}

#[test]
#[ignore = "needs root"]
fn another_user_cannot_take_a_rank() {
    let public = publish();
    let mut job =
        Running::start("-n 1", r#"echo "$PMI_PORT"; read -r _; "$@""#, "never_ends", |_| {});
    let port = job.expect("\n");
    let mut stranger = as_nobody(public.path(), "mpi-job");
    let output = output(stranger.arg("works").env("PMI_PORT", port.trim()).env("PMI_ID", "0"));
    assert_has(&String::from_utf8_lossy(&output.stderr), &["the job belongs to another user"]);
    job.launcher.stdin = None;
    job.expect("ready\n");
    signal(job.launcher.id(), libc::SIGTERM);
    assert_eq!(job.end().0, Some(143));
}
