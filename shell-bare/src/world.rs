//! What a rank's program is given.

use core::ops::Deref;
use core::time::Duration;

use bytemuck::Zeroable;
use rondo_core::grid::Location;
use rondo_core::seam::{NoProbe, Shell, Spin};
use rondo_core::shm::{OneAddressSpace, SharedMemory};

use crate::memory::FREE;
use crate::processor::{Clock, apic_id, cpuid};
use crate::{Comm, Pmu, Result, options};

/// The bare-metal shell's choice for each seam.
#[derive(Debug)]
pub enum Bare {}

impl Shell for Bare {
    type Transport = SharedMemory<OneAddressSpace>;
    type Waiter = Spin;
    type Probe = NoProbe;

    /// The high bits of an APIC ID number the socket, and a few more the last-level cache.
    fn locate() -> Location {
        let within = |threads: usize| apic_id() / (threads.next_power_of_two() as u32);
        let top = cpuid().get_extended_topology_info().and_then(Iterator::last);
        let socket = top.map(|level| apic_id() >> level.shift_right_for_next_apic_id());
        let last = cpuid().get_cache_parameters().and_then(|all| all.max_by_key(|c| c.level()));
        let cache = last.map(|cache| within(cache.max_cores_for_cache()));
        let [socket, cache] = [socket, cache].map(|part| part.unwrap_or(Location::ANYWHERE));
        Location { node: 0, socket, cache }
    }
}

/// The communicator of all the cores, and this core's view of the machine.
#[derive(Debug)]
pub struct World {
    pub(crate) comm: Comm,
    pub(crate) clock: Clock,
    pub(crate) line: &'static str,
}

impl World {
    /// The words after `--` on the boot loader's command line.
    pub fn args(&self) -> impl Iterator<Item = &'static str> + Clone + use<> {
        options::arguments(self.line)
    }

    /// The time since the kernel started.
    pub fn elapsed(&self) -> Duration {
        self.clock.elapsed()
    }

    /// Takes `len` zeroed elements from the machine's free memory, for good.
    pub fn take<T: Zeroable>(&self, len: usize) -> Result<&'static mut [T]> {
        let start = FREE.take_zeroed(len.saturating_mul(size_of::<T>()), align_of::<T>())?;
        // SAFETY: the memory was free, is aligned, and holds `len` zeroed elements.
        Ok(unsafe { core::slice::from_raw_parts_mut(start.cast().as_ptr(), len) })
    }

    /// This core's performance counters, or [`Failure::NoPmu`](crate::Failure::NoPmu).
    pub fn pmu(&self) -> Result<Pmu> {
        // SAFETY: only the kernel makes a `World`.
        unsafe { Pmu::of_this_core() }
    }

    /// Ends the job at once. Its status is `code`, or 1 if that is not from 0 to 126.
    pub fn abort(&self, code: i32) -> ! {
        #[cfg(rondo_bare)]
        crate::console::exit(u8::try_from(code).ok().filter(|&code| code < 127).unwrap_or(1));
        #[cfg(not(rondo_bare))]
        std::process::exit(code);
    }
}

impl Deref for World {
    type Target = Comm;

    fn deref(&self) -> &Comm {
        &self.comm
    }
}
