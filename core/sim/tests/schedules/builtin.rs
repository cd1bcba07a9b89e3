//! Every built-in algorithm verifies. `rondo verify` goes through all sizes.

use rondo_core::schedule::Collective;
use rondo_sim::verify::Builtin;

#[test]
fn every_algorithm_verifies() {
    let mut failures = Vec::new();
    for builtin in Collective::ALL.iter().copied().flat_map(Builtin::all) {
        // From 32 ranks on, a flat algorithm takes several rounds.
        match (1..=9).chain([16, 33]).map(|size| builtin.verify(size)).sum::<Result<u64, _>>() {
            Ok(cases) => assert!(cases > 10, "{builtin} met only {cases} cases"),
            Err(failure) => failures.push(format!("{builtin}: {failure}")),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
