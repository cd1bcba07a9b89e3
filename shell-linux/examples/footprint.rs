//! Measures the memory that Rondo keeps resident in a rank after an Alltoall and an Allreduce.
//!
//! `rondo run -n 256 footprint [BYTES]` sends each peer that many bytes, 8 by default.
//! A rank's own memory is its private pages and its part of each shared page, so the figures of
//! all ranks add up to what the job costs. RSS counts a shared page in every rank that maps it.

use std::error::Error;
use std::{env, fs};

use rondo::{Collectives, Max, Sum};

/// A size in KiB from the kernel's account of this process.
fn kibibytes(field: &str) -> Result<u64, Box<dyn Error>> {
    let account = fs::read_to_string("/proc/self/smaps_rollup")?;
    let line = account.lines().find_map(|line| line.strip_prefix(field)).ok_or("no such field")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let bytes: usize = env::args().nth(1).map_or(Ok(8), |text| text.parse())?;
    let before = (kibibytes("Anonymous:")?, kibibytes("Rss:")?);
    let world = rondo::init()?;
    let (rank, size) = (world.rank(), world.size() as usize);

    let (outgoing, mut incoming) = (vec![rank as u8; bytes * size], vec![0xff; bytes * size]);
    world.alltoall(&outgoing, &mut incoming)?;
    assert!(incoming.iter().enumerate().all(|(at, byte)| *byte == (at / bytes) as u8));
    let mut ranks = [0];
    world.allreduce(&[1], &mut ranks, Sum)?;
    assert_eq!(ranks, [size]);

    let buffers = 2 * (bytes * size) as u64 / 1024;
    let private = kibibytes("Anonymous:")?.saturating_sub(before.0 + buffers);
    let mapped = kibibytes("Rss:")?.saturating_sub(before.1 + buffers);
    let mut most = [0; 2];
    world.reduce(&[private + kibibytes("Pss_Shmem:")?, mapped], &mut most, Max, 0)?;
    if let (0, [own, mapped]) = (rank, most) {
        println!("{size} ranks, {bytes} bytes a peer: at most {own} KiB a rank (RSS {mapped} KiB)");
    }
    Ok(())
}
