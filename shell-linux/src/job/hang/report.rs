//! Says in words what each rank is doing.

use std::collections::HashMap;
use std::fmt::{self, Write};

use rondo_core::settings::Settings;

use super::hints;
use super::state::{Answer, ItemKind, PendingItem};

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
    let mut alike = HashMap::<_, Vec<_>>::new();
    for (rank, status) in ranks.iter().enumerate() {
        alike.entry(describe(status)).or_default().push(rank);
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
fn list(ranks: &[usize]) -> String {
    let runs = ranks.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let plural = if ranks.len() == 1 { "" } else { "s" };
    format!("rank{plural} {}", runs.collect::<Vec<_>>().join(", "))
}

fn describe(status: &RankStatus) -> String {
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
    let mut lines: Vec<_> = awaited.iter().map(|item| format!("waits for {item}")).collect();
    lines.extend(others.map(|item| match item.kind {
        ItemKind::Unreceived => format!("has not received {item}"),
        _ => format!("has also started {item}"),
    }));
    let mut more = state.omitted;
    for (index, same) in lines.chunk_by(PartialEq::eq).enumerate() {
        // The steps of a collective are no concern of the user's.
        let count = if same[0].contains(COLLECTIVE) { 1 } else { same.len() };
        match count {
            _ if index >= MAX_LINES => more += count as u64,
            1 => text += &format!("\n    {}", same[0]),
            _ => text += &format!("\n    {} ({count} times)", same[0]),
        }
    }
    if more > 0 {
        let _ = write!(text, "\n    and {more} more");
    }
    text
}

const COLLECTIVE: &str = "a collective";

impl fmt::Display for PendingItem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let peer = self.peer.map_or("any rank".into(), |peer| format!("rank {peer}"));
        let tag = self.tag.map_or("any tag".into(), |tag| format!("tag {tag}"));
        let Self { bytes, context, name, .. } = self;
        let context =
            if name.is_empty() { context.to_string() } else { format!("{name} ({context})") };
        match self.kind {
            ItemKind::Send | ItemKind::SynchronousSend => {
                let mode = if self.kind == ItemKind::Send { "" } else { "synchronous " };
                write!(f, "a {mode}send of {bytes} bytes to {peer} with {tag} on {context}")
            }
            ItemKind::Receive => write!(f, "a message from {peer} with {tag} on {context}"),
            ItemKind::Collective => write!(f, "{COLLECTIVE} on {context}"),
            ItemKind::Unreceived => write!(f, "{bytes} bytes from {peer} with {tag} on {context}"),
        }
    }
}
