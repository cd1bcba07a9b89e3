//! What a rank tells the launcher about itself, and the lines in which it does.

use std::fmt;

use rondo_core::pmi::Message;
use rondo_core::rma::Epoch;
use rondo_core::runtime::{Context, Pending};

use super::epochs::{MAX_EPOCHS, OpenEpoch};
use super::kind::{ItemKind, KINDS};

/// The most items of each [family](ItemKind::family) that a rank describes.
const MAX_ITEMS: usize = 12;
/// So many bytes of a name are kept, which lets the largest answer fit in a line.
const MAX_NAME: usize = 40;

/// The launcher's question. Its command is `look`, which programs of earlier releases expect.
#[derive(Clone, Copy)]
pub(crate) struct Query {
    pub round: u64,
    /// Whether it asks for the rank's call and items too.
    pub full: bool,
}

impl Query {
    pub fn emit(self) -> String {
        format!("cmd=look round={} full={}", self.round, self.full)
    }

    pub fn parse(message: Message) -> Option<Self> {
        let query = Self { round: message.number("round")?, full: message.number("full")? };
        (message.command() == "look").then_some(query)
    }
}

/// Unfinished work.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct PendingItem {
    pub kind: ItemKind,
    /// Whether the rank's call waits for it.
    pub awaited: bool,
    /// The launcher's number for a rank, or `None` for any.
    pub peer: Option<u32>,
    pub tag: Option<u32>,
    pub context: Context,
    /// Its size, or the first partition that it lacks.
    pub bytes: u64,
    /// What the program calls the communicator or window, or nothing.
    pub name: String,
}

/// A rank's answer.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Answer {
    /// The word that all its threads sleep on, or `None` if one of them may yet move.
    pub asleep_on: Option<u32>,
    /// Whether it tests for completion, rather than waiting.
    pub(super) polls: bool,
    pub call: Option<String>,
    pub(super) items: Vec<PendingItem>,
    /// Programs of earlier releases tell of none.
    pub(super) epochs: Vec<OpenEpoch>,
    /// How many more items and epochs it has.
    pub(super) omitted: u64,
}

impl Answer {
    /// A rank that is blocked. It gives a word if none of its threads can move until that changes.
    pub fn waiting(asleep_on: Option<u32>) -> Self {
        Self { asleep_on, ..Self::default() }
    }

    pub fn polling() -> Self {
        Self { polls: true, ..Self::default() }
    }

    /// Adds an item, in place of a less telling one if there are many of its kind.
    pub fn note(&mut self, pending: Pending, is_on_window: bool) {
        let kind =
            if is_on_window { ItemKind::on_window(&pending) } else { ItemKind::of(&pending) };
        let Some(kind) = kind else { return };
        let is_alike = |other: &PendingItem| other.kind.family() == kind.family();
        let Pending { awaited, peer, tag, context, bytes, .. } = pending;
        let bytes = pending.partition.map_or(bytes, u64::from);
        let (tag, name) = (tag.map(|tag| tag.0), String::new());
        let item = PendingItem { kind, awaited, peer, tag, context, bytes, name };
        if self.items.iter().filter(|other| is_alike(other)).count() < MAX_ITEMS {
            return self.items.push(item);
        }
        self.omitted += u64::from(!kind.is_step());
        let less_telling = |other: &&mut PendingItem| awaited && is_alike(other) && !other.awaited;
        if let Some(other) = self.items.iter_mut().find(less_telling) {
            *other = item;
        }
    }

    /// Adds an epoch, in place of a less telling one if there are many.
    pub fn note_epoch(&mut self, epoch: Epoch) {
        let epoch = OpenEpoch::new(epoch);
        if self.epochs.last_mut().is_some_and(|last| last.absorb(&epoch)) {
            return;
        } else if self.epochs.len() < MAX_EPOCHS {
            return self.epochs.push(epoch);
        }
        self.omitted += 1;
        let weight = |epoch: &OpenEpoch| (epoch.awaited, epoch.lock().is_some());
        let least = self.epochs.iter_mut().rev().min_by_key(|other| weight(other));
        if let Some(other) = least.filter(|other| weight(other) < weight(&epoch)) {
            *other = epoch;
        }
    }

    /// Gives each item and epoch the name of its communicator or window, with `_` for control characters.
    pub fn add_names(&mut self, name_of: impl Fn(Context) -> String) {
        let plain = |c: char| if c.is_control() { '_' } else { c };
        let items = self.items.iter_mut().map(|item| (item.context, &mut item.name));
        let epochs = self.epochs.iter_mut().map(|epoch| (epoch.context, &mut epoch.name));
        for (context, place) in items.chain(epochs).filter(|(it, _)| *it != Context::WORLD) {
            let name = name_of(context);
            *place = name[..name.floor_char_boundary(MAX_NAME)].chars().map(plain).collect();
        }
    }

    /// The same, with other numbers for the peers.
    pub fn renumbered(mut self, number: impl Fn(u32) -> u32) -> Self {
        self.items.iter_mut().for_each(|item| item.peer = item.peer.map(&number));
        for epoch in self.epochs.iter_mut().filter(|epoch| *epoch.peers.end() != u32::MAX) {
            epoch.peers = number(*epoch.peers.start())..=number(*epoch.peers.end());
        }
        self
    }

    /// What the rank's call waits for. Where that is not known, it may be any send or receive.
    pub(super) fn awaited(&self) -> impl Iterator<Item = &PendingItem> {
        let known =
            self.items.iter().any(|item| item.awaited) || self.awaited_locks().next().is_some();
        self.items.iter().filter(move |item| item.awaited || !known && !item.kind.has_arrived())
    }

    pub(super) fn awaited_locks(&self) -> impl Iterator<Item = &OpenEpoch> {
        self.epochs.iter().filter(|epoch| epoch.awaited)
    }

    /// The line that answers `query`. Each item is one value, with commas between its fields.
    /// Without a call, as in every routine answer, it allocates nothing.
    pub fn emit(&self, query: Query) -> impl fmt::Display {
        let or_blank = |number: Option<u32>| {
            fmt::from_fn(move |f| number.map_or(Ok(()), |number| write!(f, "{number}")))
        };
        fmt::from_fn(move |f| {
            let Self { polls, omitted, .. } = self;
            let (round, word) = (query.round, or_blank(self.asleep_on));
            write!(f, "state round={round} word={word} polls={polls} omitted={omitted}")?;
            self.call.iter().try_for_each(|call| write!(f, " call={}", call.replace(' ', "+")))?;
            (0..)
                .zip(&self.epochs)
                .try_for_each(|(index, it)| write!(f, " epoch{index}={}", it.emit()))?;
            self.items.iter().enumerate().try_for_each(|(index, item)| {
                let PendingItem { awaited, bytes, name, .. } = item;
                let (kind, peer, tag) = (item.kind as u8, or_blank(item.peer), or_blank(item.tag));
                // A space would end the value.
                let name = name.replace(' ', "\t");
                let context: u64 = bytemuck::cast(item.context);
                write!(f, " item{index}={kind},{awaited},{peer},{tag},{context},{bytes},{name}")
            })
        })
    }

    /// Reads an answer, and the round that it belongs to.
    pub fn parse(message: Message) -> Option<(u64, Self)> {
        let item = |text: &str| {
            let mut fields = text.splitn(7, ',');
            Some(PendingItem {
                kind: *KINDS.get(fields.next()?.parse::<usize>().ok()?)?,
                awaited: fields.next()?.parse().ok()?,
                peer: fields.next()?.parse().ok(),
                tag: fields.next()?.parse().ok(),
                context: bytemuck::cast::<u64, _>(fields.next()?.parse().ok()?),
                bytes: fields.next()?.parse().ok()?,
                name: fields.next()?.replace('\t', " "),
            })
        };
        let state = Self {
            asleep_on: message.number("word"),
            polls: message.number("polls")?,
            call: message.get("call").map(|call| call.replace('+', " ")),
            items: (0..).map_while(|index| item(message.get(&format!("item{index}"))?)).collect(),
            epochs: (0..)
                .map_while(|index| OpenEpoch::parse(message.get(&format!("epoch{index}"))?))
                .collect(),
            omitted: message.number("omitted")?,
        };
        Some((message.number("round")?, state))
    }
}

#[cfg(test)]
mod tests {
    use rondo_core::rma::{EpochKind, LockKind};

    use super::*;
    use crate::job::os::socket::{self, Lines};

    #[test]
    fn the_largest_answer_reaches_the_launcher() {
        let (most, context) = (Some(u32::MAX), bytemuck::cast(u64::MAX));
        let item = |kind| {
            let (bytes, name) = (u64::MAX, String::new());
            vec![
                PendingItem { kind, awaited: false, peer: most, tag: most, context, bytes, name };
                MAX_ITEMS
            ]
        };
        let mut state = Answer::waiting(most);
        // The kinds on windows share the room of one.
        (state.call, state.items) =
            (Some("the drop of World".into()), KINDS.map(item)[..6].concat());
        let epoch = Epoch { context, kind: EpochKind::LockAll, peer: most, awaited: false };
        (state.epochs, state.omitted) = (vec![OpenEpoch::new(epoch); MAX_EPOCHS], u64::MAX);
        state.add_names(|_| "a b,c=d\n\u{e9}".repeat(20));
        assert_eq!(state.items[0].name, "a b,c=d_\u{e9}".repeat(4));
        let (rank, launcher) = std::os::unix::net::UnixStream::pair().unwrap();
        let answer = state.emit(Query { round: u64::MAX, full: true });
        socket::send_line(rank, format_args!("cmd={answer}")).unwrap();
        let read = |line: &str| Answer::parse(Message::parse(line).unwrap());
        let heard = Lines::default().next(launcher, true, read).unwrap().flatten();
        assert_eq!(heard, Some((u64::MAX, state.clone())));
    }

    #[test]
    fn the_line_of_an_earlier_release_is_understood() {
        let line = "cmd=state round=3 word=8 polls=false omitted=0 call=MPI_Recv item0=2,true,1,,4,16,rows";
        let (round, state) = Answer::parse(Message::parse(line).unwrap()).unwrap();
        assert_eq!((round, state.asleep_on, state.epochs.len()), (3, Some(8), 0));
        let awaited: Vec<_> = state.awaited().map(ToString::to_string).collect();
        assert_eq!(awaited, ["a message from rank 1 with any tag on rows (communicator 0.1)"]);
    }

    #[test]
    fn among_many_locks_neighbours_are_joined_and_the_awaited_one_is_kept() {
        let (mut state, kind) = (Answer::default(), EpochKind::Lock(LockKind::Shared));
        for peer in (0..1000).chain((1001..1100).step_by(2)) {
            let (context, awaited) = (Context::WORLD, peer == 1099);
            state.note_epoch(Epoch { context, kind, peer: Some(peer), awaited });
        }
        assert_eq!((state.epochs.len(), state.omitted), (MAX_EPOCHS, 51 - MAX_EPOCHS as u64));
        assert_eq!(state.epochs[0].peers, 0..=999);
        assert!(state.awaited_locks().map(|epoch| &epoch.peers).eq([&(1099..=1099)]));
    }
}
