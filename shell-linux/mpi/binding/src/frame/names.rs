//! The standard's constants, as names. Only a front end knows their values.
//!
//! `NAME` is `MPI_NAME` in C, `_2INT` is `MPI_2INT`, and `X_NAME` is `MPIX_NAME`.
#![allow(non_camel_case_types, clippy::upper_case_acronyms)]

/// A set of constants.
pub trait Name: Copy + Eq + Send + Sync + 'static {
    /// Every constant.
    const ALL: &[Self];
    /// Their names, by which a front end looks up their values while it is compiled.
    const NAMES: &[&str];
    /// The names again, each with a space after it. One string costs the library one relocation
    /// when it is loaded, and not one for each name.
    const JOINED: &str;

    /// The position in [`Self::ALL`].
    fn index(self) -> usize;

    /// The name in C.
    fn c_name(self) -> String {
        let name = Self::JOINED.split(' ').nth(self.index()).unwrap_or_default();
        let joint = if name.starts_with('_') || name.starts_with("X_") { "" } else { "_" };
        format!("MPI{joint}{name}")
    }
}

macro_rules! names {
    ($($(#[$about:meta])* $type:ident { $($name:ident)* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $type {
            $($name,)*
        }

        impl Name for $type {
            const ALL: &[Self] = &[$(Self::$name),*];
            const NAMES: &[&str] = &[$(stringify!($name)),*];
            const JOINED: &str = concat!($(stringify!($name), " "),*);

            #[inline(always)]
            fn index(self) -> usize {
                self as usize
            }
        }
    )*};
}

names! {
    /// The integers that bodies take or give.
    Constant {
        PROC_NULL ANY_SOURCE ROOT ANY_TAG UNDEFINED
        MAX_ERROR_STRING MAX_INFO_KEY MAX_INFO_VAL MAX_PORT_NAME MAX_STRINGTAG_LEN
        THREAD_SINGLE THREAD_FUNNELED THREAD_SERIALIZED THREAD_MULTIPLE
        IDENT CONGRUENT SIMILAR UNEQUAL GRAPH CART DIST_GRAPH
        COMM_TYPE_SHARED COMM_TYPE_HW_GUIDED COMM_TYPE_HW_UNGUIDED COMM_TYPE_RESOURCE_GUIDED
        COMBINER_NAMED COMBINER_DUP COMBINER_CONTIGUOUS COMBINER_VECTOR COMBINER_HVECTOR_INTEGER
        COMBINER_HVECTOR COMBINER_INDEXED COMBINER_HINDEXED_INTEGER COMBINER_HINDEXED
        COMBINER_INDEXED_BLOCK COMBINER_STRUCT_INTEGER COMBINER_STRUCT COMBINER_SUBARRAY
        COMBINER_DARRAY COMBINER_F90_REAL COMBINER_F90_COMPLEX COMBINER_F90_INTEGER COMBINER_RESIZED
        COMBINER_HINDEXED_BLOCK COMBINER_VALUE_INDEX
        ORDER_C ORDER_FORTRAN DISTRIBUTE_BLOCK DISTRIBUTE_CYCLIC DISTRIBUTE_NONE DISTRIBUTE_DFLT_DARG
        TYPECLASS_REAL TYPECLASS_INTEGER TYPECLASS_COMPLEX X_TYPECLASS_LOGICAL
        MODE_CREATE MODE_RDONLY MODE_WRONLY MODE_RDWR MODE_DELETE_ON_CLOSE MODE_UNIQUE_OPEN MODE_EXCL
        MODE_APPEND MODE_SEQUENTIAL SEEK_SET SEEK_CUR SEEK_END DISPLACEMENT_CURRENT MAX_DATAREP_STRING
        LOCK_EXCLUSIVE LOCK_SHARED MODE_NOCHECK MODE_NOSTORE MODE_NOPUT MODE_NOPRECEDE MODE_NOSUCCEED
        WIN_FLAVOR_CREATE WIN_FLAVOR_ALLOCATE WIN_FLAVOR_DYNAMIC WIN_FLAVOR_SHARED WIN_UNIFIED
        T_VERBOSITY_USER_BASIC T_VERBOSITY_TUNER_BASIC T_BIND_NO_OBJECT T_SCOPE_CONSTANT T_SCOPE_ALL_EQ
        T_PVAR_CLASS_LEVEL T_PVAR_CLASS_HIGHWATERMARK T_PVAR_CLASS_COUNTER T_PVAR_CLASS_AGGREGATE
        T_PVAR_CLASS_TIMER T_CB_REQUIRE_NONE T_CB_REQUIRE_MPI_RESTRICTED T_CB_REQUIRE_THREAD_SAFE
        T_CB_REQUIRE_ASYNC_SIGNAL_SAFE T_SOURCE_ORDERED
    }
    /// The predefined communicators.
    Comms { COMM_WORLD COMM_SELF }
    /// The predefined datatypes. One that has two names is here under the first.
    // As wide as an object's number, so that an `Id` is a pair that stays in registers. So are requests.
    #[repr(u32)]
    Datatypes {
        BYTE PACKED LB UB CHAR SIGNED_CHAR UNSIGNED_CHAR WCHAR SHORT UNSIGNED_SHORT INT UNSIGNED LONG
        UNSIGNED_LONG LONG_LONG_INT UNSIGNED_LONG_LONG FLOAT DOUBLE LONG_DOUBLE INT8_T INT16_T INT32_T
        INT64_T UINT8_T UINT16_T UINT32_T UINT64_T C_BOOL C_COMPLEX C_DOUBLE_COMPLEX
        C_LONG_DOUBLE_COMPLEX AINT OFFSET COUNT CXX_BOOL CXX_FLOAT_COMPLEX CXX_DOUBLE_COMPLEX
        CXX_LONG_DOUBLE_COMPLEX CHARACTER LOGICAL INTEGER REAL DOUBLE_PRECISION COMPLEX DOUBLE_COMPLEX
        LOGICAL1 LOGICAL2 LOGICAL4 LOGICAL8 LOGICAL16 INTEGER1 INTEGER2 INTEGER4 INTEGER8 INTEGER16
        REAL2 REAL4 REAL8 REAL16 COMPLEX4 COMPLEX8 COMPLEX16 COMPLEX32 FLOAT_INT DOUBLE_INT LONG_INT
        SHORT_INT LONG_DOUBLE_INT _2INT _2INTEGER _2REAL _2DOUBLE_PRECISION X_C_FLOAT16 X_BFLOAT16
    }
    /// The predefined error handlers. The last is the one that the C++ classes of MPI 2 set.
    Errhandlers { ERRORS_ARE_FATAL ERRORS_RETURN ERRORS_ABORT ERRORS_THROW_EXCEPTIONS }
    /// No file is predefined.
    Files {}
    /// The predefined group.
    Groups { GROUP_EMPTY }
    /// The predefined info object.
    Infos { INFO_ENV }
    /// The predefined attribute keys.
    Keyvals {
        TAG_UB HOST IO WTIME_IS_GLOBAL UNIVERSE_SIZE LASTUSEDCODE APPNUM
        WIN_BASE WIN_SIZE WIN_DISP_UNIT WIN_CREATE_FLAVOR WIN_MODEL
    }
    /// The message from `MPI_PROC_NULL`.
    Messages { MESSAGE_NO_PROC }
    /// The predefined operations.
    Ops { MAX MIN SUM PROD LAND BAND LOR BOR LXOR BXOR MINLOC MAXLOC REPLACE NO_OP }
    /// A receive from `MPI_PROC_NULL`, which is born complete. Programs have no name for it.
    #[repr(u32)]
    Requests { REQUEST_NO_PROC }
    /// No session is predefined.
    Sessions {}
    /// No window is predefined.
    Wins {}
}

macro_rules! classes {
    ($($name:ident $meaning:literal,)*) => {
        names! {
            /// The predefined error classes.
            Class { $($name)* }
        }

        impl Class {
            pub(crate) fn meaning(self) -> &'static str {
                concat!($($meaning, "\n"),*).lines().nth(self.index()).unwrap_or_default()
            }

            /// Whether it is one of `MPI_T`'s, whose codes are their classes in every ABI.
            pub(crate) fn is_of_tools(self) -> bool {
                self.c_name().starts_with("MPI_T_")
            }
        }
    };
}

classes! {
    SUCCESS "no error",
    ERR_BUFFER "bad buffer",
    ERR_COUNT "bad count",
    ERR_TYPE "bad datatype",
    ERR_TAG "bad tag",
    ERR_COMM "bad communicator",
    ERR_RANK "bad rank",
    ERR_ROOT "bad root",
    ERR_GROUP "bad group",
    ERR_OP "bad operation",
    ERR_TOPOLOGY "bad topology",
    ERR_DIMS "bad dimensions",
    ERR_ARG "bad argument",
    ERR_UNKNOWN "unknown error",
    ERR_TRUNCATE "the message was longer than the buffer",
    ERR_OTHER "an error of no other class",
    ERR_INTERN "a fault inside the library",
    ERR_IN_STATUS "the error is in the statuses",
    ERR_PENDING "the request has not finished",
    ERR_REQUEST "bad request",
    ERR_ACCESS "no permission for the file",
    ERR_AMODE "bad access mode",
    ERR_BAD_FILE "bad file name",
    ERR_CONVERSION "a data conversion failed",
    ERR_DUP_DATAREP "the data representation exists already",
    ERR_FILE_EXISTS "the file exists already",
    ERR_FILE_IN_USE "the file is open elsewhere",
    ERR_FILE "bad file handle",
    ERR_INFO "bad info object",
    ERR_INFO_KEY "bad info key",
    ERR_INFO_VALUE "bad info value",
    ERR_INFO_NOKEY "no such info key",
    ERR_IO "input or output failed",
    ERR_NAME "no such service name",
    ERR_NO_MEM "out of memory",
    ERR_NOT_SAME "the ranks disagree about a collective call",
    ERR_NO_SPACE "no space for the file",
    ERR_NO_SUCH_FILE "no such file",
    ERR_PORT "bad port name",
    ERR_QUOTA "over the quota",
    ERR_READ_ONLY "the file is read-only",
    ERR_SERVICE "bad service name",
    ERR_SPAWN "processes could not be started",
    ERR_UNSUPPORTED_DATAREP "unsupported data representation",
    ERR_UNSUPPORTED_OPERATION "unsupported operation",
    ERR_WIN "bad window",
    ERR_BASE "bad base address",
    ERR_LOCKTYPE "bad lock type",
    ERR_KEYVAL "bad attribute key",
    ERR_RMA_CONFLICT "accesses to a window conflict",
    ERR_RMA_SYNC "window calls are out of order",
    ERR_SIZE "bad size",
    ERR_DISP "bad displacement",
    ERR_ASSERT "bad assertion",
    ERR_RMA_RANGE "the target is outside the window",
    ERR_RMA_ATTACH "the memory cannot be attached",
    ERR_RMA_SHARED "the memory cannot be shared",
    ERR_RMA_FLAVOR "the wrong flavor of window",
    T_ERR_MEMORY "the tool interface is out of memory",
    T_ERR_NOT_INITIALIZED "the tool interface has not been started",
    T_ERR_CANNOT_INIT "the tool interface cannot be started",
    T_ERR_INVALID_INDEX "bad variable index",
    T_ERR_INVALID_ITEM "bad enumeration item",
    T_ERR_INVALID_HANDLE "bad tool handle",
    T_ERR_OUT_OF_HANDLES "out of tool handles",
    T_ERR_OUT_OF_SESSIONS "out of tool sessions",
    T_ERR_INVALID_SESSION "bad tool session",
    T_ERR_CVAR_SET_NOT_NOW "the variable cannot be set now",
    T_ERR_CVAR_SET_NEVER "the variable can never be set",
    T_ERR_PVAR_NO_STARTSTOP "the variable cannot be started or stopped",
    T_ERR_PVAR_NO_WRITE "the variable cannot be written",
    T_ERR_PVAR_NO_ATOMIC "the variable cannot be read and reset at once",
    T_ERR_INVALID_NAME "no such variable",
    T_ERR_INVALID "bad use of the tool interface",
    ERR_SESSION "bad session",
    ERR_PROC_ABORTED "a peer has aborted",
    ERR_VALUE_TOO_LARGE "the value does not fit",
    T_ERR_NOT_SUPPORTED "the tool interface does not support this",
    T_ERR_NOT_ACCESSIBLE "the variable cannot be reached",
    ERR_ERRHANDLER "bad error handler",
    ERR_ABI "the ABI does not match",
    X_ERR_PROC_FAILED "a process has failed",
    X_ERR_PROC_FAILED_PENDING "a process that might have sent the message has failed",
    X_ERR_REVOKED "the communicator has been revoked",
}
