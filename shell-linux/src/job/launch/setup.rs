//! What a command line asks for the ranks beyond their programs: their CPUs and their streams.
//!
//! These are no settings, because a job that a rank starts must not inherit them.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rondo_core::affinity::MapPolicy;
use rondo_core::grid::Hardware;
use rondo_core::settings::Bind;

use super::bind;
use crate::job::error::{Cannot, JobError};
use crate::job::{HandedRank, os};

/// The CPUs and the streams of the ranks.
#[derive(Clone, Debug)]
pub struct RankSetup {
    /// How the ranks are dealt to the CPUs.
    pub policy: MapPolicy,
    /// Whether each rank's CPUs are printed.
    pub reports_bindings: bool,
    /// The rank that gets the launcher's standard input.
    pub reader: Option<u32>,
    /// The files for standard output and error. `%r` stands for the rank, `%3r` for it in three
    /// digits, `%h` for the host and `%%` for `%`.
    pub files: [Option<String>; 2],
}

impl Default for RankSetup {
    fn default() -> Self {
        let (policy, reports_bindings, files) = Default::default();
        Self { policy, reports_bindings, reader: Some(0), files }
    }
}

impl RankSetup {
    /// Refuses what a job of `size` ranks cannot have, and says whether each rank has its own files.
    pub fn check(&self, size: u64) -> Result<bool, JobError> {
        if let Some(rank) = self.reader.filter(|rank| u64::from(*rank) >= size) {
            let last = size.saturating_sub(1);
            return Err(JobError::new(format!(
                "rank {rank} cannot get standard input: the last rank is {last}"
            )));
        }
        let mut patterns = self.files.iter().flatten();
        patterns.try_fold(true, |own, it| Ok(own & (expand(it, "0")? != expand(it, "1")?)))
    }

    /// Whether a failure to bind is an error. Rondo's own choice only serves speed, so a sandbox that
    /// forbids it is no reason to stop.
    pub(super) fn must_bind(&self, bind: Bind) -> bool {
        let is_mapped = self.policy.map_by.is_some_and(|kind| kind != Hardware::Node);
        bind != Bind::Auto || is_mapped || self.policy.cpus_per_rank.is_some()
    }

    /// For a rank that another launcher has started: binds this process, and opens its files.
    pub fn adopt(&self, bind: Bind, own: HandedRank) -> Result<[Option<File>; 2], JobError> {
        let HandedRank { rank, place, node_ranks, .. } = own;
        let plan = bind::plan(bind, &self.policy, node_ranks as usize)?;
        let cpus = plan.get(place as usize);
        if let Some(Err(error)) = cpus.map(|cpus| cpus.bind())
            && self.must_bind(bind)
        {
            return Err(error).cannot(format_args!("bind rank {rank}"));
        }
        if self.reports_bindings {
            bind::report(rank as usize, cpus);
        }
        self.open(&rank.to_string(), &mut HashSet::new())
    }

    /// The files of a rank. One that is not among those `opened` is emptied first. All writes go to the
    /// end, so streams and ranks may share a file.
    pub(super) fn open(
        &self,
        rank: &str,
        opened: &mut HashSet<PathBuf>,
    ) -> Result<[Option<File>; 2], JobError> {
        let mut open = |pattern: &String| {
            let path = PathBuf::from(expand(pattern, rank)?);
            let folder = fs::create_dir_all(path.parent().unwrap_or(Path::new("")));
            let file = folder.and_then(|()| File::options().append(true).create(true).open(&path));
            let emptied = file.and_then(|file| {
                let is_stale = opened.insert(path.clone()) && file.metadata()?.is_file();
                if is_stale { file.set_len(0).and(Ok(file)) } else { Ok(file) }
            });
            emptied.cannot(format_args!("write the output of rank {rank} to {}", path.display()))
        };
        let [output, errors] = self.files.each_ref().map(|it| it.as_ref().map(&mut open));
        Ok([output.transpose()?, errors.transpose()?])
    }
}

fn expand(pattern: &str, rank: &str) -> Result<String, JobError> {
    let (mut path, mut rest) = (String::new(), pattern);
    while let Some((before, after)) = rest.split_once('%') {
        let width = after.chars().next().and_then(|digit| digit.to_digit(10));
        let (letter, after) =
            after[usize::from(width.is_some())..].split_at_checked(1).unwrap_or_default();
        path += before;
        path += &match (letter, width) {
            ("r", _) => format!("{rank:0>0$}", width.unwrap_or(0) as usize),
            ("h", None) => os::host_name(),
            ("%", None) => "%".into(),
            _ => {
                return Err(JobError::new(format!(
                    "cannot name files after {pattern}: it may have %r for the rank, %3r for it in \
                     three digits, %h for the host, and %%"
                )));
            }
        };
        rest = after;
    }
    Ok(path + rest)
}
