//! `check_types` on every path of a rendezvous: posted first, waiting, and in spare memory.

use arbitrary::{Result, Unstructured};
use rondo_core::datatype::{Datatype, Primitive};
use rondo_core::runtime::SendMode;
use rondo_core::{Error, Tag};

use crate::setup;

const TYPES: [Primitive; 4] = [Primitive::I8, Primitive::U8, Primitive::Byte, Primitive::Packed];

/// Runs the job and the messages that `input` spells.
pub fn check(input: &mut Unstructured) -> Result<()> {
    let mut setup = setup::tiny(input, 2)?;
    setup.settings.job.check_types = true;
    let job = setup::start(&setup, input.arbitrary()?);
    let [sender, receiver] = job.ranks() else { unreachable!() };
    let mut messages = Vec::new();
    for tag in (0..input.len().min(200) as u32 / 10).map(Tag) {
        let (len, types) =
            (setup::extent(input)?.1, [*input.choose(&TYPES)?, *input.choose(&TYPES)?]);
        let (sent, mut room) = (setup::noise(tag.0.into(), len), vec![0; len + 1]);
        let from = sender.message(sent.as_ptr(), len as u64, &Datatype::of(types[0])).unwrap();
        let into = receiver.message(room.as_mut_ptr(), len as u64 + 1, &Datatype::of(types[1]));
        // SAFETY: the bytes are kept until the job is no longer used.
        let send = unsafe { sender.isend(sender.world(), 1, tag, &from, SendMode::Standard) };
        for _ in 0..*input.choose(&[0, 1, 2, 3, 30])? {
            job.tick();
            job.ranks().iter().for_each(|runtime| runtime.progress().unwrap());
        }
        // SAFETY: as above.
        let receive = unsafe { receiver.irecv(receiver.world(), None, None, &into.unwrap()) };
        messages.push((types, (send.unwrap(), sent), (receive.unwrap(), room)));
    }
    job.settle(|_| true).unwrap();
    for (tag, (types, (send, sent), (receive, room))) in messages.into_iter().enumerate() {
        assert!(sender.take(send).unwrap().unwrap().check().is_ok());
        let status = receiver.take(receive).unwrap().unwrap();
        assert!(status.bytes == sent.len() as u64 && room[..sent.len()] == sent);
        let differs =
            types[0] != types[1] && !types.contains(&Primitive::Packed) && !sent.is_empty();
        match status.check().map_err(|error| receiver.explain(error)) {
            Err(error @ Error::Signature(_)) => {
                let (sentence, len) = (error.to_string(), sent.len());
                assert!(differs && sentence.contains(&format!("world rank 0 sent {len} MPI_")));
                assert!(
                    sentence.contains(&format!("tag {tag}, and world rank 1 receives {}", len + 1))
                );
            }
            outcome => assert!(outcome.is_ok() && !differs),
        }
    }
    Ok(())
}
