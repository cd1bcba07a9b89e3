use super::{json, list, only, rondo, says};
use crate::harness::{RONDO, command, fails, succeeds};

#[test]
fn a_word_on_the_wrong_counter_is_explained() {
    for words in
        ["0x6310C7 --msr 0x18A", "6310c7 --counter 4", "0X63_10C7 --msr C5", "6310C7h --msr 394"]
    {
        let answer = json(&mut rondo(&format!("event decode {words} --cpu Broadwell-EP --json")));
        assert_eq!(answer["event"], "FP_ARITH_INST_RETIRED.256B_PACKED_DOUBLE");
        says(&answer["reads_zero"], &["absent with Hyper-Threading on", "only on counters 0 to 3"]);
        says(&answer["notes"], &["AnyThread", "bit 4 for counter 4 in MSR 0x38F"]);
    }
    let zero = |options| {
        json(&mut rondo(&format!("event decode 0x6310C7 --json {options}")))["reads_zero"].clone()
    };
    assert_eq!(list(&zero("--cpu broadwell --counter 4 --no-smt")).len(), 1);
    assert_eq!(list(&zero("--cpu broadwell --counter 3")).len(), 0);
    says(
        succeeds(&mut rondo("event decode 0x4110c7 --cpu haswell")),
        &["0xC7 counts something else"],
    );
}

#[test]
fn a_group_is_encoded_with_its_writes() {
    let answer = json(&mut rondo("event encode flops_dp --cpu broadwell --json"));
    assert_eq!(only(&answer["events"], "event", "INST_RETIRED.ANY_P")["rdpmc"], "0x40000000");
    let widest = only(&answer["events"], "perf", "r10c7");
    assert_eq!([&widest["word"], &widest["counts"]], ["0x4110C7", "4 FLOPs, double precision"]);
    assert_eq!(only(&answer["writes"], "value", "0x4110C7")["msr"], widest["select_msr"]);
    assert_eq!(list(&answer["writes"]).last().unwrap()["value"], "0x100000007");

    let answer = json(&mut rondo("event encode FLOPS_DP --cpu zen3 --json"));
    assert_eq!(only(&answer["writes"], "value", "0xF004000FF")["msr"], "0xC0010202");
    says(&answer["notes"], &["single and double precision together"]);
    says(succeeds(&mut rondo("event encode flops --cpu ivybridge")), &["tenfold"]);
}

#[test]
fn an_event_is_decoded_by_name() {
    let decode = |words: &str| json(&mut rondo(&format!("event decode {words} --json")));
    let by_word = decode("0x4110C7 --cpu broadwell --counter 4");
    for name in ["fp_arith_inst_retired.256b_packed_double", "r10c7:u", "cpu/event=0xc7,umask=16/"]
    {
        assert_eq!(decode(&format!("{name} --cpu broadwell --counter 4")), by_word);
    }
    // Without --cpu, or with a hybrid one, the name says which table it is in.
    assert_eq!(decode("fp_flops_retired.fp64")["event"], "FP_FLOPS_RETIRED.FP64");
    assert_eq!(decode("fp_flops_retired.fp64 --cpu lunarlake")["cpu"]["name"], "lunarlake-e");
    let elsewhere = fails(&mut rondo("event decode fp_flops_retired.fp64 --cpu zen3"), 1);
    says(elsewhere, &["no such event", "--cpu meteorlake-e has it"]);
}

#[test]
fn a_cpu_may_be_named_as_it_is_sold() {
    let listing = |cpu| {
        let mut listing = rondo("event list --json --cpu");
        listing.arg(cpu);
        listing
    };
    assert_eq!(json(&mut listing("Xeon E5 v4"))["cpu"]["name"], "broadwell-ep");
    says(fails(&mut listing("Xeon E5"), 2), &["Xeon E5", "add the model number"]);
}

#[test]
fn recent_intel_cpus_have_flop_events() {
    for (cpus, event) in [
        ("tigerlake rocketlake meteorlake-p lunarlake-p arrowlake-p pantherlake-p", "r10c7"),
        ("meteorlake-e lunarlake-e arrowlake-e sierraforest clearwaterforest", "r1c8"),
    ] {
        for cpu in cpus.split(' ') {
            let answer = json(&mut rondo(&format!("event encode FLOPS_DP --json --cpu {cpu}")));
            says(&only(&answer["events"], "perf", event)["counts"], &["double precision"]);
        }
    }
}

#[test]
fn mistakes_are_named() {
    for (words, status, phrase) in [
        ("encode FLOPS_DP --cpu haswell", 1, "Haswell has no events that count FLOPs"),
        ("encode nonsense --cpu skylake", 1, "`nonsense`"),
        ("encode page-faults --cpu skylake", 1, "no event for page-faults"),
        ("list --cpu pentium", 2, "broadwell-ep"),
        ("decode 410076", 2, "0x410076 if it is hexadecimal"),
        ("decode 0x10000000000000000", 2, "16 hexadecimal digits"),
        ("decode 0x4110c7 --msr 0x10", 2, "no counter's register"),
        ("decode 0x4110c7 --msr 0x186 --cpu zen3", 1, "another vendor's"),
        ("selftest --source time", 1, "nothing could be counted"),
    ] {
        says(fails(&mut rondo(&format!("event {words}")), status), &[phrase]);
    }
}

#[test]
fn stepping_counts_the_kernels_exactly() {
    let answer = json(&mut rondo("event selftest --source step --json"));
    let counted = |kernel: &str, quantity: &str| {
        let check = list(&answer["checks"])
            .iter()
            .find(|check| check["kernel"] == kernel && check["quantity"] == quantity)?;
        assert_eq!(check["elements"], 64);
        check["counted"].as_u64()
    };
    // The passes and their instructions, as the disassembly has them.
    for (kernel, passes, instructions, is_supported) in [
        ("daxpy scalar", 64, 7, true),
        ("daxpy SSE", 32, 8, is_x86_feature_detected!("sse3")),
        ("daxpy AVX2", 16, 6, is_x86_feature_detected!("fma")),
        ("daxpy AVX-512", 8, 6, is_x86_feature_detected!("avx512f")),
    ] {
        let counts = ["flops-double", "flops-single", "branches", "instructions"]
            .map(|name| counted(kernel, name));
        assert_eq!(
            counts,
            [128, 0, passes, passes * instructions].map(|count| is_supported.then_some(count))
        );
        assert_eq!(answer["notes"].to_string().contains(kernel), !is_supported);
    }
}

#[test]
#[ignore = "needs qemu-user"]
fn an_emulated_cpu_is_detected() {
    for (cpu, name, family, flops) in [
        ("SandyBridge", "sandybridge", 6, "tenfold"),
        ("Haswell", "haswell", 6, "Haswell has no events"),
        ("Broadwell", "broadwell", 6, "FP_ARITH_INST_RETIRED.SCALAR_DOUBLE"),
        ("Broadwell,model=79", "broadwell-ep", 6, "FP_ARITH_INST_RETIRED.SCALAR_DOUBLE"),
        ("EPYC", "zen1", 0x17, "fp_ret_sse_avx_ops.dp_all"),
        ("EPYC-Rome", "zen2", 0x17, "fp_ret_sse_avx_ops.all"),
        ("EPYC-Milan", "zen3", 0x19, "fp_ret_sse_avx_ops.all"),
    ] {
        let answer =
            json(command("qemu-x86_64").args(["-cpu", cpu, RONDO, "event", "list", "--json"]));
        assert_eq!(answer["cpu"]["name"], name);
        assert_eq!(answer["cpu"]["cpuid"]["family"], family);
        says(&answer, &[flops]);
    }
    // On an AMD machine, Intel's word is still explained.
    let decode = ["-cpu", "EPYC", RONDO, "event", "decode", "0x6310C7", "--msr", "0x18A"];
    says(succeeds(command("qemu-x86_64").args(decode)), &["Broadwell", "only on counters 0 to 3"]);
}
