//! Turns the table of functions into the exports of the MPICH ABI, as plain code that is quick to
//! compile.
//!
//! A function has one private entry, which decodes its arguments and calls its body. Its two or four
//! exported names widen the counts and jump there.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs, io};

use rondo_abi::table::{Form, Function, Intent, Meaning, Parameter, Scope, Width, chapters};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi.so.12,-Bsymbolic-functions");
    // The library's threads and exit handlers must outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    let (mut code, mut families) = (String::new(), BTreeSet::new());
    for (number, function) in chapters().flat_map(|chapter| chapter.functions).enumerate() {
        let Some(module) = function.module else {
            code += &unsupported(&function, number);
            continue;
        };
        code += &(entry(&function, module) + &exports(&function));
        // An offset is wider than a family's constants, and has a codec of its own.
        let is_int = |parameter: &Parameter| parameter.base(Width::Narrow) != "MPI_Offset";
        families.extend(function.parameters.into_iter().filter(is_int).map(|it| it.constants));
    }
    code.extend(families.iter().filter(|it| !it.is_empty()).map(|constants| family(constants)));
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("exports.rs"), code)
}

fn entry(function: &Function, module: &str) -> String {
    let Function { name, parameters, .. } = function;
    let list = join(parameters.iter().map(|p| format!("{}: {}", variable(p), entry_type(p))));
    let call = match module {
        "front_end" => {
            format!("language::{}({})", function.body, join(parameters.iter().map(variable)))
        }
        module => call(function, module),
    };
    let guarded = match function.scope {
        Scope::Anytime => format!("(|| {call})()"),
        Scope::Local => format!("entry::local(move || {call})"),
        Scope::Engine => {
            let held = ["Comm", "Datatype", "Op"].into_iter().flat_map(|kind| {
                handles(function, kind)
                    .into_iter()
                    .map(move |it| format!("rare::{}({it})", kind.to_lowercase()))
            });
            let held = join(held);
            format!("entry::engine(&{name:?}, move || [{held}], #[inline(always)] move || {call})")
        }
    };
    let code = match function.result {
        Some(_) => call,
        None => {
            let failed = match (handles(function, "File").first(), handles(function, "Win").first())
            {
                (Some(file), _) => format!("failed_file({name:?}, {file}, error)"),
                (_, Some(window)) => format!("failed_window({name:?}, {window}, error)"),
                _ if module.starts_with("file") => format!("failed_file({name:?}, 0, error)"),
                _ => format!("failed({name:?}, {}, error)", blamed(function)),
            };
            format!("match {guarded} {{ Ok(()) => rare::SUCCESS, Err(error) => rare::{failed} }}")
        }
    };
    format!(
        "#[inline(never)] unsafe extern \"C-unwind\" fn entry_{name}({list}) -> {} \
         {{ unsafe {{ {code} }} }}\n",
        result_type(function)
    )
}

/// The call of a function's body.
fn call(function: &Function, module: &str) -> String {
    let accept = |p: &Parameter| match function.result {
        Some(_) => decoded(p),
        None => format!("Argument::accept({}, {:?})?", decoded(p), p.name),
    };
    let mut arguments: Vec<_> = function.parameters.iter().map(accept).collect();
    match function.form {
        None => {}
        Some(Form::Blocking) => arguments.push("Form::Blocking".to_owned()),
        Some(form) => {
            let request = arguments.pop().unwrap_or_default();
            // The hints of a persistent collective are checked, and then have no effect.
            let hints = arguments.pop_if(|last| last.contains("(_info)"));
            let check =
                hints.map(|hints| format!("let _: Option<&rondo_binding::info::Info> = {hints};"));
            arguments
                .push(format!("{{ {} Form::{form:?}({request}) }}", check.unwrap_or_default()));
        }
    }
    let constant = function.constant.map(|constant| format!("rondo_binding::{module}::{constant}"));
    let arguments = join(constant.into_iter().chain(arguments));
    format!("rondo_binding::{module}::{}({arguments})", function.body)
}

/// An argument in the library's terms.
fn decoded(parameter: &Parameter) -> String {
    let (it, base) = (variable(parameter), parameter.base(Width::Narrow));
    if let Some(codec) = codec(parameter) {
        return match parameter.is_pointer() {
            true => format!("Pointer::new::<{codec}>({it})"),
            false => format!("<{codec}>::decode({it})"),
        };
    }
    match (base, parameter.meaning, parameter.intent) {
        _ if parameter.is_callback() => {
            format!("callback::{}({it})", without_prefix(base).to_lowercase())
        }
        ("MPI_Status", ..) => format!("status::pointer({it})"),
        ("void", Meaning::Plain, _) => format!("address::choice({it})"),
        (_, Meaning::Address | Meaning::Attribute, Intent::Out) => {
            format!("{it}.cast::<*mut c_void>()")
        }
        (_, Meaning::Weights, _) => format!("address::weights({it})"),
        (_, Meaning::Count, _) => format!("count({it})"),
        ("char", _, Intent::Out) => {
            let constant = parameter.length.filter(|length| length.starts_with("MAX_"));
            let room = constant.map_or("0".to_owned(), |it| format!("const {{ named({it:?}) }}"));
            format!("TextPointer {{ start: {it}, room: {room} }}")
        }
        _ => it,
    }
}

/// The codec of a handle, or of an integer that stands for something.
fn codec(parameter: &Parameter) -> Option<String> {
    Some(match (parameter.meaning, parameter.base(Width::Narrow)) {
        (Meaning::Logical, _) => "Logical".to_owned(),
        (Meaning::Code, _) => "Codes".to_owned(),
        (Meaning::Index, _) => "Among<Index>".to_owned(),
        (Meaning::Language, _) => "language::Languages".to_owned(),
        (Meaning::Keyval, _) => "Handles<names::Keyvals>".to_owned(),
        (Meaning::Flags, _) => format!("Sum<{}>", parameter.constants.join("_or_")),
        (_, "MPI_File") => "FileHandles".to_owned(),
        (_, "MPI_Offset") if !parameter.constants.is_empty() => "Displacement".to_owned(),
        (_, base) if HANDLES.contains(&base) => {
            format!("Handles<names::{}s>", without_prefix(base))
        }
        _ if !parameter.constants.is_empty() => {
            format!("Among<{}>", parameter.constants.join("_or_"))
        }
        _ => return None,
    })
}

/// The handles that name objects.
const HANDLES: [&str; 9] = [
    "MPI_Comm",
    "MPI_Datatype",
    "MPI_Errhandler",
    "MPI_Group",
    "MPI_Info",
    "MPI_Message",
    "MPI_Op",
    "MPI_Request",
    "MPI_Win",
];

fn family(constants: &[&str]) -> String {
    let (name, list) =
        (constants.join("_or_"), join(constants.iter().map(|it| format!("Constant::{it}"))));
    format!(
        "enum {name} {{}} impl Family for {name} {{ const CONSTANTS: &[Constant] = &[{list}]; }}\n"
    )
}

fn exports(function: &Function) -> String {
    let arguments = join(function.parameters.iter().map(|p| variable(p) + ".into()"));
    each_name(function, &format!("unsafe {{ entry_{}({arguments}) }}", function.name))
}

fn unsupported(function: &Function, number: usize) -> String {
    let name = &function.name;
    let call = match handles(function, "Errhandler").first() {
        _ if name.starts_with("MPI_T_") => format!("rare::unsupported_tool({name:?}, {number})"),
        Some(handler) => format!("rare::unsupported_with({name:?}, {number}, {handler})"),
        None => format!("rare::unsupported({name:?}, {number}, {})", blamed(function)),
    };
    let code = if function.result.is_some() { call + "; Default::default()" } else { call };
    each_name(function, &code)
}

fn each_name(function: &Function, code: &str) -> String {
    let prefixes: &[&str] = if function.is_private() { &[""] } else { &["", "P"] };
    let mut text = String::new();
    for (name, width) in function.twins() {
        let declare = |p| format!("{}: {}", variable(p), rust_type(p, width));
        let list = join(function.parameters.iter().map(declare));
        let result = result_type(function);
        for prefix in prefixes {
            text += &format!(
                "#[unsafe(no_mangle)] unsafe extern \"C-unwind\" fn {prefix}{name}({list}) \
                 -> {result} {{ {code} }}\n"
            );
        }
    }
    text
}

/// The communicator whose error handler hears of a failure.
fn blamed(function: &Function) -> String {
    handles(function, "Comm").into_iter().next().unwrap_or("rare::NO_COMM".to_owned())
}

/// The arguments that are handles of a kind, such as `Comm`.
fn handles(function: &Function, kind: &str) -> Vec<String> {
    let wanted = |p: &&Parameter| !p.is_pointer() && without_prefix(p.base(Width::Narrow)) == kind;
    function.parameters.iter().filter(wanted).map(variable).collect()
}

/// A name that is no keyword of Rust, and may go unused.
fn variable(parameter: &Parameter) -> String {
    format!("_{}", parameter.name)
}

fn entry_type(parameter: &Parameter) -> String {
    let wide = rust_type(parameter, Width::Wide);
    let differs = wide != rust_type(parameter, Width::Narrow);
    if differs && parameter.is_pointer() { "Integers".to_owned() } else { wide }
}

fn result_type(function: &Function) -> &'static str {
    match function.result {
        Some("void") => "()",
        result => base_type(result.unwrap_or("int")),
    }
}

fn rust_type(parameter: &Parameter, width: Width) -> String {
    if parameter.is_callback() {
        return "*const ()".to_owned();
    }
    let (base, pointer) =
        (parameter.base(width), if parameter.constant { "*const " } else { "*mut " });
    let pointee = match parameter.brackets.strip_prefix("[][") {
        Some(length) => format!("[{}; {length}", base_type(base)),
        None => base_type(base).to_owned(),
    };
    pointer.repeat(parameter.depth()) + &pointee
}

fn base_type(c_type: &str) -> &'static str {
    match c_type {
        "void" => "c_void",
        "char" => "u8",
        "double" => "f64",
        "MPI_Aint" | "MPI_Count" | "MPI_Offset" => "i64",
        "MPI_Status" | "MPI_F08_status" => "CStatus",
        "MPI_File" => "usize",
        tool if tool.starts_with("MPI_T_") => "usize",
        // Every other type is an `int`, handles too.
        _ => "i32",
    }
}

fn without_prefix(c_type: &str) -> &str {
    c_type.split_once('_').map_or(c_type, |(_, rest)| rest)
}

fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
