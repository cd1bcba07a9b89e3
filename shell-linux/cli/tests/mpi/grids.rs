//! `rondo dims`, and the settings that shape and place the grids of a running job.

use crate::harness::{RONDO, command, fails, job, succeeds};

fn dims(arguments: &str) -> std::process::Command {
    let mut dims = command(RONDO);
    dims.arg("dims").args(arguments.split(' '));
    dims
}

/// Runs a case of `c/topologies.c` that prints its result.
fn printed(case: &str, ranks: u32, settings: &[(&str, &str)]) -> String {
    succeeds(job("topologies", case, ranks).envs(settings.iter().copied())).trim().to_owned()
}

#[test]
fn the_manual_shows_what_the_command_prints() {
    let manual = include_str!("../../../../docs/grids.md");
    let examples: Vec<_> = manual.split("$ rondo dims ").skip(1).collect();
    assert!(examples.len() >= 5);
    for example in examples {
        let (arguments, output) = example.split("```").next().unwrap().split_once('\n').unwrap();
        assert_eq!(succeeds(&mut dims(arguments)), output);
    }
}

#[test]
fn the_command_names_what_is_wrong() {
    for (arguments, code, cause) in [
        ("0 2", 2, "0 is not in 1..=2147483647"),
        ("8 2 --hardware ring:8", 2, "expected a machine such as"),
        ("8 2 --fixed 3x0", 1, "fixed at 3, which does not divide"),
        ("8 2 --mesh 4x4x4", 1, "--mesh: 3 entries for 2 dimensions"),
        ("8 2 --periodic 0,2", 1, "0 or 1"),
        ("8 2 --place", 1, "needs a machine"),
        ("2000000 2 --place 2x2", 1, "at most 1048576 ranks"),
    ] {
        let message = fails(&mut dims(arguments), code);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn dims_create_follows_the_hardware_only_when_asked() {
    let (asked, machine) = (("RONDO_HARDWARE_DIMS", "on"), ("RONDO_MACHINE", "2x4x1"));
    assert_eq!(printed("print_dims", 8, &[machine]), "2 2 2");
    assert_eq!(printed("print_dims", 8, &[machine, asked]), "2 4 1");
    // Two nodes of three ranks. The balanced shape would be 3 2 1.
    let nodes = [("RONDO_VIRTUAL_NODES", "2"), ("RONDO_BIND", "none"), asked];
    assert_eq!(printed("print_dims", 6, &nodes), "2 3 1");
}

#[test]
fn the_command_gives_the_shape_that_a_job_with_its_settings_gets() {
    let (asked, machine) = (("RONDO_HARDWARE_DIMS", "on"), ("RONDO_MACHINE", "2x4x1"));
    let nodes = [("RONDO_VIRTUAL_NODES", "2"), ("RONDO_BIND", "none"), asked];
    for (ranks, settings) in [(8, &[machine][..]), (8, &[machine, asked]), (6, &nodes)] {
        let shape = succeeds(dims(&format!("{ranks} 3")).envs(settings.iter().copied()));
        assert_eq!(shape.trim(), printed("print_dims", ranks, settings), "{settings:?}");
    }
    let set = "8 3 --set hardware_dims=on --set machine=2x4x1";
    assert_eq!(succeeds(&mut dims(&format!("{set} --hardware 4x1x2"))), "4 1 2\n");
    assert_eq!(succeeds(&mut dims(&format!("{set} --mesh 1x1x800"))), "1 1 8\n");
    assert!(fails(dims("8 3").envs([asked]), 0).contains("where its ranks are bound"));
}

#[test]
fn the_command_places_on_the_machine_of_the_settings() {
    let expected = succeeds(&mut dims("16 2 --place tree:4x4 --round-robin"));
    for options in [
        "--set machine=tree:4x4 --round-robin",
        "--set virtual_nodes=4 --set virtual_placement=round-robin",
    ] {
        assert_eq!(succeeds(&mut dims(&format!("16 2 --place {options}"))), expected);
    }
}

#[test]
fn reorder_gives_each_node_a_tile_and_the_new_ranks_are_used_everywhere() {
    let nodes = [("RONDO_VIRTUAL_NODES", "4"), ("RONDO_VIRTUAL_PLACEMENT", "round_robin")];
    let old = printed("print_reordered", 16, &nodes);
    let nodes: Vec<_> = old.split(' ').map(|rank| rank.parse::<u32>().unwrap() % 4).collect();
    assert_eq!(nodes, [0, 0, 1, 1, 0, 0, 1, 1, 2, 2, 3, 3, 2, 2, 3, 3]);
}

#[test]
fn reorder_follows_the_sockets_of_a_described_machine() {
    let old = printed("print_reordered", 16, &[("RONDO_MACHINE", "tree:1x4x4")]);
    assert_eq!(old, "0 1 4 5 2 3 6 7 8 9 12 13 10 11 14 15");
}
