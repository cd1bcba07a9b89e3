//! Files (MPI 4.1, chapter 14). The core has their logic. Handles, info, data representations and
//! requests are here.
//!
//! Errors of files are returned by default, so a rank with a bad argument must not leave the others
//! waiting. A collective body therefore takes its arguments unchecked, and joins in with its error.

pub mod access;
pub mod datarep;
pub mod hints;
mod request;
pub mod view;

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rondo::raw::{Context, OpenFile, delete_file, explain_failure};
use rondo_core::io::{Cause, Direction, FileError, Hints, Mode};

use self::datarep::Converted;
pub(crate) use self::request::FileRequest;
use self::view::ViewArguments;
use crate::comm::Comm;
use crate::errors::handlers::{FOR_FILES, HandlerSlot};
use crate::frame::*;
use crate::group;
use crate::info::Info;

pub struct File {
    open: Arc<OpenFile>,
    session: SessionHandle,
    pub(crate) errhandler: HandlerSlot,
    view: Mutex<ViewArguments>,
    /// The split collective that has begun.
    split: Mutex<Option<(access::Call, FileRequest)>>,
    /// The requests that the program has freed, and whose failure a sync or the close reports. It is
    /// `None` once the file is closed.
    freed: Mutex<Option<Vec<FileRequest>>>,
}

object!(File, Files);

const MODES: [(Constant, Mode); 9] = [
    (MODE_RDONLY, Mode::RDONLY),
    (MODE_WRONLY, Mode::WRONLY),
    (MODE_RDWR, Mode::RDWR),
    (MODE_CREATE, Mode::CREATE),
    (MODE_EXCL, Mode::EXCL),
    (MODE_DELETE_ON_CLOSE, Mode::DELETE_ON_CLOSE),
    (MODE_UNIQUE_OPEN, Mode::UNIQUE_OPEN),
    (MODE_SEQUENTIAL, Mode::SEQUENTIAL),
    (MODE_APPEND, Mode::APPEND),
];

pub(crate) fn class_of(FileError { cause, code, .. }: FileError) -> Class {
    use Cause::*;
    match (cause, code) {
        (System, libc::ENOENT) => ERR_NO_SUCH_FILE,
        (System, libc::EACCES | libc::EPERM) => ERR_ACCESS,
        (System, libc::EEXIST) => ERR_FILE_EXISTS,
        (System, libc::ENOSPC) => ERR_NO_SPACE,
        (System, libc::EDQUOT | libc::EFBIG) => ERR_QUOTA,
        (System, libc::EROFS) | (NotWritable, _) => ERR_READ_ONLY,
        (System, libc::EBUSY | libc::ETXTBSY) => ERR_FILE_IN_USE,
        (System, libc::ENAMETOOLONG | libc::ENOTDIR | libc::EISDIR | libc::ELOOP) => ERR_BAD_FILE,
        (System, libc::ENOMEM) | (NoMemory, _) => ERR_NO_MEM,
        (System | NoProgress | PastEnd, _) => ERR_IO,
        (Refused, _) => class_of_refusal(code),
        (NotSame, _) => ERR_NOT_SAME,
        (NoDirection | CreateReadOnly | SequentialBothWays, _) => ERR_AMODE,
        (NotReadable, _) => ERR_ACCESS,
        (NoLocks | Sequential, _) => ERR_UNSUPPORTED_OPERATION,
        (Offset | NotSequential, _) => ERR_ARG,
        (PartialEtype | Filetype | EmptyView, _) => ERR_TYPE,
    }
}

/// The error of a call on the file `name`.
#[cold]
fn failure(name: &Path, error: rondo::Error) -> Error {
    let mut failure = Error::from(error);
    failure.0.sentence = Some(explain_failure(name, error).to_string());
    failure
}

/// This rank's own result, for the core to tell the other ranks. They get the same class.
fn ballot<T>(own: &Result<T>) -> std::result::Result<&T, rondo::Error> {
    own.as_ref().map_err(|error| rondo::Error::File(FileError::refusal(error.refusal_code())))
}

impl File {
    #[inline]
    fn check<T>(&self, result: std::result::Result<T, impl Into<rondo::Error>>) -> Result<T> {
        result.map_err(|error| failure(self.open.name(), error.into()))
    }

    /// Ends a transfer that has moved so many bytes of the file. Gives what they come to in memory.
    #[inline]
    fn finish(
        &self,
        direction: Direction,
        moved: std::result::Result<u64, rondo::Error>,
        converted: Option<&Converted>,
    ) -> Result<u64> {
        let moved = self.check(moved)?;
        converted.map_or(Ok(moved), |it| it.finish(direction, moved))
    }

    /// The core's file, once no transfer is in the background. Those of freed requests may be.
    fn at_rest(&self) -> Result<&OpenFile> {
        self.check(self.open.await_background(runtime())).and(Ok(&self.open))
    }
}

/// The name of the file whose ranks talk in `context`, for a report on a hang.
pub(crate) fn name_of(context: Context) -> Option<String> {
    let handle = File::table().find(|file| file.open.comm().context() == context)?;
    Some(format!("the file {:?}", File::table().lookup(handle)?.open.name()))
}

fn path(name: &CStr) -> &Path {
    OsStr::from_bytes(name.to_bytes()).as_ref()
}

fn mode_of(flags: Flags) -> Result<Mode> {
    let unknown = flags.unknown;
    ensure!(unknown == 0, ERR_AMODE, "amode has the bits {unknown:#x}, which are no access mode");
    Ok(MODES.iter().filter(|(name, _)| flags.has(*name)).map(|(_, mode)| *mode).collect())
}

pub fn file_open(
    comm: &Comm,
    name: Result<&CStr>,
    amode: Flags,
    info: Lookup<Info>,
    handle: Out<FileHandle>,
) -> Result {
    handle.set(Handle::NULL);
    let own = name.clone().and(info.optional()).and_then(|_| mode_of(amode));
    let (name, info) = (path(name.unwrap_or_default()), info.optional().unwrap_or_default());
    let hints = hints::with_info(Hints::new(&runtime().settings().files, &comm.core), info);
    let (ranks, mode) = ((runtime(), &comm.core), ballot(&own).copied());
    let open = OpenFile::open(ranks, name, (mode, &hints), hints::permissions(info));
    let file = File {
        open: Arc::new(own.and(open.map_err(|error| failure(name, error)))?),
        session: comm.session,
        errhandler: FOR_FILES.clone(),
        view: Mutex::new(ViewArguments::of_bytes()?),
        split: Mutex::new(None),
        freed: Mutex::new(Some(Vec::new())),
    };
    handle.set(file.register()?);
    Ok(())
}

/// The handle is gone even if this fails.
pub fn file_close(handle: Out<FileHandle>) -> Result {
    let file = File::get(handle.get(), handle.name())?.hold();
    let close = || {
        File::free(handle)?;
        let (open, split) = (file.at_rest()?, lock(&file.split).take());
        let freed = lock(&file.freed).take().into_iter().flatten();
        let earlier = request::first_failure(freed.chain(split.map(|(_, request)| request)));
        let closed = open.close(runtime(), ballot(&earlier).copied());
        earlier.and(file.check(closed))
    };
    close().map_err(|error| error.on_file(&file))
}

pub fn file_delete(name: &CStr, _: Option<&Info>) -> Result {
    let deleted = runtime().in_file_phase(|| delete_file(path(name)));
    deleted.map_err(|error| failure(path(name), error))
}

pub fn file_sync(file: &File) -> Result {
    let (open, freed) = (file.at_rest()?, lock(&file.freed).as_mut().map(std::mem::take));
    let earlier = request::first_failure(freed.into_iter().flatten());
    let synced = open.sync(runtime(), ballot(&earlier).copied());
    earlier.and(file.check(synced))
}

pub fn file_set_size(file: &File, size: i64) -> Result {
    file.check(file.at_rest()?.set_size(runtime(), size))
}

pub fn file_preallocate(file: &File, size: i64) -> Result {
    file.check(file.at_rest()?.preallocate(runtime(), size))
}

pub fn file_get_size(file: &File, size: Out<i64>) -> Result {
    size.set(file.check(runtime().in_file_phase(|| file.open.size()))? as i64);
    Ok(())
}

pub fn file_get_group(file: &File, handle: Out<GroupHandle>) -> Result {
    group::hand_out(file.open.comm().group().clone(), file.session, handle)
}

pub fn file_get_amode(file: &File, amode: Out<Flags>) -> Result {
    let present = MODES.iter().filter(|(_, mode)| file.open.mode().contains(*mode));
    amode.set(Flags::new(present.map(|(name, _)| *name), 0));
    Ok(())
}

pub fn file_set_atomicity(file: &File, flag: bool) -> Result {
    file.check(file.at_rest()?.set_atomic(runtime(), flag))
}

pub fn file_get_atomicity(file: &File, flag: Out<bool>) -> Result {
    flag.set(file.open.is_atomic());
    Ok(())
}
