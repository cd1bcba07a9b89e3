//! The one routine through which payload bytes move.
//!
//! It does not call `memcpy`, whose path changes at sizes that no user can see. Its own
//! switch points are settings, and their defaults follow the processor.

#[cfg_attr(not(all(target_arch = "x86_64", target_feature = "sse2")), path = "portable.rs")]
#[cfg_attr(all(target_arch = "x86_64", target_feature = "sse2"), path = "x86.rs")]
mod machine;

use crate::settings::Protocol;

/// A way to copy bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub enum Method {
    /// Moves of up to 16 bytes, in line.
    Words,
    /// A loop of the widest vector moves.
    Vectors,
    /// The processor's string instruction, `rep movsb`.
    String,
    /// Non-temporal stores, which do not fetch the lines that they overwrite.
    Stream,
}

/// Copies bytes, choosing the instructions by size.
#[derive(Clone, Copy, Debug)]
pub struct Copier {
    vector_min: usize,
    string_min: usize,
    stream_min: u64,
    far_min: usize,
    prefetch: usize,
}

impl Default for Copier {
    /// Words and vectors only, which suit any processor.
    fn default() -> Self {
        Self {
            vector_min: Protocol::default().copy_vector_min as usize,
            string_min: usize::MAX,
            stream_min: u64::MAX,
            far_min: usize::MAX,
            prefetch: 0,
        }
    }
}

impl Copier {
    /// The routine with the switch points of `settings`, and this processor's where they say `auto`.
    pub fn new(settings: &Protocol) -> Self {
        Self {
            vector_min: (settings.copy_vector_min as usize).max(machine::VECTOR_MIN),
            string_min: settings
                .copy_string_min
                .or_else(machine::string_min)
                .map_or(usize::MAX, |min| min as usize),
            stream_min: settings.copy_stream_min.or_else(machine::stream_min).unwrap_or(u64::MAX),
            far_min: (settings.copy_far_min as usize).max(machine::VECTOR_MIN),
            prefetch: settings.copy_prefetch as usize,
        }
    }

    /// The size from which `method` is used, if it ever is. For [`Method::Stream`] that is the
    /// size of the whole message, and for the others the size of one copy.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn threshold(&self, method: Method) -> Option<u64> {
        let min = match method {
            Method::Words => 0,
            Method::Vectors => self.vector_min as u64,
            Method::String => self.string_min.max(self.vector_min) as u64,
            Method::Stream => self.stream_min,
        };
        (min != u64::MAX).then_some(min)
    }

    /// How `len` bytes of a message of `total` are copied into its receive buffer. Any other copy
    /// has a `total` of 0.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    #[inline(always)]
    pub fn method(&self, len: usize, total: u64) -> Method {
        if len < self.vector_min {
            Method::Words
        } else if total >= self.stream_min {
            Method::Stream
        } else if len >= self.string_min {
            Method::String
        } else {
            Method::Vectors
        }
    }

    /// Copies `len` bytes. Neither pointer is used when `len` is 0.
    ///
    /// # Safety
    /// `from` must be readable and `to` writable for `len` bytes, and the two must not overlap.
    #[inline(always)]
    pub unsafe fn copy(&self, to: *mut u8, from: *const u8, len: usize) {
        // SAFETY: the caller's contract.
        unsafe { self.deliver(to, from, len, 0) }
    }

    /// As [`Copier::copy`], for part of a message of `total` bytes that has reached its buffer.
    #[inline(always)]
    pub(crate) unsafe fn deliver(&self, to: *mut u8, from: *const u8, len: usize, total: u64) {
        // SAFETY: the caller's contract.
        unsafe {
            if len < self.vector_min {
                machine::words(to, from, len)
            } else {
                self.copy_long(to, from, len, total)
            }
        }
    }

    /// Whether a fragment of `len` bytes is worth [`Copier::stream`] if its reader is far.
    #[inline(always)]
    pub(crate) fn suits_far(&self, len: usize) -> bool {
        len >= self.far_min
    }

    /// As [`Copier::copy`] with [`Method::Stream`], for a length that [suits](Copier::suits_far).
    #[inline(never)]
    pub(crate) unsafe fn stream(&self, to: *mut u8, from: *const u8, len: usize) {
        // SAFETY: the caller's contract, and `far_min` is at least `VECTOR_MIN`.
        unsafe { machine::vectors::<true>(to, from, len, self.prefetch) }
    }

    #[inline(never)]
    unsafe fn copy_long(&self, to: *mut u8, from: *const u8, len: usize, total: u64) {
        // SAFETY: the caller's contract, and `vector_min` is at least `VECTOR_MIN`.
        unsafe {
            match self.method(len, total) {
                Method::Stream => machine::vectors::<true>(to, from, len, self.prefetch),
                Method::String => machine::string(to, from, len),
                _ => machine::vectors::<false>(to, from, len, self.prefetch),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_method_copies_exactly_its_range_at_every_alignment() {
        let from: Vec<u8> = (0..700u32).map(|index| (index * 7 % 251) as u8).collect();
        let never = Some(u64::MAX);
        for (method, vector_min, string_min, stream_min) in [
            (Method::Words, 1000, never, never),
            (Method::Vectors, 64, never, never),
            (Method::String, 64, Some(64), never),
            (Method::Stream, 64, never, Some(64)),
        ] {
            let settings = Protocol {
                copy_vector_min: vector_min,
                copy_string_min: string_min,
                copy_stream_min: stream_min,
                copy_prefetch: 128,
                ..Protocol::default()
            };
            let copier = Copier::new(&settings);
            assert_eq!(copier.method(400, 400), method);
            for (len, at) in (0..400).flat_map(|len| (0..66).map(move |at| (len, at))) {
                let (mut to, mut expected) = ([255u8; 500], [255u8; 500]);
                expected[at..at + len].copy_from_slice(&from[3..3 + len]);
                // SAFETY: both ranges are within their arrays.
                unsafe {
                    copier.deliver(to.as_mut_ptr().add(at), from.as_ptr().add(3), len, len as u64)
                };
                assert_eq!(to, expected, "{method:?}, {len} bytes at {at}");
            }
        }
    }
}
