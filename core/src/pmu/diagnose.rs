//! Why a word that was written by hand does not count what its author meant.

use core::fmt::{self, Formatter};

use super::counter::most_general;
use super::{Allowed, Counter, Cpu, Error, EventSelect, Flags, Model, Quantity, Vendor};

/// Something to know about a word, or about the counter that it was written to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub enum Finding {
    /// The counter exists only while Hyper-Threading is off.
    AbsentWithSmt(Counter, &'static Model),
    /// The counter does not exist.
    Absent(Counter, &'static Model),
    /// The event does not count on the counter.
    WrongCounter(Allowed, &'static Model),
    /// The word is a name for a fixed counter.
    Pseudo(u8),
    /// The enable bit is clear.
    Disabled,
    /// Neither privilege level is chosen.
    NoRing,
    /// These bits belong to no field.
    Reserved(u64),
    /// The AnyThread bit is set, and whether the CPU supports it.
    AnyThread(bool),
    /// The interrupt bit is set.
    Interrupts,
    /// The next counter must hold the Merge word.
    NeedsMerge,
    /// The counter, if one is known, also needs its bit in the vendor's global control.
    GlobalEnable(Vendor, Option<Counter>),
    /// The word looks like a way to count FLOPs, and is not one.
    NoFlops(Error),
    /// The event counts more operations than were done.
    Overcounts(&'static str),
}

impl Finding {
    /// Whether it is by itself a reason for the counter to read zero.
    pub fn reads_zero(&self) -> bool {
        use Finding::*;
        matches!(
            self,
            AbsentWithSmt(..) | Absent(..) | WrongCounter(..) | Pseudo(_) | Disabled | NoRing
        )
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::AbsentWithSmt(counter, model) => write!(
                f,
                "{counter} is absent with Hyper-Threading on: {model} then has only counters 0 to \
                 {}, and all {} with it off",
                model.general_counters(true) - 1,
                model.general_counters(false)
            ),
            Self::Absent(counter, model) => write!(f, "{model} has no {counter}"),
            Self::WrongCounter(allowed, model) => {
                write!(f, "on {model} this event runs only on {allowed}")?;
                let gains_counters = model.general_counters(true) < model.general_counters(false);
                f.write_str(if gains_counters { ", even with Hyper-Threading off" } else { "" })
            }
            Self::Pseudo(index) => write!(
                f,
                "event code 0 is only a name for fixed counter {index}, which is switched on in \
                 MSR 0x38D and never through a select register"
            ),
            Self::Disabled => f.write_str("EN (bit 22) is clear, so the counter is stopped"),
            Self::NoRing => f.write_str("neither USR (bit 16) nor OS (bit 17) is set"),
            Self::Reserved(bits) => {
                write!(f, "the bits 0x{bits:X} are reserved, and writing them may fault")
            }
            Self::AnyThread(true) => f.write_str(
                "AnyThread (bit 21) is set, so the count includes the core's other hardware \
                 thread, and a sum over all threads counts everything twice",
            ),
            Self::AnyThread(false) => {
                f.write_str("AnyThread (bit 21) is set, but this CPU does not support it; clear it")
            }
            Self::Interrupts => f.write_str(
                "INT (bit 20) is set, so an overflow interrupts; counting does not need it",
            ),
            Self::NeedsMerge => write!(
                f,
                "the next counter must hold the Merge word {}, or the count is wrong",
                EventSelect::MERGE
            ),
            Self::GlobalEnable(vendor, counter) => {
                f.write_str("the global enable must be set too: ")?;
                match counter {
                    Some(counter) => write!(f, "bit {} for {counter}", counter.enable_bit())?,
                    None => f.write_str("bit x for counter x")?,
                }
                write!(f, " in MSR 0x{:X}", vendor.global_control())
            }
            Self::NoFlops(error) => error.fmt(f),
            Self::Overcounts(caveat) => f.write_str(caveat),
        }
    }
}

/// What there is to say about writing `select` to `counter`, or to a suitable one, on `cpu`.
/// The reasons for reading zero come first.
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub fn diagnose(
    cpu: &Cpu,
    select: EventSelect,
    counter: Option<Counter>,
) -> impl Iterator<Item = Finding> + use<> {
    let (model, flags) = (cpu.model, select.flags());
    let (vendor, allowed) = (model.vendor(), model.allowed(select));
    // A `Cpu` has only the counters that a plan uses, and Lion Cove has two more.
    let further = most_general(vendor)..model.general_counters(true);
    let is_further = |counter| matches!(counter, Counter::General(at) if further.contains(&at));
    let absent =
        counter.filter(|counter| !cpu.has(*counter) && !is_further(*counter)).map(|counter| {
            let has = |smt| Cpu::typical(model, smt).has(counter);
            if has(false) && !has(true) {
                Finding::AbsentWithSmt(counter, model)
            } else {
                Finding::Absent(counter, model)
            }
        });
    let misplaced = match allowed {
        Allowed::Fixed(index) => Some(Finding::Pseudo(index)),
        _ => counter
            .filter(|counter| !allowed.includes(*counter))
            .map(|_| Finding::WrongCounter(allowed, model)),
    };
    let of_other_vendor = match vendor {
        Vendor::Intel => EventSelect::new(0xf00, 0).with(Flags::GUEST | Flags::HOST).0,
        Vendor::Amd => Flags::ANY_THREAD.bits(),
    };
    let reserved = select.stray_bits() | select.0 & of_other_vendor;
    let flops = match model.weigh(select) {
        Ok(_) => model.caveat(Quantity::Flops).map(Finding::Overcounts),
        Err(Error::NoFlopEvents(_)) if !(model.is_haswell() && select.code() == 0xc7) => None,
        Err(Error::NotFlops) => None,
        Err(error) => Some(Finding::NoFlops(error)),
    };
    [
        absent,
        misplaced,
        (!flags.contains(Flags::EN)).then_some(Finding::Disabled),
        (!flags.intersects(Flags::RINGS) && allowed != Allowed::Odd).then_some(Finding::NoRing),
        (reserved != 0).then_some(Finding::Reserved(reserved)),
        flops,
        (allowed == Allowed::Paired).then_some(Finding::NeedsMerge),
        (flags.contains(Flags::ANY_THREAD) && vendor == Vendor::Intel)
            .then_some(Finding::AnyThread(cpu.any_thread)),
        flags.contains(Flags::INT).then_some(Finding::Interrupts),
        cpu.global_control.then_some(Finding::GlobalEnable(vendor, counter)),
    ]
    .into_iter()
    .flatten()
}
