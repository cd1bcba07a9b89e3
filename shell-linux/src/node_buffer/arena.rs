//! This rank's arena, which is its part of the node's buffers, and how it stays this process's own
//! across `fork`.
//!
//! The arena is shared memory, so a child would write its parent's data, and see what the parent
//! writes later. To behave as ordinary memory does, the parent copies the arena just before the
//! fork, and the child moves that copy into its place.

use std::cell::Cell;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, iter};

use rondo_core::settings::Memory;
use rondo_core::store::{Heap, Region};

use crate::memory::{self, Pages};

pub(super) struct BufferArena {
    pub heap: Heap,
    bytes: NonNull<[u8]>,
    pages: &'static Pages,
    /// The node's memory and the arena's offset in it, until this process is a child with a copy.
    file: Option<(&'static File, usize)>,
}

// SAFETY: the mapping belongs to the whole process.
unsafe impl Send for BufferArena {}

type Locked = MutexGuard<'static, Option<BufferArena>>;

/// The arena, once the rank has started. Holding it keeps other threads from forking.
pub(super) fn lock() -> Locked {
    static ARENA: Mutex<Option<BufferArena>> = Mutex::new(None);
    ARENA.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes `bytes`, which lie at `offset` in `file`, the place of this rank's node buffers.
///
/// # Safety
/// They are whole pages that stay mapped, and that no other allocator has.
pub(crate) unsafe fn adopt(
    bytes: NonNull<[u8]>,
    (file, offset): (&'static File, usize),
    pools: &Memory,
) {
    let pages = Pages::leak(libc::MADV_REMOVE, pools);
    memory::note_own(bytes.cast(), bytes.len());
    // SAFETY: the caller's contract, and the handlers take the lock in the order that it is taken.
    unsafe {
        if let Ok(heap) = Heap::new(Region::reserved(bytes.cast(), bytes.len(), pages)) {
            *lock() = Some(BufferArena { heap, bytes, pages, file: Some((file, offset)) });
            libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child));
        }
    }
}

/// What the thread that forks carries from before the fork to after it.
struct Fork {
    arena: Locked,
    /// `None` if the arena is private already.
    copy: Option<io::Result<NonNull<[u8]>>>,
}

thread_local! {
    /// It has no destructor, so an exit handler may fork too.
    static FORK: Cell<Option<ManuallyDrop<Fork>>> = const { Cell::new(None) };
}

extern "C" fn before_fork() {
    let arena = lock();
    let copy = arena.as_ref().and_then(|arena| Some(arena.copy(arena.file.as_ref()?)));
    FORK.set(Some(ManuallyDrop::new(Fork { arena, copy })));
}

extern "C" fn in_parent() {
    if let Some(Fork { copy: Some(Ok(copy)), .. }) = FORK.take().map(ManuallyDrop::into_inner) {
        // SAFETY: the copy is a mapping of its own, which only the child needs.
        unsafe { libc::munmap(copy.as_ptr().cast(), copy.len()) };
    }
}

extern "C" fn in_child() {
    if let Some(Fork { mut arena, copy: Some(copy) }) = FORK.take().map(ManuallyDrop::into_inner)
        && let Some(arena) = &mut *arena
        && arena.replace_with(copy).is_err()
    {
        let message =
            b"rondo: fork has no memory for the child's copy of MPI_Alloc_mem's buffers\n";
        // SAFETY: the message has that length. Nothing more is safe in the child of a threaded
        // process.
        unsafe {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
            libc::_exit(1);
        }
    }
}

impl BufferArena {
    /// A private copy of the committed pages. Those that were never written stay untouched in both.
    fn copy(&self, (file, offset): &(&File, usize)) -> io::Result<NonNull<[u8]>> {
        let (start, len) = (self.bytes.cast::<u8>(), self.pages.extent(self.bytes.cast()));
        // SAFETY: the mapping replaces nothing, and each range lies within both `len` bytes.
        unsafe {
            let copy = memory::map(None, len, libc::PROT_READ | libc::PROT_WRITE)?;
            for data in written(file, *offset..offset + len) {
                let at = data.start - offset;
                copy.add(at).copy_from_nonoverlapping(start.add(at), data.len());
            }
            Ok(NonNull::slice_from_raw_parts(copy, len))
        }
    }

    fn replace_with(&mut self, copy: io::Result<NonNull<[u8]>>) -> io::Result<()> {
        let (copy, start) = (copy?, self.bytes.cast::<u8>());
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        self.file = None;
        // SAFETY: the child has one thread, and the copy has all that it can reach in the arena.
        let moved = unsafe {
            memory::map(Some(start), self.bytes.len(), libc::PROT_NONE)?;
            libc::mremap(copy.as_ptr().cast(), copy.len(), copy.len(), flags, start.as_ptr())
        };
        if moved == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

/// The ranges of `file` within `rest` that are not known to be holes.
fn written(file: &File, mut rest: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let seek = |from: usize, whence| {
        // SAFETY: it touches no memory, and nothing depends on the file's position.
        usize::try_from(unsafe { libc::lseek(file.as_raw_fd(), from as _, whence) })
            .map_err(|_| io::Error::last_os_error().raw_os_error())
    };
    iter::from_fn(move || {
        let start = match seek(rest.start, libc::SEEK_DATA) {
            Err(Some(libc::ENXIO)) => rest.end,
            found => found.unwrap_or(rest.start),
        };
        rest.start = seek(start, libc::SEEK_HOLE).unwrap_or(rest.end).min(rest.end);
        Some(start..rest.start).filter(|data| !data.is_empty())
    })
}
