//! Reduction operations (MPI 4.1, 6.9).

use std::ffi::c_void;
use std::ptr;

use rondo_core::op::{Op, OpError, Reduction, UserOp};

use crate::datatype::Type;
use crate::frame::names::Ops::*;
use crate::frame::*;

pub enum Operation {
    Predefined(Op),
    /// This and the next are only for windows.
    Replace,
    NoOp,
    User {
        function: Function,
        commutative: bool,
    },
}

pub struct Function {
    callback: UserFunction,
    /// The largest count that it can be given.
    most: u64,
    state: UserState,
}

object!(Operation, Ops, |name| {
    Some(Operation::Predefined(match name {
        MAX => Op::Max,
        MIN => Op::Min,
        SUM => Op::Sum,
        PROD => Op::Prod,
        LAND => Op::LogicalAnd,
        LOR => Op::LogicalOr,
        LXOR => Op::LogicalXor,
        BAND => Op::BitAnd,
        BOR => Op::BitOr,
        BXOR => Op::BitXor,
        MAXLOC => Op::MaxLoc,
        MINLOC => Op::MinLoc,
        REPLACE => return Some(Operation::Replace),
        NO_OP => return Some(Operation::NoOp),
    }))
});

impl Operation {
    /// The operation on elements of `datatype`.
    ///
    /// # Safety
    /// If the operation is the program's own, both objects must outlive the reduction's last use.
    #[inline(always)]
    pub(crate) unsafe fn on(&self, datatype: &Named<Type>) -> Result<Reduction> {
        let op = match self {
            Self::Predefined(op) if datatype.is_operand => op,
            Self::User { function, commutative } => {
                let state = [
                    ptr::from_ref(function).expose_provenance(),
                    ptr::from_ref(datatype).expose_provenance(),
                ];
                // SAFETY: the caller keeps the state alive, and the program vouches for its function.
                &Op::User(unsafe { UserOp::new(call, state, *commutative) })
            }
            _ => return Err(self.refusal()),
        };
        Ok(Reduction::new(op, datatype.committed()?)?)
    }

    #[inline(always)]
    pub(crate) fn is_users(&self) -> bool {
        matches!(self, Self::User { .. })
    }

    #[cold]
    fn refusal(&self) -> Error {
        match self {
            Self::Replace | Self::NoOp => {
                error!(ERR_OP, "MPI_REPLACE and MPI_NO_OP are not for reductions")
            }
            _ => {
                error!(ERR_OP, "datatype is derived, packed or text: use MPI_Op_create")
            }
        }
    }
}

impl From<OpError> for Error {
    #[cold]
    fn from(error: OpError) -> Self {
        Self::new(ERR_OP, || error)
    }
}

/// The core's callback, for the state that [`Operation::on`] gives it.
unsafe fn call([function, datatype]: [usize; 2], left: *const u8, right: *mut u8, count: u64) {
    let (left, right) = (left.cast::<c_void>().cast_mut(), right.cast::<c_void>());
    // SAFETY: both objects are alive, and the buffers hold `count` elements of the type.
    unsafe {
        let datatype = &*ptr::with_exposed_provenance::<Named<Type>>(datatype);
        let Function { callback, most, state } = &*ptr::with_exposed_provenance(function);
        for first in (0..count).step_by(*most as usize) {
            let offset = (first as i64).wrapping_mul(datatype.layout.extent()) as isize;
            let [input, inout] = [left, right].map(|base| base.wrapping_byte_offset(offset));
            let (count, datatype) = ((count - first).min(*most), datatype.handle());
            callback.call(Operands { input, inout, count, datatype, state: state.pointer() });
        }
    }
}

/// The largest count of a function, and of its large-count twin.
pub const NARROW: u64 = i32::MAX as u64;
pub const WIDE: u64 = i64::MAX as u64;

fn register(function: Function, commutative: bool, op: Out<OpHandle>) -> Result {
    op.set(Operation::User { function, commutative }.register()?);
    Ok(())
}

pub fn create(most: u64, callback: UserFunction, commute: bool, op: Out<OpHandle>) -> Result {
    register(Function { callback, most, state: UserState::default() }, commute, op)
}

pub fn op_create_x(
    callback: UserFunction,
    destructor: Option<DestructorFunction>,
    commute: bool,
    state: *mut c_void,
    op: Out<OpHandle>,
) -> Result {
    register(
        Function { callback, most: WIDE, state: UserState::new(state, destructor) },
        commute,
        op,
    )
}

pub fn op_set_cxx(op: OpHandle, proxy: *mut c_void) {
    if let Some(Operation::User { function, .. }) = Operation::table().lookup(op).map(|op| &**op) {
        function.callback.set_proxy(proxy);
    }
}

pub fn op_free(op: Out<OpHandle>) -> Result {
    Operation::free(op)
}

pub fn op_commutative(op: &Operation, commute: Out<bool>) -> Result {
    commute.set(match op {
        Operation::Predefined(op) => op.is_commutative(),
        Operation::Replace | Operation::NoOp => false,
        Operation::User { commutative, .. } => *commutative,
    });
    Ok(())
}

pub fn reduce_local(
    left: Choice,
    right: Choice,
    count: u64,
    datatype: &Named<Type>,
    op: &Operation,
) -> Result {
    // SAFETY: the reduction ends with this call.
    let reduction = unsafe { op.on(datatype) }?;
    datatype.check_buffer(left, count, "inbuf")?;
    let bytes = datatype.check_buffer(right, count, "inoutbuf")?;
    let (left, right) = (left.address, right.address);
    ensure!(left != right || bytes == 0, ERR_BUFFER, "inbuf and inoutbuf are both {left:p}");
    // SAFETY: the program has `count` elements in each buffer.
    unsafe { reduction.apply_typed(left.cast(), right.cast(), count) };
    Ok(())
}
