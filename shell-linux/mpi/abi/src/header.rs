//! Fills in `mpi.h`.

use crate::constants::{HANDLES, INTEGERS};
use crate::table::{Function, Width, chapters};

/// The text of `mpi.h`.
pub fn header() -> String {
    include_str!("../mpi.h.in")
        .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
        .replace("@CONSTANTS@\n", &constants())
        .replace("@FUNCTIONS@\n", &functions())
}

fn constants() -> String {
    let mut text = String::from("\n/* Predefined handles */\n");
    for (c_type, constants) in HANDLES {
        for (name, value) in *constants {
            // Tools that turn the header into bindings skip a constant that has a cast.
            let cast = if *c_type == "int" { String::new() } else { format!("({c_type})") };
            text += &define(name, &format!("{cast}{value:#010x}"));
        }
    }
    for (title, constants) in INTEGERS {
        text += &format!("\n/* {title} */\n");
        text.extend(constants.iter().map(|(name, value)| define(name, &value.to_string())));
    }
    text
}

fn define(name: &str, value: &str) -> String {
    let joint = if name.starts_with('_') || name.starts_with("X_") { "" } else { "_" };
    // Build systems read MPI_VERSION with a pattern that expects bare digits.
    if value.bytes().all(|byte| byte.is_ascii_digit()) {
        format!("#define MPI{joint}{name} {value}\n")
    } else {
        format!("#define MPI{joint}{name} ({value})\n")
    }
}

fn functions() -> String {
    let mut text = String::new();
    for chapter in chapters() {
        text += &format!("\n/* {} */\n", chapter.title);
        for function in chapter.functions.iter().filter(|function| !function.is_private()) {
            for (name, width) in function.twins() {
                let result = function.result.unwrap_or("int");
                let list = parameter_list(function, width);
                text += &format!("{result} {name}({list});\n{result} P{name}({list});\n");
            }
        }
    }
    text
}

fn parameter_list(function: &Function, width: Width) -> String {
    let parameters = function.parameters.iter().map(|parameter| {
        let constant = if parameter.constant { "const " } else { "" };
        let (base, stars) = (parameter.base(width), "*".repeat(parameter.stars));
        format!("{constant}{base} {stars}{}{}", parameter.name, parameter.brackets)
    });
    let list: Vec<_> = parameters.chain(function.variadic.then(|| "...".to_owned())).collect();
    if list.is_empty() { "void".to_owned() } else { list.join(", ") }
}
