//! Writes the header for the command to embed. `embed/` does the same for the C library.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let (header, mut hasher) = (rondo_abi::header(), DefaultHasher::new());
    header.hash(&mut hasher);
    fs::write(out.join("hash"), hasher.finish().to_le_bytes())?;
    Ok(fs::write(out.join("mpi.h"), header)?)
}
