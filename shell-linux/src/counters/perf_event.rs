//! One event of `perf_event_open`, read by RDPMC.

use std::arch::asm;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::{self, NonNull};
use std::sync::atomic::{Ordering, compiler_fence};

use perf_event_open_sys::bindings::{self as sys, perf_event_attr, perf_event_mmap_page};
use rondo_core::pmu::Reading;

use super::ticks;
use crate::memory;

const CAN_RDPMC: u64 = 1 << 2;
const CAN_TIME: u64 = 1 << 3;

/// The error with its reason and its remedy.
pub(super) fn explain(error: io::Error) -> io::Error {
    let reason = match error.raw_os_error() {
        Some(libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP) => {
            "this machine has no PMU, as is usual in a virtual machine (turn on its virtual PMU)"
        }
        Some(libc::EACCES | libc::EPERM) => {
            "perf_event_open is not permitted (set kernel.perf_event_paranoid to 2, or to 1 for \
             kernel mode; give a container CAP_PERFMON)"
        }
        Some(libc::ENOSYS) => "this system has no perf_event_open (use a kernel that has it)",
        _ => return io::Error::new(error.kind(), format!("perf_event_open refused it: {error}")),
    };
    io::Error::new(error.kind(), reason)
}

/// One event of the calling thread.
pub(super) struct PerfEvent {
    file: File,
    /// The kernel's description of the counter, if it could be mapped.
    page: Option<NonNull<perf_event_mmap_page>>,
}

impl PerfEvent {
    pub fn open(mut attributes: perf_event_attr) -> io::Result<Self> {
        attributes.size = size_of_val(&attributes) as u32;
        attributes.read_format =
            (sys::PERF_FORMAT_TOTAL_TIME_ENABLED | sys::PERF_FORMAT_TOTAL_TIME_RUNNING).into();
        let flags = sys::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: the attributes are initialized, and state their size.
        let fd = unsafe { perf_event_open_sys::perf_event_open(&mut attributes, 0, -1, -1, flags) };
        if fd < 0 {
            return Err(explain(io::Error::last_os_error()));
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        let file = unsafe { File::from_raw_fd(fd) };
        // SAFETY: a new mapping at an address of the kernel's choice.
        let page = unsafe {
            libc::mmap(
                ptr::null_mut(),
                memory::page(),
                libc::PROT_READ,
                libc::MAP_SHARED,
                file.as_raw_fd(),
                0,
            )
        };
        Ok(Self { file, page: NonNull::new(page.cast()).filter(|_| page != libc::MAP_FAILED) })
    }

    pub fn read(&mut self) -> io::Result<Reading> {
        // SAFETY: the page stays mapped, and it only ever names a counter that RDPMC may read.
        if let Some(reading) = self.page.and_then(|page| unsafe { read_page(page.as_ptr(), rdpmc) })
        {
            return Ok(reading);
        }
        let mut words = [0u64; 3];
        self.file.read_exact(bytemuck::bytes_of_mut(&mut words))?;
        Ok(Reading { value: words[0], enabled: words[1], running: words[2] })
    }
}

impl Drop for PerfEvent {
    fn drop(&mut self) {
        if let Some(page) = self.page {
            // SAFETY: `open` mapped it, and nothing refers to it any more.
            unsafe { libc::munmap(page.as_ptr().cast(), memory::page()) };
        }
    }
}

/// # Safety
/// The kernel must have allowed RDPMC of this counter.
unsafe fn rdpmc(selector: u32) -> u64 {
    let (low, high): (u32, u32);
    // SAFETY: the caller's contract. LFENCE lets the instructions before it retire first.
    unsafe { asm!("lfence", "rdpmc", in("ecx") selector, out("eax") low, out("edx") high) };
    u64::from(high) << 32 | u64::from(low)
}

/// Follows the sequence lock that `linux/perf_event.h` describes. Gives `None` when only a system
/// call can tell.
///
/// # Safety
/// `page` must be readable, and `rdpmc` safe for the counter that it names.
unsafe fn read_page(
    page: *const perf_event_mmap_page,
    rdpmc: unsafe fn(u32) -> u64,
) -> Option<Reading> {
    // SAFETY: the caller's contract. The kernel writes the page, so each read is volatile.
    unsafe {
        macro_rules! get {
            ($($field:ident).+) => { (&raw const (*page).$($field).+).read_volatile() };
        }
        loop {
            let sequence = get!(lock);
            compiler_fence(Ordering::SeqCst);
            let (index, can) = (get!(index), get!(__bindgen_anon_1.capabilities));
            let (enabled, running) = (get!(time_enabled), get!(time_running));
            // The times are those of the last switch. Old ones do no harm if nothing was missed.
            if index == 0 || can & CAN_RDPMC == 0 || (can & CAN_TIME == 0 && running < enabled) {
                return None;
            }
            let unused = 64 - get!(pmc_width).clamp(1, 64);
            let counted = (rdpmc(index - 1) << unused) as i64 >> unused;
            let value = get!(offset).wrapping_add(counted) as u64;
            let scaled = (u128::from(ticks()) * u128::from(get!(time_mult))) >> get!(time_shift);
            let since = get!(time_offset).wrapping_add(scaled as u64);
            let since = if can & CAN_TIME == 0 { 0 } else { since };
            compiler_fence(Ordering::SeqCst);
            if get!(lock) == sequence {
                let [enabled, running] = [enabled, running].map(|time| time.wrapping_add(since));
                return Some(Reading { value, enabled, running });
            }
        }
    }
}

/// The same event for the programs that the caller starts. The caller's own copy stays disabled,
/// because the caller never execs.
pub(super) fn inherited(mut attributes: perf_event_attr) -> perf_event_attr {
    attributes.set_inherit(1);
    attributes.set_disabled(1);
    attributes.set_enable_on_exec(1);
    attributes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_read_with_its_sign_and_only_while_the_event_has_a_counter() {
        let read = |index, can, running| {
            let mut page = perf_event_mmap_page {
                index,
                offset: 1000,
                pmc_width: 48,
                time_enabled: 50,
                time_running: running,
                time_offset: 7,
                ..Default::default()
            };
            page.__bindgen_anon_1.capabilities = can;
            // SAFETY: the page is a local, and the counter a plain function.
            unsafe { read_page(&page, |selector| (1 << 48) - u64::from(selector)) }
        };
        assert_eq!(read(4, CAN_RDPMC, 50), Some(Reading { value: 997, enabled: 50, running: 50 }));
        let multiplexed = Reading { value: 997, enabled: 57, running: 27 };
        assert_eq!(read(4, CAN_RDPMC | CAN_TIME, 20), Some(multiplexed));
        assert_eq!([read(0, CAN_RDPMC, 50), read(4, 0, 50), read(4, CAN_RDPMC, 20)], [None; 3]);
    }

    #[test]
    #[ignore = "needs perf_event_open"]
    fn a_software_event_counts_the_thread_or_only_its_children() {
        let config = sys::PERF_COUNT_SW_PAGE_FAULTS.into();
        let mut faults =
            perf_event_attr { type_: sys::PERF_TYPE_SOFTWARE, config, ..Default::default() };
        faults.set_exclude_kernel(1);
        let [mut own, mut children] =
            [faults, inherited(faults)].map(|a| PerfEvent::open(a).unwrap());
        std::hint::black_box(vec![1u8; 64 << 20]);
        assert!(own.read().unwrap().value >= 32);
        assert_eq!(children.read().unwrap().value, 0);
        std::process::Command::new("true").status().unwrap();
        let reading = children.read().unwrap();
        assert!(reading.value > 0 && reading.running > 0 && reading.is_whole());
    }
}
