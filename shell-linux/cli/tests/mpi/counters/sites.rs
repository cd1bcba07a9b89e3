//! Call sites in each language, with their communicators, sizes and peers.

use std::fs;

use rondo_abi::Abi;
use serde_json::{Value, json};
use tempfile::tempdir;

use super::{json, line, list, only, planted, rondo, says};
use crate::harness::{command, fails, prefix, program, program_for, succeeds};

fn at<'a>(sites: &'a Value, mark: &str) -> Vec<&'a Value> {
    list(sites).iter().filter(|site| site["location"]["line"] == line(mark)).collect()
}

#[test]
fn a_site_has_its_communicator_and_the_real_size_in_each_abi() {
    for abi in [Abi::Mpich, Abi::Standard, Abi::OpenMpi] {
        let place = tempdir().unwrap();
        let mut rondo = rondo("profile -n 2 --json --source time");
        rondo.current_dir(&place).arg(program_for(abi, "planted")).arg("sizes_and_communicators");
        let profile = json(&mut rondo);
        let (sites, twin) = (&profile["sites"], "<b>\"twin\"\u{fffd}");
        let barriers = Value::from_iter(at(sites, "two communicators").into_iter().cloned());
        assert_eq!(only(&barriers, "communicator", "MPI_COMM_WORLD")["calls"], 6);
        assert_eq!(only(&barriers, "communicator", twin)["calls"], 4);
        assert_eq!(barriers[0]["location"]["function"], "sizes_and_communicators");

        let message = json!({ "messages": 1, "bytes": 24 });
        assert_eq!(
            at(sites, "completes a message")[0]["peers"],
            json!({ "0": message, "1": message })
        );
        let collective = at(sites, "completes a collective")[0];
        assert!(collective["bytes"] == 1400 && collective["communicator"] == twin, "{collective}");
        for (name, sizes) in [
            ("MPI_Gatherv", [400, 300]),
            ("MPI_Allgatherv", [400, 400]),
            ("MPI_Alltoallv", [400, 600]),
        ] {
            let size = |rank: usize| {
                &only(&profile["ranks"][rank]["regions"][0]["calls"], "name", name)["bytes"]
            };
            assert_eq!([size(0), size(1)], sizes, "{name}");
        }
        let page = fs::read_to_string(place.path().join("rondo-profile.html")).unwrap();
        assert!(page.contains("&lt;b&gt;&quot;twin") && !page.contains('\x1b'));
    }
}

#[test]
fn a_caller_has_a_symbol_without_debug_information_and_an_address_once_it_has_changed() {
    let place = tempdir().unwrap();
    let copy = place.path().join("ring");
    // A copy by this process could still be open for writing in a child of another test.
    succeeds(command("cp").arg(program("profiled")).arg(&copy));
    let mut job = rondo("run -n 2 ./ring a_ring");
    succeeds(job.current_dir(&place).env("RONDO_PROFILE_DIR", "."));
    let report = || succeeds(rondo("profile --from .").current_dir(&place));
    says(report(), &["a_ring+0x", "(ring)"]);

    let stored = fs::read_to_string(place.path().join("rank-0.toml")).unwrap();
    for (from, to) in [("frames = [[0", "frames = [[9"), ("states = \"", "states = \"x")] {
        fs::write(place.path().join("rank-0.toml"), stored.replace(from, to)).unwrap();
        says(fails(rondo("profile --from .").current_dir(&place), 1), &["rank-0.toml: it"]);
    }
    fs::write(place.path().join("rank-0.toml"), stored).unwrap();
    fs::copy(program("planted"), &copy).unwrap();
    says(report(), &[" ring+0x", "it has changed since the run"]);
}

#[test]
fn a_rust_call_belongs_to_its_caller_and_not_to_rondo() {
    let place = tempdir().unwrap();
    let mut sweep = rondo("profile --sweep --sizes 8 --source time");
    succeeds(sweep.current_dir(&place).env("RONDO_PROFILE_DIR", "."));
    let profile = json(rondo("profile --from . --json").current_dir(&place));
    let messages =
        list(&profile["sites"]).iter().filter(|it| it["call"] == "send" || it["call"] == "recv");
    assert!(messages.clone().count() >= 2);
    messages.for_each(|site| says(&site["location"]["function"], &["rondo_loops::"]));
}

#[test]
fn regions_are_named_by_hints() {
    let profile = json(&mut planted(&tempdir().unwrap(), "--json", "named_regions"));
    for (region, call) in
        [("solve/halo", "MPI_Barrier"), ("solve", "MPI_Bcast"), ("", "MPI_Finalize")]
    {
        let calls = &only(&profile["ranks"][0]["regions"], "name", region)["calls"];
        assert!(list(calls).len() == 1 && calls[0]["name"] == call, "{calls}");
    }
}

#[test]
#[ignore = "needs gfortran"]
fn a_call_from_each_fortran_binding_has_its_line() {
    for (binding, comm) in
        [("include 'mpif.h'", "integer"), ("use mpi", "integer"), ("use mpi_f08", "type(MPI_Comm)")]
    {
        let place = tempdir().unwrap();
        let source = format!(
            "program lines\n{binding}\n{comm} :: comm\ninteger :: e, a(4, 4) = 0\ncall MPI_Init(e)\n\
             comm = MPI_COMM_WORLD\ncall MPI_Barrier(comm, e)\n\
             call MPI_Bcast(a(1, :), 4, MPI_INTEGER, 0, comm, e)\ncall MPI_Finalize(e)\nend\n"
        );
        fs::write(place.path().join("lines.f90"), source).unwrap();
        succeeds(
            command(prefix().join("bin/mpifort")).current_dir(&place).args(["-g", "lines.f90"]),
        );
        let profile = json(rondo("profile -n 2 --json ./a.out").current_dir(&place));
        for (call, line) in [("MPI_Barrier", 7), ("MPI_Bcast", 8)] {
            let location = &only(&profile["sites"], "call", call)["location"];
            let is_source = location["file"].as_str().unwrap().ends_with("/lines.f90");
            // gfortran leaves a simple call of a generic name without a line.
            let is_after = binding.ends_with("f08") && location["after_line"] == line - 1;
            assert!(is_source && (location["line"] == line || is_after), "{binding}: {location}");
        }
    }
}
