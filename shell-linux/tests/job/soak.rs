//! Random checked traffic and collectives on 7 ranks, which fall asleep at every chance.
//!
//! A lost wake-up or a false alarm ends in a deadlock report. For a long run, and the memory of
//! each rank as it goes: `_RONDO_SOAK_SECONDS=600 cargo test --workspace --test job soak -- --nocapture`.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rondo::test::{Result, Test};
use rondo::{ANY_SOURCE, Collectives, Sum, Tag, World};

const RANKS: u32 = 7;

/// A random number that every rank can work out.
fn draw(about: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(about)
}

/// Up to 512 KiB, with each power of two as likely as the next.
fn length(about: impl Hash) -> usize {
    let number = draw(about) as usize;
    (number >> 8) % (1 << (number % 17))
}

fn words(about: impl Hash, count: usize) -> Vec<u64> {
    let seed = draw(about);
    (0..count as u64).map(|at| seed.wrapping_mul(2 * at + 1)).collect()
}

/// Every rank sends to a random rank, which may be itself, and takes what comes in any order.
fn messages(world: &World, step: u32) -> Result {
    let destination = |from: u32| (draw((step, from)) % u64::from(RANKS)) as u32;
    let message = |from: u32| words((step, from), length((from, step)));
    let (rank, tag, own) = (world.rank(), Tag(step), message(world.rank()));
    Ok(world.scope(|scope| {
        match step % 3 {
            0 => scope.ssend(&own, destination(rank), tag)?,
            _ => scope.send(&own, destination(rank), tag)?,
        };
        for _ in (0..RANKS).filter(|from| destination(*from) == rank) {
            let mut got = vec![0u64; 1 << 16];
            let status = world.recv(&mut got, ANY_SOURCE, tag)?;
            assert_eq!(destination(status.source), rank);
            assert!(got[..status.count::<u64>()] == message(status.source), "step {step}");
        }
        Ok(())
    })?)
}

fn collective(world: &World, step: u32) -> Result {
    let (rank, count) = (world.rank(), length(step) / 4);
    let part = |from: u32| words((step, from), count);
    let mut got = vec![0u64; count];
    let expected = match draw((step, "which")) % 4 {
        0 => {
            got = part(rank);
            world.bcast(&mut got, step % RANKS)?;
            part(step % RANKS)
        }
        1 => {
            let own = part(rank);
            world.scope(|scope| scope.allreduce(&own, &mut got, Sum).map(drop))?;
            let add = |sum: Vec<u64>, from| {
                sum.iter().zip(part(from)).map(|(a, b)| a.wrapping_add(b)).collect()
            };
            (0..RANKS).fold(vec![0; count], add)
        }
        2 => {
            got.resize(count * RANKS as usize, 0);
            world.allgather(&part(rank), &mut got)?;
            (0..RANKS).flat_map(part).collect()
        }
        _ => {
            let block = |from: u32, to: u32| words((step, from, to), count);
            let own: Vec<_> = (0..RANKS).flat_map(|to| block(rank, to)).collect();
            got.resize(own.len(), 0);
            world.alltoall(&own, &mut got)?;
            (0..RANKS).flat_map(|from| block(from, rank)).collect()
        }
    };
    assert!(got == expected, "step {step}");
    Ok(())
}

/// In KiB.
fn resident() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    size.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
fn soak() {
    let seconds = env::var("_RONDO_SOAK_SECONDS").map_or(2, |text| text.parse().unwrap());
    let length = Duration::from_secs(seconds);
    Test::new(RANKS).set("sleep_after", 0).timeout(length + Duration::from_secs(120)).run(
        |world| {
            let (began, mut tenths, mut halfway) = (Instant::now(), [0], None);
            for step in 0.. {
                // Now and then one rank is so late that the launcher finds all the others asleep.
                match draw((step, world.rank(), "late")) % 20_000 {
                    0 => thread::sleep(Duration::from_millis(700)),
                    late @ 1..200 => thread::sleep(Duration::from_micros(10 * late)),
                    _ => {}
                }
                messages(world, step)?;
                if step % 2 == 0 {
                    collective(world, step)?;
                }
                if step % 50 == 49 {
                    let before = tenths;
                    tenths = [(10.0 * began.elapsed().div_duration_f64(length)) as u32];
                    world.bcast(&mut tenths, 0)?;
                    if tenths != before {
                        println!("step {step}: {} KiB resident", resident());
                    }
                    // By half-time a long run has touched all the shared memory that it will.
                    if tenths[0] >= 5 && seconds >= 60 {
                        let before = *halfway.get_or_insert_with(resident);
                        assert!(resident() < before + 4096, "memory grows from {before} KiB");
                    }
                    if tenths[0] >= 10 {
                        break;
                    }
                }
            }
            Ok(())
        },
    );
}
