//! Which of a node's network cards each of its ranks takes.

/// The most NICs of one node that are told apart. A set of them is a word with a bit for each.
pub const MAX_NICS: usize = u64::BITS as usize;

/// The set of the NICs that are nearest to a rank, given its distance to each.
pub fn nearest(distances: &[u32]) -> u64 {
    let distances = &distances[..distances.len().min(MAX_NICS)];
    let least = distances.iter().min();
    distances.iter().rev().fold(0, |set, distance| set << 1 | u64::from(Some(distance) == least))
}

/// The NIC of the node's rank `rank`, given the [`nearest`] of all its ranks. It is one of the rank's
/// own set, unless that is empty.
///
/// Each rank in turn takes the one of its set that has the fewest ranks so far. Those with the least
/// choice go first, so that the others can even out what they have left.
pub fn share_out(nearest: &[u64], rank: usize) -> Option<usize> {
    let mut loads = [0u32; MAX_NICS];
    for choices in 1..=u64::BITS {
        for (other, set) in nearest.iter().enumerate().filter(|it| it.1.count_ones() == choices) {
            let nic =
                (0..MAX_NICS).filter(|nic| set >> nic & 1 == 1).min_by_key(|nic| loads[*nic])?;
            if other == rank {
                return Some(nic);
            }
            loads[nic] += 1;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The NICs that ranks on these NUMA nodes take, where each socket has four NUMA nodes. `None` is
    /// a rank that is not bound.
    fn taken<const N: usize>(nics: &[u32], ranks: [Option<u32>; N]) -> [usize; N] {
        let sets = ranks.map(|rank| {
            let mut distances = [0; 8];
            for (distance, nic) in distances.iter_mut().zip(nics) {
                *distance = match rank.unwrap_or(*nic) {
                    own if own == *nic => 10,
                    own if own / 4 == nic / 4 => 12,
                    _ => 32,
                };
            }
            nearest(&distances[..nics.len()])
        });
        core::array::from_fn(|rank| share_out(&sets, rank).unwrap())
    }

    #[test]
    fn a_rank_takes_the_nic_of_its_numa_node_or_else_of_its_socket() {
        let each = [0, 1, 2, 3, 4, 5, 6, 7].map(Some);
        assert_eq!(taken(&[5], each), [0; 8]);
        assert_eq!(taken(&[6, 1], each), [1, 1, 1, 1, 0, 0, 0, 0]);
        assert_eq!(taken(&[3, 1, 7, 5], each), [0, 1, 1, 0, 2, 3, 3, 2]);
        // A socket without a NIC shares those of the other.
        assert_eq!(taken(&[0, 2], [4, 5, 6, 7].map(Some)), [0, 1, 0, 1]);
    }

    #[test]
    fn ranks_at_equal_distance_are_shared_out_evenly() {
        assert_eq!(taken(&[0, 2, 4], [None; 7]), [0, 1, 2, 0, 1, 2, 0]);
        // Ranks that alternate between the sockets must not all have the same parity of NIC.
        assert_eq!(taken(&[0, 0, 4, 4], [0, 4, 0, 4, 0, 4].map(Some)), [0, 2, 1, 3, 0, 2]);
        assert_eq!(taken(&[0, 4], [None, None, Some(0), Some(0)]), [1, 1, 0, 0]);
    }

    #[test]
    fn there_may_be_no_nics_or_very_many() {
        assert_eq!((nearest(&[]), share_out(&[0, 1], 0), share_out(&[1], 1)), (0, None, None));
        assert_eq!(share_out(&[nearest(&[7; 100]); 70], 65), Some(1));
    }
}
