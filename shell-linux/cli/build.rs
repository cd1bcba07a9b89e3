//! Builds the C library and its header for the command to embed, because `cargo install` copies
//! nothing but binaries.
//!
//! `RONDO_LIBMPI=path` supplies a library that was built already. With `/dev/null` the command has
//! none, and runs Rust programs only.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-env-changed=RONDO_LIBMPI");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let path = match env::var_os("RONDO_LIBMPI") {
        Some(path) => {
            let path = PathBuf::from(path);
            if path.is_file() {
                println!("cargo::rerun-if-changed={}", path.display());
            }
            path
        }
        None => build_library(&out)?,
    };
    let library = fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
    let header = rondo_abi::header();

    let mut hasher = DefaultHasher::new();
    (&library, &header).hash(&mut hasher);
    fs::write(out.join("hash"), hasher.finish().to_le_bytes())?;
    fs::write(out.join("libmpi.so"), library)?;
    Ok(fs::write(out.join("mpi.h"), header)?)
}

fn build_library(out: &Path) -> Result<PathBuf> {
    // The outer cargo holds the lock of its own directory. Beside it, `check`, `build` and `test`
    // share one nested build: `out` is PROFILE/build/PACKAGE/out.
    let directory = out.ancestors().nth(3).ok_or("OUT_DIR is too shallow")?.join("libmpi");
    let (target, profile) = (env::var("TARGET")?, env::var("PROFILE")?);
    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--package", "rondo-mpi", "--target", &target, "--target-dir"])
        .arg(&directory)
        .args((profile == "release").then_some("--release"))
        .env("CARGO_BUILD_BUILD_DIR", &directory)
        // Under `cargo clippy` this is the linter.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err("the C library did not build".into());
    }
    let built = directory.join(target).join(profile);
    let sources = sources(&fs::read_to_string(built.join("libmpi.d"))?);
    // What the nested build generated is newer than this script's start, and would rerun it.
    for source in sources.iter().filter(|source| !Path::new(source).starts_with(&directory)) {
        println!("cargo::rerun-if-changed={source}");
    }
    println!("cargo::rerun-if-changed=../../Cargo.lock");
    Ok(built.join("libmpi.so"))
}

/// The prerequisites in a dependency file, which has Make's syntax.
fn sources(rule: &str) -> Vec<String> {
    let words = rule.replace("\\ ", "\0");
    words.split_whitespace().skip(1).map(|word| word.replace('\0', " ")).collect()
}
