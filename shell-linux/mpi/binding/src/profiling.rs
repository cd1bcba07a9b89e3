//! Profiling.

use crate::frame::Result;

/// The arguments after the level are never read, because nothing says whether there are any.
pub fn pcontrol(level: i32) -> Result {
    rondo::profile::control(level);
    Ok(())
}
