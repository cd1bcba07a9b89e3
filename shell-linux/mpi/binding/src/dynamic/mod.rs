//! Connecting to other jobs, and parting from them (MPI 4.1, 11.9 and 11.10).

pub mod spawn;

use std::ffi::CStr;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rondo::raw::{ConnectClass, ConnectError, SocketBridge};
use rondo_core::settings::Settings;

use crate::comm::{self, Comm, NewComm};
use crate::frame::*;
use crate::info::Info;

impl From<ConnectError> for Error {
    #[cold]
    fn from(error: ConnectError) -> Self {
        let class = match error {
            ConnectError::Core(error) => return error.into(),
            ConnectError::Failed(ConnectClass::Port, _) => ERR_PORT,
            ConnectError::Failed(ConnectClass::Name, _) => ERR_NAME,
            ConnectError::Failed(ConnectClass::Service, _) => ERR_SERVICE,
            ConnectError::Failed(ConnectClass::Spawn, _) => ERR_SPAWN,
            ConnectError::Failed(ConnectClass::Other, _) => ERR_OTHER,
        };
        Self::new(class, || error)
    }
}

/// The value of a key, without the blanks around it.
fn hint(info: Option<&Info>, key: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&info?.value(key)?).trim().into())
}

/// How long to wait for the other job. The key takes what the setting does.
fn time_limit(info: Option<&Info>) -> Result<Option<Duration>> {
    let mut settings = runtime().settings().clone();
    if let Some((text, row)) = hint(info, "timeout").zip(Settings::find("connect_timeout")) {
        let expected = row.expected();
        ensure!(
            row.set(&mut settings, &text),
            ERR_INFO_VALUE,
            "timeout is {text:?}, and must be {expected}"
        );
    }
    Ok(settings.connections.connect_timeout)
}

fn checked_root(comm: &Comm, root: i32) -> Result<u32> {
    let size = comm.core.size();
    ensure!(comm.core.remote_group().is_none(), ERR_COMM, "comm must not be an intercommunicator");
    ensure!(root.cast_unsigned() < size, ERR_ROOT, "root is {root}, and comm has {size} ranks");
    Ok(root.cast_unsigned())
}

/// Gives the program an intercommunicator to the group that the root finds a bridge to. A root that finds
/// none still takes part, so that its group fails with `class` instead of hanging.
fn meet(
    (comm, root): (&Comm, u32),
    class: ConnectClass,
    find_bridge: impl FnOnce() -> Result<SocketBridge>,
    new: NewComm,
) -> Result {
    let found = (comm.core.rank() == root).then(find_bridge).transpose();
    let (socket, found) = found.map_or_else(|error| (None, Err(error)), |socket| (socket, Ok(())));
    let inter = process().meet((&comm.core, root), socket, class);
    found?;
    comm.child(Some(inter?), new)
}

fn port_name(name: &CStr) -> String {
    name.to_string_lossy().trim().into()
}

pub fn open_port(info: Option<&Info>, name: OutText) -> Result {
    let number = hint(info, "ip_port").map_or(Ok(0), |text| {
        text.parse()
            .map_err(|_| error!(ERR_INFO_VALUE, "ip_port is {text:?}, and must be from 0 to 65535"))
    })?;
    name.set(process().open_port(hint(info, "ip_address").as_deref(), number)?);
    Ok(())
}

pub fn close_port(name: &CStr) -> Result {
    Ok(process().close_port(&port_name(name))?)
}

pub fn comm_accept(
    name: Result<&CStr>,
    info: Lookup<Info>,
    root: i32,
    comm: &Comm,
    new: NewComm,
) -> Result {
    let accept = || Ok(process().await_caller(&port_name(info.optional().and(name)?))?);
    meet((comm, checked_root(comm, root)?), ConnectClass::Port, accept, new)
}

pub fn comm_connect(
    name: Result<&CStr>,
    info: Lookup<Info>,
    root: i32,
    comm: &Comm,
    new: NewComm,
) -> Result {
    let call = || Ok(process().call_port(&port_name(name?), time_limit(info.optional()?)?)?);
    meet((comm, checked_root(comm, root)?), ConnectClass::Port, call, new)
}

pub fn comm_join(socket: i32, new: NewComm) -> Result {
    ensure!(socket >= 0, ERR_ARG, "fd is {socket}, and must be a connected socket");
    // SAFETY: it is only copied, which fails if it is not open.
    let socket = process().join_socket(unsafe { BorrowedFd::borrow_raw(socket) })?;
    comm::orphan(process().meet((&runtime().alone()?, 0), Some(socket), ConnectClass::Other)?, new)
}

pub fn comm_disconnect(handle: Out<CommHandle>) -> Result {
    let core = Comm::get(handle.get(), handle.name())?.core.clone();
    comm::comm_free(handle)?;
    Ok(process().disconnect(core)?)
}

fn service(name: &CStr, class: Class) -> Result<&[u8]> {
    let service = Some(name.to_bytes()).filter(|name| !name.is_empty());
    service.ok_or_else(|| Error::new(class, || "service_name is empty"))
}

pub fn publish_name(name: &CStr, _: Option<&Info>, port: &CStr) -> Result {
    let (length, most) = (port.count_bytes(), entry::limit(MAX_PORT_NAME) - 1);
    ensure!(length <= most, ERR_PORT, "port_name has {length} characters, and may have {most}");
    Ok(process().publish_name(service(name, ERR_SERVICE)?, port.to_bytes())?)
}

pub fn unpublish_name(name: &CStr, _: Option<&Info>, port: &CStr) -> Result {
    Ok(process().unpublish_name(service(name, ERR_SERVICE)?, port.to_bytes())?)
}

pub fn lookup_name(name: &CStr, _: Option<&Info>, port: OutText) -> Result {
    let found = process().lookup_name(service(name, ERR_NAME)?)?;
    let length = found.len();
    ensure!(
        length < entry::limit(MAX_PORT_NAME),
        ERR_NAME,
        "the port has {length} characters, too many for this ABI"
    );
    port.set(found);
    Ok(())
}
