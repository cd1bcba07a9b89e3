//! The parts of a call that have no fixed size: the blocks of a v, w or neighbourhood form, its edges, and a
//! user's schedule. They take one allocation, because a small call makes them anew each time.

use core::iter::zip;
use core::ptr::NonNull;

use super::GOLDEN;
use super::listing::Listing;
use crate::Error;
use crate::buffer::Buffer;
use crate::schedule::Edge;
use crate::store::{Heap, Shared};

/// The first of a pair of sides.
pub(super) const INPUT: usize = 0;
pub(super) const OUTPUT: usize = 1;

/// The lists lie behind it, in the same block of the heap.
#[derive(Debug)]
pub(super) struct Tables {
    /// Those of the input, and then those of the output. The shares of a reduce-scatter have only sizes.
    buffers: NonNull<[Buffer]>,
    sizes: NonNull<[u64]>,
    inputs: usize,
    edges: NonNull<[Edge]>,
    /// All of the above as words, with the blocks' places counted from their side's origin. Two calls with
    /// the same shape can follow one recording.
    shape: NonNull<[u64]>,
    /// The lowest address of each side that has blocks.
    origins: [Option<*mut u8>; 2],
    /// The size of the longest block, or `u64::MAX` if the shape cannot describe the call.
    longest: u64,
    digest: u16,
    listing: Option<Shared<Listing>>,
}

impl Drop for Tables {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: they are initialized, and the tables' own.
        unsafe { self.buffers.drop_in_place() }
    }
}

/// How many of each list there are.
#[derive(Clone, Copy)]
pub(super) struct Lengths {
    pub inputs: usize,
    pub outputs: usize,
    pub has_buffers: bool,
}

impl Tables {
    /// `fill` is given empty buffers, or else zeros for the sizes if there are no buffers.
    #[inline]
    pub(super) fn new<E: From<Error>>(
        heap: Heap,
        Lengths { inputs, outputs, has_buffers }: Lengths,
        (edges, listing): (&[Edge], Option<Shared<Listing>>),
        fill: impl FnOnce(&mut [Buffer], &mut [u64]) -> Result<(), E>,
    ) -> Result<Shared<Self>, E> {
        let blocks = inputs.saturating_add(outputs);
        let (buffers, words) =
            (if has_buffers { blocks } else { 0 }, blocks.saturating_add(edges.len() + 1));
        let lists = [
            (buffers, size_of::<Buffer>()),
            (blocks, 8),
            (words, 8),
            (edges.len(), size_of::<Edge>()),
        ];
        let bytes = lists
            .iter()
            .fold(0, |sum: usize, (len, size)| sum.saturating_add(len.saturating_mul(*size)));
        // SAFETY: the lists are cut from the room in the order above, in which their alignments do not rise.
        // Each is written before the tables are read or dropped.
        let tables = heap.share_with_room(bytes, |mut room| unsafe {
            Self {
                buffers: cut(&mut room, core::iter::repeat_n(Buffer::EMPTY, buffers)),
                sizes: cut(&mut room, core::iter::repeat_n(0, blocks)),
                shape: cut(&mut room, core::iter::repeat_n(0, words)),
                edges: cut(&mut room, edges.iter().copied()),
                inputs,
                origins: [None; 2],
                longest: 0,
                digest: 0,
                listing,
            }
        });
        let mut tables = tables.map_err(Error::from)?;
        // SAFETY: nothing else has the tables yet.
        unsafe {
            let own = Shared::get_mut(&mut tables);
            fill(own.buffers.as_mut(), own.sizes.as_mut())?;
            own.describe();
        }
        Ok(tables)
    }

    /// Works out all that follows from the blocks.
    fn describe(&mut self) {
        // SAFETY: the lists are initialized, apart from each other, and borrowed with the tables.
        let (buffers, sizes, shape) =
            unsafe { (self.buffers.as_ref(), self.sizes.as_mut(), self.shape.as_mut()) };
        let (inputs, outputs) = buffers.split_at(self.inputs.min(buffers.len()));
        let lowest = |side: &[Buffer]| side.iter().filter(|it| it.len != 0).map(|it| it.base).min();
        self.origins = [lowest(inputs), lowest(outputs)];
        let mut misfits = u64::from(self.listing.is_some());
        for (index, (size, word)) in zip(sizes, &mut *shape).enumerate() {
            if let Some(block) = buffers.get(index).filter(|it| it.len != 0) {
                let origin = self.origins[usize::from(index >= self.inputs)].unwrap_or(block.base);
                let place = (block.base.addr() - origin.addr()) as u64;
                misfits |= place >> u32::BITS | u64::from(block.layout.is_some());
                (*size, *word) = (block.len, place << u32::BITS);
            }
            (*word, self.longest) = (*word | *size, self.longest.max(*size));
        }
        let rest = &mut shape[self.sizes.len()..];
        rest[0] = (self.inputs as u64) << u32::BITS
            | (self.sizes.len() as u64) << 1
            | u64::from(buffers.is_empty());
        for (word, edge) in zip(&mut rest[1..], self.edges()) {
            *word = u64::from(edge.peer) << u32::BITS
                | u64::from(edge.block) << 1
                | u64::from(edge.outgoing);
        }
        let hash = shape
            .iter()
            .fold(0, |hash: u64, word| (hash.rotate_left(5) ^ word).wrapping_mul(GOLDEN));
        self.digest = (hash >> 49) as u16 + 1;
        self.longest = if misfits == 0 { self.longest } else { u64::MAX };
    }

    /// A copy in which `change` has been applied to each buffer, with another listing if one is given.
    pub(super) fn copy(
        &self,
        heap: Heap,
        listing: Option<Shared<Listing>>,
        change: impl Fn(&Buffer) -> Buffer,
    ) -> Result<Shared<Self>, Error> {
        let (inputs, outputs) = (self.inputs, self.sizes.len() - self.inputs);
        let lengths = Lengths { inputs, outputs, has_buffers: self.has_buffers() };
        Self::new(
            heap,
            lengths,
            (self.edges(), listing.or_else(|| self.listing.clone())),
            |buffers, sizes| {
                zip(buffers, self.buffers()).for_each(|(new, old)| *new = change(old));
                sizes.copy_from_slice(self.all_sizes());
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn buffers(&self) -> &[Buffer] {
        // SAFETY: the list is initialized, and lives as long as the tables.
        unsafe { self.buffers.as_ref() }
    }

    #[inline(always)]
    fn all_sizes(&self) -> &[u64] {
        // SAFETY: as in `buffers`.
        unsafe { self.sizes.as_ref() }
    }

    #[inline(always)]
    pub(super) fn edges(&self) -> &[Edge] {
        // SAFETY: as in `buffers`.
        unsafe { self.edges.as_ref() }
    }

    #[inline(always)]
    pub(super) fn shape_words(&self) -> &[u64] {
        // SAFETY: as in `buffers`.
        unsafe { self.shape.as_ref() }
    }

    pub(super) fn has_buffers(&self) -> bool {
        !self.buffers.is_empty()
    }

    #[inline(always)]
    pub(super) fn block(&self, side: usize, block: u32) -> Option<&Buffer> {
        let (inputs, outputs) = self.buffers().split_at_checked(self.inputs)?;
        [inputs, outputs][side].get(block as usize)
    }

    /// Those of the input, and those of the output.
    #[inline(always)]
    pub(super) fn sizes(&self) -> (&[u64], &[u64]) {
        self.all_sizes().split_at(self.inputs)
    }

    #[inline(always)]
    pub(super) fn origin(&self, side: usize) -> Option<*mut u8> {
        self.origins[side]
    }

    #[inline(always)]
    pub(super) fn listing(&self) -> Option<&Listing> {
        self.listing.as_deref()
    }

    /// The shape and a hash of it that is not 0, if it has at most so many words and all blocks are shorter than
    /// `too_large`, which fits 32 bits.
    #[inline(always)]
    pub(super) fn shape(&self, too_large: u64, most_words: usize) -> Option<(&[u64], u16)> {
        let suits = self.longest < too_large && self.shape.len() <= most_words;
        suits.then(|| (self.shape_words(), self.digest))
    }
}

/// Writes `items` at the start of `room`, which then begins behind them.
///
/// # Safety
/// The room is writable, aligned and large enough for them.
#[inline(always)]
unsafe fn cut<T>(room: &mut NonNull<u8>, items: impl ExactSizeIterator<Item = T>) -> NonNull<[T]> {
    let (start, len) = (room.cast::<T>(), items.len());
    // SAFETY: the caller's contract.
    unsafe {
        items.enumerate().for_each(|(index, item)| start.add(index).write(item));
        *room = start.add(len).cast();
    }
    NonNull::slice_from_raw_parts(start, len)
}
