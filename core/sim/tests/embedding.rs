//! What docs/embedding.md promises about storage and full pools.

use std::collections::VecDeque;

use rondo_core::grid::Axis;
use rondo_core::runtime::{Runtime, Seat};
use rondo_core::schedule::Plan;
use rondo_core::seam::{Arrival, Header, Limits, NoProbe, Shell, Spin, Transport};
use rondo_core::settings::{Memory, Settings};
use rondo_core::shm::{Layout, OneAddressSpace, SharedMemory};
use rondo_core::store::Region;
use rondo_core::{Collectives, Comm, Error, InPlace, Neighborhood, Sum, Tag};

/// The transport of a rank that is alone.
#[derive(Default)]
struct Echo(VecDeque<(Header, Vec<u8>)>);

// SAFETY: a slot is as long as was asked, and a payload stays queued until its release.
unsafe impl Transport for Echo {
    fn limits(&self, _peer: u32) -> Limits {
        Limits::new(256, 128, None)
    }

    fn send(&mut self, _: u32, header: Header, len: usize, fill: impl FnOnce(*mut u8)) -> bool {
        fill(self.0.push_back_mut((header, vec![0; len])).1.as_mut_ptr());
        true
    }

    fn receive(&mut self) -> Option<Arrival> {
        let (header, payload) = self.0.front()?;
        Some(Arrival { peer: 0, header: *header, payload: payload.as_ptr(), len: payload.len() })
    }

    fn release(&mut self, _arrival: &Arrival) {
        self.0.pop_front();
    }
}

impl Shell for Echo {
    type Transport = Self;
    type Waiter = Spin;
    type Probe = NoProbe;
}

/// The pools of the example `own_runtime`, and a change.
fn pools(change: impl FnOnce(&mut Memory)) -> Settings {
    let mut settings = Settings::default();
    let pools = &mut settings.memory;
    (pools.max_requests, pools.max_envelopes) = (64, 64);
    (pools.eager_memory, pools.scratch_memory, pools.object_memory) = (8 << 10, 16 << 10, 4 << 10);
    change(pools);
    settings
}

fn start(seat: &Seat, settings: &Settings) -> Result<Runtime<Echo>, Error> {
    let bytes = Runtime::<Echo>::storage_bytes(&settings.memory, seat.size);
    let storage = Region::new(Box::leak(Box::new_uninit_slice(bytes)));
    Runtime::new(seat, settings, storage, Echo::default(), Spin, NoProbe)
}

#[test]
fn the_figures_of_the_manual_are_close_upper_bounds() {
    let bytes = |ranks, change: fn(&mut Memory)| {
        Runtime::<Echo>::storage_bytes(&pools(change).memory, ranks)
    };
    let base = bytes(4, |_| {});
    let mut no_scratch = pools(|pools| (pools.scratch_memory, pools.eager_memory) = (0, 0));
    no_scratch.collectives.replay_limit = None;
    let runtime = start(&Seat::new(0, 1), &no_scratch).unwrap();
    let Err(Error::NoScratch(run)) = Comm::world(&runtime).scope(|on| on.barrier().map(drop))
    else {
        panic!("a collective runs with no scratch");
    };
    let layout = Layout::new(4, &Settings::default().protocol).unwrap();
    let figures = [
        ("a rank", (bytes(1280, |_| {}) - bytes(256, |_| {})) / 1024, 208),
        ("the recordings of 256 ranks", bytes(256, |_| {}) - base - 252 * 208, 490 << 10),
        ("a request", (bytes(4, |pools| pools.max_requests = 4096) - base) / 4032, 256),
        ("an envelope", (bytes(4, |pools| pools.max_envelopes = 4096) - base) / 4032, 160),
        ("a collective", run as usize, 4 << 10),
        ("the example", base, 160 << 10),
        ("the rings of four ranks", layout.bytes(), 4300 << 10),
        ("an end of them", SharedMemory::<OneAddressSpace>::storage_bytes(&layout), 3 << 10),
    ];
    let holds = figures.iter().all(|(_, found, stated)| (stated / 2..=*stated).contains(found));
    assert!(holds, "update docs/embedding.md and this test: {figures:?}");
}

fn program(world: &Comm<Echo>) -> Result<(), Error> {
    let copy = world.dup()?.split(0, 0)?.of_ranks(&[0], Tag(0))?.unwrap();
    let ring = copy.cartesian(&[Axis::periodic(1)], true)?.unwrap().slice(&[true])?;
    let (input, mut output, mut halo, mut sum) = ([3; 500], [0; 500], [0; 2], [[5], [0]]);
    ring.scope(|scope| {
        scope.recv(&mut output, 0, Tag(1))?;
        scope.send(&input, 0, Tag(1)).map(drop)
    })?;
    ring.neighbor_alltoall(&[1, 2], &mut halo)?;
    ring.allgatherv(InPlace, &mut halo, &[2])?;
    let algorithms = Settings::default().collectives;
    let own = ring.with_schedule(|call| Plan::select(call, &algorithms));
    own.alltoallv(&[2], &[1], &mut sum[1], &[1])?;
    assert_eq!(sum[1], [2]);
    let [mine, all] = &mut sum;
    ring.persistent(mine, all, |on, mine, all| on.reduce_scatter(mine, all, &[1], Sum))?.run()?;
    assert_eq!((output, halo, sum), (input, [2, 1], [[5]; 2]));
    Ok(())
}

#[test]
fn a_pool_of_any_size_gives_the_result_or_an_error_that_names_it() {
    type Resize = fn(&mut Memory, u32);
    let sweeps: [(&str, Resize); 4] = [
        ("max_requests", |pools, nth| pools.max_requests = nth),
        ("max_envelopes", |pools, nth| pools.max_envelopes = nth),
        ("scratch_memory", |it, nth| {
            (it.scratch_memory, it.eager_memory) = (64 * u64::from(nth), 0)
        }),
        ("object_memory", |pools, nth| pools.object_memory = 64 * u64::from(nth)),
    ];
    for (name, resize) in sweeps {
        let outcome = |nth| {
            let mut settings = pools(|pools| pools.object_memory = 5 << 10);
            resize(&mut settings.memory, nth);
            let runtime = start(&Seat::new(0, 1), &settings)?;
            program(&Comm::world(&runtime)).and_then(|()| runtime.finish())
        };
        for error in (0..200).filter_map(|nth| outcome(nth).err()) {
            assert!(error.to_string().contains(name), "short of {name}: {error}");
        }
        assert_eq!(outcome(200), Ok(()), "{name}");
    }
}

/// No group or map of nodes here would fit with a word for each member.
#[test]
fn regular_groups_of_a_large_job_fit_a_small_heap() {
    const RANKS: u32 = 100_000;
    for placement in [|rank| rank / 256, |rank| rank % 391] {
        let (mut seat, nodes) = (Seat::new(0, RANKS), Vec::from_iter((0..RANKS).map(placement)));
        seat.nodes = &nodes;
        let runtime = start(&seat, &pools(|pools| pools.object_memory = 4 << 10)).unwrap();
        let (all, heap) = (runtime.world().group(), runtime.heap());
        let plane = all.include(heap, (0..RANKS).filter(|rank| rank / 50 % 50 == 7)).unwrap();
        let odd = all.include(heap, (1..RANKS).step_by(2).rev()).unwrap();
        let both = plane.intersection(heap, &odd).unwrap();
        assert_eq!([plane.size(), both.size()], [2000, 1000]);
        assert_eq!(both.translate(25, &odd), Ok(Some((RANKS - 1 - 2851) / 2)));
        assert_eq!(runtime.node_of(RANKS - 1), nodes[RANKS as usize - 1]);
    }
}

#[test]
fn a_seat_has_a_node_for_each_rank_or_for_none() {
    let outcome = |nodes| {
        let mut seat = Seat::new(0, 3);
        seat.nodes = nodes;
        let runtime = start(&seat, &pools(|_| {}))?;
        runtime.map_to_grid(runtime.world(), &[Axis::open(3)]).map(drop)
    };
    assert_eq!(outcome(&[]), Ok(()));
    assert_eq!(outcome(&[7, u32::MAX, 7]), Ok(()));
    assert_eq!(outcome(&[0, 1]), Err(Error::NodeList(2)));
    assert_eq!(outcome(&[0, 1, 2, 3]), Err(Error::NodeList(4)));
}
