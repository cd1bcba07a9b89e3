//! The settings for MPI-IO.

use super::kind::{Bytes, Or, Switch};

section! {
    /// The settings for files.
    pub struct Files in files {
        /// How many bytes the file system moves in the time that one call to it takes. Pieces that
        /// lie closer are sieved, and buffers are sized in proportion. `auto` is 4K for a file
        /// whose ranks are on one node, and otherwise 64K.
        file_call_size: Option<u64> = None => Or("auto", Bytes(1, 4 << 20));
        /// Whether closing a file also waits until its data is on the device, as `MPI_File_sync` does.
        file_sync_on_close: bool = false => Switch;
    }
}
