//! Says where a range of the packed stream lies, without touching it. A file's view is walked this way.

use core::ops::ControlFlow::{self, Break, Continue};
use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::node::{Node, Shape};
use super::walk::runs_of;
use super::{Datatype, Field, Primitive, TypeError};
use crate::store::Heap;

/// `count` runs of `len` consecutive bytes, `stride` apart from `offset` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Runs {
    pub offset: i64,
    pub len: u64,
    pub stride: i64,
    pub count: u64,
}

impl Runs {
    pub(crate) fn one(offset: i64, len: u64) -> Self {
        Self { offset, len, stride: 0, count: 1 }
    }

    #[inline(always)]
    pub(crate) fn bytes(self) -> u64 {
        self.len * self.count
    }

    /// The same bytes in the same order, in pieces of at most `most`. Only a longer run is split.
    #[inline(always)]
    pub(crate) fn cut(mut self, most: u64) -> impl Iterator<Item = Self> {
        let mut skipped = 0;
        core::iter::from_fn(move || {
            let Self { offset, len, stride, count } = self;
            let (piece, whole) = if count == 0 {
                return None;
            } else if len * count <= most {
                (self, count)
            } else if len <= most {
                (Self { count: most / len, ..self }, most / len)
            } else {
                let piece = Self::one(offset + skipped as i64, most.min(len - skipped));
                skipped = (skipped + piece.len) % len;
                (piece, u64::from(skipped == 0))
            };
            self.offset = offset.wrapping_add(stride.wrapping_mul(whole as i64));
            self.count -= whole;
            Some(piece)
        })
    }

    /// The offset of each run.
    pub(crate) fn offsets(self) -> impl Iterator<Item = i64> {
        (0..self.count as i64).map(move |index| self.offset + index * self.stride)
    }
}

type Visit<'a> = &'a mut dyn FnMut(Runs) -> ControlFlow<()>;

impl Datatype {
    /// Visits a range of the packed stream of the elements at `base`, in order, until `visit` breaks.
    /// The type has data, and the offsets in the range fit.
    pub(crate) fn each_run(&self, base: i64, range: Range<u64>, visit: Visit) {
        if !range.is_empty() {
            _ = repeat(self.node(), self.extent(), base, range, visit);
        }
    }

    /// Whether each byte of one element lies after the byte before it.
    pub(crate) fn is_ascending(&self) -> bool {
        is_ascending(self.node())
    }

    /// The type that consists of these bytes.
    pub(crate) fn of_runs(heap: Heap, runs: &[Runs]) -> Result<Self, TypeError> {
        let byte = Self::of(Primitive::U8);
        let plain = |it: &Runs| Field { offset: it.offset, count: it.len, datatype: byte.clone() };
        let mut fields = heap.array(runs.iter().map(plain))?;
        for (field, it) in fields.iter_mut().zip(runs).filter(|(_, it)| it.count != 1) {
            (field.count, field.datatype) = (1, byte.hvector(heap, it.count, it.len, it.stride)?);
        }
        Self::structure(heap, &fields)
    }
}

fn one(node: &Node, base: i64, range: Range<u64>) -> Runs {
    let offset = base.wrapping_add(node.bounds.data_start).wrapping_add_unsigned(range.start);
    Runs::one(offset, range.end - range.start)
}

/// Elements that are `stride` apart: the rest of one, whole ones, then the start of one.
fn repeat(node: &Node, stride: i64, base: i64, range: Range<u64>, visit: Visit) -> ControlFlow<()> {
    let size = node.size;
    if node.is_run() && stride == size as i64 {
        return visit(one(node, base, range));
    }
    let element = |index: u64| base.wrapping_add(stride.wrapping_mul(index as i64));
    let (mut first, head) = (range.start / size, range.start % size);
    let (last, tail) = (range.end / size, range.end % size);
    if first == last {
        return within(node, element(first), head..tail, visit);
    } else if head != 0 {
        within(node, element(first), head..size, visit)?;
        first += 1;
    }
    if node.is_run() && first < last {
        visit(Runs { stride, count: last - first, ..one(node, element(first), 0..size) })?;
    } else {
        (first..last).try_for_each(|index| within(node, element(index), 0..size, visit))?;
    }
    if tail == 0 { Continue(()) } else { within(node, element(last), 0..tail, visit) }
}

/// A range of one element.
fn within(node: &Node, base: i64, range: Range<u64>, visit: Visit) -> ControlFlow<()> {
    if node.is_run() {
        return visit(one(node, base, range));
    }
    match (runs_of(node), &node.shape) {
        (Some(runs), _) => overlaps(runs, |run| run.end, range).try_for_each(|(run, part)| {
            let offset = base.wrapping_add(run.offset).wrapping_add_unsigned(part.start);
            visit(Runs::one(offset, part.end - part.start))
        }),
        (None, Shape::Blocks { blocks, .. }) => overlaps(blocks, |block| block.end, range)
            .try_for_each(|(block, part)| {
                let child = block.child.node();
                repeat(child, child.extent, base.wrapping_add(block.offset), part, visit)
            }),
        (None, Shape::Repeat(inner)) => {
            repeat(inner.child.node(), inner.stride, base.wrapping_add(inner.offset), range, visit)
        }
        (None, _) => Break(()),
    }
}

/// The items that a packed range overlaps, each with the overlap as a range of the item.
fn overlaps<T>(
    items: &[T],
    end: fn(&T) -> u64,
    range: Range<u64>,
) -> impl Iterator<Item = (&T, Range<u64>)> {
    let (before, rest) = items.split_at(items.partition_point(|item| end(item) <= range.start));
    rest.iter().scan(before.last().map_or(0, end), move |next, item| {
        let start = core::mem::replace(next, end(item));
        let part = || range.start.saturating_sub(start)..range.end.min(*next) - start;
        (start < range.end).then(|| (item, part()))
    })
}

fn is_ascending(node: &Node) -> bool {
    // The blocks of a long list mostly share one child.
    let (mut end, mut checked) = (i64::MIN, core::ptr::null());
    node.is_run()
        || node.shape.parts().all(|part| {
            let (start, child_end) = (part.node.bounds.data_start, part.node.bounds.data_end);
            let last = part.offset.wrapping_add(part.stride.wrapping_mul(part.count as i64 - 1));
            core::mem::replace(&mut end, last.wrapping_add(child_end))
                <= part.offset.wrapping_add(start)
                && (part.count == 1 || part.stride >= child_end - start)
                && (core::ptr::eq(core::mem::replace(&mut checked, part.node), part.node)
                    || is_ascending(part.node))
        })
}
