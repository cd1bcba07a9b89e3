//! The network between nodes, through libfabric. Nothing here runs while all peers are on one node.

mod abi;
mod addresses;
mod choice;
mod endpoint;
mod fork;
mod library;
mod limits;
mod links;
mod lock;
mod nic;
mod port;
mod progress;
mod registrations;
#[cfg(test)]
mod tests;
mod transport;
mod variables;

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use rondo_core::net::{Datagrams, Fault, Routed, Traffic};
use rondo_core::seam::Transport;
use rondo_core::settings::{Network, Transports};

use self::addresses::Addresses;
use self::endpoint::FabricEndpoint;
use self::library::Library;
use self::port::Port;
use self::progress::SharedEndpoint;
pub use self::transport::NetworkTransport;
use crate::job::Job;
use crate::{StartError, memory};

/// Why the network cannot be used.
pub struct NetworkError(String);

impl fmt::Display for NetworkError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

rondo_core::impl_error!(NetworkError);

/// This rank's part in the network, until its process exits.
pub(crate) struct NetworkControl {
    endpoint: Arc<SharedEndpoint>,
    /// The progress thread, while the runtime has users.
    thread: Mutex<Option<JoinHandle<()>>>,
    library: Library,
}

/// Puts the network beside `shared_memory` if the job needs it. All ranks call this together.
/// `ring` ends this rank's sleep, from any thread.
pub(crate) fn attach<N: Transport>(
    job: &'static Job,
    shared_memory: N,
    ring: impl Fn() + Send + 'static,
) -> Result<(Routed<N, NetworkTransport>, Option<NetworkControl>), StartError> {
    let mut routed = Routed::alone(shared_memory);
    let control = job.needs_network().then(|| open(job, &mut routed, ring)).transpose()?;
    Ok((routed, control))
}

/// Adds the network to `routed`. If the job needs it, all ranks call this together. Otherwise it is for
/// reaching other jobs, and each rank calls it when it has to.
pub(crate) fn open<N: Transport>(
    job: &'static Job,
    routed: &mut Routed<N, NetworkTransport>,
    ring: impl Fn() + Send + 'static,
) -> Result<NetworkControl, StartError> {
    let (settings, rank, size) = (&job.settings().network, job.rank(), job.size());
    if settings.transport == Transports::SharedMemory {
        let nodes = job.node_count();
        return Err(NetworkError(format!(
            "the job spans {nodes} nodes, and transport=shared-memory reaches only one: start it \
             on one node, or leave transport at auto"
        ))
        .into());
    }
    fork::prepare(settings.network_fork_safe);
    let library = Library::load(library::NAME)?;
    let (fabric, ref settings) = exchange_addresses(job, &library)?;
    let reserve = |bytes| memory::reserve(bytes).map_err(StartError::Memory);
    let storage = reserve(Datagrams::<FabricEndpoint>::storage_bytes(settings, size))?;
    let datagrams = Datagrams::new(fabric, (rank, size), settings, storage)?;
    if let Some(fault) = datagrams.fault() {
        return Err(NetworkError(explain(&library, fault)).into());
    }
    let limits = datagrams.limits(rank);
    let endpoint = SharedEndpoint::new(datagrams).map_err(no_thread)?;
    let transport = NetworkTransport::new(Arc::clone(&endpoint), limits);
    let control = NetworkControl { endpoint, thread: Mutex::default(), library };
    control.resume(job, ring)?;
    let storage = reserve(Routed::<N, NetworkTransport>::storage_bytes(size))?;
    routed.add_network(transport, rank, job.nodes(), settings, storage)?;
    Ok(control)
}

/// Opens an endpoint, and learns the addresses of all ranks if the job needs them. Also gives the settings
/// that suit its provider.
fn exchange_addresses(
    job: &Job,
    library: &Library,
) -> Result<(FabricEndpoint, Network), StartError> {
    let settings = &job.settings().network;
    let chosen = choice::choose(library, &settings.network_nics, |nics| nic::pick(job, nics))?;
    // SAFETY: the description is never freed.
    let suited = limits::suit(&choice::provider(unsafe { chosen.0.as_ref() }), settings);
    let port = Port::open(library, chosen, job.size(), settings.network_wait)?;
    let mut peers = Addresses::new(job.size(), |_| None);
    if job.needs_network() {
        let (provider, rank) = (&port.provider, job.rank());
        if rank == 0
            && let Some(warning) = nic::slow_fallback(provider)
        {
            let _ = writeln!(io::stderr(), "rondo: warning: {warning}");
        }
        let all = job.allgather(&[provider.as_bytes(), b"\0", &port.address].concat())?;
        let parts = move |rank| Some(all.get(rank)?.splitn(2, |byte| *byte == 0));
        let first =
            String::from_utf8_lossy(parts(0).and_then(|mut it| it.next()).unwrap_or_default());
        if first != *provider {
            return Err(NetworkError(format!(
                "libfabric chose the provider {provider} for rank {rank} and {first} for rank 0: \
                 give all nodes the same libfabric, and name one provider in FI_PROVIDER"
            ))
            .into());
        }
        peers = Addresses::new(job.size(), move |rank| parts(rank)?.nth(1));
    }
    Ok((FabricEndpoint::new(port, peers, settings.network_registrations), suited))
}

/// Ends the job, whether or not the cause can be printed.
fn give_up(job: &Job, cause: impl fmt::Display) -> ! {
    let _ = writeln!(io::stderr(), "rondo: rank {}: {cause}", job.rank());
    job.abort(1)
}

fn explain(library: &Library, fault: Fault) -> String {
    match fault {
        Fault::Send(peer, code) => format!(
            "cannot send to rank {peer} ({}): it has died, or the network between the nodes has failed",
            library.explain(code)
        ),
        Fault::Endpoint(code) => format!("the network has failed: {}", library.explain(code)),
        Fault::Small(bytes) => format!("the provider's messages of {bytes} bytes are too small"),
        _ => "the network has delivered a packet that no rank of this job would send".into(),
    }
}

fn no_thread(error: io::Error) -> NetworkError {
    NetworkError(format!("cannot start the network's thread: {error}"))
}

impl NetworkControl {
    /// Starts the progress thread. `ring` ends this rank's sleep.
    pub(crate) fn resume(
        &self,
        job: &'static Job,
        ring: impl Fn() + Send + 'static,
    ) -> Result<(), NetworkError> {
        if self.endpoint.lock().is_none() {
            return Err(NetworkError("this process is exiting, and has closed its network".into()));
        }
        let library = self.library;
        let fail = move |fault| give_up(job, explain(&library, fault));
        let interval = Duration::from_micros(job.settings().network.network_poll_interval.into());
        let thread = self.endpoint.start(interval, ring, fail).map_err(no_thread)?;
        *self.thread.lock().unwrap_or_else(PoisonError::into_inner) = Some(thread);
        Ok(())
    }

    /// Ends the progress thread. All ranks call this together, once they have nothing left to wait
    /// for. The endpoint stays open: closing it would lose the credit that is on its way back.
    pub(crate) fn suspend(&self, job: &Job) {
        // Until all have got this far, a peer may need a packet that the provider still holds.
        self.endpoint.hand_over();
        if job.needs_network()
            && let Err(error) = job.barrier()
        {
            give_up(job, error);
        }
        if let Some(thread) = self.thread.lock().unwrap_or_else(PoisonError::into_inner).take() {
            self.endpoint.stop(thread);
        }
        if job.settings().network.network_report
            && let Some(datagrams) = &mut *self.endpoint.lock()
        {
            let _ = io::stderr().write_all(self.report(job, datagrams).as_bytes());
        }
    }

    /// Closes the endpoint for good, after [`NetworkControl::suspend`].
    pub(crate) fn close(&self) {
        *self.endpoint.lock() = None;
    }

    /// A line for each node that this rank has heard from, read from or written to.
    fn report(&self, job: &Job, datagrams: &mut Datagrams<FabricEndpoint>) -> String {
        let mut from = BTreeMap::<u32, [u64; 4]>::new();
        for (peer, node) in (0..).zip(job.nodes()) {
            let traffic = datagrams.traffic(peer);
            if traffic != Traffic::default() {
                let [packets, bytes, direct, written] = from.entry(*node).or_default();
                *packets += traffic.packets;
                *bytes += traffic.packet_bytes;
                *direct += traffic.direct_bytes;
                *written += traffic.written_bytes;
            }
        }
        let (rank, version) = (job.rank(), self.library.version());
        let (addresses, registrations) = datagrams.endpoint().counts();
        let (own, port) = (job.nodes()[rank as usize], &datagrams.endpoint().port);
        let (provider, nic, wait) = (&port.provider, &port.nic, port.wait_name());
        let line = |(node, [packets, bytes, direct, written]): (u32, [u64; 4])| {
            format!(
                "rondo: network: rank={rank} node={own} from_node={node} packets={packets} \
                 packet_bytes={bytes} direct_bytes={direct} written_bytes={written} \
                 provider={provider} libfabric={version} nic={nic} wait={wait} \
                 addresses={addresses} registrations={registrations}\n"
            )
        };
        from.into_iter().map(line).collect()
    }
}
