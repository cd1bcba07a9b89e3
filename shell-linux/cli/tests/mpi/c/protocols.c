/* What has gone wrong in the point-to-point protocols of other libraries. Rank 0 sends to rank 1,
 * or to itself in a job of one. */
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "check.h"

enum { KIB = 1024, MIB = 1024 * 1024, GUARD = 64 };
#define RECEIVER (size - 1)

static unsigned char pattern(size_t index, size_t seed) {
    return (index * 131 + (index >> 8) + seed) % 251;
}

/* Sends `bytes` bytes into `room`, once with the receive posted first and once with it late. */
static void transfer(unsigned char *out, size_t bytes, size_t room) {
    size_t kept = bytes < room ? bytes : room;
    unsigned char *in = malloc(room + 2 * GUARD);
    for (int late = 0; late < 2; late++) {
        MPI_Request send = MPI_REQUEST_NULL, receive;
        MPI_Status status;
        int count;
        memset(in, 255, room + 2 * GUARD);
        for (size_t i = 0; i < bytes; i++) out[i] = pattern(i, bytes + late);
        if (rank == RECEIVER && !late) OK(MPI_Irecv(in + GUARD, room, MPI_BYTE, 0, 7, WORLD, &receive));
        OK(MPI_Barrier(WORLD));
        if (rank == 0) OK(MPI_Isend(out, bytes, MPI_BYTE, RECEIVER, 7, WORLD, &send));
        OK(MPI_Barrier(WORLD));
        if (rank == RECEIVER) {
            if (late) OK(MPI_Irecv(in + GUARD, room, MPI_BYTE, 0, 7, WORLD, &receive));
            FAILS(MPI_Wait(&receive, &status), bytes > room ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
            OK(MPI_Get_count(&status, MPI_BYTE, &count));
            EQUAL(count, kept);
            for (size_t i = 0; i < room + 2 * GUARD; i++)
                EQUAL(in[i], i >= GUARD && i < GUARD + kept ? pattern(i - GUARD, bytes + late) : 255);
        }
        OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
    }
    free(in);
}

/* Every threshold is a power of two or below 70, here and in the harness's other settings. */
static void around_every_threshold(unsigned char *out) {
    for (size_t bytes = 0; bytes <= 70; bytes++) transfer(out, bytes, bytes);
    for (size_t power = 128; power <= 2 * MIB; power *= 2)
        for (size_t bytes = power - 1; bytes <= power + 1; bytes++) transfer(out, bytes, bytes);
}

CASE(sizes_around_every_threshold_arrive) { around_every_threshold(malloc(3 * MIB)); }

CASE(sizes_around_every_threshold_arrive_from_alloc_mem) {
    unsigned char *out;
    OK(MPI_Alloc_mem(3 * MIB, MPI_INFO_NULL, &out));
    around_every_threshold(out);
    transfer(out, 2 * MIB, MIB);
    OK(MPI_Free_mem(out));
}

/* Three bytes in every five, so that fragments and their pieces end inside a block. */
CASE(data_with_gaps_arrives_packed) {
    static unsigned char spread[MIB], packed[MIB];
    for (int blocks = 1; blocks <= MIB / 5; blocks += blocks / 8 + 1) {
        MPI_Datatype type;
        OK(MPI_Type_vector(blocks, 3, 5, MPI_BYTE, &type));
        OK(MPI_Type_commit(&type));
        for (int i = 0; i < 5 * blocks; i++) spread[i] = pattern(i, blocks);
        OK(MPI_Sendrecv(spread, 1, type, 1 - rank, 0, packed, MIB, MPI_BYTE, 1 - rank, 0, WORLD,
                        MPI_STATUS_IGNORE));
        for (int i = 0; i < 3 * blocks; i++) EQUAL(packed[i], pattern(i / 3 * 5 + i % 3, blocks));
        OK(MPI_Type_free(&type));
    }
}

CASE(truncation_spares_the_guards_and_frees_the_sender) {
    static unsigned char out[2 * MIB];
    transfer(out, 10 * sizeof(int), 5 * sizeof(int));
    for (size_t bytes = 4 * KIB; bytes <= 2 * MIB; bytes *= 2) transfer(out, bytes, bytes / 2), transfer(out, bytes, 0);
}

CASE(mixed_sizes_match_in_send_order) {
    enum { MESSAGES = 100000, LONGEST = 64 * KIB / 8 };
    static const int lengths[] = {1, 4 * KIB / 8, LONGEST};
    static int64_t numbers[MESSAGES + LONGEST], in[LONGEST];
    static MPI_Request requests[MESSAGES];
    for (int i = 0; i < LENGTH(numbers); i++) numbers[i] = i;
    for (int i = 0; rank == 0 && i < MESSAGES; i++)
        OK(MPI_Isend(numbers + i, lengths[i % 3], MPI_INT64_T, 1, i % 5, WORLD, &requests[i]));
    if (rank == 0) OK(MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; rank == 1 && i < MESSAGES; i++) {
        MPI_Status status;
        OK(MPI_Recv(in, LONGEST, MPI_INT64_T, 0, MPI_ANY_TAG, WORLD, &status));
        EQUAL(status.MPI_TAG, i % 5);
        EQUAL(in[0], i);
        EQUAL(in[lengths[i % 3] - 1], i + lengths[i % 3] - 1);
    }
}

CASE(the_last_of_many_tags_is_received_first) {
    enum { MESSAGES = 100000 };
    static int numbers[MESSAGES];
    static MPI_Request requests[MESSAGES];
    for (int tag = 0; rank == 0 && tag < MESSAGES; tag++) {
        numbers[tag] = ~tag;
        OK(MPI_Isend(&numbers[tag], 1, MPI_INT, 1, tag, WORLD, &requests[tag]));
    }
    if (rank == 0) OK(MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE));
    for (int tag = MESSAGES - 1; rank == 1 && tag >= 0; tag--) {
        OK(MPI_Recv(numbers, 1, MPI_INT, 0, tag, WORLD, MPI_STATUS_IGNORE));
        EQUAL(numbers[0], ~tag);
    }
}

/* The receiver keeps looking for another tag, which drains the ring faster than it receives. With
 * no flow control it would run out of envelopes, or hold over a gigabyte. */
CASE(a_slow_receiver_holds_a_bounded_number_of_messages) {
    struct rusage usage;
    for (int64_t i = 0, number; i < 10000000; i++) {
        int found;
        if (rank == 0) {
            OK(MPI_Send(&i, 1, MPI_INT64_T, 1, 0, WORLD));
            continue;
        }
        for (int look = 0; i % 500000 == 0 && look < 20000; look++)
            OK(MPI_Iprobe(0, 1, WORLD, &found, MPI_STATUS_IGNORE));
        OK(MPI_Recv(&number, 1, MPI_INT64_T, 0, 0, WORLD, MPI_STATUS_IGNORE));
        EQUAL(number, i);
    }
    getrusage(RUSAGE_SELF, &usage);
    CHECK(usage.ru_maxrss < 128 * KIB);
}

/* Both buffers are one 64 MiB file mapped many times over, but for their last 64 MiB. */
static double *huge(size_t bytes) {
    enum { PIECE = 64 * MIB };
    FILE *file = tmpfile();
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(file && start != MAP_FAILED && ftruncate(fileno(file), PIECE) == 0);
    for (size_t at = 0; at + 2 * PIECE <= bytes; at += PIECE)
        CHECK(mmap(start + at, PIECE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, fileno(file), 0) != MAP_FAILED);
    return (double *)start;
}

CASE(more_bytes_than_an_int_counts_arrive) {
    enum { DOUBLES = 300000000, STRIDE = 509, END = 8 * MIB };
    double *values = huge(DOUBLES * sizeof(double));
    MPI_Status status;
    int count;
    for (long i = 0; rank == 0 && i < END; i += STRIDE) values[i] = i + 1, values[DOUBLES - 1 - i] = -i - 1;
    if (rank == 0) return OK(MPI_Send(values, DOUBLES, MPI_DOUBLE, 1, 0, WORLD));
    OK(MPI_Recv(values, DOUBLES, MPI_DOUBLE, 0, 0, WORLD, &status));
    for (long i = 0; i < END; i += STRIDE) CHECK(values[i] == i + 1 && values[DOUBLES - 1 - i] == -i - 1);
    OK(MPI_Get_count(&status, MPI_DOUBLE, &count));
    EQUAL(count, DOUBLES);
    OK(MPI_Get_count(&status, MPI_BYTE, &count));
    EQUAL(count, MPI_UNDEFINED);
}

CASE(null_buffers_carry_empty_messages) {
    MPI_Request requests[2];
    MPI_Status status;
    OK(MPI_Sendrecv(NULL, 0, MPI_INT, RECEIVER - rank, 3, NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status));
    EQUAL(status.MPI_TAG, 3);
    OK(MPI_Issend(NULL, 0, MPI_DOUBLE, RECEIVER - rank, 4, WORLD, &requests[0]));
    OK(MPI_Irecv(NULL, 0, MPI_DOUBLE, RECEIVER - rank, 4, WORLD, &requests[1]));
    OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
}

BARE_CASE(a_freed_receive_completes_in_finalize) {
    static char buffer[4 * MIB];
    MPI_Request request;
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Comm_rank(WORLD, &rank));
    if (rank == 0) {
        memset(buffer, 42, sizeof buffer);
        usleep(20000);
        OK(MPI_Send(buffer, sizeof buffer, MPI_BYTE, 1, 0, WORLD));
    } else {
        OK(MPI_Irecv(buffer, sizeof buffer, MPI_BYTE, 0, 0, WORLD, &request));
        OK(MPI_Request_free(&request));
    }
    OK(MPI_Finalize());
    EQUAL(buffer[sizeof buffer - 1], 42);
}
