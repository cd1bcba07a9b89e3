//! What a core can tell about itself: its identity, and the time.

use core::time::Duration;

use raw_cpuid::{CpuId, CpuIdReaderNative};

pub(crate) fn cpuid() -> CpuId<CpuIdReaderNative> {
    CpuId::with_cpuid_reader(CpuIdReaderNative)
}

/// The number by which the firmware and the other cores know this one.
pub(crate) fn apic_id() -> u32 {
    let wide = cpuid().get_extended_topology_info().and_then(|mut levels| levels.next());
    let narrow = || cpuid().get_feature_info().map_or(0, |it| it.initial_local_apic_id().into());
    wide.map_or_else(narrow, |level| level.x2apic_id())
}

/// The rank of the calling core, which the kernel has stored there.
#[cfg(rondo_bare)]
pub(crate) fn rank() -> u32 {
    // SAFETY: this is ring 0. Nothing addresses through GS, so its base is free to hold a number.
    unsafe { x86::msr::rdmsr(x86::msr::IA32_GS_BASE) as u32 }
}

/// The time-stamp counter's value at boot, and its rate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    pub origin: u64,
    pub hertz: u64,
}

impl Clock {
    pub(crate) fn elapsed(&self) -> Duration {
        // SAFETY: every x86-64 processor has the instruction.
        let ticks = unsafe { x86::time::rdtsc() }.saturating_sub(self.origin);
        Duration::from_nanos_u128(u128::from(ticks) * 1_000_000_000 / u128::from(self.hertz))
    }
}
