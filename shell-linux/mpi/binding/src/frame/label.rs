//! The name that a program gives an object (MPI 4.1, 7.8).

use std::ffi::CStr;
use std::sync::Mutex;

use super::*;

/// Empty until it is set.
#[derive(Default)]
pub(crate) struct Label(Mutex<Vec<u8>>);

impl Label {
    /// That of a predefined object.
    pub(crate) fn of(name: impl Name) -> Self {
        Self(Mutex::new(name.c_name().into()))
    }

    pub(crate) fn set(&self, name: &CStr) -> Result {
        *lock(&self.0) = name.to_bytes().trim_ascii_end().to_vec();
        Ok(())
    }

    /// For messages.
    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&lock(&self.0)).into()
    }

    /// Gives the program an object's label, or the name of the null handle of the kind `K`.
    pub(crate) fn get<K: Kind>(label: Option<&Self>, name: OutText, length: Out<i32>) -> Result {
        length.set(match label {
            Some(label) => name.set(&*lock(&label.0)),
            None => name.set(format!("MPI_{}", K::NULL_NAME)),
        });
        Ok(())
    }
}
