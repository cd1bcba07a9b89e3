/* Programs for `rondo profile` and `rondo flops` to look at. */
#include <pthread.h>
#include <unistd.h>

#include "check.h"

static double numbers[1 << 15], more[1 << 15];

/* Each rank sends 3 messages of 1000 * (rank + 1) bytes to the next. */
CASE(a_ring) {
    for (int round = 0; round < 3; round++) {
        OK(MPI_Send(numbers, 1000 * (rank + 1), MPI_BYTE, (rank + 1) % size, 0, WORLD));
        OK(MPI_Recv(more, sizeof more, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE));
    }
    OK(MPI_Pcontrol(0));
    OK(MPI_Barrier(WORLD));
    puts("done");
}

CASE(a_window) {
    MPI_Win window;
    int next = (rank + 1) % size;
    OK(MPI_Win_create(numbers, sizeof numbers, sizeof(double), MPI_INFO_NULL, WORLD, &window));
    OK(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window));
    for (int i = 0; i < 3; i++) OK(MPI_Put(more, 100, MPI_DOUBLE, next, 100 * i, 100, MPI_DOUBLE, window));
    OK(MPI_Get(&more[100], 10, MPI_DOUBLE, next, 300, 10, MPI_DOUBLE, window));
    OK(MPI_Fetch_and_op(more, &more[200], MPI_DOUBLE, next, 400, MPI_SUM, window));
    OK(MPI_Win_unlock(next, window));
    OK(MPI_Win_free(&window));
}

/* Region 1 does 200 operations of its own, and region 7 within it sums 64 numbers. */
CASE(marked_regions) {
    volatile double sum = 0, factor = 3;
    OK(MPI_Pcontrol(0));
    OK(MPI_Barrier(WORLD));
    OK(MPI_Pcontrol(1));
    for (int term = 0; term < 100; term++) sum = sum * factor + factor;
    OK(MPI_Pcontrol(7));
    OK(MPI_Reduce(numbers, more, 64, MPI_DOUBLE, MPI_SUM, 0, WORLD));
    OK(MPI_Pcontrol(-7));
    OK(MPI_Pcontrol(0));
}

CASE(regions_and_an_exit) {
    marked_regions();
    exit(5);
}

CASE(a_failure_after_a_flush) {
    OK(MPI_Barrier(WORLD));
    OK(MPI_Pcontrol(2));
    MPI_Abort(WORLD, 5);
}

static void *exchange(void *tag) {
    char byte = 0;
    for (int round = 0; round < 50; round++)
        OK(MPI_Sendrecv_replace(&byte, 1, MPI_BYTE, rank, *(int *)tag, rank, *(int *)tag, WORLD,
                                MPI_STATUS_IGNORE));
    return NULL;
}

THREADED_CASE(two_threads) {
    pthread_t other;
    int tags[] = {0, 1};
    EQUAL(pthread_create(&other, NULL, exchange, &tags[1]), 0);
    exchange(&tags[0]);
    EQUAL(pthread_join(other, NULL), 0);
}

static void *add(void *sum) {
    for (int term = 0; term < 50; term++) *(volatile float *)sum += 1;
    return NULL;
}

/* Without MPI: 50 single-precision additions in a thread, 50 in a child, and 30 double ones. */
BARE_CASE(arithmetic_everywhere) {
    pthread_t other;
    float single = 0;
    volatile double sum = 0;
    EQUAL(pthread_create(&other, NULL, add, &single), 0);
    EQUAL(pthread_join(other, NULL), 0);
    if (fork() == 0) add(&single), _exit(0);
    for (int term = 0; term < 30; term++) sum += 1;
    exit(3);
}
