//! The cases of `c/signatures.c`: what `check_types` refuses, and what it must not.

use rondo_abi::Abi;

use crate::harness::{RONDO, command, fails, job, job_for, program, succeeds};

const CHECK_TYPES: (&str, &str) = ("RONDO_CHECK_TYPES", "on");

#[test]
fn check_names_both_ends_of_a_message_whose_types_differ() {
    let expected = "MPI_Recv: the type signatures of a message and its receive differ: world rank 0 \
        sent 3 MPI_INT with tag 7, and world rank 1 receives 3 MPI_DOUBLE (MPI_ERR_TYPE)";
    let mut run = command(RONDO);
    run.args(["run", "-n", "2", "--check"]).arg(program("signatures")).arg("ints_as_doubles");
    let errors = fails(&mut run, 3);
    assert!(errors.contains(expected), "{errors}");
    let manual = include_str!("../../../../docs/running.md").split_whitespace();
    assert!(manual.collect::<Vec<_>>().join(" ").contains(expected));
    succeeds(&mut job("signatures", "ints_as_doubles", 2));
    let errors =
        fails(job("signatures", "a_child_sends_ints_as_doubles", 1).envs([CHECK_TYPES]), 3);
    assert!(errors.contains("source 0, of another job, sent 3 MPI_INT"), "{errors}");
}

#[test]
fn every_way_to_send_and_to_receive_is_compared() {
    for (abi, ranks, synchronous) in
        [(Abi::Mpich, 1, "off"), (Abi::Standard, 2, "on"), (Abi::OpenMpi, 2, "off")]
    {
        for case in ["every_call_is_compared", "signatures_follow_the_standard"] {
            let mut job = job_for(abi, "signatures", case, ranks);
            succeeds(job.envs([CHECK_TYPES, ("RONDO_SYNCHRONOUS_SENDS", synchronous)]));
        }
    }
}

#[test]
fn correct_programs_raise_no_alarm() {
    for (file, case) in [
        ("sends", "every_mode_in_every_form"),
        ("sends", "exchanges_shift_round_a_ring"),
        ("datatypes", "records_travel_from_bottom"),
        ("partitioned", "derived_types_transpose_a_matrix"),
    ] {
        succeeds(job(file, case, 2).envs([CHECK_TYPES]));
    }
}
