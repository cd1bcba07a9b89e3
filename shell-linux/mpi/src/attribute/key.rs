//! Attribute keys, and calling their callbacks in the language that they were written in.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::{mem, ptr};

use rondo_abi::*;

use super::{Bearer, C, Kind, Value};
pub(crate) use super::{COMM, TYPE};
use crate::frame::*;

type Opaque = *mut c_void;
/// MPICH's Fortran and C++ libraries call their users' callbacks through these. The `i32` after
/// the key is the language of the value.
type CopyProxy = unsafe extern "C-unwind" fn(
    CopyFunction,
    u32,
    i32,
    Opaque,
    i32,
    Opaque,
    *mut Opaque,
    *mut i32,
) -> i32;
type DeleteProxy =
    unsafe extern "C-unwind" fn(DeleteFunction, u32, i32, i32, Opaque, Opaque) -> i32;

/// It lasts until the program has freed it and its last attribute is gone.
pub(crate) struct Key {
    /// The noun of the objects that it is for.
    noun: &'static str,
    copy: Option<CopyFunction>,
    delete: Option<DeleteFunction>,
    state: UserState,
    proxies: OnceLock<(Option<CopyProxy>, Option<DeleteProxy>)>,
}

object!(Key, KeyvalHandle);

impl Key {
    /// The key behind `handle`, if it is one for objects of type `T`.
    pub(super) fn of<'call, T: Bearer>(handle: KeyvalHandle) -> Result<&'call Named<Self>> {
        let predefined = super::predefined::name_of(handle).is_some();
        ensure!(!predefined, ERR_KEYVAL, "keyval {handle} is predefined, and can only be read");
        let key = Self::get(handle, "keyval")?;
        let (own, noun) = (key.noun, T::Handle::NOUN);
        ensure!(own == noun, ERR_KEYVAL, "keyval {handle} is for a {own}, and not for a {noun}");
        Ok(key)
    }
}

impl Named<Key> {
    /// What the duplicate of `object` gets, if anything.
    pub(super) fn copy(&self, object: u32, value: &Value) -> Result<Option<Value>> {
        let Some(function) = self.copy else { return Ok(None) };
        let (key, state) = (self.handle().0.cast_signed(), self.state.pointer());
        let (mut copy, mut flag) = (ptr::null_mut(), 0);
        // SAFETY: the program gave these functions for this purpose.
        let (code, copied) = unsafe {
            match self.proxies.get() {
                Some(&(Some(proxy), _)) => {
                    let Value { language, .. } = *value;
                    let code = proxy(
                        function,
                        object,
                        key,
                        state,
                        language,
                        value.raw(),
                        &mut copy,
                        &mut flag,
                    );
                    (code, Value::new(copy, language))
                }
                _ => {
                    let code = function(object, key, state, value.seen_by(C), &mut copy, &mut flag);
                    // C sees a Fortran value through a pointer, which would not outlive `object`.
                    (code, if copy == value.seen_by(C) { *value } else { Value::new(copy, C) })
                }
            }
        };
        Error::check(code).map(|()| (flag != 0).then_some(copied))
    }

    pub(super) fn delete(&self, object: u32, value: &Value) -> Result {
        let Some(function) = self.delete else { return Ok(()) };
        let (key, state) = (self.handle().0.cast_signed(), self.state.pointer());
        // SAFETY: the program gave these functions for this purpose.
        Error::check(unsafe {
            match self.proxies.get() {
                Some(&(_, Some(proxy))) => {
                    proxy(function, object, key, value.language, value.raw(), state)
                }
                _ => function(object, key, value.seen_by(C), state),
            }
        })
    }
}

pub(crate) fn create<T: Bearer>(
    _: Kind<T>,
    copy: Option<CopyFunction>,
    delete: Option<DeleteFunction>,
    handle: Out<KeyvalHandle>,
    state: Opaque,
) -> Result {
    let (state, proxies) = (UserState::new(state, None), OnceLock::new());
    handle.set(Key { noun: T::Handle::NOUN, copy, delete, state, proxies }.register()?);
    Ok(())
}

pub(crate) fn free<T: Bearer>(_: Kind<T>, handle: Out<KeyvalHandle>) -> Result {
    // Delete callbacks that each free their key are common, and MPICH allows them.
    if Key::of::<T>(handle.get())?.has_last_handle() {
        return Key::free(handle);
    }
    handle.set(KEYVAL_INVALID);
    Ok(())
}

pub(crate) fn keyval_set_proxy(handle: i32, copy: Opaque, delete: Opaque) {
    if let Some(key) = Key::table().lookup(KeyvalHandle(handle.cast_unsigned())) {
        // SAFETY: these are the types of the functions that MPICH's libraries pass.
        key.proxies.get_or_init(|| unsafe {
            (
                mem::transmute::<Opaque, Option<CopyProxy>>(copy),
                mem::transmute::<Opaque, Option<DeleteProxy>>(delete),
            )
        });
    }
}

/// `MPI_COMM_DUP_FN` and its like.
pub(crate) fn dup_fn(
    _object: i32,
    _key: i32,
    _state: Opaque,
    value: Opaque,
    copy: Out<Opaque>,
    flag: Out<i32>,
) -> Result {
    copy.set(value);
    flag.set(true);
    Ok(())
}
