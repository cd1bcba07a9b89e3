//! Starting the other cores (Intel SDM volume 3, "MP Initialization Protocol").

use core::ops::Range;
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use core::time::Duration;

use x86::apic::x2apic::X2APIC;
use x86::apic::xapic::XAPIC;
use x86::apic::{ApicControl, ApicId};
use x86::msr::{IA32_APIC_BASE, rdmsr};

use super::paging::PAGE;
use crate::Result;
use crate::console::fail;
use crate::processor::Clock;

unsafe extern "C" {
    static rondo_trampoline: u8;
    static rondo_trampoline_end: u8;
    safe static rondo_next_stack: AtomicUsize;
}

const X2APIC_MODE: u64 = 1 << 10;

/// How many cores have taken a stack and a rank.
static ARRIVED: AtomicU32 = AtomicU32::new(1);

/// Gives a core that has just started its rank, and lets the next one start.
pub(super) fn arrive() -> u32 {
    // The stack was read before this, and a locked instruction keeps it so.
    ARRIVED.fetch_add(1, Ordering::SeqCst)
}

/// A page that a core in real mode can start in.
pub(super) fn low_page(usable: &[Range<usize>]) -> Result<usize> {
    let fits = |page: &usize| usable.iter().any(|it| it.start <= *page && page + PAGE <= it.end);
    Ok((PAGE..0xa0000).step_by(PAGE).find(fits).ok_or("no memory below 640 KiB is usable")?)
}

/// Starts ranks 1 and up, one after another, each with its APIC ID and the top of its stack.
///
/// # Safety
/// It is called once, with a page from [`low_page`] and stacks that nothing else uses.
pub(super) unsafe fn start(ids: &[u32], stacks: &[usize], page: usize, clock: &Clock) -> Result {
    let wait = |limit, done: &dyn Fn() -> bool| {
        let end = clock.elapsed() + limit;
        while !done() && clock.elapsed() < end {
            core::hint::spin_loop();
        }
        done()
    };
    // SAFETY: the caller's contract. This is ring 0, and the APIC's page is mapped.
    unsafe {
        let (code, end) = (&raw const rondo_trampoline, &raw const rondo_trampoline_end);
        (page as *mut u8).copy_from(code, end.addr() - code.addr());

        let base = rdmsr(IA32_APIC_BASE);
        let is_wide = base & X2APIC_MODE != 0;
        if !is_wide && ids.iter().any(|&id| id >= 0xff) {
            return Err(
                "some cores can only be reached with x2APIC: enable it in the firmware".into()
            );
        }
        let registers = (base as usize & !(PAGE - 1)) as *mut u32;
        let (apic, name): (&mut dyn ApicControl, fn(u32) -> ApicId) = match is_wide {
            true => (&mut X2APIC::new(), ApicId::X2Apic),
            false => {
                (&mut XAPIC::new(core::slice::from_raw_parts_mut(registers, PAGE / 4)), |id| {
                    ApicId::XApic(id as u8)
                })
            }
        };

        ids.iter().for_each(|&id| apic.ipi_init(name(id)));
        wait(Duration::from_millis(10), &|| ids.is_empty());
        for (rank, (&id, &stack)) in (1..).zip(ids.iter().zip(stacks)) {
            rondo_next_stack.store(stack, Ordering::SeqCst);
            // A write to an x2APIC does not wait for earlier stores.
            x86::fence::mfence();
            x86::fence::lfence();
            // A core may miss the first start-up IPI, and ignores the second if it did not.
            let started =
                [Duration::from_micros(200), Duration::from_secs(20)].iter().any(|limit| {
                    apic.ipi_startup(name(id), (page / PAGE) as u8);
                    wait(*limit, &|| ARRIVED.load(Ordering::SeqCst) > rank)
                });
            if !started {
                fail(1, format_args!("the core with APIC ID {id} did not start; try ranks={rank}"));
            }
        }
    }
    Ok(())
}
