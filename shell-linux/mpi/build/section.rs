//! The entries of `mpi_f08` that take their buffers as descriptors. Each passes contiguous buffers
//! straight on to the plain entry, and has a plan for the others.

use rondo_abi::library::fortran::is_buffer;
use rondo_abi::table::{Function, Intent, Parameter, Width};

use crate::c::{failed, join, variable};
use crate::fortran::{hidden_lengths, parameters, signature};

pub fn entry(function: &Function, name: &str, width: Width) -> String {
    let all: Vec<_> = parameters(function).collect();
    let buffers: Vec<_> = (0..all.len()).filter(|&it| is_buffer(function, all[it])).collect();
    let names = join(all.iter().map(|it| variable(it)));
    let call = |ierror| {
        format!("rondo_fortran_{name}({names}, {ierror}, {})", join(hidden_lengths(function)))
    };
    let each =
        |wrap: &dyn Fn(String) -> String| join(buffers.iter().map(|&it| wrap(variable(all[it]))));
    let head = signature(function, &format!("{name}_ts"));
    let firsts = format!(
        "let [{}] = [{}];",
        each(&|it| it),
        each(&|it| format!("fortran::descriptor::first({it})"))
    );
    if needs_only_addresses(function) {
        return format!("{head} {{ unsafe {{ {firsts} {} }} }}\n", call("ierror"));
    }
    let is_plain =
        each(&|it| format!("fortran::descriptor::is_contiguous({it})")).replace(", ", " && ");
    let plans = join(buffers.iter().map(|&it| plan(function, &all, it, width)));
    let request = all.iter().position(|it| it.name == "request");
    // The error's handler is found from handles as C has them.
    let handles = all.iter().filter(|it| !it.is_pointer()).map(|it| match it.base(width) {
        "MPI_File" => format!("let {0} = *{0}.cast::<u32>() as usize;", variable(it)),
        "MPI_Comm" | "MPI_Session" | "MPI_Win" => {
            format!("let {0} = *{0}.cast::<i32>();", variable(it))
        }
        _ => String::new(),
    });
    format!(
        "{head} {{ unsafe {{ if {is_plain} {{ {firsts} return {}; }} std::hint::cold_path(); \
         let call = |arguments: &[*mut c_void], code| {{ let &[{names}] = arguments else {{ return }}; {} }}; \
         let code = match fortran::section::call(&mut [{names}], &[{plans}], {request:?}, &call) {{ \
         Ok(code) => code, Err(error) => {{ {} {} }} }}; fortran::report(ierror, code) }} }}\n",
        call("ierror"),
        call("code"),
        handles.collect::<String>(),
        failed(function, "Mpich"),
    )
}

/// Whether a call wants only the first element of a buffer, or its address.
fn needs_only_addresses(function: &Function) -> bool {
    let names = [
        "MPI_Get_address",
        "MPI_Free_mem",
        "MPI_Win_detach",
        "MPI_Fetch_and_op",
        "MPI_Compare_and_swap",
    ];
    names.contains(&&*function.name) || function.name.ends_with("_end")
}

fn plan(function: &Function, all: &[&Parameter], position: usize, width: Width) -> String {
    let buffer = all[position];
    let is_partitioned = all.get(position + 1).is_some_and(|it| it.name == "partitions");
    let width = if is_partitioned { Width::Wide } else { width };
    let is_typed = all
        .get(position + 2 + usize::from(is_partitioned))
        .is_some_and(|it| it.base(width) == "MPI_Datatype" && !it.is_pointer());
    // A collective's count is that of one block, and a reduction needs its own datatype.
    let is_whole = match function.module.unwrap_or_default() {
        "collective::movement" => function.body == "bcast",
        "datatype::pack" => true,
        module => module.starts_with("p2p") || module.ends_with("access"),
    };
    let count = format!("fortran::section::Count::{width:?}");
    let blocks = blocks(function, all, position, &count);
    format!(
        "fortran::section::Buffer {{ name: {:?}, position: {position}, count: {}, is_partitioned: {is_partitioned}, blocks: {}, is_written: {}, is_kept: {} }}",
        buffer.name,
        optional((is_typed && is_whole).then_some(count)),
        optional(blocks),
        buffer.intent != Intent::In,
        buffer.asynchronous,
    )
}

fn optional(code: Option<String>) -> String {
    code.map_or("None".to_owned(), |code| format!("Some({code})"))
}

/// How to check a buffer of a collective whose blocks all have one count.
fn blocks(function: &Function, all: &[&Parameter], position: usize, width: &str) -> Option<String> {
    let find = |name: &str| all.iter().position(|it| it.name == name);
    let is_send = all[position].name == "sendbuf";
    let own = if is_send { "sendcount" } else { "recvcount" };
    let stem = function.name.to_lowercase();
    let stem = stem.trim_start_matches("mpi_").trim_start_matches('i').trim_end_matches("_init");
    let (count, is_per_rank, is_only_at_root) = match stem {
        "allreduce" | "scan" => ("count", false, false),
        "exscan" if is_send => ("count", false, false),
        "reduce" => ("count", false, !is_send),
        "reduce_scatter_block" => ("recvcount", is_send, false),
        "gather" => (own, !is_send, !is_send),
        "scatter" => (own, is_send, is_send),
        "allgather" => (own, !is_send, false),
        "alltoall" => (own, true, false),
        _ => return None,
    };
    Some(format!(
        "fortran::section::Blocks {{ count: ({}, {width}), comm: {}, is_per_rank: {is_per_rank}, only_at: {:?} }}",
        find(count)?,
        find("comm")?,
        find("root").filter(|_| is_only_at_root),
    ))
}
