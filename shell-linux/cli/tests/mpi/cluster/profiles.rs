//! Profiles of jobs whose nodes have clocks that differ by hours.

use std::env;

use serde_json::Value;
use tempfile::{TempDir, tempdir};

use super::on_loopback;
use crate::counters::trace::assert_has_the_arrows_of_the_case;
use crate::harness::{RONDO, command, program, succeeds};

/// Runs a case of `c/planted.c` with a node for each rank, and reports on it.
fn profile(place: &TempDir, ranks: u32, case: &str) -> Value {
    let hosts = Vec::from_iter((1..=ranks).map(|host| format!("127.0.0.{host}"))).join(",");
    let mut hydra = on_loopback(command(env::var("HYDRA").unwrap()));
    hydra.args(["-launcher", "fork", "-iface", "lo", "-n", &ranks.to_string(), "-hosts", &hosts]);
    hydra.args([
        "sh",
        "-c",
        r#"exec unshare --time --monotonic $(((PMI_RANK + 1) % 3 * 7200)) "$@""#,
        "sh",
    ]);
    hydra.arg(program("planted")).arg(case).env("RONDO_TRACE_MEMORY", "1M");
    succeeds(hydra.env("RONDO_PROFILE_DIR", place.path()));
    let mut report = command(RONDO);
    report.current_dir(place).args(["profile", "--from", ".", "--json", "--trace", "t.json"]);
    serde_json::from_str(&succeeds(&mut report)).unwrap()
}

needs_cluster! {
    fn a_trace_has_one_clock() {
        let place = tempdir().unwrap();
        profile(&place, 2, "arrows");
        let events = assert_has_the_arrows_of_the_case(&place);
        assert!(events.iter().all(|event| event["ts"].as_f64() < Some(600e6)));
    }

    fn a_wait_is_followed_across_nodes() {
        let profile = profile(&tempdir().unwrap(), 4, "a_late_sender");
        let sites = profile["sites"].as_array().unwrap();
        let waited = &sites.iter().find(|site| site["call"] == "MPI_Waitall").unwrap()["waited_for"];
        assert!(waited["1"].as_f64() > waited["2"].as_f64(), "{waited}");
    }
}
