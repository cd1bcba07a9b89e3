//! A whole MPI runtime of one's own: a thread for each rank, static storage, and a transport of
//! locked queues. Matching, protocols and collectives all come from the core.

use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::sync::Mutex;
use std::thread;

use rondo_core::runtime::{Runtime, Seat};
use rondo_core::seam::{Arrival, Header, Idle, Limits, NoProbe, Shell, Transport, Waiter};
use rondo_core::settings::Settings;
use rondo_core::store::Region;
use rondo_core::{Collectives, Comm, Error, Sum, Tag};

const RANKS: usize = 4;
const FRAGMENT: usize = 256;
const INBOX_PACKETS: usize = 32;

struct Packet {
    peer: u32,
    header: Header,
    payload: Vec<u8>,
}

type Inboxes = [Mutex<VecDeque<Packet>>; RANKS];

struct Queues {
    rank: u32,
    inboxes: &'static Inboxes,
    /// The packet that the engine is reading.
    lent: Option<Packet>,
}

// SAFETY: a slot is as long as was asked, and a payload is kept until its release.
unsafe impl Transport for Queues {
    fn limits(&self, _peer: u32) -> Limits {
        Limits::new(1024, FRAGMENT, None)
    }

    fn send(&mut self, peer: u32, header: Header, len: usize, fill: impl FnOnce(*mut u8)) -> bool {
        let mut inbox = self.inboxes[peer as usize].lock().unwrap();
        let has_room = inbox.len() < INBOX_PACKETS;
        if has_room {
            let mut payload = vec![0; len];
            fill(payload.as_mut_ptr());
            inbox.push_back(Packet { peer: self.rank, header, payload });
        }
        has_room
    }

    fn receive(&mut self) -> Option<Arrival> {
        self.lent = self.inboxes[self.rank as usize].lock().unwrap().pop_front();
        let Packet { peer, header, ref payload } = *self.lent.as_ref()?;
        Some(Arrival { peer, header, payload: payload.as_ptr(), len: payload.len() })
    }

    fn release(&mut self, _arrival: &Arrival) {
        self.lent = None;
    }
}

struct Threads;

impl Waiter for Threads {
    fn pause(&self, _idle: &mut Idle) -> bool {
        thread::yield_now();
        false
    }
}

impl Shell for Threads {
    type Transport = Queues;
    type Waiter = Self;
    type Probe = NoProbe;
}

fn rank_main(queues: Queues, storage: Region) -> Result<(), Error> {
    let mut settings = Settings::default();
    let pools = &mut settings.memory;
    (pools.max_requests, pools.max_envelopes) = (64, 64);
    (pools.eager_memory, pools.scratch_memory, pools.object_memory) = (8 << 10, 16 << 10, 4 << 10);
    let seat = Seat::new(queues.rank, RANKS as u32);
    let runtime = Runtime::<Threads>::new(&seat, &settings, storage, queues, Threads, NoProbe)?;

    let world = Comm::world(&runtime);
    let (rank, size) = (world.rank(), world.size());
    let (left, right) = ((rank + size - 1) % size, (rank + 1) % size);
    let (mut halo, mut total) = ([0; 1000], [0; 1000]);
    world.sendrecv(&[rank; 1000], right, &mut halo, left, Tag(0))?;
    world.allreduce(&halo, &mut total, Sum)?;
    assert_eq!((halo, total), ([left; 1000], [(0..size).sum(); 1000]));
    println!("rank {rank} heard from rank {left}, and all the ranks add up to {}", total[0]);
    runtime.finish()
}

fn main() {
    static INBOXES: Inboxes = [const { Mutex::new(VecDeque::new()) }; RANKS];
    static mut STORAGE: [[MaybeUninit<u8>; 160 << 10]; RANKS] = [[MaybeUninit::uninit(); _]; _];
    let storage = &raw mut STORAGE;
    // SAFETY: `main` runs once, and nothing else names the storage.
    let parts = unsafe { &mut *storage };
    thread::scope(|scope| {
        for (rank, part) in (0..).zip(parts) {
            let (queues, storage) =
                (Queues { rank, inboxes: &INBOXES, lent: None }, Region::new(part));
            scope.spawn(|| rank_main(queues, storage).unwrap());
        }
    });
}

#[test]
fn the_transport_conforms_and_the_job_runs() {
    let inboxes: &Inboxes = Box::leak(Box::default());
    let mut ends = [0, 1, 2].map(|rank| Queues { rank, inboxes, lent: None });
    rondo_sim::conformance::check(&mut ends, std::time::Duration::from_secs(10)).unwrap();
    main();
}
