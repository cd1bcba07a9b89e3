//! The default image: checks the protocols, the collectives, a halo exchange and a window, each
//! against a serial result, and prints a line for each.
#![cfg_attr(not(test), no_std, no_main)]

mod checks;

use core::arch::asm;

use rondo_bare::{Failure, Quantity, Result, Settings, World, println};

use self::checks::Checks;

rondo_bare::entry!(main, configure);

/// By default every rendezvous is a single copy, which leaves no size for the pipelined protocol.
fn configure(settings: &mut Settings) {
    settings.protocol.single_copy_min = Some(checks::SINGLE_COPY_MIN);
}

fn main(world: &World) -> Result {
    if world.args().next().is_some() {
        return Err("the default image takes no arguments, and a setting needs --set".into());
    }
    let (mut run, mut failed) = (0, 0);
    let mut report = |name: core::fmt::Arguments, passed: bool| {
        (run, failed) = (run + 1, failed + u32::from(!passed));
        if world.rank() == 0 {
            println!("{} {name}", if passed { "ok    " } else { "FAILED" });
        }
    };
    let memory = world.take(checks::items(world.size()))?;
    Checks::new(world, memory, world.take(2 * world.size() as usize)?, &mut report).run()?;
    if world.rank() != 0 {
        return Ok(());
    }
    match count_a_loop(world) {
        Ok(count) => report(
            format_args!("pmu: {count} instructions around a loop of {LOOP}"),
            (LOOP..LOOP + LOOP / 100).contains(&count),
        ),
        Err(failure @ Failure::NoPmu) => println!("absent pmu: {failure}"),
        Err(failure) => report(format_args!("pmu: {failure}"), false),
    }
    println!("{} of {run} checks passed in {:.2?}", run - failed, world.elapsed());
    if failed == 0 { Ok(()) } else { Err("a check has failed".into()) }
}

const LOOP: u128 = 20_000_000;

fn count_a_loop(world: &World) -> Result<u128> {
    world.pmu()?.measure(Quantity::Instructions, || {
        // SAFETY: it only counts a register down.
        unsafe { asm!("2: dec {}", "jnz 2b", inout(reg) LOOP as u64 / 2 => _) };
        Ok(())
    })
}
