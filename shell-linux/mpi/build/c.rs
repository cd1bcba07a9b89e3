//! The entries for C.
//!
//! A function has one private entry, which decodes its arguments and calls its body. It is generic over
//! the front end. The exported names widen the counts and jump there.

use std::collections::BTreeSet;

use rondo_abi::table::{Form, Function, Intent, Meaning, Parameter, Scope, Width};

/// What the entries of a chapter need, and the entries. Each function has its number among all.
pub fn chapter(functions: &[Function], first_number: usize) -> String {
    let (mut code, mut families) = (String::new(), BTreeSet::new());
    for (function, number) in functions.iter().zip(first_number..) {
        code += &(entry(function, number) + &exports(function));
        // An offset is wider than a family's constants, and has a codec of its own.
        let is_int = |parameter: &&Parameter| parameter.base(Width::Narrow) != "MPI_Offset";
        let parameters = function.parameters.iter().filter(|_| function.module.is_some());
        families.extend(parameters.filter(is_int).map(|it| &it.constants));
    }
    code.extend(families.iter().filter(|it| !it.is_empty()).map(|constants| family(constants)));
    code
}

fn entry(function: &Function, number: usize) -> String {
    let Function { name, parameters, .. } = function;
    let list = join(parameters.iter().map(|p| format!("{}: {}", variable(p), entry_type(p))));
    let (code, inline) = match function.module {
        Some(module) => (supported(function, module), "never"),
        None => (unsupported(function, number), "always"),
    };
    format!(
        "#[inline({inline})] unsafe extern \"C-unwind\" fn entry_{name}<F: FrontEnd>({list}) -> {} \
         {{ unsafe {{ {code} }} }}\n",
        result_type(function, "F::Handle")
    )
}

fn supported(function: &Function, module: &str) -> String {
    let call = if module == "front_end" { conversion(function) } else { call(function, module) };
    if function.result.is_some() {
        return call;
    }
    let guarded = match function.scope {
        Scope::Anytime => format!("(|| {call})()"),
        Scope::Local => format!("entry::local(F::ABI as u8, move || {call})"),
        Scope::Engine => {
            let held = ["Comm", "Datatype", "Op"].into_iter().flat_map(|kind| {
                handles(function, kind)
                    .into_iter()
                    .map(move |it| format!("rare::{}::<F>({it})", kind.to_lowercase()))
            });
            format!(
                "entry::engine(F::ABI as u8, &{:?}, move || [{}], #[inline(always)] move || {call})",
                function.name,
                join(held)
            )
        }
    };
    let failed = match module.starts_with("tools") {
        true => format!("tools::failed::<F>({:?}, error)", function.name),
        false => failed(function, "F"),
    };
    format!("match {guarded} {{ Ok(()) => rare::SUCCESS, Err(error) => {failed} }}")
}

/// Tells the handler that is responsible about `error`.
pub fn failed(function: &Function, front_end: &str) -> String {
    let first = |kind| handles(function, kind).into_iter().next();
    let (how, culprit) = if let Some(file) = first("File") {
        ("failed_file", format!("Some({file})"))
    } else if let Some(window) = first("Win") {
        ("failed_window", window)
    } else if function.module.is_some_and(|it| it.starts_with("file")) {
        ("failed_file", "None".to_owned())
    } else if first("Comm").is_some() {
        ("failed", blamed(function))
    } else if let Some(session) = first("Session") {
        ("failed_session", session)
    } else if let Some(handler) = first("Errhandler") {
        let made = if function.module == Some("session") { "Session" } else { "Comm" };
        ("failed_with", format!("{handler}, Culprit::{made}(Handle::NULL)"))
    } else if let Some(group) = first("Group") {
        ("failed_group", group)
    } else {
        ("failed", "None".to_owned())
    };
    format!("rare::{how}::<{front_end}>({:?}, {culprit}, error)", function.name)
}

/// A conversion between languages, which is generic over the kind of handle if it has one.
fn conversion(function: &Function) -> String {
    let types = function.parameters.iter().map(|it| it.base(Width::Narrow)).chain(function.result);
    let kind = types
        .filter(|it| HANDLES.contains(it))
        .map(|it| format!(", names::{}s, _", without_prefix(it)));
    let arguments = join(function.parameters.iter().map(variable));
    format!("language::{}::<F{}>({arguments})", function.body, kind.collect::<String>())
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
            format!("callback::{}::<F>({it})", without_prefix(base).to_lowercase())
        }
        ("MPI_Status", ..) => format!("status::pointer::<F>({it})"),
        ("void", Meaning::Plain, _) => format!("address::choice::<F>({it})"),
        (_, Meaning::Address | Meaning::Attribute, Intent::Out) => {
            format!("{it}.cast::<*mut c_void>()")
        }
        (_, Meaning::Weights, _) => format!("address::weights::<F>({it})"),
        (_, Meaning::Count, _) => format!("count::<F>({it})"),
        ("char", _, Intent::Out) => {
            let constant = parameter.length.filter(|length| length.starts_with("MAX_"));
            let room =
                constant.map_or("0".to_owned(), |it| format!("const {{ F::ABI.integer({it:?}) }}"));
            format!("TextPointer {{ start: {it}, room: {room} }}")
        }
        _ => it,
    }
}

/// The codec of a handle, or of an integer that stands for something.
fn codec(parameter: &Parameter) -> Option<String> {
    Some(match (parameter.meaning, parameter.base(Width::Narrow)) {
        (Meaning::Logical, _) => "Logical".to_owned(),
        (Meaning::Code, _) => "Codes<F>".to_owned(),
        (Meaning::Index, _) => "Among<F, Index>".to_owned(),
        (Meaning::Language, _) => "language::Languages".to_owned(),
        (Meaning::Keyval, _) => "Keyvals<F>".to_owned(),
        (Meaning::Flags, _) => format!("Sum<F, {}>", parameter.constants.join("_or_")),
        (_, "MPI_File") => "FileHandles<F>".to_owned(),
        (_, "MPI_T_pvar_handle") => "tools::PvarHandles<F>".to_owned(),
        (_, "MPI_Offset") if !parameter.constants.is_empty() => "Displacement<F>".to_owned(),
        (_, base) if HANDLES.contains(&base) => {
            format!("Handles<F, names::{}s>", without_prefix(base))
        }
        _ if !parameter.constants.is_empty() => {
            format!("Among<F, {}>", parameter.constants.join("_or_"))
        }
        _ => return None,
    })
}

/// The handles that name objects.
const HANDLES: [&str; 11] = [
    "MPI_Comm",
    "MPI_Datatype",
    "MPI_Errhandler",
    "MPI_File",
    "MPI_Group",
    "MPI_Info",
    "MPI_Message",
    "MPI_Op",
    "MPI_Request",
    "MPI_Session",
    "MPI_Win",
];

fn family(constants: &[&str]) -> String {
    let (name, list) =
        (constants.join("_or_"), join(constants.iter().map(|it| format!("Constant::{it}"))));
    format!(
        "enum {name} {{}} impl Family for {name} {{ const CONSTANTS: &[Constant] = &[{list}]; }}\n"
    )
}

/// Each front end that has the function: its type, the type of its handles, and its prefixes.
fn front_ends(function: &Function) -> Vec<(&'static str, &'static str, &'static [&'static str])> {
    let is_private = function.is_private();
    let all: [(bool, (_, _, &[&str])); _] = [
        (true, ("Mpich", "i32", if is_private { &[""] } else { &["", "P"] })),
        (!is_private, ("Standard", "usize", &["rondo_standard_"])),
        (!is_private, ("OpenMpi", "usize", &["rondo_open_mpi_"])),
        (
            is_private || function.is_in_fortran(),
            ("OpenMpiFortran", "i32", &["rondo_open_mpi_fortran_"]),
        ),
    ];
    all.into_iter().filter_map(|(has_it, front_end)| has_it.then_some(front_end)).collect()
}

fn exports(function: &Function) -> String {
    let arguments = join(
        function
            .parameters
            .iter()
            .map(|p| variable(p) + if p.has_two_widths() { ".into()" } else { "" }),
    );
    let mut text = String::new();
    for (front_end, handle, prefixes) in front_ends(function) {
        for (name, width) in function.twins() {
            let declare = |p| format!("{}: {}", variable(p), rust_type(p, width, handle));
            let (list, result) =
                (join(function.parameters.iter().map(declare)), result_type(function, handle));
            for prefix in prefixes {
                text += &format!(
                    "#[unsafe(no_mangle)] unsafe extern \"C-unwind\" fn {prefix}{name}({list}) \
                     -> {result} {{ unsafe {{ entry_{}::<{front_end}>({arguments}) }} }}\n",
                    function.name
                );
            }
        }
    }
    text
}

fn unsupported(function: &Function, number: usize) -> String {
    let name = &function.name;
    format!("rare::unsupported::<F>({name:?}, {number}, {})", blamed(function))
}

/// The communicator whose error handler hears of a failure.
fn blamed(function: &Function) -> String {
    handles(function, "Comm").first().map_or("None".to_owned(), |comm| format!("Some({comm})"))
}

/// The arguments that are handles of a kind, such as `Comm`.
fn handles(function: &Function, kind: &str) -> Vec<String> {
    let wanted = |p: &&Parameter| !p.is_pointer() && without_prefix(p.base(Width::Narrow)) == kind;
    function.parameters.iter().filter(wanted).map(variable).collect()
}

/// A name that is no keyword of Rust, and may go unused.
pub fn variable(parameter: &Parameter) -> String {
    format!("_{}", parameter.name)
}

fn entry_type(parameter: &Parameter) -> String {
    let wide = rust_type(parameter, Width::Wide, "F::Handle");
    let differs = wide != rust_type(parameter, Width::Narrow, "F::Handle");
    if differs && parameter.is_pointer() { "Integers".to_owned() } else { wide }
}

pub fn result_type(function: &Function, handle: &'static str) -> &'static str {
    match function.result {
        Some("void") => "()",
        result => base_type(result.unwrap_or("int"), handle),
    }
}

/// A parameter's type, in a front end whose handles have the type `handle`.
pub fn rust_type(parameter: &Parameter, width: Width, handle: &'static str) -> String {
    if parameter.is_callback() {
        return "*const ()".to_owned();
    }
    let (base, pointer) =
        (parameter.base(width), if parameter.constant { "*const " } else { "*mut " });
    let pointee = match parameter.brackets.strip_prefix("[][") {
        Some(length) => format!("[{}; {length}", base_type(base, handle)),
        None => base_type(base, handle).to_owned(),
    };
    pointer.repeat(parameter.depth()) + &pointee
}

fn base_type(c_type: &str, handle: &'static str) -> &'static str {
    match c_type {
        "void" => "c_void",
        "char" => "u8",
        "double" => "f64",
        "MPI_Aint" | "MPI_Count" | "MPI_Offset" => "i64",
        "MPI_File" => "usize",
        "MPI_T_cb_safety" | "MPI_T_source_order" => "i32",
        tool if tool.starts_with("MPI_T_") => "usize",
        _ if HANDLES.contains(&c_type) => handle,
        // Every other type is an `int`, or a status, which is an array of them.
        _ => "i32",
    }
}

fn without_prefix(c_type: &str) -> &str {
    c_type.split_once('_').map_or(c_type, |(_, rest)| rest)
}

pub fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
