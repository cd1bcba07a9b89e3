//! `rondo event`, `rondo flops` and `rondo profile`.

mod event;
mod flops;
mod profile;
mod sites;
mod stat;
mod sweep;
pub mod trace;
mod waits;

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{RONDO, SOURCES, command, program, succeeds};

/// The command with these words as its arguments.
fn rondo(words: &str) -> Command {
    let mut rondo = command(RONDO);
    rondo.args(words.split_whitespace());
    rondo
}

/// Times a case of `c/planted.c`, with `place` as the working directory.
fn planted(place: &TempDir, options: &str, case: &str) -> Command {
    let mut rondo = rondo(&format!("profile --source time {options}"));
    rondo.current_dir(place).arg(program("planted")).arg(case);
    rondo
}

/// The number of the line of `c/planted.c` that ends with this comment.
fn line(mark: &str) -> usize {
    let source = std::fs::read_to_string(format!("{SOURCES}/planted.c")).unwrap();
    1 + source.lines().position(|line| line.ends_with(&format!("/* {mark} */"))).unwrap()
}

#[track_caller]
fn json(command: &mut Command) -> Value {
    let value: Value = serde_json::from_str(&succeeds(command)).unwrap();
    assert_eq!(value["format"], 1);
    value
}

#[track_caller]
fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

/// The one element of a list whose `key` is `wanted`.
#[track_caller]
fn only<'a>(value: &'a Value, key: &str, wanted: impl Into<Value>) -> &'a Value {
    let wanted = wanted.into();
    let found: Vec<_> = list(value).iter().filter(|element| element[key] == wanted).collect();
    assert_eq!(found.len(), 1, "{key} = {wanted} in {value}");
    found[0]
}

#[track_caller]
fn exact(count: &Value) -> u64 {
    count["exact"].as_u64().unwrap_or_else(|| panic!("{count} is not exact"))
}

#[track_caller]
fn says(text: impl ToString, phrases: &[&str]) {
    let text = text.to_string();
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "no `{phrase}` in:\n{text}"));
}
