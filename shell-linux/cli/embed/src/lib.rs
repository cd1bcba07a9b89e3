//! Puts the C library inside the `rondo` command, because `cargo install` copies nothing but binaries.
//!
//! Stable Cargo cannot hand a package the shared library of another, and a build script that runs a
//! second `cargo` would compile the whole runtime twice. So the command has `rondo-mpi` as an
//! ordinary dependency, which it never calls. Cargo builds both forms of that crate first, and gives
//! rustc the path of the `.rlib` in `--extern`. The `.so` lies beside it. A macro runs inside rustc,
//! and can read that argument.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use proc_macro::TokenStream;

/// The library's bytes as a `&[u8]`, and their hash as a `u64`.
///
/// `RONDO_LIBMPI=path` supplies another library. With `/dev/null` there are no bytes, and neither
/// are there where no program is produced, as under `cargo check`.
#[proc_macro]
pub fn library(_: TokenStream) -> TokenStream {
    let arguments = env::args_os().map(|word| word.to_string_lossy().into_owned());
    let path = match env::var_os("RONDO_LIBMPI") {
        Some(given) => std::path::absolute(given).map(Some).map_err(|error| error.to_string()),
        None => built_library(&arguments.collect::<Vec<_>>()),
    };
    let code = path.and_then(|path| expression(path.as_deref())).unwrap_or_else(|cause| {
        let message = format!(
            "cannot embed the C library ({cause}): build it with `cargo build --release -p \
             rondo-mpi`, and set RONDO_LIBMPI to the full path of libmpi.so"
        );
        format!("compile_error!({message:?})")
    });
    code.parse().expect("the code is an expression")
}

/// The shared library that rustc's arguments point to, or `None` if it is not going to link.
fn built_library(arguments: &[String]) -> Result<Option<PathBuf>, String> {
    // Cargo passes a long command line in a file, with an argument on each line.
    let expand = |word: &String| match word.strip_prefix('@') {
        Some(file) => fs::read_to_string(file).unwrap_or_default(),
        None => word.clone(),
    };
    let words: Vec<_> = arguments.iter().map(expand).collect();
    let words = || words.iter().flat_map(|word| word.lines());
    if !words().any(|word| word.starts_with("--emit=") && word.contains("link")) {
        return Ok(None);
    }
    let rlib = words().find_map(|word| word.strip_prefix("mpi="));
    let rlib = rlib.ok_or("rustc was not given the crate mpi")?;
    let library = std::path::absolute(rlib).map_err(|error| error.to_string())?;
    Ok(Some(library.with_extension("so")))
}

/// `include_bytes!` and `option_env!` tell Cargo to build again when the file or variable changes.
fn expression(path: Option<&Path>) -> Result<String, String> {
    let read = |path| fs::read(path).map_err(|error| format!("{}: {error}", Path::display(path)));
    let bytes = path.map(read).transpose()?.unwrap_or_default();
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    let included = match path.filter(|_| !bytes.is_empty()) {
        Some(path) => format!("include_bytes!({:?})", path.to_string_lossy()),
        None => "&[]".into(),
    };
    Ok(format!("{{ let _ = option_env!(\"RONDO_LIBMPI\"); ({included}, {}) }}", hasher.finish()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(line: &str) -> Result<Option<PathBuf>, String> {
        built_library(&line.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn the_library_lies_beside_the_rlib_when_rustc_links() {
        let built = found("rustc --emit=dep-info,link --extern mpi=/deps/libmpi-7.rlib");
        assert_eq!(built, Ok(Some("/deps/libmpi-7.so".into())));
        assert_eq!(found("rustc --emit=dep-info,metadata --extern mpi=/libmpi.rmeta"), Ok(None));
        assert!(found("rustc --emit=link").is_err());
    }

    #[test]
    fn a_missing_file_is_named_and_an_empty_one_is_no_library() {
        assert!(expression(Some("/no/libmpi.so".as_ref())).unwrap_err().contains("/no/libmpi.so"));
        assert_eq!(expression(Some("/dev/null".as_ref())), expression(None));
    }
}
