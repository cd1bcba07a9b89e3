//! The production engine in the simulator.

mod absent;
mod blocking;
mod borrows;
mod collective;
mod conformance;
mod counts;
mod disk;
mod elements;
mod files;
mod finishing;
mod model;
mod packets;
mod partitioned;
mod point;
mod progress;
mod refusals;
mod replays;
mod requests;
mod serial;
mod setup;
mod signatures;
mod stories;
mod topologies;
#[path = "../../../tests/data/typemap.rs"]
#[allow(dead_code, reason = "files and windows need only its generator")]
mod typemap;
mod user_schedules;
mod window_stories;
mod windows;

use arbitrary::Unstructured;

/// Runs a scenario on the input of each seed below `seeds`, or of those in `_RONDO_SEEDS`: one
/// number, or a range such as `0..100000`.
fn for_seeds(seeds: u64, scenario: fn(&mut Unstructured) -> arbitrary::Result<()>) {
    let number = |text: &str| text.parse::<u64>().expect("_RONDO_SEEDS is N or N..M");
    let seeds =
        std::env::var("_RONDO_SEEDS").map_or(0..seeds, |text| match text.split_once("..") {
            Some((first, end)) => number(first)..number(end),
            None => number(&text)..number(&text) + 1,
        });
    for seed in seeds {
        let bytes = setup::noise(seed, 100 << (seed % 5));
        let outcome = std::panic::catch_unwind(|| scenario(&mut Unstructured::new(&bytes)));
        assert!(matches!(outcome, Ok(Ok(()))), "replay this with _RONDO_SEEDS={seed}");
    }
}

#[test]
fn point_to_point_follows_the_model() {
    for_seeds(3000, point::check);
}

#[test]
fn partitions_arrive_as_the_model_says() {
    for_seeds(1500, partitioned::check);
}

#[test]
fn type_signatures_are_compared_on_every_path() {
    for_seeds(500, signatures::check);
}

#[test]
fn collectives_give_the_serial_result() {
    for_seeds(1000, collective::check);
}

#[test]
fn any_steps_of_a_users_are_refused_or_do_what_they_say() {
    for_seeds(2000, user_schedules::check);
}

#[test]
fn ranks_that_stay_away_hold_up_nobody() {
    for_seeds(1500, absent::check);
}

#[test]
fn a_graph_has_the_edges_that_any_rank_has_given() {
    for_seeds(200, topologies::check_graph);
}

#[test]
fn a_slice_of_a_grid_has_the_members_of_a_split() {
    for_seeds(200, topologies::check_slice);
}

#[test]
fn a_file_is_an_array_of_bytes() {
    for_seeds(1500, files::check);
}

#[test]
fn a_window_is_an_array_of_bytes_on_every_path() {
    for_seeds(1500, windows::check);
}

#[test]
fn a_replay_belongs_to_exactly_its_own_call() {
    for_seeds(500, collective::check_twins);
}

#[test]
fn forged_packets_are_refused_or_harmless() {
    for_seeds(3000, packets::check);
}

#[test]
fn forged_packets_stay_inside_a_window() {
    for_seeds(3000, window_stories::forge);
}

#[test]
fn ranks_that_disagree_about_a_collective_do_no_harm() {
    for_seeds(2000, refusals::check);
}
