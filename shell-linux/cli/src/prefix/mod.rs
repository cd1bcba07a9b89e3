//! `rondo prefix`, and what makes a C, C++ or Fortran program load Rondo.

mod cache;
mod loader;
mod program;
mod tree;

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

pub(crate) use self::loader::{environment, shell_environment};
use self::tree::Launcher;
use crate::Result;

/// Prints a directory with mpicc, mpicxx, mpifort, mpiexec, mpi.h and the libraries
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Instead, write a .tar.gz of that directory and this command, to unpack anywhere
    #[arg(long, value_name = "FILE")]
    archive: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    match args.archive {
        Some(file) => archive(&file)?,
        None => {
            let prefix = locate()?;
            prepare_modules(&prefix);
            println!("{}", prefix.display());
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// pkg-config cannot compile Fortran's modules when they are asked for, so it needs them beforehand.
/// That fails on a machine with no Fortran compiler, where nobody will miss them.
fn prepare_modules(prefix: &Path) {
    if !prefix.join("lib/fortran/default").exists() {
        let mut wrapper = Command::new(prefix.join("bin/mpifort"));
        wrapper.arg("--rondo-default-modules").stdin(Stdio::null());
        let _ = wrapper.stdout(Stdio::null()).stderr(Stdio::null()).status();
    }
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
