//! The profile of this process, which its threads add to.

use std::collections::BTreeMap;
use std::path::{self, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;
use std::{fs, io};

use rondo_core::pmu::{Cpu, Source};
use rondo_core::settings::Profile;

use super::stored::{self, Cost};
use super::totals::{Activity, CallTotals, Overhead, PHASES, Spent, Totals, class_limit};
use crate::counters::{Count, Meter, Metric, Setup, Usage, ticks};
use crate::thread::lock;

static PROFILE: OnceLock<ProcessProfile> = OnceLock::new();

pub(super) struct ProcessProfile {
    pub settings: Profile,
    pub setup: Setup,
    rank: u32,
    size: u32,
    directory: PathBuf,
    started: (Instant, u64),
    recording: AtomicBool,
    /// Whether the runtime is between two lives, or after its last.
    finished: AtomicBool,
    overhead: OnceLock<Overhead>,
    /// Why the counts cannot be trusted, if some thread's counters failed.
    failure: OnceLock<String>,
    threads: Mutex<Vec<Arc<Mutex<Totals>>>>,
    /// The messages that the helper has started. Its time is in no call.
    helper: Arc<Mutex<Totals>>,
}

impl ProcessProfile {
    pub fn start(settings: &Profile, rank: u32, size: u32) -> io::Result<&'static Self> {
        let metrics = Metric::parse_list(&settings.profile_events, Cpu::host().model)?;
        // The program may change its directory before it finalizes.
        let directory = path::absolute(&*settings.profile_dir)?;
        fs::create_dir_all(&directory).map_err(|error| {
            io::Error::new(error.kind(), format!("profile_dir {}: {error}", directory.display()))
        })?;
        let process = Self {
            settings: settings.clone(),
            setup: Setup::new(settings.profile_source, Source::Time, &metrics)?,
            rank,
            size,
            directory,
            started: (Instant::now(), ticks()),
            recording: AtomicBool::new(false),
            finished: AtomicBool::new(false),
            overhead: OnceLock::new(),
            failure: OnceLock::new(),
            threads: Mutex::default(),
            helper: Arc::default(),
        };
        let mut process = Some(process);
        let started = PROFILE.get_or_init(|| process.take().expect("it is taken once"));
        match process {
            None => Ok(started),
            Some(_) => Err(io::Error::other("only one rank of a process can be profiled")),
        }
    }

    #[inline]
    pub fn get() -> Option<&'static Self> {
        PROFILE.get()
    }

    #[inline]
    pub fn is_recording(&self) -> bool {
        self.recording.load(Ordering::Relaxed)
    }

    pub fn set_recording(&self, on: bool) {
        self.recording.store(on, Ordering::Relaxed);
    }

    pub fn is_finished(&self) -> bool {
        self.finished.load(Ordering::Relaxed)
    }

    pub fn set_finished(&self, finished: bool) {
        self.finished.store(finished, Ordering::Relaxed);
    }

    pub fn set_overhead(&self, overhead: Overhead) {
        self.overhead.get_or_init(|| overhead);
    }

    pub fn counters_failed(&self, error: &io::Error) {
        self.failure.get_or_init(|| error.to_string());
    }

    pub fn add_thread(&self) -> Arc<Mutex<Totals>> {
        let totals = Arc::default();
        lock(&self.threads).push(Arc::clone(&totals));
        totals
    }

    pub fn record_helper_message(&self, peer: u32, bytes: u64) {
        if self.is_recording() {
            lock(&self.helper).record_message(peer, bytes);
        }
    }

    /// The calling thread's counters, if there is anything to count.
    pub fn open_meter(&self) -> io::Result<Option<Meter>> {
        // A thread that outlives the profile could not restore its CPU's registers.
        if self.setup.source == Source::Msr && lock(&self.threads).len() > 1 {
            return Err(io::Error::other("the source msr follows one thread; use --source perf"));
        }
        (self.setup.readings() > 0).then(|| Meter::open(&self.setup)).transpose()
    }

    /// Writes what has been recorded so far.
    pub fn store(&self) {
        if let Err(error) = self.profile().store(&self.directory) {
            eprintln!("rondo: cannot store the profile in {}: {error}", self.directory.display());
        }
    }

    fn profile(&self) -> stored::Rank {
        let seconds = self.started.0.elapsed().as_secs_f64();
        let nanos_per_tick = seconds * 1e9 / ticks().saturating_sub(self.started.1).max(1) as f64;
        let cost = |spent: &Spent| {
            let net = self.overhead.get().map_or_else(Spent::default, |o| o.removed_from(spent));
            let nanos = (net.ticks as f64 * nanos_per_tick) as u64;
            let mut counts = self.setup.counts(&net.readings);
            if self.failure.get().is_some() {
                counts.fill(Count::Unavailable);
            }
            Cost { nanos: (self.setup.source != Source::Step).then_some(nanos), counts }
        };
        let mut columns = self.setup.columns.clone();
        for column in &mut columns {
            column.unavailable = column.unavailable.take().or(self.failure.get().cloned());
        }

        let (regions, sent) = self.merged();
        let phases = |spent: &[Spent; PHASES]| {
            let [protocol, copy, reduction, wait, file] = spent.each_ref().map(cost);
            let file = (spent[Activity::File as usize].stretches != 0).then_some(file);
            stored::Phases { protocol, copy, reduction, wait, file }
        };
        let call = |((name, class), account): ((&str, usize), CallTotals)| stored::Call {
            name: name.to_owned(),
            size_class: class_limit(class),
            calls: account.calls,
            bytes: account.bytes,
            phases: phases(&account.phases),
        };
        let region = |(name, merged): (String, Merged)| stored::Region {
            name,
            entries: merged.entries,
            program: cost(&merged.program),
            calls: merged.calls.into_iter().map(call).collect(),
        };
        stored::Rank {
            format: stored::FORMAT,
            rank: self.rank,
            size: self.size,
            cpu: self.setup.cpu.model.cpu_title().to_owned(),
            source: self.setup.source.name().to_owned(),
            columns,
            seconds,
            usage: Usage::of(libc::RUSAGE_SELF),
            regions: regions.into_iter().map(region).collect(),
            sent: sent.into_values().filter(|traffic| traffic.to < self.size).collect(),
        }
    }

    /// The sum of all threads' totals.
    fn merged(&self) -> (BTreeMap<String, Merged>, BTreeMap<usize, stored::Traffic>) {
        let (mut regions, mut sent) = (BTreeMap::<_, Merged>::new(), BTreeMap::new());
        for totals in lock(&self.threads).iter().chain([&self.helper]) {
            let totals = lock(totals);
            for (path, at) in &totals.paths {
                regions.entry(path.clone()).or_default().add(&totals.regions[*at]);
            }
            for (peer, (messages, bytes)) in totals.sent.iter().enumerate() {
                if *messages > 0 {
                    let none = stored::Traffic { to: peer as u32, messages: 0, bytes: 0 };
                    let traffic = sent.entry(peer).or_insert(none);
                    traffic.messages += messages;
                    traffic.bytes += bytes;
                }
            }
        }
        (regions, sent)
    }
}

/// A region of all threads, with its totals by call and size class.
#[derive(Default)]
struct Merged {
    entries: u64,
    program: Spent,
    calls: BTreeMap<(&'static str, usize), CallTotals>,
}

impl Merged {
    fn add(&mut self, region: &super::totals::RegionTotals) {
        self.entries += region.entries;
        self.program.add(&region.program);
        for (name, accounts) in &region.calls {
            for (class, account) in accounts.iter().enumerate().filter(|(_, a)| a.calls > 0) {
                let sum = self.calls.entry((name, class)).or_default();
                sum.calls += account.calls;
                sum.bytes += account.bytes;
                sum.phases.iter_mut().zip(&account.phases).for_each(|(sum, more)| sum.add(more));
            }
        }
    }
}
