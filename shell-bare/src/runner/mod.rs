//! What a program is when it is built for Linux: a command that builds its image and boots it.

mod build;
mod grub;
mod qemu;

use std::io::{self, Write};
use std::num::NonZeroU16;
use std::process::Command;

use clap::Parser;
use rondo_core::settings::parse_bytes;

use crate::options::{MAX_LINE, Options};

/// The status when the image could not be built or booted, or did not say how it ended.
const NO_VERDICT: i32 = 125;

type Result<T> = std::result::Result<T, String>;

/// Builds a bare-metal image and boots it in QEMU, with one rank on each core.
///
/// The serial port goes to standard output. The exit status is the image's, or 125 if it gave none.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The number of cores
    #[arg(short = 'n', long, default_value = "4")]
    cores: NonZeroU16,
    /// One of the models of `qemu-system-x86_64 -cpu help`
    #[arg(long, value_name = "MODEL", default_value = "max")]
    cpu: String,
    /// The machine's memory [default: 256M, and 16M for each core]
    #[arg(long, value_name = "SIZE", value_parser = mebibytes)]
    memory: Option<u64>,
    /// QEMU's accelerator, such as kvm
    #[arg(long, default_value = "tcg,thread=single")]
    accel: String,
    /// One more argument for QEMU
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true)]
    qemu: Vec<String>,
    /// Ends the machine after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    timeout: u32,
    /// Changes a setting
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    set: Vec<String>,
    /// Builds this example of the package instead
    #[arg(long, value_name = "NAME")]
    example: Option<String>,
    /// The package's features to build with
    #[arg(long, default_value = "", hide_default_value = true)]
    features: String,
    /// Puts the image on a disc with GRUB, and boots that
    #[arg(long)]
    grub: bool,
    /// Prints the path of the image or disc, and boots nothing
    #[arg(long)]
    no_boot: bool,
    /// Runs clippy on the code as it is built for the image, and fails on a warning
    #[arg(long, conflicts_with_all = ["grub", "no_boot"])]
    clippy: bool,
    /// What the program gets from `World::args`
    #[arg(value_name = "ARGUMENT", value_parser = word)]
    words: Vec<String>,
}

fn mebibytes(text: &str) -> Result<u64> {
    let size = parse_bytes(text).map(|bytes| bytes >> 20).filter(|&size| size >= 16);
    size.ok_or("it must be a size of at least 16M, such as 512M or 2G".into())
}

fn setting(text: &str) -> Result<String> {
    Options::default().set(text).map_err(|fault| fault.to_string())?;
    word(text.trim())
}

/// Boot loaders differ in what they make of these characters.
fn word(text: &str) -> Result<String> {
    match text.chars().find(|&c| c.is_control() || "\"'\\".contains(c)) {
        Some(c) => Err(format!("a boot loader's command line cannot carry {c:?}")),
        None if text.is_empty() => Err("a boot loader's command line cannot carry it".into()),
        None => Ok(text.into()),
    }
}

impl Arguments {
    /// The kernel's command line, with each word as `quote` writes it.
    fn line(&self, quote: impl Fn(&str) -> String) -> String {
        let separator = ["--".into()];
        let words = self.set.iter().chain(&separator).chain(&self.words);
        words.map(|word| quote(word)).collect::<Vec<_>>().join(" ")
    }
}

/// The `main` of the program `name` in the package with this manifest.
pub fn run(manifest: &str, name: Option<&str>) -> i32 {
    let status = build_and_boot(&Arguments::parse(), manifest, name).unwrap_or_else(|problem| {
        eprintln!("rondo: {problem}");
        NO_VERDICT
    });
    // This is C's `main`, so nothing else will.
    io::stdout().flush().map_or(NO_VERDICT, |()| status)
}

fn build_and_boot(arguments: &Arguments, manifest: &str, name: Option<&str>) -> Result<i32> {
    if arguments.clippy {
        return build::lint(arguments, manifest).and(Ok(0));
    }
    let line = arguments.line(|word| format!("\"{word}\""));
    if line.len() > MAX_LINE {
        return Err(format!("the settings and arguments are longer than {MAX_LINE} bytes"));
    }
    if !arguments.no_boot {
        require(qemu::PROGRAM, "qemu-system-x86")?;
    }
    if arguments.grub {
        require(grub::PROGRAM, grub::PACKAGES)?;
    }
    let mut image = build::image(arguments, manifest, name)?;
    if arguments.grub {
        image = grub::disc(&image, &arguments.line(|word| format!("'{word}'")))?;
    }
    if arguments.no_boot {
        println!("{}", image.display());
        return Ok(0);
    }
    qemu::boot(arguments, &image, &line)
}

/// Says what to install before the build, which takes a while.
fn require(program: &str, packages: &str) -> Result<()> {
    Command::new(program).arg("--version").output().map(drop).map_err(|error| {
        format!(
            "cannot run {program}: {error}\nInstall it, on Debian or Ubuntu with `apt install \
             {packages}`"
        )
    })
}
