//! A span that is cut into a block for each member of a team.

use core::ops::Range;

use super::nodes::Members;
use super::{Nodes, Span};

/// Consecutive blocks. Those at the end may be short or empty.
#[derive(Clone, Copy)]
pub(super) struct Cut<'a> {
    pub whole: Span,
    sizes: BlockSizes<'a>,
}

#[derive(Clone, Copy)]
enum BlockSizes<'a> {
    Each(u64),
    /// Finding a block takes time in proportion to its number.
    Listed(&'a [u64]),
    /// The same, for what each size has beyond a first number of bytes, up to a second.
    Clipped(&'a [u64], u64, u64),
    /// So many bytes for each rank of a node.
    ByNode(Nodes<'a>, u64),
    /// The sum of the listed sizes of a node's ranks.
    ListedByNode(Nodes<'a>, &'a [u64]),
    /// The listed sizes of one node's ranks.
    OfMembers(Members<'a>, &'a [u64]),
}

impl<'a> Cut<'a> {
    /// Blocks of `each` bytes.
    #[inline]
    pub fn even(whole: Span, each: u64) -> Self {
        Self { whole, sizes: BlockSizes::Each(each) }
    }

    /// `count` blocks of whole elements, the largest as small as it can be.
    pub fn split(whole: Span, count: u32, element: u64) -> Self {
        Self::even(whole, whole.len.div_ceil(element * u64::from(count)) * element)
    }

    /// Blocks of the given sizes.
    pub fn listed(whole: Span, sizes: &'a [u64]) -> Self {
        Self { whole, sizes: BlockSizes::Listed(sizes) }
    }

    /// A block for each node, with `each` bytes for each of its ranks.
    pub fn by_node(whole: Span, nodes: Nodes<'a>, each: u64) -> Self {
        let one = nodes.count() == 1;
        Self {
            whole,
            sizes: if one { BlockSizes::Each(whole.len) } else { BlockSizes::ByNode(nodes, each) },
        }
    }

    /// A block for each node, with the listed sizes of its ranks.
    pub fn listed_by_node(whole: Span, nodes: Nodes<'a>, sizes: &'a [u64]) -> Self {
        Self { whole, sizes: BlockSizes::ListedByNode(nodes, sizes) }
    }

    /// A block for each of some ranks, of the size that is listed for that rank.
    pub fn of_members(whole: Span, members: Members<'a>, sizes: &'a [u64]) -> Self {
        Self { whole, sizes: BlockSizes::OfMembers(members, sizes) }
    }

    /// The same blocks of another span.
    #[inline]
    pub fn of(self, whole: Span) -> Self {
        Self { whole, ..self }
    }

    /// The size of the longest of `count` blocks.
    pub fn longest(&self, count: u32) -> u64 {
        match self.sizes {
            BlockSizes::Each(each) => each,
            _ => (0..count).map(|index| self.bytes(index..index + 1)).max().unwrap_or(0),
        }
    }

    /// Piece `index` of each of `count` even or listed blocks, which are cut into pieces of `len`
    /// bytes. The pieces lie side by side in the span that `room` gives for their total size.
    pub fn pieces(
        &self,
        count: u32,
        (index, len): (u64, u64),
        room: impl FnOnce(u64) -> Span,
    ) -> Self {
        let sizes = match self.sizes {
            BlockSizes::Listed(sizes) => BlockSizes::Clipped(sizes, index.saturating_mul(len), len),
            _ => BlockSizes::Each(self.block(0).piece(index, len).len),
        };
        let pieces = Self { whole: self.whole, sizes };
        pieces.of(room(pieces.bytes(0..count)))
    }

    /// One block.
    #[inline]
    pub fn block(&self, index: u32) -> Span {
        self.run(index..index + 1)
    }

    /// Consecutive blocks as one span.
    #[inline]
    pub fn run(&self, blocks: Range<u32>) -> Span {
        let start = self.bytes(0..blocks.start);
        self.whole.part(start, self.bytes(blocks))
    }

    /// The size of consecutive blocks, if the span is long enough for them.
    #[inline]
    pub fn bytes(&self, Range { start, end }: Range<u32>) -> u64 {
        match self.sizes {
            BlockSizes::Each(each) => u64::from(end - start) * each,
            BlockSizes::Listed(sizes) => sizes[start as usize..end as usize].iter().sum(),
            BlockSizes::Clipped(sizes, skipped, most) => {
                let clip = |size: &u64| size.saturating_sub(skipped).min(most);
                sizes[start as usize..end as usize].iter().map(clip).sum()
            }
            BlockSizes::ByNode(nodes, each) => {
                u64::from(nodes.ranks_before(end) - nodes.ranks_before(start)) * each
            }
            BlockSizes::ListedByNode(nodes, sizes) => node_bytes(nodes, sizes, start..end),
            BlockSizes::OfMembers(members, sizes) => member_bytes(members, sizes, start..end),
        }
    }
}

fn node_bytes(nodes: Nodes, sizes: &[u64], range: Range<u32>) -> u64 {
    let members = range.map(|node| nodes.members(node, sizes.len() as u32));
    members.map(|members| member_bytes(members, sizes, 0..members.len())).sum()
}

fn member_bytes(members: Members, sizes: &[u64], places: Range<u32>) -> u64 {
    match members {
        Members::Spaced { first, stride: 1, .. } => {
            sizes[(first + places.start) as usize..(first + places.end) as usize].iter().sum()
        }
        _ => places.map(|place| sizes[members.rank(place) as usize]).sum(),
    }
}
