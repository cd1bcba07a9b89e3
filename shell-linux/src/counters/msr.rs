//! The PMU through `/dev/cpu/N/msr`. It counts whatever runs on a CPU, and not one process.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rondo_core::pmu::{Counting, Reading, Registers};

use super::Setup;
use super::meter::Counters;
use crate::job::os::cpus::Cpus;

const DEVICES: &str = "/dev/cpu";

/// How long events keep their counters while others wait.
pub(super) const TURN: Duration = Duration::from_millis(10);

/// One CPU's registers. The offset in the file is the number of the register.
struct Device(File);

impl Device {
    fn open(devices: &Path, cpu: usize) -> io::Result<Self> {
        let path = devices.join(format!("{cpu}/msr"));
        let failure = |what| io::Error::other(format!("{}: {what}", path.display()));
        let file = File::options().read(true).write(true).open(&path).map_err(|error| {
            failure(format!("{error}; run `modprobe msr` and be root, or use --source perf"))
        })?;
        // Two users of one CPU would each restore what the other had written.
        let in_use =
            "another rank or job is using this CPU's counters; give each rank its own core";
        file.try_lock().map_err(|_| failure(in_use.to_owned()))?;
        Ok(Self(file))
    }
}

fn refused(action: &str, msr: u32, error: io::Error) -> io::Error {
    let remedy = "a hypervisor or a locked-down kernel may forbid it; use --source perf";
    io::Error::new(error.kind(), format!("cannot {action} MSR {msr:#x}: {error}; {remedy}"))
}

impl Registers for Device {
    type Error = io::Error;

    fn read(&mut self, msr: u32) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.0
            .read_exact_at(&mut bytes, msr.into())
            .map_err(|error| refused("read", msr, error))?;
        Ok(u64::from_ne_bytes(bytes))
    }

    fn write(&mut self, msr: u32, value: u64) -> io::Result<()> {
        let written = self.0.write_all_at(&value.to_ne_bytes(), msr.into());
        written.map_err(|error| refused("write", msr, error))
    }
}

/// Some CPUs, each with its own PMU's plan at work. Dropping it restores their registers.
pub(super) struct Msr {
    /// Each with the positions of its plan's readings.
    cpus: Vec<(Counting<Device>, Vec<usize>)>,
    started: Instant,
    rotated: Instant,
}

impl Msr {
    pub fn start(devices: &Path, setup: &Setup, cpus: &[usize]) -> io::Result<Self> {
        let started = Instant::now();
        let start = |&cpu: &usize| {
            let pmu = setup.pmus.iter().position(|pmu| pmu.has(cpu));
            let pmu = pmu.ok_or_else(|| io::Error::other(format!("no PMU lists CPU {cpu}")))?;
            let counting = Counting::start(setup.plan(pmu)?, Device::open(devices, cpu)?, 0)?;
            Ok((counting, setup.events_of(pmu).map(|(at, _)| at).collect()))
        };
        let cpus = cpus.iter().map(start).collect::<io::Result<_>>()?;
        Ok(Self { cpus, started, rotated: started })
    }

    /// Counts the CPU on which the calling thread runs, and binds the thread to it.
    pub fn for_thread(setup: &Setup) -> io::Result<Self> {
        // SAFETY: the call has no arguments.
        let cpu = usize::try_from(unsafe { libc::sched_getcpu() }).map_err(io::Error::other)?;
        let msr = Self::start(DEVICES.as_ref(), setup, &[cpu])?;
        Cpus::from_iter([cpu]).bind()?;
        Ok(msr)
    }

    /// Counts every CPU on which the caller's children may run.
    pub fn for_children(setup: &Setup) -> io::Result<Self> {
        Self::start(DEVICES.as_ref(), setup, &Cpus::allowed()?.iter().collect::<Vec<_>>())
    }

    /// Restores the registers, and says if that failed.
    pub fn stop(self) -> io::Result<()> {
        self.cpus.into_iter().try_for_each(|(cpu, _)| cpu.stop())
    }

    fn now(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }
}

impl Counters for Msr {
    fn read(&mut self, into: &mut [Reading]) -> io::Result<()> {
        let now = self.now();
        into.fill(Reading::default());
        for (cpu, positions) in &mut self.cpus {
            positions.iter().zip(cpu.read(now)?).for_each(|(at, reading)| into[*at] += *reading);
        }
        Ok(())
    }

    fn rotate(&mut self) -> io::Result<()> {
        if self.rotated.elapsed() < TURN {
            return Ok(());
        }
        self.rotated = Instant::now();
        let now = self.now();
        self.cpus.iter_mut().try_for_each(|(cpu, _)| cpu.rotate(now))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use rondo_core::pmu::{Cpu, Source};

    use super::super::pmu::CorePmu;
    use super::super::simulated;
    use super::*;

    #[test]
    fn mock_devices_are_programmed_summed_locked_and_restored() {
        let devices = tempfile::tempdir().unwrap();
        let path = |cpu: usize| devices.path().join(format!("{cpu}/msr"));
        let found: Vec<u8> = (0..0x500).map(|at| at as u8).collect();
        for cpu in [0, 1] {
            fs::create_dir(path(cpu).parent().unwrap()).unwrap();
            fs::write(path(cpu), &found).unwrap();
        }
        let pmus = vec![CorePmu::only(Cpu::named("broadwell").unwrap())];
        let setup = simulated::setup(pmus, Source::Msr, "r10c7");
        let start = |cpus: &[usize]| Msr::start(devices.path(), &setup, cpus);
        let refusal = |cpus| start(cpus).err().unwrap().to_string();

        assert!(refusal(&[0, 2]).contains("modprobe msr"));
        let mut msr = start(&[0, 1]).unwrap();
        assert!(refusal(&[1]).contains("another rank"));
        for (cpu, count) in [(0, 40), (1, 2)] {
            let mut device =
                Device(File::options().read(true).write(true).open(path(cpu)).unwrap());
            assert_eq!([device.read(0x186).unwrap(), device.read(0x38f).unwrap()], [0x4110c7, 1]);
            device.write(0xc1, count).unwrap();
        }
        let mut readings = [Reading::default()];
        msr.read(&mut readings).unwrap();
        assert_eq!(readings[0].scaled(), Some(42));

        // Unlike hardware, a file keeps a counter and its full-width alias apart.
        msr.stop().unwrap();
        for cpu in [0, 1] {
            assert_eq!(fs::read(path(cpu)).unwrap()[0x100..], found[0x100..]);
        }
    }
}
