//! The Fortran libraries of MPICH and Open MPI, and what they agree on with the engine.
//!
//! Both have the same entries. As it is loaded, a library lists its [`SENTINELS`] and then the
//! [`c_functions`] that the entries are to call.

use super::assembly::Assembly;
use super::modules;
use crate::Abi;
use crate::table::{Function, Parameter, Width, functions};

/// The variables and subroutines that are known by their address. Each has a field of this name in the
/// engine, with two addresses. After it come MPICH's two symbols, for `mpif.h` and for `mpi_f08`, and
/// Open MPI's two.
pub const SENTINELS: [(&str, [&str; 2], [&str; 2]); 12] = [
    ("bottom", ["mpipriv1_", "MPIR_F08_MPI_BOTTOM"], ["mpi_fortran_bottom_"; 2]),
    ("in_place", ["mpipriv1_+4", "MPIR_F08_MPI_IN_PLACE"], ["mpi_fortran_in_place_"; 2]),
    (
        "status_ignore",
        ["mpipriv1_+8", "MPIR_F08_MPI_STATUS_IGNORE_OBJ"],
        ["mpi_fortran_status_ignore_"; 2],
    ),
    (
        "statuses_ignore",
        ["mpipriv2_", "MPIR_F08_MPI_STATUSES_IGNORE_OBJ"],
        ["mpi_fortran_statuses_ignore_"; 2],
    ),
    (
        "buffer_automatic",
        ["mpifcmba_", "__mpi_f08_link_constants_MOD_mpi_buffer_automatic"],
        ["-1"; 2],
    ),
    (
        "unweighted",
        ["mpifcmb5_", "__mpi_f08_link_constants_MOD_mpi_unweighted"],
        ["mpi_fortran_unweighted_"; 2],
    ),
    (
        "weights_empty",
        ["mpifcmb9_", "__mpi_f08_link_constants_MOD_mpi_weights_empty"],
        ["mpi_fortran_weights_empty_"; 2],
    ),
    (
        "errcodes_ignore",
        ["mpipriv2_+20", "__mpi_f08_link_constants_MOD_mpi_errcodes_ignore"],
        ["mpi_fortran_errcodes_ignore_"; 2],
    ),
    (
        "argv_null",
        ["mpiprivc_+1", "__mpi_f08_link_constants_MOD_mpi_argv_null"],
        ["mpi_fortran_argv_null_"; 2],
    ),
    (
        "argvs_null",
        ["mpiprivc_", "__mpi_f08_link_constants_MOD_mpi_argvs_null"],
        ["mpi_fortran_argvs_null_"; 2],
    ),
    ("conversion_fn_null", CONVERSION_FN_NULL, CONVERSION_FN_NULL),
    (
        "conversion_fn_null_c",
        ["mpi_conversion_fn_null_c_", "__mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c"],
        CONVERSION_FN_NULL,
    ),
];

const CONVERSION_FN_NULL: [&str; 2] =
    ["mpi_conversion_fn_null_", "__mpi_f08_callbacks_MOD_mpi_conversion_fn_null"];

/// The functions with integer handles that the entries call: those that Fortran has, and the hooks for
/// what C cannot say. With MPICH's ABI they are the C functions, so a tool for C sees Fortran's calls.
pub fn c_functions() -> impl Iterator<Item = Function> {
    functions().filter(|function| function.is_in_fortran() || function.is_private())
}

/// Whether Fortran passes a buffer of any type here, which `mpi_f08` may do as a descriptor.
pub fn is_buffer(function: &Function, parameter: &Parameter) -> bool {
    parameter.is_choice() || function.name == "MPI_Free_mem"
}

/// Whether `mpi_f08` may declare a function that takes descriptors with `BIND(C)`. That would make a
/// descriptor of a string, too.
pub fn may_be_bound_to_c(function: &Function) -> bool {
    let parameters = || function.parameters.iter();
    parameters().any(|it| is_buffer(function, it))
        && !parameters().any(|it| it.base(Width::Narrow) == "char")
}

/// Whether a function stores a pointer in `mpi_f08`, and nothing in the older bindings.
pub fn detaches(function: &Function) -> bool {
    function.parameters.iter().any(|parameter| parameter.name == "buffer_addr")
}

pub(super) fn library(abi: Abi) -> String {
    let mut library = Assembly::new();
    for function in functions().filter(Function::is_in_fortran) {
        subroutines(&mut library, abi, &function);
    }
    library.jump(spellings("MPI_F_sync_reg"), "rondo_fortran_nothing");
    library.jump(["mpi_f_sync_reg_f08_", "mpi_f_sync_reg_f08ts_"], "rondo_fortran_nothing");
    callbacks(&mut library);
    let (loaded, prefix) = match abi {
        Abi::OpenMpi => {
            modules::open_mpi(&mut library);
            ("rondo_load_open_mpi_fortran", "rondo_open_mpi_fortran_")
        }
        _ => {
            modules::mpich(&mut library);
            ("rondo_load_mpich_fortran", "")
        }
    };
    let sentinels = SENTINELS
        .iter()
        .flat_map(|(_, mpich, open_mpi)| if abi == Abi::OpenMpi { open_mpi } else { mpich });
    let names = c_functions().flat_map(|function| function.twins());
    let names = names.map(|(name, _)| format!("{prefix}{name}"));
    library.on_load(loaded, sentinels.map(|&it| it.to_owned()).chain(names));
    library.finish()
}

/// The names that compilers give an external procedure and its `PMPI_` twin.
fn spellings(name: &str) -> Vec<String> {
    let both = [name.to_lowercase(), format!("p{}", name.to_lowercase())];
    both.into_iter()
        .flat_map(|it| [it.to_uppercase(), format!("{it}_"), format!("{it}__"), it])
        .collect()
}

/// Exports a function under the standard's names (MPI 4.1, 19.1.5), and those of MPICH's releases.
fn subroutines(library: &mut Assembly, abi: Abi, function: &Function) {
    let entry = format!("rondo_fortran_{}", function.name);
    if !function.name.ends_with("_c") {
        let variant = if detaches(function) { "_f77" } else { "" };
        library.jump(spellings(&function.name), &format!("{entry}{variant}"));
    }
    if function.parameters.iter().any(|parameter| parameter.name == "baseptr") {
        library.jump(spellings(&format!("{}_cptr", function.name)), &entry);
    }
    if function.legacy {
        return;
    }
    let has_buffer = function.parameters.iter().any(|it| is_buffer(function, it));
    for (name, width) in function.twins() {
        let stem = name.strip_prefix("MPI_").unwrap_or_default().to_lowercase();
        for (suffix, variant) in [("f08", ""), ("f08ts", "_ts")] {
            if suffix == "f08ts" && !(has_buffer && abi == Abi::Mpich) {
                continue;
            }
            let mut names = vec![format!("{stem}_{suffix}_")];
            if width == Width::Wide || function.name.ends_with("_c") {
                names.push(format!("{}_{suffix}_large_", &stem[..stem.len() - 2]));
            }
            let names =
                names.iter().flat_map(|it| ["mpi", "pmpi", "pmpir"].map(|to| format!("{to}_{it}")));
            let is_bound_to_c = suffix == "f08ts" && may_be_bound_to_c(function);
            let labels = ["", "P"].map(|to| format!("{to}{name}_{suffix}"));
            let names = names.chain(labels.into_iter().filter(|_| is_bound_to_c));
            library.jump(names, &format!("rondo_fortran_{name}{variant}"));
        }
    }
}

/// The predefined callbacks. Those of MPI 1 take an `INTEGER` for an attribute's value.
fn callbacks(library: &mut Assembly) {
    let mut export = |name: String, target: &str| {
        let of_module = format!("__mpi_f08_callbacks_MOD_{name}");
        library.jump(
            spellings(&name).into_iter().chain([of_module]),
            &format!("rondo_fortran_{target}"),
        );
    };
    for kind in ["", "comm_", "type_", "win_"] {
        export(
            format!("mpi_{kind}dup_fn"),
            if kind.is_empty() { "legacy_dup_fn" } else { "dup_fn" },
        );
        export(format!("mpi_{kind}null_copy_fn"), "null_copy_fn");
        export(format!("mpi_{kind}null_delete_fn"), "null_delete_fn");
    }
    export("mpi_conversion_fn_null".to_owned(), "nothing");
    export("mpi_conversion_fn_null_c".to_owned(), "nothing");
}
