/* The calls that move data through a window, compared with plain loops. */
#include <complex.h>
#include <limits.h>

#include "windows.h"

enum layout { CONTIGUOUS, STRIDED, BACKWARDS, LAYOUTS };
enum epoch { FENCE, POST_AND_START, LOCK, REQUESTS, EPOCHS };

enum { MOST = 9000, ROOM = 3 * MOST + 2, GAP = -7 };

/* Where the element `i` of `n` is. */
static int place(enum layout layout, int i, int n) {
    return layout == CONTIGUOUS ? i : layout == STRIDED ? 3 * i : 2 * (n - 1 - i) + 1;
}

struct elements {
    int count;
    MPI_Datatype type;
};

static struct elements describe(enum layout layout, int n) {
    static int places[MOST];
    MPI_Datatype type;
    if (layout == CONTIGUOUS) return (struct elements){n, MPI_INT};
    for (int i = 0; i < n; i++) places[i] = place(layout, i, n);
    if (layout == STRIDED) OK(MPI_Type_create_resized(MPI_INT, 0, 3 * sizeof(int), &type));
    else OK(MPI_Type_create_indexed_block(n, 1, places, MPI_INT, &type));
    OK(MPI_Type_commit(&type));
    return (struct elements){layout == STRIDED ? n : 1, type};
}

static void discard(struct elements elements) {
    if (elements.type != MPI_INT) OK(MPI_Type_free(&elements.type));
}

/* An epoch in which each rank accesses the next. */
static void open_epoch(enum epoch epoch) {
    if (epoch == FENCE) OK(MPI_Win_fence(MPI_MODE_NOPRECEDE, window));
    if (epoch == LOCK) OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, NEXT, 0, window));
    if (epoch == REQUESTS) OK(MPI_Win_lock_all(0, window));
    if (epoch != POST_AND_START) return;
    MPI_Group origin = group_of(1, &(int){PREVIOUS}), target = group_of(1, &(int){NEXT});
    OK(MPI_Win_post(origin, 0, window));
    OK(MPI_Win_start(target, 0, window));
    OK(MPI_Group_free(&origin));
    OK(MPI_Group_free(&target));
}

static void close_epoch(enum epoch epoch) {
    if (epoch == FENCE) OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, window));
    if (epoch == LOCK) OK(MPI_Win_unlock(NEXT, window));
    if (epoch == REQUESTS) OK(MPI_Win_unlock_all(window));
    if (epoch != POST_AND_START) return;
    OK(MPI_Win_complete(window));
    OK(MPI_Win_wait(window));
}

enum operation { PUT, ADD, FETCH_AND_MAX, FETCH, GET, OPERATIONS };

static int operand(int origin, enum operation operation, int i) {
    return (i * 37 + origin * 1009 + operation * 211) % (operation == FETCH_AND_MAX ? 1999 : 997);
}

/* The element `i` of the origin's target, after the operations up to `last`. */
static int after(int origin, enum operation last, int i) {
    int value = operand(origin, PUT, i), other = operand(origin, FETCH_AND_MAX, i);
    if (last >= ADD) value += operand(origin, ADD, i);
    return last >= FETCH_AND_MAX && other > value ? other : value;
}

static int source[ROOM], result[ROOM], expected[ROOM];

static void clear(int *array) {
    for (int i = 0; i < ROOM; i++) array[i] = GAP;
}

/* The types are freed while the operation is under way. */
static void issue(enum operation operation, const enum layout layouts[3], int n, MPI_Request *request) {
    struct elements o = describe(layouts[0], n), t = describe(layouts[1], n), r = describe(layouts[2], n);
    MPI_Op op = operation == FETCH ? MPI_NO_OP : MPI_MAX;
#define CALL(plain, with_request, ...)                                                             \
    OK(request ? with_request(__VA_ARGS__, window, request) : plain(__VA_ARGS__, window))
#define TARGET NEXT, at(NEXT, sizeof(int)), t.count, t.type
    if (operation == PUT) CALL(MPI_Put, MPI_Rput, source, o.count, o.type, TARGET);
    else if (operation == GET) CALL(MPI_Get, MPI_Rget, result, r.count, r.type, TARGET);
    else if (operation == ADD)
        CALL(MPI_Accumulate, MPI_Raccumulate, source, o.count, o.type, TARGET, MPI_SUM);
    else
        CALL(MPI_Get_accumulate, MPI_Rget_accumulate, source, o.count, o.type, result, r.count, r.type,
             TARGET, op);
    discard(o), discard(t), discard(r);
}

/* The layouts are those of the origin, the target and the result. */
static void check_operation(enum operation operation, enum epoch epoch, const enum layout layouts[3], int n) {
    MPI_Request request;
    clear(source), clear(result), clear(expected);
    for (int i = 0; i < n; i++) {
        source[place(layouts[0], i, n)] = operand(rank, operation, i);
        if (operation >= FETCH_AND_MAX) expected[place(layouts[2], i, n)] = after(rank, operation - 1, i);
    }
    settle();
    open_epoch(epoch);
    issue(operation, layouts, n, epoch == REQUESTS ? &request : NULL);
    if (epoch == REQUESTS) OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    else close_epoch(epoch);
    EQUAL(memcmp(result, expected, sizeof result), 0);
    clear(source);
    if (epoch == REQUESTS) close_epoch(epoch);
    settle();
    clear(expected);
    for (int i = 0; i < n; i++) expected[1 + place(layouts[1], i, n)] = after(PREVIOUS, operation, i);
    EQUAL(memcmp(memory, expected, sizeof expected), 0);
}

CASE(every_operation_takes_derived_types_at_both_ends) {
    const int counts[] = {1, 50, MOST};
    int turn = 0;
    FOR_EACH_FLAVOR(sizeof expected) {
        for (int c = 0; c < LENGTH(counts); c++)
            for (int pair = 0; pair < LAYOUTS * LAYOUTS; pair++) {
                enum layout layouts[] = {pair % LAYOUTS, pair / LAYOUTS, (pair + c) % LAYOUTS};
                clear(memory);
                for (enum operation operation = PUT; operation < OPERATIONS; operation++)
                    check_operation(operation, turn++ % EPOCHS, layouts, counts[c]);
            }
    }
}

/* Every rank applies `op` to five elements at rank 0, the last of them with a fetch. */
#define ACCUMULATES(T, type, op, first, term, combined)                                            \
    do {                                                                                           \
        T terms[5], old, *own = memory;                                                            \
        for (int i = 0, r = rank; i < 5; i++) own[i] = first, terms[i] = term, (void)r;            \
        OK(MPI_Win_fence(0, window));                                                              \
        OK(MPI_Accumulate(terms, 4, type, 0, at(0, 0), 4, type, op, window));                      \
        OK(MPI_Fetch_and_op(&terms[4], &old, type, 0, at(0, 4 * sizeof(T)), op, window));          \
        OK(MPI_Win_fence(0, window));                                                              \
        for (int i = 0; i < 5 && rank == 0; i++) {                                                 \
            T a = first;                                                                           \
            for (int r = 0; r < size; r++) {                                                       \
                T b = term;                                                                        \
                a = combined;                                                                      \
            }                                                                                      \
            CHECK(own[i] == a && (size > 1 || old == (T)(first)));                                 \
        }                                                                                          \
    } while (0)

CASE(each_kind_of_element_is_combined) {
    FOR_EACH_FLAVOR(256) {
        ACCUMULATES(unsigned char, MPI_UNSIGNED_CHAR, MPI_SUM, 200, 90 + r + i, a + b);
        ACCUMULATES(unsigned char, MPI_BYTE, MPI_BXOR, 0x5a, 3 << r | i, a ^ b);
        ACCUMULATES(_Bool, MPI_C_BOOL, MPI_LXOR, 1, (r + i) % 2, a != b);
        ACCUMULATES(short, MPI_SHORT, MPI_MIN, 1, i - r, a < b ? a : b);
        ACCUMULATES(int, MPI_INT, MPI_PROD, -3, r + i + 1, a * b);
        ACCUMULATES(int, MPI_INT, MPI_LAND, 5, r + i, a && b);
        ACCUMULATES(int, MPI_INT, MPI_LOR, 0, r * i, a || b);
        ACCUMULATES(unsigned, MPI_UNSIGNED, MPI_MAX, 7, UINT_MAX * (i % 2) + r, a > b ? a : b);
        ACCUMULATES(long, MPI_LONG, MPI_BAND, -1, ~(1L << (9 * r + i)), a & b);
        ACCUMULATES(long, MPI_LONG, MPI_BOR, 1, 1L << (9 * r + i), a | b);
        ACCUMULATES(float, MPI_FLOAT, MPI_SUM, 0.5, r * 0.25 + i, a + b);
        ACCUMULATES(double, MPI_DOUBLE, MPI_MAX, 1.5, r - i + 2.25, a > b ? a : b);
        ACCUMULATES(long double, MPI_LONG_DOUBLE, MPI_SUM, 0x1p60L, r + i + 1, a + b);
        ACCUMULATES(double complex, MPI_C_DOUBLE_COMPLEX, MPI_PROD, 2, r + (i + 1) * I, a * b);

        struct { double value; int index; } *own = memory, pairs[2] = {{rank / 2, rank}, {-rank, rank}};
        for (int i = 0; i < 2; i++) own[i].value = -1, own[i].index = 99;
        OK(MPI_Win_fence(0, window));
        OK(MPI_Accumulate(pairs, 2, MPI_DOUBLE_INT, 0, at(0, 0), 2, MPI_DOUBLE_INT, MPI_MAXLOC, window));
        OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, window));
        if (rank != 0) continue;
        CHECK(own[0].value == (size - 1) / 2 && own[0].index == (size - 1) / 2 * 2);
        CHECK(own[1].value == 0 && own[1].index == 0);
    }
}

/* The element is the first of the target's, so that long accumulates pass over it too. */
CASE(mixed_atomics_on_one_element_lose_nothing) {
    enum { ROUNDS = 300, WIDTH = 600 };
    static long ones[WIDTH];
    for (int i = 0; i < WIDTH; i++) ones[i] = 1;
    FOR_EACH_FLAVOR((WIDTH + size) * sizeof(long)) {
        long *own = memory, seen = -1, numbers[ROUNDS];
        MPI_Aint counter = at(0, 0), private = at(0, (WIDTH + rank) * sizeof(long));
        OK(MPI_Win_lock_all(0, window));
        for (int round = 0; round < ROUNDS; round++) {
            long old;
            int width = round % 10 ? 1 : WIDTH;
            numbers[round] = 1000 * rank + round;
            OK(MPI_Accumulate(&numbers[round], 1, MPI_LONG, 0, private, 1, MPI_LONG, MPI_REPLACE, window));
            OK(MPI_Accumulate(ones, width, MPI_LONG, 0, counter, width, MPI_LONG, MPI_SUM, window));
            OK(MPI_Fetch_and_op(ones, &old, MPI_LONG, 0, counter, MPI_SUM, window));
            OK(MPI_Win_flush_local(0, window));
            CHECK(old >= seen + 2);
            seen = old;
        }
        OK(MPI_Win_unlock_all(window));
        settle();
        if (rank != 0) continue;
        EQUAL(own[0], 2 * ROUNDS * size);
        for (int i = 1; i < WIDTH; i++) EQUAL(own[i], ROUNDS / 10 * size);
        for (int origin = 0; origin < size; origin++) EQUAL(own[WIDTH + origin], 1000 * origin + ROUNDS - 1);
    }
}

CASE(compare_and_swap_gives_each_value_to_one_rank) {
    enum { VALUES = 120 };
    FOR_EACH_FLAVOR(8) {
        int won[VALUES] = {0};
        signed char byte = rank + 1, zero = 0, old_byte;
        OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window));
        OK(MPI_Compare_and_swap(&byte, &zero, &old_byte, MPI_INT8_T, 0, at(0, 4), window));
        for (int guess = 0, old; guess < VALUES;) {
            int next = guess + 1;
            OK(MPI_Compare_and_swap(&next, &guess, &old, MPI_INT, 0, at(0, 0), window));
            OK(MPI_Win_flush(0, window));
            won[guess] = old == guess;
            guess = old == guess ? next : old;
        }
        OK(MPI_Win_unlock(0, window));
        int winner = old_byte == 0 ? byte : 0;
        OK(MPI_Allreduce(MPI_IN_PLACE, &winner, 1, MPI_INT, MPI_SUM, WORLD));
        OK(MPI_Allreduce(MPI_IN_PLACE, won, VALUES, MPI_INT, MPI_SUM, WORLD));
        for (int value = 0; value < VALUES; value++) EQUAL(won[value], 1);
        settle();
        CHECK(old_byte == 0 || old_byte == winner);
        if (rank == 0) CHECK(((int *)memory)[0] == VALUES && ((int *)memory)[1] == winner);
    }
}

CASE(nobody_and_nothing_are_targets_too) {
    FOR_EACH_FLAVOR(4) {
        int one = 1, old = 5, nobody = MPI_PROC_NULL;
        MPI_Request requests[3];
        OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, nobody, 0, window));
        OK(MPI_Put(&one, 1, MPI_INT, nobody, 99, 1, MPI_INT, window));
        OK(MPI_Get(&old, 1, MPI_INT, nobody, 99, 1, MPI_INT, window));
        OK(MPI_Fetch_and_op(&one, &old, MPI_INT, nobody, 99, MPI_SUM, window));
        OK(MPI_Compare_and_swap(&one, &one, &old, MPI_INT, nobody, 99, window));
        OK(MPI_Raccumulate(&one, 1, MPI_INT, nobody, 99, 1, MPI_INT, MPI_SUM, window, &requests[0]));
        OK(MPI_Win_flush(nobody, window));
        OK(MPI_Win_unlock(nobody, window));

        OK(MPI_Win_lock_all(0, window));
        OK(MPI_Put(NULL, 0, MPI_DATATYPE_NULL, NEXT, at(NEXT, 0), 0, MPI_DATATYPE_NULL, window));
        OK(MPI_Rget(NULL, 0, MPI_INT, NEXT, at(NEXT, 4), 0, MPI_INT, window, &requests[1]));
        OK(MPI_Accumulate(NULL, 0, MPI_BYTE, NEXT, at(NEXT, 0), 0, MPI_BYTE, MPI_SUM, window));
        EQUAL(old, 5);
        OK(MPI_Rget_accumulate(NULL, -1, MPI_DATATYPE_NULL, &old, 1, MPI_INT, NEXT, at(NEXT, 0), 1,
                               MPI_INT, MPI_NO_OP, window, &requests[2]));
        MPI_Status statuses[3];
        OK(MPI_Waitall(3, requests, statuses));
        EQUAL(old, 0);
        OK(MPI_Win_unlock_all(window));
    }
}

CASE(more_bytes_than_an_int_counts_are_put_and_got) {
    const MPI_Count bytes = (1LL << 31) + 4096, step = 1 << 20;
    unsigned char *data = calloc(bytes, 1);
    CHECK(data && size == 2);
    for (flavor = CREATED; flavor <= ALLOCATED; flavor += ALLOCATED) {
        begin(rank == 1 ? bytes : 0);
        if (rank == 0) {
            for (MPI_Count i = 0; i < bytes; i += step) data[i + 9] = i / step % 251 + 1;
            OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window));
            OK(MPI_Put_c(data, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window));
            OK(MPI_Win_flush(1, window));
            for (MPI_Count i = 0; i < bytes; i += step) data[i + 9] = 0;
            OK(MPI_Get_c(data, bytes - 4, MPI_BYTE, 1, at(1, 4), bytes - 4, MPI_BYTE, window));
            OK(MPI_Win_unlock(1, window));
        }
        settle();
        const unsigned char *marks = rank == 0 ? data + 5 : (unsigned char *)memory + 9;
        for (MPI_Count i = 0; i < bytes; i += step) EQUAL(marks[i], i / step % 251 + 1);
        if (rank == 0)
            for (MPI_Count i = 0; i < bytes; i += step) data[i + 5] = 0;
        end();
    }
    free(data);
}
