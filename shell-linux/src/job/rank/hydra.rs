//! Spawning through Hydra, which alone knows the job's other hosts and how to reach them.

use std::fmt::Write;
use std::num::NonZeroUsize;
use std::{env, iter};

use super::Job;
use super::pmi::Pmi;
use crate::job::error::JobError;
use crate::job::{Program, os};
use crate::settings;

/// The key under which a job that Hydra has spawned finds its origin.
pub(super) const PARENT_KEY: &str = "rondo-parent";

/// Hydra gives new ranks the environment of `mpiexec`, so they get these from their parent: what makes
/// a program load Rondo.
const PASSED_ON: [&str; 3] = ["LD_LIBRARY_PATH", "LD_AUDIT", "LD_PRELOAD"];

/// Tells Rondo's auditor that this launcher is its own, undoes [`quoted`], sets variables up to `--`, and
/// runs the rest.
const WRAPPER: &str = r#"export _RONDO_LAUNCHER=PMI_FD=$PMI_FD,PMI_PORT=$PMI_PORT; eval "set -- $*"; while [ "$1" != -- ]; do export "$1"; shift; done; shift; exec "$@""#;

/// The longest value that fits a line of Hydra's.
const MOST_BYTES: usize = 1000;

impl Job {
    /// Slurm's plug-in sets that variable.
    fn hydra(&self) -> Option<&Pmi> {
        self.pmi().filter(|pmi| !pmi.native && env::var_os("PMI_JOBID").is_none())
    }

    /// Whether Hydra is to place these programs. Otherwise they run on this node.
    pub(crate) fn spawns_by_hydra(&self, programs: &[Program]) -> Result<bool, JobError> {
        let own = os::host_name();
        let short = |name: &str| name.trim().split(['.', ':']).next().map(str::to_lowercase);
        let is_here = |host: &str| [&own, "localhost", "127"].map(short).contains(&short(host));
        let mut places = programs.iter().flat_map(|program| &program.places);
        let elsewhere =
            places.find(|(key, hosts)| *key != "host" || !hosts.split(',').all(is_here));
        match (self.hydra(), elsewhere) {
            (Some(_), None) => Ok(self.spans_nodes() || self.launchers_universe().is_some()),
            (Some(_), Some(_)) => Ok(true),
            (None, None) => Ok(false),
            (None, Some((key, value))) => Err(JobError::new(format!(
                "{key} is {value:?}, but only under Hydra can ranks be spawned on another node than {own}"
            ))),
        }
    }

    /// Has Hydra start `programs` as one job, which will call at `port`.
    pub(crate) fn order_from_hydra(
        &self,
        programs: &[Program],
        port: &str,
    ) -> Result<(), JobError> {
        let pmi = self.hydra().ok_or(JobError::new("the launcher is not Hydra"))?;
        let inherited = settings::environment(&self.settings_to_inherit(programs)?).into_iter();
        let passed_on = PASSED_ON.map(|name| (name.into(), env::var(name).ok()));
        let variables: Vec<_> = (inherited.chain(passed_on))
            .filter_map(|(name, value)| Some(format!("{name}={}", value?)))
            .collect();
        let (mut request, here) = (String::new(), self.working_directory()?);
        let programs: Vec<_> = programs.iter().filter(|program| program.ranks != 0).collect();
        let places = common_places(&programs)?;
        for (index, program) in programs.iter().enumerate() {
            let (directory, own_variables, command) =
                (*program).clone().relative_to(&here).as_text()?;
            let words = variables.iter().cloned().chain(own_variables).chain(["--".into()]);
            let words = words.chain(command).map(|word| quoted(&word));
            let words =
                Vec::from_iter(["-c", WRAPPER, "sh"].map(String::from).into_iter().chain(words));
            let keys: Vec<_> = places.iter().cloned().chain([("wdir", directory)]).collect();
            let mut fields = vec![
                ("nprocs".to_owned(), program.ranks.to_string()),
                ("execname".into(), "/bin/sh".into()),
                ("totspawns".into(), programs.len().to_string()),
                ("spawnssofar".into(), (index + 1).to_string()),
                ("argcnt".into(), words.len().to_string()),
            ];
            fields.extend((1..).zip(words).map(|(number, word)| (format!("arg{number}"), word)));
            fields.extend([
                ("preput_num".into(), "1".into()),
                ("preput_key_0".into(), PARENT_KEY.into()),
                ("preput_val_0".into(), format!("{},{port}", self.family())),
                ("info_num".into(), keys.len().to_string()),
            ]);
            for (number, (key, value)) in keys.into_iter().enumerate() {
                fields.push((format!("info_key_{number}"), key.into()));
                fields.push((format!("info_val_{number}"), value));
            }
            request += "mcmd=spawn\n";
            for (name, value) in fields {
                if value.contains(['\n', '\\']) || !(1..=MOST_BYTES).contains(&value.len()) {
                    return Err(JobError::new(format!(
                        "Hydra cannot pass on {value:?}: it takes one line of 1 to {MOST_BYTES} bytes, with no \
                         backslash"
                    )));
                }
                let _ = writeln!(request, "{name}={value}");
            }
            request += "endcmd\n";
        }
        pmi.call_with_lines(&request, "spawn_result")
    }
}

/// A word as the shell reads it, with no backslash, which some versions of Hydra drop.
fn quoted(word: &str) -> String {
    const BACKSLASH: &str = r#"'"$(awk 'BEGIN { printf "%c", 92 }')"'"#;
    format!("'{}'", word.replace('\'', r#"'"'"'"#).replace('\\', BACKSLASH))
}

/// Hydra places a whole job by the last program's keys. So programs that name different hosts get one list,
/// with an entry for each rank. One that names none stays on this host.
fn common_places(programs: &[&Program]) -> Result<Vec<(&'static str, String)>, JobError> {
    let first = programs.first().map_or(&[][..], |program| &program.places);
    if programs.iter().all(|program| program.places == first) {
        return Ok(first.to_vec());
    }
    let own = env::var("PMI_HOSTNAME").unwrap_or_else(|_| os::host_name());
    let mut hosts = Vec::new();
    for program in programs {
        let list = match &program.places[..] {
            [] => &own,
            [("host", list)] => list,
            _ => return Err(JobError::new("Hydra takes one hostfile for all commands of a spawn")),
        };
        let slots = list.split(',').map(|entry| {
            let (host, slots) = entry.split_once(':').unwrap_or((entry, "1"));
            let slots = slots.trim().parse::<NonZeroUsize>().map_err(|_| {
                JobError::new(format!(
                    "host is {list:?}, which is not a list of NAME or NAME:RANKS"
                ))
            })?;
            Ok(iter::repeat_n(host.trim(), slots.get()))
        });
        let slots = slots.collect::<Result<Vec<_>, JobError>>()?;
        hosts.extend(slots.into_iter().flatten().cycle().take(program.ranks as usize));
    }
    let runs = hosts.chunk_by(PartialEq::eq).map(|run| format!("{}:{}", run[0], run.len()));
    Ok(vec![("host", Vec::from_iter(runs).join(","))])
}
