/* What the cases about MPI_T share. Its calls return classes, so they are compared as they are. */
#include "check.h"

#ifndef MPI_T_CB_REQUIRE_NONE /* Open MPI 5.0 has no events. */
enum {
    MPI_T_CB_REQUIRE_NONE,
    MPI_T_CB_REQUIRE_MPI_RESTRICTED,
    MPI_T_CB_REQUIRE_THREAD_SAFE,
    MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE,
    MPI_T_SOURCE_ORDERED = 0,
    MPI_T_ERR_NOT_ACCESSIBLE = 82
};
#endif

#define ALL MPI_T_PVAR_ALL_HANDLES
#define COUNTER MPI_T_PVAR_CLASS_COUNTER
#define IGNORED MPI_STATUS_IGNORE

typedef unsigned long long number;

static char payload[4 << 20];

static inline void start_tools(int level) {
    int provided;
    OK(MPI_T_init_thread(level, &provided));
    EQUAL(provided, level);
}

static inline void start_mpi(int level) {
    OK(MPI_Init_thread(NULL, NULL, level, &level));
    OK(MPI_Comm_rank(WORLD, &rank));
    OK(MPI_Comm_size(WORLD, &size));
}

static inline MPI_T_cvar_handle control(const char *name) {
    MPI_T_cvar_handle handle;
    int index, count;
    OK(MPI_T_cvar_get_index(name, &index));
    OK(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    return handle;
}

#define SET(name, type, value) MPI_T_cvar_write(control(name), &(type){value})

static inline MPI_T_pvar_session new_session(void) {
    MPI_T_pvar_session session;
    OK(MPI_T_pvar_session_create(&session));
    return session;
}

static inline MPI_T_pvar_handle gauge(MPI_T_pvar_session session, const char *name, int class) {
    MPI_T_pvar_handle handle;
    int index, count;
    OK(MPI_T_pvar_get_index(name, class, &index));
    OK(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count));
    EQUAL(count, 1);
    return handle;
}

static inline number reading(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
    number value;
    OK(MPI_T_pvar_read(session, handle, &value));
    return value;
}

/* Sends to the own rank, and waits until the message is in the queue of unexpected ones. */
static inline void leave_unexpected(int bytes, int tag) {
    OK(MPI_Send(payload, bytes, MPI_BYTE, rank, tag, WORLD));
    OK(MPI_Probe(rank, tag, WORLD, IGNORED));
}

static inline void take(int source, int tag) {
    OK(MPI_Recv(payload, sizeof payload, MPI_BYTE, source, tag, WORLD, IGNORED));
}

static inline void says(int code, const char *part) {
    char sentence[MPI_MAX_ERROR_STRING];
    int length;
    OK(MPI_Error_string(code, sentence, &length));
    if (!strstr(sentence, part)) fprintf(stderr, "%s\n", sentence);
    CHECK(strstr(sentence, part));
}
