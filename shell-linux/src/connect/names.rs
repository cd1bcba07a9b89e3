//! Published names (MPI 4.1, 11.9.4).
//!
//! A name is a file in a directory that only its user can enter, so there is no server to start. Its
//! publisher keeps it locked, and a file that is not locked is left from a process that has ended.
//! Unrelated jobs may each publish the same name: a job finds its own first.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::card::hash;
use super::{ConnectClass, ConnectError, lock};
use crate::job::os::random;
use crate::process::Process;

/// The files of the names that this process has published.
pub(super) type Published = HashMap<PathBuf, File>;

impl Process {
    /// Lets other processes find `port` under the name `service`, for as long as this one runs.
    pub fn publish_name(&self, service: &[u8], port: &[u8]) -> Result<(), ConnectError> {
        let path = self.name_file(service)?;
        let create = || {
            let draft = path.with_file_name(format!("draft-{:x}", random()?));
            let mut file = File::create_new(&draft)?;
            let written = file.lock().and_then(|()| file.write_all(port));
            let linked = written.and_then(|()| fs::hard_link(&draft, &path));
            fs::remove_file(draft).and(linked).and(Ok(file))
        };
        match read(&path).map_or_else(create, |_| Err(io::ErrorKind::AlreadyExists.into())) {
            Ok(file) => drop(lock(&self.connections.published).insert(path, file)),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                return Err(ConnectClass::Service.of(service, "this job has published it already"));
            }
            Err(error) => return Err(ConnectClass::Service.of(service, cannot_use(&path, error))),
        }
        self.job().publish_on_other_nodes(hash(service), Some(port));
        Ok(())
    }

    /// Undoes a [`Process::publish_name`] of any process of this job on this node.
    pub fn unpublish_name(&self, service: &[u8], port: &[u8]) -> Result<(), ConnectError> {
        let path = self.name_file(service)?;
        if read(&path).is_none_or(|published| published != port) {
            return Err(
                ConnectClass::Service.of(service, "this job has not published it with that port")
            );
        }
        fs::remove_file(&path)
            .map_err(|error| ConnectClass::Service.of(service, cannot_use(&path, error)))?;
        lock(&self.connections.published).remove(&path);
        self.job().publish_on_other_nodes(hash(service), None);
        Ok(())
    }

    /// The port that is published under `service`.
    pub fn lookup_name(&self, service: &[u8]) -> Result<Vec<u8>, ConnectError> {
        let own = self.name_file(service)?;
        if let Some(port) = read(&own).or_else(|| self.job().lookup_on_other_nodes(hash(service))) {
            return Ok(port);
        }
        let directory = own.parent().unwrap_or(&own);
        let entries = fs::read_dir(directory);
        let entries = entries
            .map_err(|error| ConnectClass::Name.of(service, cannot_use(directory, error)))?;
        let files = entries.filter_map(|entry| Some(entry.ok()?.path()));
        let alike = files.filter(|file| file.file_stem() == own.file_stem());
        let mut ports: Vec<_> = alike.filter_map(|file| read(&file)).collect();
        ports.dedup();
        match <[_; 1]>::try_from(ports) {
            Ok([port]) => Ok(port),
            Err(ports) if ports.is_empty() => {
                let cause = format!("no running job has published it in {}", directory.display());
                Err(ConnectClass::Name.of(service, cause))
            }
            Err(ports) => {
                let cause =
                    format!("{} other jobs have published it, so it is ambiguous", ports.len());
                Err(ConnectClass::Name.of(service, cause))
            }
        }
    }

    /// Where this job, and those that it has spawned, keep a name.
    fn name_file(&self, service: &[u8]) -> Result<PathBuf, ConnectError> {
        // SAFETY: it cannot fail.
        let user = unsafe { libc::geteuid() };
        let directory = match &*self.job().settings().connections.names_dir {
            "" => PathBuf::from(format!("/dev/shm/rondo-names-{user}")),
            named => named.into(),
        };
        let check = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
            let found = fs::metadata(&directory)?;
            let is_private = found.uid() == user && found.mode() & 0o077 == 0;
            is_private.then_some(()).ok_or(io::Error::other("another user has access to it"))
        };
        check().map_err(|error| ConnectClass::Other.of(service, cannot_use(&directory, error)))?;
        Ok(directory.join(format!("{:016x}.{:016x}", hash(service), self.job().family())))
    }
}

fn cannot_use(path: &Path, error: io::Error) -> String {
    format!("cannot use {} (the setting names_dir): {error}", path.display())
}

/// The port in a file, if its publisher still runs. Otherwise the file is removed.
fn read(path: &Path) -> Option<Vec<u8>> {
    let (mut file, mut port) = (File::open(path).ok()?, Vec::new());
    match file.try_lock_shared() {
        Err(TryLockError::WouldBlock) => file.read_to_end(&mut port).ok().and(Some(port)),
        Ok(()) => fs::remove_file(path).ok().and(None),
        Err(TryLockError::Error(_)) => None,
    }
}
