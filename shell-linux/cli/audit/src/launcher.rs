//! Tells the processes of a job from those of another launcher that a rank has started.
//!
//! Every launcher gives its processes a variable that leads back to it. The `rondo` command records
//! those that are set when it starts a program. A process that has any other belongs to a later
//! launcher, and keeps its own MPI library.

/// The variables by which a launcher leads its processes to itself.
pub const LAUNCHER_VARIABLES: [&str; 3] = ["PMI_FD", "PMI_PORT", "PMIX_NAMESPACE"];

/// The variable that holds the record: `NAME=VALUE` for each of those that is set, between commas.
pub const LAUNCHER_RECORD: &str = "_RONDO_LAUNCHER";

/// In place of a record, for the processes of whichever launcher. `rondo env` sets it.
pub const ANY_LAUNCHER: &str = "any";

/// Whether a process was started by a later launcher. `variable` looks into its environment.
pub(crate) fn is_foreign<'a>(variable: impl Fn(&str) -> Option<&'a [u8]>) -> bool {
    let record = variable(LAUNCHER_RECORD).unwrap_or_default();
    record != ANY_LAUNCHER.as_bytes()
        && LAUNCHER_VARIABLES.iter().any(|name| {
            let mut recorded = record
                .split(|&byte| byte == b',')
                .filter_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
            // Only Rondo's launcher listens on an abstract socket, whose name begins with `@`.
            variable(name)
                .is_some_and(|now| !now.starts_with(b"@") && !recorded.any(|it| it == now))
        })
}
