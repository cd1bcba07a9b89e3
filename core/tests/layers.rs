//! The core's modules form layers: none uses a module that, however indirectly, uses it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// The modules that each module uses.
type Uses = BTreeMap<String, BTreeSet<String>>;

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(path)
}

/// The code of a file, or of all files in a folder. Comments may link to anything, and the model
/// of shared memory is a test that runs whole ranks.
fn code(path: &Path) -> String {
    if path.ends_with("shm/model.rs") {
        return String::new();
    }
    if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    text.lines().flat_map(|line| [line.split("//").next().unwrap(), "\n"]).collect()
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

/// The name after each `prefix`, or the first name of each path in the braces after it.
fn names_after<'a>(prefix: &str, code: &'a str) -> Vec<&'a str> {
    let mut names = Vec::new();
    for rest in code.split(prefix).skip(1) {
        names.push(first_word(rest));
        let mut depth = 0;
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (..=0, _) => break,
                (1, '{' | ',') => names.push(first_word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

/// The module behind a name at the top of the crate.
fn home(name: &str) -> &str {
    match name {
        "Element" => "datatype",
        "Error" | "ViewError" | "WindowError" | "WindowId" => "error",
        "Status" => "engine",
        "Tag" => "tag",
        "impl_error" => "macros",
        _ if name.starts_with(char::is_uppercase) => "api",
        module => module,
    }
}

fn uses() -> Uses {
    let mut uses = Uses::new();
    for entry in fs::read_dir(source("")).unwrap() {
        let path = entry.unwrap().path();
        let (module, code) = (path.file_stem().unwrap().to_str().unwrap(), code(&path));
        let used = names_after("crate::", &code).into_iter().map(home);
        uses.insert(module.into(), used.filter(|it| *it != module).map(Into::into).collect());
    }
    uses
}

/// What is left after taking away, again and again, the modules that use none of the rest or that
/// none of the rest uses.
fn circles(mut uses: Uses) -> Uses {
    loop {
        let before = uses.clone();
        uses.retain(|module, used| {
            used.retain(|other| before.contains_key(other));
            !used.is_empty() && before.values().any(|used| used.contains(module))
        });
        if uses == before {
            return uses;
        }
    }
}

#[test]
fn no_modules_use_each_other() {
    assert_eq!(circles(uses()), Uses::new(), "move what they share into a module below them");
}

#[test]
fn a_circle_is_found() {
    for (lower, upper) in [("settings", "schedule"), ("error", "engine"), ("store", "api")] {
        let mut uses = uses();
        uses.get_mut(lower).unwrap().insert(upper.into());
        let found = circles(uses);
        assert!(found.contains_key(lower) && found.contains_key(upper), "{lower} and {upper}");
    }
    let code = "use crate::{a::{b, c}, D,\n e}; crate::f::g(h, i)";
    assert_eq!(names_after("crate::", code), ["a", "D", "e", "f"]);
}
