//! What MPI says that each collective is given and must produce. No algorithm is consulted here.

use std::ops::Range;

use rondo_core::schedule::{Call, Collective::*, Place, Span};

use crate::case::Calls;

/// Where a rank's input, or one of its input blocks, lies at the start.
pub(super) struct Given {
    pub span: Span,
    pub block: Option<u32>,
}

/// A span that must end up as the reduction of some ranks' inputs, or as a copy of one rank's.
pub(super) struct Wanted {
    pub span: Span,
    pub ranks: Range<u32>,
    pub block: Option<u32>,
    /// Where in those inputs the span's first byte comes from.
    pub origin: u64,
}

fn blocks(place: fn(u32) -> Place, sizes: &[u64]) -> impl Iterator<Item = (u32, Span)> {
    (0..).zip(sizes).map(move |(block, &len)| (block, Span::new(place(block), 0, len)))
}

pub(super) fn given(call: &Call) -> Vec<Given> {
    let Call { rank, bytes, in_place, .. } = *call;
    let is_root = rank == call.root;
    let peers = u64::from(if call.remote_size > 0 { call.remote_size } else { call.size });
    let whole =
        |place, offset, len| vec![Given { span: Span::new(place, offset, len), block: None }];
    let apart = |place, sizes| {
        blocks(place, sizes).map(|(block, span)| Given { span, block: Some(block) }).collect()
    };
    let input = if in_place { Place::Output } else { Place::Input };
    match call.collective {
        Bcast if is_root => whole(Place::Output, 0, bytes),
        Scatter if is_root => whole(Place::Input, 0, peers * bytes),
        Barrier | Bcast | Scatter => Vec::new(),
        Reduce | Gather | Gatherv if is_root && call.remote_size > 0 => Vec::new(),
        Gather | Allgather if in_place => whole(Place::Output, u64::from(rank) * bytes, bytes),
        Gatherv | Allgatherv if in_place => whole(Place::OutputBlock(rank), 0, bytes),
        Alltoallv if in_place => apart(Place::OutputBlock, call.output_blocks),
        Scatterv | Alltoallv | Neighbor => apart(Place::InputBlock, call.input_blocks),
        Alltoall => whole(input, 0, peers * bytes),
        ReduceScatterBlock => whole(input, 0, u64::from(call.size) * bytes),
        _ => whole(input, 0, bytes),
    }
}

/// `rank` counts through both groups, and `call.rank` within one.
pub(super) fn wanted(calls: &Calls, rank: u32, call: &Call) -> Vec<Wanted> {
    let Call { bytes, remote_bytes, .. } = *call;
    let (root, sources, me) = (calls.case().root, calls.sources(rank), u64::from(call.rank));
    let whole = |len, ranks, block, origin| {
        vec![Wanted { span: Span::new(Place::Output, 0, len), ranks, block, origin }]
    };
    let packed = |each: u64, origin| {
        let from = |(index, source): (u64, u32)| Wanted {
            span: Span::new(Place::Output, index * each, each),
            ranks: source..source + 1,
            block: None,
            origin,
        };
        (0..).zip(sources.clone()).map(from).collect()
    };
    let apart = |origin: &dyn Fn(u32) -> (u32, Option<u32>)| {
        let from = |(index, span)| {
            let (source, block) = origin(index);
            Wanted { span, ranks: source..source + 1, block, origin: 0 }
        };
        blocks(Place::OutputBlock, call.output_blocks).map(from).collect()
    };
    let keeps_own = rank == root && (call.in_place || call.remote_size > 0);
    match call.collective {
        Bcast if rank != root => whole(bytes, root..root + 1, None, 0),
        Reduce if rank == root => whole(bytes, sources, None, 0),
        Allreduce => whole(bytes, sources, None, 0),
        Scan => whole(bytes, 0..rank + 1, None, 0),
        Exscan if rank > 0 => whole(bytes, 0..rank, None, 0),
        Gather if rank == root => packed(bytes, 0),
        Scatter if !keeps_own => whole(bytes, root..root + 1, None, me * bytes),
        Scatterv if !keeps_own => whole(bytes, root..root + 1, Some(call.rank), 0),
        Allgather => packed(remote_bytes, 0),
        Alltoall => packed(remote_bytes, me * remote_bytes),
        Gatherv | Allgatherv => apart(&|index| (sources.start + index, None)),
        Alltoallv => apart(&|index| (sources.start + index, Some(call.rank))),
        ReduceScatter => {
            let (before, rest) = call.output_blocks.split_at(me as usize);
            whole(rest[0], sources, None, before.iter().sum())
        }
        ReduceScatterBlock => whole(bytes, sources, None, me * bytes),
        Neighbor => apart(&|index| {
            let (source, block) = calls.origins(rank)[index as usize];
            (source, Some(block))
        }),
        _ => Vec::new(),
    }
}
