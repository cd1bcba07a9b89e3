//! The short cuts of blocking calls: following a message, synchronous sends of one packet, and probes
//! that leave a message in its packet.

use std::cell::Cell;

use rondo_core::runtime::{Buffer, SendMode};
use rondo_core::{Comm, Tag};

use crate::setup::{BLANK, Guarded, Shape, noise, start};
use crate::stories::wires;

const MESSAGES: u32 = 12;

/// The bytes and the mode of a sender's message with this tag.
fn message(seed: u64, from: u32, tag: u32) -> (Vec<u8>, SendMode) {
    let mut random = fastrand::Rng::with_seed(seed << 16 | u64::from(from << 8 | tag));
    let mode = if random.u8(..3) == 0 { SendMode::Synchronous } else { SendMode::Standard };
    (noise(random.u64(..), random.usize(..400) * 3), mode)
}

/// Ranks 1 and 2 send to rank 0, which receives in every way, into buffers that may be too long or too short.
#[test]
fn a_blocking_receive_writes_its_message_and_nothing_else() {
    let sizes =
        [("piece_size", "64"), ("max_send_size", "1K"), ("bulk_size", "4K"), ("fifo_size", "256")];
    let mut unfinished = 0;
    for seed in 0..400 {
        let job = start(&wires(3, &sizes)[usize::from(seed % 8 == 0)], seed);
        // How many receives that could take each sender's message have begun.
        let begun = [const { Cell::new(0) }; 3];
        let ran = job.run(|runtime| {
            let (world, mut random) = (runtime.world(), fastrand::Rng::with_seed(seed));
            let mut shape = || *random.choice(&[Shape::BYTES, Shape { size: 3, gap: 2 }]).unwrap();
            for tag in (0..MESSAGES).filter(|_| world.rank() != 0) {
                let (bytes, mode) = message(seed, world.rank(), tag);
                let mut buffer = Guarded::blank(shape(), bytes.len());
                buffer.write(0, &bytes);
                // SAFETY: the buffer outlives the call.
                unsafe { runtime.send(world, 0, Tag(tag), &buffer.whole(runtime), mode) }.unwrap();
                let has_begun = begun[world.rank() as usize].get() > tag;
                assert!(
                    mode == SendMode::Standard || has_begun,
                    "a synchronous send ended too soon"
                );
            }
            let (mut next, mut random) = ([MESSAGES, 0, 0], fastrand::Rng::with_seed(!seed));
            while world.rank() == 0 && next != [MESSAGES; 3] {
                let senders = Vec::from_iter((1..3).filter(|from| next[*from as usize] < MESSAGES));
                let mut from = random.choice(senders).filter(|_| random.bool());
                if random.u8(..3) == 0 {
                    let status = runtime.probe(world, from, None).unwrap();
                    assert_eq!(status.tag.0, next[status.source as usize]);
                    assert_eq!(
                        status.bytes,
                        message(seed, status.source, status.tag.0).0.len() as u64
                    );
                    from = Some(status.source);
                }
                for sender in (1..3).filter(|sender| from.is_none_or(|from| from == *sender)) {
                    begun[sender as usize].set(next[sender as usize] + 1);
                }
                let room = random.usize(..500) * 3;
                let mut buffer = Guarded::blank(shape(), room);
                // SAFETY: the buffer outlives the call.
                let status =
                    unsafe { runtime.recv(world, from, None, &buffer.whole(runtime)) }.unwrap();
                let mut expected = message(seed, status.source, status.tag.0).0;
                assert_eq!(
                    (status.tag.0, status.sent),
                    (next[status.source as usize], expected.len() as u64)
                );
                expected.resize(room, BLANK);
                assert!(buffer.read() == expected, "seed {seed}: {status:?}");
                next[status.source as usize] += 1;
            }
        });
        ran.unwrap_or_else(|deadlock| panic!("seed {seed}: {deadlock}"));
        unfinished += job.traffic().unfinished;
    }
    assert!(unfinished > 400, "only {unfinished} looks found a message while it was written");
}

#[test]
fn a_synchronous_send_to_a_posted_receive_is_one_packet_each_way() {
    for setup in wires(2, &[]) {
        let (job, is_posted) = (start(&setup, 0), Cell::new(false));
        let ran = job.run(|runtime| {
            let (world, mut data) = (Comm::world(runtime), [0u8; 1000]);
            if world.rank() == 0 {
                while !is_posted.get() {
                    runtime.progress()?;
                }
                return world.ssend(&[7u8; 1000], 1, Tag(0));
            }
            world.scope(|scope| scope.recv(&mut data, 0, Tag(0)).map(|_| is_posted.set(true)))?;
            assert_eq!(data, [7; 1000]);
            Ok(())
        });
        assert_eq!((ran.unwrap(), job.traffic().sent), (vec![Ok(()); 2], 2));
    }
}

/// The only envelope is taken, so storing the second message would stop the engine.
#[test]
fn a_message_that_is_probed_and_then_received_is_never_stored() {
    for setup in wires(1, &[("max_envelopes", "1"), ("max_send_size", "1K")]) {
        let ran = start(&setup, 0).run(|runtime| {
            let (world, mut room) = (Comm::world(runtime), [0u8; 3000]);
            world.send(&[1u8], 0, Tag(1))?;
            for len in [10, 3000] {
                world.send(&noise(1, len), 0, Tag(2))?;
                for _ in 0..2 {
                    assert_eq!(world.probe(None, Tag(2))?.bytes, len as u64);
                }
                world.recv(&mut room, 0, Tag(2))?;
                assert_eq!(room[..len], noise(1, len));
            }
            Ok::<_, rondo_core::Error>(())
        });
        assert_eq!(ran.unwrap(), [Ok(())]);
    }
}

#[test]
fn a_probe_does_not_find_a_message_that_a_later_receive_has_taken() {
    for setup in wires(1, &[]) {
        let ran = start(&setup, 0).run(|runtime| {
            let world = Comm::world(runtime);
            world.send::<u8>(&[], 0, Tag(0))?;
            world.probe(0, Tag(0))?;
            // SAFETY: the buffer is empty.
            let request = unsafe { runtime.irecv(runtime.world(), None, None, &Buffer::EMPTY) }?;
            Ok::<_, rondo_core::Error>((world.try_probe(0, Tag(0))?, runtime.wait(request)?.tag))
        });
        assert_eq!(ran.unwrap(), [Ok((None, Tag(0)))]);
    }
}
