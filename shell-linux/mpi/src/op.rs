//! Reduction operations (MPI 4.1, 6.9).

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;

use rondo_abi::*;
use rondo_core::op::{Op, OpError, Reduction, UserOp};

use crate::datatype::Type;
use crate::frame::*;

pub(crate) enum Operation {
    Predefined(Op),
    /// `MPI_REPLACE` or `MPI_NO_OP`.
    OneSided,
    User {
        function: Function,
        commutative: bool,
    },
}

pub(crate) enum Function {
    Narrow(UserFunction, OnceLock<CxxProxy>),
    Wide(UserFunctionC),
    WithState(UserFunctionX, UserState),
}

/// How MPICH's C++ library has a function called that takes C++ objects.
type CxxProxy =
    unsafe extern "C-unwind" fn(*mut c_void, *mut c_void, i32, DatatypeHandle, UserFunction);

object!(Operation, OpHandle, |handle| {
    Some(Operation::Predefined(match handle {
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
        REPLACE | NO_OP => return Some(Operation::OneSided),
        _ => return None,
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
            _ => return Err(self.refusal(datatype.handle())),
        };
        Ok(Reduction::new(op, datatype.committed()?)?)
    }

    #[inline(always)]
    pub(crate) fn is_users(&self) -> bool {
        matches!(self, Self::User { .. })
    }

    #[cold]
    fn refusal(&self, datatype: DatatypeHandle) -> Error {
        match self {
            Self::OneSided => error!(ERR_OP, "MPI_REPLACE and MPI_NO_OP are not for reductions"),
            _ => {
                error!(ERR_OP, "datatype {datatype} is derived, packed or text: use MPI_Op_create")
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
    const MOST: usize = i32::MAX as usize;
    let (left, right) = (left.cast::<c_void>().cast_mut(), right.cast::<c_void>());
    // SAFETY: both objects are alive, and the buffers hold `count` elements of the type.
    unsafe {
        let datatype = &*ptr::with_exposed_provenance::<Named<Type>>(datatype);
        let handle = datatype.handle();
        match &*ptr::with_exposed_provenance::<Function>(function) {
            Function::Wide(wide) => wide(left, right, &mut (count as i64), &mut { handle }),
            Function::WithState(own, state) => {
                own(left, right, count as i64, handle, state.pointer())
            }
            Function::Narrow(narrow, proxy) => {
                for first in (0..count).step_by(MOST) {
                    let offset = (first as i64).wrapping_mul(datatype.layout.extent()) as isize;
                    let [left, right] = [left, right].map(|base| base.wrapping_byte_offset(offset));
                    let mut count = (count - first).min(MOST as u64) as i32;
                    match proxy.get() {
                        Some(proxy) => proxy(left, right, count, handle, *narrow),
                        None => narrow(left, right, &mut count, &mut { handle }),
                    }
                }
            }
        }
    }
}

fn create(function: Function, commute: i32, op: Out<OpHandle>) -> Result {
    op.set(Operation::User { function, commutative: commute != 0 }.register()?);
    Ok(())
}

pub(crate) fn op_create(function: UserFunction, commute: i32, op: Out<OpHandle>) -> Result {
    create(Function::Narrow(function, OnceLock::new()), commute, op)
}

pub(crate) fn op_create_c(function: UserFunctionC, commute: i32, op: Out<OpHandle>) -> Result {
    create(Function::Wide(function), commute, op)
}

pub(crate) fn op_create_x(
    function: UserFunctionX,
    destructor: Option<DestructorFunction>,
    commute: i32,
    state: *mut c_void,
    op: Out<OpHandle>,
) -> Result {
    create(Function::WithState(function, UserState::new(state, destructor)), commute, op)
}

pub(crate) fn op_set_cxx(op: OpHandle, proxy: *mut c_void) {
    if let Some(Operation::User { function: Function::Narrow(_, slot), .. }) = Operation::table().lookup(op).map(|op| &**op)
        // SAFETY: the C++ library passes its proxy.
        && let Some(proxy) = unsafe { std::mem::transmute::<*mut c_void, Option<CxxProxy>>(proxy) }
    {
        slot.get_or_init(|| proxy);
    }
}

pub(crate) fn op_free(op: Out<OpHandle>) -> Result {
    Operation::free(op)
}

pub(crate) fn op_commutative(op: &Operation, commute: Out<i32>) -> Result {
    commute.set(match op {
        Operation::Predefined(op) => op.is_commutative(),
        Operation::OneSided => false,
        Operation::User { commutative, .. } => *commutative,
    });
    Ok(())
}

pub(crate) fn reduce_local(
    left: *const c_void,
    right: *mut c_void,
    count: u64,
    datatype: &Named<Type>,
    op: &Operation,
) -> Result {
    // SAFETY: the reduction ends with this call.
    let reduction = unsafe { op.on(datatype) }?;
    datatype.check_buffer(left, count, "inbuf")?;
    let bytes = datatype.check_buffer(right, count, "inoutbuf")?;
    ensure!(left != right || bytes == 0, ERR_BUFFER, "inbuf and inoutbuf are both {left:p}");
    // SAFETY: the program has `count` elements in each buffer.
    unsafe { reduction.apply_typed(left.cast(), right.cast(), count) };
    Ok(())
}
