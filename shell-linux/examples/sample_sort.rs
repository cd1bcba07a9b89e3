//! Sorts particles by their energy across all ranks, so that each rank ends with one range of energies.
//!
//! Each rank sorts its own, and offers evenly spaced samples. The samples of all ranks give the borders
//! between the ranges, and one exchange takes every particle to the rank of its range.

use rondo::{Collectives, Comm, Element, InPlace, Op, Sum, Vectors};

const PARTICLES_PER_RANK: u32 = 10_000;

/// Its fields have 25 bytes, and it has 32.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Particle {
    energy: f64,
    position: [f32; 3],
    id: u32,
    is_charged: bool,
}

impl Particle {
    fn new(id: u32) -> Self {
        let energy = (f64::from(id) * 0.618_034).fract().powi(3);
        Self { energy, position: [id as f32, 0.0, -1.0], id, is_charged: id.is_multiple_of(3) }
    }
}

fn sample_sort(comm: &Comm, mut particles: Vec<Particle>) -> Result<Vec<Particle>, rondo::Error> {
    let ranks = comm.size() as usize;
    particles.sort_by(|a, b| a.energy.total_cmp(&b.energy));

    let step = particles.len().div_ceil(8 * ranks).max(1);
    let own = Vec::from_iter(particles.iter().step_by(step).map(|particle| particle.energy));
    let (mut samples, _) = comm.allgather_vec(&own)?;
    samples.sort_by(f64::total_cmp);

    let mut counts = vec![0; ranks];
    for particle in &particles {
        let below = samples.partition_point(|sample| *sample < particle.energy);
        counts[below * ranks / (samples.len() + 1)] += 1;
    }
    let (mut sorted, _) = comm.alltoall_vec(&particles, &counts)?;
    sorted.sort_by(|a, b| a.energy.total_cmp(&b.energy));
    Ok(sorted)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    sort_and_report(&*rondo::init()?)
}

fn sort_and_report(world: &Comm) -> Result<(), Box<dyn std::error::Error>> {
    let ids = (world.rank() * PARTICLES_PER_RANK..).take(PARTICLES_PER_RANK as usize);
    let sorted = sample_sort(world, ids.map(Particle::new).collect())?;

    let mut total = [sorted.len()];
    let mut intact = [sorted.iter().all(|particle| *particle == Particle::new(particle.id))];
    world.allreduce(InPlace, &mut total, Sum)?;
    world.allreduce(InPlace, &mut intact, Op::LogicalAnd)?;
    if intact != [true] {
        return Err("a particle has changed on its way".into());
    }
    if let (Some(first), Some(last)) = (sorted.first(), sorted.last()) {
        let (rank, own, low, high) = (world.rank(), sorted.len(), first.energy, last.energy);
        println!("rank {rank}: {own} of {} particles, from {low:.4} to {high:.4}", total[0]);
    }
    Ok(())
}

#[test]
fn agrees_with_a_serial_sort() {
    for ranks in [1, 4] {
        rondo::test::run(ranks, |world| {
            // Rank 1 begins with no particles, and the others with unequal numbers.
            let of_rank = |rank: u32| (10_000 * rank..).take(2000 * rank.abs_diff(1) as usize);
            let sorted = sample_sort(world, of_rank(world.rank()).map(Particle::new).collect())?;
            let mut serial = Vec::from_iter((0..ranks).flat_map(of_rank).map(Particle::new));
            serial.sort_by(|a, b| a.energy.total_cmp(&b.energy));
            assert!(sorted.len() > serial.len() / ranks as usize / 2, "each rank has a fair share");
            assert_eq!(world.allgather_vec(&sorted)?.0, serial);
            sort_and_report(world)
        });
    }
}
