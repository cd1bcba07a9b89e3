//! Where settings come from, and `rondo info`.

use std::process::Command;
use std::{env, fs};

use rondo_core::settings::Settings;

use super::assert_has;
use crate::harness::{RONDO, command, fails, succeeds};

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
