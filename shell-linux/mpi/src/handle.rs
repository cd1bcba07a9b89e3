//! Handles: two bits of storage class, four of kind, and 26 that are the library's own.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use rondo_abi::{HANDLES, PRIVATE_HANDLES};
use rondo_binding::frame::{Codec, FileHandle, Handle, Id, Kind};

/// The storage classes of an object in the engine, and of one in a table.
const DIRECT: u32 = 2 << 30;
const INDIRECT: u32 = 3 << 30;
const NUMBERS: u32 = 1 << 26;

/// The codec of one kind of handle.
pub(crate) struct Handles<K>(PhantomData<K>);

impl<K: Kind> Handles<K> {
    pub(crate) const NULL: u32 = Self::value_of(K::NULL_NAME);

    /// The value of each predefined handle.
    const VALUES: [u32; 128] = {
        let (mut values, mut index) = ([0; _], 0);
        while index < K::NAMES.len() {
            values[index] = Self::value_of(K::NAMES[index]);
            index += 1;
        }
        values
    };

    /// The ABI's constants of one kind differ in their low seven bits or in their top one. Attribute
    /// keys may differ only in bit 25, which says that they are for windows.
    #[inline(always)]
    const fn slot_of(bits: u32) -> usize {
        let is_key = const { Self::NULL == Self::value_of("KEYVAL_INVALID") };
        (bits.rotate_left(1) ^ if is_key { (bits >> 25 & 1) << 7 } else { 0 }) as u8 as usize
    }

    /// Each predefined handle in its slot, with its value. An empty slot has no name, and a value
    /// that belongs in another.
    const SLOTS: [(u32, MaybeUninit<K>); 256] = {
        let (mut slots, mut index) = ([(0, MaybeUninit::uninit()); _], 0);
        slots[0].0 = 1;
        while index < K::NAMES.len() {
            let values = [
                Some(Self::VALUES[index] as i32),
                rondo_abi::find(PRIVATE_HANDLES, K::NAMES[index]),
            ];
            let mut which = 0;
            while which < values.len() {
                if let Some(value) = values[which] {
                    let (value, slot) = (value as u32, Self::slot_of(value as u32));
                    assert!(Self::slot_of(slots[slot].0) != slot || slots[slot].0 == value);
                    slots[slot] = (value, MaybeUninit::new(K::ALL[index]));
                }
                which += 1;
            }
            index += 1;
        }
        slots
    };

    const fn value_of(name: &str) -> u32 {
        match (rondo_abi::find(HANDLES, name), rondo_abi::find(PRIVATE_HANDLES, name)) {
            (Some(value), _) | (None, Some(value)) => value as u32,
            (None, None) => panic!("the ABI lacks a predefined handle"),
        }
    }

    #[inline(always)]
    fn predefined(bits: u32) -> Option<K> {
        // `MPI_COMM_WORLD` takes one comparison.
        if K::ALL.len() <= 2 {
            return K::ALL.iter().copied().find(|name| Self::VALUES[name.index()] == bits);
        }
        let (value, name) = Self::SLOTS[Self::slot_of(bits)];
        // SAFETY: the slot has a value that belongs in it, so it is not empty.
        (value == bits).then(|| unsafe { name.assume_init() })
    }
}

impl<K: Kind> Codec for Handles<K> {
    type C = i32;
    type Value = Handle<K>;

    #[inline(always)]
    fn decode(handle: i32) -> Handle<K> {
        let bits = handle.cast_unsigned();
        const { assert!(1 << Id::<K>::BITS <= NUMBERS) };
        let number = |storage: u32| Some(bits ^ (storage | Self::NULL)).filter(|&it| it < NUMBERS);
        let id = if let Some(number) = number(DIRECT).filter(|_| K::IN_ENGINE) {
            Id::Engine(number)
        } else if let Some(name) = Self::predefined(bits) {
            Id::Predefined(name)
        } else if let Some(number) = number(INDIRECT) {
            Id::Object(number)
        } else if bits == Self::NULL {
            Id::Null
        } else {
            Id::Unknown
        };
        Handle { id, spelling: bits as usize }
    }

    #[inline(always)]
    fn encode(handle: Handle<K>) -> i32 {
        let bits = match handle.id {
            Id::Null => Self::NULL,
            Id::Predefined(name) => (const { &Self::VALUES })[name.index()],
            Id::Object(number) => INDIRECT | Self::NULL | number,
            Id::Engine(number) => DIRECT | Self::NULL | number,
            Id::Unknown => handle.spelling as u32,
        };
        bits.cast_signed()
    }
}

/// A file's handle has the type of a pointer. It holds a small number, so that it is the same in
/// Fortran.
pub(crate) enum FileHandles {}

const FIRST_FILE: usize = 1 << 28;

impl Codec for FileHandles {
    type C = usize;
    type Value = FileHandle;

    #[inline(always)]
    fn decode(spelling: usize) -> FileHandle {
        let id = match spelling.wrapping_sub(FIRST_FILE) {
            number if number < NUMBERS as usize => Id::Object(number as u32),
            _ if spelling == 0 => Id::Null,
            _ => Id::Unknown,
        };
        Handle { id, spelling }
    }

    fn encode(handle: FileHandle) -> usize {
        match handle.id {
            Id::Null => 0,
            Id::Object(number) => FIRST_FILE + number as usize,
            _ => handle.spelling,
        }
    }
}
