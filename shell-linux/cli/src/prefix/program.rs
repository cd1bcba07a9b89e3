//! What a program tells the dynamic loader.

use std::fs::File;
use std::path::Path;

use elf::ElfStream;
use elf::abi::{DT_NEEDED, DT_RPATH, DT_RUNPATH, SHT_DYNAMIC};
use elf::endian::NativeEndian;

/// Empty for a script, or for anything else that cannot be read as ELF.
#[derive(Default)]
pub(super) struct Executable {
    libraries: Vec<String>,
    /// Whether it names directories that are searched before `LD_LIBRARY_PATH`.
    has_rpath: bool,
}

impl Executable {
    pub(super) fn read(path: &Path) -> Self {
        Self::parse(path).unwrap_or_default()
    }

    fn parse(path: &Path) -> Option<Self> {
        let mut file = ElfStream::<NativeEndian, _>::open_stream(File::open(path).ok()?).ok()?;
        let entries: Vec<_> = file.dynamic().ok()??.iter().collect();
        let sections = file.section_headers();
        let dynamic = sections.iter().find(|section| section.sh_type == SHT_DYNAMIC)?;
        let strings = *sections.get(dynamic.sh_link as usize)?;
        let strings = file.section_data_as_strtab(&strings).ok()?;
        let tagged = |tag| entries.iter().filter(move |entry| entry.d_tag == tag);
        Some(Self {
            libraries: tagged(DT_NEEDED)
                .filter_map(|entry| Some(strings.get(entry.d_val() as usize).ok()?.to_owned()))
                .collect(),
            has_rpath: tagged(DT_RPATH).count() > 0 && tagged(DT_RUNPATH).count() == 0,
        })
    }

    /// Whether `LD_LIBRARY_PATH` alone decides which MPI it gets.
    pub(super) fn follows_library_path(&self) -> bool {
        !self.has_rpath && self.needs(&["libmpi.so.12", "libmpich.so.12"])
    }

    /// The MPI it was built against, if Rondo cannot stand in for that.
    pub(super) fn foreign_abi(&self) -> Option<&'static str> {
        if self.needs(&["libmpi.so.20", "libmpi.so.40", "libmpi_mpifh.so", "libmpi_usempi"]) {
            Some("Open MPI")
        } else {
            self.needs(&["libmpi_abi.so"]).then_some("the standard ABI of MPI 5")
        }
    }

    fn needs(&self, names: &[&str]) -> bool {
        self.libraries.iter().any(|library| names.iter().any(|name| library.starts_with(name)))
    }
}
