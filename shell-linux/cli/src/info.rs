//! `rondo info`.

use std::process::ExitCode;

use rondo::settings::Chosen;
use rondo_core::copy::{Copier, Method};
use rondo_core::runtime::Route;
use rondo_core::seam::Limits;
use rondo_core::settings::{Protocol, Settings};

use crate::args::{self, SettingsArgs};
use crate::table::{FormatArgs, Table};
use crate::{Result, run};

/// Prints the settings and where each value comes from, or how a message would travel
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Says which protocol a message of this size takes within a node, and which settings decide
    #[arg(long, value_parser = args::size)]
    size: Option<u64>,
    /// The ranks in the job, who share the room for eager messages
    #[arg(short = 'n', long, value_name = "N", default_value_t = 2, requires = "size", value_parser = run::ranks)]
    ranks: u32,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    output: FormatArgs,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let chosen = args.settings.load()?;
    let table = match args.size {
        Some(bytes) => journey(&chosen, bytes, args.ranks),
        None => all(&chosen),
    };
    table.print(args.output.format)?;
    Ok(ExitCode::SUCCESS)
}

fn all(chosen: &Chosen) -> Table {
    let mut table = Table::new(["setting", "value", "unit", "source", "meaning"]);
    for row in Settings::rows() {
        let (value, source) =
            (row.value(chosen.settings()).to_string(), chosen.source(row).to_string());
        table.push([row.name(), &value, row.unit(), &source, row.meaning()]);
    }
    table
}

/// Each decision that is made about a standard send of contiguous bytes, and the setting behind it.
fn journey(chosen: &Chosen, bytes: u64, ranks: u32) -> Table {
    let mut table = Table::new(["decision", "outcome", "setting", "value", "source"]);
    for (decision, outcome, name) in decisions(chosen.settings(), bytes, ranks) {
        let row = Settings::find(name).expect("a decision names a setting");
        let (value, source) =
            (row.value(chosen.settings()).to_string(), chosen.source(row).to_string());
        table.push([decision, &outcome, name, &value, &source]);
    }
    table
}

/// The limits between two ranks of a node.
pub(crate) fn limits(protocol: &Protocol) -> Limits {
    Limits::new(protocol.eager_limit, protocol.max_send_size as usize, protocol.single_copy_min)
}

/// The route of a standard send within a node, while the sender has all its credit.
pub(crate) fn route(settings: &Settings, bytes: u64, ranks: u32) -> Route {
    let limits = limits(&settings.protocol);
    match settings.protocol.synchronous_sends {
        true => Route::rendezvous(bytes, &limits),
        false => Route::choose(bytes, &limits, settings.memory.eager_share(ranks)),
    }
}

fn decisions(
    settings: &Settings,
    bytes: u64,
    ranks: u32,
) -> Vec<(&'static str, String, &'static str)> {
    let protocol = &settings.protocol;
    let (limits, route) = (limits(protocol), route(settings, bytes, ranks));
    let eager = matches!(route, Route::Eager | Route::EagerFragments);
    let decider = match protocol.synchronous_sends {
        true => "synchronous_sends",
        false if eager || bytes > limits.eager => "eager_limit",
        false => "eager_memory",
    };
    let mut decisions =
        vec![("protocol", if eager { "eager" } else { "rendezvous" }.into(), decider)];
    if route == Route::SingleCopy {
        decisions.push(("transfer", "single copy".into(), "single_copy_min"));
        return decisions;
    }
    if !eager {
        decisions.push(("transfer", "pipelined, two copies".into(), "single_copy_min"));
    }
    let fragments = bytes.div_ceil(limits.fragment as u64).max(1);
    decisions.push(("fragments", fragments.to_string(), "max_send_size"));
    let place =
        if bytes <= protocol.inline_limit { "beside the header" } else { "in the bulk space" };
    decisions.push(("payload", place.into(), "inline_limit"));
    let (copier, len) = (Copier::new(protocol), bytes.min(limits.fragment as u64));
    for (decision, total) in [("copy in", 0), ("copy out", bytes)] {
        let (method, setting) = match copier.method(len as usize, total) {
            Method::Words => ("word moves", "copy_vector_min"),
            Method::String => ("rep movsb", "copy_string_min"),
            Method::Stream => ("past the cache", "copy_stream_min"),
            _ => ("vector loop", "copy_vector_min"),
        };
        decisions.push((decision, method.into(), setting));
    }
    if protocol.far_latency.is_some() && len >= protocol.copy_far_min {
        decisions.push(("copy in, far peer", "past the cache".into(), "copy_far_min"));
    }
    decisions
}
