//! The entries for Fortran. Each converts what Fortran writes differently, and calls the function with
//! integer handles that the process's Fortran library has listed.

use std::collections::HashMap;

use rondo_abi::library::fortran::{SENTINELS, c_functions, detaches, is_buffer};
use rondo_abi::table::{Function, Intent, Meaning, Parameter, Width};

use crate::c::{join, result_type, rust_type, variable};
use crate::section;

/// The position of each function in the library's list, and its type.
type List = HashMap<String, (usize, String)>;

pub fn entries() -> String {
    let mut list = List::new();
    for function in c_functions() {
        for (name, width) in function.twins() {
            let types = join(function.parameters.iter().map(|it| rust_type(it, width, "i32")));
            let result = result_type(&function, "i32");
            list.insert(
                name,
                (list.len(), format!("unsafe extern \"C-unwind\" fn({types}) -> {result}")),
            );
        }
    }
    let fields = join(SENTINELS.iter().map(|(name, ..)| format!("pub(crate) {name}: [usize; 2]")));
    let mut code = format!(
        "#[derive(Clone, Copy)] #[repr(C)] \
         pub(crate) struct Listed {{ {fields}, pub(crate) functions: [*const (); {}] }}\n",
        list.len()
    );
    for function in c_functions().filter(Function::is_in_fortran) {
        for (name, width) in function.twins() {
            code += &Entry::new(&function, width, &list, true).finish(&name, "");
            if detaches(&function) && width == Width::Narrow {
                code += &Entry::new(&function, width, &list, false).finish(&name, "_f77");
            }
            if !function.legacy && function.parameters.iter().any(|it| is_buffer(&function, it)) {
                code += &section::entry(&function, &name, width);
            }
        }
    }
    code
}

/// The parameters that Fortran has.
pub fn parameters(function: &Function) -> impl Iterator<Item = &Parameter> {
    function.parameters.iter().filter(|parameter| !parameter.c_only)
}

/// The lengths of the strings, which compilers pass after all other arguments.
pub fn hidden_lengths(function: &Function) -> impl Iterator<Item = String> {
    let strings = parameters(function).filter(|it| it.base(Width::Narrow) == "char");
    strings.map(|it| format!("{}_length", variable(it)))
}

/// The head of an exported subroutine or function.
pub fn signature(function: &Function, symbol: &str) -> String {
    let ierror = has_ierror(function).then(|| "ierror".to_owned());
    let list = parameters(function).map(variable).chain(ierror).map(|it| it + ": *mut c_void");
    let list = join(list.chain(hidden_lengths(function).map(|it| it + ": u32")));
    let result = function.result.map_or("()", |_| result_type(function, "i32"));
    format!(
        "#[unsafe(no_mangle)] unsafe extern \"C-unwind\" fn rondo_fortran_{symbol}({list}) -> {result}"
    )
}

fn has_ierror(function: &Function) -> bool {
    function.result.is_none() && !function.variadic
}

/// An entry, in the order in which it runs.
struct Entry<'a> {
    function: &'a Function,
    list: &'a List,
    before: String,
    arguments: Vec<String>,
    /// The hook that is called in place of the function, if any.
    hook: Option<String>,
    after: String,
}

impl<'a> Entry<'a> {
    fn new(function: &'a Function, width: Width, list: &'a List, is_f08: bool) -> Self {
        let (before, after) = (String::new(), String::new());
        let mut entry = Self { function, list, before, arguments: Vec::new(), hook: None, after };
        for parameter in &function.parameters {
            let argument = entry.argument(parameter, width, is_f08);
            entry.arguments.push(argument);
        }
        entry
    }

    fn finish(mut self, name: &str, variant: &str) -> String {
        if self.hook.is_some() {
            let language = if self.function.legacy { "FortranInteger" } else { "FortranAddress" };
            self.arguments.push(format!("language::Languages::encode(Language::{language})"));
        }
        let call = self.call(self.hook.as_deref().unwrap_or(name), &self.arguments.join(", "));
        let end = match self.function.result {
            Some(_) => "code",
            None if has_ierror(self.function) => "fortran::report(ierror, code)",
            None => "_ = code;",
        };
        let (head, before, after) =
            (signature(self.function, &format!("{name}{variant}")), &self.before, &self.after);
        format!("{head} {{ unsafe {{ {before} let code = {call}; {after} {end} }} }}\n")
    }

    fn call(&self, name: &str, arguments: &str) -> String {
        let (position, signature) = &self.list[name];
        format!("fortran::function::<{signature}>({position})({arguments})")
    }

    fn on_success(&mut self, statement: &str) {
        self.after += &format!("if code == rare::SUCCESS {{ {statement}; }}");
    }

    /// What C gets for a parameter.
    fn argument(&mut self, parameter: &Parameter, width: Width, is_f08: bool) -> String {
        let (function, it, base) = (self.function, variable(parameter), parameter.base(width));
        let is_in = parameter.intent == Intent::In;
        match (base, parameter.meaning) {
            _ if parameter.c_only => "std::mem::zeroed()".to_owned(),
            _ if parameter.is_callback() || parameter.name == "extra_state" => {
                self.callback(parameter)
            }
            _ if parameter.name == "array_of_errcodes" => format!("fortran::errcodes({it})"),
            ("char", _) if parameter.depth() > 1 => self.texts(parameter),
            ("char", _) => self.text(parameter),
            ("void", Meaning::Plain)
                if parameter.name == "buffer" && function.name.contains("attach") =>
            {
                format!("fortran::attached({it})")
            }
            ("void", Meaning::Plain) => format!("fortran::choice({it})"),
            (_, Meaning::Attribute) => self.attribute(parameter),
            (_, Meaning::Weights) => format!("fortran::weights({it})"),
            ("MPI_Status" | "MPI_F08_status", _) | (_, Meaning::Status) => {
                format!("fortran::status({it})")
            }
            (_, Meaning::Index) => {
                let is_array = !parameter.brackets.is_empty();
                let (written, start) = if is_array { ("_outcount", "0") } else { (&*it, "-1") };
                let count = if is_array { "*_outcount.cast()" } else { "1" };
                self.before += &format!("*{written}.cast::<i32>() = {start};");
                self.after += &format!("fortran::count_from_one({it}, {count});");
                format!("{it}.cast()")
            }
            _ if parameter.name == "buffer_addr" => {
                self.before += "let mut address = 0_usize;";
                if is_f08 {
                    self.on_success(&format!("*{it}.cast() = fortran::detached(address)"));
                }
                "(&raw mut address).cast()".to_owned()
            }
            ("MPI_Aint", _) if function.legacy && !parameter.brackets.is_empty() => {
                self.before += &format!("let mut wide = fortran::widened({it}, *_count.cast());");
                "wide.as_mut_ptr()".to_owned()
            }
            ("MPI_Aint", _) if function.legacy && is_in => format!("(*{it}.cast::<i32>()).into()"),
            ("MPI_File", _) if is_in => format!("*{it}.cast::<u32>() as usize"),
            // Fortran has 32 bits where C has 64.
            ("MPI_File" | "MPI_Aint", _) if base == "MPI_File" || function.legacy => {
                let start = if parameter.intent == Intent::InOut {
                    format!("*{it}.cast::<u32>() as usize")
                } else {
                    "0".to_owned()
                };
                self.before += &format!("let mut wide: usize = {start};");
                self.after += &format!("*{it}.cast() = wide as u32;");
                "(&raw mut wide).cast()".to_owned()
            }
            _ if parameter.is_pointer() => format!("{it}.cast()"),
            _ => format!("*{it}.cast()"),
        }
    }

    fn text(&mut self, parameter: &Parameter) -> String {
        let it = variable(parameter);
        if parameter.intent == Intent::In {
            // Leading blanks count only in what a program shows to people (MPI 4.1, 7.8 and 9.5).
            let keeps = self.function.name.ends_with("_set_name") || parameter.name == "string";
            return format!("fortran::text::terminated({it}, {it}_length, {keeps}).as_ptr()");
        }
        self.before += "let mut room = fortran::text::Room::new();";
        self.after += &format!("room.copy_to({it}, {it}_length);");
        let length = self.function.parameters.iter().find(|it| Some(it.name) == parameter.length);
        if let Some(length) = length.filter(|it| it.is_pointer()).map(variable) {
            // C counts the terminator, and Fortran has none.
            self.before += &format!("fortran::text::count_terminator({length}, 1);");
            self.after += &format!("fortran::text::count_terminator({length}, -1);");
        }
        "room.start()".to_owned()
    }

    /// The commands or arguments of a spawn. Only the root's may be read.
    fn texts(&mut self, parameter: &Parameter) -> String {
        if self.before.is_empty() {
            let ask = self.call("MPI_Comm_rank", "*_comm.cast(), &mut rank");
            self.before += &format!(
                "let (mut texts, mut rank) = (fortran::spawn::Texts::default(), -1); {ask};"
            );
        }
        let it = variable(parameter);
        let convert = match parameter.name {
            "argv" => format!("arguments(fortran::arguments({it}), {it}_length, 1)"),
            "array_of_argv" => {
                format!("rows(fortran::arguments({it}), {it}_length, *_count.cast())")
            }
            _ => format!("commands({it}, {it}_length, *_count.cast())"),
        };
        format!(
            "if rank == *_root.cast::<i32>() {{ texts.{convert}.cast() }} else {{ std::ptr::null_mut() }}"
        )
    }

    fn attribute(&mut self, parameter: &Parameter) -> String {
        let (function, it) = (self.function, variable(parameter));
        let integer = if function.legacy { "i32" } else { "i64" };
        let kind = if function.legacy {
            "Comm"
        } else {
            function.name.split('_').nth(1).unwrap_or_default()
        };
        self.hook = Some(format!("MPII_{kind}_{}_attr", function.body));
        if parameter.intent == Intent::In {
            return format!("*{it}.cast::<{integer}>() as *mut c_void");
        }
        self.before += "let mut value = 0_i64;";
        self.on_success(&format!(
            "if *_flag.cast::<i32>() != 0 {{ *{it}.cast() = value as {integer} }}"
        ));
        "(&raw mut value).cast()".to_owned()
    }

    /// A callback or its extra state. Operations and error handlers take the same arguments as in C.
    fn callback(&mut self, parameter: &Parameter) -> String {
        let (function, it) = (self.function, variable(parameter));
        let integer = if function.legacy { "i32" } else { "i64" };
        match (function.module.unwrap_or_default(), parameter.name) {
            ("attribute::key", "extra_state") => {
                let key = variable(&function.parameters[2]);
                let proxies = ["copy", "delete"]
                    .map(|it| format!("fortran::callback::{it}::<{integer}> as _"));
                let call = self.call(
                    "MPII_Keyval_set_proxy",
                    &format!("*{key}.cast(), {}", proxies.join(", ")),
                );
                self.on_success(&call);
                format!("*{it}.cast::<{integer}>() as *mut c_void")
            }
            ("request::generalized", "extra_state") => {
                let call = self.call("MPII_Grequest_set_lang_f77", "*_request.cast()");
                self.on_success(&call);
                it
            }
            ("file::datarep", "extra_state") => {
                let functions =
                    join(function.parameters.iter().filter(|it| it.is_callback()).map(variable));
                format!("fortran::callback::Datarep::state([{functions}], *{it}.cast())")
            }
            ("file::datarep", "dtype_file_extent_fn") => {
                "fortran::callback::extent as _".to_owned()
            }
            ("file::datarep", name) => {
                let count = if function.name.ends_with("_c") { "i64" } else { "i32" };
                format!(
                    "fortran::callback::conversion::<{count}, {}>({it})",
                    u8::from(name.starts_with("write"))
                )
            }
            _ => format!("{it}.cast()"),
        }
    }
}
