//! The predefined types, by representation rather than by their many names.

/// How a primitive is made up.
#[derive(Clone, Copy)]
pub(super) enum Composition {
    /// One value of this many bytes, aligned to its size.
    Scalar(u8),
    /// A real and an imaginary part, which count as one basic element.
    Complex(Primitive),
    /// A value and an index, laid out as a C struct, which count as two.
    Pair(Primitive, Primitive),
    /// No data: only a bound.
    Marker,
}

macro_rules! primitives {
    ($($(#[$doc:meta])+ $name:ident $text:literal = $composition:expr,)+) => {
        /// A predefined type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Primitive {
            $($(#[$doc])+ $name,)+
        }

        impl Primitive {
            /// Every primitive.
            pub const ALL: &[Self] = &[$(Self::$name),+];

            /// One of the names that MPI has for it: C's, if there is one.
            pub(super) const fn name(self) -> &'static str {
                match self {
                    $(Self::$name => $text,)+
                }
            }

            pub(super) const fn composition(self) -> Composition {
                use {Composition::*, Primitive::*};
                match self {
                    $($name => $composition,)+
                }
            }
        }
    };
}

primitives! {
    /// An uninterpreted byte.
    Byte "MPI_BYTE" = Scalar(1),
    /// C's `char`, or a Fortran `CHARACTER`.
    Char "MPI_CHAR" = Scalar(1),
    /// C's `wchar_t`.
    WideChar "MPI_WCHAR" = Scalar(4),
    /// `i8`
    I8 "MPI_SIGNED_CHAR" = Scalar(1),
    /// `i16`
    I16 "MPI_SHORT" = Scalar(2),
    /// `i32`
    I32 "MPI_INT" = Scalar(4),
    /// `i64`
    I64 "MPI_INT64_T" = Scalar(8),
    /// `i128`
    I128 "MPI_INTEGER16" = Scalar(16),
    /// `u8`
    U8 "MPI_UNSIGNED_CHAR" = Scalar(1),
    /// `u16`
    U16 "MPI_UNSIGNED_SHORT" = Scalar(2),
    /// `u32`
    U32 "MPI_UNSIGNED" = Scalar(4),
    /// `u64`
    U64 "MPI_UINT64_T" = Scalar(8),
    /// `u128`
    U128 "u128" = Scalar(16),
    /// C's `long`: an `i64` that external32 stores in four bytes.
    Long "MPI_LONG" = Scalar(8),
    /// C's `unsigned long`: a `u64` that external32 stores in four bytes.
    UnsignedLong "MPI_UNSIGNED_LONG" = Scalar(8),
    /// IEEE binary16.
    F16 "MPI_REAL2" = Scalar(2),
    /// bfloat16: the upper half of an `f32`.
    Bf16 "MPIX_BFLOAT16" = Scalar(2),
    /// `f32`
    F32 "MPI_FLOAT" = Scalar(4),
    /// `f64`
    F64 "MPI_DOUBLE" = Scalar(8),
    /// C's `long double` on x86-64: 80 bits, padded to 16 bytes.
    F80 "MPI_LONG_DOUBLE" = Scalar(16),
    /// IEEE binary128.
    F128 "MPI_REAL16" = Scalar(16),
    /// A complex [`Self::F16`].
    ComplexF16 "MPI_COMPLEX4" = Complex(F16),
    /// A complex [`Self::F32`].
    ComplexF32 "MPI_C_FLOAT_COMPLEX" = Complex(F32),
    /// A complex [`Self::F64`].
    ComplexF64 "MPI_C_DOUBLE_COMPLEX" = Complex(F64),
    /// A complex [`Self::F80`].
    ComplexF80 "MPI_C_LONG_DOUBLE_COMPLEX" = Complex(F80),
    /// A complex [`Self::F128`].
    ComplexF128 "MPI_COMPLEX32" = Complex(F128),
    /// A truth value in one byte, such as C's `bool`. All but 0 is true.
    Bool8 "MPI_C_BOOL" = Scalar(1),
    /// A truth value in two bytes.
    Bool16 "MPI_LOGICAL2" = Scalar(2),
    /// A truth value in four bytes, such as Fortran's `LOGICAL`.
    Bool32 "MPI_LOGICAL" = Scalar(4),
    /// A truth value in eight bytes.
    Bool64 "MPI_LOGICAL8" = Scalar(8),
    /// A truth value in sixteen bytes.
    Bool128 "MPI_LOGICAL16" = Scalar(16),
    /// `MPI_SHORT_INT`
    ShortInt "MPI_SHORT_INT" = Pair(I16, I32),
    /// `MPI_2INT`
    IntInt "MPI_2INT" = Pair(I32, I32),
    /// `MPI_LONG_INT`
    LongInt "MPI_LONG_INT" = Pair(Long, I32),
    /// `MPI_FLOAT_INT`
    FloatInt "MPI_FLOAT_INT" = Pair(F32, I32),
    /// `MPI_DOUBLE_INT`
    DoubleInt "MPI_DOUBLE_INT" = Pair(F64, I32),
    /// `MPI_LONG_DOUBLE_INT`
    LongDoubleInt "MPI_LONG_DOUBLE_INT" = Pair(F80, I32),
    /// `MPI_2REAL`
    FloatFloat "MPI_2REAL" = Pair(F32, F32),
    /// `MPI_2DOUBLE_PRECISION`
    DoubleDouble "MPI_2DOUBLE_PRECISION" = Pair(F64, F64),
    /// `MPI_LB`: sets the lower bound of a structure that has it as a field.
    LowerMarker "MPI_LB" = Marker,
    /// `MPI_UB`: sets the upper bound of a structure that has it as a field.
    UpperMarker "MPI_UB" = Marker,
    /// `MPI_PACKED`: a byte of packed data, which matches any type.
    Packed "MPI_PACKED" = Scalar(1),
}

impl Primitive {
    /// The packed size in bytes.
    pub const fn size(self) -> u64 {
        match self.composition() {
            Composition::Scalar(size) => size as u64,
            Composition::Complex(part) => 2 * part.size(),
            Composition::Pair(value, index) => value.size() + index.size(),
            Composition::Marker => 0,
        }
    }

    /// The primitive that has the same values in the same bytes of memory, if that is another.
    #[inline(always)]
    pub(crate) const fn plain(self) -> Self {
        match self {
            Self::Long => Self::I64,
            Self::UnsignedLong => Self::U64,
            Self::Packed => Self::Byte,
            other => other,
        }
    }

    pub(super) const fn alignment(self) -> u8 {
        match self.composition() {
            Composition::Scalar(size) => size,
            Composition::Complex(part) => part.alignment(),
            Composition::Pair(value, index) if value.size() > index.size() => value.alignment(),
            Composition::Pair(_, index) => index.alignment(),
            Composition::Marker => 1,
        }
    }

    /// The offset just past the last byte of data.
    pub(super) const fn end(self) -> u64 {
        match self.composition() {
            Composition::Pair(_, index) => self.size().next_multiple_of(index.size()),
            _ => self.size(),
        }
    }
}
