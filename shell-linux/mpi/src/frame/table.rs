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

use rondo_abi::{Handle, PAYLOAD, Storage};

use super::{Error, Out, Result, ensure, lock};

/// A handle's payload is an index below a generation of four bits.
const CAPACITY: u32 = 1 << 22;
const CHUNK: usize = 1 << 10;

/// A kind of object with a table of its own. Declare one with [`object!`].
pub(crate) trait Object: Sized + Send + Sync + 'static {
    type Handle: Handle;

    fn table() -> &'static Table<Self>;

    /// Makes the object that a constant of the ABI stands for, when it is first used.
    fn predefined(handle: Self::Handle) -> Option<Self>;

    /// The object behind the argument `name`.
    #[inline(always)]
    fn get<'call>(handle: Self::Handle, name: &'static str) -> Result<&'call Named<Self>> {
        match Self::table().lookup(handle) {
            Some(object) => Ok(object),
            None => missing(handle, name),
        }
    }

    /// Gives the object a handle, for the program to free.
    fn register(self) -> Result<Self::Handle> {
        Self::table().insert(self)
    }

    /// Gives up the program's handle, and sets it to null.
    fn free(handle: Out<Self::Handle>) -> Result {
        Self::release(handle.get(), handle.name())?;
        handle.set(Self::Handle::NULL);
        Ok(())
    }

    /// Gives up a handle that [`Object::register`] or [`Named::reissue`] gave out.
    fn release(handle: Self::Handle, name: &'static str) -> Result {
        let object = Self::get(handle, name)?;
        let spare = object.handles.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
        if spare.is_err() {
            let why = if object.is_predefined() { "is predefined" } else { "was freed already" };
            return Err(Error::new(Self::Handle::ERROR, || format!("{name} {handle} {why}")));
        }
        drop(Held(NonNull::from(object)));
        Ok(())
    }
}

/// `object!(Info, InfoHandle)`, with a function for [`Object::predefined`] if there are any.
macro_rules! object {
    ($type:ty, $handle:ty) => {
        $crate::frame::object!($type, $handle, |_| None);
    };
    ($type:ty, $handle:ty, $predefined:expr) => {
        impl $crate::frame::Object for $type {
            type Handle = $handle;

            #[inline(always)]
            fn table() -> &'static $crate::frame::Table<Self> {
                static TABLE: $crate::frame::Table<$type> = $crate::frame::Table::new();
                &TABLE
            }

            fn predefined(handle: $handle) -> Option<Self> {
                $predefined(handle)
            }
        }
    };
}
pub(crate) use object;

/// The object of a handle that [`Table::lookup`] did not find: a constant at its first use.
#[cold]
pub(crate) fn missing<T: Object>(
    handle: T::Handle,
    name: &'static str,
) -> Result<&'static Named<T>> {
    T::predefined(handle)
        .and_then(|value| T::table().predefine(handle, value))
        .ok_or_else(|| bad_handle(handle, name))
}

/// The error for an argument that names nothing.
#[cold]
pub(crate) fn bad_handle<H: Handle>(handle: H, name: &'static str) -> Error {
    Error::new(H::ERROR, || match handle == H::NULL {
        true => format!("{name} is {}", H::NULL_NAME),
        false => {
            format!("{name} is {handle}, which is no {}: was it freed, or never set?", H::NOUN)
        }
    })
}

/// An object, with its handle.
pub(crate) struct Named<T: Object> {
    handle: T::Handle,
    /// How many more times the program may free the handle.
    handles: AtomicUsize,
    /// `handles`, plus the number of `Held`, plus one if the object is predefined.
    references: AtomicUsize,
    value: T,
}

impl<T: Object> Named<T> {
    fn leak(handle: T::Handle, handles: usize, value: T) -> *mut Self {
        let (handles, references) = (handles.into(), 1.into());
        Box::into_raw(Box::new(Self { handle, handles, references, value }))
    }

    #[inline]
    pub(crate) fn handle(&self) -> T::Handle {
        self.handle
    }

    pub(crate) fn is_predefined(&self) -> bool {
        self.handle.payload(Storage::Indirect).is_none()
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
    pub(crate) fn reissue(&self) -> T::Handle {
        if !self.is_predefined() {
            self.references.fetch_add(1, Relaxed);
            self.handles.fetch_add(1, Relaxed);
        }
        self.handle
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
pub(crate) struct Held<T: Object>(NonNull<Named<T>>);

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
    /// Gives up the reference, and hands over the object if that was its last.
    pub(crate) fn into_last(self) -> Option<T> {
        // SAFETY: the reference is not used again.
        unsafe { std::mem::ManuallyDrop::new(self).give_up() }.map(|object| object.value)
    }

    /// # Safety
    /// `self` is not used again, and not dropped.
    unsafe fn give_up(&mut self) -> Option<Box<Named<T>>> {
        // Each `Release` pairs with the last owner's `Acquire`.
        let last = self.references.fetch_sub(1, AcqRel) == 1;
        // SAFETY: the pointer is from `Named::leak`, and nothing refers to it any more.
        last.then(|| unsafe { Box::from_raw(T::table().remove(self.handle)) })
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
pub(crate) struct Table<T: Object> {
    predefined: [Slot<T>; 256],
    /// Never moved or freed, so a reader needs no lock. Published like a `Slot`.
    chunks: [AtomicPtr<[Slot<T>; CHUNK]>; CAPACITY as usize / CHUNK],
    spare: Mutex<Option<Spare>>,
}

#[derive(Default)]
struct Spare {
    /// The payloads to use next. The oldest goes first, so that a stale handle stays stale longer.
    freed: VecDeque<u32>,
    /// The first index that was never used.
    fresh: u32,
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
    fn slot(&self, handle: T::Handle) -> Option<&Slot<T>> {
        let bits = handle.bits();
        if bits >> 30 == Storage::Indirect as u32 {
            let index = (bits % CAPACITY) as usize;
            // SAFETY: a chunk that has been published lives for ever.
            let chunk = unsafe { self.chunks[index / CHUNK].load(Acquire).as_ref() }?;
            Some(&chunk[index % CHUNK])
        } else {
            // The ABI's constants of one kind differ in their low seven bits or in their top one.
            Some(&self.predefined[usize::from(bits.rotate_left(1) as u8)])
        }
    }

    /// The object, if it exists already.
    #[inline(always)]
    pub(crate) fn lookup(&self, handle: T::Handle) -> Option<&Named<T>> {
        // SAFETY: a slot is emptied before its object is dropped. A program that frees a handle
        // while another thread is still entering a call with it is erroneous.
        let object = unsafe { self.slot(handle)?.load(Acquire).as_ref() }?;
        (object.handle == handle).then_some(object)
    }

    /// Makes `value` the object of a constant of the ABI, unless another thread was first.
    pub(crate) fn predefine(&self, handle: T::Handle, value: T) -> Option<&Named<T>> {
        let slot = self.slot(handle)?;
        let _writing = lock(&self.spare);
        if slot.load(Relaxed).is_null() {
            slot.store(Named::leak(handle, 0, value), Release);
        }
        self.lookup(handle)
    }

    /// Some object that is not predefined and passes `test`.
    pub(crate) fn find(&self, test: impl Fn(&T) -> bool) -> Option<T::Handle> {
        let spare = lock(&self.spare);
        (0..spare.as_ref()?.fresh).find_map(|index| {
            let slot = self.slot(T::Handle::new(Storage::Indirect, index))?;
            // SAFETY: no slot is emptied while the lock is held.
            let object = unsafe { slot.load(Acquire).as_ref() }?;
            test(object).then_some(object.handle)
        })
    }

    fn insert(&self, value: T) -> Result<T::Handle> {
        let mut spare = lock(&self.spare);
        let spare = spare.get_or_insert_default();
        let payload = match spare.freed.pop_front() {
            Some(payload) => payload,
            None => self.grow(spare)?,
        };
        let handle = T::Handle::new(Storage::Indirect, payload);
        self.used_slot(handle).store(Named::leak(handle, 1, value), Release);
        Ok(handle)
    }

    fn grow(&self, spare: &mut Spare) -> Result<u32> {
        let (index, noun) = (spare.fresh, T::Handle::NOUN);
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

    fn remove(&self, handle: T::Handle) -> *mut Named<T> {
        let mut spare = lock(&self.spare);
        let next = handle.bits().wrapping_add(CAPACITY) & PAYLOAD;
        spare.get_or_insert_default().freed.push_back(next);
        self.used_slot(handle).swap(ptr::null_mut(), Relaxed)
    }

    fn used_slot(&self, handle: T::Handle) -> &Slot<T> {
        self.slot(handle).expect("a handle that was given out has a chunk")
    }
}
