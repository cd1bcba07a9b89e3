//! A rank's threads and its helper under loom. Run with `.ci/steps/loom.sh`.

use std::rc::Rc;

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicBool, Ordering, fence};
use loom::sync::{Condvar, Mutex};
use loom::thread::{self, JoinHandle};

use super::request::{Partitioned, Request};
use super::{Buffer, Runtime, Seat};
use crate::Tag;
use crate::seam::{Helper, Idle, NoProbe, Presence, Rest, Shell, Waiter, state};
use crate::settings::Settings;
use crate::shm::model::{Node, Rank, model, node};
use crate::shm::{Bell, SharedMemory};
use crate::store::Region;

/// A rank whose threads sleep as on a futex.
#[derive(Default)]
struct Sleeper {
    bell: Bell,
    futex: (Mutex<()>, Condvar),
    /// Whether the helper has been woken, or has announced that a packet would wake it.
    will_help: AtomicBool,
}

impl Waiter for Sleeper {
    fn pause(&self, _idle: &mut Idle) -> bool {
        true
    }

    fn announce(&self) -> u32 {
        self.bell.announce().0
    }

    fn block(&self, ticket: u32) {
        let held = self.futex.0.lock().unwrap();
        if self.bell.word().load(Ordering::Relaxed) == ticket {
            drop(self.futex.1.wait(held));
        }
    }

    fn rouse(&self) {
        if self.bell.ring() {
            let _held = self.futex.0.lock();
            self.futex.1.notify_all();
        }
    }

    fn wake_helper(&self) -> bool {
        self.will_help.store(true, Ordering::Relaxed);
        true
    }

    fn yield_now(&self) {
        thread::yield_now();
    }

    fn thread(&self) -> usize {
        loom::thread_local!(static PLACE: Box<u8> = Box::new(0));
        PLACE.with(|place| core::ptr::from_ref(&**place).addr())
    }
}

// SAFETY: under loom a rank's half of the barrier is a full fence too.
unsafe impl Helper for Sleeper {
    fn barrier(&self) -> bool {
        fence(Ordering::SeqCst);
        true
    }

    fn announce(&self) -> bool {
        self.wake_helper()
    }
}

impl Shell for Sleeper {
    type Transport = SharedMemory<Rc<Node>>;
    type Waiter = Self;
    type Probe = NoProbe;
}

/// A runtime does not fit on the stack that loom gives a thread.
fn spawn<R: Send + 'static>(run: impl FnOnce() -> R + Send + 'static) -> JoinHandle<R> {
    thread::Builder::new().stack_size(1 << 20).spawn(run).unwrap()
}

/// All of loom's threads run on one real thread.
struct Shared<T>(Rc<T>);

// SAFETY: as above.
unsafe impl<T> Send for Shared<T> {}

/// Runs `rank` beside `other` on a job of one rank that `prepare` has seen first, and then `check`.
fn beside<T: Default + 'static, R: Send + 'static>(
    prepare: fn(&Runtime<Sleeper>),
    threads: (fn(&Runtime<Sleeper>, &T), fn(&Runtime<Sleeper>, &T) -> R),
    check: fn(&Runtime<Sleeper>, R),
) {
    let prepare = move |runtime: &_| (prepare(runtime), T::default()).1;
    beside_with(prepare, threads, move |runtime, _, result| check(runtime, result));
}

/// The same, where `prepare` makes what the threads share.
fn beside_with<T: 'static, R: Send + 'static>(
    prepare: impl Fn(&Runtime<Sleeper>) -> T + Copy + Send + Sync + 'static,
    (rank, other): (fn(&Runtime<Sleeper>, &T), fn(&Runtime<Sleeper>, &T) -> R),
    check: impl Fn(&Runtime<Sleeper>, &T, R) + Copy + Send + Sync + 'static,
) {
    let run = move || {
        let ([Rank { end, _storage }], mut settings) = (node(8, 1), Settings::default());
        let pools = &mut settings.memory;
        (pools.max_requests, pools.max_envelopes) = (8, 1);
        (pools.eager_memory, pools.scratch_memory, pools.object_memory) = (4096, 0, 8192);
        let storage = Box::new_uninit_slice(Runtime::<Sleeper>::storage_bytes(pools, 1));
        let (seat, storage) = (Seat::new(0, 1), Region::new(Box::leak(storage)));
        let runtime = Runtime::new(&seat, &settings, storage, end, Sleeper::default(), NoProbe);
        let runtime = runtime.unwrap();
        let shared = prepare(&runtime);
        let own = Rc::new((runtime, shared));
        let shared = Shared(own.clone());
        let other = spawn(move || {
            let Shared(shared) = { shared };
            other(&shared.0, &shared.1)
        });
        rank(&own.0, &own.1);
        check(&own.0, &own.1, other.join().unwrap());
    };
    model(3, move || spawn(run).join().unwrap());
}

/// `MPI_Grequest_complete` sets a flag and rouses, while another thread waits for the flag.
#[test]
fn a_rouse_wakes_a_thread_that_waits_for_a_flag() {
    let wait = |runtime: &Runtime<_>, flag: &AtomicBool| {
        runtime.wait_until(|| flag.load(Ordering::Acquire).then_some(())).unwrap()
    };
    let complete = |runtime: &Runtime<_>, flag: &AtomicBool| {
        flag.store(true, Ordering::Release);
        runtime.rouse();
    };
    beside(|_| {}, (wait, complete), |_, ()| {});
}

/// The cell stands for the engine, and loom fails if two accesses to it are not ordered.
#[test]
fn a_rank_and_its_helper_take_turns_at_the_engine() {
    let call = |runtime: &Runtime<Sleeper>, engine: &UnsafeCell<()>| {
        runtime.guard.enter_plain(|_| engine.with_mut(|_| ()));
        runtime.enter(|_| Ok(engine.with_mut(|_| ()))).unwrap();
    };
    let help = |runtime: &Runtime<Sleeper>, engine: &UnsafeCell<()>| {
        for _ in 0..2 {
            runtime.guard.enter_as_helper(&runtime.waiter, |_| engine.with_mut(|_| ()));
        }
    };
    beside(|_| {}, (call, help), |_, ()| {});
    beside(Runtime::allow_threads_between_calls, (call, help), |_, ()| {});
}

fn post_receive(runtime: &Runtime<Sleeper>) {
    // SAFETY: the buffer is empty.
    unsafe { runtime.irecv(runtime.world(), None, None, &Buffer::EMPTY) }.unwrap();
}

fn help(runtime: &Runtime<Sleeper>, _: &()) -> Rest {
    // SAFETY: one thread at a time calls it.
    unsafe { runtime.help(&runtime.waiter) }
}

fn comes_back(runtime: &Runtime<Sleeper>, rest: Rest) {
    assert!(rest == Rest::Briefly || runtime.waiter.will_help.load(Ordering::Relaxed));
}

#[test]
fn a_helper_does_not_park_past_new_work() {
    let watch =
        |runtime: &Runtime<_>| runtime.presence.helper.store(state::WATCHING, Ordering::Relaxed);
    beside(watch, (|runtime, ()| post_receive(runtime), help), comes_back);
}

#[test]
fn a_helper_does_not_doze_past_the_end_of_a_wait() {
    let wait = |runtime: &Runtime<_>| {
        post_receive(runtime);
        runtime.count_polls(Presence::POLL + Presence::WAITER);
        assert_eq!(help(runtime, &()), Rest::Briefly);
        runtime.waiter.will_help.store(false, Ordering::Relaxed);
    };
    beside(wait, (|runtime, ()| runtime.end_wait(), help), comes_back);
}

/// A send of two empty partitions that its receiver has cleared, under the lock for threads.
fn cleared_send(runtime: &Runtime<Sleeper>) -> Request<Sleeper> {
    let [_receive, send] = [Partitioned::receive, Partitioned::send].map(|make| {
        // SAFETY: the buffer is empty.
        let kind = unsafe { make(runtime, runtime.world(), Some((0, Tag(0))), (Buffer::EMPTY, 2)) };
        let request = Request::new(runtime, kind.unwrap()).unwrap();
        request.start(runtime).map(|()| request).unwrap()
    });
    runtime.progress().unwrap();
    runtime.allow_threads_between_calls();
    send
}

fn mark_ready<const FIRST: i64, const LAST: i64>(
    runtime: &Runtime<Sleeper>,
    send: &Request<Sleeper>,
) {
    send.mark_ready(runtime, [FIRST..=LAST].into_iter()).unwrap();
}

/// Nobody polls afterwards, so the send is complete only if one of the two threads has sent all of it.
#[test]
fn partitions_leave_whoever_has_the_lock() {
    let others: [fn(&Runtime<Sleeper>, &Request<Sleeper>); 2] = [
        |runtime, _| runtime.inspect(|_| Ok(())).unwrap(),
        |runtime, _| _ = runtime.guard.enter_as_helper(&runtime.waiter, |_| ()),
    ];
    // A look under the lock would itself send what was left behind, but only after it has looked.
    let has_left = |runtime: &Runtime<_>, send: &Request<_>, ()| {
        assert!(runtime.inspect(|engine| Ok(!engine.messages.sends_partitions())).unwrap());
        assert!(send.is_complete(runtime).unwrap());
    };
    for other in others {
        beside_with(cleared_send, (mark_ready::<0, 1>, other), has_left);
    }
    beside_with(cleared_send, (mark_ready::<0, 0>, mark_ready::<1, 1>), has_left);
}
