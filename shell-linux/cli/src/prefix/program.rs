//! What a program or a library tells the dynamic loader.

use std::fs::File;
use std::path::Path;

use elf::ElfStream;
use elf::abi::{DT_NEEDED, DT_RPATH, DT_RUNPATH, SHT_DYNAMIC};
use elf::endian::NativeEndian;

/// The MPI libraries that a prefix has in `lib`, the folder that goes on `LD_LIBRARY_PATH`.
const ON_THE_PATH: [&str; 5] =
    ["libmpi.so.12", "libmpich.so.12", "libmpifort.so.12", "libmpichfort.so.12", "libmpi_abi.so.1"];

/// The libraries of compilers, which load no MPI and start no program unless they are asked to.
const RUNTIMES: &str = "ld-linux-x86-64 libc libm libmvec libdl librt libpthread libgcc_s libstdc++ \
                        libgfortran libquadmath libgomp libasan libtsan liblsan libubsan";

/// How the names begin of the functions that ask them to.
const OPENERS: &str = "dlopen dlmopen system popen exec fexec posix_spawn _gfortran_system_sub \
                       _gfortran_execute MPI_Comm_spawn PMPI_Comm_spawn mpi_comm_spawn";

/// An ELF file that is linked dynamically.
pub(super) struct Binary {
    file: ElfStream<NativeEndian, File>,
    libraries: Vec<String>,
    /// Whether it names directories that are searched before `LD_LIBRARY_PATH`.
    has_rpath: bool,
}

impl Binary {
    /// `None` for a script, or for anything else that cannot be read as such a file.
    pub(super) fn read(path: &Path) -> Option<Self> {
        let mut file = ElfStream::<NativeEndian, _>::open_stream(File::open(path).ok()?).ok()?;
        let entries: Vec<_> = file.dynamic().ok()??.iter().collect();
        let sections = file.section_headers();
        let dynamic = sections.iter().find(|section| section.sh_type == SHT_DYNAMIC)?;
        let strings = *sections.get(dynamic.sh_link as usize)?;
        let strings = file.section_data_as_strtab(&strings).ok()?;
        let tagged = |tag| entries.iter().filter(move |entry| entry.d_tag == tag);
        let libraries = tagged(DT_NEEDED)
            .filter_map(|entry| Some(strings.get(entry.d_val() as usize).ok()?.to_owned()))
            .collect();
        let has_rpath = tagged(DT_RPATH).count() > 0 && tagged(DT_RUNPATH).count() == 0;
        Some(Self { file, libraries, has_rpath })
    }

    /// Whether `LD_LIBRARY_PATH` alone decides which MPI it starts with.
    pub(super) fn follows_library_path(&mut self) -> bool {
        let has_fortran = self.libraries.iter().any(|name| name.contains("fort.so"));
        !self.has_rpath
            && self.libraries.iter().any(|name| ON_THE_PATH.contains(&name.as_str()))
            && !(has_fortran && self.any_symbol(rondo_audit::fortran_lacks) == Some(true))
    }

    /// Whether it can come to no other MPI library, through a dependency, a plug-in or a child.
    pub(super) fn is_self_contained(&mut self) -> bool {
        let is_known = |name: &String| {
            let stem = name.split('.').next();
            ON_THE_PATH.contains(&name.as_str()) || RUNTIMES.split(' ').any(|it| Some(it) == stem)
        };
        let openers: Vec<_> = OPENERS.split(' ').collect();
        self.libraries.iter().all(is_known) && self.has_symbol(&openers) == Some(false)
    }

    /// Whether it is a profiling tool that leaves it to the process to bring an MPI library.
    pub(super) fn is_unlinked_tool(&mut self) -> bool {
        !self.libraries.iter().any(|name| name.starts_with("libmpi"))
            && self.has_symbol(&["MPI_", "PMPI_"]) == Some(true)
    }

    /// Whether the name of one of its dynamic symbols begins in one of these ways.
    fn has_symbol(&mut self, starts: &[&str]) -> Option<bool> {
        self.any_symbol(|name| starts.iter().any(|start| name.starts_with(start.as_bytes())))
    }

    fn any_symbol(&mut self, matches: impl Fn(&[u8]) -> bool) -> Option<bool> {
        let (symbols, strings) = self.file.dynamic_symbol_table().ok()??;
        let mut names = symbols.iter().filter_map(|it| strings.get_raw(it.st_name as usize).ok());
        Some(names.any(matches))
    }
}
