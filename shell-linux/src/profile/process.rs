//! The profile of this process, which its threads add to.

use std::path::{self, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::{fs, io};

use rondo_core::pmu::{Cpu, Source};
use rondo_core::settings::Profile;

use super::clock::Clock;
use super::shared::SharedRecord;
use super::stored::{self, Ending, Unfinished};
use super::summary::{self, Summary};
use super::totals::{Overhead, Spent, Totals};
use super::trace::{self, Event};
use crate::counters::{Meter, Metric, Setup, ticks};
use crate::job::Job;
use crate::thread::lock;

static PROFILE: OnceLock<ProcessProfile> = OnceLock::new();

pub(super) struct ProcessProfile {
    pub settings: Profile,
    pub setup: Setup,
    pub rank: u32,
    pub size: u32,
    pub clock: Clock,
    job: &'static Job,
    /// Its lock is held while the profile is being stored.
    directory: Mutex<PathBuf>,
    /// The nanoseconds for which the rank had lacked a core before the profile began.
    without_core: Option<u64>,
    /// The events that the timeline has been offered, and those that it has had no room for.
    offered_events: AtomicU64,
    dropped_events: AtomicU64,
    recording: AtomicBool,
    /// Whether the runtime is between two lives, or after its last.
    finished: AtomicBool,
    overhead: OnceLock<Overhead>,
    /// Why the counts cannot be trusted, if some thread's counters failed.
    failure: OnceLock<String>,
    threads: Mutex<Vec<Arc<SharedRecord>>>,
    /// The messages that the helper has started. Its time is in no call.
    helper: Mutex<Totals>,
}

impl ProcessProfile {
    pub fn start(settings: &Profile, job: &'static Job) -> io::Result<&'static Self> {
        let metrics = Metric::parse_list(&settings.profile_events, Cpu::host().model)?;
        // The program may change its directory before it finalizes.
        let directory = path::absolute(&*settings.profile_dir)?;
        fs::create_dir_all(&directory).map_err(|error| {
            io::Error::new(error.kind(), format!("profile_dir {}: {error}", directory.display()))
        })?;
        let process = Self {
            settings: settings.clone(),
            setup: Setup::new(settings.profile_source, Source::Time, &metrics)?,
            rank: job.rank(),
            size: job.size(),
            clock: Clock::new(),
            job,
            directory: directory.into(),
            without_core: nanos_without_core(),
            offered_events: AtomicU64::new(0),
            dropped_events: AtomicU64::new(0),
            recording: AtomicBool::new(false),
            finished: AtomicBool::new(false),
            overhead: OnceLock::new(),
            failure: OnceLock::new(),
            threads: Mutex::default(),
            helper: Mutex::default(),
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

    pub fn failure(&self) -> Option<&String> {
        self.failure.get()
    }

    pub fn without_overhead(&self, spent: &Spent) -> Spent {
        self.overhead.get().map_or_else(Spent::default, |overhead| overhead.removed_from(spent))
    }

    pub fn is_crowded(&self) -> bool {
        self.job.crowded()
    }

    pub fn seconds_without_core(&self) -> Option<f64> {
        Some(nanos_without_core()?.saturating_sub(self.without_core?) as f64 / 1e9)
    }

    /// The name that the program has given a communicator. Only a thread that may call MPI can ask.
    pub fn label(&self, context: u64) -> String {
        self.job.name_of(bytemuck::cast(context))
    }

    #[inline]
    pub fn is_tracing(&self) -> bool {
        self.settings.trace_memory != 0
    }

    /// Whether the timeline has room for so many events. Once it lacks room, it takes no more at all.
    pub fn take_trace_room(&self, events: u64) -> bool {
        let offered = self.offered_events.fetch_add(events, Ordering::Relaxed) + events;
        let fits = offered <= self.settings.trace_memory / trace::EVENT_BYTES;
        if !fits {
            self.dropped_events.fetch_add(events, Ordering::Relaxed);
        }
        fits
    }

    pub fn add_thread(&self) -> Arc<SharedRecord> {
        let record = Arc::<SharedRecord>::default();
        let mut totals = lock(&record.totals);
        (totals.current, totals.until) = (totals.region(String::new()), ticks());
        drop(totals);
        lock(&self.threads).push(Arc::clone(&record));
        record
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

    /// Writes what has been recorded so far. With an `ending` that includes the calls under way, and nothing is
    /// written if the profile is finished.
    pub fn store(&self, ending: Option<Ending>) {
        let directory = lock(&self.directory);
        if ending.is_some() && self.is_finished() {
            return;
        }
        let scale = self.clock.scale();
        let copy = |record: &Arc<SharedRecord>| match ending {
            Some(_) => record.cut_short(scale.now.0, self),
            None => (lock(&record.totals).clone(), None),
        };
        let (mut threads, open): (Vec<_>, Vec<_>) = lock(&self.threads).iter().map(copy).unzip();
        threads.push(lock(&self.helper).clone());
        let firsts = summary::first_sites(&threads);
        let ending = ending.zip(summary::main_thread(&threads)).map(|(how, main)| {
            let (totals, open) = (&mut threads[main], open[main]);
            let ticks = open.unwrap_or(scale.now.0.saturating_sub(totals.until));
            if open.is_none() && self.is_recording() {
                totals.regions[totals.current].program.ticks += ticks;
            }
            let site = totals.sites.last.map(|site| firsts[main] + site);
            let nanos = (ticks as f64 * scale.nanos_per_tick) as u64;
            Unfinished { how, site, in_call: open.is_some(), nanos }
        });
        let mut rank =
            Summary { process: self, nanos_per_tick: scale.nanos_per_tick, threads: &threads }
                .rank();
        rank.ending = ending;
        let mut traced = Ok(());
        if self.is_tracing() && ending.is_none_or(|ending| ending.how != Ending::Snapshot) {
            // The last is the helper, which makes no calls.
            let events =
                threads[..threads.len() - 1].iter().zip(firsts).flat_map(|(thread, first)| {
                    let events = [&Event::Thread].into_iter().chain(&thread.sites.events);
                    events.map(move |event| event.stored(first, |ticks| scale.time(ticks)))
                });
            let path = directory.join(trace::file_name(self.rank));
            traced = stored::replace(&path, |file| trace::write(file, events));
            rank.dropped_events =
                traced.is_ok().then(|| self.dropped_events.load(Ordering::Relaxed));
        }
        if let Err(error) = rank.store(&directory).and(traced) {
            eprintln!("rondo: cannot store the profile in {}: {error}", directory.display());
        }
    }
}

/// For how long the process's first thread has been ready to run, and has had no core.
fn nanos_without_core() -> Option<u64> {
    fs::read_to_string("/proc/self/schedstat").ok()?.split(' ').nth(1)?.parse().ok()
}
