//! Who has made a call, found in a few loads.
//!
//! Programs have no frame pointers, and the system's unwinder takes microseconds. But a function's frame
//! has the same size each time, so a return address says where on the stack the next one lies. The unwinder
//! runs once for each new path, and a tree remembers what it has found:
//!
//! ```text
//!   stack pointer --+-- at +24: into MPI_Send --+-- at +200: into solve()  caller 0
//!                   |                           +-- at +200: into main()   caller 1
//!                   +-- at +24: into MPI_Recv ----- at +264: into solve()  caller 2
//! ```

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::{env, mem, ptr};

/// Rondo is linked into a Rust program, and only its symbols can tell later which frames are the program's.
const RUST_FRAMES: usize = 6;
/// The C library's frames are passed, to find the first that is not its own.
const LIBRARY_FRAMES: usize = 24;
/// Bounds the tree. Further callers are unknown.
const MOST_CALLERS: u32 = 1 << 14;

/// A return address.
#[derive(Clone, Debug)]
pub(super) struct Frame {
    /// The executable or the library that it is in.
    pub object: PathBuf,
    /// The address in that file, wherever it is loaded.
    pub address: u64,
}

/// A return address, and how far above the stack pointer it lies.
#[derive(Clone, Copy, PartialEq)]
struct Step {
    offset: usize,
    address: usize,
}

#[derive(Default)]
struct Node {
    /// The caller whose path ends here.
    caller: Option<u32>,
    next: Vec<(Step, Node)>,
}

/// The paths by which one thread has called MPI. They are numbered as they are found.
#[derive(Default)]
pub(super) struct Callers {
    root: Node,
    count: u32,
    /// The highest place at which the unwinder has found a return address. No read goes beyond it.
    top: usize,
}

/// The stack pointer of the function that this is inlined into.
#[inline(always)]
pub(super) fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: it only reads a register.
    unsafe { std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, preserves_flags)) };
    pointer
}

impl Callers {
    /// The number of the path that leads to the frame at `stack`, if it is known.
    ///
    /// # Safety
    /// `stack` is the [`stack_pointer`] of a function of this thread that has not returned.
    #[inline(always)]
    pub unsafe fn find(&mut self, stack: usize) -> Option<u32> {
        let (mut node, top) = (&mut self.root, self.top);
        while node.caller.is_none() {
            let is_taken = |(step, _): &(Step, Node)| {
                // SAFETY: it lies between two places on this thread's stack.
                stack + step.offset <= top && unsafe { load(stack + step.offset) } == step.address
            };
            let mut at = node.next.iter().position(is_taken)?;
            // Busy callers drift to the front. The first few stay, or two that alternate would keep swapping.
            if at >= 4 {
                node.next.swap(at, at - 1);
                at -= 1;
            }
            node = &mut node.next[at].1;
        }
        node.caller
    }

    /// Unwinds the stack from `stack` upwards. Gives the path's number, and its frames if it is new. Those
    /// are innermost first, and without the C library's.
    #[cold]
    pub fn learn(&mut self, stack: usize) -> (u32, Option<Vec<Frame>>) {
        if self.count >= MOST_CALLERS {
            return self.end_at(&[], stack, Vec::new());
        }
        let own = Object::at(Self::learn as *const () as usize);
        let is_library = own.as_ref().is_some_and(Object::is_mpi_library);
        let mut steps = unwind(stack, if is_library { LIBRARY_FRAMES } else { RUST_FRAMES });
        let (mut frames, mut length) = (Vec::new(), 0);
        for step in &steps {
            length += 1;
            let Some(object) = Object::at(step.address) else { break };
            let is_own = own.as_ref().is_some_and(|own| own.bias == object.bias);
            if !object.is_mpi_library() {
                let address = step.address.wrapping_sub(object.bias) as u64;
                frames.push(Frame { object: object.path, address });
                if !is_own {
                    break;
                }
            }
        }
        steps.truncate(length);
        self.end_at(&steps, stack, frames)
    }

    fn end_at(
        &mut self,
        steps: &[Step],
        stack: usize,
        frames: Vec<Frame>,
    ) -> (u32, Option<Vec<Frame>>) {
        let mut node = &mut self.root;
        // With no frames it is still a child, as the root is never an end.
        let unknown = [Step { offset: 0, address: 0 }];
        for step in if steps.is_empty() { &unknown } else { steps } {
            self.top = self.top.max(stack + step.offset);
            let at = node.next.iter().position(|(known, _)| known == step).unwrap_or_else(|| {
                node.next.push((*step, Node::default()));
                node.next.len() - 1
            });
            node = &mut node.next[at].1;
        }
        let is_new = node.caller.is_none();
        let caller = *node.caller.get_or_insert(self.count);
        self.count += u32::from(is_new);
        (caller, is_new.then_some(frames))
    }
}

/// A word of the stack. It may be padding that Rust takes for uninitialized, so it is read in assembly.
#[inline(always)]
unsafe fn load(place: usize) -> usize {
    let word;
    // SAFETY: the caller gives a readable address.
    unsafe {
        std::arch::asm!("mov {}, [{}]", out(reg) word, in(reg) place, options(readonly, nostack, preserves_flags))
    };
    word
}

// The unwinder of the x86-64 psABI, which every Rust program links.
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        state: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

/// The first `most` return addresses above `stack`.
fn unwind(stack: usize, most: usize) -> Vec<Step> {
    type Walk = (usize, usize, Vec<Step>);
    unsafe extern "C" fn visit(context: *mut c_void, walk: *mut c_void) -> c_int {
        // SAFETY: these are the unwinder's context and the walk below. A frame's stack pointer at its call
        // lies just above the address that the call has pushed.
        unsafe {
            let (stack, most, steps) = &mut *walk.cast::<Walk>();
            let (place, address) = (_Unwind_GetCFA(context) - 8, _Unwind_GetIP(context));
            let Some(offset) = place.checked_sub(*stack) else { return 0 };
            // A signal's frame was not made by a call.
            let is_call = address != 0 && load(place) == address;
            steps.extend(is_call.then_some(Step { offset, address }));
            c_int::from(!is_call || steps.len() == *most)
        }
    }
    let mut walk: Walk = (stack, most, Vec::new());
    // SAFETY: the walk outlives the call.
    unsafe { _Unwind_Backtrace(visit, (&raw mut walk).cast()) };
    walk.2
}

/// A loaded executable or library.
struct Object {
    path: PathBuf,
    /// What the loader has added to the file's addresses.
    bias: usize,
}

impl Object {
    fn at(address: usize) -> Option<Self> {
        /// The public start of the loader's `struct link_map`.
        #[repr(C)]
        struct LinkMap {
            bias: usize,
            name: *const c_char,
        }
        const RTLD_DL_LINKMAP: c_int = 2;
        let mut map = ptr::null_mut::<c_void>();
        // SAFETY: zero is a valid `Dl_info`, and an object that is on the stack stays loaded.
        let (bias, name) = unsafe {
            libc::dladdr1(address as *const c_void, &mut mem::zeroed(), &mut map, RTLD_DL_LINKMAP);
            let map = map.cast::<LinkMap>().as_ref()?;
            (map.bias, OsStr::from_bytes(CStr::from_ptr(map.name).to_bytes()))
        };
        let path = if name.is_empty() { env::current_exe() } else { path::absolute(name) };
        Some(Self { path: path.ok()?, bias })
    }

    /// Whether it is Rondo's C library, under any of its names, or an MPI's bindings on top of it.
    fn is_mpi_library(&self) -> bool {
        let name = self.path.file_name().map(Path::new).and_then(Path::to_str).unwrap_or_default();
        let stems = ["librondo.", "libmpi.", "libmpi_", "libmpich", "libmpifort.", "libmpicxx."];
        stems.iter().any(|stem| name.starts_with(stem))
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    /// The caller's number, and whether it took the unwinder.
    #[inline(never)]
    fn call(callers: &mut Callers) -> (u32, bool) {
        let stack = stack_pointer();
        // SAFETY: it is this function's.
        let known = unsafe { callers.find(stack) };
        black_box(known.map_or_else(|| (callers.learn(stack).0, true), |known| (known, false)))
    }

    #[test]
    fn each_line_is_unwound_once_and_keeps_its_number() {
        let (mut callers, mut seen) = (Callers::default(), Vec::new());
        for _ in 0..black_box(3) {
            macro_rules! lines {
                ($($line:literal)*) => { [$(black_box((call(&mut callers), $line)).0),*] };
            }
            seen.push(lines!(0 1 2 3 4 5 6));
        }
        for (round, lines) in seen.iter().enumerate() {
            assert_eq!(*lines, std::array::from_fn(|line| (line as u32, round == 0)));
        }
    }
}
