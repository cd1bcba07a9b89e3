//! The calls that work out their own counts, and serde values, which are built on them.

use std::collections::BTreeMap;

use rondo::test::run;
use rondo::{Collectives, Error, Tag, ValueError, Values, Vectors};
use serde::{Deserialize, Serialize};

#[test]
fn collectives_of_vectors_find_their_own_counts() {
    run(3, |world| {
        let rank = world.rank() as usize;
        let of = |rank: usize| Vec::from_iter((0..rank * 20_000).map(|at| at % (rank + 2) == 0));
        let all = ((0..3).flat_map(of).collect::<Vec<_>>(), vec![0, 20_000, 40_000]);
        assert!(world.allgather_vec(&of(rank))? == all);
        assert!(
            world.gather_vec(&of(rank), 1)?
                == if rank == 1 { all.clone() } else { (vec![], vec![]) }
        );
        let (input, counts) = if rank == 2 { (&all.0[..], &all.1[..]) } else { (&[][..], &[][..]) };
        assert!(world.scatter_vec(input, counts, 2)? == of(rank));
        for root in [0, 1] {
            let mut data = of(rank);
            world.bcast_vec(&mut data, root)?;
            assert!(data == of(root as usize));
        }
        // Each rank sends `rank + to` elements to each.
        let counts = [rank, rank + 1, rank + 2];
        let block = |from: usize, to: usize| vec![10 * from + to; from + to];
        let input = Vec::from_iter((0..3).flat_map(|to| block(rank, to)));
        let expected = Vec::from_iter((0..3).flat_map(|from| block(from, rank)));
        assert_eq!(world.alltoall_vec(&input, &counts)?, (expected, counts.to_vec()));
        Ok(())
    });
}

#[test]
fn wrong_counts_are_refused_before_anything_is_sent() {
    run(2, |world| {
        if world.rank() == 0 {
            assert_eq!(
                world.alltoall_vec(&[1u8], &[1]),
                Err(Error::Counts { given: 1, needed: 2 })
            );
            assert_eq!(
                world.scatter_vec(&[1u8], &[1, 1], 0),
                Err(Error::Length { given: 1, needed: 2 })
            );
            assert_eq!(world.gather_vec(&[1u8], 2), Err(Error::Root { root: 2, size: 2 }));
            return Ok(world.bcast(&mut [usize::MAX], 0)?);
        }
        assert_eq!(world.bcast_vec(&mut vec![0u8], 0), Err(Error::NoVector(u64::MAX)));
        Ok(())
    });
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Tree {
    Leaf(Option<Option<char>>),
    Named(BTreeMap<String, Tree>),
    #[serde(skip)]
    Local,
}

#[test]
fn values_arrive_as_they_were_sent() {
    run(3, |world| {
        let of = |rank: u32| {
            let leaves = (0..rank * 5000).map(|at| (format!("é{at}"), Tree::Leaf(Some(None))));
            Tree::Named(leaves.collect())
        };
        let (own, all) = (of(world.rank()), [0, 1, 2].map(of));
        assert!(world.allgather_values(&own)? == all);
        assert!(world.gather_values(&own, 2)? == if world.rank() == 2 { &all[..] } else { &[] });
        let mut value = own;
        world.bcast_value(&mut value, 1)?;
        assert!(value == all[1]);
        assert_eq!(world.allgather_values(&())?, [(); 3]);

        world.send_value("text", (world.rank() + 1) % 3, Tag(4))?;
        let (text, status) = world.recv_value::<String>(None, None)?;
        assert_eq!((&*text, status.source, status.tag), ("text", (world.rank() + 2) % 3, Tag(4)));
        Ok(())
    });
}

#[test]
fn a_value_of_another_type_is_an_error_that_names_it() {
    run(1, |world| {
        let refusal = || world.recv_value::<(bool, u8)>(0, None).unwrap_err().to_string();
        world.send_value(&(true, 1u8, 2u8, 3u8), 0, Tag(0))?;
        assert_eq!(refusal(), "the message from rank 0 is not a (bool, u8): 2 bytes are left over");
        world.send(&[1u8, 1], 0, Tag(0))?;
        assert!(refusal().ends_with("it was not sent as a value"));
        world.send_value(&(7u8, 1u8), 0, Tag(0))?;
        assert!(refusal().starts_with("the message from rank 0 is not a (bool, u8): "));

        #[derive(Debug, Serialize, Deserialize)]
        #[serde(untagged)]
        enum Untagged {
            Number(u8),
        }
        world.send_value(&Untagged::Number(1), 0, Tag(0))?;
        assert!(
            world.recv_value::<Untagged>(0, None).unwrap_err().to_string().contains("`untagged`")
        );
        Ok(())
    });
}

#[test]
fn a_value_that_cannot_be_encoded_leaves_no_rank_waiting() {
    run(3, |world| {
        let mut own = if world.rank() == 1 { Tree::Local } else { Tree::Leaf(None) };
        for result in [world.allgather_values(&own).map(drop), world.bcast_value(&mut own, 1)] {
            match result {
                Err(ValueError::Encode { .. }) => assert_eq!(world.rank(), 1),
                Err(ValueError::Decode { from, .. }) => assert!(from == 1 && world.rank() != 1),
                other => panic!("{other:?}"),
            }
        }
        Ok(())
    });
}
