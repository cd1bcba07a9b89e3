//! A file's info (MPI 4.1, 14.2.8).

use std::os::unix::ffi::OsStrExt;

use rondo_core::io::Hints;

use super::File;
use crate::frame::entry::limit;
use crate::frame::*;
use crate::info::Info;
use crate::session;

pub(super) fn with_info(mut hints: Hints, info: Option<&Info>) -> Hints {
    info.into_iter().flat_map(Info::pairs).for_each(|[key, value]| hints.set(&key, &value));
    hints
}

/// The hint `file_perm`, which is octal as for `chmod`.
pub(super) fn permissions(info: Option<&Info>) -> Option<u32> {
    let value = String::from_utf8(info?.value("file_perm")?).ok()?;
    u32::from_str_radix(value.trim(), 8).ok().filter(|bits| *bits <= 0o777)
}

pub fn file_set_info(file: &File, info: Lookup<Info>) -> Result {
    let hints = with_info(file.open.hints(), info.optional().unwrap_or_default());
    let shared = file.check(file.open.set_hints(runtime(), &hints));
    info.optional().and(shared)
}

pub fn file_get_info(file: &File, handle: Out<InfoHandle>) -> Result {
    let (info, name) = (Info::default(), file.open.name().as_os_str().as_bytes());
    file.open.hints().each().for_each(|(key, value)| info.set(key, value.to_string()));
    if name.len() < limit(MAX_INFO_VAL) {
        info.set("filename", name);
    }
    info.set(session::MEMORY_KINDS, session::memory_kinds(file.session));
    handle.set(info.register()?);
    Ok(())
}
