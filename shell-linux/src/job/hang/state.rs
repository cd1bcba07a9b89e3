//! What a rank tells the launcher about itself, and the lines in which it does.

use std::fmt;

use rondo_core::pmi::Message;
use rondo_core::runtime::{Awaits, Context, Pending};

/// The most items of each kind that a rank describes.
const MAX_ITEMS: usize = 12;
/// So many bytes of a communicator's name are kept, which lets the largest answer fit in a line.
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ItemKind {
    /// A send that the library would be free to buffer.
    Send,
    SynchronousSend,
    Receive,
    /// A send or a receive that is a step of a collective.
    Collective,
    /// A message that has arrived, and that no receive has taken.
    Unreceived,
}

const KINDS: [ItemKind; 5] = [
    ItemKind::Send,
    ItemKind::SynchronousSend,
    ItemKind::Receive,
    ItemKind::Collective,
    ItemKind::Unreceived,
];

/// Unfinished work.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct PendingItem {
    pub kind: ItemKind,
    /// Whether the rank's call waits for it.
    pub awaited: bool,
    /// A world rank, or `None` for any.
    pub peer: Option<u32>,
    pub tag: Option<u32>,
    pub context: Context,
    pub bytes: u64,
    /// What the program calls the communicator, or nothing.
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
    /// How many more items it has.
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
    pub fn note(&mut self, pending: Pending) {
        let kind = match pending.awaits {
            Awaits::Claim if pending.in_collective => return,
            Awaits::Claim => ItemKind::Unreceived,
            _ if pending.in_collective => ItemKind::Collective,
            _ if pending.synchronous => ItemKind::SynchronousSend,
            Awaits::Receive | Awaits::Room => ItemKind::Send,
            _ => ItemKind::Receive,
        };
        let Pending { awaited, peer, tag, context, bytes, .. } = pending;
        let (tag, name) = (tag.map(|tag| tag.0), String::new());
        let item = PendingItem { kind, awaited, peer, tag, context, bytes, name };
        if self.items.iter().filter(|other| other.kind == kind).count() < MAX_ITEMS {
            return self.items.push(item);
        }
        self.omitted += u64::from(kind != ItemKind::Collective);
        let less_telling =
            |other: &&mut PendingItem| awaited && other.kind == kind && !other.awaited;
        if let Some(other) = self.items.iter_mut().find(less_telling) {
            *other = item;
        }
    }

    /// Gives each item the name of its communicator, with `_` for control characters.
    pub fn name_communicators(&mut self, name_of: impl Fn(Context) -> String) {
        let plain = |c: char| if c.is_control() { '_' } else { c };
        for item in self.items.iter_mut().filter(|item| item.context != Context::WORLD) {
            let name = name_of(item.context);
            item.name = name[..name.floor_char_boundary(MAX_NAME)].chars().map(plain).collect();
        }
    }

    /// What the rank's call waits for. Where that is not known, it may be any send or receive.
    pub(super) fn awaited(&self) -> impl Iterator<Item = &PendingItem> {
        let known = self.items.iter().any(|item| item.awaited);
        self.items
            .iter()
            .filter(move |item| item.awaited || !known && item.kind != ItemKind::Unreceived)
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
            omitted: message.number("omitted")?,
        };
        Some((message.number("round")?, state))
    }
}

#[cfg(test)]
mod tests {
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
        (state.call, state.items) = (Some("the drop of World".into()), KINDS.map(item).concat());
        state.name_communicators(|_| "a b,c=d\n\u{e9}".repeat(20));
        assert_eq!(state.items[0].name, "a b,c=d_\u{e9}".repeat(4));
        let (rank, launcher) = std::os::unix::net::UnixStream::pair().unwrap();
        let answer = state.emit(Query { round: u64::MAX, full: true });
        socket::send_line(rank, format_args!("cmd={answer}")).unwrap();
        let read = |line: &str| Answer::parse(Message::parse(line).unwrap());
        let heard = Lines::default().next(launcher, true, read).unwrap().flatten();
        assert_eq!(heard, Some((u64::MAX, state.clone())));
    }
}
