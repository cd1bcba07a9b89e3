#include "check.h"

#define SURVIVES(kind, handle) CHECK(MPI_##kind##_fromint(MPI_##kind##_toint(handle)) == (handle))

#if defined MPI_ABI_VERSION
enum { WORLD_INTEGER = 257, INT_INTEGER = 0x209, IS_MPICH = 0 };
#elif defined MPIX_BFLOAT16
enum { WORLD_INTEGER = 0x44000000, INT_INTEGER = 0x4c000405, IS_MPICH = 1 };
#else
enum { WORLD_INTEGER = 0, INT_INTEGER = 39, IS_MPICH = 0 };
#endif

CASE(every_handle_has_an_integer) {
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Request requests[3];
    CHECK(MPI_Comm_fromint(WORLD_INTEGER) == WORLD);
    EQUAL(MPI_Type_toint(MPI_INT), INT_INTEGER);
    SURVIVES(Type, MPI_DOUBLE_INT), SURVIVES(Type, MPI_DATATYPE_NULL), SURVIVES(Op, MPI_NO_OP);
    SURVIVES(File, MPI_FILE_NULL), SURVIVES(Session, MPI_SESSION_NULL), SURVIVES(Win, MPI_WIN_NULL);
    SURVIVES(Info, MPI_INFO_ENV), SURVIVES(Message, MPI_MESSAGE_NO_PROC);
    SURVIVES(Group, MPI_GROUP_EMPTY), SURVIVES(Errhandler, MPI_ERRORS_ABORT);

    OK(MPI_Comm_dup(WORLD, &comm));
    OK(MPI_Type_dup(MPI_INT, &type));
    OK(MPI_Irecv(NULL, 0, type, 0, 0, comm, &requests[0]));
    OK(MPI_Irecv(NULL, 0, type, MPI_PROC_NULL, 0, comm, &requests[1]));
    OK(MPI_Send_init(NULL, 0, type, 0, 0, comm, &requests[2]));
    SURVIVES(Comm, comm), SURVIVES(Type, type);
    for (int i = 0; i < 3; i++) SURVIVES(Request, requests[i]);
    /* The standard ABI keeps the integers below 4096 for predefined handles. */
    CHECK((unsigned)MPI_Comm_toint(comm) >= 4096);
    OK(MPI_Start(&requests[2]));
    OK(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));

    /* A handle of one kind is none of another. */
    FAILS(MPI_Barrier((MPI_Comm)type), MPI_ERR_COMM);
    FAILS(MPI_Type_commit((MPI_Datatype[]){(MPI_Datatype)MPI_SUM}), MPI_ERR_TYPE);
    FAILS(MPI_Barrier(MPI_Comm_fromint(-1)), MPI_ERR_COMM);
}

CASE(statuses_survive_conversion) {
    MPI_Status status = {.MPI_SOURCE = 3, .MPI_TAG = 4, .MPI_ERROR = 5}, back;
    int fortran[MPI_F_STATUS_SIZE], flag;
    MPI_Count count;
    OK(MPI_Status_set_cancelled(&status, 1));
    OK(MPI_Status_set_elements_c(&status, MPI_BYTE, 5000000000));
#ifdef MPI_ABI_VERSION
    memcpy(fortran, &status, sizeof fortran), memcpy(&back, fortran, sizeof back);
#else
    EQUAL(MPI_Comm_f2c(MPI_Comm_c2f(WORLD)), WORLD);
    OK(MPI_Status_c2f(&status, fortran));
    OK(MPI_Status_f2c(fortran, &back));
#endif
    CHECK(fortran[MPI_F_SOURCE] == 3 && fortran[MPI_F_TAG] == 4 && fortran[MPI_F_ERROR] == 5);
    OK(MPI_Test_cancelled(&back, &flag));
    OK(MPI_Get_count_c(&back, MPI_BYTE, &count));
    CHECK(flag && count == 5000000000);
}

static void has(MPI_Info info, const char *key, const char *expected) {
    char value[16];
    int length = sizeof value, flag;
    OK(MPI_Info_get_string(info, key, &length, value, &flag));
    CHECK(flag && strcmp(value, expected) == 0);
}

CASE(the_library_describes_its_abi) {
    int major, minor, is_set;
    short truth[] = {-1, -1, -1};
    MPI_Info info, fortran;
    OK(MPI_Get_version(&major, &minor));
    EQUAL(10 * major + minor, MPI_VERSION == 3 ? 40 : 10 * MPI_VERSION + MPI_SUBVERSION);
    OK(MPI_Abi_get_version(&major, &minor));
    OK(MPI_Abi_get_info(&info));
    has(info, "mpi_aint_size", "8"), has(info, "mpi_count_size", "8");
    OK(MPI_Abi_get_fortran_info(&fortran));
    has(fortran, "mpi_integer_size", "4"), has(fortran, "mpi_integer16_supported", "true");
#ifdef MPI_ABI_VERSION
    CHECK(major == 1 && minor == 0);
#else
    CHECK(major == -1 && minor == -1);
#endif

    OK(MPI_Abi_get_fortran_booleans(2, &truth[0], &truth[1], &is_set));
    CHECK(is_set && truth[0] == 1 && truth[1] == 0 && truth[2] == -1);
    FAILS(MPI_Abi_get_fortran_booleans(3, truth, truth, &is_set), MPI_ERR_ARG);
    FAILS(MPI_Abi_get_fortran_booleans(2, NULL, truth, &is_set), MPI_ERR_ARG);
#ifdef MPI_ERR_ABI
    FAILS(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    FAILS(MPI_Abi_set_fortran_booleans(2, &truth[0], &truth[1]), MPI_ERR_ABI);
#endif
}

CASE(a_code_is_its_class_unless_the_abi_is_mpichs) {
    char text[MPI_MAX_ERROR_STRING];
    int code = MPI_Send(NULL, 0, MPI_INT, 9, 0, WORLD), length;
    EQUAL(code != MPI_ERR_RANK, IS_MPICH);
    OK(MPI_Error_string(code, text, &length));
    CHECK(strstr(text, "MPI_Send: dest is 9"));
}
