use super::*;

fn read_all(text: &str) -> Result<Vec<PerfRun>, String> {
    Ok(parse(text, |name| {
        name.contains("c7") && !name.contains([';', ' ']) && !name.contains("::")
    })?
    .runs)
}

/// The counts and the time of the only run.
fn read(text: &str) -> Result<(Vec<Count>, Option<f64>), String> {
    let runs = read_all(text)?;
    let [run] = &runs[..] else { panic!("{text}\ngives {runs:?}") };
    Ok((run.events.iter().map(|counted| counted.count).collect(), run.seconds))
}

#[test]
fn every_form_gives_the_same_count() {
    for text in [
        "   1,234,567      r10c7     #  1.2 M/sec    ( +-  1.97% )",
        "1.234.567 R10C7\r\n",
        "\u{feff}1\u{202f}234\u{202f}567\tr10c7",
        "  1 234 567  r10c7",
        "1'234'567 r10c7",
        "12,34,567 cpu/event=0xc7,umask=0x10/u",
        "$ perf stat -e r10c7 ./a\n Performance counter stats for './a r10c7':\n1234567 r10c7",
        "1234567,,r10c7,2063039,100.00,36.509,K/sec",
        "1234567,,cpu/event=0xc7,umask=0x10/,2063039,100.00,,",
        "1234567;;r10c7;2.05%;1801529;100,00;;",
        "\"1,234,567\",\"\",\"r10c7\"",
        "CPU0,1234560,,r10c7,9,100.00\nCPU1,7,,r10c7,9,100.00",
        "S0-D0-C0,1,1234560,,r10c7,9,100.00\nS0-D0-C1,1,7,,r10c7,9,100.00",
        "S0   2   1,234,000  r10c7\nS1   2   567  r10c7",
        " Performance counter stats for 'a':\n1234567 r10c7\n1234567 r10c7",
        "1234567::r10c7:u:2063039:100.00::",
        "1234567 r10c7 [cpu]",
        r#"[{"event": "r10c7", "cpu": "0", "counter-value": 7}, {"event": "r10c7", "cpu": "1", "counter-value": 1234560}]"#,
        r#"{"counter-value" : "1234567.000000", "event" : "r10c7", "pcnt-running" : 100.00}"#,
        "[\n {\n  \"event\": \"r10c7\",\n  \"counter-value\": 1234567\n }\n]",
    ] {
        assert_eq!(read(text), Ok((vec![Count::Exact(1_234_567)], None)), "{text}");
    }
}

#[test]
fn the_time_comes_from_any_of_three_places() {
    for text in [
        "30 r10c7\n 2,500000000 seconds time elapsed",
        "30 r10c7\n 2.5 +- 0.1 seconds time elapsed  ( +-  0.31% )",
        "30,,r10c7,9,100.00\n2500000000,ns,duration_time,9,100.00",
        "# time counts unit events\n 1.000000000  10  r10c7\n 2.500000000  20  r10c7",
        "1.000000000,10,,r10c7\n2.500000000,20,,r10c7\nsummary,30,,r10c7",
    ] {
        assert_eq!(read(text), Ok((vec![Count::Exact(30)], Some(2.5))), "{text}");
    }
}

#[test]
fn partial_counts_are_marked() {
    for (text, count) in [
        ("30 r10c7  # 1 K/sec  ( +- 1.00% )  (49.99%)", Count::Scaled(30)),
        ("30,,r10c7,0,50%,999,49,99,,", Count::Scaled(30)),
        ("30 r10c7  [49.99%]", Count::Scaled(30)),
        ("30 r10c7  # 1 GFLOPs\n   # 2 FLOPc  (49.99%)", Count::Scaled(30)),
        ("30 r10c7\n 9 cycles # 1 GHz\n   # 2 IPC  (49.99%)", Count::Exact(30)),
        ("30,,r10c7,0.5%,999,49.99,,", Count::Scaled(30)),
        ("  <not counted>  r10c7   (0.00%)", Count::Unavailable),
        ("<NOT SUPPORTED>,,r10c7,0,100.00,,", Count::Unavailable),
        ("CPU0 30 r10c7\nCPU1 <not counted> r10c7", Count::AtLeast(30)),
    ] {
        assert_eq!(read(text), Ok((vec![count], None)), "{text}");
    }
}

#[test]
fn a_damaged_count_is_refused_with_its_line() {
    for count in ["1.04E+12", "12,34", "1,234.567", "-5", "99999999999999999999", "", "many"] {
        let error = read(&format!("\n {count} r10c7")).unwrap_err();
        assert!(error.starts_with("line 2: "), "{error}");
    }
    assert!(read("1,234,567,,r10c7,9,100.00").is_err());
}
