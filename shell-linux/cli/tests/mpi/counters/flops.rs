use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{exact, json, list, only, rondo, says};
use crate::harness::{fails, output, program, succeeds};

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mpi/counters/data");

pub(super) fn converting<T>(text: &str, options: &str, run: impl FnOnce(&mut Command) -> T) -> T {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    run(rondo(&format!("flops {options} --from")).arg(file.path()))
}

pub(super) fn total<'a>(answer: &'a Value, quantity: &str) -> &'a Value {
    &only(&answer["totals"], "quantity", quantity)["count"]
}

#[test]
fn instructions_are_weighted_in_every_format() {
    for (file, options) in [("txt", ""), ("csv", "--cpu broadwell"), ("json", "--cpu broadwell-ep")]
    {
        let answer = json(
            rondo(&format!("flops --json {options} --from")).arg(format!("{DATA}/linpack.{file}")),
        );
        assert_eq!(only(&answer["totals"], "quantity", "flops-double")["gflops"], 1040.0);
        assert_eq!(*total(&answer, "flops"), json!({ "at_least": 1_040_000_000_000u64 }));
    }
    let text = succeeds(rondo("flops --cpu broadwell --from").arg(format!("{DATA}/linpack.txt")));
    says(text, &["1040.000", "mixes instructions of different widths", "SCALAR_SINGLE"]);
}

#[test]
fn overlaps_are_added_once_and_gaps_are_marked() {
    let convert =
        |text| converting(text, "--cpu broadwell --json --seconds 2", |rondo| json(rondo));
    let answer = convert("10 r03c7\n7 r01c7\n1 r04c7\n100 r18c7\n90 r10c7\n1000 r20c7");
    assert_eq!(exact(total(&answer, "flops")), 10 + 2 + 400 + 8000);
    assert_eq!(exact(total(&answer, "flops-double")), 7 + 2 + 360);
    says(only(&answer["events"], "event", "r10c7"), &["overlaps"]);

    let answer = convert("7 r01c7\n1 r04c7\n<not counted> r10c7");
    assert_eq!(*total(&answer, "flops-double"), json!({ "at_least": 9 }));
    let answer = convert("7 r01c7\n1 r04c7\n1 r10c7 (50.00%)");
    assert_eq!(*total(&answer, "flops-double"), json!({ "scaled": 13 }));
    assert_eq!(*total(&convert("0 r01c7"), "flops-double"), "unavailable");
}

#[test]
fn what_cannot_give_flops_is_refused_or_warned_of() {
    for (text, cpu, phrase) in [
        ("5 r10c7", "haswell", "0xC7 counts something else"),
        ("5 fp_arith_inst_retired.packed", "broadwell", "cannot give FLOPs"),
        ("<not supported> r10c7", "broadwell", "perf did not count it"),
        ("5 cycles", "broadwell", "0 floating-point events"),
        ("", "broadwell", "0 floating-point events"),
        ("\n1.04E+12,,r10c7", "broadwell", "line 2"),
        ("18446744073709551610 r10c7", "broadwell", "64 bits"),
    ] {
        says(converting(text, &format!("--cpu {cpu}"), |rondo| fails(rondo, 1)), &[phrase]);
    }
    says(converting("5 SIMD_FP_256.PACKED_DOUBLE", "", |rondo| succeeds(rondo)), &["tenfold"]);
    says(fails(&mut rondo("flops --from /dev/zero"), 1), &["longer than 64 MiB"]);
    says(fails(&mut rondo("flops --source time true"), 1), &["--source step"]);
    says(fails(&mut rondo("flops ./absent"), 127), &["no such file"]);
}

#[test]
fn stepping_follows_threads_and_children_up_to_its_limit() {
    let measure = |options: &str| {
        let mut rondo = rondo(&format!("flops --json --source step {options}"));
        rondo.arg(program("profiled")).arg("arithmetic_everywhere");
        let output = output(rondo.env("LD_BIND_NOW", "1"));
        assert_eq!(output.status.code(), Some(3), "{output:?}");
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    let answer = measure("");
    let counts = ["flops", "flops-double", "flops-single"].map(|name| exact(total(&answer, name)));
    assert_eq!(counts, [130, 30, 100]);
    let answer = measure("--set step_limit=50");
    assert_eq!(*total(&answer, "instructions"), json!({ "at_least": 50 }));
    assert_eq!(*total(&answer, "flops"), "unavailable");
}

#[test]
fn marked_regions_are_summed_over_the_ranks() {
    let counting = || rondo("flops --json --source step --regions -n 2 --precision double");
    let answer = json(counting().arg(program("profiled")).arg("marked_regions"));
    let flops = list(&answer["totals"]).iter().filter(|total| total["quantity"] == "flops-double");
    let flops: Vec<_> =
        flops.map(|total| (total["region"].as_str().unwrap(), exact(&total["count"]))).collect();
    assert_eq!(flops, [("pcontrol 1", 400), ("pcontrol 1/pcontrol 7", 64)]);
    says(fails(counting().arg(program("profiled")).arg("a_ring"), 1), &["MPI_Pcontrol(1)"]);
    let unfinished = output(counting().arg(program("profiled")).arg("regions_and_an_exit"));
    says(String::from_utf8_lossy(&unfinished.stdout), &["\"at_least\"", "did not come to the end"]);
}

#[test]
#[ignore = "needs perf"]
fn the_output_of_a_real_perf_is_read() {
    // Page faults under the name of a floating-point event stand in for a PMU.
    let event = "software/config=2,name=fp_ret_sse_avx_ops.all/u";
    for form in [
        "",
        "-x,",
        "-x;",
        "-j",
        "-r 2",
        "-r 2 -x,",
        "-I 10",
        "-I 10 -x,",
        "-I 10 -j",
        "-I 10 --summary",
        "-v",
        "-vv -x,",
    ] {
        let file = NamedTempFile::new().unwrap();
        let mut perf = crate::harness::command("perf");
        perf.args(["stat", "-e", event, "-e", "duration_time", "-o"]).arg(file.path());
        succeeds(perf.args(form.split_whitespace()).args(["sleep", "0.03"]));
        let answer = json(rondo("flops --json --cpu zen3 --from").arg(file.path()));
        let total = only(&answer["totals"], "quantity", "flops");
        // The intervals in which the program slept leave the count exact.
        assert!(
            (10..1000).contains(&exact(&total["count"])) && total["seconds"].as_f64() > Some(0.02),
            "{form}: {answer}"
        );
    }
}
