//! Looks for the cause of a hang: a cycle, a message that nearly matches, a send that is not buffered.

use std::collections::VecDeque;

use rondo_core::settings::{Settings, ShowBytes};

use super::kind::ItemKind;
use super::report::RankStatus;
use super::state::{Answer, PendingItem};

const MAX_NEAR_MISSES: usize = 8;

/// The state of each rank that answered.
type Answers<'a> = [Option<&'a Answer>];

pub(super) fn hints(ranks: &[RankStatus], settings: &Settings) -> Vec<String> {
    let states: Vec<_> = ranks.iter().map(RankStatus::state).collect();
    let mut hints = Vec::new();
    // Ranks that can still move answered at different moments, and may be in no cycle at all.
    let blocked: Vec<_> = states.iter().map(|it| it.filter(|it| it.asleep_on.is_some())).collect();
    let cycle = cycle(&blocked).unwrap_or_default();
    if let Some((first, _)) = cycle.first() {
        let steps: String = cycle.iter().map(|(rank, _)| format!("rank {rank} -> ")).collect();
        hints.push(format!("Cycle, in which each waits for the next: {steps}rank {first}"));
    }
    let near_misses: Vec<_> = near_misses(&states).take(MAX_NEAR_MISSES).collect();
    let buffering = buffering(&cycle, &states, near_misses.is_empty(), settings);
    hints.extend((!near_misses.is_empty()).then(|| near_misses.join("\n")));
    hints.extend(buffering);
    hints
}

fn awaited<'a>(
    states: &Answers<'a>,
    rank: usize,
) -> impl Iterator<Item = &'a PendingItem> + use<'a> {
    states.get(rank).copied().flatten().into_iter().flat_map(Answer::awaited)
}

/// The ranks that `rank` waits for, each with the item that it awaits of them, or none for a lock.
fn blockers<'a>(states: &Answers<'a>, rank: usize) -> Vec<(usize, Option<&'a PendingItem>)> {
    let of_peers = awaited(states, rank).filter(|item| item.kind != ItemKind::Unready);
    let peers = of_peers.filter_map(|item| Some((item.peer? as usize, Some(item))));
    let locks = states[rank].into_iter().flat_map(Answer::awaited_locks);
    peers.chain(locks.flat_map(|lock| lock.holders(states)).map(|holder| (holder, None))).collect()
}

/// Each rank of a cycle, and what it awaits of the next. A rank outside any collective is the
/// more likely culprit, so the cycle is the shortest through the first of those that is on one.
fn cycle<'a>(states: &Answers<'a>) -> Option<Vec<(usize, Option<&'a PendingItem>)>> {
    let blockers: Vec<_> = (0..states.len()).map(|rank| blockers(states, rank)).collect();
    let mut starts: Vec<_> = (0..states.len()).collect();
    starts.sort_by_key(|rank| {
        blockers[*rank].iter().all(|(_, item)| item.is_some_and(|item| item.kind.is_step()))
    });
    starts.into_iter().find_map(|start| {
        let (mut reached_by, mut queue) = (vec![None; states.len()], VecDeque::from([start]));
        while reached_by[start].is_none() {
            let rank = queue.pop_front()?;
            for &(peer, item) in &blockers[rank] {
                if let Some(way @ None) = reached_by.get_mut(peer) {
                    *way = Some((rank, item));
                    queue.push_back(peer);
                }
            }
        }
        let back = |(rank, _): &(usize, _)| reached_by[*rank].filter(|_| *rank != start);
        let mut cycle: Vec<_> = std::iter::successors(reached_by[start], back).collect();
        cycle.reverse();
        Some(cycle)
    })
}

/// Each awaited receive and unreceived message that differ in just one respect.
fn near_misses(states: &Answers) -> impl Iterator<Item = String> {
    let receives =
        (0..states.len()).flat_map(|rank| awaited(states, rank).map(move |it| (rank, it)));
    let messages: Vec<_> = (states.iter().enumerate())
        .flat_map(|(rank, state)| state.iter().flat_map(|it| &it.items).map(move |it| (rank, it)))
        .filter(|(_, item)| item.kind == ItemKind::Unreceived)
        .collect();
    receives.filter(|(_, item)| item.kind == ItemKind::Receive).filter_map(
        move |(rank, receive)| {
            // A message that this rank has is a better match than one that went elsewhere.
            let misses = messages.iter().filter_map(|&(holder, message)| {
                let respects = [
                    ("destination", holder != rank),
                    ("source", receive.peer.is_some() && receive.peer != message.peer),
                    ("tag", receive.tag.is_some() && receive.tag != message.tag),
                    ("communicator", receive.context != message.context),
                ];
                let mut differing = respects.into_iter().filter(|(_, differs)| *differs);
                let (respect, _) = differing.next().filter(|_| differing.next().is_none())?;
                Some((holder, message, respect))
            });
            let (holder, message, respect) = misses.min_by_key(|(holder, ..)| *holder != rank)?;
            Some(format!(
                "Near miss, only the {respect} differs: rank {rank} waits for {receive}, and rank \
             {holder} has {message}."
            ))
        },
    )
}

/// Says so if the cycle would break, were a standard send on it to return at once.
fn buffering(
    cycle: &[(usize, Option<&PendingItem>)],
    states: &Answers,
    sole_cause: bool,
    settings: &Settings,
) -> Option<String> {
    let (strict, limit) = (settings.protocol.synchronous_sends, settings.protocol.eager_limit);
    let call = |rank: usize| states.get(rank).copied().flatten()?.call.as_deref();
    // A rank that is finalizing would never have received the message.
    let helps = |send: &PendingItem| {
        let receiver = send.peer.and_then(|peer| call(peer as usize));
        !matches!(receiver, Some("MPI_Finalize" | "the drop of World"))
    };
    let mut items = cycle.iter().filter_map(|(rank, item)| Some((rank, (*item)?)));
    let (rank, send) = items.find(|(_, item)| item.kind == ItemKind::Send && helps(item))?;
    let reason = match send.bytes {
        _ if strict => "synchronous_sends is on, as under --check".into(),
        bytes if bytes > limit => format!("it is larger than eager_limit ({})", ShowBytes(limit)),
        _ => "earlier messages have used up its share of eager_memory".into(),
    };
    Some(format!(
        "The program {} on eager buffering, which MPI does not promise. The send of rank {rank} \
         waits for its receive because {reason}. Post the receive first, or use MPI_Sendrecv or \
         MPI_Isend.",
        if sole_cause { "depends" } else { "may depend" }
    ))
}
