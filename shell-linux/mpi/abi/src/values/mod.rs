//! The values of each ABI's constants.
//!
//! `NAME` is `MPI_NAME` in C, `_2INT` is `MPI_2INT`, and `X_NAME` is `MPIX_NAME`.

macro_rules! groups {
    ($($title:literal { $($name:ident = $value:literal,)* })*) => {
        &[$(($title, &[$((stringify!($name), $value as i64 as i32)),*])),*]
    };
}

mod mpich;
pub(crate) mod open_mpi;
mod standard;

/// A binary interface that programs are built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// `libmpi.so.12`
    Mpich,
    /// `libmpi_abi.so.1`
    Standard,
    /// `libmpi.so.40`
    OpenMpi,
}

/// Constants by name, in groups that have a title.
pub type Groups = &'static [(&'static str, &'static [(&'static str, i32)])];

/// The constants of one ABI.
pub struct Values {
    /// `MPI_IN_PLACE`, as an address.
    pub in_place: usize,
    /// `MPI_BUFFER_AUTOMATIC`, as an address.
    pub buffer_automatic: usize,
    /// `MPI_STATUS_IGNORE` and `MPI_STATUSES_IGNORE`, as an address.
    pub status_ignore: usize,
    /// `MPI_UNWEIGHTED` and `MPI_WEIGHTS_EMPTY`, as addresses, unless they are variables.
    pub weights: Option<(usize, usize)>,
    /// `MPI_T_PVAR_ALL_HANDLES`, as an address, unless it is a variable.
    pub all_handles: Option<usize>,
    /// The predefined handles of each C type. The null handle comes first.
    pub handles: Groups,
    /// The integers, under their headings in `mpi.h`.
    pub integers: Groups,
    /// What the header does not define. Where the ABI has no such constant, the value is Rondo's own.
    pub private: Groups,
}

impl Abi {
    /// Every ABI.
    pub const ALL: [Self; 3] = [Self::Mpich, Self::Standard, Self::OpenMpi];

    /// Its constants.
    pub const fn values(self) -> &'static Values {
        match self {
            Self::Mpich => &mpich::VALUES,
            Self::Standard => &standard::VALUES,
            Self::OpenMpi => &open_mpi::VALUES,
        }
    }

    /// What messages call it.
    pub const fn title(self) -> &'static str {
        match self {
            Self::Mpich => "MPICH's ABI",
            Self::Standard => "the standard ABI",
            Self::OpenMpi => "Open MPI's ABI",
        }
    }

    /// The ABI of a program that needs the library `soname`, if Rondo stands in for that.
    pub fn of_library(soname: &str) -> Option<Self> {
        match soname {
            "libmpi.so.12" | "libmpich.so.12" | "libmpi.so.0" | "libmpifort.so.12"
            | "libmpichfort.so.12" => Some(Self::Mpich),
            "libmpi_abi.so.1" => Some(Self::Standard),
            "libmpi.so.40"
            | "libmpi_mpifh.so.40"
            | "libmpi_usempi_ignore_tkr.so.40"
            | "libmpi_usempif08.so.40" => Some(Self::OpenMpi),
            _ => None,
        }
    }

    /// The value of a predefined handle. A front end asks while it is compiled.
    pub const fn handle(self, name: &str) -> i32 {
        self.among(self.values().handles, name)
    }

    /// The value of an integer constant.
    pub const fn integer(self, name: &str) -> i32 {
        self.among(self.values().integers, name)
    }

    const fn among(self, public: Groups, name: &str) -> i32 {
        match find(public, name) {
            Some(value) => value,
            None => find(self.values().private, name).expect("the ABI has every constant"),
        }
    }
}

/// The value of the first constant that has this name.
pub const fn find(mut groups: Groups, name: &str) -> Option<i32> {
    while let [(_, group), others @ ..] = groups {
        let mut constants = *group;
        while let [(known, value), rest @ ..] = constants {
            if known.len() == name.len() && known.eq_ignore_ascii_case(name) {
                return Some(*value);
            }
            constants = rest;
        }
        groups = others;
    }
    None
}

/// A constant's name in C and Fortran.
pub fn full_name(name: &str) -> String {
    let joint = if name.starts_with('_') || name.starts_with("X_") { "" } else { "_" };
    format!("MPI{joint}{name}")
}
