//! Groups, graphs, intercommunicators and spawned jobs.

use std::process::Command;
use std::{env, fs};

use rondo::raw::{Context, Process};
use rondo::test::{Test, run};
use rondo::{Collectives, Error, GroupError, Hardware, InPlace, InterComm, Neighborhood};
use rondo::{Named, Similarity, Sum, Tag, Values, Vectors, grid};

#[test]
fn groups_follow_the_algebra_of_ordered_sets() {
    run(5, |world| {
        let all = world.group();
        let (a, b) = (all.include(&[4, 1, 2])?, all.exclude(&[1, 3])?);
        assert_eq!(format!("{:?}", a.union(&b)?), "Group [4, 1, 2, 0]");
        assert_eq!(a.intersection(&b)?, all.include(&[4, 2])?);
        assert_eq!(b.difference(&a)?, all.include(&[0])?);
        assert_eq!(a.compare(&all.exclude(&[0, 3])?), Similarity::Similar);
        assert_eq!((a.translate(0, &b)?, a.translate(1, &b)?), (Some(2), None));
        assert_eq!(all.include(&[1, 1]), Err(GroupError::Repeated(1).into()));
        assert_eq!(world.compare(&world.dup()?), Similarity::Congruent);

        let by_members = a.rank().map(|_| world.of_group(&a, Tag(0))).transpose()?.flatten();
        for comm in [by_members, world.create(&a)?] {
            assert_eq!(comm.is_some(), [4, 1, 2].contains(&world.rank()));
            if let Some(comm) = comm {
                assert_eq!(comm.allgather_vec(&[world.rank()])?.0, [4, 1, 2]);
            }
        }
        Ok(())
    });
}

#[test]
fn a_graph_has_a_block_for_each_edge() {
    run(4, |world| {
        // Each rank sends to all higher ones, so no rank has as many sources as destinations.
        let rank = world.rank();
        let (below, above) = (Vec::from_iter(0..rank), Vec::from_iter(rank + 1..4));
        let edges = Vec::from_iter(above.iter().map(|to| (rank, *to)));
        let copy = world.graph(&below, &above)?.dup()?.as_graph().unwrap();
        for graph in [copy, world.graph_of_edges(&edges)?] {
            assert!(graph.sources().eq(0..rank) && graph.destinations().eq(rank + 1..4));
            let input = Vec::from_iter(above.iter().flat_map(|to| [rank, *to]));
            let mut output = vec![9; 2 * below.len()];
            graph.neighbor_alltoall(&input, &mut output)?;
            assert_eq!(output, Vec::from_iter(below.iter().flat_map(|from| [*from, rank])));
        }
        assert!(world.as_graph().is_none() && world.graph(&[4], &[]).is_err());
        let one_sided = world.graph(&[], &above)?;
        let refused = one_sided.neighbor_allgather(&[rank], &mut []);
        assert_eq!(refused, Err(Error::Grid(grid::Error::Unmatched)));
        Ok(())
    });
}

#[test]
fn an_intercommunicator_has_messages_and_every_collective_across_its_groups() {
    run(5, |world| {
        let (own, side) = (world.rank(), world.rank() % 2);
        let inter = world.split(side, 0)?.intercomm(0, world, 1 - side, Tag(0))?;
        let theirs = Vec::from_iter((1 - side..5).step_by(2));
        assert_eq!(inter.remote_group(), world.group().include(&theirs)?);
        assert_eq!(inter.dup()?.as_inter().map(|it| it.remote_size()), Some(3 - (1 - side)));
        if inter.rank() == 1 {
            let mut got = [0];
            inter.sendrecv(&[own], 1, &mut got, 1, Tag(0))?;
            assert_eq!(got, [5 - own]);
        }

        // The two groups give blocks of different lengths.
        let block = |rank: u32| vec![rank; 1 + rank as usize % 2];
        let blocks = Vec::from_iter(theirs.iter().copied().flat_map(block));
        let mut output = vec![9; blocks.len()];
        inter.allgather(&block(own), &mut output)?;
        assert_eq!(output, blocks);
        output.fill(9);
        inter.alltoall(&block(own).repeat(theirs.len()), &mut output)?;
        assert_eq!(output, blocks);
        assert_eq!(inter.allgather_vec(&block(own))?.0, blocks);
        assert_eq!(inter.alltoall_vec(&theirs, &vec![1; theirs.len()])?.0, vec![own; theirs.len()]);

        // World rank 2 is the root. `expect` takes the results of the root and of the odd ranks.
        let root =
            [InterComm::BESIDE_ROOT, 1, InterComm::ROOT, 1, InterComm::BESIDE_ROOT][own as usize];
        let expect = |got: &[u32], at_root: &[u32], at_leaf: &[u32]| match root {
            InterComm::ROOT => assert_eq!(got, at_root),
            1 => assert_eq!(got, at_leaf),
            _ => assert!(got.iter().all(|it| *it == own), "{got:?}"),
        };
        let mut data = vec![own; 1 + own as usize];
        inter.bcast_vec(&mut data, root)?;
        expect(&data, &[2; 3], &[2; 3]);
        let mut value = own;
        inter.bcast_value(&mut value, root)?;
        expect(&[value], &[2], &[2]);
        let mut output = [own; 2];
        inter.gather(&[own], &mut output, root)?;
        expect(&output, &[1, 3], &[own; 2]);
        inter.reduce(&[own, 1][..2 * side as usize], &mut output, Sum, root)?;
        expect(&output, &[4, 2], &[own; 2]);
        expect(&inter.gather_vec(&vec![own; own as usize], root)?.0, &[1, 3, 3, 3], &[]);
        expect(
            &inter.scatter_vec(&[5, 6, 7], &[1, 2], root)?,
            &[],
            [&[5][..], &[6, 7]][own as usize / 2 % 2],
        );

        let not_intra = Some(Error::Group(GroupError::NotIntra));
        assert_eq!(inter.split(0, 0).err(), not_intra);
        assert_eq!(inter.split_by(Hardware::Node).err(), not_intra);
        assert_eq!(inter.graph(&[], &[]).err(), not_intra);
        assert_eq!(inter.window(1, 0u8).err(), not_intra);
        assert!(
            inter.scan(&[1], &mut [0], Sum).is_err()
                && inter.allreduce(InPlace, &mut [0], Sum).is_err()
        );
        let error = Error::Root { root: InterComm::ROOT, size: 5 };
        assert_eq!(world.bcast(&mut [0], InterComm::ROOT), Err(error));
        assert_eq!(inter.merge(side == 0)?.allgather_vec(&[own])?.0, [1, 3, 0, 2, 4]);
        Ok(())
    });
}

#[test]
fn a_spawned_job_talks_to_its_parents() {
    run(2, |world| {
        // The new ranks run this test too, and come to this closure.
        if let Some(parent) = world.parent() {
            assert_eq!(parent.allgather_values(&env::var("GREETING")?)?, ["parent"; 2]);
            assert_eq!(parent.merge(true)?.rank(), 2 + world.rank());
            return Ok(());
        }
        let refused = world.spawn(1, &Command::new("/no/such/program")).unwrap_err().to_string();
        assert!(
            refused.contains(["/no/such/program", "on the root"][world.rank() as usize]),
            "{refused}"
        );
        assert!(world.spawn(1, Command::new("true").env_remove("HOME")).is_err());

        let mut again = Command::new(env::current_exe()?);
        again.args(env::args_os().skip(1)).env("GREETING", "child");
        again.env("_RONDO_TEST_JOB", env::var("_RONDO_TEST_JOB")?);
        let children = world.spawn(3, &again)?;
        assert_eq!(children.allgather_values(&String::from("parent"))?, ["child"; 3]);
        assert_eq!(children.merge(false)?.size(), 5);
        Ok(())
    });
}

#[test]
fn several_programs_become_one_job_which_then_disconnects() {
    run(2, |world| {
        if let Some(parent) = world.parent() {
            parent.allgather_values(&env::var("ROLE")?)?;
            parent.send(&[world.rank(); 100], 0, Tag(0))?;
            world.disconnect(parent)?;
            assert!(world.parent().is_none());
            return Ok(world.barrier()?);
        }
        let again = |role: &str| -> Result<Command, Box<dyn std::error::Error>> {
            let mut again = Command::new(env::current_exe()?);
            again.args(env::args_os().skip(1)).env("ROLE", role);
            again.env("_RONDO_TEST_JOB", env::var("_RONDO_TEST_JOB")?);
            Ok(again)
        };
        let (ocean, air) = (again("ocean")?, again("air")?);
        for (bad, why) in [(&[][..], "is empty"), (&[(1, &ocean), (0, &air)], "0 ranks")] {
            let refused = world.spawn_multiple(bad).unwrap_err().to_string();
            assert!(refused.contains([why, "on the root"][world.rank() as usize]), "{refused}");
        }
        for keeps_a_handle in [false, true] {
            let children = world.spawn_multiple(&[(1, &ocean), (2, &air)])?;
            assert_eq!(children.allgather_values(&String::new())?, ["ocean", "air", "air"]);
            let _handle = keeps_a_handle.then(|| children.clone());
            // A claimed message has no handle on its communicator, and outlasts the link that it came by.
            let senders = 0..if world.rank() == 0 { 3 } else { 0 };
            let claimed = Vec::from_iter(senders.map(|from| children.claim(from, Tag(0))));
            world.disconnect(children)?;
            for (from, message) in (0..).zip(claimed) {
                assert_eq!(world.recv_claimed_vec::<u32>(message?)?.0, [from; 100]);
            }
        }
        Ok(())
    });
}

#[test]
fn a_deadlock_report_has_the_names_of_communicators() {
    Test::new(2).run_failing(
        |world| {
            let comm = world.dup()?;
            comm.set_name("first");
            comm.clone().set_name(["ocean", "atmosphere"][world.rank() as usize]);
            assert_eq!((comm.name().is_empty(), comm.dup()?.name()), (false, String::new()));
            match world.rank() {
                0 => Ok(comm.barrier()?),
                _ => Ok(comm.recv(&mut [0u8], 0, Tag(0)).map(drop)?),
            }
        },
        |failure| {
            let report = &failure.report;
            assert_eq!(failure.status, 125, "{report}");
            assert!(report.contains("ocean") && report.contains("atmosphere"), "{report}");
        },
    );
}

#[test]
fn a_profile_has_the_names_from_rust_and_from_another_library() {
    let directory = tempfile::tempdir().unwrap();
    let test = Test::new(1).set("profile_dir", directory.path().display());
    test.set("profile_source", "time").run(|world| {
        // As the C library does, it names the world although nobody has asked it to.
        let process = Process::start(false)?;
        process.job().name_communicators_with(|context| match context {
            Context::WORLD => context.to_string(),
            _ => "foreign".into(),
        });
        process.finish()?;
        world.set_name(&format!("all on {}", world.processor_name()));
        world.barrier()?;
        Ok(world.dup()?.barrier()?)
    });
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let files = fs::read_dir(directory.path()).unwrap().map(|entry| entry.unwrap().path());
    let text = String::from_iter(files.filter_map(|path| fs::read_to_string(path).ok()));
    for name in [&format!("all on {}", host.trim()), "foreign"] {
        assert!(text.contains(&format!("communicator_name = {name:?}")), "{name} in\n{text}");
    }
}
