//! Rondo as a C library with the MPICH ABI.
