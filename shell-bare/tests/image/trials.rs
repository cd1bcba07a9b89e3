//! The image behind the tests of the kernel itself. Its argument says what to try.
#![cfg_attr(not(test), no_std, no_main)]

use core::arch::asm;
use core::fmt;
use core::hint::{black_box, spin_loop};
use core::sync::atomic::{AtomicBool, Ordering};

use rondo_bare::{Collectives, Hardware, Result, Tag, World, println};

rondo_bare::entry!(main);

fn main(world: &World) -> Result {
    let mut arguments = world.args();
    match arguments.next().ok_or("say what to try")? {
        "copies" => copies(world)?,
        "single-copy" => single_copy(world)?,
        "sockets" => {
            let socket = world.split_by(Hardware::Socket)?.ok_or("CPUID shows no socket")?;
            println!(
                "rank {} is {} of {} on its socket",
                world.rank(),
                socket.rank(),
                socket.size()
            );
        }
        _ if world.rank() != world.size() - 1 => {}
        "echo" => arguments.for_each(|argument| println!("[{argument}]")),
        "address" => println!("in GiB {}", world.take::<u8>(1)?.as_ptr().addr() >> 30),
        "second" => {
            let end = world.elapsed() + core::time::Duration::from_secs(1);
            while world.elapsed() < end {
                spin_loop();
            }
        }
        "panic" => panic!("as it was told to"),
        "panic-while-printing" => println!("half {}", fmt::from_fn(|_| panic!("in a Display"))),
        "error" => world.send(&[0u8], world.size(), Tag(0))?,
        "abort" => world.abort(42),
        "greed" => drop(world.take::<u64>(usize::MAX / 4)?),
        "overflow" => drop(recurse(0)),
        // SAFETY: it faults, and the handler does not return.
        "null" => unsafe { asm!("mov byte ptr [8], 0") },
        // SAFETY: as above.
        "opcode" => unsafe { asm!("ud2") },
        // SAFETY: as above.
        "protection" => unsafe { asm!("mov ds, {:x}", in(reg) 0x1230) },
        // SAFETY: with no table of handlers, the fault resets the machine.
        "reset" => unsafe { asm!("lidt [{}]", "ud2", in(reg) &[0u16; 5]) },
        "hang" => drop(world.recv(&mut [0u8], None, None)?),
        _ => return Err("there is no such trial".into()),
    }
    Ok(())
}

fn recurse(depth: u32) -> u32 {
    let frame = black_box([depth; 3000]);
    if frame[0] == u32::MAX { 0 } else { recurse(depth + 1) ^ black_box(&frame)[1] }
}

/// The kernel's own `memmove`, `memset` and `memcmp`, at each overlap and around each threshold.
fn copies(world: &World) -> Result {
    let (bytes, original) = (world.take::<u8>(300)?, |at: usize| (at % 251) as u8);
    for len in (0..20).chain(254..267) {
        for (from, to) in (0..10).flat_map(|from| (0..10).map(move |to| (from, to))) {
            let holds = |bytes: &[u8], inside: &dyn Fn(usize) -> u8| {
                let expected =
                    |at| if (to..to + len).contains(&at) { inside(at) } else { original(at) };
                (0..bytes.len()).all(|at| bytes[at] == expected(at))
            };
            (0..bytes.len()).for_each(|at| bytes[at] = original(at));
            let order = black_box(&bytes[from..][..len]).cmp(&bytes[to..][..len]);
            assert_eq!(order, (from * len).cmp(&(to * len)));
            black_box(&mut *bytes).copy_within(from..from + len, to);
            assert!(holds(bytes, &|at| original(at - to + from)), "{len} from {from} to {to}");
            black_box(&mut bytes[to..][..len]).fill(0xfe);
            assert!(holds(bytes, &|_| 0xfe), "{len} at {to}");
        }
    }
    Ok(())
}

/// Rank 1 receives more than the ring holds while rank 0 stays out of the library.
fn single_copy(world: &World) -> Result {
    static RECEIVED: AtomicBool = AtomicBool::new(false);
    let data = world.take::<u32>(1 << 20)?;
    if world.rank() == 0 {
        data.fill(7);
        world.scope(|scope| {
            scope.send(data, 1, Tag(0))?;
            while !RECEIVED.load(Ordering::Relaxed) {
                spin_loop();
            }
            Ok(())
        })?;
    } else if world.rank() == 1 {
        world.recv(data, 0, Tag(0))?;
        assert!(data.iter().all(|&word| word == 7));
        RECEIVED.store(true, Ordering::Relaxed);
    }
    Ok(world.barrier()?)
}
