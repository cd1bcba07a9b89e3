//! A rank's connection to a launcher that speaks PMIx, through the system's libpmix.
//!
//! A PMIx server ends the job when a client goes without finalizing, and lets a client that has
//! finalized connect again. So the connection lasts exactly while the job counts on this rank.

mod abi;
#[cfg(test)]
mod tests;

use std::ffi::{CStr, CString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{env, io, mem, ptr, slice};

use self::abi::{Bytes, Data, Info, Key, Library, Proc, Published, Status, Value};
use super::launcher::{Launcher, Placement};
use crate::job::error::JobError;
use crate::job::os;
use crate::thread;

const NAME: &str = "libpmix.so.2";

/// A PMIx client.
pub(super) struct Pmix {
    library: Library,
    own: Proc,
    size: u32,
    /// Whether something has been put that the server does not have yet.
    has_put: AtomicBool,
    /// These are read at once, because Slurm gives some only to a rank's first connection.
    appnum: Option<u32>,
    universe_size: Option<u32>,
}

/// A copy of a value of libpmix's.
enum Owned {
    Number(u32),
    Bytes(Vec<u8>),
    Other,
}

impl Pmix {
    /// Connects to the server that the environment names. `file` is the library, or is empty.
    pub fn connect(file: &str) -> Result<Self, JobError> {
        let file = if file.is_empty() { NAME } else { file };
        let library = Library::load(file).map_err(|error| {
            JobError::new(format!(
                "the launcher speaks PMIx, and {file} cannot be loaded ({error}): install libpmix on \
                 every node, or name the launcher's own in RONDO_PMIX_LIBRARY"
            ))
        })?;
        claim_rank()?;
        let own = Proc { nspace: [0; _], rank: 0 };
        let (size, has_put, appnum, universe_size) = Default::default();
        let mut pmix = Self { library, own, size, has_put, appnum, universe_size };
        pmix.own = pmix.init()?;
        let number = |rank, key: &CStr| match pmix.fetch(rank, key.to_bytes()) {
            Ok(Owned::Number(number)) => Some(number),
            _ => None,
        };
        let rank = pmix.own.rank;
        let size = number(abi::RANK_WILDCARD, abi::JOB_SIZE).filter(|size| rank < *size);
        let size = size.ok_or_else(|| {
            JobError::new(format!("the launcher's PMIx server has no job that holds rank {rank}"))
        })?;
        let appnum = number(rank, abi::APPNUM);
        let universe_size = number(abi::RANK_WILDCARD, abi::UNIV_SIZE);
        Ok(Self { size, appnum, universe_size, ..pmix })
    }

    fn init(&self) -> Result<Proc, JobError> {
        let mut own = self.own;
        // SAFETY: the call writes one name. It also starts a thread.
        let init = || unsafe { (self.library.init)(&mut own, ptr::null_mut(), 0) };
        self.check("PMIx_Init", thread::without_signals(init)).map_err(|error| {
            let version = env::var("PMIX_VERSION").unwrap_or("unknown".into());
            JobError::new(format!(
                "{error}: the launcher is gone, or its version of PMIx ({version}) does not work \
                 with this libpmix; RONDO_PMIX_LIBRARY names another"
            ))
        })?;
        Ok(own)
    }

    fn check(&self, call: &str, status: Status) -> Result<(), JobError> {
        if [abi::SUCCESS, abi::OPERATION_SUCCEEDED].contains(&status) {
            return Ok(());
        }
        // SAFETY: the library has a constant string for every number.
        let cause = unsafe { CStr::from_ptr((self.library.error_string)(status)) };
        Err(JobError::new(format!("{call} has failed with {}", cause.to_string_lossy())))
    }

    fn fetch(&self, rank: u32, name: &[u8]) -> Result<Owned, JobError> {
        let (owner, key, mut value) = (Proc { rank, ..self.own }, key(name), ptr::null_mut());
        // SAFETY: after a success the value is the caller's, and came from `malloc`.
        unsafe {
            let status = (self.library.get)(&owner, key.as_ptr(), ptr::null(), 0, &mut value);
            let name = String::from_utf8_lossy(name);
            self.check(&format!("PMIx_Get of {name}"), status)?;
            let owned = value.as_ref().map_or(Owned::Other, |value| take(value));
            libc::free(value.cast());
            Ok(owned)
        }
    }
}

/// Fails if another living process is this rank. A wrapper may start two programs at once, and
/// the server would let the second wait for ever for the other ranks.
fn claim_rank() -> Result<(), JobError> {
    let mut hasher = DefaultHasher::new();
    ["PMIX_SERVER_URI2", "PMIX_NAMESPACE", "PMIX_RANK"].map(env::var_os).hash(&mut hasher);
    let name = SocketAddr::from_abstract_name(format!("rondo-rank-{:016x}", hasher.finish()));
    match name.and_then(|name| UnixDatagram::bind_addr(&name)) {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => Err(JobError::new(format!(
            "another process is rank {}; to start a separate job, use `rondo run`",
            env::var("PMIX_RANK").unwrap_or_default()
        ))),
        // The name is held until this process ends.
        claim => {
            mem::forget(claim);
            Ok(())
        }
    }
}

/// All of Rondo's keys are far shorter than the limit.
fn key(name: impl AsRef<[u8]>) -> Key {
    let (mut key, name) = ([0; _], name.as_ref());
    key[..name.len()].copy_from_slice(name);
    key
}

fn own_key(name: impl std::fmt::Display) -> String {
    format!("rondo.{name}")
}

/// A value that borrows `bytes`. The library only copies them.
fn lend(bytes: &[u8]) -> Value {
    let bo = Bytes { bytes: bytes.as_ptr().cast_mut(), size: bytes.len() };
    Value { r#type: abi::BYTE_OBJECT, data: Data { bo } }
}

/// Copies a value, and frees the bytes that it points at.
///
/// # Safety
/// The library has given it to the caller, who does not read it again.
unsafe fn take(value: &Value) -> Owned {
    // SAFETY: the type says which member is set, and the library allocates with `malloc`.
    unsafe {
        let (start, len) = match value.r#type {
            abi::UINT32 | abi::INT => return Owned::Number(value.data.uint32),
            abi::BYTE_OBJECT => (value.data.bo.bytes, value.data.bo.size),
            abi::STRING if !value.data.string.is_null() => {
                (value.data.string.cast(), libc::strlen(value.data.string))
            }
            _ => return Owned::Other,
        };
        let bytes = if start.is_null() { &[] } else { slice::from_raw_parts(start, len) }.to_vec();
        libc::free(start.cast());
        Owned::Bytes(bytes)
    }
}

/// The placement of `rank`, from the ranks of its node between commas.
fn placement_among(peers: &[u8], rank: u32, size: u32) -> Option<Placement> {
    let number = |peer: &str| peer.trim().parse().ok().filter(|peer| *peer < size);
    let peers: Vec<u32> =
        str::from_utf8(peers).ok()?.split(',').map(number).collect::<Option<_>>()?;
    let placement = Placement { leader: *peers.iter().min()?, ranks: peers.len() as u32 };
    peers.contains(&rank).then_some(placement)
}

impl Launcher for Pmix {
    fn rank(&self) -> u32 {
        self.own.rank
    }

    fn size(&self) -> u32 {
        self.size
    }

    fn placement(&self) -> Result<Placement, JobError> {
        let text = |rank, key: &CStr| match self.fetch(rank, key.to_bytes()) {
            Ok(Owned::Bytes(text)) => Some(text),
            _ => None,
        };
        // A client of version 5 does not find this list in what Slurm's server of version 4 gives it.
        let Some(peers) = text(abi::RANK_WILDCARD, abi::LOCAL_PEERS) else {
            let node = text(self.own.rank, abi::HOSTNAME).unwrap_or_else(|| os::host_name().into());
            return Placement::by_name(self, &node);
        };
        let placement = placement_among(&peers, self.own.rank, self.size);
        placement.ok_or_else(|| {
            JobError::new("the launcher's PMIx server does not list this rank among its node's")
        })
    }

    fn put(&self, name: &str, bytes: &[u8]) -> Result<(), JobError> {
        let key = key(own_key(name));
        // SAFETY: the key and the bytes are copied before the call returns.
        let status = unsafe { (self.library.put)(abi::GLOBAL, key.as_ptr(), &mut lend(bytes)) };
        self.has_put.store(true, Relaxed);
        self.check("PMIx_Put", status)
    }

    /// Only leaders put anything, so collecting it all costs each node a record for each other.
    fn barrier(&self) -> Result<(), JobError> {
        if self.has_put.swap(false, Relaxed) {
            // SAFETY: it has no preconditions.
            self.check("PMIx_Commit", unsafe { (self.library.commit)() })?;
        }
        let value = Value { r#type: abi::BOOL, data: Data { flag: true } };
        let collect = Info { key: key(abi::COLLECT_DATA.to_bytes()), flags: 0, value };
        let all = Proc { rank: abi::RANK_WILDCARD, ..self.own };
        // SAFETY: there is one of each.
        self.check("PMIx_Fence", unsafe { (self.library.fence)(&all, 1, &collect, 1) })
    }

    fn get(&self, rank: u32, name: &str) -> Result<Vec<u8>, JobError> {
        match self.fetch(rank, own_key(name).as_bytes())? {
            Owned::Bytes(bytes) => Ok(bytes),
            _ => Err(JobError::new(format!("the launcher has garbled {name}"))),
        }
    }

    fn appnum(&self) -> Option<u32> {
        self.appnum
    }

    fn universe_size(&self) -> Option<u32> {
        self.universe_size
    }

    fn publish(&self, service: u64, port: Option<&[u8]>) {
        let mut key = key(own_key(service));
        // SAFETY: there is one entry, or a list of keys that ends in null.
        unsafe {
            match port {
                Some(port) => (self.library.publish)(&Info { key, flags: 0, value: lend(port) }, 1),
                None => {
                    let mut keys = [key.as_mut_ptr(), ptr::null_mut()];
                    (self.library.unpublish)(keys.as_mut_ptr(), ptr::null(), 0)
                }
            }
        };
    }

    fn lookup(&self, service: u64) -> Option<Vec<u8>> {
        let value = Value { r#type: 0, data: Data { words: [0; _] } };
        let mut found = Published { proc: self.own, key: key(own_key(service)), value };
        // SAFETY: there is one entry, whose value is the caller's afterwards.
        unsafe {
            let status = (self.library.lookup)(&mut found, 1, ptr::null(), 0);
            match take(&found.value) {
                Owned::Bytes(port) if status == abi::SUCCESS => Some(port),
                _ => None,
            }
        }
    }

    fn abort(&self, status: i32) {
        let message = CString::new(format!("rank {} has ended the job", self.own.rank));
        // SAFETY: the message is a C string, and no list stands for all ranks.
        unsafe {
            (self.library.abort)(status, message.unwrap_or_default().as_ptr(), ptr::null_mut(), 0)
        };
    }

    fn finish(&self) {
        // SAFETY: the list is empty. A launcher that is gone needs no telling.
        unsafe { (self.library.finalize)(ptr::null(), 0) };
    }

    fn rejoin(&self) -> Result<(), JobError> {
        self.init().map(drop)
    }
}
