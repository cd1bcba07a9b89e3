//! The kinds of hardware that a communicator can be split by.

/// A kind of hardware that ranks can share. A piece of any kind lies within one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Hardware {
    /// Memory. Under the `virtual_nodes` setting, a virtual node.
    Node,
    /// A processor package.
    Socket,
    /// A last-level cache.
    Cache,
    /// A NUMA node: the cores that are nearest to one part of the memory.
    NumaNode,
    /// A cache of the second level.
    L2Cache,
    /// A data cache of the first level.
    L1Cache,
    /// A core, with all its hardware threads.
    Core,
    /// A hardware thread.
    Thread,
}
