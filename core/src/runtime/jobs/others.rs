//! The peers that belong to other jobs, by their numbers, their names and their nodes.

use crate::Error;
use crate::rank::{Other, Peer, Process};
use crate::store::{Array, Heap, Shared};

/// The two hash tables: for a process, and for any process of a node.
const BY_RANK: usize = 0;
const BY_NODE: usize = 1;

#[derive(Clone, Default)]
struct Entry {
    /// Each communicator has a reference to the others among its members, so the count of references
    /// says whether one is still in use.
    other: Option<Shared<Other>>,
    /// For each table: the first entry whose hash is this one's index, and the next with this one's hash.
    first: [Option<u32>; 2],
    next: [Option<u32>; 2],
}

/// An index here is a peer's number less the size of the job.
#[derive(Default)]
pub(super) struct Others {
    entries: Option<Array<Entry>>,
    /// No entry before this one is free.
    first_free: usize,
    /// The nodes that have been given a number.
    nodes: u32,
}

fn key(table: usize, process: Process) -> (u64, u32) {
    (process.job, if table == BY_RANK { process.rank } else { process.node })
}

impl Others {
    /// No index is this large.
    pub(super) fn len(&self) -> usize {
        self.entries().len()
    }

    pub(super) fn get(&self, index: usize) -> Option<&Shared<Other>> {
        self.entries().get(index)?.other.as_ref()
    }

    pub(super) fn find(&self, process: Process) -> Option<&Shared<Other>> {
        self.find_in(BY_RANK, process)
    }

    /// Gives a process the lowest number that is free, from `job_size` on.
    pub(super) fn add(
        &mut self,
        heap: Heap,
        job_size: u32,
        process: Process,
    ) -> Result<Shared<Other>, Error> {
        while self.get(self.first_free).is_some() {
            self.first_free += 1;
        }
        if self.first_free == self.len() {
            let longer = heap.filled(Entry::default(), 2 * self.len() + 1)?;
            if let Some(old) = self.entries.replace(longer) {
                let others = old.iter().filter_map(|entry| entry.other.clone());
                others.enumerate().for_each(|(index, other)| self.insert(index, other));
            }
        }
        let beside = self.find_in(BY_NODE, process).map(|other| other.node);
        let node = beside.unwrap_or_else(|| {
            self.nodes = self.nodes.wrapping_add(1);
            // Above the numbers of the job's own nodes.
            self.nodes | 1 << 31
        });
        let peer = Peer(job_size + self.first_free as u32);
        let other = heap.share(Other::new(process, peer, node))?;
        self.insert(self.first_free, other.clone());
        Ok(other)
    }

    pub(super) fn remove(&mut self, index: usize) {
        let Some(other) = self.entries_mut()[index].other.take() else { return };
        for table in [BY_RANK, BY_NODE] {
            let (hash, next) = (self.hash(table, other.process), self.entries()[index].next[table]);
            match self.chain(table, other.process).take_while(|at| *at != index).last() {
                Some(before) => self.entries_mut()[before].next[table] = next,
                None => self.entries_mut()[hash].first[table] = next,
            }
        }
        self.first_free = self.first_free.min(index);
    }

    fn entries(&self) -> &[Entry] {
        self.entries.as_deref().unwrap_or_default()
    }

    fn entries_mut(&mut self) -> &mut [Entry] {
        self.entries.as_deref_mut().unwrap_or_default()
    }

    /// The id of a job is random, and the length is odd, so consecutive or strided ranks spread evenly.
    fn hash(&self, table: usize, process: Process) -> usize {
        let (job, number) = key(table, process);
        (job.wrapping_add(number.into()) % self.len().max(1) as u64) as usize
    }

    fn chain(&self, table: usize, process: Process) -> impl Iterator<Item = usize> {
        let first = self.entries().get(self.hash(table, process)).and_then(|it| it.first[table]);
        let next = move |index: &u32| self.entries()[*index as usize].next[table];
        core::iter::successors(first, next).map(|index| index as usize)
    }

    fn find_in(&self, table: usize, process: Process) -> Option<&Shared<Other>> {
        let mut others = self.chain(table, process).filter_map(|index| self.get(index));
        others.find(|other| key(table, other.process) == key(table, process))
    }

    fn insert(&mut self, index: usize, other: Shared<Other>) {
        for table in [BY_RANK, BY_NODE] {
            let (hash, entries) = (self.hash(table, other.process), self.entries_mut());
            entries[index].next[table] = entries[hash].first[table].replace(index as u32);
        }
        self.entries_mut()[index].other = Some(other);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::store::Region;

    #[test]
    fn processes_that_come_and_go_are_found_as_in_a_list() {
        let heap = Heap::new(Region::new(Box::leak(Box::new_uninit_slice(1 << 16)))).unwrap();
        let (mut others, mut list) = (Others::default(), [None::<(Process, u32)>; 60]);
        for step in 0..2000u32 {
            let number = (step.wrapping_mul(step).wrapping_mul(0x9e37_79b9) >> 16) % 60;
            let process = Process { job: (number % 3).into(), rank: number, node: number % 4 };
            let index = list.iter().position(|it| it.is_some_and(|it| it.0 == process));
            assert_eq!(others.find(process).map(|other| other.peer.0 as usize - 5), index);
            if let Some(index) = index {
                others.remove(index);
                list[index] = None;
                continue;
            }
            let (other, free) =
                (others.add(heap, 5, process).unwrap(), list.iter().position(Option::is_none));
            assert_eq!(Some(other.peer.0 as usize - 5), free);
            for &(known, node) in list.iter().flatten() {
                assert_eq!(node == other.node, key(BY_NODE, known) == key(BY_NODE, process));
            }
            list[free.unwrap()] = Some((process, other.node));
        }
    }
}
