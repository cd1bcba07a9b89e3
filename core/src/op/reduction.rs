//! An operation bound to a type.

use core::mem::MaybeUninit;

use super::kernel::{Kernel, combine_all};
use super::user::Stage;
use super::{Op, OpError, UserOp, table};
use crate::Element;
use crate::buffer::Buffer;
use crate::copy::Copier;
use crate::cpu::Simd;
use crate::datatype::{Datatype, Primitive, read_packed, write_packed};

/// An operation on one type. It keeps the type alive.
#[derive(Clone, Debug)]
pub struct Reduction {
    method: Implementation,
    datatype: Datatype,
    element: u64,
}

/// It has a tag of its own, because one in a spare value of a field takes several instructions to read.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
enum Implementation {
    /// With the operation's place in [`Op::PREDEFINED`].
    Kernel(Kernel, u8),
    Closure {
        kernel: ClosureKernel,
        closure: *const (),
        commutative: bool,
    },
    User(UserOp, Stage),
}

/// Room for a piece of each operand, packed.
pub(crate) struct Pieces {
    pub places: [*mut u8; 2],
    /// The size of each, which a reduction can take as it is.
    pub len: usize,
}

/// About as much of each operand as is packed at a time. Both pieces stay in the first-level cache,
/// and it is a multiple of every primitive's size.
const PIECE: usize = 3840;

/// A [`Kernel`] that takes a closure first.
type ClosureKernel = unsafe fn(*const (), *const u8, *const u8, *mut u8, usize);

// SAFETY: `from_closure` and `UserOp::new` have their callers vouch for the threads that call.
unsafe impl Send for Reduction {}
// SAFETY: as above.
unsafe impl Sync for Reduction {}

impl Reduction {
    /// A predefined operation also takes a derived type that consists of one primitive.
    #[inline(always)]
    pub fn new(op: &Op, datatype: &Datatype) -> Result<Self, OpError> {
        Self::limited_to(Simd::Avx512, op, datatype)
    }

    #[inline(always)]
    pub(crate) fn has_derived_type(&self) -> bool {
        self.datatype.is_counted()
    }

    /// As [`Reduction::new`], using no wider instructions than `simd`.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    #[inline(always)]
    pub fn limited_to(simd: Simd, op: &Op, datatype: &Datatype) -> Result<Self, OpError> {
        let simd = simd.min(Simd::best());
        let method = match datatype.primitive().and_then(|p| table::look_up(op, p, simd)) {
            Some(kernel) => Implementation::Kernel(kernel, op.place()),
            None => Implementation::without_kernel(op, datatype)?,
        };
        Ok(Self { method, datatype: datatype.clone(), element: datatype.size() })
    }

    /// Applies `closure(left, right)` to each pair of elements. The datatype is that of bytes.
    ///
    /// # Safety
    /// The reduction and its clones must not be applied after the closure's borrow has ended, nor
    /// from another thread unless the closure is `Sync`.
    pub unsafe fn from_closure<T: Element, F: Fn(T, T) -> T>(
        closure: &F,
        commutative: bool,
    ) -> Self {
        let kernel: ClosureKernel = |closure, left, right, out, len| {
            // SAFETY: the closure is alive, and `apply` has the rest. Any bytes are a `Pod`, and those of
            // another element are made valid before the closure sees them.
            unsafe {
                let closure = &*closure.cast::<F>();
                match size_of::<T>() {
                    0 => {}
                    _ if T::IS_POD => combine_all(closure, true, left, right, out, len),
                    size => (0..len / size).map(|index| index * size).for_each(|at| {
                        let operands = (read_packed(left.add(at)), read_packed(right.add(at)));
                        write_packed(closure(operands.0, operands.1), out.add(at));
                    }),
                }
            }
        };
        Self {
            method: Implementation::Closure {
                kernel,
                closure: core::ptr::from_ref(closure).cast(),
                commutative,
            },
            datatype: Datatype::of(Primitive::Byte),
            element: size_of::<T>() as u64,
        }
    }

    /// The packed size of an element, which is 0 for a type without data.
    #[inline]
    pub fn element(&self) -> u64 {
        self.element
    }

    /// Whether operands may be combined out of rank order.
    #[inline]
    pub fn is_commutative(&self) -> bool {
        match self.method {
            Implementation::Kernel(..) => true,
            Implementation::Closure { commutative, .. }
            | Implementation::User(UserOp { commutative, .. }, _) => commutative,
        }
    }

    /// The name of a predefined operation, such as `SUM`.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn op_name(&self) -> Option<&'static str> {
        let Implementation::Kernel(_, column) = self.method else { return None };
        Some(Op::PREDEFINED[usize::from(column)].describe().0)
    }

    /// Whether it runs a function of the program's.
    pub(crate) fn is_users(&self) -> bool {
        !matches!(self.method, Implementation::Kernel(..))
    }

    /// The type that describes the operands in the user's memory.
    #[inline]
    pub fn datatype(&self) -> &Datatype {
        &self.datatype
    }

    /// The scratch that [`Reduction::apply`] needs. Only a [`UserOp`] needs any: about 16 KiB, or
    /// two elements if that is more.
    #[inline]
    pub fn scratch(&self) -> usize {
        match self.method {
            Implementation::User(_, stage) => 2 * stage.len,
            _ => 0,
        }
    }

    /// Computes `out = left op right` on `len` packed bytes at any alignment.
    ///
    /// # Safety
    /// `len` is a whole number of elements. The operands must be readable and `out` writable for
    /// that long, and any two of them the same or apart. `scratch` must be aligned to 64 bytes,
    /// and writable for [`Reduction::scratch`] bytes.
    #[inline(always)]
    pub unsafe fn apply(
        &self,
        left: *const u8,
        right: *const u8,
        out: *mut u8,
        len: usize,
        scratch: *mut u8,
    ) {
        // SAFETY: the caller's contract; a kernel was chosen for this processor.
        unsafe {
            match &self.method {
                Implementation::Kernel(kernel, _) => kernel(left, right, out, len),
                Implementation::Closure { kernel, closure, .. } => {
                    kernel(*closure, left, right, out, len)
                }
                Implementation::User(user, stage) => {
                    let buffers = [left.cast_mut(), right.cast_mut(), out];
                    user.apply(&self.datatype, *stage, buffers, len, scratch);
                }
            }
        }
    }

    /// Computes `right = left op right` on `count` elements as they lie in the user's memory.
    ///
    /// # Safety
    /// The elements at `left` must be readable, and those at `right` writable and apart from them.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    #[inline]
    pub unsafe fn apply_typed(&self, left: *const u8, right: *mut u8, count: u64) {
        let len = (count * self.element) as usize;
        // SAFETY: the caller's contract; only a user's function needs scratch.
        unsafe {
            match (&self.method, self.datatype.dense(count)) {
                _ if count == 0 => {}
                (Implementation::User(user, _), _) => user.call(left, right, count),
                (_, Some(start)) => {
                    let out = right.wrapping_offset(start as isize);
                    self.apply(
                        left.wrapping_offset(start as isize),
                        out,
                        out,
                        len,
                        core::ptr::null_mut(),
                    );
                }
                (_, None) => self.apply_scattered(left, right, len),
            }
        }
    }

    /// Runs a kernel on `len` bytes of data with gaps.
    #[inline(never)]
    unsafe fn apply_scattered(&self, left: *const u8, right: *mut u8, len: usize) {
        let typed =
            |base| Buffer { base, len: len as u64, layout: Some(self.datatype.clone()), start: 0 };
        let mut room = [MaybeUninit::<[u8; PIECE]>::uninit(); 2];
        let pieces =
            Pieces { places: room.each_mut().map(|it| it.as_mut_ptr().cast()), len: PIECE };
        let (left, right) = (typed(left.cast_mut()), typed(right));
        // SAFETY: as for `apply_typed`; a kernel takes any whole number of its primitives.
        unsafe { self.apply_in_pieces([&left, &right], &right, &pieces, core::ptr::null_mut()) }
    }

    /// The size for [`Pieces`].
    pub(crate) fn piece(&self) -> u64 {
        match self.method {
            Implementation::Kernel(..) => PIECE as u64,
            _ => (PIECE as u64).next_multiple_of(self.element.max(1)),
        }
    }

    /// As [`Reduction::apply`], on buffers that may have gaps. The operands are as long as `out`.
    #[inline(never)]
    pub(crate) unsafe fn apply_in_pieces(
        &self,
        operands: [&Buffer; 2],
        out: &Buffer,
        pieces: &Pieces,
        scratch: *mut u8,
    ) {
        let copier = &Copier::default();
        for at in (0..out.len).step_by(pieces.len) {
            let len = pieces.len.min((out.len - at) as usize);
            // SAFETY: the caller's contract, for a range that all three buffers have.
            unsafe {
                let packed = |side: usize| match operands[side] {
                    Buffer { base, layout: None, .. } => base.add(at as usize),
                    Buffer { base, layout: Some(layout), start, .. } => {
                        layout.pack(*base, start + at, pieces.places[side], len, copier);
                        pieces.places[side]
                    }
                };
                let (left, right, result) = (packed(0), packed(1), pieces.places[1]);
                match &out.layout {
                    None => self.apply(left, right, out.base.add(at as usize), len, scratch),
                    Some(layout) => {
                        self.apply(left, right, result, len, scratch);
                        layout.unpack(out.base, out.start + at, result, len, copier);
                    }
                }
            }
        }
    }
}

impl Implementation {
    fn without_kernel(op: &Op, datatype: &Datatype) -> Result<Self, OpError> {
        if let Op::User(user) = op {
            return Ok(Self::User(*user, Stage::of(datatype).ok_or(OpError::TooWide)?));
        }
        Err(op.undefined(datatype.primitive()))
    }
}
