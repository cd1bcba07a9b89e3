//! Which of libfabric's providers carries the packets, and on which NIC.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ptr::{self, NonNull};
use std::{env, iter};

use rondo_core::net::Code;

use super::NetworkError;
use super::abi::{self, Info};
use super::library::{Library, keeping_signal_actions, text};
use super::nic::{self, Nic};

/// The best provider on the NIC that `pick` takes, and whether it has the remote writes that windows
/// use. They have no say in the choice, because windows can do without them. `names` is the setting
/// `network_nics`.
pub(super) fn choose(
    library: &Library,
    names: &str,
    pick: impl FnOnce(&[Nic]) -> Result<usize, NetworkError>,
) -> Result<(NonNull<Info>, bool), NetworkError> {
    let reading = Offers::ask(library, false)?;
    let offers = reading.of_best_provider(names).ok_or_else(|| no_nic(&reading, names))?;
    let usable =
        nic::usable(&Vec::from_iter(offers.iter().map(|it| Nic::of(it))), names.is_empty());
    let nics = Vec::from_iter(usable.iter().map(|index| Nic::of(offers[*index])));
    let plain = offers[usable[pick(&nics)?]];

    let writing = Offers::ask(library, true).ok();
    let is_same =
        |other: &&Info| (provider(other), Nic::of(other)) == (provider(plain), Nic::of(plain));
    let other =
        writing.as_ref().and_then(|it| it.of_best_provider(names)?.into_iter().find(is_same));
    // SAFETY: the lists are still there, and the copy has no part in common with them.
    unsafe {
        let chosen = NonNull::new((library.dupinfo)(other.unwrap_or(plain)))
            .ok_or_else(|| NetworkError("libfabric has run out of memory".into()))?;
        // Each write asks for delivery itself. As the default, it would slow every send.
        (*chosen.as_ref().tx_attr).op_flags = (*plain.tx_attr).op_flags;
        Ok((chosen, other.is_some()))
    }
}

/// The providers that can carry Rondo's packets. libfabric lists them best first, and leaves out
/// those that `FI_PROVIDER` and the providers' own variables rule out.
///
/// Some providers and interfaces reach only this node, and are taken only if there is no other.
/// A provider need not say that it reaches further unless it is asked (fi_getinfo(3)), and opx
/// does not. But asking cannot be the only question: `tcp` answers it with an entry for all
/// interfaces if `FI_TCP_IFACE` names none that qualifies. So the plain list gives the candidates,
/// and a provider that says nothing there is asked again.
struct Offers<'a> {
    plain: InfoList<'a>,
    writes: bool,
    asked: OnceCell<Option<InfoList<'a>>>,
}

impl<'a> Offers<'a> {
    fn ask(library: &'a Library, writes: bool) -> Result<Self, NetworkError> {
        let plain = InfoList::ask(library, 0, writes).map_err(|code| no_provider(library, code))?;
        Ok(Self { plain, writes, asked: OnceCell::new() })
    }

    /// The best offer among the NICs that `names` allows, and the others of its provider.
    fn of_best_provider(&self, names: &str) -> Option<Vec<&Info>> {
        let is_named = |offer: &&Info| {
            let own = nic(offer);
            names.is_empty() || names.split(',').any(|name| name.trim().eq_ignore_ascii_case(&own))
        };
        let named = || self.plain.iter().filter(is_named);
        let Some(best) = named().find_map(|offer| self.as_remote(offer)) else {
            let best = provider(named().next()?);
            return Some(named().filter(|offer| provider(offer) == best).collect());
        };
        let same = named().filter(|offer| provider(offer) == provider(best));
        Some(same.filter_map(|offer| self.as_remote(offer)).collect())
    }

    /// The form of an offer that reaches other nodes, if it has one.
    fn as_remote<'b>(&'b self, offer: &'b Info) -> Option<&'b Info> {
        if is_remote(offer) {
            return Some(offer);
        }
        if self.plain.iter().any(|other| is_remote(other) && provider(other) == provider(offer)) {
            return None;
        }
        // Ranks of one node use the network too, under `transport=network`.
        let reach = abi::LOCAL_COMM | abi::REMOTE_COMM;
        let asked =
            self.asked.get_or_init(|| InfoList::ask(self.plain.library, reach, self.writes).ok());
        let same = |other: &&Info| provider(other) == provider(offer) && nic(other) == nic(offer);
        asked.as_ref()?.iter().filter(same).find(|it| is_remote(it))
    }
}

fn is_remote(offer: &Info) -> bool {
    offer.caps & abi::REMOTE_COMM != 0
}

/// Such as `verbs;ofi_rxm`: the provider for the hardware, and then any that is layered on it.
pub(super) fn provider(offer: &Info) -> String {
    // SAFETY: only libfabric makes descriptions, and each has all of its parts.
    unsafe { text((*offer.fabric_attr).prov_name) }
}

/// The network card or interface, which libfabric calls a domain.
pub(super) fn nic(offer: &Info) -> String {
    // SAFETY: as in `provider`.
    unsafe { text((*offer.domain_attr).name) }
}

/// A list of descriptions from libfabric, which is freed when it is dropped.
struct InfoList<'a> {
    library: &'a Library,
    first: *mut Info,
}

impl<'a> InfoList<'a> {
    /// Those that have what Rondo needs, and the capabilities in `reach`. With `writes`, they can
    /// also report a remote write when it has reached the peer's memory.
    fn ask(library: &'a Library, reach: u64, writes: bool) -> Result<Self, Code> {
        let mut first = ptr::null_mut();
        // SAFETY: the copy of nothing is a zeroed description with all of its parts.
        let status = unsafe {
            let hints = (library.dupinfo)(ptr::null()).as_mut().ok_or(Code(libc::ENOMEM))?;
            hints.caps = abi::MSG | abi::SEND | abi::RECV | abi::RMA | abi::READ | abi::REMOTE_READ;
            hints.caps |= reach;
            if writes {
                hints.caps |= abi::WRITE | abi::REMOTE_WRITE;
                (*hints.tx_attr).op_flags = abi::DELIVERY_COMPLETE;
            }
            hints.mode = abi::CONTEXT | abi::CONTEXT2;
            (*hints.ep_attr).r#type = abi::EP_RDM;
            (*hints.tx_attr).msg_order = abi::ORDER_SAS;
            (*hints.rx_attr).msg_order = abi::ORDER_SAS;
            let domain = &mut *hints.domain_attr;
            domain.threading = abi::THREAD_DOMAIN;
            domain.data_progress = abi::PROGRESS_MANUAL;
            domain.resource_mgmt = abi::RM_ENABLED;
            domain.mr_mode = abi::MR_LOCAL
                | abi::MR_VIRT_ADDR
                | abi::MR_ALLOCATED
                | abi::MR_PROV_KEY
                | abi::MR_ENDPOINT;
            let status = keeping_signal_actions(|| {
                let version = library.interface();
                (library.getinfo)(version, ptr::null(), ptr::null(), 0, hints, &mut first)
            });
            (library.freeinfo)(hints);
            status
        };
        if status == 0 { Ok(Self { library, first }) } else { Err(Code(-status)) }
    }

    fn iter(&self) -> impl Iterator<Item = &Info> {
        // SAFETY: each link is null, or an entry that lasts as long as the list.
        unsafe { iter::successors(self.first.as_ref(), |entry| entry.next.as_ref()) }
    }
}

impl Drop for InfoList<'_> {
    fn drop(&mut self) {
        // SAFETY: libfabric made the list, and it is not used again.
        unsafe { (self.library.freeinfo)(self.first) };
    }
}

fn no_nic(offers: &Offers, names: &str) -> NetworkError {
    let known = Vec::from_iter(BTreeSet::from_iter(offers.plain.iter().map(nic))).join(", ");
    NetworkError(format!("network_nics is {names}, but libfabric offers only these here: {known}"))
}

fn no_provider(library: &Library, code: Code) -> NetworkError {
    let names = env::var("FI_PROVIDER").ok();
    let advice = match &names {
        Some(names) if names.split(',').any(|name| name.eq_ignore_ascii_case("ucx")) => {
            "ucx is not supported, because its memory keys do not fit in 64 bits (FI_MR_RAW); on \
             InfiniBand or RoCE, use FI_PROVIDER=verbs"
        }
        _ => {
            "`fi_info -t FI_EP_RDM` lists the providers, and FI_LOG_LEVEL=info says what each lacks"
        }
    };
    NetworkError(format!(
        "libfabric {} has no provider of ordered, reliable datagrams with remote reads{} ({}): {advice}",
        library.version(),
        names.map(|names| format!(" under FI_PROVIDER={names}")).unwrap_or_default(),
        library.explain(code)
    ))
}
