//! The atomic operations (MPI 4.1, 12.3.4).

use core::mem::{ManuallyDrop, MaybeUninit};
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicU32, AtomicU64};

use super::gate::Gate;
use crate::Error;
use crate::copy::Copier;
use crate::datatype::{Datatype, Primitive, Runs};
use crate::error::WindowError;
use crate::op::{Kernel, Op};

/// The size of the largest predefined type.
pub(crate) const LARGEST_ELEMENT: usize = 32;

/// What an accumulate does to each element of its target.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    method: Method,
    primitive: Primitive,
    element: u8,
}

#[derive(Clone, Copy, Debug)]
enum Method {
    /// With the operation's place in [`Op::PREDEFINED`].
    Reduce(Kernel, u8),
    Replace,
    NoOp,
    /// Its operand is the new value, and then the one to compare with.
    CompareAndSwap,
}

const REPLACE: u8 = Op::PREDEFINED.len() as u8;
const NO_OP: u8 = REPLACE + 1;
const COMPARE_AND_SWAP: u8 = REPLACE + 2;

impl Update {
    #[inline(always)]
    fn of(method: Method, primitive: Primitive) -> Self {
        // A predefined type has nothing to drop, which the compiler cannot see.
        let element = ManuallyDrop::new(Datatype::of(primitive)).size() as u8;
        Self { method, primitive, element }
    }

    /// Any will do for a type without data.
    #[inline(always)]
    fn primitive_of(datatype: &Datatype) -> Result<Primitive, Error> {
        match datatype.primitive() {
            _ if datatype.size() == 0 => Ok(Primitive::Byte),
            primitive => primitive.ok_or(WindowError::Type.into()),
        }
    }

    /// A predefined operation on a target of this type.
    #[inline(always)]
    pub fn reduce(op: &Op, target: &Datatype) -> Result<Self, Error> {
        let primitive = Self::primitive_of(target)?;
        match op {
            Op::User(_) => Err(WindowError::UserOp.into()),
            _ if target.size() == 0 => Self::replace(target),
            _ => {
                let (kernel, place) = op.kernel(primitive)?;
                Ok(Self::of(Method::Reduce(kernel, place), primitive))
            }
        }
    }

    /// `MPI_REPLACE`.
    #[inline(always)]
    pub fn replace(target: &Datatype) -> Result<Self, Error> {
        Ok(Self::of(Method::Replace, Self::primitive_of(target)?))
    }

    /// `MPI_NO_OP`.
    #[inline(always)]
    pub fn no_op(target: &Datatype) -> Result<Self, Error> {
        Ok(Self::of(Method::NoOp, Self::primitive_of(target)?))
    }

    /// For the types whose values are equal only if their bits are.
    pub(crate) fn compare_and_swap(target: &Datatype) -> Result<Self, Error> {
        let primitive = Self::primitive_of(target)?;
        let takes = |op: Op| op.kernel(primitive).is_ok();
        if target.size() != primitive.size() || !takes(Op::BitAnd) && !takes(Op::LogicalAnd) {
            return Err(WindowError::Type.into());
        }
        Ok(Self::of(Method::CompareAndSwap, primitive))
    }

    /// Refuses the type of an origin or a result unless it consists of the target's elements.
    #[inline(always)]
    pub fn check(&self, datatype: &Datatype) -> Result<(), Error> {
        match datatype.primitive() {
            Some(primitive) if primitive == self.primitive => Ok(()),
            Some(primitive) if primitive.plain() == self.primitive.plain() => Ok(()),
            _ if datatype.size() == 0 => Ok(()),
            _ => Err(WindowError::Type.into()),
        }
    }

    /// The two bytes that name it in a packet.
    #[inline(always)]
    pub(super) fn emit(&self) -> [u8; 2] {
        let method = match self.method {
            Method::Reduce(_, place) => place,
            Method::Replace => REPLACE,
            Method::NoOp => NO_OP,
            Method::CompareAndSwap => COMPARE_AND_SWAP,
        };
        [method, self.primitive as u8]
    }

    #[inline(always)]
    pub(super) fn parse([method, primitive]: [u8; 2]) -> Option<Self> {
        let primitive = *Primitive::ALL.get(usize::from(primitive))?;
        let method = match method {
            REPLACE => Method::Replace,
            NO_OP => Method::NoOp,
            COMPARE_AND_SWAP => Method::CompareAndSwap,
            _ => {
                let op = Op::PREDEFINED.get(usize::from(method))?;
                Method::Reduce(op.kernel(primitive).ok()?.0, method)
            }
        };
        Some(Self::of(method, primitive)).filter(|update| update.element != 0)
    }

    /// The packed size of an element.
    #[inline(always)]
    pub(crate) fn element(&self) -> u64 {
        self.element.into()
    }

    /// How many bytes of operand there are for each byte of the target.
    #[inline(always)]
    pub(crate) fn operands(&self) -> u64 {
        match self.method {
            Method::NoOp => 0,
            Method::Reduce(..) | Method::Replace => 1,
            Method::CompareAndSwap => 2,
        }
    }

    /// The type of the one element that has a gap inside, if that is this one's. A run of it is one
    /// element, and reaches as far as the type does.
    #[inline(always)]
    pub(crate) fn gapped(&self) -> Option<Datatype> {
        (self.primitive == Primitive::ShortInt).then(|| Datatype::of(self.primitive))
    }

    /// Whether it can be applied to runs of this length.
    pub(super) fn takes(&self, len: u64) -> bool {
        match self.method {
            Method::CompareAndSwap => len == self.element(),
            _ if self.gapped().is_some() => len == self.element(),
            _ => len.is_multiple_of(self.element()),
        }
    }
}

/// Applies updates to one part.
pub(crate) struct Applier<'a, P> {
    pub gate: &'a Gate,
    /// This rank's place among the window's ranks on the node.
    pub place: u32,
    pub copier: &'a Copier,
    /// Passes the time while another rank updates the part.
    pub pause: P,
}

/// Updates an aligned word of the target with one atomic instruction, or a loop around one.
macro_rules! update_word {
    ($atomic:ty, $word:ty, $update:expr, $at:expr, $operand:expr, $result:expr) => {{
        use Primitive::{I32, I64, Long, U32, U64, UnsignedLong};
        const SUM: u8 = Op::Sum.place();
        let (target, operand) = (<$atomic>::from_ptr($at.cast()), $operand.cast::<$word>());
        let before = match ($update.method, $update.primitive) {
            (Method::Reduce(_, SUM), I32 | U32 | I64 | U64 | Long | UnsignedLong) => {
                target.fetch_add(operand.read_unaligned(), SeqCst)
            }
            (Method::Reduce(kernel, _), _) => {
                let mut before = target.load(SeqCst);
                loop {
                    let mut after = before;
                    let place = (&raw mut after).cast::<u8>();
                    kernel(operand.cast(), place, place, size_of::<$word>());
                    match target.compare_exchange(before, after, SeqCst, SeqCst) {
                        Ok(_) => break before,
                        Err(other) => before = other,
                    }
                }
            }
            (Method::Replace, _) => target.swap(operand.read_unaligned(), SeqCst),
            (Method::NoOp, _) => target.load(SeqCst),
            (Method::CompareAndSwap, _) => {
                let [new, expected] = operand.cast::<[$word; 2]>().read_unaligned();
                let (Ok(before) | Err(before)) =
                    target.compare_exchange(expected, new, SeqCst, SeqCst);
                before
            }
        };
        if let Some(result) = $result {
            result.cast::<$word>().write_unaligned(before);
        }
    }};
}

/// Says whether the gate has let it.
#[inline(always)]
unsafe fn apply_word(
    (gate, place): (&Gate, u32),
    update: &Update,
    at: *mut u8,
    operand: *const u8,
    result: Option<*mut u8>,
) -> bool {
    // SAFETY: as for `Applier::apply`, and the word is aligned.
    gate.visit(
        place,
        #[inline(always)]
        || unsafe {
            match update.element {
                4 => update_word!(AtomicU32, u32, update, at, operand, result),
                _ => update_word!(AtomicU64, u64, update, at, operand, result),
            }
        },
    )
}

impl<P: Fn()> Applier<'_, P> {
    /// Updates the `runs` that lie from `base` on, and packs what they held into `result`.
    ///
    /// # Safety
    /// The update [takes](Update::takes) the runs, which are writable. The operand is readable and
    /// the result writable for as many packed bytes.
    #[inline(always)]
    pub(crate) unsafe fn apply(
        &self,
        update: &Update,
        (base, runs): (*mut u8, Runs),
        operand: *const u8,
        result: Option<*mut u8>,
    ) {
        let at = base.wrapping_offset(runs.offset as isize);
        let is_word = matches!(update.element, 4 | 8)
            && (runs.count, runs.len) == (1, update.element())
            && at.addr() & (usize::from(update.element) - 1) == 0;
        // SAFETY: the caller's contract, and a word is aligned.
        unsafe {
            if !(is_word && apply_word((self.gate, self.place), update, at, operand, result)) {
                self.apply_held(update, (base, runs), operand, result, is_word)
            }
        }
    }

    #[inline(never)]
    unsafe fn apply_held(
        &self,
        update: &Update,
        (base, runs): (*mut u8, Runs),
        operand: *const u8,
        result: Option<*mut u8>,
        is_word: bool,
    ) {
        let (len, gapped) = (runs.len as usize, update.gapped());
        // SAFETY: as for `apply`. An element is packed before it is read.
        let each = |(index, offset): (usize, i64)| unsafe {
            let at = base.wrapping_offset(offset as isize);
            let operand = operand.wrapping_add(index * len * update.operands() as usize);
            let result = result.map(|result| result.add(index * len));
            let Some(layout) = &gapped else {
                return self.apply_packed(update.method, at, operand, result, len);
            };
            let mut packed = MaybeUninit::<[u8; LARGEST_ELEMENT]>::uninit();
            let packed = packed.as_mut_ptr().cast();
            layout.pack(at, 0, packed, len, self.copier);
            self.apply_packed(update.method, packed, operand, result, len);
            layout.unpack(at, 0, packed, len, self.copier);
        };
        self.gate.hold(is_word, &self.pause, || runs.offsets().enumerate().for_each(each));
    }

    #[inline(always)]
    unsafe fn apply_packed(
        &self,
        method: Method,
        at: *mut u8,
        operand: *const u8,
        result: Option<*mut u8>,
        len: usize,
    ) {
        // SAFETY: as for `apply`, for one run.
        unsafe {
            if let Some(result) = result {
                self.copier.copy(result, at, len);
            }
            let bytes = |start: *const u8| core::slice::from_raw_parts(start, len);
            match method {
                Method::Reduce(kernel, _) => kernel(operand, at, at, len),
                Method::CompareAndSwap if bytes(at) != bytes(operand.add(len)) => {}
                Method::Replace | Method::CompareAndSwap => self.copier.copy(at, operand, len),
                Method::NoOp => {}
            }
        }
    }
}
