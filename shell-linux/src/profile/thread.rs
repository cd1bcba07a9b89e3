//! What one thread is doing now, and the counts of the call that it is in.

use std::cell::RefCell;
use std::io;
use std::sync::{Arc, Mutex};

use super::process::ProcessProfile;
use super::totals::{ACTIVITIES, Activity, PHASES, Spent, Totals};
use crate::counters::{Meter, Steps, ticks};
use crate::thread::lock;

/// Regions that are nested deeper count as the one around them.
const DEEPEST: usize = 32;

/// What a thread tells its profiler.
#[derive(Clone, Copy)]
pub(super) enum ProfileEvent<'a> {
    Begin(&'static str),
    Enter(Activity),
    Sized(u64),
    Sent(u32, u64),
    End,
    Open(&'a str),
    Close,
    Record(bool),
    Control(i32),
    Finish,
}

pub(super) struct ThreadProfile {
    process: &'static ProcessProfile,
    /// Shared only so that whichever thread finalizes can read it.
    totals: Arc<Mutex<Totals>>,
    /// There is none if only time is measured.
    meter: Option<Meter>,
    /// Whether this thread closed its meter when it finished the profile.
    meter_closed: bool,
    /// What the present stretch is charged to, and when it began.
    activity: Activity,
    since: u64,
    /// What has not been recorded yet.
    spent: [Spent; ACTIVITIES],
    sent: Vec<(u32, u64)>,
    /// The outermost call, its size, and how many calls are open.
    call: &'static str,
    bytes: Option<u64>,
    depth: u32,
    /// The names of the open regions, and the position of the innermost in the totals.
    open: Vec<String>,
    region: usize,
}

thread_local! {
    static THREAD: RefCell<Option<ThreadProfile>> = const { RefCell::new(None) };
}

impl ThreadProfile {
    /// Starts to record the calling thread. If its counters cannot be opened, it is still timed.
    pub fn attach(process: &'static ProcessProfile) -> io::Result<()> {
        let totals = process.add_thread();
        let region = lock(&totals).region(String::new());
        let (meter, outcome) = match process.open_meter() {
            Ok(meter) => (meter, Ok(())),
            Err(error) => (None, Err(error)),
        };
        THREAD.set(Some(Self {
            process,
            totals,
            meter,
            meter_closed: false,
            activity: Activity::Unrecorded,
            since: ticks(),
            spent: unspent(process),
            sent: Vec::new(),
            call: "",
            bytes: None,
            depth: 0,
            open: Vec::new(),
            region,
        }));
        outcome
    }

    /// Runs `probes` as if in a call that is never recorded, and gives what was spent.
    pub fn dry_run(process: &ProcessProfile, probes: impl FnOnce()) -> [Spent; ACTIVITIES] {
        let switch_to = |activity| {
            THREAD.with_borrow_mut(|thread| {
                let thread = thread.as_mut().expect("the thread is attached");
                thread.activity = activity;
                std::mem::replace(&mut thread.spent, unspent(process))
            })
        };
        switch_to(Activity::Protocol);
        probes();
        crate::counters::step::pause();
        switch_to(Activity::Unrecorded)
    }

    /// Passes `event` to the calling thread's record, and says whether to step from here on.
    #[inline(never)]
    pub fn tell<'a>(event: impl FnOnce() -> ProfileEvent<'a>) -> bool {
        let event = event();
        // Nothing is recorded while the thread is being torn down, or from a signal handler that
        // has interrupted the profiler.
        let told = THREAD.try_with(
            #[inline(always)]
            |thread| match thread.try_borrow_mut().as_deref_mut() {
                Ok(Some(thread)) => Some(thread.handle(event)),
                Ok(None) => None,
                Err(_) => Some(false),
            },
        );
        told.unwrap_or(Some(false)).unwrap_or_else(|| Self::tell_first(event))
    }

    #[cold]
    fn tell_first(event: ProfileEvent<'_>) -> bool {
        ProcessProfile::get().is_some_and(|process| {
            Self::attach(process).unwrap_or_else(|error| process.counters_failed(&error));
            THREAD.with_borrow_mut(|thread| {
                thread.as_mut().is_some_and(|thread| thread.handle(event))
            })
        })
    }

    #[inline(always)]
    fn handle(&mut self, event: ProfileEvent<'_>) -> bool {
        if self.meter.is_some() || self.meter_closed && self.reopen_meter() {
            return self.handle_counting(event);
        }
        // The clock is the only costly thing here, so it is read once, and only at a change.
        let changes = match event {
            ProfileEvent::Enter(activity) => self.is_in_call() && activity != self.activity,
            ProfileEvent::Sized(_) | ProfileEvent::Sent(..) => false,
            ProfileEvent::Begin(_) => self.depth == 0,
            ProfileEvent::End => self.depth == 1,
            _ => true,
        };
        if changes {
            self.stop_clock();
        }
        self.apply(event);
        false
    }

    /// Counts again if the profile has been resumed, by any thread, and says whether it does.
    #[cold]
    fn reopen_meter(&mut self) -> bool {
        if !self.process.is_finished() {
            self.meter_closed = false;
            match self.process.open_meter() {
                Ok(meter) => self.meter = meter,
                Err(error) => self.process.counters_failed(&error),
            }
            self.with_meter(|meter, _| meter.start());
        }
        self.meter.is_some()
    }

    /// Stops the counters around every event, so that each stretch has the same overhead.
    #[inline(never)]
    fn handle_counting(&mut self, event: ProfileEvent<'_>) -> bool {
        self.stop_clock();
        self.with_meter(|meter, spent| meter.stop(&mut spent.readings));
        self.apply(event);
        if self.depth == 0 {
            self.with_meter(|meter, _| meter.rotate());
        }
        let (steps, mut stepping) = (self.steps(), false);
        self.with_meter(|meter, spent| {
            meter.start()?;
            stepping = meter.allow_steps(&spent.readings, steps);
            Ok(())
        });
        self.since = ticks();
        stepping
    }

    #[inline(always)]
    fn with_meter(&mut self, action: impl FnOnce(&mut Meter, &mut Spent) -> io::Result<()>) {
        if let Some(meter) = &mut self.meter
            && let Err(error) = action(meter, &mut self.spent[self.activity as usize])
        {
            self.process.counters_failed(&error);
            self.meter = None;
        }
    }

    fn steps(&self) -> Steps {
        let settings = &self.process.settings;
        match self.activity {
            Activity::Program if self.open.is_empty() => Steps::Total(0),
            Activity::Program => Steps::Total(settings.step_limit.into()),
            Activity::Protocol => Steps::Sample(settings.step_limit.into()),
            Activity::Copy | Activity::Reduction | Activity::File => {
                Steps::Sample(settings.step_loop_limit.into())
            }
            Activity::Wait => Steps::Total(settings.step_loop_limit.into()),
            Activity::Unrecorded => Steps::Total(0),
        }
    }

    #[inline(always)]
    fn stop_clock(&mut self) {
        let (now, spent) = (ticks(), &mut self.spent[self.activity as usize]);
        spent.ticks += now.saturating_sub(self.since);
        spent.stretches += 1;
        self.since = now;
    }

    #[inline(always)]
    fn is_in_call(&self) -> bool {
        (self.activity as usize) < PHASES
    }

    /// Moves on to `activity`, if recording is on.
    #[inline(always)]
    fn switch_to(&mut self, activity: Activity) {
        self.activity = if self.process.is_recording() { activity } else { Activity::Unrecorded };
    }

    #[inline(always)]
    fn apply(&mut self, event: ProfileEvent<'_>) {
        match event {
            ProfileEvent::Begin(call) => {
                self.depth += 1;
                if self.depth == 1 {
                    (self.call, self.bytes) = (call, None);
                    self.switch_to(Activity::Protocol);
                }
            }
            ProfileEvent::Enter(activity) if self.is_in_call() => self.activity = activity,
            ProfileEvent::Sized(bytes) => self.bytes = Some(bytes),
            ProfileEvent::Sent(peer, bytes) if self.activity != Activity::Unrecorded => {
                self.sent.push((peer, bytes))
            }
            ProfileEvent::End if self.depth == 1 => {
                self.depth = 0;
                self.record(self.is_in_call());
                self.switch_to(Activity::Program);
            }
            ProfileEvent::End => self.depth = self.depth.saturating_sub(1),
            ProfileEvent::Enter(_) | ProfileEvent::Sent(..) => {}
            _ => self.control(event),
        }
    }

    /// Moves the program's work and the messages to the totals, and the call too if asked.
    fn record(&mut self, call: bool) {
        let mut totals = lock(&self.totals);
        while let Some((peer, bytes)) = self.sent.pop() {
            totals.record_message(peer, bytes);
        }
        let region = &mut totals.regions[self.region];
        region.program.take(&mut self.spent[Activity::Program as usize]);
        if call {
            region.record(self.call, self.bytes, &mut self.spent[..PHASES]);
        }
    }

    /// The events that come from the program itself.
    #[cold]
    fn control(&mut self, event: ProfileEvent<'_>) {
        self.record(false);
        match event {
            ProfileEvent::Open(name) => self.open_region(name.to_owned()),
            ProfileEvent::Close => self.close_region(self.open.len().checked_sub(1)),
            ProfileEvent::Record(on) => self.process.set_recording(on),
            ProfileEvent::Control(2) => self.process.store(),
            ProfileEvent::Control(level) => {
                // Levels 1 and 0 are a pair, as are n and -n.
                let name = format!("pcontrol {}", level.unsigned_abs().max(1));
                self.close_region(self.open.iter().rposition(|open| *open == name));
                if let 0 | 1 = level {
                    self.process.set_recording(level == 1);
                }
                if level > 0 {
                    self.open_region(name);
                }
            }
            _ => {
                self.process.set_recording(false);
                self.process.set_finished(true);
                self.meter_closed = self.meter.take().is_some();
                self.process.store();
            }
        }
        if self.depth == 0 {
            self.switch_to(Activity::Program);
        }
        self.since = ticks();
    }

    fn open_region(&mut self, name: String) {
        self.open.push(name);
        self.find_region();
        lock(&self.totals).regions[self.region].entries += u64::from(self.process.is_recording());
    }

    fn close_region(&mut self, at: Option<usize>) {
        if let Some(at) = at {
            self.open.remove(at);
            self.find_region();
        }
    }

    fn find_region(&mut self) {
        let path = self.open[..self.open.len().min(DEEPEST)].join("/");
        self.region = lock(&self.totals).region(path);
    }
}

fn unspent(process: &ProcessProfile) -> [Spent; ACTIVITIES] {
    std::array::from_fn(|_| Spent::new(process.setup.readings()))
}
