//! Two groups meet, and get an intercommunicator (MPI 4.1, 7.6.2 and 11.9).
//!
//! All that the groups tell each other crosses the [`Bridge`] between their leaders. First they name
//! their members, which is enough if all belong to one job. Otherwise some pairs may not be peers yet,
//! and more steps follow. In each but the second, every member has a record and may report a failure:
//!
//! ```text
//!   cards     how each member is reached       each makes an offer to each stranger
//!   offers    one member's at a time           so nobody holds one for each pair
//!   cards     again, as offers may add to them each links with each stranger
//!   votes     whether that worked              only now may packets flow
//! ```

use core::sync::atomic::Ordering::Relaxed;

use bytemuck::{cast, cast_slice, cast_slice_mut, pod_read_unaligned};

use super::{Bridge, Card, Links, Offer};
use crate::group::GroupError;
use crate::rank::{Other, Peer, Process};
use crate::runtime::construct::check_disjoint;
use crate::runtime::{Buffer, Communicator, Context, Group, Operation, Root, Runtime, SendMode};
use crate::schedule::Collective;
use crate::seam::{Idle, Shell};
use crate::store::{Array, Shared};
use crate::{Error, Tag};

const CARD: usize = size_of::<Card>() / 8;
/// The first word of a record, unless its member has failed.
const FINE: u64 = 1;
/// A process of another job starts with the eager credit of a rank in a job of this size.
const SHARES: u32 = 4096;

struct Meeting<'a, 'b, S: Shell> {
    runtime: &'a Runtime<S>,
    local: &'a Communicator,
    leader: u32,
    bridge: Option<&'b mut dyn Bridge>,
}

/// A member of the remote group that belongs to another job, and whether it was a stranger.
type Guest = Option<(Shared<Other>, bool)>;

impl<S: Shell> Runtime<S> {
    /// An intercommunicator between `local` and a disjoint group that makes the same call. The rank
    /// `leader` gives the bridge, or else the call fails on all of `local`. Without `links`, all
    /// members must belong to one job.
    #[doc(hidden)]
    pub fn meet(
        &self,
        (local, leader): (&Communicator, u32),
        bridge: Option<&mut dyn Bridge>,
        links: Option<&mut dyn Links<S::Transport>>,
    ) -> Result<Communicator, Error> {
        local.check_intra()?;
        Error::check_rank(leader, local.size())?;
        let mut meeting = Meeting { runtime: self, local, leader, bridge };
        let context = self.fresh_context();
        let heard = meeting.cross(&[local.size().into(), cast(context)], 2)?;
        let (size, context) =
            (heard[1] as usize, cast::<u64, Context>(heard[2]).min(cast(heard[3])));
        // Only the leader's list crosses.
        let named =
            local.group().members().take(if local.rank() == leader { usize::MAX } else { 1 });
        let ours = self.heap.array(named.map(|peer| self.jobs.process(peer)))?;
        let theirs = meeting.cross(cast_slice(&ours), size * size_of::<Process>() / 8)?;
        let theirs: &[Process] = cast_slice(&theirs[1..theirs.len() - 1]);
        if local.others().is_empty() && theirs.iter().all(|process| process.job == self.jobs.id) {
            return meeting.conclude(context, theirs.iter().map(|process| Peer(process.rank)));
        }
        let links = links.ok_or(GroupError::NoLink)?;
        self.forget_ended(links)?;
        let mut guests = self.heap.filled(None, size)?;
        let met = meeting.introduce(theirs, &mut guests, links).and_then(|context| {
            let peer = |(process, guest): (&Process, &Guest)| {
                guest.as_ref().map_or(Peer(process.rank), |(other, _)| other.peer)
            };
            meeting.conclude(context, theirs.iter().zip(guests.iter()).map(peer))
        });
        if met.is_err() {
            let mut strangers = guests.iter().flatten().filter(|(_, was_stranger)| *was_stranger);
            strangers.try_for_each(|(other, _)| self.forget_if(other, links, || true))?;
        }
        met
    }

    /// Finds or adds a process, and makes it an offer.
    fn receive_guest(
        &self,
        (process, card): (Process, &Card),
        guest: &mut Guest,
        links: &mut dyn Links<S::Transport>,
    ) -> Result<Offer, Error> {
        self.wait_for(Idle::default(), |engine| {
            let (other, _) = guest.insert(match self.jobs.find(process) {
                // Both ends will soon know whether they have parted.
                Some(other) if other.is_parting.load(Relaxed) => return Ok(None),
                Some(other) => (other, false),
                None => (self.jobs.add(self.heap, process)?, true),
            });
            let offer = links.offer(engine.messages.transport_mut(), other.peer.0, card);
            Ok(Some(offer.ok_or(GroupError::NoLink)?))
        })
    }

    fn link(
        &self,
        other: &Other,
        (card, offer): (&Card, Offer),
        links: &mut dyn Links<S::Transport>,
    ) -> Result<(), Error> {
        self.enter(|engine| {
            if !other.is_linked.load(Relaxed) {
                let linked = links.link(engine.messages.transport_mut(), other.peer.0, card, offer);
                linked.then_some(()).ok_or(GroupError::NoLink)?;
                engine.messages.add_peer(other.peer, self.settings.memory.eager_share(SHARES))?;
                other.is_linked.store(true, Relaxed);
            }
            Ok(())
        })
    }
}

impl<S: Shell> Meeting<'_, '_, S> {
    /// Gives the whole group [`FINE`], the `len` words that the other leader has for `ours`, and the
    /// last word of this leader's.
    fn cross(&mut self, ours: &[u64], len: usize) -> Result<Array<u64>, Error> {
        let mut heard = self.runtime.heap.filled(0, len + 2)?;
        let bridge = self.bridge.as_mut().filter(|_| self.local.rank() == self.leader);
        let swapped =
            bridge.map(|it| it.swap(cast_slice(ours), cast_slice_mut(&mut heard[1..=len])));
        (heard[0], heard[len + 1]) = (u64::from(swapped == Some(Ok(()))), ours[ours.len() - 1]);
        self.runtime.broadcast(self.local, self.leader, &mut heard)?;
        swapped.transpose()?;
        if heard[0] == FINE { Ok(heard) } else { Err(GroupError::NoContact(self.leader).into()) }
    }

    /// Gives [`Meeting::cross`] of all members' records, of which the remote group has `count` of
    /// `len` words. It fails on both groups if any member's `outcome` is a failure.
    fn round(
        &mut self,
        (outcome, record): (Result<(), Error>, &mut [u64]),
        (count, len): (usize, usize),
    ) -> Result<Array<u64>, Error> {
        record[0] = outcome.map_or(0, |()| FINE);
        let ours = self.runtime.gather_each(self.local, record)?;
        let heard = self.cross(&ours, count * len)?;
        let verdicts =
            ours.iter().step_by(record.len()).chain(heard[1..].iter().step_by(len).take(count));
        let is_fine = verdicts.into_iter().all(|verdict| *verdict == FINE);
        outcome.and(if is_fine { Ok(heard) } else { Err(GroupError::NoLink.into()) })
    }

    /// A round of cards, after a step with this `outcome`. Shows `visit` that of each of the `size`
    /// remote members, and gives the outcome of that.
    fn with_cards(
        &mut self,
        outcome: Result<(), Error>,
        (size, links): (usize, &mut dyn Links<S::Transport>),
        mut visit: impl FnMut(usize, &Card, &mut dyn Links<S::Transport>) -> Result<(), Error>,
    ) -> Result<Result<(), Error>, Error> {
        let mut record = [0; 1 + CARD];
        record[1..].copy_from_slice(&links.card());
        let heard = self.round((outcome, &mut record), (size, 1 + CARD))?;
        let mut records = heard[1..].chunks_exact(1 + CARD).enumerate();
        Ok(records.try_for_each(|(rank, record)| {
            visit(rank, &pod_read_unaligned(cast_slice(&record[1..])), links)
        }))
    }

    /// Replaces this member's offer to each remote member by that one's offer to it. In turn `i`, each
    /// leader gets the offers of its member `i`, swaps them for the other's, and scatters those.
    ///
    /// A leader whose bridge fails gives it up, goes on with the turns, and has that as its outcome.
    fn cross_offers(&mut self, offers: &mut [Offer]) -> Result<Result<(), Error>, Error> {
        let (runtime, leader, channel) = (self.runtime, self.leader, self.runtime.dup(self.local)?);
        let (own, size, remote_size) = (channel.rank(), channel.size(), offers.len() as u32);
        let made = runtime.heap.array(offers.iter().copied())?;
        let row = |len: u32| {
            runtime.heap.filled(Offer::default(), (len * u32::from(own == leader)) as usize)
        };
        let (mut ours, mut theirs, mut outcome) = (row(remote_size)?, row(size)?, Ok(()));
        for turn in 0..size.max(remote_size) {
            if turn == own && own == leader {
                ours.copy_from_slice(&made);
            } else if turn == own {
                // SAFETY: the buffer outlives the call.
                unsafe {
                    runtime.send(
                        &channel,
                        leader,
                        Tag(0),
                        &Buffer::source(&made),
                        SendMode::Synchronous,
                    )
                }?;
            } else if own == leader && turn < size {
                // SAFETY: as above, and any bytes are an offer.
                unsafe { runtime.recv(&channel, Some(turn), None, &Buffer::target(&mut ours)) }?;
            }
            if let Some(bridge) = self.bridge.as_mut().filter(|_| own == leader) {
                let ours = if turn < size { &ours[..] } else { &[] };
                let theirs = if turn < remote_size { &mut theirs[..] } else { &mut [] };
                outcome = bridge.swap(cast_slice(ours), cast_slice_mut(theirs));
                self.bridge.take_if(|_| outcome.is_err());
            }
            if let Some(offer) = offers.get_mut(turn as usize) {
                let mut scatter = Operation::new(Collective::Scatter, size_of::<Offer>() as u64);
                (scatter.root, scatter.input, scatter.output) =
                    (Root::Rank(leader), Buffer::source(&theirs), Buffer::target(offer));
                // SAFETY: as above.
                unsafe { runtime.collective(&channel, &scatter) }?;
            }
        }
        Ok(outcome)
    }

    /// Makes every member of the remote group a peer, and gives the context for the two groups.
    fn introduce(
        &mut self,
        theirs: &[Process],
        guests: &mut [Guest],
        links: &mut dyn Links<S::Transport>,
    ) -> Result<Context, Error> {
        let (runtime, size) = (self.runtime, theirs.len());
        let mut offers = runtime.heap.filled(Offer::default(), size)?;
        let offered = self.with_cards(Ok(()), (size, links), |rank, card, links| {
            if theirs[rank].job != runtime.jobs.id {
                offers[rank] =
                    runtime.receive_guest((theirs[rank], card), &mut guests[rank], links)?;
            }
            Ok(())
        })?;
        let crossed = self.cross_offers(&mut offers)?;
        let linked =
            self.with_cards(crossed.and(offered), (size, links), |rank, card, links| {
                let link =
                    |(other, _): &(Shared<_>, _)| runtime.link(other, (card, offers[rank]), links);
                guests[rank].as_ref().map_or(Ok(()), link)
            })?;
        // Every member knows another job by now, so the last one's context suits them all.
        let votes = self.round((linked, &mut [0, cast(runtime.fresh_context())]), (size, 2))?;
        Ok(cast(votes[2 * size].min(votes[2 * size + 1])))
    }

    fn conclude(
        &self,
        context: Context,
        remote: impl Iterator<Item = Peer> + Clone,
    ) -> Result<Communicator, Error> {
        check_disjoint(self.local.group(), remote.clone())?;
        let remote = Group::new(self.runtime.heap, remote)?;
        self.runtime.communicator(context, self.local.group().clone(), Some(remote))
    }
}
