//! What the boot loader hands over (Multiboot 0.6.96, section 3.3).

use core::ffi::CStr;
use core::ops::Range;

use heapless::{String, Vec};

use crate::Result;
use crate::memory::MAX_RANGES;
use crate::options::MAX_LINE;

const MAGIC: u32 = 0x2bad_b002;
const HAS_LINE: u32 = 1 << 2;
const HAS_MAP: u32 = 1 << 6;
const USABLE: u32 = 1;

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Information {
    flags: u32,
    _bounds_and_device: [u32; 3],
    line: u32,
    _modules_and_symbols: [u32; 6],
    map_bytes: u32,
    map: u32,
}

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Area {
    /// The distance to the next one, less this field.
    size: u32,
    start: u64,
    len: u64,
    kind: u32,
}

/// A copy of it all, because the loader leaves the original in memory that counts as usable.
pub(super) struct BootInfo {
    pub line: String<MAX_LINE>,
    pub usable: Vec<Range<usize>, MAX_RANGES>,
}

impl BootInfo {
    /// # Safety
    /// The arguments are the loader's EAX and EBX, and no usable memory has been written yet.
    pub(super) unsafe fn read(magic: u32, address: u32) -> Result<Self> {
        if magic != MAGIC {
            return Err("this image needs a Multiboot loader".into());
        }
        // SAFETY: here and below, the loader has put the structure at the address that it gives.
        let given = unsafe { *(address as usize as *const Information) };
        if given.flags & HAS_MAP == 0 {
            return Err("the boot loader gave no memory map".into());
        }
        let line = match given.flags & HAS_LINE {
            0 => c"",
            // SAFETY: as above.
            _ => unsafe { CStr::from_ptr(given.line as usize as *const _) },
        };
        let line = line.to_str().map_err(|_| "the command line is not UTF-8")?;
        let line = line.try_into().map_err(|_| "the command line is longer than 2048 bytes")?;

        let (mut usable, mut at) = (Vec::new(), given.map as usize);
        while at < given.map as usize + given.map_bytes as usize {
            // SAFETY: as above.
            let Area { size, start, len, kind } = unsafe { *(at as *const Area) };
            if kind == USABLE {
                let range = start as usize..start.saturating_add(len) as usize;
                usable.push(range).map_err(|_| "the memory map has too many ranges")?;
            }
            at += 4 + size as usize;
        }
        usable.sort_unstable_by_key(|range| range.start);
        Ok(Self { line, usable })
    }
}
