//! Adding up a run's rows over its intervals, CPUs and threads.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rondo::counters::Count;
use rondo_core::pmu::CoreKind;

use super::block::{PerfTarget, StatBlock};
use super::row::{EventRole, Figure, StatRow, is_thread};
use super::{EventCount, PerfRun};

/// Shares are printed to a hundredth of a percent, so their sum is this close to 100.
const ROUNDING: f64 = 0.1;

pub(super) fn tally(block: &StatBlock) -> PerfRun {
    let rows = || block.rows.iter().filter(|row| row.role != EventRole::Duration);
    let mut together = HashMap::<_, Vec<_>>::new();
    rows().for_each(|row| together.entry(stretch_of(row)).or_default().push(row));
    let stretches: HashMap<_, _> =
        together.iter().map(|(key, rows)| (*key, HybridShares::new(rows, block))).collect();
    let ever_ran = rows().any(|row| row.number().is_some());

    let (mut run, mut positions, mut seen) = (PerfRun::default(), HashMap::new(), HashSet::new());
    for row in rows().filter(|row| row.role == EventRole::FloatingPoint) {
        let stretch = &stretches[&stretch_of(row)];
        let is_idle = ever_ran && stretch.idle.contains(&row.kind());
        let count = if is_idle { Count::Exact(0) } else { stretch.count(row) };
        let at = *positions.entry(&row.event).or_insert_with(|| {
            let (event, written) = (row.event.clone(), row.written.clone());
            run.events.push(EventCount { event, written, count: Count::Exact(0), repeated: false });
            run.events.len() - 1
        });
        match (&mut run.events[at], seen.insert(row.key()) || block.is_mixed) {
            (known, true) => known.count = add(known.count, count),
            (known, false) => known.repeated = true,
        }
        run.is_scaled_back |= stretch.is_of_program && row.kind().is_some() && stretch.moved();
    }
    let shares = stretches.values().flat_map(|stretch| &stretch.shares);
    run.kinds = shares.filter(|(_, share)| **share > 0.0).map(|(kind, _)| *kind).collect();
    if block.scope == PerfTarget::AllCpus && !run.kinds.is_empty() {
        run.kinds.extend([CoreKind::Performance, CoreKind::Efficiency]);
    }
    let duration = block.durations().max().map(|nanos| nanos as f64 / 1e9);
    let elapsed = block.elapsed.iter().copied().reduce(f64::max);
    PerfRun { seconds: elapsed.or(block.last_time()).or(duration), is_mixed: block.is_mixed, ..run }
}

/// Unlike `+`, keeps a lower bound of zero, which says that the event was counted for a while.
fn add(sum: Count, more: Count) -> Count {
    match sum + more {
        Count::Unavailable if [sum, more].contains(&Count::AtLeast(0)) => Count::AtLeast(0),
        total => total,
    }
}

fn stretch_of(row: &StatRow) -> (Option<u64>, &str) {
    (row.time.map(f64::to_bits), &row.place)
}

/// What the rows of one interval and one CPU or thread say together.
///
/// On a hybrid CPU, perf scales a program's count on each kind of core up to the whole time, as if
/// it had never been on the other kind. The sum would count the program twice, so each count is
/// scaled back by the time on its kind. That is the share of any event that did not take turns.
struct HybridShares {
    /// The largest share of any event of each kind of core.
    shares: BTreeMap<CoreKind, f64>,
    /// The kinds of core, or `None` for all, on which nothing ran.
    idle: BTreeSet<Option<CoreKind>>,
    /// Whether the counts follow a program. Those of CPUs need no scaling back.
    is_of_program: bool,
    is_mixed: bool,
}

impl HybridShares {
    fn new(rows: &[&StatRow], block: &StatBlock) -> Self {
        let (mut shares, mut idle, mut busy) = (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
        for row in rows {
            if is_blank_for_lack_of_work(row) { &mut idle } else { &mut busy }.insert(row.kind());
            if let Some(kind) = row.kind().filter(|_| row.figure != Figure::NotSupported) {
                let share = row.number().map_or(0.0, |_| row.share.unwrap_or(100.0));
                shares.entry(kind).and_modify(|most| *most = share.max(*most)).or_insert(share);
            }
        }
        // A program is on one kind of core at a time, so its shares never exceed the whole.
        let is_of_program = block.scope == PerfTarget::Program
            && rows.iter().all(|row| row.place.is_empty() || is_thread(&row.place))
            && (block.is_mixed || shares.values().sum::<f64>() <= 100.0 + ROUNDING);
        Self { shares, idle: &idle - &busy, is_of_program, is_mixed: block.is_mixed }
    }

    /// The percentage of its time that the program spent on cores of `kind`, if the rows tell.
    fn time_on(&self, kind: CoreKind) -> Option<f64> {
        let share = *self.shares.get(&kind).filter(|_| !self.is_mixed)?;
        let used = self.shares.values().filter(|share| **share > 0.0).count();
        if used == 1 && self.shares.len() > 1 {
            Some(if share > 0.0 { 100.0 } else { 0.0 })
        } else {
            (self.shares.values().sum::<f64>() >= 100.0 - ROUNDING).then_some(share)
        }
    }

    /// Whether the program may have been on more than one kind of core.
    fn moved(&self) -> bool {
        let is_partial = |kind| self.time_on(kind).is_none_or(|time| time < 100.0);
        self.shares.iter().any(|(kind, share)| *share > 0.0 && is_partial(*kind))
    }

    fn count(&self, row: &StatRow) -> Count {
        let share = row.share.unwrap_or(100.0);
        let time = row
            .kind()
            .filter(|_| self.is_of_program)
            .map_or(Some(100.0), |kind| self.time_on(kind));
        let part = |number: u64, percent: f64| (number as f64 * percent / 100.0).round() as u64;
        match (row.figure, time) {
            (Figure::NotCounted, Some(0.0)) => Count::Exact(0),
            (Figure::NotCounted | Figure::NotSupported, _) => Count::Unavailable,
            (Figure::Number(number), _) if share >= 100.0 => Count::Exact(number),
            (Figure::Number(number), Some(100.0)) => Count::Scaled(number),
            (Figure::Number(number), Some(time)) => Count::Scaled(part(number, time)),
            // The rest of the time was spent elsewhere or waiting for a counter. This much was seen.
            (Figure::Number(number), None) => Count::AtLeast(part(number, share)),
        }
    }
}

/// perf prints `<not counted>` both for an event that got no counter, with a share of 0, and for an
/// interval, a thread or a CPU in which there was nothing to count, with a share of 100 or none.
fn is_blank_for_lack_of_work(row: &StatRow) -> bool {
    let is_other_cpu = !row.place.is_empty() && (row.kind().is_some() || row.share.is_some());
    row.figure == Figure::NotCounted
        && row.share.is_none_or(|share| share >= 100.0)
        && (row.time.is_some() || is_thread(&row.place) || is_other_cpu)
}
