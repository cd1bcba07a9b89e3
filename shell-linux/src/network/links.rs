//! Reaching processes of other jobs through the network.

use rondo_core::net::Datagrams;

use super::NetworkControl;
use super::endpoint::FabricEndpoint;
use crate::memory;

type Network = Datagrams<FabricEndpoint>;

impl NetworkControl {
    fn with<R>(&self, work: impl FnOnce(&mut Network) -> Result<R, String>) -> Result<R, String> {
        work(self.endpoint.lock().as_mut().ok_or("this process has closed its network")?)
    }

    /// The provider's name, and this process's address there.
    pub(crate) fn address(&self) -> Result<(String, Vec<u8>), String> {
        self.with(|network| {
            let port = &network.endpoint().port;
            Ok((port.provider.clone(), port.address.clone()))
        })
    }

    /// Makes room for so many peers.
    pub(crate) fn grow(&self, capacity: u32) -> Result<(), String> {
        let storage =
            memory::reserve(Network::growth_bytes(capacity)).map_err(|it| it.to_string())?;
        self.with(|network| network.grow(capacity, storage).map_err(|error| error.to_string()))
    }

    /// What `peer` is to call itself. See [`Datagrams::sender`].
    pub(crate) fn sender(peer: u32, serial: u32) -> u32 {
        Network::sender(peer, serial)
    }

    /// `senders` are what the peer calls itself, and what this process does.
    pub(crate) fn link(&self, peer: u32, address: &[u8], senders: [u32; 2]) -> Result<(), String> {
        self.with(|network| {
            network.endpoint().link(peer, address).map_err(|code| {
                format!("libfabric cannot use its address: {}", self.library.explain(code))
            })?;
            network.link(senders[0], senders[1]);
            Ok(())
        })
    }

    pub(crate) fn unlink(&self, peer: u32) {
        if let Some(network) = &mut *self.endpoint.lock() {
            network.unlink(peer);
            network.endpoint().unlink(peer);
        }
    }
}
