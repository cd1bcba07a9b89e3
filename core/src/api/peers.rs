//! The roots and blocks of a typed collective, which differ on an intercommunicator (MPI 4.1, 6.2.2).

use super::slices::{Sides, Slice};
use crate::runtime::{Communicator, Root};

/// The roots that only an intercommunicator has.
pub(super) const ROOT: u32 = u32::MAX - 1;
pub(super) const BESIDE_ROOT: u32 = u32::MAX - 2;

/// The ranks that a collective exchanges data with.
#[derive(Clone, Copy)]
pub(super) struct Peers<'a> {
    comm: &'a Communicator,
    are_remote: bool,
}

impl<'a> Peers<'a> {
    #[inline(always)]
    pub(super) fn of(comm: &'a Communicator) -> Self {
        Self { comm, are_remote: comm.remote_group().is_some() }
    }

    /// Has `call` compiled once for each kind of communicator, so that the usual kind pays for one test.
    #[inline(always)]
    pub(super) fn specialize<R>(comm: &'a Communicator, call: impl FnOnce(Self) -> R) -> R {
        #[cold]
        #[inline(never)]
        fn apart<R>(call: impl FnOnce() -> R) -> R {
            call()
        }
        match comm.remote_group() {
            None => call(Self { comm, are_remote: false }),
            Some(_) => apart(move || call(Self { comm, are_remote: true })),
        }
    }

    #[inline(always)]
    pub(super) fn root(self, root: u32) -> Root {
        match root {
            ROOT if self.are_remote => Root::Here,
            BESIDE_ROOT if self.are_remote => Root::Beside,
            rank => Root::Rank(rank),
        }
    }

    /// The length of a block in a slice of length `len` that has one for each peer.
    #[inline(always)]
    pub(super) fn share(self, len: usize) -> usize {
        len.div_ceil(self.comm.peers().size() as usize)
    }

    /// The sides of a call that sends blocks of `count`. Only a remote group's may have another length.
    #[inline(always)]
    pub(super) fn blocks<'b, T>(
        self,
        count: usize,
        input: Slice<'b, T>,
        output: &mut [T],
    ) -> Sides<'b, T> {
        let theirs = if self.are_remote { self.share(output.len()) } else { count };
        (input.with_count(count), Slice::output(output).with_count(theirs))
    }

    /// The sides of a gather, whose count is the length of one rank's input.
    #[inline(always)]
    pub(super) fn gathered<'b, T>(self, input: Slice<'b, T>, output: &mut [T]) -> Sides<'b, T> {
        self.blocks(input.len().unwrap_or_else(|| self.share(output.len())), input, output)
    }
}
