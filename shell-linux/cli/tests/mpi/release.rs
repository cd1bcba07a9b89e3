//! What users stored or scripted with a release still works. docs/testing.md describes the files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::harness::{RONDO, command, prefix, succeeds};

fn releases() -> Vec<PathBuf> {
    let folders = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/releases")).unwrap();
    let releases: Vec<_> = folders.map(|folder| folder.unwrap().path()).collect();
    assert!(!releases.is_empty());
    releases
}

fn rondo(release: &Path, words: &str) -> Command {
    let mut rondo = command(RONDO);
    rondo.current_dir(release).args(words.split_whitespace());
    rondo
}

fn stored(release: &Path, file: &str) -> String {
    fs::read_to_string(release.join(file)).unwrap()
}

/// The name, value and source of each setting that came from the file.
fn from_file(table: &str) -> Vec<[String; 3]> {
    let rows = csv::Reader::from_reader(table.as_bytes()).into_records().map(Result::unwrap);
    let rows = rows.map(|row| [0, 1, 3].map(|column| row[column].to_owned()));
    rows.filter(|[_, _, source]| source.contains("settings.toml")).collect()
}

/// Objects may have gained keys, and everything else is the same.
fn assert_keeps(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => {
            for (key, then) in then {
                assert_keeps(&now[key], then, &format!("{path}.{key}"));
            }
        }
        (Value::Array(now), Value::Array(then)) => {
            assert_eq!(now.len(), then.len(), "{path}");
            for (index, (now, then)) in now.iter().zip(then).enumerate() {
                assert_keeps(now, then, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn a_stored_settings_file_means_the_same() {
    for release in releases() {
        let now = succeeds(&mut rondo(&release, "info --settings settings.toml --format csv"));
        let (now, then) = (from_file(&now), from_file(&stored(&release, "settings.csv")));
        assert!(!then.is_empty());
        then.iter().for_each(|setting| assert!(now.contains(setting), "{setting:?} in {now:?}"));
    }
}

#[test]
fn a_stored_profile_opens_whole() {
    for release in releases() {
        let now = succeeds(&mut rondo(&release, "profile --from profile --json -o /dev/null"));
        let [now, then] =
            [now, stored(&release, "profile.json")].map(|it| serde_json::from_str(&it).unwrap());
        assert_keeps(&now, &then, "profile");
    }
}

#[test]
fn the_launcher_takes_every_option_that_it_took() {
    for release in releases() {
        let options = stored(&release, "mpiexec.txt");
        assert!(!options.is_empty());
        for options in options.lines() {
            let mut mpiexec = command(prefix().join("bin/mpiexec"));
            mpiexec.current_dir(&release).args(options.split_whitespace()).args(["echo", "ran"]);
            assert!(succeeds(&mut mpiexec).contains("ran\n"), "{options}");
        }
    }
}
