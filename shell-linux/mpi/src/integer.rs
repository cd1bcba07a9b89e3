//! Integers that stand for something: constants, truth, counts and error codes.

use std::marker::PhantomData;

use rondo_binding::frame::{Class, Code, Codec, Constant, Flags, Int, Integers, Name, Pointer};
use rondo_binding::{environment, p2p};

/// The value of the constant that has this name.
pub(crate) const fn named(name: &str) -> i32 {
    rondo_abi::find(rondo_abi::INTEGERS, name).expect("the ABI has every constant")
}

const fn values<N: Name, const LEN: usize>() -> [i32; LEN] {
    let (mut values, mut index) = ([0; LEN], 0);
    while index < LEN {
        values[index] = named(N::NAMES[index]);
        index += 1;
    }
    values
}

const CONSTANTS: &[i32; Constant::ALL.len()] = &values::<Constant, _>();
const CLASSES: &[i32; Class::ALL.len()] = &values::<Class, _>();

const _: () = assert!(p2p::buffered::OVERHEAD <= named("BSEND_OVERHEAD") as u64);
const _: () = assert!(environment::VERSION.0 == named("VERSION"));
const _: () = assert!(environment::VERSION.1 == named("SUBVERSION"));

#[inline(always)]
pub(crate) fn value_of(constant: Constant) -> i32 {
    CONSTANTS[constant.index()]
}

/// The constants that a parameter may hold. Among all constants, many values occur twice.
pub(crate) trait Family {
    const CONSTANTS: &[Constant];
}

/// The codec of an integer that may hold one of a family.
pub(crate) struct Among<F>(PhantomData<F>);

impl<F: Family> Codec for Among<F> {
    type C = i32;
    type Value = Int;

    #[inline(always)]
    fn decode(number: i32) -> Int {
        Int { number, constant: F::CONSTANTS.iter().copied().find(|&it| value_of(it) == number) }
    }

    #[inline(always)]
    fn encode(value: Int) -> i32 {
        value.constant.map_or(value.number, value_of)
    }
}

/// The codec of a sum of some of a family.
pub(crate) struct Sum<F>(PhantomData<F>);

impl<F: Family> Codec for Sum<F> {
    type C = i32;
    type Value = Flags;

    #[inline(always)]
    fn decode(bits: i32) -> Flags {
        let all = F::CONSTANTS.iter().copied();
        let unknown = all.clone().fold(bits, |rest, it| rest & !value_of(it));
        Flags::new(all.filter(|&it| bits & value_of(it) != 0), unknown)
    }

    fn encode(flags: Flags) -> i32 {
        let named = F::CONSTANTS.iter().copied().filter(|&it| flags.has(it));
        named.fold(flags.unknown, |bits, it| bits | value_of(it))
    }
}

/// The codec of a view's displacement, which is `None` for `MPI_DISPLACEMENT_CURRENT`.
pub(crate) enum Displacement {}

impl Codec for Displacement {
    type C = i64;
    type Value = Option<i64>;

    fn decode(offset: i64) -> Option<i64> {
        (offset != Self::encode(None)).then_some(offset)
    }

    fn encode(offset: Option<i64>) -> i64 {
        offset.unwrap_or(value_of(Constant::DISPLACEMENT_CURRENT).into())
    }
}

/// A position in an array, which C counts from 0.
pub(crate) enum Index {}

impl Family for Index {
    const CONSTANTS: &[Constant] = &[Constant::UNDEFINED];
}

pub(crate) enum Logical {}

impl Codec for Logical {
    type C = i32;
    type Value = bool;

    #[inline(always)]
    fn decode(value: i32) -> bool {
        value != 0
    }

    #[inline(always)]
    fn encode(value: bool) -> i32 {
        value.into()
    }
}

/// The codec of a count of the type `C`, which is `MPI_UNDEFINED` if it does not fit.
struct Count<C>(PhantomData<C>);

impl<C: Copy + From<i32> + Into<i64> + TryFrom<i64>> Codec for Count<C> {
    type C = C;
    type Value = Option<i64>;

    #[inline(always)]
    fn decode(value: C) -> Option<i64> {
        Some(value.into())
    }

    #[inline(always)]
    fn encode(value: Option<i64>) -> C {
        value.and_then(|it| it.try_into().ok()).unwrap_or(value_of(Constant::UNDEFINED).into())
    }
}

#[inline(always)]
pub(crate) fn count(place: impl Into<Integers>) -> Pointer<Option<i64>> {
    match place.into() {
        Integers::Narrow(place) => Pointer::new::<Count<i32>>(place),
        Integers::Wide(place) => Pointer::new::<Count<i64>>(place),
    }
}

/// A code up to `MPI_ERR_LASTCODE` has its class in its low byte, and its serial number above that.
pub(crate) enum Codes {}

const CLASS_BITS: u32 = 8;
const LAST_CODE: i32 = named("ERR_LASTCODE");

impl Codec for Codes {
    type C = i32;
    type Value = Code;

    fn decode(code: i32) -> Code {
        let class = Class::ALL.iter().find(|it| CLASSES[it.index()] == code % (1 << CLASS_BITS));
        match (code, class) {
            (LAST_CODE.., _) => Code::Last((code - LAST_CODE) as u32),
            (0.., Some(&class)) => Code::Predefined { class, serial: code as u32 >> CLASS_BITS },
            _ => Code::Unknown(code),
        }
    }

    #[inline(always)]
    fn encode(code: Code) -> i32 {
        match code {
            Code::Predefined { class, serial } => {
                (serial << CLASS_BITS) as i32 | CLASSES[class.index()]
            }
            Code::Last(above) => LAST_CODE.wrapping_add_unsigned(above),
            Code::Unknown(code) => code,
        }
    }
}
