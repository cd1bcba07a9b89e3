//! The request of a non-blocking or split transfer.

use std::sync::{Arc, OnceLock};

use rondo::raw::BackgroundTransfer;
use rondo_core::io::Direction;

use super::File;
use super::datarep::Converted;
use crate::frame::*;
use crate::request::wait_until;

#[derive(Clone)]
pub(crate) struct FileRequest(Arc<State>);

struct State {
    file: Held<File>,
    direction: Direction,
    transfer: BackgroundTransfer,
    converted: Option<Converted>,
    /// The bytes in memory. A read is converted when this is set, on a thread of the program's.
    result: OnceLock<Result<u64>>,
}

pub(super) fn status(bytes: u64) -> Status {
    Status { length: Length { bytes, cancelled: false }, ..Status::EMPTY }
}

impl FileRequest {
    pub(super) fn new(
        (file, direction): (&Named<File>, Direction),
        transfer: BackgroundTransfer,
        converted: Option<Converted>,
    ) -> Self {
        let (file, result) = (file.hold(), OnceLock::new());
        Self(Arc::new(State { file, direction, transfer, converted, result }))
    }

    pub(crate) fn wait(&self) -> Result {
        wait_until(|| Ok::<_, Error>(self.0.transfer.outcome().is_some()))
    }

    /// How it has ended, if it has.
    pub(crate) fn outcome(&self) -> Option<(Status, Result)> {
        let State { file, direction, transfer, converted, result } = &*self.0;
        let moved = transfer.outcome()?;
        let result = result.get_or_init(|| file.finish(*direction, moved, converted.as_ref()));
        Some(match result {
            Ok(bytes) => (status(*bytes), Ok(())),
            Err(error) => (status(0), Err(error.clone().on_file(file))),
        })
    }

    /// Leaves it to its file, which reports a failure when it is next synced or closed.
    pub(crate) fn give_up(&self) -> Result {
        let Some(mut freed) = lock(&self.0.file.freed).as_mut().map(std::mem::take) else {
            return first_failure([self.clone()]);
        };
        // Those that have succeeded are dropped, each time that the list would have to grow.
        if freed.len() == freed.capacity() {
            freed.retain(|it| !matches!(it.outcome(), Some((_, Ok(())))));
            freed.reserve(freed.len());
        }
        freed.push(self.clone());
        if let Some(list) = &mut *lock(&self.0.file.freed) {
            freed.append(list);
            *list = freed;
        }
        Ok(())
    }
}

/// Finishes requests whose transfers have ended.
pub(super) fn first_failure(requests: impl IntoIterator<Item = FileRequest>) -> Result {
    let results = requests.into_iter().filter_map(|request| Some(request.outcome()?.1));
    results.fold(Ok(()), Result::and)
}
