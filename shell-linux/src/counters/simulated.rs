//! Counting on a hybrid CPU, with files in the place of sysfs and a model of the kernel's events.

use std::cell::{Cell, RefCell};
use std::os::unix::fs::FileExt;
use std::{fs, io};

use perf_event_open_sys::bindings::perf_event_attr;
use rondo_core::pmu::{CoreKind, Cpu, Reading, Source};

use super::Count::{self, AtLeast, Exact, Scaled, Unavailable};
use super::meter::Counters;
use super::msr::Msr;
use super::perf::{OpenEvent, Perf};
use super::pmu::CorePmu;
use super::{Metric, Setup};

/// The PMUs' types.
const P: u32 = 4;
const E: u32 = 10;
const LOW_POWER: u32 = 11;

const TWO_KINDS: [(&str, u32, &str); 2] = [("cpu_core", P, "0-3"), ("cpu_atom", E, "4-7,9")];

fn find(cpu: &str, listed: &[(&str, u32, &str)]) -> io::Result<Vec<CorePmu>> {
    let devices = tempfile::tempdir()?;
    for (name, perf_type, cpus) in listed {
        let folder = devices.path().join(name);
        fs::create_dir(&folder)?;
        fs::write(folder.join("type"), format!("{perf_type}\n"))?;
        fs::write(folder.join("cpus"), format!("{cpus}\n"))?;
    }
    CorePmu::find(devices.path(), Cpu::named(cpu).unwrap())
}

pub(super) fn setup(pmus: Vec<CorePmu>, source: Source, list: &str) -> Setup {
    let model = pmus[0].cpu.of_kind(CoreKind::Efficiency).model;
    let metrics = Metric::parse_list(list, model).unwrap();
    Setup::with_source(pmus, source, &metrics, "", |_, _| Ok(())).unwrap()
}

/// A thread that does one instruction and one 256-bit addition of doubles in each unit of time.
#[derive(Default)]
struct SimulatedThread {
    /// Its stays so far: the type of the cores' PMU, and for how long.
    stays: RefCell<Vec<(u32, u64)>>,
    /// Whether the events that are not pinned have a counter for only half of the time.
    is_multiplexed: bool,
    /// How often an event was read while the thread was on another kind of core.
    reads_from_afar: Cell<u32>,
}

impl OpenEvent for (&SimulatedThread, perf_event_attr) {
    fn total(&mut self) -> io::Result<Reading> {
        let (thread, event) = self;
        let stays = thread.stays.borrow();
        let is_afar = stays.last().is_some_and(|(pmu, _)| *pmu != event.type_);
        thread.reads_from_afar.set(thread.reads_from_afar.get() + u32::from(is_afar));
        let here: u64 = stays.iter().filter(|stay| stay.0 == event.type_).map(|stay| stay.1).sum();
        let running = if thread.is_multiplexed && event.pinned() == 0 { here / 2 } else { here };
        let rate = match (event.type_, event.config) {
            (_, 0xc0) | (P, 0x10c7 | 0x18c7) => 1,
            (E | LOW_POWER, 0x1c8 | 0x3c8) => 4,
            (P, 0x1c7 | 0x3c7 | 0x4c7 | 0x20c7) => 0,
            other => panic!("{other:x?} counts something else"),
        };
        Ok(Reading {
            value: rate * running,
            enabled: stays.iter().map(|stay| stay.1).sum(),
            running,
        })
    }
}

impl SimulatedThread {
    /// The counts after `stays`, with a reading after each.
    fn run(&self, setup: &Setup, stays: &[(u32, u64)]) -> Vec<Count> {
        let mut perf = Perf::open(setup, |event| Ok((self, event))).unwrap();
        let mut readings = vec![Reading::default(); setup.readings()];
        for stay in stays {
            self.stays.borrow_mut().push(*stay);
            perf.read(&mut readings).unwrap();
        }
        setup.counts(&readings)
    }
}

#[test]
fn a_thread_is_counted_on_every_kind_of_core() {
    let listed = [TWO_KINDS[0], TWO_KINDS[1], ("cpu_lowpower", LOW_POWER, "10-11")];
    let list = "instructions,flops,cpu_atom/instructions/";
    let setup = setup(find("arrowlake-e", &listed).unwrap(), Source::Perf, list);
    let stays = [(P, 600), (E, 200), (E, 100), (LOW_POWER, 40), (P, 60)];
    assert_eq!(
        SimulatedThread::default().run(&setup, &stays),
        [Exact(1000), Exact(4000), Exact(300)]
    );
    let multiplexed = SimulatedThread { is_multiplexed: true, ..SimulatedThread::default() };
    assert_eq!(multiplexed.run(&setup, &stays), [Scaled(1000), Scaled(4000), Scaled(300)]);
    assert!(setup.columns.iter().all(|column| column.caveat.is_none()));
}

#[test]
fn time_on_cores_that_cannot_count_it_makes_a_lower_bound() {
    let setup = setup(find("alderlake", &TWO_KINDS).unwrap(), Source::Perf, "flops-double,r10c7");
    let run = |stays| SimulatedThread::default().run(&setup, stays);
    assert_eq!(run(&[(P, 100)]), [Exact(400), Exact(100)]);
    assert_eq!(run(&[(P, 100), (E, 900)]), [AtLeast(400), AtLeast(100)]);
    assert_eq!(run(&[(E, 100)]), [Unavailable; 2]);
    assert!(setup.columns[0].caveat.as_ref().unwrap().starts_with("only CPUs 0-3 count it"));
}

#[test]
fn a_thread_that_stays_on_one_kind_stops_reading_the_other() {
    let setup = setup(find("meteorlake", &TWO_KINDS).unwrap(), Source::Perf, "instructions");
    let thread = SimulatedThread::default();
    assert_eq!(thread.run(&setup, &[(E, 10); 50]), [Exact(500)]);
    assert_eq!(thread.reads_from_afar.get(), 2);
}

#[test]
fn each_cpu_gets_the_register_writes_of_its_own_kind() {
    let setup = setup(find("meteorlake", &TWO_KINDS).unwrap(), Source::Msr, "flops-double");
    let devices = tempfile::tempdir().unwrap();
    let files = [3, 9].map(|cpu| {
        fs::create_dir(devices.path().join(cpu.to_string())).unwrap();
        let file = fs::File::create_new(devices.path().join(format!("{cpu}/msr"))).unwrap();
        file.set_len(0x500).unwrap();
        file
    });
    let mut msr = Msr::start(devices.path(), &setup, &[3, 9]).unwrap();
    // Registers overlap in a file, so only the first byte of each is its own: the event code.
    let codes = files.each_ref().map(|file| {
        let mut code = [0];
        file.read_exact_at(&mut code, 0x186).unwrap();
        file.write_all_at(&[21], 0xc1).unwrap();
        code[0]
    });
    assert_eq!(codes, [0xc7, 0xc8]);
    let mut readings = vec![Reading::default(); setup.readings()];
    msr.read(&mut readings).unwrap();
    assert_eq!(setup.counts(&readings), [Exact(42)]);
    let error = Msr::start(devices.path(), &setup, &[8]).err().unwrap();
    assert_eq!(error.to_string(), "no PMU lists CPU 8");
}

#[test]
fn sysfs_says_which_pmus_there_are() {
    let types = |listed| {
        let pmus = find("alderlake", listed).unwrap();
        pmus.iter().map(|pmu| pmu.perf_type).collect::<Vec<_>>()
    };
    assert_eq!(types(&TWO_KINDS), [P, E]);
    assert_eq!(types(&[("cpu_core", 8, "0-3"), ("cpu_atom", E, "")]), [8]);
    assert_eq!(types(&[("cpu", 4, "")]), [4]);
    let error = find("alderlake", &[("cpu_core", P, "all")]).unwrap_err().to_string();
    assert!(error.ends_with("cpu_core/cpus: `all` cannot be understood"), "{error}");
    let plain = setup(find("broadwell", &[]).unwrap(), Source::Perf, "cpu_atom/r10c7/");
    assert_eq!(plain.columns[0].unavailable.as_deref(), Some("this machine has no such PMU"));
}
