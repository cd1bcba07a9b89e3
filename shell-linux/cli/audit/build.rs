//! Lists Rondo's libraries for the crate, and compiles the crate a second time, as a shared library.
//! Cargo cannot do that: it has one `panic` setting for a whole build, and this needs `abort`.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use rondo_abi::library::libraries;

#[path = "src/private.rs"]
mod private;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-check-cfg=cfg(standalone)");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("tables.rs"), tables())?;

    let library = out.join("audit.so");
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(["src/lib.rs", "--crate-name=rondo_audit", "--crate-type=cdylib", "--edition=2024"]);
    rustc.args(["--cfg=standalone", "--target", &env::var("TARGET")?, "-o"]).arg(&library);
    rustc.args(["-Cpanic=abort", "-Copt-level=s", "-Clto", "-Cstrip=symbols"]);
    rustc.arg("-Clink-args=-nostdlib -Wl,-z,defs");
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let status = rustc.status()?;
    if !status.success() {
        return Err(format!("{rustc:?}: {status}").into());
    }
    let mut hasher = DefaultHasher::new();
    fs::read(library)?.hash(&mut hasher);
    println!("cargo::rustc-env=LIBRARY_HASH={}", hasher.finish());
    Ok(())
}

fn tables() -> String {
    let mpich = ["libmpi.so.12", "libmpich.so.12", "libmpi.so.0", "libmpi.so"];
    let mut names = mpich.map(|name| (name, "lib/libmpi.so.12".to_owned())).to_vec();
    let mut exports = Vec::new();
    for library in libraries() {
        let path = format!("{}/{}", library.folder, library.soname);
        names.extend([library.soname].iter().chain(library.links).map(|it| (*it, path.clone())));
        let symbols = library.assembly.lines().filter_map(|line| line.strip_prefix(".globl "));
        let symbols = symbols.map(str::as_bytes).filter(|it| private::owner(it).is_some());
        exports.extend(symbols.map(private::hash));
    }
    exports.sort_unstable();
    format!(
        "/// Each name that Rondo answers to, and its file in a prefix.\n\
         static LIBRARIES: &[(&str, &str)] = &{names:?};\n\
         /// The sorted hashes of the symbols that look private, and that Rondo has.\n\
         static EXPORTS: &[u32] = &{exports:?};\n"
    )
}
