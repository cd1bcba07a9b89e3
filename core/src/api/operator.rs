//! What a typed reduction can be given as its operation.

use bytemuck::Pod;

use crate::Error;
use crate::datatype::Datatype;
use crate::op::{Op, Reducible, Reduction};

mod sealed {
    pub trait Sealed<T> {
        fn reduction(&self) -> Result<super::Reduction, super::Error>;
    }
}

/// An associative operation on `T`: [`Sum`] and its like, any other predefined [`Op`], a reference
/// to a closure, which is applied in rank order, or a closure marked [`Commutative`].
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

impl<T: Reducible> sealed::Sealed<T> for Op {
    #[inline(always)]
    fn reduction(&self) -> Result<Reduction, Error> {
        Ok(Reduction::new(self, &Datatype::of(T::PRIMITIVE))?)
    }
}

pub use Op::{Max, Min, Prod, Sum};

impl<T: Pod, F: Fn(T, T) -> T> sealed::Sealed<T> for &F {
    fn reduction(&self) -> Result<Reduction, Error> {
        // SAFETY: every collective borrows its operator for as long as its buffers.
        Ok(unsafe { Reduction::from_closure(*self, false) })
    }
}

/// A closure whose operands may be swapped, which allows more algorithms.
#[derive(Debug)]
pub struct Commutative<'a, F>(pub &'a F);

impl<T: Pod, F: Fn(T, T) -> T> sealed::Sealed<T> for Commutative<'_, F> {
    fn reduction(&self) -> Result<Reduction, Error> {
        // SAFETY: every collective borrows its operator for as long as its buffers.
        Ok(unsafe { Reduction::from_closure(self.0, true) })
    }
}
