//! Files on Linux. The core has their logic, in `rondo_core::io`.

pub(crate) mod background;
mod descriptor;
mod size_limit;
mod typed;

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use rondo_core::io::{Cause, FileError, Hints, Mode};
use rondo_core::runtime::Communicator;

pub use self::descriptor::Descriptor;
use self::descriptor::fault;
pub use self::typed::{Block, File};
use crate::Error;
use crate::start::Runtime;

/// What ROMIO takes before a colon as the name of a file system. All of them are POSIX here.
const PREFIXES: [&str; 10] =
    ["ufs", "nfs", "lustre", "gpfs", "panfs", "xfs", "pvfs2", "beegfs", "quobyte", "ime"];

fn without_prefix(name: &Path) -> &Path {
    let mut parts = name.as_os_str().as_bytes().splitn(2, |byte| *byte == b':');
    let is_known =
        |it: &[u8]| PREFIXES.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(it));
    match (parts.next(), parts.next()) {
        (Some(prefix), Some(path)) if is_known(prefix) => OsStr::from_bytes(path).as_ref(),
        _ => name,
    }
}

/// One rank's part of an open file, with the name that its errors give.
pub struct OpenFile {
    core: rondo_core::io::File<Descriptor>,
    name: PathBuf,
    /// Its transfers that are in the background.
    unfinished: AtomicUsize,
}

impl OpenFile {
    /// As [`rondo_core::io::File::open`]. A new file gets `permissions`, less the process's mask.
    pub fn open(
        (runtime, comm): (&Runtime, &Communicator),
        name: &Path,
        (mode, hints): (Result<Mode, Error>, &Hints),
        permissions: Option<u32>,
    ) -> Result<Self, Error> {
        let open =
            |mode| Descriptor::open(without_prefix(name), mode, permissions.unwrap_or(0o666));
        let words = runtime.with_transport(|transport| transport.local().host().words())?;
        let core = rondo_core::io::File::open((runtime, comm), (mode, hints), words, open)?;
        Ok(Self { core, name: name.to_owned(), unfinished: 0.into() })
    }

    /// The name that it was opened by.
    pub fn name(&self) -> &Path {
        &self.name
    }

    /// Waits until none of its transfers is in the background.
    pub fn await_background(&self, runtime: &Runtime) -> Result<(), Error> {
        runtime.wait_until(|| (self.unfinished.load(SeqCst) == 0).then_some(()))
    }
}

impl Deref for OpenFile {
    type Target = rondo_core::io::File<Descriptor>;

    fn deref(&self) -> &Self::Target {
        &self.core
    }
}

/// Removes a file. It is not collective.
pub fn delete_file(name: &Path) -> Result<(), Error> {
    Ok(std::fs::remove_file(without_prefix(name)).map_err(fault)?)
}

/// The failure of a call on the file `name`, as a sentence that begins with that name.
pub fn explain_failure(name: &Path, error: Error) -> io::Error {
    let Error::File(FileError { cause, code, rank }) = error else {
        return io::Error::other(format!("{name:?}: {error}"));
    };
    let system = io::Error::from_raw_os_error(code);
    let (kind, why) = match cause {
        Cause::System => (system.kind(), system.to_string()),
        Cause::NoLocks if code != 0 => (ErrorKind::Unsupported, format!("{cause}: {system}")),
        Cause::NoLocks => (ErrorKind::Unsupported, cause.to_string()),
        Cause::NoProgress => (ErrorKind::WriteZero, cause.to_string()),
        Cause::NoMemory => (ErrorKind::OutOfMemory, cause.to_string()),
        Cause::PastEnd => (ErrorKind::UnexpectedEof, cause.to_string()),
        Cause::NotReadable | Cause::NotWritable => (ErrorKind::PermissionDenied, cause.to_string()),
        _ => (ErrorKind::InvalidInput, cause.to_string()),
    };
    let place = rank.map(|rank| format!(" on rank {rank}")).unwrap_or_default();
    io::Error::new(kind, format!("{name:?}{place}: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_name_of_a_file_system_is_a_prefix() {
        let path = |name| without_prefix(Path::new(name)).to_str().unwrap();
        let names = ["ufs:/a/b", "LUSTRE:a:b", "out-12:30.nc", "./ufs:a", "ufs"];
        assert_eq!(names.map(path), ["/a/b", "a:b", "out-12:30.nc", "./ufs:a", "ufs"]);
    }
}
