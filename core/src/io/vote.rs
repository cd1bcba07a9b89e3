//! How a collective call on a file ends alike on all ranks.

use bytemuck::{Pod, Zeroable};

use super::{Cause, FileError};
use crate::Error;
use crate::op::Op;
use crate::runtime::{Communicator, Runtime};
use crate::seam::Shell;

/// A rank's result, as it travels.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Verdict {
    /// The place of the cause among all, from 1, or 0 for success.
    cause: u32,
    code: i32,
}

impl Verdict {
    pub(super) fn of<T>(result: &Result<T, Error>) -> Self {
        let FileError { cause, code, .. } = match result {
            Ok(_) => return Self::zeroed(),
            Err(Error::File(error)) => *error,
            Err(Error::NoMemory(_)) => Cause::NoMemory.into(),
            Err(_) => Cause::Refused.into(),
        };
        Self { cause: cause as u32 + 1, code }
    }

    /// The result of `rank`, for another rank.
    pub(super) fn at(self, rank: u32) -> Result<(), Error> {
        let Some(&cause) = Cause::ALL.get((self.cause as usize).wrapping_sub(1)) else {
            return Ok(());
        };
        Err(Error::File(FileError { cause, code: self.code, rank: Some(rank) }))
    }
}

/// Gives this rank's own error, or else that of the first rank that has one. If none has, they must
/// all have given the same `value`. No rank returns before all have called.
pub(super) fn vote<S: Shell, T>(
    (runtime, comm): (&Runtime<S>, &Communicator),
    own: Result<T, Error>,
    value: u64,
) -> Result<T, Error> {
    // Of the ranks that have failed, the first has the largest numbers.
    let Verdict { cause, code } = Verdict::of(&own);
    let place = if own.is_ok() { 0 } else { u64::from(!comm.rank()) << 32 };
    let ballot = [place | u64::from(cause), place | u64::from(code.cast_unsigned()), value, !value];
    let [cause, code, most, not_least] = runtime.reduce_all(comm, &Op::Max, ballot)?;
    let own = own?;
    Verdict { cause: cause as u32, code: code as i32 }.at(!(cause >> 32) as u32)?;
    (most == !not_least).then_some(own).ok_or(Cause::NotSame.into())
}
