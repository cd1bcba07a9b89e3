//! A failing rank fails its test, and says why.

use std::error::Error;
use std::time::Duration;

use rondo::test::Test;
use rondo::{Collectives, Op, Tag};
use rondo_core::seam::{Arrival, Transport};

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
fn errors_read_as_sentences_when_main_returns_them() {
    Test::new(1).run(|world| {
        let errors: [Box<dyn Error>; 4] = [
            world.send(&[0u8], 7, Tag(0)).unwrap_err().into(),
            world.allreduce(&[0f32], &mut [0.0], Op::BitOr).unwrap_err().into(),
            world.cartesian(&[rondo::grid::Axis::open(2)], false).unwrap_err().into(),
            rondo::init().err().unwrap().into(),
        ];
        errors.iter().for_each(|error| assert_eq!(format!("{error:?}"), error.to_string()));
        Ok(())
    });
}

#[test]
fn safe_code_cannot_move_packets_behind_the_engine() {
    for method in ["send", "receive", "release"] {
        Test::new(1).run_failing(
            |world| {
                world.send(&[0u8], 0, Tag(0))?;
                let forged = Arrival { peer: 0, header: [0; 2], payload: std::ptr::null(), len: 0 };
                Ok(world.raw().0.with_transport(|transport| match method {
                    "send" => _ = transport.send(0, forged.header, 0, |_| {}),
                    "receive" => _ = transport.receive(),
                    _ => transport.release(&forged),
                })?)
            },
            |failure| assert!(failure.report.contains("only the engine may"), "{failure:?}"),
        );
    }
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
