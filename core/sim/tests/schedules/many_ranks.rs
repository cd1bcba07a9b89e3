//! What the schedules cost where there are many ranks.

use rondo_core::schedule::Collective::{self, *};
use rondo_core::schedule::{Call, Plan, Step};
use rondo_sim::case::Case;
use rondo_sim::cost::rounds;
use rondo_sim::verify::verify;

use crate::settings;

/// The ranks that a call sends to, once for each message.
fn receivers(call: &Call, changes: &str) -> Vec<u32> {
    let steps = rounds(call, Plan::select(call, &settings(changes))).flatten();
    let to = |step| match step {
        Step::Send { to, .. } => vec![to],
        Step::SendMany { to, .. } => to.ranks(call).collect(),
        _ => Vec::new(),
    };
    steps.flat_map(to).collect()
}

/// The sender and receiver of every message.
fn messages(case: &Case, changes: &str) -> Vec<(usize, usize)> {
    let calls = case.calls().unwrap();
    let sent = |from| {
        let to = receivers(&calls.call(from).unwrap(), changes);
        to.into_iter().map(move |to| (from as usize, to as usize))
    };
    calls.ranks().flat_map(sent).collect()
}

/// Two sockets of four NUMA nodes, each of which has four caches of eight cores.
fn on_one_large_node(collective: Collective, core_of: fn(u32) -> u32) -> Case {
    let mut case = Case::new(collective, 256, if collective == Barrier { 0 } else { 8 });
    case.pieces = (0..256).map(core_of).map(|core| [core / 128, core / 32, core / 8]).collect();
    case
}

#[test]
fn a_tree_enters_each_cache_numa_node_and_socket_once() {
    for core_of in [|rank| rank, |rank| rank % 2 * 128 + rank / 2, |rank| rank * 77 % 256] {
        for (collective, root) in [(Bcast, 0), (Bcast, 201), (Reduce, 77)] {
            let mut case = on_one_large_node(collective, core_of);
            case.root = root;
            let changes = format!("{collective}_algorithm=tree");
            verify(&case, |call| Plan::select(call, &settings(&changes))).unwrap();
            let all = messages(&case, &changes);
            let crossings = [0, 1, 2].map(|tier| {
                all.iter()
                    .filter(|(from, to)| case.pieces[*from][tier] != case.pieces[*to][tier])
                    .count()
            });
            assert_eq!((all.len(), crossings), (255, [1, 7, 31]), "{case}");
        }
    }
}

#[test]
fn small_collectives_give_no_rank_more_than_a_logarithm_of_messages() {
    for collective in [Barrier, Bcast, Reduce, Allreduce] {
        for (crowded, has_domains) in [(false, true), (false, false), (true, false)] {
            let mut case = on_one_large_node(collective, |rank| rank);
            case.crowded = crowded;
            case.pieces.retain(|_| has_domains);
            let mut handled = [0; 256];
            for (from, to) in messages(&case, "") {
                handled[from] += 1;
                handled[to] += 1;
            }
            // Up and down a tree with three children at each of four levels.
            assert!(handled.iter().all(|&count| count <= 24), "{case}: {handled:?}");
        }
    }
}

#[test]
fn empty_blocks_are_not_sent_and_take_no_round() {
    let (rank, size) = (700, 100_000);
    let mut blocks = vec![0; size as usize];
    (blocks[3], blocks[699], blocks[99_999]) = (8, 8, 8);
    let mut call = Call::new(Alltoallv, rank, size);
    (call.input_blocks, call.output_blocks) = (&blocks, &blocks);
    let mut to = receivers(&call, "alltoallv_algorithm=flat");
    to.sort_unstable();
    assert_eq!(to, [3, 699, 99_999]);
    let plan = Plan::select(&call, &settings("alltoallv_algorithm=flat"));
    assert_eq!(rounds(&call, plan).map(|round| round.len()).collect::<Vec<_>>(), [6]);

    for collective in [Gatherv, Scatterv, Allgatherv, Alltoallv, ReduceScatter] {
        assert_eq!(messages(&Case::new(collective, 40, 0), ""), [], "{collective}");
    }
}

#[test]
fn a_two_level_alltoall_has_one_message_for_each_node_and_each_neighbour() {
    let mut case = Case::new(Alltoall, 48, 8);
    case.nodes = (0..48).map(|rank| rank / 8).collect();
    let changes = "alltoall_algorithm=two-level alltoall_inter_node=flat alltoall_intra_node=flat";
    let all = messages(&case, changes);
    let between_nodes = all.iter().filter(|(from, to)| from / 8 != to / 8).count();
    assert_eq!((between_nodes, all.len() - between_nodes), (48 * 5, 48 * 7));
}
