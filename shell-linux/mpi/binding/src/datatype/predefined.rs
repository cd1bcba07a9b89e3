//! The predefined types, and the calls that find one by its properties (MPI 4.1, 6.9.4 and 19.1.9).

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Mutex;

use rondo_core::datatype::Datatype;
use rondo_core::datatype::Primitive::{self, *};

use super::{Contents, Type};
use crate::frame::names::Datatypes::{self, *};
use crate::frame::*;

macro_rules! named {
    ($($primitive:ident: $($name:ident)+,)+) => {
        /// How a predefined type is represented.
        fn primitive_of(name: Datatypes) -> Primitive {
            match name {
                $($($name)|+ => $primitive,)+
            }
        }
    };
}

named! {
    Byte: BYTE,
    Packed: PACKED,
    Char: CHAR CHARACTER,
    WideChar: WCHAR,
    I8: SIGNED_CHAR INT8_T INTEGER1,
    I16: SHORT INT16_T INTEGER2,
    I32: INT INT32_T INTEGER INTEGER4,
    I64: LONG_LONG_INT INT64_T INTEGER8 AINT OFFSET COUNT,
    I128: INTEGER16,
    U8: UNSIGNED_CHAR UINT8_T,
    U16: UNSIGNED_SHORT UINT16_T,
    U32: UNSIGNED UINT32_T,
    U64: UNSIGNED_LONG_LONG UINT64_T,
    Long: LONG,
    UnsignedLong: UNSIGNED_LONG,
    F16: REAL2 X_C_FLOAT16,
    Bf16: X_BFLOAT16,
    F32: FLOAT REAL REAL4,
    F64: DOUBLE DOUBLE_PRECISION REAL8,
    F80: LONG_DOUBLE,
    F128: REAL16,
    ComplexF16: COMPLEX4,
    ComplexF32: C_COMPLEX CXX_FLOAT_COMPLEX COMPLEX COMPLEX8,
    ComplexF64: C_DOUBLE_COMPLEX CXX_DOUBLE_COMPLEX DOUBLE_COMPLEX COMPLEX16,
    ComplexF80: C_LONG_DOUBLE_COMPLEX CXX_LONG_DOUBLE_COMPLEX,
    ComplexF128: COMPLEX32,
    Bool8: C_BOOL CXX_BOOL LOGICAL1,
    Bool16: LOGICAL2,
    Bool32: LOGICAL LOGICAL4,
    Bool64: LOGICAL8,
    Bool128: LOGICAL16,
    ShortInt: SHORT_INT,
    IntInt: _2INT _2INTEGER,
    LongInt: LONG_INT,
    FloatInt: FLOAT_INT,
    DoubleInt: DOUBLE_INT,
    LongDoubleInt: LONG_DOUBLE_INT,
    FloatFloat: _2REAL,
    DoubleDouble: _2DOUBLE_PRECISION,
    LowerMarker: LB,
    UpperMarker: UB,
}

fn predefined(primitive: Primitive, contents: Contents) -> Type {
    Type {
        committed: true.into(),
        is_operand: true,
        ..Type::new(Datatype::of(primitive), contents)
    }
}

pub(super) fn named(name: Datatypes) -> Option<Type> {
    Some(Type {
        name: Label::of(name),
        is_operand: !matches!(name, PACKED | CHARACTER),
        ..predefined(primitive_of(name), Contents::new(COMBINER_NAMED, false))
    })
}

pub fn type_match_size(class: Int, size: i32, datatype: Out<DatatypeHandle>) -> Result {
    let candidates: &[_] = match class.constant {
        Some(TYPECLASS_INTEGER) => &[INTEGER1, INTEGER2, INTEGER4, INTEGER8, INTEGER16],
        Some(TYPECLASS_REAL) => &[REAL2, REAL4, REAL8, REAL16],
        Some(TYPECLASS_COMPLEX) => &[COMPLEX4, COMPLEX8, COMPLEX16, COMPLEX32],
        Some(X_TYPECLASS_LOGICAL) => &[LOGICAL1, LOGICAL2, LOGICAL4, LOGICAL8, LOGICAL16],
        _ => {
            return Err(error!(
                ERR_ARG,
                "typeclass is {class}, which is no MPI_TYPECLASS_ constant"
            ));
        }
    };
    let found = candidates.iter().find(|&&name| primitive_of(name).size() == size as u64);
    datatype.set(*found.ok_or_else(|| error!(ERR_ARG, "no type of that class has {size} bytes"))?);
    Ok(())
}

/// The standard lets a library offer only the pairs that have a name.
pub fn type_get_value_index(
    value: &Named<Type>,
    index: &Named<Type>,
    pair: Out<DatatypeHandle>,
) -> Result {
    let name = |datatype: &Named<Type>| match datatype.handle().id {
        Id::Predefined(name) => Some(name),
        _ => None,
    };
    pair.set(match name(value).zip(name(index)) {
        Some((SHORT, INT)) => SHORT_INT.into(),
        Some((INT, INT)) => _2INT.into(),
        Some((LONG, INT)) => LONG_INT.into(),
        Some((FLOAT, INT)) => FLOAT_INT.into(),
        Some((DOUBLE, INT)) => DOUBLE_INT.into(),
        Some((LONG_DOUBLE, INT)) => LONG_DOUBLE_INT.into(),
        Some((INTEGER, INTEGER)) => _2INTEGER.into(),
        _ => Handle::NULL,
    });
    Ok(())
}

/// gfortran's kinds on x86-64: the decimal precision and range, the real type and the complex one.
const REAL_KINDS: [(i32, i32, Primitive, Primitive); 4] = [
    (6, 37, F32, ComplexF32),
    (15, 307, F64, ComplexF64),
    (18, 4931, F80, ComplexF80),
    (33, 4931, F128, ComplexF128),
];
const INTEGER_KINDS: [(i32, Primitive); 5] = [(2, I8), (4, I16), (9, I32), (18, I64), (38, I128)];

pub fn type_create_f90_integer(r: Int, new: Out<DatatypeHandle>) -> Result {
    let kind = INTEGER_KINDS.iter().find(|kind| !r.is(UNDEFINED) && r.number <= kind.0);
    let kind = kind.ok_or_else(|| error!(ERR_ARG, "no integer kind has range {r}"))?;
    intern(kind.1, COMBINER_F90_INTEGER, &[r], new)
}

pub fn type_create_f90_real(p: Int, r: Int, new: Out<DatatypeHandle>) -> Result {
    intern(real_kind(p, r)?.0, COMBINER_F90_REAL, &[p, r], new)
}

pub fn type_create_f90_complex(p: Int, r: Int, new: Out<DatatypeHandle>) -> Result {
    intern(real_kind(p, r)?.1, COMBINER_F90_COMPLEX, &[p, r], new)
}

fn real_kind(p: Int, r: Int) -> Result<(Primitive, Primitive)> {
    ensure!(!p.is(UNDEFINED) || !r.is(UNDEFINED), ERR_ARG, "p and r are both MPI_UNDEFINED");
    let fits = |wanted: Int, most| wanted.is(UNDEFINED) || wanted.number <= most;
    let kind = REAL_KINDS.iter().find(|kind| fits(p, kind.0) && fits(r, kind.1));
    let kind =
        kind.ok_or_else(|| error!(ERR_ARG, "no real kind has precision {p} and range {r}"))?;
    Ok((kind.2, kind.3))
}

/// A kind cannot be freed, so the same arguments give the same handle.
fn intern(
    primitive: Primitive,
    combiner: Constant,
    arguments: &[Int],
    new: Out<DatatypeHandle>,
) -> Result {
    static KINDS: Mutex<BTreeMap<(Constant, Vec<i32>), DatatypeHandle>> =
        Mutex::new(BTreeMap::new());
    new.set(match lock(&KINDS).entry((combiner, arguments.iter().map(|it| it.number).collect())) {
        Entry::Occupied(known) => *known.get(),
        Entry::Vacant(place) => {
            let contents =
                Contents::new(combiner, false).integers(arguments.iter().copied()).take();
            *place.insert(predefined(primitive, contents).register()?)
        }
    });
    Ok(())
}
