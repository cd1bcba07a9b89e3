//! The safe, typed file of Rust programs.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::{fmt, mem};

use bytemuck::Pod;
use rondo_core::datatype::{ArrayOrder, Datatype, Primitive, Window};
use rondo_core::io::{Cause, Direction, FileError, Hints, Mode, Place, Storage, View};
use rondo_core::runtime::Buffer;

use super::{OpenFile, explain_failure};
use crate::start::Runtime;
use crate::{Comm, Error};

/// A file that all ranks of a communicator have open. Elements are stored as they lie in memory.
///
/// A method is collective, and fails on all ranks or on none, unless it says otherwise. Every error
/// names the file. Ranks that write to different bytes never disturb each other, and a rank sees
/// what the others have written after [`File::sync`].
///
/// ```
/// use rondo::{Block, File};
///
/// let world = rondo::init()?;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("table");
/// // A table of 100 rows, with a column for each rank.
/// let (rank, size) = (world.rank() as usize, world.size() as usize);
/// let column = Block::new(&[100, size], &[0..100, rank..rank + 1]);
/// let file = File::create(&world, &path)?;
/// file.write_block(&column, &[rank as f64; 100])?;
/// file.close()?;
///
/// let mut row = vec![-1.0; size];
/// File::open(&world, &path)?.read_at(0, &mut row)?;
/// assert_eq!(row[rank], rank as f64);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct File {
    runtime: &'static Runtime,
    open: OpenFile,
    is_closed: bool,
}

/// One rank's part of an array that lies in a file, with the last index varying fastest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    shape: Vec<usize>,
    part: Vec<Range<usize>>,
    offset: u64,
}

impl Block {
    /// The indices `part` of an array of the size `shape`, which is at the start of the file.
    pub fn new(shape: &[usize], part: &[Range<usize>]) -> Self {
        Self { shape: shape.to_vec(), part: part.to_vec(), offset: 0 }
    }

    /// The same, with the array `offset` bytes into the file.
    pub fn at(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    /// The view of it, if `data` is its size.
    fn view<T>(&self, runtime: &Runtime, data: &[T]) -> Result<View, String> {
        let Self { shape, part, offset } = self;
        let fits =
            |(size, part): (&usize, &Range<usize>)| part.start <= part.end && part.end <= *size;
        if shape.len() != part.len() || !shape.iter().zip(part).all(fits) {
            return Err(format!("{part:?} is no part of an array of the shape {shape:?}"));
        }
        let count = part.iter().fold(1usize, |count, part| count.saturating_mul(part.len()));
        if count != data.len() {
            return Err(format!("the block has {count} elements, and the slice {}", data.len()));
        }
        let window = |(size, part): (&usize, &Range<usize>)| Window {
            size: *size as u64,
            start: part.start as u64,
            len: part.len() as u64,
        };
        let (windows, heap) = (Vec::from_iter(shape.iter().zip(part).map(window)), runtime.heap());
        let element = Datatype::of(Primitive::U8).contiguous(heap, size_of::<T>() as u64);
        let filetype = element.and_then(|it| it.subarray(heap, &windows, ArrayOrder::C));
        let filetype = filetype.map_err(|error| error.to_string())?;
        View::new(*offset as i64, 1, filetype).map_err(|cause| cause.to_string())
    }
}

impl File {
    /// Opens a file for reading.
    pub fn open(comm: &Comm, path: impl AsRef<Path>) -> io::Result<Self> {
        Self::in_mode(comm, path.as_ref(), Mode::RDONLY)
    }

    /// Opens a file for reading and writing, and creates it if there is none. It keeps its contents.
    pub fn update(comm: &Comm, path: impl AsRef<Path>) -> io::Result<Self> {
        Self::in_mode(comm, path.as_ref(), Mode::RDWR | Mode::CREATE)
    }

    /// As [`File::update`], but the file is emptied.
    pub fn create(comm: &Comm, path: impl AsRef<Path>) -> io::Result<Self> {
        let file = Self::update(comm, path)?;
        file.call(&"File::create", || file.open.set_size(file.runtime, 0))?;
        Ok(file)
    }

    fn in_mode(comm: &Comm, path: &Path, mode: Mode) -> io::Result<Self> {
        let (runtime, comm) = comm.raw();
        let hints = Hints::new(&runtime.settings().files, comm);
        let open = || OpenFile::open((runtime, comm), path, (Ok(mode), &hints), None);
        let open = runtime.as_call(&"File::open", open).map_err(|it| explain_failure(path, it))?;
        Ok(Self { runtime, open, is_closed: false })
    }

    fn call<R>(
        &self,
        name: &'static &'static str,
        work: impl FnOnce() -> Result<R, Error>,
    ) -> io::Result<R> {
        self.runtime.as_call(name, work).map_err(|error| explain_failure(self.open.name(), error))
    }

    /// The size in bytes. It is not collective.
    pub fn size(&self) -> io::Result<u64> {
        self.call(&"File::size", || self.open.size())
    }

    /// Fills `data` from the byte `offset` on, or fails if the file is too short. It is not collective.
    pub fn read_at<T: Pod>(&self, offset: u64, data: &mut [T]) -> io::Result<()> {
        let (access, data) =
            ((Direction::Read, Place::At(offset as i64)), Ok(Buffer::target(data)));
        // SAFETY: the slice is borrowed for the call, and any bytes are a `T`.
        self.call(&"File::read_at", || unsafe { self.access(access, data, false) })
    }

    /// Writes `data` from the byte `offset` on. It is not collective.
    pub fn write_at<T: Pod>(&self, offset: u64, data: &[T]) -> io::Result<()> {
        let (access, data) =
            ((Direction::Write, Place::At(offset as i64)), Ok(Buffer::source(data)));
        // SAFETY: the slice is borrowed for the call.
        self.call(&"File::write_at", || unsafe { self.access(access, data, false) })
    }

    /// Reads this rank's block, which may be empty. `data` has exactly its elements, in their order.
    pub fn read_block<T: Pod>(&self, block: &Block, data: &mut [T]) -> io::Result<()> {
        let view = block.view(self.runtime, data);
        // SAFETY: the slice is borrowed for the call, and any bytes are a `T`.
        unsafe {
            self.access_block(&"File::read_block", Direction::Read, view, Buffer::target(data))
        }
    }

    /// Writes this rank's block, as [`File::read_block`] reads it.
    pub fn write_block<T: Pod>(&self, block: &Block, data: &[T]) -> io::Result<()> {
        let view = block.view(self.runtime, data);
        // SAFETY: the slice is borrowed for the call.
        unsafe {
            self.access_block(&"File::write_block", Direction::Write, view, Buffer::source(data))
        }
    }

    /// # Safety
    /// As for [`rondo_core::io::File::access`].
    unsafe fn access_block(
        &self,
        name: &'static &'static str,
        direction: Direction,
        view: Result<View, String>,
        data: Buffer,
    ) -> io::Result<()> {
        let place = Place::Through(view.clone().unwrap_or(View::WHOLE));
        let data = view.as_ref().and(Ok(data)).or(Err(Error::File(FileError::refusal(0))));
        let result = self.call(name, || {
            // SAFETY: the caller's contract.
            self.open.agree(self.runtime, unsafe { self.access((direction, place), data, true) })
        });
        let name = self.open.name();
        view.map_err(|why| io::Error::new(ErrorKind::InvalidInput, format!("{name:?}: {why}")))?;
        result
    }

    /// # Safety
    /// As for [`rondo_core::io::File::access`].
    unsafe fn access(
        &self,
        access: (Direction, Place),
        data: Result<Buffer, Error>,
        is_collective: bool,
    ) -> Result<(), Error> {
        let bytes = data.as_ref().map_or(0, Buffer::bytes);
        // SAFETY: the caller's contract.
        let moved = unsafe { self.open.access(self.runtime, access, data, is_collective) }?;
        if moved == bytes { Ok(()) } else { Err(Cause::PastEnd.into()) }
    }

    /// Waits until all that the ranks have written is on the device.
    pub fn sync(&self) -> io::Result<()> {
        self.call(&"File::sync", || self.open.sync(self.runtime, Ok(())))
    }

    /// Closes it. Dropping a file closes it too, on that rank alone, and can only print a failure.
    pub fn close(mut self) -> io::Result<()> {
        self.is_closed = true;
        self.call(&"File::close", || self.open.close(self.runtime, Ok(())))
    }
}

impl Drop for File {
    fn drop(&mut self) {
        if !mem::replace(&mut self.is_closed, true) {
            let closed = self.open.storage().close().map_err(Error::from);
            if let Err(error) = closed.and(self.open.forget(self.runtime)) {
                eprintln!("rondo: {}", explain_failure(self.open.name(), error));
            }
        }
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("File").field("path", &self.open.name()).finish_non_exhaustive()
    }
}
