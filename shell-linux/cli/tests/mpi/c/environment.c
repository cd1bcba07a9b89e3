#include <pthread.h>
#include <unistd.h>

#include "check.h"

static void state_is(int initialized, int finalized) {
    int flag;
    OK(MPI_Initialized(&flag));
    EQUAL(flag, initialized);
    OK(MPI_Finalized(&flag));
    EQUAL(flag, finalized);
}

BARE_CASE(the_state_is_known_at_all_times) {
    int level;
    state_is(0, 0);
    OK(MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level));
    EQUAL(level, MPI_THREAD_FUNNELED);
    OK(MPI_Query_thread(&level));
    EQUAL(level, MPI_THREAD_FUNNELED);
    state_is(1, 0);
    OK(MPI_Finalize());
    state_is(1, 1);
}

CASE(the_clock_runs_in_seconds) {
    double before = MPI_Wtime();
    usleep(20000);
    double passed = MPI_Wtime() - before;
    CHECK(passed >= 0.02 && passed < 19);
    CHECK(MPI_Wtick() > 0 && MPI_Wtick() <= 0.01);
}

CASE(memory_is_aligned_as_asked) {
    MPI_Info info;
    char *block, *empty;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536"));
    OK(MPI_Alloc_mem(100000, info, &block));
    EQUAL((size_t)block % 65536, 0);
    memset(block, 1, 100000);
    OK(MPI_Alloc_mem(0, MPI_INFO_NULL, &empty));
    FAILS(MPI_Alloc_mem((MPI_Aint)1 << 60, MPI_INFO_NULL, &empty), MPI_ERR_NO_MEM);
    FAILS(MPI_Free_mem(block + 1), MPI_ERR_BASE);
    OK(MPI_Free_mem(block));
    OK(MPI_Free_mem(empty));
    OK(MPI_Info_free(&info));
}

static void *pass_messages(void *argument) {
    int tag = (long)argument, flag;
    OK(MPI_Is_thread_main(&flag));
    CHECK(!flag);
    for (int round = 0, got; round < 500; round++) {
        MPI_Datatype type;
        MPI_Request request;
        int sent = 1000 * round + tag;
        OK(MPI_Type_contiguous(1, MPI_INT, &type));
        OK(MPI_Type_commit(&type));
        OK(MPI_Recv_init(&got, 1, type, (rank + size - 1) % size, tag, WORLD, &request));
        OK(MPI_Type_free(&type));
        OK(MPI_Start(&request));
        OK(MPI_Ssend(&sent, 1, MPI_INT, (rank + 1) % size, tag, WORLD));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        OK(MPI_Request_free(&request));
        EQUAL(got, sent);
    }
    return NULL;
}

THREADED_CASE(threads_communicate_at_once) {
    pthread_t threads[4];
    for (long i = 0; i < LENGTH(threads); i++)
        pthread_create(&threads[i], NULL, pass_messages, (void *)i);
    for (int i = 0; i < LENGTH(threads); i++) pthread_join(threads[i], NULL);
}

static _Atomic int has_heard;

static void *keep_busy(void *unused) {
    for (int round = 0, got; !has_heard; round++) {
        MPI_Request request;
        OK(MPI_Irecv(&got, 1, MPI_INT, rank, 0, WORLD, &request));
        OK(MPI_Ssend(&round, 1, MPI_INT, rank, 0, WORLD));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        EQUAL(got, round);
        if (round == 20000) OK(MPI_Send(&round, 1, MPI_INT, rank, 1, WORLD));
    }
    return unused;
}

/* The main thread begins to wait while it is the only one, and so holds the lock. */
THREADED_CASE(a_thread_that_waits_lets_a_busy_one_in_and_still_hears) {
    pthread_t busy;
    int round;
    pthread_create(&busy, NULL, keep_busy, NULL);
    OK(MPI_Recv(&round, 1, MPI_INT, rank, 1, WORLD, MPI_STATUS_IGNORE));
    has_heard = 1;
    pthread_join(busy, NULL);
    EQUAL(round, 20000);
}

CASE(aborts_with_42) {
    if (rank == size - 1) MPI_Abort(WORLD, 42);
    MPI_Recv(NULL, 0, MPI_INT, size - 1, 0, WORLD, MPI_STATUS_IGNORE);
}

BARE_CASE(calls_before_init) { MPI_Comm_rank(WORLD, &rank); }

BARE_CASE(calls_after_finalize) {
    MPI_Init(NULL, NULL);
    MPI_Finalize();
    MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
}
