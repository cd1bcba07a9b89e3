//! Communicators (MPI 4.1, chapter 7).

use rondo_abi::*;

use crate::errors::handlers::HandlerSlot;
use crate::frame::*;

pub(crate) struct Comm {
    pub(crate) errhandler: HandlerSlot,
}

object!(Comm, CommHandle);
