//! What the two ranks of `rondo profile --sweep` do.

use std::thread;
use std::time::Duration;

use rondo::{Tag, profile};
use rondo_core::pmu::Source;

use crate::Result;

const LINE: usize = 64;

/// The name of the regions in which messages of this size are sent, up to the number of the batch.
pub fn region_prefix(bytes: u64) -> String {
    format!("{bytes} bytes, batch ")
}

/// Rank 0 sends messages of each size, `late` milliseconds late. Rank 1 answers each with an empty
/// one, so only one is ever under way.
pub fn run(sizes: &[u64], late: u64) -> Result<()> {
    let largest = sizes.iter().copied().max().unwrap_or(0);
    let world = rondo::init()?;
    let is_stepped = world.raw().0.settings().profile.profile_source == Some(Source::Step);
    // A copy takes a line more if its buffer begins inside one, which would be left to chance.
    let mut storage = vec![1u8; largest as usize + LINE];
    let padding = storage.as_ptr().align_offset(LINE);
    let buffer = &mut storage[padding..];
    let mut exchange = |bytes: u64, late: u64| {
        let message = &mut buffer[..bytes as usize];
        if world.rank() == 0 {
            if late > 0 {
                thread::sleep(Duration::from_millis(late));
            }
            world.send(message, 1, Tag(0))?;
            world.recv::<u8>(&mut [], 1, Tag(0)).map(drop)
        } else {
            world.recv(message, 0, Tag(0))?;
            world.send::<u8>(&[], 0, Tag(0))
        }
    };
    for &bytes in sizes {
        let (batches, repeats) = match is_stepped || late > 0 {
            true => (if bytes <= 128 << 10 { 3 } else { 1 }, 1),
            false => (5, ((4 << 20) / bytes).clamp(1, 200)),
        };
        profile::set_recording(false);
        (0..repeats).try_for_each(|_| exchange(bytes, 0))?;
        profile::set_recording(true);
        for batch in 0..batches {
            let _region = profile::region(&format!("{}{batch}", region_prefix(bytes)));
            (0..repeats).try_for_each(|_| exchange(bytes, late))?;
        }
    }
    Ok(())
}
