//! `rondo event`.

mod decode;
mod encode;
mod list;
mod selftest;

use std::process::ExitCode;

use rondo_core::pmu::{CoreKind, Cpu, Error, EventSelect, Model};
use serde_json::{Value, json};

use crate::{Result, counting};

/// Lists, encodes and decodes the events of performance counters, and checks the counters
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: EventCommand,
    /// Prints JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum EventCommand {
    List(list::Args),
    Encode(encode::Args),
    Decode(decode::Args),
    Selftest(selftest::Args),
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    match args.action {
        EventCommand::List(list) => list::run(&list, args.json)?,
        EventCommand::Encode(encode) => encode::run(&encode, args.json)?,
        EventCommand::Decode(decode) => decode::run(&decode, args.json)?,
        EventCommand::Selftest(selftest) => return selftest::run(&selftest, args.json),
    }
    Ok(ExitCode::SUCCESS)
}

#[derive(clap::Args)]
struct CpuArgs {
    /// The CPU, such as broadwell, zen3 or "Xeon E5-2680 v4" [default: this machine's]
    #[arg(long, value_name = "NAME", value_parser = counting::model)]
    cpu: Option<&'static Model>,
    /// The CPU has Hyper-Threading off, which gives some Intel CPUs more counters
    #[arg(long, requires = "cpu")]
    no_smt: bool,
}

/// The CPU that an answer is about.
struct TargetCpu {
    cpu: Cpu,
    /// Why it is this one.
    chosen: &'static str,
}

impl CpuArgs {
    /// The named CPU, or else this one. A question that only another vendor's CPUs can answer is
    /// taken to be about the oldest model for which `fits` holds.
    fn subject(&self, fits: impl Fn(&'static Model) -> bool) -> TargetCpu {
        let typical = |model, chosen| TargetCpu { cpu: Cpu::typical(model, !self.no_smt), chosen };
        if let Some(model) = self.cpu {
            let others = CoreKind::ALL.iter().filter_map(|kind| model.of_kind(*kind));
            let model = [model].into_iter().chain(others).find(|of| fits(of)).unwrap_or(model);
            return typical(
                model,
                if self.no_smt { "one thread a core" } else { "two threads a core" },
            );
        }
        // Of a hybrid CPU the P-cores come first, wherever this thread happens to run.
        let mut kinds = CoreKind::ALL.iter().map(|kind| Cpu::host().of_kind(*kind));
        let first = Cpu::host().of_kind(CoreKind::Performance);
        let host = kinds.find(|cpu| fits(cpu.model)).unwrap_or(first);
        let is_kin =
            |model: &Model| model.vendor() == host.model.vendor() && !host.model.is_generic();
        let stays = fits(host.model) || Model::all().any(|model| is_kin(model) && fits(model));
        match self.oldest(fits).filter(|_| !stays) {
            Some(oldest) => oldest,
            None if host.general > 0 => TargetCpu { cpu: host, chosen: "this machine" },
            None => {
                let mut subject =
                    typical(host.model, "this machine, whose CPUID hides its counters");
                subject.cpu.signature = host.signature;
                subject
            }
        }
    }

    /// The oldest model for which `fits` holds, unless a CPU was named.
    fn oldest(&self, fits: impl Fn(&'static Model) -> bool) -> Option<TargetCpu> {
        let model = Model::all().find(|model| self.cpu.is_none() && fits(model))?;
        let cpu = Cpu::typical(model, !self.no_smt);
        Some(TargetCpu { cpu, chosen: "the oldest CPU that fits; --cpu names another" })
    }
}

impl TargetCpu {
    fn print(&self) {
        let Cpu { model, general, fixed, .. } = self.cpu;
        println!("CPU: {model}, {general} general and {fixed} fixed counters ({})\n", self.chosen);
    }

    fn json(&self) -> Value {
        let cpu = &self.cpu;
        json!({
            "name": cpu.model.name,
            "title": cpu.model.title,
            "chosen": self.chosen,
            "general_counters": cpu.general,
            "fixed_counters": cpu.fixed,
            "cpuid": cpu.signature.map(|found| {
                json!({ "family": found.family, "model": found.model, "stepping": found.stepping })
            }),
        })
    }
}

/// Reads an event of `model`, unless it names the PMU of another kind of core.
fn own_event(text: &str, model: &'static Model) -> Result<EventSelect> {
    if let Some(kind) = CoreKind::named_by(text).filter(|kind| model.of_kind(*kind) != Some(model))
    {
        return Err(format!("`{text}`: {} is not the PMU of {model}", kind.pmu()).into());
    }
    EventSelect::parse(text, model).map_err(|error| {
        let other = Model::all().find(|other| EventSelect::parse(text, other).is_ok());
        let hint = other.map(|other| format!(". --cpu {} has it", other.name));
        format!("`{text}`: {error}{}", hint.unwrap_or_default()).into()
    })
}

/// What one count of `select` stands for, as far as Rondo knows.
fn meaning(model: &'static Model, select: EventSelect) -> String {
    match model.weigh(select) {
        Ok(weight) if weight.flops == 1 => format!("1 FLOP, {} precision", weight.precision),
        Ok(weight) => format!("{} FLOPs, {} precision", weight.flops, weight.precision),
        Err(Error::MixedWidths) => "instructions of mixed widths: no FLOPs".to_owned(),
        Err(_) => {
            let quantity = model.event(select).and_then(|event| event.quantity());
            quantity.map_or("", |quantity| quantity.name()).to_owned()
        }
    }
}

/// The event as `perf stat -e` takes it, if it does.
fn for_perf(model: &'static Model, select: EventSelect) -> Option<String> {
    model.perf_config(select).ok().map(|config| format!("r{config:x}"))
}

fn hex(number: impl Into<u64>) -> String {
    format!("0x{:X}", number.into())
}
