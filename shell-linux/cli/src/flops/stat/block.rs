//! Telling where one run of perf ends and the next begins.
//!
//! The plain form has a title and an elapsed time around each run. With `-I` the clock starts
//! again. `-x` and `-j` have neither, and there a run ends where its events come round again.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::row::{EventRole, StatRow};

/// A run's first interval is as long as that of the run before, give or take this factor.
const INTERVAL_JITTER: f64 = 1.5;
/// A run's second interval ends at twice the time of its first, give or take this fraction.
const SECOND_INTERVAL_TOLERANCE: f64 = 0.1;
/// One event on two counters of one run gives counts that are this close.
const DUPLICATE_TOLERANCE: f64 = 0.1;

/// What perf was asked to count.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum PerfTarget {
    /// A program, as far as the file says.
    #[default]
    Program,
    SomeCpus,
    AllCpus,
}

/// A line that matters.
pub(super) enum StatLine {
    /// The date with which `-o` starts.
    Started,
    Title(PerfTarget),
    /// The names of the columns, with which `-I` starts. They return every 25 intervals, or with
    /// `--interval-clear` before each.
    Columns,
    Elapsed(f64),
    StatRow(StatRow),
}

/// The output of one run, or of several whose lines cannot be told apart.
#[derive(Clone, Default)]
pub(super) struct StatBlock {
    pub rows: Vec<StatRow>,
    pub elapsed: Vec<f64>,
    pub scope: PerfTarget,
    pub is_mixed: bool,
    /// Its cgroup, if the run counted several.
    pub cgroup: Option<String>,
    titles: usize,
}

pub(super) fn blocks(lines: Vec<StatLine>) -> Result<Vec<StatBlock>, String> {
    let count = |is: fn(&StatLine) -> bool| lines.iter().filter(|line| is(line)).count();
    // If no run lacks its end, a title before the end of the last is that of a rank beside it.
    let all_end = count(|line| matches!(line, StatLine::Title(_)))
        == count(|line| matches!(line, StatLine::Elapsed(_)));
    let (mut blocks, mut block) = (Vec::new(), StatBlock::default());
    let mut follows_columns = false;
    for line in lines {
        let is_next = match &line {
            StatLine::Started => true,
            StatLine::Columns => false,
            StatLine::StatRow(row) if follows_columns && block.was_one_interval(row) => true,
            StatLine::Title(_) => !(all_end && block.titles > block.elapsed.len()),
            StatLine::Elapsed(_) => block.has_ended(),
            StatLine::StatRow(row) => block.has_ended() || block.restarts_at(row),
        };
        if is_next {
            blocks.push(std::mem::take(&mut block));
        }
        follows_columns = matches!(line, StatLine::Columns);
        match line {
            StatLine::Started | StatLine::Columns => {}
            StatLine::Title(scope) => (block.scope, block.titles) = (scope, block.titles + 1),
            StatLine::Elapsed(seconds) => block.elapsed.push(seconds),
            StatLine::StatRow(row) => {
                block.is_mixed |= block.rows.last().is_some_and(|last| row.time < last.time);
                block.rows.push(row);
            }
        }
    }
    blocks.push(block);
    let runs = blocks.into_iter().map(StatBlock::into_runs).collect::<Result<Vec<_>, _>>()?;
    Ok(runs.into_iter().flatten().flat_map(StatBlock::into_cgroups).collect())
}

impl StatBlock {
    /// The end of its last interval.
    pub fn last_time(&self) -> Option<f64> {
        self.rows.iter().filter_map(|row| row.time).reduce(f64::max)
    }

    /// The values of `duration_time`, in nanoseconds.
    pub fn durations(&self) -> impl Iterator<Item = u64> {
        self.rows.iter().filter(|row| row.role == EventRole::Duration).filter_map(StatRow::number)
    }

    fn has_ended(&self) -> bool {
        self.elapsed.len() >= self.titles.max(1) && (self.titles > 0 || !self.rows.is_empty())
    }

    /// Whether `row` is of another series of intervals, or only one of the two is of any.
    fn restarts_at(&self, row: &StatRow) -> bool {
        let Some((first, last)) = self.rows.first().zip(self.rows.last()) else { return false };
        match (first.time.zip(last.time), row.time) {
            (Some((first, last)), Some(time)) => time < last && time <= first * INTERVAL_JITTER,
            (before, time) => before.is_some() != time.is_some(),
        }
    }

    /// Whether it has one interval, and `row` is not of the next. After a run as short as that, the
    /// clock is not seen to go back.
    fn was_one_interval(&self, row: &StatRow) -> bool {
        let [first, last] = [self.rows.first(), self.rows.last()].map(|row| row?.time);
        let Some((end, time)) = first.filter(|_| first == last).zip(row.time) else { return false };
        (time - 2.0 * end).abs() > SECOND_INTERVAL_TOLERANCE * end
    }

    /// Divides a block with no title at the events that it has more than once.
    fn into_runs(self) -> Result<Vec<Self>, String> {
        let mut times = HashMap::new();
        let mut turn =
            |row| *times.entry(StatRow::key(row)).and_modify(|turn| *turn += 1).or_insert(0);
        // How often each row's count has been given before.
        let turns: Vec<usize> = self.rows.iter().map(&mut turn).collect();
        let last = turns.iter().copied().max().unwrap_or(0);
        let is_regular = times.values().all(|turn| *turn == last);
        if self.titles > 1 {
            if !(self.rows.is_empty() || is_regular && last + 1 == self.titles) {
                return Err(format!(
                    "the lines of {} ranks are mixed, and some are lost or torn; label them, as \
                     `rondo run -l` does, or give each rank a file with `perf stat -o`",
                    self.titles
                ));
            }
            return Ok(vec![Self { is_mixed: true, ..self }]);
        }
        if self.titles == 1 || !self.elapsed.is_empty() || self.last_time().is_some() {
            return Ok(vec![self]);
        }
        let is_duration = |row: &StatRow| row.role == EventRole::Duration;
        let has_durations = self.durations().min() != self.durations().max();
        Ok(if is_regular && last > 0 {
            match turns.is_sorted() {
                true => self.divided(|at, _, _| turns[at] != turns[at - 1]),
                false => vec![Self { is_mixed: true, ..self }],
            }
        } else if has_durations && self.rows.last().is_some_and(is_duration) {
            self.divided(|at, row, _| is_duration(&self.rows[at - 1]) && !is_duration(row))
        } else if has_durations || !self.repeats_agree() {
            self.divided(|_, _, is_repeat| is_repeat)
        } else {
            vec![self]
        })
    }

    /// Whether what it has more than once could be one event on two counters, as `-M` gives.
    fn repeats_agree(&self) -> bool {
        let mut firsts = HashMap::new();
        self.rows.iter().all(|row| {
            let Some(number) = row.number() else { return true };
            let first = *firsts.entry(row.key()).or_insert(number);
            first.abs_diff(number) as f64 <= DUPLICATE_TOLERANCE * first as f64
        })
    }

    /// Cuts in front of each later row for which `cuts` holds. It is given the row's position, the
    /// row, and whether it repeats one since the last cut.
    fn divided(&self, cuts: impl Fn(usize, &StatRow, bool) -> bool) -> Vec<Self> {
        let (mut runs, mut run, mut seen) = (Vec::new(), Self::default(), HashSet::new());
        for (at, row) in self.rows.iter().enumerate() {
            if at > 0 && cuts(at, row, seen.contains(&row.key())) {
                runs.push(std::mem::take(&mut run));
                seen.clear();
            }
            seen.insert(row.key());
            run.rows.push(row.clone());
        }
        runs.push(run);
        runs
    }

    /// One cgroup may hold another, so each is reported on its own.
    fn into_cgroups(mut self) -> Vec<Self> {
        let mut firsts = HashMap::new();
        let mut counts = self.rows.iter().filter(|row| row.role != EventRole::Duration);
        if counts.all(|row| *firsts.entry(&row.event).or_insert(&row.cgroup) == &row.cgroup) {
            return vec![self];
        }
        let duration = self.rows.iter().find(|row| row.role == EventRole::Duration).cloned();
        let mut cgroups = BTreeMap::<_, Vec<_>>::new();
        for row in std::mem::take(&mut self.rows) {
            let rows = cgroups.entry(row.cgroup.clone());
            rows.or_insert_with(|| duration.iter().cloned().collect()).push(row);
        }
        let block = |(cgroup, rows)| Self { rows, cgroup: Some(cgroup), ..self.clone() };
        cgroups.into_iter().map(block).collect()
    }
}
