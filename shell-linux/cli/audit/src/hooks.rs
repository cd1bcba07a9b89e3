//! What the loader calls.

use core::ffi::{CStr, c_char, c_int, c_long, c_uint};

use crate::elf::{Library, Object};
use crate::private::FORTRAN;
use crate::system::{List, Start, Text, refuse};
use crate::tls::StaticTls;
use crate::{launcher, names};

struct Process {
    /// Until the libraries that the program starts with are loaded.
    start: Option<Start>,
    /// The prefix, with a slash at its end.
    prefix: Text,
    program: Text,
    /// Whether it is to get Rondo, and not to keep its own MPI.
    redirected: bool,
    /// Whether some part of it has asked for Open MPI's ABI.
    open_mpi: bool,
    /// Whether it needs more of MPICH's Fortran library than Rondo's has. That library runs on Rondo too.
    keeps_fortran: bool,
    tls: StaticTls,
    /// The last path that the loader was given.
    answer: Text,
}

/// # Safety
/// Only a hook may call this, and only once. The loader holds its lock while it calls a hook.
unsafe fn process() -> &'static mut Process {
    static mut PROCESS: Process = Process {
        start: None,
        prefix: Text::EMPTY,
        program: Text::EMPTY,
        redirected: false,
        open_mpi: false,
        keeps_fortran: false,
        tls: StaticTls::NONE,
        answer: Text::EMPTY,
    };
    let process = &raw mut PROCESS;
    // SAFETY: no other reference exists, as the caller vouches.
    unsafe { &mut *process }
}

fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

impl Process {
    fn begin(&mut self, start: Start) {
        let auditors = start.variable("LD_AUDIT").unwrap_or_default().split(|&byte| byte == b':');
        let prefix = auditors.filter_map(|it| it.strip_suffix(crate::PATH.as_bytes())).next();
        // These describe an installation of Open MPI. Its other tools do not need its `libmpi`.
        let is_tool = matches!(file_name(start.program()), b"ompi_info" | b"oshmem_info");
        self.redirected =
            prefix.is_some() && !is_tool && !launcher::is_foreign(|name| start.variable(name));
        self.prefix.set(&[prefix.unwrap_or_default()]);
        self.program.set(&[start.program()]);
        self.start = Some(start);
    }

    /// The file of the prefix that stands for what the program has asked for.
    fn choose(&self, request: &CStr) -> Option<&'static str> {
        let name = file_name(request.to_bytes());
        if !name.starts_with(b"libmpi") && !name.starts_with(b"libopen-") {
            return None;
        }
        if name != request.to_bytes() {
            // A path may be a guess, which must fail if there is no such file. And only the file can
            // tell which ABI a `libmpi.so` has.
            let soname = Library::open(request)?.soname()?;
            self.replacement(soname.split(|&byte| byte == 0).next()?)
        } else if name == b"libmpi.so" && self.open_mpi {
            Some(names::OPEN_MPI)
        } else {
            self.replacement(name)
        }
    }

    /// Open MPI's launcher and wrappers need its lower layers alone, and must get the real ones.
    fn replacement(&self, name: &[u8]) -> Option<&'static str> {
        let file =
            names::replacement(name).filter(|&file| !(self.keeps_fortran && file == FORTRAN));
        file.filter(|file| self.open_mpi || !names::is_below_mpi(file))
    }

    /// Whether `path` is in the folder that the `rondo` command has put on `LD_LIBRARY_PATH`.
    fn is_own(&self, path: &[u8]) -> bool {
        path.strip_prefix(self.prefix.bytes()).is_some_and(|rest| rest.starts_with(b"lib/"))
    }

    fn is_own_fortran(&self, path: &[u8]) -> bool {
        self.is_own(path) && names::replacement(file_name(path)) == Some(FORTRAN)
    }

    /// Ends the process if `object` needs what Rondo lacks. The loader would notice a missing function
    /// only at its first call, which may come after hours.
    fn admit(&mut self, object: &Object) {
        let path = object.path().to_bytes();
        let who = if path.is_empty() { self.program.bytes() } else { path };
        let lack = |name: &[u8], what: &str| -> ! {
            let advice = b". Rondo does not have it: rebuild without it, or use the MPI that it was built for\n";
            refuse(&[b"rondo: ", who, b" needs ", name, b", ", what.as_bytes(), advice])
        };
        for name in object.needed() {
            names::unsupported(name).inspect(|what| lack(name, what));
            if name == names::SHARED_NAME
                && object.imports().any(|it| it.name.starts_with(b"ompi_"))
            {
                lack(name, names::OLD_OPEN_MPI);
            }
        }
        self.open_mpi |= object.needed().filter_map(names::replacement).any(names::is_open_mpi);
        self.keeps_fortran |= object.needed().any(|name| names::replacement(name) == Some(FORTRAN))
            && object.imports().any(|it| names::fortran_lacks(it.name));
        let files = || object.needed().filter_map(|name| self.replacement(name));
        if files().any(|file| self.keeps_fortran || file != "lib/libmpi.so.12")
            && let Some(import) = object.imports().find(|it| names::lacks(it.name, files()))
        {
            let what = match import.name {
                [b'_', ..] => "a part of Open MPI's C++ classes",
                [b'i', ..] => "a private symbol of Intel MPI",
                _ => "a private symbol of Open MPI",
            };
            lack(import.name, what);
        }
    }
}

/// glibc passes a constructor the arguments of `main`.
#[cfg_attr(standalone, used, unsafe(link_section = ".init_array"))]
static BEGIN: unsafe extern "C" fn(c_int, List, List) = {
    unsafe extern "C" fn begin(_: c_int, arguments: List, variables: List) {
        // SAFETY: this runs before any hook, and `la_activity` drops the lists before the program runs.
        unsafe { process().begin(Start::new(arguments, variables)) }
    }
    begin
};

/// The hooks here are the same in every version of the interface.
#[cfg_attr(standalone, unsafe(no_mangle))]
extern "C" fn la_version(offered: c_uint) -> c_uint {
    offered.min(2)
}

/// Gives the name to use in place of `name`, or null to pass it over.
#[cfg_attr(standalone, unsafe(no_mangle))]
unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    _: *mut usize,
    from: c_uint,
) -> *const c_char {
    const LA_SER_ORIG: c_uint = 1;
    const LA_SER_LIBPATH: c_uint = 2;
    // SAFETY: this is a hook, and the loader passes a terminated name.
    let (process, request) = unsafe { (process(), CStr::from_ptr(name)) };
    match (process.redirected, from) {
        (true, LA_SER_ORIG) => process.choose(request).map_or(name, |file| {
            process.open_mpi |= names::is_open_mpi(file);
            process.answer.set(&[process.prefix.bytes(), file.as_bytes()]).as_ptr()
        }),
        (false, LA_SER_LIBPATH) if process.is_own(request.to_bytes()) => core::ptr::null(),
        (true, LA_SER_LIBPATH)
            if process.keeps_fortran && process.is_own_fortran(request.to_bytes()) =>
        {
            core::ptr::null()
        }
        _ => name,
    }
}

/// An object has been mapped. What it needs has not, and nothing of it is bound yet.
#[cfg_attr(standalone, unsafe(no_mangle))]
unsafe extern "C" fn la_objopen(object: &Object, _: c_long, _: *mut usize) -> c_uint {
    // SAFETY: this is a hook.
    let process = unsafe { process() };
    if process.redirected {
        process.admit(object);
    }
    if let Some(start) = process.start {
        process.tls.add(object, start);
    }
    // No binding of a symbol is to be reported.
    0
}

#[cfg_attr(standalone, unsafe(no_mangle))]
unsafe extern "C" fn la_activity(_: *mut usize, activity: c_uint) {
    const LA_ACT_CONSISTENT: c_uint = 0;
    if activity == LA_ACT_CONSISTENT {
        // SAFETY: this is a hook.
        unsafe { process() }.start = None;
    }
}
