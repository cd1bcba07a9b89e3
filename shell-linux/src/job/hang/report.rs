//! Says in words what each rank is doing.

use std::collections::HashMap;
use std::fmt::{self, Write};

use rondo_core::rma::{EpochKind, LockKind};
use rondo_core::runtime::Context;
use rondo_core::settings::Settings;

use super::epochs::OpenEpoch;
use super::hints;
use super::kind::ItemKind;
use super::state::{Answer, PendingItem};
use crate::job::UNWATCHED;

/// The most items that are shown for a rank.
const MAX_LINES: usize = 8;

/// What is known of a rank.
pub(crate) enum RankStatus {
    Answered(Answer),
    /// What the launcher can tell from outside, as in "rank 3 is stopped".
    Silent(&'static str),
}

impl RankStatus {
    pub(super) fn state(&self) -> Option<&Answer> {
        if let Self::Answered(state) = self { Some(state) } else { None }
    }
}

/// A paragraph for each set of ranks that do the same, and then what may be the cause.
pub(crate) fn report(ranks: &[RankStatus], settings: &Settings) -> String {
    let states: Vec<_> = ranks.iter().map(RankStatus::state).collect();
    let mut alike = HashMap::<_, Vec<_>>::new();
    for (rank, status) in ranks.iter().enumerate() {
        alike.entry(describe(status, &states)).or_default().push(rank);
    }
    let mut paragraphs: Vec<_> = alike.into_iter().collect();
    paragraphs.sort_by_key(|(_, ranks)| ranks[0]);
    let mut text = String::from("\n");
    for (paragraph, ranks) in paragraphs {
        let _ = write!(text, "\n{}: {paragraph}", list(&ranks));
    }
    for hint in hints::hints(ranks, settings) {
        let _ = write!(text, "\n\n{hint}");
    }
    text
}

/// "rank 3", or "ranks 0-2, 5".
pub fn list(ranks: &[usize]) -> String {
    let runs = ranks.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let plural = if ranks.len() == 1 { "" } else { "s" };
    format!("rank{plural} {}", runs.collect::<Vec<_>>().join(", "))
}

fn describe(status: &RankStatus, states: &[Option<&Answer>]) -> String {
    let state = match status {
        RankStatus::Answered(state) => state,
        RankStatus::Silent(doing) => return doing.to_string(),
    };
    let call = state.call.as_deref().unwrap_or("MPI");
    let mut text = match state.asleep_on {
        _ if state.polls => "polling for completion".into(),
        Some(_) => format!("in {call}"),
        None => format!("in {call}, with other threads that may still move"),
    };
    let awaited: Vec<_> = state.awaited().collect();
    let others = state.items.iter().filter(|item| !awaited.contains(item));
    let line = |item: &PendingItem, verb| (format!("{verb} {item}"), item.kind.is_step());
    let mut lines: Vec<_> = awaited.iter().map(|item| line(item, "waits for")).collect();
    let epochs = state.awaited_locks().chain(state.epochs.iter().filter(|epoch| !epoch.awaited));
    lines.extend(epochs.map(|epoch| (describe_epoch(epoch, states), false)));
    lines.extend(others.map(|item| match item.kind {
        ItemKind::Unreceived => line(item, "has not received"),
        ItemKind::Announced => line(item, "has made no MPI_Precv_init for"),
        ItemKind::Unready => line(item, "also needs"),
        ItemKind::PartitionedReceive => line(item, "also lacks"),
        ItemKind::UnusedPost => line(item, "has made no start for"),
        kind if kind.is_on_window() => line(item, "also waits for"),
        _ => line(item, "has also started"),
    }));
    let mut more = state.omitted;
    for (index, same) in lines.chunk_by(PartialEq::eq).enumerate() {
        let (line, is_step) = &same[0];
        let count = if *is_step { 1 } else { same.len() };
        match count {
            _ if index >= MAX_LINES => more += count as u64,
            1 => text += &format!("\n    {line}"),
            _ => text += &format!("\n    {line} ({count} times)"),
        }
    }
    if more > 0 {
        let _ = write!(text, "\n    and {more} more");
    }
    text
}

fn describe_epoch(epoch: &OpenEpoch, states: &[Option<&Answer>]) -> String {
    let window = window(&epoch.name, epoch.context);
    let kind = match epoch.kind {
        EpochKind::Fence => return format!("is in a fence epoch on {window}"),
        EpochKind::Access => return format!("is in the access epoch of a start on {window}"),
        EpochKind::Exposure => return format!("is in the exposure epoch of a post on {window}"),
        EpochKind::LockAll => return format!("holds a shared lock on every rank of {window}"),
        EpochKind::Lock(LockKind::Shared) => "a shared",
        EpochKind::Lock(LockKind::Exclusive) => "an exclusive",
    };
    let lock = match (epoch.peers.start(), epoch.peers.end()) {
        (first, last) if first == last => format!("{kind} lock on rank {first} of {window}"),
        (first, last) => format!("{kind} lock on ranks {first}-{last} of {window}"),
    };
    if !epoch.awaited {
        return format!("holds {lock}");
    }
    let clause = |words, ranks: Vec<_>| {
        if ranks.is_empty() { String::new() } else { format!(", {words} {}", list(&ranks)) }
    };
    let holders = clause("which is held by", epoch.holders(states));
    format!("waits for {lock}{holders}{}", clause("in line behind", epoch.queued_behind(states)))
}

fn window(name: &str, context: Context) -> String {
    named(name, context.window_id())
}

fn named(name: &str, id: impl fmt::Display) -> String {
    if name.is_empty() { id.to_string() } else { format!("{name} ({id})") }
}

impl fmt::Display for PendingItem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let peer = match self.peer {
            None => "any rank".into(),
            Some(UNWATCHED) => "a process of another job".into(),
            Some(peer) => format!("rank {peer}"),
        };
        let tag = self.tag.map_or("any tag".into(), |tag| format!("tag {tag}"));
        let Self { bytes, context, name, .. } = self;
        let context =
            if self.kind.is_on_window() { window(name, *context) } else { named(name, context) };
        match self.kind {
            ItemKind::Send | ItemKind::SynchronousSend => {
                let mode = if self.kind == ItemKind::Send { "" } else { "synchronous " };
                write!(f, "a {mode}send of {bytes} bytes to {peer} with {tag} on {context}")
            }
            ItemKind::Receive => write!(f, "a message from {peer} with {tag} on {context}"),
            ItemKind::Collective => write!(f, "a collective on {context}"),
            ItemKind::Unreceived => write!(f, "{bytes} bytes from {peer} with {tag} on {context}"),
            ItemKind::Unready => write!(
                f,
                "MPI_Pready for partition {bytes} of a send to {peer} with {tag} on {context}"
            ),
            ItemKind::PartitionedSend => {
                write!(f, "a partitioned send of {bytes} bytes to {peer} with {tag} on {context}")
            }
            ItemKind::PartitionedReceive => {
                write!(f, "partition {bytes} of a receive from {peer} with {tag} on {context}")
            }
            ItemKind::Announced => {
                write!(f, "a partitioned send from {peer} with {tag} on {context}")
            }
            ItemKind::Post => write!(f, "{peer} to post on {context}"),
            ItemKind::Complete => write!(f, "{peer} to complete its access to {context}"),
            ItemKind::Fence => write!(f, "all ranks to fence or free {context}"),
            ItemKind::UnusedPost => write!(f, "the post of {peer} on {context}"),
        }
    }
}
