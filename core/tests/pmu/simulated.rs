//! A PMU written from the register layout alone. It faults on absent registers and wraps.

use std::cell::RefCell;
use std::collections::BTreeMap;

use rondo_core::pmu::{Cpu, Registers, Vendor};

/// A general-protection fault at this MSR.
#[derive(Debug, PartialEq)]
pub(crate) struct Fault(pub u32);

const WRAP: u64 = 1 << 48;
const INTEL_GLOBAL: u32 = 0x38f;
const AMD_GLOBAL: u32 = 0xc000_0301;

pub(crate) struct Pmu {
    cpu: Cpu,
    pub registers: RefCell<BTreeMap<u32, u64>>,
}

impl Pmu {
    /// A PMU whose registers hold what an earlier user left in them.
    pub fn new(cpu: Cpu) -> Self {
        let mut pmu = Self { cpu, registers: RefCell::default() };
        let mut present: Vec<_> = pmu.general().into_iter().flat_map(|(s, c)| [s, c]).collect();
        present.extend((0..cpu.fixed.into()).map(|index: u32| 0x309 + index));
        present.extend((cpu.fixed > 0).then_some(0x38d));
        present.extend(cpu.global_control.then_some(pmu.global()));
        let left_over = |msr: u32| (msr, u64::from(msr) * 0x1234_5677 % WRAP);
        pmu.registers.get_mut().extend(present.into_iter().map(left_over));
        pmu
    }

    fn is_intel(&self) -> bool {
        self.cpu.model.vendor() == Vendor::Intel
    }

    fn global(&self) -> u32 {
        if self.is_intel() { INTEL_GLOBAL } else { AMD_GLOBAL }
    }

    /// The select and count registers of each general counter.
    fn general(&self) -> Vec<(u32, u32)> {
        let pair = |x: u32| match self.is_intel() {
            true => (0x186 + x, 0xc1 + x),
            false => (0xc001_0200 + 2 * x, 0xc001_0201 + 2 * x),
        };
        (0..self.cpu.general.into()).map(pair).collect()
    }

    /// An event happens `times` times in user mode.
    pub fn happen(&self, code: u64, umask: u64, times: u64) {
        let mut registers = self.registers.borrow_mut();
        let enabled = registers.get(&self.global()).copied().unwrap_or(u64::MAX);
        let mut counting = Vec::new();
        for (index, (select, count)) in self.general().into_iter().enumerate() {
            let wanted = 1 << 22 | 1 << 16 | umask << 8 | code;
            let works_here = match (self.cpu.model.name, code) {
                ("broadwell-ep", 0xc7) | ("icelake-x", 0x51 | 0xd1) => index < 4,
                (_, 3) => index % 2 == 0 && registers.get(&(select + 2)) == Some(&0xf_0040_00ff),
                _ => true,
            };
            if registers[&select] == wanted && enabled >> index & 1 == 1 && works_here {
                counting.push(count);
            }
        }
        let fixed = [(0xc0, 0), (0x3c, 0), (0, 3)].iter().position(|event| *event == (code, umask));
        if let Some(index) = fixed.filter(|index| *index < self.cpu.fixed.into())
            && registers[&0x38d] >> (4 * index) & 0xf == 2
            && enabled >> (32 + index) & 1 == 1
        {
            counting.push(0x309 + index as u32);
        }
        for count in counting {
            registers.entry(count).and_modify(|value| *value = (*value + times) % WRAP);
        }
    }
}

impl Registers for &Pmu {
    type Error = Fault;

    fn read(&mut self, msr: u32) -> Result<u64, Fault> {
        match msr {
            0x345 if self.is_intel() => Ok(1 << 13),
            0x4c1..0x4d0 => self.read(msr - 0x400),
            _ => self.registers.borrow().get(&msr).copied().ok_or(Fault(msr)),
        }
    }

    fn write(&mut self, msr: u32, value: u64) -> Result<(), Fault> {
        let (register, value) = match msr {
            0xc1..0xd0 => (msr, value as i32 as u64 % WRAP),
            0x4c1..0x4d0 => (msr - 0x400, value),
            _ => (msr, value),
        };
        *self.registers.borrow_mut().get_mut(&register).ok_or(Fault(msr))? = value;
        Ok(())
    }
}
