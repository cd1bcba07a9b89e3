//! Derived elements. The simulator cuts their messages at any byte.

use std::fmt::Debug;
use std::marker::PhantomData;
use std::mem::{MaybeUninit, offset_of};

use rondo::test::{Test, run};
use rondo::{Collectives, Commutative, Element, Error, InPlace, Max, Op, Sum, Tag, Transfer};

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(u8)]
enum Kind {
    Ion = 3,
    Electron = 7,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Particle {
    is_alive: bool,
    mass: u64,
    kind: Kind,
    flags: [bool; 2],
    id: u16,
}

const SIZE: usize = 24;

fn particle(id: usize) -> Particle {
    let kind = if id % 5 < 2 { Kind::Ion } else { Kind::Electron };
    let flags = [id % 3 == 1, id % 7 > 2];
    Particle {
        is_alive: id % 2 == 1,
        mass: id as u64 * 0x0102_0304_0506,
        kind,
        flags,
        id: id as u16,
    }
}

/// What a particle must travel as.
fn packed(it: &Particle) -> [u8; SIZE] {
    let mut bytes = [0; SIZE];
    bytes[8..16].copy_from_slice(&it.mass.to_ne_bytes());
    bytes[20..22].copy_from_slice(&it.id.to_ne_bytes());
    (bytes[0], bytes[16]) = (it.is_alive.into(), it.kind as u8);
    (bytes[17], bytes[18]) = (it.flags[0].into(), it.flags[1].into());
    bytes
}

/// Looks at the bytes, because a comparison of invalid values could come out as anything.
fn assert_valid(it: &Particle) {
    // SAFETY: the offsets are those of fields, which are initialized.
    let byte = |at: usize| unsafe { std::ptr::from_ref(it).cast::<u8>().add(at).read_volatile() };
    let bools = [
        offset_of!(Particle, is_alive),
        offset_of!(Particle, flags),
        offset_of!(Particle, flags) + 1,
    ];
    assert!(
        bools.iter().all(|at| byte(*at) <= 1) && [3, 7].contains(&byte(offset_of!(Particle, kind)))
    );
}

#[test]
fn padding_travels_as_zeros() {
    let mut memory = vec![MaybeUninit::<Particle>::uninit(); 700];
    for (id, place) in memory.iter_mut().enumerate() {
        let (it, Particle { is_alive, mass, kind, flags, id }) = (place.as_mut_ptr(), particle(id));
        // SAFETY: it is a place for a particle. Writing field by field leaves the padding dirty.
        unsafe {
            it.write_bytes(0xee, 1);
            ((*it).is_alive, (*it).mass, (*it).kind) = (is_alive, mass, kind);
            ((*it).flags, (*it).id) = (flags, id);
        }
    }
    // SAFETY: every field has been written.
    let particles = unsafe { memory.assume_init_ref() };
    for seed in 0..8 {
        rondo_sim::run_seeded(2, seed, |world| {
            for len in [1, 3, 700] {
                if world.rank() == 0 {
                    world.send(&particles[..len], 1, Tag(0))?;
                } else {
                    let expected = Vec::from_iter(particles[..len].iter().map(packed));
                    assert_eq!(world.recv_vec::<[u8; SIZE]>(0, None)?.0, expected);
                }
            }
            Ok::<_, Error>(())
        });
    }
}

#[test]
fn bytes_of_another_type_never_make_an_invalid_value() {
    let noise = Vec::from_iter((0..300 * SIZE).map(|at| (at * 37 % 251) as u8));
    let heavier = |a: Particle, b: Particle| {
        [&a, &b].into_iter().for_each(assert_valid);
        if a.mass < b.mass { b } else { a }
    };
    let first = |a: [u8; SIZE], _: [u8; SIZE]| a;
    for seed in 0..8 {
        rondo_sim::run_seeded(2, seed, |world| {
            let (mut room, own) = ([particle(0); 300], [particle(1); 300]);
            // One that fits, one that ends after the byte of `kind`, and one that is too long.
            for (bytes, len) in [(noise.len(), 300), (SIZE + 17, 300), (noise.len(), 100)] {
                if world.rank() == 0 {
                    world.send(&noise[..bytes], 1, Tag(0))?;
                    continue;
                }
                room.fill(particle(0));
                assert_eq!(world.recv(&mut room[..len], 0, None).is_ok(), bytes == len * SIZE);
                room.iter().for_each(assert_valid);
                for (it, sent) in room[..len].iter().zip(noise[..bytes].chunks(SIZE)) {
                    let kind = if sent[16] == 7 { Kind::Electron } else { Kind::Ion };
                    assert_eq!((it.is_alive, it.kind), (sent[0] != 0, kind));
                }
            }
            let arrays = noise.as_chunks::<SIZE>().0;
            if world.rank() == 0 {
                world.bcast(&mut noise.clone(), 0)?;
                world.allreduce(arrays, &mut arrays.to_vec(), &first)?;
            } else {
                world.scope(|scope| scope.bcast(&mut room, 0).map(drop))?;
                room.iter().for_each(assert_valid);
                world.allreduce(&own, &mut room, &heavier)?;
                room.iter().for_each(assert_valid);
            }
            Ok::<_, Error>(())
        });
    }
}

#[test]
fn every_shape_of_type_comes_back_as_it_was() {
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    struct Unit;
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    enum Only {
        One,
    }
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    struct Dense(u32, [f32; 3]);
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    #[repr(C, packed)]
    struct Packed(bool, u64, Only);
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    #[repr(align(128))]
    #[element(crate = rondo::rondo_core)]
    struct Aligned(u8);
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    struct Generic<T, const N: usize>
    where
        T: Debug,
    {
        rows: [[T; N]; 2],
        pair: (u8, (T, [(bool, u32); 2])),
        marker: PhantomData<T>,
    }
    fn generic<T: Copy + Debug, const N: usize>(a: T, b: T) -> Generic<T, N> {
        let pair = (1, (b, [(true, 2), (false, 3)]));
        Generic { rows: [[a; N], [b; N]], pair, marker: PhantomData }
    }
    fn check<T: Element + Debug + PartialEq>(value: T) {
        rondo_sim::run(2, |world| {
            world.scope(|scope| {
                scope.send(std::slice::from_ref(&value), 1 - world.rank(), Tag(0))?;
                assert_eq!(world.recv_one::<T>(1 - world.rank(), None)?.0, value);
                Ok(())
            })
        });
    }
    check(Unit);
    check(Only::One);
    check(true);
    check(Kind::Electron);
    check(Dense(1, [2.0, 3.0, 4.0]));
    check(Packed(true, u64::MAX - 1, Only::One));
    check(Aligned(5));
    check(generic::<_, 0>(true, false));
    check(generic::<_, 3>(1.5f32, 2.5));
    // One element of many fragments.
    check(generic::<_, 100>(particle(3), particle(4)));
    // Only these are copied as they are, by every protocol.
    let as_they_are = [Dense::IS_POD, Unit::IS_POD, Packed::IS_POD, Aligned::IS_POD, Kind::IS_POD];
    assert_eq!(as_they_are, [true, true, false, false, false]);
}

#[test]
fn derived_elements_take_every_path_between_processes() {
    let heavier = |a: Particle, b: Particle| if a.mass < b.mass { b } else { a };
    for (setting, value) in [("single_copy_min", "0"), ("check_types", "on")] {
        Test::new(3).set(setting, value).run(|world| {
            let (rank, size) = (world.rank() as usize, 3);
            let (right, left) = ((world.rank() + 1) % 3, (world.rank() + 2) % 3);
            for len in [1, 20_000] {
                let of = |rank: usize| Vec::from_iter((rank * len..).take(len).map(particle));
                let (mut own, mut room) = (of(rank), of(9));
                let status = world.sendrecv(&own, right, &mut room, left, Tag(0))?;
                assert!(status.count::<Particle>() == len && room == of(left as usize));

                let receive = Transfer::recv(world, of(9), right, Tag(1))?;
                Transfer::send(world, of(rank), left, Tag(1))?.wait()?;
                assert!(receive.wait()?.0 == of(right as usize));

                assert!(world.allgather_vec(&own)?.0 == (0..size).flat_map(of).collect::<Vec<_>>());
                world.scan(&own, &mut room, &heavier)?;
                assert!(room == own);
                let mut heaviest = world.persistent(&mut own, &mut room, |on, from, into| {
                    on.allreduce(from, into, Commutative(&heavier))
                })?;
                heaviest.run()?;
                assert!(heaviest.buffers().1 == of(2));
            }
            Ok(())
        });
    }
}

#[test]
fn predefined_operations_take_arrays_and_bools() {
    run(3, |world| {
        let rank = world.rank();
        let mut forces = vec![[f64::from(rank), 1.0, -2.0]; 5000];
        world.allreduce(InPlace, &mut forces, Sum)?;
        assert!(forces.iter().all(|force| *force == [3.0, 3.0, -6.0]));

        let mut own = [[[0; 2]; 2]];
        let blocks = [0, 10, 20].map(|base| [[base + rank, 1], [2, 5 - rank]]);
        world.reduce_scatter_block(&blocks, &mut own, Max)?;
        assert_eq!(own, [[[10 * rank + 2, 1], [2, 5]]]);

        let votes = [true, rank == 1, rank != 1, false];
        for (op, expected) in [
            (Op::LogicalAnd, [true, false, false, false]),
            (Op::LogicalOr, [true, true, true, false]),
            (Op::LogicalXor, [true, true, false, false]),
        ] {
            let mut result = [true; 4];
            world.allreduce(&votes, &mut result, op)?;
            assert_eq!(result, expected);
        }
        assert!(matches!(world.allreduce(&votes, &mut [true; 4], Sum), Err(Error::Op(_))));
        Ok(())
    });
}
