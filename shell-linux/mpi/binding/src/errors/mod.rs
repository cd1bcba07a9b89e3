//! Error codes and error handlers (MPI 4.1, 9.3 to 9.5).

pub mod codes;
pub mod handlers;
