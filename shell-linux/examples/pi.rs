//! Computes π by integrating 4 / (1 + x²) over [0, 1], with the intervals dealt out among the ranks.

use rondo::{Collectives, Sum};

const INTERVALS: u32 = 10_000_000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let world = rondo::init()?;
    let width = 1.0 / f64::from(INTERVALS);
    let height = |interval: u32| 4.0 / (1.0 + ((f64::from(interval) + 0.5) * width).powi(2));
    let mine: f64 = (world.rank()..INTERVALS).step_by(world.size() as usize).map(height).sum();

    let mut pi = [0.0];
    world.reduce(&[mine * width], &mut pi, Sum, 0)?;
    if world.rank() == 0 {
        println!("{} ranks: pi is about {:.10}", world.size(), pi[0]);
    }
    Ok(())
}
