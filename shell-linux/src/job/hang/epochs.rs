//! A rank's open epochs on windows, and who is in the way of a lock.

use std::fmt;
use std::ops::RangeInclusive;

use rondo_core::rma::{Epoch, EpochKind, LockKind};
use rondo_core::runtime::Context;

use super::state::Answer;

/// The most epochs that a rank describes.
pub(super) const MAX_EPOCHS: usize = 24;

/// A line gives a kind by its place here.
const KINDS: [EpochKind; 6] = [
    EpochKind::Fence,
    EpochKind::Access,
    EpochKind::Exposure,
    EpochKind::Lock(LockKind::Shared),
    EpochKind::Lock(LockKind::Exclusive),
    EpochKind::LockAll,
];

/// An epoch, or the like locks of consecutive ranks.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct OpenEpoch {
    pub kind: EpochKind,
    /// Whether the rank still waits for the lock.
    pub awaited: bool,
    /// The world ranks that are locked. It is every rank unless the kind is a lock of one.
    pub peers: RangeInclusive<u32>,
    pub context: Context,
    /// What the program calls the window, or nothing.
    pub name: String,
}

impl OpenEpoch {
    pub fn new(Epoch { context, kind, peer, awaited }: Epoch) -> Self {
        let peers = peer.map_or(0..=u32::MAX, |peer| peer..=peer);
        Self { kind, awaited, peers, context, name: String::new() }
    }

    /// Takes in `next` if that is the same lock, held of the next rank. Says whether it did.
    pub fn absorb(&mut self, next: &Self) -> bool {
        let is_next = (self.kind, self.context) == (next.kind, next.context)
            && !(self.awaited || next.awaited)
            && self.peers.end().checked_add(1) == Some(*next.peers.start());
        if is_next {
            self.peers = *self.peers.start()..=*next.peers.end();
        }
        is_next
    }

    pub fn lock(&self) -> Option<LockKind> {
        match self.kind {
            EpochKind::Lock(kind) => Some(kind),
            EpochKind::LockAll => Some(LockKind::Shared),
            EpochKind::Fence | EpochKind::Access | EpochKind::Exposure => None,
        }
    }

    /// The ranks that hold the lock that this epoch awaits. They are in its way even if all are
    /// shared, because it then [queues behind](Self::queued_behind) one that they keep out.
    pub fn holders(&self, states: &[Option<&Answer>]) -> Vec<usize> {
        self.rivals(states, |other| !other.awaited)
    }

    /// The ranks that await the same lock exclusively, if nothing else can be keeping this one out.
    pub fn queued_behind(&self, states: &[Option<&Answer>]) -> Vec<usize> {
        let is_exclusive = |epoch: &Self| epoch.lock() == Some(LockKind::Exclusive);
        if is_exclusive(self)
            || !self.rivals(states, |it| is_exclusive(it) && !it.awaited).is_empty()
        {
            return Vec::new();
        }
        self.rivals(states, is_exclusive)
    }

    fn rivals(&self, states: &[Option<&Answer>], counts: impl Fn(&Self) -> bool) -> Vec<usize> {
        let is_rival = |other: &Self| {
            other.context == self.context
                && other.lock().is_some()
                && other.peers.contains(self.peers.start())
                && counts(other)
        };
        let has_rival =
            |rank: &usize| states[*rank].is_some_and(|it| it.epochs.iter().any(is_rival));
        (0..states.len()).filter(has_rival).collect()
    }

    /// One value of a line, with commas between its fields.
    pub fn emit(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            let kind = KINDS.iter().position(|kind| *kind == self.kind).ok_or(fmt::Error)?;
            let (awaited, first, last) = (self.awaited, self.peers.start(), self.peers.end());
            // A space would end the value.
            let name = self.name.replace(' ', "\t");
            let context: u64 = bytemuck::cast(self.context);
            write!(f, "{kind},{awaited},{first},{last},{context},{name}")
        })
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.splitn(6, ',');
        Some(Self {
            kind: *KINDS.get(fields.next()?.parse::<usize>().ok()?)?,
            awaited: fields.next()?.parse().ok()?,
            peers: fields.next()?.parse().ok()?..=fields.next()?.parse().ok()?,
            context: bytemuck::cast::<u64, _>(fields.next()?.parse().ok()?),
            name: fields.next()?.replace('\t', " "),
        })
    }
}
