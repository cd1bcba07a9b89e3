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
    fn blocks<'b, T>(
        self,
        count: usize,
        input: Slice<'b, T>,
        output: Slice<'b, T>,
    ) -> Sides<'b, T> {
        let theirs = if self.are_remote { self.block_of(&output) } else { count };
        (input.with_count(count), output.with_count(theirs))
    }

    /// The sides of a gather, whose count is the length of one rank's input.
    #[inline(always)]
    pub(super) fn gathered<'b, T>(self, input: Slice<'b, T>, output: Slice<'b, T>) -> Sides<'b, T> {
        self.blocks(input.len().unwrap_or_else(|| self.block_of(&output)), input, output)
    }

    /// The sides of an all-to-all, whose input has a block for each peer.
    #[inline(always)]
    pub(super) fn exchanged<'b, T>(
        self,
        input: Slice<'b, T>,
        output: Slice<'b, T>,
    ) -> Sides<'b, T> {
        let count = self.share(input.len().or(output.len()).unwrap_or(0));
        self.blocks(count, input, output)
    }

    /// The sides of a scatter. A root with an empty output keeps its own block where it is.
    #[inline(always)]
    pub(super) fn scattered<'b, T>(
        self,
        input: &[T],
        output: Slice<'b, T>,
        root: u32,
    ) -> Sides<'b, T> {
        let len = output.len().unwrap_or(0);
        let is_share = len == 0 || self.root(root) == Root::Here;
        let count = if is_share { self.share(input.len()) } else { len };
        (Slice::of(input).with_count(count), output.in_place_if_empty())
    }

    #[inline(always)]
    fn block_of<T>(self, output: &Slice<'_, T>) -> usize {
        self.share(output.len().unwrap_or(0))
    }
}
