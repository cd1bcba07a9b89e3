//! The links to processes of other jobs: two rings on one machine, and otherwise the network.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::{Arc, MutexGuard, Weak};

use bytemuck::{Zeroable, cast};
use rondo_core::runtime::{self, Links, Offer};
use rondo_core::seam::Shell;
use rondo_core::settings::Transports;
use rondo_core::shm::{Layout, LinkMemory};

use super::card::{ADDRESS_BYTES, Card, hash, machine};
use super::lock;
use crate::job::os;
use crate::memory::{self, lengthen, page};
use crate::network::{self, NetworkControl};
use crate::node::neighbour::{Mapping, Neighbour, OtherRegion, open_file_of};
use crate::process::Process;
use crate::start::Linux;

type Transport = <Linux as Shell>::Transport;
type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// The links of a process, in the order of their peers.
#[derive(Default)]
pub(super) struct LinkTable {
    pub links: Vec<Option<Link>>,
    /// How many links the local transport has room for, and how many the network has.
    room: [u32; 2],
    /// Counts the links that have been offered.
    serial: u32,
    /// The regions that the links have mapped, by their job and node.
    regions: HashMap<(u64, u32), Weak<OtherRegion>>,
}

pub(super) struct Link {
    pub card: Card,
    offer: Offer,
    /// The ring from the peer, and the file that it is in while some meeting needs that. A link through
    /// the network has none.
    from: Option<(Mapping, Weak<File>)>,
    /// Once the peer's offer has been taken up: who it is, and the ring to it.
    pub neighbour: Option<(Neighbour, Mapping)>,
    is_on_network: bool,
}

/// What the core asks of Linux, for one call.
pub(crate) struct Linker {
    process: &'static Process,
    /// The file that this call's new rings are in, and its length.
    rings: Option<(Arc<File>, u64)>,
    /// Those of other calls, with rings that this one has offered again.
    borrowed: Vec<Arc<File>>,
    /// This process's place among the ranks of its node, and their number.
    place: OnceCell<(u32, u32)>,
    /// Whether a link has been made or dropped.
    has_changed: bool,
    /// Why an offer or a link has failed here.
    pub failure: Option<String>,
}

impl Linker {
    pub(crate) fn new(process: &'static Process) -> Self {
        let (rings, borrowed, place, has_changed, failure) = Default::default();
        Self { process, rings, borrowed, place, has_changed, failure }
    }

    fn place_on_node(&self) -> (u32, u32) {
        *self.place.get_or_init(|| self.process.job().place_on_node())
    }

    fn table(&self) -> MutexGuard<'static, LinkTable> {
        lock(&self.process.connections.table)
    }

    fn index(&self, peer: u32) -> usize {
        (peer - self.process.job().size()) as usize
    }

    /// The number that the local transport has for a peer.
    fn node_rank(&self, peer: u32) -> u32 {
        self.place_on_node().1 + self.index(peer) as u32
    }

    fn layout(&self, ranks: u32) -> Outcome<Layout> {
        Ok(Layout::new(ranks, &self.process.job().settings().protocol).ok_or("too many ranks")?)
    }

    fn ring_bytes(&self) -> Outcome<usize> {
        Ok(self.layout(1)?.link_bytes().next_multiple_of(page()))
    }

    fn note<T>(&mut self, card: &Card, outcome: Outcome<T>) -> Option<T> {
        let explain =
            |error| format!("cannot reach process {} of the other job: {error}", card.process);
        outcome.map_err(|error| self.failure = Some(explain(error))).ok()
    }

    fn make_offer(&mut self, transport: &mut Transport, peer: u32, card: &Card) -> Outcome<Offer> {
        let (index, mut table, job) = (self.index(peer), self.table(), self.process.job());
        if let Some(Some(link)) = table.links.get(index) {
            self.borrowed.extend(link.from.as_ref().and_then(|(_, file)| file.upgrade()));
            return Ok(link.offer);
        }
        let is_local = match (job.settings().network.transport, card.machine == machine()) {
            (Transports::Network, _) => false,
            (Transports::SharedMemory, false) => {
                return Err("it is on another node, and transport is shared-memory".into());
            }
            (_, is_local) => is_local,
        };
        if !is_local && self.process.network.get().is_none() {
            let control = network::open(job, transport, self.process.runtime.waiter().alarm())?;
            self.process.keep_network(control);
        }
        self.make_room(transport, &mut table, index as u32 + 1)?;
        table.serial = table.serial.wrapping_add(1);
        let (offer, from) = if is_local {
            let (file, offset, ring) = self.new_ring()?;
            let names = (file.as_raw_fd() as u64) << 32 | u64::from(self.node_rank(peer));
            ([names, offset], Some((ring, Arc::downgrade(&file))))
        } else {
            ([NetworkControl::sender(peer, table.serial).into(), 0], None)
        };
        table.links[index] =
            Some(Link { card: *card, offer, from, neighbour: None, is_on_network: false });
        Ok(offer)
    }

    fn new_ring(&mut self) -> Outcome<(Arc<File>, u64, Mapping)> {
        let bytes = self.ring_bytes()?;
        let (file, offset) = match self.rings.take() {
            Some(rings) => rings,
            None => (Arc::new(os::create_memory()?), 0),
        };
        self.rings = Some((Arc::clone(&file), offset + bytes as u64));
        lengthen(&file, offset + bytes as u64)?;
        Ok((Arc::clone(&file), offset, Mapping::new(&file, offset, bytes)?))
    }

    /// Each table doubles, so the storage that it has outgrown adds up to less than it has.
    fn make_room(&self, transport: &mut Transport, table: &mut LinkTable, links: u32) -> Outcome {
        let (room, job) = (links.next_power_of_two().max(table.room[0]), self.process.job());
        if table.room[0] < room {
            let (local, capacity) = (transport.local_mut(), self.place_on_node().1 + room);
            local.grow(capacity, memory::reserve(local.growth_bytes(capacity))?)?;
            table.links.resize_with(room as usize, || None);
            table.room[0] = room;
        }
        if let Some(network) = self.process.network.get().filter(|_| table.room[1] < room) {
            let capacity = job.size() + room;
            network.grow(capacity)?;
            transport.grow(capacity, memory::reserve(Transport::storage_bytes(capacity))?)?;
            table.room[1] = room;
        }
        Ok(())
    }

    fn take_up(&self, transport: &mut Transport, peer: u32, card: &Card, offer: Offer) -> Outcome {
        let table = &mut *self.table();
        let beside = table.regions.entry((card.job, card.node)).or_default();
        let link = table.links[self.index(peer)].as_mut().ok_or("it was made no offer")?;
        if let Some((from, _)) = &link.from {
            let open = |descriptor| open_file_of(card.process, descriptor).map_err(explain_refusal);
            let region = match beside.upgrade() {
                Some(region) => region,
                None => Arc::new(OtherRegion::map(
                    &open(card.region)?,
                    self.layout(card.node_size)?,
                    (card.node_size, card.cores),
                )?),
            };
            *beside = Arc::downgrade(&region);
            let to = Mapping::new(&open((offer[0] >> 32) as u32)?, offer[1], self.ring_bytes()?)?;
            let neighbour = Neighbour { region, rank: card.node_rank };
            let ((region, layout), rank) = (neighbour.region.rings(), card.node_rank);
            let own_number = offer[0] as u32;
            let places =
                LinkMemory { to: to.start(), from: from.start(), region, layout, rank, own_number };
            let local = transport.local_mut();
            // SAFETY: the rings are fresh, the table keeps all three mappings until `unlink`, and the
            // two jobs have compared their settings.
            unsafe { local.link(self.node_rank(peer), &places) };
            local.host_mut().set_neighbour(self.node_rank(peer), Some(neighbour.clone()));
            link.neighbour = Some((neighbour, to));
        } else if let Some(network) = self.process.network.get() {
            let provider = network.address()?.0;
            let address =
                card.address.get(..card.address_len as usize).ok_or("its address is too long")?;
            if hash(&provider) != card.provider {
                return Err(format!("only this process has libfabric's provider {provider}").into());
            }
            network.link(peer, address, [link.offer[0] as u32, offer[0] as u32])?;
            link.is_on_network = true;
        }
        transport.route(peer, link.from.is_some());
        Ok(())
    }
}

/// Tells the waiter whether the jobs on this machine have more ranks than it has cores.
impl Drop for Linker {
    fn drop(&mut self) {
        if !self.has_changed {
            return;
        }
        let (mut table, own) = (self.table(), self.place_on_node().1);
        table.regions.retain(|_, region| region.strong_count() != 0);
        let neighbours = table.links.iter().flatten().filter_map(|link| link.neighbour.as_ref());
        let (ranks, cores) = neighbours.fold((own, self.process.job().cores()), |sum, (it, _)| {
            (sum.0 + 1, sum.1.max(it.region.cores))
        });
        self.process.runtime.waiter().set_crowded_by_others(ranks > cores.max(own));
    }
}

fn explain_refusal(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::PermissionDenied => {
            "it belongs to another user, or to another user namespace".into()
        }
        _ => error.to_string(),
    }
}

// SAFETY: a link's memory stays mapped for as long as the transport has it.
unsafe impl Links<Transport> for Linker {
    fn card(&mut self) -> runtime::Card {
        let job = self.process.job();
        let (node_rank, node_size) = self.place_on_node();
        let mut card = Card {
            machine: machine(),
            job: job.id(),
            family: job.family(),
            number: job.number(job.rank()),
            process: std::process::id(),
            node: job.nodes()[job.rank() as usize],
            region: self.process.connections.region as u32,
            node_rank,
            node_size,
            cores: job.cores(),
            ..Card::zeroed()
        };
        if let Some(Ok((provider, address))) =
            self.process.network.get().map(NetworkControl::address)
        {
            let kept = address.len().min(ADDRESS_BYTES);
            card.address[..kept].copy_from_slice(&address[..kept]);
            (card.provider, card.address_len) = (hash(provider), address.len() as u32);
        }
        cast(card)
    }

    fn offer(
        &mut self,
        transport: &mut Transport,
        peer: u32,
        card: &runtime::Card,
    ) -> Option<Offer> {
        let offer = self.make_offer(transport, peer, &cast(*card));
        self.note(&cast(*card), offer)
    }

    fn link(
        &mut self,
        transport: &mut Transport,
        peer: u32,
        card: &runtime::Card,
        offer: Offer,
    ) -> bool {
        self.has_changed = true;
        let linked = self.take_up(transport, peer, &cast(*card), offer);
        self.note(&cast(*card), linked).is_some()
    }

    fn unlink(&mut self, transport: &mut Transport, peer: u32) {
        let mut table = self.table();
        let Some(link) = table.links.get_mut(self.index(peer)).and_then(Option::take) else {
            return;
        };
        if link.neighbour.is_some() {
            transport.local_mut().unlink(self.node_rank(peer));
            transport.local_mut().host_mut().set_neighbour(self.node_rank(peer), None);
        } else if let Some(network) = self.process.network.get().filter(|_| link.is_on_network) {
            network.unlink(peer);
        }
        self.has_changed = true;
    }

    fn has_ended(&self, peer: u32) -> bool {
        let table = self.table();
        let link = table.links.get(self.index(peer)).and_then(Option::as_ref);
        link.and_then(|link| link.neighbour.as_ref()).is_some_and(|(it, _)| it.has_ended())
    }

    fn is_remote(&self, peer: u32) -> bool {
        matches!(self.table().links.get(self.index(peer)), Some(Some(link)) if link.is_on_network)
    }
}
