//! The parameters and variables by which other launchers are told where to put ranks.

use std::collections::BTreeMap;
use std::env;

use rondo::settings::{MCA_PREFIX, mca_counterpart};

use crate::Result;
use crate::launch::App;
use crate::launch::placement::PlacementOptions;

/// How the names begin of the variables that are read here.
const PREFIXES: [&str; 5] = [MCA_PREFIX, "PRTE_MCA_", "HYDRA_", "I_MPI_", "OMP_"];
const NO_COUNTERPART: &str = "Rondo cannot place ranks in that way; see --map-by, --bind-to and -f";

pub(super) fn warn_of_ignored(parameter: &str) {
    eprintln!("rondo: warning: {parameter} has no counterpart, and is ignored");
}

fn is_off(value: &str) -> bool {
    ["0", "no", "off", "false", "disable"].iter().any(|off| off.eq_ignore_ascii_case(value.trim()))
}

/// Applies a parameter of `--mca`, unless it has nothing to do with placement.
pub(super) fn apply_mca(to: &mut PlacementOptions, name: &str, value: &str) -> Option<Result<()>> {
    let mut modifier = |on, off| to.map_by(if is_off(value) { off } else { on });
    Some(match &*name.replace("_default_", "_base_") {
        "rmaps_base_oversubscribe" => modifier(":oversubscribe", ""),
        "rmaps_base_no_oversubscribe" => modifier(":nooversubscribe", ""),
        "hwloc_base_use_hwthreads_as_cpus" => modifier(":hwtcpus", ""),
        "hwloc_base_report_bindings" => modifier(":display", ""),
        "rmaps_base_mapping_policy" | "mapby" => to.map_by(value),
        "rmaps_base_ranking_policy" | "rankby" => to.rank_by(value),
        "hwloc_base_binding_policy" | "bindto" => to.bind_to(value),
        "rmaps_base_inherit" => return None,
        name if [
            "rmaps",
            "hwloc",
            "hostfile",
            "rankfile",
            "dash_host",
            "paffinity",
            "set_slots",
        ]
        .iter()
        .any(|part| name.contains(part)) =>
        {
            Err(NO_COUNTERPART.into())
        }
        _ => return None,
    })
}

/// The same for a variable, among `all` that the ranks will have.
fn apply_variable(
    to: &mut PlacementOptions,
    name: &str,
    all: &BTreeMap<String, String>,
) -> Option<Result<()>> {
    let value = &*all[name];
    if let Some(name) = name.strip_prefix(MCA_PREFIX).or(name.strip_prefix("PRTE_MCA_")) {
        return apply_mca(to, name, value);
    }
    Some(match name {
        "HYDRA_BINDING" => to.bind_to(value),
        "HYDRA_MAPPING" => to.map_by(value),
        "I_MPI_PERHOST" => to.set_per_node(value),
        "I_MPI_PIN" if is_off(value) => to.bind_to("none"),
        "I_MPI_PIN_DOMAIN" if all.get("I_MPI_PIN").is_some_and(|it| is_off(it)) => Ok(()),
        "I_MPI_PIN_DOMAIN" => intel_domain(to, &value.to_lowercase(), all.get("OMP_NUM_THREADS")),
        "HYDRA_HOST_FILE"
        | "I_MPI_HYDRA_HOST_FILE"
        | "I_MPI_PIN_CELL"
        | "I_MPI_PIN_ORDER"
        | "I_MPI_PIN_PROCESSOR_LIST"
        | "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST" => Err(NO_COUNTERPART.into()),
        _ => return None,
    })
}

fn intel_domain(to: &mut PlacementOptions, domain: &str, threads: Option<&String>) -> Result<()> {
    match (domain.strip_suffix(":compact").unwrap_or(domain), threads) {
        ("auto", _) => Ok(()),
        ("omp", Some(threads)) => to.bind_to(&format!("hwthread:{threads}")),
        ("omp" | "node", _) => to.bind_to("none"),
        (kind @ ("core" | "socket" | "numa"), _) => to.bind_to(kind),
        (cache @ ("cache1" | "cache2" | "cache3"), _) => {
            to.bind_to(&format!("l{}cache", &cache[5..]))
        }
        (size, _) if size.parse::<u32>().is_ok() => to.bind_to(&format!("hwthread:{size}")),
        _ => Err(NO_COUNTERPART.into()),
    }
}

/// What the variables of the ranks ask for. One that cannot be honoured is refused if the command line
/// has it. If it is inherited, as from a site's module, it gets a warning.
pub(super) fn read_variables(apps: &[App]) -> Result<PlacementOptions> {
    let given = || apps.iter().flat_map(|app| &app.variables);
    let texts = env::vars_os().chain(given().cloned()).filter_map(|(name, value)| {
        let name = name.into_string().ok()?;
        PREFIXES.iter().any(|it| name.starts_with(it)).then_some((name, value.into_string().ok()?))
    });
    let (all, mut placement) = (BTreeMap::from_iter(texts), PlacementOptions::default());
    for name in all.keys().filter(|name| !all[*name].is_empty()) {
        let is_given = given().any(|(own, _)| own == &**name);
        let value = |app: &App| app.program().variable(name);
        match apply_variable(&mut placement, name, &all) {
            Some(_) if apps.iter().any(|app| value(app) != value(&apps[0])) => {
                return Err(format!("{name} holds for the whole job: set it with -genv").into());
            }
            Some(Ok(())) => {}
            Some(Err(error)) if is_given => return Err(format!("{name}: {error}").into()),
            Some(Err(error)) => eprintln!("rondo: warning: {name} is ignored: {error}"),
            None if name
                .strip_prefix(MCA_PREFIX)
                .is_some_and(|it| mca_counterpart(it).is_none()) =>
            {
                warn_of_ignored(name);
            }
            None => {}
        }
    }
    Ok(placement)
}
