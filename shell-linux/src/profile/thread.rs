//! What one thread is doing now, and the counts of the call that it is in.

use std::cell::RefCell;
use std::io;
use std::sync::{Arc, Mutex};

use super::ledger::{Ledger, PARTS, PHASES, Part, Spent};
use super::session::{Session, lock};
use crate::counters::{Meter, Steps, ticks};

/// Regions that are nested deeper count as the one around them.
const DEEPEST: usize = 32;

/// What a thread tells its recorder.
#[derive(Clone, Copy)]
pub(super) enum Event<'a> {
    Begin(&'static str),
    Enter(Part),
    Sized(u64),
    Sent(u32, u64),
    End,
    Open(&'a str),
    Close,
    Record(bool),
    Control(i32),
    Finish,
}

pub(super) struct Thread {
    session: &'static Session,
    /// Shared only so that whichever thread finalizes can read it.
    ledger: Arc<Mutex<Ledger>>,
    /// There is none if only time is measured.
    meter: Option<Meter>,
    /// Whether this thread closed its meter when it finished the profile.
    meter_closed: bool,
    /// What the present stretch is charged to, and when it began.
    part: Part,
    since: u64,
    /// What has not been booked yet.
    spent: [Spent; PARTS],
    sent: Vec<(u32, u64)>,
    /// The outermost call, its size, and how many calls are open.
    call: &'static str,
    bytes: Option<u64>,
    depth: u32,
    /// The names of the open regions, and the position of the innermost in the ledger.
    open: Vec<String>,
    region: usize,
}

thread_local! {
    static THREAD: RefCell<Option<Thread>> = const { RefCell::new(None) };
}

impl Thread {
    /// Starts to record the calling thread. If its counters cannot be opened, it is still timed.
    pub fn attach(session: &'static Session) -> io::Result<()> {
        let ledger = session.add_ledger();
        let region = lock(&ledger).region(String::new());
        let (meter, outcome) = match session.open_meter() {
            Ok(meter) => (meter, Ok(())),
            Err(error) => (None, Err(error)),
        };
        THREAD.set(Some(Self {
            session,
            ledger,
            meter,
            meter_closed: false,
            part: Part::Unrecorded,
            since: ticks(),
            spent: unspent(session),
            sent: Vec::new(),
            call: "",
            bytes: None,
            depth: 0,
            open: Vec::new(),
            region,
        }));
        outcome
    }

    /// Runs `probes` as if in a call that is never booked, and gives what was spent.
    pub fn rehearse(session: &Session, probes: impl FnOnce()) -> [Spent; PARTS] {
        let switch_to = |part| {
            THREAD.with_borrow_mut(|thread| {
                let thread = thread.as_mut().expect("the thread is attached");
                thread.part = part;
                std::mem::replace(&mut thread.spent, unspent(session))
            })
        };
        switch_to(Part::Protocol);
        probes();
        crate::counters::step::pause();
        switch_to(Part::Unrecorded)
    }

    /// Passes `event` to the calling thread's record, and says whether to step from here on.
    #[inline(never)]
    pub fn tell<'a>(event: impl FnOnce() -> Event<'a>) -> bool {
        let event = event();
        // Nothing is recorded while the thread is being torn down, or from a signal handler that
        // has interrupted the recorder.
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
    fn tell_first(event: Event<'_>) -> bool {
        Session::get().is_some_and(|session| {
            Self::attach(session).unwrap_or_else(|error| session.counters_failed(&error));
            THREAD.with_borrow_mut(|thread| {
                thread.as_mut().is_some_and(|thread| thread.handle(event))
            })
        })
    }

    #[inline(always)]
    fn handle(&mut self, event: Event<'_>) -> bool {
        if self.meter.is_some() || self.meter_closed && self.reopen_meter() {
            return self.handle_counting(event);
        }
        // The clock is the only costly thing here, so it is read once, and only at a change.
        let changes = match event {
            Event::Enter(part) => self.is_in_call() && part != self.part,
            Event::Sized(_) | Event::Sent(..) => false,
            Event::Begin(_) => self.depth == 0,
            Event::End => self.depth == 1,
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
        if !self.session.is_finished() {
            self.meter_closed = false;
            match self.session.open_meter() {
                Ok(meter) => self.meter = meter,
                Err(error) => self.session.counters_failed(&error),
            }
            self.with_meter(|meter, _| meter.start());
        }
        self.meter.is_some()
    }

    /// Stops the counters around every event, so that each stretch has the same overhead.
    #[inline(never)]
    fn handle_counting(&mut self, event: Event<'_>) -> bool {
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
            && let Err(error) = action(meter, &mut self.spent[self.part as usize])
        {
            self.session.counters_failed(&error);
            self.meter = None;
        }
    }

    fn steps(&self) -> Steps {
        let settings = &self.session.settings;
        match self.part {
            Part::Program if self.open.is_empty() => Steps::Total(0),
            Part::Program => Steps::Total(settings.step_limit.into()),
            Part::Protocol => Steps::Sample(settings.step_limit.into()),
            Part::Copy | Part::Reduction => Steps::Sample(settings.step_loop_limit.into()),
            Part::Wait => Steps::Total(settings.step_loop_limit.into()),
            Part::Unrecorded => Steps::Total(0),
        }
    }

    #[inline(always)]
    fn stop_clock(&mut self) {
        let (now, spent) = (ticks(), &mut self.spent[self.part as usize]);
        spent.ticks += now.saturating_sub(self.since);
        spent.stretches += 1;
        self.since = now;
    }

    #[inline(always)]
    fn is_in_call(&self) -> bool {
        (self.part as usize) < PHASES
    }

    /// Moves on to `part`, if recording is on.
    #[inline(always)]
    fn switch_to(&mut self, part: Part) {
        self.part = if self.session.is_recording() { part } else { Part::Unrecorded };
    }

    #[inline(always)]
    fn apply(&mut self, event: Event<'_>) {
        match event {
            Event::Begin(call) => {
                self.depth += 1;
                if self.depth == 1 {
                    (self.call, self.bytes) = (call, None);
                    self.switch_to(Part::Protocol);
                }
            }
            Event::Enter(part) if self.is_in_call() => self.part = part,
            Event::Sized(bytes) => self.bytes = Some(bytes),
            Event::Sent(peer, bytes) if self.part != Part::Unrecorded => {
                self.sent.push((peer, bytes))
            }
            Event::End if self.depth == 1 => {
                self.depth = 0;
                self.book(self.is_in_call());
                self.switch_to(Part::Program);
            }
            Event::End => self.depth = self.depth.saturating_sub(1),
            Event::Enter(_) | Event::Sent(..) => {}
            _ => self.control(event),
        }
    }

    /// Moves the program's work and the messages to the ledger, and the call too if asked.
    fn book(&mut self, call: bool) {
        let mut ledger = lock(&self.ledger);
        while let Some((peer, bytes)) = self.sent.pop() {
            ledger.book_message(peer, bytes);
        }
        let region = &mut ledger.regions[self.region];
        region.program.take(&mut self.spent[Part::Program as usize]);
        if call {
            region.book(self.call, self.bytes, &mut self.spent[..PHASES]);
        }
    }

    /// The events that come from the program itself.
    #[cold]
    fn control(&mut self, event: Event<'_>) {
        self.book(false);
        match event {
            Event::Open(name) => self.open_region(name.to_owned()),
            Event::Close => self.close_region(self.open.len().checked_sub(1)),
            Event::Record(on) => self.session.set_recording(on),
            Event::Control(2) => self.session.store(),
            Event::Control(level) => {
                // Levels 1 and 0 are a pair, as are n and -n.
                let name = format!("pcontrol {}", level.unsigned_abs().max(1));
                self.close_region(self.open.iter().rposition(|open| *open == name));
                if let 0 | 1 = level {
                    self.session.set_recording(level == 1);
                }
                if level > 0 {
                    self.open_region(name);
                }
            }
            _ => {
                self.session.set_recording(false);
                self.session.set_finished(true);
                self.meter_closed = self.meter.take().is_some();
                self.session.store();
            }
        }
        if self.depth == 0 {
            self.switch_to(Part::Program);
        }
        self.since = ticks();
    }

    fn open_region(&mut self, name: String) {
        self.open.push(name);
        self.find_region();
        lock(&self.ledger).regions[self.region].entries += u64::from(self.session.is_recording());
    }

    fn close_region(&mut self, at: Option<usize>) {
        if let Some(at) = at {
            self.open.remove(at);
            self.find_region();
        }
    }

    fn find_region(&mut self) {
        let path = self.open[..self.open.len().min(DEEPEST)].join("/");
        self.region = lock(&self.ledger).region(path);
    }
}

fn unspent(session: &Session) -> [Spent; PARTS] {
    std::array::from_fn(|_| Spent::new(session.setup.readings()))
}
