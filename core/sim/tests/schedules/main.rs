//! The collective algorithms, and the tools that check them.

mod broken;
mod builtin;
mod costs;
mod edited;
mod many_ranks;
mod model;
mod random;
mod selection;
mod sweep;

use arbitrary::Unstructured;
use rondo_core::settings::{Collectives, Settings};

/// The defaults, changed by `name=value` words.
fn settings(changes: &str) -> Collectives {
    let mut settings = Settings::default();
    for (name, value) in changes.split_whitespace().map(|word| word.split_once('=').unwrap()) {
        assert!(Settings::find(name).unwrap().set(&mut settings, value), "{name}={value}");
    }
    settings.collectives
}

#[test]
fn random_calls_verify_and_fail_to_once_a_message_is_lost() {
    for seed in 0..3000 {
        let mut bytes = [0; 200];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        let outcome = std::panic::catch_unwind(|| random::check(&mut Unstructured::new(&bytes)));
        assert!(matches!(outcome, Ok(Ok(()))), "seed {seed}");
    }
}
