//! Which ranks are on which node.
//!
//! Each node's leader gives the launcher one record, with the node's cores and ranks. Nodes are
//! numbered in the order of their leaders, so the next leader is always the lowest rank that no record
//! has named yet. A leader therefore reads the whole layout with one request for each other node.

use std::fmt::Write;

use super::launcher::Launcher;
use crate::job::error::JobError;

const KEY: &str = "node";
const UNNAMED: u32 = u32::MAX;

/// What all ranks know of all nodes together.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Totals {
    pub nodes: u32,
    pub cores: u32,
    /// How many nodes have more ranks than cores.
    pub crowded: u32,
}

impl Totals {
    pub fn add_node(&mut self, ranks: u32, cores: u32) {
        self.nodes += 1;
        self.cores = self.cores.saturating_add(cores);
        self.crowded += u32::from(ranks > cores);
    }
}

/// The cores, and then each run of evenly spaced `ranks` as `FIRST:COUNT:STEP`. They ascend.
pub(super) fn record(cores: u32, mut ranks: &[u32]) -> String {
    let mut text = cores.to_string();
    while let [first, rest @ ..] = ranks {
        let step = rest.first().map_or(1, |second| second - first);
        let count = 1 + ranks.windows(2).take_while(|pair| pair[1] - pair[0] == step).count();
        let _ = write!(text, " {first}:{count}:{step}");
        ranks = &ranks[count..];
    }
    text
}

/// Gives the launcher this leader's record, and learns the node of each rank. It includes a barrier.
pub(super) fn exchange(launcher: &dyn Launcher, own: &str) -> Result<(Vec<u32>, Totals), JobError> {
    launcher.exchange(KEY, own.as_bytes())?;
    assemble(launcher.size(), |leader| match leader == launcher.rank() {
        true => Ok(own.into()),
        false => Ok(String::from_utf8_lossy(&launcher.get(leader, KEY)?).into_owned()),
    })
}

fn assemble(
    size: u32,
    mut record_of: impl FnMut(u32) -> Result<String, JobError>,
) -> Result<(Vec<u32>, Totals), JobError> {
    let (mut nodes, mut totals) = (vec![UNNAMED; size as usize], Totals::default());
    for leader in 0..size {
        if nodes[leader as usize] != UNNAMED {
            continue;
        }
        let entered = enter(&record_of(leader)?, totals.nodes, &mut nodes);
        let (ranks, cores) =
            entered.filter(|_| nodes[leader as usize] != UNNAMED).ok_or_else(|| {
                JobError::new(format!(
                    "the launcher's nodes disagree about the node of rank {leader}"
                ))
            })?;
        totals.add_node(ranks, cores);
    }
    Ok((nodes, totals))
}

/// Puts a record's ranks on `node`. Returns how many they are, and their cores.
fn enter(record: &str, node: u32, nodes: &mut [u32]) -> Option<(u32, u32)> {
    let mut words = record.split(' ');
    let (cores, mut ranks) = (words.next()?.parse().ok()?, 0);
    for run in words {
        let mut numbers = run.split(':').map(|number| number.parse::<u32>().ok());
        let (first, count, step) = (numbers.next()??, numbers.next()??, numbers.next()??);
        for index in 0..u64::from(count) {
            let rank = u64::from(first) + index * u64::from(step);
            *nodes.get_mut(rank as usize).filter(|entry| **entry == UNNAMED)? = node;
            ranks += 1;
        }
    }
    Some((ranks, cores))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_layout_is_read_with_one_request_a_node() {
        // Each number stands for a layout of 7 ranks on up to 3 nodes.
        for code in 0..3u32.pow(7) {
            let host = |rank: u32| code / 3u32.pow(rank) % 3;
            let mut leaders = Vec::new();
            let (nodes, totals) = assemble(7, |leader| {
                leaders.push(leader);
                let ranks: Vec<_> = (0..7).filter(|rank| host(*rank) == host(leader)).collect();
                assert_eq!(ranks[0], leader);
                Ok(record(3, &ranks))
            })
            .unwrap();
            assert!((0..7).all(|rank| host(leaders[nodes[rank as usize] as usize]) == host(rank)));
            let is_crowded = |it: &u32| (0..7).filter(|rank| host(*rank) == *it).count() > 3;
            let (count, crowded) = (leaders.len() as u32, (0..3).filter(is_crowded).count() as u32);
            assert_eq!(totals, Totals { nodes: count, cores: 3 * count, crowded });
        }
    }

    #[test]
    fn blocks_and_round_robin_take_one_run() {
        assert_eq!(record(8, &Vec::from_iter(512..768)), "8 512:256:1");
        assert_eq!(record(8, &Vec::from_iter((3..100_000).step_by(400))), "8 3:250:400");
    }

    #[test]
    fn records_that_do_not_fit_the_job_are_refused() {
        for record in ["", "2", "2 1:2:1", "2 0:5:1", "2 0:2:0", "2 0:2", "2 0:2:4294967295"] {
            let error = assemble(4, |_| Ok(record.into())).unwrap_err().to_string();
            assert!(error.contains("disagree about the node of rank 0"), "{record}: {error}");
        }
    }
}
