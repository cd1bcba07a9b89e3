//! The first serial port, and the end of the job.

use core::fmt::{Arguments, Write};
use core::panic::PanicInfo;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use uart_16550::SerialPort;

use crate::EXIT_PORT;
use crate::processor;

/// The status after a panic or an exception, as of any Rust program that panics.
pub(crate) const PANICKED: u8 = 101;
const NOBODY: u32 = u32::MAX;

/// The rank that is printing.
static HOLDER: AtomicU32 = AtomicU32::new(NOBODY);

pub(crate) fn port() -> SerialPort {
    // SAFETY: every PC keeps these ports for COM1.
    unsafe { SerialPort::new(0x3f8) }
}

/// Takes the console, and says whether this rank had it already, as when a `Display` panics.
fn hold() -> bool {
    let rank = processor::rank();
    loop {
        // Pairs with the `Release` in `print_line`.
        match HOLDER.compare_exchange(NOBODY, rank, Ordering::Acquire, Ordering::Relaxed) {
            Ok(_) => return false,
            Err(holder) if holder == rank => return true,
            Err(_) => core::hint::spin_loop(),
        }
    }
}

/// Prints a whole line, or adds to the one that this rank is in the middle of.
pub fn print_line(line: Arguments) {
    let nested = hold();
    // Only a `Display` of the program's can fail, and what it wrote is still worth having.
    let _ = port().write_fmt(line);
    port().send(b'\n');
    if !nested {
        // Pairs with the `Acquire` in `hold`.
        HOLDER.store(NOBODY, Ordering::Release);
    }
}

/// Prints why the job ends, and ends it. The first rank to fail keeps the console.
pub(crate) fn fail(status: u8, cause: Arguments) -> ! {
    static FAILING: AtomicBool = AtomicBool::new(false);
    if hold() {
        port().send(b'\n');
    }
    // Printing the cause may itself panic.
    if !FAILING.swap(true, Ordering::Relaxed) {
        print_line(format_args!("rondo: {cause}"));
    }
    exit(status)
}

/// Ends QEMU with `status`, which is below 127. A real machine says so, and this core halts.
pub(crate) fn exit(status: u8) -> ! {
    hold();
    // SAFETY: the port is QEMU's exit device, or nothing.
    unsafe { x86::io::outb(EXIT_PORT, status + 1) };
    print_line(format_args!("rondo: halted with status {status}"));
    loop {
        // SAFETY: this is ring 0.
        unsafe { x86::halt() };
    }
}

#[panic_handler]
fn panic(panic: &PanicInfo) -> ! {
    fail(PANICKED, format_args!("rank {} {panic}", processor::rank()))
}
