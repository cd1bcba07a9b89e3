//! x86 performance counters: which processor this is, and what can be counted on it.
//!
//! Programs name a portable [`Quantity`], such as FLOPs, and a shell counts it. The encoding of
//! events, which Rondo's own shells and command use, is left out of this documentation.

// A `Cpu` is a `Model`, which has a table of `Event`s, and the counters that CPUID admits to. An
// `EventSelect` is the word that makes a counter count something. A `Plan` gives each word a counter
// and lists the register writes, and `Counting` carries it out over whatever `Registers` a shell
// has. A `Formula` turns counts into a `Quantity`, and `diagnose` says why a hand-written word reads
// zero. A hybrid CPU has a model for each `CoreKind`.

mod consistency;
mod counter;
mod counting;
mod cpu;
mod diagnose;
mod error;
mod event;
mod formula;
mod hybrid;
mod model;
mod names;
mod parse;
mod plan;
mod products;
mod quantity;
mod select;
mod source;
mod tables;

#[doc(hidden)]
pub use consistency::{Contradiction, Observed};
pub use counter::Counter;
pub use counting::{Counting, Reading, Registers};
pub use cpu::{Cpu, Signature};
pub use diagnose::{Finding, diagnose};
pub use error::Error;
pub use event::{Allowed, Event};
pub use formula::{Formula, Precision, Term, Weight};
pub use hybrid::CoreKind;
pub use model::{FlopCounting, Model, Vendor};
pub use plan::{MAX_EVENTS, Plan, Slot, Write};
pub use quantity::{Group, Quantity};
pub use select::{EventSelect, Flags};
pub use source::Source;

/// Whether two names have the same letters and digits, whatever their case and punctuation.
fn same_letters(a: &str, b: &str) -> bool {
    letters(a).eq(letters(b))
}

fn letters(name: &str) -> impl Iterator<Item = u8> + Clone {
    name.bytes().filter(|byte| !b" ._-:".contains(byte)).map(|byte| byte.to_ascii_lowercase())
}
