//! What happens as the libraries are loaded: the process gets its ABI.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::slice;

use rondo_abi::Abi;
use rondo_abi::library::OBJECTS;
use rondo_binding::frame::{Codec, entry};

use crate::front_end::{FrontEnd, Mpich, OpenMpi, Standard};
use crate::integer::{Codes, value_of};
use crate::{address, objects};

pub(crate) fn load<F: FrontEnd>() {
    entry::load(
        const {
            let abi = F::ABI;
            &entry::Abi {
                number: abi as u8,
                constant: value_of::<F>,
                code: Codes::<F>::encode,
                mpi_version: match abi {
                    // Its header states 3.1. It has the constants of 4.0, and a program that looks for
                    // that version's functions finds them here.
                    Abi::OpenMpi => (4, 0),
                    _ => (abi.integer("VERSION"), abi.integer("SUBVERSION")),
                },
                version: match abi {
                    Abi::Standard => {
                        Some((abi.integer("ABI_VERSION"), abi.integer("ABI_SUBVERSION")))
                    }
                    _ => None,
                },
                prepare: if F::IS_MPICH { address::tell_fortran } else { || () },
                conflict: || conflict(F::ABI),
            }
        },
    );
}

/// This library is MPICH's, unless another one that needs it says otherwise.
#[used]
#[unsafe(link_section = ".init_array")]
static LOAD: extern "C" fn() = {
    extern "C" fn load_mpich() {
        load::<Mpich>();
    }
    load_mpich
};

#[unsafe(no_mangle)]
extern "C" fn rondo_load_standard() {
    load::<Standard>();
}

#[unsafe(no_mangle)]
extern "C" fn rondo_load_open_mpi(addresses: &[u64; OBJECTS.len()]) {
    objects::locate(addresses);
    load::<OpenMpi>();
}

/// What the libraries have in place of one of Open MPI's own functions.
#[unsafe(no_mangle)]
unsafe extern "C" fn rondo_refuse(name: *const c_char) -> ! {
    // SAFETY: the library passes a terminated name.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    entry::refuse(&format!("the program has called {name}, which only Open MPI has"))
}

/// Names a part of the process that was built for another ABI than `own`, and one that was built for it.
fn conflict(own: Abi) -> Option<String> {
    let mut parts: Vec<(Abi, String)> = Vec::new();
    // SAFETY: `visit` takes that list.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut parts).cast()) };
    let (abi, stranger) = parts.iter().find(|part| part.0 != own)?;
    let first = parts.iter().find(|part| part.0 == own).map_or("another part", |part| &part.1);
    Some(format!("{first} was built for {}, and {stranger} for {}", own.title(), abi.title()))
}

/// Adds a loaded file to the list if it needs an MPI library.
unsafe extern "C" fn visit(file: *mut libc::dl_phdr_info, _: usize, parts: *mut c_void) -> c_int {
    const DT_NEEDED: u64 = 1;
    const DT_STRTAB: u64 = 5;
    // SAFETY: the loader describes a file that it has mapped, and keeps it mapped meanwhile. Its
    // dynamic section is a list of tags and values that ends with the tag 0.
    unsafe {
        let (file, parts) = (&*file, &mut *parts.cast::<Vec<(Abi, String)>>());
        let headers = slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into());
        let Some(dynamic) = headers.iter().find(|it| it.p_type == libc::PT_DYNAMIC) else {
            return 0;
        };
        let first = file.dlpi_addr.wrapping_add(dynamic.p_vaddr) as *const [u64; 2];
        let entries = (0..).map(|index| *first.add(index)).take_while(|[tag, _]| *tag != 0);
        let Some([_, strings]) = entries.clone().find(|[tag, _]| *tag == DT_STRTAB) else {
            return 0;
        };
        // The loader has relocated that address, unless the section is read-only.
        let strings = if strings < file.dlpi_addr { strings + file.dlpi_addr } else { strings };
        let name = CStr::from_ptr(file.dlpi_name).to_string_lossy();
        // In a wheel this is no link, but an empty library that needs the engine, for every ABI.
        if name.ends_with("/librondo.so") {
            return 0;
        }
        for [_, offset] in entries.filter(|[tag, _]| *tag == DT_NEEDED) {
            let needed = CStr::from_ptr((strings + offset) as *const c_char).to_string_lossy();
            let name = if name.is_empty() { "the program" } else { &name };
            parts.extend(Abi::of_library(&needed).map(|abi| (abi, name.to_owned())));
        }
    }
    0
}
