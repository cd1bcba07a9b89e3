/* Partitioned communication. Each rank sends to the next in a ring. */
#include "check.h"

#include <pthread.h>

#define IGNORE MPI_STATUS_IGNORE
#define NEXT ((rank + 1) % size)
#define PREVIOUS ((rank + size - 1) % size)
enum { MOST = 240000, TAG = 7 };

static int out[MOST], in[MOST];
static MPI_Request pair[2];
#define SEND pair[0]
#define RECEIVE pair[1]

static int value(int sender, int round, int at) { return (at * 16 + round) * 8 + sender; }

static void make_pair(int sent, int received, int total) {
    OK(MPI_Psend_init(out, sent, total / sent, MPI_INT, NEXT, TAG, WORLD, MPI_INFO_NULL, &SEND));
    OK(MPI_Precv_init(in, received, total / received, MPI_INT, PREVIOUS, TAG, WORLD, MPI_INFO_NULL,
                      &RECEIVE));
}

static void free_pair(void) {
    OK(MPI_Request_free(&SEND));
    OK(MPI_Request_free(&RECEIVE));
}

static void make_ready(int partition, int count, int round) {
    for (int at = partition * count; at < (partition + 1) * count; at++) out[at] = value(rank, round, at);
    OK(MPI_Pready(partition, SEND));
}

static int has_arrived(MPI_Request request, int partition) {
    int flag = -1;
    OK(MPI_Parrived(request, partition, &flag));
    return flag;
}

static void await_partition(int partition, int count, int round) {
    while (!has_arrived(RECEIVE, partition)) {}
    for (int at = partition * count; at < (partition + 1) * count; at++)
        EQUAL(in[at], value(PREVIOUS, round, at));
}

/* The partitions become ready from the last to the first, and each arrives before the next is ready. */
CASE(the_two_ends_may_cut_a_message_differently) {
    const int cuts[][3] = {{1, 1, 1}, {4, 6, 24}, {6, 4, MOST}, {1, 5, 5000}, {5, 1, 5000}, {3, 2, 0}};
    for (int cut = 0; cut < LENGTH(cuts); cut++) {
        int sent = cuts[cut][0], received = cuts[cut][1], total = cuts[cut][2], count;
        make_pair(sent, received, total);
        for (int round = 0; round < 2; round++) {
            MPI_Status statuses[2];
            OK(MPI_Startall(2, pair));
            for (int ready = sent - 1, due = received - 1; ready >= 0; ready--) {
                CHECK(!has_arrived(RECEIVE, due));
                OK(MPI_Barrier(WORLD));
                make_ready(ready, total / sent, round);
                for (; due * sent >= ready * received; due--) await_partition(due, total / received, round);
            }
            OK(MPI_Waitall(2, pair, statuses));
            OK(MPI_Get_count(&statuses[1], MPI_INT, &count));
            CHECK(count == total && statuses[1].MPI_SOURCE == PREVIOUS && statuses[1].MPI_TAG == TAG);
        }
        free_pair();
    }
}

/* The sender makes no call between its Pready and a barrier, and the receiver none but Parrived. */
CASE(pready_returns_before_the_receiver_has_started) {
    OK(MPI_Psend_init(out, 4, MOST / 4, MPI_INT, NEXT, TAG, WORLD, MPI_INFO_NULL, &SEND));
    for (int round = 0; round < 3; round++) {
        OK(MPI_Start(&SEND));
        for (int partition = 0; partition < 4; partition++) make_ready(partition, MOST / 4, round);
        OK(MPI_Barrier(WORLD));
        if (round == 0) OK(MPI_Precv_init(in, 3, MOST / 3, MPI_INT, PREVIOUS, TAG, WORLD, MPI_INFO_NULL, &RECEIVE));
        OK(MPI_Start(&RECEIVE));
        for (int partition = 2; partition >= 0; partition--) await_partition(partition, MOST / 3, round);
        OK(MPI_Waitall(2, pair, MPI_STATUSES_IGNORE));
    }
    free_pair();
}

CASE(ranges_and_lists_go_through_many_rounds) {
    enum { PARTITIONS = 200 };
    int list[PARTITIONS / 2], done;
    for (int at = 0; at < LENGTH(list); at++) list[at] = PARTITIONS / 2 + at * 37 % LENGTH(list);
    make_pair(PARTITIONS, 8, 2 * PARTITIONS);
    for (int round = 0; round < 100; round++) {
        OK(MPI_Startall(2, pair));
        for (int at = 0; at < 2 * PARTITIONS; at++) out[at] = value(rank, round, at);
        OK(MPI_Pready_list(0, NULL, SEND));
        OK(MPI_Pready_range(round, PARTITIONS / 2 - 1, SEND));
        OK(MPI_Pready_list(LENGTH(list), list, SEND));
        if (round > 0) OK(MPI_Pready_range(0, round - 1, SEND));
        do OK(MPI_Testall(2, pair, &done, MPI_STATUSES_IGNORE));
        while (!done);
        for (int at = 0; at < 2 * PARTITIONS; at++) EQUAL(in[at], value(PREVIOUS, round, at));
    }
    free_pair();
}

/* Each column of a matrix is a partition, and arrives as a row. Both types are freed at once. */
CASE(derived_types_transpose_a_matrix) {
    enum { SIDE = 150 };
    MPI_Datatype strided, column, row;
    OK(MPI_Type_vector(SIDE, 1, SIDE, MPI_INT, &strided));
    OK(MPI_Type_create_resized(strided, 0, sizeof(int), &column));
    OK(MPI_Type_contiguous(SIDE, MPI_INT, &row));
    OK(MPI_Type_commit(&column));
    OK(MPI_Type_commit(&row));
    OK(MPI_Psend_init(out, SIDE, 1, column, NEXT, TAG, WORLD, MPI_INFO_NULL, &SEND));
    OK(MPI_Precv_init(in, SIDE / 2, 2, row, PREVIOUS, TAG, WORLD, MPI_INFO_NULL, &RECEIVE));
    OK(MPI_Type_free(&strided));
    OK(MPI_Type_free(&column));
    OK(MPI_Type_free(&row));
    OK(MPI_Startall(2, pair));
    for (int x = 0; x < SIDE; x++) {
        for (int y = 0; y < SIDE; y++) out[y * SIDE + x] = value(rank, 0, x * SIDE + y);
        OK(MPI_Pready(x, SEND));
    }
    for (int partition = 0; partition < SIDE / 2; partition++) await_partition(partition, 2 * SIDE, 0);
    OK(MPI_Waitall(2, pair, MPI_STATUSES_IGNORE));
    free_pair();
}

/* They are started backwards. One pair is freed unused, and an ordinary message has the same envelope. */
CASE(requests_match_in_the_order_that_they_were_made) {
    enum { PAIRS = 5, UNUSED = 1 };
    MPI_Request sends[PAIRS], receives[PAIRS], ordinary;
    MPI_Comm comm;
    int plain = -1, flag;
    OK(MPI_Comm_dup(WORLD, &comm));
    OK(MPI_Irecv(&plain, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &ordinary));
    for (int at = 0; at < PAIRS; at++) {
        OK(MPI_Precv_init(&in[at], 1, 1, MPI_INT, PREVIOUS, TAG, comm, MPI_INFO_NULL, &receives[at]));
        if (at == UNUSED) OK(MPI_Request_free(&receives[at]));
    }
    OK(MPI_Barrier(comm));
    for (int at = 0; at < PAIRS; at++) {
        OK(MPI_Psend_init(&out[at], 1, 1, MPI_INT, NEXT, TAG, comm, MPI_INFO_NULL, &sends[at]));
        if (at == UNUSED) OK(MPI_Request_free(&sends[at]));
    }
    OK(MPI_Send(&rank, 1, MPI_INT, NEXT, TAG, comm));
    OK(MPI_Wait(&ordinary, IGNORE));
    OK(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &flag, IGNORE));
    CHECK(plain == PREVIOUS && !flag);
    OK(MPI_Comm_free(&comm));
    for (int at = PAIRS - 1; at >= 0; at--) {
        if (at == UNUSED) continue;
        SEND = sends[at], RECEIVE = receives[at], out[at] = value(rank, 0, at);
        OK(MPI_Startall(2, pair));
        OK(MPI_Pready(0, SEND));
        OK(MPI_Waitall(2, pair, MPI_STATUSES_IGNORE));
        EQUAL(in[at], value(PREVIOUS, 0, at));
        free_pair();
    }
}

CASE(an_intercommunicator_names_the_remote_group) {
    MPI_Comm half, inter;
    MPI_Status status;
    OK(MPI_Comm_split(WORLD, rank == 0, rank, &half));
    OK(MPI_Intercomm_create(half, 0, WORLD, rank == 0, 0, &inter));
    if (rank == size - 1) OK(MPI_Psend_init(&rank, 1, 1, MPI_INT, 0, TAG, inter, MPI_INFO_NULL, pair));
    if (rank == 0) OK(MPI_Precv_init(in, 1, 1, MPI_INT, size - 2, TAG, inter, MPI_INFO_NULL, pair));
    if (rank != 0 && rank != size - 1) return;
    OK(MPI_Start(pair));
    if (rank != 0) OK(MPI_Pready(0, pair[0]));
    OK(MPI_Wait(pair, &status));
    CHECK(rank != 0 || (in[0] == size - 1 && status.MPI_SOURCE == size - 2));
    OK(MPI_Request_free(pair));
}

/* The pair is freed only after the two jobs have disconnected. */
CASE(a_spawned_process_is_a_peer_too) {
    char *arguments[] = {(char *)__func__, NULL}, *file = realpath("/proc/self/exe", NULL);
    MPI_Comm inter;
    OK(MPI_Comm_get_parent(&inter));
    if (inter == MPI_COMM_NULL)
        OK(MPI_Comm_spawn(file, arguments, 1, MPI_INFO_NULL, 0, WORLD, &inter, MPI_ERRCODES_IGNORE));
    OK(MPI_Psend_init(out, 4, MOST / 4, MPI_INT, 0, TAG, inter, MPI_INFO_NULL, &SEND));
    OK(MPI_Precv_init(in, 3, MOST / 3, MPI_INT, 0, TAG, inter, MPI_INFO_NULL, &RECEIVE));
    OK(MPI_Startall(2, pair));
    for (int partition = 0; partition < 4; partition++) make_ready(partition, MOST / 4, 0);
    for (int partition = 0; partition < 3; partition++) await_partition(partition, MOST / 3, 0);
    OK(MPI_Waitall(2, pair, MPI_STATUSES_IGNORE));
    OK(MPI_Comm_disconnect(&inter));
    free_pair();
    free(file);
}

CASE(null_peers_and_inactive_requests_have_arrived) {
    MPI_Status statuses[2];
    OK(MPI_Psend_init(out, 2, 3, MPI_INT, MPI_PROC_NULL, TAG, WORLD, MPI_INFO_NULL, &SEND));
    OK(MPI_Precv_init(in, 2, 3, MPI_INT, MPI_PROC_NULL, TAG, WORLD, MPI_INFO_NULL, &RECEIVE));
    for (int round = 0; round < 2; round++) {
        OK(MPI_Startall(2, pair));
        OK(MPI_Pready_range(0, 1, SEND));
        CHECK(has_arrived(RECEIVE, 1));
        OK(MPI_Waitall(2, pair, statuses));
        CHECK(statuses[1].MPI_SOURCE == MPI_PROC_NULL && statuses[1].MPI_TAG == MPI_ANY_TAG);
    }
    free_pair();
    make_pair(2, 2, 2);
    CHECK(has_arrived(RECEIVE, 0) && has_arrived(MPI_REQUEST_NULL, 0));
    free_pair();
}

static void says(int code, int class, const char *words) {
    char sentence[MPI_MAX_ERROR_STRING];
    int length;
    FAILS(code, class);
    OK(MPI_Error_string(code, sentence, &length));
    if (!strstr(sentence, words)) fprintf(stderr, "%s\n", sentence);
    CHECK(strstr(sentence, words));
}

CASE(bad_calls_are_refused_and_change_nothing) {
    MPI_Request other;
    MPI_Info none = MPI_INFO_NULL;
    int flag, twice[] = {3, 2, 3}, beyond[] = {2, 4};
    says(MPI_Psend_init(out, 0, 1, MPI_INT, 0, TAG, WORLD, none, &other), MPI_ERR_ARG, "partitions is 0");
    says(MPI_Precv_init(in, -1, 1, MPI_INT, 0, TAG, WORLD, none, &other), MPI_ERR_ARG, "partitions is -1");
    says(MPI_Psend_init(out, 1, -1, MPI_INT, 0, TAG, WORLD, none, &other), MPI_ERR_COUNT, "count is -1");
    FAILS(MPI_Psend_init(out, 8, 1LL << 61, MPI_INT, 0, TAG, WORLD, none, &other), MPI_ERR_COUNT);
    FAILS(MPI_Psend_init(out, 1, 1, MPI_INT, size, TAG, WORLD, none, &other), MPI_ERR_RANK);
    FAILS(MPI_Psend_init(out, 1, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, none, &other), MPI_ERR_TAG);
    FAILS(MPI_Psend_init(NULL, 1, 1, MPI_INT, 0, TAG, WORLD, none, &other), MPI_ERR_BUFFER);
    FAILS(MPI_Precv_init(in, 1, 1, MPI_DATATYPE_NULL, 0, TAG, WORLD, none, &other), MPI_ERR_TYPE);
    says(MPI_Precv_init(in, 1, 1, MPI_INT, MPI_ANY_SOURCE, TAG, WORLD, none, &other), MPI_ERR_RANK, "wildcard");
    says(MPI_Precv_init(in, 1, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, none, &other), MPI_ERR_TAG, "wildcard");

    OK(MPI_Send_init(out, 1, MPI_INT, 0, TAG, WORLD, &other));
    says(MPI_Pready(0, other), MPI_ERR_REQUEST, "not from MPI_Psend_init");
    says(MPI_Parrived(other, 0, &flag), MPI_ERR_REQUEST, "not from MPI_Precv_init");
    OK(MPI_Request_free(&other));
    FAILS(MPI_Pready(0, MPI_REQUEST_NULL), MPI_ERR_REQUEST);
    FAILS(MPI_Pready_list(-1, beyond, MPI_REQUEST_NULL), MPI_ERR_COUNT);

    /* Only the request's own communicator returns errors from here on. */
    OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL));
    make_pair(4, 2, 4);
    says(MPI_Pready(0, SEND), MPI_ERR_REQUEST, "call MPI_Start first");
    OK(MPI_Startall(2, pair));
    FAILS(MPI_Start(&SEND), MPI_ERR_REQUEST);
    FAILS(MPI_Pready(0, RECEIVE), MPI_ERR_REQUEST);
    FAILS(MPI_Parrived(SEND, 0, &flag), MPI_ERR_REQUEST);
    says(MPI_Pready(4, SEND), MPI_ERR_ARG, "no partition 4: the request has 0 to 3");
    says(MPI_Pready(-1, SEND), MPI_ERR_ARG, "no partition -1");
    says(MPI_Parrived(RECEIVE, 2, &flag), MPI_ERR_ARG, "no partition 2: the request has 0 to 1");
    says(MPI_Pready_range(2, 1, SEND), MPI_ERR_ARG, "partition_low is 2");
    FAILS(MPI_Pready_range(2, 4, SEND), MPI_ERR_ARG);
    FAILS(MPI_Pready_list(2, beyond, SEND), MPI_ERR_ARG);
    FAILS(MPI_Pready_list(1, NULL, SEND), MPI_ERR_ARG);
    says(MPI_Pready_list(3, twice, SEND), MPI_ERR_ARG, "partition 3 is marked ready twice");
    make_ready(1, 1, 0);
    says(MPI_Pready_range(0, 3, SEND), MPI_ERR_ARG, "partition 1 is marked ready twice");
    for (int end = 0; end < 2; end++) {
        says(MPI_Cancel(&pair[end]), MPI_ERR_REQUEST, "while it is active");
        says(MPI_Request_free(&pair[end]), MPI_ERR_REQUEST, "while it is active");
    }
    for (int partition = 2; partition < 5; partition++) make_ready(partition % 4, 1, 0);
    await_partition(0, 2, 0);
    await_partition(1, 2, 0);
    OK(MPI_Waitall(2, pair, MPI_STATUSES_IGNORE));
    free_pair();
}

CASE(sizes_that_differ_fail_at_both_ends) {
    OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL));
    for (int count = 2; count <= 4; count += 2) {
        int class = count == 2 ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT, flag = 0, code;
        const char *words = count == 2 ? "24 bytes in all and its receive 16" : "its receive 32";
        OK(MPI_Psend_init(out, 2, 3, MPI_INT, NEXT, TAG, WORLD, MPI_INFO_NULL, &SEND));
        OK(MPI_Precv_init(in, 2, count, MPI_INT, PREVIOUS, TAG, WORLD, MPI_INFO_NULL, &RECEIVE));
        for (int round = 0; round < 2; round++) {
            OK(MPI_Startall(2, pair));
            make_ready(0, 3, 1);
            make_ready(1, 3, 1);
            while ((code = MPI_Parrived(RECEIVE, 0, &flag)) == MPI_SUCCESS) CHECK(!flag);
            says(code, class, words);
            says(MPI_Wait(&RECEIVE, IGNORE), class, words);
            says(MPI_Wait(&SEND, IGNORE), class, words);
            EQUAL(in[0], 0);
        }
        free_pair();
    }
}

enum { THREADS = 4, EACH = 50, COUNT = 300 };
static int this_round;

static void *makes_its_share_ready(void *number) {
    for (int at = 0; at < EACH; at++) make_ready(at * THREADS + (long)number, COUNT, this_round);
    return NULL;
}

static void *awaits_its_share(void *number) {
    makes_its_share_ready(number);
    await_partition((long)number, EACH * COUNT, this_round);
    return NULL;
}

static void start_threads(pthread_t *threads, void *(*work)(void *)) {
    for (long number = 0; number < THREADS; number++)
        EQUAL(pthread_create(&threads[number], NULL, work, (void *)number), 0);
}

static void join_threads(pthread_t *threads) {
    for (int number = 0; number < THREADS; number++) EQUAL(pthread_join(threads[number], NULL), 0);
}

/* The main thread waits meanwhile, and in the last round frees the send before it joins the others. */
THREADED_CASE(threads_share_the_partitions) {
    pthread_t threads[THREADS];
    make_pair(THREADS * EACH, THREADS, THREADS * EACH * COUNT);
    for (this_round = 0; this_round < 10; this_round++) {
        MPI_Request send = SEND;
        OK(MPI_Startall(2, pair));
        start_threads(threads, awaits_its_share);
        OK(MPI_Wait(&send, IGNORE));
        if (this_round == 9) OK(MPI_Request_free(&send));
        join_threads(threads);
        OK(MPI_Wait(&RECEIVE, IGNORE));
    }
    OK(MPI_Request_free(&RECEIVE));
}

/* A reduction's function runs with the library's lock held. */
static void runs_the_threads(void *from, void *into, int *length, MPI_Datatype *type) {
    pthread_t threads[THREADS];
    if (this_round++ > 0) return;
    start_threads(threads, makes_its_share_ready);
    join_threads(threads);
}

THREADED_CASE(pready_does_not_wait_for_a_thread_that_holds_the_lock) {
    MPI_Op op;
    int result;
    make_pair(THREADS * EACH, 1, THREADS * EACH * COUNT);
    OK(MPI_Op_create(runs_the_threads, 1, &op));
    OK(MPI_Startall(2, pair));
    OK(MPI_Allreduce(&rank, &result, 1, MPI_INT, op, WORLD));
    await_partition(0, THREADS * EACH * COUNT, 1);
    OK(MPI_Waitall(2, pair, MPI_STATUSES_IGNORE));
    free_pair();
}

/* These end in a deadlock, on two ranks. */
CASE(forgets_a_partition) {
    make_pair(4, 2, 4);
    OK(MPI_Start(&pair[rank]));
    if (rank == 0) OK(MPI_Pready_range(0, 2, SEND));
    OK(MPI_Wait(&pair[rank], IGNORE));
}

CASE(receives_partitions_as_a_message) {
    if (rank == 1) OK(MPI_Recv(in, 4, MPI_INT, 0, TAG, WORLD, IGNORE));
    OK(MPI_Psend_init(out, 1, 4, MPI_INT, 1, TAG, WORLD, MPI_INFO_NULL, &SEND));
    OK(MPI_Start(&SEND));
    OK(MPI_Pready(0, SEND));
    OK(MPI_Wait(&SEND, IGNORE));
}
