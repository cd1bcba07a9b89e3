//! Forged packets into engines that have live requests.
//!
//! An engine may be misled about what it has received. It must not panic or write outside a
//! buffer, and once it has reported a fault it must leave the buffers alone.

use arbitrary::{Arbitrary, Result, Unstructured};
use rondo_core::runtime::request::{Partitioned, Request};
use rondo_core::runtime::{RequestId, SendMode};
use rondo_core::schedule::Collective;
use rondo_core::{Error, Tag};
use rondo_sim::job::{Abilities, Packet, Wire};

use crate::collective::Prepared;
use crate::serial::Case;
use crate::setup::{self, Guarded};

const RANKS: u32 = 2;

#[derive(Arbitrary, Clone, Copy)]
enum Call {
    Send,
    Receive,
    /// Both ends of a partitioned message, with half of it ready.
    Partitioned,
    Collective,
    Cancel,
    Poll,
    Settle,
    Forge,
}

/// A word that is likely to mean something: a size, a request's handle, or a kind of packet.
fn word(input: &mut Unstructured, old: u64) -> Result<u64> {
    let (small, generation) = (input.int_in_range(0..=22)?, input.int_in_range(0..=1u64)?);
    Ok(match input.int_in_range(0..=7)? {
        0 | 1 => old,
        2 => old & !0xffff_ffff | generation << 24 | small,
        3 => old & !(0xff << 56) | small << 56,
        4 => small << 56 | generation << 24 | input.int_in_range(0..=6)?,
        5 => old.wrapping_add(small).wrapping_sub(6),
        6 => setup::extent(input)?.1 as u64,
        _ => u64::MAX >> input.int_in_range(0..=63)? ^ small,
    })
}

/// A packet that was seen before, sent again with some changes.
fn forgery(input: &mut Unstructured, seen: &[Packet]) -> Result<Packet> {
    let mut packet = input.choose(seen)?.clone();
    if input.ratio(1, 3)? {
        (packet.from, packet.to) = (packet.to, packet.from);
    }
    if input.ratio(1, 2)? {
        let any = setup::extent(input)?.1;
        packet.payload.resize(*input.choose(&[0, 8, 16, 32, any])?, 0);
    }
    for old in &mut packet.header {
        *old = word(input, *old)?;
    }
    for old in packet.payload.as_chunks_mut().0.iter_mut().take(2) {
        *old = word(input, u64::from_ne_bytes(*old))?.to_ne_bytes();
    }
    Ok(packet)
}

/// Runs the calls and forgeries that `input` spells.
pub fn check(input: &mut Unstructured) -> Result<()> {
    let mut setup = setup::tiny(input, RANKS)?;
    (setup.wire, setup.settings.progress.helper) = (Wire::Network(Abilities::default()), false);
    let job = setup::start(&setup, input.arbitrary()?);
    let mut seen = vec![Packet { from: 0, to: 1, header: [0; 2], payload: Vec::new() }];
    let (mut requests, mut collectives) = (Vec::<(usize, RequestId, Guarded)>::new(), Vec::new());
    // For each rank that has failed, its buffers at that time.
    let mut frozen: [Option<Vec<Vec<u8>>>; RANKS as usize] = Default::default();
    for _ in 0..100.min(input.len() / 8) {
        let rank = input.choose_index(RANKS as usize)?;
        let (runtime, call) = (&job.ranks()[rank], input.arbitrary()?);
        let (peer, tag) = (input.int_in_range(0..=RANKS - 1)?, Tag(input.int_in_range(0..=1)?));
        let before = job.traffic().written;
        let outcome = match call {
            Call::Send | Call::Receive => {
                let (shape, len) = setup::extent(input)?;
                let mut guarded = Guarded::blank(shape, len);
                let (world, buffer) = (runtime.world(), guarded.whole(runtime));
                // SAFETY: the buffer is kept until the job is no longer used.
                let request = unsafe {
                    match call {
                        Call::Send => runtime.isend(world, peer, tag, &buffer, SendMode::Standard),
                        _ => runtime.irecv(world, Some(peer), Some(tag), &buffer),
                    }
                };
                request.map(|request| requests.push((rank, request, guarded)))
            }
            Call::Partitioned => {
                let (shape, len) = setup::extent(input)?;
                let ends = [Partitioned::send, Partitioned::receive].into_iter();
                for (make, (own, other)) in ends.zip([(rank as u32, peer), (peer, rank as u32)]) {
                    let (runtime, mut guarded) =
                        (&job.ranks()[own as usize], Guarded::blank(shape, 2 * len));
                    let buffer = (guarded.whole(runtime), 2);
                    requests.push((own as usize, RequestId::COMPLETE, guarded));
                    // SAFETY: as above.
                    let kind =
                        unsafe { make(runtime, runtime.world(), Some((other, tag)), buffer) };
                    if let Ok(request) = kind.and_then(|kind| Request::new(runtime, kind)) {
                        _ = request.start(runtime);
                        _ = request.mark_ready(runtime, [1..=1].into_iter());
                    }
                }
                Ok(())
            }
            Call::Collective => {
                let collective = *input.choose(Collective::ALL)?;
                let case = Case::choose(input, collective)?;
                for runtime in job.ranks() {
                    let call = collectives.push_mut(Prepared::new(runtime, runtime.world(), case));
                    // SAFETY: as above.
                    _ = unsafe { runtime.icollective(runtime.world(), &call.operation) };
                }
                Ok(())
            }
            Call::Cancel => match requests.iter().rfind(|(owner, ..)| *owner == rank) {
                Some((_, request, _)) => runtime.cancel(*request),
                None => Ok(()),
            },
            Call::Poll => {
                job.tick();
                runtime.progress()
            }
            Call::Settle => job.settle(|other| other as usize == rank),
            Call::Forge => {
                job.forge(forgery(input, &seen)?);
                Ok(())
            }
        };
        seen.extend(job.in_flight().into_iter().take(4));
        let buffers = || {
            let own = requests.iter().filter(|(owner, ..)| *owner == rank);
            own.map(|(.., buffer)| buffer.read()).collect::<Vec<_>>()
        };
        match (&frozen[rank], outcome) {
            (Some(then), _) => {
                assert!(buffers().starts_with(then), "a failed engine wrote to a buffer");
                let read = job.traffic().written - before;
                assert!(read <= 40 || !matches!(call, Call::Receive | Call::Cancel | Call::Poll));
                assert!(runtime.progress().is_err(), "a failed engine has recovered");
            }
            (None, Err(Error::BadPacket(_) | Error::NoScratch(_))) => {
                // A call may be refused while a transfer is in flight, but no wait ends before that.
                assert!(job.settle(|other| other as usize == rank).is_err());
                frozen[rank] = Some(buffers())
            }
            (None, outcome) => outcome.unwrap(),
        }
    }
    for rank in 0..RANKS {
        _ = job.settle(|other| other == rank);
    }
    requests.iter().for_each(|(.., buffer)| drop(buffer.read()));
    collectives.iter().for_each(Prepared::check_guards);
    Ok(())
}
