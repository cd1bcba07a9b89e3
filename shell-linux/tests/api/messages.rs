//! Point-to-point calls.

use rondo::test::{Test, run};
use rondo::{ANY_SOURCE, ANY_TAG, Collectives, Error, NodeBuffer, Request, Tag, Transfer, Vectors};

#[test]
fn a_claimed_message_sizes_its_buffer_and_cannot_be_stolen() {
    run(2, |world| {
        if world.rank() == 0 {
            world.send(&[1u16, 2, 3], 1, Tag(5))?;
            return Ok(world.send(&[4u16], 1, Tag(5))?);
        }
        let message = world.claim(ANY_SOURCE, ANY_TAG)?;
        let (mut first, mut second) = (vec![0u16; message.status().count::<u16>()], [0u16]);
        world.recv(&mut second, 0, Tag(5))?;
        let status = message.recv(&mut first)?;
        assert_eq!((first, second, status.source, status.tag), (vec![1, 2, 3], [4], 0, Tag(5)));
        assert_eq!(
            world.try_probe(ANY_SOURCE, ANY_TAG)?.filter(|status| status.tag == Tag(5)),
            None
        );
        Ok(())
    });
}

#[test]
fn bad_arguments_are_errors() {
    run(1, |world| {
        assert_eq!(world.send(&[0u8], 1, Tag(0)), Err(Error::Rank { rank: 1, size: 1 }));
        assert_eq!(
            world.recv(&mut [0u8], u32::MAX, Tag(0)),
            Err(Error::Rank { rank: u32::MAX, size: 1 })
        );
        assert_eq!(world.recv(&mut [0u8], 0, Tag(u32::MAX)), Err(Error::Tag(u32::MAX)));
        let mut room = [0u8; 2];
        assert_eq!(
            world.sendrecv(&[7u8; 3], 0, &mut room, 0, Tag(0)),
            Err(Error::Truncated { sent: 3, room: 2 })
        );
        assert_eq!(room, [7, 7]);
        Ok(())
    });
}

#[test]
fn a_scope_completes_even_a_forgotten_request() {
    run(2, |world| {
        let peer = 1 - world.rank();
        let (outgoing, mut incoming) = (vec![world.rank() + 1; 100_000], vec![0; 100_000]);
        world.scope(|scope| {
            for (tag, (out, into)) in
                (0..).zip(outgoing.chunks(5000).zip(incoming.chunks_mut(5000)))
            {
                let _forgotten = std::mem::ManuallyDrop::new(scope.recv(into, peer, Tag(tag))?);
                scope.ssend(out, peer, Tag(tag))?;
            }
            Ok(())
        })?;
        assert!(incoming.iter().all(|value: &u32| *value == peer + 1));
        Ok(())
    });
}

#[test]
fn a_scope_that_fails_cancels_its_requests() {
    run(1, |world| {
        let mut untouched = [9u8];
        let failed = world.scope(|scope| {
            scope.recv(&mut untouched, 0, Tag(1))?;
            scope.ssend(&[1u8], 0, Tag(2))?;
            scope.send(&[1u8], 7, Tag(0)).map(drop)
        });
        assert_eq!(failed, Err(Error::Rank { rank: 7, size: 1 }));
        world.send(&[3u8], 0, Tag(1))?;
        assert_eq!((world.probe(0, ANY_TAG)?.tag, untouched), (Tag(1), [9]));
        Ok(())
    });
}

#[test]
fn transfers_hand_their_vectors_back_as_they_complete() {
    run(3, |world| {
        if world.rank() != 0 {
            world.recv::<u8>(&mut [], 0, Tag(0))?;
            return Ok(Transfer::send(world, vec![world.rank(); 100_000], 0, Tag(1))?
                .wait()
                .map(drop)?);
        }
        drop(Transfer::recv(world, vec![0u32; 1], ANY_SOURCE, Tag(1))?);
        let receive = |from| Transfer::recv(world, vec![0u32; 100_000], from, Tag(1));
        let mut transfers = vec![receive(1)?, receive(2)?];
        for from in [2, 1] {
            assert!(!transfers[0].is_complete()?);
            world.send::<u8>(&[], from, Tag(0))?;
            let index = Transfer::wait_any(&transfers)?.unwrap();
            assert_eq!(transfers.remove(index).wait()?.0, vec![from; 100_000]);
        }
        Ok(())
    });
}

#[test]
fn a_node_buffer_is_read_while_its_owner_stays_away() {
    // Rank 0 makes no call between its send and the appearance of the file.
    run(2, |world| {
        let mut process = [std::process::id()];
        world.bcast(&mut process, 0)?;
        let received = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join(format!("received-{}", process[0]));
        let mut buffer = NodeBuffer::filled(world.rank() + 5, 1 << 20);
        if world.rank() == 1 {
            world.recv(&mut buffer, 0, Tag(0))?;
            assert!(buffer.iter().all(|value| *value == 5));
            return Ok(std::fs::write(received, "")?);
        }
        Ok(world.scope(|scope| {
            scope.send(&buffer, 1, Tag(0))?;
            while std::fs::remove_file(&received).is_err() {
                std::thread::yield_now();
            }
            Ok(())
        })?)
    });
}

#[test]
fn a_full_pool_is_an_error_that_loses_nothing() {
    Test::new(1).set("max_requests", 2).set("node_buffer_memory", 0).run(|world| {
        let receive = |tag| Transfer::recv(world, vec![0u8], 0, Tag(tag));
        let (first, second) = (receive(0)?, receive(1)?);
        assert!(receive(2).is_err_and(|error| error.to_string().contains("raise max_requests")));
        world.send(&NodeBuffer::filled(1u8, 1), 0, Tag(1))?;
        world.send(&[2u8], 0, Tag(0))?;
        assert_eq!((first.wait()?.0, second.wait()?.0), (vec![2], vec![1]));
        Ok(())
    });
}

#[test]
fn a_message_that_ends_within_an_element_is_an_error_in_every_receive() {
    run(1, |world| {
        let (mut room, odd) = ([0u32; 4], [1u8; 6]);
        let partial = Err(Error::PartialElement { bytes: 6, element: 4 });
        type Receive<'a> = &'a dyn Fn(&mut [u32]) -> Result<(), Error>;
        let receives: [Receive; 10] = [
            &|room| world.recv(room, 0, None).map(drop),
            &|room| world.claim(0, None)?.recv(room).map(drop),
            &|room| {
                world.recv_view(rondo::View::new_mut(room, [4])?.step_by([2])?, 0, None).map(drop)
            },
            &|room| world.scope(|scope| scope.recv(room, 0, None).map(drop)),
            &|room| world.scope(|scope| scope.recv(room, 0, None)?.wait().map(drop)),
            &|room| world.scope(|scope| scope.recv_claimed(room, world.claim(0, None)?).map(drop)),
            &|room| Transfer::recv(world, room.to_vec(), 0, None)?.wait().map(drop),
            &|_| world.recv_vec::<u32>(0, None).map(drop),
            &|_| world.recv_claimed_vec::<u32>(world.try_claim(0, Tag(0))?.unwrap()).map(drop),
            &|room| world.sendrecv(&odd, 0, room, 0, Tag(0)).map(drop),
        ];
        for (index, receive) in receives.iter().enumerate() {
            assert!(world.try_claim(0, None)?.is_none(), "the last message has been received");
            world.send(&odd, 0, Tag(0))?;
            assert_eq!(receive(&mut room), partial, "receive {index}");
        }
        assert_eq!(world.recv_one::<[u16; 3]>(0, None)?.0, [0x0101; 3]);
        world.send::<u8>(&[], 0, Tag(0))?;
        assert_eq!(
            world.recv_one::<u32>(0, None),
            Err(Error::PartialElement { bytes: 0, element: 4 })
        );
        world.send(&odd, 0, Tag(0))?;
        assert_eq!(world.recv_one::<u32>(0, None), Err(Error::Truncated { sent: 6, room: 4 }));
        Ok(())
    });
}

#[test]
fn the_requests_of_a_scope_are_taken_as_they_complete() {
    run(3, |world| {
        if world.rank() != 0 {
            world.recv::<u8>(&mut [], 0, Tag(0))?;
            return Ok(world.send(&[world.rank()], 0, Tag(1))?);
        }
        let (mut one, mut two) = ([0u32], [0u32]);
        world.scope(|scope| {
            let mut requests =
                vec![scope.recv(&mut one, 1, Tag(1))?, scope.recv(&mut two, 2, Tag(1))?];
            for from in [2, 1] {
                world.send::<u8>(&[], from, Tag(0))?;
                let index = Request::wait_any(&requests)?.unwrap();
                assert_eq!(requests.swap_remove(index).wait()?.source, from);
            }
            assert_eq!(Request::wait_any(&requests)?, None);
            Ok(())
        })?;
        assert_eq!((one, two), ([1], [2]));
        Ok(())
    });
}

#[test]
fn a_scope_carries_the_error_type_of_its_caller() {
    #[derive(Debug, PartialEq)]
    enum Own {
        Mpi(Error),
        Diverged,
    }
    impl From<Error> for Own {
        fn from(error: Error) -> Self {
            Self::Mpi(error)
        }
    }
    run(1, |world| {
        let mut room = [9u8];
        let diverged = world.try_scope(|scope| {
            scope.recv(&mut room, 0, Tag(0))?;
            Err::<(), _>(Own::Diverged)
        });
        // The receive has been cancelled, so this is left for the next.
        world.send(&[1u8, 2], 0, Tag(0))?;
        assert_eq!((diverged, room), (Err(Own::Diverged), [9]));
        let truncated = world.try_scope(|scope| Ok(scope.recv(&mut room, 0, Tag(0)).map(drop)?));
        assert_eq!(truncated, Err(Own::Mpi(Error::Truncated { sent: 2, room: 1 })));
        Ok(())
    });
}
