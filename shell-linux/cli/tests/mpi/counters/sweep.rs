//! The stepped sweep. Counts are only compared with one another, so that the engine may change.

use serde_json::Value;

use super::{exact, json, only, rondo, says};

struct Sweep(Value);

impl Sweep {
    fn run(options: &str) -> Self {
        let report = tempfile::NamedTempFile::new().unwrap();
        let mut sweep = rondo(&format!("profile --sweep --source step --json {options} --output"));
        let answer = json(sweep.arg(report.path()).env("RONDO_STEP_LOOP_LIMIT", "2000"));
        says(
            std::fs::read_to_string(report).unwrap(),
            &["send: branches per call", "recv: time per call", "B<td>"],
        );
        Self(answer)
    }

    fn cost(&self, measure: &str, call: &str, bytes: u64, phase: &str) -> &Value {
        &only(&self.0["per_call"][measure][call], "bytes", bytes)[phase]
    }

    fn branches(&self, call: &str, bytes: u64, phase: &str) -> u64 {
        exact(self.cost("branches", call, bytes, phase))
    }
}

#[test]
fn an_eager_sends_protocol_does_not_depend_on_the_copys_path() {
    let paths = ["copy_vector_min=1M", "copy_string_min=1M", "copy_string_min=64"];
    let sweeps = paths
        .map(|path| Sweep::run(&format!("--sizes 512,1K --set copy_string_min=1M --set {path}")));
    // The debug checks of this build blur the difference at one end alone.
    let [words, vectors, string] = sweeps
        .each_ref()
        .map(|sweep| sweep.branches("send", 1024, "copy") + sweep.branches("recv", 1024, "copy"));
    assert!(words > vectors && vectors > string, "{words} {vectors} {string}");
    let protocol = sweeps[0].branches("send", 1024, "protocol");
    assert!(protocol > 0);
    for (sweep, bytes) in sweeps.iter().flat_map(|sweep| [(sweep, 512), (sweep, 1024)]) {
        assert_eq!(sweep.branches("send", bytes, "protocol"), protocol);
    }
}

#[test]
fn a_late_sender_changes_only_the_receivers_wait() {
    let [prompt, late] = [0, 200].map(|late| Sweep::run(&format!("--sizes 1K --late {late}")));
    let others = [
        ("send", "protocol"),
        ("send", "copy"),
        ("send", "wait"),
        ("recv", "protocol"),
        ("recv", "copy"),
    ];
    for (call, phase) in others {
        for measure in ["instructions", "branches"] {
            let [prompt, late] =
                [&prompt, &late].map(|sweep| exact(sweep.cost(measure, call, 1024, phase)));
            assert_eq!(prompt, late, "the {measure} of {call}'s {phase}");
        }
    }
    // A loaded machine makes any sender late, so only this bound is safe.
    assert!(exact(late.cost("time", "recv", 1024, "wait")) > 50_000_000);
}

#[test]
fn max_send_size_moves_the_knee() {
    let sizes = [512, 513, 1024, 1025];
    for fragment in [512, 1024] {
        let sweep =
            Sweep::run(&format!("--sizes 512,513,1024,1025 --set max_send_size={fragment}"));
        let protocol = sizes.map(|bytes| sweep.branches("send", bytes, "protocol"));
        let steepest =
            if protocol[1] * protocol[2] > protocol[3] * protocol[0] { 513 } else { 1025 };
        assert_eq!(steepest, fragment + 1, "{protocol:?}");
        assert_eq!(only(&sweep.0["knees"], "from_bytes", steepest)["setting"], "max_send_size");
    }
}

#[test]
fn a_copy_that_is_too_long_to_step_still_grows_with_its_bytes() {
    // A part of a fragment, a whole one, and one with a byte left over for a second.
    let sizes = [3 << 20, 16 << 20, (16 << 20) + 1];
    // The loop of words is compiled anew for each protocol, so it is compared within one.
    for (vectors_from, sizes) in [("65", &sizes[..]), ("1G", &sizes[..1])] {
        let listed: String = sizes.iter().map(|bytes| format!(",{bytes}")).collect();
        let sweep = Sweep::run(&format!(
            "--sizes 4K,8K{listed} --set eager_limit=16M --set max_send_size=16M --set eager_memory=1G \
             --set copy_vector_min={vectors_from} --set copy_string_min=1G --set copy_stream_min=1G"
        ));
        for (call, bytes) in sizes.iter().flat_map(|bytes| [("send", *bytes), ("recv", *bytes)]) {
            // These two are stepped to their ends.
            let [short, long] = [4096, 8192].map(|bytes| sweep.branches(call, bytes, "copy"));
            let expected = (long - short) * bytes / 4096;
            let copy = sweep.cost("branches", call, bytes, "copy");
            let is_near = |count: u64| count.abs_diff(expected) < expected / 20;
            assert!(
                copy["scaled"].as_u64().is_some_and(is_near),
                "{call} of {bytes} bytes has {copy}, and not about {expected}"
            );
        }
    }
}

#[test]
fn later_copies_are_estimated_and_tries_that_find_no_room_are_not_among_them() {
    // With four cells in the ring, the sender is held up at almost every fragment.
    let sweep = Sweep::run("--sizes 1K,32K --set max_send_size=1K --set fifo_size=256");
    let one = sweep.branches("send", 1024, "copy");
    let all = sweep.cost("branches", "send", 32768, "copy")["scaled"].as_u64().unwrap();
    assert!(all.abs_diff(32 * one) < 4 * one, "{one} {all}");
}
