//! The settings of the point-to-point protocols, the copy routine and the pools.

use super::kind::{Bytes, Choice, Count, Or, Switch};
use crate::cpu::Simd;
use crate::store::MAX_ENTRIES;

const K: u64 = 1 << 10;
const M: u64 = 1 << 20;
const G: u64 = 1 << 30;
const T: u64 = 1 << 40;

const INSTRUCTION_SETS: &[(&str, Simd)] = &[
    ("sse2", Simd::Baseline),
    ("avx2", Simd::Avx2),
    ("avx512", Simd::Avx512),
    ("avx-512", Simd::Avx512),
];

section! {
    /// The settings for messages between the ranks of a node.
    pub struct Protocol in protocol {
        /// The largest message that is sent without waiting for its receive.
        eager_limit: u64 = 256 * K => Bytes(0, G);
        /// The largest message that shares one cache line with its header.
        inline_limit: u64 = 40 => Bytes(32, 40);
        /// The fragment: the most payload in one packet. Rounded down to a multiple of 64.
        max_send_size: u64 = 32 * K => Bytes(64, 16 * M);
        /// The least piece of a packet that a waiting receiver copies while the next is being written. A blocking
        /// send is written in quarters, as far as this allows. Rounded up to a multiple of 64.
        piece_size: Option<u64> = Some(4 * K) => Or("off", Bytes(64, 16 * M));
        /// The ring between each pair of ranks, at 64 bytes a packet. Rounded up to a power of two.
        fifo_size: u64 = 4 * K => Bytes(256, 16 * M);
        /// On a node with more ranks than this, the rings are shortened to take no more memory, and each
        /// sender has this many of full size for its busiest peers.
        busy_peers: u32 = 32 => Count(1, 1 << 14);
        /// Each sender's space for fragments in flight. At least four fragments are kept.
        bulk_size: u64 = M => Bytes(256, G);
        /// The smallest rendezvous message that the receiver copies straight from the sender.
        single_copy_min: Option<u64> = None => Or("never", Bytes(0, T));
        /// The widest vector instructions that reductions and copies may use, if the processor has
        /// them. `auto` is the widest that it has.
        instruction_set: Option<Simd> = None => Or("auto", Choice(INSTRUCTION_SETS));
        /// The smallest copy that uses a vector loop, and not moves of up to 16 bytes.
        copy_vector_min: u64 = 65 => Bytes(64, T);
        /// How far ahead the vector loop asks for the lines that it will read and write.
        copy_prefetch: u64 = K => Bytes(0, 64 * K);
        /// The smallest copy that uses `rep movsb`. `auto` is 2K on Intel processors with ERMS and
        /// on AMD's from Zen 5, and never on others.
        copy_string_min: Option<u64> = None => Or("auto", Bytes(64, T));
        /// The smallest message that is written to its receive buffer past the cache. `auto` is
        /// half the last-level cache.
        copy_stream_min: Option<u64> = None => Or("auto", Bytes(64, T));
        /// The smallest fragment that is written past the cache for a peer whose core is far.
        copy_far_min: u64 = 3 * K => Bytes(64, T);
        /// The smallest message in a node buffer that a peer whose core is far reads where it lies.
        mapped_far_min: u64 = 2 * M => Bytes(0, T);
        /// A peer's core is far while it takes this many nanoseconds to read what it has written.
        far_latency: Option<u32> = Some(90) => Or("never", Count(0, u32::MAX));
        /// While far_latency is left at its default, a core is also far if that read takes this percentage of
        /// the time of a read from memory, which is measured once.
        far_percent: Option<u32> = Some(75) => Or("off", Count(1, 1000));
        /// The most peers whose rings are polled. Others ring a bell, which costs an atomic more.
        watched_peers: u32 = 16 => Count(0, 64);
        /// How many microseconds a waiting rank keeps its core before it yields between polls. With
        /// more ranks awake than cores, it yields at once.
        spin_time: u32 = 50 => Count(0, u32::MAX);
        /// How many microseconds a waiting rank keeps polling before it sleeps. With more than 8 ranks awake
        /// on each core, it polls that long for each 8.
        sleep_after: u32 = 2000 => Count(0, u32::MAX);
        /// The most microseconds at a time for which a waiting thread sleeps unannounced, while other threads of
        /// its rank keep calling MPI. It may notice the end of its wait that much later.
        nap_time: Option<u32> = Some(500) => Or("off", Count(1, 1_000_000));
        /// Makes every standard send wait for its receive.
        synchronous_sends: bool = false => Switch;
    }
}

section! {
    /// The sizes of each rank's pools. Only what is used becomes resident.
    pub struct Memory in memory {
        /// The most sends, receives and collectives that may be outstanding.
        max_requests: u32 = 4 << 20 => Count(1, MAX_ENTRIES);
        /// The most messages that may wait for their receive.
        max_envelopes: u32 = 8 << 20 => Count(1, MAX_ENTRIES);
        /// The room for eager messages that arrive before their receive. Half is shared evenly among
        /// the senders, and half goes to those that need more. Beyond that, sends wait for their receive.
        eager_memory: u64 = 64 * M => Bytes(0, T);
        /// The room for the temporary buffers of collectives.
        scratch_memory: u64 = 64 * G => Bytes(0, 16 * T);
        /// The room for the schedules that replay_limit keeps, at about 90 bytes a step. `auto` is
        /// 2K for each rank of the job, from 64K to 512K. A longer schedule runs with requests.
        replay_memory: Option<u64> = None => Or("auto", Bytes(0, G));
        /// How much memory a pool keeps for reuse once it has been freed. The rest goes back to the
        /// system.
        retained_memory: u64 = 64 * M => Bytes(0, T);
        /// The room for datatypes, groups, communicators and topologies.
        object_memory: u64 = 16 * G => Bytes(4 * K, T);
        /// The room for buffers that the node's other ranks can read directly, from `MPI_Alloc_mem`
        /// and `NodeBuffer`. Past it, they are ordinary memory.
        node_buffer_memory: u64 = 4 * G => Bytes(0, T);
    }
}

impl Memory {
    /// The share of `eager_memory` that each sender starts with, in a job of this many ranks.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn eager_share(&self, ranks: u32) -> u64 {
        self.eager_memory / 2 / u64::from(ranks.max(1))
    }
}
