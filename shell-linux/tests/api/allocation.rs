//! Nothing on the way of a message touches the global allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use rondo::{Collectives, Sum, Tag};

use crate::schedules::Pass;

struct Counting;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

// SAFETY: it forwards to the system's allocator. `realloc` and `alloc_zeroed` go through `alloc`.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn sends_receives_and_collectives_allocate_nothing() {
    rondo::test::run(3, |world| {
        let (right, left) = ((world.rank() + 1) % 3, (world.rank() + 2) % 3);
        // The first receive that is left behind starts the helper's thread, which does allocate.
        let mut first = [0u8];
        world.scope(|scope| {
            scope.recv(&mut first, left, Tag(2))?;
            world.barrier()?;
            world.send(&[0u8], right, Tag(2))
        })?;
        let before = ALLOCATIONS.get();
        let (input, mut output) = (vec![1u64; 3 << 16], vec![0u64; 3 << 16]);
        assert_eq!(ALLOCATIONS.get(), before + 2, "the allocator counts");

        for len in [1, 500, 5000, 1 << 16].into_iter().cycle().take(40) {
            let (input, output) = (&input[..3 * len], &mut output[..3 * len]);
            world.sendrecv(input, right, output, left, Tag(0))?;
            world.scope(|scope| {
                scope.ssend(input, right, Tag(1))?;
                world.barrier()?;
                scope.recv(output, rondo::ANY_SOURCE, Tag(1)).map(drop)
            })?;
            world.bcast(output, 1)?;
            world.allreduce(input, output, Sum)?;
            world.scope(|scope| scope.scan(input, output, &|a: u64, b: u64| a * b).map(drop))?;
            world.with_schedule(|_| Pass::default()).allreduce(input, output, Sum)?;
            world.alltoallv(input, &[len; 3], output, &[len; 3])?;
            world.allgather(&input[..len], output)?;
        }
        // A rank that waits for long answers the launcher's looks for a deadlock.
        for late in 0..2 {
            if world.rank() == late {
                std::thread::sleep(std::time::Duration::from_millis(500));
            }
            world.barrier()?;
        }
        assert_eq!(ALLOCATIONS.get(), before + 2);
        Ok(())
    });
}
