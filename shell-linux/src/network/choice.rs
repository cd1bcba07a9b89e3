//! Which of libfabric's providers carries the packets.

use std::ptr::{self, NonNull};
use std::{env, iter};

use rondo_core::net::Code;

use super::NetworkError;
use super::abi::{self, Info};
use super::library::{Library, keeping_signal_actions, text};

/// The best provider, and whether it has the remote writes that windows use. They have no say in
/// the choice, because windows can do without them.
pub(super) fn choose(library: &Library) -> Result<(NonNull<Info>, bool), NetworkError> {
    let reading = best(library, false)?;
    let Ok(writing) = best(library, true) else { return Ok((reading, false)) };
    // SAFETY: both are whole copies that nothing else refers to, and the freed one is not used again.
    unsafe {
        let (plain, other) = (reading.as_ref(), writing.as_ref());
        let is_same = provider(plain) == provider(other) && nic(plain) == nic(other);
        // Each write asks for delivery itself. As the default, it would slow every send.
        (*other.tx_attr).op_flags = (*plain.tx_attr).op_flags;
        let (chosen, rejected) = if is_same { (writing, reading) } else { (reading, writing) };
        (library.freeinfo)(rejected.as_ptr());
        Ok((chosen, is_same))
    }
}

/// The best provider that can carry Rondo's packets. libfabric lists them best first, and leaves
/// out those that `FI_PROVIDER` and the providers' own variables rule out.
///
/// Some providers and interfaces reach only this node, and are taken only if there is no other.
/// A provider need not say that it reaches further unless it is asked (fi_getinfo(3)), and opx
/// does not. But asking cannot be the only question: `tcp` answers it with an entry for all
/// interfaces if `FI_TCP_IFACE` names none that qualifies. So the plain list gives the candidates,
/// and a provider that says nothing there is asked again.
fn best(library: &Library, writes: bool) -> Result<NonNull<Info>, NetworkError> {
    let plain = InfoList::ask(library, 0, writes).map_err(|code| no_provider(library, code))?;
    let mut asked = None;
    let remote = plain.iter().find_map(|offer| {
        if is_remote(offer) {
            return Some(ptr::from_ref(offer));
        }
        if plain.iter().any(|other| is_remote(other) && provider(other) == provider(offer)) {
            return None;
        }
        // Ranks of one node use the network too, under `transport=network`.
        let asked = asked.get_or_insert_with(|| {
            InfoList::ask(library, abi::LOCAL_COMM | abi::REMOTE_COMM, writes)
        });
        let same = |other: &&Info| provider(other) == provider(offer) && nic(other) == nic(offer);
        asked.as_ref().ok()?.iter().filter(same).find(|it| is_remote(it)).map(ptr::from_ref)
    });
    // SAFETY: both lists are still there. The copy has no part in common with them.
    let chosen = unsafe { (library.dupinfo)(remote.unwrap_or(plain.first)) };
    NonNull::new(chosen).ok_or_else(|| NetworkError("libfabric has run out of memory".into()))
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
