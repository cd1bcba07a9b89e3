//! Fills in `mpi.h`.

use crate::table::{Function, Meaning, Width, chapters};
use crate::{Abi, full_name, open_mpi};

/// The text of `mpi.h`.
pub fn header(abi: Abi) -> String {
    let types = match abi {
        Abi::Mpich => include_str!("../header/mpich.h.in"),
        Abi::Standard => include_str!("../header/standard.h.in"),
        Abi::OpenMpi => include_str!("../header/open_mpi.h.in"),
    };
    include_str!("../header/common.h.in")
        .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
        .replace("@TITLE@", abi.title())
        .replace("@TYPES@\n", types)
        .replace("@CONSTANTS@\n", &(addresses(abi) + &constants(abi)))
        .replace("@FUNCTIONS@\n", &functions(abi))
}

fn addresses(abi: Abi) -> String {
    let values = abi.values();
    let mut all = vec![
        ("IN_PLACE", "void", values.in_place),
        ("BUFFER_AUTOMATIC", "void", values.buffer_automatic),
        ("STATUS_IGNORE", "MPI_Status", values.status_ignore),
        ("STATUSES_IGNORE", "MPI_Status", values.status_ignore),
    ];
    if let Some((unweighted, empty)) = values.weights {
        all.extend([("UNWEIGHTED", "int", unweighted), ("WEIGHTS_EMPTY", "int", empty)]);
    }
    let all = all.iter().map(|&(name, to, it)| (name, format!("{to} *"), it));
    all.chain(values.all_handles.map(|it| ("T_PVAR_ALL_HANDLES", "MPI_T_pvar_handle".into(), it)))
        .map(|(name, c_type, it)| define(name, &format!("({c_type}){}", it.cast_signed())))
        .collect()
}

fn constants(abi: Abi) -> String {
    let mut text = String::from("\n/* Predefined handles */\n");
    for (c_type, constants) in abi.values().handles {
        for (name, value) in *constants {
            let value = match (*c_type, abi) {
                // Tools that turn the header into bindings skip a constant that has a cast.
                ("int", Abi::Mpich) => format!("{value:#010x}"),
                ("int", _) => value.to_string(),
                (_, Abi::OpenMpi) => {
                    let (object, _) = open_mpi::object(c_type, name);
                    text += &format!("extern struct rondo_object {object};\n");
                    format!("({c_type})(void *)&{object}")
                }
                _ => format!("({c_type}){value:#010x}"),
            };
            text += &define(name, &value);
        }
    }
    for (title, constants) in abi.values().integers {
        text += &format!("\n/* {title} */\n");
        text.extend(constants.iter().map(|(name, value)| define(name, &value.to_string())));
    }
    text
}

fn define(name: &str, value: &str) -> String {
    // Build systems read MPI_VERSION with a pattern that expects bare digits.
    if value.bytes().all(|byte| byte.is_ascii_digit()) {
        format!("#define {} {value}\n", full_name(name))
    } else {
        format!("#define {} ({value})\n", full_name(name))
    }
}

fn functions(abi: Abi) -> String {
    let mut text = String::new();
    for chapter in chapters() {
        let functions = chapter.functions.iter().filter(|it| !it.is_private() && it.is_in(abi));
        let mut functions = functions.peekable();
        if functions.peek().is_some() {
            text += &format!("\n/* {} */\n", chapter.title);
        }
        for function in functions {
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
        match parameter.meaning {
            // GCC warns where a small address, as `MPI_UNWEIGHTED` may be, is passed for an array.
            Meaning::Weights => format!("{constant}{base} *{}", parameter.name),
            _ => format!("{constant}{base} {stars}{}{}", parameter.name, parameter.brackets),
        }
    });
    let list: Vec<_> = parameters.chain(function.variadic.then(|| "...".to_owned())).collect();
    if list.is_empty() { "void".to_owned() } else { list.join(", ") }
}
