//! A hash table that is spread over all ranks, which counts how often each key occurs.
//!
//! A rank finds a key's slot by its hash, claims it by compare-and-swap, and adds to its count. The
//! rank that has the slot takes no part in this, and may be computing or have finished long before.
//! The result is checked against a serial count.

use std::collections::HashMap;
use std::error::Error;

use rondo::{Collectives, Comm, Epoch, InPlace, Sum};

const KEYS_PER_RANK: usize = 2000;
const DISTINCT_PER_RANK: u64 = 500;
/// The table is never more than half full, so a search always comes to its key or to an empty slot.
const SLOTS_PER_RANK: u64 = 2 * DISTINCT_PER_RANK;
/// No key has this value.
const EMPTY: u64 = 0;

fn hash(number: u64) -> u64 {
    let product = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (product ^ product >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16
}

/// The input of one rank. Keys recur, both within it and in that of other ranks.
fn keys(rank: u32, ranks: u32) -> impl Iterator<Item = u64> {
    let numbers = (u64::from(rank) << 32..).take(KEYS_PER_RANK);
    numbers.map(move |number| 1 + hash(number) % (DISTINCT_PER_RANK * u64::from(ranks)))
}

/// The slots that `key` may be in, in the order of the search. Each is a rank and an index in its
/// part of the window, where a key lies before its count.
fn slots(key: u64, ranks: u32) -> impl Iterator<Item = (u32, usize)> {
    let slots = (hash(key)..).map(move |slot| slot % (SLOTS_PER_RANK * u64::from(ranks)));
    slots.map(|slot| ((slot / SLOTS_PER_RANK) as u32, 2 * (slot % SLOTS_PER_RANK) as usize))
}

fn add(table: &Epoch<u64>, key: u64, ranks: u32) -> Result<(), rondo::Error> {
    for (rank, index) in slots(key, ranks) {
        // Of several ranks that come to an empty slot together, exactly one finds it empty.
        let found = table.compare_and_swap(EMPTY, key, rank, index)?;
        if found == EMPTY || found == key {
            return table.accumulate(&[1], rank, index + 1, Sum);
        }
    }
    unreachable!("the search goes round the table until it ends")
}

fn count(table: &Epoch<u64>, key: u64, ranks: u32) -> Result<u64, rondo::Error> {
    for (rank, index) in slots(key, ranks) {
        let mut slot = [0; 2];
        table.read(&mut slot, rank, index)?;
        if slot[0] == EMPTY || slot[0] == key {
            return Ok(slot[1]);
        }
    }
    unreachable!("the search goes round the table until it ends")
}

fn main() -> Result<(), Box<dyn Error>> {
    count_keys(&*rondo::init()?)
}

fn count_keys(comm: &Comm) -> Result<(), Box<dyn Error>> {
    let (rank, ranks) = (comm.rank(), comm.size());
    let window = comm.window(2 * SLOTS_PER_RANK as usize, EMPTY)?;
    window.lock_all(|table| keys(rank, ranks).try_for_each(|key| add(table, key, ranks)))?;
    comm.barrier()?;

    let mut serial = HashMap::new();
    for key in (0..ranks).flat_map(|rank| keys(rank, ranks)) {
        *serial.entry(key).or_insert(0) += 1;
    }
    // Each rank looks up a share of the possible keys, of which some have never occurred.
    let mut wrong = [0u32];
    window.lock_all(|table| {
        for key in (1 + u64::from(rank) * DISTINCT_PER_RANK..).take(DISTINCT_PER_RANK as usize) {
            wrong[0] += u32::from(count(table, key, ranks)? != *serial.get(&key).unwrap_or(&0));
        }
        Ok(())
    })?;
    window.free()?;

    comm.allreduce(InPlace, &mut wrong, Sum)?;
    if wrong != [0] {
        return Err(format!("{} counts differ from the serial ones", wrong[0]).into());
    }
    if rank == 0 {
        let (total, distinct) = (KEYS_PER_RANK * ranks as usize, serial.len());
        println!("{ranks} ranks: {total} keys, of which {distinct} differ, as in a serial count");
    }
    Ok(())
}

#[test]
fn agrees_with_a_serial_count() {
    for ranks in [1, 3, 4] {
        rondo::test::run(ranks, |world| count_keys(world));
    }
}
