//! What each core sets up for itself: its number, its vector units, and the report of an exception.

use core::fmt;

use x86::Ring;
use x86::bits64::segmentation::Descriptor64;
use x86::bits64::task::TaskStateSegment;
use x86::controlregs::{self, Cr4};
use x86::dtables::{DescriptorTablePointer, lgdt, lidt};
use x86::irq::{EXCEPTIONS, PAGE_FAULT_VECTOR};
use x86::msr::{IA32_GS_BASE, wrmsr};
use x86::segmentation::{
    BuildDescriptor, DescriptorBuilder, GateDescriptorBuilder, SegmentSelector, cs,
};

use super::paging::PAGE;
use crate::console::{PANICKED, fail};
use crate::processor::{cpuid, rank};

unsafe extern "C" {
    safe static rondo_gdt: [u64; 4];
    safe static rondo_exception_stubs: [[u8; 16]; 32];
}

/// The bits of XCR0 for x87, SSE, AVX and the three parts of AVX-512.
const VECTOR_STATE: u64 = 0b1110_0111;
/// A bit for each exception that pushes an error code.
const HAS_CODE: u32 = 1 << 8 | 0b11111 << 10 | 1 << 17 | 1 << 21 | 1 << 29 | 1 << 30;

#[repr(C)]
struct Gdt {
    segments: [u64; 4],
    task: Descriptor64,
}

/// Makes the calling core `rank`, and runs `work` with the core's tables in this frame. Exceptions
/// have a stack of their own there, so that an overflow of the usual one can be reported.
pub(super) fn run_as(rank: u32, work: impl FnOnce() -> core::convert::Infallible) -> ! {
    let mut exception_stack = [core::mem::MaybeUninit::<u8>::uninit(); 16 << 10];
    let mut task = TaskStateSegment::new();
    task.set_ist(0, exception_stack.as_mut_ptr_range().end.expose_provenance() as u64);
    let (base, limit) = ((&raw const task).expose_provenance(), size_of_val(&task) - 1);
    let descriptor = <DescriptorBuilder as GateDescriptorBuilder<u64>>::tss_descriptor(
        base as u64,
        limit as u64,
        true,
    );
    let mut gdt = Gdt { segments: rondo_gdt, task: descriptor.present().finish() };
    let idt: [Descriptor64; 32] = rondo_exception_stubs.each_ref().map(|stub| {
        DescriptorBuilder::interrupt_descriptor(cs(), stub.as_ptr() as u64)
            .present()
            .ist(1)
            .finish()
    });
    // SAFETY: this is ring 0, the segments are those in use, and this frame never ends.
    unsafe {
        wrmsr(IA32_GS_BASE, rank.into());
        // Loading the task register marks its descriptor as busy.
        lgdt(&DescriptorTablePointer { limit: size_of::<Gdt>() as u16 - 1, base: &raw mut gdt });
        x86::task::load_tr(SegmentSelector::new(4, Ring::Ring0));
        lidt(&DescriptorTablePointer::new(&idt));
    }
    enable_vector_units();
    match work() {}
}

fn enable_vector_units() {
    if cpuid().get_feature_info().is_some_and(|features| features.has_xsave()) {
        let supported = u64::from(core::arch::x86_64::__cpuid_count(0xd, 0).eax);
        // SAFETY: this is ring 0, and CPUID has listed the states.
        unsafe {
            controlregs::cr4_write(controlregs::cr4() | Cr4::CR4_ENABLE_OS_XSAVE);
            core::arch::x86_64::_xsetbv(0, supported & VECTOR_STATE);
        }
    }
}

/// Reports an exception, given what the processor pushed for it.
pub(super) extern "C" fn exception(vector: u8, pushed: &[u64; 5]) -> ! {
    let has_code = HAS_CODE >> vector & 1 != 0;
    let (code, frame) = pushed.split_at(has_code.into());
    let (instruction, stack) = (frame[0], frame[3]);
    let detail = fmt::from_fn(|f| {
        if vector != PAGE_FAULT_VECTOR {
            return code.iter().try_for_each(|code| write!(f, ", error code {code:#x}"));
        }
        // SAFETY: this is ring 0.
        let address = unsafe { controlregs::cr2() };
        write!(f, ", {} {address:#x}", if code[0] & 2 == 0 { "reading" } else { "writing" })?;
        if address.abs_diff(stack as usize) <= PAGE {
            f.write_str(": its stack has overflowed; raise stack_size, or use World::take")?;
        }
        Ok(())
    });
    let kind = &EXCEPTIONS[usize::from(vector)];
    let (name, meaning) = (kind.mnemonic, kind.description);
    fail(PANICKED, format_args!("rank {}: {name} ({meaning}) at {instruction:#x}{detail}", rank()))
}
