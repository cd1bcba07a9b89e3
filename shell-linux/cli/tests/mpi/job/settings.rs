//! Where settings come from, and `rondo info`.

use std::process::Command;
use std::{env, fs};

use rondo_core::settings::Settings;

use super::{assert_has, case};
use crate::harness::{RONDO, command, fails, program, succeeds};

fn info(options: &str) -> Command {
    let mut info = command(RONDO);
    info.args(["info", "--format", "csv"]).args(options.split_whitespace());
    info
}

fn with_file(text: &str, options: &str, check: impl FnOnce(&mut Command)) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    check(info(options).env("RONDO_SETTINGS", file.path()));
}

#[test]
fn the_command_line_beats_the_environment_and_that_beats_the_file() {
    let text = "eager_limit = 1\nfifo_size = 1024\nbulk_size = 4096";
    with_file(text, "--set Eager-Limit=3KiB", |info| {
        let table = succeeds(info.env("RONDO_EAGER_LIMIT", "2").env("RONDO_FIFO_SIZE", "2k"));
        let rows = [
            "eager_limit,3K,bytes,command line",
            "fifo_size,2K,bytes,RONDO_FIFO_SIZE",
            "bulk_size,4K,bytes,/",
        ];
        assert_has(&table, &rows);
    });
}

#[test]
fn a_file_reads_the_same_however_it_is_typed() {
    for text in [
        "version = 1\neager_limit = \"32K\"\ntimeout = \"90s\"",
        "\u{feff}# Mine\r\n\r\n[protocol]\r\nEAGER-LIMIT=32 KiB # why\r\n[job]\r\ntimeout = 1.5m\r\n",
        "eager_limit = 32_768\njob.timeout = 90",
        "eager_limit\u{a0}= 0.03125M\rtimeout = 90\r",
    ] {
        with_file(text, "", |info| {
            assert_has(&succeeds(info), &["eager_limit,32K,", "timeout,90s,"])
        });
    }
}

#[test]
fn a_setting_under_the_wrong_heading_keeps_its_meaning_and_gets_a_warning() {
    let advice = "network_eager_limit";
    for (text, row, told) in [
        ("[network]\neager_limit = 1K", "\neager_limit,1K,", Some(advice)),
        ("Network.Eager-Limit = 1K", "\neager_limit,1K,", Some(advice)),
        ("[tcp]\neager_limit = 1K", "\neager_limit,1K,", Some(advice)),
        ("[network]\nmax_send_size = 1K", "max_send_size,1K,", Some("network_fragment")),
        ("[memory]\ntimeout = 9", "timeout,9s,", Some("[job]")),
        ("[PROTOCOL]\neager_limit = 1K\n[mine]\ntimeout = 9", "timeout,9s,", None),
    ] {
        with_file(text, "", |info| {
            assert_has(&succeeds(info), &[row, "network_eager_limit,32K,"]);
            let warning = fails(info, 0);
            assert_eq!(warning.lines().count(), told.iter().len(), "{text}: {warning}");
            assert_has(&warning, told.as_slice());
        });
    }
    let both = "[protocol]\neager_limit = 1K\n[network]\neager_limit = 2K";
    with_file(both, "", |info| assert_has(&fails(info, 1), &["is set twice", advice]));
}

#[test]
fn a_job_warns_of_its_settings_once() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "[network]\neager_limit = 1K").unwrap();
    let mut alone = command(program("job"));
    alone.arg("works");
    // Under another launcher the ranks read the file themselves, as these do.
    let ranks = format!("-n 3 env RONDO_SETTINGS={}", file.path().display());
    for mut job in [case("-n 3", "works"), alone] {
        assert_eq!(fails(job.env("RONDO_SETTINGS", file.path()), 0).matches("warning").count(), 1);
    }
    assert_eq!(fails(&mut case(&ranks, "works"), 0).matches("warning").count(), 1);
}

#[test]
fn open_mpis_variables_come_between_the_file_and_rondos_own() {
    with_file("eager_limit = 1\nfifo_size = 1K\nmax_send_size = 1K", "", |info| {
        info.envs([
            ("OMPI_MCA_btl_sm_eager_limit", "4096"),
            ("OMPI_MCA_btl_vader_max_send_size", "8192"),
            ("RONDO_MAX_SEND_SIZE", "2K"),
            ("OMPI_MCA_btl_sm_fifo_size", "128"),
        ]);
        let first = "eager_limit,4K,bytes,OMPI_MCA_btl_sm_eager_limit";
        assert_has(&succeeds(info), &[first, "max_send_size,2K,", "fifo_size,1K,"]);
        assert_has(&fails(info, 0), &["warning: OMPI_MCA_btl_sm_fifo_size: fifo_size cannot be"]);
        let warning = fails(info.env("OMPI_MCA_btl_vader_eager_limit", "8k"), 0);
        assert_has(&warning, &["OMPI_MCA_btl_vader_eager_limit overrides OMPI_MCA_btl_sm_eager"]);
    });
}

#[test]
fn the_selftest_reads_the_settings() {
    let mut selftest = command(RONDO);
    selftest.args(["event", "selftest"]).env("RONDO_PROFILE_SOURCE", "abacus");
    assert_has(&fails(&mut selftest, 1), &["RONDO_PROFILE_SOURCE: profile_source cannot be"]);
}

#[test]
fn info_follows_a_message_that_is_made_to_take_the_network() {
    let table = |size| succeeds(&mut info(&format!("--set transport=network --size {size}")));
    assert_has(&table("32K"), &["network,transport", "eager,network_eager_limit,32K"]);
    assert_has(&table("40K"), &["rendezvous,network_eager_limit", "read,network_direct_min"]);
    assert_has(&table("64K"), &["protocol over TCP,eager,tcp_eager_limit"]);
    assert!(!table("65537").contains("TCP"));
}

#[test]
fn info_says_what_follows_from_the_processor() {
    let table = |settings| succeeds(&mut info(&format!("--processor {settings}")));
    let forced = "--set copy_string_min=1K --set copy_stream_min=3M --set far_latency=150";
    let rows =
        ["rep movsb,from 1K,", "past the cache,from 3M,", "far peer,from 150 ns,far_latency"];
    assert_has(&table(forced), &rows);
    assert_has(&table("--set instruction_set=sse2"), &["vector instructions,baseline,"]);
    assert_has(&table("--set far_latency=never"), &["far peer,never,"]);
    assert_has(&table("--set far_percent=off"), &["far peer,from 90 ns,far_latency"]);
}

#[test]
fn a_written_file_reads_back() {
    let mut settings = Settings::default();
    (settings.protocol.eager_limit, settings.job.label_output) = (1000, true);
    let rows = ["eager_limit,1000,", "label_output,on,"];
    with_file(&rondo::settings::to_toml(&settings), "", |info| assert_has(&succeeds(info), &rows));
}

#[test]
fn mistakes_are_refused_with_the_nearest_valid_thing() {
    for (text, message) in [
        ("eagre_limit = 1", "the nearest is eager_limit"),
        ("fifo = 1", "the nearest is fifo_size"),
        ("fifo_size = 1", "the nearest is 256"),
        ("bind = cores", "the nearest is core"),
        ("eager_limit = -1", "eager_limit cannot be \"-1\""),
        ("eager_limit = 99999999999999999999T", "it must be a size"),
        ("eager_limit = \"4.000\"", "it must be a size"),
        ("eager_limit = 0.3K", "it must be a size"),
        ("timeout = nan", "it must be never, or a time"),
        ("version = 2", "has version 2"),
        ("bind = none\nBIND = core", "is set twice"),
        ("just words", "line 1"),
    ] {
        with_file(text, "", |info| assert_has(&fails(info, 1), &[message]));
    }
    assert_has(&fails(info("").env("RONDO_EAGER", "1"), 1), &["RONDO_EAGER: ", "eager_limit"]);
    assert_has(&fails(&mut info("--set bind"), 1), &["NAME=VALUE"]);
    assert_has(&fails(&mut info("--settings /dev/zero"), 1), &["larger than 1 MiB"]);
}

#[test]
fn info_names_the_setting_that_decides_a_protocol() {
    for (options, rows) in [
        ("--size 32K", ["protocol,eager,eager_limit,32K", "fragments,4,max_send_size,8K"]),
        ("--size 32769", ["protocol,rendezvous,eager_limit", "fragments,5,"]),
        ("--size 64", ["copy in,word moves,copy_vector_min", "copy out,word moves"]),
        ("--size 3K --set copy_stream_min=3K", ["copy out,past the", "cache,copy_far_min,3K"]),
        ("--size 1M", ["protocol,rendezvous,eager_limit", "single copy,single_copy_min,1M"]),
        ("--size 8 --set synchronous_sends=on", ["rendezvous,synchronous_sends", "inline_limit"]),
        ("--size 32K -n 64 --set eager_memory=1M", ["rendezvous,eager_memory,1M", "pipelined"]),
    ] {
        let fixed = "--set eager_limit=32K --set max_send_size=8K --set single_copy_min=1M";
        assert_has(&succeeds(&mut info(&format!("{fixed} {options}"))), &rows);
    }
}

/// `UPDATE_DOCS=1 cargo test -p rondo-cli --test mpi the_manual` brings it up to date.
#[test]
fn the_manual_has_every_setting() {
    const HEADING: &str = "## All settings\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md");
    let manual = fs::read_to_string(path).unwrap();
    let mut expected = manual.split(HEADING).next().unwrap().to_owned() + HEADING;
    for (section, rows) in Settings::TABLE.iter().filter(|(_, rows)| !rows.is_empty()) {
        expected += &format!(
            "\n### {section}\n\n| Name | Default | Values | Meaning |\n|---|---|---|---|\n"
        );
        for row in *rows {
            let default = row.value(&Settings::default()).to_string();
            expected += &format!(
                "| `{}` | {default} | {} | {} |\n",
                row.name(),
                row.expected(),
                row.meaning()
            );
        }
    }
    if env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, expected).unwrap();
    }
    assert!(
        manual == expected,
        "docs/settings.md is out of date: run this test with UPDATE_DOCS=1"
    );
}
