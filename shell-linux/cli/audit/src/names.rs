//! What Rondo has, and has not, for the names of libraries and symbols.

use crate::private;

include!(concat!(env!("OUT_DIR"), "/tables.rs"));

pub(crate) const OPEN_MPI: &str = "lib/openmpi/libmpi.so.40";
pub(crate) const OLD_OPEN_MPI: &str = "a library of Open MPI before version 3";
/// MVAPICH 4's name for its library, which has MPICH's ABI. It was also Open MPI 1.4's.
pub(crate) const SHARED_NAME: &[u8] = b"libmpi.so.0";

/// The file of a prefix that stands for the library `name`.
pub(crate) fn replacement(name: &[u8]) -> Option<&'static str> {
    let wanted = split(name)?;
    LIBRARIES.iter().find(|(own, _)| split(own.as_bytes()) == Some(wanted)).map(|(_, file)| *file)
}

/// Whether `file` stands for Open MPI's layers below MPI.
pub(crate) fn is_below_mpi(file: &str) -> bool {
    file.starts_with("lib/openmpi/libopen-")
}

/// Whether `file` has Open MPI's ABI.
pub(crate) fn is_open_mpi(file: &str) -> bool {
    file.starts_with("lib/openmpi/libmpi")
}

/// What the library `name` is, if no program that needs it can run on Rondo.
pub(crate) fn unsupported(name: &[u8]) -> Option<&'static str> {
    match split(name)? {
        (b"libmpi", b"1" | b"20")
        | (b"libmpi_mpifh", b"2" | b"12" | b"20")
        | (b"libmpi_f77" | b"libmpi_f90", _) => Some(OLD_OPEN_MPI),
        (b"libmpi_ilp64", _) => Some("Intel MPI's interface for 8-byte integers"),
        (b"liboshmem", _) => Some("Open MPI's OpenSHMEM"),
        (b"libmpifort_abi", _) => Some("another MPI's Fortran library for the standard ABI"),
        _ => None,
    }
}

/// Whether Rondo lacks `symbol`, which a file expects of the libraries that these `files` replace.
pub(crate) fn lacks(symbol: &[u8], mut files: impl Iterator<Item = &'static str>) -> bool {
    private::owner(symbol).is_some_and(|owner| {
        EXPORTS.binary_search(&private::hash(symbol)).is_err()
            && files.any(|file| file.starts_with(owner))
    })
}

/// Whether `symbol` is one of MPICH's Fortran library that Rondo's lacks.
pub fn fortran_lacks(symbol: &[u8]) -> bool {
    lacks(symbol, [private::FORTRAN].into_iter())
}

/// The stem and the major version of a library's name. The stem loses the tag that a Python wheel
/// gives its own copy of a library, or that Debian gives a Fortran library.
fn split(name: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut parts = name.split(|&byte| byte == b'.');
    let (stem, b"so") = (parts.next()?, parts.next()?) else { return None };
    let stem = match stem.split_last_chunk::<9>() {
        Some((stem, b"-gfortran")) => stem,
        Some((stem, [b'-', tag @ ..])) if tag.iter().all(u8::is_ascii_hexdigit) => stem,
        _ => stem,
    };
    Some((stem, parts.next().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_by_its_stem_and_major_version() {
        for name in ["libmpi.so.40", "libmpi.so.40.30.4", "libmpi-0badf00d.so.40.30.4"] {
            assert_eq!(replacement(name.as_bytes()), Some(OPEN_MPI), "{name}");
        }
        let others = ["libmpi.so.4", "libmpi-wrappers.so.40", "libmpicxx.so.12", "libmpi", "", "."];
        for name in others {
            assert_eq!(replacement(name.as_bytes()), None, "{name}");
        }
    }

    #[test]
    fn a_symbol_is_private_only_in_a_file_that_needs_its_library() {
        assert!(lacks(b"opal_output", [OPEN_MPI].into_iter()));
        assert!(!lacks(b"opal_output", ["lib/libmpi.so.12"].into_iter()));
        assert!(!lacks(b"_ZN3MPI4InitEv", [OPEN_MPI].into_iter()));
        assert!(!lacks(b"ompi_mpi_comm_world", [OPEN_MPI].into_iter()));
    }
}
