//! Moves any range of the packed stream to or from typed memory.
//!
//! The walker keeps no state between calls. It finds its place by one division in a repetition,
//! and by one binary search in a list of blocks, and from there on only adds.
//!
//! Addresses are computed with wrapping arithmetic, because a type of absolute addresses has a
//! null base. In every function here, `skip..skip + len` is a range of packed bytes that is not
//! empty and that the caller of `pack` or `unpack` has vouched for, at both ends.

use core::mem::MaybeUninit;

use super::node::{Block, ByteRun, Codec, Node, Shape};
use super::{Datatype, Runs};
use crate::copy::Copier;

/// The one primitive with a gap inside: `MPI_SHORT_INT`.
const SHORT_INT: [ByteRun; 2] = [ByteRun { offset: 0, end: 2 }, ByteRun { offset: 4, end: 6 }];

/// The stack buffer of a copy between two scattered types.
const BOUNCE: usize = 4096;

impl Datatype {
    /// Copies `len` bytes of the packed stream of the elements at `base`, from `offset` on.
    ///
    /// # Safety
    /// The data in that range must be readable, and `to` writable for `len` bytes, apart from it.
    #[inline]
    pub unsafe fn pack(
        &self,
        base: *const u8,
        offset: u64,
        to: *mut u8,
        len: usize,
        copier: &Copier,
    ) {
        // SAFETY: the caller's contract. Packing does not write through `base`.
        unsafe { Walker::<true>(copier).elements(self.node(), base.cast_mut(), offset, to, len) }
    }

    /// Fills `len` bytes of the packed stream of the elements at `base`, from `offset` on.
    ///
    /// # Safety
    /// The data in that range must be writable, and `from` readable for `len` bytes, apart from it.
    #[inline]
    pub unsafe fn unpack(
        &self,
        base: *mut u8,
        offset: u64,
        from: *const u8,
        len: usize,
        copier: &Copier,
    ) {
        // SAFETY: the caller's contract. Unpacking does not write through `from`.
        unsafe { Walker::<false>(copier).elements(self.node(), base, offset, from.cast_mut(), len) }
    }

    /// Copies `len` packed bytes between two typed buffers, each given as its type, its base and
    /// an offset in its packed stream.
    ///
    /// # Safety
    /// The data of `from` must be readable, and that of `to` writable and apart from it.
    pub unsafe fn copy(
        (to_type, to, to_offset): (&Self, *mut u8, u64),
        (from_type, from, from_offset): (&Self, *const u8, u64),
        len: usize,
        copier: &Copier,
    ) {
        // SAFETY: the caller's contract; the bounce buffer is written before it is read.
        unsafe {
            if let Some(start) = to_type.node().run_at(to_offset, len) {
                return from_type.pack(from, from_offset, shift(to, start), len, copier);
            }
            if let Some(start) = from_type.node().run_at(from_offset, len) {
                return to_type.unpack(to, to_offset, shift(from.cast_mut(), start), len, copier);
            }
            let mut bounce = MaybeUninit::<[u8; BOUNCE]>::uninit();
            let bounce = bounce.as_mut_ptr().cast();
            for done in (0..len).step_by(BOUNCE) {
                let piece = BOUNCE.min(len - done);
                from_type.pack(from, from_offset + done as u64, bounce, piece, copier);
                to_type.unpack(to, to_offset + done as u64, bounce, piece, copier);
            }
        }
    }
}

impl Runs {
    /// As [`Datatype::pack`], for all the runs that lie from `base` on.
    #[inline(always)]
    pub(crate) unsafe fn pack(self, base: *const u8, to: *mut u8, copier: &Copier) {
        // SAFETY: the caller's contract. Packing does not write through `base`.
        unsafe { Walker::<true>(copier).runs(self, base.cast_mut(), to) }
    }

    /// As [`Datatype::unpack`].
    #[inline(always)]
    pub(crate) unsafe fn unpack(self, base: *mut u8, from: *const u8, copier: &Copier) {
        // SAFETY: the caller's contract. Unpacking does not write through `from`.
        unsafe { Walker::<false>(copier).runs(self, base, from.cast_mut()) }
    }
}

impl Node {
    /// Where a range of the packed stream lies, if the type is dense that far.
    #[inline(always)]
    fn run_at(&self, skip: u64, len: usize) -> Option<i64> {
        (skip + len as u64 <= self.dense_count.saturating_mul(self.size))
            .then_some(self.bounds.data_start.wrapping_add_unsigned(skip))
    }
}

#[inline(always)]
fn shift(pointer: *mut u8, by: i64) -> *mut u8 {
    pointer.wrapping_offset(by as isize)
}

/// Copies from typed to packed bytes if `PACK`, and otherwise back.
#[derive(Clone, Copy)]
struct Walker<'a, const PACK: bool>(&'a Copier);

#[expect(unsafe_op_in_unsafe_fn, reason = "all share the contract at the top of this file")]
impl<const PACK: bool> Walker<'_, PACK> {
    /// Consecutive elements. Here alone the range may be empty.
    #[inline(always)]
    unsafe fn elements(self, node: &Node, base: *mut u8, skip: u64, packed: *mut u8, len: usize) {
        match node.run_at(skip, len) {
            Some(start) => self.bulk(shift(base, start), packed, len),
            None if len == 0 => {}
            None => self.repeat(node, node.extent, base, skip, packed, len),
        }
    }

    #[inline(always)]
    unsafe fn runs(
        self,
        Runs { offset, len, stride, count }: Runs,
        base: *mut u8,
        packed: *mut u8,
    ) {
        match count {
            1 => self.bulk(shift(base, offset), packed, len as usize),
            _ => self.strided(shift(base, offset), stride, packed, len as usize, count as usize),
        }
    }

    /// Elements that are `stride` apart: the rest of one, whole ones, then the start of one.
    unsafe fn repeat(
        self,
        node: &Node,
        stride: i64,
        mut base: *mut u8,
        skip: u64,
        mut packed: *mut u8,
        mut len: usize,
    ) {
        let size = node.size as usize;
        if skip != 0 {
            base = shift(base, stride.wrapping_mul((skip / node.size) as i64));
            let inside = skip % node.size;
            if inside != 0 {
                let head = len.min(size - inside as usize);
                self.within(node, base, inside, packed, head);
                (base, packed, len) = (shift(base, stride), packed.add(head), len - head);
            }
        }
        let (count, tail) = (len / size, len % size);
        if node.is_run() {
            self.strided(shift(base, node.bounds.data_start), stride, packed, size, count);
        } else if let Some(runs) = runs_of(node) {
            self.records(runs, base, stride, packed, count);
        } else if let (Shape::Coded(codec), true) = (&node.shape, stride == node.extent) {
            Self::coded(codec, base, 0, packed, count * size);
        } else {
            for i in 0..count {
                let element = shift(base, stride.wrapping_mul(i as i64));
                self.within(node, element, 0, packed.add(i * size), size);
            }
        }
        if tail != 0 {
            let element = shift(base, stride.wrapping_mul(count as i64));
            self.within(node, element, 0, packed.add(len - tail), tail);
        }
    }

    /// A range of one element.
    unsafe fn within(self, node: &Node, base: *mut u8, skip: u64, packed: *mut u8, len: usize) {
        if let Some(start) = node.run_at(skip, len) {
            self.run(shift(base, start), packed, len);
        } else if let Some(runs) = runs_of(node) {
            overlaps(
                runs,
                |run| run.end,
                skip,
                len,
                |run, skip, done, len| {
                    self.run(
                        shift(base, run.offset.wrapping_add_unsigned(skip)),
                        packed.add(done),
                        len,
                    );
                },
            );
        } else if let Shape::Blocks { blocks, .. } = &node.shape {
            overlaps(
                blocks,
                |block| block.end,
                skip,
                len,
                |block, skip, done, len| {
                    let Block { offset, child, .. } = block;
                    self.elements(child.node(), shift(base, *offset), skip, packed.add(done), len);
                },
            );
        } else if let Shape::Repeat(inner) = &node.shape {
            let base = shift(base, inner.offset);
            self.repeat(inner.child.node(), inner.stride, base, skip, packed, len);
        } else if let Shape::Coded(codec) = &node.shape {
            Self::coded(codec, base, skip as usize, packed, len);
        }
    }

    #[inline(always)]
    unsafe fn coded(codec: &Codec, typed: *mut u8, skip: usize, packed: *mut u8, len: usize) {
        (if PACK { codec.pack } else { codec.unpack })(typed, skip, packed, len);
    }

    /// `count` whole elements that each consist of `runs`.
    #[inline(never)]
    unsafe fn records(
        self,
        runs: &[ByteRun],
        mut base: *mut u8,
        stride: i64,
        mut packed: *mut u8,
        count: usize,
    ) {
        for _ in 0..count {
            let mut done = 0;
            for run in runs {
                self.run(shift(base, run.offset), packed.add(done), run.end as usize - done);
                done = run.end as usize;
            }
            (base, packed) = (shift(base, stride), packed.add(done));
        }
    }

    /// `count` runs of `size` bytes. The size is decided once, outside the loop.
    #[inline(never)]
    unsafe fn strided(
        self,
        typed: *mut u8,
        stride: i64,
        packed: *mut u8,
        size: usize,
        count: usize,
    ) {
        macro_rules! each {
            ($size:expr, |$typed:ident, $packed:ident| $copy:expr) => {{
                let (mut $typed, mut $packed) = (typed, packed);
                for _ in 0..count {
                    $copy;
                    ($typed, $packed) = (shift($typed, stride), $packed.add($size));
                }
            }};
        }
        match size {
            1 => each!(1, |typed, packed| Self::fixed::<1>(typed, packed)),
            2 => each!(2, |typed, packed| Self::fixed::<2>(typed, packed)),
            4 => each!(4, |typed, packed| Self::fixed::<4>(typed, packed)),
            8 => each!(8, |typed, packed| Self::fixed::<8>(typed, packed)),
            16 => each!(16, |typed, packed| Self::fixed::<16>(typed, packed)),
            17..=32 => each!(size, |typed, packed| Self::ends::<16>(typed, packed, size)),
            33..=64 => each!(size, |typed, packed| Self::ends::<32>(typed, packed, size)),
            _ => each!(size, |typed, packed| self.run(typed, packed, size)),
        }
    }

    /// One run, which is likely to be too short to be worth a call.
    #[inline(always)]
    unsafe fn run(self, typed: *mut u8, packed: *mut u8, len: usize) {
        if len <= 16 {
            match len {
                8.. => Self::ends::<8>(typed, packed, len),
                4.. => Self::ends::<4>(typed, packed, len),
                2.. => Self::ends::<2>(typed, packed, len),
                _ => Self::fixed::<1>(typed, packed),
            }
        } else {
            match len {
                ..=32 => Self::ends::<16>(typed, packed, len),
                33..=64 => Self::ends::<32>(typed, packed, len),
                _ => self.bulk(typed, packed, len),
            }
        }
    }

    /// From `N` to `2 * N` bytes, as two moves that may overlap.
    #[inline(always)]
    unsafe fn ends<const N: usize>(typed: *mut u8, packed: *mut u8, len: usize) {
        Self::fixed::<N>(typed, packed);
        Self::fixed::<N>(typed.add(len - N), packed.add(len - N));
    }

    #[inline(always)]
    unsafe fn fixed<const N: usize>(typed: *mut u8, packed: *mut u8) {
        let (to, from) = if PACK { (packed, typed) } else { (typed, packed) };
        to.copy_from_nonoverlapping(from, N);
    }

    #[inline(always)]
    unsafe fn bulk(self, typed: *mut u8, packed: *mut u8, len: usize) {
        let (to, from) = if PACK { (packed, typed) } else { (typed, packed) };
        self.0.copy(to, from, len);
    }
}

/// The runs of an element that has several, if it has no deeper structure.
#[inline(always)]
pub(super) fn runs_of(node: &Node) -> Option<&[ByteRun]> {
    match &node.shape {
        Shape::Blocks { runs, .. } => runs.as_deref(),
        Shape::Primitive(_) => Some(&SHORT_INT),
        Shape::Empty | Shape::Coded(_) | Shape::Repeat(_) => None,
    }
}

/// Visits the items that a packed range overlaps, each with the overlap's offset in the item, its
/// offset in the range, and its length.
#[inline(always)]
fn overlaps<T>(
    items: &[T],
    end: impl Fn(&T) -> u64,
    skip: u64,
    len: usize,
    mut visit: impl FnMut(&T, u64, usize, usize),
) {
    let first = if skip == 0 { 0 } else { items.partition_point(|item| end(item) <= skip) };
    let mut inside = skip - items[..first].last().map_or(0, &end);
    let mut done = 0;
    for item in &items[first..] {
        let reach = len.min((end(item) - skip) as usize);
        visit(item, inside, done, reach - done);
        if reach == len {
            break;
        }
        (inside, done) = (0, reach);
    }
}
