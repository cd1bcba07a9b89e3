//! `rondo event decode`.

use rondo_core::pmu::{Counter, EventSelect, Finding, Flags, Model, Vendor, diagnose};
use serde_json::json;

use super::{CpuArgs, for_perf, hex, meaning, own_event};
use crate::{Result, counting};

/// Explains an event or an event-select word, and why it would read zero
#[derive(clap::Args)]
pub(super) struct Args {
    /// The word, in hexadecimal: 0x6310C7. Or an event: fp_arith_inst_retired.scalar:u, r10c7
    #[arg(value_parser = word)]
    word: EventWord,
    /// The general counter that it was written for
    #[arg(long, value_name = "N", conflicts_with = "msr")]
    counter: Option<u8>,
    /// The register that it was written to, or that was read: 0x18A
    #[arg(long, value_name = "ADDRESS", value_parser = register)]
    msr: Option<(Vendor, Counter)>,
    #[command(flatten)]
    cpu: CpuArgs,
}

#[derive(Clone)]
enum EventWord {
    /// All the bits of the register.
    Bits(EventSelect),
    /// An event in any other spelling, whose word depends on the CPU.
    Event(String),
}

impl EventWord {
    /// An event has the word that `rondo event encode` would write for it.
    fn on(&self, model: &'static Model) -> Result<EventSelect> {
        match self {
            Self::Bits(select) => Ok(*select),
            Self::Event(text) => Ok(own_event(text, model)?.or_rings(Flags::USR).with(Flags::EN)),
        }
    }
}

/// Reads `0x6310C7`, `6310C7h`, `6310c7` or `0x0063_10C7`, and says whether the base was certain.
fn hexadecimal(text: &str) -> Option<(u64, bool)> {
    let text = text.trim().replace(['_', ' '], "").to_ascii_lowercase();
    let digits = text.strip_prefix("0x").or(text.strip_suffix('h')).unwrap_or(&text);
    Some((u64::from_str_radix(digits, 16).ok()?, !text.bytes().all(|byte| byte.is_ascii_digit())))
}

fn word(text: &str) -> std::result::Result<EventWord, String> {
    match (hexadecimal(text), text.trim().parse::<u64>()) {
        (Some((word, true)), _) => Ok(EventWord::Bits(EventSelect(word))),
        (Some((word, false)), Ok(decimal)) => {
            Err(format!("write 0x{word:X} if it is hexadecimal, or 0x{decimal:X} if it is decimal"))
        }
        _ if Model::all().any(|model| EventSelect::parse(text, model).is_ok()) => {
            Ok(EventWord::Event(text.to_owned()))
        }
        _ => Err("it is neither a word of up to 16 hexadecimal digits, as in 0x6310C7, nor one \
                  event of any CPU; `rondo event list` shows the names, and `rondo event encode` \
                  takes groups"
            .into()),
    }
}

/// No address of a counter is another's in the other base.
fn register(text: &str) -> std::result::Result<(Vendor, Counter), &'static str> {
    let readings = [hexadecimal(text).map(|(address, _)| address), text.trim().parse().ok()];
    let counter = |address: u64| Counter::from_msr(address.try_into().ok()?);
    readings.into_iter().flatten().find_map(counter).ok_or(
        "it is no counter's register: Intel selects at 0x186 + x and counts at 0xC1 + x, and AMD \
         has both from 0xC0010200",
    )
}

pub(super) fn run(args: &Args, json: bool) -> Result<()> {
    let has_register =
        |model: &'static Model| args.msr.is_none_or(|(vendor, _)| vendor == model.vendor());
    let reads = |model| has_register(model) && args.word.on(model).is_ok();
    let knows = |model: &'static Model| {
        let is_listed = |select| model.event(select).is_some() || model.weigh(select).is_ok();
        has_register(model) && args.word.on(model).is_ok_and(is_listed)
    };
    // A code is another event on another kind of core, so it is not a reason to leave a named one.
    let subject = match args.cpu.cpu.is_none() && Model::all().any(knows) {
        true => args.cpu.subject(knows),
        false => args.cpu.subject(reads),
    };
    // A name that this machine lacks can only be another CPU's.
    let subject = args.cpu.oldest(reads).filter(|_| !reads(subject.cpu.model)).unwrap_or(subject);
    let model = subject.cpu.model;
    if !has_register(model) {
        return Err(
            format!("that register is another vendor's, and {model} does not have it").into()
        );
    }
    let select = args.word.on(model)?;
    let counter = args.msr.map(|(_, counter)| counter).or(args.counter.map(Counter::General));
    let (zero, notes): (Vec<_>, Vec<_>) =
        diagnose(&subject.cpu, select, counter).partition(Finding::reads_zero);
    let [zero, notes] =
        [zero, notes].map(|found| found.iter().map(Finding::to_string).collect::<Vec<_>>());

    let name = model.event(select).map(|event| event.name);
    let flags: Vec<_> = select.flags().iter_names().map(|(name, _)| name).collect();
    let (counts, allowed) = (meaning(model, select), model.allowed(select).to_string());
    let counter = counter.map(|counter| {
        let [select, count] =
            [counter.select_msr(model.vendor()), counter.count_msr(model.vendor())];
        format!("{counter}: selected in MSR {}, read from MSR {}", hex(select), hex(count))
    });
    if json {
        return counting::print_json(json!({
            "cpu": subject.json(), "word": select.to_string(), "event": name, "code": hex(select.code()),
            "umask": hex(select.umask()), "cmask": select.cmask(), "flags": flags, "counts": counts,
            "perf": for_perf(model, select), "counters": allowed, "written_to": counter,
            "reads_zero": zero, "notes": notes,
        }));
    }
    subject.print();
    let fields = [
        ("word", select.to_string()),
        ("event", name.map_or_else(|| format!("not in Rondo's table for {model}"), str::to_owned)),
        (
            "fields",
            format!(
                "code {}, umask {}, cmask {}",
                hex(select.code()),
                hex(select.umask()),
                select.cmask()
            ),
        ),
        ("flags", flags.join(" ")),
        ("counts", counts),
        ("perf", for_perf(model, select).unwrap_or_default()),
        ("runs on", allowed),
        ("written to", counter.unwrap_or_default()),
    ];
    for (label, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
        println!("{label:12}{value}");
    }
    if !zero.is_empty() {
        println!("\nIt would read zero:");
        zero.iter().for_each(|reason| println!("- {reason}"));
    }
    counting::print_notes(&notes);
    Ok(())
}
