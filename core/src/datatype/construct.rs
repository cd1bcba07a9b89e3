//! The constructors of derived types (MPI 4.1, section 5.1.2).
//!
//! All come down to a repetition or a list of blocks. A repetition of a repetition becomes one
//! where it can, and so does a list whose blocks are evenly spaced, so that the walker's innermost
//! loop is as long as possible.

use super::bounds::{Bound, Bounds};
use super::node::{Block, ByteRun, Node, Repeat, Shape, dense_count};
use super::{Datatype, MAX_DEPTH, TypeError};
use crate::store::{Array, Heap};

/// Consecutive elements of one type within a structure.
#[derive(Clone, Debug)]
pub struct Field {
    /// Where the first lies, in bytes.
    pub offset: i64,
    /// How many there are.
    pub count: u64,
    /// Their type.
    pub datatype: Datatype,
}

impl Field {
    fn has_data(&self) -> bool {
        self.count != 0 && self.datatype.size() != 0
    }
}

impl Datatype {
    /// `count` consecutive elements.
    pub fn contiguous(&self, heap: Heap, count: u64) -> Result<Self, TypeError> {
        self.repeat(heap, 0, count, self.extent())
    }

    /// `count` blocks of `len` elements, whose starts are `stride` elements apart.
    pub fn vector(&self, heap: Heap, count: u64, len: u64, stride: i64) -> Result<Self, TypeError> {
        self.hvector(heap, count, len, self.displacement(if count > 1 { stride } else { 0 })?)
    }

    /// `count` blocks of `len` elements, whose starts are `stride` bytes apart.
    pub fn hvector(
        &self,
        heap: Heap,
        count: u64,
        len: u64,
        stride: i64,
    ) -> Result<Self, TypeError> {
        self.contiguous(heap, len)?.repeat(heap, 0, count, stride)
    }

    /// Blocks of elements, each given as its offset in bytes and its number of elements.
    pub fn hindexed(
        &self,
        heap: Heap,
        blocks: impl ExactSizeIterator<Item = (i64, u64)>,
    ) -> Result<Self, TypeError> {
        let fields = blocks.map(|(offset, count)| Field { offset, count, datatype: self.clone() });
        Self::list(heap, &heap.array(fields)?, 1)
    }

    /// Fields of any types. Unless one of them has been resized, the extent is padded to the
    /// strictest alignment among them.
    pub fn structure(heap: Heap, fields: &[Field]) -> Result<Self, TypeError> {
        let present = fields.iter().filter(|field| field.has_data());
        let alignment = present.map(|field| field.datatype.node().alignment).max();
        Self::list(heap, fields, alignment.unwrap_or(1))
    }

    /// The same data with other bounds.
    pub fn resized(&self, heap: Heap, lb: i64, extent: i64) -> Result<Self, TypeError> {
        let upper = Bound::Marked(lb.checked_add(extent).ok_or(TypeError::TooLarge)?);
        let bounds = Bounds { lower: Bound::Marked(lb), upper, ..self.node().bounds };
        Self::assemble(heap, self.repeated_shape(0, 1, 0), bounds)
    }

    /// The bytes that `elements` extents come to.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn displacement(&self, elements: i64) -> Result<i64, TypeError> {
        elements.checked_mul(self.extent()).ok_or(TypeError::TooLarge)
    }

    /// `count` elements, `stride` bytes apart from `offset` on.
    pub(super) fn repeat(
        &self,
        heap: Heap,
        offset: i64,
        count: u64,
        stride: i64,
    ) -> Result<Self, TypeError> {
        if (offset, count) == (0, 1) {
            return Ok(self.clone());
        }
        let bounds = self.node().bounds.repeated(offset, count, stride);
        Self::assemble(heap, self.repeated_shape(offset, count, stride), fits(bounds)?)
    }

    #[inline(always)]
    fn repeated_shape(&self, offset: i64, count: u64, stride: i64) -> Shape {
        if count == 0 || self.size() == 0 {
            return Shape::Empty;
        }
        let merged = || {
            let Shape::Repeat(inner) = &self.node().shape else { return None };
            let continues = (inner.count as i64).checked_mul(inner.stride) == Some(stride);
            let stride = match inner.count {
                1 => stride,
                _ if count == 1 || continues => inner.stride,
                _ => return None,
            };
            let (offset, count) =
                (offset.wrapping_add(inner.offset), count.checked_mul(inner.count)?);
            Some(Repeat { offset, count, stride, child: inner.child.clone() })
        };
        Shape::Repeat(merged().unwrap_or_else(|| Repeat {
            offset,
            count,
            stride,
            child: self.clone(),
        }))
    }

    /// The fields one after the other, with the extent padded to `alignment`.
    pub(super) fn list(heap: Heap, fields: &[Field], alignment: u8) -> Result<Self, TypeError> {
        let (mut bounds, mut size) = (Bounds::EMPTY, 0u64);
        for Field { offset, count, datatype } in fields {
            let own = datatype.node().bounds.repeated(*offset, *count, datatype.extent());
            bounds = bounds.join(fits(own)?);
            size = fits(count.checked_mul(datatype.size()).and_then(|own| size.checked_add(own)))?;
        }
        let mut end = 0;
        let filled = fields.iter().filter(|field| field.has_data());
        let shape = if let Some((first, count, stride)) = evenly_spaced(filled.clone()) {
            first.datatype.contiguous(heap, first.count)?.repeated_shape(
                first.offset,
                count,
                stride,
            )
        } else {
            let blocks = collect(
                heap,
                filled.map(move |field| {
                    end += field.count * field.datatype.size();
                    Block { offset: field.offset, end, child: field.datatype.clone() }
                }),
            )?;
            Shape::Blocks { runs: runs(heap, &blocks)?, blocks }
        };
        Self::assemble(heap, shape, fits(bounds.padded(alignment))?)
    }

    /// Works out everything else that a node records.
    #[inline(always)]
    fn assemble(heap: Heap, shape: Shape, bounds: Bounds) -> Result<Self, TypeError> {
        let mut primitive = shape.part(0).and_then(|first| first.node.primitive);
        let (mut size, mut elements, mut alignment, mut depth) = (0i64, 0, 1, 0);
        let mut is_run = true;
        for index in 0.. {
            let Some(part) = shape.part(index) else { break };
            let child = part.node;
            is_run &= child.is_run()
                && (part.count == 1 || part.stride == child.size as i64)
                && part.offset.wrapping_add(child.bounds.data_start)
                    == bounds.data_start.wrapping_add(size);
            let own = part.count.checked_mul(child.size);
            size = fits(own.and_then(|own| size.checked_add_unsigned(own)))?;
            elements += part.count * child.elements;
            alignment = child.alignment.max(alignment);
            depth = (child.depth + 1).max(depth);
            primitive = primitive.filter(|&all| child.primitive == Some(all));
        }
        if depth > MAX_DEPTH {
            return Err(TypeError::TooDeep);
        }
        let (size, extent) = (size as u64, fits(bounds.extent())?);
        let node = Node {
            size,
            extent,
            dense_count: dense_count(is_run, size, extent),
            primitive,
            alignment,
            depth,
            counted: true,
            bounds,
            elements,
            shape,
        };
        Ok(Self(heap.share(node)?.into_raw()))
    }
}

pub(super) fn fits<T>(value: Option<T>) -> Result<T, TypeError> {
    value.ok_or(TypeError::TooLarge)
}

/// The first field, the number of fields and their stride, if they differ only by that.
fn evenly_spaced<'a>(
    fields: impl Iterator<Item = &'a Field> + Clone,
) -> Option<(&'a Field, u64, i64)> {
    let first = fields.clone().next()?;
    let stride = fields.clone().nth(1).unwrap_or(first).offset.checked_sub(first.offset)?;
    let mut count = 0;
    for field in fields {
        let alike = field.count == first.count && field.datatype.0 == first.datatype.0;
        if !alike || field.offset != stride.checked_mul(count)?.checked_add(first.offset)? {
            return None;
        }
        count += 1;
    }
    Some((first, count as u64, stride))
}

/// The runs of bytes that the blocks make up, if every block is dense.
fn runs(heap: Heap, blocks: &[Block]) -> Result<Option<Array<ByteRun>>, TypeError> {
    let mut runs = heap.filled(ByteRun { offset: 0, end: 0 }, blocks.len())?;
    let (mut count, mut packed, mut next) = (0, 0, None);
    for Block { offset, end, child } in blocks {
        let len = end - core::mem::replace(&mut packed, *end);
        let Some(start) = child.dense(len / child.size()) else { return Ok(None) };
        let offset = offset + start;
        if next != Some(offset) {
            runs[count].offset = offset;
            count += 1;
        }
        runs[count - 1].end = *end;
        next = offset.checked_add_unsigned(len);
    }
    Ok(Some(heap.array(runs[..count].iter().copied())?))
}

fn collect<T>(
    heap: Heap,
    mut items: impl Iterator<Item = T> + Clone,
) -> Result<Array<T>, TypeError> {
    let len = items.clone().count();
    Ok(heap.array((0..len).map(|_| items.next().expect("the items were counted")))?)
}
