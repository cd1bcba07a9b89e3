//! The provider's number for each peer.
//!
//! A provider keeps state for every address that it is given. So it is given that of a rank only when
//! the rank is first used, and loses that of another job's process once their link has ended.

use std::collections::VecDeque;

use rondo_core::net::Code;

use super::abi::ADDR_UNSPEC;
use super::port::Port;

/// How many addresses of ended links are kept. Removing one closes its connection, on which the
/// last packets of the link may still be on their way.
pub(super) const RETIRED: usize = 64;

/// A process of another job.
struct Link {
    address: Vec<u8>,
    number: u64,
}

pub(super) struct Addresses {
    address_of: Box<dyn Fn(u32) -> Option<&'static [u8]> + Send>,
    /// For each rank, 0 or else its number with [`ADDR_UNSPEC`]'s bits flipped. So the pages of unused
    /// ranks are never touched.
    ranks: Vec<u64>,
    resolved: u32,
    links: Vec<Option<Link>>,
    /// The oldest comes first.
    retired: VecDeque<Link>,
}

impl Addresses {
    pub fn new(
        ranks: u32,
        address_of: impl Fn(u32) -> Option<&'static [u8]> + Send + 'static,
    ) -> Self {
        let (address_of, ranks) = (Box::new(address_of), vec![0; ranks as usize]);
        Self { address_of, ranks, resolved: 0, links: Vec::new(), retired: VecDeque::new() }
    }

    /// How many ranks the provider has been told of.
    pub fn resolved(&self) -> u32 {
        self.resolved
    }

    #[inline]
    pub fn resolve(&mut self, port: &mut Port, peer: u32) -> Result<u64, Code> {
        const UNKNOWN: Code = Code(libc::EADDRNOTAVAIL);
        let Some(known) = self.ranks.get_mut(peer as usize) else {
            let link = self.links.get(peer as usize - self.ranks.len()).and_then(Option::as_ref);
            return link.map(|link| link.number).ok_or(UNKNOWN);
        };
        if *known == 0 {
            *known = port.learn((self.address_of)(peer).ok_or(UNKNOWN)?)? ^ ADDR_UNSPEC;
            self.resolved += 1;
        }
        Ok(*known ^ ADDR_UNSPEC)
    }

    /// Has `peer`, which belongs to another job, stand for an address.
    pub fn link(&mut self, port: &mut Port, peer: u32, address: &[u8]) -> Result<(), Code> {
        self.unlink(port, peer);
        // Not every provider counts how often it has been given one address.
        let known = self.retired.iter().position(|link| link.address == address);
        let link = match known.and_then(|index| self.retired.remove(index)) {
            Some(link) => link,
            None => Link { address: address.into(), number: port.learn(address)? },
        };
        let index = peer as usize - self.ranks.len();
        self.links.resize_with(self.links.len().max(index + 1), || None);
        self.links[index] = Some(link);
        Ok(())
    }

    pub fn unlink(&mut self, port: &mut Port, peer: u32) {
        let link = self.links.get_mut(peer as usize - self.ranks.len()).and_then(Option::take);
        self.retired.extend(link);
        if self.retired.len() > RETIRED
            && let Some(Link { number, .. }) = self.retired.pop_front()
            // A dead process's address may have gone to another, which a second peer stands for.
            && !self.links.iter().flatten().chain(&self.retired).any(|it| it.number == number)
        {
            port.forget(number);
        }
    }
}
