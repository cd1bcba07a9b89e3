//! The functions that a program hands to the library. A C++ exception may leave any of them.
//!
//! The table's `MPI_User_function_c *` is `Option<UserFunctionC>`, and so on.

use std::ffi::c_void;

use crate::{CommHandle, DatatypeHandle, Status};

type Opaque = *mut c_void;

macro_rules! callbacks {
    ($($name:ident $c:literal ($($parameter:tt)*) $(-> $result:ty)?;)*) => {$(
        #[doc = concat!("`", $c, "`")]
        pub type $name = unsafe extern "C-unwind" fn($($parameter)*) $(-> $result)?;
    )*};
}

callbacks! {
    CommErrhandlerFunction "MPI_Comm_errhandler_function" (*mut CommHandle, *mut i32, ...);
    CommErrhandlerFunctionX "MPIX_Comm_errhandler_function_x" (CommHandle, i32, Opaque);
    CopyFunction "MPI_Copy_function" (u32, i32, Opaque, Opaque, *mut Opaque, *mut i32) -> i32;
    DeleteFunction "MPI_Delete_function" (u32, i32, Opaque, Opaque) -> i32;
    DestructorFunction "MPIX_Destructor_function" (Opaque);
    GrequestCancelFunction "MPI_Grequest_cancel_function" (Opaque, i32) -> i32;
    GrequestFreeFunction "MPI_Grequest_free_function" (Opaque) -> i32;
    GrequestQueryFunction "MPI_Grequest_query_function" (Opaque, *mut Status) -> i32;
    UserFunction "MPI_User_function" (Opaque, Opaque, *mut i32, *mut DatatypeHandle);
    UserFunctionC "MPI_User_function_c" (Opaque, Opaque, *mut i64, *mut DatatypeHandle);
    UserFunctionX "MPIX_User_function_x" (Opaque, Opaque, i64, DatatypeHandle, Opaque);
}

/// `MPI_Comm_copy_attr_function`
pub type CommCopyAttrFunction = CopyFunction;
/// `MPI_Comm_delete_attr_function`
pub type CommDeleteAttrFunction = DeleteFunction;
/// `MPI_Type_copy_attr_function`
pub type TypeCopyAttrFunction = CopyFunction;
/// `MPI_Type_delete_attr_function`
pub type TypeDeleteAttrFunction = DeleteFunction;
