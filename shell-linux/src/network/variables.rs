//! Sets the environment variables that are the only way to tell a provider some things.

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

/// `setenv` may free the list of variables while another thread of the program reads it. So this
/// publishes a longer copy, and leaves the old list as it is.
pub(super) fn add_variables(assignments: impl Iterator<Item = &'static CStr>) {
    unsafe extern "C" {
        static mut environ: *mut *const c_char;
    }
    // SAFETY: `environ` is null or a list that ends in null, as the new one does. Whoever changes
    // the environment in the usual way must make sure that no other thread is reading it.
    unsafe {
        let list = AtomicPtr::from_ptr(&raw mut environ);
        let old = list.load(Ordering::Relaxed);
        let old = (0..).take_while(|_| !old.is_null()).map(|index| *old.add(index));
        let new = old.take_while(|entry| !entry.is_null()).chain(assignments.map(CStr::as_ptr));
        let new: Vec<_> = new.chain([ptr::null()]).collect();
        // A reader in the C library reaches the entries through this pointer, and so after them.
        list.store(new.leak().as_mut_ptr(), Ordering::Release);
    }
}
