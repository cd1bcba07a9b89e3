//! A whole bare-metal program: `cargo bare --example integral --cores 8`.
#![cfg_attr(not(test), no_std, no_main)]

use rondo_bare::{Collectives, Sum, World, println};

rondo_bare::entry!(main);

const STRIPS: u32 = 100_000;

fn main(world: &World) -> rondo_bare::Result {
    let height = |strip| 4.0 / (1.0 + square((f64::from(strip) + 0.5) / f64::from(STRIPS)));
    let mine: f64 = (world.rank()..STRIPS).step_by(world.size() as usize).map(height).sum();
    let mut all = [0.0];
    world.reduce(&[mine], &mut all, Sum, 0)?;
    if world.rank() == 0 {
        println!("pi is about {:.8}", all[0] / f64::from(STRIPS));
    }
    Ok(())
}

fn square(x: f64) -> f64 {
    x * x
}
