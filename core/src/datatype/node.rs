//! The tree behind a datatype.

use core::mem::MaybeUninit;

use super::Datatype;
use super::bounds::{Bound, Bounds};
use super::primitive::{Composition, Primitive};
use crate::store::Array;

/// One type. What a transfer of dense data reads comes first, to share a cache line.
#[repr(C)]
pub(super) struct Node {
    pub size: u64,
    pub extent: i64,
    /// The most elements that lie as one run of bytes: 0, 1 or `u64::MAX`.
    pub dense_count: u64,
    pub primitive: Option<Primitive>,
    pub alignment: u8,
    pub depth: u16,
    /// Whether the node lies in a heap, and is not static.
    pub counted: bool,
    pub bounds: Bounds,
    /// The number of basic elements.
    pub elements: u64,
    pub shape: Shape,
}

/// Where the data lies. Parts without data are left out: they only affect the bounds.
pub(super) enum Shape {
    Empty,
    Primitive(Primitive),
    /// A type of Rust's whose bytes cannot be copied as they are: see [`super::element`].
    Coded(Codec),
    Repeat(Repeat),
    Blocks {
        blocks: Array<Block>,
        /// When every block is dense: the same data, with neighbours joined across types.
        runs: Option<Array<ByteRun>>,
    },
}

/// Each moves `len` bytes from `skip` on, which are whole elements or lie within one.
pub(super) struct Codec {
    pub pack: unsafe fn(typed: *mut u8, skip: usize, packed: *mut u8, len: usize),
    pub unpack: unsafe fn(typed: *mut u8, skip: usize, packed: *mut u8, len: usize),
}

/// `count` copies of `child`, `stride` bytes apart from `offset` on.
#[derive(Clone)]
pub(super) struct Repeat {
    pub offset: i64,
    pub count: u64,
    pub stride: i64,
    pub child: Datatype,
}

/// Consecutive elements of `child`, from `offset` on.
pub(super) struct Block {
    pub offset: i64,
    /// The packed bytes of this block and all before it.
    pub end: u64,
    pub child: Datatype,
}

/// Consecutive bytes, from `offset` on.
#[derive(Clone, Copy)]
pub(super) struct ByteRun {
    pub offset: i64,
    /// The packed bytes of this run and all before it.
    pub end: u64,
}

/// A child of a node in any shape: `count` copies, `stride` bytes apart from `offset` on.
pub(super) struct Part<'a> {
    pub offset: i64,
    pub count: u64,
    pub stride: i64,
    pub node: &'a Node,
}

static PREDEFINED: [MaybeUninit<Node>; Primitive::ALL.len()] = {
    let mut nodes = [const { MaybeUninit::uninit() }; _];
    let mut i = 0;
    while i < nodes.len() {
        nodes[i].write(Node::predefined(Primitive::ALL[i]));
        i += 1;
    }
    nodes
};

impl Node {
    #[inline]
    pub(super) const fn of(primitive: Primitive) -> &'static Self {
        // SAFETY: the table's initializer wrote every entry.
        unsafe { PREDEFINED[primitive as usize].assume_init_ref() }
    }

    const fn predefined(primitive: Primitive) -> Self {
        let (size, end, alignment) = (primitive.size(), primitive.end(), primitive.alignment());
        let extent = end.next_multiple_of(alignment as u64) as i64;
        let (lower, upper) = match primitive {
            Primitive::LowerMarker => (Bound::Marked(0), Bound::Natural(0)),
            Primitive::UpperMarker => (Bound::Natural(0), Bound::Marked(0)),
            _ => (Bound::Natural(0), Bound::Natural(extent)),
        };
        Self {
            size,
            extent,
            dense_count: dense_count(size == end, size, extent),
            primitive: Some(primitive),
            alignment,
            depth: 0,
            counted: false,
            bounds: Bounds { lower, upper, data_start: 0, data_end: end as i64 },
            elements: match primitive.composition() {
                Composition::Marker => 0,
                Composition::Scalar(_) | Composition::Complex(_) => 1,
                Composition::Pair(..) => 2,
            },
            shape: if size == 0 { Shape::Empty } else { Shape::Primitive(primitive) },
        }
    }

    /// A leaf of `size` bytes that only `codec` may copy.
    pub(super) const fn coded(size: u64, codec: Codec) -> Self {
        let (extent, lower) = (size as i64, Bound::Natural(0));
        Self {
            size,
            extent,
            dense_count: 0,
            primitive: Some(Primitive::Packed),
            alignment: 1,
            depth: 0,
            counted: false,
            bounds: Bounds {
                lower,
                upper: Bound::Natural(extent),
                data_start: 0,
                data_end: extent,
            },
            elements: size,
            shape: Shape::Coded(codec),
        }
    }

    /// Whether one element is one run of bytes, which then starts at the true lower bound.
    #[inline(always)]
    pub(super) fn is_run(&self) -> bool {
        self.dense_count != 0
    }
}

pub(super) const fn dense_count(is_run: bool, size: u64, extent: i64) -> u64 {
    if size == 0 || is_run && size as i64 == extent { u64::MAX } else { is_run as u64 }
}

impl Shape {
    /// The children in type-map order. A basic element has none.
    pub(super) fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        (0..).map_while(|i| self.part(i))
    }

    #[inline(always)]
    pub(super) fn part(&self, i: usize) -> Option<Part<'_>> {
        match self {
            Self::Empty | Self::Coded(_) => None,
            Self::Primitive(pair) => {
                let Composition::Pair(value, index) = pair.composition() else { return None };
                let (offset, member) = *[(0, value), (pair.end() - index.size(), index)].get(i)?;
                Some(Part { offset: offset as i64, count: 1, stride: 0, node: Node::of(member) })
            }
            &Self::Repeat(Repeat { offset, count, stride, ref child }) => {
                (i == 0).then(|| Part { offset, count, stride, node: child.node() })
            }
            Self::Blocks { blocks, .. } => {
                let Block { offset, end, child } = blocks.get(i)?;
                let node = child.node();
                let count = (end - blocks[..i].last().map_or(0, |before| before.end)) / node.size;
                Some(Part { offset: *offset, count, stride: node.extent, node })
            }
        }
    }
}
