//! The predefined types, and the calls that find one by its properties (MPI 4.1, 6.9.4 and 19.1.9).

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Mutex;

use rondo_abi::*;
use rondo_core::datatype::Datatype;
use rondo_core::datatype::Primitive::{self, *};

use super::{Contents, Type};
use crate::frame::*;

macro_rules! named {
    ($($primitive:ident: $($handle:ident)+,)+) => {
        /// The representation of a constant of the ABI, and its name in `rondo_abi`.
        fn describe(handle: DatatypeHandle) -> Option<(Primitive, &'static str)> {
            match handle {
                $($($handle => Some(($primitive, stringify!($handle))),)+)+
                _ => None,
            }
        }
    };
}

named! {
    Byte: BYTE PACKED,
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

pub(super) fn named(handle: DatatypeHandle) -> Option<Type> {
    let (primitive, name) = describe(handle)?;
    let joint = if name.starts_with('_') || name.starts_with("X_") { "" } else { "_" };
    Some(Type {
        name: Mutex::new(format!("MPI{joint}{name}").into()),
        is_operand: !matches!(handle, PACKED | CHARACTER),
        ..predefined(primitive, Contents::new(COMBINER_NAMED, false))
    })
}

pub(crate) fn type_match_size(class: i32, size: i32, datatype: Out<DatatypeHandle>) -> Result {
    let candidates: &[_] = match class {
        TYPECLASS_INTEGER => &[INTEGER1, INTEGER2, INTEGER4, INTEGER8, INTEGER16],
        TYPECLASS_REAL => &[REAL2, REAL4, REAL8, REAL16],
        TYPECLASS_COMPLEX => &[COMPLEX4, COMPLEX8, COMPLEX16, COMPLEX32],
        _ => {
            return Err(error!(
                ERR_ARG,
                "typeclass is {class}, which is no MPI_TYPECLASS_ constant"
            ));
        }
    };
    let fits = |handle: &&_| describe(**handle).is_some_and(|(p, _)| p.size() == size as u64);
    let found = candidates.iter().find(fits);
    datatype.set(*found.ok_or_else(|| error!(ERR_ARG, "no type of that class has {size} bytes"))?);
    Ok(())
}

/// The standard lets a library offer only the pairs that have a name.
pub(crate) fn type_get_value_index(
    value: &Named<Type>,
    index: &Named<Type>,
    pair: Out<DatatypeHandle>,
) -> Result {
    pair.set(match (value.handle(), index.handle()) {
        (SHORT, INT) => SHORT_INT,
        (INT, INT) => _2INT,
        (LONG, INT) => LONG_INT,
        (FLOAT, INT) => FLOAT_INT,
        (DOUBLE, INT) => DOUBLE_INT,
        (LONG_DOUBLE, INT) => LONG_DOUBLE_INT,
        (INTEGER, INTEGER) => _2INTEGER,
        _ => DATATYPE_NULL,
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

pub(crate) fn type_create_f90_integer(r: i32, new: Out<DatatypeHandle>) -> Result {
    let kind = INTEGER_KINDS.iter().find(|kind| r != UNDEFINED && r <= kind.0);
    let kind = kind.ok_or_else(|| error!(ERR_ARG, "no integer kind has range {r}"))?;
    intern(kind.1, COMBINER_F90_INTEGER, &[r], new)
}

pub(crate) fn type_create_f90_real(p: i32, r: i32, new: Out<DatatypeHandle>) -> Result {
    intern(real_kind(p, r)?.0, COMBINER_F90_REAL, &[p, r], new)
}

pub(crate) fn type_create_f90_complex(p: i32, r: i32, new: Out<DatatypeHandle>) -> Result {
    intern(real_kind(p, r)?.1, COMBINER_F90_COMPLEX, &[p, r], new)
}

fn real_kind(p: i32, r: i32) -> Result<(Primitive, Primitive)> {
    ensure!(p != UNDEFINED || r != UNDEFINED, ERR_ARG, "p and r are both MPI_UNDEFINED");
    let kind = REAL_KINDS.iter().find(|kind| p <= kind.0 && r <= kind.1);
    let kind =
        kind.ok_or_else(|| error!(ERR_ARG, "no real kind has precision {p} and range {r}"))?;
    Ok((kind.2, kind.3))
}

/// A kind cannot be freed, so the same arguments give the same handle.
fn intern(
    primitive: Primitive,
    combiner: i32,
    arguments: &[i32],
    new: Out<DatatypeHandle>,
) -> Result {
    static KINDS: Mutex<BTreeMap<(i32, Vec<i32>), DatatypeHandle>> = Mutex::new(BTreeMap::new());
    new.set(match lock(&KINDS).entry((combiner, arguments.to_vec())) {
        Entry::Occupied(known) => *known.get(),
        Entry::Vacant(place) => {
            let contents = Contents::new(combiner, false).integers(arguments);
            *place.insert(predefined(primitive, contents).register()?)
        }
    });
    Ok(())
}
