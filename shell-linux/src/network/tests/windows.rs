//! A window on two nodes, whose target is away from MPI.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use crate::{Sum, Tag};

/// Tells [`rank`] that it is one.
const IS_RANK: &str = "_RONDO_WINDOW_RANK";
const LEN: usize = 1 << 17;
const ROUNDS: u64 = 9;

#[test]
#[ignore = "a rank of the test below"]
fn rank() -> crate::test::Result {
    if env::var_os(IS_RANK).is_none() {
        return Ok(());
    }
    let world = crate::init()?;
    let (window, mut delays) = (world.window(LEN, 0u64)?, Vec::new());
    for round in 0..ROUNDS {
        if world.rank() == 1 {
            // It polls for itself up to its last moment in MPI, and never sleeps there.
            world.send(&[0u8], 0, Tag(0))?;
            while world.try_probe(0, Tag(0))?.is_none() {}
            world.recv(&mut [0u8], 0, Tag(0))?;
            thread::sleep(Duration::from_millis(150));
            continue;
        }
        world.recv(&mut [0u8], 1, Tag(0))?;
        world.send(&[0u8], 1, Tag(0))?;
        thread::sleep(Duration::from_millis(5));
        let (data, mut read) = (Vec::from_iter((round..).take(LEN)), vec![0; LEN]);
        let start = Instant::now();
        window.lock(1, |epoch| {
            epoch.fetch_and_op(1, 1, 0, Sum)?;
            delays.push(start.elapsed());
            epoch.put(&data, 1, 0)
        })?;
        window.lock_shared(1, |epoch| epoch.get(&mut read, 1, 0))?;
        assert!(read == data, "round {round}");
    }
    // For a rank without windows, the progress thread takes over after 50 ms at the soonest.
    delays.sort();
    let median = delays.get(delays.len() / 2);
    assert!(median.is_none_or(|median| median.as_millis() < 30), "{delays:?}");
    Ok(window.free()?)
}

#[test]
#[ignore = "needs libfabric, and MPICH's mpiexec in $HYDRA"]
fn a_target_that_has_just_left_mpi_serves_its_window_at_once() {
    let all = ROUNDS * 8 * LEN as u64;
    for (wait, min, copied) in [("auto", "16K", all), ("poll", "16K", all), ("auto", "never", 0)] {
        let mut job = Command::new("timeout");
        job.args(["--kill-after=5", "60"]).arg(env::var("HYDRA").unwrap());
        job.args(["-launcher", "fork", "-iface", "lo", "-n", "2", "-hosts", "127.0.0.1,127.0.0.2"]);
        job.arg(env::current_exe().unwrap());
        job.args(["network::tests::windows::rank", "--exact", "--ignored", "--nocapture"]);
        job.envs([("FI_PROVIDER", "tcp"), ("FI_TCP_IFACE", "lo"), (IS_RANK, "1")]);
        job.envs([("RONDO_NETWORK_WAIT", wait), ("RONDO_WINDOW_NETWORK_MIN", min)]);
        let output = job.env("RONDO_NETWORK_REPORT", "on").output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{wait}, {min}: {said}");
        let counts = format!(" direct_bytes={copied} written_bytes={copied} ");
        assert!(said.lines().any(|it| it.contains(" rank=0 ") && it.contains(&counts)), "{said}");
    }
}
