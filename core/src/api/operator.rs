//! What a typed reduction can be given as its operation.

use crate::datatype::{Datatype, Primitive};
use crate::op::{Op, Reducible, Reduction};
use crate::{Element, Error};

#[expect(unnameable_types, reason = "they seal")]
mod sealed {
    pub trait Sealed<T> {
        /// Whether only the caller's thread may apply it.
        #[inline(always)]
        fn is_local(&self) -> bool {
            false
        }

        fn reduction(&self) -> Result<super::Reduction, super::Error>;
    }

    /// A type that consists of one primitive, as many times as it has room for.
    #[diagnostic::on_unimplemented(
        message = "the predefined operations do not work on `{Self}`",
        note = "they take numbers, `bool` and arrays of numbers: reduce other elements with a closure",
        note = "complex numbers need the feature `complex`"
    )]
    pub trait Operand {
        const PRIMITIVE: super::Primitive;
    }
}

/// An associative operation on `T`: [`Sum`] and its like, any other predefined [`Op`], a reference
/// to a closure, which is applied in rank order, or a closure marked [`Commutative`].
///
/// The predefined operations take numbers, and arrays of them number by number. The logical ones also take
/// `bool`. With the feature `complex`, [`Sum`] and [`Prod`] take num-complex's `Complex<f32>` and
/// `Complex<f64>`. A closure takes any [`Element`].
///
/// ```
/// use rondo_core::Collectives;
///
/// rondo_sim::run(4, |world| {
///     // A number and the power of ten above it. Joining digits does not commute.
///     let join = |[a, above_a]: [u32; 2], [b, above_b]: [u32; 2]| [a * above_b + b, above_a * above_b];
///     let mut joined = [[0; 2]];
///     world.allreduce(&[[world.rank() + 1, 10]], &mut joined, &join)?;
///     assert_eq!(joined[0][0], 1234);
///     Ok(())
/// });
/// ```
pub trait Operator<T>: sealed::Sealed<T> {}

impl<T, O: sealed::Sealed<T>> Operator<T> for O {}

#[diagnostic::do_not_recommend]
impl<T: Reducible> sealed::Operand for T {
    const PRIMITIVE: Primitive = T::PRIMITIVE;
}

impl sealed::Operand for bool {
    const PRIMITIVE: Primitive = Primitive::Bool8;
}

impl<T: sealed::Operand, const N: usize> sealed::Operand for [T; N] {
    const PRIMITIVE: Primitive = T::PRIMITIVE;
}

impl<T: sealed::Operand> sealed::Sealed<T> for Op {
    #[inline(always)]
    fn reduction(&self) -> Result<Reduction, Error> {
        Ok(Reduction::new(self, &Datatype::of(T::PRIMITIVE))?)
    }
}

pub use Op::{Max, Min, Prod, Sum};

impl<T: Element, F: Fn(T, T) -> T> sealed::Sealed<T> for &F {
    fn is_local(&self) -> bool {
        true
    }

    fn reduction(&self) -> Result<Reduction, Error> {
        // SAFETY: every collective borrows its operator for as long as its buffers.
        Ok(unsafe { Reduction::from_closure(*self, false) })
    }
}

/// A closure whose operands may be swapped, which allows more algorithms.
#[derive(Debug)]
pub struct Commutative<'a, F>(pub &'a F);

impl<T: Element, F: Fn(T, T) -> T> sealed::Sealed<T> for Commutative<'_, F> {
    fn is_local(&self) -> bool {
        true
    }

    fn reduction(&self) -> Result<Reduction, Error> {
        // SAFETY: every collective borrows its operator for as long as its buffers.
        Ok(unsafe { Reduction::from_closure(self.0, true) })
    }
}

/// A closure that any thread may call: `AnyThread(&f)` or `AnyThread(Commutative(&f))`.
///
/// A reduction runs on whichever thread of the rank is inside MPI. So where threads share the rank, any
/// other closure gives [`Error::LocalClosure`].
#[derive(Debug)]
pub struct AnyThread<O>(pub O);

impl<T, O: Operator<T> + Sync> sealed::Sealed<T> for AnyThread<O> {
    fn reduction(&self) -> Result<Reduction, Error> {
        self.0.reduction()
    }
}
