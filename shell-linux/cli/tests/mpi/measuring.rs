//! `rondo bench` and `rondo tune`. These tests look at what is reported, and never at its speed.

use serde_json::Value;

use crate::harness::{RONDO, command, fails, succeeds};

fn rondo(arguments: &str) -> std::process::Command {
    let mut rondo = command(RONDO);
    rondo.args(arguments.split(' '));
    rondo
}

#[test]
fn bench_has_a_row_for_each_case_and_size() {
    let json = succeeds(&mut rondo("bench -n 3 --sizes 5,1k --format json"));
    let rows: Vec<Value> = serde_json::from_str(&json).unwrap();
    let sizes = |case: &str| -> Vec<_> {
        rows.iter().filter(|row| row["case"] == case).map(|row| row["bytes"].clone()).collect()
    };
    for case in "pingpong stream halo bcast reduce allreduce allgather alltoall".split(' ') {
        assert_eq!(sizes(case), [8, 1024], "{case}");
    }
    assert_eq!(sizes("barrier"), [0]);
    assert!(rows.iter().all(|row| row["ranks"] == 3 && row["microseconds"].as_f64() > Some(0.0)));

    let csv = succeeds(&mut rondo("bench Allreduce --sizes 128K --node-buffers --format csv"));
    assert!(csv.starts_with("case,ranks,bytes,microseconds,MB/s,hop_ns\nallreduce,2,131072,"));
}

#[test]
fn bench_refuses_what_it_cannot_measure() {
    assert!(fails(&mut rondo("bench -n 1"), 1).contains("at least 2 ranks"));
    assert!(fails(&mut rondo("bench --sizes 2G"), 2).contains("the largest size is 1G"));
    assert!(fails(&mut rondo("tune --only bind"), 2).contains("tune tries copy_string_min"));
}

#[test]
fn tune_writes_a_file_that_keeps_the_given_settings_and_overwrites_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let here = |arguments| {
        let mut rondo = rondo(arguments);
        rondo.current_dir(&folder);
        rondo
    };
    let tune = "tune --only Tiny-Block --rounds 1 --set eager_limit=12K";
    assert!(succeeds(&mut here(tune)).contains("Wrote rondo.toml"));
    let written = std::fs::read(folder.path().join("rondo.toml")).unwrap();
    let info = succeeds(&mut here("info --settings rondo.toml --format csv"));
    assert!(info.contains("eager_limit,12K,"), "{info}");

    assert!(fails(&mut here(tune), 1).contains("choose another file with -o"));
    assert_eq!(std::fs::read(folder.path().join("rondo.toml")).unwrap(), written);
}
