//! Bad arguments, absurd settings and full pools give errors, and never a panic.

use arbitrary::{Result, Unstructured};
use rondo_core::runtime::{Buffer, MessageId, RequestId, Root, Runtime, Seat};
use rondo_core::schedule::Collective;
use rondo_core::seam::{Arrival, Header, Limits, NoProbe, Shell, Spin, Transport};
use rondo_core::settings::Settings;
use rondo_core::store::Region;
use rondo_core::{Collectives, Comm, Error, Sum, Tag};
use rondo_sim::job::Setup;

use crate::collective::{self, Prepared};
use crate::serial::Case;
use crate::setup::start;

/// A transport with the widest limits, and no room.
struct Void;

// SAFETY: it hands out no pointer.
unsafe impl Transport for Void {
    fn limits(&self, _peer: u32) -> Limits {
        Limits::new(u64::MAX, usize::MAX, Some(0))
    }

    fn send(&mut self, _: u32, _: Header, _: usize, _: impl FnOnce(*mut u8)) -> bool {
        false
    }

    fn receive(&mut self) -> Option<Arrival> {
        None
    }

    fn release(&mut self, _arrival: &Arrival) {}
}

impl Shell for Void {
    type Transport = Self;
    type Waiter = Spin;
    type Probe = NoProbe;
}

fn begin(seat: Seat, bytes: usize, change: impl Fn(&mut Settings)) -> Option<Error> {
    let mut settings = Setup::new(1).settings;
    change(&mut settings);
    let storage = Region::new(Box::leak(Box::new_uninit_slice(bytes)));
    Runtime::<Void>::new(&seat, &settings, storage, Void, Spin, NoProbe).err()
}

#[test]
fn a_runtime_takes_the_storage_that_it_states() {
    let (seat, memory) = (Seat::new(2, 3), Setup::new(1).settings.memory);
    let needed = Runtime::<Void>::storage_bytes(&memory, 3);
    assert_eq!(begin(seat, needed, |_| {}), None);
    for bytes in [0, 1, needed - 1000] {
        assert_eq!(begin(seat, bytes, |_| {}), Some(Error::NoStorage { needed: needed as u64 }));
    }
}

#[test]
fn absurd_seats_and_pools_are_refused() {
    for (rank, size) in [(0, 0), (3, 3), (0, u32::MAX)] {
        assert!(matches!(begin(Seat::new(rank, size), 0, |_| {}), Some(Error::Rank { .. })));
    }
    let changes: [fn(&mut Settings); 6] = [
        |settings| settings.memory.max_requests = u32::MAX,
        |settings| settings.memory.max_envelopes = u32::MAX,
        |settings| settings.memory.eager_memory = u64::MAX,
        |settings| settings.memory.eager_memory = 1 << 63,
        |settings| settings.memory.scratch_memory = u64::MAX,
        |settings| settings.memory.object_memory = u64::MAX,
    ];
    for change in changes {
        assert!(matches!(begin(Seat::new(0, 2), 16 << 20, change), Some(Error::NoStorage { .. })));
    }
    let no_objects = |settings: &mut Settings| settings.memory.object_memory = 0;
    assert!(matches!(begin(Seat::new(0, 2), 16 << 20, no_objects), Some(Error::NoMemory(_))));
}

#[test]
fn bad_arguments_are_named() {
    let job = start(&Setup::new(2), 0);
    let runtime = &job.ranks()[0];
    let (world, mut data) = (Comm::world(runtime), [0; 3]);
    assert_eq!(world.send(&data, 2, Tag(0)), Err(Error::Rank { rank: 2, size: 2 }));
    assert_eq!(world.send(&data, 1, Tag(u32::MAX)), Err(Error::Tag(u32::MAX)));
    assert_eq!(world.recv(&mut data, u32::MAX, None), Err(Error::Rank { rank: u32::MAX, size: 2 }));
    assert_eq!(world.bcast(&mut data, 2), Err(Error::Root { root: 2, size: 2 }));
    assert_eq!(world.allreduce(&[1], &mut data, Sum), Err(Error::Length { given: 3, needed: 1 }));
    for bits in [1, 1 << 24, u32::MAX] {
        let request = RequestId::from_bits(bits);
        assert_eq!(runtime.wait(request), Err(Error::Stale));
        assert_eq!(runtime.cancel(request).or(runtime.detach(request)), Err(Error::Stale));
        // SAFETY: the buffer is empty.
        let receive = unsafe { runtime.imrecv(MessageId::from_bits(bits), &Buffer::EMPTY) };
        assert_eq!(receive, Err(Error::Stale));
    }
}

/// Ranks that disagree about a collective, with tiny pools and with settings that no parser would
/// let through. They may fail or hang, but not panic or write outside their buffers.
pub fn check(input: &mut Unstructured) -> Result<()> {
    let mut setup = collective::job(input)?;
    setup.ranks = setup.ranks.min(9);
    let Settings { memory, collectives, .. } = &mut setup.settings;
    memory.max_requests = *input.choose(&[100, 100, 0, 1, 3])?;
    memory.max_envelopes = *input.choose(&[100, 100, 0, 2])?;
    memory.scratch_memory = *input.choose(&[1 << 20, 1 << 20, 0, 4000])?;
    if input.ratio(1, 3)? {
        let (size, factor) = *input.choose(&[(0, 0), (1, 1), (u64::MAX, u32::MAX)])?;
        (collectives.segment_size, collectives.shmem_segment) = (size, size);
        (collectives.reduce_segment, collectives.zero_copy_factor) = (Some(size), factor);
        (collectives.knomial_inter_factor, collectives.knomial_intra_factor) =
            (Some(factor), Some(factor));
    }
    let job = start(&setup, input.arbitrary()?);
    let collective = *input.choose(Collective::ALL)?;
    let (case, mut calls) = (Case::choose(input, collective)?, Vec::new());
    for runtime in job.ranks() {
        let case = if input.ratio(1, 4)? { Case::choose(input, collective)? } else { case };
        let operation =
            &mut calls.push_mut(Prepared::new(runtime, runtime.world(), case)).operation;
        match input.int_in_range(0..=15)? {
            0 => operation.bytes = input.int_in_range(0..=5000)?,
            1 => {
                operation.root = *input.choose(&[Root::Here, Root::Beside, Root::Rank(u32::MAX)])?
            }
            2 => operation.in_place ^= true,
            3 => operation.reduction = None,
            4 => operation.collective = *input.choose(Collective::ALL)?,
            _ => {}
        }
        // SAFETY: the buffers are kept until the job is no longer used.
        _ = unsafe { runtime.icollective(runtime.world(), operation) };
    }
    _ = job.settle(|_| true);
    calls.iter().for_each(Prepared::check_guards);
    Ok(())
}
