//! Measures the memory of one rank in a job that is too large to start, as it splits the world 100 times.
//!
//! `large_job [RANKS]` runs the core's runtime for that rank, with the default settings and 256 ranks a node,
//! and [plays](others) the ranks that it talks to. The core allocates nothing, so all its memory is in one
//! mapping. No page of that is given back, so those that are resident at the end include the peak.

mod others;

use std::env;
use std::error::Error;
use std::ptr::NonNull;

use rondo_core::Tag;
use rondo_core::runtime::{Buffer, SendMode};
use rondo_core::schedule::{Call, Collective, Nodes};

use self::others::Job;

const PER_NODE: u32 = 256;
const SPLITS: u32 = 100;

/// The colour and the key of a rank, in the split with some number.
type Split = fn(u32, u32) -> (u32, i32);

/// Ten kinds in turn, on a grid of n × 50 × 50 ranks.
fn regular(number: u32, rank: u32) -> (u32, i32) {
    let (x, y, z) = (rank / 2500, rank / 50 % 50, rank % 50);
    match number % 10 {
        0 => (rank / 50, 0),
        1 => (x * 50 + z, 0),
        2 => (rank % 2500, 0),
        3 => (x, 0),
        4 => (y, 0),
        5 => (z, 0),
        6 => (rank / PER_NODE, 0),
        7 => (rank % (2 + number / 10), 0),
        8 => (rank / (500 * number), 0),
        _ => (0, -rank.cast_signed()),
    }
}

/// Each rank joins one of `PARTS` at random.
fn random<const PARTS: u64>(number: u32, rank: u32) -> (u32, i32) {
    let mix = |x: u64, _| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((((0..3).fold(u64::from(number) << 32 | u64::from(rank), mix) >> 32) % PARTS) as u32, 0)
}

fn resident_mebibytes(mapping: NonNull<[u8]>) -> f64 {
    // SAFETY: it has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let mut pages = vec![0; mapping.len().div_ceil(page)];
    // SAFETY: there is a byte for each page of the mapping.
    let failed =
        unsafe { libc::mincore(mapping.as_ptr().cast(), mapping.len(), pages.as_mut_ptr()) };
    assert_eq!(failed, 0, "mincore has failed");
    (pages.iter().filter(|state| **state & 1 != 0).count() * page) as f64 / f64::from(1 << 20)
}

/// Prints a row of the table. Each communicator is compared with a serial split.
fn measure(
    name: &str,
    (nodes, rank): (&[u32], u32),
    split: Split,
    splits: u32,
) -> Result<(), Box<dyn Error>> {
    let (job, size) = (Job::new(nodes.into()), nodes.len() as u32);
    let (runtime, mapping) = job.start(rank)?;
    let (at_start, mut comms) = (resident_mebibytes(mapping), Vec::new());
    let (mut call, mut words) =
        (Call::new(Collective::Allgather, rank, size), vec![0; Nodes::words(size)]);
    (call.bytes, call.nodes) = (16, Nodes::build(&mut words, size, |rank| nodes[rank as usize]));
    for number in 0..splits {
        // What each rank tells the others in a split: a new context of its own, its colour and its key.
        let entries = Vec::from_iter((0..size).map(|rank| {
            let (color, key) = split(number, rank);
            [(number + 1) << 2, rank << 8, color, key.cast_unsigned()]
        }));
        let (color, key) = split(number, rank);
        let work = || runtime.split(runtime.world(), Some(color), key);
        let made =
            job.with_allgather((&call, number), bytemuck::cast_slice(&entries).into(), work)?;
        let made = comms.push_mut(made.ok_or("the split has made nothing")?);
        let mut members = Vec::from_iter((0..size).filter(|&rank| split(number, rank).0 == color));
        members.sort_by_key(|&rank| split(number, rank).1);
        assert!(made.group().world_ranks().eq(members));
    }
    let (after_splits, nothing) =
        (resident_mebibytes(mapping), Buffer::contiguous(std::ptr::null_mut(), 0));
    for peer in 0..size {
        // SAFETY: the message has no bytes.
        unsafe { runtime.send(runtime.world(), peer, Tag(0), &nothing, SendMode::Standard) }?;
    }
    let (peers, after_sends) = (job.played(), resident_mebibytes(mapping));
    println!(
        "{name:<36} {rank:>6} {peers:>6} {at_start:>9.1} {after_splits:>12.1} {after_sends:>14.1}"
    );
    Ok(())
}

fn table(size: u32, splits: u32) -> Result<(), Box<dyn Error>> {
    let blocks = Vec::from_iter((0..size).map(|rank| rank / PER_NODE));
    let in_turn = Vec::from_iter((0..size).map(|rank| rank % size.div_ceil(PER_NODE)));
    println!("MiB resident in a job of {size} ranks");
    println!(
        "{:<36} {:>6} {:>6} {:>9} {:>12} {:>14}",
        "splits", "rank", "peers", "at start", "after splits", "sent to all"
    );
    measure("regular", (&blocks, 0), regular, splits)?;
    measure("regular", (&blocks, size - 1), regular, splits)?;
    measure("regular, ranks placed round robin", (&in_turn, 0), regular, splits)?;
    measure("into 10 random parts", (&blocks, size - 1), random::<10>, splits)?;
    measure("into 2 random parts", (&blocks, size - 1), random::<2>, splits)
}

fn main() -> Result<(), Box<dyn Error>> {
    let size = env::args().nth(1).map_or(Ok(100_000), |text| text.parse());
    // In a larger job, a rank has no credit for a message until its receiver answers.
    table(
        size.ok().filter(|size| (2..=150_000).contains(size)).ok_or("RANKS is from 2 to 150000")?,
        SPLITS,
    )
}

#[test]
fn the_played_ranks_give_the_splits_of_a_serial_loop() {
    table(600, 10).unwrap();
}
