//! The operations that are timed.
//!
//! Programs send what they have just computed and read what they receive. So each case writes
//! every cache line before it is sent, and checks every line that arrives, within the time.

use std::fmt;
use std::ops::DerefMut;

use clap::ValueEnum;
use rondo::{Collectives, Comm, NodeBuffer, Sum, Tag};

use crate::Result;

/// The messages that a stream has in flight.
const WINDOW: u64 = 64;
const PER_LINE: usize = 8;
const TAG: Tag = Tag(0);

/// What `rondo bench` can measure.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[expect(
    missing_docs,
    reason = "a comment on a case is its help, which a collective does not need"
)]
pub enum BenchCase {
    /// Latency: half a round trip
    Pingpong,
    /// Bandwidth: windows of 64 non-blocking sends
    Stream,
    /// Every rank sends to its right and receives from its left
    Halo,
    Barrier,
    Bcast,
    Reduce,
    Allreduce,
    Allgather,
    Alltoall,
}

impl fmt::Display for BenchCase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

impl BenchCase {
    /// How many messages or blocks a buffer holds.
    pub fn blocks(self, ranks: u32) -> u64 {
        match self {
            Self::Stream => WINDOW,
            Self::Allgather | Self::Alltoall => ranks.into(),
            _ => 1,
        }
    }
}

type Values = Box<dyn DerefMut<Target = [f64]>>;

/// One case at one size, with its buffers.
pub struct Bench<'a> {
    comm: &'a Comm,
    case: BenchCase,
    /// The values in one message or block.
    len: usize,
    outgoing: Values,
    incoming: Values,
    /// Counts the iterations, so that stale data is never right.
    serial: u32,
}

fn produce(values: &mut [f64], value: f64) {
    values.iter_mut().step_by(PER_LINE).for_each(|slot| *slot = value);
}

fn consume(values: &[f64], value: f64) -> Result<()> {
    let right = values.iter().step_by(PER_LINE).fold(true, |right, slot| right & (*slot == value));
    if right { Ok(()) } else { Err("the benchmark received a wrong value".into()) }
}

impl<'a> Bench<'a> {
    /// A message or block has `bytes`, which is a multiple of 8.
    pub fn new(comm: &'a Comm, case: BenchCase, bytes: u64, node_buffers: bool) -> Self {
        let len = bytes as usize / size_of::<f64>();
        let values = || -> Values {
            let len = len * case.blocks(comm.size()) as usize;
            if node_buffers {
                Box::new(NodeBuffer::filled(1.0, len))
            } else {
                Box::new(vec![1.0; len])
            }
        };
        Self { comm, case, len, outgoing: values(), incoming: values(), serial: 0 }
    }

    /// Whether only the first two ranks take part.
    pub(super) fn is_pair(&self) -> bool {
        matches!(self.case, BenchCase::Pingpong | BenchCase::Stream)
    }

    /// Runs the case this many times, and gives the number of operations in that.
    pub(super) fn run(&mut self, iterations: u64) -> Result<u64> {
        let (outgoing, incoming) = (&mut **self.outgoing, &mut **self.incoming);
        for _ in 0..iterations {
            self.serial = self.serial.wrapping_add(1);
            once(self.comm, self.case, self.len, self.serial, outgoing, incoming)?;
        }
        Ok(iterations
            * if self.case == BenchCase::Pingpong {
                2
            } else if self.case == BenchCase::Stream {
                WINDOW
            } else {
                1
            })
    }
}

#[inline(always)]
fn once(
    comm: &Comm,
    case: BenchCase,
    len: usize,
    serial: u32,
    outgoing: &mut [f64],
    incoming: &mut [f64],
) -> Result<()> {
    let (rank, size) = (comm.rank(), comm.size());
    let value = |rank: u32| f64::from(serial) + f64::from(rank);
    let sum = || f64::from(size) * (value(0) + value(size - 1)) / 2.0;
    let each_rank = |blocks: &[f64]| {
        blocks.chunks(len.max(1)).zip(0..).try_for_each(|(block, rank)| consume(block, value(rank)))
    };
    let fill = |values: &mut [f64]| {
        values.chunks_mut(len.max(1)).for_each(|block| produce(block, value(rank)))
    };
    match case {
        BenchCase::Pingpong => {
            for sender in 0..2 {
                if rank == sender {
                    produce(outgoing, value(rank));
                    comm.send(outgoing, 1 - rank, TAG)?;
                } else {
                    comm.recv(incoming, sender, TAG)?;
                    consume(incoming, value(sender))?;
                }
            }
        }
        BenchCase::Stream if rank == 0 => {
            fill(outgoing);
            let block = |index: u64| &outgoing[index as usize * len..][..len];
            comm.scope(|scope| {
                (0..WINDOW).try_for_each(|index| scope.send(block(index), 1, TAG).map(drop))
            })?;
            comm.recv::<u8>(&mut [], 1, TAG)?;
        }
        BenchCase::Stream => {
            let mut blocks = incoming.chunks_mut(len.max(1));
            comm.scope(|scope| {
                (0..WINDOW).try_for_each(|_| {
                    scope.recv(blocks.next().unwrap_or_default(), 0, TAG).map(drop)
                })
            })?;
            incoming.chunks(len.max(1)).try_for_each(|block| consume(block, value(0)))?;
            comm.send::<u8>(&[], 0, TAG)?;
        }
        BenchCase::Halo => {
            let left = (rank + size - 1) % size;
            produce(outgoing, value(rank));
            comm.sendrecv(outgoing, (rank + 1) % size, incoming, left, TAG)?;
            consume(incoming, value(left))?;
        }
        BenchCase::Barrier => comm.barrier()?,
        // The root moves, or it would run ahead and hide the latency.
        BenchCase::Bcast => {
            let root = serial % size;
            if rank == root {
                produce(incoming, value(root));
            }
            comm.bcast(incoming, root)?;
            consume(incoming, value(root))?;
        }
        BenchCase::Reduce => {
            produce(outgoing, value(rank));
            comm.reduce(&*outgoing, incoming, Sum, serial % size)?;
            if rank == serial % size {
                consume(incoming, sum())?;
            }
        }
        BenchCase::Allreduce => {
            produce(outgoing, value(rank));
            comm.allreduce(&*outgoing, incoming, Sum)?;
            consume(incoming, sum())?;
        }
        BenchCase::Allgather => {
            fill(&mut outgoing[..len]);
            comm.allgather(&outgoing[..len], incoming)?;
            each_rank(incoming)?;
        }
        BenchCase::Alltoall => {
            fill(outgoing);
            comm.alltoall(&*outgoing, incoming)?;
            each_rank(incoming)?;
        }
    }
    Ok(())
}
