//! The hints of a file, under the names that the standard and ROMIO give them.

use core::fmt;

use bytemuck::{Pod, Zeroable};

use super::Direction;
use crate::runtime::Communicator;
use crate::settings::{Files, parse_bytes, same_name};

/// The largest buffer. A hint that asks for more gets this.
const MAX_BUFFER: u64 = 1 << 30;
/// The aggregators of a file on one node. Its writes take turns in the kernel, so more gain nothing.
const ON_ONE_NODE: u32 = 4;

/// Whether a technique is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Automatic,
    Enable,
    Disable,
}

impl Use {
    const ALL: [Self; 3] = [Self::Automatic, Self::Enable, Self::Disable];
    /// The first is ROMIO's.
    const NAMES: [[&str; 3]; 3] =
        [["automatic", "auto", "default"], ["enable", "true", "on"], ["disable", "false", "off"]];

    pub(super) fn decide(self, pays: bool) -> bool {
        self == Self::Enable || self == Self::Automatic && pays
    }
}

/// The place of each hint. Those of writes follow those of reads.
const KEYS: [&str; 9] = [
    "romio_cb_read",
    "romio_cb_write",
    "romio_ds_read",
    "romio_ds_write",
    "ind_rd_buffer_size",
    "ind_wr_buffer_size",
    "cb_buffer_size",
    "cb_nodes",
    "striping_unit",
];
const AGGREGATES: usize = 0;
const SIEVES: usize = 2;
const SIEVE_SIZE: usize = 4;
const BUFFER_SIZE: usize = 6;
const AGGREGATORS: usize = 7;
const STRIPE: usize = 8;

/// The hints that are in force. Those of rank 0 count for all.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Hints {
    values: [u64; KEYS.len()],
    ranks: u64,
    /// The setting `file_call_size`.
    pub(super) call_size: u64,
}

impl Hints {
    /// The hints of a file that was opened with none.
    pub fn new(settings: &Files, comm: &Communicator) -> Self {
        let (nodes, ranks) = (comm.node_map().count(), comm.size());
        let call_size =
            settings.file_call_size.unwrap_or(if nodes == 1 { 4 << 10 } else { 64 << 10 });
        let mut values = [0; _];
        values[SIEVE_SIZE..][..2].fill(64 * call_size);
        values[BUFFER_SIZE] = 256 * call_size;
        values[AGGREGATORS] = if nodes == 1 { ranks.min(ON_ONE_NODE) } else { nodes }.into();
        Self { values, ranks: ranks.into(), call_size }
    }

    /// Takes a hint. An unknown key or a value that makes no sense is ignored (MPI 4.1, 14.2.8).
    pub fn set(&mut self, key: &str, value: &str) {
        let (key, value) = (key.trim(), value.trim());
        if same_name(key, "collective_buffering") {
            return KEYS[AGGREGATES..][..2].iter().for_each(|key| self.set(key, value));
        }
        let Some(place) = KEYS.iter().position(|known| same_name(known, key)) else { return };
        let is_named = |names: &[&str; 3]| names.iter().any(|name| same_name(name, value));
        let most = if place == AGGREGATORS { self.ranks } else { MAX_BUFFER };
        let number = match place {
            ..SIEVE_SIZE => Use::NAMES.iter().position(is_named).map(|index| index as u64),
            _ => parse_bytes(value).filter(|number| *number != 0).map(|number| number.min(most)),
        };
        self.values[place] = number.unwrap_or(self.values[place]);
    }

    /// The keys and their values.
    pub fn each(&self) -> impl Iterator<Item = (&'static str, impl fmt::Display)> {
        let known = KEYS.into_iter().zip(self.values).enumerate();
        known.filter(|&(place, (_, value))| place != STRIPE || value != 0).map(
            |(place, (key, value))| {
                let text = move |f: &mut fmt::Formatter| match place {
                    ..SIEVE_SIZE => f.write_str(Use::NAMES[value as usize][0]),
                    _ => write!(f, "{value}"),
                };
                (key, fmt::from_fn(text))
            },
        )
    }

    /// What is in force where no lock can be trusted.
    pub(super) fn without_locks(mut self) -> Self {
        self.values[SIEVES + Direction::Write as usize] = Use::Disable as u64;
        self
    }

    pub(super) fn aggregates(&self, direction: Direction) -> Use {
        Use::ALL[self.values[AGGREGATES + direction as usize] as usize]
    }

    pub(super) fn sieves(&self, direction: Direction) -> Use {
        Use::ALL[self.values[SIEVES + direction as usize] as usize]
    }

    pub(super) fn sieve_size(&self, direction: Direction) -> u64 {
        self.values[SIEVE_SIZE + direction as usize]
    }

    pub(super) fn aggregators(&self) -> u32 {
        self.values[AGGREGATORS] as u32
    }

    /// The bytes of an aggregator's buffer: whole stripes, so that no two write to the same one.
    pub(super) fn window_size(&self) -> u64 {
        let stripe = self.values[STRIPE].max(1);
        (self.values[BUFFER_SIZE] / stripe).max(1) * stripe
    }
}
