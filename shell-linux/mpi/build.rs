//! Turns the table of functions into exports, as plain code that is quick to compile.
//!
//! A function has one private entry, which converts its arguments and calls its body. Its two or
//! four exported names widen the counts and jump there.

use std::path::Path;
use std::{env, fs, io};

use rondo_abi::table::{Form, Function, Parameter, Scope, Width, chapters};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi.so.12,-Bsymbolic-functions");
    // The library's threads and exit handlers must outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    let mut code = String::new();
    for (number, function) in chapters().flat_map(|chapter| chapter.functions).enumerate() {
        code += &match function.module {
            Some(module) => entry(&function, module) + &exports(&function),
            None => unsupported(&function, number),
        };
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("exports.rs"), code)
}

fn entry(function: &Function, module: &str) -> String {
    let Function { name, body, parameters, .. } = function;
    let list = join(parameters.iter().map(|p| format!("{}: {}", variable(p), entry_type(p))));
    let accept = |p: &Parameter| match function.result {
        Some(_) => variable(p),
        None => format!("Argument::accept({}, {:?})?", variable(p), p.name),
    };
    let mut arguments: Vec<_> = parameters.iter().map(accept).collect();
    match function.form {
        None => {}
        Some(Form::Blocking) => arguments.push("Form::Blocking".to_owned()),
        Some(form) => {
            let request = arguments.pop().unwrap_or_default();
            // The hints of a persistent collective are checked, and then have no effect.
            let hints = arguments.pop_if(|last| last.contains("(_info,"));
            let check = hints.map(|hints| format!("let _: Option<&crate::info::Info> = {hints};"));
            arguments
                .push(format!("{{ {} Form::{form:?}({request}) }}", check.unwrap_or_default()));
        }
    }
    let constant = function.constant.map(|constant| format!("crate::{module}::{constant}"));
    let call = format!("crate::{module}::{body}({})", join(constant.into_iter().chain(arguments)));
    let comm = blamed(function);
    let guarded = match (function.result, function.scope) {
        (Some(_), _) => call,
        (None, Scope::Anytime) => format!("entry::anytime({name:?}, {comm}, || {call})"),
        (None, Scope::Local) => format!("entry::local({name:?}, {comm}, || {call})"),
        (None, Scope::Engine) => {
            let held = handles(function, &["MPI_Comm", "MPI_Datatype", "MPI_Op"]);
            let held = join(held.map(|handle| handle + ".0"));
            format!("entry::engine(&{name:?}, {comm}, [{held}], || {call})")
        }
    };
    let result = result_type(function);
    format!(
        "#[inline(never)] unsafe extern \"C-unwind\" fn entry_{name}({list}) -> {result} \
         {{ unsafe {{ {guarded} }} }}\n"
    )
}

fn exports(function: &Function) -> String {
    let arguments = join(function.parameters.iter().map(|p| variable(p) + ".into()"));
    each_name(function, &format!("unsafe {{ entry_{}({arguments}) }}", function.name))
}

fn unsupported(function: &Function, number: usize) -> String {
    let name = &function.name;
    let handler = handles(function, &["MPI_Errhandler"]).next();
    let listener = match handler {
        _ if name.starts_with("MPI_T_") => "Caller".to_owned(),
        Some(handler) => format!("Handler({handler})"),
        None => format!("Comm({})", blamed(function)),
    };
    let call = format!("entry::unsupported({name:?}, {number}, entry::Listener::{listener})");
    each_name(
        function,
        &if function.result.is_some() { call + "; Default::default()" } else { call },
    )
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
    handles(function, &["MPI_Comm"]).next().unwrap_or("COMM_NULL".to_owned())
}

/// The parameters that are handles of these types.
fn handles(function: &Function, types: &[&str]) -> impl Iterator<Item = String> {
    let wanted = |p: &&Parameter| depth(p) == 0 && types.contains(&p.base(Width::Narrow));
    function.parameters.iter().filter(wanted).map(variable)
}

/// A name that is no keyword of Rust, and may go unused.
fn variable(parameter: &Parameter) -> String {
    format!("_{}", parameter.name)
}

fn depth(parameter: &Parameter) -> usize {
    parameter.stars + usize::from(!parameter.brackets.is_empty())
}

fn entry_type(parameter: &Parameter) -> String {
    let wide = rust_type(parameter, Width::Wide);
    let differs = wide != rust_type(parameter, Width::Narrow);
    if differs && depth(parameter) > 0 { "Integers".to_owned() } else { wide }
}

fn result_type(function: &Function) -> String {
    match function.result {
        Some("void") => "()".to_owned(),
        result => base_type(result.unwrap_or("int")),
    }
}

fn rust_type(parameter: &Parameter, width: Width) -> String {
    let base = parameter.base(width);
    if base.contains("_function") {
        return if has_alias(base) { format!("Option<{}>", camel(base)) } else { "usize".into() };
    }
    let pointer = if parameter.constant { "*const " } else { "*mut " };
    let pointee = match parameter.brackets.strip_prefix("[][") {
        Some(length) => format!("[{}; {length}", base_type(base)),
        None => base_type(base),
    };
    pointer.repeat(depth(parameter)) + &pointee
}

/// Whether a supported function takes this callback.
fn has_alias(callback: &str) -> bool {
    !["_Win_", "_File_", "_Session_", "_Datarep_", "_T_"].iter().any(|part| callback.contains(part))
}

fn base_type(c_type: &str) -> String {
    match c_type {
        "void" => "c_void",
        "char" => "u8",
        "double" => "f64",
        "int" | "MPI_Fint" | "MPIX_Stream" => "i32",
        "MPI_Aint" | "MPI_Count" | "MPI_Offset" => "i64",
        "MPI_Status" | "MPI_F08_status" => "Status",
        "MPI_File" => "usize",
        tool if tool.starts_with("MPI_T_") => "usize",
        handle => return camel(handle) + "Handle",
    }
    .to_owned()
}

/// `MPI_User_function_c` is `UserFunctionC`.
fn camel(c_type: &str) -> String {
    c_type.split('_').skip(1).map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
