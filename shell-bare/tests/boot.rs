//! The runner and the images that it boots. `.ci/steps/bare.sh` runs the tests that need QEMU.

#[path = "../src/bin/rondo-bare/checks/mod.rs"]
mod checks;

use std::process::Command;
use std::time::{Duration, Instant};

use elf::ElfBytes;
use elf::endian::LittleEndian;

/// Three protocols, sixteen collectives, a sum of doubles, a halo exchange and a window.
const CHECKS: usize = 22;

fn runner(arguments: &str) -> Command {
    let mut runner = Command::new(env!("CARGO_BIN_EXE_rondo-bare"));
    runner.args(arguments.split_whitespace());
    runner
}

/// Requires a status and some phrases of a run, and gives its standard output.
#[track_caller]
fn expect(runner: &mut Command, status: i32, phrases: &[&str]) -> String {
    let output = runner.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let said = phrases.iter().all(|phrase| out.contains(phrase) || err.contains(phrase));
    let fits = said && output.status.code() == Some(status);
    assert!(fits, "{runner:?} gave {}, for {status} and {phrases:?}\n{out}{err}", output.status);
    out
}

#[track_caller]
fn passes(arguments: &str, banner: &[&str]) {
    let out = expect(&mut runner(arguments), 0, banner);
    assert_eq!(out.lines().filter(|line| line.starts_with("ok ")).count(), CHECKS, "{out}");
    assert!(out.contains("absent pmu: CPUID shows no") && !out.contains("FAILED"), "{out}");
}

#[track_caller]
fn trial(arguments: &str, status: i32, phrases: &[&str]) -> String {
    expect(&mut runner(&format!("--example trials {arguments}")), status, phrases)
}

#[test]
fn the_same_checks_pass_on_linux() {
    let job = rondo::test::Test::new(3).set("single_copy_min", checks::SINGLE_COPY_MIN);
    job.set("eager_limit", "64K").run(|world| {
        let (mut memory, mut passed) = (vec![[0; 2]; checks::items(3)], 0);
        let mut report = |name: std::fmt::Arguments, ok: bool| {
            assert!(ok, "{name}");
            passed += 1;
        };
        checks::Checks::new(world, &mut memory, &mut [0; 6], &mut report).run()?;
        assert_eq!(passed, CHECKS);
        Ok(())
    });
}

#[test]
fn a_missing_program_is_named_with_its_package() {
    expect(runner("").env("PATH", "/nonexistent"), 125, &["apt install qemu-system-x86"]);
    expect(runner("--grub --no-boot").env("PATH", "/nonexistent"), 125, &["grub-pc-bin xorriso"]);
}

#[test]
fn bad_arguments_are_refused_before_the_build() {
    for (arguments, phrase) in [
        ("--cores 0", "--cores"),
        ("--memory 512", "at least 16M"),
        ("--set eager_limt=1", "the nearest is eager_limit"),
        ("--set bind=core", "without an operating system"),
        ("it's", "cannot carry"),
    ] {
        expect(&mut runner(arguments), 2, &[phrase]);
    }
    expect(&mut runner(&"x".repeat(3000)), 125, &["longer than 2048 bytes"]);
}

#[test]
#[ignore = "needs QEMU"]
fn every_check_passes_on_intel_amd_and_without_avx() {
    passes("", &["4 ranks"]);
    expect(&mut runner("--example integral"), 0, &["pi is about 3.14159265\n"]);
    for (cpu, brand, vectors) in [
        ("Broadwell", "Intel", "Avx2"),
        ("EPYC-Rome", "AMD", "Avx2"),
        ("Nehalem", "Intel", "Baseline"),
    ] {
        for cores in [1, 3, 8] {
            passes(
                &format!("--cpu {cpu} --cores {cores}"),
                &[&format!(" {cores} rank"), brand, vectors],
            );
        }
    }
}

#[test]
#[ignore = "needs QEMU"]
fn a_failing_check_gives_a_failing_status() {
    let phrases = ["FAILED single-copy", "21 of 22 checks passed", "rank 0: a check has failed"];
    expect(&mut runner("--set single_copy_min=never"), 1, &phrases);
}

#[test]
#[ignore = "needs QEMU"]
fn settings_reach_the_ranks() {
    passes("--cores 6 --set ranks=5 --set virtual_nodes=2 --set max_send_size=1K", &["5 ranks"]);
    expect(&mut runner("--set ranks=5"), 1, &["ranks is 5, but there are only 4 cores"]);
    expect(&mut runner("--set scratch_memory=1T"), 1, &["give the machine more memory"]);
    expect(&mut runner("--set max_requests=1"), 1, &["raise max_requests"]);
}

#[test]
#[ignore = "needs QEMU and GRUB"]
fn grub_boots_the_image_and_passes_the_arguments() {
    passes("--grub --set ranks=3", &["3 ranks"]);
    for loader in ["", "--grub"] {
        let mut runner = runner(&format!("--example trials {loader} echo"));
        expect(runner.args(["two words", "$a;b", "é=1"]), 0, &["[two words]\n[$a;b]\n[é=1]\n"]);
    }
}

#[test]
#[ignore = "needs QEMU"]
fn a_fault_prints_its_cause_and_fails() {
    trial("panic", 101, &["rank 3 panicked at", "as it was told to"]);
    trial("panic-while-printing", 101, &["half \nrondo: rank 3 panicked", "in a Display"]);
    trial("opcode", 101, &["rank 3: #UD"]);
    trial("protection", 101, &["rank 3: #GP", "error code 0x1230"]);
    trial("null", 101, &["rank 3: #PF", "writing 0x8\n"]);
    trial("overflow", 101, &["rank 3: #PF", "stack has overflowed"]);
    trial("overflow --cores 1", 101, &["rank 0: #PF", "stack has overflowed"]);
    trial("error", 1, &["rank 3: rank 4 is not in a communicator of 4 ranks"]);
    trial("greed", 1, &["rank 3: no room for"]);
    trial("abort", 42, &[]);
    trial("reset", 125, &["reset or switched off"]);
    trial("hang --timeout 1", 125, &["still running after 1 s"]);
    trial("panic --cpu qemu32", 1, &["no 64-bit mode"]);
    trial("panic --qemu -machine --qemu acpi=off", 1, &["ACPI"]);
    trial("panic --cpu abacus", 125, &["qemu-system-x86_64 failed"]);
}

#[test]
#[ignore = "needs QEMU"]
fn the_kernel_knows_its_machine() {
    trial("copies --cores 1", 0, &[]);
    trial("single-copy --cores 2 --timeout 60", 0, &[]);
    trial("address --memory 5G", 0, &["in GiB 4"]);
    // With three cores in a socket, the APIC IDs have a gap.
    let sockets = "sockets --cpu Broadwell --cores 6 --qemu -smp --qemu 6,sockets=2,cores=3";
    trial(sockets, 0, &["rank 2 is 2 of 3", "rank 3 is 0 of 3"]);
    let start = Instant::now();
    trial("second --cores 1", 0, &[]);
    assert!(start.elapsed() >= Duration::from_secs(1), "the kernel's clock runs fast");
}

#[test]
#[ignore = "builds the image"]
fn the_image_has_no_allocator_and_no_library() {
    let bytes = std::fs::read(expect(&mut runner("--no-boot"), 0, &[]).trim_end()).unwrap();
    let image = ElfBytes::<LittleEndian>::minimal_parse(&bytes).unwrap();
    assert!(image.dynamic().unwrap().is_none());
    let (symbols, names) = image.symbol_table().unwrap().unwrap();
    let names: Vec<_> = symbols.iter().map(|it| names.get(it.st_name as usize).unwrap()).collect();
    assert!(names.iter().any(|name| name.contains("rondo_core")), "the image is stripped");
    for part in ["rust_alloc", "malloc", "5alloc", "3std"] {
        assert_eq!(names.iter().find(|name| name.contains(part)), None);
    }
}
