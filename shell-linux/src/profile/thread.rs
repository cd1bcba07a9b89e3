//! What one thread is doing now, and the counts of the call that it is in.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;

use rondo_core::seam::Observation;

use super::callers::Callers;
use super::process::ProcessProfile;
use super::shared::SharedRecord;
use super::sites::Ended;
use super::totals::{ACTIVITIES, Activity, PHASES, Spent};
use super::trace::Event;
use super::waits::CallLog;
use crate::counters::{Meter, Steps, ticks};
use crate::thread::lock;

/// Regions that are nested deeper count as the one around them.
const DEEPEST: usize = 32;

/// What a thread tells its profiler.
#[derive(Clone, Copy)]
pub(super) enum ProfileEvent<'a> {
    /// With the stack pointer of the function that tells of it.
    Begin(&'static str, usize),
    Enter(Activity),
    Sized(u64),
    Sent(u32, u64),
    /// With the size of the call, if it gives that too.
    Observe(Observation, Option<u64>),
    End,
    Open(&'a str),
    Close,
    CloseNamed(&'a str),
    Record(bool),
    Control(i32),
    Finish,
}

pub(super) struct ThreadProfile {
    process: &'static ProcessProfile,
    /// Shared only so that whichever thread stores the profile can read it.
    shared: Arc<SharedRecord>,
    callers: Callers,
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
    /// Who has made that call and when, and whom it has had to do with.
    caller: u32,
    began: u64,
    log: CallLog,
    /// The names of the open regions.
    open: Vec<String>,
}

thread_local! {
    static THREAD: RefCell<Option<ThreadProfile>> = const { RefCell::new(None) };
}

impl ThreadProfile {
    /// Starts to record the calling thread. If its counters cannot be opened, it is still timed.
    pub fn attach(process: &'static ProcessProfile) -> io::Result<()> {
        let shared = process.add_thread();
        let (meter, outcome) = match process.open_meter() {
            Ok(meter) => (meter, Ok(())),
            Err(error) => (None, Err(error)),
        };
        THREAD.set(Some(Self {
            process,
            shared,
            callers: Callers::default(),
            meter,
            meter_closed: false,
            activity: Activity::Unrecorded,
            since: ticks(),
            spent: unspent(process),
            sent: Vec::new(),
            call: "",
            bytes: None,
            depth: 0,
            caller: 0,
            began: 0,
            log: CallLog::default(),
            open: Vec::new(),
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

    /// Runs Rondo's own `calls`, of which the profile hears nothing.
    pub fn unheard<R>(calls: impl FnOnce() -> R) -> R {
        crate::counters::step::pause();
        THREAD.with(|thread| {
            let _deaf = thread.try_borrow_mut();
            calls()
        })
    }

    /// A tick for this moment, which is later than the last that it gave. It avoids the clock where it can.
    #[inline]
    pub fn stamp() -> u64 {
        let recent = THREAD.try_with(|thread| {
            let mut thread = thread.try_borrow_mut().ok()?;
            let thread = thread.as_mut().filter(|it| it.activity == Activity::Protocol)?;
            thread.since += 1;
            Some(thread.since)
        });
        recent.ok().flatten().unwrap_or_else(ticks)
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
            ProfileEvent::Observe(..) => self.activity == Activity::Wait,
            ProfileEvent::Begin(..) => self.depth == 0,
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
            ProfileEvent::Begin(call, stack) => {
                self.depth += 1;
                if self.depth == 1 {
                    self.begin(call, stack);
                }
            }
            ProfileEvent::Observe(observation, bytes) if self.depth > 0 => {
                self.bytes = bytes.or(self.bytes);
                let waited = self.spent[Activity::Wait as usize].ticks;
                self.log.observe(observation, waited, self.since);
                self.shared.set_context(self.log.context);
            }
            ProfileEvent::Enter(activity) if self.is_in_call() => self.activity = activity,
            ProfileEvent::Sized(bytes) => self.bytes = Some(bytes),
            ProfileEvent::Sent(peer, bytes) if self.activity != Activity::Unrecorded => {
                self.sent.push((peer, bytes))
            }
            ProfileEvent::End if self.depth == 1 => {
                self.depth = 0;
                self.record(true);
                self.switch_to(Activity::Program);
            }
            ProfileEvent::End => self.depth = self.depth.saturating_sub(1),
            ProfileEvent::Enter(_) | ProfileEvent::Sent(..) | ProfileEvent::Observe(..) => {}
            _ => self.control(event),
        }
    }

    #[inline(always)]
    fn begin(&mut self, call: &'static str, stack: usize) {
        (self.call, self.bytes, self.began) = (call, None, self.since);
        self.log.clear();
        self.switch_to(Activity::Protocol);
        if self.is_in_call() {
            // SAFETY: the function that has told of the call has not returned.
            let known = unsafe { self.callers.find(stack) };
            self.caller = known.unwrap_or_else(|| self.learn_caller(stack));
            self.shared.begin_call(self.began, self.caller);
        }
    }

    /// Its time is in neither the call nor the program.
    #[cold]
    fn learn_caller(&mut self, stack: usize) -> u32 {
        let (caller, frames) = self.callers.learn(stack);
        if let Some(frames) = frames {
            lock(&self.shared.totals).sites.add_caller(self.call, frames);
        }
        self.since = ticks();
        self.began = self.since;
        caller
    }

    /// Moves the program's work and the messages to the totals, and the call too if it `ends`.
    fn record(&mut self, ends: bool) {
        let totals = &mut *lock(&self.shared.totals);
        while let Some((peer, bytes)) = self.sent.pop() {
            totals.record_message(peer, bytes);
        }
        let program = &mut self.spent[Activity::Program as usize];
        totals.sites.gap += program.ticks;
        totals.regions[totals.current].program.take(program);
        totals.until = self.since;
        if ends && self.is_in_call() {
            let (name, caller, times) = (self.call, self.caller, (self.began, self.since));
            self.log.explain(self.spent[Activity::Wait as usize].ticks, times);
            let (bytes, log) = (self.bytes.or(self.log.completed), &self.log);
            let phases = self.spent.first_chunk_mut().expect("the phases come first");
            let call = Ended { name, caller, bytes, times, log, is_cut_short: false };
            totals.record(&call, phases, self.process);
        } else if ends && self.process.is_tracing() && !self.log.messages.is_empty() {
            totals.sites.trace(Event::Unrecorded, self.began, &self.log, self.process);
        }
        if ends {
            self.shared.end_call();
        }
    }

    /// The events that come from the program itself.
    #[cold]
    fn control(&mut self, event: ProfileEvent<'_>) {
        // The profile is finished inside the last call.
        self.record(matches!(event, ProfileEvent::Finish) && self.is_in_call());
        match event {
            ProfileEvent::Open(name) => self.open_region(name.to_owned()),
            ProfileEvent::Close => self.close_region(self.open.len().checked_sub(1)),
            ProfileEvent::CloseNamed(name) => {
                self.close_region(self.open.iter().rposition(|open| open == name))
            }
            ProfileEvent::Record(on) => self.process.set_recording(on),
            ProfileEvent::Control(2) => self.process.store(None),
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
                self.activity = Activity::Unrecorded;
                self.meter_closed = self.meter.take().is_some();
                self.process.set_finished(true);
                self.process.store(None);
            }
        }
        if self.depth == 0 {
            self.switch_to(Activity::Program);
        }
        self.since = ticks();
    }

    fn open_region(&mut self, name: String) {
        self.open.push(name);
        let region = self.find_region();
        lock(&self.shared.totals).regions[region].entries += u64::from(self.process.is_recording());
    }

    fn close_region(&mut self, at: Option<usize>) {
        if let Some(at) = at {
            self.open.remove(at);
            self.find_region();
        }
    }

    fn find_region(&mut self) -> usize {
        let path = self.open[..self.open.len().min(DEEPEST)].join("/");
        let mut totals = lock(&self.shared.totals);
        totals.current = totals.region(path);
        totals.current
    }
}

fn unspent(process: &ProcessProfile) -> [Spent; ACTIVITIES] {
    std::array::from_fn(|_| Spent::new(process.setup.readings()))
}
