//! Data representations (MPI 4.1, 14.5). Data in any but the memory's passes through a copy.

use std::ffi::{CStr, c_void};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Mutex;

use rondo::raw::Buffer;
use rondo_core::datatype::Datatype;
use rondo_core::io::Direction;

use crate::datatype::stored::{Amount, Stored};
use crate::datatype::{Type, total};
use crate::frame::entry::limit;
use crate::frame::*;

#[derive(Clone, Copy)]
pub(super) enum Datarep {
    Native,
    /// The same bytes as `Native`.
    Internal,
    External32,
    Registered(&'static Registered),
}

pub(super) struct Registered {
    name: Vec<u8>,
    /// For reads and for writes. Without one, the bytes move as they are.
    conversions: [Option<ConversionFunction>; 2],
    extent: ExtentFunction,
    state: UserState,
}

/// None can be removed.
static REGISTERED: Mutex<Vec<Datarep>> = Mutex::new(Vec::new());

pub fn register_datarep(
    name: &CStr,
    read: Option<ConversionFunction>,
    write: Option<ConversionFunction>,
    extent: ExtentFunction,
    state: *mut c_void,
) -> Result {
    let (length, most) = (name.count_bytes(), limit(MAX_DATAREP_STRING) - 1);
    let fits = (1..=most).contains(&length);
    ensure!(fits, ERR_ARG, "datarep has {length} characters, and must have 1 to {most}");
    let mut all = lock(&REGISTERED);
    ensure!(find(&all, name).is_none(), ERR_DUP_DATAREP, "datarep {name:?} exists already");
    let (name, state) = (name.to_bytes().to_vec(), UserState::new(state, None));
    let registered = Registered { name, conversions: [read, write], extent, state };
    all.push(Datarep::Registered(Box::leak(Box::new(registered))));
    Ok(())
}

/// ROMIO takes the standard's three names in capitals too.
fn find(registered: &[Datarep], name: &CStr) -> Option<Datarep> {
    let standard = [Datarep::Native, Datarep::Internal, Datarep::External32].into_iter();
    let mut standard = standard.filter(|it| it.name().eq_ignore_ascii_case(name.to_bytes()));
    standard.next().or_else(|| registered.iter().copied().find(|it| it.name() == name.to_bytes()))
}

impl Datarep {
    pub(super) fn named(name: &CStr) -> Result<Self> {
        find(&lock(&REGISTERED), name).ok_or_else(|| {
            error!(
                ERR_UNSUPPORTED_DATAREP,
                "datarep is {name:?}, not native, internal, external32 or a registered one"
            )
        })
    }

    pub(super) fn name(self) -> &'static [u8] {
        match self {
            Self::Native => b"native",
            Self::Internal => b"internal",
            Self::External32 => b"external32",
            Self::Registered(it) => &it.name,
        }
    }

    /// A number that is the same on the ranks that have the same representation.
    pub(super) fn fingerprint(self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(self.name())
    }

    /// A type as it lies in the file.
    pub(super) fn layout(self, datatype: &Named<Type>) -> Result<Datatype> {
        match self {
            Self::Native | Self::Internal => Ok(datatype.layout.clone()),
            Self::External32 => Stored::new(|it| Ok(it.layout.external_size())).layout(datatype),
            Self::Registered(it) => Stored::new(|of| it.size_of(of)).layout(datatype),
        }
    }

    /// Whether data that goes this way has other bytes in the file than in memory.
    #[inline]
    pub(super) fn converts(self, direction: Direction) -> bool {
        match self {
            Self::Native | Self::Internal => false,
            Self::External32 => true,
            Self::Registered(it) => it.conversions[direction as usize].is_some(),
        }
    }
}

impl Registered {
    fn size_of(&self, datatype: &Named<Type>) -> Result<u64> {
        // SAFETY: the program gave the function for this purpose.
        let (code, size) = unsafe { self.extent.call((datatype.handle(), self.state.pointer())) };
        ensure!(code == Code::SUCCESS, ERR_CONVERSION, "the extent function has returned {code}");
        ensure!(size > 0, ERR_VALUE_TOO_LARGE, "the extent function has given the extent {size}");
        Ok(size as u64)
    }
}

/// The program's data, and room for the same as the file has it.
pub(super) struct Converted {
    datarep: Datarep,
    memory: *mut c_void,
    count: u64,
    datatype: Held<Type>,
    room: Vec<u8>,
    /// The bytes in the file, which are in the room's spare capacity.
    pub(super) buffer: Buffer,
}

// SAFETY: the program lends its memory to a transfer for as long as that lasts, and one thread at a time
// completes a request.
unsafe impl Send for Converted {}
// SAFETY: as above.
unsafe impl Sync for Converted {}

impl Converted {
    /// For a write, the room is filled.
    pub(super) fn new(
        (datarep, direction): (Datarep, Direction),
        (memory, count, datatype): (Choice, u64, &Named<Type>),
    ) -> Result<Self> {
        datatype.check_buffer(memory, count, "buf")?;
        let bytes = match datarep {
            Datarep::Registered(it) => Stored::new(|of| it.size_of(of)).amount(datatype)?.stored,
            _ => datatype.layout.external_size(),
        };
        let (bytes, mut room) = (total(count, bytes)?, Vec::new());
        let reserved = room.try_reserve_exact(bytes as usize);
        ensure!(reserved.is_ok(), ERR_NO_MEM, "there is no room to convert {bytes} bytes");
        let (buffer, memory) = (Buffer::contiguous(room.as_mut_ptr(), bytes), memory.address);
        let mut it = Self { datarep, memory, count, datatype: datatype.hold(), room, buffer };
        if direction == Direction::Write {
            let room = it.room.as_mut_ptr();
            it.convert(direction, room, bytes)?;
        }
        Ok(it)
    }

    /// Ends a transfer that has moved `bytes` of the room. Gives what they come to in memory.
    pub(super) fn finish(&self, direction: Direction, bytes: u64) -> Result<u64> {
        match direction {
            Direction::Read => self.convert(direction, self.room.as_ptr().cast_mut(), bytes),
            Direction::Write => Ok(self.count * self.datatype.layout.size()),
        }
    }

    /// Converts the items that are among the first `bytes` of the room.
    fn convert(&self, direction: Direction, room: *mut u8, bytes: u64) -> Result<u64> {
        let Self { memory, count, ref datatype, .. } = *self;
        let Datarep::Registered(registered) = self.datarep else {
            let layout = &datatype.layout;
            // SAFETY: the program has the elements, and the room is as large as they are in the file.
            unsafe {
                if direction == Direction::Read {
                    return Ok(layout.unpack_external_part(memory.cast(), count, (room, bytes)));
                }
                layout.pack_external(memory.cast(), count, room);
            }
            return Ok(count * layout.size());
        };
        let (mut stored, mut done) = (Stored::new(|of| registered.size_of(of)), Amount::default());
        loop {
            let next = stored.start((count, datatype), (done.items + i32::MAX as u64, bytes))?;
            let function = registered.conversions[direction as usize].as_ref();
            let Some(function) = function.filter(|_| next.items > done.items) else {
                return Ok(done.native);
            };
            let conversion = Conversion {
                memory,
                datatype: datatype.handle(),
                count: next.items - done.items,
                file: room.wrapping_add(done.stored as usize).cast(),
                position: done.items,
                state: registered.state.pointer(),
            };
            // SAFETY: the program gave the function for this purpose, and the room has these items.
            let code = unsafe { function.call(conversion) };
            ensure!(code == Code::SUCCESS, ERR_CONVERSION, "the conversion has returned {code}");
            done = next;
        }
    }
}
