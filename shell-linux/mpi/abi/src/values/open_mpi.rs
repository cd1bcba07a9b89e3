//! The ABI of Open MPI 4.1 and 5.0. A handle's value here is its integer in Fortran.

use super::Values;

pub(super) const VALUES: Values = Values {
    in_place: 1,
    buffer_automatic: 4,
    status_ignore: 0,
    weights: Some((2, 3)),
    all_handles: Some(usize::MAX),
    handles: groups! {
        "MPI_Comm" {
            COMM_NULL = 2, COMM_WORLD = 0, COMM_SELF = 1,
        }
        "MPI_Group" {
            GROUP_NULL = 0, GROUP_EMPTY = 1,
        }
        "MPI_Datatype" {
            DATATYPE_NULL = 0, BYTE = 1, PACKED = 2, LB = 4, UB = 3, CHAR = 34, SIGNED_CHAR = 36,
            UNSIGNED_CHAR = 35, WCHAR = 33, SHORT = 37, UNSIGNED_SHORT = 38, INT = 39,
            UNSIGNED = 40, LONG = 41, UNSIGNED_LONG = 42, LONG_LONG_INT = 43, LONG_LONG = 43,
            UNSIGNED_LONG_LONG = 44, FLOAT = 45, DOUBLE = 46, LONG_DOUBLE = 47, INT8_T = 58,
            INT16_T = 60, INT32_T = 62, INT64_T = 64, UINT8_T = 59, UINT16_T = 61, UINT32_T = 63,
            UINT64_T = 65, C_BOOL = 68, C_COMPLEX = 69, C_FLOAT_COMPLEX = 69, C_DOUBLE_COMPLEX = 70,
            C_LONG_DOUBLE_COMPLEX = 71, AINT = 66, OFFSET = 67, COUNT = 72, CXX_BOOL = 54,
            CXX_FLOAT_COMPLEX = 55, CXX_DOUBLE_COMPLEX = 56, CXX_LONG_DOUBLE_COMPLEX = 57,
            CHARACTER = 5, LOGICAL = 6, INTEGER = 7, REAL = 13, DOUBLE_PRECISION = 17, COMPLEX = 18,
            DOUBLE_COMPLEX = 22, LOGICAL1 = 29, LOGICAL2 = 30, LOGICAL4 = 31, LOGICAL8 = 32,
            INTEGER1 = 8, INTEGER2 = 9, INTEGER4 = 10, INTEGER8 = 11, INTEGER16 = 12, REAL2 = 28,
            REAL4 = 14, REAL8 = 15, REAL16 = 16, COMPLEX4 = 73, COMPLEX8 = 19, COMPLEX16 = 20,
            COMPLEX32 = 21, FLOAT_INT = 48, DOUBLE_INT = 49, LONG_INT = 51, SHORT_INT = 53,
            LONG_DOUBLE_INT = 50, _2INT = 52, _2INTEGER = 25, _2REAL = 23, _2DOUBLE_PRECISION = 24,
            X_C_FLOAT16 = 74,
        }
        "MPI_Op" {
            OP_NULL = 0, MAX = 1, MIN = 2, SUM = 3, PROD = 4, LAND = 5, BAND = 6, LOR = 7, BOR = 8,
            LXOR = 9, BXOR = 10, MINLOC = 12, MAXLOC = 11, REPLACE = 13, NO_OP = 14,
        }
        "MPI_Errhandler" {
            ERRHANDLER_NULL = 0, ERRORS_ARE_FATAL = 1, ERRORS_RETURN = 2, ERRORS_ABORT = 3,
        }
        "MPI_Info" {
            INFO_NULL = 0, INFO_ENV = 1,
        }
        "MPI_Request" {
            REQUEST_NULL = 0,
        }
        "MPI_Message" {
            MESSAGE_NULL = 0, MESSAGE_NO_PROC = 1,
        }
        "MPI_Session" {
            SESSION_NULL = 0,
        }
        "MPI_Win" {
            WIN_NULL = 0,
        }
        "MPI_File" {
            FILE_NULL = 0,
        }
        "int" {
            KEYVAL_INVALID = -1, TAG_UB = 0, HOST = 1, IO = 2, WTIME_IS_GLOBAL = 3,
            UNIVERSE_SIZE = 6, LASTUSEDCODE = 5, APPNUM = 4, WIN_BASE = 7, WIN_SIZE = 8,
            WIN_DISP_UNIT = 9, WIN_CREATE_FLAVOR = 10, WIN_MODEL = 11,
        }
    },
    integers: groups! {
        "The version of the standard" {
            VERSION = 3, SUBVERSION = 1,
        }
        "Above every error code but a program's own" {
            ERR_LASTCODE = 92,
        }
        "Ranks, tags and counts" {
            PROC_NULL = -2, ANY_SOURCE = -1, ROOT = -4, ANY_TAG = -1, UNDEFINED = -32766,
            BSEND_OVERHEAD = 128,
        }
        "The room that strings need" {
            MAX_DATAREP_STRING = 128, MAX_ERROR_STRING = 256, MAX_INFO_KEY = 36, MAX_INFO_VAL = 256,
            MAX_LIBRARY_VERSION_STRING = 256, MAX_OBJECT_NAME = 64, MAX_PORT_NAME = 1024,
            MAX_PROCESSOR_NAME = 256, MAX_PSET_NAME_LEN = 512, MAX_STRINGTAG_LEN = 1024,
        }
        "Thread levels" {
            THREAD_SINGLE = 0, THREAD_FUNNELED = 1, THREAD_SERIALIZED = 2, THREAD_MULTIPLE = 3,
        }
        "Communicators" {
            IDENT = 0, CONGRUENT = 1, SIMILAR = 2, UNEQUAL = 3, GRAPH = 2, CART = 1, DIST_GRAPH = 3,
            COMM_TYPE_SHARED = 0, COMM_TYPE_HW_GUIDED = 13, COMM_TYPE_HW_UNGUIDED = 12,
        }
        "Datatype constructors" {
            COMBINER_NAMED = 0, COMBINER_DUP = 1, COMBINER_CONTIGUOUS = 2, COMBINER_VECTOR = 3,
            COMBINER_HVECTOR_INTEGER = 4, COMBINER_HVECTOR = 5, COMBINER_INDEXED = 6,
            COMBINER_HINDEXED_INTEGER = 7, COMBINER_HINDEXED = 8, COMBINER_INDEXED_BLOCK = 9,
            COMBINER_STRUCT_INTEGER = 10, COMBINER_STRUCT = 11, COMBINER_SUBARRAY = 12,
            COMBINER_DARRAY = 13, COMBINER_F90_REAL = 14, COMBINER_F90_COMPLEX = 15,
            COMBINER_F90_INTEGER = 16, COMBINER_RESIZED = 17, COMBINER_HINDEXED_BLOCK = 18,
            ORDER_C = 0, ORDER_FORTRAN = 1, DISTRIBUTE_BLOCK = 0, DISTRIBUTE_CYCLIC = 1,
            DISTRIBUTE_NONE = 2, DISTRIBUTE_DFLT_DARG = -1, TYPECLASS_REAL = 2,
            TYPECLASS_INTEGER = 1, TYPECLASS_COMPLEX = 3,
        }
        "A status in Fortran" {
            F_STATUS_SIZE = 6, F_SOURCE = 0, F_TAG = 1, F_ERROR = 2,
        }
        "Windows" {
            LOCK_EXCLUSIVE = 1, LOCK_SHARED = 2, MODE_NOCHECK = 1, MODE_NOSTORE = 8, MODE_NOPUT = 4,
            MODE_NOPRECEDE = 2, MODE_NOSUCCEED = 16, WIN_FLAVOR_CREATE = 1, WIN_FLAVOR_ALLOCATE = 2,
            WIN_FLAVOR_DYNAMIC = 3, WIN_FLAVOR_SHARED = 4, WIN_SEPARATE = 1, WIN_UNIFIED = 0,
        }
        "Files" {
            MODE_CREATE = 1, MODE_RDONLY = 2, MODE_WRONLY = 4, MODE_RDWR = 8,
            MODE_DELETE_ON_CLOSE = 16, MODE_UNIQUE_OPEN = 32, MODE_EXCL = 64, MODE_APPEND = 128,
            MODE_SEQUENTIAL = 256, SEEK_SET = 600, SEEK_CUR = 602, SEEK_END = 604,
            DISPLACEMENT_CURRENT = -54278278,
        }
        "The tool interface" {
            T_VERBOSITY_USER_BASIC = 0, T_VERBOSITY_USER_DETAIL = 1, T_VERBOSITY_USER_ALL = 2,
            T_VERBOSITY_TUNER_BASIC = 3, T_VERBOSITY_TUNER_DETAIL = 4, T_VERBOSITY_TUNER_ALL = 5,
            T_VERBOSITY_MPIDEV_BASIC = 6, T_VERBOSITY_MPIDEV_DETAIL = 7, T_VERBOSITY_MPIDEV_ALL = 8,
            T_BIND_NO_OBJECT = 0, T_BIND_MPI_COMM = 1, T_BIND_MPI_DATATYPE = 2,
            T_BIND_MPI_ERRHANDLER = 3, T_BIND_MPI_FILE = 4, T_BIND_MPI_GROUP = 5, T_BIND_MPI_OP = 6,
            T_BIND_MPI_REQUEST = 7, T_BIND_MPI_WIN = 8, T_BIND_MPI_MESSAGE = 9,
            T_BIND_MPI_INFO = 10, T_SCOPE_CONSTANT = 0, T_SCOPE_READONLY = 1, T_SCOPE_LOCAL = 2,
            T_SCOPE_GROUP = 3, T_SCOPE_GROUP_EQ = 4, T_SCOPE_ALL = 5, T_SCOPE_ALL_EQ = 6,
            T_PVAR_CLASS_STATE = 0, T_PVAR_CLASS_LEVEL = 1, T_PVAR_CLASS_SIZE = 2,
            T_PVAR_CLASS_PERCENTAGE = 3, T_PVAR_CLASS_HIGHWATERMARK = 4,
            T_PVAR_CLASS_LOWWATERMARK = 5, T_PVAR_CLASS_COUNTER = 6, T_PVAR_CLASS_AGGREGATE = 7,
            T_PVAR_CLASS_TIMER = 8, T_PVAR_CLASS_GENERIC = 9,
        }
        "Error classes" {
            SUCCESS = 0, ERR_BUFFER = 1, ERR_COUNT = 2, ERR_TYPE = 3, ERR_TAG = 4, ERR_COMM = 5,
            ERR_RANK = 6, ERR_ROOT = 8, ERR_GROUP = 9, ERR_OP = 10, ERR_TOPOLOGY = 11,
            ERR_DIMS = 12, ERR_ARG = 13, ERR_UNKNOWN = 14, ERR_TRUNCATE = 15, ERR_OTHER = 16,
            ERR_INTERN = 17, ERR_IN_STATUS = 18, ERR_PENDING = 19, ERR_REQUEST = 7, ERR_ACCESS = 20,
            ERR_AMODE = 21, ERR_BAD_FILE = 23, ERR_CONVERSION = 25, ERR_DUP_DATAREP = 27,
            ERR_FILE_EXISTS = 28, ERR_FILE_IN_USE = 29, ERR_FILE = 30, ERR_INFO = 34,
            ERR_INFO_KEY = 31, ERR_INFO_VALUE = 33, ERR_INFO_NOKEY = 32, ERR_IO = 35, ERR_NAME = 38,
            ERR_NO_MEM = 39, ERR_NOT_SAME = 40, ERR_NO_SPACE = 41, ERR_NO_SUCH_FILE = 42,
            ERR_PORT = 43, ERR_QUOTA = 44, ERR_READ_ONLY = 45, ERR_SERVICE = 48, ERR_SPAWN = 50,
            ERR_UNSUPPORTED_DATAREP = 51, ERR_UNSUPPORTED_OPERATION = 52, ERR_WIN = 53,
            ERR_BASE = 24, ERR_LOCKTYPE = 37, ERR_KEYVAL = 36, ERR_RMA_CONFLICT = 46,
            ERR_RMA_SYNC = 47, ERR_SIZE = 49, ERR_DISP = 26, ERR_ASSERT = 22, ERR_RMA_RANGE = 68,
            ERR_RMA_ATTACH = 69, ERR_RMA_SHARED = 71, ERR_RMA_FLAVOR = 70, T_ERR_MEMORY = 54,
            T_ERR_NOT_INITIALIZED = 55, T_ERR_CANNOT_INIT = 56, T_ERR_INVALID_INDEX = 57,
            T_ERR_INVALID_ITEM = 58, T_ERR_INVALID_HANDLE = 59, T_ERR_OUT_OF_HANDLES = 60,
            T_ERR_OUT_OF_SESSIONS = 61, T_ERR_INVALID_SESSION = 62, T_ERR_CVAR_SET_NOT_NOW = 63,
            T_ERR_CVAR_SET_NEVER = 64, T_ERR_PVAR_NO_STARTSTOP = 65, T_ERR_PVAR_NO_WRITE = 66,
            T_ERR_PVAR_NO_ATOMIC = 67, T_ERR_INVALID_NAME = 73, T_ERR_INVALID = 72,
            ERR_SESSION = 78, ERR_PROC_ABORTED = 74, ERR_VALUE_TOO_LARGE = 79,
        }
    },
    private: groups! {
        "Error classes of fault tolerance, which Rondo never raises" {
            X_ERR_PROC_FAILED = 75, X_ERR_PROC_FAILED_PENDING = 76, X_ERR_REVOKED = 77,
        }
        "Handles" {
            LOGICAL16 = 120, X_BFLOAT16 = 122, ERRORS_THROW_EXCEPTIONS = 7,
            REQUEST_NO_PROC = 1,
        }
        "Integers" {
            COMM_TYPE_RESOURCE_GUIDED = 14, COMBINER_VALUE_INDEX = 19, T_ERR_NOT_SUPPORTED = 81,
            T_ERR_NOT_ACCESSIBLE = 82, ERR_ABI = 83, X_TYPECLASS_LOGICAL = 4,
        }
        "The events of the tool interface, which Open MPI 5.0 lacks" {
            T_CB_REQUIRE_NONE = 0, T_CB_REQUIRE_MPI_RESTRICTED = 1, T_CB_REQUIRE_THREAD_SAFE = 2,
            T_CB_REQUIRE_ASYNC_SIGNAL_SAFE = 3, T_SOURCE_ORDERED = 0,
        }
        "Open MPI reports a bad error handler as MPI_ERR_ARG" {
            ERR_ERRHANDLER = 13,
        }
    },
};

/// The object whose address is the predefined handle `name` in C, and the size of that object. An
/// executable copies the object into itself as it is loaded, so the size is part of the ABI.
pub(crate) fn object(c_type: &str, name: &str) -> (String, usize) {
    let size = match c_type {
        "MPI_Op" => 2048,
        "MPI_File" => 1536,
        "MPI_Errhandler" => 1024,
        "MPI_Comm" | "MPI_Datatype" | "MPI_Session" | "MPI_Win" => 512,
        _ => 256,
    };
    let plain = name.trim_start_matches('_').to_lowercase();
    let stem = match name {
        "C_COMPLEX" => "c_float_complex",
        "CXX_FLOAT_COMPLEX" => "cxx_cplex",
        "CXX_DOUBLE_COMPLEX" => "cxx_dblcplex",
        "CXX_LONG_DOUBLE_COMPLEX" => "cxx_ldblcplex",
        "DOUBLE_PRECISION" => "dblprec",
        "COMPLEX" => "cplex",
        "DOUBLE_COMPLEX" => "dblcplex",
        "LONG_DOUBLE_INT" => "longdbl_int",
        "_2DOUBLE_PRECISION" => "2dblprec",
        "X_C_FLOAT16" => "short_float",
        "SESSION_NULL" => "instance_null",
        "LONG_LONG" => "long_long_int",
        _ if matches!(c_type, "MPI_Request" | "MPI_Message") => {
            return (format!("ompi_{plain}"), size);
        }
        _ if c_type == "MPI_Op" && name != "OP_NULL" => &format!("op_{plain}"),
        _ => &plain,
    };
    (format!("ompi_mpi_{stem}"), size)
}
