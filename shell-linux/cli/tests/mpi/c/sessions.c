#include <pthread.h>
#include <unistd.h>

#include "check.h"

/* A session that has asked for `value` under `key`, or for nothing. */
static MPI_Session open_with(const char *key, const char *value) {
    MPI_Session session;
    MPI_Info info;
    OK(MPI_Info_create(&info));
    if (key) OK(MPI_Info_set(info, key, value));
    OK(MPI_Session_init(info, MPI_ERRORS_RETURN, &session));
    OK(MPI_Info_free(&info));
    return session;
}

static MPI_Session open_session(void) { return open_with(NULL, NULL); }

static MPI_Group group_of(MPI_Session session, const char *set) {
    MPI_Group group;
    OK(MPI_Group_from_session_pset(session, set, &group));
    return group;
}

static MPI_Comm comm_from(MPI_Group group, const char *label) {
    MPI_Comm comm;
    OK(MPI_Comm_create_from_group(group, label, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
    OK(MPI_Group_free(&group));
    return comm;
}

/* The communicator of all ranks. It sets `rank` and `size`. */
static MPI_Comm everyone(MPI_Session session) {
    MPI_Comm comm = comm_from(group_of(session, "mpi://WORLD"), "everyone");
    OK(MPI_Comm_rank(comm, &rank));
    OK(MPI_Comm_size(comm, &size));
    return comm;
}

/* Adds up `value` over a communicator of `ranks` ranks. */
static void adds_up(MPI_Comm comm, int ranks, int value) {
    int sum;
    OK(MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, comm));
    EQUAL(sum, ranks * value);
}

/* Checks one value of `info`, and frees it. */
static void holds(MPI_Info info, const char *key, const char *expected) {
    char value[MPI_MAX_INFO_VAL + 1] = "(none)";
    int flag;
    OK(MPI_Info_get(info, key, MPI_MAX_INFO_VAL, value, &flag));
    if (strcmp(value, expected)) fprintf(stderr, "%s is %s, not %s\n", key, value, expected);
    CHECK(strcmp(value, expected) == 0);
    OK(MPI_Info_free(&info));
}

static void has_level(MPI_Session session, const char *expected) {
    MPI_Info info;
    OK(MPI_Session_get_info(session, &info));
    holds(info, "thread_level", expected);
}

static void one_round(int round) {
    MPI_Session session = open_session();
    MPI_Comm comm = everyone(session);
    adds_up(comm, size, round);
    OK(MPI_Comm_free(&comm));
    OK(MPI_Session_finalize(&session));
    CHECK(session == MPI_SESSION_NULL);
}

BARE_CASE(three_rounds_each_work) {
    for (int round = 1, flag; round <= 3; round++) {
        one_round(round);
        OK(MPI_Initialized(&flag));
        CHECK(!flag);
        OK(MPI_Finalized(&flag));
        CHECK(!flag);
    }
}

BARE_CASE(they_come_before_beside_and_after_the_world) {
    static char room[1000];
    int count, got = 0;
    one_round(1);
    MPI_Session session = open_session();
    MPI_Comm comm = everyone(session);
    OK(MPI_Session_attach_buffer(session, room, sizeof room));
    OK(MPI_Init(NULL, NULL));
    one_round(2);
    adds_up(WORLD, size, 3);

    /* MPI_Finalize neither waits for the session's work, nor takes its buffer. */
    MPI_Request request;
    OK(MPI_Issend(&size, 1, MPI_INT, (rank + 1) % size, 0, comm, &request));
    OK(MPI_Request_free(&request));
    OK(MPI_Finalize());
    OK(MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE));
    EQUAL(got, size);
    OK(MPI_Bsend(&rank, 1, MPI_INT, rank, 1, comm));
    OK(MPI_Recv(&got, 1, MPI_INT, rank, 1, comm, MPI_STATUS_IGNORE));
    EQUAL(got, rank);
    FAILS(MPI_Comm_compare(comm, WORLD, &count), MPI_ERR_COMM);
    OK(MPI_Session_finalize(&session));
    one_round(4);
}

/* Rank r has r more sessions than rank 0, and in each it talks only to the ranks that have it too. */
static void have_more_sessions_than_lower_ranks(void) {
    for (int round = 1; round <= rank; round++) {
        MPI_Session session = open_session();
        MPI_Group all = group_of(session, "mpi://WORLD"), rest;
        OK(MPI_Group_range_incl(all, 1, (int[][3]){{round, size - 1, 1}}, &rest));
        MPI_Comm comm = comm_from(rest, "the rest");
        adds_up(comm, size - round, round);
        OK(MPI_Comm_disconnect(&comm));
        OK(MPI_Session_finalize(&session));
    }
}

BARE_CASE(ranks_have_different_numbers_of_them) {
    one_round(1);
    have_more_sessions_than_lower_ranks();
}

CASE(only_some_ranks_open_one_beside_the_world) {
    have_more_sessions_than_lower_ranks();
    adds_up(WORLD, size, 1);
}

/* Rank 0 goes on with its session only when rank 1 is past MPI_Finalize. */
BARE_CASE(one_that_outlives_the_world_holds_nobody_up) {
    MPI_Session session;
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Comm_rank(WORLD, &rank));
    if (rank == 0) session = open_session();
    OK(MPI_Finalize());
    if (rank != 0) session = open_session();
    MPI_Comm comm = everyone(session);
    adds_up(comm, size, 1);
    OK(MPI_Session_finalize(&session));
}

BARE_CASE(finalizing_completes_freed_requests) {
    enum { COUNT = 300000 };
    static int data[COUNT];
    MPI_Session session = open_session(), other = open_session();
    MPI_Comm comm = everyone(session);
    MPI_Request request;
    if (rank == 0) {
        for (int i = 0; i < COUNT; i++) data[i] = i;
        OK(MPI_Isend(data, COUNT, MPI_INT, 1, 0, comm, &request));
    } else {
        usleep(20000);
        OK(MPI_Irecv(data, COUNT, MPI_INT, 0, 0, comm, &request));
    }
    OK(MPI_Request_free(&request));
    OK(MPI_Comm_free(&comm));
    OK(MPI_Session_finalize(&session));
    for (int i = 0; i < COUNT; i++) EQUAL(data[i], i);
    memset(data, 0, sizeof data);
    OK(MPI_Session_finalize(&other));
}

BARE_CASE(process_sets_have_names_sizes_and_groups) {
    const char *names[] = {"mpi://WORLD", "mpi://SELF", "mpix://SHARED"};
    MPI_Session session = open_session();
    MPI_Comm comm = everyone(session), parts[3] = {comm, comm_from(group_of(session, "mpi://self"), "")};
    MPI_Info info;
    MPI_Group group;
    char name[MPI_MAX_PSET_NAME_LEN], number[12];
    int count, length, result;
    OK(MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &parts[2]));
    OK(MPI_Comm_size(parts[1], &count));
    EQUAL(count, 1);
    OK(MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count));
    EQUAL(count, LENGTH(names));
    for (int n = 0; n < LENGTH(names); n++) {
        length = 0;
        OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, &length, NULL));
        EQUAL(length, strlen(names[n]) + 1);
        OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, &length, name));
        CHECK(strcmp(name, names[n]) == 0);

        OK(MPI_Comm_group(parts[n], &group));
        OK(MPI_Group_compare(group_of(session, name), group, &result));
        EQUAL(result, MPI_IDENT);
        OK(MPI_Group_size(group, &count));
        sprintf(number, "%d", count);
        OK(MPI_Session_get_pset_info(session, name, &info));
        holds(info, "mpi_size", number);
    }
    length = 4;
    OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 1, &length, name));
    CHECK(strcmp(name, "mpi") == 0 && length == 11);
    FAILS(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 3, &length, name), MPI_ERR_ARG);
    FAILS(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, -1, &length, name), MPI_ERR_ARG);
    FAILS(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, NULL), MPI_ERR_ARG);
    FAILS(MPI_Session_get_pset_info(session, "", &info), MPI_ERR_ARG);
    FAILS(MPI_Group_from_session_pset(session, "mpi://MOON", &group), MPI_ERR_ARG);
    CHECK(group == MPI_GROUP_NULL);
    OK(MPI_Session_finalize(&session));
}

static void keep_larger(void *in, void *inout, int *count, MPI_Datatype *type) {
    for (int i = 0, *a = in, *b = inout; i < 2 * *count; i++) b[i] = a[i] > b[i] ? a[i] : b[i];
}

static int note_deletion(MPI_Comm comm, int key, void *value, void *state) {
    return ++*(int *)value, MPI_SUCCESS;
}

BARE_CASE(every_chapter_works_without_the_world) {
    MPI_Session session = open_with("mpi_memory_alloc_kinds", "cuda, mpi:alloc_mem,mpi:x");
    const char *kinds = "mpi,system,mpi:alloc_mem";
    MPI_Comm comm = everyone(session), grid;
    MPI_Datatype pair;
    MPI_Op op;
    MPI_Info info;
    MPI_Group group;
    int values[2] = {rank, -rank}, key, flag, deleted = 0, *bound, *part, level;
    OK(MPI_Session_get_info(session, &info));
    holds(info, "mpi_memory_alloc_kinds", kinds);
    OK(MPI_Query_thread(&level));
    OK(MPI_Is_thread_main(&flag));
    CHECK(level == MPI_THREAD_MULTIPLE && flag);

    OK(MPI_Type_contiguous(2, MPI_INT, &pair));
    OK(MPI_Type_commit(&pair));
    OK(MPI_Op_create(keep_larger, 1, &op));
    OK(MPI_Allreduce(MPI_IN_PLACE, values, 1, pair, op, comm));
    CHECK(values[0] == size - 1 && values[1] == 0);

    OK(MPI_Comm_get_attr(comm, MPI_TAG_UB, &bound, &flag));
    CHECK(flag && *bound >= 32767);
    OK(MPI_Cart_create(comm, 1, &size, (int[]){1}, 0, &grid));
    OK(MPI_Comm_get_info(grid, &info));
    holds(info, "mpi_memory_alloc_kinds", kinds);
    OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note_deletion, &key, NULL));
    OK(MPI_Comm_set_attr(grid, key, &deleted));
    OK(MPI_Comm_free(&grid));
    EQUAL(deleted, 1);

    MPI_Win window;
    OK(MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &part, &window));
    OK(MPI_Win_fence(0, window));
    OK(MPI_Put(&rank, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, window));
    OK(MPI_Win_fence(0, window));
    EQUAL(*part, (rank + size - 1) % size);
    OK(MPI_Win_get_group(window, &group));
    OK(MPI_Comm_get_info(comm_from(group, "of the window"), &info));
    holds(info, "mpi_memory_alloc_kinds", kinds);
    OK(MPI_Win_free(&window));

    MPI_File file;
    char name[64];
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, all[size];
    sprintf(name, "/tmp/rondo-session-%d", getpid());
    OK(MPI_Bcast(name, sizeof name, MPI_CHAR, 0, comm));
    FAILS(MPI_File_open(comm, name, MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_NO_SUCH_FILE);
    OK(MPI_File_open(comm, name, mode, MPI_INFO_NULL, &file));
    OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_sync(file));
    OK(MPI_File_read_at_all(file, 0, all, size, MPI_INT, MPI_STATUS_IGNORE));
    for (int i = 0; i < size; i++) EQUAL(all[i], i);
    OK(MPI_File_get_info(file, &info));
    holds(info, "mpi_memory_alloc_kinds", kinds);
    OK(MPI_File_close(&file));
    OK(MPI_Session_finalize(&session));
}

static int heard_count, heard_class;
static MPI_Session heard_session;

static void hear(MPI_Session *session, int *code, ...) {
    heard_count++, heard_session = *session;
    MPI_Error_class(*code, &heard_class);
}

static void hear_of_comm(MPI_Comm *comm, int *code, ...) {
    CHECK(*comm == MPI_COMM_NULL);
    hear(&(MPI_Session){MPI_SESSION_NULL}, code);
}

#define HEARD(session, class)                                                                      \
    CHECK(heard_count-- == 1 && heard_session == session && heard_class == class)

BARE_CASE(errors_go_to_the_handler_that_was_given) {
    MPI_Errhandler handler, for_comms, got;
    MPI_Session session;
    MPI_Info info;
    MPI_Group group;
    MPI_Comm comm;
    OK(MPI_Session_create_errhandler(hear, &handler));
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "thread_level", "many"));
    FAILS(MPI_Session_init(info, handler, &session), MPI_ERR_INFO_VALUE);
    HEARD(MPI_SESSION_NULL, MPI_ERR_INFO_VALUE);
    CHECK(session == MPI_SESSION_NULL);
    FAILS(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, NULL), MPI_ERR_ARG);

    OK(MPI_Session_init(MPI_INFO_NULL, handler, &session));
    OK(MPI_Session_get_errhandler(session, &got));
    CHECK(got == handler);
    OK(MPI_Errhandler_free(&got));
    OK(MPI_Errhandler_free(&handler));
    FAILS(MPI_Group_from_session_pset(session, "?", &group), MPI_ERR_ARG);
    HEARD(session, MPI_ERR_ARG);
    OK(MPI_Session_call_errhandler(session, MPI_ERR_OTHER));
    HEARD(session, MPI_ERR_OTHER);
    MPI_Group alone = group_of(session, "mpi://SELF");
    FAILS(MPI_Group_incl(alone, 1, (int[]){1}, &group), MPI_ERR_RANK);
    HEARD(session, MPI_ERR_RANK);

    OK(MPI_Comm_create_errhandler(hear_of_comm, &for_comms));
    FAILS(MPI_Session_set_errhandler(session, for_comms), MPI_ERR_ERRHANDLER);
    HEARD(session, MPI_ERR_ERRHANDLER);
    FAILS(MPI_Comm_create_from_group(alone, NULL, MPI_INFO_NULL, for_comms, &comm), MPI_ERR_ARG);
    HEARD(MPI_SESSION_NULL, MPI_ERR_ARG);
    FAILS(MPI_Intercomm_create_from_groups(alone, 1, alone, 0, "", MPI_INFO_NULL, for_comms, &comm),
          MPI_ERR_RANK);
    HEARD(MPI_SESSION_NULL, MPI_ERR_RANK);
    OK(MPI_Session_set_errhandler(session, MPI_ERRORS_RETURN));
    FAILS(MPI_Group_from_session_pset(session, "?", &group), MPI_ERR_ARG);
    EQUAL(heard_count, 0);
    OK(MPI_Session_finalize(&session));
}

CASE(a_finalized_one_is_refused) {
    MPI_Session session = open_session(), stale = session;
    MPI_Group group;
    OK(MPI_Session_finalize(&session));
    FAILS(MPI_Session_finalize(&session), MPI_ERR_SESSION);
    FAILS(MPI_Session_finalize(&stale), MPI_ERR_SESSION);
    FAILS(MPI_Group_from_session_pset(stale, "mpi://SELF", &group), MPI_ERR_SESSION);
    adds_up(WORLD, size, 1);
}

/* Only the buffer that a message should take has room for it. */
CASE(a_send_takes_the_nearest_buffer) {
    enum { BYTES = 100000 };
    static char room[BYTES + MPI_BSEND_OVERHEAD], small[64], data[BYTES];
    MPI_Session session = open_session(), other = open_session();
    MPI_Comm comm, alien = comm_from(group_of(other, "mpi://SELF"), "");
    MPI_Request requests[2];
    void *address;
    int bytes;
    OK(MPI_Comm_dup(comm_from(group_of(session, "mpi://SELF"), ""), &comm));
    OK(MPI_Buffer_attach(small, sizeof small));
    OK(MPI_Session_attach_buffer(session, room, sizeof room));
    FAILS(MPI_Session_attach_buffer(session, room, sizeof room), MPI_ERR_BUFFER);
    FAILS(MPI_Bsend(data, BYTES, MPI_CHAR, 0, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);
    FAILS(MPI_Bsend(data, BYTES, MPI_CHAR, 0, 0, alien), MPI_ERR_BUFFER);

    data[BYTES - 1] = 7;
    OK(MPI_Bsend_init(data, BYTES, MPI_CHAR, 0, 0, comm, &requests[0]));
    OK(MPI_Start(&requests[0]));
    OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    data[BYTES - 1] = 0;
    OK(MPI_Session_iflush_buffer(session, &requests[1]));
    OK(MPI_Recv(data, BYTES, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE));
    EQUAL(data[BYTES - 1], 7);
    OK(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
    OK(MPI_Session_flush_buffer(session));

    OK(MPI_Comm_attach_buffer(comm, NULL, 0));
    FAILS(MPI_Bsend(data, BYTES, MPI_CHAR, 0, 0, comm), MPI_ERR_BUFFER);
    OK(MPI_Session_detach_buffer(session, &address, &bytes));
    CHECK(address == room && bytes == sizeof room);
    OK(MPI_Session_finalize(&session));
    OK(MPI_Session_finalize(&other));
    OK(MPI_Buffer_detach(&address, &bytes));
    CHECK(address == small);
}

static void *construct(void *argument) {
    int thread = (long)argument;
    char label[32];
    sprintf(label, "org.example.thread%d", thread);
    for (int round = 0, own, ranks; round < 10; round++) {
        MPI_Session session = open_session();
        MPI_Group all = group_of(session, "mpi://WORLD"), sides[2];
        MPI_Comm made;
        OK(MPI_Group_rank(all, &own));
        OK(MPI_Group_size(all, &ranks));
        OK(MPI_Group_incl(all, 1, (int[]){0}, &sides[0]));
        OK(MPI_Group_excl(all, 1, (int[]){0}, &sides[1]));
        OK(MPI_Intercomm_create_from_groups(sides[own > 0], 0, sides[own == 0], 0, label,
                                            MPI_INFO_NULL, MPI_ERRORS_RETURN, &made));
        adds_up(made, own ? 1 : ranks - 1, thread);
        adds_up(comm_from(all, label), ranks, thread);
        OK(MPI_Session_finalize(&session));
    }
    return NULL;
}

static void construct_in_threads(void) {
    pthread_t threads[3];
    for (long i = 0; i < LENGTH(threads); i++) pthread_create(&threads[i], NULL, construct, (void *)i);
    for (int i = 0; i < LENGTH(threads); i++) pthread_join(threads[i], NULL);
}

BARE_CASE(threads_have_their_own_at_once) { construct_in_threads(); }

/* The world's receive is under way, so its helper runs, while the lock is turned on. */
CASE(one_gets_threads_beside_a_world_that_has_none) {
    MPI_Request request;
    int got, level;
    OK(MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request));
    MPI_Session session = open_with("thread_level", " multiple");
    has_level(session, "MPI_THREAD_MULTIPLE");
    construct_in_threads();
    OK(MPI_Send(&size, 1, MPI_INT, (rank + 1) % size, 0, WORLD));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_Query_thread(&level));
    CHECK(got == size && level == MPI_THREAD_SINGLE);
    OK(MPI_Session_finalize(&session));
}

BARE_CASE(a_level_is_lowered_while_another_thread_may_hold_no_lock) {
    int level;
    MPI_Session single = open_with("thread_level", "MPI_THREAD_SINGLE");
    has_level(single, "MPI_THREAD_SINGLE");
    OK(MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level));
    MPI_Session session = open_with("thread_level", "MPI_THREAD_MULTIPLE");
    has_level(session, "MPI_THREAD_SERIALIZED");
    OK(MPI_Session_finalize(&session));
    OK(MPI_Session_finalize(&single));
    OK(MPI_Finalize());
    session = open_session();
    has_level(session, "MPI_THREAD_MULTIPLE");
    OK(MPI_Session_finalize(&session));
}

/* Each job keeps its own process sets, and a group may have the processes of both. */
BARE_CASE(jobs_without_a_world_spawn_and_merge) {
    char program[4096] = "", *arguments[] = {(char *)__func__, NULL};
    MPI_Session session = open_session();
    MPI_Comm own = everyone(session), inter, both;
    MPI_Group group;
    int all, is_child;
    OK(MPI_Comm_get_parent(&inter));
    CHECK(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    if (!(is_child = inter != MPI_COMM_NULL))
        OK(MPI_Comm_spawn(program, arguments, 2, MPI_INFO_NULL, 0, own, &inter, MPI_ERRCODES_IGNORE));
    OK(MPI_Comm_remote_size(inter, &all));
    all += size;
    OK(MPI_Intercomm_merge(inter, is_child, &both));
    OK(MPI_Comm_group(both, &group));
    MPI_Comm again = comm_from(group, "both jobs");
    adds_up(again, all, 1);
#ifdef MPI_COMM_TYPE_RESOURCE_GUIDED
    MPI_Info info;
    MPI_Comm part;
    int result;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "mpi_pset_name", "mpi://WORLD"));
    OK(MPI_Comm_split_type(again, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &part));
    OK(MPI_Comm_compare(part, own, &result));
    EQUAL(result, MPI_CONGRUENT);
#endif
    /* The children's last session waits for their freed send to the parents. */
    static char data[1 << 20];
    MPI_Request request;
    if (rank == 0 && is_child) {
        memset(data, 1, sizeof data);
        OK(MPI_Isend(data, sizeof data, MPI_CHAR, 0, 0, inter, &request));
        OK(MPI_Request_free(&request));
    } else if (rank == 0) {
        usleep(20000);
        OK(MPI_Recv(data, sizeof data, MPI_CHAR, 0, 0, inter, MPI_STATUS_IGNORE));
        CHECK(!memchr(data, 0, sizeof data));
    }
    OK(MPI_Session_finalize(&session));
    memset(data, 0, sizeof data);
    one_round(1);
}

BARE_CASE(uses_the_world_without_init) {
    open_session();
    MPI_Barrier(WORLD);
}

BARE_CASE(finalizes_without_init) {
    open_session();
    MPI_Finalize();
}

BARE_CASE(calls_after_the_last_one) {
    one_round(1);
    MPI_Group_size(MPI_GROUP_EMPTY, &size);
}

BARE_CASE(waits_for_a_rank_that_has_left) {
    MPI_Session session = open_session();
    MPI_Comm comm = everyone(session);
    if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
    OK(MPI_Session_finalize(&session));
}
