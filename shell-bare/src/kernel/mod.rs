//! From the first Rust instruction to a runtime on every core.

mod cores;
mod cpu;
mod firmware;
mod multiboot;
mod paging;

use core::arch::{asm, global_asm};
use core::convert::Infallible;
use core::ops::Range;
use core::ptr::NonNull;

use heapless::Vec;
use rondo_core::cpu::Simd;
use rondo_core::runtime::{Runtime, Seat};
use rondo_core::seam::{NoProbe, Spin};
use rondo_core::settings::Settings;
use rondo_core::shm::{Layout, OneAddressSpace, SharedMemory};
use rondo_core::store::Region;
use spin::Once;

use self::firmware::Firmware;
use self::multiboot::BootInfo;
use self::paging::{MAPPED_AT_BOOT, PAGE};
use crate::console::{self, exit, fail};
use crate::memory::FREE;
use crate::options::{MAX_RANKS, Options};
use crate::processor::{self, Clock, cpuid};
use crate::raw::Program;
use crate::{Bare, Comm, Result, World, println};

global_asm!(
    include_str!("boot.s"),
    first = sym first_core,
    other = sym other_core,
    exception = sym cpu::exception,
    exit_port = const crate::EXIT_PORT,
    options(att_syntax),
);
global_asm!(include_str!("builtins.s"), options(att_syntax));
// Cargo relinks only when something that the source includes has changed.
const _: &str = include_str!("image.ld");

unsafe extern "Rust" {
    safe static RONDO_PROGRAM: Program;
}

unsafe extern "C" {
    static rondo_image_end: u8;
}

/// What the first core prepares for all of them.
struct Job {
    size: u32,
    settings: Settings,
    layout: Layout,
    shared: NonNull<u8>,
    clock: Clock,
    line: &'static str,
}

// SAFETY: the shared region is only reached through the transport, which is made for that.
unsafe impl Send for Job {}
// SAFETY: as above.
unsafe impl Sync for Job {}

static JOB: Once<Job> = Once::new();

extern "C" fn first_core(magic: u32, information: u32) -> ! {
    console::port().init();
    cpu::run_as(0, || {
        // SAFETY: the arguments are the loader's, and nothing has run before.
        let stack = unsafe { BootInfo::read(magic, information).and_then(|given| boot(given)) };
        let stack = stack.unwrap_or_else(|failure| fail(1, format_args!("{failure}")));
        // SAFETY: the stack is this rank's, and the old one with the core's tables stays as it is.
        unsafe { asm!("mov rsp, {}", "call {}", in(reg) stack, sym run_rank, options(noreturn)) }
    })
}

extern "C" fn other_core() -> ! {
    cpu::run_as(cores::arrive(), || run_rank())
}

/// Sets the machine up, starts the other ranks, and gives the top of rank 0's stack.
///
/// # Safety
/// It is called once, on the first core.
unsafe fn boot(BootInfo { line, usable }: BootInfo) -> Result<usize> {
    let mut options = Options::default();
    (RONDO_PROGRAM.configure)(&mut options.settings);
    if let Err(fault) = options.read(&line) {
        fail(1, format_args!("{fault}"));
    }
    // SAFETY: the memory is usable, and the first page is mapped until the tables have been found.
    let firmware = unsafe {
        claim(&usable)?;
        let firmware = Firmware::find()?;
        paging::unmap(0)?;
        firmware
    };
    let (processors, clock) = (firmware.processors()?, firmware.clock()?);
    let ranks = options.ranks.unwrap_or(processors.len());
    let Some(ids) = processors.get(1..ranks) else {
        fail(1, format_args!("ranks is {ranks}, but there are only {} cores", processors.len()));
    };
    let brand = cpuid().get_processor_brand_string();
    println!(
        "rondo: {ranks} {} on {}, with {:?} vectors and {} MiB free",
        if ranks == 1 { "rank" } else { "ranks" },
        brand.as_ref().map_or("x86-64", |brand| brand.as_str()),
        Simd::best(),
        FREE.bytes() >> 20
    );

    let Options { settings, stack_size, .. } = options;
    let stacks: Vec<_, MAX_RANKS> =
        (0..ranks).map(|_| paging::stack(stack_size)).collect::<Result<_>>()?;
    const { assert!(MAX_RANKS <= Layout::MAX_RANKS as usize) };
    let layout = Layout::new(ranks as u32, &settings.protocol).expect("the ranks are few enough");
    let (shared, line) = (FREE.take_zeroed(layout.bytes(), PAGE)?, FREE.place(line)?.as_str());
    JOB.call_once(|| Job { size: ranks as u32, settings, layout, shared, clock, line });
    // SAFETY: the caller's contract, and the stacks were free.
    unsafe { cores::start(ids, &stacks[1..], cores::low_page(&usable)?, &clock) }?;
    Ok(stacks[0])
}

/// Maps and frees the usable memory above the image.
///
/// # Safety
/// The ranges are in order, and only the image is in use.
unsafe fn claim(usable: &[Range<usize>]) -> Result {
    // A firmware's ranges may overlap.
    let mut taken = (&raw const rondo_image_end).addr();
    for range in usable {
        let start = range.start.max(taken);
        // The tables for the high part may have to come from the low part.
        let split = start.max(MAPPED_AT_BOOT).min(range.end);
        for part in [start..split, start.max(split)..range.end] {
            if !part.is_empty() {
                paging::map(part.clone())?;
                // SAFETY: the caller's contract.
                unsafe { FREE.add(part) };
            }
        }
        taken = taken.max(range.end);
    }
    Ok(())
}

extern "C" fn run_rank() -> ! {
    let Err(failure) = rank(JOB.wait(), processor::rank());
    fail(1, format_args!("rank {}: {failure}", processor::rank()))
}

fn rank(job: &'static Job, rank: u32) -> Result<Infallible> {
    let Job { size, ref settings, ref layout, shared, clock, line } = *job;
    // SAFETY: the memory was free, and is never given back.
    let region = |len| FREE.take(len, 1).map(|start| unsafe { Region::from_raw(start, len) });
    let private = region(SharedMemory::<OneAddressSpace>::storage_bytes(layout))?;
    // SAFETY: the region was zeroed for this layout, each core comes here once with a rank of its
    // own, and all have the same page tables.
    let transport = unsafe {
        SharedMemory::new(shared, layout, rank, &settings.protocol, private, OneAddressSpace::new())
    }?;
    let pools = region(Runtime::<Bare>::storage_bytes(&settings.memory, size))?;
    let runtime = Runtime::new(&Seat::new(rank, size), settings, pools, transport, Spin, NoProbe)?;
    let runtime = &*FREE.place(runtime)?;

    (RONDO_PROGRAM.main)(&World { comm: Comm::world(runtime), clock, line })?;
    runtime.finish()?;
    exit(0)
}
