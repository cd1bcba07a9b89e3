//! `rondo flops --from` on the files that perf and launchers write. The counts are made up.

use serde_json::{Value, json};

use super::flops::{converting, total};
use super::{exact, json, list, only, says};
use crate::harness::{fails, succeeds};

/// All the FLOPs of a Zen 3, with a weight of 1.
const ALL: &str = "fp_ret_sse_avx_ops.all";

fn convert(text: &str, options: &str) -> Value {
    converting(text, &format!("--json {options}"), json)
}

/// The plain form of a run that does 4 GFLOPS for `seconds`.
fn plain(seconds: u64) -> String {
    format!(
        "\n Performance counter stats for './a':\n\n  {},000,000,000      {ALL}\n\n  \
         {seconds}.000000000 seconds time elapsed\n\n  0.900000000 seconds user\n",
        4 * seconds
    )
}

/// The name and the GFLOPS of each total.
fn rates(answer: &Value) -> Value {
    list(&answer["totals"]).iter().map(|total| json!([total["run"], total["gflops"]])).collect()
}

#[test]
fn each_run_has_its_own_rate_and_their_sum_is_offered() {
    let csv = |seconds: u64| {
        let nanos = seconds * 1_000_000_000;
        format!(
            "{},,{ALL},{nanos},100.00,,\n{nanos},ns,duration_time,{nanos},100.00,,\n",
            4 * nanos
        )
    };
    let objects = |seconds: u64| {
        let object = |event, count| json!({ "counter-value": format!("{count}"), "event": event });
        let nanos = seconds * 1_000_000_000;
        format!("{}\n{}\n", object("duration_time", nanos), object(ALL, 4 * nanos))
    };
    let intervals = |seconds| {
        let rows = (1..=seconds).map(|end| format!("{end}.000000000 4000000000 {ALL}\n"));
        format!("#  time  counts unit events\n{}", rows.collect::<String>())
    };
    let forms: [&dyn Fn(u64) -> String; 4] = [&plain, &csv, &objects, &intervals];
    for form in forms {
        let text = form(4) + &form(1);
        let answer = convert(&text, "--cpu zen3");
        assert_eq!(rates(&answer), json!([["run 1", 4.0], ["run 2", 4.0]]), "{text}");
        says(&answer["notes"], &["--sum ranks", "--sum runs"]);
        assert_eq!(rates(&convert(&text, "--cpu zen3 --sum runs"))[2], json!(["sum", 4.0]));
        assert_eq!(rates(&convert(&text, "--cpu zen3 --sum ranks"))[2], json!(["sum", 5.0]));
        let text = form(1) + &form(4);
        assert_eq!(rates(&convert(&text, "--cpu zen3")), rates(&answer), "{text}");
    }
}

#[test]
fn labelled_lines_are_sorted_by_rank() {
    let (short, long) = (plain(1), plain(4));
    for label in ["[R] ", "R: ", "[1,R]<stderr>:", "[job@1,R]<stderr>: ", "[R]"] {
        let line = |rank, line| format!("{}{line}\n", label.replace('R', rank));
        let pairs = short.lines().zip(long.lines());
        let text: String =
            pairs.map(|(short, long)| line("10", long) + &line("2", short)).collect();
        let expected = json!([["rank 2", 4.0], ["rank 10", 4.0], ["sum", 5.0]]);
        assert_eq!(rates(&convert(&text, "--cpu zen3 --sum ranks")), expected, "{text}");
    }
    let text: String = short.lines().map(|line| format!("[0] {line}\n")).collect();
    assert_eq!(rates(&convert(&text, "--cpu zen3")), json!([[null, 4.0]]));
}

#[test]
fn ranks_whose_lines_are_mixed_give_only_a_sum() {
    let (short, long) = (plain(1), plain(4));
    let text: String =
        short.lines().zip(long.lines()).map(|(a, b)| format!("{a}\n{b}\n")).collect();
    for options in ["--cpu zen3", "--cpu zen3 --sum runs"] {
        says(converting(&text, options, |rondo| fails(rondo, 1)), &["mixed", "--sum ranks"]);
    }
    assert_eq!(rates(&convert(&text, "--cpu zen3 --sum ranks")), json!([[null, 5.0]]));
}

#[test]
fn verbose_output_is_read_and_names_the_cpu() {
    let text = format!(
        "Using CPUID AuthenticAMD-25-1-1\n{ALL} -> cpu/umask=0xff,event=0x3/\n\
         Control descriptor is not initialized\nOpening: {ALL}\n{ALL}: 0: 3999 20 20\n\
         {ALL}: 4000000000 999 999\n{ALL}:u: 7 999 999\n{}",
        plain(1)
    );
    let answer = convert(&text, "");
    assert_eq!((rates(&answer), &answer["cpu"]), (json!([[null, 4.0]]), &json!("Zen 3")));
}

#[test]
fn a_thread_may_have_any_name() {
    let threads = ["Web Content", "GC Thread#0", "tmux: server", "worker 12", "a,b", "[pool]", "7"];
    for form in ["  T   1,000      E", "T,1000,,E,9,100.00,,", " 1.000000000 T  1,000  E"] {
        let line =
            |(id, name)| form.replace('E', ALL).replace('T', &format!("{name}-4{id}")) + "\n";
        let text: String = threads.iter().enumerate().map(line).collect();
        assert_eq!(exact(total(&convert(&text, "--cpu zen3"), "flops")), 7000, "{text}");
    }
}

#[test]
fn an_interval_of_sleep_counts_zero_and_one_without_a_counter_does_not() {
    let flops = |form: &str| {
        let text = format!("1.000000000{}", form.replace('E', ALL).replace('\n', "\n2.000000000"));
        total(&convert(&text, "--cpu zen3"), "flops").clone()
    };
    assert_eq!(exact(&flops(" 70 E\n <not counted> E")), 70);
    assert_eq!(exact(&flops(",70,,E,9,100.00,,\n,<not counted>,,E,0,100.00,,")), 70);
    assert_eq!(flops(" 70 E\n <not counted> E (0.00%)"), json!({ "at_least": 70 }));
    assert_eq!(flops(",70,,E,9,100.00,,\n,<not counted>,,E,0,0.00,,"), json!({ "at_least": 70 }));
}

#[test]
fn counts_that_contradict_each_other_are_warned_of() {
    let notes = |double: &str| {
        let text = format!(
            "1,300,000,000 fp_arith_inst_retired.scalar\n0 fp_arith_inst_retired.scalar_single\n\
             {double} fp_arith_inst_retired.scalar_double"
        );
        convert(&text, "--cpu broadwell")["notes"].to_string()
    };
    says(notes("0"), &["cannot all be right", "scalar (1,300,000,000)", "scalar_double (0)"]);
    assert!(!notes("1,300,000,100").contains("cannot all be right"));
}

#[test]
fn an_event_may_name_its_pmu_in_any_way() {
    for form in ["cpu_core/E:u/", "cpu_core/E/u", "cpu_core/E/", "E [cpu_core]", "E:u [cpu_core]"] {
        let line = |width| {
            let event = format!("fp_arith_inst_retired.{width}_double");
            format!("100 {}\n", form.replace('E', &event))
        };
        let text = ["scalar", "128b_packed", "256b_packed"].map(line).concat();
        let answer = convert(&text, "--cpu alderlake-p");
        assert_eq!(exact(total(&answer, "flops-double")), 700, "{text}");
    }
}

#[test]
fn each_kind_of_core_adds_only_its_own_time() {
    // A program does 4,000 FLOPs at an even pace, a quarter of them on E-cores. perf scales each
    // kind's count up to the whole time.
    let big =
        "0 cpu_core/r01c7/ (75.00%)\n0 cpu_core/r04c7/ (75.00%)\n1000 cpu_core/r10c7/ (75.00%)";
    let flops = |small: &str, cpu: &str| {
        let answer = convert(&format!("{big}\n{small} (25.00%)"), &format!("--cpu {cpu}"));
        total(&answer, "flops-double").clone()
    };
    let small = "4000 cpu_atom/fp_flops_retired.fp64/";
    assert_eq!(flops(small, "meteorlake"), json!({ "scaled": 4000 }));
    assert_eq!(flops("9 cpu_atom/cycles/", "alderlake"), json!({ "at_least": 3000 }));
}

#[test]
fn messages_quote_the_file_as_it_is_written() {
    let refusal = |text| converting(text, "--cpu broadwell", |rondo| fails(rondo, 1));
    says(refusal("1.04E+12 R10C7"), &["`1.04E+12` in front of R10C7"]);
    says(refusal("1,234,567,,R10C7,9,100.00"), &["`1,234,567` in front of R10C7"]);
    says(refusal("5 FP_ARITH_INST_RETIRED.PACKED"), &["FP_ARITH_INST_RETIRED.PACKED: "]);
    let text = "NodeA: 5 R10C7\nNodeB: 6 R10C7";
    says(converting(text, "--cpu broadwell", succeeds), &["NodeA", "NodeB", "R10C7"]);
    // Programs get one spelling.
    let answer = convert(text, "--cpu broadwell");
    assert_eq!(only(&answer["events"], "run", "NodeA")["event"], "r10c7");
}
