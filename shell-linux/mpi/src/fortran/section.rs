//! A call of `mpi_f08` with a buffer that is not contiguous. Only MPICH's ABI has such calls.

use rondo_binding::frame::{Codec, Result, entry, names};
use rondo_binding::section::{self, Stage, cannot_stage, keep_until_complete};

use super::{Opaque, descriptor};
use crate::front_end::{FrontEnd, Mpich};
use crate::handle::Handles;
use crate::rare::SUCCESS;

/// What a call does with one of its buffers.
pub(crate) struct Buffer {
    pub(crate) name: &'static str,
    /// Among the arguments.
    pub(crate) position: usize,
    /// The type of the next argument, if that and the one after it are the count and the datatype of
    /// all that the call takes from the buffer.
    pub(crate) count: Option<Count>,
    /// Whether a number of partitions comes before those two, which are then of each partition.
    pub(crate) is_partitioned: bool,
    pub(crate) blocks: Option<Blocks>,
    pub(crate) is_written: bool,
    /// Whether it is in use after the call has returned.
    pub(crate) is_kept: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Count {
    Narrow,
    Wide,
}

impl Count {
    /// # Safety
    /// `argument` must be a count of this type.
    unsafe fn read(self, argument: Opaque) -> i64 {
        // SAFETY: the caller's contract.
        unsafe {
            match self {
                Self::Narrow => argument.cast::<i32>().read().into(),
                Self::Wide => argument.cast::<i64>().read(),
            }
        }
    }
}

/// The positions of the arguments that make a [`section::Blocks`]. The datatype follows the count.
pub(crate) struct Blocks {
    pub(crate) count: (usize, Count),
    pub(crate) comm: usize,
    pub(crate) is_per_rank: bool,
    pub(crate) only_at: Option<usize>,
}

impl Blocks {
    /// # Safety
    /// The arguments must be those of the function that this is for.
    unsafe fn read(&self, arguments: &[Opaque]) -> section::Blocks {
        let (position, count) = self.count;
        // SAFETY: the caller's contract.
        unsafe {
            section::Blocks {
                count: count.read(arguments[position]),
                datatype: Handles::<Mpich, _>::decode(*arguments[position + 1].cast()),
                comm: Handles::<Mpich, _>::decode(*arguments[self.comm].cast()),
                is_per_rank: self.is_per_rank,
                only_at: self.only_at.map(|root| *arguments[root].cast()),
            }
        }
    }
}

/// Replaces the descriptors among `arguments`, calls the `plain` entry, and gives its error code.
///
/// # Safety
/// The arguments must be those of the function that `buffers` and the position of its `request` are for.
#[inline(never)]
pub(crate) unsafe fn call(
    arguments: &mut [Opaque],
    buffers: &[Buffer],
    request: Option<usize>,
    plain: &dyn Fn(&[Opaque], Opaque),
) -> Result<i32> {
    entry::local(Mpich::ABI as u8, || Ok(()))?;
    // A count of 1 of either width, and the handles of the new datatypes.
    let (mut one, mut handles) = (1_i64, vec![0; buffers.len()]);
    let (mut types, mut stages) = (Vec::new(), Vec::new());
    // SAFETY: the caller's contract.
    unsafe {
        for (buffer, handle) in buffers.iter().zip(&mut handles) {
            let blocks = buffer.blocks.as_ref().map(|blocks| blocks.read(arguments));
            let arguments = &mut arguments[buffer.position..];
            let given = arguments[0];
            arguments[0] = descriptor::first(given);
            if descriptor::is_contiguous(given) {
                continue;
            }
            let section = descriptor::section(given);
            blocks.map_or(Ok(()), |blocks| section.check_blocks(&blocks))?;
            let partitions =
                if buffer.is_partitioned { Count::Narrow.read(arguments[1]) } else { 1 };
            let (start, arguments) = arguments.split_at_mut(1 + usize::from(buffer.is_partitioned));
            let count =
                buffer.count.map(|it| it.read(arguments[0]).saturating_mul(partitions.max(0)));
            let datatype = || Handles::<Mpich, _>::decode(*arguments[1].cast());
            match count.map_or(Ok(None), |count| section.describe(count, datatype()))? {
                Some(described) => {
                    *handle = Handles::<Mpich, _>::encode(described.0);
                    (arguments[0], arguments[1]) =
                        ((&raw mut one).cast(), (&raw mut *handle).cast());
                    types.push(described);
                }
                // The call reports a negative count, and with none it takes nothing.
                None if count.is_some_and(|count| count <= 0) => {}
                // A copy is made at the start, when no partition need be ready.
                None if buffer.is_kept && request.is_none() || buffer.is_partitioned => {
                    return Err(cannot_stage(buffer.name));
                }
                None => {
                    let stage = Stage::new(section, buffer.is_written)?;
                    start[0] = stage.address();
                    stages.push(stage);
                }
            }
        }
        let mut code = SUCCESS;
        plain(arguments, (&raw mut code).cast());
        match request.filter(|_| code == SUCCESS && !stages.is_empty()) {
            Some(position) => {
                type Requests = Handles<Mpich, names::Requests>;
                let request = &mut *arguments[position].cast();
                *request =
                    Requests::encode(keep_until_complete(Requests::decode(*request), stages)?);
            }
            None => stages.iter().for_each(Stage::write_back),
        }
        Ok(code)
    }
}
