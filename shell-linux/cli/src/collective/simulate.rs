//! `rondo simulate`.

use std::process::ExitCode;

use rondo_core::schedule::{Collective, Plan};
use rondo_core::settings::Collectives;
use rondo_sim::case::Case;
use rondo_sim::cost::{self, Link, Model, Prediction};
use serde_json::Value;

use super::{CallArgs, collective, forcing};
use crate::table::{FormatArgs, Table};
use crate::{Result, args};

/// Predicts the time of a collective call from what the engine does in it
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The collective, such as bcast or MPI_Allreduce
    #[arg(value_parser = collective)]
    collective: Collective,
    /// The sizes of the message or vector, or of one rank's block, such as 8,64K
    #[arg(long, value_name = "SIZES", default_value = "8", value_delimiter = ',', value_parser = args::size)]
    bytes: Vec<u64>,
    /// The algorithms to compare, such as binomial,two-level; auto is the one that a job would get
    #[arg(long, value_name = "NAMES", default_value = "auto", value_delimiter = ',')]
    algorithm: Vec<String>,
    /// Compares all the algorithms that can apply
    #[arg(long, conflicts_with = "algorithm")]
    all: bool,
    #[command(flatten)]
    call: CallArgs,
    #[command(flatten)]
    output: FormatArgs,
    #[command(flatten)]
    times: Times,
}

/// A flag for each parameter of the model, with its name and its default.
macro_rules! times {
    ($($(#[doc = $help:literal])+ $name:ident: $type:ty as $value:literal,)*) => {
        #[derive(clap::Args)]
        #[command(next_help_heading = "The model's times, in nanoseconds")]
        struct Times {
            $(
                $(#[doc = $help])+
                #[arg(long, value_name = $value, default_value_t = Model::default().$name)]
                $name: $type,
            )*
        }

        impl Times {
            fn model(&self) -> Model {
                let mut model = Model::default();
                $(model.$name = self.$name;)*
                model
            }
        }
    };
}

times! {
    /// Between ranks that share a cache: latency, overhead, gap and time per byte
    intra: Link as "L,o,g,G",
    /// The same between two caches of a NUMA node
    inter_cache: Link as "L,o,g,G",
    /// The same between two NUMA nodes of a socket
    inter_numa: Link as "L,o,g,G",
    /// The same between two sockets
    inter_socket: Link as "L,o,g,G",
    /// The same between nodes
    inter: Link as "L,o,g,G",
    /// Reducing a byte
    reduce_per_byte: f64 as "NS",
    /// Copying a byte within a rank, or into the transport
    copy_per_byte: f64 as "NS",
    /// A full fence
    fence: f64 as "NS",
    /// A copy or a reduction, besides its bytes
    step: f64 as "NS",
    /// A request, which a replay does without
    request: f64 as "NS",
    /// Starting and ending a call that is not replayed
    run: f64 as "NS",
    /// Handing a byte to one of its many readers
    shared_per_byte: f64 as "NS",
    /// The kernel's single copy, besides its bytes
    single_copy: f64 as "NS",
    /// What the kernel's single copy adds for each byte
    single_copy_per_byte: f64 as "NS",
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let (collective, chosen) = (args.collective, args.call.chosen()?);
    let model = args.times.model().with_settings(chosen.settings());
    let standing = &chosen.settings().collectives;
    let names: Vec<&str> = match args.all {
        true => collective.options().algorithms.iter().map(|algorithm| algorithm.name()).collect(),
        false => args.algorithm.iter().map(|name| name.trim()).collect(),
    };
    let settings = |name: &&str| match name.eq_ignore_ascii_case("auto") {
        true => Ok(standing.clone()),
        false => forcing(&chosen, collective, name),
    };
    let trials = names.iter().map(settings).collect::<Result<Vec<_>>>()?;

    let mut table = Table::new(COLUMNS);
    for &bytes in if collective == Collective::Barrier { &[0] } else { &args.bytes[..] } {
        let mut case = args.call.case(collective, bytes, standing)?;
        // One set of times for the inside of a node means that all its ranks are alike.
        if case.pieces.is_empty() && model.intra == Model::default().intra {
            case.share(cost::SHARING);
        }
        let calls = case.calls()?;
        let root = calls.call(case.root).ok_or("the root makes no call")?;
        for (name, settings) in names.iter().zip(&trials) {
            let variant = Plan::select(&root, settings).variant(collective);
            let outcome = match Plan::obstacle(&root, settings) {
                Some(need) => Err(format!("it needs {need}")),
                None => predict(&model, &case, settings)?,
            };
            match outcome {
                Ok(prediction) => {
                    let selected = variant == Plan::select(&root, standing).variant(collective);
                    table.push(row(bytes, variant.method().to_string(), selected, prediction));
                }
                Err(why) if args.all => eprintln!("rondo: no {name} at {bytes} bytes: {why}"),
                Err(why) => return Err(format!("cannot simulate {name}: {why}").into()),
            }
        }
    }
    table.print(args.output.format)?;
    Ok(ExitCode::SUCCESS)
}

/// The inner error is one that another algorithm might not have.
fn predict(
    model: &Model,
    case: &Case,
    settings: &Collectives,
) -> Result<std::result::Result<Prediction, String>> {
    match rondo_loops::predict(model, case, settings) {
        Err(error @ cost::Error::TooLong) => Ok(Err(error.to_string())),
        outcome => Ok(Ok(outcome?)),
    }
}

const COLUMNS: [&str; 10] = [
    "bytes",
    "algorithm",
    "selected",
    "microseconds",
    "intra messages",
    "intra bytes",
    "inter messages",
    "inter bytes",
    "most packets",
    "most fences",
];

fn row(bytes: u64, algorithm: String, selected: bool, prediction: Prediction) -> [Value; 10] {
    let Prediction { nanoseconds, intra, inter, most, .. } = prediction;
    let total = |bytes: u128| u64::try_from(bytes).map_or((bytes as f64).into(), Value::from);
    [
        bytes.into(),
        algorithm.into(),
        if selected { "yes" } else { "no" }.into(),
        (nanoseconds.round() / 1e3).into(),
        intra.messages.into(),
        total(intra.bytes),
        inter.messages.into(),
        total(inter.bytes),
        most.packets.into(),
        most.fences.into(),
    ]
}
