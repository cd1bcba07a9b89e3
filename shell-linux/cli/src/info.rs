//! `rondo info`.

use std::process::ExitCode;
use std::time::Instant;

use rondo::settings::Chosen;
use rondo_core::copy::{Copier, Method};
use rondo_core::cpu::Simd;
use rondo_core::runtime::Route;
use rondo_core::seam::Limits;
use rondo_core::settings::{Protocol, Settings, ShowBytes, Transports};
use rondo_core::shm::FarLatency;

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
    /// Says what the settings that follow the processor come to on this one
    #[arg(long, conflicts_with = "size")]
    processor: bool,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    output: FormatArgs,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let chosen = args.settings.load()?;
    let table = match args.size {
        Some(bytes) => explain(&chosen, decisions(chosen.settings(), bytes, args.ranks)),
        None if args.processor => {
            explain(&chosen, processor_decisions(&chosen.settings().protocol))
        }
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

/// Each decision, and the setting behind it.
fn explain(chosen: &Chosen, decisions: Vec<Decision>) -> Table {
    let mut table = Table::new(["decision", "outcome", "setting", "value", "source"]);
    for (decision, outcome, name) in decisions {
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
    route_within(&limits(&settings.protocol), settings, bytes, ranks)
}

fn route_within(limits: &Limits, settings: &Settings, bytes: u64, ranks: u32) -> Route {
    match settings.protocol.synchronous_sends {
        true => Route::rendezvous(bytes, limits),
        false => Route::choose(bytes, limits, settings.memory.eager_share(ranks)),
    }
}

/// Whether a route is eager, and the setting that decides so. `limit` names that of `limits.eager`.
fn protocol_decision(
    settings: &Settings,
    route: Route,
    (limits, limit): (&Limits, &'static str),
    bytes: u64,
) -> Decision {
    let eager = is_eager(route);
    let decider = match settings.protocol.synchronous_sends {
        true => "synchronous_sends",
        false if eager || bytes > limits.eager => limit,
        false => "eager_memory",
    };
    ("protocol", if eager { "eager" } else { "rendezvous" }.into(), decider)
}

fn is_eager(route: Route) -> bool {
    matches!(route, Route::Eager | Route::EagerFragments)
}

/// What is decided, the outcome, and the setting behind it.
type Decision = (&'static str, String, &'static str);

/// What is taken from the processor's own report, or from a measurement.
fn processor_decisions(protocol: &Protocol) -> Vec<Decision> {
    let (copier, epoch) = (Copier::new(protocol), Instant::now());
    let from = |method| {
        copier.threshold(method).map_or("never".into(), |it| format!("from {}", ShowBytes(it)))
    };
    let vectors = Simd::best().min(protocol.instruction_set.unwrap_or(Simd::Avx512));
    let far = FarLatency::new(protocol).get(|| Some(epoch.elapsed().as_nanos() as u64));
    let far_setting = if far == protocol.far_latency { "far_latency" } else { "far_percent" };
    vec![
        ("vector instructions", format!("{vectors:?}").to_lowercase(), "instruction_set"),
        ("rep movsb", from(Method::String), "copy_string_min"),
        ("past the cache", from(Method::Stream), "copy_stream_min"),
        ("far peer", far.map_or("never".into(), |it| format!("from {it} ns")), far_setting),
    ]
}

/// Those about a standard send of contiguous bytes.
fn decisions(settings: &Settings, bytes: u64, ranks: u32) -> Vec<Decision> {
    if settings.network.transport == Transports::Network {
        return network_decisions(settings, bytes, ranks);
    }
    let protocol = &settings.protocol;
    let (limits, route) = (limits(protocol), route(settings, bytes, ranks));
    let mut decisions = vec![protocol_decision(settings, route, (&limits, "eager_limit"), bytes)];
    if route == Route::SingleCopy {
        decisions.push(("transfer", "single copy".into(), "single_copy_min"));
        return decisions;
    }
    if !is_eager(route) {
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

/// The same under `transport=network`, for a provider that can carry a whole fragment.
fn network_decisions(settings: &Settings, bytes: u64, ranks: u32) -> Vec<Decision> {
    let network = &settings.network;
    let fragment = network.network_fragment as usize;
    let limits = Limits::new(network.network_eager_limit, fragment, network.network_direct_min);
    let route = route_within(&limits, settings, bytes, ranks);
    let fragments = bytes.div_ceil(limits.fragment as u64).max(1);
    let mut decisions = vec![
        ("transport", "network".into(), "transport"),
        protocol_decision(settings, route, (&limits, "network_eager_limit"), bytes),
        match route {
            Route::SingleCopy => ("transfer", "remote read".into(), "network_direct_min"),
            _ => ("fragments", fragments.to_string(), "network_fragment"),
        },
    ];
    if (limits.eager + 1..=network.over_tcp().network_eager_limit).contains(&bytes) {
        decisions.push(("protocol over TCP", "eager".into(), "tcp_eager_limit"));
    }
    decisions
}
