//! The settings for launching and watching a job.

use super::section;

section! {
    /// The settings for launching and watching a job.
    pub struct Job in job {}
}
