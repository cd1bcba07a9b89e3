//! The Wait, Test and get-status families (MPI 4.1, 3.7.3 to 3.7.6).

use super::outcome::{Ask, Outcome, ask, ask_engine, ask_object, is_active};
use super::wait_until;
use crate::errors::codes;
use crate::frame::*;

/// The program's array of requests.
type Requests = Slots<RequestHandle>;

#[inline(always)]
fn ask_at(request: Out<RequestHandle>, how: Ask) -> Result<Option<Outcome>> {
    Ok(forget_if_freed(request, ask(request.get(), how)?))
}

#[inline(always)]
fn forget_if_freed(request: Out<RequestHandle>, outcome: Option<Outcome>) -> Option<Outcome> {
    if outcome.as_ref().is_some_and(|outcome| outcome.freed) {
        request.set(Handle::NULL);
    }
    outcome
}

#[inline(always)]
pub fn wait(request: Out<RequestHandle>, status: OutStatus) -> Result {
    ask_at(request, Ask::Wait)?.map_or(Ok(()), |outcome| outcome.report(status))
}

#[inline(always)]
pub fn test(request: Out<RequestHandle>, flag: Out<bool>, status: OutStatus) -> Result {
    let outcome = match request.get().id {
        Id::Engine(_) => ask_at(request, Ask::Test)?,
        _ => poll(|| ask_at(request, Ask::Take))?,
    };
    report(outcome, flag, status)
}

pub fn request_get_status(handle: RequestHandle, flag: Out<bool>, status: OutStatus) -> Result {
    report(poll(|| ask(handle, Ask::Peek))?, flag, status)
}

#[inline(always)]
fn report(outcome: Option<Outcome>, flag: Out<bool>, status: OutStatus) -> Result {
    flag.set(outcome.is_some());
    outcome.map_or(Ok(()), |outcome| outcome.report(status))
}

/// Looks, and if there is nothing, moves messages and looks again.
#[inline(always)]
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
    fn collect(&mut self, index: usize, request: Out<RequestHandle>, outcome: Option<Outcome>) {
        if let Some(outcome) = forget_if_freed(request, outcome) {
            self.store(index, index, outcome);
        }
    }

    #[inline(always)]
    fn store(&mut self, position: usize, index: usize, outcome: Outcome) {
        let code = outcome.result.map_or_else(|error| self.fail(index, error), |()| Code::SUCCESS);
        self.array.at(position).set_with_error(outcome.status.unwrap_or(Status::EMPTY), code);
    }

    #[cold]
    fn fail(&mut self, index: usize, error: Error) -> Code {
        let code = codes::record(&format!("request {index}"), &error.0);
        if self.failure.is_none() {
            let text = codes::text_of(code).unwrap_or_default();
            let mut summary = Error::new(ERR_IN_STATUS, || String::from_utf8_lossy(&text));
            (summary.0.culprit, summary.0.file) = (error.0.culprit, error.0.file.clone());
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
        // Apart, or a plain request's outcome would pass through memory as an object's does.
        match request.get().id {
            Id::Engine(bits) => statuses.collect(index, request, ask_engine(bits, how)?),
            _ => statuses.collect(index, request, ask_object(request.get(), how)?),
        }
    }
    statuses.result()
}

#[inline(always)]
pub fn waitall(count: u64, requests: Requests, statuses: OutStatuses) -> Result {
    collect_all(requests.each(count as usize)?, Ask::Wait, statuses.checked(count)?)
}

/// Whether a call frees what it finds complete, as the Test family does, or only looks.
pub const TAKE: Ask = Ask::Take;
pub const PEEK: Ask = Ask::Peek;

pub fn test_all(
    how: Ask,
    count: u64,
    requests: Requests,
    flag: Out<bool>,
    statuses: OutStatuses,
) -> Result {
    let (requests, statuses) = (requests.each(count as usize)?, statuses.checked(count)?);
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

/// Finds the first request that is complete. Within that, `None` says that none is active.
#[inline(always)]
fn first_ready(requests: impl Iterator<Item = Out<RequestHandle>>) -> Result<Option<Option<u32>>> {
    let mut any_active = false;
    for (index, request) in requests.enumerate() {
        let handle = request.get();
        if is_active(handle)? {
            if ask(handle, Ask::Ready)?.is_some() {
                return Ok(Some(Some(index as u32)));
            }
            any_active = true;
        }
    }
    Ok((!any_active).then_some(None))
}

#[inline(always)]
fn await_first(requests: impl Iterator<Item = Out<RequestHandle>> + Clone) -> Result<Option<u32>> {
    let mut found = None;
    wait_until(
        #[inline(always)]
        || {
            found = first_ready(requests.clone())?;
            Ok::<_, Error>(found.is_some())
        },
    )?;
    Ok(found.flatten())
}

/// The outcome at an index from [`first_ready`].
#[inline(always)]
fn outcome_at(
    mut requests: impl Iterator<Item = Out<RequestHandle>>,
    index: Option<u32>,
    how: Ask,
) -> Result<Option<Outcome>> {
    match index.and_then(|index| requests.nth(index as usize)) {
        Some(request) => ask_at(request, how),
        None => Ok(Some(Outcome::INACTIVE)),
    }
}

#[inline(always)]
pub fn waitany(count: u64, requests: Requests, index: Out<Int>, status: OutStatus) -> Result {
    let requests = requests.each(count as usize)?;
    let found = await_first(requests.clone())?;
    index.set(Int::or(found, UNDEFINED));
    outcome_at(requests, found, TAKE)?.map_or(Ok(()), |outcome| outcome.report(status))
}

pub fn test_any(
    how: Ask,
    count: u64,
    requests: Requests,
    index: Out<Int>,
    flag: Out<bool>,
    status: OutStatus,
) -> Result {
    let requests = requests.each(count as usize)?;
    let found = poll(|| first_ready(requests.clone()))?;
    index.set(Int::or(found.flatten(), UNDEFINED));
    report(found.map_or(Ok(None), |index| outcome_at(requests, index, how))?, flag, status)
}

pub fn waitsome(
    count: u64,
    requests: Requests,
    found: Out<Int>,
    indices: Slots<Int>,
    statuses: OutStatuses,
) -> Result {
    await_first(requests.each(count as usize)?)?;
    test_some(TAKE, count, requests, found, indices, statuses)
}

pub fn test_some(
    how: Ask,
    count: u64,
    requests: Requests,
    found: Out<Int>,
    indices: Slots<Int>,
    statuses: OutStatuses,
) -> Result {
    let (requests, mut indices) = (requests.each(count as usize)?, indices.each(count as usize)?);
    let mut statuses = Statuses { array: statuses.checked(count)?, failure: None };
    // Always, so that a request that is soon complete again cannot starve the others.
    runtime().progress()?;
    let (mut position, mut any_active) = (0, false);
    for (index, request) in requests.enumerate() {
        let active = is_active(request.get())?;
        any_active |= active;
        if active && let Some(outcome) = ask_at(request, how)? {
            indices.next().into_iter().for_each(|slot| slot.set(index as i32));
            statuses.store(position, index, outcome);
            position += 1;
        }
    }
    found.set(Int::or(any_active.then_some(position as u32), UNDEFINED));
    statuses.result()
}
