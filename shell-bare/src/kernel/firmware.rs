//! What the ACPI tables say: which processors there are, and a timer of known rate.

use core::ptr::NonNull;

use acpi::address::AddressSpace;
use acpi::fadt::Fadt;
use acpi::madt::{Madt, MadtEntry};
use acpi::{AcpiHandler, AcpiTables, PhysicalMapping};
use heapless::Vec;
use x86::time::rdtsc;

use super::paging;
use crate::Result;
use crate::options::MAX_RANKS;
use crate::processor::{Clock, apic_id};

const ENABLED: u32 = 1;
const TIMER_HERTZ: u64 = 3_579_545;
const TIMER_BITS: u32 = (1 << 24) - 1;

#[derive(Clone)]
struct Identity;

impl AcpiHandler for Identity {
    unsafe fn map_physical_region<T>(&self, at: usize, len: usize) -> PhysicalMapping<Self, T> {
        paging::map(at..at + len).expect("room for a page table");
        let start = NonNull::new(at as *mut T).expect("no ACPI table lies at address 0");
        // SAFETY: every address is mapped to itself.
        unsafe { PhysicalMapping::new(at, start, len, len, Self) }
    }

    fn unmap_physical_region<T>(_: &PhysicalMapping<Self, T>) {}
}

pub(super) struct Firmware(AcpiTables<Identity>);

impl Firmware {
    /// # Safety
    /// The first page of memory is still mapped.
    pub(super) unsafe fn find() -> Result<Self> {
        // SAFETY: the search reads only the BIOS's areas.
        let tables = unsafe { AcpiTables::search_for_rsdp_bios(Identity) };
        Ok(Self(
            tables.map_err(|_| "no ACPI tables are where a BIOS puts them; boot without UEFI")?,
        ))
    }

    /// The APIC ID of each processor, with the caller's first and the others in order.
    pub(super) fn processors(&self) -> Result<Vec<u32, MAX_RANKS>> {
        let table = self.0.find_table::<Madt>().map_err(|_| "ACPI has no list of processors")?;
        let mut ids = Vec::from_array([apic_id()]);
        for entry in table.get().entries() {
            let (id, flags) = match entry {
                MadtEntry::LocalApic(entry) => (entry.apic_id.into(), entry.flags),
                MadtEntry::LocalX2Apic(entry) => (entry.x2apic_id, entry.flags),
                _ => continue,
            };
            if flags & ENABLED != 0 && !ids.contains(&id) {
                ids.push(id).map_err(|_| "the machine has more than 1024 processors")?;
            }
        }
        ids[1..].sort_unstable();
        Ok(ids)
    }

    /// Measures the time-stamp counter against the power-management timer, for 10 ms.
    pub(super) fn clock(&self) -> Result<Clock> {
        let timer = self.0.find_table::<Fadt>().and_then(|table| table.pm_timer_block());
        let timer = timer.ok().flatten().filter(|it| it.address_space == AddressSpace::SystemIo);
        let port = timer.ok_or("ACPI has no power-management timer")?.address as u16;
        // Of two readings, the quicker was not interrupted by a hypervisor or the firmware.
        let read_both = || {
            // SAFETY: the port is the timer's, and this is ring 0.
            let [a, b] = [(); 2].map(|()| unsafe { (rdtsc(), x86::io::inl(port), rdtsc()) });
            if a.2 - a.0 < b.2 - b.0 { (a.0, a.1) } else { (b.0, b.1) }
        };
        let (origin, first) = read_both();
        loop {
            let (now, last) = read_both();
            let ticks = u64::from(last.wrapping_sub(first) & TIMER_BITS);
            if ticks >= TIMER_HERTZ / 100 {
                return Ok(Clock { origin, hertz: (now - origin) * TIMER_HERTZ / ticks });
            }
        }
    }
}
