//! The performance counters from ring 0. The core plans the register writes, and this makes them.

use core::arch::asm;
use core::convert::Infallible;
use core::marker::PhantomData;

use rondo_core::pmu::{
    Counter, Counting, Cpu, EventSelect, Flags, Formula, MAX_EVENTS, Plan, Quantity, Registers,
    Vendor,
};
use x86::msr::{IA32_PERF_CAPABILITIES, rdmsr, wrmsr};

use crate::processor::cpuid;
use crate::{Failure, Result};

/// A count for each event, in the order in which they were given.
pub type Counts = heapless::Vec<u64, MAX_EVENTS>;

/// The performance counters of the core that asked for them.
///
/// ```no_run
/// use rondo_bare::{Collectives, Quantity, World, println};
///
/// fn count(world: &World) -> rondo_bare::Result {
///     let pmu = world.pmu()?;
///     let cycles = pmu.measure(Quantity::Cycles, || Ok(world.barrier()?))?;
///     let counts = pmu.count(&["r00c0", "r00c4"], || Ok(world.barrier()?))?;
///     println!("a barrier took {cycles} cycles, and caused {counts:?} events");
///     Ok(())
/// }
/// ```
#[derive(Debug)]
pub struct Pmu {
    cpu: Cpu,
    this_core: PhantomData<*const ()>,
}

impl Pmu {
    /// # Safety
    /// The caller runs in ring 0.
    pub(crate) unsafe fn of_this_core() -> Result<Self> {
        let cpu = Some(Cpu::host()).filter(|cpu| cpu.general > 0).ok_or(Failure::NoPmu)?;
        Ok(Self { cpu, this_core: PhantomData })
    }

    /// The model, and the counters that CPUID shows.
    pub fn cpu(&self) -> &Cpu {
        &self.cpu
    }

    /// Counts `events`, written as for `rondo event`, during `work`.
    ///
    /// There is no timer to share the counters out, so if the events do not all fit at once,
    /// `work` runs once for each round of the plan.
    pub fn count(&self, events: &[&str], work: impl FnMut() -> Result) -> Result<Counts> {
        let mut selects = heapless::Vec::<_, MAX_EVENTS>::new();
        for event in events {
            let too_many = rondo_core::pmu::Error::TooManyEvents(events.len());
            selects.push(EventSelect::parse(event, self.cpu.model)?).map_err(|_| too_many)?;
        }
        count(&self.cpu, Msrs, &selects, work)
    }

    /// Counts a portable quantity, such as FLOPs, during `work`, which may run more than once.
    pub fn measure(&self, quantity: Quantity, work: impl FnMut() -> Result) -> Result<u128> {
        measure(&self.cpu, Msrs, quantity, work)
    }
}

fn measure(
    cpu: &Cpu,
    registers: impl Registers<Error = Infallible>,
    quantity: Quantity,
    work: impl FnMut() -> Result,
) -> Result<u128> {
    let formula = Formula::measuring(cpu.model, quantity)?;
    let events: heapless::Vec<_, MAX_EVENTS> = formula.terms().iter().map(|it| it.select).collect();
    let counts = count(cpu, registers, &events, work)?;
    Ok(formula
        .terms()
        .iter()
        .zip(counts)
        .map(|(it, n)| u128::from(it.weight) * u128::from(n))
        .sum())
}

fn count(
    cpu: &Cpu,
    registers: impl Registers<Error = Infallible>,
    events: &[EventSelect],
    mut work: impl FnMut() -> Result,
) -> Result<Counts> {
    let events: heapless::Vec<_, MAX_EVENTS> =
        events.iter().map(|event| event.or_rings(Flags::OS)).collect();
    if let Some(&event) = events.iter().find(|event| !event.flags().contains(Flags::OS)) {
        return Err(Failure::UserOnly(event));
    }
    let plan = Plan::new(cpu, &events)?;
    let rounds = plan.rounds();
    // Every event has its counter for one whole run of the work, so the time plays no part.
    let Ok(mut counting) = Counting::start(plan, registers, 0);
    work()?;
    for _ in 1..rounds {
        let Ok(()) = counting.rotate(0);
        work()?;
    }
    let Ok(readings) = counting.read(0);
    Ok(readings.iter().map(|reading| reading.value).collect())
}

/// The registers of this core. Only a [`Pmu`] uses it, so it runs in ring 0.
struct Msrs;

impl Registers for Msrs {
    type Error = Infallible;

    fn read(&mut self, msr: u32) -> core::result::Result<u64, Infallible> {
        let absent = msr == IA32_PERF_CAPABILITIES
            && !cpuid().get_feature_info().is_some_and(|features| features.has_pdcm());
        // SAFETY: a plan names only the registers of counters that CPUID shows.
        Ok(if absent { 0 } else { unsafe { rdmsr(msr) } })
    }

    fn write(&mut self, msr: u32, value: u64) -> core::result::Result<(), Infallible> {
        // SAFETY: as above, and a plan enables no interrupt.
        unsafe { wrmsr(msr, value) };
        Ok(())
    }

    fn count(&mut self, _: Vendor, counter: Counter) -> core::result::Result<u64, Infallible> {
        let (low, high): (u32, u32);
        // SAFETY: CPUID shows the counter. The fence lets the work retire first.
        unsafe {
            asm!(
                "lfence", "rdpmc",
                in("ecx") counter.rdpmc_selector(), out("eax") low, out("edx") high,
                options(nostack, preserves_flags),
            );
        }
        Ok(u64::from(high) << 32 | u64::from(low))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::collections::HashMap;

    use super::*;

    /// Registers in which work in ring 0 causes as many of each event as its unit mask says.
    #[derive(Default)]
    struct Model(RefCell<HashMap<u32, u64>>);

    impl Model {
        fn work(&self, cpu: &Cpu) -> Result {
            let (mut msrs, vendor) = (self.0.borrow_mut(), cpu.model.vendor());
            for counter in (0..cpu.general).map(Counter::General) {
                let select = EventSelect(*msrs.entry(counter.select_msr(vendor)).or_default());
                if select.flags().contains(Flags::EN | Flags::OS) {
                    *msrs.entry(counter.count_msr(vendor)).or_default() +=
                        u64::from(select.umask());
                }
            }
            Ok(())
        }
    }

    impl Registers for &Model {
        type Error = Infallible;

        fn read(&mut self, msr: u32) -> core::result::Result<u64, Infallible> {
            Ok(*self.0.borrow_mut().entry(msr).or_default())
        }

        fn write(&mut self, msr: u32, value: u64) -> core::result::Result<(), Infallible> {
            self.0.borrow_mut().insert(msr, value);
            Ok(())
        }
    }

    #[test]
    fn events_count_in_ring_0_for_one_run_each() {
        for (name, rounds) in [("broadwell-ep", 3), ("zen4", 2)] {
            let (cpu, model, mut runs) = (Cpu::named(name).unwrap(), Model::default(), 0);
            let events: Vec<_> = (1..=9).map(|umask| EventSelect::new(0x24, umask)).collect();
            let counts = count(&cpu, &model, &events, || {
                runs += 1;
                model.work(&cpu)
            });
            assert_eq!((&counts.unwrap()[..], runs), (&[1, 2, 3, 4, 5, 6, 7, 8, 9][..], rounds));
            assert!(model.0.borrow().values().all(|&value| value == 0), "{name} is left counting");
        }
    }

    #[test]
    fn flops_are_weighed_by_width() {
        let (cpu, model) = (Cpu::named("broadwell-ep").unwrap(), Model::default());
        let quantity = Quantity::FlopsDouble;
        // Scalar, 128-bit and 256-bit doubles have the unit masks 0x01, 0x04 and 0x10.
        assert_eq!(measure(&cpu, &model, quantity, || model.work(&cpu)), Ok(1 + 2 * 4 + 4 * 16));
    }

    #[test]
    fn an_event_that_could_only_read_zero_is_refused() {
        let (cpu, event) =
            (Cpu::named("zen4").unwrap(), EventSelect::new(0xc0, 0).with(Flags::USR));
        assert_eq!(
            count(&cpu, &Model::default(), &[event], || Ok(())),
            Err(Failure::UserOnly(event))
        );
    }
}
