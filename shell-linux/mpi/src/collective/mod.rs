//! Collective communication (MPI 4.1, chapter 6). One body serves a call's three forms.

mod buffers;
pub(crate) mod movement;
pub(crate) mod reduce;

use rondo::raw::{Buffer, Operation, Root};
use rondo_abi::*;
use rondo_core::schedule::Collective;

pub(crate) use buffers::Side;

use crate::comm::Comm;
use crate::frame::*;

/// What this rank is in a collective with a root. The root of an intracommunicator is both.
#[derive(Clone, Copy)]
struct Role {
    is_root: bool,
    /// Whether it has data of its own, to give to the root or to get from it.
    is_leaf: bool,
}

impl Role {
    /// An operation with no data yet, and this rank's part in it.
    #[inline(always)]
    fn of(collective: Collective, root: i32, comm: &Comm) -> Result<(Operation, Self)> {
        let (size, inter) = (peers(comm), comm.core.remote_group().is_some());
        let mut operation = Operation::new(collective, 0);
        let (is_root, is_leaf);
        (operation.root, is_root, is_leaf) = match root.cast_unsigned() {
            rank if rank < size => (Root::Rank(rank), !inter && rank == comm.core.rank(), true),
            _ if inter && root == ROOT => (Root::Here, true, false),
            _ if inter && root == PROC_NULL => (Root::Beside, false, false),
            _ => {
                return Err(error!(
                    ERR_ROOT,
                    "root is {root}, but the ranks are 0 to {}",
                    size - 1
                ));
            }
        };
        Ok((operation, Self { is_root, is_leaf }))
    }

    #[inline(always)]
    fn is_in_place(self, own: Side) -> bool {
        self.is_root && self.is_leaf && own.is_in_place()
    }

    /// This rank's own data in a gather or scatter, unless it has none or that is in place.
    #[inline(always)]
    fn own(
        self,
        operation: &mut Operation,
        side: Side,
        count: i64,
        datatype: DatatypeHandle,
    ) -> Result<Option<Buffer>> {
        operation.in_place = self.is_in_place(side);
        (self.is_leaf && !operation.in_place).then(|| side.whole(count, datatype)).transpose()
    }
}

/// Runs, starts or prepares an operation on the call's buffers that combines nothing.
#[inline(always)]
pub(crate) fn run(comm: &Named<Comm>, operation: &Operation, form: Form) -> Result {
    debug_assert!(operation.reduction.is_none());
    // SAFETY: the program vouches for its buffers, which hold their own layouts.
    unsafe { form.collective(comm, operation, || None::<()>) }
}

/// How many ranks this one exchanges data with.
#[inline(always)]
fn peers(comm: &Comm) -> u32 {
    comm.core.peers().size()
}

/// Whether a collective without a root is in place.
#[inline(always)]
fn in_place(comm: &Comm, send: Side) -> Result<bool> {
    let allowed = !send.is_in_place() || comm.core.remote_group().is_none();
    ensure!(allowed, ERR_BUFFER, "sendbuf cannot be MPI_IN_PLACE on an intercommunicator");
    Ok(send.is_in_place())
}
