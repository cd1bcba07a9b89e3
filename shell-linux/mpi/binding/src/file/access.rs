//! Reads and writes (MPI 4.1, 14.4).
//!
//! A non-blocking collective must not wait for the other ranks, so each rank runs its own part in the
//! background. A split one may wait, and goes through aggregators where a blocking one would.

use rondo::raw::{BackgroundTransfer, Buffer};
use rondo_core::io::Direction::{self, Read, Write};
use rondo_core::io::{Joint, Place, Transfer};

use super::datarep::Converted;
use super::request::status;
use super::{File, FileRequest, ballot};
use crate::datatype::Type;
use crate::frame::*;
use crate::request;

/// Which read or write a call is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Call(Direction, Ranks);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ranks {
    One,
    All,
    Shared,
    Ordered,
}

pub const READ: Call = Call(Read, Ranks::One);
pub const READ_ALL: Call = Call(Read, Ranks::All);
pub const READ_SHARED: Call = Call(Read, Ranks::Shared);
pub const READ_ORDERED: Call = Call(Read, Ranks::Ordered);
pub const WRITE: Call = Call(Write, Ranks::One);
pub const WRITE_ALL: Call = Call(Write, Ranks::All);
pub const WRITE_SHARED: Call = Call(Write, Ranks::Shared);
pub const WRITE_ORDERED: Call = Call(Write, Ranks::Ordered);

/// The arguments that all reads and writes have.
struct Access<'a> {
    call: Call,
    file: &'a Named<File>,
    offset: Option<i64>,
    memory: Choice,
    count: i64,
    datatype: Lookup<'a, Type>,
}

/// The bytes as the file has them, and what they are converted from or to.
type Data = (Buffer, Option<Converted>);

impl Access<'_> {
    fn place(&self) -> (Direction, Place) {
        let place = match (self.offset, self.call.1) {
            (Some(etypes), _) => Place::At(etypes),
            (None, Ranks::One | Ranks::All) => Place::Individual,
            (None, Ranks::Shared) => Place::Shared,
            (None, Ranks::Ordered) => Place::Ordered,
        };
        (self.call.0, place)
    }

    fn data(&self) -> Result<Data> {
        let (count, datatype) = (count(self.count, "count")?, self.datatype.get()?);
        let (datarep, direction) = (lock(&self.file.view).datarep, self.call.0);
        if !datarep.converts(direction) {
            return Ok((datatype.buffer(self.memory, count, "buf")?, None));
        }
        let converted = Converted::new((datarep, direction), (self.memory, count, datatype))?;
        Ok((converted.buffer.clone(), Some(converted)))
    }

    fn blocking(self, place: Result<OutStatus>) -> Result {
        let Self { call: Call(direction, ranks), file, .. } = self;
        let data = place.clone().and_then(|_| self.data());
        let buffer = ballot(&data).map(|(buffer, _)| buffer.clone());
        let is_collective = matches!(ranks, Ranks::All | Ranks::Ordered);
        // SAFETY: the program lends its buffer for the call.
        let moved = unsafe { file.open.access(runtime(), self.place(), buffer, is_collective) };
        let bytes =
            data.and_then(|(_, converted)| file.finish(direction, moved, converted.as_ref()));
        place?.set(status(*bytes.as_ref().unwrap_or(&0)));
        bytes.map(drop)
    }

    fn prepare(&self, data: Result<Data>) -> Result<(Transfer, Option<Converted>)> {
        let buffer = ballot(&data).map(|(buffer, _)| buffer.clone());
        let transfer = self.file.open.prepare(runtime(), self.place(), buffer);
        data.and_then(|(_, converted)| Ok((self.file.check(transfer)?, converted)))
    }

    fn in_background(&self, transfer: Transfer) -> Result<BackgroundTransfer> {
        // SAFETY: the program lends its buffer until the request is complete, which keeps a converted one.
        let started = unsafe { BackgroundTransfer::start(runtime(), &self.file.open, transfer) };
        started.map_err(|why| error!(ERR_OTHER, "cannot start a thread for the transfer: {why}"))
    }

    fn start(self, handle: Out<RequestHandle>) -> Result {
        handle.set(Handle::NULL);
        let (transfer, converted) = self.prepare(self.data())?;
        let started = self.in_background(transfer)?;
        let request = FileRequest::new((self.file, self.call.0), started, converted);
        let registered = request::of_file(request.clone());
        handle.set(registered.or_else(|error| request.give_up().and(Err(error)))?);
        Ok(())
    }

    fn begin(self) -> Result {
        let Self { call: call @ Call(direction, _), file, .. } = self;
        let is_free = lock(&file.split).is_none();
        let prepared = self.prepare(match is_free {
            true => self.data(),
            false => Err(error!(ERR_IO, "another split collective of the file has not ended")),
        });
        let own = prepared.as_ref().ok().map(|(transfer, _)| transfer);
        // SAFETY: the program lends its buffer until the call's end.
        let joint = unsafe { file.open.join(runtime(), direction, own) };
        let (transfer, converted) = prepared?;
        let started = match joint {
            Ok(Joint::Alone) => self.in_background(transfer)?,
            Ok(Joint::Done(moved)) => BackgroundTransfer::ended(Ok(moved)),
            Err(error) => BackgroundTransfer::ended(Err(error)),
        };
        *lock(&file.split) = Some((call, FileRequest::new((file, direction), started, converted)));
        Ok(())
    }
}

/// Makes the body with an offset and the body without, for each way to complete.
macro_rules! bodies {
    ($($plain:ident $at:ident $(($last:ident: $type:ty))?;)*) => {$(
        pub fn $plain(
            call: Call,
            file: &Named<File>,
            memory: Choice,
            count: i64,
            datatype: Lookup<Type>,
            $($last: $type,)?
        ) -> Result {
            Access { call, file, offset: None, memory, count, datatype }.$plain($($last)?)
        }

        pub fn $at(
            call: Call,
            file: &Named<File>,
            offset: i64,
            memory: Choice,
            count: i64,
            datatype: Lookup<Type>,
            $($last: $type,)?
        ) -> Result {
            Access { call, file, offset: Some(offset), memory, count, datatype }.$plain($($last)?)
        }
    )*};
}

bodies! {
    blocking at (status: Result<OutStatus>);
    start start_at (request: Out<RequestHandle>);
    begin begin_at;
}

pub fn end(call: Call, file: &File, _: Choice, place: OutStatus) -> Result {
    let split = lock(&file.split).take_if(|(begun, _)| *begun == call);
    let (_, request) = split.ok_or_else(|| error!(ERR_IO, "no such split collective has begun"))?;
    request.wait()?;
    let (status, result) = request.outcome().expect("the transfer has ended");
    place.set(status);
    result
}
