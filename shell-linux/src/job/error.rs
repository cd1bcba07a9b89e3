//! Why a job cannot be started or joined.

use std::{fmt, io};

use crate::settings::SettingsError;

/// Why a job cannot be started or joined.
pub struct JobError {
    message: String,
    status: u8,
}

impl JobError {
    /// An error that is printed as `message`.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), status: 1 }
    }

    /// The same error with another exit status.
    pub fn with_status(self, status: u8) -> Self {
        Self { status, ..self }
    }

    /// The exit status that stands for this error: as in a shell, 127 for a missing program and
    /// 126 for one that cannot be run, and otherwise 1.
    pub fn status(&self) -> u8 {
        self.status
    }
}

impl fmt::Display for JobError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

rondo_core::impl_error!(JobError);

impl From<SettingsError> for JobError {
    fn from(error: SettingsError) -> Self {
        Self::new(error.to_string())
    }
}

/// Says what a failed system call was for.
pub(crate) trait Cannot<T> {
    /// `action` completes "cannot ...".
    fn cannot(self, action: impl fmt::Display) -> Result<T, JobError>;
}

impl<T> Cannot<T> for io::Result<T> {
    fn cannot(self, action: impl fmt::Display) -> Result<T, JobError> {
        self.map_err(|error| {
            let limit = match error.raw_os_error() {
                Some(libc::EMFILE) => "; raise `ulimit -n`",
                Some(libc::EAGAIN) => "; raise `ulimit -u` or the container's limit on processes",
                Some(libc::ENOMEM) => "; raise `ulimit -v` or the container's limit on memory",
                _ => "",
            };
            JobError::new(format!("cannot {action}: {error}{limit}"))
        })
    }
}
