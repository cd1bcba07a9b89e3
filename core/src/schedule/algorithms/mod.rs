//! The algorithms, a file for each collective. This file finds a call's buffers and hands them on.

mod allgather;
mod allreduce;
mod alltoall;
mod barrier;
mod bcast;
mod bridge;
mod exchange;
mod fold;
mod gather;
mod neighbor;
mod node_tree;
mod operands;
mod reduce;
mod reduce_scatter;
mod scan;

use super::cut::Cut;
use super::script::Script;
use super::team::Team;
use super::{Algorithm, Call, Collective, Place, Span};
use operands::Operands;

/// Runs the code of the chosen algorithm.
pub(super) fn run(s: &mut Script) {
    let (call, algorithm) = (s.call, s.choice.algorithm);
    if algorithm == Algorithm::Bridge {
        return bridge::run(s);
    }
    let Call { rank, size, root, bytes, in_place, .. } = *call;
    let team = &Team::all(call);
    let data = operands(call);
    // In place, a rank's own block is already where it belongs.
    let own = |block: &dyn Fn(u32) -> Span, place| {
        if in_place { block(rank) } else { Span::new(place, 0, bytes) }
    };
    match call.collective {
        Collective::Barrier => barrier::run(s, team, algorithm),
        Collective::Bcast => bcast::run(s, root, data.output),
        Collective::Reduce => reduce::run(s, team, algorithm, root, data),
        Collective::Allreduce => allreduce::run(s, team, algorithm, data),
        Collective::Scan => scan::run(s, team, false, data),
        Collective::Exscan => scan::run(s, team, true, data),
        Collective::ReduceScatter | Collective::ReduceScatterBlock => {
            reduce_scatter::run(s, team, shares(call));
        }
        Collective::Gather => {
            let blocks = output(bytes, size);
            let mine = own(&|rank| blocks.block(rank), Place::Input);
            gather::gather(s, team, algorithm, root, mine, blocks);
        }
        Collective::Gatherv => {
            let block = |rank| output_block(call, rank);
            gather::flat_gather(s, team, root, own(&block, Place::Input), block);
        }
        Collective::Scatter => {
            let blocks = blocks(Place::Input, bytes, size);
            let mine = own(&|rank| blocks.block(rank), Place::Output);
            gather::scatter(s, team, algorithm, root, mine, blocks);
        }
        Collective::Scatterv => {
            let block = |rank| input_block(call, rank);
            gather::flat_scatter(s, team, root, own(&block, Place::Output), block);
        }
        Collective::Allgather => {
            let blocks = output(bytes, size);
            let mine = own(&|rank| blocks.block(rank), Place::Input);
            allgather::run(s, team, algorithm, mine, blocks);
        }
        Collective::Allgatherv => {
            let block = |rank| output_block(call, rank);
            allgather::run_apart(s, team, own(&block, Place::Input), block);
        }
        Collective::Alltoall => {
            let (sent, received) = (input(call, bytes, size), output(bytes, size));
            alltoall::run(s, team, algorithm, sent, received);
        }
        Collective::Alltoallv => {
            let sent = (!in_place).then_some(|to| input_block(call, to));
            alltoall::direct(s, team, algorithm, sent, |from| output_block(call, from));
        }
        Collective::Neighbor => neighbor::run(s, team),
    }
}

#[inline]
fn blocks(place: Place, each: u64, count: u32) -> Cut<'static> {
    Cut::even(Span::new(place, 0, each * u64::from(count)), each)
}

/// Equal blocks at the start of the input, wherever that lies.
#[inline]
fn input(call: &Call, each: u64, count: u32) -> Cut<'static> {
    blocks(if call.in_place { Place::Output } else { Place::Input }, each, count)
}

/// Equal blocks at the start of the output.
#[inline]
fn output(each: u64, count: u32) -> Cut<'static> {
    blocks(Place::Output, each, count)
}

#[inline]
fn operands(call: &Call) -> Operands {
    Operands { input: input(call, call.bytes, 1).whole, output: output(call.bytes, 1).whole }
}

/// The input of a reduce-scatter, cut into the share of each rank.
fn shares<'a>(call: &Call<'a>) -> Cut<'a> {
    match call.collective {
        Collective::ReduceScatter => Cut::listed(operands(call).input, call.output_blocks),
        _ => input(call, call.bytes, call.size),
    }
}

fn input_block(call: &Call, block: u32) -> Span {
    Span::new(Place::InputBlock(block), 0, call.input_blocks[block as usize])
}

fn output_block(call: &Call, block: u32) -> Span {
    Span::new(Place::OutputBlock(block), 0, call.output_blocks[block as usize])
}
