//! Safe code cannot make the engine, or its transport, use a buffer whose borrow has ended.

use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use rondo_core::runtime::{Buffer, RequestId, SendMode};
use rondo_core::seam::Transport;
use rondo_core::{Collectives, Comm, Error, Sum, Tag};
use rondo_sim::job::{Abilities, Setup, Simulation, Wire};

use crate::setup::start;

#[test]
fn the_request_of_a_scope_cannot_be_detached() {
    rondo_sim::run(1, |world| {
        let (runtime, mut data) = (world.raw().0, [0u8]);
        world.scope(|scope| {
            scope.recv(&mut data, 0, Tag(0))?;
            // The only request has the first place of the pool, in some generation.
            let answers =
                [0, 1, 2, 3].map(|age| runtime.detach(RequestId::from_bits(age << 24 | 1)));
            let refusals = answers.map(|answer| answer.unwrap_err().to_string());
            assert_eq!(refusals.iter().filter(|text| text.contains("scope")).count(), 1);
            world.send(&[7u8], 0, Tag(0))
        })?;
        assert_eq!(data, [7]);
        Ok(())
    });
}

/// Two ranks whose every large message is a read that goes on until the network's next tick.
fn with_reads() -> Simulation {
    let (mut setup, mut abilities) = (Setup::new(2), Abilities::default());
    (abilities.done, abilities.mapped) = (false, false);
    (abilities.failures, abilities.uneven, abilities.postpone) = (false, false, false);
    setup.wire = Wire::Network(abilities);
    (setup.settings.protocol.eager_limit, setup.settings.protocol.single_copy_min) = (64, Some(0));
    start(&setup, 0)
}

/// Runs `body` in a process of its own, which must abort.
fn aborts(body: impl FnOnce()) {
    const INSIDE: &str = "_RONDO_MEANT_TO_ABORT";
    if std::env::var_os(INSIDE).is_some() {
        return drop(catch_unwind(AssertUnwindSafe(body)));
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]);
    let output = child.env(INSIDE, "1").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(said.contains("on purpose") && said.contains("direct transfer"), "{said}");
    assert_eq!(output.status.signal(), Some(6));
}

static LARGE: [u8; 1000] = [1; _];

fn request_to_send(job: &Simulation, from: usize) {
    let (runtime, data) = (&job.ranks()[from], Buffer::contiguous(LARGE.as_ptr(), 1000));
    let to = 1 - from as u32;
    // SAFETY: the buffer is a constant.
    unsafe { runtime.isend(runtime.world(), to, Tag(0), &data, SendMode::Standard) }.unwrap();
}

/// Rank 0 reduces with a closure that panics, and before that may have begun to read a message.
fn panic_in_a_reduction(job: &Simulation) {
    let [ours, theirs] = [0, 1].map(|rank| Comm::world(&job.ranks()[rank]));
    let (mut data, mut results) = ([0u8; 1000], [[0u8]; 2]);
    let [own, other] = &mut results;
    let fails = |_: u8, _: u8| -> u8 { panic!("on purpose") };
    _ = theirs.scope(|peer| {
        peer.reduce(&[1u8], other, Sum, 0)?;
        ours.scope(|scope| {
            scope.recv(&mut data, 1, Tag(0))?;
            let mut reduction = scope.reduce(&[1u8], own, &fails, 0)?;
            while job.tick() {}
            reduction.test()
        })
    });
}

#[test]
fn a_reduction_that_panics_during_a_read_aborts() {
    aborts(|| {
        let job = with_reads();
        request_to_send(&job, 1);
        panic_in_a_reduction(&job);
    });
}

#[test]
fn a_panic_while_a_buffer_is_exposed_aborts() {
    aborts(|| {
        let job = with_reads();
        request_to_send(&job, 0);
        _ = job.ranks()[0].with_transport(|_| panic!("on purpose"));
    });
}

#[test]
fn with_no_transfer_a_panic_unwinds_and_stops_the_engine() {
    let job = with_reads();
    assert!(catch_unwind(AssertUnwindSafe(|| panic_in_a_reduction(&job))).is_err());
    assert_eq!(job.ranks()[0].progress(), Err(Error::Reentered));
}

#[test]
fn a_lent_transport_moves_no_packet() {
    let job = start(&Setup::new(2), 0);
    let runtime = &job.ranks()[0];
    assert!(runtime.with_transport(|it| it.limits(1)).unwrap().fragment >= 64);
    Comm::world(runtime).send(&[1u8], 1, Tag(0)).unwrap();
    let forge = || runtime.with_transport(|it| it.send(1, [0, 0], 0, |_| {}));
    assert!(catch_unwind(AssertUnwindSafe(forge)).is_err());
    assert_eq!(job.in_flight().len(), 1);
}
