//! The labels that launchers put in front of each rank's lines.

use std::collections::{BTreeMap, HashSet};

use super::is_heading;
use super::number::is_digits;
use super::row::is_thread;

/// The lines with one label, without it.
#[derive(Default)]
pub(super) struct LabelledLines {
    /// A rank, a host or a file, or nothing.
    pub label: String,
    pub text: String,
    /// The number that each line has in the file.
    pub numbers: Vec<usize>,
}

/// Sorts the lines of `text` by label, with ranks in their order.
pub(super) fn streams(text: &str) -> impl Iterator<Item = LabelledLines> {
    let before_headings: HashSet<_> = (text.lines().filter_map(word_label))
        .filter_map(|(label, rest)| is_heading(rest).then_some(label))
        .collect();
    // A thread may be called `tmux: server`, which looks like a host and a thread.
    let is_label = |(label, rest): &(&str, &str)| {
        is_digits(label)
            || before_headings.contains(label)
            || !rest.split([' ', ',', ';', '|', '\t']).any(is_thread)
    };
    let mut streams = BTreeMap::<_, LabelledLines>::new();
    for (at, line) in text.lines().enumerate() {
        let labelled = bracket_label(line).or_else(|| word_label(line).filter(is_label));
        let (label, rest) = labelled.unwrap_or(("", line));
        let stream = streams.entry((label.parse::<u64>().ok(), label)).or_default();
        stream.text.extend([rest, "\n"]);
        stream.numbers.push(at + 1);
    }
    streams.into_iter().map(|((rank, label), stream)| {
        let label = rank.map_or_else(|| label.to_owned(), |rank| format!("rank {rank}"));
        LabelledLines { label, ..stream }
    })
}

/// Reads the `[0] ` of Rondo, MPICH and Intel MPI, and Open MPI's `[1,0]<stderr>:`, which may have a
/// time stamp in front and a host after the rank.
fn bracket_label(line: &str) -> Option<(&str, &str)> {
    if let Some((tags, rest)) = line.split_once("<stderr>:").or(line.split_once("<stdout>:")) {
        let mut ranks = tags.split(']').filter_map(|tag| Some(tag.rsplit_once(',')?.1));
        return Some((ranks.find(|rank| is_digits(rank)).unwrap_or_default(), rest));
    }
    let (label, rest) = line.trim_start().strip_prefix('[')?.split_once(']')?;
    // A thread may be called `[worker]`.
    (is_word(label.trim()) && !rest.starts_with('-'))
        .then(|| (label.trim(), rest.strip_prefix(':').unwrap_or(rest)))
}

/// Reads the `0: ` of Slurm and Flux, the `node7 0: ` of PALS, and the `node7: ` of pdsh and grep.
fn word_label(line: &str) -> Option<(&str, &str)> {
    let (label, rest) = line.trim_start().split_once(':')?;
    let is_label = match label.split_once(' ') {
        Some((host, rank)) => is_word(host) && !is_number(host) && is_digits(rank.trim_start()),
        None => is_word(label),
    };
    (is_label && (rest.is_empty() || rest.starts_with([' ', '\t']))).then_some((label, rest))
}

fn is_number(text: &str) -> bool {
    !text.contains(char::is_alphabetic)
}

fn is_word(text: &str) -> bool {
    !text.is_empty()
        && text.chars().all(|letter| letter.is_alphanumeric() || "._-/@".contains(letter))
}
