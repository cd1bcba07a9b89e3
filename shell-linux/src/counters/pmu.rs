//! The machine's PMUs: one, or on a hybrid CPU one for each kind of core.

use std::ops::RangeInclusive;
use std::path::Path;
use std::{fs, io};

use perf_event_open_sys::bindings::PERF_TYPE_RAW;
use rondo_core::pmu::{CoreKind, Cpu, Error, EventSelect, Formula, Quantity};

use super::Metric;

/// Where Linux lists the PMUs.
pub(super) const DEVICES: &str = "/sys/bus/event_source/devices";

/// The counters of all the cores of one kind.
#[derive(Clone, Debug)]
pub(super) struct CorePmu {
    pub cpu: Cpu,
    /// Which cores it counts, if the CPU is hybrid.
    kind: Option<CoreKind>,
    /// The number by which `perf_event_open` knows it.
    pub perf_type: u32,
    /// The hardware threads of those cores.
    threads: Vec<RangeInclusive<usize>>,
}

impl CorePmu {
    /// The PMU of a CPU whose cores are all alike.
    pub fn only(cpu: Cpu) -> Self {
        Self { cpu, kind: None, perf_type: PERF_TYPE_RAW, threads: vec![0..=usize::MAX] }
    }

    /// The PMUs that `devices` lists for the CPU `host`, that of the P-cores first. There is always
    /// one at least.
    pub fn find(devices: &Path, host: Cpu) -> io::Result<Vec<Self>> {
        let mut found = Vec::new();
        for &kind in CoreKind::ALL {
            let folder = devices.join(kind.pmu());
            if !folder.exists() {
                continue;
            }
            let perf_type = read(&folder.join("type"), |text| text.parse().ok())?;
            let threads = read(&folder.join("cpus"), parse_threads)?;
            // A kind whose cores are all offline has an empty list.
            if !threads.is_empty() {
                found.push(Self { cpu: host.of_kind(kind), kind: Some(kind), perf_type, threads });
            }
        }
        Ok(if found.is_empty() { vec![Self::only(host)] } else { found })
    }

    /// Whether it counts the hardware thread that Linux calls CPU `thread`.
    pub fn has(&self, thread: usize) -> bool {
        self.threads.iter().any(|range| range.contains(&thread))
    }

    /// Its hardware threads as `taskset -c` takes them.
    pub fn thread_list(&self) -> String {
        let show = |range: &RangeInclusive<usize>| format!("{}-{}", range.start(), range.end());
        self.threads.iter().map(show).collect::<Vec<_>>().join(",")
    }

    /// The event that counts instructions, which every PMU has.
    pub fn instructions(&self) -> EventSelect {
        let formula = Formula::measuring(self.cpu.model, Quantity::Instructions);
        formula.expect("every model counts instructions").terms()[0].select
    }

    /// The events and weights with which it counts `metric`. There are none if the metric is
    /// another PMU's by name.
    pub fn terms(&self, metric: &Metric) -> Result<Vec<(EventSelect, u8)>, Error> {
        let model = self.cpu.model;
        let select = match (metric, self.kind) {
            (Metric::Portable(quantity), _) => {
                let formula = Formula::measuring(model, *quantity)?;
                return Ok(formula.terms().iter().map(|term| (term.select, term.weight)).collect());
            }
            (Metric::Event(text, select), Some(kind)) => {
                // A caller may have made the metric with a name of its own.
                let is_label = Metric::event(text, model).is_err();
                let text = if is_label { &select.to_string() } else { text };
                EventSelect::parse_for_kind(text, model, kind)?
            }
            (Metric::Event(text, select), None) => {
                let is_own = |kind| model.of_kind(kind) == Some(model);
                CoreKind::named_by(text).is_none_or(is_own).then_some(*select)
            }
        };
        Ok(select.map(|select| (select, 1)).into_iter().collect())
    }
}

fn read<T>(file: &Path, parse: impl Fn(&str) -> Option<T>) -> io::Result<T> {
    let failure = |why| io::Error::other(format!("{}: {why}", file.display()));
    let text = fs::read_to_string(file).map_err(|error| failure(error.to_string()))?;
    parse(text.trim()).ok_or_else(|| failure(format!("`{}` cannot be understood", text.trim())))
}

/// Reads a list such as `0-7,12`.
fn parse_threads(list: &str) -> Option<Vec<RangeInclusive<usize>>> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    list.split_terminator(',').map(range).collect()
}
