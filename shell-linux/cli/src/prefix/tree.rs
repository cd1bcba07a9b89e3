//! The files of a prefix. None holds the prefix's own path, so it can be moved.

use std::fs::{self, OpenOptions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

pub(super) const LIBRARY: &str = "lib/libmpi.so.12";

/// The library and its hash. Like the header, it is too large to hash at every launch.
static EMBEDDED: (&[u8], u64) = rondo_embed::library!();
const HEADER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/mpi.h"));
const HEADER_HASH: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/hash"));
const WRAPPER: &str = include_str!("mpicc.sh");
const PKG_CONFIG: &str = concat!(
    "prefix=${pcfiledir}/../..\n",
    "includedir=${prefix}/include\n",
    "libdir=${prefix}/lib\n\n",
    "Name: Rondo\n",
    "Description: MPI with the MPICH ABI\n",
    concat!("Version: ", env!("CARGO_PKG_VERSION"), "\n"),
    "Cflags: -I${includedir}\n",
    "Libs: -L${libdir} -Wl,-rpath,${libdir} -Wl,--enable-new-dtags -lmpi\n",
);

/// Each link, and the file beside it that it names.
const LINKS: [(&str, &str); 12] = [
    ("bin/mpiexec", "rondo"),
    ("bin/mpirun", "rondo"),
    ("bin/mpicxx", "mpicc"),
    ("bin/mpic++", "mpicc"),
    ("lib/libmpi.so", "libmpi.so.12"),
    // Debian's name for MPICH.
    ("lib/libmpich.so.12", "libmpi.so.12"),
    // The names that build systems ask for.
    ("lib/pkgconfig/mpi.pc", "rondo.pc"),
    ("lib/pkgconfig/mpi-c.pc", "rondo.pc"),
    ("lib/pkgconfig/mpi-cxx.pc", "rondo.pc"),
    ("lib/pkgconfig/mpich.pc", "rondo.pc"),
    ("lib/pkgconfig/mpich-c.pc", "rondo.pc"),
    ("lib/pkgconfig/mpich-cxx.pc", "rondo.pc"),
];

/// How this command gets into `bin`.
#[derive(Clone, Copy)]
pub(super) enum Launcher {
    Linked,
    Copied,
}

/// Whether this command was built with the C library.
pub(super) fn has_library() -> bool {
    !EMBEDDED.0.is_empty()
}

/// A name that differs whenever the files would, with the launcher linked to `command`.
pub(super) fn name(command: &Path) -> String {
    let mut hasher = DefaultHasher::new();
    (EMBEDDED.1, HEADER_HASH, WRAPPER, PKG_CONFIG, LINKS, command).hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Whether `root` is an unpacked archive of this very build.
pub(super) fn is_archive(root: &Path) -> bool {
    stamp(root).exists()
}

fn stamp(root: &Path) -> PathBuf {
    root.join(format!("lib/.rondo-{}", name(Path::new(""))))
}

/// Fills the empty directory `root`.
pub(super) fn write(root: &Path, launcher: Launcher) -> io::Result<()> {
    if !has_library() {
        return Err(io::Error::other("this rondo has no C library: build it without RONDO_LIBMPI"));
    }
    for directory in ["bin", "include", "lib", "lib/pkgconfig"] {
        fs::DirBuilder::new().mode(0o755).create(root.join(directory))?;
    }
    for (path, mode, bytes) in [
        (LIBRARY, 0o755, EMBEDDED.0),
        ("include/mpi.h", 0o644, HEADER),
        ("bin/mpicc", 0o755, WRAPPER.as_bytes()),
        ("lib/pkgconfig/rondo.pc", 0o644, PKG_CONFIG.as_bytes()),
    ] {
        let mut options = OpenOptions::new();
        options.write(true).create_new(true).mode(mode).open(root.join(path))?.write_all(bytes)?;
    }
    for (link, file) in LINKS {
        symlink(file, root.join(link))?;
    }
    let (command, place) = (std::env::current_exe()?, root.join("bin/rondo"));
    match launcher {
        Launcher::Linked => symlink(command, place),
        Launcher::Copied => fs::copy(command, place).and_then(|_| fs::write(stamp(root), "")),
    }
}
