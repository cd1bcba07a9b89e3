//! A collective transfer through aggregators, each of which holds one window of the file at a time.
//!
//! In a round, a rank sends each aggregator a *list* of its pieces in that aggregator's window, and the
//! data follows in a message of its own, straight from or to the user's buffer. A list has a fixed
//! room, so irregular pieces may take several *passes*. Every rank starts all the messages of a pass
//! before it waits for any, which is why no pass can deadlock.
//!
//! A list begins with the offset of the sender's next byte. From that, both ends work out the next
//! round in which they meet. So the ranks need no collective in between, and skip empty stretches.

use core::mem::MaybeUninit;
use core::ops::ControlFlow::{Break, Continue};
use core::ops::Range;

use bytemuck::Zeroable;

use super::alone::{Alone, Tools};
use super::coverage::Coverage;
use super::plan::{self, NEVER, Plan, Summary};
use super::view::END;
use super::{Cause, Direction, Transfer, View};
use crate::datatype::{Datatype, Runs};
use crate::runtime::{Buffer, Communicator, RequestId, Runtime, SendMode};
use crate::seam::Shell;
use crate::store::Array;
use crate::{Error, Tag};

/// The tags of a list and of its data. The file's communicator has no other messages.
const LIST: Tag = Tag(0);
const DATA: Tag = Tag(1);

/// What this rank has to do with one aggregator.
#[derive(Clone)]
struct Link {
    rank: u32,
    round: u64,
    /// The positions in the round's window that are in no list yet.
    rest: Range<u64>,
    /// The pass that is under way: the entries of its list, its data, and their requests.
    entries: usize,
    data: Buffer,
    requests: [RequestId; 2],
}

/// What only an aggregator has.
struct Aggregator {
    index: usize,
    /// The next round with each rank.
    rounds: Array<u64>,
    image: Array<MaybeUninit<u8>>,
    coverage: Coverage,
    list: Array<Runs>,
}

pub(super) struct Exchange<'a, S: Shell> {
    runtime: &'a Runtime<S>,
    comm: &'a Communicator,
    tools: Tools<'a>,
    transfer: &'a Transfer,
    all: &'a [Summary],
    /// The offsets that all parts span.
    span: Range<u64>,
    plan: Plan,
    links: Array<Link>,
    /// A list for each link, one after the other.
    lists: Array<Runs>,
    list_room: usize,
    own: Option<Aggregator>,
    /// The first failure of the file. The exchange goes on, because the others count on it.
    result: Result<(), Error>,
}

impl<'a, S: Shell> Exchange<'a, S> {
    /// Takes all the memory that it needs. The caller vouches for the transfer's buffer.
    pub(super) fn new(
        (runtime, comm): (&'a Runtime<S>, &'a Communicator),
        tools: Tools<'a>,
        transfer: &'a Transfer,
        (all, total): (&'a [Summary], &Summary),
    ) -> Result<Self, Error> {
        let (heap, count) = (tools.heap, tools.hints.aggregators() as usize);
        let plan = Plan { window_size: tools.hints.window_size(), aggregators: count as u64 };
        // All lists together take half as much as a window, within bounds.
        let list_room = (plan.window_size as usize / 64 / count).clamp(4, 16 << 10);
        let first_round = |index, part: &Summary| plan.first_round(index, part.start..part.end);
        let mut ranks = plan::candidates(comm.node_map(), comm.size());
        let links = heap.array((0..count).map(|index| Link {
            rank: ranks.next().expect("there are no more aggregators than ranks"),
            round: first_round(index, &all[comm.rank() as usize]),
            rest: 0..0,
            entries: 0,
            data: Buffer::EMPTY,
            requests: [RequestId::COMPLETE; 2],
        }))?;
        let aggregator = |index| -> Result<_, Error> {
            let is_write = transfer.direction == Direction::Write;
            Ok(Aggregator {
                index,
                rounds: heap.array(all.iter().map(|part| first_round(index, part)))?,
                image: heap.uninit(plan.window_size as usize)?,
                coverage: Coverage::new(heap, if is_write { plan.window_size } else { 0 })?,
                list: heap.filled(Runs::zeroed(), list_room)?,
            })
        };
        let own = links.iter().position(|it| it.rank == comm.rank()).map(aggregator).transpose()?;
        let lists = heap.filled(Runs::zeroed(), count * list_room)?;
        let (span, result) = (total.start..total.end, Ok(()));
        Ok(Self {
            runtime,
            comm,
            tools,
            transfer,
            all,
            span,
            plan,
            links,
            lists,
            list_room,
            own,
            result,
        })
    }

    /// The outer error is the runtime's, and the inner one is the file's on this rank.
    pub(super) fn run(mut self) -> Result<Result<(), Error>, Error> {
        while let Some(round) = Some(self.next_round()).filter(|round| *round != NEVER) {
            let aggregates = self.own.as_ref().is_some_and(|own| own.rounds.contains(&round));
            if aggregates && self.transfer.direction == Direction::Read {
                self.with_window(round, Aggregator::load);
            }
            let (view, range) = (&self.transfer.view, self.transfer.range());
            for (index, link) in self.links.iter_mut().enumerate().filter(|it| it.1.round == round)
            {
                let window = self.plan.window(round, index);
                let start = view.seek(window.start, range.clone());
                link.rest = start..view.seek(window.end, start..range.end);
            }
            while self.next_round() == round {
                self.pass(round)?;
            }
            if aggregates && self.transfer.direction == Direction::Write {
                self.with_window(round, Aggregator::store);
            }
        }
        Ok(self.result)
    }

    fn next_round(&self) -> u64 {
        let as_aggregator = self.own.iter().flat_map(|own| own.rounds.iter().copied());
        self.links.iter().map(|link| link.round).chain(as_aggregator).min().unwrap_or(NEVER)
    }

    fn pass(&mut self, round: u64) -> Result<(), Error> {
        for index in 0..self.links.len() {
            if self.links[index].round == round {
                self.make_list(index, round);
                self.start_messages(index)?;
            }
        }
        // This rank's own pieces come first, while the others' lists are on their way.
        for rank in (self.comm.rank()..self.comm.size()).chain(0..self.comm.rank()) {
            if self.own.as_ref().is_some_and(|own| own.rounds[rank as usize] == round) {
                self.serve(rank)?;
            }
        }
        for link in self.links.iter_mut() {
            for request in core::mem::replace(&mut link.requests, [RequestId::COMPLETE; 2]) {
                self.runtime.wait(request)?;
            }
        }
        Ok(())
    }

    /// Lists as many of a link's pieces as there is room for, by their offsets in the window.
    fn make_list(&mut self, index: usize, round: u64) {
        let (link, Transfer { view, position, buffer, .. }) =
            (&mut self.links[index], self.transfer);
        let list = &mut self.lists[index * self.list_room..][..self.list_room];
        let (base, start) = (self.plan.window(round, index).start as i64, link.rest.start);
        link.entries = 1;
        view.each_run(link.rest.clone(), |runs| {
            list[link.entries] = Runs { offset: runs.offset - base, ..runs };
            link.entries += 1;
            link.rest.start += runs.count * runs.len;
            if link.entries == list.len() { Break(()) } else { Continue(()) }
        });
        link.data = buffer.slice(start - position, link.rest.start - start);
        let has_more = link.rest.start < position + buffer.len;
        let next = if has_more { view.offset_of(link.rest.start) } else { END };
        list[0] = Runs::one(next as i64, 0);
        link.round = self.plan.first_round(index, next..self.all[self.comm.rank() as usize].end);
    }

    fn start_messages(&mut self, index: usize) -> Result<(), Error> {
        let (runtime, comm, link) = (self.runtime, self.comm, &mut self.links[index]);
        if link.rank == comm.rank() {
            return Ok(());
        }
        let list = Buffer::target(&mut self.lists[index * self.list_room..][..link.entries]);
        // SAFETY: the pass waits for both requests, unless the engine has stopped for good.
        unsafe {
            link.requests[0] = runtime.isend(comm, link.rank, LIST, &list, SendMode::Standard)?;
            link.requests[1] = match self.transfer.direction {
                _ if link.entries == 1 => RequestId::COMPLETE,
                Direction::Read => runtime.irecv(comm, Some(link.rank), Some(DATA), &link.data)?,
                Direction::Write => {
                    runtime.isend(comm, link.rank, DATA, &link.data, SendMode::Standard)?
                }
            };
        }
        Ok(())
    }

    /// Takes one list of `rank`, and moves its data to or from the window.
    fn serve(&mut self, rank: u32) -> Result<(), Error> {
        let (runtime, comm, Some(own)) = (self.runtime, self.comm, &mut self.own) else {
            return Ok(());
        };
        let (link, is_own) = (&self.links[own.index], rank == comm.rank());
        let list = if is_own {
            &self.lists[own.index * self.list_room..][..link.entries]
        } else {
            // SAFETY: any bytes are `Runs`.
            let status = unsafe {
                runtime.recv(comm, Some(rank), Some(LIST), &Buffer::target(&mut own.list))
            };
            &own.list[..status?.count::<Runs>()]
        };
        let (next, list) = list.split_first().ok_or(Error::BadPacket(rank))?;
        let rest = next.offset as u64..self.all[rank as usize].end;
        own.rounds[rank as usize] = self.plan.first_round(own.index, rest);
        if list.is_empty() {
            return Ok(());
        }
        let layout = Datatype::of_runs(self.tools.heap, list).or(Err(Cause::NoMemory.into()));
        let pieces = layout.and_then(|it| Buffer::new(own.image.as_mut_ptr().cast(), 1, &it));
        let pieces = pieces.inspect_err(|error| self.result = self.result.and(Err(*error)));
        let pieces = pieces.unwrap_or(Buffer::EMPTY);
        // SAFETY: all ranks have one plan, so the pieces lie in the window.
        unsafe {
            match (self.transfer.direction, is_own) {
                (Direction::Read, true) => runtime.copy(&link.data, &pieces),
                (Direction::Read, false) => {
                    runtime.send(comm, rank, DATA, &pieces, SendMode::Standard)?
                }
                (Direction::Write, true) => runtime.copy(&pieces, &link.data),
                (Direction::Write, false) => {
                    _ = runtime.recv(comm, Some(rank), Some(DATA), &pieces)?
                }
            }
        }
        if self.transfer.direction == Direction::Write && pieces.len != 0 {
            list.iter().for_each(|runs| own.coverage.add(*runs));
        }
        Ok(())
    }

    /// Has the aggregator read or write its window of a round.
    fn with_window(
        &mut self,
        round: u64,
        work: fn(&mut Aggregator, Tools, u64, Range<u64>) -> Result<(), Error>,
    ) {
        let Some(own) = &mut self.own else { return };
        let window = self.plan.window(round, own.index);
        let wanted = window.start.max(self.span.start)..window.end.min(self.span.end);
        let result = self.runtime.in_file_phase(|| work(own, self.tools, window.start, wanted));
        self.result = self.result.and(result);
    }
}

impl Aggregator {
    /// Reads the `wanted` part of the window that begins at `start`. After a failure it is zeros.
    fn load(&mut self, tools: Tools, start: u64, wanted: Range<u64>) -> Result<(), Error> {
        let part = &mut self.image[(wanted.start - start) as usize..(wanted.end - start) as usize];
        let (bytes, len) = (part.as_mut_ptr().cast(), part.len() as u64);
        // SAFETY: the part is writable.
        let read = unsafe { tools.storage.read_padded(wanted.start, bytes, len) };
        read.inspect_err(|_| part.fill(MaybeUninit::new(0)))
    }

    /// Writes what has come, which with holes is a transfer like any other.
    fn store(&mut self, tools: Tools, start: u64, _: Range<u64>) -> Result<(), Error> {
        let mut result = Ok(());
        loop {
            let stretches = core::iter::from_fn(|| self.coverage.take());
            let count = self.list.iter_mut().zip(stretches).map(|(entry, it)| *entry = it).count();
            if count == 0 {
                return result;
            }
            result = result.and_then(|()| {
                let layout = Datatype::of_runs(tools.heap, &self.list[..count]);
                let layout = layout.or(Err(Cause::NoMemory))?;
                let buffer = &Buffer::new(self.image.as_ptr().cast(), 1, &layout)?;
                let (view, direction) = (&View::new(start as i64, 1, layout)?, Direction::Write);
                let (position, is_guarded, room) = (0, false, None);
                Alone { tools, direction, view, position, buffer, is_guarded, room, lock: None }
                    .run()
                    .map(drop)
            });
        }
    }
}
