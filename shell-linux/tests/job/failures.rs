//! A failing rank fails its test, and says why.

use std::time::Duration;

use rondo::test::Test;
use rondo::{Collectives, Tag};

#[test]
fn a_panic_or_an_error_ends_the_job() {
    Test::new(3).run_failing(
        |world| {
            assert_ne!(world.rank(), 1, "not this one");
            Ok(world.barrier()?)
        },
        |failure| {
            assert_eq!(failure.status, 101);
            assert!(failure.report.contains("not this one"), "{failure:?}");
            assert!(failure.report.ends_with("rank 1 panicked\n"), "{failure:?}");
        },
    );
    Test::new(1).run_failing(
        |world| Ok(world.send(&[0u8], 7, Tag(0))?),
        |failure| assert!(failure.report.contains("[0] error: rank 7 is not"), "{failure:?}"),
    );
}

#[test]
#[should_panic = "rank 0 panicked"]
fn a_failed_job_fails_the_test() {
    rondo::test::run(1, |_| panic!());
}

#[test]
fn a_job_that_no_rank_comes_to_is_no_pass() {
    let stranger = std::thread::Builder::new().name("not a test".into());
    assert!(stranger.spawn(|| rondo::test::run(1, |_| Ok(()))).unwrap().join().is_err());
}

#[test]
fn a_job_that_runs_out_of_time_is_ended() {
    Test::new(1).timeout(Duration::from_millis(200)).run_failing(
        |_| loop {
            std::thread::park();
        },
        |failure| assert_eq!(failure.status, 124),
    );
}

#[test]
fn running_out_of_a_pool_names_its_setting() {
    for (setting, value, bytes) in [("max_requests", 8, 1 << 20), ("max_envelopes", 8, 1)] {
        Test::new(2).set(setting, value).run_failing(
            |world| {
                let data = vec![0u8; bytes];
                Ok(world.scope(|scope| {
                    for _ in 0..if world.rank() == 0 { 100 } else { 0 } {
                        scope.send(&data, 1, Tag(0))?;
                    }
                    world.barrier()
                })?)
            },
            |failure| assert!(failure.report.contains(setting), "{failure:?}"),
        );
    }
}
