//! The probe that the runtime reports to.

use std::io;

use rondo_core::seam::{Phase, Probe};
use rondo_core::settings::Settings;

/// The runtime's probe. It is inactive unless the setting `profile_dir` names a directory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Recorder {
    active: bool,
}

impl Recorder {
    /// Starts this process's profile, if the settings ask for one.
    pub fn new(settings: &Settings, _rank: u32, _size: u32) -> io::Result<Self> {
        if settings.profile.profile_dir.is_empty() {
            return Ok(Self::default());
        }
        Err(io::Error::other("this build cannot record a profile: unset profile_dir"))
    }

    /// Stores the profile. A failure is reported on standard error and does not fail the job.
    pub fn finish(&self) {}
}

impl Probe for Recorder {
    #[inline(always)]
    fn is_active(&self) -> bool {
        self.active
    }

    #[inline(always)]
    fn enter(&self, _phase: Phase) {}
}

/// `MPI_Pcontrol`.
pub fn control(_level: i32) {}
