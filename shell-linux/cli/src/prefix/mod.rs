//! `rondo prefix`, and what makes a C, C++ or Fortran program load Rondo.

mod cache;
mod program;
mod tree;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use self::program::Executable;
use self::tree::Launcher;
use crate::Result;

/// Prints a directory with mpicc, mpicxx, mpiexec, mpi.h and libmpi.so.12
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Instead, write a .tar.gz of that directory and this command, to unpack anywhere
    #[arg(long, value_name = "FILE")]
    archive: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    match args.archive {
        Some(file) => archive(&file)?,
        None => println!("{}", locate()?.display()),
    }
    Ok(ExitCode::SUCCESS)
}

/// The variables under which `program` loads Rondo, whichever MPICH it was built against.
/// `inherited` gives the values that it would have otherwise.
pub(crate) fn environment(
    program: &Path,
    inherited: impl Fn(&str) -> Option<OsString>,
) -> io::Result<Vec<(&'static str, OsString)>> {
    if !tree::has_library() {
        return Ok(Vec::new());
    }
    let mut prefix = locate()?;
    if !cache::suits_the_loader(&prefix) {
        prefix = cache::unpack()?;
    }
    let (directory, library) = (prefix.join("lib"), prefix.join(tree::LIBRARY));
    let mut variables =
        vec![("LD_LIBRARY_PATH", list(Some(directory.into()), inherited("LD_LIBRARY_PATH")))];
    if inherited("MPI4PY_LIBMPI").is_none() {
        variables.push(("MPI4PY_LIBMPI", library.clone().into()));
    }
    // Preloading is the last resort: it puts Rondo ahead of a profiling library that the program
    // was linked with. A profiler that the user preloads stays in front.
    if !Executable::read(program).follows_library_path() {
        variables.push(("LD_PRELOAD", list(inherited("LD_PRELOAD"), Some(library.into()))));
        let relaxed = Some("verify_asan_link_order=0".into());
        variables.push(("ASAN_OPTIONS", list(relaxed, inherited("ASAN_OPTIONS"))));
    }
    Ok(variables)
}

/// Fails if `program` was built for another ABI, and would run as jobs of one rank each.
pub(crate) fn refuse_open_mpi(program: &Path) -> io::Result<()> {
    let Some(abi) = Executable::read(program).foreign_abi() else { return Ok(()) };
    Err(io::Error::other(format!(
        "{} was built against {abi}, and Rondo has MPICH's ABI: rebuild it with \
         \"$(rondo prefix)/bin/mpicc\", or install its build for MPICH",
        program.display()
    )))
}

/// Joins two parts of a colon-separated list.
fn list(front: Option<OsString>, back: Option<OsString>) -> OsString {
    let parts: Vec<_> = front.into_iter().chain(back).filter(|part| !part.is_empty()).collect();
    parts.join(OsStr::new(":"))
}

/// The unpacked archive that this command is part of, or else its directory in the cache.
fn locate() -> io::Result<PathBuf> {
    match env::current_exe()?.ancestors().nth(2) {
        Some(prefix) if tree::is_archive(prefix) => Ok(prefix.to_owned()),
        _ => cache::unpack(),
    }
}

fn archive(file: &Path) -> Result<()> {
    let name = concat!("rondo-", env!("CARGO_PKG_VERSION"));
    let scratch = tempfile::tempdir()?;
    let root = scratch.path().join(name);
    fs::create_dir(&root)?;
    tree::write(&root, Launcher::Copied)?;
    let mut tar = Command::new("tar");
    tar.args(["--owner=0", "--group=0", "--mode=a+rX", "-czf"]).arg(std::path::absolute(file)?);
    let status = tar.arg("-C").arg(scratch.path()).arg(name).status();
    if !status.map_err(|error| format!("cannot run tar: {error}"))?.success() {
        return Err(format!("tar could not write {}", file.display()).into());
    }
    Ok(())
}
