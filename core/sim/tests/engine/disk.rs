//! A file in memory, on a file system that gives short counts, is interrupted, fills up and fails.
//! Other ranks may run before each of its calls.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use arbitrary::Arbitrary;
use rondo_core::io::{Fault, Lock, Storage};
use rondo_core::seam::{Idle, Waiter};
use rondo_sim::job::Runtime;

pub const BROKEN: i32 = 5;
pub const FULL: i32 = 28;
const NO_LOCKS: Fault = Fault::Code(37);

/// Who sees a lock.
#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
pub enum Locks {
    Everyone,
    OwnNode,
    Refused,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Trouble {
    /// One call in so many fails.
    pub fails_once_in: Option<u32>,
    /// No byte can be written from here on.
    pub capacity: Option<u64>,
}

struct Claim {
    rank: u32,
    node: u32,
    range: Range<u64>,
    lock: Lock,
}

pub struct Disk {
    pub bytes: RefCell<Vec<u8>>,
    pub trouble: Cell<Trouble>,
    /// Whether a call has failed for good.
    pub has_failed: Cell<bool>,
    pub locks: Locks,
    claims: RefCell<Vec<Claim>>,
    random: RefCell<fastrand::Rng>,
}

const MARK: Range<u64> = u64::MAX - 1..u64::MAX;

impl Disk {
    pub fn new(bytes: Vec<u8>, locks: Locks, seed: u64) -> Self {
        let (trouble, has_failed, claims) = Default::default();
        let random = fastrand::Rng::with_seed(seed).into();
        Self { bytes: bytes.into(), trouble, has_failed, locks, claims, random }
    }

    /// Whether a lock other than a mark is held.
    pub fn is_locked(&self) -> bool {
        self.claims.borrow().iter().any(|claim| claim.range != MARK)
    }

    fn once_in(&self, times: u32) -> bool {
        self.random.borrow_mut().u32(..times) == 0
    }

    fn fail<T>(&self, code: i32) -> Result<T, Fault> {
        self.has_failed.set(true);
        Err(Fault::Code(code))
    }

    fn some_of(&self, len: usize) -> usize {
        if len > 1 && self.once_in(4) { self.random.borrow_mut().usize(1..len) } else { len }
    }
}

pub struct Descriptor<'a> {
    pub disk: &'a Disk,
    pub runtime: &'a Runtime,
    pub is_readable: bool,
}

impl Descriptor<'_> {
    fn let_others_run(&self) {
        self.runtime.waiter().pause(&mut Idle::default());
    }

    /// The start of a call that may go wrong.
    pub fn call(&self) -> Result<(), Fault> {
        self.let_others_run();
        match self.disk.trouble.get().fails_once_in {
            Some(times) if self.disk.once_in(times) => self.disk.fail(BROKEN),
            _ if self.disk.once_in(8) => Err(Fault::Interrupted),
            _ => Ok(()),
        }
    }

    fn claim(&self, range: Range<u64>, lock: Lock) -> Claim {
        let rank = self.runtime.world().rank();
        Claim { rank, node: self.runtime.node_of(rank), range, lock }
    }

    fn is_in_the_way(&self, own: &Claim) -> bool {
        self.disk.claims.borrow().iter().any(|other| {
            (self.disk.locks == Locks::Everyone || other.node == own.node)
                && other.range.start.max(own.range.start) < other.range.end.min(own.range.end)
                && [own.lock, other.lock].contains(&Lock::Exclusive)
        })
    }
}

impl Storage for Descriptor<'_> {
    unsafe fn read(&self, offset: u64, into: *mut u8, len: usize) -> Result<usize, Fault> {
        assert!(self.is_readable);
        self.call()?;
        let bytes = self.disk.bytes.borrow();
        let rest = bytes.get(offset as usize..).unwrap_or_default();
        let len = self.disk.some_of(len.min(rest.len()));
        // SAFETY: the caller's contract.
        unsafe { into.copy_from(rest.as_ptr(), len) };
        Ok(len)
    }

    unsafe fn write(&self, offset: u64, from: *const u8, len: usize) -> Result<usize, Fault> {
        self.call()?;
        let room = self.disk.trouble.get().capacity.unwrap_or(u64::MAX).saturating_sub(offset);
        let (offset, len) = (offset as usize, self.disk.some_of(len.min(room as usize)));
        if room == 0 {
            return self.disk.fail(FULL);
        }
        let mut bytes = self.disk.bytes.borrow_mut();
        let size = bytes.len().max(offset + len);
        bytes.resize(size, 0);
        // SAFETY: the caller's contract.
        unsafe { from.copy_to(bytes[offset..].as_mut_ptr(), len) };
        Ok(len)
    }

    fn is_readable(&self) -> bool {
        self.is_readable
    }

    fn size(&self) -> Result<u64, Fault> {
        self.call().map(|()| self.disk.bytes.borrow().len() as u64)
    }

    fn set_size(&self, size: u64) -> Result<(), Fault> {
        self.call().map(|()| self.disk.bytes.borrow_mut().resize(size as usize, 0))
    }

    fn allocate(&self, size: u64) -> Result<(), Fault> {
        let size = size.max(self.disk.bytes.borrow().len() as u64);
        self.set_size(size)
    }

    fn sync(&self) -> Result<(), Fault> {
        self.call()
    }

    fn lock(&self, range: Range<u64>, lock: Lock) -> Result<(), Fault> {
        assert!(!range.is_empty());
        let claim = self.claim(range, lock);
        self.let_others_run();
        while self.is_in_the_way(&claim) {
            self.let_others_run();
        }
        match self.disk.locks {
            Locks::Refused => Err(NO_LOCKS),
            _ if self.disk.once_in(8) => Err(Fault::Interrupted),
            _ => {
                self.disk.claims.borrow_mut().push(claim);
                Ok(())
            }
        }
    }

    fn unlock(&self, range: Range<u64>) {
        let rank = self.runtime.world().rank();
        self.disk.claims.borrow_mut().retain(|it| (it.rank, &it.range) != (rank, &range));
    }

    fn mark(&self, is_set: bool) -> bool {
        self.let_others_run();
        self.unlock(MARK);
        let can = self.disk.locks != Locks::Refused && self.is_readable;
        self.disk
            .claims
            .borrow_mut()
            .extend((can && is_set).then(|| self.claim(MARK, Lock::Shared)));
        can
    }

    fn is_marked(&self) -> bool {
        self.let_others_run();
        self.disk.locks == Locks::Refused || self.is_in_the_way(&self.claim(MARK, Lock::Exclusive))
    }

    fn close(&self) -> Result<(), Fault> {
        self.unlock(MARK);
        self.call().or_else(|fault| if fault == Fault::Interrupted { Ok(()) } else { Err(fault) })
    }

    fn delete(&self) -> Result<(), Fault> {
        self.set_size(0)
    }
}
