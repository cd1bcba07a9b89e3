//! Users' functions, and the one place where three buffers fall back on their two.

use crate::copy::Copier;
use crate::datatype::Datatype;

/// Computes `right = left op right` on `count` unpacked elements. It is given its [`UserOp`]'s
/// state, and buffers that are aligned and apart.
pub type Callback = unsafe fn(state: [usize; 2], left: *const u8, right: *mut u8, count: u64);

/// An operation that exists only in the two-buffer form, as MPI's user functions do.
#[derive(Clone, Copy, Debug)]
pub struct UserOp {
    callback: Callback,
    state: [usize; 2],
    pub(super) commutative: bool,
}

impl UserOp {
    /// `state` is held by value, so a reduction outlives the handles that it was made from. A C
    /// library keeps the user's function and the datatype's handle there.
    ///
    /// # Safety
    /// For as long as the operation or a reduction made from it is used, it must be sound to call
    /// `callback` with `state`, from any thread, on elements of the type that it is used with.
    pub const unsafe fn new(callback: Callback, state: [usize; 2], commutative: bool) -> Self {
        Self { callback, state, commutative }
    }

    /// # Safety
    /// Both buffers hold `count` unpacked elements, and are apart.
    pub(super) unsafe fn call(&self, left: *const u8, right: *mut u8, count: u64) {
        // SAFETY: the contracts of this function and of `new`.
        unsafe { (self.callback)(self.state, left, right, count) }
    }

    /// Computes `out = left op right` on packed bytes.
    ///
    /// The function overwrites its right operand, so `right` is first brought to `out`, and `left`
    /// is moved aside if it lies there. Otherwise an operand is copied only if it is not as the
    /// function expects it: unpacked and aligned.
    ///
    /// # Safety
    /// As for [`super::Reduction::apply`], and `stage` is that of `datatype`.
    pub(super) unsafe fn apply(
        &self,
        datatype: &Datatype,
        stage: Stage,
        [left, right, out]: [*mut u8; 3],
        len: usize,
        scratch: *mut u8,
    ) {
        let (size, copier) = (datatype.size() as usize, &Copier::default());
        let Some(count) = len.checked_div(size) else { return };
        let in_situ = |packed: *mut u8| {
            let base = packed.wrapping_offset(-datatype.dense(u64::MAX)? as isize);
            base.addr().is_multiple_of(alignment(datatype)).then_some(base)
        };
        let (own_left, own_out) = (in_situ(left).filter(|_| left != out), in_situ(out));
        let copies = own_left.is_none() || own_out.is_none() || right != out;
        let step = if copies { stage.count } else { usize::MAX };
        let staged =
            |half: usize| scratch.wrapping_add(half * stage.len).wrapping_offset(stage.base);

        for first in (0..count).step_by(step) {
            let count = step.min(count - first);
            let (at, len) = (first * size, count * size);
            // SAFETY: each piece lies within the three buffers, and fits in half of the scratch.
            unsafe {
                let unpacked = |packed: *mut u8, base| {
                    datatype.unpack(base, 0, packed.add(at), len, copier);
                    base
                };
                let a = own_left.map_or_else(|| unpacked(left, staged(0)), |a| a.wrapping_add(at));
                let b = match own_out {
                    Some(b) if right == out => b.wrapping_add(at),
                    Some(b) => unpacked(right, b.wrapping_add(at)),
                    None => unpacked(right, staged(1)),
                };
                self.call(a, b, count as u64);
                if own_out.is_none() {
                    datatype.pack(b, 0, out.add(at), len, copier);
                }
            }
        }
    }
}

/// What a function may assume of its buffers. A struct is often described as so many bytes, so this
/// is as much as any C type of that extent could need.
fn alignment(datatype: &Datatype) -> usize {
    datatype.alignment().max(1 << datatype.extent().trailing_zeros().min(4))
}

/// Room for one operand's piece, unpacked. The scratch holds two.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stage {
    /// The elements in a piece.
    count: usize,
    /// The buffer's base, from the start of the room.
    base: isize,
    /// The size of the room.
    pub len: usize,
}

impl Stage {
    /// Both operands' pieces stay in the first-level cache.
    const PIECE: u64 = 8 << 10;
    const ALIGNMENT: i128 = 64;

    /// The room covers the elements' bounds as well as their data, because a function may assign
    /// whole structs, padding included.
    pub(super) fn of(datatype: &Datatype) -> Option<Self> {
        let (lb, extent, data) = (datatype.lb(), datatype.extent(), datatype.true_lb());
        let count = (Self::PIECE / extent.unsigned_abs().max(datatype.size()).max(1)).max(1);
        let edges = [lb, lb + extent, data, data + datatype.true_extent()].map(i128::from);
        let last = i128::from(count - 1) * i128::from(extent);
        let low = (edges.into_iter().min()? + last.min(0)) & -Self::ALIGNMENT;
        let high =
            (edges.into_iter().max()? + last.max(0) + Self::ALIGNMENT - 1) & -Self::ALIGNMENT;
        let len = (high - low < 1 << 61).then_some((high - low) as usize)?;
        Some(Self { count: count as usize, base: -low as isize, len })
    }
}
