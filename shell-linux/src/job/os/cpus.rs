//! Sets of CPUs, and which of them a process may use.

use std::{io, thread};

use super::check;

/// Enough for the 8,192 CPUs that Linux supports, where `libc::cpu_set_t` holds 1,024.
const WORDS: usize = 128;

/// A set of hardware threads, laid out as the kernel's affinity mask.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Cpus([u64; WORDS]);

impl Cpus {
    /// Those that the calling thread may run on.
    pub fn allowed() -> io::Result<Self> {
        Self::allowed_to(0)
    }

    /// Those that a process may run on.
    pub fn allowed_to(process: u32) -> io::Result<Self> {
        let mut set = Self([0; WORDS]);
        // SAFETY: the kernel writes at most the given size.
        check(unsafe {
            libc::sched_getaffinity(process as i32, size_of::<Self>(), (&raw mut set).cast())
        })?;
        Ok(set)
    }

    /// Confines the calling thread, and whatever it starts, to this set.
    pub fn bind(&self) -> io::Result<()> {
        // SAFETY: the kernel reads at most the given size.
        check(unsafe { libc::sched_setaffinity(0, size_of::<Self>(), self.0.as_ptr().cast()) })
            .map(drop)
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let words = self.0.iter().enumerate().filter(|(_, word)| **word != 0);
        words.flat_map(|(index, word)| {
            (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| index * 64 + bit)
        })
    }

    pub fn count(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, more)| *word |= more);
    }

    /// How many CPUs of this set the CPU quota lets run at once.
    pub fn usable(&self) -> io::Result<u32> {
        // `std` knows the quota of each kind of cgroup, but tells only the lesser of it and the
        // thread's own affinity. So ask with the affinity as wide as the cpuset permits.
        let own = Self::allowed()?;
        let _ = self.bind();
        let (widened, lesser) = (Self::allowed(), thread::available_parallelism());
        let _ = own.bind();
        let lesser = lesser?.get() as u32;
        Ok(if lesser < widened?.count() { lesser } else { self.count() })
    }
}

impl FromIterator<usize> for Cpus {
    fn from_iter<I: IntoIterator<Item = usize>>(cpus: I) -> Self {
        let mut set = Self([0; WORDS]);
        cpus.into_iter().for_each(|cpu| set.0[cpu / 64] |= 1 << (cpu % 64));
        set
    }
}
