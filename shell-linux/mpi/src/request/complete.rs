//! The Wait, Test and get-status families (MPI 4.1, 3.7.3 to 3.7.6).

use rondo_abi::*;

use super::outcome::{Ask, Outcome, ask, is_active};
use super::{as_plain, wait_until};
use crate::errors::codes;
use crate::frame::*;

/// The program's array of requests.
type Requests = Slots<RequestHandle>;

#[inline(always)]
fn ask_at(request: Out<RequestHandle>, how: Ask) -> Result<Option<Outcome>> {
    let mut handle = request.get();
    let outcome = ask(&mut handle, how);
    if how.takes() {
        request.set(handle);
    }
    outcome
}

#[inline(always)]
pub(crate) fn wait(request: Out<RequestHandle>, status: OutStatus) -> Result {
    ask_at(request, Ask::Wait)?.map_or(Ok(()), |outcome| outcome.report(status))
}

pub(crate) fn test(request: Out<RequestHandle>, flag: Out<i32>, status: OutStatus) -> Result {
    report(poll(|| ask_at(request, Ask::Take))?, flag, status)
}

pub(crate) fn request_get_status(
    mut handle: RequestHandle,
    flag: Out<i32>,
    status: OutStatus,
) -> Result {
    report(poll(|| ask(&mut handle, Ask::Peek))?, flag, status)
}

fn report(outcome: Option<Outcome>, flag: Out<i32>, status: OutStatus) -> Result {
    flag.set(outcome.is_some());
    outcome.map_or(Ok(()), |outcome| outcome.report(status))
}

/// Looks, and if there is nothing, moves messages and looks again.
fn poll<T>(mut look: impl FnMut() -> Result<Option<T>>) -> Result<Option<T>> {
    match look()? {
        None => runtime().progress()?,
        found => return Ok(found),
    }
    look()
}

/// The statuses of a call that completes several requests, and the first failure among them.
struct Statuses {
    array: OutStatus,
    failure: Option<Error>,
}

impl Statuses {
    #[inline(always)]
    fn store(&mut self, position: usize, index: usize, outcome: Outcome) {
        let mut status = outcome.status.unwrap_or(Status::EMPTY);
        status.error = outcome.result.map_or_else(|error| self.fail(index, error), |()| SUCCESS);
        self.array.at(position).set_with_error(status);
    }

    #[cold]
    fn fail(&mut self, index: usize, error: Error) -> i32 {
        let code = codes::record(&format!("request {index}"), &error.0);
        if self.failure.is_none() {
            let text = codes::text_of(code).unwrap_or_default();
            let mut summary = Error::new(ERR_IN_STATUS, || String::from_utf8_lossy(&text));
            summary.0.comm = error.0.comm;
            self.failure = Some(summary);
        }
        code
    }

    #[inline(always)]
    fn result(self) -> Result {
        self.failure.map_or(Ok(()), Err)
    }
}

/// Stores the outcome of every request. Unless `how` waits, they are all complete.
#[inline(always)]
fn collect_all(
    requests: impl Iterator<Item = Out<RequestHandle>>,
    how: Ask,
    array: OutStatus,
) -> Result {
    let mut statuses = Statuses { array, failure: None };
    for (index, request) in requests.enumerate() {
        if let Some(outcome) = ask_at(request, how)? {
            statuses.store(index, index, outcome);
        }
    }
    statuses.result()
}

#[inline(always)]
pub(crate) fn waitall(count: u64, requests: Requests, statuses: OutStatuses) -> Result {
    collect_all(requests.each(count)?, Ask::Wait, statuses.checked(count)?)
}

/// Whether a call frees what it finds complete, as the Test family does, or only looks.
pub(crate) const TAKE: Ask = Ask::Take;
pub(crate) const PEEK: Ask = Ask::Peek;

pub(crate) fn test_all(
    how: Ask,
    count: u64,
    requests: Requests,
    flag: Out<i32>,
    statuses: OutStatuses,
) -> Result {
    let (requests, statuses) = (requests.each(count)?, statuses.checked(count)?);
    let mut unfinished = requests.clone().peekable();
    let done = poll(|| {
        while let Some(&request) = unfinished.peek() {
            if ask_at(request, Ask::Ready)?.is_none() {
                return Ok(None);
            }
            unfinished.next();
        }
        Ok(Some(()))
    })?;
    flag.set(done.is_some());
    done.map_or(Ok(()), |()| collect_all(requests, how, statuses))
}

/// The index of the first request that is complete, or `MPI_UNDEFINED` if none is active.
fn first_ready(requests: impl Iterator<Item = Out<RequestHandle>>) -> Result<Option<i32>> {
    let mut any_active = false;
    for (index, request) in requests.enumerate() {
        if as_plain(request.get()).is_some() || is_active(request.get())? {
            if ask_at(request, Ask::Ready)?.is_some() {
                return Ok(Some(index as i32));
            }
            any_active = true;
        }
    }
    Ok((!any_active).then_some(UNDEFINED))
}

fn await_first(requests: impl Iterator<Item = Out<RequestHandle>> + Clone) -> Result<i32> {
    let mut found = None;
    wait_until(|| {
        found = first_ready(requests.clone())?;
        Ok(found.is_some())
    })?;
    Ok(found.unwrap_or(UNDEFINED))
}

/// The outcome at an index from [`first_ready`].
fn outcome_at(
    mut requests: impl Iterator<Item = Out<RequestHandle>>,
    index: i32,
    how: Ask,
) -> Result<Option<Outcome>> {
    let request = usize::try_from(index).ok().and_then(|index| requests.nth(index));
    request.map_or(Ok(Some(Outcome::INACTIVE)), |request| ask_at(request, how))
}

pub(crate) fn waitany(
    count: u64,
    requests: Requests,
    index: Out<i32>,
    status: OutStatus,
) -> Result {
    let requests = requests.each(count)?;
    index.set(await_first(requests.clone())?);
    outcome_at(requests, index.get(), TAKE)?.map_or(Ok(()), |outcome| outcome.report(status))
}

pub(crate) fn test_any(
    how: Ask,
    count: u64,
    requests: Requests,
    index: Out<i32>,
    flag: Out<i32>,
    status: OutStatus,
) -> Result {
    let requests = requests.each(count)?;
    let found = poll(|| first_ready(requests.clone()))?;
    index.set(found.unwrap_or(UNDEFINED));
    report(found.map_or(Ok(None), |index| outcome_at(requests, index, how))?, flag, status)
}

pub(crate) fn waitsome(
    count: u64,
    requests: Requests,
    found: Out<i32>,
    indices: OutList<i32>,
    statuses: OutStatuses,
) -> Result {
    await_first(requests.each(count)?)?;
    test_some(TAKE, count, requests, found, indices, statuses)
}

pub(crate) fn test_some(
    how: Ask,
    count: u64,
    requests: Requests,
    found: Out<i32>,
    indices: OutList<i32>,
    statuses: OutStatuses,
) -> Result {
    let (requests, indices) = (requests.each(count)?, indices.write(count as usize)?);
    let mut statuses = Statuses { array: statuses.checked(count)?, failure: None };
    // Always, so that a request that is soon complete again cannot starve the others.
    runtime().progress()?;
    let (mut position, mut any_active) = (0, false);
    for (index, request) in requests.enumerate() {
        let active = is_active(request.get())?;
        any_active |= active;
        if active && let Some(outcome) = ask_at(request, how)? {
            indices[position] = index as i32;
            statuses.store(position, index, outcome);
            position += 1;
        }
    }
    found.set(if any_active { position as i32 } else { UNDEFINED });
    statuses.result()
}
