//! The variables under which a program loads Rondo, whichever MPI it was built against.

use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use rondo_audit::{ANY_LAUNCHER, LAUNCHER_RECORD, LAUNCHER_VARIABLES};

use super::program::Binary;
use super::{cache, locate, prepare_modules, tree};

/// The variables to set for `program`. `inherited` gives the values that it would have otherwise.
pub(crate) fn environment(
    program: &Path,
    inherited: impl Fn(&str) -> Option<OsString>,
) -> io::Result<Vec<(&'static str, OsString)>> {
    if !tree::has_library() {
        return Ok(Vec::new());
    }
    Ok(variables_for(&loadable_prefix()?, Some(program), inherited))
}

/// The variables for a shell, from which any program may be built, and started by any launcher.
pub(crate) fn shell_environment() -> io::Result<Vec<(&'static str, OsString)>> {
    let prefix = loadable_prefix()?;
    prepare_modules(&prefix);
    let mut variables = variables_for(&prefix, None, |name| env::var_os(name));
    variables.retain(|(name, _)| *name != LAUNCHER_RECORD);
    variables.push((LAUNCHER_RECORD, ANY_LAUNCHER.into()));
    for (name, folder) in [("PATH", "bin"), ("PKG_CONFIG_PATH", "lib/pkgconfig")] {
        variables
            .push((name, in_front(&prefix.join(folder), &env::var_os(name).unwrap_or_default())));
    }
    variables.push(("MPI_HOME", prefix.into()));
    Ok(variables)
}

fn loadable_prefix() -> io::Result<PathBuf> {
    let prefix = locate()?;
    if cache::suits_the_loader(&prefix) { Ok(prefix) } else { cache::unpack() }
}

/// With no `program`, they suit all.
fn variables_for(
    prefix: &Path,
    program: Option<&Path>,
    inherited: impl Fn(&str) -> Option<OsString>,
) -> Vec<(&'static str, OsString)> {
    let old = |name| inherited(name).unwrap_or_default();
    let path = in_front(&prefix.join("lib"), &old("LD_LIBRARY_PATH"));
    let mut variables = vec![("LD_LIBRARY_PATH", path.clone())];
    // In a rank of another job, that job's auditor would overrule the path.
    if inherited(LAUNCHER_RECORD).is_none() && program.is_some_and(path_is_enough) {
        return variables;
    }

    let (own, auditors) = (prefix.join(rondo_audit::PATH), old("LD_AUDIT"));
    let others = entries(&auditors, b":").filter(|it| !Path::new(it).ends_with(rondo_audit::PATH));
    variables.push(("LD_AUDIT", list(others.chain([own.as_os_str()]))));
    let record = LAUNCHER_VARIABLES
        .iter()
        .filter_map(|name| Some([name.into(), inherited(name)?].join(OsStr::new("="))));
    variables.push((LAUNCHER_RECORD, record.collect::<Vec<_>>().join(OsStr::new(","))));
    let mut options = OsString::from("--suppressions=");
    options.extend([prefix.join(tree::SUPPRESSIONS.0).as_os_str(), " ".as_ref()]);
    if !old("VALGRIND_OPTS").as_bytes().starts_with(options.as_bytes()) {
        options.push(old("VALGRIND_OPTS"));
        variables.push(("VALGRIND_OPTS", options));
    }

    // A preloaded tool cannot see a library that only a Python extension or a plug-in has loaded.
    let preloaded = old("LD_PRELOAD");
    if entries(&preloaded, b": ").any(|library| is_unlinked_tool(library, &path)) {
        variables.push(("LD_PRELOAD", list([&*preloaded, prefix.join(tree::FOR_TOOLS).as_ref()])));
        let relaxed = OsStr::new("verify_asan_link_order=0");
        variables.push(("ASAN_OPTIONS", list([relaxed, &old("ASAN_OPTIONS")])));
    }
    variables
}

fn path_is_enough(program: &Path) -> bool {
    Binary::read(program).is_some_and(|mut program| {
        program.follows_library_path() && (auditing_slows_calls() || program.is_self_contained())
    })
}

/// Before glibc 2.35, any auditor sends each lazily bound call through the loader.
fn auditing_slows_calls() -> bool {
    // SAFETY: the call returns a terminated constant.
    let version = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
    version.split('.').map_while(|number| number.parse::<u32>().ok()).lt([2, 35])
}

fn is_unlinked_tool(library: &OsStr, search: &OsStr) -> bool {
    let mut places = env::split_paths(search).map(|folder| folder.join(library));
    let file = Binary::read(library.as_ref()).or_else(|| places.find_map(|it| Binary::read(&it)));
    file.is_some_and(|mut file| file.is_unlinked_tool())
}

fn entries<'a>(list: &'a OsStr, separators: &'a [u8]) -> impl Iterator<Item = &'a OsStr> {
    let entries = list.as_bytes().split(|byte| separators.contains(byte));
    entries.filter(|entry| !entry.is_empty()).map(OsStr::from_bytes)
}

/// A colon-separated list with `folder` first, and only there.
fn in_front(folder: &Path, others: &OsStr) -> OsString {
    let entries = others.as_bytes().split(|byte| *byte == b':').map(OsStr::from_bytes);
    let rest = entries.filter(|entry| !others.is_empty() && *entry != folder.as_os_str());
    Vec::from_iter([folder.as_os_str()].into_iter().chain(rest)).join(OsStr::new(":"))
}

/// Joins the parts of a colon-separated list.
fn list<'a>(parts: impl IntoIterator<Item = &'a OsStr>) -> OsString {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(OsStr::new(":"))
}
