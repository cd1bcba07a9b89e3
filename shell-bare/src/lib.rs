//! MPI on x86-64 with no operating system and no allocator: one rank on each core.
//!
//! ```no_run
//! #![cfg_attr(not(test), no_std, no_main)]
//!
//! use rondo_bare::{Collectives, Sum, World, println};
//!
//! rondo_bare::entry!(main);
//!
//! fn main(world: &World) -> rondo_bare::Result {
//!     let mut total = [0];
//!     world.allreduce(&[world.rank()], &mut total, Sum)?;
//!     println!("rank {} of {}: the ranks add up to {}", world.rank(), world.size(), total[0]);
//!     Ok(())
//! }
//! ```
//!
//! Built in the ordinary way, such a program is its own runner: `cargo run -- --cores 8` builds it
//! again as a Multiboot image, and boots that in QEMU. The second build has `cfg(rondo_bare)`.
//!
//! Communication is [`rondo_core::Comm`], as on Linux. [`World`] adds memory, a clock and the
//! [`Pmu`].
#![cfg_attr(rondo_bare, no_std)]

#[cfg(rondo_bare)]
mod console;
#[cfg(rondo_bare)]
mod kernel;
#[cfg(not(rondo_bare))]
mod runner;

mod failure;
#[cfg_attr(not(rondo_bare), allow(dead_code, reason = "the kernel fills it"))]
mod memory;
#[cfg_attr(not(rondo_bare), allow(dead_code, reason = "the kernel reads them"))]
mod options;
mod pmu;
mod processor;
mod world;

pub use bytemuck::Pod;
pub use failure::{Failure, Result};
pub use pmu::{Counts, Pmu};
pub use rondo_core::op::Op;
pub use rondo_core::pmu::Quantity;
pub use rondo_core::settings::Settings;
pub use rondo_core::{
    ANY_SOURCE, ANY_TAG, Collectives, Commutative, Error, GroupError, Hardware, InPlace, Input,
    Max, Min, Neighborhood, Operator, Prod, Status, Sum, Tag, WindowError, grid,
};
pub use world::{Bare, World};

/// A communicator. Its methods are those of [`rondo_core::Comm`] and [`Collectives`].
pub type Comm = rondo_core::Comm<'static, Bare>;
/// A Cartesian communicator: see [`rondo_core::Grid`].
pub type Grid = rondo_core::Grid<'static, Bare>;
/// Starts non-blocking calls: see [`rondo_core::Scope`].
pub type Scope<'scope, 'env> = rondo_core::Scope<'scope, 'env, Bare>;
/// A non-blocking call: see [`rondo_core::Request`].
pub type Request<'scope> = rondo_core::Request<'scope, Bare>;
/// A persistent collective: see [`rondo_core::Persistent`].
pub type Persistent<'env, T> = rondo_core::Persistent<'env, T, Bare>;
/// Memory that other ranks access without its owner: see [`rondo_core::Window`].
pub type Window<T> = rondo_core::Window<'static, T, Bare>;
/// Puts, gets and atomics on a [`Window`]: see [`rondo_core::Epoch`].
pub type Epoch<'env, T> = rondo_core::Epoch<'env, T, Bare>;

/// Names the `fn(&World) -> Result` that every core runs.
///
/// A second argument, a `fn(&mut Settings)`, changes the defaults before the boot loader's command
/// line is applied.
#[macro_export]
macro_rules! entry {
    ($main:expr) => {
        $crate::entry!($main, |_| {});
    };
    ($main:expr, $configure:expr) => {
        const _: () = {
            #[unsafe(no_mangle)]
            static RONDO_PROGRAM: $crate::raw::Program =
                $crate::raw::Program { main: $main, configure: $configure };
            $crate::runner_main!();
        };
    };
}

#[cfg(not(rondo_bare))]
#[doc(hidden)]
#[macro_export]
macro_rules! runner_main {
    () => {
        #[cfg(not(test))]
        #[unsafe(export_name = "main")]
        extern "C" fn rondo_runner() -> i32 {
            $crate::raw::run(env!("CARGO_MANIFEST_PATH"), option_env!("CARGO_BIN_NAME"))
        }
    };
}

#[cfg(rondo_bare)]
#[doc(hidden)]
#[macro_export]
macro_rules! runner_main {
    () => {};
}

/// Prints a line on the first serial port. Lines from different cores do not mix.
#[macro_export]
macro_rules! println {
    () => { $crate::println!("") };
    ($($text:tt)+) => { $crate::raw::print_line(format_args!($($text)+)) };
}

/// What the macros need. It may change in any release.
#[doc(hidden)]
pub mod raw {
    #[cfg(rondo_bare)]
    pub use crate::console::print_line;
    #[cfg(not(rondo_bare))]
    pub use crate::runner::run;

    pub struct Program {
        pub main: fn(&crate::World) -> crate::Result,
        pub configure: fn(&mut crate::Settings),
    }

    #[cfg(not(rondo_bare))]
    pub fn print_line(line: core::fmt::Arguments) {
        std::println!("{line}");
    }
}

/// The port of QEMU's `isa-debug-exit` device. The kernel writes one more than its status there,
/// because 0 would make QEMU exit as it does after an error of its own.
const EXIT_PORT: u16 = 0xf4;
