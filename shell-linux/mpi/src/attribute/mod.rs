//! Attributes of communicators and datatypes (MPI 4.1, 7.7 and 19.3.7).
//!
//! A callback may call MPI, also about the object that it is called for, so none runs under a lock.

pub(crate) mod key;
mod predefined;

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rondo_abi::*;

use self::key::Key;
use crate::comm::Comm;
use crate::datatype::Type;
use crate::frame::*;

/// The language of a value that is a pointer. MPICH's Fortran library gives other numbers for its
/// two widths of integer, and widens the narrow one itself.
const C: i32 = 0;

#[derive(Clone, Copy)]
struct Value {
    bits: usize,
    language: i32,
}

impl Value {
    fn new(value: *mut c_void, language: i32) -> Self {
        Self { bits: value.expose_provenance(), language }
    }

    fn raw(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.bits)
    }

    /// C gets the address of a Fortran integer, which on x86-64 is the same for both widths.
    fn seen_by(&self, language: i32) -> *mut c_void {
        match (language, self.language) {
            (C, 1..) => ptr::from_ref(&self.bits).cast_mut().cast(),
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
pub(crate) struct Attributes(Mutex<Vec<Arc<Attribute>>>);

/// A kind of object that has attributes.
pub(crate) trait Bearer: Object {
    fn attributes(&self) -> &Attributes;
}

/// How a row of the table chooses a bearer.
type Kind<T> = PhantomData<T>;
pub(crate) const COMM: Kind<Comm> = PhantomData;
pub(crate) const TYPE: Kind<Type> = PhantomData;

impl Bearer for Comm {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }
}

impl Bearer for Type {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }
}

impl Attributes {
    fn find(&self, key: &Named<Key>) -> Option<Arc<Attribute>> {
        lock(&self.0).iter().rfind(|attribute| attribute.key.handle() == key.handle()).cloned()
    }

    fn push(&self, key: &Named<Key>, value: Value) {
        lock(&self.0).push(Arc::new(Attribute { key: key.hold(), value, dying: false.into() }));
    }

    /// An attribute whose callback fails stays.
    fn delete<T: Bearer>(object: &Named<T>, attribute: &Arc<Attribute>) -> Result {
        if !attribute.dying.swap(true, Relaxed) {
            let deleted = attribute.key.delete(object.handle().bits(), &attribute.value);
            deleted.inspect_err(|_| attribute.dying.store(false, Relaxed))?;
        }
        let mut list = lock(&object.attributes().0);
        if let Some(index) = list.iter().rposition(|other| Arc::ptr_eq(other, attribute)) {
            list.remove(index);
        }
        Ok(())
    }

    /// Deletes the attributes, the newest first, up to one whose callback fails.
    pub(crate) fn clear<T: Bearer>(object: &Held<T>) -> Result {
        let newest = || lock(&object.attributes().0).last().cloned();
        std::iter::from_fn(newest).try_for_each(|attribute| Self::delete(object, &attribute))
    }

    /// Gives the program `duplicate` with copies of the attributes of `old`, or null on failure.
    pub(crate) fn duplicate<T: Bearer>(
        old: &Named<T>,
        duplicate: T,
        handle: Out<T::Handle>,
    ) -> Result {
        let (old, new) = (old.hold(), T::get(duplicate.register()?, handle.name())?.hold());
        let originals = lock(&old.attributes().0).clone();
        // A callback may have deleted or replaced an attribute that comes later.
        let mut remaining = originals.iter().filter(|attribute| !attribute.dying.load(Relaxed));
        let copied = remaining.try_for_each(|attribute| {
            if let Some(copy) = attribute.key.copy(old.handle().bits(), &attribute.value)? {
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
    [COMM_SELF, COMM_WORLD].into_iter().try_for_each(|handle| {
        Attributes::clear(&Comm::get(handle, "comm")?.hold()).map_err(|error| error.on(handle))
    })
}

pub(crate) fn set_in<T: Bearer>(
    _: Kind<T>,
    object: &Named<T>,
    key: KeyvalHandle,
    value: *mut c_void,
    language: i32,
) -> Result {
    // The old value's callback may free either of them.
    let (object, held) = (object.hold(), Key::of::<T>(key)?.hold());
    while let Some(old) = object.attributes().find(&held) {
        Attributes::delete(&object, &old)?;
    }
    object.attributes().push(&held, Value::new(value, language));
    Ok(())
}

pub(crate) fn get_in<T: Bearer>(
    _: Kind<T>,
    object: &Named<T>,
    key: KeyvalHandle,
    value: Out<*mut c_void>,
    flag: Out<i32>,
    language: i32,
) -> Result {
    let found = match predefined::name_of(key) {
        Some(key) if T::Handle::NOUN == CommHandle::NOUN => predefined::value(key, language),
        _ => object.attributes().find(Key::of::<T>(key)?).map(|it| it.value.seen_by(language)),
    };
    flag.set(found.is_some());
    if let Some(found) = found {
        value.set(found);
    }
    Ok(())
}

pub(crate) fn delete<T: Bearer>(_: Kind<T>, object: &Named<T>, key: KeyvalHandle) -> Result {
    let found = object.attributes().find(Key::of::<T>(key)?);
    found.map_or(Ok(()), |attribute| Attributes::delete(&object.hold(), &attribute))
}

pub(crate) fn set<T: Bearer>(
    kind: Kind<T>,
    object: &Named<T>,
    key: KeyvalHandle,
    value: *mut c_void,
) -> Result {
    set_in(kind, object, key, value, C)
}

pub(crate) fn get<T: Bearer>(
    kind: Kind<T>,
    object: &Named<T>,
    key: KeyvalHandle,
    value: Out<*mut c_void>,
    flag: Out<i32>,
) -> Result {
    get_in(kind, object, key, value, flag, C)
}
