//! `rondo profile --trace`, against the rules of the Trace Event Format.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;
use tempfile::{TempDir, tempdir};

use super::{list, planted, rondo, says};
use crate::harness::{fails, succeeds};

fn nanos(micros: &Value) -> u64 {
    (micros.as_f64().unwrap() * 1000.0).round() as u64
}

fn span(slice: &Value) -> (u64, u64) {
    (nanos(&slice["ts"]), nanos(&slice["ts"]) + nanos(&slice["dur"]))
}

/// The events, and the two slices that each arrow joins. Every event has the fields that its phase requires,
/// the slices of a track nest, and an arrow has a start and a finish, each within a call.
fn checked(place: &TempDir) -> (Vec<Value>, Vec<[Value; 2]>) {
    let trace: Value =
        serde_json::from_slice(&fs::read(place.path().join("t.json")).unwrap()).unwrap();
    let events = list(&trace["traceEvents"]);
    let slices = |tid: &Value| {
        Vec::from_iter(events.iter().filter(|it| it["ph"] == "X" && it["tid"] == *tid))
    };
    let mut arrows = BTreeMap::<_, [Value; 2]>::new();
    for event in events {
        assert!(event["pid"].is_u64() && event["name"].is_string(), "{event}");
        match event["ph"].as_str().unwrap() {
            "M" => assert!(event["args"].is_object(), "{event}"),
            "i" => assert!(event["ts"].is_number() && event["s"] == "t", "{event}"),
            "X" => {
                let (from, to) = span(event);
                let crosses = |(a, b)| from < a && a < to && to < b;
                assert!(
                    from < to && !slices(&event["tid"]).into_iter().map(span).any(crosses),
                    "{event}"
                );
            }
            phase => {
                assert!(phase == "s" || phase == "f" && event["bp"] == "e", "{event}");
                let holds = |it: &&Value| (span(it).0..span(it).1).contains(&nanos(&event["ts"]));
                let around = Vec::from_iter(slices(&event["tid"]).into_iter().filter(holds));
                let expected: &[&str] = if phase == "s" { &["call"] } else { &["call", "message"] };
                assert!(around.iter().map(|it| &it["cat"]).eq(expected), "{event}");
                let ends = arrows
                    .entry((event["id"].as_u64().unwrap(), event["cat"].as_str()))
                    .or_default();
                assert!(
                    std::mem::replace(&mut ends[usize::from(phase == "f")], around[0].clone())
                        .is_null()
                );
            }
        }
    }
    for [from, to] in arrows.values() {
        assert!(span(from).0 < span(to).1, "an arrow goes back in time, from {from} to {to}");
    }
    (events.to_vec(), arrows.into_values().collect())
}

pub fn assert_has_the_arrows_of_the_case(place: &TempDir) -> Vec<Value> {
    let (events, arrows) = checked(place);
    let end = |it: &Value| {
        format!(
            "{} {} {}",
            it["tid"].as_u64().unwrap() % 1000,
            it["name"].as_str().unwrap(),
            it["args"]["bytes"]
        )
    };
    let arrows =
        Vec::from_iter(arrows.iter().map(|[from, to]| format!("{}, {}", end(from), end(to))));
    let expected =
        ["0 MPI_Send 2, 1 MPI_Wait 2", "0 MPI_Send 3, 1 MPI_Wait 3", "1 MPI_Send 4, 0 MPI_Recv 4"];
    assert_eq!(arrows, expected);
    events
}

#[test]
fn a_trace_has_a_track_for_each_rank_and_an_arrow_for_each_message() {
    let place = tempdir().unwrap();
    succeeds(planted(&place, "-n 2 --trace t.json", "arrows").env("RONDO_PROFILE_DIR", "kept"));
    let events = assert_has_the_arrows_of_the_case(&place);
    let tracks = events.iter().filter(|it| it["name"] == "thread_name");
    assert_eq!(Vec::from_iter(tracks.map(|it| &it["args"]["name"])), ["rank 0", "rank 1"]);
    assert!(events.iter().any(|it| it["name"] == "late sender" && it["args"]["rank"].is_u64()));

    let again = || {
        let mut rondo = rondo("profile --from kept --trace t.json");
        rondo.current_dir(&place);
        rondo
    };
    succeeds(&mut again());
    assert_eq!(checked(&place).0, events);
    fs::write(place.path().join("kept/rank-1.trace"), "rondo trace 2\n").unwrap();
    says(fails(&mut again(), 1), &["rank-1.trace", "format 1"]);
}

#[test]
fn a_full_trace_says_that_it_has_dropped_events() {
    let place = tempdir().unwrap();
    let summary =
        succeeds(&mut planted(&place, "-n 2 --trace t.json --set trace_memory=256", "a_balance"));
    says(summary, &["the trace ends early on ranks 0-1", "trace_memory"]);
    let (events, arrows) = checked(&place);
    assert_eq!(events.iter().filter(|it| it["ph"] == "i").count(), 2);
    assert!(
        events.iter().filter(|it| it["ph"] == "X").count() <= 2 * 256 / 32 && !arrows.is_empty()
    );
}

#[test]
fn a_trace_that_cannot_be_had_is_refused() {
    let place = tempdir().unwrap();
    succeeds(planted(&place, "", "named_regions").env("RONDO_PROFILE_DIR", "kept"));
    for (words, phrase) in [
        ("--trace absent/t.json true", "cannot write absent/t.json"),
        ("--trace ./same -o same true", "different files"),
        ("--trace t.json --source step true", "needs times"),
        ("--trace t.json --from kept", "RONDO_TRACE_MEMORY"),
    ] {
        says(fails(rondo(&format!("profile {words}")).current_dir(&place), 1), &[phrase]);
    }
}
