/* The synchronization of windows. */
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "windows.h"

static void put(const int *value, int target, int index) {
    OK(MPI_Put(value, 1, MPI_INT, target, at(target, index * sizeof(int)), 1, MPI_INT, window));
}

static void get(int *value, int target, int index) {
    OK(MPI_Get(value, 1, MPI_INT, target, at(target, index * sizeof(int)), 1, MPI_INT, window));
}

/* Rounds write to two halves in turn, so one fence ends an epoch and begins the next. */
CASE(fences_keep_rounds_apart) {
    FOR_EACH_FLAVOR(2 * size * sizeof(int)) {
        int *own = memory;
        OK(MPI_Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOSTORE, window));
        for (int round = 0; round < 40; round++) {
            int value = 100 * round + rank, half = round % 2 * size;
            for (int target = 0; target < size; target++) put(&value, target, half + rank);
            OK(MPI_Win_fence(round == 39 ? MPI_MODE_NOSUCCEED | MPI_MODE_NOPUT : 0, window));
            for (int origin = 0; origin < size; origin++) EQUAL(own[half + origin], 100 * round + origin);
        }
    }
}

CASE(a_put_waits_for_its_targets_post) {
    FOR_EACH_FLAVOR(size * sizeof(int)) {
        MPI_Group all;
        volatile int *own = memory;
        OK(MPI_Win_get_group(window, &all));
        for (int round = 1; round <= 6; round++) {
            int value = 100 * round + rank, no_check = round == 6 ? MPI_MODE_NOCHECK : 0, done = 0;
            if (rank == round % size) usleep(5000);
            for (int origin = 0; origin < size; origin++) own[origin] = -1;
            OK(MPI_Win_post(all, no_check, window));
            if (no_check) OK(MPI_Barrier(WORLD));
            OK(MPI_Win_start(all, no_check, window));
            for (int target = 0; target < size; target++) put(&value, target, rank);
            OK(MPI_Win_test(window, &done));
            CHECK(!done);
            OK(MPI_Win_complete(window));
            while (round % 2 && !done) OK(MPI_Win_test(window, &done));
            if (!done) OK(MPI_Win_wait(window));
            for (int origin = 0; origin < size; origin++) EQUAL(own[origin], 100 * round + origin);
        }
        OK(MPI_Group_free(&all));
        OK(MPI_Win_post(MPI_GROUP_EMPTY, 0, window));
        OK(MPI_Win_start(MPI_GROUP_EMPTY, 0, window));
        OK(MPI_Win_complete(window));
        OK(MPI_Win_wait(window));
    }
}

/* Writers count in two steps, and readers must never see them halfway. */
CASE(an_exclusive_lock_excludes_all_others) {
    enum { ROUNDS = 60 };
    FOR_EACH_FLAVOR(2 * sizeof(int)) {
        for (int round = 0, first, second; round < ROUNDS; round++) {
            OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window));
            get(&first, 0, 0);
            OK(MPI_Win_flush_local(0, window));
            first++;
            put(&first, 0, 0);
            OK(MPI_Win_flush(0, window));
            sched_yield();
            put(&first, 0, 1);
            OK(MPI_Win_unlock(0, window));

            OK(round % 2 ? MPI_Win_lock_all(0, window) : MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window));
            get(&first, 0, 0);
            OK(MPI_Win_flush_local_all(window));
            get(&second, 0, 1);
            OK(round % 2 ? MPI_Win_unlock_all(window) : MPI_Win_unlock(0, window));
            EQUAL(first, second);
        }
        settle();
        if (rank == 0) EQUAL(((int *)memory)[1], ROUNDS * size);
    }
}

CASE(a_flush_completes_within_an_epoch) {
    FOR_EACH_FLAVOR(sizeof(int)) {
        OK(MPI_Win_lock_all(MPI_MODE_NOCHECK, window));
        for (int round = 1; round <= 20; round++) {
            int value = 100 * round + rank;
            put(&value, NEXT, 0);
            OK(round % 2 ? MPI_Win_flush_local(NEXT, window) : MPI_Win_flush_local_all(window));
            *(volatile int *)&value = -1;
            OK(round % 3 ? MPI_Win_flush(NEXT, window) : MPI_Win_flush_all(window));
            OK(MPI_Barrier(WORLD));
            OK(MPI_Win_sync(window));
            EQUAL(*(int *)memory, 100 * round + PREVIOUS);
            OK(MPI_Barrier(WORLD));
        }
        OK(MPI_Win_unlock_all(window));
    }
}

/* Rank 0 makes no call until each of the others has locked it, read it and counted itself. */
CASE(a_target_that_only_polls_its_memory_holds_nobody_up) {
    enum { LONG = 50000 };
    static int copy[LONG];
    FOR_EACH_FLAVOR((2 + LONG) * sizeof(int)) {
        volatile int *own = memory;
        for (int i = 0; i < LONG; i++) own[2 + i] = 3 * i + rank;
        settle();
        if (rank == 0) {
            while (own[0] < size - 1) sched_yield();
            EQUAL(own[1], 5 * (size - 1));
            continue;
        }
        int one = 1, five = 5, old;
        usleep(20000);
        OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window));
        OK(MPI_Get(copy, LONG, MPI_INT, 0, at(0, 2 * sizeof(int)), LONG, MPI_INT, window));
        OK(MPI_Fetch_and_op(&five, &old, MPI_INT, 0, at(0, sizeof(int)), MPI_SUM, window));
        OK(MPI_Win_unlock(0, window));
        for (int i = 0; i < LONG; i++) EQUAL(copy[i], 3 * i);
        CHECK(old % 5 == 0 && old < 5 * (size - 1));
        OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window));
        OK(MPI_Accumulate(&one, 1, MPI_INT, 0, at(0, 0), 1, MPI_INT, MPI_SUM, window));
        OK(MPI_Win_unlock(0, window));
    }
}

enum { THREADS = 3, TURNS = 150 };

static void *count_and_write(void *argument) {
    int thread = *(int *)argument, one = 1, old, back;
    for (int turn = 1; turn <= TURNS; turn++) {
        MPI_Request request;
        OK(MPI_Fetch_and_op(&one, &old, MPI_INT, 0, at(0, 0), MPI_SUM, window));
        put(&turn, NEXT, 1 + thread);
        OK(turn % 2 ? MPI_Win_flush(NEXT, window) : MPI_Win_flush_all(window));
        OK(MPI_Rget(&back, 1, MPI_INT, NEXT, at(NEXT, (1 + thread) * sizeof(int)), 1, MPI_INT, window,
                    &request));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        EQUAL(back, turn);
        OK(MPI_Win_flush_local(0, window));
        CHECK(old >= turn - 1 && old < THREADS * TURNS * size);
    }
    return NULL;
}

/* Each thread locks a target of its own. */
static void *lock_and_count(void *argument) {
    int target = *(int *)argument, value;
    for (int turn = 0; turn < TURNS / 5 && target < size; turn++) {
        OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window));
        get(&value, target, 1);
        OK(MPI_Win_flush(target, window));
        value++;
        put(&value, target, 1);
        OK(MPI_Win_unlock(target, window));
    }
    return NULL;
}

static void on_threads(void *(*work)(void *)) {
    pthread_t threads[THREADS];
    int numbers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        EQUAL(pthread_create(&threads[i], NULL, work, &numbers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) EQUAL(pthread_join(threads[i], NULL), 0);
}

THREADED_CASE(threads_share_a_window) {
    FOR_EACH_FLAVOR((1 + THREADS) * sizeof(int)) {
        int *own = memory;
        OK(MPI_Win_lock_all(0, window));
        on_threads(count_and_write);
        OK(MPI_Win_unlock_all(window));
        settle();
        on_threads(lock_and_count);
        settle();
        EQUAL(own[0], rank == 0 ? THREADS * TURNS * size : 0);
        EQUAL(own[1], TURNS + (rank < THREADS ? TURNS / 5 * size : 0));
    }
}

/* A get that has completed shows that the first lock is held, even where locks are taken lazily. */
CASE(locks_in_opposite_orders) {
    int value;
    flavor = atoi(getenv("FLAVOR"));
    begin(sizeof(int));
    OK(MPI_Win_set_name(window, "accounts"));
    for (int turn = 0; turn < 2; turn++) {
        OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank ^ turn, 0, window));
        get(&value, rank ^ turn, 0);
        OK(MPI_Win_flush(rank ^ turn, window));
        OK(MPI_Barrier(WORLD));
    }
}
