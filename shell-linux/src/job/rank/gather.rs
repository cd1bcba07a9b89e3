//! A table of every rank's bytes, which is stored once a node.
//!
//! Each leader packs the entries of its node into one record for the launcher. It then reads the
//! records of the other nodes, and writes the table for its own ranks to map.

use std::io::{self, Write};
use std::sync::atomic::Ordering::Relaxed;

use super::Job;
use super::launcher::Launcher;
use super::node::{self, Reply};
use crate::job::error::{Cannot, JobError};

/// An entry is the length of a rank's bytes, then those bytes, then zeros up to the table's width.
const LENGTH: usize = size_of::<u32>();

/// Every rank's bytes, in memory that the ranks of a node share.
#[derive(Clone, Copy)]
pub struct Gathered {
    table: &'static [u8],
    width: usize,
}

impl Gathered {
    /// The bytes of `rank`, if the job has it.
    pub fn get(&self, rank: u32) -> Option<&'static [u8]> {
        let entry = self.table.chunks_exact(self.width).nth(rank as usize)?;
        let (length, rest) = entry.split_first_chunk()?;
        rest.get(..u32::from_le_bytes(*length) as usize)
    }
}

impl Job {
    /// Every rank's bytes. All ranks must call it, and only leaders make requests other than a barrier.
    pub fn allgather(&self, own: &[u8]) -> Result<Gathered, JobError> {
        let key = format!("gather{}", self.allgathers.fetch_add(1, Relaxed));
        let Some((launcher, node)) = self.launcher.as_deref().zip(self.node.as_ref()) else {
            let table = entry(own, LENGTH + own.len()).leak();
            return Ok(Gathered { table, width: table.len() });
        };
        let others = self.spans_nodes().then_some(launcher);
        let Reply { file, .. } = node.confer(own, others, |entries| {
            let own = pack(&entries);
            if self.spans_nodes() {
                launcher.exchange(&key, &own)?;
            }
            let records = records(launcher, self.nodes, &key, &own)?;
            let columns: Option<Vec<_>> = records.iter().map(|it| Columns::parse(it)).collect();
            let columns =
                columns.ok_or_else(|| JobError::new(format!("the launcher has garbled {key}")))?;
            let width = columns.iter().map(|node| node.first.len()).max().unwrap_or(LENGTH);
            let write = |table: &mut dyn Write| unpack(columns, self.nodes, width, table);
            let file = node::table(self.nodes.len() * width, write).cannot(SHARE)?;
            Ok(Reply { bytes: Vec::new(), file: Some(file) })
        })?;
        let table = node::map_table(file).cannot(SHARE)?;
        Ok(Gathered { table, width: table.len() / self.nodes.len() })
    }
}

const SHARE: &str = "share a table of all ranks on this node";

/// The record of each node.
fn records(
    launcher: &dyn Launcher,
    nodes: &[u32],
    key: &str,
    own: &[u8],
) -> Result<Vec<Vec<u8>>, JobError> {
    let mut records = Vec::new();
    for (rank, node) in (0..).zip(nodes) {
        if *node as usize == records.len() {
            records.push(if rank == launcher.rank() {
                own.into()
            } else {
                launcher.get(rank, key)?
            });
        }
    }
    Ok(records)
}

fn entry(bytes: &[u8], width: usize) -> Vec<u8> {
    let mut entry = [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
    entry.resize(width, 0);
    entry
}

/// A node's record. Its network addresses differ in only a few bytes, such as those of a port, and
/// a launcher takes little in one request. So the record has the width, the first entry, a bit for
/// each column in which the entries differ, and then only those columns of every entry.
fn pack(ranks: &[Vec<u8>]) -> Vec<u8> {
    let width = LENGTH + ranks.iter().map(Vec::len).max().unwrap_or(0);
    let entries: Vec<_> = ranks.iter().map(|bytes| entry(bytes, width)).collect();
    let differs = |column: &usize| entries.iter().any(|it| it[*column] != entries[0][*column]);
    let columns: Vec<_> = (0..width).filter(differs).collect();
    let mut mask = vec![0; width.div_ceil(8)];
    columns.iter().for_each(|column| mask[column / 8] |= 1 << (column % 8));
    let mut record = [&(width as u32).to_le_bytes(), &entries[0][..], &mask].concat();
    record.extend(entries.iter().flat_map(|entry| columns.iter().map(|column| entry[*column])));
    record
}

/// The parts of a record that [`pack`] has made.
struct Columns<'a> {
    first: &'a [u8],
    mask: &'a [u8],
    /// Those of the entries that have not been read yet.
    differences: &'a [u8],
}

impl<'a> Columns<'a> {
    fn parse(record: &'a [u8]) -> Option<Self> {
        let (width, rest) = record.split_first_chunk()?;
        let (first, rest) = rest.split_at_checked(u32::from_le_bytes(*width) as usize)?;
        let (mask, differences) = rest.split_at_checked(first.len().div_ceil(8))?;
        (first.len() >= LENGTH).then_some(Self { first, mask, differences })
    }

    fn read_next(&mut self, entry: &mut [u8]) -> Option<()> {
        entry.fill(0);
        for (column, byte) in self.first.iter().enumerate() {
            let differs = self.mask[column / 8] >> (column % 8) & 1 == 1;
            entry[column] = if differs { *self.differences.split_off_first()? } else { *byte };
        }
        Some(())
    }
}

/// Writes the entries of all ranks, in their order.
fn unpack(
    mut records: Vec<Columns>,
    nodes: &[u32],
    width: usize,
    table: &mut dyn Write,
) -> io::Result<()> {
    let mut entry = vec![0; width];
    nodes.iter().try_for_each(|node| {
        let read = records[*node as usize].read_next(&mut entry);
        read.ok_or_else(|| io::Error::other(format!("the record of node {node} is cut short")))?;
        table.write_all(&entry)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_of_any_length_come_out_in_the_order_of_the_ranks() {
        let nodes = [0, 1, 0, 2, 1, 1, 0];
        let bytes: [&[u8]; 7] = [b"abc", b"", b"abd", b"alone", &[0; 300], &[7, 0], b"abc"];
        let of_node = |node| (0..7).filter(move |rank| nodes[*rank] == node);
        let records =
            [0, 1, 2].map(|node| pack(&Vec::from_iter(of_node(node).map(|it| bytes[it].into()))));
        let columns = |cut| records.iter().map(move |it| Columns::parse(&it[..it.len() - cut]));
        let (mut table, width) = (Vec::new(), LENGTH + 300);
        unpack(columns(0).flatten().collect(), &nodes, width, &mut table).unwrap();
        let gathered = Gathered { table: table.leak(), width };
        assert!((0..).zip(bytes).all(|(rank, bytes)| gathered.get(rank) == Some(bytes)));
        assert_eq!(gathered.get(7), None);
        let short = columns(1).take(2).flatten().collect();
        assert!(unpack(short, &[0, 0, 0], width, &mut io::sink()).is_err());
    }

    #[test]
    fn addresses_that_differ_in_their_ports_take_two_bytes_a_rank() {
        let address = |rank: u16| [&[2, 0][..], &(rank * 251).to_be_bytes(), &[10; 12]].concat();
        assert_eq!(pack(&Vec::from_iter((0..256).map(address))).len(), 27 + 2 * 256);
    }
}
