//! What a process tells those of other jobs about itself.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};

/// The longest network address that a card holds.
pub(super) const ADDRESS_BYTES: usize = 192;

/// The words of a [`rondo_core::runtime::Card`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Card {
    /// See [`machine`].
    pub machine: u64,
    pub job: u64,
    /// See [`Job::family`](crate::job::Job::family).
    pub family: u64,
    /// The [`hash`] of the name of libfabric's provider.
    pub provider: u64,
    /// See [`Job::number`](crate::job::Job::number).
    pub number: u32,
    pub process: u32,
    /// Its node within its job, and its descriptor of that node's region.
    pub node: u32,
    pub region: u32,
    /// Its place among the ranks of that node, how many they are, and their cores.
    pub node_rank: u32,
    pub node_size: u32,
    pub cores: u32,
    pub address_len: u32,
    pub address: [u8; ADDRESS_BYTES],
}

/// The same in all processes of one release.
pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The same for processes that run under one kernel, and know each other by the same process ids.
pub(super) fn machine() -> u64 {
    static MACHINE: LazyLock<u64> = LazyLock::new(|| {
        let namespace = fs::metadata("/proc/self/ns/pid").map(|file| file.ino());
        hash((fs::read("/proc/sys/kernel/random/boot_id").ok(), namespace.ok()))
    });
    *MACHINE
}
