//! The arrays of strings that a spawn takes (MPI 4.1, 11.8.2 and 11.8.3).

use std::{iter, ptr};

use super::Opaque;
use super::text::terminated;

/// Holds the strings and the lists of them that C gets.
#[derive(Default)]
pub(crate) struct Texts {
    strings: Vec<Vec<u8>>,
    lists: Vec<Vec<*mut u8>>,
}

impl Texts {
    /// Gives a list that ends with a null.
    fn keep_list(&mut self, items: Vec<*mut u8>) -> *mut u8 {
        self.lists
            .push_mut(items.into_iter().chain([ptr::null_mut()]).collect())
            .as_mut_ptr()
            .cast()
    }

    fn keep(&mut self, strings: impl Iterator<Item = Vec<u8>>) -> *mut u8 {
        let starts = strings.map(|string| self.strings.push_mut(string).as_mut_ptr()).collect();
        self.keep_list(starts)
    }

    /// # Safety
    /// There must be `count` strings of `length` characters at `start`.
    pub(crate) unsafe fn commands(&mut self, start: Opaque, length: u32, count: i32) -> *mut u8 {
        // SAFETY: the caller's contract.
        self.keep(unsafe { every(start, length, 1) }.take(count.max(0) as usize))
    }

    /// The arguments of one program, which end at the first blank one. They are `step` strings apart.
    ///
    /// # Safety
    /// `start` must be null, or have strings of `length` characters up to that one.
    pub(crate) unsafe fn arguments(&mut self, start: Opaque, length: u32, step: usize) -> *mut u8 {
        // SAFETY: the caller's contract.
        let given = (!start.is_null()).then(|| unsafe { every(start, length, step) });
        self.keep(given.into_iter().flatten().take_while(|text| text != b"\0"))
    }

    /// The arguments of `count` programs, each a row of a matrix.
    ///
    /// # Safety
    /// As for [`Texts::arguments`], for each row.
    pub(crate) unsafe fn rows(&mut self, start: Opaque, length: u32, count: i32) -> *mut u8 {
        if start.is_null() {
            return ptr::null_mut();
        }
        let (count, row) =
            (count.max(0) as usize, |row| start.wrapping_byte_add(row * length as usize));
        // SAFETY: the caller's contract.
        let rows =
            (0..count).map(|index: usize| unsafe { self.arguments(row(index), length, count) });
        let rows = rows.collect();
        self.keep_list(rows)
    }
}

/// # Safety
/// The caller takes only as many strings as there are.
unsafe fn every(start: Opaque, length: u32, step: usize) -> impl Iterator<Item = Vec<u8>> {
    let starts =
        iter::successors(Some(start), move |it| Some(it.wrapping_byte_add(step * length as usize)));
    // SAFETY: the caller's contract.
    starts.map(move |start| unsafe { terminated(start, length, false) })
}
