//! The cost model against sums that can be done by hand, and the picture.

use rondo_core::schedule::Collective::*;
use rondo_core::schedule::Plan;
use rondo_sim::case::Case;
use rondo_sim::cost::{Error, Model, Prediction};
use rondo_sim::print::{PictureError, svg};

use crate::edited::Edited;
use crate::settings;

fn model() -> Model {
    let mut model = Model::default();
    (model.intra, model.inter) = ("100,10,0,1".parse().unwrap(), "5000,300,0,4".parse().unwrap());
    (model.reduce_per_byte, model.copy_per_byte) = (2.0, 0.0);
    model
}

fn predict(case: &Case, changes: &str) -> Result<Prediction, Error> {
    let settings = settings(changes);
    model().predict(case, |call| Plan::select(call, &settings))
}

#[test]
fn a_lone_message_takes_two_overheads_the_latency_and_its_bytes() {
    let mut case = Case::new(Bcast, 2, 1000);
    assert_eq!(predict(&case, "").unwrap().nanoseconds, 10.0 + 100.0 + 1000.0 + 10.0);
    case.nodes = vec![0, 1];
    assert_eq!(predict(&case, "").unwrap().nanoseconds, 300.0 + 5000.0 + 4000.0 + 300.0);
}

#[test]
fn recursive_doubling_takes_a_hop_and_a_reduction_a_level() {
    let mut case = Case::new(Allreduce, 256, 64);
    case.nodes = (0..256).collect();
    let prediction = predict(&case, "allreduce_algorithm=recursive-doubling").unwrap();
    assert_eq!(prediction.nanoseconds, 8.0 * (300.0 + 5000.0 + 64.0 * (4.0 + 2.0) + 300.0));
    assert_eq!((prediction.inter.messages, prediction.intra.messages), (8 * 256, 0));
}

#[test]
fn a_two_level_broadcast_enters_each_node_once_wherever_the_ranks_are() {
    let mut case = Case::new(Bcast, 64, 4096);
    case.nodes = (0..64).map(|rank| rank % 8).collect();
    let [flat, two_level] = ["binomial", "two-level"]
        .map(|name| predict(&case, &format!("bcast_algorithm={name}")).unwrap());
    assert_eq!((flat.inter.bytes, two_level.inter.bytes), (56 * 4096, 7 * 4096));
    assert!(two_level.nanoseconds < flat.nanoseconds);
}

#[test]
fn what_cannot_be_predicted_is_refused() {
    let huge = Case::new(Allgather, 1 << 20, 8);
    assert_eq!(predict(&huge, "allgather_algorithm=ring"), Err(Error::TooLong));
    assert!(matches!(predict(&Case::new(Bcast, 0, 8), ""), Err(Error::Case(_))));

    let (case, defaults) = (Case::new(Bcast, 2, 8), settings(""));
    let silent_root = model().predict(&case, |call| {
        let mut schedule = Edited::of(call, &defaults);
        schedule.rounds.retain(|_| call.rank != 0);
        schedule
    });
    assert_eq!(silent_root, Err(Error::Stuck(1)));
    for time in [-1.0, f64::NAN, f64::MAX] {
        let mut model = model();
        model.inter.latency = time;
        let prediction = model.predict(&case, |call| Plan::select(call, &defaults));
        assert_eq!(prediction, Err(Error::BadParameter));
    }
}

#[test]
fn a_picture_has_an_arrow_for_each_message_and_its_title_stays_text() {
    let settings = settings("allgather_algorithm=ring");
    let draw = |ranks| {
        svg(&Case::new(Allgather, ranks, 8), "<a> & b", |call| Plan::select(call, &settings))
    };
    let picture = draw(5).unwrap();
    assert_eq!(picture.matches("<title>").count(), 5 * 4);
    assert!(picture.contains("&lt;a&gt; &amp; b"));
    assert!(matches!(
        [draw(200), draw(300)],
        [Err(PictureError::TooLarge), Err(PictureError::TooLarge)]
    ));
}
