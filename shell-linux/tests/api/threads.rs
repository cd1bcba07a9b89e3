//! A world that threads share.

use std::cell::Cell;
use std::future::Future;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;

use rondo::test::Test;
use rondo::{ANY_SOURCE, AnyThread, Collectives, Commutative, Error, Tag, Vectors};

#[test]
fn threads_that_receive_vectors_at_once_each_get_whole_messages() {
    const THREADS: usize = 4;
    const EACH: usize = 50;
    Test::new(2).run_threaded(|world| {
        // The length of a message is also its contents, and the longer ones need a rendezvous.
        let len = |number: usize| 1 + number * number;
        let mut lengths = thread::scope(|threads| {
            let receive = || {
                let (data, _) = world.recv_vec::<usize>(ANY_SOURCE, Tag(0)).unwrap();
                assert!(data.iter().all(|it| *it == data.len()));
                data.len()
            };
            let receivers =
                [(); THREADS].map(|()| threads.spawn(move || [(); EACH].map(|()| receive())));
            for first in 0..THREADS {
                threads.spawn(move || {
                    for len in (first * EACH..).take(EACH).map(len) {
                        world.send(&vec![len; len], 1 - world.rank(), Tag(0)).unwrap();
                    }
                });
            }
            receivers.map(|it| it.join().unwrap()).concat()
        });
        lengths.sort();
        assert_eq!(lengths, Vec::from_iter((0..THREADS * EACH).map(len)));
        Ok(())
    });
}

#[test]
fn each_thread_has_collectives_on_a_communicator_of_its_own() {
    Test::new(2).run_threaded(|world| {
        let mut threads = Vec::new();
        for weight in 1..4u32 {
            let comm = world.share(world.dup()?);
            threads.push(thread::spawn(move || {
                let (add, mut sum) = (|a: u32, b: u32| a * weight + b, [0]);
                for step in 0..50 {
                    comm.allreduce(&[step + comm.rank()], &mut sum, AnyThread(&add)).unwrap();
                    assert_eq!(sum, [step * weight + step + 1]);
                }
            }));
        }
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        Ok(())
    });
}

#[test]
fn a_closure_that_other_threads_may_not_call_is_refused_in_each_form() {
    Test::new(1).run_threaded(|world| {
        let calls = Cell::new(0);
        let counted = |a: u8, b: u8| a + b + calls.replace(1);
        let (mut input, mut output, refused) = ([1u8], [0u8], Some(Error::LocalClosure));
        assert_eq!(world.allreduce(&input, &mut output, &counted).err(), refused);
        let started =
            world.scope(|on| on.scan(&input, &mut output, Commutative(&counted)).map(drop));
        assert_eq!(started.err(), refused);
        let defined = world.persistent(&mut input, &mut output, |on, from, into| {
            on.reduce(from, into, &counted, 0)
        });
        assert_eq!(defined.err(), refused);
        Ok(())
    });
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// Polls on a new thread, as an executor may, which also needs a pending future to have woken it.
fn poll<F: Future<Output: Send> + Send>(future: Pin<&mut F>) -> Poll<F::Output> {
    let woken = Arc::new(Woken(false.into()));
    let waker = Waker::from(woken.clone());
    let once = || future.poll(&mut Context::from_waker(&waker));
    let polled = thread::scope(|threads| threads.spawn(once).join().unwrap());
    assert!(polled.is_ready() || woken.0.load(Relaxed));
    polled
}

#[test]
fn futures_move_between_threads_and_lose_nothing_when_dropped() {
    Test::new(2).run_threaded(|world| {
        let peer = 1 - world.rank();
        assert!(poll(pin!(world.recv_async::<u32>(peer, Tag(0)))).is_pending());
        assert!(poll(pin!(world.send_async(vec![9u32; 1 << 20], peer, Tag(1)))).is_pending());
        world.barrier()?;

        // An executor's task owns its communicator.
        let (comm, data) = (world.share(rondo::Comm::clone(world)), vec![world.rank(); 1 << 18]);
        let mut send = pin!(async move { comm.send_async(data, peer, Tag(0)).await });
        let mut receive = pin!(world.recv_async::<u32>(peer, None));
        let (mut sent, mut received) = (Poll::Pending, Poll::Pending);
        while sent.is_pending() || received.is_pending() {
            if sent.is_pending() {
                sent = poll(send.as_mut()).map_ok(|data| data.len());
            }
            if received.is_pending() {
                received = poll(receive.as_mut()).map_ok(|(data, _)| data == vec![peer; 1 << 18]);
            }
        }
        assert_eq!((sent, received), (Poll::Ready(Ok(1 << 18)), Poll::Ready(Ok(true))));
        Ok(())
    });
}
