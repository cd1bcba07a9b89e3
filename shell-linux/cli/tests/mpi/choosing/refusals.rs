//! What cannot work is refused by name, before any of it runs.

use rondo_abi::Abi::{Mpich, OpenMpi};

use super::site::{RPATH, RUNPATH, SHOW, Site, assert_rondo};
use crate::harness::fails;

/// The message with which `words` are refused.
#[track_caller]
fn refusal(site: &Site, words: &[&str]) -> String {
    fails(&mut site.run(words), 126)
}

#[test]
fn a_private_symbol_is_named_though_it_is_never_reached() {
    for (library, symbol, what) in [
        ("libmpi.so.40", "ompi_comm_dump", "a private symbol of Open MPI"),
        ("libmpi.so.40", "opal_progress", "a private symbol of Open MPI"),
        ("libopen-rte.so.40", "orte_init", "a private symbol of Open MPI"),
        ("libopen-pal.so.80", "mca_base_var_find", "a private symbol of Open MPI"),
        ("libmpi_cxx.so.40", "_ZN3MPI4InitEv", "a part of Open MPI's C++ classes"),
    ] {
        let site = Site::new(OpenMpi);
        let mpi = site.other_mpi("libmpi.so.40", "");
        let owner = site.other_mpi(library, &format!("void {symbol}(void) {{}}"));
        let text = format!("void {symbol}(void); void late(void) {{ {symbol}(); }}\n");
        site.program("program", &format!("{text}int main() {{}}"), &[&mpi, &owner, RPATH]);
        site.library(
            "plug-in.so",
            &format!("{text}int show() {{ return 0; }}"),
            &[&mpi, &owner, RPATH],
        );
        for (words, culprit) in [
            (&["./program"][..], "./program"),
            (&["sh", "-c", "./program"], "./program"),
            (&[site.host(), "./plug-in.so"], "./plug-in.so"),
        ] {
            let message = refusal(&site, words);
            assert!(message.contains(&format!("{culprit} needs {symbol}, {what}")), "{message}");
        }
    }
}

/// MPICH's Fortran library runs on Rondo, and Intel's does not.
#[test]
fn a_program_that_needs_more_of_its_fortran_library_keeps_it() {
    for symbol in
        ["mpi_f08_types_mp_mpi_comm_eq_", "_QMmpi_f08_typesPmpi_comm_eq", "mpix_comm_agree_"]
    {
        for path in [RPATH, RUNPATH] {
            let site = Site::new(Mpich);
            let mpi = site.other_mpi("libmpi.so.12", "void impi_malloc(void) {}");
            let fortran = |body| {
                let text = format!("void impi_malloc(void); void {symbol}(void) {{ {body} }}");
                site.library("libmpifort.so.12", &text, &[&mpi])
            };
            let early = format!(
                "void {symbol}(void); __attribute__((constructor)) void early() {{ {symbol}(); }}"
            );
            site.program("program", &format!("{SHOW}{early}"), &[&fortran(""), &mpi, path]);
            assert_rondo(&mut site.run(&["./program"]));

            fortran("impi_malloc();");
            let message = refusal(&site, &["./program"]);
            assert!(
                message.contains("needs impi_malloc, a private symbol of Intel MPI"),
                "{message}"
            );
        }
    }
}

#[test]
fn a_private_variable_is_named() {
    let site = Site::new(OpenMpi);
    let mpi = site.other_mpi("libmpi.so.40", "int ompi_mpi_state;");
    let text = "extern int ompi_mpi_state; int main() { return ompi_mpi_state; }";
    site.program("program", text, &[&mpi, RUNPATH]);
    assert!(refusal(&site, &["./program"]).contains("needs ompi_mpi_state, a private symbol"));
}

#[test]
fn an_old_open_mpi_is_told_from_mvapich_by_its_handles() {
    let site = Site::new(Mpich);
    let mpi = site.other_mpi("libmpi.so.0", "int ompi_mpi_comm_world;");
    let text = "extern int ompi_mpi_comm_world; int main() { return ompi_mpi_comm_world; }";
    site.program("program", text, &[&mpi, RUNPATH]);
    assert!(refusal(&site, &["./program"]).contains("libmpi.so.0, a library of Open MPI before"));
}

#[test]
fn a_weak_or_unrelated_symbol_is_no_reason() {
    let site = Site::new(OpenMpi);
    let mpi = site.other_mpi("libmpi.so.40", "");
    let weak = "__attribute__((weak)) void opal_progress(void); void late() { opal_progress(); }";
    let gems = site.library("libgems.so", "void opal_polish(void) {}", &[]);
    let shop = "void opal_polish(void); void sell() { opal_polish(); }";
    let shop = site.library("libshop.so", shop, &[&gems, RUNPATH]);
    site.program("program", &format!("{SHOW}{weak}"), &[&mpi, &shop, RUNPATH]);
    assert_rondo(&mut site.run(&["./program"]));
}

#[test]
fn a_library_that_rondo_has_nothing_for_is_named() {
    for (library, what) in [
        ("libmpi.so.20", "before version 3"),
        ("libmpi_mpifh.so.12", "before version 3"),
        ("libmpi_ilp64.so.4", "8-byte integers"),
        ("liboshmem.so.40", "OpenSHMEM"),
        ("libmpifort_abi.so.1", "Fortran library for the standard ABI"),
    ] {
        let site = Site::new(Mpich);
        let flags = [site.other_mpi(library, ""), site.other_mpi("libmpi.so.12", "")];
        site.program("program", SHOW, &[&flags[0], &flags[1], RUNPATH]);
        let message = refusal(&site, &["./program"]);
        assert!(
            message.contains(&format!("needs {library}")) && message.contains(what),
            "{message}"
        );
    }
}
