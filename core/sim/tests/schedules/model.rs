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
    (model.fence, model.step, model.request, model.run) = (7.0, 0.0, 0.0, 0.0);
    model
}

fn predict(case: &Case, changes: &str) -> Result<Prediction, Error> {
    let settings = settings(changes);
    model().predict(case, |call| Plan::select(call, &settings))
}

#[test]
fn a_lone_message_takes_the_parts_of_its_protocol() {
    let time = |nodes: &[u32], bytes| {
        let mut case = Case::new(Bcast, 2, bytes);
        case.nodes = nodes.into();
        predict(&case, "bcast_algorithm=flat").unwrap().nanoseconds
    };
    // Writing a cell, its way to the other core, and taking it. A payload takes that way too.
    let (write, way, take, payload) = (10.0 + 7.0, 100.0, 10.0, 100.0 + 7.0);
    assert_eq!(time(&[], 40), write + way + take + 40.0);
    assert_eq!(time(&[], 1000), write + way + take + payload + 1000.0);
    let fragment = take + payload + 32768.0;
    assert_eq!(time(&[], 64 << 10), 2.0 * write + way + 2.0 * fragment);
    assert_eq!(time(&[], 1 << 20), 2.0 * (write + way + take) + write + way + 32.0 * fragment);

    assert_eq!(time(&[0, 1], 1000), 300.0 + 5000.0 + 4000.0 + 300.0);
    // The request to send, a read that goes there and back, and the clear to send.
    let (signal, read) = (300.0 + 5000.0 + 300.0, 300.0 + 2.0 * 5000.0 + 4.0 * 65536.0 + 300.0);
    assert_eq!(time(&[0, 1], 64 << 10), signal + read + signal);
}

#[test]
fn each_level_of_a_node_has_its_own_latency() {
    let model = Model::default();
    let links = [model.intra, model.inter_cache, model.inter_numa, model.inter_socket];
    for (sharing, link) in [[2, 2, 2], [1, 2, 2], [2, 1, 2], [2, 2, 1]].into_iter().zip(links) {
        let mut case = Case::new(Barrier, 2, 0);
        case.share(sharing);
        let prediction = model.predict(&case, |call| Plan::select(call, &settings(""))).unwrap();
        assert_eq!(prediction.nanoseconds, link.latency + 2.0 * link.overhead + model.fence);
    }
}

#[test]
fn senders_that_are_not_polled_take_turns_at_one_word() {
    // The root polls 16 of the 64 classes.
    let time = predict(&Case::new(Gather, 256, 1), "gather_algorithm=flat").unwrap().nanoseconds;
    assert!((191.0 * 100.0..200.0 * 100.0).contains(&time), "{time}");
}

/// The figures are those of docs/performance.md, for near cores and far ones.
#[test]
fn the_defaults_come_within_30_percent_of_what_two_ranks_were_measured_at() {
    for (collective, bytes, measured) in [
        (Barrier, 0, [0.130, 0.388]),
        (Bcast, 8, [0.145, 0.421]),
        (Bcast, 1 << 10, [0.326, 0.785]),
        (Bcast, 32 << 10, [3.52, 6.14]),
        (Bcast, 1 << 20, [92.8, 145.0]),
        (Reduce, 1 << 10, [0.398, 0.816]),
        (Reduce, 32 << 10, [3.96, 6.75]),
        (Reduce, 1 << 20, [102.0, 165.0]),
        (Allreduce, 8, [0.175, 0.389]),
        (Allreduce, 32 << 10, [4.34, 7.42]),
        (Allreduce, 1 << 20, [152.0, 231.0]),
        (Allgather, 32 << 10, [4.63, 8.58]),
        (Alltoall, 8, [0.149, 0.424]),
        (Alltoall, 32 << 10, [5.49, 9.27]),
    ] {
        for (cache, measured) in [2, 1].into_iter().zip(measured) {
            let mut case = Case::new(collective, 2, bytes);
            case.share([cache, 2, 2]);
            let prediction =
                Model::default().predict(&case, |call| Plan::select(call, &settings("")));
            let ratio = prediction.unwrap().nanoseconds / 1e3 / measured;
            assert!((0.7..1.3).contains(&ratio), "{case}: {ratio}");
        }
    }
}

#[test]
fn the_root_of_a_shared_broadcast_pays_for_each_reader_as_was_measured() {
    let (mut model, shmem) = (Model::default(), settings("bcast_algorithm=shmem"));
    // Only the root's own time was measured.
    model.intra.latency = 0.0;
    for (ranks, measured) in [(64, 1600.0), (256, 6000.0)] {
        let prediction =
            model.predict(&Case::new(Bcast, ranks, 8), |call| Plan::select(call, &shmem)).unwrap();
        assert!((prediction.nanoseconds / measured - 1.0).abs() < 0.05, "{prediction:?}");
        assert_eq!([prediction.most.packets, prediction.most.fences], [u64::from(ranks) - 1; 2]);
    }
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
