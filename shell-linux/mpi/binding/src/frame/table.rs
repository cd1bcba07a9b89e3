//! The objects behind handles. Looking one up takes no lock, on any thread and inside any callback.
//!
//! An object and its handle last until the program has freed the handle and every [`Held`] is gone.
//! A plain reference lasts for the call that looked it up: hold an object across a callback that
//! might free it.

use std::collections::VecDeque;
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::*;

/// The number in a handle is an index below a generation of four bits.
const CAPACITY: u32 = 1 << 22;
const CHUNK: usize = 1 << 10;
/// No kind has more predefined objects.
const PREDEFINED: usize = 256;

/// A kind of object with a table of its own. Declare one with `object!`.
pub trait Object: Sized + Send + Sync + 'static {
    type Kind: Kind;

    fn table() -> &'static Table<Self>;

    /// Makes a predefined object, when it is first used.
    fn predefined(name: Self::Kind) -> Option<Self>;

    /// The object behind the argument `name`.
    #[inline(always)]
    fn get<'call>(handle: Handle<Self::Kind>, name: &'static str) -> Result<&'call Named<Self>> {
        Lookup::new(handle, name).get()
    }

    /// Gives the object a handle, for the program to free.
    #[inline(always)]
    fn register(self) -> Result<Handle<Self::Kind>> {
        Self::table().insert(self)
    }

    /// Gives up the program's handle, and sets it to null.
    #[inline(always)]
    fn free(handle: Out<Handle<Self::Kind>>) -> Result {
        Self::release(handle.get(), handle.name())?;
        handle.set(Handle::NULL);
        Ok(())
    }

    /// Gives up a handle that [`Object::register`] or `Named::reissue` gave out.
    fn release(handle: Handle<Self::Kind>, name: &'static str) -> Result {
        let object = Self::get(handle, name)?;
        let spare = object.handles.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
        if spare.is_err() {
            let why = if object.is_predefined() { "is predefined" } else { "was freed already" };
            return Err(Error::new(Self::Kind::ERROR, || format!("{name} {handle} {why}")));
        }
        drop(Held(NonNull::from(object)));
        Ok(())
    }
}

/// `object!(Info, Infos)`, with a function for [`Object::predefined`] if there are any.
macro_rules! object {
    ($type:ty, $kind:ident) => {
        $crate::frame::object!($type, $kind, |_| None);
    };
    ($type:ty, $kind:ident, $predefined:expr) => {
        impl $crate::frame::Object for $type {
            type Kind = $crate::frame::names::$kind;

            #[inline(always)]
            fn table() -> &'static $crate::frame::Table<Self> {
                static TABLE: $crate::frame::Table<$type> = $crate::frame::Table::new();
                &TABLE
            }

            fn predefined(name: Self::Kind) -> Option<Self> {
                $predefined(name)
            }
        }
    };
}
pub(crate) use object;

/// Makes a predefined object, which [`Table::lookup`] did not find.
#[cold]
#[inline(never)]
fn first_use<T: Object>(name: T::Kind) -> Option<&'static Named<T>> {
    T::table().predefine(name, T::predefined(name)?)
}

/// The error for an argument that names nothing.
#[cold]
#[inline(never)]
pub(crate) fn bad_handle<K: Kind>(handle: Handle<K>, name: &'static str) -> Error {
    if !handle.is_null() {
        entry::refuse_two_abis();
    }
    Error::new(K::ERROR, || match handle.is_null() {
        true => format!("{name} is MPI_{}", K::NULL_NAME),
        false if K::ERROR == ERR_COMM && !crate::environment::has_world() => format!(
            "{name} is {handle}, which is no communicator of a session: MPI_COMM_WORLD and \
             MPI_COMM_SELF exist only from MPI_Init to MPI_Finalize"
        ),
        false => {
            format!("{name} is {handle}, which is no {}: was it freed, or never set?", K::NOUN)
        }
    })
}

/// A handle that may be anything, because the call does not need it on every rank. It is an error
/// only to ask for the object of a bad one.
pub struct Lookup<'call, T: Object> {
    found: Option<&'call Named<T>>,
    is_null: bool,
    spelling: usize,
    name: &'static str,
}

impl<'call, T: Object> Lookup<'call, T> {
    #[inline(always)]
    pub(crate) fn new(handle: Handle<T::Kind>, name: &'static str) -> Self {
        let found = match handle.id {
            Id::Predefined(name) => T::table().lookup(handle).or_else(|| first_use(name)),
            _ => T::table().lookup(handle),
        };
        Self { found, is_null: handle.is_null(), spelling: handle.spelling, name }
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Result<&'call Named<T>> {
        // With a closure, the compiler may leave the whole test out of line.
        let Some(found) = self.found else {
            let id = if self.is_null { Id::Null } else { Id::Unknown };
            return Err(bad_handle::<T::Kind>(Handle { id, spelling: self.spelling }, self.name));
        };
        Ok(found)
    }

    #[inline(always)]
    pub(crate) fn is_null(&self) -> bool {
        self.found.is_none() && self.is_null
    }

    /// As [`Lookup::get`], for a handle that may be null.
    pub(crate) fn optional(&self) -> Result<Option<&'call T>> {
        if self.is_null() { Ok(None) } else { Ok(Some(self.get()?)) }
    }

    /// Whether both have found the same object.
    #[inline(always)]
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        matches!((self.found, other.found), (Some(own), Some(others)) if std::ptr::eq(own, others))
    }
}

impl<'call, T: Object> From<&'call Named<T>> for Lookup<'call, T> {
    #[inline(always)]
    fn from(object: &'call Named<T>) -> Self {
        Self { found: Some(object), is_null: false, spelling: 0, name: "" }
    }
}

impl<T: Object> Clone for Lookup<'_, T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Object> Copy for Lookup<'_, T> {}

/// An object, with its handle.
pub struct Named<T: Object> {
    id: Id<T::Kind>,
    /// The number in `id`, which a lookup compares in one instruction.
    number: u32,
    /// How many more times the program may free the handle.
    handles: AtomicUsize,
    /// `handles`, plus the number of `Held`, plus one if the object is predefined.
    references: AtomicUsize,
    value: T,
}

impl<T: Object> Named<T> {
    #[inline(always)]
    fn boxed(id: Id<T::Kind>, handles: usize, value: T) -> Box<Self> {
        Box::write(
            Box::new_uninit(),
            Self { id, number: 0, handles: handles.into(), references: 1.into(), value },
        )
    }

    #[inline]
    pub(crate) fn handle(&self) -> Handle<T::Kind> {
        Handle::new(self.id)
    }

    pub(crate) fn is_predefined(&self) -> bool {
        matches!(self.id, Id::Predefined(_))
    }

    /// Whether the program's next free is the object's end, as far as the program can tell.
    pub(crate) fn has_last_handle(&self) -> bool {
        self.handles.load(Relaxed) == 1
    }

    /// Keeps the object and its handle alive.
    pub(crate) fn hold(&self) -> Held<T> {
        self.references.fetch_add(1, Relaxed);
        Held(NonNull::from(self))
    }

    /// The handle again, for the program to free once more.
    pub(crate) fn reissue(&self) -> Handle<T::Kind> {
        if !self.is_predefined() {
            self.references.fetch_add(1, Relaxed);
            self.handles.fetch_add(1, Relaxed);
        }
        self.handle()
    }
}

impl<T: Object> Deref for Named<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.value
    }
}

/// A counted reference to an object.
pub struct Held<T: Object>(NonNull<Named<T>>);

// SAFETY: objects are `Send + Sync`, and the count is atomic.
unsafe impl<T: Object> Send for Held<T> {}
// SAFETY: as above.
unsafe impl<T: Object> Sync for Held<T> {}

impl<T: Object> Deref for Held<T> {
    type Target = Named<T>;

    #[inline(always)]
    fn deref(&self) -> &Named<T> {
        // SAFETY: this reference keeps the object alive.
        unsafe { self.0.as_ref() }
    }
}

impl<T: Object> Clone for Held<T> {
    fn clone(&self) -> Self {
        self.hold()
    }
}

impl<T: Object> Held<T> {
    /// Gives up the reference. If that was its last, `last` sees the object before it is dropped.
    #[inline(always)]
    pub(crate) fn give_up_with(self, last: impl FnOnce(&mut T)) {
        // SAFETY: the reference is not used again.
        if let Some(mut object) = unsafe { std::mem::ManuallyDrop::new(self).give_up() } {
            last(&mut object.value);
        }
    }

    /// # Safety
    /// `self` is not used again, and not dropped.
    #[inline(always)]
    unsafe fn give_up(&mut self) -> Option<Box<Named<T>>> {
        // Each `Release` pairs with the last owner's `Acquire`.
        let last = self.references.fetch_sub(1, AcqRel) == 1;
        // SAFETY: the pointer is that of a box, and nothing refers to it any more.
        last.then(|| unsafe { Box::from_raw(T::table().remove(self.id)) })
    }
}

impl<T: Object> Drop for Held<T> {
    fn drop(&mut self) {
        // SAFETY: this is the drop.
        drop(unsafe { self.give_up() });
    }
}

/// Written with `Release`, which pairs with the `Acquire` in `Table::lookup`.
type Slot<T> = AtomicPtr<Named<T>>;

/// All the objects of one kind. Empty, it is zeros that the loader need not touch.
pub struct Table<T: Object> {
    predefined: [Slot<T>; PREDEFINED],
    /// Never moved or freed, so a reader needs no lock. Published like a `Slot`.
    chunks: [AtomicPtr<[Slot<T>; CHUNK]>; CAPACITY as usize / CHUNK],
    spare: Mutex<Option<Spare>>,
}

#[derive(Default)]
struct Spare {
    /// The numbers to use next. The oldest goes first, so that a stale handle stays stale longer.
    freed: VecDeque<u32>,
    /// The first index that was never used.
    fresh: u32,
    /// The addresses of the retired objects, so that a leak checker finds them.
    retired: Vec<usize>,
}

impl<T: Object> Table<T> {
    pub(crate) const fn new() -> Self {
        Self {
            predefined: [const { AtomicPtr::new(ptr::null_mut()) }; _],
            chunks: [const { AtomicPtr::new(ptr::null_mut()) }; _],
            spare: Mutex::new(None),
        }
    }

    #[inline(always)]
    fn slot(&self, id: Id<T::Kind>) -> Option<&Slot<T>> {
        match id {
            Id::Predefined(name) => Some(&self.predefined[name.index() % PREDEFINED]),
            Id::Object(number) => {
                let index = (number % CAPACITY) as usize;
                // SAFETY: a chunk that has been published lives for ever.
                let chunk = unsafe { self.chunks[index / CHUNK].load(Acquire).as_ref() }?;
                Some(&chunk[index % CHUNK])
            }
            Id::Null | Id::Engine(_) | Id::Unknown => None,
        }
    }

    #[inline(always)]
    fn occupant(&self, id: Id<T::Kind>) -> Option<&Named<T>> {
        // SAFETY: a slot is emptied before its object is dropped. A program that frees a handle
        // while another thread is still entering a call with it is erroneous.
        unsafe { self.slot(id)?.load(Acquire).as_ref() }
    }

    /// The object, if it exists already.
    #[inline(always)]
    pub(crate) fn lookup(&self, handle: Handle<T::Kind>) -> Option<&Named<T>> {
        match handle.id {
            Id::Object(number) => self.occupant(handle.id).filter(|it| it.number == number),
            id => self.occupant(id),
        }
    }

    /// Makes `value` a predefined object, unless another thread was first.
    fn predefine(&self, name: T::Kind, value: T) -> Option<&Named<T>> {
        const { assert!(T::Kind::ALL.len() <= PREDEFINED) };
        let (id, _writing) = (Id::Predefined(name), lock(&self.spare));
        if self.occupant(id).is_none() {
            self.used_slot(id).store(Box::into_raw(Named::boxed(id, 0, value)), Release);
        }
        self.occupant(id)
    }

    /// Takes a predefined object's handle away. The object is never freed, as a request may hold it.
    pub(crate) fn retire(&self, name: T::Kind) {
        let mut spare = lock(&self.spare);
        let object = self.used_slot(Id::Predefined(name)).swap(ptr::null_mut(), Relaxed);
        spare.get_or_insert_default().retired.push(object.addr());
    }

    /// Some object that passes `test`.
    pub(crate) fn find(&self, test: impl Fn(&T) -> bool) -> Option<Handle<T::Kind>> {
        self.look(|objects| objects.filter(|object| test(object)).map(Named::handle).next())
    }

    /// What `pick` gives for the objects.
    pub(crate) fn each<R>(&self, pick: impl Fn(&Named<T>) -> Option<R>) -> Vec<R> {
        self.look(|objects| objects.filter_map(pick).collect())
    }

    fn look<R>(&self, look: impl FnOnce(&mut dyn Iterator<Item = &Named<T>>) -> R) -> R {
        // No slot is emptied while the lock is held.
        let spare = lock(&self.spare);
        let predefined = T::Kind::ALL.iter().copied().map(Id::Predefined);
        let others = (0..spare.as_ref().map_or(0, |spare| spare.fresh)).map(Id::Object);
        look(&mut predefined.chain(others).filter_map(|id| self.occupant(id)))
    }

    #[inline(always)]
    fn insert(&self, value: T) -> Result<Handle<T::Kind>> {
        self.adopt(Named::boxed(Id::Unknown, 1, value))
    }

    fn adopt(&self, mut object: Box<Named<T>>) -> Result<Handle<T::Kind>> {
        let mut spare = lock(&self.spare);
        let spare = spare.get_or_insert_default();
        object.number = spare.freed.pop_front().map_or_else(|| self.grow(spare), Ok)?;
        let id = Id::Object(object.number);
        object.id = id;
        self.used_slot(id).store(Box::into_raw(object), Release);
        Ok(Handle::new(id))
    }

    #[cold]
    fn grow(&self, spare: &mut Spare) -> Result<u32> {
        let (index, noun) = (spare.fresh, T::Kind::NOUN);
        ensure!(
            index < CAPACITY,
            ERR_NO_MEM,
            "all {CAPACITY} {noun} handles are in use: free some"
        );
        if (index as usize).is_multiple_of(CHUNK) {
            let chunk = Box::new([const { AtomicPtr::new(ptr::null_mut()) }; CHUNK]);
            self.chunks[index as usize / CHUNK].store(Box::into_raw(chunk), Release);
        }
        spare.fresh += 1;
        Ok(index)
    }

    fn remove(&self, id: Id<T::Kind>) -> *mut Named<T> {
        let mut spare = lock(&self.spare);
        if let Id::Object(number) = id {
            let next = (number + CAPACITY) % (1 << Id::<T::Kind>::BITS);
            spare.get_or_insert_default().freed.push_back(next);
        }
        let (slot, object) = (self.used_slot(id), self.used_slot(id).load(Relaxed));
        slot.store(ptr::null_mut(), Relaxed);
        object
    }

    fn used_slot(&self, id: Id<T::Kind>) -> &Slot<T> {
        self.slot(id).expect("a handle that was given out has a slot")
    }
}
