//! Derived elements, whose messages the simulator cuts at any byte.

use std::mem::{MaybeUninit, offset_of};

use rondo_core::{Collectives, Error, Tag};
use rondo_derive::Element;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[element(crate = rondo_core)]
#[repr(u8)]
enum Kind {
    Ion = 3,
    Electron = 7,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[element(crate = rondo_core)]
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
                    let mut got = vec![[0; SIZE]; len];
                    assert_eq!(world.recv(&mut got, 0, None)?.count::<[u8; SIZE]>(), len);
                    assert_eq!(got, expected);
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
fn an_element_may_be_longer_than_many_fragments() {
    #[derive(Clone, Copy, PartialEq, Element)]
    #[element(crate = rondo_core)]
    struct Cloud(u8, [Particle; 300], bool);
    let clouds =
        [0, 300].map(|first| Cloud(9, std::array::from_fn(|at| particle(first + at)), true));
    for seed in 0..8 {
        rondo_sim::run_seeded(2, seed, |world| match world.rank() {
            0 => world.send(&clouds, 1, Tag(0)),
            _ => {
                let mut got = [Cloud(0, [particle(0); 300], false); 2];
                world.recv(&mut got, 0, None).map(|_| assert!(got == clouds))
            }
        });
    }
}
