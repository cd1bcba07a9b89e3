//! Building a program a second time, as an image.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::{Arguments, Result};

/// Unlike `x86_64-unknown-none`, this target has hardware floats and is installed already. Naming
/// it keeps the flags away from build scripts and procedural macros.
const TARGET: &str = "x86_64-unknown-linux-gnu";

const FLAGS: &[&str] = &[
    "--cfg=rondo_bare",
    "-Cpanic=abort",
    "-Crelocation-model=static",
    "-Clink-arg=-nostdlib",
    "-Clink-arg=-static",
    "-Clink-arg=-Wl,--build-id=none,-z,norelro",
    concat!("-Clink-arg=-T", env!("CARGO_MANIFEST_DIR"), "/src/kernel/image.ld"),
];

fn cargo(subcommand: &str, arguments: &Arguments, manifest: &str) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo
        .args([subcommand, "--manifest-path", manifest, "--features", &arguments.features])
        .args(["--target", TARGET, "--profile=bare", "--config=profile.bare.inherits='release'"])
        .env("CARGO_ENCODED_RUSTFLAGS", FLAGS.join("\x1f"))
        .stderr(Stdio::inherit());
    cargo
}

/// What Cargo wrote to standard output, if it succeeded.
fn finish(cargo: &mut Command, failure: &str) -> Result<Vec<u8>> {
    let output = cargo.output().map_err(|error| format!("cannot run cargo: {error}"))?;
    if output.status.success() { Ok(output.stdout) } else { Err(failure.into()) }
}

pub(super) fn lint(arguments: &Arguments, manifest: &str) -> Result<()> {
    let mut cargo = cargo("clippy", arguments, manifest);
    cargo.args(["--bins", "--examples", "--", "--no-deps", "-Dwarnings"]);
    finish(&mut cargo, "clippy has objections").map(drop)
}

/// Builds the example that was asked for, or else the running program, which is called `name`.
pub(super) fn image(arguments: &Arguments, manifest: &str, name: Option<&str>) -> Result<PathBuf> {
    let is_example = env::current_exe()
        .is_ok_and(|path| path.parent().is_some_and(|it| it.ends_with("examples")));
    let target = match (&arguments.example, name) {
        (Some(name), _) => format!("--example={name}"),
        (None, Some(name)) => format!("--{}={name}", if is_example { "example" } else { "bin" }),
        (None, None) => return Err("entry! belongs in a binary or an example".into()),
    };
    let mut cargo = cargo("build", arguments, manifest);
    cargo.args([&target, "--message-format=json-render-diagnostics"]);
    let output = finish(&mut cargo, "the image did not build")?;
    let mut messages =
        serde_json::Deserializer::from_slice(&output).into_iter::<serde_json::Value>();
    let image = messages.find_map(|message| Some(message.ok()?["executable"].as_str()?.into()));
    image.ok_or(format!("{target} is not a program"))
}
