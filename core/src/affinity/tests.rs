use Hardware::*;

use super::*;

/// Two sockets, each with two NUMA nodes of two cores. CPUs 8 to 15 are the cores' second threads.
fn machine(allowed: impl IntoIterator<Item = u32>) -> Vec<HardwareThread> {
    let thread = |cpu: u32| {
        HardwareThread::new(cpu, &KINDS, |kind| match kind {
            Socket => Some(cpu % 8 / 4),
            NumaNode => Some(cpu % 8 / 2),
            Core => Some(cpu % 8),
            _ => None,
        })
    };
    allowed.into_iter().map(thread).collect()
}

/// Each rank's CPUs, as hexadecimal digits.
fn on(
    mut threads: Vec<HardwareThread>,
    ranks: usize,
    bind: Bind,
    policy: MapPolicy,
) -> Result<String, AffinityError> {
    let (mut ranks, usable) = (vec![Affinity::default(); ranks], threads.len());
    if !assign(&mut threads, usable, bind, &policy, &mut ranks)? {
        return Ok("unbound".into());
    }
    let digits = |rank: Affinity| -> String {
        threads[rank.threads].iter().map(|it| format!("{:x}", it.number())).collect()
    };
    Ok(Vec::from_iter(ranks.into_iter().map(digits)).join(" "))
}

#[track_caller]
fn placed(ranks: usize, bind: Bind, policy: MapPolicy) -> String {
    on(machine(0..16), ranks, bind, policy).unwrap()
}

fn by(kind: Hardware) -> MapPolicy {
    MapPolicy { map_by: Some(kind), ..MapPolicy::default() }
}

fn ppr(ranks: u32, kind: Hardware) -> MapPolicy {
    MapPolicy { ranks_per_piece: Some(ranks), ..by(kind) }
}

fn pe(cpus: u32, policy: MapPolicy) -> MapPolicy {
    MapPolicy { cpus_per_rank: Some(cpus), ..policy }
}

#[test]
fn ranks_share_a_core_only_when_they_must() {
    let any = MapPolicy::default();
    assert_eq!(placed(2, Bind::Auto, any), "08192a3b 4c5d6e7f");
    assert_eq!(placed(2, Bind::Core, any), "08 19");
    assert_eq!(placed(16, Bind::Auto, any), "0 8 1 9 2 a 3 b 4 c 5 d 6 e 7 f");
    assert_eq!(placed(18, Bind::Core, any), "0 8 1 9 2 a 3 b 4 c 5 d 6 e 7 f 0 8");
    assert_eq!(placed(17, Bind::Auto, any), "unbound");
    assert_eq!(placed(17, Bind::Auto, by(Core)), "unbound");
    assert_eq!(placed(1, Bind::None, pe(2, any)), "unbound");
}

/// As from Hydra 5.0 on a synthetic topology of hwloc's.
#[test]
fn hydra_binds_alike() {
    let any = MapPolicy::default();
    assert_eq!(placed(3, Bind::Socket, any), "08192a3b 4c5d6e7f 08192a3b");
    assert_eq!(placed(4, Bind::Core, by(Socket)), "08 4c 19 5d");
    assert_eq!(placed(4, Bind::Core, pe(2, any)), "0819 2a3b 4c5d 6e7f");
    assert_eq!(placed(4, Bind::Thread, any), "0 8 1 9");
}

/// As from Open MPI 5.0, to which `--rank-by fill` is the default.
#[test]
fn open_mpi_binds_alike() {
    let fill = |policy| MapPolicy { rank_by: Some(Node), ..policy };
    assert_eq!(placed(4, Bind::Core, fill(by(Socket))), "08 19 4c 5d");
    assert_eq!(placed(4, Bind::Auto, pe(2, ppr(2, Socket))), "0819 2a3b 4c5d 6e7f");
    assert_eq!(placed(3, Bind::Auto, fill(pe(2, by(Socket)))), "0819 2a3b 4c5d");
    let threads = MapPolicy { counts_threads: true, ..by(Node) };
    assert_eq!(placed(2, Bind::Auto, pe(2, threads)), "08 19");
}

#[test]
fn mapping_ranking_and_binding_combine() {
    assert_eq!(placed(4, Bind::Auto, ppr(1, NumaNode)), "0819 2a3b 4c5d 6e7f");
    assert_eq!(placed(3, Bind::Socket, ppr(1, NumaNode)), "08192a3b 08192a3b 4c5d6e7f");
    assert_eq!(placed(3, Bind::NumaNode, by(Core)), "0819 0819 2a3b");
    assert_eq!(placed(2, Bind::Core, pe(3, by(Core))), "08192a 3b4c5d");
    assert_eq!(placed(3, Bind::Thread, by(Core)), "0 1 2");
    assert_eq!(placed(3, Bind::Core, by(Thread)), "08 08 19");
    let alternating = MapPolicy { rank_by: Some(Socket), ..ppr(2, Socket) };
    assert_eq!(placed(4, Bind::Core, alternating), "08 4c 19 5d");
    // This machine does not tell its caches.
    assert_eq!(placed(2, Bind::Cache, by(Socket)), "08192a3b 4c5d6e7f");
    assert_eq!(placed(2, Bind::L2Cache, by(Socket)), "08 4c");
}

#[test]
fn a_piece_that_a_cpuset_has_cut_takes_fewer_ranks() {
    let cut = || machine([0, 4, 5, 6, 7]);
    assert_eq!(on(cut(), 4, Bind::Core, by(Socket)).unwrap(), "0 4 5 6");
    assert_eq!(on(cut(), 2, Bind::Auto, pe(2, by(Socket))).unwrap(), "45 67");
    let refusal = on(cut(), 2, Bind::Auto, pe(2, ppr(1, Socket))).unwrap_err();
    assert_eq!(refusal.to_string(), "a rank needs 2 cores, and its socket offers 1");
}

#[test]
fn what_does_not_fit_is_refused() {
    let refusal = |ranks, policy| on(machine(0..16), ranks, Bind::Auto, policy).unwrap_err();
    let sharing = |allowed, policy| MapPolicy { oversubscribe: Some(allowed), ..policy };
    assert_eq!(refusal(5, ppr(2, Socket)), AffinityError::TooManyRanks { ranks: 5, room: 4 });
    assert_eq!(
        refusal(1, sharing(true, pe(5, by(Socket)))),
        AffinityError::PieceTooSmall { needed: 5, unit: Core, piece: Socket, has: 4 }
    );
    assert_eq!(
        refusal(3, pe(3, by(Socket))),
        AffinityError::Oversubscribed { needed: 6, unit: Core, piece: Socket, has: 4 }
    );
    assert_eq!(
        refusal(9, sharing(false, by(Node))),
        AffinityError::Oversubscribed { needed: 9, unit: Core, piece: Node, has: 8 }
    );
    assert_eq!(placed(3, Bind::Auto, sharing(true, pe(3, by(Socket)))), "08192a 4c5d6e 08192a");
}

#[test]
fn every_policy_gives_each_rank_cpus_and_pe_gives_it_its_own() {
    let binds = [Bind::Auto, Bind::Core, Bind::Thread, Bind::NumaNode, Bind::Socket];
    let mut placements = 0;
    for (kind, bind) in KINDS.into_iter().flat_map(|kind| binds.map(|bind| (kind, bind))) {
        for case in 0..3 * 4 * 9 {
            let number = |value| Some(value).filter(|value| *value != 0);
            let (ranks_per_piece, cpus_per_rank) = (number(case % 3), number(case / 3 % 4));
            let policy = MapPolicy { ranks_per_piece, cpus_per_rank, ..by(kind) };
            let threads = machine((0..16).filter(|cpu| cpu % 8 != 2));
            let Ok(text) = on(threads, 1 + case as usize / 12, bind, policy) else { continue };
            placements += 1;
            assert!(text.split(' ').all(|cpus| !cpus.is_empty()), "{policy:?} {bind:?}");
            if let (Some(cores), Bind::Auto, false) = (cpus_per_rank, bind, kind == Thread) {
                assert!(text.split(' ').all(|cpus| cpus.len() == 2 * cores as usize), "{text}");
                assert!(text.chars().all(|cpu| cpu == ' ' || text.matches(cpu).count() == 1));
            }
        }
    }
    assert!(placements > 1000);
}

#[test]
fn hosts_are_filled_or_take_turns() {
    let dealt = |in_turn| String::from_iter(deal("abc".chars().zip([3, 1, 2]), in_turn).take(8));
    assert_eq!([dealt(false), dealt(true)], ["aaabccaa", "abcacaab"]);
}
