//! The parameters of Open MPI that have a counterpart among the settings.

use std::collections::BTreeMap;
use std::ffi::OsString;

use rondo_core::settings::{Setting, Settings};

use super::{Chosen, SettingSource};

/// What Open MPI puts before the name of a parameter to make that of its environment variable.
pub const MCA_PREFIX: &str = "OMPI_MCA_";

/// The setting that stands for the parameter `name` of Open MPI, as in `--mca NAME VALUE`.
pub fn mca_counterpart(name: &str) -> Option<&'static Setting> {
    match name.strip_prefix("btl_sm_").or(name.strip_prefix("btl_vader_"))? {
        name @ ("eager_limit" | "max_send_size" | "fifo_size") => Settings::find(name),
        _ => None,
    }
}

/// The setting that an environment variable of Open MPI stands for.
pub(super) fn setting_of(variable: &str) -> Option<&'static Setting> {
    mca_counterpart(variable.strip_prefix(MCA_PREFIX)?)
}

impl Chosen {
    /// A site may have set these for every job with Open MPI in mind, so a value that Rondo cannot
    /// take gets a warning, and does not stop the job.
    pub(super) fn read_mca(&mut self, variables: &BTreeMap<OsString, OsString>) {
        for (variable, value) in variables {
            let variable = variable.to_string_lossy();
            let Some(row) = setting_of(&variable) else { continue };
            let (earlier, before) = (self.source(row).clone(), self.settings.clone());
            let source = SettingSource::Variable(variable.to_string());
            match (self.set(row.name(), &value.to_string_lossy(), source), earlier) {
                (Err(error), _) => self.warnings.push(format!("{error}. It is ignored")),
                (Ok(()), SettingSource::Variable(twin)) if before != self.settings => {
                    self.warnings.push(format!("{variable} overrides {twin}: unset one"));
                }
                _ => {}
            }
        }
    }
}
