//! Collectives that follow a schedule of the user's.

use core::fmt;

use super::Collectives;
use super::collective::sealed::Form;
use crate::Error;
use crate::runtime::{Communicator, Operation};
use crate::schedule::{Call, Schedule};
use crate::store::Heap;

/// What [`Collectives::with_schedule`] gives. It has every collective, in the form of the `F` that
/// it was made from, and runs each by a schedule of the user's.
///
/// ```
/// use rondo_core::Collectives;
/// use rondo_core::schedule::{Call, Place, Round, Schedule, Span, Step};
///
/// /// A broadcast from rank 0, in which each rank tells the next. It counts its rounds.
/// struct Chain(u32);
///
/// impl Schedule for Chain {
///     fn scratch(&self, _: &Call) -> u64 {
///         0
///     }
///
///     fn next(&mut self, call: &Call, round: &mut Round) -> bool {
///         let (rank, data) = (call.rank, Span::new(Place::Output, 0, call.bytes));
///         self.0 += 1;
///         round.extend(match self.0 {
///             1 => (rank > 0).then(|| Step::Recv { from: rank - 1, into: data }),
///             2 => (rank + 1 < call.size).then(|| Step::Send { to: rank + 1, from: data, direct: false }),
///             _ => return false,
///         });
///         true
///     }
/// }
///
/// rondo_sim::run(3, |world| {
///     let (mut now, mut later) = ([world.rank() + 7], [world.rank() + 8]);
///     world.with_schedule(|_| Chain(0)).bcast(&mut now, 0)?;
///     world.scope(|scope| scope.with_schedule(|_| Chain(0)).bcast(&mut later, 0)?.wait())?;
///     assert_eq!((now, later), ([7], [8]));
///     Ok(())
/// });
/// ```
#[must_use = "it does nothing until a collective is called on it"]
pub struct Scheduled<'a, F: ?Sized, M> {
    pub(super) form: &'a F,
    pub(super) make: M,
}

impl<'b, F: Form<'b> + ?Sized, M: Fn(&Call) -> A, A: Schedule> Form<'b> for Scheduled<'_, F, M> {
    type Output = F::Output;

    fn place(&self) -> (&Communicator, Heap) {
        self.form.place()
    }

    fn is_shared(&self) -> bool {
        self.form.is_shared()
    }

    unsafe fn submit(
        &self,
        name: &'static &'static str,
        operation: &Operation,
    ) -> Result<F::Output, Error> {
        let ((comm, heap), mut operation) = (self.place(), operation.clone());
        operation.set_schedule(heap, comm, &self.make)?;
        // SAFETY: it points to what the caller's operation does, and its steps stay within that.
        unsafe { self.form.submit(name, &operation) }
    }
}

impl<'b, F: Form<'b> + ?Sized, M: Fn(&Call) -> A, A: Schedule> Collectives<'b>
    for Scheduled<'_, F, M>
{
}

impl<F: ?Sized, M> fmt::Debug for Scheduled<'_, F, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduled").finish_non_exhaustive()
    }
}
