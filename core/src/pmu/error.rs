//! Why an event cannot be named, placed or turned into FLOPs.

use core::fmt::{self, Formatter};

use super::{Allowed, EventSelect, MAX_EVENTS, Model, Quantity};

/// Why an event cannot be named, placed or turned into FLOPs.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// No microarchitecture has the name.
    UnknownCpu,
    /// The model's table has no event of that name.
    UnknownEvent(&'static Model),
    /// The text is not in any of the forms that name an event.
    Syntax,
    /// The named field of an event is not a number that fits.
    Field(&'static str, u64),
    /// More than [`MAX_EVENTS`] events were asked for.
    TooManyEvents(usize),
    /// CPUID reports none of the counters that the event may use.
    NoCounter(EventSelect, Allowed),
    /// The Merge word was asked for as if it were an event.
    Merge,
    /// The model has no event for the quantity.
    NoEventFor(&'static Model, Quantity),
    /// The model has no event that counts floating-point operations.
    NoFlopEvents(&'static Model),
    /// The model counts FLOPs of all precisions together.
    PrecisionsTogether(&'static Model),
    /// The event does not count floating-point operations.
    NotFlops,
    /// The event counts instructions that do different numbers of operations.
    MixedWidths,
    /// With a threshold, an edge or an inversion, the event counts cycles.
    CountsCycles,
    /// CPUs with different events are sold under the name.
    AmbiguousCpu,
    /// The event is given by a code that is not known to mean the same on this kind of core.
    CodeOfAnotherKind(&'static Model),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::UnknownCpu => {
                f.write_str(
                    "Rondo knows no CPU of that name; give the model name that lscpu prints, or \
                     one of",
                )?;
                Model::all().try_for_each(|model| write!(f, " {}", model.name))
            }
            Self::AmbiguousCpu => f.write_str(
                "CPUs of several designs have that name; add the model number, as in \
                 \"Xeon E5-2680 v4\" or \"EPYC 7763\", or give the design, such as broadwell-ep",
            ),
            Self::CodeOfAnotherKind(model) => write!(
                f,
                "the code may count something else on {model}; name the PMU, as in \
                 cpu_core/r10c7/ or cpu_atom/r3c8/"
            ),
            Self::UnknownEvent(model) => write!(
                f,
                "Rondo's table for {model} has no such event; `rondo event list` shows the names, \
                 and any other event can be given by its code, as in r10c7"
            ),
            Self::Syntax => f.write_str(
                "write an event as NAME, r10c7, 0x4110c7 or cpu/event=0xc7,umask=0x10/, with any \
                 of the modifiers :u :k :e :i :t :c=N",
            ),
            Self::Field(name, most) => write!(f, "the {name} must be a number up to {most:#x}"),
            Self::TooManyEvents(count) => {
                write!(f, "{count} events are more than the {MAX_EVENTS} that one run can count")
            }
            Self::NoCounter(select, allowed) => write!(
                f,
                "the event {select} needs {allowed}, and CPUID reports none; in a virtual \
                 machine, ask for a virtual PMU"
            ),
            Self::Merge => f.write_str(
                "Merge is not an event: ask for the FLOP event, and its Merge word is added",
            ),
            Self::NoEventFor(model, quantity) => {
                write!(f, "Rondo's table for {model} has no event for {quantity}")
            }
            Self::NoFlopEvents(model) => {
                if model.is_generic() {
                    write!(f, "Rondo does not know which events count FLOPs on {model}")?;
                } else {
                    write!(f, "{model} has no events that count FLOPs")?;
                }
                if model.is_haswell() {
                    f.write_str(" (event 0xC7 counts something else there)")?;
                }
                f.write_str("; count them exactly by stepping, with `rondo flops --source step`")
            }
            Self::PrecisionsTogether(model) => write!(
                f,
                "{model} counts single and double precision together; count flops instead, or \
                 tell them apart with --source step"
            ),
            Self::NotFlops => f.write_str("it does not count floating-point operations"),
            Self::MixedWidths => f.write_str(
                "it mixes instructions of different widths and cannot give FLOPs; count each \
                 width on its own",
            ),
            Self::CountsCycles => f.write_str(
                "with cmask, edge or invert it counts cycles, not operations; leave them out",
            ),
        }
    }
}

crate::impl_error!(Error);
