//! Error classes.

macro_rules! classes {
    ($($name:ident = $value:literal $meaning:literal,)*) => {
        $(#[doc = $meaning] pub const $name: i32 = $value;)*

        /// The name of a predefined error class, without `MPI_`, and what it means.
        pub fn describe_class(class: i32) -> Option<(&'static str, &'static str)> {
            // One string a class, because each costs the library a relocation when it is loaded.
            match class {
                $($value => concat!(stringify!($name), " ", $meaning),)*
                _ => "",
            }
            .split_once(' ')
        }
    };
}

/// The highest predefined error class.
pub const LAST_CLASS: i32 = ERR_ABI;

classes! {
    SUCCESS = 0 "no error",
    ERR_BUFFER = 1 "bad buffer",
    ERR_COUNT = 2 "bad count",
    ERR_TYPE = 3 "bad datatype",
    ERR_TAG = 4 "bad tag",
    ERR_COMM = 5 "bad communicator",
    ERR_RANK = 6 "bad rank",
    ERR_ROOT = 7 "bad root",
    ERR_GROUP = 8 "bad group",
    ERR_OP = 9 "bad operation",
    ERR_TOPOLOGY = 10 "bad topology",
    ERR_DIMS = 11 "bad dimensions",
    ERR_ARG = 12 "bad argument",
    ERR_UNKNOWN = 13 "unknown error",
    ERR_TRUNCATE = 14 "the message was longer than the buffer",
    ERR_OTHER = 15 "an error of no other class",
    ERR_INTERN = 16 "a fault inside the library",
    ERR_IN_STATUS = 17 "the error is in the statuses",
    ERR_PENDING = 18 "the request has not finished",
    ERR_REQUEST = 19 "bad request",
    ERR_ACCESS = 20 "no permission for the file",
    ERR_AMODE = 21 "bad access mode",
    ERR_BAD_FILE = 22 "bad file name",
    ERR_CONVERSION = 23 "a data conversion failed",
    ERR_DUP_DATAREP = 24 "the data representation exists already",
    ERR_FILE_EXISTS = 25 "the file exists already",
    ERR_FILE_IN_USE = 26 "the file is open elsewhere",
    ERR_FILE = 27 "bad file handle",
    ERR_INFO = 28 "bad info object",
    ERR_INFO_KEY = 29 "bad info key",
    ERR_INFO_VALUE = 30 "bad info value",
    ERR_INFO_NOKEY = 31 "no such info key",
    ERR_IO = 32 "input or output failed",
    ERR_NAME = 33 "no such service name",
    ERR_NO_MEM = 34 "out of memory",
    ERR_NOT_SAME = 35 "the ranks disagree about a collective call",
    ERR_NO_SPACE = 36 "no space for the file",
    ERR_NO_SUCH_FILE = 37 "no such file",
    ERR_PORT = 38 "bad port name",
    ERR_QUOTA = 39 "over the quota",
    ERR_READ_ONLY = 40 "the file is read-only",
    ERR_SERVICE = 41 "bad service name",
    ERR_SPAWN = 42 "processes could not be started",
    ERR_UNSUPPORTED_DATAREP = 43 "unsupported data representation",
    ERR_UNSUPPORTED_OPERATION = 44 "unsupported operation",
    ERR_WIN = 45 "bad window",
    ERR_BASE = 46 "bad base address",
    ERR_LOCKTYPE = 47 "bad lock type",
    ERR_KEYVAL = 48 "bad attribute key",
    ERR_RMA_CONFLICT = 49 "accesses to a window conflict",
    ERR_RMA_SYNC = 50 "window calls are out of order",
    ERR_SIZE = 51 "bad size",
    ERR_DISP = 52 "bad displacement",
    ERR_ASSERT = 53 "bad assertion",
    ERR_RMA_RANGE = 55 "the target is outside the window",
    ERR_RMA_ATTACH = 56 "the memory cannot be attached",
    ERR_RMA_SHARED = 57 "the memory cannot be shared",
    ERR_RMA_FLAVOR = 58 "the wrong flavor of window",
    T_ERR_MEMORY = 59 "the tool interface is out of memory",
    T_ERR_NOT_INITIALIZED = 60 "the tool interface has not been started",
    T_ERR_CANNOT_INIT = 61 "the tool interface cannot be started",
    T_ERR_INVALID_INDEX = 62 "bad variable index",
    T_ERR_INVALID_ITEM = 63 "bad enumeration item",
    T_ERR_INVALID_HANDLE = 64 "bad tool handle",
    T_ERR_OUT_OF_HANDLES = 65 "out of tool handles",
    T_ERR_OUT_OF_SESSIONS = 66 "out of tool sessions",
    T_ERR_INVALID_SESSION = 67 "bad tool session",
    T_ERR_CVAR_SET_NOT_NOW = 68 "the variable cannot be set now",
    T_ERR_CVAR_SET_NEVER = 69 "the variable can never be set",
    T_ERR_PVAR_NO_STARTSTOP = 70 "the variable cannot be started or stopped",
    T_ERR_PVAR_NO_WRITE = 71 "the variable cannot be written",
    T_ERR_PVAR_NO_ATOMIC = 72 "the variable cannot be read and reset at once",
    T_ERR_INVALID_NAME = 73 "no such variable",
    T_ERR_INVALID = 74 "bad use of the tool interface",
    ERR_SESSION = 75 "bad session",
    ERR_PROC_ABORTED = 76 "a peer has aborted",
    ERR_VALUE_TOO_LARGE = 77 "the value does not fit",
    T_ERR_NOT_SUPPORTED = 78 "the tool interface does not support this",
    T_ERR_NOT_ACCESSIBLE = 79 "the variable cannot be reached",
    ERR_ERRHANDLER = 80 "bad error handler",
    ERR_ABI = 81 "the ABI does not match",
}
