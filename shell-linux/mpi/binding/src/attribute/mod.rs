//! Attributes of communicators, datatypes and windows (MPI 4.1, 7.7 and 19.3.7).
//!
//! A callback may call MPI, also about the object that it is called for, so none runs under a lock.

pub mod key;
mod predefined;

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use self::key::Key;
pub(crate) use self::predefined::OfWindow;
use crate::comm::Comm;
use crate::datatype::Type;
use crate::frame::Language::C;
use crate::frame::names::Comms::*;
use crate::frame::names::Keyvals;
use crate::frame::*;
use crate::window::Window;

#[derive(Clone, Copy)]
struct Value {
    bits: usize,
    language: Language,
}

impl Value {
    fn new(value: *mut c_void, language: Language) -> Self {
        Self { bits: value.expose_provenance(), language }
    }

    fn raw(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.bits)
    }

    /// C gets the address of a Fortran integer, which on x86-64 is the same for both widths.
    fn seen_by(&self, language: Language) -> *mut c_void {
        match (language, self.language) {
            (C, set_in) if set_in != C => ptr::from_ref(&self.bits).cast_mut().cast(),
            _ => self.raw(),
        }
    }
}

struct Attribute {
    key: Held<Key>,
    value: Value,
    /// Set while its delete callback runs, which may ask for it to be deleted again.
    dying: AtomicBool,
}

/// An object's attributes, in the order in which they were set.
#[derive(Default)]
pub struct Attributes {
    list: Mutex<Vec<Arc<Attribute>>>,
    has_had_any: AtomicBool,
}

/// A kind of object that has attributes.
pub trait Bearer: Object {
    fn any(handle: Handle<Self::Kind>) -> AnyHandle;

    fn attributes(&self) -> &Attributes;

    /// What `language` reads under a predefined key, if that has a value.
    fn predefined_value(&self, key: Keyvals, _: Language) -> Result<Option<*mut c_void>> {
        Err(predefined::misplaced::<Self>(key))
    }
}

/// How a row of the table chooses a bearer.
pub type Which<T> = PhantomData<T>;
pub const COMM: Which<Comm> = PhantomData;
pub const TYPE: Which<Type> = PhantomData;
pub const WIN: Which<Window> = PhantomData;

impl Bearer for Comm {
    fn any(handle: CommHandle) -> AnyHandle {
        AnyHandle::Comm(handle)
    }

    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn predefined_value(&self, key: Keyvals, language: Language) -> Result<Option<*mut c_void>> {
        predefined::of_job(key, language)
    }
}

impl Bearer for Window {
    fn any(handle: WinHandle) -> AnyHandle {
        AnyHandle::Win(handle)
    }

    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn predefined_value(&self, key: Keyvals, language: Language) -> Result<Option<*mut c_void>> {
        self.description.value(key, language).map(Some)
    }
}

impl Bearer for Type {
    fn any(handle: DatatypeHandle) -> AnyHandle {
        AnyHandle::Datatype(handle)
    }

    fn attributes(&self) -> &Attributes {
        &self.attributes
    }
}

impl Attributes {
    /// Unless it has, there is nothing to [clear](Attributes::clear).
    #[inline]
    pub(crate) fn has_had_any(&self) -> bool {
        self.has_had_any.load(Relaxed)
    }

    fn find(&self, key: &Named<Key>) -> Option<Arc<Attribute>> {
        lock(&self.list).iter().rfind(|attribute| attribute.key.handle() == key.handle()).cloned()
    }

    fn push(&self, key: &Named<Key>, value: Value) {
        self.has_had_any.store(true, Relaxed);
        lock(&self.list).push(Arc::new(Attribute { key: key.hold(), value, dying: false.into() }));
    }

    /// An attribute whose callback fails stays.
    fn delete<T: Bearer>(object: &Named<T>, attribute: &Arc<Attribute>) -> Result {
        if !attribute.dying.swap(true, Relaxed) {
            let deleted = attribute.key.delete(T::any(object.handle()), &attribute.value);
            deleted.inspect_err(|_| attribute.dying.store(false, Relaxed))?;
        }
        let mut list = lock(&object.attributes().list);
        if let Some(index) = list.iter().rposition(|other| Arc::ptr_eq(other, attribute)) {
            list.remove(index);
        }
        Ok(())
    }

    /// Deletes the attributes, the newest first, up to one whose callback fails.
    pub(crate) fn clear<T: Bearer>(object: &Held<T>) -> Result {
        let newest = || lock(&object.attributes().list).last().cloned();
        std::iter::from_fn(newest).try_for_each(|attribute| Self::delete(object, &attribute))
    }

    /// Gives the program `duplicate` with copies of the attributes of `old`, or null on failure.
    pub(crate) fn duplicate<T: Bearer>(
        old: &Named<T>,
        duplicate: T,
        handle: Out<Handle<T::Kind>>,
    ) -> Result {
        let (old, new) = (old.hold(), T::get(duplicate.register()?, handle.name())?.hold());
        let originals = lock(&old.attributes().list).clone();
        // A callback may have deleted or replaced an attribute that comes later.
        let mut remaining = originals.iter().filter(|attribute| !attribute.dying.load(Relaxed));
        let copied = remaining.try_for_each(|attribute| {
            if let Some(copy) = attribute.key.copy(T::any(old.handle()), &attribute.value)? {
                new.attributes().push(&attribute.key, copy);
            }
            Ok(())
        });
        handle.set(new.handle());
        copied.inspect_err(|_| {
            _ = Self::clear(&new);
            _ = T::free(handle);
        })
    }
}

/// `MPI_Finalize` begins with this, while callbacks can still use all of MPI (MPI 4.1, 11.2.4).
pub(crate) fn clear_predefined() -> Result {
    [COMM_SELF, COMM_WORLD].into_iter().map(Handle::from).try_for_each(|handle| {
        Attributes::clear(&Comm::get(handle, "comm")?.hold()).map_err(|error| error.on(handle))
    })
}

pub fn set_in<T: Bearer>(
    _: Which<T>,
    object: &Named<T>,
    key: KeyvalHandle,
    value: *mut c_void,
    language: Language,
) -> Result {
    // The old value's callback may free either of them.
    let (object, held) = (object.hold(), Key::of::<T>(key)?.hold());
    while let Some(old) = object.attributes().find(&held) {
        Attributes::delete(&object, &old)?;
    }
    object.attributes().push(&held, Value::new(value, language));
    Ok(())
}

pub fn get_in<T: Bearer>(
    _: Which<T>,
    object: &Named<T>,
    key: KeyvalHandle,
    value: Out<*mut c_void>,
    flag: Out<bool>,
    language: Language,
) -> Result {
    let found = match key.id {
        Id::Predefined(key) => object.predefined_value(key, language)?,
        _ => object.attributes().find(Key::of::<T>(key)?).map(|it| it.value.seen_by(language)),
    };
    flag.set(found.is_some());
    if let Some(found) = found {
        value.set(found);
    }
    Ok(())
}

pub fn delete<T: Bearer>(_: Which<T>, object: &Named<T>, key: KeyvalHandle) -> Result {
    let found = object.attributes().find(Key::of::<T>(key)?);
    found.map_or(Ok(()), |attribute| Attributes::delete(&object.hold(), &attribute))
}

pub fn set<T: Bearer>(
    kind: Which<T>,
    object: &Named<T>,
    key: KeyvalHandle,
    value: *mut c_void,
) -> Result {
    set_in(kind, object, key, value, C)
}

pub fn get<T: Bearer>(
    kind: Which<T>,
    object: &Named<T>,
    key: KeyvalHandle,
    value: Out<*mut c_void>,
    flag: Out<bool>,
) -> Result {
    get_in(kind, object, key, value, flag, C)
}
