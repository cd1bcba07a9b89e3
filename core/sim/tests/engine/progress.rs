//! Particular things that move while a rank is away from MPI, and how credit moves.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rondo_core::Tag;
use rondo_core::op::Reduction;
use rondo_core::runtime::{Buffer, Operation, RequestId, SendMode};
use rondo_core::schedule::Collective;
use rondo_sim::job::Simulation;

use crate::setup::{Guarded, Shape, noise, start};
use crate::stories::wires;

/// Starts a send of `len` bytes of noise. The buffer has to outlive it.
fn isend(job: &Simulation, from: usize, to: u32, len: usize) -> (RequestId, Guarded) {
    let (runtime, mut data) = (&job.ranks()[from], Guarded::holding(Shape::BYTES, &noise(1, len)));
    let buffer = data.whole(runtime);
    // SAFETY: the caller keeps the buffer.
    let send = unsafe { runtime.isend(runtime.world(), to, Tag(0), &buffer, SendMode::Standard) };
    (send.unwrap(), data)
}

fn irecv(job: &Simulation, rank: usize, len: usize) -> (RequestId, Guarded) {
    let (runtime, mut data) = (&job.ranks()[rank], Guarded::blank(Shape::BYTES, len));
    // SAFETY: the caller keeps the buffer.
    let receive = unsafe { runtime.irecv(runtime.world(), None, None, &data.whole(runtime)) };
    (receive.unwrap(), data)
}

#[test]
fn a_receiver_pulls_from_an_absent_sender_unless_the_kernel_refuses() {
    let pulled = (0..20).filter(|seed| {
        let job = start(&wires(2, &[])[0], *seed);
        let ((send, _data), (receive, data)) =
            (isend(&job, 0, 1, 300_000), irecv(&job, 1, 300_000));
        job.settle(|rank| rank == 1).unwrap();
        let is_pulled = job.ranks()[1].peek(receive).unwrap().is_some();
        assert_eq!(is_pulled, job.traffic().pulled == 300_000);
        job.settle(|_| true).unwrap();
        assert!(job.ranks()[0].take(send).unwrap().is_some() && data.read() == noise(1, 300_000));
        is_pulled
    });
    assert!((10..20).contains(&pulled.count()));
}

#[test]
fn a_helper_leaves_a_users_operation_to_its_rank() {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    fn add(left: u32, right: u32) -> u32 {
        HAS_RUN.store(true, Relaxed);
        left + right
    }
    for (setup, count) in
        wires(2, &[("helper", "on")]).iter().flat_map(|it| [(it, 1), (it, 90_000)])
    {
        let (job, mut vectors) = (start(setup, 1), [vec![1u32; count], vec![2; count]]);
        let requests: Vec<_> = std::iter::zip(job.ranks(), &mut vectors)
            .map(|(runtime, vector)| {
                let mut sum = Operation::new(Collective::Allreduce, 4 * count as u64);
                sum.output = Buffer::contiguous(vector.as_mut_ptr().cast(), sum.bytes);
                // SAFETY: a function lives for ever, and the vector until the request has completed.
                unsafe {
                    (sum.in_place, sum.reduction) =
                        (true, Some(Reduction::from_closure(&add, true)));
                    runtime.icollective(runtime.world(), &sum).unwrap()
                }
            })
            .collect();
        HAS_RUN.store(false, Relaxed);
        while job.tick() {}
        assert!(!HAS_RUN.load(Relaxed));
        job.run(|runtime| runtime.wait(requests[runtime.world().rank() as usize]).unwrap())
            .unwrap();
        assert!(vectors.iter().flatten().all(|sum| *sum == 3));
    }
}

/// Each of eight senders has a share of 2,000 bytes, and 16,000 are spare.
#[test]
fn spare_memory_goes_to_whichever_sender_needs_it() {
    for setup in wires(8, &[("eager_memory", "32000"), ("eager_limit", "1000")]) {
        let job = start(&setup, 1);
        for sender in (1..8).chain(1..8) {
            let sends: Vec<_> = (0..30).map(|_| isend(&job, sender, 0, 808)).collect();
            job.settle(|_| true).unwrap();
            let is_done = |send: &&(_, _)| job.ranks()[sender].peek(send.0).unwrap().is_some();
            let buffered = sends.iter().filter(is_done).count();
            // A message takes 1,000 bytes, and half of the spare memory may be on loan to others.
            assert!((2 + 8..=2 + 16).contains(&buffered), "{buffered} from rank {sender}");
            let receives: Vec<_> = (0..30).map(|_| irecv(&job, 0, 808)).collect();
            job.settle(|_| true).unwrap();
            assert!(receives.iter().all(|(_, data)| data.read() == noise(1, 808)));
        }
    }
}

/// Once the loans are all with ranks that have gone quiet, a new stream still becomes eager.
#[test]
fn a_loan_is_recalled_from_a_sender_that_has_gone_quiet() {
    for setup in wires(64, &[("eager_memory", "16000"), ("eager_limit", "1000")]) {
        let job = start(&setup, 1);
        for sender in 1..8 {
            let mut is_eager = false;
            for _ in 0..20 {
                let (send, _data) = isend(&job, sender, 0, 808);
                is_eager = job.ranks()[sender].peek(send).unwrap().is_some();
                let _receive = irecv(&job, 0, 808);
                job.settle(|rank| rank < 8).unwrap();
            }
            assert!(is_eager, "rank {sender} has no credit");
        }
    }
}

/// Both ranks only test, so each counts as away, and every message is a race for its last bytes.
#[test]
fn a_stream_of_messages_is_sent_and_pulled_at_once() {
    let sizes = [("max_send_size", "64"), ("bulk_size", "256"), ("eager_limit", "0")];
    for seed in 0..300 {
        let stall = ["2", "4", "8", "16"][seed as usize % 4];
        let pulls = [("stall_polls", stall), ("pull_min", "1"), ("pull_size", "100")];
        let job = start(&wires(2, &[sizes, pulls].concat())[0], seed);
        let len = |message: u64| fastrand::Rng::with_seed(seed << 8 | message).usize(41..260);
        let ran = job.run(|runtime| {
            let is_receiver = runtime.world().rank() == 1;
            let (mut open, mut messages) = (Vec::new(), (0..100).map(len).peekable());
            while messages.peek().is_some() || !open.is_empty() {
                if let Some(len) = messages.next_if(|_| open.len() < 3) {
                    open.push(if is_receiver {
                        irecv(&job, 1, len)
                    } else {
                        isend(&job, 0, 1, len)
                    });
                }
                runtime.progress().unwrap();
                open.retain(|(request, data)| {
                    let status = runtime.take(*request).unwrap();
                    status
                        .inspect(|_| assert!(data.read() == noise(1, data.read().len())))
                        .is_none()
                });
            }
        });
        ran.unwrap();
    }
}
