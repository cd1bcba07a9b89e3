//! Keeping a rank's part of the node's memory on the NUMA node that the rank runs on.
//!
//! Linux puts a page where it is first touched. That is right for a bulk space, which its owner writes. But a
//! ring is first touched by its sender and then polled by its receiver, and a window may be first touched by anyone.

use std::ops::Range;
use std::path::Path;
use std::ptr::NonNull;

use crate::memory::page;
use crate::{Hardware, hardware};

/// From `linux/mempolicy.h`.
const MPOL_MF_MOVE: libc::c_uint = 2;
/// The most NUMA nodes that Linux can have.
type NodeMask = [u64; 16];

/// The NUMA node that this thread is bound within, if the machine has several.
pub(super) fn home() -> Option<u32> {
    let has_several = Path::new("/sys/devices/system/node/node1").exists();
    has_several.then(|| hardware::piece(Hardware::NumaNode))?
}

/// Has the whole pages among some bytes of the region come from a NUMA node, whichever process touches them
/// first. They come from elsewhere if that node is full, or if the kernel refuses.
pub(super) fn prefer(node: u32, region: NonNull<u8>, bytes: Range<usize>) {
    let (start, end) = (bytes.start.next_multiple_of(page()), bytes.end / page() * page());
    let mut mask = NodeMask::default();
    let Some(word) = mask.get_mut(node as usize / 64).filter(|_| start < end) else { return };
    *word = 1 << (node % 64);
    let (at, bits) = (region.as_ptr().wrapping_add(start), 8 * size_of::<NodeMask>() + 1);
    // SAFETY: the call reads the mask, and changes no contents.
    unsafe {
        libc::syscall(
            libc::SYS_mbind,
            at,
            end - start,
            libc::MPOL_PREFERRED,
            &mask,
            bits,
            MPOL_MF_MOVE,
        )
    };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::os;
    use crate::memory::lengthen;
    use crate::node::neighbour::Mapping;

    #[test]
    #[ignore = "needs a kernel with NUMA policies, which containers often forbid"]
    fn another_mapping_gets_the_policy_of_whole_pages() {
        const MPOL_F_ADDR: libc::c_ulong = 2;
        let file = os::create_memory().unwrap();
        lengthen(&file, 4 * page() as u64).unwrap();
        let [own, other] = [(); 2].map(|()| Mapping::new(&file, 0, 4 * page()).unwrap());
        prefer(0, own.start(), 100..3 * page() + 100);
        let policies = [0, 1, 2, 3].map(|index| {
            let (mut policy, at) = (-1, other.start().as_ptr().wrapping_add(index * page()));
            // SAFETY: the call writes only the policy.
            unsafe {
                libc::syscall(libc::SYS_get_mempolicy, &mut policy, 0usize, 0usize, at, MPOL_F_ADDR)
            };
            policy
        });
        let (default, preferred) = (libc::MPOL_DEFAULT, libc::MPOL_PREFERRED);
        assert_eq!(policies, [default, preferred, preferred, default]);
    }
}
