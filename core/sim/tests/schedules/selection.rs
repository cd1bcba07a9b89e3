//! Which algorithm a call gets.

use rondo_core::schedule::Collective::{self, *};
use rondo_core::schedule::Plan;
use rondo_sim::case::Case;

use crate::settings;

/// What every rank of the case chooses, and the reasons that the first one gives.
fn choice(case: &Case, changes: &str) -> (String, String) {
    let (calls, settings) = (case.calls().unwrap(), settings(changes));
    let variant =
        |rank| Plan::select(&calls.call(rank).unwrap(), &settings).variant(case.collective);
    assert!(calls.ranks().all(|rank| variant(rank) == variant(0)), "the ranks disagree: {case}");
    let reasons = Plan::explain(&calls.call(0).unwrap(), &settings).to_string();
    (variant(0).method().to_string(), reasons)
}

fn on_four_nodes(collective: Collective, ranks: u32, bytes: u64) -> Case {
    let mut case = Case::new(collective, ranks, bytes);
    case.nodes = (0..ranks).map(|rank| rank % 4).collect();
    case
}

/// Both sides of each threshold of the preset, which `changes` has given these values.
fn follows_mvapich2(changes: &str, small: u32, [short, shmem, large]: [u64; 3]) {
    for (switch, scatter) in
        [("on", "scatter-ring-allgather"), ("off", "scatter-doubling-allgather")]
    {
        let changes =
            format!("collective_preset=mvapich2 scatter_rd_inter_leader={switch} {changes}");
        let over = |intra| format!("two-level ({scatter} over {intra})");
        for (ranks, bytes, expected) in [
            (small, 1, "binomial".into()),
            (small, short, "binomial".into()),
            (small, short + 1, over("shmem")),
            (small, shmem, over("shmem")),
            (small, shmem + 1, over("knomial")),
            (small, large - 1, over("knomial")),
            (small, large, scatter.into()),
            (small + 1, short, "two-level (binomial over shmem)".into()),
            (small + 1, short + 1, over("shmem")),
            (small + 1, shmem, over("shmem")),
            (small + 1, shmem + 1, over("knomial")),
            (small + 1, large, over("knomial")),
        ] {
            let (chosen, _) = choice(&on_four_nodes(Bcast, ranks, bytes), &changes);
            assert_eq!(chosen, expected, "{ranks} ranks, {bytes} bytes, {changes}");
        }
    }
}

#[test]
fn the_mvapich2_preset_changes_at_each_threshold() {
    follows_mvapich2("", 64, [16_384, 131_072, 524_288]);
    assert!(settings("").scatter_rd_inter_leader);
}

#[test]
fn the_mvapich2_thresholds_are_settings() {
    let changes =
        "two_level_system_size=9 short_msg=10 knomial_intra_node_threshold=20 large_msg=30";
    follows_mvapich2(changes, 9, [10, 20, 30]);
    let changes = "collective_preset=mvapich2 knomial_intra_node_threshold=7";
    let (chosen, _) = choice(&on_four_nodes(Bcast, 65, 8), changes);
    assert_eq!(chosen, "two-level (binomial over knomial)");
}

#[test]
fn factors_and_segments_have_their_defaults_and_settings() {
    let case = on_four_nodes(Bcast, 16, 4096);
    let levels = "bcast_algorithm=two-level bcast_inter_node=knomial bcast_intra_node=knomial";
    for (changes, expected) in [
        (levels, "among leaders: knomial, factor 4\ninside a node: knomial, factor 4\n"),
        (
            &format!("{levels} knomial_inter_factor=3 knomial_intra_factor=8"),
            "among leaders: knomial, factor 3\ninside a node: knomial, factor 8\n",
        ),
        ("bcast_algorithm=pipelined", "pipelined, segments of 8K\n"),
        ("bcast_algorithm=zero-copy segment_size=100", "zero-copy, factor 2, segments of 100\n"),
    ] {
        let (_, reasons) = choice(&case, changes);
        assert!(reasons.contains(expected), "{reasons}");
    }
}

#[test]
fn a_forced_algorithm_that_would_be_wrong_is_ignored_and_said_to_be() {
    for (collective, name, need) in [
        (Allreduce, "ring", "a commutative operation"),
        (Reduce, "two-level", "a commutative operation, or consecutive ranks on each node"),
        (Bcast, "shmem", "all ranks on one node"),
        (Allgather, "recursive-doubling", "a power of two of ranks"),
    ] {
        let mut case = on_four_nodes(collective, 6, 8);
        case.commutative = false;
        let (chosen, reasons) = choice(&case, &format!("{collective}_algorithm={name}"));
        assert_eq!(chosen, choice(&case, "").0);
        assert!(reasons.contains(&format!(" = {name}, which needs {need}\n")), "{reasons}");
    }
}

#[test]
fn ranks_with_blocks_of_different_sizes_choose_alike() {
    for &collective in Collective::ALL {
        for bytes in [100, 200, 600, 40_000] {
            let mut case = on_four_nodes(collective, 40, bytes);
            case.uneven = Some(bytes);
            assert!(choice(&case, "").1.starts_with("algorithm: "));
        }
    }
}

#[test]
fn the_manual_has_the_table_and_every_algorithm() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/collectives.md");
    let manual = std::fs::read_to_string(path).unwrap();
    for algorithm in Collective::ALL.iter().flat_map(|collective| collective.options().algorithms) {
        assert!(manual.contains(&format!("| `{algorithm}` |")), "{algorithm} is missing");
    }
    let rows = |text: &str| {
        let (_, rest) = text.split_once("\ntable! {\n").unwrap();
        rest.split_once("\n}\n").unwrap().0.to_owned()
    };
    let (shown, real) =
        (rows(&manual), rows(include_str!("../../../src/schedule/select/table.rs")));
    match std::env::var_os("UPDATE_DOCS") {
        Some(_) => std::fs::write(path, manual.replace(&shown, &real)).unwrap(),
        None => assert!(shown == real, "the table has changed: run this with UPDATE_DOCS=1"),
    }
}
