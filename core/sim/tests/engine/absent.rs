//! Jobs in which some ranks stay away from MPI for ever. What the others wait for still completes.

use std::cell::RefCell;

use arbitrary::{Arbitrary, Result, Unstructured};
use rondo_core::Tag;
use rondo_core::runtime::{Buffer, PersistentCollective, RequestId, SendMode};
use rondo_core::schedule::Collective;
use rondo_sim::job::{Runtime, Wire};

use crate::collective::{self, Prepared};
use crate::serial::{Case, Rule};
use crate::setup::{self, Guarded, Shape};

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
enum Role {
    /// Starts its calls and waits for them.
    Waits,
    /// Starts its calls and goes off to compute.
    Computes,
    /// Makes no call at all.
    Absent,
}

#[derive(Clone, Copy, Debug)]
enum Work {
    Message {
        from: u32,
        to: u32,
        extent: (Shape, usize),
        mode: SendMode,
    },
    /// A synchronous send that nobody receives, and that is cancelled.
    Cancelled {
        from: u32,
        to: u32,
    },
    /// Among the ranks that can be counted on.
    Collective {
        case: Case,
        persistent: bool,
    },
}

/// What a rank has started.
enum Started<'a> {
    Send { _buffer: Guarded },
    Receive(Guarded, Vec<u8>),
    Cancelled,
    Collective(Box<Prepared<'a>>, Option<Box<PersistentCollective>>),
}

fn work(input: &mut Unstructured, ranks: u32) -> Result<Work> {
    // Most come from one manager, whose room the absent ranks then use up.
    let from = if input.ratio(1, 3)? { input.int_in_range(0..=ranks - 1)? } else { 0 };
    let to = input.int_in_range(0..=ranks - 1)?;
    Ok(match input.int_in_range(0..=11)? {
        0 | 1 => {
            let collective = *input.choose(Collective::ALL)?;
            let mut case = Case::choose(input, collective)?;
            // A user's operation waits for its rank.
            (case.rule, case.shape.size) = (Rule::Sum, 4);
            case.shape.gap &= !3;
            Work::Collective { case, persistent: input.arbitrary()? }
        }
        2 => Work::Cancelled { from, to },
        kind => {
            let mode = if kind == 3 { SendMode::Synchronous } else { SendMode::Standard };
            Work::Message { from, to, extent: setup::extent(input)?, mode }
        }
    })
}

/// Runs the job and the calls that `input` spells.
pub fn check(input: &mut Unstructured) -> Result<()> {
    let (setup, seed) = (collective::job(input)?, input.arbitrary()?);
    let (ranks, has_helpers) = (setup.ranks, setup.settings.progress.helper);
    let roles = (0..ranks).map(|rank| if rank == 0 { Ok(Role::Waits) } else { input.arbitrary() });
    let roles = roles.collect::<Result<Vec<Role>>>()?;
    let mut works = Vec::new();
    while !input.is_empty() && works.len() < (400 / ranks as usize).min(60) {
        works.push(work(input, ranks)?);
    }
    let counts = |rank: u32| match roles[rank as usize] {
        Role::Computes => has_helpers,
        role => role == Role::Waits,
    };
    let cancels_alone = has_helpers || matches!(setup.wire, Wire::SharedMemory);

    let job = setup::start(&setup, seed);
    let split = |runtime: &Runtime| {
        let world = runtime.world();
        runtime.split(world, counts(world.rank()).then_some(0), 0).unwrap()
    };
    let comms = job.run(split).unwrap();
    let started: Vec<_> = (0..ranks).map(|_| RefCell::new(Vec::new())).collect();
    let ran = job.run(|runtime| {
        let (world, rank) = (runtime.world(), runtime.world().rank());
        let mut started = started[rank as usize].borrow_mut();
        let mut note =
            |request: RequestId, is_due: bool, what| started.push((request, is_due, what));
        for (index, work) in (0..).zip(&works).filter(|_| roles[rank as usize] != Role::Absent) {
            // SAFETY: all buffers are kept until the job is no longer used.
            unsafe {
                match *work {
                    Work::Message { from, to, extent: (shape, len), mode } => {
                        let (bytes, tag) = (setup::noise(index.into(), len), Tag(index));
                        if rank == from {
                            let mut buffer = Guarded::holding(shape, &bytes);
                            let send = runtime.isend(world, to, tag, &buffer.whole(runtime), mode);
                            note(send.unwrap(), counts(to), Started::Send { _buffer: buffer });
                        }
                        if rank == to {
                            let mut buffer = Guarded::blank(shape, len);
                            let into = buffer.whole(runtime);
                            let receive = runtime.irecv(world, Some(from), Some(tag), &into);
                            note(receive.unwrap(), counts(from), Started::Receive(buffer, bytes));
                        }
                    }
                    Work::Cancelled { from, to } if rank == from => {
                        let mode = SendMode::Synchronous;
                        let send = runtime.isend(world, to, Tag(index), &Buffer::EMPTY, mode);
                        runtime.cancel(send.unwrap()).unwrap();
                        note(send.unwrap(), cancels_alone || counts(to), Started::Cancelled);
                    }
                    Work::Cancelled { .. } => {}
                    Work::Collective { case, persistent } => {
                        let Some(comm) = &comms[rank as usize] else { continue };
                        let mut call = Box::new(Prepared::new(runtime, comm, case));
                        call.fill(0);
                        let make = || PersistentCollective::new(comm, call.operation.clone());
                        let persistent = persistent.then(|| Box::new(make().unwrap()));
                        let request = match &persistent {
                            Some(persistent) => runtime.start(persistent),
                            None => runtime.icollective(comm, &call.operation),
                        };
                        note(request.unwrap(), true, Started::Collective(call, persistent));
                    }
                }
            }
        }
        if roles[rank as usize] == Role::Waits {
            started.iter().filter(|it| it.1).for_each(|it| finish(runtime, it.0, &it.2));
            // Another rank may still need this one, which from now on only answers.
            if !has_helpers {
                drop(started);
                stay_until_all_have_finished(runtime, comms[rank as usize].as_ref().unwrap());
            }
        }
    });
    ran.unwrap_or_else(|deadlock| panic!("{deadlock}\n{roles:?}\n{works:#?}"));

    // Those that compute find everything done when they come back.
    while job.tick() {}
    for (rank, runtime) in job.ranks().iter().enumerate() {
        if has_helpers && roles[rank] == Role::Computes {
            let started = started[rank].borrow();
            started.iter().filter(|it| it.1).for_each(|it| {
                verify(runtime.take(it.0).unwrap().expect("the helper has left work undone"), &it.2)
            });
        }
    }
    Ok(())
}

fn stay_until_all_have_finished(runtime: &Runtime, comm: &rondo_core::runtime::Communicator) {
    let barrier = rondo_core::runtime::Operation::new(Collective::Barrier, 0);
    // SAFETY: a barrier has no buffers.
    unsafe { runtime.collective(comm, &barrier) }.unwrap();
}

fn finish(runtime: &Runtime, request: RequestId, started: &Started) {
    verify(runtime.wait(request).unwrap(), started);
}

fn verify(status: rondo_core::Status, started: &Started) {
    status.check().unwrap();
    assert_eq!(status.cancelled, matches!(started, Started::Cancelled));
    match started {
        Started::Receive(buffer, bytes) => assert!(buffer.read() == *bytes, "wrong bytes"),
        Started::Collective(call, _persistent) => call.verify(0),
        Started::Send { .. } | Started::Cancelled => {}
    }
}
